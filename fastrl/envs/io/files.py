"""Reading a user's file, with a clear message for each way in which that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastrl.envs.limits import MAX_FILE_BYTES, at_most
from fastrl.errors import StudyError


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Open the message of any refusal with the file or key that it is about."""
    try:
        yield
    except StudyError as error:
        raise StudyError(f"{source}: {error}") from None


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise StudyError("this is not a file" if path.exists() else "there is no such file")
        at_most(path.stat().st_size, MAX_FILE_BYTES, "bytes")
        return path.read_bytes()
    except OSError as error:
        raise StudyError(f"cannot be read: {error.strerror}") from None


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise StudyError(f"line {line} is not UTF-8 text; save the file as plain text in UTF-8") from None
