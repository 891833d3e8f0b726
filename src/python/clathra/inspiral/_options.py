"""The command line. It has the options of `pycbc_inspiral`, with their defaults."""

import argparse
import math
from collections.abc import Callable
from importlib import metadata
from typing import Any, NoReturn

from clathra.errors import InvalidInputError
from clathra.gw import _bank, _psd
from clathra.inspiral import _other_options
from clathra.inspiral._errors import UsageError

_ABOUT = """Search one detector's strain with a bank of templates, as pycbc_inspiral does. Times are in seconds, and
frequencies in Hz. Under mpirun the ranks share the bank."""
_OTHERS = """The other options of pycbc_inspiral are accepted if they cannot change the triggers, and refused if they
would."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def _number(kind: type, wanted: str, holds: Callable[[Any], bool]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if math.isfinite(number := kind(text)) and holds(number):
                return number
        except (ValueError, OverflowError):
            pass
        raise argparse.ArgumentTypeError(f"only {wanted} is supported, not {text!r}")

    return convert


_WHOLE = _number(int, "a whole number of at least 0", lambda number: number >= 0)
_COUNT = _number(int, "a whole number of at least 1", lambda number: number >= 1)
_REAL = _number(float, "a number of at least 0", lambda number: number >= 0)
_POSITIVE = _number(float, "a positive number", lambda number: number > 0)


def parser() -> argparse.ArgumentParser:
    # An abbreviation could mean one option here and another to PyCBC.
    made = _Parser("clathra-inspiral", "%(prog)s OPTIONS", _ABOUT, _OTHERS, allow_abbrev=False)

    def add(group: Any, name: str, kind: Any, unit: str | None, about: str, **more: Any) -> None:
        note = " (required)" if more.get("required") else " (default %(default)s)" if "default" in more else ""
        group.add_argument(name, type=kind, metavar=unit, help=about + note, **more)

    add(made, "--device", str, "SPEC", "gpu, cpu, an index from `clathra devices`, or part of a name")
    made.add_argument("-v", "--verbose", action="count", default=0, help="log each step; twice for more")
    made.add_argument("--version", action="version", version=f"%(prog)s {metadata.version('clathra')}")

    group = made.add_argument_group("output")
    group.add_argument("-o", "--output", metavar="FILE", required=True, help="PyCBC's HDF5 trigger file (required)")
    add(group, "--plot", str, "FILE", "a picture of re-weighted SNR against time: .png, .pdf or .svg")
    add(group, "--psd-output", str, "FILE", "the last segment's PSD: .txt, .npy or .hdf")

    group = made.add_argument_group("strain, from one source")
    one = group.add_mutually_exclusive_group()
    add(one, "--strain-file", str, "FILE", "GWOSC's HDF5, one file or consecutive ones", nargs="+")
    add(one, "--hdf-store", str, "FILE", "PyCBC's HDF5 store")
    add(one, "--frame-files", str, "FILE", "frames, read through PyCBC or GWpy", nargs="+")
    add(one, "--frame-cache", str, "FILE", "lists of frames", nargs="+")
    add(group, "--channel-name", str, "NAME", "such as H1:STRAIN; it starts with the detector", required=True)
    add(group, "--gps-start-time", _WHOLE, "GPS", "the start of the data", required=True)
    add(group, "--gps-end-time", _WHOLE, "GPS", "their end", required=True)
    add(group, "--pad-data", _WHOLE, "S", "more data to read at each end, and drop after filtering", default=8)
    add(group, "--strain-high-pass", _REAL, "HZ", "the frequency of the high-pass filter")
    add(group, "--sample-rate", _POSITIVE, "HZ", "the rate to resample to", required=True)

    group = made.add_argument_group("gating")
    add(group, "--gating-file", str, "FILE", "lines of a GPS time, a half-width and a taper")
    add(group, "--autogating-threshold", _POSITIVE, "SIGMA", "gate where the whitened strain is above this")
    add(group, "--autogating-cluster", _REAL, "S", "the window that clusters glitches", default=5.0)
    add(group, "--autogating-width", _REAL, "S", "the time to zero on each side of one", default=0.25)
    add(group, "--autogating-taper", _REAL, "S", "the taper beyond that", default=0.25)
    add(group, "--autogating-pad", _REAL, "S", "the time to skip at each end of the data", default=16.0)
    add(group, "--autogating-max-iterations", _WHOLE, "N", "the most rounds of gating", default=1)

    group = made.add_argument_group("segments")
    add(group, "--segment-length", _COUNT, "S", "the length of a segment", required=True)
    add(group, "--segment-start-pad", _WHOLE, "S", "its unsearched start, longer than any template", required=True)
    add(group, "--segment-end-pad", _WHOLE, "S", "its unsearched end", required=True)
    add(group, "--trig-start-time", _WHOLE, "GPS", "search from this time")
    add(group, "--trig-end-time", _WHOLE, "GPS", "search until this time")

    group = made.add_argument_group("PSD, from one source")
    one = group.add_mutually_exclusive_group(required=True)
    add(one, "--psd-estimation", str, None, "estimate it from the strain, with this average", choices=_psd.AVERAGES)
    add(one, "--psd-file", str, "FILE", "lines of a frequency and the PSD, or XML through PyCBC")
    add(one, "--asd-file", str, "FILE", "lines of a frequency and the PSD's root")
    add(one, "--psd-model", str, "NAME", "one of PyCBC's models, through PyCBC")
    add(group, "--psd-segment-length", _POSITIVE, "S", "the length of the estimate's pieces")
    add(group, "--psd-segment-stride", _POSITIVE, "S", "the distance between them")
    add(group, "--psd-num-segments", _COUNT, "N", "the pieces in one estimate, by default all")
    add(group, "--psd-inverse-length", _REAL, "S", "the length to which the whitening filter is cut")
    add(group, "--invpsd-trunc-method", str, None, "the window that cuts it, by default a hard one", choices=["hann"])
    add(group, "--psd-file-xml-ifo-string", str, "NAME", "the detector, in an XML file with several PSDs")
    add(group, "--psd-file-xml-root-name", str, "NAME", "the element that holds them", default="psd")

    group = made.add_argument_group("templates and triggers")
    add(group, "--bank-file", str, "FILE", "PyCBC's bank: HDF5, .xml or .xml.gz", required=True)
    about = f"{', '.join(_bank.APPROXIMANTS)}, or as in 'SPAtmplt:mtotal<4' 'IMRPhenomD:else'; by default the bank's"
    add(group, "--approximant", str, "NAME[:IF]", about, nargs="+")
    add(group, "--low-frequency-cutoff", _POSITIVE, "HZ", "where templates and filter start", required=True)
    add(group, "--snr-threshold", _REAL, "SNR", "a trigger's SNR is above this", required=True)
    add(group, "--cluster-window", _REAL, "S", "the window that clusters triggers, or 0 for none", default=0.0)
    add(group, "--cluster-function", str, None, "its rule", choices=["findchirp", "symmetric"], default="findchirp")
    add(group, "--chisq-bins", _WHOLE, "N", "the bins of the power chi-squared, by default none")
    add(group, "--newsnr-threshold", _REAL, "SNR", "keep the triggers whose re-weighted SNR reaches this")

    _other_options.add_to(made)
    return made


def parse(arguments: list[str]) -> argparse.Namespace:
    options = parser().parse_args(arguments)
    _other_options.check(options)
    if not (options.strain_file or options.hdf_store or options.frame_files or options.frame_cache):
        raise UsageError("one of --strain-file, --hdf-store, --frame-files and --frame-cache is required")
    if options.gps_end_time <= options.gps_start_time:
        raise UsageError(
            f"--gps-end-time {options.gps_end_time} is not after --gps-start-time {options.gps_start_time}"
        )
    if not options.channel_name[:2].isalnum():
        raise UsageError(f"--channel-name must start with a detector, as H1:STRAIN does, not {options.channel_name!r}")
    if options.psd_estimation and not (options.psd_segment_length and options.psd_segment_stride):
        raise UsageError("--psd-estimation needs --psd-segment-length and --psd-segment-stride")
    if options.autogating_threshold and not options.strain_high_pass:
        raise UsageError("--autogating-threshold needs --strain-high-pass, from which it whitens the strain")
    if options.newsnr_threshold and options.chisq_bins == 0:
        raise UsageError("--newsnr-threshold needs chi-squared, but --chisq-bins is 0")
    _check_trigger_times(options)
    if options.approximant:
        try:
            _bank.rules(options.approximant)
        except InvalidInputError as error:
            raise UsageError(f"--approximant: {error}") from None
    return options


def _check_trigger_times(options: argparse.Namespace) -> None:
    first, last = options.gps_start_time + options.segment_start_pad, options.gps_end_time - options.segment_end_pad
    start, end = options.trig_start_time or first, options.trig_end_time or last
    if first >= last:
        raise UsageError(
            f"--segment-start-pad and --segment-end-pad leave nothing of the "
            f"{options.gps_end_time - options.gps_start_time} s from --gps-start-time to --gps-end-time"
        )
    if not first <= start < end <= last:
        padding = ", and --allow-zero-padding is not supported" if options.allow_zero_padding else ""
        raise UsageError(
            f"--trig-start-time and --trig-end-time ask for {start} to {end}, but the data less the segments' pads "
            f"span {first} to {last}{padding}"
        )
