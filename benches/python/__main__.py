"""Times the Python package beside a peer, from NumPy and SciPy data to NumPy results, copies included.

python benches/python scipy gemmi onnxruntime    # on a CPU; `pycbc` needs an interpreter that has PyCBC
python benches/python networks --models DIR...   # on a CPU, beside ONNX Runtime
python benches/python mmtbx                      # on either; `direct` takes minutes
python benches/python cupy torch                 # on a GPU
python benches/python overhead --calls PROGRAM   # beside Rust; `cargo bench --bench calls --no-run` builds it
"""

import argparse
import importlib
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "peers"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    peers = ["scipy", "gemmi", "mmtbx", "onnxruntime", "pycbc", "cupy", "torch"]
    parser.add_argument("peers", nargs="+", choices=[*peers, "networks", "overhead"])
    parser.add_argument("--models", nargs="+", type=Path, default=[], help="folders with model.onnx and input.npy")
    parser.add_argument("--calls", help="the built benchmark `calls`, for `overhead`")
    options = parser.parse_args()
    # The benchmark has the machine to itself, so POCL's threads may keep a core each.
    os.environ.setdefault("POCL_AFFINITY", "1")
    print("| job | clathra, ms | peer | its time, ms | ratio |\n|---|---|---|---|---|")
    for peer in options.peers:
        module = importlib.import_module(f"beside_{peer}" if peer in peers else peer)
        arguments = {"overhead": [options.calls], "networks": [options.models]}.get(peer, [])
        for job, ours, name, theirs in module.rows(*arguments):
            print(f"| {job} | {ours * 1e3:.4g} | {name} | {theirs * 1e3:.4g} | {theirs / ours:.3g} |", flush=True)


main()
