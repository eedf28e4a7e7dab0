"""How a kernel gets its objective's formula: inlined, or by its address.

The moves take seconds to compile, and a formula alone a twentieth of that. So all but large graphs share one
kernel that calls the formula. It takes the same steps in the same order, and so gives the same labels.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, overload, register_model, unbox

from ...objectives.tracing.formula import Program
from .intrinsics import pointers
from .jit import INLINED, compiled, digest, helper

_DOUBLE = ir.DoubleType()
_SCORE = ir.FunctionType(_DOUBLE, [_DOUBLE] * 4 + [_DOUBLE.as_pointer()])
_SCORE_ARGUMENTS = (*[types.float64] * 4, types.CPointer(types.float64))


class ProgramType(types.Dummy):
    """A type for each formula, so that Numba inlines it and can still cache the kernel."""

    def __init__(self, program: Program) -> None:
        self.program = program
        super().__init__(f"Program{digest(repr(program))}")


register_model(ProgramType)(models.OpaqueModel)


@unbox(ProgramType)
def _unbox_program(typ: Any, value: Any, context: Any) -> Any:
    return NativeValue(context.context.get_dummy_value())


class Called(NamedTuple):
    """Any program, as one type. The fields after the address are `Program`'s."""

    address: int
    tracks_within: bool
    tracks_size: bool
    pruning: int
    n_columns: int
    is_paired: bool
    is_signed: bool


def _traits(program: Program) -> tuple[bool, bool, int, int, bool, bool]:
    tracks = program.tracks_within, program.tracks_size, int(program.pruning)
    return *tracks, program.n_columns, program.is_paired, program.is_signed


@cache
def inlined(program: Program) -> Any:
    """The argument that carries a `ProgramType` into a kernel."""
    return SimpleNamespace(_numba_type_=ProgramType(program))


@cache
def called(program: Program) -> Called:
    argument = inlined(program)
    return Called(compiled(_address, argument._numba_type_.name)(argument), *_traits(program))


def _address(program: Any) -> int:
    return _score_function(program)


def _score(program: Any, within: float, volume: float, size: float, expected: float, constants: Any) -> Any:
    return evaluate(program, within, volume, size, expected, constants)


@intrinsic
def _score_function(typing: Any, program: Any) -> Any:
    """The address of the formula as a C function."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        signature = types.float64(program, *_SCORE_ARGUMENTS)
        score = context.compile_subroutine(builder, _score, signature)
        function = ir.Function(builder.module, _SCORE, "score")
        function.linkage, body = "internal", ir.IRBuilder(function.append_basic_block())
        arguments = context.get_dummy_value(), *function.args
        body.ret(context.call_internal_no_propagate(body, score.fndesc, signature, arguments)[1])
        return builder.ptrtoint(function, ir.IntType(64))

    return types.int64(program), generate


@intrinsic
def _call(typing: Any, address: Any, within: Any, volume: Any, size: Any, expected: Any, constants: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _SCORE.as_pointer()), values[1:])

    return types.float64(types.int64, *_SCORE_ARGUMENTS), generate


def evaluate(program: Any, within: float, volume: float, size: float, expected: float, constants: Any) -> Any:
    """The program's formula. Only kernels call this."""


def traits(program: Any) -> Any:
    """The fields of `Called`, known at compile time if the program is inlined. Only kernels call this."""


@overload(evaluate, jit_options=INLINED, strict=False)
def _evaluate(program: Any, within: Any, volume: Any, size: Any, expected: Any, constants: Any) -> Any:
    if not isinstance(program, ProgramType):
        return lambda program, within, volume, size, expected, constants: _call(
            program.address, within, volume, size, expected, pointers(constants)
        )
    score = helper(program.program.python({}))
    return lambda program, within, volume, size, expected, constants: score(within, volume, size, expected, constants)


@overload(traits, jit_options=INLINED, strict=False)
def _traits_of(program: Any) -> Any:
    if not isinstance(program, ProgramType):
        return lambda program: program
    known = Called(0, *_traits(program.program))
    return lambda program: known
