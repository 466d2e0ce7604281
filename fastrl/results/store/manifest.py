"""The manifest: all that is needed to make a stored run's study again. docs/scaling.md describes the format."""

import json
from contextlib import suppress
from dataclasses import dataclass
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastrl.envs.models import Integers
from fastrl.errors import StudyError
from fastrl.results.store.agents import describe_agent, revive_agent
from fastrl.results.store.folder import INPUTS, MANIFEST, SETTINGS, write_whole
from fastrl.study import Design
from fastrl.study.blocks import by_block, read_env, write_block
from fastrl.study.plain import digest

FORMAT = 1
_LONGEST_INLINE = 2_000  # characters of JSON; an env's longer values go to files of their own
_TYPES = {"Int64": pl.Int64, "Float64": pl.Float64, "Boolean": pl.Boolean, "String": pl.String}


@dataclass(frozen=True, eq=False)
class Manifest:
    store: str  # a random name, which its chunks carry
    design: Design
    ids: Integers  # by setting number: what the chunks call it. Adding grid values shifts numbers, but never ids.
    software: dict[str, Any]
    raced: str | None

    @classmethod
    def read(cls, folder: Path, study_type: type[Design]) -> "Manifest":
        path = folder / MANIFEST
        try:
            written = json.loads(path.read_bytes())
            if written["fastrl_format"] > FORMAT:
                raise StudyError(f"it has format {written['fastrl_format']}, from a later fastrl; upgrade to open it")
            design = _revive(folder, written, study_type)
            return cls(written["store"], design, np.array(written["ids"]), written["software"], written["raced"])
        except OSError as error:
            raise StudyError(f"{folder} is not a whole stored run: {error.filename}: {error.strerror}") from None
        except StudyError as error:
            raise StudyError(f"cannot open {path}: {error}") from None
        except (ValueError, LookupError, TypeError) as error:
            raise StudyError(f"{path} is damaged, or is not fastrl's ({error!r}); use another folder") from None

    def write(self, folder: Path, claimed: bool) -> None:
        design = self.design
        inputs: dict[str, str] = {}
        written = {
            "fastrl_format": FORMAT,
            "store": self.store,
            "software": self.software,
            "raced": self.raced,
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
            "ids": self.ids.tolist(),
            "table": {column.name: [str(column.dtype), column.to_list()] for column in design.table},
        }
        text = "{\n" + ",\n".join(f' "{key}": {_json(value)}' for key, value in written.items()) + "\n}\n"
        files = {f"{INPUTS}/{name}": content for name, content in inputs.items()}
        # A new store's manifest goes first, to claim the folder; a later one goes last, after the files that it names.
        for name, content in ({**files, MANIFEST: text} if claimed else {MANIFEST: text, **files}).items():
            write_whole(folder, name, methodcaller("write", content.encode()))
        settings = design.table.with_columns(setting=self.ids, setting_in_study="setting").sort("setting")
        write_whole(folder, SETTINGS, settings.write_parquet)


def is_ours(folder: Path) -> bool:
    """Whether fastrl wrote the folder's manifest, even if it cannot be opened."""
    try:
        return "fastrl_format" in json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda other: f"<{type(other).__name__}>")


def _set_aside(env: dict[str, Any], inputs: dict[str, str]) -> dict[str, Any]:
    kept = dict(env)
    for key, value in env.items():
        if len(text := _json(value)) > _LONGEST_INLINE:
            kept[key] = {"stored_in": f"{digest(text)}.json"}
            inputs[kept[key]["stored_in"]] = text
    return kept


def _revive(folder: Path, written: dict[str, Any], study_type: type[Design]) -> Design:
    inputs: dict[str, Any] = {}

    def fetched(env: dict[str, Any]) -> dict[str, Any]:
        names = {key: v["stored_in"] for key, v in env.items() if isinstance(v, dict) and list(v) == ["stored_in"]}
        for name in set(names.values()).difference(inputs):
            inputs[name] = json.loads((folder / INPUTS / Path(name).name).read_bytes())
        return env | {key: inputs[name] for key, name in names.items()}

    study, envs = written["study"], []
    several = sum(map(len, written["envs"])) > 1
    for block, points in zip(study["env"], written["envs"], strict=True):
        envs += _revive_env(fetched(block), list(map(fetched, points)), several)
    agents = [revive_agent(*pair) for pair in zip(study["agent"], written["agents"], strict=True)]
    design = study_type.from_dict(study | {"env": envs, "agent": agents})
    # The stored columns stand: they name the original files, and no later release changes them.
    columns = [pl.Series(name, values, _TYPES[kind]) for name, (kind, values) in written["table"].items()]
    vars(design)["table"] = pl.DataFrame(columns)
    return design


def _revive_env(block: dict[str, Any], points: list[dict[str, Any]], several: bool) -> list[Any]:
    """The block as it was written if that needs nothing outside and still means the same, or else its frozen points."""
    if block["kind"] == points[0]["kind"] and block.keys() <= set().union(*points):
        with suppress(StudyError):
            env = read_env(block)
            if [digest(point.frozen()) for point in env.points()] == list(map(digest, points)):
                return [env]
    if not several:
        return points
    # Numbered by their source, so that two files with the same content stay two problems.
    name = block.get("label", block["kind"])
    return [point | {"label": f"{name} {digest([block, index])[:6]}"} for index, point in enumerate(points)]
