"""Lets a user's formula call `math`, `min` and `max` on terms.

The `math` module insists on floats. So a formula runs as a copy of itself in which each name that leads
to `math` finds a stand-in. The user's function and module are never changed.
"""

import builtins
import math
from functools import partial, reduce
from types import BuiltinFunctionType, CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from .terms import Term, apply, where


def call_with_stand_ins(function: FunctionType, /, *arguments: Any, **named: Any) -> Any:
    closure = tuple(CellType(_stand_in(cell.cell_contents)) for cell in function.__closure__ or ())
    defaults = tuple(map(_stand_in, function.__defaults__ or ()))
    copy = FunctionType(function.__code__, _Globals(function.__globals__), function.__name__, defaults, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy(*arguments, **{name: _stand_in(value) for name, value in named.items()})


class _Globals(dict[str, Any]):
    def __init__(self, original: dict[str, Any]) -> None:
        super().__init__(__builtins__=_BUILTINS)
        self.original = original

    def __missing__(self, name: str) -> Any:
        return _stand_in(self.original[name])


def _stand_in(value: Any) -> Any:
    if value is math:
        return _MATH
    if isinstance(value, BuiltinFunctionType) and value.__module__ == "math":
        return getattr(_MATH, value.__name__)
    return partial(call_with_stand_ins, value) if isinstance(value, FunctionType) else value


def _math_function(function: Any, /, *arguments: Any, **named: Any) -> Any:
    name = function.__name__
    if not any(isinstance(argument, Term) for argument in arguments):
        return function(*arguments, **named)
    if name == "log" and len(arguments) == 2:
        return np.log(arguments[0]) / np.log(arguments[1])
    if name == "hypot":
        return reduce(np.hypot, arguments, 0.0)
    if name == "remainder":
        return _nearest_remainder(*arguments)
    return apply("power" if name == "pow" else name, *arguments)


def _nearest_remainder(x: Any, y: Any) -> Any:
    """`math.remainder` measures from the nearest multiple, the even one in a tie. NumPy's is `%`."""
    quotient = x // y
    rest = x - y * quotient
    twice, whole = abs(2 * rest), abs(y)
    return where((twice > whole) | ((twice == whole) & (quotient % 2 == 1)), rest - y, rest)


def _extreme(builtin: Any, pairwise: Any, /, *arguments: Any, **named: Any) -> Any:
    """`min` or `max` without the branches that the built-in would cost."""
    if len(arguments) > 1 and not named and any(isinstance(argument, Term) for argument in arguments):
        return reduce(pairwise, arguments)
    return builtin(*arguments, **named)


_MATH = SimpleNamespace(
    **{
        name: partial(_math_function, value) if isinstance(value, BuiltinFunctionType) else value
        for name, value in vars(math).items()
    }
)
_BUILTINS = vars(builtins) | {
    "min": partial(_extreme, min, np.minimum),
    "max": partial(_extreme, max, np.maximum),
    "__import__": lambda *arguments, **named: _stand_in(__import__(*arguments, **named)),
}
