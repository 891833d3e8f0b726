"""The exceptions. Each derives from `Error`, and from the built-in exception that fits it."""

import errno
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clathra.sparse import Report


class Error(Exception):
    """Anything that clathra refuses or fails to do."""


class NoDeviceError(Error, RuntimeError):
    """No OpenCL device was found, or none that matches the request."""


class UnsupportedError(Error, RuntimeError):
    """The request is valid, but this device or process cannot serve it."""


class InvalidInputError(Error, ValueError):
    """An argument has a wrong value or shape."""


class InvalidTypeError(Error, TypeError):
    """An argument has a wrong type or dtype."""


class OutOfMemoryError(Error, MemoryError):
    """An array does not fit on the device or the host. The device still works."""


class CompileError(Error, RuntimeError):
    """The device's compiler refused a program."""


class OpenCLError(Error, RuntimeError):
    """The OpenCL runtime reported a failure."""


class ParseError(Error, ValueError):
    """A file's content is wrong."""


class FileError(Error, OSError):
    """A file could not be read."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class SolveError(Error, ArithmeticError):
    """
    A solve did not meet its tolerance.

    Attributes
    ----------
    x : ndarray
        The best iterate.
    reports : tuple of Report
        How the solve ended, for each right-hand side.
    """

    x: Any = None
    reports: "tuple[Report, ...]" = ()


class NotConvergedError(SolveError):
    """A solve reached its iteration limit or stagnated, or the matrix is singular and b lies outside its range."""


class BreakdownError(SolveError):
    """A method broke down, or met a matrix or preconditioner that is not definite, or a value that is not finite."""


def _file_error(number: int | None, reason: str, file: str) -> FileError:
    return (MissingFileError if number == errno.ENOENT else FileError)(number, reason.split(" (os error")[0], file)
