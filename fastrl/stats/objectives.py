"""Ranking by more than a column's mean: by a polars expression over `trials`, or by a quantile of one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple

import numpy as np
import polars as pl

from fastrl.errors import StudyError
from fastrl.metrics.base import Better
from fastrl.schema import brief, suggestion
from fastrl.study import Design

_PROBES, _PROBED_ALONE = 2000, 32
_INTERPOLATIONS: Final = ("nearest", "linear", "lower", "higher", "midpoint", "equiprobable")


class Directed(NamedTuple):
    expression: str | pl.Expr
    better: Literal["lower", "higher"]


type MetricLike = str | pl.Expr | Directed | None


def lowest(expression: str | pl.Expr) -> Directed:
    """As a `metric`: this column or expression, of which the lowest value is best."""
    return Directed(expression, "lower")


def highest(expression: str | pl.Expr) -> Directed:
    """As a `metric`: this column or expression, of which the highest value is best."""
    return Directed(expression, "higher")


@dataclass(frozen=True, eq=False)
class Objective:
    name: str
    of_trial: pl.Expr
    better: Better
    quantile: float | None  # of the trials' values; None for their mean
    is_share: bool  # whether a trial's value is true or false
    metrics: list[str]  # the columns of the catalogue that it reads
    is_text: bool  # whether its name is the text that it was read from

    @property
    def column(self) -> str | None:
        """The metric, if a trial's value is just that."""
        return self.metrics[0] if self.metrics and self.of_trial.meta.is_column() else None

    def is_same_as(self, other: Objective) -> bool:
        return self.of_trial.meta.eq(other.of_trial) and (self.better, self.quantile) == (other.better, other.quantile)


def read_objective(study: Design, given: object) -> Objective:
    """From an expression, or its text in SQL's syntax, such as "median(regret + 10 * q_error)"."""
    name = text = given if isinstance(given, str) else None
    if isinstance(given, str) and (wrapped := re.fullmatch(r"\s*(low|high)est\s*\((.*)\)\s*", given, re.DOTALL)):
        given = (lowest if wrapped[1] == "low" else highest)(wrapped[2])
    given, better = given if isinstance(given, Directed) else (given, None)
    if not isinstance(given, str | pl.Expr):
        raise StudyError(f"metric: must be a column's name or a polars expression, not {brief(given)}.")
    with refusing_polars(given):
        whole = _parsed(study, given)
        of_trial, quantile = _without_statistic(whole.meta.undo_aliases())
        name = name or (given if isinstance(given, str) else _name(whole, of_trial, quantile))
        probe = _probe(study, list(dict.fromkeys(of_trial.meta.root_names())), seed=0)
        values = probe.select(of_trial)
        if values.shape != (len(probe), 1) or _reads_other_rows(of_trial, probe, values):
            raise StudyError(
                f"metric: {brief(name)} must give each trial one value from its own row. "
                "Only a mean, median or quantile of the whole expression can combine trials."
            )
        if not (metrics := [column for column in probe.columns if column in study.catalogue.of_trials]):
            raise StudyError(f"metric: {brief(name)} reads no metric, so all trials of a setting are alike.")
        dtype = values.dtypes[0]
        if not (dtype.is_numeric() or dtype == pl.Boolean):
            raise StudyError(f"metric: {brief(name)} must give numbers, not {dtype}.")
        of_trial = of_trial if dtype != pl.Boolean or quantile is None else of_trial.cast(pl.Float64)
        direction = better or _direction(study, name, of_trial, probe, metrics)
    return Objective(name, of_trial, direction, quantile, dtype == pl.Boolean, metrics, text is not None)


@contextmanager
def refusing_polars(given: str | pl.Expr) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise StudyError(f"metric: cannot evaluate {brief(str(given))}: {str(error).partition(chr(10))[0]}") from None


def _parsed(study: Design, given: str | pl.Expr) -> pl.Expr:
    if isinstance(given, pl.Expr):
        return given
    if given in study.catalogue.of_trials or re.fullmatch(r"[\w ]*", given):
        study.catalogue.check(given)
        return pl.col(given)
    return pl.sql_expr(given)


def _name(whole: pl.Expr, of_trial: pl.Expr, quantile: float | None) -> str:
    if whole.meta.eq(whole.meta.undo_aliases().alias(whole.meta.output_name())):
        return whole.meta.output_name()
    statistic = "" if quantile is None else "median of " if quantile == 0.5 else f"{100 * quantile:g}% quantile of "
    return statistic + text_of(of_trial)


