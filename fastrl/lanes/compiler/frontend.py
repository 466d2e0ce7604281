"""Numba's part: from a Python function on a frame, and all that it calls, to one unoptimised LLVM module."""

import gc
import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from types import FunctionType
from typing import NamedTuple, cast

from llvmlite import binding, ir
from numba.core import compiler, errors, typed_passes, typing
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import AnalysisPass, PassManager, register_pass
from numba.core.funcdesc import FunctionDescriptor
from numba.core.ir import FunctionIR
from numba.core.ir_utils import build_definitions
from numba.core.ssa import reconstruct_ssa
from numba.core.types import Type
from numba.core.typing.templates import Signature

from fastrl.lanes.access import POINTER
from fastrl.lanes.compiler.contexts import target_context, typing_context
from fastrl.lanes.compiler.fragments import Fragment, Record, compilation, evaluate, straight_line, with_fragments
from fastrl.lanes.compiler.marshal import pack, placeholder, type_of, undefined, unpack, widened
from fastrl.lanes.compiler.mistakes import mistakes, redeem
from fastrl.lanes.compiler.rewrite import rewritten
from fastrl.lanes.compiler.routines import STATUS, Routine, emit_routine, keep_out_of_line, start_of
from fastrl.lanes.compiler.vetting import vet
from fastrl.lanes.effects import MAY_ABANDON, checked_component, note, noting
from fastrl.lanes.frames import Cursor, Frame
from fastrl.lanes.layout import Layout
from fastrl.lanes.symbolic import Emitter, KernelError, Place, builder, emitting, flatten, out_of_line
from fastrl.lanes.values import Lanes, Value, convert, lift

