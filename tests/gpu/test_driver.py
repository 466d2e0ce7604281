"""The calls to NVIDIA's driver, and the messages when something is missing."""

import ctypes.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fastrl import StudyError
from fastrl.execution.cuda import device
from tests.gpu.cases import study


def test_no_extra(monkeypatch):
    monkeypatch.setattr(device, "_device", None)
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(StudyError, match="cuda extra"):
        study("epsilon_greedy").run(device="cuda")


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="this machine has NVIDIA's driver")
def test_no_driver_is_said_before_a_compile_and_spoils_no_folder(monkeypatch, tmp_path):
    pytest.importorskip("cuda.bindings")
    monkeypatch.setattr(device, "compile_ptx", None)
    design = study("epsilon_greedy")
    with pytest.raises(StudyError, match="driver is not installed"):
        design.run(tmp_path, device="cuda")
    assert design.run(tmp_path).trials.equals(design.run().trials)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="the mock driver needs Linux and cc")
def test_through_the_real_bindings(tmp_path):
    pytest.importorskip("cuda.bindings")
    expected = {
        "no GPU": "finds no GPU",
        "an old GPU": "the Mock has compute capability 6.0, and the kernels need 7.0",
        "no memory": "out of memory",
        "a fault": "CUDA_ERROR_ILLEGAL_ADDRESS",
        "all is well": "same",
    }
    command = [sys.executable, "-m", "tests.gpu.libcuda", tmp_path, *expected]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, words in zip(done.stdout.splitlines(), expected.values(), strict=True):
        assert words in line, done.stderr
