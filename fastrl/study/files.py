"""Study files: reading TOML, overriding its keys, and writing it back."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

lazy import tomli_w

from fastrl.errors import StudyError
from fastrl.schema import Parameter, Spec, brief, suggestion
from fastrl.study.blocks import kinds
from fastrl.study.imports import Importer, names_a_class
from fastrl.study.keys import KEYS, drop_rivals

ROLES = ("env", "agent")


def read_study(path: str | PathLike[str], overrides: Sequence[str] = ()) -> dict[str, object]:
    """A study file as a dict. Its own paths are relative to it; an override's are left as typed."""
    file = Path(path).expanduser()
    try:
        study = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StudyError(f"cannot read the study {file}: {error.strerror}") from None
    except UnicodeError:
        raise StudyError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise StudyError(f"{file} is not valid TOML: {error}") from None
    importer = Importer()
    _import_classes(study, importer, file.parent)
    for role in ROLES:
        for block in blocks_of(study, role):
            _resolve_paths(role, block, file.parent)
    for assignment in overrides:
        override(study, assignment)
        _import_classes(study, importer, Path())
    return study


def _resolve_paths(role: str, block: dict[str, object], folder: Path) -> None:
    for name, parameter in _parameters(role, block).items():
        if parameter.is_path and name in block:
            block[name] = _relative_to(folder, block[name])
    for stage in blocks_of(block, "stages") if role == "env" else ():
        _resolve_paths(role, stage, folder)


def _import_classes(study: dict[str, object], importer: Importer, folder: Path) -> None:
    """Put each class in place of the text that names it: as a block's `kind`, a bandit's `rewards`, or in `record`."""

    def imported(value: object) -> object:
        if isinstance(value, list):
            return list(map(imported, value))
        if isinstance(value, dict) and "kind" in value:
            return value | {name: imported(value[name]) for name in ("kind", "rewards") if name in value}
        return importer(value, folder) if names_a_class(value) else value

    study.update({key: imported(study[key]) for key in (*ROLES, "record") if key in study})


def write_study(study: dict[str, object]) -> str:
    own = tomli_w.dumps(
        _toml_table({key: value for key, value in study.items() if key not in ROLES and key != "converged"})
    )
    tables = [tomli_w.dumps({"converged": study["converged"]})]
    tables += [_table(role, block) for role in ROLES for block in blocks_of(study, role)]
    return "\n".join([own, *tables])


def override(study: dict[str, object], assignment: str) -> None:
    """Apply one `key=value`, such as `trials=100`, `env.gamma=0.9` or `agent.1.vars.k=[1, 10]`."""
    key, equals, text = assignment.partition("=")
    head, *rest = key.strip().split(".")
    if not equals or not all([head, *rest]):
        raise StudyError(f"--set takes key=value, such as trials=100 or agent.epsilon=0.2, not {brief(assignment)}")
    if head not in KEYS:
        owners = [role for role in ROLES if any(head in _parameters(role, block) for block in blocks_of(study, role))]
        hint = f"Did you mean '{owners[0]}.{head}'?" if owners else suggestion(head, KEYS)
        raise StudyError(f"--set: a study has no key {brief(head)}. {hint}")
    drop_rivals(study, head)
    targets, path = _select(study, head, rest) if head in ROLES and rest else ([study], [head, *rest])
    for target in targets:
        for name in path[:-1]:
            if not isinstance(inner := target.setdefault(name, {}), dict):
                raise StudyError(f"--set {key}: {name} is not a table, so it has no keys")
            target = inner
        before, target[path[-1]] = target.get(path[-1]), parse_value(text)
        if head == "agent" and len(path) == 1:
            _drop_orphaned_vars(target, before)


def _drop_orphaned_vars(block: dict[str, object], replaced: object) -> None:
    """Those that only the replaced formula used, which would otherwise be refused as unused."""
    if isinstance(variables := block.get("vars"), dict) and replaced is not variables:
        kept = _words([value for key, value in block.items() if key not in ("kind", "label", "vars", "zip")])
        for name in _words(replaced) - kept:
            variables.pop(name, None)


def _words(value: object) -> set[str]:
    if isinstance(value, list):
        return set().union(*map(_words, value))
    return set(re.findall(r"\w+", value)) if isinstance(value, str) else set()


def parse_value(text: str) -> object:
    """A TOML value, or else the text itself, so that a name or a formula needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError, RecursionError:
        if text.lstrip().startswith(("[", "{")):
            raise StudyError(f'{brief(text)} is not a TOML value, such as [0.1, "1/n"] or {{ k = 1 }}') from None
        return text.strip()


def _select(study: dict[str, object], role: str, path: list[str]) -> tuple[list[dict[str, object]], list[str]]:
    """The blocks that a key names by position, label or kind, or else those that have its parameter."""
    study.setdefault(role, {})
    blocks = blocks_of(study, role)
    first = path[0]
    named = [block for index, block in enumerate(blocks) if first in (str(index), block.get("label"), _kind(block))]
    if named and len(path) > 1:
        return named, path[1:]
    if first.isdigit() or not blocks:
        raise StudyError(f"--set: there is no {role}.{'.'.join(path)}; the study has {len(blocks)}, numbered from 0")
    if first == "vars" and len(path) > 1:
        return [b for b in blocks if isinstance(own := b.get("vars"), dict) and path[1] in own] or blocks, path
    return [block for block in blocks if first in (*_parameters(role, block), *block)] or blocks, path


def _kind(block: dict[str, object]) -> object:
    return getattr(block.get("kind"), "__name__", block.get("kind"))


def blocks_of(study: dict[str, object], role: str) -> list[dict[str, object]]:
    given = study.get(role)
    return [block for block in (given if isinstance(given, list) else [given]) if isinstance(block, dict)]


def _parameters(role: str, block: dict[str, object]) -> Mapping[str, Parameter]:
    kind = given if isinstance(given := block.get("kind"), type) else kinds(role).get(str(given))
    return kind.parameters() if kind and issubclass(kind, Spec) else {}


def _relative_to(folder: Path, value: object) -> object:
    if isinstance(value, list):
        return [_relative_to(folder, item) for item in value]
    return str(folder / value) if isinstance(value, str) and not value.startswith("~") else value


def _table(role: str, block: Mapping[str, object]) -> str:
    return tomli_w.dumps({role: _for_toml(block)}, multiline_strings=True).replace(f"[{role}]", f"[[{role}]]", 1)


def _toml_table[Key](table: Mapping[Key, object]) -> dict[str, object]:
    """TOML has no null, and its keys are text."""
    return {str(key): _for_toml(item) for key, item in table.items() if item is not None}


def _for_toml(value: object) -> object:
    if isinstance(value, Mapping):
        return _toml_table(value)
    if isinstance(value, list):
        return [_for_toml(item) for item in value]
    return value if isinstance(value, int | float) else "" if value is None else str(value)
