"""
Gravitational-wave searches: each step from strain to triggers, as in PyCBC, and the whole job as `search`.

Strain and spectra are PyCBC's series, which bring their own spacing and epoch, or arrays with `delta_t` or `delta_f`.
A function that has the name of one of PyCBC's gives its answer, or refuses the arguments.
"""

from clathra.gw._filter import MatchedFilter, Triggers
from clathra.gw._one_template import matched_filter, sigma, sigmasq
from clathra.gw._psd import interpolate, inverse_spectrum_truncation, welch
from clathra.gw._search import Search, search
from clathra.gw._strain import detect_loud_glitches, gate_data, highpass, resample_to_delta_t
from clathra.gw._triggers import SearchTriggers, newsnr
from clathra.gw._waveform import get_fd_waveform

__all__ = [
    "MatchedFilter",
    "Search",
    "SearchTriggers",
    "Triggers",
    "detect_loud_glitches",
    "gate_data",
    "get_fd_waveform",
    "highpass",
    "interpolate",
    "inverse_spectrum_truncation",
    "matched_filter",
    "newsnr",
    "resample_to_delta_t",
    "search",
    "sigma",
    "sigmasq",
    "welch",
]
