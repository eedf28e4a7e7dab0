"""log, exp and powers, spelt out in operations that IEEE 754 rounds exactly.

The C library's and CUDA's own versions differ in the last bit, which is enough to change a label.
"""

import math
import sys
from decimal import Context, Decimal
from typing import Any

import numpy as np

from .terms import Term, where

MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
LARGEST_MULTIPLIED_POWER = 64

# ln 2 in two parts. The first is short, so its product with any binary exponent is exact.
_PRECISE = Context(prec=40)
LN2 = float(_PRECISE.ln(2))
LN2_HIGH = math.floor(LN2 * 2**32) / 2**32
LN2_LOW = float(_PRECISE.subtract(_PRECISE.ln(2), Decimal(LN2_HIGH)))

# Taylor series, each cut where the next term is below float64's precision on the reduced range.
ATANH_SERIES = [2 / (2 * k + 1) for k in range(10)]  # 2 atanh(s) / s, in powers of s²
EXP_SERIES = [1 / math.factorial(k) for k in range(14)]
# The same in base 2, cut at 14 digits.
LOG2_SERIES = [coefficient / LN2 for coefficient in ATANH_SERIES[:8]]
EXP2_SERIES = [math.prod([LN2] * k, start=coefficient) for k, coefficient in enumerate(EXP_SERIES[:12])]


def literal(value: float) -> Any:
    """A number written into the source, where it takes up none of a formula's constants. An int stays an int64."""
    return Term("literal", value) if math.isfinite(value) else Term("from_bits", literal(_bits(value)))


def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


def _polynomial(x: Any, coefficients: list[float]) -> Any:
    """Estrin's scheme: its products do not wait for one another, as Horner's do."""
    parts = [literal(coefficient) for coefficient in coefficients]
    while len(parts) > 1:
        parts = [parts[i] + parts[i + 1] * x if i + 1 < len(parts) else parts[i] for i in range(0, len(parts), 2)]
        x = x * x
    return parts[0]


def _split(x: Any) -> tuple[Any, Any]:
    """e and s such that |x| = m·2ᵉ with m within √2 of 1, and log m = 2 atanh s. Not for subnormal x."""
    bits = Term("bits", abs(x))
    exponent = Term("shift_right", bits - literal(_bits(math.sqrt(0.5))), literal(MANTISSA_BITS))
    mantissa = Term("from_bits", bits - exponent * literal(2**MANTISSA_BITS))
    return Term("to_float", exponent), (mantissa - literal(1.0)) / (mantissa + literal(1.0))


def _nearest_whole(x: Any, low: float, high: float) -> tuple[Any, Any]:
    """`x` rounded: as a float, and as an integer kept within bounds."""
    rounder = 1.5 * 2**MANTISSA_BITS  # adding this leaves the nearest whole number in the low bits
    shifted = x + literal(rounder)
    bounded = np.minimum(np.maximum(literal(rounder + low), shifted), literal(rounder + high))
    return shifted - literal(rounder), Term("bits", bounded) - literal(_bits(rounder))


def _two_to_the(whole: Any) -> Any:
    return Term("from_bits", (whole + literal(EXPONENT_BIAS)) * literal(2**MANTISSA_BITS))


def _where_positive(x: Any, result: Any, at_zero: float, at_infinity: float) -> Any:
    positive = where(x <= literal(sys.float_info.max), result, literal(at_infinity))
    return where(x > literal(0.0), positive, where(x == literal(0.0), literal(at_zero), literal(math.nan)))


def log(x: Any) -> Any:
    subnormal = x < literal(sys.float_info.min)
    exponent, s = _split(x * where(subnormal, literal(2.0**MANTISSA_BITS), literal(1.0)))
    exponent = exponent - where(subnormal, literal(float(MANTISSA_BITS)), literal(0.0))
    square = s * s
    small = s * square * _polynomial(square, ATANH_SERIES[1:]) + exponent * literal(LN2_LOW)
    return _where_positive(x, exponent * literal(LN2_HIGH) + (s + s + small), -math.inf, math.inf)


def rough_log(x: Any) -> Any:
    """log |x| to within 10⁻¹⁰, in half the steps. It is finite at 0, so x·log x needs no special case."""
    exponent, s = _split(x)
    return exponent * literal(LN2) + s * _polynomial(s * s, ATANH_SERIES[:6])


def exp(x: Any) -> Any:
    """With x = k·ln 2 + r and k whole, exp x = 2ᵏ·exp r."""
    k, whole = _nearest_whole(x * literal(1 / LN2), -1100.0, 1100.0)
    r = x - k * literal(LN2_HIGH) - k * literal(LN2_LOW)
    half = Term("shift_right", whole, literal(1))  # 2ᵏ itself may be out of range where the result is not
    near_one = literal(1.0) + (r + r * r * _polynomial(r, EXP_SERIES[2:]))
    result = near_one * _two_to_the(half) * _two_to_the(whole - half)
    return where(abs(x) > literal(750.0), where(x > literal(0.0), literal(math.inf), literal(0.0)), result)


def _fractional_power(base: Any, exponent: float) -> Any:
    """2^(exponent·log₂ base) to 12 digits or more, for a base and a result from 10⁻³⁰⁰ to 10³⁰⁰.

    Forgoing the last digits and the ends of the range makes this faster than exp of log.
    """
    whole_part, s = _split(base)
    product = exponent * whole_part + exponent * s * _polynomial(s * s, LOG2_SERIES)
    k, whole = _nearest_whole(product, float(-EXPONENT_BIAS), EXPONENT_BIAS + 1.0)  # the ends give 0 and infinity
    result = _polynomial(product - k, EXP2_SERIES) * _two_to_the(whole)
    return _where_positive(base, result, *((0.0, math.inf) if exponent > 0 else (math.inf, 0.0)))


def power(base: Any, exponent: Any) -> Any:
    """By products and square roots where the exponent is a constant number of quarters, else through log."""
    if not isinstance(exponent, Term):
        if abs(exponent) <= LARGEST_MULTIPLIED_POWER and (4 * exponent).is_integer():
            product = _power_of_quarters(base, int(4 * abs(exponent)))
            return literal(1.0) / product if exponent < 0 else product
        if not exponent.is_integer():
            return _fractional_power(base, exponent)
    elif not isinstance(base, Term) and base > 0:
        return exp(exponent * math.log(base))
    magnitude = exp(exponent * (log(abs(base)) if isinstance(base, Term) else np.log(abs(base))))
    parity = exponent % 2
    sign = where(parity == 0, literal(1.0), where(parity == 1, literal(-1.0), literal(math.nan)))
    return where(exponent == 0, literal(1.0), where(base < 0, sign * magnitude, magnitude))


def _power_of_quarters(base: Any, quarters: int) -> Any:
    factors = [np.sqrt(np.sqrt(base)), np.sqrt(base), base]
    while 2 ** len(factors) <= quarters:
        factors.append(factors[-1] * factors[-1])
    first, *others = [factor for bit, factor in enumerate(factors) if quarters >> bit & 1] or [literal(1.0)]
    return math.prod(others, start=first)
