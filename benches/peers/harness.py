"""What the peers share. Each reads one problem a line, as JSON, and answers with its name and time."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

Problem = dict[str, Any]
Answer = tuple[str, float]
LEAST_RUNS = 5


def serve(measure: Callable[[Problem], Answer | list[Answer]]) -> None:
    for line in sys.stdin:
        found = measure(json.loads(line))
        answers = found if isinstance(found, list) else [found]
        print(json.dumps({"peers": [{"peer": peer, "seconds": seconds} for peer, seconds in answers]}), flush=True)


def median(timed: Callable[[], float], patience: float = 0.4) -> float:
    """The median of the times that `timed` returns, after one call to warm up."""
    timed()
    times: list[float] = []
    begun = time.perf_counter()
    while len(times) < LEAST_RUNS or time.perf_counter() - begun < patience:
        times.append(timed())
    return statistics.median(times)


def wall_median(run: Callable[[], object], patience: float = 0.4) -> float:
    def timed() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return median(timed, patience)


def require_same_residual(residual: float, problem: Problem) -> None:
    """After as many iterations, both solvers must stand at about the same point."""
    if not 1 / 3 < residual / problem["residual"] < 3:
        raise SystemExit(f"the peer's residual is {residual:.2e}, but clathra's is {problem['residual']:.2e}")
