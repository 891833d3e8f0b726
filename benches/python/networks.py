"""Whole networks beside ONNX Runtime on all cores, with all its optimisations. Both sessions are made beforehand."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from harness import wall_median
from workloads import Row, require_close

import clathra

ROUNDS = 7
# ONNX Runtime's threads spin for a while after a run.
REST_SECONDS = 0.15
# Of the largest output. In a quantized network, one flipped rounding spreads.
TOLERANCES = {False: 5e-4, True: 0.06}


def in_turns(calls: list[Callable[[], object]]) -> list[float]:
    """The median time of each call. They take turns, so that a change in the machine's speed touches all."""

    def rested(call: Callable[[], object]) -> float:
        time.sleep(REST_SECONDS)
        return wall_median(call, 0.2)

    rounds = [[rested(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def rows(folders: list[Path]) -> Iterator[Row]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = clathra.Device().compute_units, 3
    for folder in folders:
        model, images = folder / "model.onnx", np.load(folder / "input.npy")
        theirs = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        port, is_quantized = theirs.get_inputs()[0], b"QuantizeLinear" in model.read_bytes()
        # A folder with several images holds a large network, which also runs with fast math and in batches.
        is_large = len(images) > 1 and images[0].size > 100_000
        maths = ["exact", "fast"] if is_large and not is_quantized else ["exact"]
        ours = {math: clathra.network.Session(model, math=math) for math in maths}
        for batch in (1, 8) if is_large else (len(images),):
            feed = {port.name: np.resize(images, (batch, *images.shape[1:]))}
            for session in ours.values():
                require_close(session.run(None, feed)[0], theirs.run(None, feed)[0], TOLERANCES[is_quantized])
            *own_times, their_time = in_turns([partial(each.run, None, feed) for each in (*ours.values(), theirs)])
            for math, own_time in zip(ours, own_times, strict=True):
                yield f"{folder.name}, batch {batch}, {math}", own_time, "ONNX Runtime", their_time
