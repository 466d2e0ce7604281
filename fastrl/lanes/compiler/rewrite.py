"""A pass over Numba's IR that hands each operation to the symbolic objects, and settles what it can beforehand.

Afterwards there are only control flow, tuples, ranges and `Site`s. A branch on a compile-time constant,
such as `if me.baseline:`, is gone before its dead side is typed.
"""

import operator
from collections import Counter
from collections.abc import Callable

from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks

from fastrl import lanes
from fastrl.lanes.abandon import overflow_status, poll
from fastrl.lanes.compiler.marshal import NUMBERS, dry_run, plain
from fastrl.lanes.compiler.meanings import check_range, get_attribute, in_place, invoke, set_attribute, set_item
from fastrl.lanes.compiler.mistakes import ONLY_STATEMENTS, mistake
from fastrl.lanes.compiler.sites import RUN_TIME, SLIPS, Line, Site, read_by
from fastrl.lanes.compiler.vetting import refuse_unset_variables
from fastrl.lanes.effects import HAS_LOOP, MAY_ABANDON, checked_component, note
from fastrl.lanes.symbolic import KernelError, Symbolic

_BRIEF = 1000  # a checked loop of more turns than this, or of an unknown number, listens for Ctrl-C
_SETTLED = (*NUMBERS, str, type(None))
_NO_CONTAINERS = (
    "kernel code has no lists, dicts, comprehensions or lambdas. Work on whole rows, as in (me.q + 1).max(), and "
    'keep values in a table that the class declares, as `q = Table("actions")`'
)


def rewritten(function: ir.FunctionIR, arguments: tuple[object, ...]) -> ir.FunctionIR:
    """A copy, for arguments of these forms."""
    is_checked, copy = checked_component() is not None, function.copy()
    with dry_run():
        _Rewriter(copy, arguments, is_checked).run()
    if is_checked:
        note(MAY_ABANDON)  # Numba's own errors are statuses too
    refuse_unset_variables({label: function.blocks[label] for label in copy.blocks}, copy.blocks)
    return copy


