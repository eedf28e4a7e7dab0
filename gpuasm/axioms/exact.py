"""Runs a recorded formula on fractions, so that a counterexample never rests on a rounding error."""

import decimal
import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..objectives.tracing.terms import Term, terms_of

DIGITS = 120  # for roots, logarithms and exponentials
TOLERANCE = Fraction(1, 10**70)  # what is left of those digits after a formula's own cancellation
LARGEST_EXACT_POWER = 64

_CONTEXT = decimal.Context(
    prec=DIGITS, Emin=-999, Emax=999, traps=[decimal.InvalidOperation, decimal.Overflow, decimal.Underflow]
)


@lru_cache(maxsize=4096)
def fraction(number: Any) -> Any:
    """The number that a float stands for: 1/10 for 0.1, and 1/3 for 0.3333333333333333."""
    if not math.isfinite(number):
        return float(number)
    simple = Fraction(float(number)).limit_denominator(10_000)
    return simple if float(simple) == number else Fraction(repr(float(number)))


fractions = np.frompyfunc(fraction, 1, 1)


def _to_many_digits(function: Callable[..., decimal.Decimal], *numbers: Any) -> Any:
    result = function(*(_CONTEXT.divide(*number.as_integer_ratio()) for number in numbers))
    return Fraction(result) if result.is_finite() else float(result)


def _is_small_whole(number: Any) -> bool:
    return abs(number) <= LARGEST_EXACT_POWER and number == int(number)


def _power(base: Any, exponent: Any) -> Any:
    return base ** int(exponent) if _is_small_whole(exponent) else _to_many_digits(_CONTEXT.power, base, exponent)


# NumPy's own ufuncs do the other operations, on Python's objects too.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "where": lambda condition, chosen, otherwise: chosen if condition else otherwise,
    "power": _power,
    "sqrt": partial(_to_many_digits, _CONTEXT.sqrt),
    "log": partial(_to_many_digits, _CONTEXT.ln),
    "exp": partial(_to_many_digits, _CONTEXT.exp),
}


def operate_on_fractions(operation: str, *operands: Any) -> Any:
    """One step on arrays of fractions. An undefined result is NaN, since a `where` may yet discard it."""
    operate = _OPERATIONS.get(operation) or partial(getattr(np, operation), dtype=object)

    def step(*numbers: Any) -> Any:
        try:
            result = operate(*numbers)
        except (ArithmeticError, ValueError):
            return math.nan
        return Fraction(result) if isinstance(result, int) else result

    with np.errstate(all="ignore"):
        return np.frompyfunc(step, len(operands), 1)(*(fraction(x) if isinstance(x, float) else x for x in operands))


def is_rational(recording: Any) -> bool:
    """Whether fractions in give exact fractions out."""

    def rounds(term: Term) -> bool:
        if term.operation == "power":
            return isinstance(term.operands[1], Term) or not _is_small_whole(term.operands[1])
        return term.operation in ("sqrt", "log", "exp")

    return not any(map(rounds, terms_of(recording)))
