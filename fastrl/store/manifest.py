"""The manifest: all that is needed to make a stored run's study again. docs/scaling.md describes the format."""

import io
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeGuard, cast

import numpy as np
import polars as pl

from fastrl.arrays import Integers
from fastrl.envs import EmpiricalBandit, Env
from fastrl.envs.io.logs import StoredLog
from fastrl.errors import StudyError
from fastrl.schema import sampling
from fastrl.schema.plain import digest
from fastrl.store import format_1
from fastrl.store.agents import describe_agent, revive_agent, stored_code
from fastrl.store.checksums import seal, to_json, unseal
from fastrl.store.classes import Code, Described, describe_classes, revive_class, with_classes
from fastrl.store.entries import Block, Entries
from fastrl.store.folder import INPUTS, MANIFEST, SETTINGS, write_whole
from fastrl.store.renaming import relabelled
from fastrl.study import Design
from fastrl.study.blocks import by_block, read_env, write_block
from fastrl.study.files import blocks_of

FORMAT = 3
_LONGEST_INLINE = 2_000  # characters of JSON; an env's longer values go to files of their own
_TYPES = {"Int64": pl.Int64, "Float64": pl.Float64, "Boolean": pl.Boolean, "String": pl.String}


class Race(NamedTuple):
    metric: str
    overall: bool  # whether configs raced over the suite

    def __str__(self) -> str:
        return f"a race {'over the suite ' * self.overall}on {self.metric}"


@dataclass(frozen=True, eq=False)
class Manifest:
    store: str  # a random name, which its chunks carry
    design: Design
    ids: Integers  # by setting number: what the chunks call it. Adding grid values shifts numbers, but never ids.
    software: dict[str, str]
    race: Race | None
    metrics: Sequence[str]
    # Of one that was read:
    format: int = FORMAT
    inputs: Collection[str] = ()  # the files that it names
    codes: Sequence[Code | None] = ()  # of its agent blocks
    classes: Described = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)  # metrics, from the names that its chunks have

    @classmethod
    def read(cls, folder: Path, study_type: type[Design]) -> Manifest:
        written = read_json(folder)
        inputs: dict[str, object] = {}
        with _opening(folder):
            try:
                design, renamed = _revive(folder, written, study_type, inputs, with_own_classes=True)
            except StudyError:  # as where a parameter is an array, which JSON has made a list
                design, renamed = _revive(folder, written, study_type, inputs, with_own_classes=False)
            metrics = [renamed.get(name, name) for name in written["metrics"]]
            for metric in sorted(set(metrics).difference(design.catalogue.names)):
                raise StudyError(f"it has the metric {metric}, from a later fastrl; upgrade to open it")
            raced = written["raced"] and renamed.get(written["raced"], written["raced"])
            race = Race(raced, written.get("raced_overall", False)) if raced else None
            described = np.array(written["ids"]), written["software"], race, metrics
            codes = list(map(stored_code, written["agents"]))
            return cls(
                written["store"],
                design,
                *described,
                written["fastrl_format"],
                list(inputs),
                codes,
                written["classes"],
                renamed,
            )

    def write(self, folder: Path, claimed: bool, earlier_inputs: Collection[str] = ()) -> None:
        design = self.design
        inputs: dict[str, str] = {}
        written: Entries = {
            "fastrl_format": FORMAT,
            "store": self.store,
            "software": self.software,
            "raced": self.race.metric if self.race else None,
            "metrics": self.metrics,
            "study": {
                **design.own_keys(),
                "env": [_set_aside(write_block(block), inputs) for block in design.envs],
                "agent": list(map(write_block, design.agents)),
            },
            "envs": [
                [_set_aside(point.frozen(), inputs) for point in points]
                for points in by_block(design.envs, design.env_points)
            ],
            "agents": [describe_agent(agent) for agent in design.agents],
            "classes": describe_classes(design),
            "ids": self.ids.tolist(),
            "table": {column.name: (str(column.dtype), column.to_list()) for column in design.parameter_table},
        }
        if self.race and self.race.overall:
            written["raced_overall"] = True
        manifest, files = {MANIFEST: seal(written)}, {f"{INPUTS}/{name}": inputs[name].encode() for name in inputs}
        # A new store's manifest goes first, to claim the folder; a later one goes last, after the files that it names.
        for name, content in (files | manifest if claimed else manifest | files).items():
            write_whole(folder, name, content)
        for name in set(earlier_inputs).difference(inputs):
            (folder / INPUTS / name).unlink(missing_ok=True)
        settings = design.table.with_columns(setting=self.ids, setting_in_study="setting").sort("setting")
        settings.write_parquet(parquet := io.BytesIO())
        write_whole(folder, SETTINGS, parquet.getvalue())


