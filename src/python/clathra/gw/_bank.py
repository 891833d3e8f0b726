"""Takes banks of masses and spins from tables, and gives each template its approximant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra import _arguments, _arrays
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.gw import _conditions

APPROXIMANTS = ("SPAtmplt", "TaylorF2", "IMRPhenomD")
PARAMETERS = ("mass1", "mass2", "spin1z", "spin2z")

# Further parameters that PyCBC gives to the waveforms, with the value that leaves them as they are here.
_OF_ALL = {"f_final": 0, "spin_order": -1}
# SPAtmplt takes no notice of these.
_OF_OTHERS = {
    **dict.fromkeys(["spin1x", "spin1y", "spin2x", "spin2y", "inclination", "coa_phase", "long_asc_nodes", "f_ref"], 0),
    **{
        f"{name}{body}": 0 for name in ("lambda", "lambda_octu", "dquad_mon", "quadfmode", "octufmode") for body in "12"
    },
    **{f"dchi{order}": 0 for order in [*"01234567", "5l", "6l"]},
    **{f"dalpha{order}": 0 for order in "12345"},
    **{f"dbeta{order}": 0 for order in "123"},
    **dict.fromkeys(["amplitude_order", "tidal_order"], -1),
}
NEUTRAL = {**_OF_ALL, **_OF_OTHERS}


def columns(bank: Any) -> dict[str, Any]:
    """A table's columns by name. They stay unread."""
    names = getattr(getattr(bank, "dtype", None), "names", None) or (bank.keys() if hasattr(bank, "keys") else None)
    if names is None:
        raise _arguments.wrong_type("bank", "a dict of columns or a structured array", bank)
    table = {name: bank[name] for name in names}
    if missing := [name for name in PARAMETERS[:2] if name not in table]:
        raise InvalidInputError(f"the bank has no column {missing[0]}, only {', '.join(map(str, table)) or 'none'}")
    return table


def templates(bank: Any, approximant: Any) -> core.Templates:
    table = columns(bank)
    count = len(_arrays.numbers("the bank's mass1", table["mass1"], 1))
    table = {"spin1z": np.zeros(count, np.float32), "spin2z": np.zeros(count, np.float32), **table}
    rows = np.column_stack([_column(table, name, count) for name in PARAMETERS])
    names = _approximants(table, approximant, count)
    for name in filter(table.__contains__, NEUTRAL):
        values = _column(table, name, count)
        differs = (values != NEUTRAL[name]) & ((names != "SPAtmplt") | (name in _OF_ALL))
        if differs.any():
            row = differs.argmax()
            raise InvalidInputError(
                f"template {row} has {name} = {values[row]:g}, which changes PyCBC's {names[row]} and is not "
                f"supported; set that column to {NEUTRAL[name]}, or remove it"
            )
    kinds = np.full(count, len(APPROXIMANTS), np.uint8)
    for kind, name in enumerate(APPROXIMANTS):
        kinds[names == name] = kind
    if (kinds == len(APPROXIMANTS)).any():
        row = kinds.argmax()
        found = f"the approximant {names[row]}, but only {', '.join(APPROXIMANTS)} are supported"
        none = "no approximant; end the list of conditions with one such as IMRPhenomD:else"
        raise InvalidInputError(f"template {row} has {found if names[row] else none}")
    return core.Templates(APPROXIMANTS, kinds, rows)


def _column(table: dict[str, Any], name: str, count: int) -> NDArray[np.float64]:
    return _arrays.host(f"the bank's {name}", table[name], _arrays.FLOAT64, (count,))


def _approximants(table: dict[str, Any], approximant: Any, count: int) -> NDArray[np.str_]:
    if approximant is None:
        if "approximant" not in table:
            raise InvalidInputError("an approximant must be given, since the bank has no column of that name")
        own = np.asarray(table["approximant"]).astype(str)
        _arrays.require_shape("the bank's approximant", own, (count,))
        return own
    chosen = rules(_arguments.each(_arguments.text, "approximant", approximant))
    names = np.zeros(count, np.array([name for name, _ in chosen]).dtype)
    # The first rule that holds counts, so it is applied last.
    for name, condition in reversed(chosen):
        names[_conditions.evaluate(condition, table, count) if condition else slice(None)] = name
    return names


def rules(texts: Sequence[str]) -> list[tuple[str, str]]:
    """The names and the conditions of texts such as "SPAtmplt:mtotal<4". The last condition may be empty."""
    parts = [(name.strip(), condition.strip()) for name, _, condition in (text.partition(":") for text in texts)]
    found = [(name, "" if condition.lower() == "else" else condition) for name, condition in parts]
    if not found or not all(condition for _, condition in found[:-1]):
        raise InvalidInputError("each approximant but the last needs a condition, as in SPAtmplt:mtotal<4")
    return found
