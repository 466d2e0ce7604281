"""The tables that describe a run, read a batch of settings at a time so that memory stays bounded."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import polars as pl

from fastrl.arrays import Floats, Integers
from fastrl.errors import StudyError
from fastrl.kernel.outcome import nullable
from fastrl.metrics.catalogue import STATUSES
from fastrl.stats.batches import BATCH_ROWS, batches
from fastrl.stats.evidence import Evidence
from fastrl.stats.intervals import Extremes, bracketing_rank, interval, share_interval
from fastrl.stats.reach import Reach

_CACHED_ROWS, _LEAST_FOR_A_THREAD = 1 << 15, 1 << 18
ESTIMATE = ("mean", "sd", "low", "high", "n")
QUANTILES = {"median": 0.5, "q05": 0.05, "q95": 0.95}
FAILURES = STATUSES[1:]

# Some rows of the curves, a shape for them, which of the last axis to take, and the extremes there.
Piece = tuple[slice, tuple[int, ...], slice | int, Extremes]
IS_OK = pl.col("status") == "ok"
STOPPED = [(pl.col("status") == status).sum().cast(pl.Int64).alias(status) for status in FAILURES]


def read_batches(result: Evidence, columns: Sequence[str], settings: Integers | None = None) -> Iterator[pl.DataFrame]:
    """These columns of every trial, or of these rising settings' trials, whole settings at a time."""
    settings = np.arange(len(result.counts)) if settings is None else settings
    for batch in batches(result.counts, settings):
        yield result.records.trials(settings[batch].tolist(), ["setting", *columns]).set_sorted("setting")


def with_status_as_text(trials: pl.DataFrame) -> pl.DataFrame:
    """Where all trials are ok, the column is one constant and costs nothing."""
    codes = trials["status"].to_physical()
    return trials.with_columns(status=pl.Series(STATUSES)[codes] if codes.max() else pl.lit(STATUSES[0]))


