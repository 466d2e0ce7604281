"""The subcommands and their options."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, cast
lazy from importlib.metadata import version

import typer
from typer import Argument, Option

from fastrl.errors import StudyError
lazy from fastrl import api, envs
lazy from fastrl.api import Study, load
lazy from fastrl.cli import printing
lazy from fastrl.cli.outputs import Outputs
lazy from fastrl.execution.cluster import connect
lazy from fastrl.execution.racing import check_metric
lazy from fastrl.execution.runner import Executor
lazy from fastrl.results import Result
lazy from fastrl.results.overview import overview
lazy from fastrl.schema import axes_of
lazy from fastrl.study import Design, blocks, files

app = typer.Typer(
    help="Sweep the parameters of bandit and Q-learning agents, and learn which are best. Start with `fastrl init`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="A study file, in TOML.")]
Source = Annotated[Path, Argument(metavar="SOURCE", help="A stored run's folder, or a study file.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key, such as trials=100 or agent.epsilon=[0,0.1]. Repeatable."),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Store the run here, or resume or extend the one that is.")]
Metric = Annotated[
    str | None, Option(metavar="NAME", help="Rank by this metric or expression.  [default: the problem's own]")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write the HTML report.")]
Figure = Annotated[Path | None, Option(metavar="FILE", help="Also draw the main figure, as PDF, SVG or PNG.")]
Table = Annotated[Path | None, Option(metavar="FILE", help="Also write the ranking as a LaTeX table.")]
Threads = Annotated[int | None, Option(metavar="N", help="How many cores to use.  [default: all]")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where the kernels run.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Rows = Annotated[int, Option(metavar="N", min=1, help="Print at most this many rows.")]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"fastrl {version('fastrl-engine')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(path: Annotated[Path, Argument(metavar="FILE", help="Where to write it.")] = Path("study.toml")) -> None:
    """Write a study file to start from."""
    path = path / "study.toml" if path.is_dir() else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(Path(__file__).with_name("starter.toml").read_bytes())
    except OSError as error:
        raise StudyError(f"cannot write {path}: {error.strerror}; give another name") from None
    print(f"Wrote {path}. Run it with: fastrl run {path}")


@app.command()
def run(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    metric: Metric = None,
    report: Report = None,
    figure: Figure = None,
    table: Table = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate the steps, memory, disk and time.")] = False,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    rows: Rows = 10,
) -> None:
    """Run a study, and show its best settings."""
    design = Study.from_file(study, overrides or ())
    _check_before_running(design, metric, out, outputs := Outputs(report, figure, table))
    if dry_run:
        printing.forecast(design, design.forecast(out, threads, device), out)
        return
    with _executor(scheduler, out) as executor:
        result = design.run(out, threads, device, executor)
    _conclude(result, metric, rows, out, outputs)


@app.command()
def tune(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    metric: Metric = None,
    report: Report = None,
    figure: Figure = None,
    table: Table = None,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    rows: Rows = 10,
    overall: Annotated[bool, Option("--overall", help="Race configs over all problems, not within each.")] = False,
) -> None:
    """Race a study's settings, dropping the losers early."""
    design = Study.from_file(study, overrides or ())
    _check_before_running(design, metric, out, outputs := Outputs(report, figure, table))
    with _executor(scheduler, out) as executor:
        result = design.tune(metric, out, threads, device, executor, overall=overall)
    _conclude(result, metric, rows, out, outputs)


@app.command()
def report(
    source: Source,
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: SOURCE/report.html, or STUDY.html]")] = None,
    overrides: Overrides = None,
    metric: Metric = None,
    figure: Figure = None,
    table: Table = None,
    rows: Annotated[int, Option(metavar="N", min=1, help="The most rows of the LaTeX table.")] = 10,
) -> None:
    """Write an HTML report of a stored run, or of a study."""
    out = out or (source / "report.html" if source.is_dir() else Path(f"{source.stem}.html"))
    outputs = Outputs(out, figure, table)
    if _is_stored(source, overrides):
        outputs.check(source)
        result = load(source)
    else:
        design = Study.from_file(source, overrides or ())
        _check_before_running(design, metric, None, outputs)
        result = design.run()
    for path in outputs.write(result, result.name_of(metric), rows):
        print(f"Wrote {path}")


@app.command()
def solve(
    source: Annotated[str, Argument(metavar="SOURCE", help="A study file, or an env's kind such as gridworld.")],
    overrides: Overrides = None,
    seed: Annotated[int | None, Option(metavar="N", help="With --trial, fixes a bandit's drawn means.")] = None,
    trial: Annotated[int, Option(metavar="N")] = 0,
    horizon: Annotated[int | None, Option(metavar="N", help="Count only an MDP's next N steps.")] = None,
    rows: Rows = 64,
) -> None:
    """Show an env's exact values and optimal actions."""
    study: dict[str, object] = {"env": {"kind": source}}
    if source in envs.KINDS or (source.isidentifier() and not Path(source).exists()):
        for assignment in overrides or ():
            files.override(study, f"env.{assignment.removeprefix('env.')}")
    else:
        study = files.read_study(source, overrides or ())
    for block in blocks.read_blocks("env", study.get("env"), envs.Env):
        for env in block.points():
            printing.solution(
                env,
                axes_of(block),
                api.solve(env, cast(int, study.get("seed", 0)) if seed is None else seed, trial, horizon=horizon),
                rows,
            )


@app.command()
def trace(
    source: Source,
    setting: Annotated[int, Option(metavar="N", help="Its number, as in the table that `run` prints.")] = 0,
    trial: Annotated[int, Option(metavar="N")] = 0,
    overrides: Overrides = None,
    rows: Rows = 30,
) -> None:
    """Replay one trial, step by step."""
    study = (
        cast(Study, load(source).study) if _is_stored(source, overrides) else Study.from_file(source, overrides or ())
    )
    printing.trace(study, setting, study.trace(setting, trial), rows)


@app.command("list")
def list_kinds() -> None:
    """List the envs, agents and metrics."""
    printing.catalogue()


def _is_stored(source: Path, overrides: list[str] | None) -> bool:
    if source.is_dir() and overrides:
        raise StudyError(f"--set cannot change the stored run {source}; give a study file")
    return source.is_dir()


@contextmanager
def _executor(scheduler: str | None, out: Path | None) -> Iterator[Executor | None]:
    try:
        with connect(scheduler) if scheduler else nullcontext() as client:
            yield client
    except KeyboardInterrupt:
        print(f"Interrupted. Run the same command to go on from {out}." if out else "Interrupted.", file=sys.stderr)
        raise typer.Exit(130) from None


def _check_before_running(design: Design, metric: str | None, out: Path | None, outputs: Outputs) -> None:
    check_metric(design, metric, out and out.expanduser())
    outputs.check(out)


def _conclude(result: Result, metric: str | None, rows: int, out: Path | None, outputs: Outputs) -> None:
    """Whatever goes wrong now, the run's results are printed first."""
    notes = [f"Stored in {out}."] if out else []
    ranked_by = None
    try:
        result.ranking(metric)  # refused if, say, no episode ever ended
        ranked_by = result.name_of(metric)
        notes.extend(f"Wrote {path}." for path in outputs.write(result, ranked_by, rows))
    finally:
        print(overview(result, ranked_by, rows, notes))
