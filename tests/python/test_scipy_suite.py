"""SciPy's own tests of its iterative solvers, from its wheel, with our `cg` in the place of its own."""

import importlib.util
import re
import subprocess
import sys

PLUGIN = """
import numpy
import pytest
import scipy.sparse.linalg._isolve as solvers
from scipy._lib._array_api import xp_capabilities
import clathra

solvers.cg = xp_capabilities(np_only=True)(clathra.sparse.cg)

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
        # Before SciPy 1.18, this test has no parameter for the solver.
        return solver is clathra.sparse.cg or solver is None and item.originalname == "test_precond_inverse"

    items[:] = filter(is_ours, items)
"""


def test_scipys_tests_pass_with_our_cg(tmp_path):
    (tmp_path / "ours.py").write_text(PLUGIN)
    source = importlib.util.find_spec("scipy.sparse.linalg._isolve.tests.test_iterative").origin
    with open(source) as file:
        (tmp_path / "test_iterative.py").write_text(file.read())
    command = [sys.executable, "-m", "pytest", "-q", "-rsx", "-p", "ours", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 40
    # SciPy skips these for its own `cg` too.
    reasons = {"Solver breakdown case", "specific to poisson1d and poisson2d cases", "tfqmr specific test"}
    assert set(re.findall(r"SKIPPED \[\d+\].*: (.*)", done.stdout)) <= reasons
