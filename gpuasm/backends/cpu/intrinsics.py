"""The machine operations that Numba lacks: bare pointers, atomics, prefetches and selects."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _pointer_type(typ: Any) -> Any:
    if isinstance(typ, types.Array):
        return types.CPointer(typ.dtype)
    if isinstance(typ, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_pointer_type(member) for member in typ], typ.instance_class)
    return typ


@intrinsic
def pointers(typing: Any, arrays: Any) -> Any:
    """A contiguous array, or a named tuple of them, as bare pointers.

    Unlike arrays these count no references, which threads would fight over, and test no index for a sign.
    """

    def convert(context: Any, builder: Any, typ: Any, value: Any) -> Any:
        if isinstance(typ, types.Array):
            return context.make_array(typ)(context, builder, value).data
        if isinstance(typ, types.BaseNamedTuple):
            members = zip(typ, cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(builder, _pointer_type(typ), [convert(context, builder, *m) for m in members])
        return value

    return _pointer_type(arrays)(arrays), lambda context, builder, _, values: convert(context, builder, arrays, *values)


def _atomic(operation: str) -> Any:
    @intrinsic
    def atomic(typing: Any, pointer: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.atomic_rmw(operation, builder.gep(values[0], [values[1]]), values[2], "acq_rel")

        return pointer.dtype(pointer, types.int64, pointer.dtype), generate

    return atomic


atomic_add = _atomic("add")
atomic_min = _atomic("min")
atomic_max = _atomic("max")


@intrinsic
def atomic_load(typing: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_value_type(pointer.dtype)
        return builder.load_atomic(builder.gep(values[0], [values[1]]), "acquire", element.width // 8, typ=element)

    return pointer.dtype(pointer, types.int64), generate


@intrinsic
def compare_and_swap(typing: Any, pointer: Any, index: Any, expected: Any, value: Any) -> Any:
    """Store `value` if `expected` is there, and return what was there."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(builder.gep(values[0], [values[1]]), values[2], values[3], "acq_rel", "acquire")
        return builder.extract_value(outcome, 0)

    return pointer.dtype(pointer, types.int64, pointer.dtype, pointer.dtype), generate


@intrinsic
def prefetch(typing: Any, pointer: Any, index: Any) -> Any:
    """Start loading an element. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(values[0], [values[1]]), cgutils.voidptr_t)
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(pointer, types.int64), generate


@intrinsic
def keep_rolled(typing: Any) -> Any:
    """Stops LLVM from unrolling the loop around it. Rows are short, and each extra exit is a mispredicted branch."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        marker = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), "llvm.sideeffect")
        builder.call(marker, [], attrs=("convergent",))

    return types.void(), generate


@intrinsic
def choose(typing: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second` without a branch, for conditions that no predictor can learn."""
    common = typing.unify_types(first, second)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return common(types.boolean, common, common), generate


@intrinsic
def advance(typing: Any, pointer: Any, count: Any) -> Any:
    """`pointer + count`, as in C."""
    return pointer(pointer, types.int64), lambda context, builder, _, values: builder.gep(values[0], [values[1]])
