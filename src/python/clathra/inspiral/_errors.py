"""Turns a failure into one message and an exit status."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from clathra.errors import Error, ParseError, UnsupportedError


class UsageError(Error):
    """The command line is wrong."""


class Reported(Exception):
    """All ranks know of a failure, and one has printed it."""

    def __init__(self, status: int) -> None:
        self.status = status


def describe(error: BaseException) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt):
        return 130, "interrupted"
    if isinstance(error, OSError) and error.filename:
        return 1, f"{error.filename}: {error.strerror}"
    if isinstance(error, Error):
        return 2 if isinstance(error, UsageError) else 1, str(error)
    return 1, f"{type(error).__name__}: {error}"


def report(error: BaseException) -> int:
    status, message = describe(error)
    print(f"error: {message}", file=sys.stderr, flush=True)
    return status


def require(module: str, purpose: str, install: str = '"clathra[gw]"') -> Any:
    """Imports a package that clathra does not depend on."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        name = module.partition(".")[0]
        raise UnsupportedError(f"{purpose} needs {name} ({error}); `pip install {install}`") from None


@contextlib.contextmanager
def reading(path: str, kind: str) -> Iterator[None]:
    """Names the file in whatever another package's reader raises."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, os.strerror(error.errno), path) from None
        raise ParseError(f"{path} cannot be read as {kind}: {error}") from None