class _Rewriter:
    def __init__(self, function: ir.FunctionIR, arguments: tuple[object, ...], is_checked: bool) -> None:
        self.function, self.arguments, self.is_checked = function, arguments, is_checked
        self.brief: set[str] = set()  # the variables that hold a short range, or its iterator
        assignments = (line for block in function.blocks.values() for line in block.find_insts(ir.Assign))
        self.definitions = Counter(line.target.name for line in assignments)
        # Of the variables that are assigned once: the constants, and placeholders for arguments and their attributes.
        self.constants: dict[str, object] = {}
        self.placeholders: dict[str, object] = {}
        self.lines: list[Line] = []

    def run(self) -> None:
        blocks = self.function.blocks
        live, loops = [min(blocks)], compute_cfg_from_blocks(blocks).loops() if len(blocks) > 1 else {}
        for label in live:  # breadth first, so an assignment is met before its uses
            self.block, self.lines = blocks[label], []
            for line in self.block.body:
                self.loc = line.loc
                rewritten = self._statement(line)
                self.lines.append(rewritten)
            note(*[HAS_LOOP] * (label in loops))
            if (
                self.is_checked
                and label in loops
                and not any(x.value.name in self.brief for x in self.block.find_exprs("iternext"))
            ):
                terminator = self.lines.pop()
                self.lines.append(self._assign(self._site(poll)))
                self.lines.append(terminator)
            self.block.body = self.lines
            live += [target for target in dict.fromkeys(self.lines[-1].get_targets()) if target not in live]
        self.function.blocks = {label: blocks[label] for label in sorted(live)}
        used = {x.name for label in live for line in blocks[label].body for x in read_by(line)}
        for block in self.function.blocks.values():  # sites hold their own constants
            block.body = [
                x for x in block.body if not isinstance(getattr(x, "value", x), ir.Const) or x.target.name in used
            ]

    def _statement(self, line: Line) -> Line:
        match line:
            case ir.Assign():
                return ir.Assign(_own(self._expression(line.value, line.target.name)), line.target, line.loc)
            case ir.SetAttr():
                return self._assign(self._site(set_attribute, line.target, line.attr, line.value))
            case ir.SetItem():
                return self._assign(self._site(set_item, line.target, line.index, line.value))
            case ir.Branch() if line.cond.name in self.constants:
                return ir.Jump(line.truebr if self.constants[line.cond.name] else line.falsebr, line.loc)
            case ir.Jump() | ir.Branch() | ir.Return():
                return line
        raise mistake(self.loc, ONLY_STATEMENTS)

    def _expression(self, value: Line, name: str) -> Line:
        match value:
            case ir.Arg():
                self._learn(name, lambda: self.arguments[value.index])
            case ir.Global() | ir.FreeVar() if value.value is ir.UNDEFINED:
                raise mistake(self.loc, self._undefined(value.name))
            case ir.Const() | ir.Global() | ir.FreeVar():
                return self._constant(name, plain(value.value))
            case ir.Var() if value.name in self.constants:
                return self._constant(name, self.constants[value.name])
            case ir.Var() if value.name in self.placeholders:
                self._learn(name, lambda: self.placeholders[value.name])
            case ir.Var() | ir.Expr(op="getiter") if getattr(value, "value", value).name in self.brief:
                self.brief.add(name)
            case ir.Expr(op="getattr"):
                return self._attribute(name, value.value, value.attr)
            case ir.Expr(op="binop"):
                return self._operation(name, value.fn, value.lhs, value.rhs)
            case ir.Expr(op="inplace_binop") if not value.lhs.is_temp and value.lhs.name not in self.constants:
                return self._site(in_place, value.immutable_fn, value.lhs, value.rhs)
            case ir.Expr(op="inplace_binop"):
                return self._operation(name, value.immutable_fn, value.lhs, value.rhs)
            case ir.Expr(op="unary"):
                negates = value.fn is operator.invert and isinstance(self.constants.get(value.value.name), bool)
                return self._operation(name, operator.not_ if negates else value.fn, value.value)  # ~True is -2
            case ir.Expr(op="getitem"):
                return self._operation(name, operator.getitem, value.value, value.index)
            case ir.Expr(op="call") if value.vararg or value.varkwarg:
                raise mistake(self.loc, "kernel code cannot call with * or **; name each argument")
            case ir.Expr(op="call"):
                return self._call(name, value)
            case ir.Expr(op="build_list" | "build_map" | "build_set" | "make_function"):
                raise mistake(self.loc, _NO_CONTAINERS)
            case ir.Yield():
                raise mistake(self.loc, ONLY_STATEMENTS)
        return value

    def _call(self, name: str, call: ir.Expr) -> object:
        function = self.constants.get(call.func.name)
        if function is range:
            if all(type(end := self.constants.get(x.name)) is int and abs(end) <= _BRIEF for x in call.args):
                self.brief.add(name)
            self.lines.append(self._assign(self._site(check_range, *call.args)))
            return call
        if function is slice:
            return self._constant(name, slice(*(self.constants.get(end.name, RUN_TIME) for end in call.args)))
        if isinstance(function, type) and function in NUMBERS and not call.kws:
            return self._operation(name, function, *call.args)
        keywords = dict(call.kws)
        return self._site(invoke, call.func, *call.args, *keywords.values(), keywords=tuple(keywords))

    def _undefined(self, name: str) -> str:
        if name == "self":
            return "there is no `self` in kernel code; write `me`"
        if name in lanes.__all__:
            return f"{name} is not defined; add `from fastrl.lanes import {name}`"
        return f"{name} is not defined. If it is a parameter, or something that the class declares, write me.{name}"

    def _attribute(self, name: str, owner: ir.Var, attribute: str) -> object:
        if owner.name in self.constants:  # a module, a class or a global object of settings
            return self._folded(name, getattr, self.constants[owner.name], attribute)
        if owner.name in self.placeholders:
            found = self._learn(name, lambda: getattr(self.placeholders[owner.name], attribute))
            if isinstance(found, _SETTLED) and name in self.constants:
                return self._constant(name, found)
        return self._site(get_attribute, owner, attribute)

    def _operation(self, name: str, function: Callable[..., object], *operands: ir.Var) -> object:
        known = self.constants | self.placeholders if function in (operator.is_, operator.is_not) else self.constants
        if all(operand.name in known for operand in operands):
            return self._folded(name, function, *(known[operand.name] for operand in operands))
        return self._site(invoke, function, *operands)

    def _folded(self, name: str, function: Callable[..., object], *operands: object) -> object:
        try:
            value = plain(function(*operands))
        except SLIPS as error:
            raise mistake(self.loc, error) from None
        return self._constant(name, value)

    def _learn(self, name: str, find: Callable[[], object]) -> object:
        """Note a value, if its variable keeps it. Any mistake in it comes up again when it is typed."""
        try:
            found = find()
        except KernelError, AttributeError:
            return RUN_TIME
        if self.definitions[name] == 1 and isinstance(found, _SETTLED):
            self.constants[name] = found
        elif self.definitions[name] == 1 and isinstance(found, Symbolic):
            self.placeholders[name] = found
        return found

    def _constant(self, name: str, value: object) -> object:
        if isinstance(value, slice):
            if value != slice(None):
                raise mistake(self.loc, "a row has no parts. Mask it, as in where(row.index < k, row, 0)")
            value = ...
        if self.definitions[name] == 1:
            self.constants[name] = value
        return ir.Const(value, self.loc)

    def _site(self, function: Callable[..., object], *operands: object, keywords: tuple[str, ...] = ()) -> ir.Expr:
        known = [self.constants.get(x.name, RUN_TIME) if isinstance(x, ir.Var) else x for x in operands]
        status = overflow_status(self.function.func_id.code, self.loc.line) if self.is_checked else 0
        unknown = [x for x, constant in zip(operands, known, strict=True) if constant is RUN_TIME]
        return ir.Expr(
            "site", self.loc, site=Site(function, known, keywords, status, checked_component()), args=unknown
        )

    def _assign(self, value: object) -> ir.Assign:
        return ir.Assign(value, self.block.scope.redefine("$site", self.loc), self.loc)


def _own(value: object) -> object:
    """Numba renames an expression's variables in place, and the function as written serves again."""
    return ir.Expr(value.op, value.loc, **value._kws) if isinstance(value, ir.Expr) else value
