#!/usr/bin/env python3
"""Times clathra and its peers on one device, and prints the ratios and the share of the hardware's limit.

CLATHRA_DEVICE chooses the device. On a GPU the peers are CUDA libraries; on a CPU they are cctbx, PyCBC, FFTW, SciPy
and ONNX Runtime.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import chart

HERE = Path(__file__).resolve().parent
ALGORITHMS = (
    *("xray", "fmodel", "peaks", "fft", "filter", "search"),
    *("sparse", "solves", "krylov", "conv", "network", "driver"),
)
Row = dict[str, Any]


def json_lines(command: list[str], given: str = "") -> list[Row]:
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def build() -> dict[str, str]:
    """The path of each benchmark's program."""
    command = ["cargo", "bench", "--no-run", "--message-format=json", f"--manifest-path={HERE.parent / 'Cargo.toml'}"]
    return {row["target"]["name"]: row["executable"] for row in json_lines(command) if row.get("executable")}


def time_peer(python: str, script: str, rows: list[Row]) -> list[list[Row]]:
    """The peers' answers for each row; without a peer, the table says so. Some rows carry their own yardstick."""
    asked = [row for row in rows if row["problem"] and "peer" not in row["problem"]]
    problems = "".join(json.dumps({**row["problem"], "bits": row["bits"]}) + "\n" for row in asked)
    try:
        answers = json_lines([python, str(HERE / "peers" / script)], problems) if asked else []
    except subprocess.CalledProcessError:
        answers = [{"peers": [{"peer": "FAILED", "seconds": float("nan")}]} for _ in asked]
    return [answers.pop(0)["peers"] if row in asked else [row["problem"]] if row["problem"] else [] for row in rows]


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.4g} {unit}"


def print_rows(algorithm: str, rows: list[Row], peers: list[list[Row]], limits: Row) -> None:
    ratios: dict[str, list[float]] = {}
    for row, answers in zip(rows, peers, strict=True):
        moving, computing = row["bytes"] / limits["bandwidth"], row["flops"] / limits["flops"][str(row["bits"])]
        amount, unit = (row["bytes"], "GB/s") if moving > computing else (row["flops"], "GFLOP/s")
        against_limit = ["", ""]
        if amount:
            share = max(moving, computing) / row["seconds"]
            against_limit = [f"{amount / row['seconds'] / 1e9:.0f} {unit}", f"{share:.0%}"]
        against_peers = []
        for peer in answers:
            ratio = peer["seconds"] / row["seconds"]
            ratios.setdefault(row["problem"].get("set", ""), []).append(ratio)
            against_peers.append([peer["peer"], duration(peer["seconds"]), f"{ratio:.2f}"])
        first, *others = against_peers or [["", "", ""]]
        error = f", R {row['problem']['r_factor']:.0e}" if "r_factor" in (row["problem"] or {}) else ""
        own = [algorithm, row["workload"] + error, duration(row["seconds"]), *first, *against_limit, row["plan"]]
        for cells in [own, *(["", "", "", *other, "", "", ""] for other in others)]:
            print(f"| {' | '.join(cells)} |")
    for name in filter(None, ratios):
        mean = statistics.geometric_mean(ratios[name])
        print(f"| {algorithm} | geometric mean, {name} | | | | {mean:.2f} | | | |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", metavar="ALGORITHM", help=", ".join(ALGORITHMS))
    parser.add_argument("--programs", type=Path, help="a folder of built benchmarks, for a machine without cargo")
    parser.add_argument("--pycbc-python", default=sys.executable, help="an interpreter that has PyCBC")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios to the peers")
    options = parser.parse_args()
    if unknown := set(options.algorithms) - set(ALGORITHMS):
        parser.error(f"unknown algorithm: {', '.join(unknown)}")
    programs = {path.name: str(path.resolve()) for path in options.programs.iterdir()} if options.programs else build()

    # The benchmarks have the machine to themselves, so POCL's threads may keep a core each.
    os.environ.setdefault("POCL_AFFINITY", "1")
    (limits,) = json_lines([programs["limits"]])
    single, double = (limits["flops"][bits] / 1e9 for bits in ("32", "64"))
    print(f"{limits['device']}: {limits['bandwidth'] / 1e9:.0f} GB/s, {single:.0f} and {double:.0f} GFLOP/s\n")
    print("| algorithm | workload | clathra | peer | its time | ratio | rate | of the limit | plan |")
    print("|---" * 9 + "|")
    has_failed = False
    ratios: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CLATHRA_EXPORT=folder)
        if not limits["is_gpu"]:
            os.environ.update(OMP_NUM_THREADS=str(limits["units"]))
        for algorithm in options.algorithms or ALGORITHMS:
            script = f"{'sparse' if algorithm == 'solves' else algorithm}_{'gpu' if limits['is_gpu'] else 'cpu'}.py"
            rows = json_lines([programs[algorithm]])
            is_pycbc = script in ("peaks_cpu.py", "filter_cpu.py", "search_cpu.py")
            peers = time_peer(options.pycbc_python if is_pycbc else sys.executable, script, rows)
            has_failed |= any(peer["peer"] == "FAILED" for answers in peers for peer in answers)
            print_rows(algorithm, rows, peers, limits)
            sys.stdout.flush()
            for row, answers in zip(rows, peers, strict=True):
                for peer in answers if "peer" not in (row["problem"] or {}) else []:
                    # Some names end in the peer's error.
                    name = f"{algorithm}: {peer['peer'].split(', R ')[0]}"
                    ratios.setdefault(name, []).append(peer["seconds"] / row["seconds"])
    if options.chart and not has_failed:
        options.chart.write_text(chart.draw(limits["device"], ratios))
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
