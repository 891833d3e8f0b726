"""SciPy's own tests of its iterative solvers, from its wheel, with our `cg` in the place of its own."""

import importlib.util
import re
import subprocess
import sys

PLUGIN = """
import scipy.sparse.linalg._isolve as solvers
import clathra

solvers.cg = clathra.sparse.cg

def pytest_configure(config):
    config.addinivalue_line("markers", "fail_slow")

def pytest_collection_modifyitems(items):
    def is_ours(item):
        given = getattr(item, "callspec", None)
        given = given.params if given else {}
        solver = given.get("solver") or getattr(given.get("case"), "solver", None)
        return solver is clathra.sparse.cg or item.originalname == "test_precond_inverse"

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
    # SciPy skips its test of a worsening error for every solver but three.
    assert re.findall(r"SKIPPED \[(\d+)\].*: (.*)", done.stdout) == [("1", "Solver breakdown case")]
