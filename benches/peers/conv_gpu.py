"""cuDNN through PyTorch, tuned, in its faster layout, with the cache flushed and timed by device events."""

from functools import cache

import torch
from harness import Problem, median, serve

torch.backends.cudnn.benchmark = True
FLUSH = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")


@cache
def seconds(kind: str, batch: int, sizes: tuple[int, ...]) -> float:
    channels, side, filters, size, stride, pad, groups = sizes
    torch.backends.cudnn.allow_tf32 = kind == "tf32"

    def noise(layout: torch.memory_format, *shape: int) -> torch.Tensor:
        dtype = torch.float16 if kind == "f16" else torch.float32
        return torch.randn(*shape, dtype=dtype, device="cuda").contiguous(memory_format=layout)

    def in_layout(layout: torch.memory_format) -> float:
        x = noise(layout, batch, channels, side, side)
        weights = noise(layout, filters, channels // groups, size, size)
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)

        def timed() -> float:
            FLUSH.zero_()
            start.record()
            torch.nn.functional.conv2d(x, weights, stride=stride, padding=pad, groups=groups)
            end.record()
            end.synchronize()
            return float(start.elapsed_time(end)) / 1e3

        return median(timed, 0.05)

    return min(in_layout(torch.contiguous_format), in_layout(torch.channels_last))


def measure(problem: Problem) -> tuple[str, float]:
    # The chart has a bar for each name. cuDNN chooses among all its f32 algorithms for both of our maths.
    kind = problem["kind"].removeprefix("fast ")
    name = f"cuDNN {kind}" if kind == problem["kind"] else f"cuDNN {kind}, beside our fast math"
    return name, seconds(kind, problem["batch"], tuple(problem["sizes"]))


serve(measure)
