"""The manual's examples, the docstrings and the extension module's stubs."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpydoc.validate import validate

import clathra

ROOT = Path(__file__).parents[2]
# An extended summary, a section "See Also" and an example are not required.
OPTIONAL = {"ES01", "SA01", "EX01"}


def public(owner, path):
    members = owner.__all__ if inspect.ismodule(owner) else [name for name in vars(owner) if not name.startswith("_")]
    for name in members:
        member = getattr(owner, name)
        if inspect.ismodule(member) or callable(member) or isinstance(member, property):
            yield f"{path}.{name}", member
        if inspect.ismodule(member) or inspect.isclass(member):
            yield from public(member, f"{path}.{name}")


NAMES = dict(public(clathra, "clathra"))


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_follows_numpys_conventions_and_its_examples_hold(name):
    member = NAMES[name]
    allowed = set(OPTIONAL)
    # A record lists its fields as attributes, and a one-line docstring stays on the line of its quotes.
    allowed |= {"PR01"} if inspect.isclass(member) and issubclass(member, tuple | Exception) else set()
    allowed |= {"GL01", "GL02"} if "\n" not in (member.__doc__ or "") else set()
    assert member.__doc__
    if not inspect.ismodule(member):
        assert [error for error in validate(name)["errors"] if error[0] not in allowed] == []
    examples = doctest.DocTestParser().get_doctest(member.__doc__, {"clathra": clathra, "np": np}, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/network.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pdb").write_bytes((ROOT / "tests/io/samples/peptide.pdb").read_bytes())
    (tmp_path / "data.mtz").write_bytes((ROOT / "tests/io/samples/peptide.mtz").read_bytes())
    (tmp_path / "model.onnx").write_bytes((ROOT / "src/bin/clathra/selftest/samples/classifier.onnx").read_bytes())
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_the_stubs_match_the_extension_module(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "clathra._core"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
