"""A mypy plugin: kernel code may assign only to what a component's class declares.

Otherwise mypy would take `me.totl = 1` for the definition of a new attribute.
"""

from collections.abc import Callable

from mypy.plugin import ClassDefContext, Plugin


def _close(context: ClassDefContext) -> None:
    if context.cls.info.has_base("fastrl.lanes.components.Component"):
        context.cls.info.slots = set()


class Components(Plugin):
    def get_base_class_hook(self, fullname: str) -> Callable[[ClassDefContext], None] | None:
        return _close if fullname.startswith("fastrl.") else None


def plugin(version: str) -> type[Plugin]:
    return Components
