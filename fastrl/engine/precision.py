"""Which settings run in float32: bandits inside an envelope where its rounding is far below the sampling error."""

import math
from functools import lru_cache

import numpy as np

from fastrl.envs.models import Arms
from fastrl.study.settings import Setting

MOST_STEPS = 100_000


def precision(setting: Setting) -> str:
    """The name of the type, decided from this setting alone."""
    model, steps = setting.problem.env.model, setting.problem.horizon
    single = isinstance(model, Arms) and _arms_fit(model, steps) and setting.agent.fits_float32(model, steps)
    return "float32" if single else "float64"


@lru_cache(maxsize=64)
def _arms_fit(arms: Arms, steps: int) -> bool:
    if steps > MOST_STEPS or arms.rewards not in ("gaussian", "uniform", "bernoulli", "exponential"):
        return False
    if arms.prior is None:
        assert arms.means is not None
        means = arms.means
        gap = np.diff(np.unique(means)).min(initial=math.inf)
    else:
        family, first, second = arms.prior
        means = np.array([first - 4 * second, first + 4 * second] if family == "normal" else [first, second])
        gap = np.ptp(means) / arms.actions or math.inf
    typical = means if arms.prior is None else means.mean(keepdims=True)
    noise = arms.sds if arms.sds is not None else typical
    if arms.rewards == "bernoulli":
        noise = np.sqrt(typical * (1 - typical))
    size = np.abs(means).max() + 4 * arms.drift * math.sqrt(steps)
    return bool(
        1e-2 <= noise.min() <= noise.max() <= 1e2
        and size <= 64 * noise.min()
        and gap >= 1e-3 * max(size, 1e-2)
        and not 0 < arms.drift < 1e-5 * max(size, 1e-2)
        and not 0 < arms.reversion < 1e-3
    )
