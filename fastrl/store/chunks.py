"""Chunks: files of trials, curves and perhaps single trials' curves, and an index of their rows and checksums."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, cast

import polars as pl

from fastrl.arrays import Integers
from fastrl.kernel.outcome import Outcome, in_order
from fastrl.store.checksums import checksum, seal, unseal
from fastrl.store.folder import CURVES, INDEX, TRIAL_CURVES, TRIALS, read_if_present, write_whole


class Part(TypedDict):
    """The same run of trials for some settings, with the rows that each setting takes in the two files."""

    settings: list[int]
    first_trial: int
    trials: int
    curves: int


class _Index(TypedDict):
    parts: list[Part]
    checksums: dict[str, str]


@dataclass(frozen=True, eq=False)
class Chunk:
    folder: Path
    name: str
    parts: list[Part]
    checksums: dict[str, str] | None  # by table; None in format 1
    _verified: set[str] = field(default_factory=set)

    @classmethod
    def open(cls, folder: Path, name: str) -> Chunk:
        """Raises ValueError if the index is missing or damaged."""
        index = cast(_Index, unseal(read_if_present(folder / index_of(name)) or b""))
        return cls(folder, name, index["parts"], index["checksums"])

    @property
    def tables(self) -> set[str]:
        return {TRIALS, CURVES, *(self.checksums or ())}

    def path(self, table: str) -> Path:
        return self.folder / table / self.name

    def is_sound(self, table: str) -> bool:
        """Whether this file is as it was written. A sound one is read only the first time."""
        if table not in self._verified:
            content = read_if_present(self.path(table))
            expected = (self.checksums or {}).get(table)
            if content is None or (expected is not None and checksum(content) != expected):
                return False
            self._verified.add(table)
        return True

    def write_index(self) -> None:
        write_whole(self.folder, index_of(self.name), seal({"checksums": self.checksums, "parts": self.parts}))


def chunk_name(store: str, serial: int) -> str:
    """The store's random name is in it, so that no other file can be mistaken for one of its chunks."""
    return f"{serial:06d}-{store}.parquet"


def index_of(name: str) -> str:
    return f"{INDEX}/{name.removesuffix('.parquet')}.json"


def write_chunk(folder: Path, name: str, outcomes: Sequence[Outcome], ids: Integers, metrics: Sequence[str]) -> Chunk:
    """Lay these metrics of the outcomes end to end, with each setting under its id. The trials complete the chunk."""
    outcomes = [outcome.keeping(metrics) for outcome in in_order(outcomes)]
    parts = [
        Part(settings=ids[o.settings].tolist(), first_trial=o.first_trial, trials=o.trials_each, curves=o.n[0].size)
        for o in outcomes
    ]
    # All of a run's files have one schema, so that plain polars reads them together.
    catalogue = outcomes[0].catalogue
    names = pl.Enum([metric for metric in catalogue.of_curves if metric in metrics])
    frames = {CURVES: pl.concat(outcome.moments() for outcome in outcomes).cast({"metric": names})}
    if kept := [outcome.trial_curves() for outcome in outcomes if outcome.kept is not None and outcome.kept.size]:
        frames[TRIAL_CURVES] = pl.concat(kept).cast({"metric": names})
    frames[TRIALS] = pl.concat(outcome.trials for outcome in outcomes).drop(
        set(catalogue.of_trials).difference(metrics)
    )
    contents = {table: _parquet(frame, ids) for table, frame in frames.items()}
    chunk = Chunk(folder, name, parts, {table: checksum(content) for table, content in contents.items()}, set(contents))
    chunk.write_index()
    for table, content in contents.items():
        write_whole(folder, f"{table}/{name}", content)
    return chunk


def _parquet(frame: pl.DataFrame, ids: Integers) -> bytes:
    content = io.BytesIO()
    # Results are mostly noise: LZ4 saved a third of the bytes, for twice the time.
    frame = frame.with_columns(setting=ids[frame["setting"].to_numpy()])
    frame.write_parquet(content, compression="uncompressed", statistics=False)
    return content.getvalue()
