"""Bandits whose rewards come from a distribution."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np

from fastrl.envs.bandits.base import BanditEnv
from fastrl.envs.bandits.dynamics import drawn_rewards
from fastrl.envs.bandits.rewards import NAMED, Rewards, StudentT
from fastrl.envs.base import Reward, Spread
from fastrl.envs.limits import MAX_ARMS, MAX_REWARD, at_most
from fastrl.envs.models import Arms
from fastrl.errors import StudyError
from fastrl.lanes.parts import Part
from fastrl.schema import Bounds, Nested, Probability, ReadBy, Whole, axes_of, brief, each_value

DegreesOfFreedom = Annotated[float, Bounds(2, above=True)]

Family = Literal["normal", "uniform"]
Prior = dict[Family, list[float]]


def _rewards(value: object) -> str | Rewards:
    if isinstance(value, Rewards) or (isinstance(value, str) and value in NAMED):
        return value
    raise ValueError(f"must be {', '.join(map(repr, NAMED))} or an envs.Rewards of your own, not {brief(value)}")


def _swept(rewards: object) -> object:
    """With each of a user's distributions as the points that its own parameters sweep."""
    if isinstance(rewards, list | tuple):
        return [point for each in map(_swept, rewards) for point in (each if isinstance(each, list) else [each])]
    if isinstance(rewards, Mapping) and isinstance(rewards.get("kind"), type):  # from a study file
        rewards = rewards["kind"](**{name: value for name, value in rewards.items() if name != "kind"})
    if isinstance(rewards, type) and issubclass(rewards, Rewards):
        rewards = rewards()
    if isinstance(rewards, Rewards):
        return list(rewards.points()) if axes_of(rewards) else next(rewards.points())
    return rewards


def _distribution(rewards: str | Rewards) -> Rewards:
    return NAMED[rewards] if isinstance(rewards, str) else rewards


def _unused_by(distribution: Rewards) -> tuple[str, ...]:
    return ("sd", "sds") * (not distribution.has_sd) + ("df",) * (not isinstance(distribution, StudentT))


def _prior(value: object) -> Prior:
    match list(value.items()) if isinstance(value, Mapping) else None:
        case [("normal" | "uniform" as family, [_, _] as numbers)]:
            first, second = map(Bounds(-MAX_REWARD, MAX_REWARD), numbers)
            if second >= (0 if family == "normal" else first):
                return {family: [first, second]}
    raise ValueError(f"must be {{ normal = [mean, sd] }} or {{ uniform = [low, high] }}, not {brief(value)}")


class DrawnBandit(BanditEnv):
    """A bandit whose rewards come from a distribution. A subclass declares that distribution's `sd` and `df`."""

    rewards: Annotated[str | Rewards, ReadBy(_rewards)] = "gaussian"

    def __init__(self, /, **given: object) -> None:
        if "rewards" in given:
            given["rewards"] = _swept(given["rewards"])
        super().__init__(**given)
        # Judged over the whole sweep: `df` may serve just one of several kinds of reward.
        distributions = self.distributions()
        for name in _unused_by(distributions[0]):
            if vars(self).get(name) is not None and all(name in _unused_by(each) for each in distributions):
                kinds = " or ".join(dict.fromkeys(each.kind_name() for each in distributions))
                raise StudyError(f"{name} has no effect on {kinds} rewards; remove it")

    def distributions(self) -> list[Rewards]:
        return [_distribution(each) for each in each_value(self.rewards)]

    def implied(self) -> dict[str, object]:
        defaults = {"sd": None if vars(self).get("sds") else 1.0, "df": 3.0}
        filled = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return filled | {name: None for name in _unused_by(_distribution(self.rewards)) if name in self.parameters()}

    def runnable(self) -> None:
        _distribution(self.rewards).runnable()


