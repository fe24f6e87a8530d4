"""A few of the random kills of benchmarks/kills.py, and interrupts at awkward moments."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the script finds workers as Linux forks them")
@pytest.mark.parametrize(
    ("network", "trials"),
    [
        pytest.param("rsrn", 30, marks=pytest.mark.slow),
        pytest.param("gru", 10, marks=pytest.mark.slow),
        pytest.param("lstm", 3, marks=[pytest.mark.slow, pytest.mark.torch]),
    ],
)
def test_a_killed_run_resumes_to_the_same_numbers(tmp_path, network, trials):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "kills.py"))
    counts = script["torment"](tmp_path, kills=4, trials=trials, seed=1, network=network)
    assert [counts[way] for way in script["WAYS"]] == [1, 1, 1, 1]
    assert counts["finished runs compared"] >= 1


INTERRUPTED_IMPORT = """
import runpy, sys
errors = [KeyboardInterrupt, ImportError("cannot load module more than once per process")]

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        raise errors.pop(0)

sys.addaudithook(interrupt)
runpy.run_module("reverie", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("words", "message"), [(["run", "papers/strategies"], "Stopped."), (["check", "none"], "Aborted!")]
)
def test_an_interrupt_while_numpy_loads_leaves_no_traceback(tmp_path, words, message):
    command = [sys.executable, "-c", INTERRUPTED_IMPORT, *words]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert said.strip().startswith(message), said


DROPPED_INTERRUPT = """
import ctypes
from reverie.core.apps.cli.shared import resumable

@ctypes.CFUNCTYPE(None)
def callback():
    raise KeyboardInterrupt

with resumable():
    callback()
    raise RuntimeError("no compiled object yet")
"""


def test_an_interrupt_that_a_callback_drops_outranks_the_error_that_follows():
    done = subprocess.run([sys.executable, "-c", DROPPED_INTERRUPT], capture_output=True, text=True)
    assert done.returncode == 130 and done.stderr.startswith("Stopped."), done.stderr
