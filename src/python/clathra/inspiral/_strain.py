"""Reads a span of strain from GWOSC's files, from PyCBC's store or from frames."""

import argparse
import contextlib
import importlib.util
import math
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clathra.errors import InvalidInputError, ParseError
from clathra.gw import _series
from clathra.inspiral._errors import reading, require
from clathra.inspiral._files import open_hdf

_OPTIONS = "--gps-start-time and --gps-end-time, widened by --pad-data,"


class Strain(NamedTuple):
    source: str
    # A NumPy array, or an HDF5 dataset that is still unread.
    samples: Any
    rate: float
    start: float

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / self.rate


def read(options: argparse.Namespace) -> Strain:
    start, end = options.gps_start_time - options.pad_data, options.gps_end_time + options.pad_data
    channel = options.channel_name
    with contextlib.ExitStack() as files:
        if options.strain_file:
            stretches = [_from_gwosc(path, channel, files) for path in options.strain_file]
        elif options.hdf_store:
            stretches = _from_store(options.hdf_store, channel, files)
        else:
            frames = options.frame_files or _cached_frames(options.frame_cache, start, end)
            stretches = [_from_frames(frames, channel, start, end)]
        strain = _joined(stretches, start, end)
    _refuse_gaps(strain, options.pad_data)
    return strain


def _from_gwosc(path: str, channel: str, files: contextlib.ExitStack) -> Strain:
    kind = "GWOSC's HDF5, which has strain/Strain with Xstart and Xspacing"
    file = files.enter_context(open_hdf(path, kind))
    with reading(path, kind):
        detector = str(np.asarray(file["meta/Detector"][()]).astype(str).item()) if "meta/Detector" in file else None
        if detector not in (None, channel[:2]):
            raise InvalidInputError(f"{path} holds the strain of {detector}, but --channel-name is {channel}")
        samples = file["strain/Strain"]
        spacing, start = (float(np.asarray(samples.attrs[name]).item()) for name in ("Xspacing", "Xstart"))
        return _checked(Strain(path, samples, _series.rate(spacing), start))


def _from_store(path: str, channel: str, files: contextlib.ExitStack) -> list[Strain]:
    kind = "PyCBC's store, which has CHANNEL/segments and CHANNEL/0"
    file = files.enter_context(open_hdf(path, kind))
    with reading(path, kind):
        if channel not in file:
            hint = "; GWOSC's files go to --strain-file" if "strain/Strain" in file else ""
            raise InvalidInputError(f"{path} has no channel {channel}, only {', '.join(file) or 'none'}{hint}")
        group = file[channel]
        spans = enumerate(zip(group["segments/start"][:].tolist(), group["segments/end"][:].tolist(), strict=True))
        return [_checked(Strain(path, group[str(i)], len(group[str(i)]) / (to - at), at)) for i, (at, to) in spans]


def _from_frames(paths: list[str], channel: str, start: int, end: int) -> Strain:
    for path in paths:
        # The readers' own message would not say which file is missing.
        os.stat(path)
    source = paths[0] + (" and the others" if len(paths) > 1 else "")
    with reading(source, f"frames with the channel {channel} from {start} to {end}, which {_OPTIONS} ask for"):
        if importlib.util.find_spec("pycbc"):
            series = require("pycbc.frame", "a frame file", "pycbc").read_frame(paths, channel, start, end)
            return _checked(Strain(source, series.numpy(), _series.rate(series.delta_t), float(series.start_time)))
        reader = require("gwpy.timeseries", "without PyCBC, a frame file", "gwpy lalsuite")
        series = reader.TimeSeries.read(paths, channel, start=start, end=end)
        return _checked(Strain(source, series.value, _series.rate(series.dt.value), series.t0.value))


def _cached_frames(caches: list[str], start: int, end: int) -> list[str]:
    """Only those that may hold some of this span."""
    entry, entries = require("lal.utils", "a frame cache", "lalsuite").CacheEntry, []
    for path in caches:
        with reading(path, "a frame cache"), open(path, encoding="utf-8-sig") as lines:
            entries += [entry(line) for line in map(str.strip, lines) if line and not line.startswith("#")]
    paths = [each.path for each in entries if not each.segment or (each.segment[0] < end and each.segment[1] > start)]
    if not paths:
        raise InvalidInputError(f"{_OPTIONS} ask for {start} to {end}, but {', '.join(caches)} lists no such frame")
    return paths


def _checked(strain: Strain) -> Strain:
    source, samples, rate, start = strain
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise ParseError(f"{source} must hold one row of real strain, but has {samples.dtype} of shape {samples.shape}")
    if not (0 < rate < math.inf and math.isfinite(start)):
        raise ParseError(f"{source} has the sample rate {rate} and the start {start}")
    return strain


def _joined(stretches: list[Strain], start: int, end: int) -> Strain:
    """Reads only the samples from `start` to `end`."""
    stretches = sorted(stretches, key=lambda stretch: stretch.start)
    used = [stretch for stretch in stretches if stretch.start < end and stretch.end > start]
    rate = used[0].rate if used else 1.0
    spans, reached = [], 0
    for stretch in used:
        offset = (stretch.start - start) * rate
        if stretch.rate != rate:
            raise InvalidInputError(f"{stretch.source} has {stretch.rate:g} samples a second, but others have {rate:g}")
        if abs(offset - round(offset)) > 0.01:
            raise InvalidInputError(f"{stretch.source} starts at {stretch.start}, so it has no sample at {start}")
        stop = min(round(offset) + len(stretch.samples), round((end - start) * rate))
        if round(offset) <= reached < stop:
            spans.append((stretch, slice(reached - round(offset), stop - round(offset)), slice(reached, stop)))
            reached = stop
    if reached < round((end - start) * rate):
        held = ", ".join(f"{each.start:.15g} to {each.end:.15g} ({each.source})" for each in (used or stretches)[:8])
        raise InvalidInputError(f"{_OPTIONS} ask for {start} to {end}, but the strain covers {held or 'nothing'}")
    samples = np.empty(reached)
    for stretch, there, here in spans:
        with reading(stretch.source, "strain"):
            samples[here] = stretch.samples[there]
    return Strain(", ".join(dict.fromkeys(stretch.source for stretch, _, _ in spans)), samples, rate, start)


def _refuse_gaps(strain: Strain, pad: int) -> None:
    present: NDArray[np.bool_] = np.isfinite(strain.samples)
    if present.all():
        return
    gap = strain.start + present.argmin() / strain.rate
    # Each row is the start and the end of a run of samples.
    runs = strain.start + np.flatnonzero(np.diff(present, prepend=False, append=False)).reshape(-1, 2) / strain.rate
    first, last = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    first, last = math.ceil(first) + pad, math.floor(last) - pad
    longest = f"; the longest is --gps-start-time {first} --gps-end-time {last}" if first < last else ""
    raise InvalidInputError(
        f"{strain.source} has a gap (NaN) from {gap:.15g}, and {_OPTIONS} must lie in a stretch without one{longest}"
    )
