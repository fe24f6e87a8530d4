"""Vectors of floats, as wide as the CPU's own, and raw pointers for numba.

The rows of these networks are a few vectors long. On such rows the compiler's own vectoriser spends
its time in prologues and remainders, so the kernels name their vectors. LLVM maps them to any CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# The features that numba compiles for are part of its cache's key, so no cached kernel meets another layout.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES.split(",") else 8
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_vector = _VectorType()
_pointer = types.CPointer(types.float32)


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of an LLVM builder and its operands callable from kernels."""

    def declare(emit: Callable[..., Any]) -> Any:
        def stub(*_: Any) -> Any:
            raise TypeError(f"{emit.__name__} can be called from kernels only")

        typers = {1: lambda a: signature, 2: lambda a, b: signature, 3: lambda a, b, c: signature}
        type_callable(stub)(lambda _: typers[len(signature.args)])
        lower_builtin(stub, *signature.args)(lambda _, builder, __, operands: emit(builder, *operands))
        return stub

    return declare


def _call(builder: Any, name: str, result: Any, *operands: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands, **options)


def _address(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _FLOATS.as_pointer())


@intrinsic
def start(_: Any, array: Any) -> Any:
    """A pointer to the first value of a contiguous float32 array."""

    def emit(context: Any, builder: Any, _: Any, operands: Any) -> Any:
        return context.make_array(array)(context, builder, operands[0]).data

    return (_pointer(array), emit) if array.dtype == types.float32 and array.layout == "C" else None


def header_reader(record: Any) -> Any:
    """An instruction that reads the memory at a pointer as a numba record."""
    return _instruction(record(_pointer))(
        lambda builder, pointer: builder.bitcast(
            pointer, ir.ArrayType(ir.IntType(8), record.size).as_pointer()
        )
    )


@_instruction(_pointer(_pointer, types.int64))
def shift(builder: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count])


@_instruction(types.int64(types.int64))
def next_vector(builder: Any, index: Any) -> Any:
    """index + LANES, hidden from the compiler, which would unroll a short loop at a loss."""
    kind = ir.FunctionType(index.type, [index.type])
    return builder.asm(kind, "", "=r,0", [builder.add(index, index.type(LANES))], False)


@_instruction(_vector(_pointer, types.int64))
def load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(_address(builder, pointer, index), align=4)


@_instruction(types.none(_pointer, types.int64, _vector))
def store(builder: Any, pointer: Any, index: Any, vector: Any) -> Any:
    builder.store(vector, _address(builder, pointer, index), align=4)
    return ir.Constant(ir.IntType(8).as_pointer(), None)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


@_instruction(_vector(types.float32))
def spread(builder: Any, value: Any) -> Any:
    """The value in every lane."""
    return _spread(builder, value)


@_instruction(_vector(_vector, _vector, _vector))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, a, b, c)


@_instruction(types.float32(_vector))
def total(builder: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    return _call(builder, name, ir.FloatType(), ir.FloatType()(-0.0), vector, fastmath=("reassoc",))


@_instruction(_vector(_vector, _vector, _vector))
def by_sign(builder: Any, test: Any, negative: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", test, ir.Constant(_FLOATS, None)), negative, otherwise)


@_instruction(_vector(_vector, _vector))
def where_present(builder: Any, test: Any, vector: Any) -> Any:
    """The vector, with 0 in each lane where `test` is NaN."""
    return builder.select(builder.fcmp_ordered("==", test, test), vector, ir.Constant(_FLOATS, None))


@_instruction(types.int64(_vector))
def nonzero_lanes(builder: Any, vector: Any) -> Any:
    """A bit for each lane that is not zero."""
    mask = builder.fcmp_ordered("!=", vector, ir.Constant(_FLOATS, None))
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))


def _constant(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _decay(builder: Any, net: Any, limit: float, offset: float) -> Any:
    """exp(-net) + offset, with net held within +-limit."""

    def fused(a: Any, b: Any, c: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, a, b, c)

    for test, bound in ((">", _constant(limit)), ("<", _constant(-limit))):
        net = builder.select(builder.fcmp_ordered(test, net, bound), bound, net)
    # exp(-net) = 2**whole * exp(rest). Adding 1.5 * 2**23 rounds to a whole number in the low bits.
    rounder = _constant(1.5 * 2**23 + 127)
    shifted = fused(net, _constant(-1.4426950408889634), rounder)
    rest = fused(builder.fsub(shifted, rounder), _constant(-0.6931471805599453), builder.fneg(net))
    series = _constant(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = fused(series, rest, _constant(coefficient))
    power = builder.bitcast(
        builder.shl(builder.bitcast(shifted, _INTEGERS), _constant(23, _INTEGERS)), _FLOATS
    )
    return fused(series, power, _constant(offset))


@_instruction(_vector(_vector))
def sigmoid(builder: Any, net: Any) -> Any:
    """1 / (1 + exp(-net)) to float32 precision, with net held within +-30. NaN stays NaN."""
    return builder.fdiv(_constant(1.0), _decay(builder, net, 30.0, 1.0))


@_instruction(_vector(_vector))
def exponential(builder: Any, power: Any) -> Any:
    """exp(power) to float32 precision, with power held within +-80. NaN stays NaN."""
    return _decay(builder, builder.fneg(power), 80.0, 0.0)


def _arithmetic(function: Any, name: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _vector if a == b == _vector else None)
    lower_builtin(function, _vector, _vector)(
        lambda _, builder, __, operands: getattr(builder, name)(*operands)
    )


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
