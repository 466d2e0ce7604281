"""Filling the templates."""

import platform
import shlex
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fastrl.results.doubts import doubts
from fastrl.results.finding import verdicts
from fastrl.results.outputs import Output
from fastrl.results.phrases import extent
from fastrl.results.report.pictures import galleries
from fastrl.results.report.privacy import shareable, study_file
from fastrl.results.report.tables import opening_table, report_tables
from fastrl.stats.analysis import Analysis
from fastrl.stats.defaults import OWN

TEMPLATES = Environment(
    loader=PackageLoader("fastrl.results"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
REPORT = Output("report", "report.html", b'<meta name="generator" content="fastrl">')


def write_report(result: Analysis, path: Path, metric: str | None) -> Path:
    REPORT.check(path)
    result = shareable(result)
    named = metric if result.raced in (None, OWN) else result.raced
    page = TEMPLATES.get_template("report.html").render(
        _opening(result, metric),
        galleries=list(galleries(result, metric)),
        tables=list(report_tables(result, metric)),
        toml=study_file(result.study),
        command=_command(result, named),
        versions={name: version(name) for name in ("fastrl-engine", "numba", "numpy", "polars")},
        python=platform.python_version(),
    )
    return REPORT.write(path, page.encode())


def _command(result: Analysis, metric: str | None) -> str:
    words = ["fastrl", "tune" if result.raced else "run", "study.toml", *["--overall"] * result.raced_overall]
    if metric in result.objectives and not result.objectives[metric].is_text:
        return f"{shlex.join(words)} --out DIR, then rank the result by {metric} in Python"
    return shlex.join([*words, "--metric", metric] if metric else words)


def notebook_view(result: Analysis) -> str:
    return TEMPLATES.get_template("notebook.html").render(_opening(result, None), table=opening_table(result, 10))


def _opening(result: Analysis, metric: str | None) -> dict[str, object]:
    study = result.study
    envs, agents = (", ".join(study.table[role].unique(maintain_order=True).head(4)) for role in ("env", "agent"))
    return {
        "title": f"{agents} on {envs}",
        "size": f"{extent(study, bool(result.raced))}, seed {study.seed}",
        "verdicts": list(verdicts(result, metric)),
        "doubts": list(doubts(result, metric)),
    }
