"""What a run gives back: `Result`, its finding in words, its plots and its report."""

from fastrl.results.finding import finding
from fastrl.results.result import Result

__all__ = ["Result", "finding"]
