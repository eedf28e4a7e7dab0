"""Reads rows of features, such as embeddings, from .npy, Parquet or delimited text."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import IO, Any

import numpy as np

from ..inputs.advice import Fix, InputError
from ..inputs.column_names import names_rows, plain_name
from ..inputs.columns import find_column
from ..inputs.ids import as_ids, in_row, is_text, to_numpy
from ..inputs.reading import Reading
from ..optional import pa, pc
from .csv_dialect import find_layout
from .csv_header import is_number
from .csv_parser import parse
from .labels import NODE_NAMES
from .numbers import parse_weights
from .parquet import SIGNATURE, parquet_table
from .streams import File, blaming, opened, peek, text_blocks

_NUMERIC = r"u?int\d|(half)?float|double|decimal|bool"  # how the names of Arrow's types for numbers start


def read_features(file: File, options: Reading) -> tuple[np.ndarray, np.ndarray | None, str]:
    """The features, the rows' ids if they have any, and a note on the columns. `options.source` is that of the ids."""
    with blaming(file), opened(file) as stream:
        if (head := peek(stream, 8)).startswith(b"\x93NUMPY"):
            return np.load(stream, allow_pickle=False), None, "NumPy array, with rows numbered from 0"
        table = parquet_table(stream) if head.startswith(SIGNATURE) else _text_table(stream, options)
        names, at = table.column_names, _id_column(table, options)
        others = [(name, table[index]) for index, name in enumerate(names) if index != at and not names_rows(name)]
        lists = [(name, column) for name, column in others if hasattr(column.type, "value_field")]
        used = lists or [(name, column) for name, column in others if re.match(_NUMERIC, str(column.type))]
        if len(lists) > 1 or not used or not len(table):
            raise ValueError("features are rows with columns of numbers, or with one column of lists")
        features = np.column_stack([_numbers(name, column) for name, column in used])
        span = " to ".join(repr(name) for name, _ in used[:: max(len(used) - 1, 1)])
        if at is None:
            return features, None, f"features are {span}, with rows numbered from 0"
        if pc.count_distinct(ids := as_ids(table[at], "id", in_row)).as_py() < len(ids):
            raise InputError(f"the ids in {names[at]!r} repeat; name a column of distinct ids with --source")
        return features, to_numpy(ids), f"features are {span}, and id is {names[at]!r}"


def _is_header(names: Sequence[str]) -> bool:
    are_numbered = list(names) == list(map(str, range(len(names))))  # as by pandas
    return are_numbered or any(re.fullmatch("embeddings?|vectors?", name) for name in names)


def _text_table(stream: IO[bytes], options: Reading) -> Any:
    blocks = text_blocks(stream, options.encoding)
    head = next(blocks, b"")
    layout = find_layout(head, options, _is_header)
    text = parse(chain([head], blocks), layout, range(layout.width), options)
    names = layout.names or [f"column {at}" for at in range(layout.width)]
    columns = list(text.columns.values())
    id_column = _id_column(pa.table(columns, names), options, by_values=False)
    for at, cells in enumerate(zip(*layout.sample, strict=True)):
        if at != id_column and 2 * sum(map(is_number, cells)) >= sum(map(bool, cells)):
            column = text.filled(at, f"value of {names[at]!r}")
            columns[at] = parse_weights(column, text.locate, options, layout.separator, is_matrix=True)
        elif at != id_column and any(
            re.fullmatch(r"\[[-+.,\deE\s]+\]", cell) for cell in cells
        ):  # as pandas writes a column of lists
            numbers = pc.split_pattern_regex(pc.utf8_trim(columns[at], "[] "), r"[,\s]+")
            columns[at] = numbers.cast(pa.list_(pa.float64()))
    return pa.table(columns, names)


def _id_column(table: Any, options: Reading, by_values: bool = True) -> int | None:
    names = table.column_names
    if options.source is not None:
        return find_column(names, len(names), "source", options.source)
    for at, name in enumerate(names):
        if plain_name(name) in NODE_NAMES or re.search(r"(?i)[_ ]id$", name):
            return at
    for at, column in enumerate(table.columns if by_values else ()):
        is_distinct = (is_text(column) or pa.types.is_integer(column.type)) and len(column.unique()) == len(column)
        if is_distinct and (is_text(column) or names_rows(names[at])):
            return at
        if is_distinct and any(map(pa.types.is_floating, table.schema.types)):
            advice = Fix("If it holds ids", {"source": at})
            raise InputError(f"{names[at]!r} could hold ids. If it is a feature, add a column named id", advice)
    return None


def _numbers(name: str, column: Any) -> np.ndarray:
    if not hasattr(column.type, "value_field"):
        return column.to_numpy()
    if column.null_count or len(pc.list_value_length(column).unique()) > 1:
        raise ValueError(f"the lists in {name!r} must all have the same length")
    return pc.list_flatten(column).to_numpy().reshape(len(column), -1)