ENTRY = "kernel"
_I64 = ir.IntType(64)
_OPTIONS = {
    **dict.fromkeys(("no_compile", "no_cpython_wrapper", "no_cfunc_wrapper", "forceinline"), True),
    "nrt": False,
    "error_model": "numpy",
}


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("fastrl")
        for step in (
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.NativeLowering,
            _Describe,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


@register_pass(mutates_CFG=False, analysis_only=True)
class _Describe(AnalysisPass):
    _name = "fastrl_describe"

    def __init__(self) -> None:
        AnalysisPass.__init__(self)

    def run_pass(self, state: compiler.StateDict) -> bool:
        state.cr = _Lowered(state.cr.fndesc, typing.signature(state.return_type, *state.args), state.typemap, set())
        return False


class _Lowered(NamedTuple):
    """A function with branches, which Numba has compiled."""

    description: FunctionDescriptor
    signature: Signature
    typemap: dict[str, Type]
    effects: set[Hashable]


class _Library(JITCodeLibrary):
    """Collects the IR of every function. Numba's own would optimise each and make machine code of it, in vain."""

    def __init__(self) -> None:
        super().__init__(target_context.codegen(), "fastrl")
        self.modules: list[ir.Module] = []

    def add_ir_module(self, module: ir.Module) -> None:
        self.modules.append(module)


class _Compilation:
    root: Frame  # the entry's

    def __init__(self) -> None:
        self.context = target_context
        self.library = _Library()
        self.module, self.fragments = ir.Module(), list[Fragment]()
        self._compiled: dict[tuple[object, ...], Routine | _Lowered | KernelError] = {}
        self._flags = compiler.Flags()
        for option, value in _OPTIONS.items():
            setattr(self._flags, option, value)

    def call[T](self, function: Callable[..., T], /, *arguments: object, **keywords: object) -> T:
        return cast(T, self._call(cast(FunctionType, function), arguments, keywords))

    def _call(self, function: FunctionType, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        arguments = widened(_bind(function, arguments, keywords))
        key = function, flatten(arguments, []), checked_component()
        if key not in self._compiled:
            self._compiled[key] = KernelError(f"{function.__name__} calls itself; write a loop")
            try:
                self._compiled[key] = self._compile(function, cast(tuple[object, ...], undefined(key[1])))
            except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
                self._compiled[key] = redeem(error, Place.of(function))
        if isinstance(compiled := self._compiled[key], KernelError):
            raise compiled
        if isinstance(compiled, Routine):
            return self.call_routine(compiled, arguments)
        try:
            return self._call_lowered(compiled, arguments)
        except KernelError as error:
            raise KernelError(error.reason, Place.of(function)) from None

    def call_routine(self, routine: Routine, arguments: tuple[object, ...]) -> object:
        status, result = routine.call(arguments, self._stop() if MAY_ABANDON in routine.effects else POINTER(None))
        self._pass_on(status, routine.effects)
        return result()

    def _call_lowered(self, lowered: _Lowered, arguments: tuple[object, ...]) -> object:
        emit, stop = builder(), self._stop()
        packed = [pack(self.context, argument) for argument in arguments]
        status, result = self.context.call_internal_no_propagate(emit, lowered.description, lowered.signature, packed)
        with emit.goto_block(status.code.parent):
            emit.position_before(status.code)
            status.code.replace_usage(status.code.args[1], emit.bitcast(stop, status.code.args[1].type))
        self._pass_on(status.code, lowered.effects)
        return unpack(lowered.signature.return_type, result)

    def _stop(self) -> ir.Value:
        caller = builder().function
        stop = self.root._cursor.pointer(("stop",)).address if caller.name == ENTRY else caller.args[1]
        return builder().bitcast(stop, POINTER)

    def _pass_on(self, status: ir.Value, effects: set[Hashable]) -> None:
        note(*effects)
        if MAY_ABANDON in effects:
            emit = builder()
            with emit.if_then(emit.icmp_signed(">", status, STATUS(0)), likely=False):
                if is_entry := emit.function.name == ENTRY:
                    self.root._cursor.view(("abandoned",))[0] = Lanes(status, "int32", None)
                emit.ret(_I64(0) if is_entry else status)

    def _compile(self, function: FunctionType, arguments: tuple[object, ...]) -> Routine | _Lowered:
        record = Record()
        with noting() as effects:
            code = reconstruct_ssa(rewritten(_as_written(function), arguments))
            blocks, lines = code.blocks, straight_line(code.blocks) or []

            def body(*given: object) -> object:
                evaluate(lines[:-1], record.values, record, given)
                return record.values[lines[-1].value.name]

            compiled = emit_routine(self.module, arguments, body) if lines else self._lower(code, arguments, record)
        if function is out_of_line and isinstance(compiled, Routine) and not self.root._cursor.layout.address_space:
            keep_out_of_line(compiled, self.root._cursor.layout)
        vet(blocks, record)
        return compiled._replace(effects=effects)

    def _lower(self, code: FunctionIR, arguments: tuple[object, ...], record: Record) -> _Lowered:
        code.blocks = with_fragments(code.blocks, record)
        code.func_id, code._definitions = code.func_id.derive(), build_definitions(code.blocks)
        types = tuple(map(type_of, arguments))
        lowered = compiler.compile_ir(
            typing_context, self.context, code, types, None, self._flags, {},
            library=self.library, pipeline_class=_Pipeline,
        )  # fmt: skip
        for name in lowered.typemap.keys() - record.values.keys():
            with suppress(KernelError):  # as for a range
                record.values[name] = placeholder(lowered.typemap[name])
        return lowered


@lru_cache(maxsize=512)
def _as_written(function: FunctionType) -> FunctionIR:
    return compiler.run_frontend(function)


def _bind(function: FunctionType, arguments: tuple[object, ...], keywords: dict[str, object]) -> tuple[object, ...]:
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as error:
        reason = f"{function.__name__}({', '.join(signature.parameters)}): {error}"
        raise KernelError(reason, suspect=Place.of(function)) from None
    bound.apply_defaults()
    return tuple(bound.arguments.values())


@contextmanager
def _no_collection() -> Iterator[None]:
    """A compile makes millions of objects that all stay in use, so looking for garbage meanwhile is wasted time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@global_compiler_lock
@_no_collection()
def translate(function: Callable[..., Value], layout: Layout) -> binding.ModuleRef:
    """A module whose one public function gives `function(root frame, budget)`, an integer:

    i64 kernel(ptr header, ptr arena, i64 vector, i64 thread, i64 budget)
    """
    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(_I64, [POINTER, POINTER, _I64, _I64, _I64]), ENTRY)
    header, arena = entry.args[:2]
    number, thread, budget = (Lanes(argument, "int64", None) for argument in entry.args[2:])
    thread = thread if layout.stride > layout.vector.width else lift(0)
    unit = _Compilation()
    tokens = compilation.set(unit), mistakes.set([])
    try:
        with emitting(Emitter(start_of(entry), unit.call)):
            root = Frame(
                Cursor(layout, header, arena, number, thread, thread * layout.vector.width, layout.vector, False), ()
            )
            unit.root = root
            result = convert(unit.call(function, root, budget), "int64")
            builder().ret(result.value)
    finally:
        compilation.reset(tokens[0])
        mistakes.reset(tokens[1])
        for fragment in unit.fragments:
            fragment.release()
    # In the global context, since the garbage collector may free another before its modules, and crash.
    linked = binding.parse_assembly(str(module))
    for callee in (unit.module, *unit.library.modules):
        callee.triple, callee.data_layout = module.triple, module.data_layout
        linked.link_in(binding.parse_assembly(str(callee)))
        for block in (block for each in callee.functions for block in each.blocks):
            block.instructions.clear()  # which frees them now, for less than the garbage collector would take
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.name != ENTRY:
            symbol.linkage = "internal"
    return linked


def optimise(module: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.slp_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
