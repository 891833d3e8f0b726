"""The choice of preconditioner."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from clathra import _arguments, _arrays
from clathra._arrays import DType
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.sparse._matrices import LinearMap


@dataclass(frozen=True)
class BlockJacobi:
    """
    The inverses of the matrix's diagonal blocks.

    Parameters
    ----------
    size : int
        The rows of a block, up to 256.
    """

    size: int


@dataclass(frozen=True)
class Chebyshev:
    """
    Steps of Jacobi with Chebyshev's weights.

    Parameters
    ----------
    steps : int
        The number of steps, up to 64.
    """

    steps: int


@dataclass(frozen=True)
class Multigrid:
    """
    One V-cycle of algebraic multigrid with smoothed aggregation. "amg" stands for its defaults.

    Parameters
    ----------
    near_null : array_like, optional
        Up to 32 columns that the matrix maps to nearly 0, as PyAMG's `B`. The default is a constant in each
        component, such as each direction in elasticity.
    strength : float, default 0
        An entry also counts as weak below this fraction of ``sqrt(a_ii * a_jj)``. Anisotropy needs no setting.
    smoothing_steps : int, default 2
        The smoother's steps before and after each coarse correction.
    allow_single_precision : bool, default True
        Whether the cycle may run in single precision where the matrix is well enough conditioned.
    """

    near_null: ArrayLike | None = None
    strength: float = 0.0
    smoothing_steps: int = 2
    allow_single_precision: bool = True


def convert(name: str, given: Any, system: LinearMap, dtype: DType) -> core.Preconditioner:
    if isinstance(given, str):
        given = _arguments.choice(name, given, ("none", "jacobi", "amg"))
        given = {"none": None, "amg": Multigrid()}.get(given, given)
    if given is None:
        return core.Preconditioner.none()
    if not isinstance(given, str | BlockJacobi | Chebyshev | Multigrid):
        own = LinearMap(name, given)
        own.require_square(system.shape[0])
        return core.Preconditioner.custom(own.for_solver(dtype))
    if not system.is_matrix:
        raise InvalidInputError(f"{name}={given!r} needs the entries of A; with an operator, pass None or an operator")
    if isinstance(given, str):
        return core.Preconditioner.jacobi()
    if isinstance(given, BlockJacobi):
        return core.Preconditioner.block_jacobi(_arguments.integer("size", given.size))
    if isinstance(given, Chebyshev):
        return core.Preconditioner.chebyshev(_arguments.integer("steps", given.steps))
    near_null = None if given.near_null is None else _arrays.numbers("near_null", given.near_null, 1, 2)
    if near_null is not None:
        columns = near_null.reshape(near_null.shape[0], 1) if near_null.ndim == 1 else near_null
        near_null = _arrays.host("near_null", columns, dtype, (system.shape[0], None))
    return core.Preconditioner.multigrid(
        near_null,
        _arguments.real("strength", given.strength),
        _arguments.integer("smoothing_steps", given.smoothing_steps),
        bool(given.allow_single_precision),
    )
