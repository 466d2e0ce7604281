"""A pass over each typed function, which refuses code that would compile and yet not do what it seems to."""

from typing import Any

from numba.core import analysis, ir, types
from numba.core.compiler_machinery import AnalysisPass, register_pass

from fastrl.lanes.across import anyof
from fastrl.lanes.compiler.marshal import SymbolicType, placeholder
from fastrl.lanes.compiler.meanings import invoke
from fastrl.lanes.compiler.mistakes import UNSET_ADVICE, mistake
from fastrl.lanes.compiler.sites import Site
from fastrl.lanes.effects import JOINT_DRAW
from fastrl.lanes.rows import Mapped
from fastrl.lanes.tables import views_in


@register_pass(mutates_CFG=False, analysis_only=True)
class Vet(AnalysisPass):
    _name = "fastrl_vet"

    def __init__(self) -> None:
        AnalysisPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        function = _Typed(state.func_ir.blocks, state.typemap)
        function.refuse_draws_that_depend_on_neighbours()
        function.refuse_rows_that_outlive_their_tables()
        function.refuse_counting_twice()
        return False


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
    def __init__(self, blocks: dict[int, ir.Block], typemap: dict[str, Any]) -> None:
        self.blocks, self.types, self.graph = blocks, typemap, analysis.compute_cfg_from_blocks(blocks)

    def refuse_draws_that_depend_on_neighbours(self) -> None:
        for label in self._steered_by_anyof():
            for line in self.blocks[label].body:
                if (site := self._site(line)) and JOINT_DRAW in site.effects:
                    raise mistake(
                        line.loc,
                        "whether this draws from me.random depends on anyof, and so on the other trials. Draw before "
                        "the `if` and choose with where, or declare `retry = Stream()` and use me.retry.only(wanted)",
                    )

    def refuse_rows_that_outlive_their_tables(self) -> None:
        if not any("Mapped" in kind.name for kind in self.types.values()):
            return
        uses = analysis.compute_use_defs(self.blocks)
        live_on_entry = analysis.compute_live_map(self.graph, self.blocks, uses.usemap, uses.defmap)
        for label, block in self.blocks.items():
            live = {name for following, _ in self.graph.successors(label) for name in live_on_entry[following]}
            for line in reversed(block.body):
                assigned = {line.target.name} if isinstance(line, ir.Assign) else set()
                live -= assigned
                if site := self._site(line):
                    for name in sorted(live):
                        self._refuse_if_stale(name, site)
                live |= {variable.name for variable in line.list_vars()} - assigned

    def refuse_counting_twice(self) -> None:
        calls = [
            (label, line, (self.types[line.value.args[0].name], *(x.name for x in line.value.args[1:])))
            for label, block in self.blocks.items()
            for line in block.body
            if (site := self._site(line)) and site.function is invoke and len(line.value.args) > 1
            if _advice_on_repeats(self.types[line.value.args[0].name])
        ]
        dominators = self.graph.dominators() if len(calls) > 1 else {}
        for label, line, call in calls if dominators else ():
            if any(other is not line and call == same and at in dominators[label] for at, other, same in calls):
                raise mistake(line.loc, _advice_on_repeats(call[0]))

    def _refuse_if_stale(self, name: str, site: Site) -> None:
        kinds = self.types[name] if isinstance(self.types[name], types.BaseTuple) else [self.types[name]]
        rows = (placeholder(kind) for kind in kinds if isinstance(kind, SymbolicType) and kind.form.kind is Mapped)
        for path in {view.path for row in rows for view, _ in views_in(row)} & site.effects:
            row = "a row" if name.startswith("$") else name.split(".")[0]
            raise mistake(
                site.place,
                f"this changes {path[-1]}, but {row} is worked out from {path[-1]} only when it is used, which is "
                f'later. Use it first, or keep it in a table: declare `kept = Table("actions")` and set me.kept',
            )

    def _steered_by_anyof(self) -> set[int]:
        """The blocks that run, or not, according to what `anyof` found."""
        steered: set[int] = set()
        tainted: set[str] = set()
        joins, known = self.graph.post_dominators(), -1
        while known < (known := len(steered) + len(tainted)):
            for label, block in self.blocks.items():
                for line in block.find_insts(ir.Assign):
                    site, names = self._site(line), {variable.name for variable in line.list_vars()}
                    is_shared = not isinstance(self.types[line.target.name], SymbolicType)
                    if is_shared and (label in steered or names & tainted or (site and _calls_anyof(site))):
                        tainted.add(line.target.name)
                if isinstance(block.terminator, ir.Branch) and block.terminator.cond.name in tainted:
                    reached = [label]
                    for source in reached:
                        targets = set(self.blocks[source].terminator.get_targets()) - (joins[label] - {label})
                        steered |= targets
                        reached += targets.difference(reached)
        return steered

    def _site(self, line: Any) -> Site | None:
        is_call = isinstance(line, ir.Assign) and isinstance(line.value, ir.Expr) and line.value.op == "call"
        return callee if is_call and isinstance(callee := self.types[line.value.func.name], Site) else None


def _calls_anyof(site: Site) -> bool:
    return site.function is invoke and site.known[0] is anyof


def _advice_on_repeats(callee: Any) -> str:
    """A class with this attribute is not to be called twice with the same arguments."""
    return getattr(callee.form.kind, "advice_on_repeats", "") if isinstance(callee, SymbolicType) else ""
