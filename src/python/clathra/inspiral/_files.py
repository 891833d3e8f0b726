"""Opens HDF5 files and tables of text."""

import contextlib
import gzip
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra.errors import ParseError
from clathra.inspiral._errors import reading, require


@contextlib.contextmanager
def open_hdf(path: str, kind: str) -> Iterator[Any]:
    h5py = require("h5py", "an HDF5 file")
    with contextlib.ExitStack() as stack:
        with reading(path, kind):
            source: Any = path
            if path.endswith(".gz"):
                # HDF5 seeks all over a file.
                source = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stack.enter_context(gzip.open(path)), source)
            file = stack.enter_context(h5py.File(source, "r"))
        yield file


def read_table(path: str, columns: Sequence[str]) -> NDArray[np.float64]:
    """The first columns of a table of numbers that are not negative."""
    kind = f"lines of {', '.join(columns)}"
    with reading(path, kind), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no data")
        # NumPy would fetch a name that looks like a URL.
        with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8-sig") as lines:
            table = np.loadtxt(lines, ndmin=2)
    if len(table) and table.shape[1] < len(columns):
        raise ParseError(f"{path} must have {kind}, but its lines have {table.shape[1]} numbers")
    table = table[:, : len(columns)].reshape(-1, len(columns))
    for row, column in np.argwhere(~np.isfinite(table) | (table < 0))[:1]:
        raise ParseError(
            f"{path}: row {row + 1} has the {columns[column]} {table[row, column]}, but must have 0 or more"
        )
    return table
