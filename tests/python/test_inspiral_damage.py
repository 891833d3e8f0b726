"""Files and conditions with drawn faults. Each is read or refused in clathra's own words, and never crashes."""

import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from observation import BANK, START, arguments, write_bank, write_store, write_strain

import clathra
from clathra.gw._conditions import evaluate
from clathra.inspiral import __main__ as command

DRAWS = 10 * int(os.environ.get("CLATHRA_TEST_DRAWS", 12))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def altered(rng, value):
    """A dataset's or an attribute's value with another shape, type or number."""
    value = np.asarray(value)
    value = value.astype("S") if value.dtype.kind in "OU" else value
    if value.dtype.kind in "if" and rng.integers(2):
        numbers = value.astype(float)
        numbers.flat[rng.integers(numbers.size)] = pick(rng, np.nan, np.inf, -1, 0, 1e300, 1e-300, 0.5, 2**63)
        return pick(rng, numbers, numbers, value + 1j, value > 0, value.astype(">f8"), value.astype(np.float16))
    rows = np.atleast_1d(value)
    return pick(
        rng, rows[:0], rows[:-1], rows[0], rows[None], np.stack([rows, rows], 1), np.bytes_("H"), h5py.Empty("f")
    )


def damaged_hdf(rng, path):
    with h5py.File(path, "r+") as file:
        items = [file]
        file.visititems(lambda _, item: items.append(item))
        places = [(file, item.name) for item in items if isinstance(item, h5py.Dataset)]
        owner, name = pick(rng, *places, *[(item.attrs, name) for item in items for name in item.attrs])
        value, attributes = (file[name][()], dict(file[name].attrs)) if owner is file else (owner[name], {})
        del owner[name]
        if rng.integers(6):
            owner[name] = altered(rng, value)
        elif owner is file and rng.integers(2):
            file.create_group(name)
        if attributes and name in file:
            file[name].attrs.update(attributes)
    if rng.integers(10) == 0:
        os.truncate(path, rng.integers(os.path.getsize(path)))
    return path


def damaged_text(rng, text):
    words = [*"\n\r\t ,;-#e.0é\0()&|<:", "nan", "1e999", "1e200", "**", " not ", "abs(", "9" * 400]
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(text) + 1)
        text = text[:start] + pick(rng, *words) + text[start + rng.integers(3) :]
    return text


def table(rng, text):
    Path("in.txt").write_text(damaged_text(rng, text), encoding="utf-8")
    return "in.txt"


FILES = {
    "strain": lambda rng: dict(strain_file=damaged_hdf(rng, write_strain("in.hdf"))),
    "store": lambda rng: dict(strain_file=None, hdf_store=damaged_hdf(rng, write_store("in.hdf"))),
    "bank": lambda rng: dict(
        bank_file=damaged_hdf(rng, write_bank("in.hdf", template_hash=np.arange(7), approximant=[b"IMRPhenomD"] * 7)),
        approximant=pick(rng, None, "IMRPhenomD:mtotal<99"),
    ),
    "asd": lambda rng: dict(psd_estimation=None, asd_file=table(rng, "10 1e-23\n100 2e-23\n300 1e-23\n")),
    "gates": lambda rng: dict(gating_file=table(rng, f"{START + 20} 0.25 0.5\n{START + 41.5} 0 1\n")),
}


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_searched_or_refused(inspiral, tmp_path, monkeypatch, capsys, kind):
    messages = {}
    for seed in range(DRAWS):
        changes = FILES[kind](np.random.default_rng(seed))
        monkeypatch.setattr("sys.argv", ["clathra-inspiral", *arguments(tmp_path, **changes)])
        if command.main() == 0:
            with h5py.File("out.hdf") as file:
                assert all(np.isfinite(file["H1"][name]).all() for name in ("snr", "end_time") if name in file["H1"])
        else:
            messages[seed] = capsys.readouterr().err
    # An exception of another library is printed with its type.
    foreign = {seed: text for seed, text in messages.items() if re.search(r"error: \w+(Error|Warning):", text)}
    assert not foreign and len(messages) > DRAWS / 4


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_a_damaged_condition_gives_a_truth_for_each_template_or_is_refused():
    functions = [name for name, value in vars(np).items() if isinstance(value, np.ufunc)]
    rng, held = np.random.default_rng(1), 0
    for _ in range(50 * DRAWS):
        call = f"{pick(rng, *functions)}({pick(rng, 'mass1', 'q, 2', 'mass1, mass2', '1')})"
        condition = pick(rng, "(mtotal < 4) & (q >= 2)", "not 1 < mchirp / 2 <= 9", f"{call} > 1", call)
        try:
            holds = evaluate(pick(rng, condition, damaged_text(rng, condition)), BANK, 7)
        except clathra.InvalidInputError as error:
            assert "the approximant's condition" in str(error)
        else:
            assert (holds.dtype, holds.shape) == (bool, (7,))
            held += 1
    assert held > DRAWS
