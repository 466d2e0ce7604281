"""Confidence intervals and tests, for whole columns at a time.

`tail` is the chance of missing on one side: 0.025 for a 95% interval. scipy is imported on use, since loading it
takes longer than many a run.
"""

from bisect import bisect_right

import numpy as np
import polars as pl

from fastrl.engine.outcome import nullable
from fastrl.envs.models import Floats, Integers

TAIL = 0.025


def t_reach(n: Integers, tail: float = TAIL) -> Floats:
    """How many standard deviations the interval for a mean of n values reaches. NaN below two values."""
    from scipy.special import stdtrit

    alike = len(n) and n.min() == n.max()
    sizes = n[:1] if alike else np.flatnonzero(np.bincount(n))
    reach = -stdtrit(sizes - 1.0, tail) / np.sqrt(sizes.clip(1))
    if alike:
        return reach
    by_size = np.empty(sizes.max(initial=0) + 1)
    by_size[sizes] = reach
    return by_size[n]


def wilson(share: Floats, n: Integers | int, tail: float = TAIL) -> tuple[Floats, Floats]:
    """Wilson's score interval, which has width even where all trials agree."""
    from scipy.special import ndtri

    spread = ndtri(tail) ** 2 / np.maximum(n, 1)
    reach = spread / 2 + np.sqrt(spread * (np.abs(share * (1 - share)) + spread / 4))
    # Written as quotients, so that a share of 0 or 1 is exactly an end of its interval.
    return share**2 / (share + reach), 1 - (1 - share) ** 2 / (1 - share + reach)


def interval(mean: Floats, sd: Floats, n: Integers, shares: Integers, tail: float = TAIL) -> list[pl.Series]:
    """The columns `low` and `high`: Wilson's interval in the rows listed as shares, and Student's in the others.

    One value has no t interval, and an infinite mean is its own. `n` may be one number for all the rows.
    """
    with np.errstate(invalid="ignore"):
        high = sd * t_reach(n, tail)
    high[np.isinf(mean)] = 0
    low = mean - high
    high += mean
    low[shares], high[shares] = wilson(mean[shares], n if len(n) == 1 else n[shares], tail)
    return [nullable("low", low), nullable("high", high)]


def median_rank(n: int, tail: float = TAIL) -> int:
    """The largest k for which the k-th smallest and k-th largest of n values bracket the median; 0 if none do."""
    from scipy.special import bdtr

    return bisect_right(range(n), tail, key=lambda k: bdtr(k, n, 0.5))


def p_above(excess: Floats, error: Floats, n: Integers) -> Floats:
    """The one-sided p-value of Student's test that a mean of n values is above 0.

    Values that are all alike have no spread to test against, and count only as n signs that agree.
    """
    from scipy.special import stdtr

    with np.errstate(divide="ignore", invalid="ignore"):
        p = np.where(error > 1e-12 * np.abs(excess), stdtr(n - 1.0, -excess / error), 0.5**n)
    return np.where((n > 1) & (excess > 0), p, 1.0)


def p_more_often(more: Integers, fewer: Integers) -> Floats:
    """The one-sided sign test: the chance of at least `more` heads in `more + fewer` tosses."""
    from scipy.special import bdtr

    return bdtr(fewer, more + fewer, 0.5)


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment, which bounds the chance of any false finding."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)
