"""What users call: `Study`, `load` and `solve`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

from fastrl import envs
from fastrl.envs.bandits.segmented import by_segment
from fastrl.envs.models import Arms, is_solved
from fastrl.errors import StudyError
from fastrl.execution import observing, racing
from fastrl.execution.forecast import Forecast, forecast
from fastrl.execution.runner import Executor, Folder, Runner, read_folder
from fastrl.forking import refuse_if_forked
from fastrl.kernel.outcome import Outcome
from fastrl.results import Result
from fastrl.results.policy import Policy, learned_policy
from fastrl.schema.limits import MAX_TRIALS
from fastrl.stats.defaults import race_name
from fastrl.stats.objectives import MetricLike
from fastrl.store import Store, open_run, recorded_metrics
from fastrl.store.manifest import Race
from fastrl.store.memory import MemoryRecords
from fastrl.store.records import Records, Rectangle
from fastrl.study import Design, keys
from fastrl.study.blocks import read_env


class Study(Design):
    """A grid of settings, each to be run for `trials` trials. Its keywords are the keys of a study file.

    >>> study = Study(env=envs.Bandit(arms=10), agent=agents.EpsilonGreedy(epsilon=[0, 0.1]), steps=1000, trials=2000)
    >>> study.run().best()
    """

    def run(
        self,
        out: Folder | None = None,
        threads: int | None = None,
        device: str = "cpu",
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Result:
        """Run every trial of every setting.

        With `out`, results go to that folder as they finish, and running again computes only what it lacks.
        `executor` is a Dask client. By default all cores are used, and progress is shown on a terminal.
        """
        with _growing(Runner(self, out, threads, device, executor, progress)) as grow:
            return Result(self, grow([(range(len(self.settings)), range(self.trials))]))

    def tune(
        self,
        metric: MetricLike = None,
        out: Folder | None = None,
        threads: int | None = None,
        device: str = "cpu",
        executor: Executor | None = None,
        progress: bool | None = None,
        overall: bool = False,
    ) -> Result:
        """Race the settings, dropping those shown to be worse. `trials` is the most that any setting gets.

        With `overall`, configs race over the whole suite, by their rank score, and not within each problem.
        """
        runner = Runner(self, out, threads, device, executor, progress)
        racing.check_race(self, metric, runner.folder, overall)
        raced = race_name(self.problems, recorded_metrics(runner.folder, self)) if metric is None else metric
        with _growing(runner, Race(str(raced), bool(overall))) as grow:
            return Result(self, racing.tune(self, raced, grow, overall), raced, bool(overall))

    def forecast(self, out: Folder | None = None, threads: int | None = None, device: str = "cpu") -> Forecast:
        """What `run` would take in steps, memory, disk and time, from a brief sample. Nothing is written."""
        return forecast(Runner(self, out, threads, device, None, False))

    def trace(self, setting: int, trial: int) -> pl.DataFrame:
        """One trial replayed, a row for each step."""
        return observing.trace(self, self.setting(setting).number, keys.read_index("trial", trial, MAX_TRIALS))

    def inspect(self, setting: int, trials: int | Iterable[int]) -> pl.DataFrame:
        """What a trial, or several, had learned by the end: a row for each trial, state and action."""
        listed = trials if isinstance(trials, Iterable) else [trials]
        numbers = [keys.read_index("trials", trial, MAX_TRIALS) for trial in listed]
        if not numbers:
            raise StudyError("trials is empty; give a trial's number, or several such as range(10)")
        return observing.inspect(self, self.setting(setting).number, numbers)

    def policy(self, setting: int, trial: int = 0) -> Policy:
        """The greedy policy that a trial ends with, which can play in the real env and be saved."""
        return learned_policy(self, setting, trial)


def load(out: Folder) -> Result:
    """A stored run, finished or not, with its `.study`. Its tables are read when they are asked for."""
    refuse_if_forked()
    study, records, race = open_run(read_folder(out), Study)
    return Result(study, records, *(race or ()))


def solve(
    env: envs.Env | Mapping[str, object], seed: int = 0, trial: int = 0, *, horizon: int | None = None
) -> envs.Solved:
    """The exact `q` [state, action] and `v` [state]. A bandit's `q` is that trial's first means, by segment.

    With a `horizon` they are an MDP's best values within so many steps. One that never ends also has a `gain`.
    """
    env, seed, trial = read_env(env), keys.SEED.validate(seed), keys.read_index("trial", trial, MAX_TRIALS)
    if horizon is not None or not (isinstance(env.model, Arms) and is_solved(env.model)):
        return envs.solved(env, horizon)
    q = np.atleast_2d(observing.drawn_means(next(env.points()), seed, trial))
    return envs.Solved(
        q=q,
        v=q.max(axis=1),
        optimal=q == q.max(axis=1, keepdims=True),
        reachable=np.ones(len(q), bool),
        start=by_segment(env.model, q)[0],
        states=env.model.state_labels,
        actions=env.model.labels,
    )


@contextmanager
def _growing(runner: Runner, race: Race | None = None) -> Iterator[Callable[[Sequence[Rectangle]], Records]]:
    """A function that runs some more trials, and gives the records of all so far."""
    if runner.folder:
        with Store.writing(runner.folder, runner.design, runner, runner.device, race) as store:
            yield partial(store.grow, runner)
        return
    outcomes: list[Outcome] = []

    def grow(rectangles: Sequence[Rectangle]) -> Records:
        outcomes.extend(runner(rectangles))
        return MemoryRecords(outcomes, runner.design.catalogue)

    yield grow
