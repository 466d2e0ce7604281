"""Checksums of a store's files, and JSON that carries its own."""

import json
from collections.abc import Mapping

from xxhash import xxh3_64_hexdigest


def checksum(content: bytes) -> str:
    return xxh3_64_hexdigest(content)


def to_json(value: object) -> str:
    return json.dumps(value, default=lambda other: f"<{type(other).__name__}>")


def seal(entries: Mapping[str, object]) -> bytes:
    """A JSON object with a line for each entry. Its first line has the `checksum` of all the lines below."""
    body = (",\n".join(f' "{key}": {to_json(value)}' for key, value in entries.items()) + "\n}\n").encode()
    return _first_line(body) + b"\n" + body


def unseal(content: bytes) -> dict[str, object]:
    """Raises ValueError unless the content is just as it was sealed, line endings aside."""
    first_line, _, body = content.replace(b"\r\n", b"\n").partition(b"\n")
    if first_line != _first_line(body):
        raise ValueError("its checksum does not match")
    return json.loads(content)


def _first_line(body: bytes) -> bytes:
    return f'{{"checksum": "{checksum(body)}",'.encode()
