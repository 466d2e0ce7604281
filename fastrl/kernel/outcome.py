"""What one task gives back."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from fastrl.arrays import Floats, Integers
from fastrl.metrics.catalogue import BUILT_IN, Catalogue


@dataclass(frozen=True, eq=False)
class Outcome:
    """The same run of trial numbers for each of some settings with the same checkpoints."""

    settings: Integers  # rising
    trials: (
        pl.DataFrame
    )  # of the catalogue's `trials_schema`, sorted by setting and trial; null where a metric has no meaning
    checkpoints: Integers
    metrics: tuple[str, ...]
    # Each [setting, checkpoint, metric]: how many trials had a value, their mean, and their summed squared
    # deviations from it. Where n is 0 so are the others; with an infinite value, mean and m2 are infinite.
    n: Integers
    mean: Floats
    m2: Floats
    catalogue: Catalogue = BUILT_IN
    kept: Floats | None = None  # [setting, trial, checkpoint, metric], for the first trials, if their curves are kept

    @property
    def first_trial(self) -> int:
        return self.trials["trial"][0]

    @property
    def trials_each(self) -> int:
        return len(self.trials) // len(self.settings)

    def keeping(self, metrics: Collection[str]) -> Outcome:
        """With only these among its curves."""
        kept = [place for place, metric in enumerate(self.metrics) if metric in metrics]
        if len(kept) == len(self.metrics):
            return self
        n, mean, m2 = self.n[..., kept], self.mean[..., kept], self.m2[..., kept]
        own = None if self.kept is None else self.kept[..., kept]
        return replace(self, metrics=tuple(self.metrics[place] for place in kept), n=n, mean=mean, m2=m2, kept=own)

    def moments(self) -> pl.DataFrame:
        """The curves' moments, a row for each setting, checkpoint (`at`) and metric."""
        at, metric = self._keys(len(self.settings))
        keys = {
            "setting": self.settings.repeat(self.n[0].size),
            "at": at[: self.n.size],
            "metric": metric[: self.n.size],
        }
        return pl.DataFrame(keys | {"n": self.n.ravel(), "mean": self.mean.ravel(), "m2": self.m2.ravel()})

    def trial_curves(self) -> pl.DataFrame:
        """A row for each setting, kept trial, checkpoint and metric."""
        if self.kept is None or not self.kept.size:
            return self.catalogue.trial_curves_schema.to_frame()
        settings, trials, *_ = self.kept.shape
        at, metric = self._keys(settings * trials)
        keys = {
            "setting": self.settings.repeat(self.kept[0].size),
            "trial": np.tile(self.first_trial + np.arange(trials), settings).repeat(self.kept[0, 0].size),
            "at": at[: self.kept.size],
            "metric": metric[: self.kept.size],
        }
        return pl.DataFrame(keys).with_columns(nullable("value", self.kept.ravel()))

    def _keys(self, curves: int) -> tuple[pl.Series, pl.Series]:
        return _keys(1 << (curves - 1).bit_length(), self.checkpoints.tobytes(), self.metrics, self.catalogue.of_curves)


def in_order(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: (outcome.settings[0], outcome.first_trial))


def nullable(name: str, numbers: Floats) -> pl.Series:
    """With null for NaN. Looking for one first is far quicker than building a mask that turns out empty."""
    return pl.Series(name, numbers, nan_to_null=bool(np.isnan(numbers.min(initial=0))))


@lru_cache(maxsize=4)
def _keys(
    settings: int, checkpoints: bytes, metrics: tuple[str, ...], names: tuple[str, ...]
) -> tuple[pl.Series, pl.Series]:
    """The columns `at` and `metric`, which serve every outcome of up to this many settings."""
    at = np.frombuffer(checkpoints, np.int64)
    which = np.tile(np.arange(len(metrics), dtype=np.uint32), settings * len(at))
    return pl.Series(np.tile(at.repeat(len(metrics)), settings)), pl.Series(metrics, dtype=pl.Enum(names))[which]
