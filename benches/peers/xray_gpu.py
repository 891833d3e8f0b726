"""The usual CUDA kernel, with one sincos and one exp a term, on random isotropic atoms of the same number."""

import cupy
from harness import Problem, serve, wall_median

SLICES = 32
KERNEL = r"""
extern "C" __global__ void sum(real* f, const real* hkl, int reflections, const real* atoms, int images) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= reflections) return;
    real h = hkl[4 * i], k = hkl[4 * i + 1], l = hkl[4 * i + 2], s_squared = hkl[4 * i + 3], re = 0, im = 0;
    for (int j = blockIdx.y; j < images; j += gridDim.y) {
        const real* atom = atoms + 5 * j;
        real sine, cosine, size = atom[3] * exp(-atom[4] * s_squared);
        sincospi(2 * (h * atom[0] + k * atom[1] + l * atom[2]), &sine, &cosine);
        re += size * cosine;
        im += size * sine;
    }
    atomicAdd(f + 2 * i, re);
    atomicAdd(f + 2 * i + 1, im);
}
"""


def measure(problem: Problem) -> tuple[str, float]:
    real, dtype = ("double", cupy.float64) if problem["bits"] == 64 else ("float", cupy.float32)
    source = KERNEL if real == "double" else KERNEL.replace("sincospi", "sincospif").replace("exp(", "expf(")
    kernel = cupy.RawKernel(source, "sum", options=(f"-Dreal={real}",))
    reflections, images = problem["reflections"], problem["atoms"] * problem["rotations"]
    hkl = cupy.random.randint(0, 40, (reflections, 4)).astype(dtype) / cupy.array([1, 1, 1, 40], dtype=dtype)
    atoms, f = cupy.random.random((images, 5), dtype=dtype), cupy.zeros((reflections, 2), dtype=dtype)
    arguments = (f, hkl, cupy.int32(reflections), atoms, cupy.int32(images))

    def run() -> None:
        kernel((-(-reflections // 128), SLICES), (128,), arguments)
        cupy.cuda.Device().synchronize()

    return "plain CUDA sum", wall_median(run, 0.1)


serve(measure)
