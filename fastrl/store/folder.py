"""A store's folder: which files are fastrl's, and reading or writing one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastrl.errors import StudyError

MANIFEST = "manifest.json"
SETTINGS = "settings.parquet"
TRIALS = "trials"
CURVES = "curves"
TRIAL_CURVES = "trial_curves"
INPUTS = "inputs"
INDEX = ".fastrl-index"
DAMAGED = ".fastrl-damaged"
OWN_NAMES = (MANIFEST, SETTINGS, TRIALS, CURVES, TRIAL_CURVES, INPUTS, INDEX)
_PARTIAL = ".fastrl-partial"  # outside the tables' folders, so that a reader of those never meets half a file


def refuse_strangers(folder: Path) -> None:
    """Before a new store starts: none of the names that it will write may be taken."""
    for name in OWN_NAMES:
        if os.path.lexists(folder / name):
            raise StudyError(
                f"{folder / name} exists, but {folder} has no manifest of a stored run, "
                "so fastrl leaves it alone; use another folder"
            )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """A file that cannot be opened may be sound, so that is an error of its own, and not damage."""
    try:
        yield
    except OSError as error:
        raise StudyError(f"cannot read {path}: {error.strerror or error}") from None


def read_if_present(path: Path) -> bytes | None:
    with reading(path):
        return path.read_bytes() if path.exists() else None


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudyError(
            f"cannot write {path}: {error.strerror or error}. What is stored is safe; mend that and run again to go on"
        ) from None


def write_whole(folder: Path, name: str, content: bytes) -> None:
    """Put a file in place only once all of it is on the disk. The caller holds the lock."""
    partial, path = folder / _PARTIAL, folder / name
    try:
        with _writing(path):
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            path.parent.mkdir(exist_ok=True)
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def set_aside(folder: Path, name: str) -> None:
    """Move a file, if there is one, out of the run. It is never deleted, since most of it may be sound."""
    if (folder / name).exists():
        with _writing(target := folder / DAMAGED / name):
            target.parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(target)
