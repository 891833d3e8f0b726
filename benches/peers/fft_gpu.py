"""cuFFT through CuPy's plans, from one array to another. Its inverse of a real grid may overwrite the input."""

import cupy
from cupy.cuda import cufft
from cupyx.scipy.fft import get_fft_plan
from harness import Answer, Problem, serve, wall_median


def measure(problem: Problem) -> Answer:
    form, shape = problem["form"], tuple(problem["shape"])
    real_type, complex_type = f"float{problem['bits']}", f"complex{2 * problem['bits']}"
    samples = cupy.random.standard_normal(shape).astype(complex_type if form == "fftn" else real_type)
    bins = cupy.random.standard_normal(shape if form == "fftn" else (*shape[:-1], shape[-1] // 2 + 1))
    bins, is_inverse = bins.astype(complex_type), form.startswith("i")
    source, target = (bins, samples) if is_inverse else (samples, bins)
    axes = (0, 1, 2) if form.endswith("n") else (1,)
    kind = "C2C" if form == "fftn" else "C2R" if is_inverse else "R2C"
    plan = get_fft_plan(source, tuple(shape[axis] for axis in axes), axes, kind)

    def run() -> None:
        plan.fft(source, target, cufft.CUFFT_INVERSE if is_inverse else cufft.CUFFT_FORWARD)
        cupy.cuda.Device().synchronize()

    return "cuFFT", wall_median(run, 0.1)


serve(measure)
