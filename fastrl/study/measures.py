"""What a study measures: its keys `record`, `converged` and `keep_curves`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fastrl.errors import StudyError
from fastrl.metrics.base import Criterion, Metric
from fastrl.metrics.catalogue import ALWAYS, BUILT_IN, FOR_SIMULATORS, ON_REQUEST
from fastrl.metrics.recorded import Recorded, variables_of
from fastrl.schema import Spec, axes_of, brief, suggestion
from fastrl.schema.plain import digest, plain
from fastrl.study.blocks import refuse_class_names
from fastrl.study.table import NUMBERINGS, RESERVED


@dataclass(frozen=True)
class Measures:
    requested: frozenset[str] = frozenset()  # the built-in metrics that are measured only on request
    own: tuple[Metric, ...] = ()  # the user's metrics and recorded variables
    criterion: Criterion = field(default_factory=Criterion)
    keep_curves: int = 0

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return (*ALWAYS, *FOR_SIMULATORS, *self.own)

    @property
    def record(self) -> list[str | Metric]:
        """The study's key, with objects."""
        return [
            *sorted(self.requested),
            *(f"{m.owner}.{m.variable}" if isinstance(m, Recorded) else m for m in self.own),
        ]

    def written_record(self, kind_of: Callable[[Spec], str]) -> list[object]:
        """The study's key, as plain data."""
        return [x if isinstance(x, str) else {**plain(x), "kind": kind_of(x), "label": x.name} for x in self.record]


def read_record(record: object, owners: Mapping[str, Collection[type]]) -> tuple[frozenset[str], tuple[Metric, ...]]:
    """`owners` has the classes of the study's envs and agents, by role."""
    entries = list(record) if isinstance(record, list | tuple | set | frozenset) else [record]
    try:
        own = [metric for entry in entries for metric in _metrics(entry, owners)]
    except StudyError as error:
        raise StudyError(f"record: {error}") from None
    own = list({(type(metric), metric.name, digest(metric.values())): metric for metric in own}.values())
    requested = frozenset(entry for entry in entries if isinstance(entry, str) and entry in ON_REQUEST)
    return requested, tuple(sorted(own, key=lambda metric: metric.name))


def is_taken(name: str) -> bool:
    """By a column of fastrl's own."""
    taken = {*RESERVED, *NUMBERINGS, "at", "group", "_fault", "*", *(metric.name for metric in FOR_SIMULATORS)}
    return name in taken or name.startswith(("recent_", "final_", "^"))


def check_names(metrics: Sequence[Metric], parameter_columns: Collection[str]) -> None:
    taken = set(parameter_columns)
    for metric in metrics:
        if metric.name in taken or is_taken(metric.name):
            mend = "Rename the variable" if isinstance(metric, Recorded) else "Rename the class, or give it a label"
            raise StudyError(f"record: the tables cannot take another column called {brief(metric.name)}. {mend}")
        taken.add(metric.name)


def _metrics(entry: object, owners: Mapping[str, Collection[type]]) -> list[Metric]:
    if isinstance(entry, str):
        return _named(entry, owners)
    if isinstance(entry, Mapping):
        refuse_class_names(entry.get("kind"))
        kind, arguments = entry.get("kind"), {str(name): x for name, x in entry.items() if name != "kind"}
    else:
        kind, arguments = entry, {}
    metric = kind(**arguments) if isinstance(kind, type) and issubclass(kind, Metric) else kind
    if not isinstance(metric, Metric):
        raise StudyError(f"{brief(entry)} is not a metric's name, or a subclass of fastrl.Metric")
    metric.check_declarations()
    metric.runnable()
    if not (swept := axes_of(metric)):
        return list(metric.points())
    # Each point is a column of its own, named by its values.
    points = list(metric.points())
    for point in points:
        vars(point)["label"] = "_".join([metric.name, *(_as_word(getattr(point, name)) for name in swept)])
    return points


def _as_word(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _named(name: str, owners: Mapping[str, Collection[type]]) -> list[Metric]:
    if name in BUILT_IN.names or any(name == metric.name for metric in FOR_SIMULATORS):
        return []
    refuse_class_names(name)
    role, dot, variable = name.partition(".")
    if not dot or role not in owners:
        raise StudyError(f"there is no metric {brief(name)}. {suggestion(name, ON_REQUEST)}")
    declared = sorted({each for cls in owners[role] for each in variables_of(cls)})
    if variable not in declared and not any(getattr(cls, "_is_absent", False) for cls in owners[role]):
        hint = suggestion(variable, declared) if declared else "Declare one in its class, as `total = Variable()`."
        raise StudyError(f"no {role} of this study has a Variable called {brief(variable)}. {hint}")
    return [Recorded(owner=role, variable=variable)]