def text_of(expression: pl.Expr) -> str:
    """Polars's own text for it, with less punctuation."""
    text = re.sub(r'col\("([^"]*)"\)', r"\1", re.sub(r"dyn \w+: ", "", str(expression)))
    text = re.sub(r"\(\[([^][]*)\]\)", lambda found: f"({found[1]})", text)
    text = re.sub(r"(?<!\w)\(([-\w.]+)\)", r"\1", text).replace("[", "(").replace("]", ")")
    return text[1:-1] if str(expression).startswith("[") and str(expression).endswith("]") else text


def _without_statistic(expression: pl.Expr) -> tuple[pl.Expr, float | None]:
    """What is inside a last mean, median or quantile; and the quantile's level."""
    match expression.meta.pop():
        case [inner] if expression.meta.eq(inner.mean()):
            return inner, None
        case [inner] if expression.meta.eq(inner.median()):
            return inner, 0.5
        case [level, inner] if any(expression.meta.eq(inner.quantile(level, how)) for how in _INTERPOLATIONS):
            if not isinstance(share := pl.select(level).item(), int | float) or not 0 < share < 1:
                raise StudyError(f"metric: a quantile must be between 0 and 1, such as 0.9, not {brief(share)}.")
            return inner, share
    return expression, None


def _probe(study: Design, names: list[str], seed: int) -> pl.DataFrame:
    """Made-up trials, whose metrics take values of every size."""
    random = np.random.default_rng(seed)
    known = study.table[np.resize(random.integers(len(study.table), size=_PROBES // 10), _PROBES)].to_dict()
    columns = {"trial": pl.Series(random.integers(10, size=_PROBES)), "status": pl.Series(["ok"] * _PROBES)}
    for name in names:
        if name in study.catalogue.of_trials:
            values, dtype = 10 ** random.uniform(-6, 9, _PROBES), study.catalogue.trials_schema[name]
            if study.catalogue.better(name) != "lower":  # the others are costs, and most of them cannot be negative
                values *= random.choice([-1, 1], _PROBES)
            columns[name] = pl.Series(values > 0 if dtype == pl.Boolean else values).cast(dtype)
        elif name in known:
            columns[name] = known[name]
        elif name not in columns:
            hint = suggestion(name, [*study.catalogue.of_trials, *known])
            raise StudyError(f"metric: trials have no {name!r}. {hint}")
    return pl.DataFrame(columns)


def _reads_other_rows(of_trial: pl.Expr, probe: pl.DataFrame, values: pl.DataFrame) -> bool:
    """Polars's own `is_row_separable` fails on some expressions, such as a product that was read from text."""
    alone = pl.concat(row.select(of_trial) for row in probe.tail(_PROBED_ALONE).iter_slices(1))
    if not values.dtypes[0].is_float():
        return not alone.equals(values.tail(_PROBED_ALONE))
    return not np.allclose(alone, values.tail(_PROBED_ALONE), rtol=1e-6, atol=0, equal_nan=True)


def _direction(study: Design, name: str, of_trial: pl.Expr, probe: pl.DataFrame, metrics: list[str]) -> Better:
    """The way that the expression moves whenever one of its metrics gets better."""
    others, signs = _probe(study, probe.columns, seed=1), set()

    def numbers(frame: pl.DataFrame, expression: pl.Expr) -> np.ndarray:
        return frame.select(expression.cast(pl.Float64)).to_series().to_numpy()

    for metric in metrics:
        changed, better = probe.with_columns(others[metric]), study.catalogue.better(metric)
        merit = -pl.col(metric).abs() if better == "nearer zero" else pl.col(metric) * (1 if better == "higher" else -1)
        with np.errstate(invalid="ignore", over="ignore"):
            moves = np.prod([np.sign(numbers(changed, x) - numbers(probe, x)) for x in (merit, of_trial)], axis=0)
        signs |= set(moves[np.abs(moves) > 0].tolist())
    if len(signs) != 1:
        raise StudyError(
            f"metric: it is not clear whether {brief(name)} should be low or high. "
            "Put it in lowest(...) or highest(...), which in Python come from fastrl.results."
        )
    return "higher" if signs == {1} else "lower"
