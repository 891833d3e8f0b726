"""What the package adds to the calls of `benches/calls.rs`, and to the import of NumPy."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator

import numpy as np
from harness import wall_median
from workloads import Row

import clathra

ROUNDS = 9
IMPORT = "import time; start = time.perf_counter(); import numpy; {}; print(time.perf_counter() - start)"
EVERYTHING = "import clathra.conv, clathra.fft, clathra.gw, clathra.peaks, clathra.sparse, clathra.xray"


def calls() -> dict[str, Callable[[], object]]:
    series, image, b = np.ones(129, np.complex64), np.ones((1, 4, 8, 8), np.float32), np.array([6.0, 7.0])
    finder, layer = clathra.peaks.Peaks(129, 16), clathra.conv.Conv2d(np.ones((4, 4, 3, 3), np.float32))
    bank = clathra.gw.MatchedFilter(series, series.real, start=0, end=256, window=16, delta_f=1)
    factors = clathra.xray.StructureFactors(clathra.xray.Model((9, 9, 9), "P 1", ["C"], [[0, 0, 0]]), [[1, 2, 3]])
    solver = clathra.sparse.Solver([[4, 1], [1, 3]])
    return {
        "Peaks.run": lambda: finder.run(series, 5.5),
        "MatchedFilter.run": lambda: bank.run(series, 99.0),
        "Conv2d": lambda: layer(image),
        "StructureFactors.run": factors.run,
        "Solver.solve": lambda: solver.solve(b),
    }


def import_seconds(statement: str) -> float:
    command = [sys.executable, "-c", IMPORT.format(statement)]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(ROUNDS))


def rows(program: str) -> Iterator[Row]:
    own = calls()
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in own}
    # The two take turns, so that a change in the machine's speed meets both.
    for _ in range(ROUNDS):
        for row in map(json.loads, subprocess.check_output([program]).splitlines()):
            times[row["workload"]].append((wall_median(own[row["workload"]], 0.1), row["seconds"]))
    for name, pairs in times.items():
        ours, rust = map(statistics.median, zip(*pairs, strict=True))
        yield name, ours, "Rust", rust
    yield "importing NumPy and every submodule", import_seconds(EVERYTHING), "NumPy alone", import_seconds("pass")
