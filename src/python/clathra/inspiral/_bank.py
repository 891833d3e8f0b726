"""Reads PyCBC's template banks, a part at a time."""

import argparse
import contextlib
import hashlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra.errors import InvalidInputError, InvalidTypeError, ParseError, UnsupportedError
from clathra.gw import _bank
from clathra.inspiral._errors import reading, require
from clathra.inspiral._files import open_hdf

Columns = dict[str, NDArray[Any]]

# Templates in a part. They take some megabytes, and keep a GPU at work for about a second.
PART = 2**15
# What PyCBC's hash covers, as far as a bank has it.
_HASHED = ("mass1", "mass2", "inclination", "spin1x", "spin1y", "spin1z", "spin2x", "spin2y", "spin2z")
_DERIVED = ("mchirp", "eta", "mtotal")


class Bank:
    """An open bank. Its columns are HDF5 datasets or arrays."""

    def __init__(self, options: argparse.Namespace, files: contextlib.ExitStack) -> None:
        self.path: str = options.bank_file
        is_xml = self.path.endswith((".xml", ".xml.gz", ".xmlgz"))
        self._columns = _from_xml(self.path) if is_xml else _from_hdf(self.path, options, files)
        self._cutoff = options.low_frequency_cutoff if options.enable_bank_start_frequency else None
        with self.naming(range(0)):
            _bank.columns(self._columns)
        self.size: int = self._columns["mass1"].size
        for name, column in self._columns.items():
            if column.shape[:1] != (self.size,):
                raise ParseError(f"{self.path}: {name} has the shape {column.shape}, but there are {self.size} masses")
        if self.size == 0:
            raise InvalidInputError(f"{self.path} has no templates")
        if "template_hash" in self._columns and self._columns["template_hash"].dtype.kind not in "iu":
            raise ParseError(f"{self.path}: template_hash must hold integers")
        if not options.approximant and "approximant" not in self._columns:
            raise InvalidInputError(f"--approximant is required, since {self.path} has no column of that name")

    def parts(self, rank: int, ranks: int) -> Iterator[tuple[range, Columns]]:
        """One rank's rows. They are dealt out singly, since the cost of a template depends on its masses."""
        for first in range(rank, self.size, PART * ranks):
            rows = range(first, min(first + PART * ranks, self.size), ranks)
            with reading(self.path, "a bank"):
                part = {name: column[rows.start : rows.stop : ranks] for name, column in self._columns.items()}
            if self._cutoff is not None and not np.all(part.get("f_lower", 0) == self._cutoff):
                raise InvalidInputError(
                    f"--enable-bank-start-frequency is not supported, unless each f_lower in {self.path} is the "
                    f"--low-frequency-cutoff of {self._cutoff:g} Hz"
                )
            yield rows, part

    @contextlib.contextmanager
    def naming(self, rows: range) -> Iterator[None]:
        """An error about a part of the bank gets the file's name, and its template the row that it has there."""
        try:
            yield
        except (InvalidInputError, InvalidTypeError, UnsupportedError) as error:
            message = re.sub(r"(?<=\btemplate )\d+\b", lambda found: str(rows[int(found[0])]), str(error), count=1)
            raise InvalidInputError(f"{self.path}: {message}") from None


def hashes(part: Columns, rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """The `template_hash` of these rows. Where a bank has none, it is the digest of a row's bytes."""
    if "template_hash" in part:
        return part["template_hash"][rows].astype(np.int64)
    distinct, places = np.unique(rows, return_inverse=True)
    table = np.column_stack([part[name][distinct] for name in _HASHED if name in part])
    table = table.astype(table.dtype.newbyteorder("="))
    digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in table)
    return np.frombuffer(digests, np.int64)[places]


def _from_hdf(path: str, options: argparse.Namespace, files: contextlib.ExitStack) -> dict[str, Any]:
    kind = "PyCBC's HDF5 bank"
    file = files.enter_context(open_hdf(path, kind))
    with reading(path, kind):
        if options.use_compressed_waveforms and "compressed_waveforms" in file:
            raise InvalidInputError(
                f"--use-compressed-waveforms is not supported; without it the templates of {path} are generated"
            )
        # PyCBC reads only the columns that this attribute lists.
        listed = file.attrs.get("parameters", [name for name in file if getattr(file[name], "ndim", 0) > 0])
        names = np.atleast_1d(listed).astype(str).tolist()
        for name in (*names, *_bank.PARAMETERS):
            if (name in names) != (name in file):
                has, lists = ("has", "does not list") if name in file else ("lacks", "lists")
                raise ParseError(f"{path} {has} the column {name}, but its attribute `parameters` {lists} it")
            if name in names and getattr(file[name], "shape", None) is None:
                raise ParseError(f"{path}: {name} must be a column, but is a group or holds nothing")
        return {name: file[name] for name in names}


def _from_xml(path: str) -> dict[str, Any]:
    ligolw = require("igwn_ligolw.ligolw", "an XML bank", "igwn-ligolw")
    utils = require("igwn_ligolw.utils", "an XML bank", "igwn-ligolw")
    with reading(path, "an XML bank with one table sngl_inspiral"):
        (table,) = ligolw.Table.getTablesByName(utils.load_filename(path), "sngl_inspiral")
        # PyCBC keeps two parameters in spare columns, and all in single precision.
        names = {name: name for name in (*_HASHED, *_bank.NEUTRAL, *_DERIVED)}
        names |= {"inclination": "alpha3", "f_lower": "alpha6"}
        columns = {name: np.zeros(len(table), np.float32) for name in _HASHED[2:]}
        for name, column in names.items():
            if column in table.columnnames:
                columns[name] = np.array([getattr(row, column) or 0 for row in table], np.float32)
        # A writer leaves zeros in the columns that it does not know. Conditions then work these out from the masses.
        return {name: column for name, column in columns.items() if name not in _DERIVED or column.all()}
