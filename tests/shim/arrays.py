"""CuPy's array on a NumPy buffer, refusing whatever CuPy 14 refuses.

Where a GPU leaves the outcome open, this picks another than NumPy's, so that code which relies on NumPy's shows:
the first of several writes to one place wins, and floats are added backwards. As on a GPU, an index array wraps
round, and float32's subnormal numbers count as 0.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partialmethod
from types import SimpleNamespace
from typing import Any

import numpy as np

from .counts import COUNTS
from .memory import get_allocator
from .names import ABSENT, COMPARISONS, NAMES, UNMODELLED_MEMBERS, NotModelled, lookup, offered

SCALARS = (bool, int, float, complex, np.number, np.bool_)


def supported(dtype: Any) -> np.dtype:
    if (dtype := np.dtype(dtype)).char not in "?bhilqBHILQefdFD":
        raise ValueError(f"Unsupported dtype {dtype}")
    return dtype.newbyteorder("=")


def allocated(values: Any, order: Any = "C") -> ndarray:
    """A new allocation. CuPy's results are in C order whatever their inputs' order."""
    buffer = np.asarray(values, order=order)
    supported(buffer.dtype)
    get_allocator()(buffer)
    return ndarray(buffer)


def computed(values: Any, waits: int = 0) -> Any:
    """The result, or the results, of one operation."""
    COUNTS.update(operations=1, waits=waits)
    return tuple(map(allocated, values)) if isinstance(values, tuple) else allocated(values)


def buffer_of(array: Any) -> np.ndarray:
    if not isinstance(array, ndarray):
        raise TypeError(f"Unsupported type {type(array)}")
    return array._buffer


def operand(value: Any) -> Any:
    """What a kernel reads. Not even a NumPy array of no dimensions passes for a scalar."""
    if isinstance(value, SCALARS):
        return value
    buffer = buffer_of(value)
    if buffer.dtype == np.float32 and (is_tiny := (abs(buffer) < np.finfo("f").tiny) & (buffer != 0)).any():
        return np.where(is_tiny, np.float32(0), buffer)
    return buffer


def written_to(out: ndarray | None, values: Any) -> ndarray:
    if out is None:
        return computed(values)
    COUNTS["operations"] += 1
    buffer_of(out)[...] = values
    return out


def numpy_index(array: ndarray, index: Any) -> tuple[tuple[Any, ...], bool]:
    """NumPy's index for CuPy's, and whether it holds arrays. Host arrays and lists are uploaded."""
    parts: list[Any] = []
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, slice):
            part = slice(*(None if end is None else int(end) for end in (part.start, part.stop, part.step)))
        elif isinstance(part, int | np.integer) and not isinstance(part, bool):
            part = int(part)
        elif part is not None and part is not Ellipsis:
            is_empty_list = isinstance(part, list | tuple) and not part
            part = buffer_of(asarray(part, np.int32 if is_empty_list else None))
            if part.dtype.kind not in "biu":
                raise IndexError("arrays used as indices must be of integer or boolean type")
        parts.append(part)
    if not any(part is Ellipsis for part in parts):
        parts.append(Ellipsis)  # so that one element is a view, and no scalar
    is_array = [isinstance(part, np.ndarray) for part in parts]
    widths = [
        part.ndim if isinstance(part, np.ndarray) and part.dtype == bool else part is not None and part is not Ellipsis
        for part in parts
    ]
    axis = 0
    for at, part in enumerate(parts):
        length = array.shape[axis] if axis < array.ndim else 0
        if is_array[at] and part.dtype == bool:
            COUNTS["waits"] += part.size > 0  # for the length of the result
        elif is_array[at] and part.size and length and (part.min() < -length or part.max() >= length):
            COUNTS["wrapped"] += 1
            parts[at] = np.asarray(part.astype(np.int64) % length)
        axis += array.ndim - sum(widths) if part is Ellipsis else widths[at]
    return tuple(parts), any(is_array)


@offered
class ndarray:
    """Its operators are in `ufuncs.py`."""

    __module__ = "cupy"
    __slots__ = ("__weakref__", "_buffer")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, buffer: np.ndarray) -> None:
        self._buffer = buffer

    def __getattr__(self, name: str) -> Any:
        if name in UNMODELLED_MEMBERS:
            raise NotModelled(f"cupy.ndarray.{name}")
        raise AttributeError(f"'ndarray' object has no attribute {name!r}")

    @property
    def data(self) -> Any:
        """A raw kernel knows nothing of strides, so it is a fault to ask where a strided array starts."""
        assert self._buffer.flags.c_contiguous, "the address of an array that is not contiguous"
        return SimpleNamespace(ptr=self._buffer.ctypes.data if self.size else 0)

    @property
    def device(self) -> Any:
        return NAMES["cuda"].Device()

    @property
    def flags(self) -> Any:
        names = ("c_contiguous", "f_contiguous", "owndata", "fnc", "forc")
        return SimpleNamespace(**{name: getattr(self._buffer.flags, name) for name in names})

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._buffer.__array_interface__ | {"stream": 1}

    # To the host

    def get(self, stream: Any = None, order: Any = "C", out: Any = None, blocking: bool = True) -> np.ndarray:
        if self.size:
            COUNTS.update({"waits": 1, "downloads": 1, "bytes down": self.nbytes})
        if out is None:
            return self._buffer.copy(order)
        np.copyto(out, self._buffer, "no")
        return out

    def _on_host(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.get(), *arguments)

    def __reduce__(self) -> Any:
        return array, (self.get(order="A"),)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    # NumPy's functions hand over to CuPy's of the same name

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        known = (*SCALARS, ndarray, np.ndarray)
        if function.__name__ in ABSENT or not all(isinstance(each, known) for each in inputs):
            return NotImplemented
        if function.__name__ in COMPARISONS.values():
            inputs = tuple(each.item() if type(each) is np.ndarray and not each.ndim else each for each in inputs)
        return getattr(lookup(function.__name__), method)(*inputs, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function.__name__ in ABSENT:
            return NotImplemented
        return lookup(function.__name__)(*arguments, **options)

    # Indexing

    def __len__(self) -> int:
        return len(self._buffer)

    def __iter__(self) -> Iterator[ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> ndarray:
        parts, has_arrays = numpy_index(self, index)
        return computed(self._buffer[parts]) if has_arrays else ndarray(self._buffer[parts])

    def __setitem__(self, index: Any, value: Any) -> None:
        parts, has_arrays = numpy_index(self, index)
        if has_arrays:
            self._scatter(parts, value, operator.setitem)
        elif isinstance(value, ndarray):
            written_to(ndarray(self._buffer[parts]), value._buffer)
        else:
            ndarray(self._buffer[parts]).fill(value)

    def _scatter(self, parts: tuple[Any, ...], value: Any, write: Callable[..., None]) -> None:
        """Writes in the reverse of NumPy's order."""
        COUNTS["operations"] += 1
        values = buffer_of(value if isinstance(value, ndarray) else array(value, self.dtype)).astype(self.dtype)
        while values.shape[:1] == (1,) and write is operator.setitem:
            values = values[0, ...]
        if len(parts) == 2 and isinstance(parts[0], np.ndarray) and parts[0].dtype != bool and parts[0].ndim == 1:
            values = np.broadcast_to(values, parts[0].shape + self.shape[1:])
            write(self._buffer, parts[0][::-1], values[::-1])
        else:
            places = np.asarray(np.arange(self.size).reshape(self.shape)[parts])
            values = np.broadcast_to(values, places.shape).ravel()[::-1]
            write(self._buffer, np.unravel_index(places.ravel()[::-1], self.shape), values)

    def fill(self, value: Any) -> None:
        value = value._buffer if isinstance(value, ndarray) else np.asarray(value, self.dtype)
        if value.ndim:
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        written_to(self, value)

    def take(self, indices: Any, axis: int | None = None, out: Any = None) -> ndarray:
        places = indices if isinstance(indices, ndarray) else array(indices, int)
        taken = self.ravel()[places] if axis is None else self[(slice(None),) * (axis % self.ndim) + (places,)]
        return taken if out is None else written_to(out, taken._buffer)

    def nonzero(self) -> tuple[ndarray, ...]:
        """The columns of one array, so in two dimensions they are strided."""
        places = computed(np.argwhere(operand(self)), waits=self.size > 0)
        return tuple(places[:, axis] for axis in range(self.ndim))

    # Views and copies

    def view(self, dtype: Any = None) -> ndarray:
        return ndarray(self._buffer.view(self.dtype if dtype is None else dtype))

    def reshape(self, *shape: Any, order: Any = "C") -> ndarray:
        return ndarray(self._buffer.reshape(*shape, order=order))

    def ravel(self, order: Any = "C") -> ndarray:
        return ndarray(self._buffer.ravel(order))

    def squeeze(self, axis: Any = None) -> ndarray:
        return ndarray(self._buffer.squeeze(axis))

    def transpose(self, *axes: Any) -> ndarray:
        return ndarray(self._buffer.transpose(*axes))

    T = property(transpose)

    def astype(self, dtype: Any, order: Any = "K", casting: Any = None, subok: Any = None, copy: Any = True) -> ndarray:
        if casting is not None or subok is not None:
            raise TypeError("casting and subok are not supported yet")
        dtype = supported(dtype)
        source = self._buffer if dtype == self.dtype else operand(self)
        with np.errstate(all="ignore"):
            cast = source.astype(dtype, order or "K", copy=bool(copy))
        COUNTS["operations"] += cast is not self._buffer
        return self if cast is self._buffer else allocated(cast, "K")

    def copy(self, order: Any = "C") -> ndarray:
        return self.astype(self.dtype, order)

    def flatten(self, order: Any = "C") -> ndarray:
        return computed(self._buffer.flatten(order))

    def __copy__(self) -> ndarray:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> ndarray:
        return self.copy()

    def repeat(self, repeats: Any, axis: int | None = None) -> ndarray:
        if isinstance(repeats, np.ndarray):
            raise TypeError("'repeats' does not accept numpy.ndarray")
        counts = repeats._buffer if isinstance(repeats, ndarray) else repeats
        return computed(self._buffer.repeat(counts, axis), waits=2 * isinstance(repeats, ndarray))

    # Sums and the like: none takes `initial` or `where`, and each gives an array

    def _reduce(self, name: str, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        return written_to(out, getattr(operand(self), name)(axis=axis, keepdims=keepdims))

    def _add(self, name: str, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        with np.errstate(all="ignore"):
            backwards = np.flip(operand(self), axis).copy()
            return written_to(out, getattr(backwards, name)(axis=axis, dtype=dtype, keepdims=keepdims))

    def cumsum(self, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
        values = operand(self)
        if np.dtype(dtype or self.dtype).kind != "f":
            return written_to(out, values.cumsum(axis, dtype))
        return written_to(out, values.cumsum(axis, np.longdouble).astype(dtype or self.dtype))  # rounds otherwise

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> ndarray:
        return written_to(out, operand(self).clip(*(None if end is None else operand(end) for end in (min, max))))

    def round(self, decimals: int = 0, out: Any = None) -> ndarray:
        return written_to(out, operand(self).round(decimals))

    def dot(self, b: ndarray, out: Any = None) -> ndarray:
        return written_to(out, self._buffer.dot(buffer_of(b)))

    # Sorting is always stable

    def argsort(self, axis: int | None = -1, kind: str | None = None) -> ndarray:
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        return computed(self._buffer.argsort(axis, "stable"), waits=1)

    def sort(self, axis: int = -1, kind: str | None = None) -> None:
        if not self._buffer.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        self._buffer[...] = np.take_along_axis(self._buffer, self.argsort(axis, kind)._buffer, axis)

    def argpartition(self, kth: Any, axis: int | None = -1) -> ndarray:
        return self.argsort(axis)

    def searchsorted(self, v: Any, side: str = "left", sorter: Any = None) -> ndarray:
        return lookup("searchsorted")(self, v, side, sorter)


for name in ("dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
    setattr(ndarray, name, property(operator.attrgetter(f"_buffer.{name}")))
for function in (bool, int, float, repr, str, format):
    setattr(ndarray, f"__{function.__name__}__", partialmethod(ndarray._on_host, function))
for name in ("item", "tobytes", "tolist"):
    setattr(ndarray, name, partialmethod(ndarray._on_host, getattr(np.ndarray, name)))
for name in ("all", "any", "argmax", "argmin", "max", "min"):
    setattr(ndarray, name, partialmethod(ndarray._reduce, name))
for name in ("mean", "prod", "sum"):
    setattr(ndarray, name, partialmethod(ndarray._add, name))


@offered
def array(obj: Any, dtype: Any = None, copy: Any = True, order: Any = "K") -> ndarray:
    if isinstance(obj, ndarray):
        return obj.astype(obj.dtype if dtype is None else dtype, order, copy=copy)
    if isinstance(obj, list | tuple) and obj and all(isinstance(each, ndarray) for each in obj):
        return computed(np.array([each._buffer for each in obj], dtype))
    values = np.array(obj, dtype, order="F" if isinstance(obj, np.ndarray) and obj.flags.fnc and order != "C" else "C")
    if values.ndim and values.size:
        COUNTS.update({"uploads": 1, "bytes up": values.nbytes})
    return allocated(values.astype(supported(values.dtype), copy=False), "K")


array.__module__ = "cupy"  # as pickles name it


@offered
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> ndarray:
    return array(a, dtype, copy, order)
