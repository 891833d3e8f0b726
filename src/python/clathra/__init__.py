"""
Portable OpenCL compute: structure factors, gravitational-wave searches, sparse solvers and convolution.

The submodules `sparse`, `xray`, `peaks`, `gw`, `conv`, `network` and `fft` take and give NumPy arrays, and run on any
OpenCL device. `cctbx` and `torch` bring the structure factors to those packages.
"""

import importlib
from typing import TYPE_CHECKING

from clathra._cache import clear_cache
from clathra._device import Device, Usage, devices
from clathra.errors import (
    BreakdownError,
    CompileError,
    Error,
    FileError,
    InvalidInputError,
    InvalidTypeError,
    MissingFileError,
    NoDeviceError,
    NotConvergedError,
    OpenCLError,
    OutOfMemoryError,
    ParseError,
    SolveError,
    UnsupportedError,
)

__all__ = [
    "BreakdownError",
    "CompileError",
    "Device",
    "Error",
    "FileError",
    "InvalidInputError",
    "InvalidTypeError",
    "MissingFileError",
    "NoDeviceError",
    "NotConvergedError",
    "OpenCLError",
    "OutOfMemoryError",
    "ParseError",
    "SolveError",
    "UnsupportedError",
    "Usage",
    "clear_cache",
    "conv",
    "devices",
    "fft",
    "gw",
    "network",
    "peaks",
    "sparse",
    "xray",
]

if TYPE_CHECKING:
    from clathra import conv, fft, gw, network, peaks, sparse, xray

    __version__: str
else:
    # Submodules are imported when they are first used, so that the command starts without NumPy.
    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("clathra")
        # These two stay out of `__all__`, where they would hide the packages that they are named after.
        if name in __all__ or name in ("cctbx", "torch"):
            return importlib.import_module(f"clathra.{name}")
        raise AttributeError(f"module 'clathra' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
