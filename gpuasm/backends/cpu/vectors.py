"""Vector operations on short rows, which beat a hash table there. LLVM maps them to whatever the CPU has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

SHORT_ROW = 8


def _load(builder: Any, pointer: Any, element: Any) -> Any:
    vector = ir.VectorType(element, SHORT_ROW)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), typ=vector, align=4)


def _repeat(builder: Any, value: Any) -> Any:
    zeros = ir.Constant(ir.VectorType(value.type, SHORT_ROW), None)
    return builder.shuffle_vector(builder.insert_element(zeros, value, value.type(0)), zeros, zeros)


def _equal(builder: Any, keys: Any, key: Any) -> Any:
    return builder.icmp_signed("==", _load(builder, keys, key.type), _repeat(builder, key))


@intrinsic
def positions_of(typing: Any, keys: Any, key: Any) -> Any:
    """A bit for each of the first `SHORT_ROW` int32 keys that equals `key`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(_equal(builder, *values), ir.IntType(SHORT_ROW)), ir.IntType(64))

    return types.int64(keys, types.int32), generate


@intrinsic
def weight_of(typing: Any, keys: Any, key: Any, weights: Any, count: Any) -> Any:
    """The sum of those among the first `count` weights whose key is `key`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element, limit = context.get_value_type(weights.dtype), _repeat(builder, values[3])
        in_row = builder.icmp_signed("<", ir.Constant(limit.type, list(range(SHORT_ROW))), limit)
        loaded = _load(builder, values[2], element)
        chosen = builder.select(builder.and_(in_row, _equal(builder, *values[:2])), loaded, loaded.type(None))
        name = f"llvm.vector.reduce.add.v{SHORT_ROW}i{element.width}"
        add_up = cgutils.get_or_insert_function(builder.module, ir.FunctionType(element, [loaded.type]), name)
        return builder.call(add_up, [chosen])

    return weights.dtype(keys, types.int32, weights, types.int32), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(*values, cgutils.true_bit)
