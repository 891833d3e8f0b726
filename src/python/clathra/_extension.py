"""Imports the extension module when it is first needed, so that `import clathra` works on a machine without OpenCL."""

import atexit
import importlib
import os
import threading
from typing import TYPE_CHECKING, Any

from clathra.errors import NoDeviceError

__all__ = ["core", "import_core"]

_NO_LOADER = (
    'no OpenCL loader was found. To run on an x86 CPU, `pip install "clathra[cpu]"`. For a GPU, install its '
    "vendor's driver and a loader: `apt install ocl-icd-libopencl1`, `dnf install ocl-icd` or "
    "`conda install -c conda-forge ocl-icd`"
)
_importing = threading.RLock()


def import_core() -> Any:
    """The module `clathra._core`."""
    with _importing:
        _start_intel_runtime()
        try:
            return importlib.import_module("clathra._core")
        except ImportError as error:
            if "libOpenCL" not in str(error):
                raise
            raise NoDeviceError(_NO_LOADER) from None


def _start_intel_runtime() -> None:
    """
    Starts the loader that comes with the extra `cpu`, if that is installed, and shows it Intel's CPU runtime.

    pip puts both where neither the dynamic linker nor a loader looks. This loader finds the system's runtimes too.
    """
    import ctypes
    import logging
    from importlib import metadata

    try:
        files = {file.name: str(file.locate()) for file in metadata.files("intel-opencl-rt") or []}
    except metadata.PackageNotFoundError:
        return
    try:
        # The runtime finds Intel's maths libraries beside itself. The loader needs them too, and cannot find them.
        ctypes.CDLL(files["libintelocl.so"])
        loader = ctypes.CDLL(files["libOpenCL.so.1"])
    except (KeyError, OSError) as error:
        # Another package may have installed a part of it. The system's runtimes still work.
        logging.getLogger("clathra").info("Intel's CPU runtime is incomplete: %s", error)
        return
    given = os.environ.get("OCL_ICD_FILENAMES")
    os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(filter(None, [given, files["libintelocl.so"]]))
    try:
        # The loader reads the variable once, in its first call.
        loader.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
    finally:
        if given is None:
            del os.environ["OCL_ICD_FILENAMES"]
        else:
            os.environ["OCL_ICD_FILENAMES"] = given


class _LazyCore:
    """Stands for `clathra._core`, and takes over its names when the first is asked for."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        with _importing:
            if not vars(self):
                module = import_core()
                module.start_logging()
                atexit.register(module.end_calls)
                vars(self).update(vars(module))
        return object.__getattribute__(self, name)


if TYPE_CHECKING:
    from clathra import _core as core
else:
    core = _LazyCore()
