"""Opening format 1, whose chunks have no index and no checksums, and whose manifest does not list its metrics."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

from fastrl.store.checksums import checksum
from fastrl.store.chunks import Chunk
from fastrl.store.entries import Entries, Fingerprints
from fastrl.store.folder import CURVES, TRIALS, reading

_AVERAGES = ("reward", "optimal", "episode_return", "episode_steps", "start_optimal")
METRICS = (
    *("regret", "q_error", "q_bias", "policy_loss", "policy_changes", "converged", "converged_step"),
    *(prefix + name for prefix in ("", "recent_", "final_") for name in _AVERAGES),
)
_PARTS = re.compile(rb'\[\{"settings": [ -~]*?\}\]')


def upgraded(manifest: Entries) -> Entries:
    """Its entries as format 2 has them."""
    agents = [x | {"code": Fingerprints(None, str(x["code"]), "")} if x["code"] else x for x in manifest["agents"]]
    return manifest | {"metrics": METRICS, "agents": agents}


def open_chunk(folder: Path, name: str) -> Chunk:
    """Raises ValueError if the file of trials is cut short."""
    if (parts := _listed_parts(folder / TRIALS / name)) is None:
        raise ValueError("it is cut short")
    has_twin = parts == _listed_parts(folder / CURVES / name)
    return Chunk(folder, name, json.loads(parts), None if has_twin else {CURVES: "matches nothing"})


def with_checksums(chunk: Chunk) -> Chunk:
    """The chunk in format 2, taken to be sound as it is now."""
    with reading(chunk.folder):
        return replace(chunk, checksums={table: checksum(chunk.path(table).read_bytes()) for table in (TRIALS, CURVES)})


def _listed_parts(path: Path) -> bytes | None:
    """The JSON in a Parquet footer, whose length and the word PAR1 end the file. polars' own call is unstable."""
    if not path.exists():
        return None
    with reading(path), path.open("rb") as file:
        end = file.seek(max(file.seek(0, os.SEEK_END) - 8, 0))
        length = int.from_bytes(file.read(4), "little")
        if file.read() != b"PAR1" or length > end:
            return None
        file.seek(end - length)
        return found[0] if (found := _PARTS.search(file.read())) else None
