"""Tables, statistics, plots and reports of a study's trials."""

from fastrl.results.finding import finding
from fastrl.results.memory import MemoryRecords
from fastrl.results.racing import tune
from fastrl.results.records import Records
from fastrl.results.result import Result
from fastrl.results.scores import check_metric

__all__ = ["MemoryRecords", "Records", "Result", "check_metric", "finding", "tune"]
