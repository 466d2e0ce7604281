"""Solving (I - M) x = b, where M holds one policy's discounted transition probabilities.

I - M is diagonally dominant, so elimination needs no pivoting. Without it no digits cancel, and a value of 1e-200
comes out as accurately as one of 1 beside it. Both factorisations here are arranged to avoid it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastrl.envs.models import Floats, Integers

Solve = Callable[[Floats], Floats]

_DENSE_STATES, _DENSE_CELLS = 128, 2**18
_KRYLOV_STATES, _KRYLOV_STEPS = 400, 500


def matrix(row: Integers, column: Integers, weight: Floats, shape: tuple[int, int]) -> Any:
    """The sum of these entries: an array while small, which spares the import of scipy, and sparse beyond."""
    cells = shape[0] * shape[1]
    if shape[1] <= _DENSE_STATES and cells <= _DENSE_CELLS:
        return np.bincount(row * shape[1] + column, weight, cells).reshape(shape)
    from scipy.sparse import csr_array

    summed = csr_array((weight, (row.astype(np.int32), column.astype(np.int32))), shape=shape)
    summed.eliminate_zeros()
    return summed


@lru_cache(maxsize=4)
def _identity(size: int) -> Floats:
    return np.identity(size) * (1 + 2**-48)  # or rounding could undo a bare dominance, as in 1 - 0.9 < 0.1


def inverse(moves: Any, policy: Integers) -> Solve:
    """For these rows, the map from b to x, good enough to refine. It may raise LinAlgError if I - M is singular."""
    states = len(policy)
    if isinstance(moves, np.ndarray):
        system = _identity(states) - moves.take(policy, 0)
        return np.linalg.inv(system.T).T.dot  # LAPACK leaves a dominant column's pivot where it is
    from scipy.sparse import eye_array

    moves = moves[policy]
    system = eye_array(states, format="csr") - moves
    return _Krylov(system) if _well_mixed(moves) else _factorised(system)


def _well_mixed(moves: Any) -> bool:
    """Whether moves branch, and jump further than on a grid, so that the factors would fill in."""
    states = moves.shape[0]
    if states < _KRYLOV_STATES or moves.nnz < 1.5 * states:
        return False
    jumps = moves.indices - np.arange(states).repeat(np.diff(moves.indptr))
    return bool(np.abs(jumps).mean() > 2 * states**0.5)


def _factorised(system: Any) -> Solve:
    from scipy.sparse.linalg import splu

    try:
        factors = splu(system.T, diag_pivot_thresh=0, relax=1, panel_size=1)
    except RuntimeError as error:
        raise np.linalg.LinAlgError from error
    return lambda b: factors.solve(b, "T")


class _Krylov:
    """Solves by iteration, and factorises after all if that leaves any row off, relative to its own size."""

    def __init__(self, system: Any) -> None:
        self.system, self.sizes = system, abs(system)
        self.fallback: Solve | None = None

    def __call__(self, b: Floats) -> Floats:
        from scipy.sparse.linalg import bicgstab

        if self.fallback is None:
            unit = np.abs(b).max() or 1.0  # bicgstab's test for a breakdown is absolute
            x = unit * bicgstab(self.system, b / unit, rtol=1e-13, maxiter=_KRYLOV_STEPS)[0]
            if (np.abs(self.system @ x - b) <= 1e-7 * (self.sizes @ np.abs(x))).all():
                return x
            self.fallback = _factorised(self.system)
        return self.fallback(b)
