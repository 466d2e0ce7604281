"""How often the statistics are right: python -m bench.calibration [STUDY ...]

Prints a line for each study and number of trials. The exit status is 1 if any rate misses its bound.
The studies that are known to be beyond the method's reach run only if they are named.
"""

import argparse
import sys

import numpy as np

from bench.calibration import rates
from bench.calibration.pools import Pool
from bench.calibration.studies import beyond_reach, epsilon_alpha, studies
from bench.scaling import missed_any

SIZES = (30, 100, 500, 2000)
LEAST_COVERAGE, MOST_ERRORS = 0.93, 0.05
MOST_TIED, LEAST_SAVING = 4, 10  # on the ε × α grid, at 2,000 trials


def check(name, hard, times, runs):
    is_large = len(hard.study.settings) > 10
    pool = Pool.simulate(hard.study, hard.pool, ["regret"] if is_large else None, hard.paired)
    ranked = pool.only(pool.metric)
    for trials in SIZES:
        covered = rates.coverage(pool, trials, times)
        shares = np.concatenate([*covered.values()])
        if "converged_step" in pool.trials.columns:
            shares = np.append(shares, rates.convergence_coverage(pool, trials, times))
        curves = np.ones(1) if is_large else rates.curve_coverage(pool, trials, runs)
        (wronged, size, _), (lost, _, saving) = rates.ties(ranked, trials, times), rates.racing(ranked, trials, times)
        errors = rates.false_comparisons(ranked, trials, times)
        line = (
            f"{name}, {trials} trials: least coverage {covered[pool.metric].min():.1%}, "
            f"of any metric {shares.min():.1%}{'' if is_large else f', of curves {curves.min():.1%}'}; "
            f"true best called worse {wronged:.1%}, "
            f"by tune {lost:.1%}; compare errs {errors:.1%}; tied {size:.1f}; tune saves {saving:.1f}×"
        )
        covers = not any(rates.is_shown_under(*each, LEAST_COVERAGE) for each in ((shares, times), (curves, runs)))
        decides = name != "ε × α" or trials < 2000 or (size <= MOST_TIED and saving >= LEAST_SAVING)
        compares = not rates.is_shown_under(1 - errors, times, 1 - MOST_ERRORS)
        yield line, covers and decides and compares and max(wronged, lost) <= MOST_ERRORS
    if name == "ε × α":
        yield from _check_the_grid(pool, times)


def _check_the_grid(pool, times):
    level = pool.levelled()
    errors, (wronged, _, _) = rates.false_comparisons(level, 2000, times), rates.ties(level, 2000, times)
    line = f"ε × α, shifted to one mean: true best called worse {wronged:.1%}; compare errs {errors:.1%}"
    yield line, wronged <= MOST_ERRORS and not rates.is_shown_under(1 - errors, times, 1 - MOST_ERRORS)
    _, found, saving = rates.racing(pool, 2000, times)
    yield f"ε × α: tune names the full grid's winner in {found:.1%}, with {saving:.1f}× fewer steps", found >= 0.95
    own, bias, error = rates.confirming(epsilon_alpha(), 30, 2000, times)
    line = f"ε × α: after 30 trials the leader's mean is {own:+.1%} off, and confirm's {bias:+.2%} ± {error:.2%}"
    yield line, abs(bias) < 3 * error


def main():
    every = studies() | beyond_reach()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="STUDY", help=f"part of a name: {'; '.join(every)}")
    parser.add_argument("--repetitions", type=int, default=400)
    parser.add_argument("--runs", type=int, default=200, help="real runs, for the curves")
    options = parser.parse_args()
    chosen = [name for name in every if any(word in name for word in options.words)] if options.words else [*studies()]
    if not chosen:
        parser.error("no study has such a name")
    return missed_any(line for name in chosen for line in check(name, every[name], options.repetitions, options.runs))


if __name__ == "__main__":
    sys.exit(main())
