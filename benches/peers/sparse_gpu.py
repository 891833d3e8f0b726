"""Conjugate gradient from cuSPARSE and cuBLAS: builds sparse_gpu.cu with nvcc and runs it."""

import subprocess
import tempfile
from pathlib import Path

from harness import Answer, Problem, require_same_residual, serve

with tempfile.TemporaryDirectory() as folder:
    program, source = Path(folder) / "cg", Path(__file__).with_suffix(".cu")
    subprocess.run(["nvcc", "-O3", "-arch=native", source, "-lcusparse", "-lcublas", "-o", program], check=True)

    def measure(problem: Problem) -> list[Answer]:
        if problem["kind"] != "jacobi":
            return []
        arguments = [str(problem[name]) for name in ("path", "rows", "entries", "iterations")]
        seconds, residual = map(float, subprocess.check_output([str(program), *arguments], text=True).split())
        require_same_residual(residual, problem)
        return [("cuSPARSE, cuBLAS", seconds)]

    serve(measure)
