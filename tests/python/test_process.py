"""Threads, signals, child processes and the interpreter's exit."""

import logging
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from problems import assert_close, noise, poisson

import clathra

PRELUDE = """
import os, signal, threading, time
import numpy as np
import clathra
from scipy import sparse

def endless_solve():
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(5_000_000,) * 2).tocsr()
    solver, b = clathra.sparse.Solver(line), np.sin(np.arange(5_000_000.0) ** 2)
    return lambda: solver.solve(b, rtol=1e-13)

def endless_sum():
    rng = np.random.default_rng(1)
    model = clathra.xray.Model((90, 91, 92), "P 1", ["C"] * 1_000_000, rng.random((1_000_000, 3)))
    return clathra.xray.StructureFactors(model, rng.random((4_000_000, 3))).run

def once_at_work(action):
    # Other threads run meanwhile, so this also shows that the GIL is released.
    def wait(device=clathra.Device()):
        before = device.usage().launches
        while device.usage().launches < before + 5:
            time.sleep(0.01)
        action()
    watcher = threading.Thread(target=wait)
    watcher.start()
    return watcher
"""


def run(tmp_path, program, **environment):
    script = tmp_path / "program.py"
    script.write_text(PRELUDE + textwrap.dedent(program))
    # The limit only turns a hang into a failure.
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=os.environ | environment, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_eight_threads_share_objects_and_functions():
    matrix = poisson(30)
    solver = clathra.sparse.Solver(matrix)

    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(10):
            b, series, seen = rng.standard_normal(900), noise(rng, 4096), []
            assert_close(matrix @ solver.solve(b, callback=seen.append if seed % 2 else None), b, 1e-6)
            assert_close(seed * matrix @ clathra.sparse.cg(seed * matrix, b)[0], b, 1e-3)
            assert_close(clathra.fft.fft(series), np.fft.fft(series), 2e-6)
            assert np.array_equal(clathra.peaks.find(series, 3, 0, "threshold")[0], np.flatnonzero(abs(series) > 3))
        return seed

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 9))) == list(range(1, 9))


@pytest.mark.parametrize("job", ["endless_solve", "endless_sum"])
def test_ctrl_c_ends_a_long_call(tmp_path, job):
    program = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        job = {job}()
        once_at_work(lambda: os.kill(os.getpid(), signal.SIGINT))
        try:
            job()
        except KeyboardInterrupt:
            print(clathra.fft.fft([1, 1]).real)
    """
    assert run(tmp_path, program) == "[2. 0.]\n"


def test_exiting_with_work_in_flight_is_clean(tmp_path):
    program = """
        import pyopencl.array
        job = endless_solve()
        watcher = once_at_work(lambda: print("at work"))
        threading.Thread(target=job, daemon=True).start()
        watcher.join()
        queue = pyopencl.CommandQueue(clathra.Device().queue.context)
        queued = pyopencl.array.to_device(queue, np.ones(1 << 20, np.complex64))
        for _ in range(20):
            queued = clathra.fft.ifft(queued)
    """
    assert run(tmp_path, program) == "at work\n"


def test_spawn_works_and_fork_is_refused(tmp_path):
    program = """
        import multiprocessing, warnings

        def first_bin(device):
            return float(clathra.fft.fft([1, 2], device=device)[0].real)

        if __name__ == "__main__":
            warnings.simplefilter("ignore", DeprecationWarning)
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.apply(first_bin, [None]))
            print(first_bin(None))
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(first_bin, [clathra.Device()]))
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try:
                    pool.apply(first_bin, [None])
                except clathra.UnsupportedError as error:
                    print("spawn" in str(error))
    """
    assert run(tmp_path, program) == "3.0\n3.0\n3.0\nTrue\n"


def test_without_a_runtime_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    program = """
        try:
            clathra.devices()
        except clathra.NoDeviceError as error:
            print(error)
    """
    assert 'pip install "clathra[cpu]"' in run(tmp_path, program, OCL_ICD_VENDORS=str(tmp_path))


def test_the_import_loads_neither_numpy_nor_opencl():
    program = "import sys, clathra; print(sorted({'numpy', 'clathra._core'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_devices_are_found_by_index_kind_and_name():
    best, listed = clathra.Device(), clathra.devices()
    assert best == clathra.Device(listed.index(best)) == clathra.Device(best.name.upper()) == clathra.Device(best)
    assert clathra.Device(best.kind).kind == best.kind and best.compute_units > 0
    with pytest.raises(clathra.NoDeviceError, match="abacus"):
        clathra.fft.fft([1], device="abacus")


def test_the_librarys_log_goes_to_logging(caplog):
    with caplog.at_level(logging.WARNING, "clathra"):
        clathra.conv.conv2d(np.ones((1, 1), np.float16), np.float32([[0.1]]))
    assert "from f32 to f16" in caplog.text and caplog.records[0].name.startswith("clathra")


def test_the_command_is_installed_and_ends_on_ctrl_c(tmp_path):
    command = Path(sys.executable).with_name("clathra")
    assert clathra.Device().name in subprocess.check_output([command, "devices"], text=True)
    assert subprocess.run([command, "matrix", tmp_path / "none.mtx"], capture_output=True).returncode == 1
    os.mkfifo(tmp_path / "pipe.mtx")
    reading = subprocess.Popen(
        [command, "matrix", tmp_path / "pipe.mtx"], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    with open(tmp_path / "pipe.mtx", "w"):
        reading.send_signal(signal.SIGINT)
        assert reading.wait(60) == -signal.SIGINT
