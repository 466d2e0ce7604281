"""A store's records, read from its chunks a few settings at a time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fastrl.arrays import Integers
from fastrl.metrics.catalogue import Catalogue
from fastrl.store.folder import CURVES, TRIALS
from fastrl.store.inventory import Inventory, numbered
from fastrl.store.pooling import merge_moments
from fastrl.store.records import take_runs

_UNMERGED_ROWS = 2_000_000


class StoredRecords:
    """Each setting's first trials, up to its first gap, and under the number that the study now gives it."""

    def __init__(self, inventory: Inventory, ids: Integers, catalogue: Catalogue, most: Integers | None = None) -> None:
        self._inventory, self._ids, self._catalogue, self.metrics = inventory, ids, catalogue, inventory.metrics
        segments = inventory.segments
        before = segments[TRIALS].cumsum() - segments[TRIALS]
        unbroken = segments["first_trial"] == before - before[np.searchsorted(segments["id"], segments["id"])]
        segments = numbered(segments[unbroken], ids)
        if most is not None:
            segments = segments[segments["first_trial"] < most[segments["id"]]]
        self._segments = segments[np.argsort(segments["id"], kind="stable")]

    def counts(self) -> Integers:
        return np.bincount(self._segments["id"], self._segments[TRIALS], minlength=len(self._ids)).astype(np.int64)

    def trials(self, settings: Sequence[int] | None = None, columns: Sequence[str] | None = None) -> pl.DataFrame:
        whole = self._catalogue.trials_schema
        schema = pl.Schema({name: whole[name] for name in columns or whole})
        segments = self._of(settings)
        return (
            _in_order(segments, TRIALS, list(self._inventory.read(segments, TRIALS, schema)))
            if len(segments)
            else schema.to_frame()
        )

    def moments(self, settings: Sequence[int] | None = None) -> pl.DataFrame:
        segments = self._of(settings)
        if not len(segments):
            return self._catalogue.moments_schema.to_frame()
        frames = self._inventory.read(segments, CURVES, self._catalogue.moments_schema)
        if np.diff(segments["id"]).all():
            return _in_order(segments, CURVES, list(frames))
        # Merged as they come, so that memory does not grow with the number of trials.
        merged, pending = self._catalogue.moments_schema.to_frame(), []
        for frame in frames:
            pending.append(frame)
            if sum(map(len, pending)) > max(_UNMERGED_ROWS, len(merged)):
                merged, pending = merge_moments(pl.concat([merged, *pending])), []
        return merge_moments(pl.concat([merged, *pending])) if pending else merged

    def trial_curves(self) -> pl.DataFrame:
        schema = self._catalogue.trial_curves_schema
        frames = (self._inventory.kept_curves(chunk, schema) for chunk in np.unique(self._segments["chunk"]))
        numbers = pl.DataFrame({"setting": self._ids, "number": range(len(self._ids)), "count": self.counts()})
        frame = pl.concat([schema.to_frame(), *frames]).join(numbers, "setting", maintain_order="left")
        frame = frame.filter(pl.col("trial") < pl.col("count")).with_columns(setting="number")
        return frame.select(schema.names()).sort("setting", "trial", maintain_order=True)

    def _of(self, settings: Sequence[int] | None) -> np.ndarray:
        return self._segments if settings is None else self._segments[np.isin(self._segments["id"], settings)]


def _in_order(segments: np.ndarray, table: str, frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Rows that were read chunk by chunk, in the order of the segments."""
    as_read = np.argsort(segments["chunk"], kind="stable")
    starts = np.empty(len(segments), np.int64)
    starts[as_read] = segments[table][as_read].cumsum() - segments[table][as_read]
    return take_runs(pl.concat(frames, rechunk=False), starts, segments[table])
