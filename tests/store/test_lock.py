import errno
import subprocess
import sys

import pytest

from fastrl import StudyError
from fastrl.store import lock

fcntl = pytest.importorskip("fcntl")

# As a run on another node, whose process this one cannot see, and whose disk has no flock.
HOLDER = """
import errno, fcntl, pathlib, socket, sys, time
def flock(*_): raise OSError(errno.ENOSYS, "no flock here")
fcntl.flock, socket.gethostname = flock, lambda: "another-node"
from fastrl.store import lock
lock.LEASE_SECONDS = 1.0
with lock.locked(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    time.sleep(60)
"""


def test_a_second_writer_is_turned_away(study, tmp_path):
    with lock.locked(tmp_path), pytest.raises(StudyError, match="another run is writing"):
        study.run(out=tmp_path)


def test_without_flock_a_run_holds_its_folder_only_while_it_lives(study, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "no flock here")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.0)
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            assert b"another-node" in (tmp_path / ".fastrl-lease").read_bytes()
            with pytest.raises(StudyError, match="another run is writing"):
                study.run(out=tmp_path)
        finally:
            holder.kill()
    assert study.run(out=tmp_path).counts.tolist() == [64] * 4
