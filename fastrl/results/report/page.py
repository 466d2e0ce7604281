"""Filling the templates."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fastrl.errors import StudyError
from fastrl.results.doubts import doubts
from fastrl.results.finding import verdicts
from fastrl.results.phrases import extent
from fastrl.results.report.pictures import galleries
from fastrl.results.report.privacy import shareable, study_file
from fastrl.results.report.tables import best_table, report_tables
from fastrl.stats.analysis import Analysis
from fastrl.stats.defaults import OWN

TEMPLATES = Environment(
    loader=PackageLoader("fastrl.results"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_MARK = b'<meta name="generator" content="fastrl">'


def check_report_path(path: Path) -> None:
    """A report replaces only an earlier report, or an empty file."""
    with _writing(path):
        nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
        if nearest == path and path.is_dir():
            raise StudyError(f"cannot write the report to {path}: it is a folder; name a file, such as report.html")
        if nearest != path and not nearest.is_dir():
            raise StudyError(f"cannot write the report to {path}: {nearest} is not a folder")
        if not os.access(nearest, os.W_OK):
            raise StudyError(f"cannot write the report to {path}: permission denied")
        if path.is_file():
            with path.open("rb") as file:
                if (opening := file.read(1000)) and _MARK not in opening:
                    raise StudyError(f"{path} exists, and is not a report of fastrl's; name another file")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudyError(f"cannot write the report to {path}: {error.strerror}") from None


def write_report(result: Analysis, path: Path, metric: str | None) -> Path:
    check_report_path(path)
    result = shareable(result)
    named = metric if result.raced in (None, OWN) else result.raced
    page = TEMPLATES.get_template("report.html").render(
        _opening(result, metric),
        galleries=list(galleries(result, metric)),
        tables=list(report_tables(result, metric)),
        toml=study_file(result.study),
        command=f"fastrl {'tune' if result.raced else 'run'} study.toml{f' --metric {named}' * bool(named)}",
        versions={name: version(name) for name in ("fastrl-engine", "numba", "numpy", "polars")},
        python=platform.python_version(),
    )
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    return path


def notebook_view(result: Analysis) -> str:
    return TEMPLATES.get_template("notebook.html").render(_opening(result, None), table=best_table(result, None, 10))


def _opening(result: Analysis, metric: str | None) -> dict[str, Any]:
    study = result.study
    envs, agents = (", ".join(study.table[role].unique(maintain_order=True).head(4)) for role in ("env", "agent"))
    return {
        "title": f"{agents} on {envs}",
        "size": f"{extent(study, bool(result.raced))}, seed {study.seed}",
        "verdicts": list(verdicts(result, metric)),
        "doubts": list(doubts(result, metric)),
    }
