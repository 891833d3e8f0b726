"""Times a step of a solver with SciPy's interface, which CuPy shares. It has Jacobi, as clathra does."""

import inspect
from collections.abc import Callable
from typing import Any

from harness import Problem, require_same_residual, wall_median


def step_time(xp: Any, linalg: Any, matrix: Any, problem: Problem, gmres: Callable[..., Any]) -> float:
    """`xp` is NumPy or CuPy. `gmres(matrix, b, jacobi, restart, steps)` returns x, preconditioned on the right."""
    b, inverse = xp.ones(matrix.shape[0]), 1 / matrix.diagonal()
    jacobi = linalg.LinearOperator(matrix.shape, matvec=lambda r: inverse * r, dtype=float)
    method, steps = problem["method"], problem["iterations"]
    solver = getattr(linalg, method)
    tolerance = "rtol" if "rtol" in inspect.signature(solver).parameters else "tol"
    # MINRES has a looser test of its own, so it is given the number of steps instead.
    ending = {tolerance: 0.0, "maxiter": steps} if method == "minres" else {tolerance: problem["rtol"]}

    def solve(**more: Any) -> Any:
        if method == "gmres":
            return gmres(matrix, b, jacobi, problem["restart"], steps)
        return solver(matrix, b, M=jacobi, **ending, **more)[0]

    calls: list[None] = []
    x = solve(callback=lambda _: calls.append(None))
    residual = float(xp.linalg.norm(b - matrix @ x) / xp.linalg.norm(b))
    # BiCGStab's last step can end anywhere below the tolerance.
    if method != "bicgstab" or residual > problem["rtol"]:
        require_same_residual(residual, problem)
    # Reading an element waits for a GPU.
    return wall_median(lambda: float(solve()[0])) / (len(calls) or steps)