def is_ours(folder: Path) -> bool:
    """Whether fastrl wrote the folder's manifest, even if it cannot be opened."""
    try:
        return "fastrl_format" in json.loads((folder / MANIFEST).read_bytes())
    except OSError, ValueError, TypeError:
        return False


def read_json(folder: Path) -> Entries:
    """The manifest's entries, as today's format has them."""
    with _opening(folder):
        written = json.loads(content := (folder / MANIFEST).read_bytes())
        if "checksum" not in written and written["fastrl_format"] == 1:
            return format_1.upgraded({"classes": {}} | written)
        if "checksum" in written or written["fastrl_format"] <= FORMAT:
            unseal(content)
        if written["fastrl_format"] > FORMAT:
            raise StudyError(f"it has format {written['fastrl_format']}, from a later fastrl; upgrade to open it")
        return {"classes": {}} | written


@contextmanager
def _opening(folder: Path) -> Iterator[None]:
    path = folder / MANIFEST
    try:
        yield
    except OSError as error:
        raise StudyError(f"{folder} is not a whole stored run: {error.filename}: {error.strerror}") from None
    except StudyError as error:
        raise StudyError(f"cannot open {path}: {error}") from None
    except (ValueError, LookupError, TypeError) as error:
        raise StudyError(f"{path} is damaged, or is not fastrl's ({error!r}); use another folder") from None


def _set_aside(env: Block, inputs: dict[str, str]) -> Block:
    kept = dict(env)
    for key, value in env.items():
        if len(text := to_json(value)) > _LONGEST_INLINE:
            kept[key] = {"stored_in": _input_name(text)}
            inputs[_input_name(text)] = text
    return kept


def _is_set_aside(value: object) -> TypeGuard[dict[str, str]]:
    return isinstance(value, dict) and list(value) == ["stored_in"]


def _input_name(text: str) -> str:
    """It is also the file's checksum."""
    return f"{digest(text)}.json"


def _read_input(path: Path) -> object:
    if _input_name(text := path.read_bytes().decode(errors="replace")) != path.name:
        raise StudyError(f"{path} is damaged")
    return json.loads(text)


def _revive(
    folder: Path,
    written: Entries,
    study_type: type[Design],
    inputs: dict[str, object],
    with_own_classes: bool,
) -> tuple[Design, dict[str, str]]:
    """`inputs` receives the content of each file that is read, by name. Also gives the metrics that it renamed."""

    def fetched(env: Block) -> Block:
        names = {key: Path(v["stored_in"]).name for key, v in env.items() if _is_set_aside(v)}
        for name in set(names.values()).difference(inputs):
            inputs[name] = _read_input(folder / INPUTS / name)
        return env | {key: inputs[name] for key, name in names.items()}

    study, envs = written["study"], list[Env | Block]()
    classes = {name: revive_class(name, each, with_own_classes) for name, each in written["classes"].items()}
    several = sum(map(len, written["envs"])) > 1
    for block, points in zip(blocks_of(study, "env"), written["envs"], strict=True):
        envs += _revive_env(fetched(block), list(map(fetched, points)), several, classes)
    agents = [revive_agent(*pair) for pair in zip(blocks_of(study, "agent"), written["agents"], strict=True)]
    record, renamed = relabelled(cast(list[object], with_classes(study["record"], classes)), written["metrics"])
    design = study_type.from_dict(study | {"env": with_classes(envs, classes), "agent": agents, "record": record})
    # The stored columns stand: they name the original files, and no later release changes them.
    columns = [pl.Series(name, values, _TYPES[kind]) for name, (kind, values) in written["table"].items()]
    vars(design)["parameter_table"] = pl.DataFrame(columns).rename({"config": "agent_config"}, strict=False)
    # A block may have come back as a block for each of its points.
    vars(design)["env_blocks"] = np.repeat(np.arange(len(written["envs"])), list(map(len, written["envs"])))
    return design, renamed


def _revive_env(block: Block, points: list[Block], several: bool, classes: dict[str, type]) -> Sequence[Env | Block]:
    """The block as it was written if that needs nothing outside and still means the same, or else its frozen points."""
    if block["kind"] == points[0]["kind"] and block.keys() <= set(sampling.KEYS).union(*points):
        with suppress(StudyError):
            env = read_env(with_classes(block, classes))
            if [digest(point.frozen()) for point in env.points()] == list(map(digest, points)):
                return [env]
    if block["kind"] == EmpiricalBandit.kind:
        points = [point | {"rows": StoredLog(cast(dict[str, list[object]], point["rows"]))} for point in points]
    if not several:
        return points
    # Numbered by their source, so that two files with the same content stay two problems.
    name = block.get("label", block["kind"])
    return [point | {"label": f"{name} {digest([block, index])[:6]}"} for index, point in enumerate(points)]
