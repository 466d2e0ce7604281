"""The base of envs, agents and metrics: named parameters, any of which may be an axis of the grid."""

import inspect
import itertools
import math
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, ClassVar, Self, get_origin, get_type_hints

from fastrl.errors import StudyError
from fastrl.schema import sampling
from fastrl.schema.axes import Axis
from fastrl.schema.messages import brief, suggestion
from fastrl.schema.parameter import Parameter


class _Signature:
    """What `help` and a notebook show in place of `**given`."""

    def __get__(self, spec: object, cls: type[Spec]) -> inspect.Signature:
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        defaults = {name: inspect.Parameter.empty if p.required else p.default for name, p in cls.parameters().items()}
        defaults |= {name: None for name in (*cls._keywords, *sampling.KEYS) if name not in defaults}
        return inspect.Signature([keyword(name, default=default) for name, default in defaults.items()])


class Spec:
    """Subclasses declare parameters as annotations for one value, such as `slip: Probability = 0.2`.

    A swept parameter holds an `Axis`. A spec with no axis is a point, and `points()` gives a spec's points.
    Axes cross, except those that are drawn together by `samples` or paired by `zip`.
    """

    kind: ClassVar[str]

    label: str | None = None
    given: frozenset[str]  # the parameters that were passed, and not left to their defaults

    _keywords: ClassVar[tuple[str, ...]] = ("label",)  # that it takes besides its parameters
    __signature__ = _Signature()

    def __init__(self, /, *, label: object = None, **given: object) -> None:
        parameters = self.parameters()
        samples, zipped = (None if key in parameters else given.pop(key, None) for key in sampling.KEYS)
        for name in given:
            if name not in parameters:
                if isinstance(vars(type(self)).get(name), int | float | str | tuple) and not hasattr(
                    type(self).__base__, name
                ):
                    raise StudyError(
                        f"{type(self).__name__}.{name} needs a type to be a parameter, as in `c: Number = 2`"
                    )
                hint = suggestion(name, [*parameters, "label", *sampling.KEYS])
                raise StudyError(f"{self.kind_name()} has no parameter {brief(name)}. {hint}")
        for name, parameter in parameters.items():
            if parameter.required and name not in given:
                raise StudyError(f"{self.kind_name()} needs a value for {name}")
        if not isinstance(label, str | None):
            raise StudyError(f"label must be text, not {brief(label)}")
        values = {
            name: sampling.read_or_range(p, given[name]) if name in given else p.fallback
            for name, p in parameters.items()
        }
        self.__dict__.update(values, label=label, given=frozenset(given))
        ranges = {name: value for name, value in self._sweepable().items() if isinstance(value, sampling.Range)}
        if samples := sampling.read_samples(samples, ranges):
            self._sweep_over(sampling.draw(ranges, samples))
        self.__dict__.update(_samples=samples, _zip=sampling.read_zip(zipped, self._axes()))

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

    def _sweepable(self) -> dict[str, object]:
        return self.values()

    def _sweep_over(self, axes: Mapping[str, Axis]) -> None:
        self.__dict__.update(axes)

    def _axes(self) -> dict[str, Axis]:
        return {name: value for name, value in self._sweepable().items() if isinstance(value, Axis)}

    def _dimensions(self) -> list[dict[str, Axis]]:
        """The axes, with those that move together in one dimension of the grid."""
        dimensions: dict[object, dict[str, Axis]] = {}
        for name, axis in self._axes().items():
            key = isinstance(axis, sampling.Sampled), name in (self.__dict__.get("_zip") or ())
            dimensions.setdefault(key if any(key) else name, {})[name] = axis
        return list(dimensions.values())

    @property
    def point_count(self) -> int:
        return math.prod(len(next(iter(axes.values()))) for axes in self._dimensions())

    def values(self) -> dict[str, object]:
        """Every parameter's value, defaults included."""
        own = self.__dict__
        return {name: own[name] for name in self.parameters()}

    def arguments(self) -> dict[str, object]:
        """The keywords that make this spec again."""
        named, axes = {} if self.label is None else {"label": self.label}, self._axes()
        values = {name: value for name, value in self.values().items() if name in self.given or name in axes}
        pairing = {key: value for key in sampling.KEYS if (value := self.__dict__.get(f"_{key}"))}
        return named | {name: sampling.as_written(value) for name, value in values.items()} | pairing

    def points(self) -> Iterator[Self]:
        """A checked, single-valued copy for each point of the grid. The last axis moves fastest."""
        dimensions = self._dimensions()
        names = [name for axes in dimensions for name in axes]
        fixed = self.values() | {"label": self.label, "given": self.given}
        for values in itertools.product(*(zip(*axes.values(), strict=True) for axes in dimensions)):
            point = object.__new__(type(self))
            point.__dict__.update(fixed)
            self._place(point, dict(zip(names, itertools.chain(*values), strict=True)))
            point.check()
            yield point

    def check(self) -> None:
        """Raise `StudyError` if this point's parameters do not go together."""

    def _place(self, point: Self, chosen: dict[str, object]) -> None:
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


def linked_axes(spec: Spec) -> list[str]:
    """The parameters that move together with others, or are sampled, so that their values make no grid."""
    return [
        name
        for axes in spec._dimensions()
        for name, axis in axes.items()
        if len(axes) > 1 or isinstance(axis, sampling.Sampled)
    ]
