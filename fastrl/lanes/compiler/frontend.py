"""Numba's part: from a Python function on a frame, and all that it calls, to one unoptimised LLVM module."""

import gc
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

from llvmlite import binding, ir
from numba.core import compiler, errors, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target

from fastrl.lanes.access import POINTER
from fastrl.lanes.compiler.marshal import pack, placeholder, type_of, unpack
from fastrl.lanes.compiler.mistakes import mistakes, redeem
from fastrl.lanes.compiler.rewrite import RewriteOperations
from fastrl.lanes.compiler.sites import compilation
from fastrl.lanes.compiler.vetting import Vet
from fastrl.lanes.effects import MAY_ABANDON, checked_component, note, noting
from fastrl.lanes.frames import Cursor, Frame
from fastrl.lanes.layout import Layout
from fastrl.lanes.symbolic import Emitter, KernelError, Place, builder, emitting
from fastrl.lanes.values import Lanes, convert, lift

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
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            RewriteOperations,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            Vet,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class _Library(JITCodeLibrary):
    """Collects the IR of every function. Numba's own would optimise each and make machine code of it, in vain."""

    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "fastrl")
        self.modules: list[ir.Module] = []

    def add_ir_module(self, module: ir.Module) -> None:
        self.modules.append(module)


class _Compilation:
    root: Frame  # the entry's

    def __init__(self) -> None:
        self.context = cpu_target.target_context
        self.library = _Library()
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._flags = compiler.Flags()
        for option, value in _OPTIONS.items():
            setattr(self._flags, option, value)

    def dry_call(self, function: FunctionType, *arguments: Any, **keywords: Any) -> Any:
        returns = self._compile(function, _bind(function, arguments, keywords)).signature.return_type
        try:
            return placeholder(returns)
        except KernelError as error:
            raise KernelError(error.reason, Place.of(function)) from None

    def call(self, function: FunctionType, *arguments: Any, **keywords: Any) -> Any:
        arguments = _bind(function, arguments, keywords)
        with noting() as effects:
            compiled = self._compile(function, arguments)
        packed = [pack(self.context, argument) for argument in arguments]
        emit, caller = builder(), builder().function
        status, result = self.context.call_internal_no_propagate(emit, compiled.fndesc, compiled.signature, packed)
        if MAY_ABANDON in effects:
            is_entry, for_exceptions = caller.name == ENTRY, status.code.args[1]
            with emit.goto_block(status.code.parent):
                emit.position_before(status.code)
                stop = self.root._cursor.pointer(("stop",)).address if is_entry else caller.args[1]
                status.code.replace_usage(for_exceptions, emit.bitcast(stop, for_exceptions.type))
            with emit.if_then(status.is_error, likely=False):
                if is_entry:
                    self.root.abandoned[0] = Lanes(status.code, "int32", None)
                emit.ret(_I64(0) if is_entry else status.code)
        return unpack(compiled.signature.return_type, result)

    def _compile(self, function: FunctionType, arguments: tuple[Any, ...]) -> Any:
        types = tuple(map(type_of, arguments))
        key = function, types, checked_component()
        if key not in self._compiled:
            self._compiled[key] = KernelError(f"{function.__name__} calls itself; write a loop")
            try:
                with noting() as effects:
                    self._compiled[key] = effects, compiler.compile_extra(
                        cpu_target.typing_context, self.context, function, types, None, self._flags, {},
                        self.library, _Pipeline,
                    )  # fmt: skip
            except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
                self._compiled[key] = redeem(error, Place.of(function))
        if isinstance(self._compiled[key], KernelError):
            raise self._compiled[key]
        effects, compiled = self._compiled[key]
        note(*effects)
        return compiled


def _bind(function: FunctionType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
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
def translate(function: Callable[..., Any], layout: Layout) -> binding.ModuleRef:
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
        with emitting(Emitter(ir.IRBuilder(entry.append_basic_block()), unit.call)):
            root = Frame(
                Cursor(layout, header, arena, number, thread, thread * layout.vector.width, layout.vector, False), ()
            )
            unit.root = root
            result = convert(unit.call(function, root, budget), "int64")  # type: ignore[arg-type]
            builder().ret(result.value)
    finally:
        compilation.reset(tokens[0])
        mistakes.reset(tokens[1])
    # In the global context, since the garbage collector may free another before its modules, and crash.
    linked = binding.parse_assembly(str(module))
    for callee in unit.library.modules:
        callee.triple, callee.data_layout = module.triple, module.data_layout
        linked.link_in(binding.parse_assembly(str(callee)))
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
