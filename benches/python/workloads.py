"""The problems that several peers share. They are those of the Rust benchmarks."""

import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import wall_median
from scipy import sparse

import clathra

# The job, our seconds, the peer's name and its seconds.
Row = tuple[str, float, str, float]

# Channels, height and width, filters, filter size, stride, pad, groups.
LAYERS = [
    (3, 224, 64, 7, 2, 3, 1),
    (64, 56, 64, 3, 1, 1, 1),
    (128, 28, 128, 3, 1, 1, 1),
    (256, 14, 256, 3, 1, 1, 1),
    (512, 7, 512, 3, 1, 1, 1),
    (256, 56, 64, 1, 1, 0, 1),
    (1024, 14, 256, 1, 1, 0, 1),
    (128, 56, 128, 3, 2, 1, 1),
    (144, 56, 144, 3, 1, 1, 144),
]


def noise(*shape: int, seed: int = 1) -> Any:
    return np.random.default_rng(seed).standard_normal((*shape[:-1], 2 * shape[-1]), np.float32).view(np.complex64)


def require_close(ours: Any, theirs: Any, tolerance: float) -> None:
    error = abs(np.asarray(ours) - np.asarray(theirs)).max() / abs(np.asarray(theirs)).max()
    if not error <= tolerance:
        raise SystemExit(f"the results differ by {error:.1e}")


def compare(job: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], tolerance: float) -> Row:
    require_close(ours(), theirs(), tolerance)
    return job, wall_median(ours), peer, wall_median(theirs)


def first_call(call: Callable[[], Any]) -> Callable[[], Any]:
    """Without the plan and the operand that an earlier call left on the device. Programs stay compiled."""

    def afresh() -> Any:
        clathra.clear_cache()
        return call()

    return afresh


def poisson(side: int) -> Any:
    """Seven-point diffusion, with a conductivity that varies smoothly by 100 and roughly by 3."""
    wave, cells = np.sin(2 * np.pi * (np.arange(side) + 0.5) / side), np.arange(side**3).reshape(side, side, side)
    rough = ((cells + 1) * 2654435761 % 2**32) / 2**32
    k = 10 ** np.einsum("i,j,k->ijk", wave, wave, wave) * (0.5 + rough)
    faces, walls = sparse.csr_array((side**3, side**3)), np.zeros_like(k)
    for axis in range(3):
        own, rows = np.moveaxis(k, axis, 0), np.moveaxis(cells, axis, 0).astype(np.int32)
        weights = 2 * own[1:] * own[:-1] / (own[1:] + own[:-1])
        faces += sparse.coo_array((weights.ravel(), (rows[1:].ravel(), rows[:-1].ravel())), shape=faces.shape)
        np.moveaxis(walls, axis, 0)[[0, -1]] += 2 * own[[0, -1]]
    faces += faces.T
    return (sparse.diags_array(faces.sum(1) + walls.ravel()) - faces).tocsr()


def nine_layers(batch: int, peer: str, prepare: Callable[..., Callable[[], Any]]) -> Iterator[Row]:
    """`prepare` takes the input, the weights, the stride, the pad and the groups, and gives the peer's call."""
    rng, rows = np.random.default_rng(1), []
    for channels, side, filters, size, stride, pad, groups in LAYERS:
        x = rng.standard_normal((batch, channels, side, side), np.float32)
        w = rng.standard_normal((filters, channels // groups, size, size), np.float32)

        def ours(x: Any = x, w: Any = w, geometry: tuple[int, int, int, int] = (stride, pad, 1, groups)) -> Any:
            return clathra.conv.conv2d(x, w, None, *geometry)

        job = f"conv2d, {batch} x {channels} x {side}^2 to {filters}, {size} x {size} / {stride}"
        rows.append(compare(job, ours, peer, prepare(x, w, stride, pad, groups), 5e-5))
        yield rows[-1]
    ours_mean, theirs_mean = (
        statistics.geometric_mean(r[1] for r in rows),
        statistics.geometric_mean(r[3] for r in rows),
    )
    yield f"conv2d, geometric mean of the nine layers, batch {batch}", ours_mean, peer, theirs_mean
