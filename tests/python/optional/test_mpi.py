"""clathra-inspiral under Open MPI's mpirun."""

import os
import subprocess
import sys
from pathlib import Path

from observation import COMMAND, arguments, assert_same, read, write_bank

# Shared memory and loopback only, and as any user.
SETTINGS = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def mpirun(*commands, **environment):
    """Starts a rank for each command."""
    words = [word for command in commands for word in (":", "-n", "1", *command)][1:]
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "--timeout", "120"]
    return subprocess.run([*launcher, *words], env=os.environ | SETTINGS | environment, capture_output=True, text=True)


def after(code):
    """The command, in a process that runs some code first."""
    return [sys.executable, "-c", f"{code}\nfrom clathra.inspiral.__main__ import main\nraise SystemExit(main())"]


def test_three_ranks_write_the_file_of_one(inspiral, tmp_path):
    expected = inspiral()
    command = [*after("from clathra.inspiral import _bank; _bank.PART = 2"), *arguments(tmp_path, output="ranks.hdf")]
    done = mpirun(command, command, command)
    assert done.returncode == 0 and done.stdout.count("triggers from 7 templates") == 1, done.stderr
    assert_same(read("ranks.hdf"), expected)


def test_a_rank_may_have_no_template(inspiral, tmp_path):
    expected = inspiral(bank_file=write_bank("bank.hdf", mass1=[16], mass2=[12], spin1z=[0], spin2z=[0]))
    done = mpirun(*[[COMMAND, *arguments(tmp_path, output="ranks.hdf")]] * 2)
    assert done.returncode == 0, done.stderr
    assert_same(read("ranks.hdf"), expected)


def test_the_ranks_of_a_node_take_its_devices_in_turn(inspiral, tmp_path):
    note = """
import os, pathlib, clathra
from clathra.inspiral import _job
def prepare(options, device, real=_job._prepare):
    pathlib.Path(os.environ["OMPI_COMM_WORLD_RANK"]).write_text(str(clathra.devices().index(device)))
    return real(options, device)
_job._prepare = prepare
"""
    environment = dict(POCL_DEVICES="pthread pthread", CLATHRA_DEVICE="Portable")
    done = mpirun(*[[*after(note), *arguments(tmp_path)]] * 3, **environment)
    assert done.returncode == 0, done.stderr
    first, second, third = (Path(rank).read_text() for rank in "012")
    assert first == third != second


def test_a_failure_on_one_rank_ends_all_with_one_message(inspiral, tmp_path):
    good, wrong = arguments(tmp_path), arguments(tmp_path, bank_file=write_bank("b.hdf", spin1z=[0, 0, 0, 2, 0, 0, 0]))
    midway = after("from clathra import gw; gw.Search.run = lambda *_, **__: 1 / 0")
    for commands, status, cause in [
        ([[COMMAND, *wrong]] * 2, 1, "b.hdf: template 3 "),
        ([[COMMAND, *good], [COMMAND, *wrong]], 2, "the same options"),
        ([[COMMAND, *good], [*midway, *good]], 1, "division by zero"),
    ]:
        done = mpirun(*commands)
        assert (done.returncode, done.stderr.count("error: ")) == (status, 1) and cause in done.stderr, done.stderr
        assert not Path("out.hdf").exists()
