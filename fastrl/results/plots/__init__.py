"""Pictures of a result."""

from typing import TYPE_CHECKING

from fastrl.results.plots import heat, maps, sweeps, trials

if TYPE_CHECKING:
    from fastrl.results.result import Result


class Plots:
    """Each method returns a matplotlib figure.

    `where` narrows the settings, by number or by a mapping such as `{"epsilon": 0.1}`. Each problem gets a panel
    of its own, so with `ax` the settings must all belong in one.
    """

    def __init__(self, result: "Result") -> None:
        self.result = result

    curves = trials.curves
    distribution = trials.distribution
    convergence = trials.convergence
    heatmap = heat.heatmap
    parameter = sweeps.parameter
    optimum = sweeps.optimum
    grid = maps.grid
