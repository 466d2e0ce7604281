"""The base of envs, agents and metrics: named parameters, any of which may be an axis of the grid."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_origin, get_type_hints

from fastrl.errors import StudyError
from fastrl.schema.axes import Axis
from fastrl.schema.messages import brief, suggestion
from fastrl.schema.parameter import Parameter


class Spec:
    """Subclasses declare parameters as annotations for one value, such as `slip: Probability = 0.2`.

    A swept parameter holds an `Axis`. A spec with no axis is a point, and `points()` gives a spec's points.
    """

    kind: ClassVar[str]

    label: str | None = None
    given: frozenset[str]  # the parameters that were passed, and not left to their defaults

    def __init__(self, /, *, label: str | None = None, **given: Any) -> None:
        parameters = self.parameters()
        for name in given:
            if name not in parameters:
                if isinstance(vars(type(self)).get(name), int | float | str | tuple) and not hasattr(
                    type(self).__base__, name
                ):
                    raise StudyError(
                        f"{type(self).__name__}.{name} needs a type to be a parameter, as in `c: Number = 2`"
                    )
                hint = suggestion(name, [*parameters, "label"])
                raise StudyError(f"{self.kind_name()} has no parameter {brief(name)}. {hint}")
        for name, parameter in parameters.items():
            if parameter.required and name not in given:
                raise StudyError(f"{self.kind_name()} needs a value for {name}")
        if not isinstance(label, str | None):
            raise StudyError(f"label must be text, not {brief(label)}")
        values = {name: p.read(given[name]) if name in given else p.fallback for name, p in parameters.items()}
        self.__dict__.update(values, label=label, given=frozenset(given))

    @classmethod
    def kind_name(cls) -> str:
        """The class's own `kind`, or else its name: a subclass must not pass for its parent in a table."""
        return vars(cls).get("kind", cls.__name__)

    @classmethod
    @cache
    def parameters(cls) -> Mapping[str, Parameter]:
        """The parameters by name, a base class's first."""
        return {
            name: Parameter(name, annotation, getattr(cls, name, ...))
            for name, annotation in get_type_hints(cls, include_extras=True).items()
            if name not in ("kind", "label", "given", "vars")
            and not name.startswith("_")
            and ClassVar not in (annotation, get_origin(annotation))
        }

    @property
    def name(self) -> str:
        """What the tables call it: the label, or else the kind."""
        return self.label or self.kind_name()

    def _axes(self) -> dict[str, Axis]:
        return {name: value for name, value in self.values().items() if isinstance(value, Axis)}

    @property
    def point_count(self) -> int:
        return math.prod(map(len, self._axes().values()))

    def values(self) -> dict[str, Any]:
        """Every parameter's value, defaults included."""
        own = self.__dict__
        return {name: own[name] for name in self.parameters()}

    def arguments(self) -> dict[str, Any]:
        """The keywords that make this spec again."""
        named, axes = {} if self.label is None else {"label": self.label}, self._axes()
        return named | {name: value for name, value in self.values().items() if name in self.given or name in axes}

    def points(self) -> Iterator[Self]:
        """A checked, single-valued copy for each point of the grid. The last axis moves fastest."""
        axes = self._axes()
        fixed = self.values() | {"label": self.label, "given": self.given}
        for values in itertools.product(*axes.values()):
            point = object.__new__(type(self))
            point.__dict__.update(fixed)
            self._place(point, dict(zip(axes, values, strict=True)))
            point.check()
            yield point

    def check(self) -> None:
        """Raise `StudyError` if this point's parameters do not go together."""

    def _place(self, point: Self, chosen: dict[str, Any]) -> None:
        point.__dict__.update(chosen)

    if not TYPE_CHECKING:  # or a type checker would allow any name to be set

        def __setattr__(self, name: str, value: object) -> None:
            raise AttributeError(f"{type(self).__name__} is immutable; make a new one to change {name}")

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={brief(value)}" for name, value in self.arguments().items())
        return f"{type(self).__name__}({arguments})"


def axes_of(spec: Spec) -> dict[str, Axis]:
    """The values of each swept parameter. Not a public method, which would take a name from the parameters."""
    return spec._axes()
