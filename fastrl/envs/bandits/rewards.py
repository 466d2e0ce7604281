"""A bandit's reward distributions. Each is one class, which draws a reward with a given mean and sd."""

import math
from typing import TYPE_CHECKING, ClassVar

from fastrl.lanes import Lanes, Value, anyof, exp, floor, fma, log, maximum, sqrt, where
from fastrl.lanes.components import Component, Hooks, check_functions, compiled
from fastrl.lanes.frames import as_lanes
from fastrl.lanes.memory import Link, Stream
from fastrl.lanes.streams import JointStream
from fastrl.schema import Spec

_POISSON_BY_SEARCH_BELOW = 10


class Rewards(Spec, Component, verified=True):
    """Define `draw(me, mean, sd)`. Regret is reckoned from the arms' means, so a draw must have that mean."""

    # Where the mean fixes the spread, `sd_at` gives it, and the means have a default prior inside their support.
    has_sd: ClassVar[bool] = True
    support: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    prior: ClassVar[tuple[str, float, float]] = ("normal", 0.0, 1.0)
    reach: ClassVar[float] = math.inf  # how many sds from its mean a reward can be
    is_whole: ClassVar[bool] = False
    allows_float32: ClassVar[bool] = False
    # Whether a draw is exactly fma(sd, draw(0, 1), mean), so that it can be made before the arm is known.
    scales_noise: ClassVar[bool] = False

    random = Link[JointStream]("env", "random")

    _role = "reward distribution"
    _arrays_per_lane = True

    def inputs(self) -> dict[str, object]:
        """What `me` holds besides memory: the parameters, unless a subclass derives others from them."""
        return self.values()

    def runnable(self) -> None:
        check_functions(type(self), {"draw": "a reward"})

    def sd_at(self, mean: float) -> float:
        raise NotImplementedError

    @classmethod
    def _hooks(cls) -> Hooks:
        return {"draw": ("mean", "sd")}

    if TYPE_CHECKING:

        def draw(me, mean: Lanes, sd: Lanes) -> Lanes: ...


class Gaussian(Rewards, verified=True):
    kind = "gaussian"
    allows_float32 = scales_noise = True

    @compiled
    def draw(me, mean: Lanes, sd: Lanes) -> Lanes:
        return fma(sd, me.random.normal(), mean)


class Bernoulli(Rewards, verified=True):
    kind = "bernoulli"
    has_sd, support, prior = False, (0.0, 1.0), ("uniform", 0.0, 1.0)
    is_whole = allows_float32 = True

    def sd_at(self, mean: float) -> float:
        return math.sqrt(mean * (1 - mean))

    @compiled
    def draw(me, mean: Lanes, sd: Lanes) -> Lanes:
        return where(me.random.uniform() < mean, 1.0, 0.0)


class Uniform(Rewards, verified=True):
    kind = "uniform"
    reach = math.sqrt(3)
    allows_float32 = True

    equal_sds = Link[bool]("env", "equal_sds")

    @compiled
    def draw(me, mean: Lanes, sd: Lanes) -> Lanes:
        # Where it is rounded decides a seed's rewards in float32, and those must not change.
        half_width = as_lanes(me, as_lanes(me, sd, "float64") * me.reach, "real") if me.equal_sds else sd * me.reach
        return mean + half_width * (2 * me.random.uniform() - 1)


class Exponential(Rewards, verified=True):
    kind = "exponential"
    has_sd, support, prior = False, (0.0, math.inf), ("uniform", 0.5, 1.5)
    allows_float32 = True

    def sd_at(self, mean: float) -> float:
        return mean

    @compiled
    def draw(me, mean: Lanes, sd: Lanes) -> Lanes:
        return -mean * log(me.random.uniform())


class Poisson(Rewards, verified=True):
    kind = "poisson"
    has_sd, support, prior = False, (0.0, math.inf), ("uniform", 0.5, 1.5)
    is_whole = True

    retry = Stream(seeded_as="env.retry")

    def sd_at(self, mean: float) -> float:
        return math.sqrt(mean)

    @compiled
    def draw(me, mean: Lanes, sd: Lanes) -> Lanes:
        u, is_small = me.random.uniform(), mean < _POISSON_BY_SEARCH_BELOW
        count: Value = 0.0
        mass = exp(-mean)
        searching = is_small & (u > mass)
        while anyof(searching):
            count += searching
            u -= mass
            mass *= mean / count
            searching &= (u > mass) & (mass > 0)
        return where(is_small, count, me.by_rejection(mean, ~is_small))

    @compiled
    def by_rejection(me, mean: Lanes, wanted: Lanes) -> Lanes:
        """Hörmann's transformed rejection (PTRS), in the lanes that want it."""
        count = mean
        while anyof(wanted):
            b = 0.931 + 2.53 * sqrt(mean)
            a = 0.02483 * b - 0.059
            u, v = me.retry.only(wanted).uniform() - 0.5, me.retry.only(wanted).uniform()
            edge = 0.5 - abs(u)
            k = floor((2 * a / edge + b) * u + mean + 0.43)
            hat = log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b))
            accepted = wanted & (k >= 0) & (hat <= poisson_log_mass(k, mean))
            count = where(accepted, k, count)
            wanted &= ~accepted
        return count


def poisson_log_mass(k: Lanes, mean: Lanes) -> Lanes:
    """By Stirling's series for Γ(k + 1), arranged so that nothing large cancels."""
    n = maximum(k, 1)
    v = (n - mean) / (n + mean)
    series = (n - mean) * v + 2 * n * v**3 * (1 / 3 + v * v / 5)
    deviance = where(abs(v) < 1e-3, series, n * log(n / mean) + mean - n)
    stirling = (1 / 12 - (1 / 360 - 1 / (1260 * n * n)) / (n * n)) / n
    return where(k == 0, -mean, -deviance - stirling - 0.5 * log(2 * math.pi * n))


class StudentT(Rewards, verified=True):
    kind = "student_t"

    df = Link[Lanes]("env", "df")

    @compiled
    def draw(me, mean: Lanes, sd: Lanes) -> Lanes:
        """Bailey's polar method: keep the angle of a pair of normals, and stretch its radius. Scaled to the sd."""
        x, y = me.random.normals()
        u = (x * x + y * y) / me.df
        stretch = where(u < 1e-5, 1 + u / 2, (exp(u) - 1) / u)
        return mean + sd * x * sqrt(stretch * (1 - 2 / me.df))


NAMED: dict[str, Rewards] = {cls.kind: cls() for cls in Rewards.__subclasses__()}


class Empirical(Rewards, verified=True):
    """Stands for rewards that are drawn from a log."""

    kind = "empirical"


class Simulated(Rewards, verified=True):
    """Stands for rewards that a simulator makes."""

    kind = "simulated"
