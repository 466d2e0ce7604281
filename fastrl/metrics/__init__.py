"""What is measured of a trial. Each family of metrics has a file, and `catalogue` lists them."""

from fastrl.metrics.base import Metric

__all__ = ["Metric"]
