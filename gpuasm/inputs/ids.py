"""Node ids in Arrow columns: plain integers stay integers, and anything else is text.

Arrow imports pandas whenever it converts a Python scalar or makes a NumPy array, which takes longer than
clustering a small graph. So the common paths here do neither.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..optional import pa, pc

Locate = Callable[[int], str]  # names a row for an error message
in_row: Locate = "row {}".format
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FROM_R = re.compile(r"[1-9](\.\d{0,4}[1-9])?e\+(0[5-9]|1[0-4])")  # it writes 100000 as 1e+05


def is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


def as_objects(values: Any) -> np.ndarray:
    return np.fromiter(values, object, len(values))  # np.array would unpack tuples and turn numbers into text


def unwrapped(values: Any) -> list[Any]:
    """Python's own values from any array or iterable, also where one holds the scalars of CuPy or PyTorch."""
    values = values.to_arrow() if hasattr(type(values), "to_cupy") else values
    method = next((name for name in ("to_pylist", "tolist") if hasattr(type(values), name)), None)
    values = getattr(values, method)() if method else list(values)  # Arrow's scalars would hide a null
    wrappers = {kind for kind in set(map(type, values)) if hasattr(kind, "item") and not issubclass(kind, np.generic)}
    if values and type(values[0]) is tuple and any(hasattr(part, "item") for part in values[0]):
        return [tuple(unwrapped(each)) if type(each) is tuple else each for each in values]
    if not wrappers:
        return values
    return [each.item() if type(each) in wrappers and not each.ndim else each for each in values]


def as_names(names: Any) -> np.ndarray:
    """Ids on the host: int64 if all are such integers, and else objects. A table's rows are tuples."""
    if hasattr(type(names), "columns"):
        columns = [unwrapped(names[each]) for each in getattr(names, "column_names", names.columns)]
        names = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
    names = unwrapped(names)
    are_whole = all(issubclass(kind, int | np.integer) and kind is not bool for kind in set(map(type, names)))
    fits = are_whole and min(names, default=0) >= -(2**63) and max(names, default=0) < 2**63
    return np.array(names, np.int64) if fits else as_objects(names)


def id_text(name: Any) -> str:
    """The one parser of ids. Spellings that mean the same node give the same text."""
    text = str(int(name) if isinstance(name, float) and name.is_integer() else name)
    if text.startswith("(") and ", " in text:  # a node of several columns, whose numbers may have been read as text
        return re.sub(r"'(0|-?[1-9]\d*)'", r"\1", text)
    if not text.isascii():
        return unicodedata.normalize("NFC", text.strip("\u00a0").replace("\u00a0", " "))
    return str(int(float(text))) if "e+" in text and _FROM_R.fullmatch(text) else text


def are_plain_text(names: Any) -> bool:
    """A quick test that all are text that `id_text` leaves as it is."""
    try:
        joined = "\n".join(names)
    except TypeError:
        return False
    return joined.isascii() and "e+" not in joined and "'" not in joined


def chunks_of(column: Any) -> list[Any]:
    return getattr(column, "chunks", [column])


def to_numpy(column: Any) -> np.ndarray:
    """A column without nulls as one array."""
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return as_objects(column.to_pylist())
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks_of(column) if len(chunk)] or [np.zeros(0, int)])


def from_numpy(array: np.ndarray) -> Any:
    """Integers as they are, and any other ids as text."""
    if array.dtype.kind in "iu":
        buffers = [None, pa.py_buffer(np.ascontiguousarray(array))]
        return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), buffers)
    names = [str(name).encode() for name in array.tolist()]
    offsets = np.cumsum([0, *map(len, names)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(names), pa.py_buffer(offsets), pa.py_buffer(b"".join(names)))


def first_true(mask: Any) -> int | None:
    return pc.indices_nonzero(mask)[0].as_py() if pc.any(mask).as_py() else None


def text_of(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """The bytes behind one array of text, and where each value begins among them and the last one ends."""
    _, offsets, text = column.buffers()
    offsets = np.frombuffer(offsets, np.int32 if column.type == pa.string() else np.int64)
    return np.frombuffer(text or b"\0", np.uint8), offsets[column.offset : column.offset + len(column) + 1]


def first_bytes(column: Any) -> np.ndarray:
    """Of each value in one array of text. That of an empty one means nothing."""
    text, offsets = text_of(column)
    return text.take(offsets[:-1], mode="clip")


def plain_integers(column: Any) -> Any:
    """One array of text as integers if they would print as that same text, else unchanged."""
    try:
        if len(column) > 100:
            column[:100].cast(pa.int64())  # a cast that fails still costs a whole pass
        integers = column.cast(pa.int64())
    except pa.ArrowInvalid:
        return column
    # What Arrow takes for an integer is plain, unless it starts with a sign, or with 0 as in 007 and 0x7.
    doubtful = from_numpy(np.flatnonzero(first_bytes(column) <= ord("0")))
    if first_true(pc.not_equal(integers.take(doubtful).cast(column.type), column.take(doubtful))) is not None:
        return column
    with suppress(pa.ArrowInvalid):
        return integers.cast(pa.int32())
    return integers


def as_nodes(names: Sequence[str]) -> np.ndarray:
    """The same for a list, with no need of Arrow."""
    are_integers = len(names) and all(map(_PLAIN_INTEGER.fullmatch, names))
    return np.fromiter(map(int, names), np.int64) if are_integers else as_objects(names)


def as_ids(column: Any, role: str, locate: Locate) -> Any:
    """A column of any type as integers or text, with no id missing."""
    if pa.types.is_dictionary(column.type):
        if column.type.value_type == pa.string_view():  # Arrow cannot decode a dictionary of these directly
            column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
        column = column.cast(column.type.value_type)
    if (at := first_true(pc.is_null(column, nan_is_null=True))) is not None:
        raise ValueError(f"{locate(at)} has no {role}")
    if pa.types.is_integer(column.type):
        return column
    try:
        if pa.types.is_floating(column.type):  # whole numbers become floats in an array that also holds weights
            return column.cast(pa.int64())
        return column if is_text(column) else column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"the {role} column must hold integers or text, not {column.type}: {error}") from None
