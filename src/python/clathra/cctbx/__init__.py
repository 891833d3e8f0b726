"""Makes clathra a structure-factor algorithm of cctbx and mmtbx."""

import contextlib
import ctypes
import os
import sys

# cctbx's wheel brings its own C++ library, and crashes on import if an OpenCL runtime or gemmi has already used the
# system's. Once that one's symbols are global, cctbx uses them too.
if sys.platform == "linux" and "boost_python_meta_ext" not in sys.modules:
    with contextlib.suppress(OSError):
        ctypes.CDLL("libstdc++.so.6", os.RTLD_GLOBAL | os.RTLD_NOLOAD)

from clathra.cctbx._algorithm import register

__all__ = ["register"]
