import logging
import sys

import numpy as np
import pytest

import clathra
from clathra.inspiral.__main__ import main


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def work():
    """Gives the programs built and arrays allocated since it was last asked."""
    device = clathra._device.resolve(None)
    last = [device.usage()]

    def since():
        last.append(device.usage())
        return last[-1].programs_built - last[-2].programs_built, last[-1].allocations - last[-2].allocations

    return since


@pytest.fixture
def inspiral(tmp_path, monkeypatch, capsys, caplog):
    """Runs clathra-inspiral in this process, on the simulated observation. Gives its triggers, or else its message."""
    import observation

    observation.write_strain(tmp_path / "strain.hdf5")
    observation.write_bank(tmp_path / "bank.hdf")
    monkeypatch.chdir(tmp_path)
    # This restores the level that the command sets.
    caplog.set_level(logging.getLogger("clathra").level, "clathra")

    def run(status=0, **changes):
        monkeypatch.setattr(sys, "argv", ["clathra-inspiral", *observation.arguments(tmp_path, **changes)])
        found, message = main(), capsys.readouterr().err
        assert found == status, message
        if status == 0:
            return observation.read(changes.get("output", "out.hdf"))
        assert message.startswith("error: ") and message.count("\n") == 1, message
        return message

    return run
