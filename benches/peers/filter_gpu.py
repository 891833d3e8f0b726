"""cuFFT through CuPy, from one array to another; and the filter in PyTorch, up to each block's loud peak."""

import cupy
import torch
from cupy.cuda import cufft
from harness import Answer, Problem, serve, wall_median


def transform(problem: Problem) -> Answer:
    rows, length, is_single = problem["rows"], problem["length"], problem["bits"] == 32
    parts = cupy.random.standard_normal((rows, 2 * length), dtype=cupy.float32 if is_single else cupy.float64)
    source = parts.view(cupy.complex64 if is_single else cupy.complex128)
    plan, target = cufft.Plan1d(length, cufft.CUFFT_C2C if is_single else cufft.CUFFT_Z2Z, rows), source.copy()

    def run() -> None:
        plan.fft(source, target, cufft.CUFFT_INVERSE)
        cupy.cuda.Device().synchronize()

    return "cuFFT", wall_median(run, 0.1)


def search(problem: Problem) -> Answer:
    rows, length = problem["rows"], problem["length"]
    templates = torch.randn((rows, length // 2), dtype=torch.complex64, device="cuda")
    data = torch.randn(length // 2, dtype=torch.complex64, device="cuda") * (4 / length) ** 0.5
    product = torch.zeros((rows, length), dtype=torch.complex64, device="cuda")

    def run() -> object:
        torch.mul(templates, data, out=product[:, : length // 2])
        snr = torch.fft.ifft(product, norm="forward")
        peaks, places = snr.abs().view(rows, -1, problem["window"]).max(dim=2)
        return places[peaks > problem["threshold"]].cpu()

    return "PyTorch", wall_median(run, 0.1)


def measure(problem: Problem) -> list[Answer]:
    if problem["kind"] == "transform":
        return [transform(problem)]
    return [] if problem["has_chisq"] else [search(problem)]


serve(measure)