class Bandit(DrawnBandit):
    """Arms with fixed means, or means drawn for each trial, which may drift or change places."""

    kind = "bandit"

    means: Annotated[tuple[Reward, ...] | None, Nested(1)] = None
    arms: Annotated[int, Bounds(1, MAX_ARMS, whole=True)] | None = None
    prior: Annotated[Prior, ReadBy(_prior)] | None = None
    sd: Spread | None = None
    sds: Annotated[tuple[Spread, ...] | None, Nested(1)] = None
    df: DegreesOfFreedom | None = None
    drift: Spread = 0.0
    reversion: Probability = 0.0
    switch_every: Whole = 0

    def __init__(self, /, **given: object) -> None:
        super().__init__(**given)
        if self.reversion and "drift" not in self.given:
            raise StudyError("reversion has no effect without drift; set drift, or remove reversion")

    def check(self) -> None:
        self.one_of("means", "prior", required=False)
        self.one_of("sd", "sds", required=False)
        lists = {name: len(values) for name in ("means", "sds") if (values := getattr(self, name)) is not None}
        for name, length in lists.items():
            if length == 0:
                raise StudyError(f"{name} is an empty list; give it a number for each arm")
            at_most(length, MAX_ARMS, "arms")
            if length != self._count():
                raise StudyError(f"{name} has {length} values, but there are {self._count()} arms; make them agree")
        least, most = _distribution(self.rewards).support
        if least > -math.inf and (self.means or self.prior):
            low, high = self._mean_range()
            if not (low >= least and high <= most if most < math.inf else low > least):
                support = f"from {least:g} to {most:g}" if most < math.inf else f"above {least:g}"
                fault = f"means has {brief(list(self.means))}" if self.means else f"prior {self.prior} can leave that"
                mend = "" if self.means else "; use a uniform prior inside it"
                raise StudyError(f"the means of {self.rewards} arms must be {support}, but {fault}{mend}")

    def implied(self) -> dict[str, object]:
        family, *terms = _distribution(self.rewards).prior
        defaults = {"arms": self._count(), "prior": None if self.means else {family: terms}}
        return {name: value for name, value in defaults.items() if getattr(self, name) is None} | super().implied()

    def build(self) -> Arms:
        sds = self.sds or self.sd
        return Arms(
            labels=tuple(range(self._count())),
            distribution=_distribution(self.rewards),
            means=np.array(self.means) if self.means else None,
            prior=self._prior_terms() if self.prior else None,
            sds=None if sds is None else np.full(self._count(), sds),
            reward_range=self._reward_range(),
            df=self.df or 0.0,
            drift=self.drift,
            reversion=self.reversion,
            switch_every=self.switch_every,
        )

    def dynamics(self) -> Part:
        assert isinstance(self.model, Arms)
        return drawn_rewards(self.model)

    def _count(self) -> int:
        return self.arms or len(self.means or self.sds or range(10))

    def _prior_terms(self) -> tuple[Family, float, float]:
        assert self.prior is not None
        ((family, (first, second)),) = self.prior.items()
        return family, first, second

    def _mean_range(self) -> tuple[float, float]:
        """The least and greatest mean that an arm can start with."""
        if self.means:
            return min(self.means), max(self.means)
        family, first, second = self._prior_terms()
        if family == "uniform":
            return first, second
        return (-math.inf, math.inf) if second else (first, first)

    def _reward_range(self) -> tuple[float, float] | None:
        distribution, sds = _distribution(self.rewards), self.sds or [self.sd or 0.0]
        if distribution.support[1] < math.inf:
            return distribution.support
        if self.drift or not distribution.has_sd or (distribution.reach == math.inf and any(sds)):
            return None
        reach = np.array(sds) * (distribution.reach if any(sds) else 0.0)
        lowest, highest = (self.means, self.means) if self.means and not self.switch_every else self._mean_range()
        low, high = float(np.min(lowest - reach)), float(np.max(highest + reach))
        return (low, high) if -math.inf < low < high else None
