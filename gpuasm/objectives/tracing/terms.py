"""Records what a Python formula does to its arguments, as a graph of operations named after NumPy's.

The one recording is then run on arrays, run on fractions, or compiled.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

ARGUMENTS = ("within", "volume", "size", "total")
INPUTS = (*ARGUMENTS, "expected")
COMPARISONS = frozenset(["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"])  # each gives 0 or 1
RECORDED = COMPARISONS | {
    *("add", "subtract", "multiply", "divide", "negative", "absolute", "floor", "where"),
    *("sqrt", "log", "exp", "power"),
}
MAX_BRANCHES = 64
ONE_CLUSTER = "a formula scores one cluster from its totals, and gpuasm adds up the clusters"

_serial_numbers = itertools.count()
_decide: ContextVar[Callable[[Term], bool]] = ContextVar("decide")


class FormulaError(TypeError, ValueError):
    """An objective's formula does something that the backends cannot compile."""


def refuse(operation: str) -> NoReturn:
    raise FormulaError(
        f"cannot compile {operation} in an objective. A formula may use arithmetic, **, comparisons, if, "
        "abs, min, max, floor, ceil, sqrt, log, exp and tanh"
    )


def _refusing(operation: str) -> Any:
    return lambda *_: refuse(operation)


class Term(NDArrayOperatorsMixin):
    """Stands in for a number while a formula runs. An operand is another term or a plain float."""

    def __init__(self, operation: str, *operands: Any) -> None:
        self.operation = operation
        self.operands = operands
        self.serial_number = next(_serial_numbers)
        terms = [operand for operand in operands if isinstance(operand, Term)]
        self.inputs: frozenset[str] = frozenset({operation}.intersection(INPUTS)).union(*(t.inputs for t in terms))
        scales = len(terms) == 1 and (operation == "multiply" or (operation == "divide" and terms[0] is operands[0]))
        keeps_linear = scales or operation in ("within", "add", "subtract", "negative")
        # It has the form: constant × within + g(volume, size).
        self.linear: bool = "within" not in self.inputs or (keeps_linear and all(term.linear for term in terms))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or not all(isinstance(target, Term) for target in options.get("out", ())):
            refuse(f"{ufunc.__name__} over an array")
        for option in options.keys() - {"out"}:  # `x += 1` passes that
            refuse(f"{ufunc.__name__} with {option}=")
        return apply(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        if options or len(operands) != 3:
            refuse(f"this call of {function.__name__}")
        return apply(function.__name__, *operands)

    def __bool__(self) -> bool:
        return _decide.get()(self)

    def __iter__(self) -> NoReturn:
        raise FormulaError(f"cannot loop over a number: {ONE_CLUSTER}")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a number in an objective has no attribute {name!r}: {ONE_CLUSTER}")

    __float__ = _refusing("float(), or a function that calls it (NumPy's sqrt, log and exp never do),")
    __int__ = _refusing("int()")
    __index__ = _refusing("range() or an index that depends on the cluster")
    __hash__ = _refusing("a dict, set or cache keyed by the cluster's totals")
    __round__ = _refusing("round()")
    __format__ = _refusing("formatting as text")
    __str__ = _refusing("str() or print()")


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return apply("where", condition, chosen, otherwise)


def _log1p(x: Any) -> Any:
    rounded = 1 + x  # the last factor below makes up for this rounding
    return where(rounded == 1, x, np.log(rounded) * (x / (rounded - 1)))


def _expm1(x: Any) -> Any:
    rounded = np.exp(x)
    return where(abs(x) > 1, rounded - 1, where(rounded == 1, x, (rounded - 1) * (x / np.log(rounded))))


def _tanh(x: Any) -> Any:
    decay = _expm1(-2 * abs(x))
    return np.sign(x) * -decay / (decay + 2)


def _condition(value: Any, symbol: str) -> Any:
    if not (value.operation in COMPARISONS if isinstance(value, Term) else value in (0, 1)):
        refuse(f"{symbol} on anything but comparisons")
    return value


# Operations that are spelt in terms of the recorded ones.
DERIVED: dict[str, Callable[..., Any]] = {
    "positive": lambda x: x,
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "float_power": lambda x, y: x**y,
    "sign": lambda x: (x > 0) - (x < 0),
    "ceil": lambda x: -np.floor(-x),
    "floor_divide": lambda x, y: np.floor(x / y),
    "remainder": lambda x, y: x - y * (x // y),
    "minimum": lambda x, y: where(y < x, y, x),
    "maximum": lambda x, y: where(y > x, y, x),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "cbrt": lambda x: np.sign(x) * abs(x) ** (1 / 3),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "log1p": _log1p,
    "xlogy": lambda x, y: where(x == 0, 0, x * np.log(y)),
    "exp2": lambda x: np.exp(x * math.log(2)),
    "expm1": _expm1,
    "tanh": _tanh,
    "logical_not": lambda x: x == 0,
    "logical_and": lambda x, y: (x != 0) * (y != 0) != 0,
    "logical_or": lambda x, y: (x != 0) + (y != 0) != 0,
    "invert": lambda x: np.logical_not(_condition(x, "~")),
    "bitwise_and": lambda x, y: np.logical_and(_condition(x, "&"), _condition(y, "&")),
    "bitwise_or": lambda x, y: np.logical_or(_condition(x, "|"), _condition(y, "|")),
}


def _operand(value: Any) -> Any:
    if isinstance(value, Term):
        return value
    if value is None:
        raise FormulaError("an objective must work with real numbers, not None. Does each way through it `return` one?")
    if isinstance(value, str | complex) or np.ndim(value):
        raise FormulaError(f"an objective must work with real numbers and return one, not {type(value).__name__}")
    return float(value)


def apply(operation: str, *values: Any) -> Any:
    """Record one operation."""
    if operation not in RECORDED and operation not in DERIVED:
        refuse("^ (a power is written **)" if operation == "bitwise_xor" else operation)
    operands = [_operand(value) for value in values]
    return DERIVED[operation](*operands) if operation in DERIVED else Term(operation, *operands)


def record(score: Callable[..., Any], with_expected: bool = False) -> Any:
    """What `score(within, volume, size, total)` computes: a term, or a float if it is constant.

    The function runs once for each way through its `if`s, and `where` joins the results.
    """
    arguments = [Term(name) for name in (INPUTS if with_expected else ARGUMENTS)]
    branches = itertools.count(1)

    def explore(decisions: tuple[bool, ...]) -> Any:
        conditions: list[Term] = []

        def decide(condition: Term) -> bool:
            conditions.append(condition)
            if len(conditions) <= len(decisions):
                return decisions[len(conditions) - 1]
            if next(branches) > MAX_BRANCHES:
                refuse(f"a while loop, or more than {MAX_BRANCHES} branches of if,")
            return True

        token = _decide.set(decide)
        try:
            result = _operand(score(*arguments))
        finally:
            _decide.reset(token)
        for depth in reversed(range(len(decisions), len(conditions))):
            otherwise = explore((*decisions, *[True] * (depth - len(decisions)), False))
            result = where(conditions[depth], result, otherwise)
        return result

    return explore(())


def terms_of(result: Any) -> list[Term]:
    """Every term that `result` is made from, each after its operands."""
    found: dict[int, Term] = {}
    waiting = [result]
    while waiting:
        term = waiting.pop()
        if isinstance(term, Term) and term.serial_number not in found:
            found[term.serial_number] = term
            waiting.extend(term.operands)
    return [found[number] for number in sorted(found)]


def evaluate(result: Any, arguments: Mapping[str, Any], operate: Callable[..., Any]) -> Any:
    """Replay a recording, with `operate(operation, *operands)` doing each step."""
    values: dict[int, Any] = {}

    def value(operand: Any) -> Any:
        return values[operand.serial_number] if isinstance(operand, Term) else operand

    for term in terms_of(result):
        name = term.operation
        values[term.serial_number] = arguments[name] if name in INPUTS else operate(name, *map(value, term.operands))
    return value(result)


def operate_on_arrays(operation: str, *operands: Any) -> Any:
    """One step in float64, by NumPy. Like the kernels, it computes both sides of a `where` without complaint."""
    with np.errstate(all="ignore"):
        return np.asarray(getattr(np, operation)(*operands), np.float64)[()]
