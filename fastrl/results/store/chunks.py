"""Chunks: a file of trials and its twin of curves, which record in their footers the trials that they hold."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fastrl.engine.outcome import Outcome, in_order
from fastrl.envs.models import Integers
from fastrl.errors import StudyError
from fastrl.results.records import take_runs
from fastrl.results.store.folder import CURVES, TRIALS, write_whole

# A block is one setting's run of trials in one chunk, with the rows that it takes in each of the chunk's files.
BLOCK = np.dtype(
    [(name, np.int64) for name in ("id", "first_trial", "chunk", TRIALS, "trials_row", CURVES, "curves_row")]
)
_FOOTER_KEY = "fastrl"


def chunk_name(store: str, serial: int) -> str:
    """The store's random name is in it, so that no other file can be mistaken for one of its chunks."""
    return f"{serial:06d}-{store}.parquet"


def write_chunk(folder: Path, name: str, outcomes: Sequence[Outcome], ids: Integers) -> None:
    """Lay outcomes end to end, with each setting under its id. The trials go last, and so complete the chunk."""
    outcomes = in_order(outcomes)
    parts = [
        {
            "settings": ids[outcome.settings].tolist(),
            "first_trial": outcome.first_trial,
            TRIALS: outcome.trials_each,
            CURVES: outcome.n[0].size,
        }
        for outcome in outcomes
    ]
    tables = {CURVES: [outcome.moments() for outcome in outcomes], TRIALS: [outcome.trials for outcome in outcomes]}
    for table, frames in tables.items():
        frame = pl.concat(frames)
        frame = frame.with_columns(setting=ids[frame["setting"].to_numpy()])
        # Results are mostly noise: LZ4 saved a third of the bytes, for twice the time.
        write = partial(
            frame.write_parquet, compression="uncompressed", statistics=False, metadata={_FOOTER_KEY: json.dumps(parts)}
        )
        write_whole(folder, f"{table}/{name}", write)


@dataclass(frozen=True, eq=False)
class Inventory:
    """What a store's folder held when it was looked at."""

    folder: Path
    names: list[str]  # of the whole chunks
    broken: list[str]  # cut short, or with no twin
    blocks: np.ndarray  # of BLOCK, sorted by id and first trial

    @classmethod
    def of(cls, folder: Path, store: str) -> "Inventory":
        ours = re.compile(rf"\d+-{re.escape(store)}\.parquet")
        found = {path.name for table in (TRIALS, CURVES) for path in (folder / table).glob("*.parquet")}
        names: list[str] = []
        broken, blocks = [], [np.empty(0, BLOCK)]
        for name in sorted(filter(ours.fullmatch, found)):
            footer = _footer(folder / TRIALS / name)
            if footer is None or footer != _footer(folder / CURVES / name):
                broken.append(name)
            else:
                blocks.append(_blocks(json.loads(footer), chunk=len(names)))
                names.append(name)
        every = np.concatenate(blocks)
        inventory = cls(folder, names, broken, every[np.lexsort((every["first_trial"], every["id"]))])
        inventory._refuse_repeats()
        return inventory

    @property
    def next_serial(self) -> int:
        return 1 + max((int(name.partition("-")[0]) for name in self.names + self.broken), default=0)

    def remove_broken(self) -> None:
        for name in self.broken:
            for table in (TRIALS, CURVES):
                (self.folder / table / name).unlink(missing_ok=True)

    def gaps(self, ids: Integers, trials: int) -> list[tuple[Integers, range]]:
        """What these settings lack of their first `trials` trials: positions in `ids`, and the trials they lack."""
        held = self.blocks[np.isin(self.blocks["id"], ids) & (self.blocks["first_trial"] < trials)]
        by_id = np.argsort(ids)
        # An empty block at each setting's end makes its last gap like any other.
        positions = np.concatenate([by_id[np.searchsorted(ids[by_id], held["id"])], np.arange(len(ids))])
        starts = np.concatenate([held["first_trial"], np.full(len(ids), trials)])
        stops = np.concatenate([held["first_trial"] + held[TRIALS], np.full(len(ids), trials)])
        order = np.lexsort((starts, positions))
        positions, starts, stops = positions[order], starts[order], stops[order]
        previous = np.where(np.diff(positions, prepend=-1) == 0, np.roll(stops, 1), 0)
        gaps = pl.DataFrame({"position": positions, "start": previous, "stop": starts}).filter(previous < starts)
        grouped = gaps.group_by("start", "stop", maintain_order=True).agg("position")
        return [(np.array(lacking), range(start, stop)) for start, stop, lacking in grouped.iter_rows()]

    def read(self, blocks: np.ndarray, table: str, schema: pl.Schema) -> Iterator[pl.DataFrame]:
        """The blocks' rows, a frame for each chunk, with each block's `id` as their setting."""
        blocks = blocks[np.argsort(blocks["chunk"], kind="stable")]
        for held in np.split(blocks, np.flatnonzero(np.diff(blocks["chunk"])) + 1):
            path = self.folder / table / self.names[held["chunk"][0]]
            starts, lengths = held[f"{table}_row"], held[table]
            first, last = int(starts.min()), int((starts + lengths).max())
            try:
                rows = pl.scan_parquet(path, glob=False, hive_partitioning=False).slice(first, last - first)
                frame = take_runs(rows.select(schema.names()).cast(schema).collect(), starts - first, lengths)
            except (OSError, pl.exceptions.PolarsError) as error:
                raise StudyError(f"cannot read {path}; remove it and run the study again to mend it: {error}") from None
            yield frame.with_columns(setting=held["id"].repeat(lengths)) if "setting" in schema else frame

    def _refuse_repeats(self) -> None:
        before, after = self.blocks[:-1], self.blocks[1:]
        repeats = (before["id"] == after["id"]) & (before["first_trial"] + before[TRIALS] > after["first_trial"])
        for index in np.flatnonzero(repeats):
            first, second = (self.names[block["chunk"][index]] for block in (before, after))
            raise StudyError(f"{first} and {second} in {self.folder / TRIALS} hold the same trials; remove one of them")


def _footer(path: Path) -> str | None:
    """None if the file is missing or cut short. A file that cannot be opened may be sound, so that is an error."""
    try:
        with path.open("rb") as file:
            return pl.read_parquet_metadata(file).get(_FOOTER_KEY)
    except (FileNotFoundError, pl.exceptions.PolarsError):
        return None
    except OSError as error:
        raise StudyError(f"cannot read {path}: {error.strerror or error}") from None


def _blocks(parts: list[dict], chunk: int) -> np.ndarray:
    sizes = [len(part["settings"]) for part in parts]
    blocks = np.empty(sum(sizes), BLOCK)
    blocks["id"], blocks["chunk"] = np.concatenate([part["settings"] for part in parts]), chunk
    for field in ("first_trial", TRIALS, CURVES):
        blocks[field] = np.repeat([part[field] for part in parts], sizes)
    for table in (TRIALS, CURVES):
        blocks[f"{table}_row"] = blocks[table].cumsum() - blocks[table]
    return blocks
