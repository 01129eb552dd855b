"""Teach numba the functions that kernels call. Importing this loads numba.

Left to itself, numba optimises each such function and makes machine code for it, then does both
again in every caller. Here a callee stays in LLVM's IR until its entry point has linked it in.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import cgutils, compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.datamodel.manager import DataModelManager
from numba.core.datamodel.models import TupleModel
from numba.core.registry import cpu_target
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import lower_builtin, lower_getattr_generic, type_callable

# These passes look for closures, `with`, literals and array expressions. Kernels have none.
_IDLE_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "nopython_rewrites",
}


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [each for each in manager.passes if each[0].name() not in _IDLE_PASSES]
        manager.finalize()
        return [manager]


class _CompactLibrary(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            function.attributes.add("optsize")
        super().add_ir_module(module)


class CompactPipeline(Pipeline):
    """Optimise for size: it unrolls and vectorises few of the loops that are not `hot`."""

    def define_pipelines(self) -> list[Any]:
        self.state.library = _CompactLibrary(self.state.targetctx.codegen(), "compact")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


# If numba renames the steps that these two skip, those merely run again.
class _LinkedLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _finalize_final_module(self) -> None:
        self._finalized = True


class _UnoptimisedLibrary(_LinkedLibrary):
    def _optimize_final_module(self) -> None:
        pass


class _WholeTuple(TupleModel):  # type: ignore[misc]
    """A tuple as one argument. Flattened, the engine's make hundreds at every call."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


@cache
def _callee_context() -> Any:
    """A copy of numba's, so that other code in the process is compiled as ever."""
    usual = cpu_target.target_context
    models = DataModelManager().chain(usual.data_model_manager)
    models.register(types.NamedTuple, _WholeTuple)
    return usual.subtarget(data_model_manager=models)


def register_callee(
    function: Callable[..., Any], source: Callable[[], Callable[..., Any]], mark: str
) -> None:
    """Let compiled code call `function`, with arguments by position, and run `source()` for it."""

    @cache
    def compiled(arguments: tuple[Any, ...]) -> tuple[Any, Any, Any]:
        flags, context = compiler.Flags(), _callee_context()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model = False, "numpy"
        flags.forceinline = mark in ("inlined", "hot")
        kind = _LinkedLibrary if mark in ("hot", "outlined") else _UnoptimisedLibrary
        library = kind(context.codegen(), function.__name__)
        code = compiler.compile_extra(
            cpu_target.typing_context,
            context,
            source(),
            arguments,
            None,
            flags,
            {},
            library,
            Pipeline,
        )
        return code.signature, code.fndesc, library

    @infer_global(function)
    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], _: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments)))[0]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, description, library = compiled(signature.args)
        context.add_linking_libs([library])
        return _callee_context().call_internal(builder, description, signature, values)

    lower_builtin(function, types.VarArg(types.Any))(emit)


def register_call_by_address(call: Callable[..., Any]) -> None:
    """In compiled code, let `call(address, arguments)` run an entry point that returns nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, convention = tuple(signature.args[1]), cpu_target.target_context.call_conv
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        code, arguments = (
            builder.inttoptr(values[0], pointer),
            cgutils.unpack_tuple(builder, values[1]),
        )
        status, _ = convention.call_function(builder, code, types.none, kinds, arguments)
        with builder.if_then(status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    type_callable(call)(lambda _: lambda handle, arguments: types.none)
    lower_builtin(call, types.Any, types.Any)(emit)


def register_references(by_reference: Callable[..., Any]) -> None:
    """In compiled code, let `by_reference(named tuple)` give an address with its attributes."""

    @infer_getattr
    class Attributes(AttributeTemplate):  # type: ignore[misc]
        key = types.CPointer

        def generic_resolve(self, reference: Any, name: str) -> Any:
            fields = getattr(reference.dtype, "fields", ())
            return reference.dtype[fields.index(name)] if name in fields else None

    def store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.get_value_as_data(builder, signature.args[0], values[0])
        return cgutils.alloca_once_value(builder, data)

    def load(context: Any, builder: Any, reference: Any, address: Any, name: str) -> Any:
        place = reference.dtype.fields.index(name)
        field = cgutils.gep_inbounds(builder, address, 0, place)
        return context.unpack_value(builder, reference.dtype[place], field)

    type_callable(by_reference)(lambda _: lambda value: types.CPointer(value))
    lower_builtin(by_reference, types.BaseNamedTuple)(store)
    lower_getattr_generic(types.CPointer)(load)


# For the cache's key.
CODE = register_callee.__code__, register_call_by_address.__code__, register_references.__code__
