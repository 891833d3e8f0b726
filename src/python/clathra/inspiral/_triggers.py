"""PyCBC's trigger file."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra.gw import SearchTriggers
from clathra.inspiral import _bank
from clathra.inspiral._errors import require

# `template` is the row in the bank. It and `newsnr` stay out of the file.
TRIGGER = np.dtype(
    [(name, np.int64) for name in ("template", "template_hash")]
    + [("end_time", np.float64)]
    + [(name, np.float32) for name in ("snr", "coa_phase", "chisq", "sigmasq", "template_duration", "newsnr")]
)
# Tests that were not run. PyCBC's later steps read their columns all the same.
_ZEROS = {"bank_chisq": "f4", "bank_chisq_dof": "i8", "cont_chisq": "f4", "cont_chisq_dof": "i8", "sg_chisq": "f4"}


def records(found: SearchTriggers, rows: range, part: _bank.Columns) -> NDArray[Any]:
    """The triggers of a part of the bank."""
    table = np.zeros(len(found.template), TRIGGER)
    table["template"] = rows.start + rows.step * found.template
    table["template_hash"] = _bank.hashes(part, found.template)
    table["snr"], table["coa_phase"] = abs(found.snr), np.angle(found.snr)
    table["chisq"] = 0 if found.chisq is None else found.chisq
    for name in ("end_time", "sigmasq", "template_duration", "newsnr"):
        table[name] = getattr(found, name)
    return table


def merged(tables: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """In the bank's order, however it was split."""
    table = np.concatenate([np.zeros(0, TRIGGER), *tables])
    return table[table["template"].argsort(kind="stable")]


def encode(
    detector: str,
    triggers: NDArray[Any],
    chisq_bins: int | None,
    search: Mapping[str, float],
    gates: Mapping[str, NDArray[np.float64]],
) -> memoryview:
    content = io.BytesIO()
    with require("h5py", "an HDF5 file").File(content, "w") as file:

        def add(name: str, values: ArrayLike) -> None:
            file.create_dataset(f"{detector}/{name}", data=values, compression="gzip", shuffle=True)

        # PyCBC marks a file without triggers by leaving their columns out.
        if len(triggers):
            for name in ("snr", "coa_phase", "end_time", "chisq", "sigmasq", "template_duration", "template_hash"):
                add(name, triggers[name])
            # In spite of its name, this is the number of bins.
            add("chisq_dof", np.full(len(triggers), chisq_bins or 1, np.float64))
            for name, dtype in _ZEROS.items():
                add(name, np.zeros(len(triggers), dtype))
        for name, value in search.items():
            add(f"search/{name}", [value])
        for kind, rows in gates.items():
            for name, column in zip(("time", "width", "pad"), rows.T, strict=True):
                add(f"gating/{kind}/{name}", column)
    return content.getbuffer()
