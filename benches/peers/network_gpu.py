"""A ResNet's ONNX file through PyTorch and a tuned cuDNN, as a CUDA graph, in the faster layout."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from harness import Problem, serve, wall_median
from torch.nn import functional

torch.backends.cudnn.benchmark = True

# As in torchvision, activations and sums are in place.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Conv": lambda a, x, w, b: torch.conv2d(x, w, b, a["strides"], a["pads"][:2], a["dilations"], a["group"]),
    "Relu": lambda a, x: x.relu_(),
    "Add": lambda a, x, y: x.add_(y),
    "MaxPool": lambda a, x: functional.max_pool2d(x, a["kernel_shape"], a["strides"], a["pads"][:2]),
    "GlobalAveragePool": lambda a, x: functional.adaptive_avg_pool2d(x, 1),
    "Flatten": lambda a, x: x.flatten(1),
    "Gemm": lambda a, x, w, b: functional.linear(x, w, b),
}


@cache
def seconds(folder: Path, batch: int, kind: str, tolerance: float) -> float:
    graph = onnx.load(folder / "model.onnx").graph
    images, answers = (np.load(folder / f"{name}.npy") for name in ("input", "expected"))
    chosen = np.arange(batch) % len(images)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = kind == "tf32"

    def in_layout(layout: torch.memory_format) -> float:
        def on_device(array: Any) -> torch.Tensor:
            tensor = torch.tensor(array, dtype=torch.float16 if kind == "f16" else torch.float32, device="cuda")
            return tensor.contiguous(memory_format=layout) if tensor.ndim == 4 else tensor

        given = {each.name: on_device(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
        given[graph.input[0].name] = on_device(images[chosen])

        def forward() -> torch.Tensor:
            values = dict(given)
            for node in graph.node:
                attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
                values[node.output[0]] = OPERATORS[node.op_type](attributes, *(values[name] for name in node.input))
            return values[graph.output[0].name]

        forward()
        with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
            output = forward()

        def run() -> None:
            captured.replay()
            torch.cuda.synchronize()

        time = wall_median(run, 0.1)
        error = abs(output.float().cpu().numpy() - answers[chosen]).max()
        return time if error <= tolerance * abs(answers).max() else math.inf

    fastest = min(in_layout(torch.contiguous_format), in_layout(torch.channels_last))
    if fastest == math.inf:
        raise SystemExit(f"PyTorch's output for {folder.name} in {kind} is wrong")
    return fastest


def measure(problem: Problem) -> tuple[str, float]:
    kind = problem["kind"]
    return f"PyTorch {kind}", seconds(Path(problem["folder"]), problem["batch"], kind, problem["tolerance"])


serve(measure)
