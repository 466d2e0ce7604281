"""Filling the templates."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fastrl.errors import StudyError
from fastrl.results.finding import doubts, extent, verdicts
from fastrl.results.report.pictures import galleries
from fastrl.results.report.tables import best_table, report_tables
from fastrl.results.result import Result

TEMPLATES = Environment(
    loader=PackageLoader("fastrl.results"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(result: Result, path: Path, metric: str) -> Path:
    page = TEMPLATES.get_template("report.html").render(
        _opening(result, metric),
        galleries=list(galleries(result, metric)),
        tables=list(report_tables(result, metric)),
        toml=result.study.to_toml(),
        command=f"fastrl {'tune' if result.raced else 'run'} study.toml --metric {result.raced or metric}",
        versions={name: version(name) for name in ("fastrl-engine", "numba", "numpy", "polars")},
        python=platform.python_version(),
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise StudyError(f"cannot write the report to {path}: {error.strerror}") from None
    return path


def notebook_view(result: Result) -> str:
    metric = result.metric()
    return TEMPLATES.get_template("notebook.html").render(
        _opening(result, metric), table=best_table(result, metric, 10)
    )


def _opening(result: Result, metric: str) -> dict[str, Any]:
    study = result.study
    envs, agents = (", ".join(study.table[role].unique(maintain_order=True).head(4)) for role in ("env", "agent"))
    return {
        "title": f"{agents} on {envs}",
        "size": f"{extent(study, bool(result.raced))}, seed {study.seed}",
        "verdicts": list(verdicts(result, metric)),
        "doubts": list(doubts(result, metric)),
    }