def curve_batches(result: Evidence, settings: Sequence[int]) -> list[Sequence[int]]:
    """These settings, in batches whose curves have a bounded number of rows."""
    checkpoints = max(len(problem.checkpoints) for problem in result.study.problems)
    rows_each = checkpoints * len(result.study.catalogue.of_curves)
    rows = max(len(settings) * rows_each // pl.thread_pool_size() + rows_each, _LEAST_FOR_A_THREAD)
    step = max(1, min(rows, BATCH_ROWS) // rows_each)
    return [settings[start : start + step] for start in range(0, len(settings), step)]


def curves(result: Evidence) -> pl.DataFrame:
    """All of `Result.curves`. Its time goes on fresh memory, so batches share the columns in which they agree."""

    def named(moments: pl.DataFrame) -> dict[str, pl.Series]:
        return {"metric": pl.Series("metric", result.study.catalogue.of_curves)[moments["metric"].to_physical()]}

    def table(moments: pl.DataFrame, replacements: dict[str, pl.Series]) -> pl.DataFrame:
        columns = curve_rows(result, moments).to_dict() | replacements
        names = (result.study.unit if name == "at" else name for name in columns)
        return result.grid.lead(pl.DataFrame(dict(zip(names, columns.values(), strict=True))))

    def later(settings: Sequence[int]) -> pl.DataFrame:
        moments = result.records.moments(settings)
        same = {name: column for name, column in shared.items() if moments[name].equals(first[name])}
        return table(moments, same if "metric" in same else same | named(moments))

    opening, *rest = curve_batches(result, range(len(result.study.settings)))
    first = result.records.moments(opening).rechunk()
    shared = {"at": first["at"], "n": first["n"]} | named(first)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        parts = pool.map(later, rest)
        return pl.concat([table(first, shared), *parts], rechunk=False)


def trial_curves(result: Evidence) -> pl.DataFrame:
    if not result.study.measures.keep_curves:
        raise StudyError("this run kept no single trial's curves. Give the study keep_curves = 10, say")
    frame = result.records.trial_curves().with_columns(pl.col("metric").cast(pl.String))
    return result.grid.lead(frame.rename({"at": result.study.unit}))


def curve_rows(result: Evidence, moments: pl.DataFrame) -> pl.DataFrame:
    """Means, standard deviations and intervals from moments."""
    counts = moments["n"]
    n = (counts[:1] if counts.min() == counts.max() else counts).to_numpy()  # one number where that serves
    mean, sd = moments["mean"].to_numpy(), moments["m2"].to_numpy(writable=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        np.sqrt(np.divide(sd, n - 1.0, out=sd), out=sd)
    if n.min(initial=2) < 2:
        mean, sd = np.where(n > 0, mean, np.nan), np.where(n > 1, sd, np.nan)
        moments = moments.with_columns(pl.Series("mean", mean, nan_to_null=True))
    low, high = np.empty((2, len(mean)))
    for rows, shape, which, extremes in _alike_curves(result, moments):
        own_mean, own_sd, own_low, own_high = (x[rows].reshape(shape)[..., which] for x in (mean, sd, low, high))
        sizes = n[rows].reshape(shape)[..., which] if len(n) > 1 else n
        own_low[...], own_high[...] = interval(own_mean, own_sd, sizes, extremes)
    ends = [nullable(name, values) for name, values in (("sd", sd), ("low", low), ("high", high))]
    return moments["setting", "at", "metric", "mean"].hstack([*ends, counts])


def _alike_curves(result: Evidence, moments: pl.DataFrame) -> Iterator[Piece]:
    """Pieces that stay in the cache, each of alike problems with the same metrics."""
    numbers = moments["setting"].to_numpy()
    if not len(numbers):
        return
    present = np.arange(numbers[0], numbers[-1] + 1)
    starts, sizes = (bounds := np.searchsorted(numbers, np.append(present, present[-1] + 1)))[:-1], np.diff(bounds)
    settings, starts, sizes = present[sizes > 0], starts[sizes > 0], sizes[sizes > 0]
    groups, places = result.reaches.groups[settings], result.reaches.places[settings]
    for run in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(sizes) | np.diff(groups)) + 1):
        size = int(sizes[run[0]])
        for rows, names in _layouts(moments, starts[run], size):
            yield from _pieces(result.reaches[groups[run[0]]], places[run[rows]], starts[run[rows]], size, *names)


def _layouts(moments: pl.DataFrame, starts: Integers, size: int) -> Iterator[tuple[slice, tuple[Integers, list[str]]]]:
    """Runs of settings whose curves have the same metrics, with their checkpoints and those names."""
    metric, at = moments["metric"], moments["at"].slice(starts[0], size).to_numpy()
    count = int(np.count_nonzero(at == at[0]))
    codes = metric.to_physical().to_numpy()[starts[:, None] + np.arange(count)]
    edges = [0, *np.flatnonzero(np.diff(codes, axis=0).any(axis=1)) + 1, len(starts)]
    for first, end in pairwise(edges):
        yield slice(first, end), (at[::count], metric.slice(starts[first], count).to_list())


def _pieces(
    reach: Reach, places: Integers, starts: Integers, size: int, at: Integers, metrics: list[str]
) -> Iterator[Piece]:
    by_metric = [reach.of_curve(metric, at) for metric in metrics]

    def of_problems(extremes: Extremes, chosen: Integers) -> Extremes:
        return Extremes(*(np.asarray(x)[chosen] if np.ndim(x) == 2 else x for x in extremes))

    if (places == places[0]).all():  # then one table serves every setting, and whole rows can be taken
        table = np.empty((len(Extremes._fields), 1, len(at), len(metrics)))
        for column, extremes in enumerate(by_metric):
            for field, values in enumerate(of_problems(extremes, places[:1])):
                table[field, ..., column] = values
        step, end = max(1, _CACHED_ROWS // size) * size, starts[0] + size * len(places)
        for start in range(starts[0], end, step):
            yield slice(start, min(start + step, end)), (-1, size), slice(None), Extremes(*table.reshape(-1, size))
        return
    step = max(1, _CACHED_ROWS // len(at))
    for first in range(0, len(places), step):
        chosen = places[first : first + step]
        rows = slice(starts[first], starts[first] + size * len(chosen))
        for column, extremes in enumerate(by_metric):
            yield rows, (-1, len(at), len(metrics)), column, of_problems(extremes, chosen)


def summary(result: Evidence, settings: Integers | None = None) -> pl.DataFrame:
    """Each setting's trials, described for every metric that has a value anywhere in the study."""
    metrics = result.study.catalogue.of_trials
    parts = [_describe(trials, metrics) for trials in read_batches(result, ["status", *metrics], settings)]
    frame = pl.concat(parts).filter(pl.col("n").max().over("metric") > 0).sort("setting", maintain_order=True)
    numbers, mean, sd, n = (column.to_numpy() for column in frame["setting", "mean", "sd", "n"])
    ends: Floats = np.empty((2, len(frame)))
    for metric, rows in frame.with_row_index().group_by("metric").agg("index").iter_rows():
        ends[:, rows] = interval(mean[rows], sd[rows], n[rows], result.reaches.at_end(metric, numbers[rows]))
    frame = frame.with_columns(nullable("low", ends[0]), nullable("high", ends[1]))
    return frame.select("setting", "metric", *ESTIMATE, *QUANTILES, *FAILURES)


def _describe(trials: pl.DataFrame, metrics: Sequence[str]) -> pl.DataFrame:
    trials = trials.with_columns(pl.col("converged").cast(pl.Float64), converged_step=_time_or(np.inf))
    present = [metric for metric in metrics if trials[metric].null_count() < len(trials)]
    wide = trials.group_by("setting", maintain_order=True).agg(
        *STOPPED,
        *(statistic.alias(f"{name} {metric}") for metric in present for name, statistic in _statistics(metric).items()),
    )
    nothing = pl.repeat(None, len(wide), dtype=pl.Float64, eager=True)
    return pl.DataFrame(
        {name: pl.concat([wide[name]] * len(metrics)) for name in ("setting", *FAILURES)}
        | {"metric": pl.Series(metrics)[np.arange(len(metrics)).repeat(len(wide))]}
        | {
            name: pl.concat([wide.get_column(f"{name} {metric}", default=nothing) for metric in metrics])
            for name in ("mean", "sd", "n", *QUANTILES)
        }
    ).with_columns(pl.col("n").fill_null(0).cast(pl.Int64), pl.col("sd", *QUANTILES).fill_nan(np.inf))


def _statistics(metric: str) -> dict[str, pl.Expr]:
    values = pl.col(metric)
    moments = {"mean": values.mean(), "sd": values.std(), "n": values.count().cast(pl.Float64)}
    return moments | {name: values.quantile(level, "linear") for name, level in QUANTILES.items()}


def stopped(result: Evidence) -> pl.DataFrame:
    """How many trials `diverged` or are `unfinished`, for each setting that has any."""
    failures = pl.concat(
        trials.filter(~IS_OK).group_by("setting").agg(STOPPED) for trials in read_batches(result, ["status"])
    )
    return failures.sort("setting")


def _time_or(never: float) -> pl.Expr:
    """`converged_step`, null only for an agent that has nothing to converge."""
    return pl.when(pl.col("converged").is_not_null()).then(pl.col("converged_step").cast(pl.Float64).fill_null(never))


def convergence(result: Evidence, settings: Integers | None = None) -> pl.DataFrame:
    """The share of trials with a `converged_step`, and its median. A trial that stopped early has not converged."""
    parts = []
    for trials in read_batches(result, ["status", "converged", "converged_step"], settings):
        n = result.counts[trials["setting"][0]]
        time = pl.when(IS_OK).then(_time_or(np.inf)).otherwise(np.inf)
        ordered = pl.col("time").sort()
        rank = bracketing_rank(n, 0.5)
        parts.append(
            trials.drop_nulls("converged")
            .with_columns(time=time)
            .group_by("setting")
            .agg(
                share=pl.col("time").is_finite().mean(),
                n=pl.len().cast(pl.Int64),
                median=pl.col("time").median().fill_nan(np.inf),
                median_low=ordered.get(rank - 1) if rank else pl.lit(0.0),
                median_high=ordered.get(-rank) if rank else pl.lit(np.inf),
            )
        )
    frame = pl.concat(parts).sort("setting")
    low, high = share_interval(frame["share"].to_numpy(), frame["n"].to_numpy())
    frame = frame.with_columns(nullable("low", low), nullable("high", high))
    return frame.select("setting", "share", "low", "high", "n", "^median.*$")
