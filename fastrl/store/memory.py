"""Records held in memory, as the tasks left them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from fastrl.arrays import Integers
from fastrl.kernel.outcome import Outcome, in_order
from fastrl.metrics.catalogue import BUILT_IN, Catalogue
from fastrl.store.pooling import MOMENTS, joined, merge_moments
from fastrl.store.records import take_runs


class MemoryRecords:
    """Outcomes in any order. Nothing is copied until rows are asked for in another order than they are held."""

    def __init__(self, outcomes: Iterable[Outcome], catalogue: Catalogue = BUILT_IN) -> None:
        self._catalogue = catalogue
        self.metrics: Sequence[str] = catalogue.names
        self._outcomes = in_order(outcomes)

    def counts(self) -> Integers:
        settings, _, lengths = self._segments
        return np.bincount(settings, weights=lengths).astype(np.int64)

    def trials(self, settings: Sequence[int] | None = None, columns: Sequence[str] | None = None) -> pl.DataFrame:
        numbers, starts, lengths = self._segments
        wanted = slice(None) if settings is None else np.isin(numbers, settings)
        frame = self._trials if columns is None else self._trials[list(columns)]
        return take_runs(frame, starts[wanted], lengths[wanted])

    def moments(self, settings: Sequence[int] | None = None) -> pl.DataFrame:
        alike = defaultdict(list)
        for outcome in self._outcomes if settings is None else self._narrowed(settings):
            alike[outcome.settings.tobytes()].append(outcome)
        if not (outcomes := list(map(joined, alike.values()))):
            return self._catalogue.moments_schema.to_frame()
        frame = pl.concat([outcome.moments() for outcome in outcomes], rechunk=False)
        numbers, starts, lengths = _segments(outcomes, [outcome.n[0].size for outcome in outcomes])
        return take_runs(frame, starts, lengths) if np.diff(numbers).all() else merge_moments(frame)

    def trial_curves(self) -> pl.DataFrame:
        frames = [self._catalogue.trial_curves_schema.to_frame(), *(each.trial_curves() for each in self._outcomes)]
        return pl.concat(frames).sort("setting", "trial", maintain_order=True)

    @cached_property
    def _trials(self) -> pl.DataFrame:
        return pl.concat(
            [outcome.trials for outcome in self._outcomes] or [self._catalogue.trials_schema.to_frame()], rechunk=False
        )

    @cached_property
    def _segments(self) -> tuple[Integers, Integers, Integers]:
        return _segments(self._outcomes, [outcome.trials_each for outcome in self._outcomes])

    def _narrowed(self, settings: Sequence[int]) -> Iterable[Outcome]:
        wanted = np.zeros(max(len(self.counts()), max(settings, default=0) + 1), bool)
        wanted[settings] = True
        for outcome in self._outcomes:
            if len(kept := np.flatnonzero(wanted[outcome.settings])) == len(outcome.settings):
                yield outcome
            elif len(kept):
                rows = slice(kept[0], kept[-1] + 1) if kept[-1] - kept[0] < len(kept) else kept  # a slice is no copy
                arrays = {name: getattr(outcome, name)[rows] for name in ("settings", *MOMENTS)}
                yield replace(outcome, **arrays)


def _segments(outcomes: Sequence[Outcome], rows: Sequence[int]) -> tuple[Integers, Integers, Integers]:
    """The setting, first row and length of each run of rows, in the order of setting and trial.

    The outcomes' tables lie end to end, each with `rows` rows for every one of its settings.
    """
    sizes = [len(outcome.settings) for outcome in outcomes]
    settings = np.concatenate([np.empty(0, np.int64), *(outcome.settings for outcome in outcomes)])
    first_trials = np.repeat([outcome.first_trial for outcome in outcomes], sizes)
    lengths = np.repeat(np.array(rows, np.int64), sizes)
    order = np.lexsort((first_trials, settings))
    return settings[order], (lengths.cumsum() - lengths)[order], lengths[order]
