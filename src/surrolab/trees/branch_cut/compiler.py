"""Options for numba that cut the compile time of the solver's kernels.

Most of that time goes into the size of the generated code. Here a kernel sees each contiguous array as a pointer and a
shape, with `len` and indexing by nonnegative integers only, and LLVM optimizes a helper only after inlining it.
"""

import functools
import gc
import logging
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from surrolab.jit import jit_compile

_NUMBA_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    typed_passes.NopythonTypeInference,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
_LLVM_PASSES = (
    "always_inliner",
    "global_dead_code_eliminate",
    "simplify_cfg",
    "sroa",
    "instruction_combine",
    "jump_threading",
    "simplify_cfg",
    "loop_rotate",
    "instruction_combine",
    "simplify_cfg",
    "global_dead_code_eliminate",
)


class BufferType(types.Type):
    """A C-contiguous array of one or two dimensions. Its integers are read as int64."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        self.item_type = types.int64 if isinstance(dtype, types.Integer) else dtype
        super().__init__(f"Buffer({dtype}, {ndim})")


class _BufferModel(models.PrimitiveModel):
    """One LLVM value, so that passing a buffer takes one instruction: the address, the row count and the row length."""

    def __init__(self, manager: Any, buffer: BufferType) -> None:
        pointer = manager.lookup(buffer.dtype).get_data_type().as_pointer()
        struct = ir.LiteralStructType([pointer, *[cgutils.intp_t] * buffer.ndim])
        super().__init__(manager, buffer, struct)  # type: ignore[no-untyped-call]


def _unbox_buffer(buffer: BufferType, python_array: ir.Value, unboxer: Any) -> NativeValue:
    builder, context = unboxer.builder, unboxer.context
    array = context.make_array(types.Array(buffer.dtype, buffer.ndim, "C"))(context, builder)
    unboxer.pyapi.numba_array_adaptor(python_array, builder.bitcast(array._getpointer(), cgutils.voidptr_t))
    return NativeValue(
        cgutils.make_anonymous_struct(builder, [array.data, *cgutils.unpack_tuple(builder, array.shape)])
    )


def register_typing(function: Callable[..., object], infer_signature: Callable[..., object]) -> None:
    """Register `infer_signature`, which maps argument types to a signature, or to None if it does not apply."""
    template = {"generic": lambda _, argument_types, __: infer_signature(*argument_types)}
    infer_global(function)(type("Template", (AbstractTemplate,), template))


def _infer_item_access(buffer: Any, index: Any, *value: Any) -> object:
    if not isinstance(buffer, BufferType):
        return None
    index = types.intp if buffer.ndim == 1 else types.UniTuple(types.intp, 2)
    return signature(types.none, buffer, index, buffer.dtype) if value else signature(buffer.item_type, buffer, index)


def _emit_item_access(context: Any, builder: ir.IRBuilder, call_signature: Any, values: Sequence[ir.Value]) -> ir.Value:
    buffer, index = call_signature.args[0], values[1]
    if buffer.ndim == 2:
        row_offset = builder.mul(builder.extract_value(index, 0), builder.extract_value(values[0], 2))
        index = builder.add(row_offset, builder.extract_value(index, 1))
    pointer = builder.gep(builder.extract_value(values[0], 0), [index], inbounds=True)
    if len(values) == 2:
        return context.cast(
            builder, context.unpack_value(builder, buffer.dtype, pointer), buffer.dtype, buffer.item_type
        )
    context.pack_value(builder, buffer.dtype, values[2], pointer)
    return context.get_dummy_value()


register_model(BufferType)(_BufferModel)
unbox(BufferType)(_unbox_buffer)
register_typing(len, lambda buffer: signature(types.intp, buffer) if isinstance(buffer, BufferType) else None)
register_typing(operator.getitem, _infer_item_access)
register_typing(operator.setitem, _infer_item_access)
lower_builtin(len, BufferType)(lambda context, builder, _, values: builder.extract_value(values[0], 1))
lower_builtin(operator.getitem, BufferType, types.Any)(_emit_item_access)
lower_builtin(operator.setitem, BufferType, types.Any, types.Any)(_emit_item_access)


def _replace_arrays(argument_type: Any) -> Any:
    if isinstance(argument_type, types.NamedTuple | types.NamedUniTuple):
        return types.NamedTuple(list(map(_replace_arrays, argument_type.types)), argument_type.instance_class)
    if isinstance(argument_type, types.Array) and argument_type.layout == "C":
        return BufferType(argument_type.dtype, argument_type.ndim)
    return argument_type


class _KernelLibrary(JITCodeLibrary):
    """Runs a few LLVM passes instead of three full pipelines. The kernels are vectorized explicitly."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "internal"
            elif function.name.startswith("_ZN7cpython"):  # The wrapper that unboxes the arguments.
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        passes: Any = binding.ModulePassManager()
        for name in _LLVM_PASSES:
            getattr(passes, f"add_{name}_pass")()
        passes.run(self._final_module, self._codegen._pass_builder())


class _HelperLibrary(_KernelLibrary):
    """Keeps a helper's IR for linking into kernels, and generates no machine code."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (self._shared_module, "linkonce_odr"), (self._final_module, "available_externally"):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger(__name__).warning("Compiling the tree solver. This takes a few seconds, on first use only.")


class _KernelCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        """Return numba's pipeline without the passes for closures, literals, SSA form and reference counts."""
        pipeline = PassManager("kernel")
        for compiler_pass in _NUMBA_PASSES:
            pipeline.add_pass(compiler_pass)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Compile `function` for buffers, and register it for the arrays that the dispatcher checks."""
        _announce_compilation()
        state, was_gc_enabled = self.state, gc.isenabled()
        argument_types, state.args = state.args, tuple(map(_replace_arrays, state.args))
        library_class: Any = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        gc.disable()
        try:
            result = super().compile_extra(function)  # type: ignore[no-untyped-call]
        finally:
            if was_gc_enabled:
                gc.enable()
        return result._replace(signature=result.signature.replace(args=argument_types))


# KERNEL is for a function that Python calls, and HELPER for one that only kernels call. Neither can allocate.
KERNEL: dict[str, object] = {
    "pipeline_class": _KernelCompiler,
    "_nrt": False,
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}
HELPER: dict[str, object] = KERNEL | {"no_cpython_wrapper": True, "forceinline": True, "cache": False}


# numba compiles the built-in `min` and `max` by its full pipeline, once for each pair of types.
@jit_compile(**HELPER)
def select_min[Number: float](first: Number, second: Number) -> Number:
    return second if second < first else first


@jit_compile(**HELPER)
def select_max[Number: float](first: Number, second: Number) -> Number:
    return second if second > first else first
