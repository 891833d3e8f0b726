"""Opens HDF5 files and tables of text, and writes files whole or not at all."""

import contextlib
import gzip
import os
import secrets
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra.errors import InvalidInputError, ParseError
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


def check_writable(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    """Finds what would keep the outputs from being written. A missing folder is made, as PyCBC does."""
    taken = [Path(path).resolve() for path in inputs]
    for path in outputs:
        target = Path(path).resolve()
        if target in taken:
            raise InvalidInputError(f"{path} is named as an output, and also as an input or as another output")
        taken.append(target)
        with _writing(path):
            if path.endswith(os.sep) or (target.exists() and not (target.is_file() and os.access(target, os.W_OK))):
                raise InvalidInputError(f"{path} cannot be replaced: it is read-only, or not a regular file")
            target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=target.parent).close()


def write_whole(path: str, content: bytes | memoryview) -> None:
    """An existing file is replaced only once the new one is complete. A symbolic link stays one."""
    target = Path(path).resolve()
    temporary = target.with_name(f".clathra-{secrets.token_hex(8)}")
    with _writing(path):
        try:
            with open(temporary, "xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", path) from None
