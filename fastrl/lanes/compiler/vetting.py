"""Refusing code that would compile and yet not do what it seems to."""

from functools import cached_property

from numba.core import analysis, ir
from numba.core.controlflow import CFGraph

from fastrl.lanes.across import anyof
from fastrl.lanes.compiler.fragments import Record
from fastrl.lanes.compiler.meanings import invoke
from fastrl.lanes.compiler.mistakes import UNSET_ADVICE, mistake
from fastrl.lanes.compiler.sites import RUN_TIME, Line, Site, operation_of, read_by
from fastrl.lanes.effects import JOINT_DRAW
from fastrl.lanes.rows import Mapped
from fastrl.lanes.symbolic import Symbolic, flatten
from fastrl.lanes.tables import views_in
from fastrl.lanes.values import Lanes


def vet(blocks: dict[int, ir.Block], record: Record) -> None:
    """They are in SSA form."""
    function = _Typed(blocks, record)
    function.refuse_draws_that_depend_on_neighbours()
    function.refuse_rows_that_outlive_their_tables()
    function.refuse_counting_twice()


def refuse_unset_variables(written: dict[int, ir.Block], pruned: dict[int, ir.Block]) -> None:
    """Numba would read such a variable as 0. The paths are those that remain once constants are settled."""
    uses = analysis.compute_use_defs(written)
    pending = [(min(written), name) for names in uses.usemap.values() for name in names if not name.startswith("$")]
    unset = set(pending)  # each a block, and a variable that may have no value on entry to it
    for label, name in pending:
        if name in uses.usemap[label]:
            line = next(line for line in written[label].body if name in {x.name for x in line.list_vars()})
            raise mistake(line.loc, f"{name} may have no value here; {UNSET_ADVICE}")
        if name not in uses.defmap[label]:
            following = {(target, name) for target in pruned[label].terminator.get_targets()} - unset
            pending += sorted(following)
            unset |= following


class _Typed:
    def __init__(self, blocks: dict[int, ir.Block], record: Record) -> None:
        self.blocks, self.values, self.effects = blocks, record.values, record.effects
        self.sites = [(label, x) for label, block in blocks.items() for x in block.body if operation_of(x) == "site"]

    @cached_property
    def graph(self) -> CFGraph:
        return analysis.compute_cfg_from_blocks(self.blocks)

    def refuse_draws_that_depend_on_neighbours(self) -> None:
        draws = [(label, line) for label, line in self.sites if JOINT_DRAW in self.effects[line.target.name]]
        steered = self._steered_by_anyof() if draws and any(_calls_anyof(line) for _, line in self.sites) else ()
        for line in (line for label, line in draws if label in steered):
            raise mistake(
                line.loc,
                "whether this draws from me.random depends on anyof, and so on the other trials. Draw before "
                "the `if` and choose with where, or declare `retry = Stream()` and use me.retry.only(wanted)",
            )

    def refuse_rows_that_outlive_their_tables(self) -> None:
        sources = {name: paths for name, value in self.values.items() if (paths := _tables_behind(value))}
        if not sources:
            return
        blocks = _without_phis(self.blocks)
        uses = analysis.compute_use_defs(blocks)
        live_on_entry = analysis.compute_live_map(self.graph, blocks, uses.usemap, uses.defmap)
        for label, block in blocks.items():
            live = {name for following, _ in self.graph.successors(label) for name in live_on_entry[following]}
            for line in reversed(block.body):
                live -= {line.target.name} if isinstance(line, ir.Assign) else set()
                for name in sorted(live & sources.keys()) if operation_of(line) == "site" else ():
                    for *_, table in sources[name] & self.effects[line.target.name]:
                        row = "a row" if name.startswith("$") else name.split(".")[0]
                        raise mistake(
                            line.loc,
                            f"this changes {table}, but {row} is worked out from {table} only when it is used, which "
                            'is later. Use it first, or keep it in a table: declare `kept = Table("actions")` and set '
                            "me.kept",
                        )
                live |= {variable.name for variable in read_by(line)}

    def refuse_counting_twice(self) -> None:
        calls: list[tuple[int, Line, tuple[object, ...]]] = []
        for label, line in self.sites:
            site, operands = line.value.site, [x.name for x in line.value.args]
            is_call = site.function is invoke and site.known[0] is RUN_TIME and len(operands) > 1
            # A class with this attribute is not to be called twice with the same arguments.
            if is_call and (advice := getattr(type(callee := self.values.get(operands[0])), "advice_on_repeats", "")):
                calls.append((label, line, (advice, flatten(callee, []), *operands[1:])))
        dominators = self.graph.dominators() if len(calls) > 1 else {}
        for label, line, call in calls if dominators else ():
            if any(other is not line and call == same and at in dominators[label] for at, other, same in calls):
                raise mistake(line.loc, str(call[0]))

    def _steered_by_anyof(self) -> set[int]:
        """The blocks that run, or not, according to what `anyof` found."""
        steered: set[int] = set()
        tainted: set[str] = set()
        joins, known = self.graph.post_dominators(), -1
        while known < (known := len(steered) + len(tainted)):
            for label, block in self.blocks.items():
                for line in block.find_insts(ir.Assign):
                    depends = label in steered or _calls_anyof(line) or any(x.name in tainted for x in read_by(line))
                    if depends and _is_shared(self.values.get(line.target.name)):
                        tainted.add(line.target.name)
                if isinstance(block.terminator, ir.Branch) and block.terminator.cond.name in tainted:
                    reached = [label]
                    for source in reached:
                        targets = set(self.blocks[source].terminator.get_targets()) - (joins[label] - {label})
                        steered |= targets
                        reached += targets.difference(reached)
        return steered


def _calls_anyof(line: Line) -> bool:
    site: Site | None = line.value.site if operation_of(line) == "site" else None
    return site is not None and site.function is invoke and site.known[0] is anyof


def _is_shared(value: object) -> bool:
    """By all the lanes."""
    return not value.vector if isinstance(value, Lanes) else not isinstance(value, Symbolic)


def _tables_behind(value: object) -> set[tuple[str, ...]]:
    rows = value if isinstance(value, tuple) else [value]
    return {view.path for row in rows if type(row) is Mapped for view, _ in views_in(row)}


def _without_phis(blocks: dict[int, ir.Block]) -> dict[int, ir.Block]:
    """Each is a copy at the end of the block that its value comes from."""
    copies = {label: block.copy() for label, block in blocks.items()}
    for label, block in blocks.items():
        for line in (line for line in block.body if operation_of(line) == "phi"):
            copies[label].remove(line)
            for source, value in zip(line.value.incoming_blocks, line.value.incoming_values, strict=True):
                copies[source].insert_before_terminator(ir.Assign(value, line.target, line.loc))
    return copies
