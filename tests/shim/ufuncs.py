"""CuPy's elementwise functions, and the array's operators that call them."""

from functools import partialmethod
from typing import Any

import numpy as np

from .arrays import asarray, buffer_of, computed, ndarray, numpy_index, operand, written_to
from .counts import COUNTS
from .names import COMPARISONS, NAMES, lookup, offered

BINARY = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide"}
BINARY |= {"mod": "remainder", "divmod": "divmod", "pow": "power", "lshift": "left_shift", "rshift": "right_shift"}
BINARY |= {"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "matmul": "matmul"}
UNARY = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}
# Only those that round as NumPy's do. A GPU's logarithm, say, differs in the last bit.
OTHER_UFUNCS = """abs ceil copysign fabs floor fmax fmin frexp isfinite isinf isnan ldexp logical_and logical_not
    logical_or logical_xor maximum minimum mod rint sign signbit sqrt square true_divide trunc"""
AT_TYPES = {"add": "ilqILQefd", "subtract": "iI", "maximum": "ilqILQfd", "minimum": "ilqILQfd"}
AT_TYPES |= dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], "ilqILQ")


@offered
class ufunc:
    def __init__(self, name: str, at_types: str = "") -> None:
        self.__name__, self._function, self._at_types = name, getattr(np, name), at_types

    def __call__(self, *arguments: Any, out: Any = None, dtype: Any = None, casting: str = "same_kind") -> Any:
        inputs, outputs = arguments[: self._function.nin], arguments[self._function.nin :]
        outputs = outputs or (out if isinstance(out, tuple) else () if out is None else (out,))
        with np.errstate(all="ignore"):
            result = self._function(*map(operand, inputs), *map(buffer_of, outputs), dtype=dtype, casting=casting)
        if not outputs:
            return computed(result)
        COUNTS["operations"] += 1
        return outputs[0] if len(outputs) == 1 else outputs

    def at(self, a: ndarray, indices: Any, b: Any = None) -> None:
        if not self._at_types:
            raise NotImplementedError(f"`{self.__name__}.at` is not supported yet")
        if buffer_of(a).dtype.char not in self._at_types:
            raise TypeError(f"cupy.{self.__name__}.at does not support {a.dtype}")
        a._scatter(numpy_index(a, indices)[0], b, self._function.at)

    def _only_sums(self, method: str) -> None:
        if self.__name__ != "add":
            raise NotImplementedError(f"`{self.__name__}.{method}` is not supported yet")

    def reduce(self, array: ndarray, axis: Any = 0, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        if self.__name__ == "multiply":
            return array.prod(axis, dtype, out, keepdims)
        self._only_sums("reduce")
        return array.sum(axis, dtype, out, keepdims)

    def accumulate(self, array: ndarray, axis: int = 0, dtype: Any = None, out: Any = None) -> ndarray:
        self._only_sums("accumulate")
        return array.cumsum(axis, dtype, out)

    def reduceat(self, array: ndarray, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> ndarray:
        """CuPy takes differences of a running sum, so floats lose digits."""
        self._only_sums("reduceat")
        values, starts = operand(array), buffer_of(asarray(indices))
        sums = np.insert(values.cumsum(axis, dtype), 0, 0, axis)
        ends = np.maximum(np.append(starts[1:], values.shape[axis]), starts + 1)
        return written_to(out, sums.take(ends, axis) - sums.take(starts, axis))

    def outer(self, A: Any, B: Any, **options: Any) -> ndarray:
        first, second = asarray(A), asarray(B)
        return self(first.reshape(first.shape + (1,) * second.ndim), second, **options)


def _operate(self: ndarray, name: str, other: Any) -> Any:
    if name in ("equal", "not_equal") and (other is None or type(other).__eq__ is object.__eq__):
        return lookup("full")(self.shape, name == "not_equal")
    if getattr(other, "__array_ufunc__", True) is None:
        return NotImplemented
    return getattr(np, name)(self, other)


for name in [*COMPARISONS.values(), *BINARY.values(), *UNARY.values(), *OTHER_UFUNCS.split()]:
    NAMES[name] = ufunc(name, AT_TYPES.get(name, ""))
for short, name in (COMPARISONS | BINARY).items():
    setattr(ndarray, f"__{short}__", partialmethod(_operate, name))
for short, name in BINARY.items():
    setattr(ndarray, f"__r{short}__", lambda self, other, f=NAMES[name]: f(other, self))
    if short not in ("divmod", "matmul"):
        setattr(ndarray, f"__i{short}__", lambda self, other, f=NAMES[name]: f(self, other, self))
for short, name in UNARY.items():
    setattr(ndarray, f"__{short}__", lambda self, f=NAMES[name]: f(self))
