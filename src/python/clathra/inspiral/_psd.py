"""Reads a fixed PSD, and writes the one that was used."""

import argparse
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.inspiral._errors import UsageError, reading, require
from clathra.inspiral._files import read_table


def read(options: argparse.Namespace) -> Any:
    """The argument `psd` of the search."""
    path = options.psd_file or options.asd_file
    bins = int(options.segment_length * options.sample_rate) // 2 + 1
    grid = bins, 1 / options.segment_length, options.low_frequency_cutoff
    if options.psd_model or (options.psd_file or "").endswith((".xml", ".xml.gz")):
        return _through_pycbc(options, grid)
    if path is None:
        return None
    table = read_table(path, ["frequency", "PSD" if options.psd_file else "ASD"]) ** [1, 1 if options.psd_file else 2]
    try:
        # The search checks the same, but cannot name the file.
        core.Psd.from_table(table, *grid)
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None
    return table


def _through_pycbc(options: argparse.Namespace, grid: tuple[int, float, float]) -> Any:
    psds = require("pycbc.psd", "--psd-model" if options.psd_model else "a PSD in XML", "pycbc")
    if options.psd_model is None:
        # PyCBC takes the logarithm of the zeros below the band.
        with reading(options.psd_file, "a PSD in XML"), np.errstate(divide="ignore"):
            return psds.from_xml(
                options.psd_file, *grid, options.psd_file_xml_ifo_string, options.psd_file_xml_root_name
            )
    if options.psd_model not in psds.get_psd_model_list():
        raise UsageError(f"--psd-model {options.psd_model} is not one of {', '.join(psds.get_psd_model_list())}")
    return psds.from_string(options.psd_model, *grid)


def check_name(path: str) -> None:
    if Path(path).suffix not in (".txt", ".npy", ".hdf"):
        raise UsageError(f"--psd-output must end in .txt, .npy or .hdf, but is {path}")


def encode(path: str, values: NDArray[np.float64], delta_f: float) -> memoryview:
    content, table = io.BytesIO(), np.column_stack([np.arange(len(values)) * delta_f, values])
    if path.endswith(".txt"):
        np.savetxt(content, table)
    elif path.endswith(".npy"):
        np.save(content, table)
    else:
        with require("h5py", "an HDF5 file").File(content, "w") as file:
            file.create_dataset("data", data=values).attrs["delta_f"] = delta_f
    return content.getbuffer()
