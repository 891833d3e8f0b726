"""The command's steps, in order. Whatever can be checked is checked before the search starts."""

import argparse
import contextlib
import functools
import inspect
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra import _output, gw
from clathra._device import Device, of_rank, resolve
from clathra.inspiral import _files, _options, _plot, _psd, _strain, _triggers
from clathra.inspiral._bank import Bank
from clathra.inspiral._errors import UsageError, require
from clathra.inspiral._ranks import Ranks

_log = logging.getLogger("clathra.inspiral")


def run(arguments: list[str], ranks: Ranks) -> None:
    began = time.monotonic()
    with ranks.together():
        options = _options.parse(arguments)
    level = (
        [logging.WARNING, logging.INFO, logging.DEBUG][min(options.verbose, 2)] if ranks.rank == 0 else logging.ERROR
    )
    logging.basicConfig(format="%(asctime)s %(message)s" if options.verbose else "warning: %(message)s")
    logging.getLogger("clathra").setLevel(level)
    everyones = ranks.all_gather({**vars(options), "device": None})

    with contextlib.ExitStack() as files:
        with ranks.together():
            if any(other != everyones[0] for other in everyones):
                raise UsageError("the ranks share one search, so they need the same options, --device aside")
            if ranks.rank == 0:
                _check_outputs(options)
            bank = Bank(options, files)
            device = resolve(options.device) if options.device else of_rank(ranks.rank_on_node)
            search, gates = _prepare(options, device)
            for rows, part in bank.parts(ranks.rank, ranks.size):
                with bank.naming(rows):
                    search.check(part, options.approximant)
        segments = len(search.psds)
        _log.info("Filtering %d segments with %d templates", segments, bank.size)
        setup = time.monotonic() - began
        own = _triggers.merged(list(_filter(search, bank, options, ranks)))

    triggers = _triggers.merged(ranks.gather(own))
    if ranks.rank == 0:
        seconds, (start, end) = time.monotonic() - began, map(round, search.searched_times)
        cores = ranks.size * (device.compute_units if device.kind == "cpu" else 1)
        facts = {
            "start_time": start,
            "end_time": end,
            "run_time": seconds,
            "setup_time_fraction": setup / seconds,
            "templates_per_core": bank.size * (end - start) / seconds / cores,
            "filter_rate_per_core": segments / seconds / cores,
        }
        _write(options, search, triggers, facts, gates)
        print(f"{len(triggers)} triggers from {bank.size} templates, in {seconds:.1f} s on {device.name}")
        if len(triggers):
            top = triggers[triggers["newsnr"].argmax()]
            print(
                f"The loudest is at {top['end_time']:.4f}, of template {top['template']}: "
                f"SNR {top['snr']:.2f}, re-weighted {top['newsnr']:.2f}"
            )


def _check_outputs(options: argparse.Namespace) -> None:
    require("h5py", "the trigger file")
    if sys.stderr.isatty():
        require("tqdm", "the progress bar")
    if options.plot:
        _plot.check_name(options.plot)
    if options.psd_output:
        _psd.check_name(options.psd_output)
    inputs = [options.bank_file, options.hdf_store, options.psd_file, options.asd_file, options.gating_file]
    inputs += options.strain_file or options.frame_files or options.frame_cache or []
    outputs = [options.output, *filter(None, [options.plot, options.psd_output])]
    _output.check_writable(outputs, list(filter(None, inputs)))


def _prepare(options: argparse.Namespace, device: Device) -> tuple[gw.Search, dict[str, NDArray[np.float64]]]:
    """Gives the search, and the gates that its file lists."""
    listed = _files.read_table(options.gating_file, ["time", "half-width", "taper"]) if options.gating_file else None
    psd, strain = _psd.read(options), _strain.read(options)
    _log.info("Read %d samples at %g Hz; conditioning them on %s", len(strain.samples), strain.rate, device.name)

    # The search's arguments have the names of the options.
    names = inspect.signature(gw.Search).parameters
    settings = {name: value for name, value in vars(options).items() if name in names and value is not None}
    settings |= {"device": device, "psd": psd, "gates": () if listed is None else listed}
    settings |= {name: settings.get(name) or None for name in ("trig_start_time", "trig_end_time")}
    if not options.chisq_bins and settings.pop("newsnr_threshold", None):
        _log.warning("--newsnr-threshold has no effect without --chisq-bins, as in PyCBC")
    search = gw.Search(strain.samples, delta_t=1 / strain.rate, epoch=strain.start, **settings)

    gates = {"auto": search.gates} if options.autogating_threshold else {}
    if listed is not None:
        centre, reach = listed[:, 0], listed[:, 1] + listed[:, 2]
        gates["file"] = listed[(centre + reach >= strain.start) & (centre - reach <= strain.end)]
    for kind, rows in gates.items():
        _log.info("Gates (%s): %s", kind, ", ".join(f"{row[0]:.3f}" for row in rows) or "none")
    return search, gates


def _filter(search: gw.Search, bank: Bank, options: argparse.Namespace, ranks: Ranks) -> Iterator[NDArray[Any]]:
    with _progress(bank.size, ranks.rank == 0 and sys.stderr.isatty()) as show:
        for rows, part in bank.parts(ranks.rank, ranks.size):
            with bank.naming(rows):
                found = search.run(part, options.approximant, progress=functools.partial(show, rows))
            _log.info("%d of %d templates are done", rows.stop, bank.size)
            yield _triggers.records(found, rows, part)


@contextlib.contextmanager
def _progress(total: int, is_shown: bool) -> Iterator[Callable[[range, int], object]]:
    if not is_shown:
        yield lambda rows, done: None
        return
    with require("tqdm", "the progress bar").tqdm(total=total, unit=" templates", leave=False) as bar:
        # The other ranks are about as far as this one.
        yield lambda rows, done: bar.update(min(rows.start + done * rows.step, total) - bar.n)


def _write(
    options: argparse.Namespace,
    search: gw.Search,
    triggers: NDArray[Any],
    facts: dict[str, Any],
    gates: dict[str, NDArray[np.float64]],
) -> None:
    detector = options.channel_name[:2]
    # The triggers come first, so that a later failure does not lose them.
    _output.write_whole(options.output, _triggers.encode(detector, triggers, options.chisq_bins, facts, gates))
    if path := options.psd_output:
        _output.write_whole(path, _psd.encode(path, search.psds[-1], 1 / options.segment_length))
    if path := options.plot:
        title, times = f"{detector}: {len(triggers):,} triggers", (facts["start_time"], facts["end_time"])
        every_gate = np.concatenate([np.zeros((0, 3)), *gates.values()])
        _output.write_whole(path, _plot.encode(path, title, triggers, times, every_gate, bool(options.chisq_bins)))
