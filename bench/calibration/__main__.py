"""How often the statistics are right: python -m bench.calibration [STUDY ...]

Prints a line for each study and number of trials. The exit status is 1 if any rate misses its bound.
The studies that are known to be beyond the method's reach run only if they are named.
"""

import argparse
import sys

import numpy as np

from bench.calibration import rates, suites
from bench.calibration.pools import Pool
from bench.calibration.studies import beyond_reach, epsilon_alpha, studies
from bench.scaling import missed_any

SIZES = (30, 100, 500, 2000)
LEAST_COVERAGE, MOST_ERRORS = 0.93, 0.05
MOST_TIED, LEAST_SAVING = 4, 10  # on the ε × α grid, at 2,000 trials


def check(name, hard, times, runs, sizes):
    is_large = len(hard.study.settings) > 10
    pool = Pool.simulate(hard.study, hard.pool, ["regret"] if is_large else None, hard.paired)
    ranked = pool.only(pool.metric)
    for trials in sizes:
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


def check_suite(name, suite, times, sizes):
    pool = suites.simulate(suite)
    truth = suites.Truth.of(pool)
    for trials in sizes:
        found = {scale: suites.overall(pool.results(trials, times), truth, scale) for scale in ("rank", "range")}
        covered, bias, error, plain = suites.sensitivity(pool.results(trials, times), truth)
        after_races = []
        for label, is_overall in (("raced over the suite", True), ("raced by problem", False)):
            found[label] = suites.overall(suites.races(pool, trials, times, is_overall), truth)
            after_races += [*suites.sensitivity(suites.races(pool, trials, times, is_overall), truth)[0]]
        ratio = suites.errors(pool, truth, trials, times)
        parts = [f"{key} {held.min():.1%}, {wronged:.1%}, {tied:.1f}" for key, (held, wronged, tied) in found.items()]
        line = (
            f"{name}, {trials} trials: least coverage, true best called worse, tied: {'; '.join(parts)}. "
            f"Stated over real error {ratio:.2f}. "
            f"Sensitivity {truth.tuned()[2]:.4f}: least coverage {covered.min():.1%}, "
            f"after either race {min(after_races):.1%}, bias {bias:+.4f} ± {error:.4f}, of plain maxima {plain:+.4f}"
        )
        shares = np.concatenate([covered, after_races, *(held for held, _, _ in found.values())])
        keeps_the_best = max(wronged for _, wronged, _ in found.values()) <= MOST_ERRORS
        yield line, keeps_the_best and not rates.is_shown_under(shares, times, LEAST_COVERAGE)


def check_quantiles(times, sizes):
    for name in ("UCB locks on", "40 risky rivals", "heavy tails", "8 × 8 lake, rarely won"):
        hard = studies()[name]
        pool = Pool.simulate(hard.study, hard.pool, ["regret", "discounted_return"], hard.paired)
        for level in (0.5, 0.9):
            held, wronged = zip(*(rates.quantile_ranking(pool, trials, times, level) for trials in sizes), strict=True)
            line = f"{name}, quantile {level}: least coverage {np.min(held):.1%}; best called worse {max(wronged):.1%}"
            yield line, max(wronged) <= MOST_ERRORS and not rates.is_shown_under(np.array(held), times, LEAST_COVERAGE)


def main():
    of_suites = suites.suites()
    usual = [*studies(), *of_suites, "quantiles"]
    hard = studies() | beyond_reach()
    every = [*usual, *beyond_reach()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="STUDY", help=f"part of a name: {'; '.join(every)}")
    parser.add_argument("--repetitions", type=int, default=400)
    parser.add_argument("--runs", type=int, default=200, help="real runs, for the curves")
    parser.add_argument("--trials", type=int, nargs="+", default=SIZES, help="the sizes of a repetition")
    options = parser.parse_args()
    chosen = [name for name in every if any(word in name for word in options.words)] if options.words else usual
    if not chosen:
        parser.error("no study has such a name")

    def lines(name):
        if name in hard:
            return check(name, hard[name], options.repetitions, options.runs, options.trials)
        if name in of_suites:
            return check_suite(name, of_suites[name], options.repetitions, options.trials)
        return check_quantiles(options.repetitions, options.trials)

    return missed_any(line for name in chosen for line in lines(name))


if __name__ == "__main__":
    sys.exit(main())
