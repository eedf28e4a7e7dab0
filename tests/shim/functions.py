"""CuPy's other functions, with CuPy's signatures. As on a GPU, fresh memory is rubbish."""

import inspect
import operator
from functools import partial
from typing import Any

import numpy as np

from .arrays import allocated, array, asarray, buffer_of, computed, ndarray, operand, supported, written_to
from .names import NAMES, offered

METHODS = """all any argmax argmin argpartition argsort clip cumsum dot max mean min nonzero prod ravel repeat reshape
    round squeeze sum take transpose"""


@offered
def ascontiguousarray(a: ndarray, dtype: Any = None) -> ndarray:
    source = a if buffer_of(a).ndim else a.reshape(1)
    return array(source, dtype, None, "C")


@offered
def asnumpy(a: Any) -> np.ndarray:
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


@offered
def empty(shape: Any, dtype: Any = float, order: Any = "C") -> ndarray:
    buffer = np.empty(shape, supported(dtype), order)
    buffer.ravel("K").view(np.uint8)[:] = 1 if buffer.dtype == bool else 0x5B
    return allocated(buffer, "K")


@offered
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> ndarray:
    if isinstance(fill_value, np.ndarray) and fill_value.size == 1:
        fill_value = fill_value.ravel()[0]
    value = operand(fill_value)
    return written_to(empty(shape, np.asarray(value).dtype if dtype is None else dtype, order), value)


@offered
def zeros(shape: Any, dtype: Any = float, order: Any = "C") -> ndarray:
    return full(shape, 0, np.dtype(dtype), order)


@offered
def ones(shape: Any, dtype: Any = float, order: Any = "C") -> ndarray:
    return full(shape, 1, np.dtype(dtype), order)


@offered
def empty_like(prototype: Any, dtype: Any = None) -> ndarray:
    order = "F" if prototype.flags.fnc else "C"
    return empty(prototype.shape, prototype.dtype if dtype is None else dtype, order)


@offered
def full_like(a: Any, fill_value: Any, dtype: Any = None) -> ndarray:
    return written_to(empty_like(a, dtype), operand(fill_value))


@offered
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> ndarray:
    ends = [each.item() if isinstance(each, ndarray) else each for each in (start, stop, step)]
    is_real = any(isinstance(each, float | np.floating) for each in (start, stop, step))
    return computed(np.arange(*ends, dtype=(float if is_real else int) if dtype is None else dtype))


@offered
def broadcast_to(array: ndarray, shape: Any) -> ndarray:
    return ndarray(np.broadcast_to(buffer_of(array), shape))


@offered
def where(condition: ndarray, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return condition.nonzero()
    mask = condition if isinstance(condition, np.bool_) else buffer_of(condition)
    values = operand(x), operand(y)
    return computed(np.where(mask, *(np.asarray(each, np.result_type(*values)) for each in values)))


@offered
def flatnonzero(a: ndarray) -> ndarray:
    return ndarray(buffer_of(a)).ravel().nonzero()[0]


@offered
def sort(a: ndarray, axis: int | None = -1, kind: str | None = None) -> ndarray:
    result = a.flatten() if axis is None else a.copy()
    result.sort(-1 if axis is None else axis, kind)
    return result


@offered
def searchsorted(a: ndarray, v: Any, side: Any = "left", sorter: Any = None) -> ndarray:
    if not isinstance(a, ndarray) or not isinstance(v, ndarray | int | float):  # NumPy's integers are refused too
        raise NotImplementedError("Only python scalars or ndarrays are supported for v, and only ndarrays for a")
    return computed(np.searchsorted(operand(a), operand(v), side, None if sorter is None else buffer_of(sorter)))


@offered
def bincount(x: ndarray, weights: Any = None, minlength: Any = None) -> ndarray:
    """CuPy 14.1 refuses an empty array."""
    if not buffer_of(x).size:
        raise ValueError("zero-size array to reduction operation CUPY_CUB_MAX which has no identity")
    backwards = None if weights is None else operand(weights)[::-1]
    return computed(np.bincount(x._buffer[::-1], backwards, int(minlength or 0)), waits=2)


@offered
def unique(ar: ndarray, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False) -> Any:
    values = operand(asarray(ar.ravel())).reshape(ar.shape)
    wanted: Any = return_index, return_inverse, return_counts
    return computed(np.unique(values, *wanted), waits=2 + return_index + return_counts)


@offered
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> ndarray:
    ends = {
        name: buffer_of(asarray(end)) for name, end in [("prepend", prepend), ("append", append)] if end is not None
    }
    return computed(np.diff(operand(asarray(a)), n, axis, **ends))


@offered
def append(arr: Any, values: Any, axis: int | None = None) -> ndarray:
    return computed(np.append(buffer_of(asarray(arr)), buffer_of(asarray(values)), axis))


@offered
def concatenate(tup: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind") -> ndarray:
    return written_to(out, np.concatenate(list(map(buffer_of, tup)), axis, dtype=dtype, casting=casting))


@offered
def stack(tup: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind") -> ndarray:
    return written_to(out, np.stack(list(map(buffer_of, tup)), axis, dtype=dtype, casting=casting))


@offered
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> ndarray:
    return computed(np.hstack(list(map(buffer_of, tup)), dtype=dtype, casting=casting))


@offered
def take_along_axis(a: ndarray, indices: Any, axis: int | None) -> ndarray:
    return computed(np.take_along_axis(buffer_of(a), buffer_of(asarray(indices)), axis))


@offered
def count_nonzero(a: ndarray, axis: Any = None) -> ndarray:
    return computed(np.count_nonzero(operand(ndarray(buffer_of(a))), axis))


@offered
def array_equal(a1: Any, a2: Any) -> ndarray:
    return (a1 == a2).all() if a1.shape == a2.shape else array(False)


@offered
def lexsort(keys: ndarray) -> ndarray:
    return computed(np.lexsort(buffer_of(keys)), waits=1)  # one array, and no tuple of them


@offered
def isin(element: ndarray, test_elements: ndarray, assume_unique: bool = False, invert: bool = False) -> ndarray:
    return computed(np.isin(buffer_of(element), buffer_of(test_elements), invert=invert), waits=1)


@offered
def result_type(*arrays_and_dtypes: Any) -> np.dtype:
    return np.result_type(*(each.dtype if isinstance(each, ndarray) else each for each in arrays_and_dtypes))


@offered
def zeros_like(a: Any, dtype: Any = None) -> ndarray:
    return full_like(a, 0, dtype)


@offered
def ones_like(a: Any, dtype: Any = None) -> ndarray:
    return full_like(a, 1, dtype)


def _as_method(name: str, a: ndarray, *arguments: Any, **options: Any) -> Any:
    inspect.signature(getattr(ndarray(buffer_of(a)), name)).bind(*arguments, **options)
    return getattr(a, name)(*arguments, **options)


NAMES.update({name: partial(_as_method, name) for name in METHODS.split()})
NAMES.update({name: operator.attrgetter(name) for name in ("ndim", "shape", "size")})
