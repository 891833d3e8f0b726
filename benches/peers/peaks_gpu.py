"""PyTorch's abs and max over each block, with the loud peaks on the host. It leaves out the neighbour rule."""

import torch
from harness import Problem, serve, wall_median


def measure(problem: Problem) -> tuple[str, float]:
    shape = (problem["rows"], problem["length"] // problem["window"], problem["window"], 2)
    series = torch.view_as_complex(torch.randn(shape, device="cuda"))

    def run() -> object:
        peaks, places = series.abs().max(dim=2)
        return places[peaks > problem["threshold"]].cpu()

    return "PyTorch", wall_median(run, 0.1)


serve(measure)
