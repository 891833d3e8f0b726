"""cuDNN in f32 through PyTorch, tuned, in its faster layout, with the cache flushed and timed by device events."""

from functools import cache

import torch
from harness import Problem, median, serve

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
FLUSH = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")


@cache
def seconds(batch: int, channels: int, side: int, filters: int, size: int, stride: int, pad: int, groups: int) -> float:
    def in_layout(layout: torch.memory_format) -> float:
        x = torch.randn(batch, channels, side, side, device="cuda").contiguous(memory_format=layout)
        weights = torch.randn(filters, channels // groups, size, size, device="cuda").contiguous(memory_format=layout)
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
    return "cuDNN f32", seconds(problem["batch"], *problem["sizes"])


serve(measure)
