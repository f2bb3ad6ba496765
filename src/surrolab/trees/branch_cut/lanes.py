"""A SIMD vector type for numba, with one lane per branch-and-bound node of a batch.

An array of shape (n, LANE_COUNT) holds one vector per row. The functions have NumPy bodies, which run when the JIT is
disabled. Each compiles to a portable LLVM vector operation, because LLVM does not reliably vectorize loops over lanes.
Operators are overloaded too: a scalar takes the vector's precision, and mixed precisions promote to float64.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature
from numba.extending import lower_builtin, models, register_model
from numpy.typing import NDArray

from surrolab.core import Bools
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import HELPER, register_typing

LANE_COUNT = 16

type Vector = NDArray[np.floating[Any]]
type Floats32 = NDArray[np.float32]
type Indices = NDArray[np.uint32]  # Unsigned, so that numba omits the wraparound of negative indices.


def allocate_lanes(row_count: int, dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
    """Return a zero array of shape (row_count, LANE_COUNT) that is aligned to a 64-byte cache line."""
    byte_count = row_count * LANE_COUNT * np.dtype(dtype).itemsize
    memory = np.zeros(byte_count + 64, dtype=np.uint8)
    offset = -memory.ctypes.data % 64
    return memory[offset : offset + byte_count].view(dtype).reshape(row_count, LANE_COUNT)


def load_row(array: Vector, row: int) -> Vector:
    return np.array(array[row])


def store_row(array: Vector, row: int, vector: Vector) -> None:
    array[row] = vector


def broadcast32(scalar: float) -> Vector:
    return np.full(LANE_COUNT, scalar, dtype=np.float32)


def broadcast64(scalar: float) -> Vector:
    return np.full(LANE_COUNT, scalar, dtype=np.float64)


def maximum(first: Vector, second: Vector | float) -> Vector:
    return where(first > second, first, second)


def minimum(first: Vector, second: Vector | float) -> Vector:
    return where(first < second, first, second)


def where(mask: Bools, if_true: Vector, if_false: Vector | float) -> Vector:
    return np.where(mask, if_true, if_false)


def count_true(mask: Bools) -> int:
    return int(mask.sum())


class _VectorType(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANE_COUNT))  # type: ignore[no-untyped-call]


register_model(_VectorType)(_VectorModel)
_FLOAT32, _FLOAT64, _MASK = _VectorType(types.float32), _VectorType(types.float64), _VectorType(types.boolean)


def _register_intrinsic(
    function: Callable[..., object], infer_return_type: Callable[..., types.Type], emit_code: Callable[..., ir.Value]
) -> None:
    """Register the typing and the lowering of `function` with numba."""
    is_operator = function.__module__ != __name__

    def infer_signature(*argument_types: types.Type) -> object:
        is_applicable = not is_operator or any(isinstance(value_type, _VectorType) for value_type in argument_types)
        return signature(infer_return_type(*argument_types), *argument_types) if is_applicable else None

    register_typing(function, infer_signature)
    operand_types = [(_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)]
    for argument_types in operand_types if is_operator else [(types.VarArg(types.Any),)]:
        lower_builtin(function, *argument_types)(emit_code)


def _promote_types(*argument_types: types.Type) -> _VectorType:
    return next(vector for vector in (_FLOAT64, _FLOAT32, _MASK) if vector in argument_types)


def _cast_to_vector(
    context: Any, builder: ir.IRBuilder, value: ir.Value, value_type: types.Type, target_type: _VectorType
) -> ir.Value:
    """Return `value`, a scalar or a vector, as a vector of `target_type`."""
    llvm_type = context.get_value_type(target_type)
    if isinstance(value_type, _VectorType):
        return (
            value
            if value_type == target_type
            else (builder.fpext if target_type == _FLOAT64 else builder.fptrunc)(value, llvm_type)
        )
    scalar = context.cast(builder, value, value_type, target_type.element)
    first_lane = builder.insert_element(llvm_type(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))


def _make_elementwise_emitter(instruction: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    def emit_code(context: Any, builder: ir.IRBuilder, call_signature: Any, values: Sequence[ir.Value]) -> ir.Value:
        target_type = _promote_types(*call_signature.args, call_signature.return_type)
        operands = [
            value if value_type == _MASK else _cast_to_vector(context, builder, value, value_type, target_type)
            for value, value_type in zip(values, call_signature.args, strict=True)
        ]
        return instruction(builder, *operands)

    return emit_code


def _emit_row_access(context: Any, builder: ir.IRBuilder, call_signature: Any, values: Sequence[ir.Value]) -> ir.Value:
    """Emit the load of a row of a C-contiguous array, or its store if `values` has a third element."""
    vector_type = _VectorType(call_signature.args[0].dtype)
    row = builder.mul(context.cast(builder, values[1], call_signature.args[1], types.intp), cgutils.intp_t(LANE_COUNT))
    pointer = builder.bitcast(
        builder.gep(builder.extract_value(values[0], 0), [row]), context.get_value_type(vector_type).as_pointer()
    )
    if len(values) == 2:
        return builder.load(pointer, align=4)
    builder.store(_cast_to_vector(context, builder, values[2], call_signature.args[2], vector_type), pointer, align=4)
    return context.get_dummy_value()


def _emit_popcount(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    return builder.zext(builder.ctpop(builder.bitcast(mask, ir.IntType(LANE_COUNT))), ir.IntType(64))


def _make_arithmetic_emitter(name: str) -> Callable[..., ir.Value]:
    return _make_elementwise_emitter(lambda builder, a, b: getattr(builder, f"f{name}")(a, b, flags=["contract"]))


def _make_comparison_emitter(symbol: str) -> Callable[..., ir.Value]:
    return _make_elementwise_emitter(lambda builder, a, b: builder.fcmp_ordered(symbol, a, b))


def _make_extremum_emitter(symbol: str) -> Callable[..., ir.Value]:
    return _make_elementwise_emitter(lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b))


for _name in ("add", "sub", "mul"):
    _register_intrinsic(getattr(operator, _name), _promote_types, _make_arithmetic_emitter(_name))
    _register_intrinsic(getattr(operator, f"i{_name}"), _promote_types, _make_arithmetic_emitter(_name))
_register_intrinsic(operator.truediv, _promote_types, _make_arithmetic_emitter("div"))
for _operator, _symbol in {operator.lt: "<", operator.gt: ">", operator.ge: ">=", operator.eq: "=="}.items():
    _register_intrinsic(_operator, lambda *_: _MASK, _make_comparison_emitter(_symbol))
_register_intrinsic(operator.and_, _promote_types, _make_elementwise_emitter(ir.IRBuilder.and_))
_register_intrinsic(operator.or_, _promote_types, _make_elementwise_emitter(ir.IRBuilder.or_))
_register_intrinsic(load_row, lambda array, _: _VectorType(array.dtype), _emit_row_access)
_register_intrinsic(store_row, lambda *_: types.none, _emit_row_access)
_register_intrinsic(broadcast32, lambda _: _FLOAT32, _make_elementwise_emitter(lambda _, vector: vector))
_register_intrinsic(broadcast64, lambda _: _FLOAT64, _make_elementwise_emitter(lambda _, vector: vector))
_register_intrinsic(maximum, _promote_types, _make_extremum_emitter(">"))
_register_intrinsic(minimum, _promote_types, _make_extremum_emitter("<"))
_register_intrinsic(where, _promote_types, _make_elementwise_emitter(ir.IRBuilder.select))
_register_intrinsic(count_true, lambda _: types.int64, _make_elementwise_emitter(_emit_popcount))


@jit_compile(**HELPER)
def add_to_row(array: Vector, row: int, vector: Vector) -> None:
    store_row(array, row, load_row(array, row) + vector)
