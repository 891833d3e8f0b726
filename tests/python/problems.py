"""Problems and plain references that several test files use."""

import numpy as np
from scipy import sparse


def poisson(side):
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.kronsum(line, line).tocsr()


def noise(rng, *shape, dtype=np.complex64):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)


def correlate(x, w, stride=(1, 1), pads=(0, 0, 0, 0), dilation=(1, 1), groups=1, mode="constant"):
    x = np.pad(np.asarray(x, float), [(0, 0), (0, 0), pads[0::2], pads[1::2]], mode)
    reach = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    pairs = zip(np.split(windows, groups, 1), np.split(np.asarray(w, float), groups), strict=True)
    return np.concatenate([np.einsum("ncyxrs,kcrs->nkyx", own, filters) for own, filters in pairs], 1)


def assert_close(found, expected, tolerance):
    """Within a share of the largest expected value."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    assert abs(found - expected).max(initial=0) <= tolerance * abs(expected).max(initial=0)
