"""Reading a user's file, with a clear message for each way in which that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from bs4.dammit import UnicodeDammit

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


def as_utf8(data: bytes) -> bytes:
    """From UTF-8, UTF-16 with a byte-order mark, or else Windows-1252: the encodings that Excel saves text in."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return text.detector.markup if text.original_encoding == "utf-8" else (text.unicode_markup or "").encode()
