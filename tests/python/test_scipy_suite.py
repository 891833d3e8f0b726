"""SciPy's own tests of its iterative solvers, from its wheel, with our four in the place of its own."""

import importlib.util
import re
import subprocess
import sys

import pytest

PLUGIN = """
import numpy
import pytest
import scipy.sparse.linalg._isolve as solvers
from scipy._lib._array_api import xp_capabilities
import clathra

ours = clathra.sparse.METHOD
solvers.METHOD = xp_capabilities(np_only=True)(ours)

@pytest.fixture
def xp():
    return numpy

def pytest_configure(config):
    for marker in ("fail_slow", "skip_xp_backends", "xfail_xp_backends", "uses_xp_capabilities"):
        config.addinivalue_line("markers", marker)

def pytest_collection_modifyitems(items):
    def is_ours(item):
        given = getattr(item, "callspec", None)
        given = given.params if given else {}
        solver = given.get("solver") or getattr(given.get("case"), "solver", None)
        if solver is not None:
            return solver is ours
        # Before SciPy 1.18, the first of these has no parameter for the solver.
        return item.originalname == "test_precond_inverse" or f"::Test{ours.__name__.upper()}::" in item.nodeid

    items[:] = filter(is_ours, items)
"""


@pytest.mark.parametrize("method", ["cg", "minres", "bicgstab", "gmres"])
def test_scipys_tests_pass_with_our_solver(tmp_path, method):
    (tmp_path / "ours.py").write_text(PLUGIN.replace("METHOD", method))
    source = importlib.util.find_spec("scipy.sparse.linalg._isolve.tests.test_iterative").origin
    with open(source) as file:
        (tmp_path / "test_iterative.py").write_text(file.read())
    command = [sys.executable, "-m", "pytest", "-q", "-rsx", "-p", "ours", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 30
    # SciPy skips these for its own solvers too.
    reasons = "reakdown case|specific to poisson|tfqmr specific|atol|numerical noise"
    assert all(re.search(reasons, reason) for reason in re.findall(r"SKIPPED \[\d+\].*?: (.*)", done.stdout))
