"""Edges held in the columns of a pandas, Polars, Arrow or cuDF table, or in separate arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from ..backends import on_gpu, to_host
from ..backends.cores import available_cores
from ..backends.interface import Array
from ..optional import require
from .advice import UNWEIGHTED, InputError
from .columns import JOINED_ENDS, choose_columns
from .first_rows import SAMPLE_ROWS, Sample
from .forms import Entries, as_edges
from .ids import Locate, as_ids, as_objects, first_true, in_row, pa, pc, unwrapped
from .matching import Named, united
from .matrices import as_array, library_of
from .matrix_tables import MIN_SIDE, find_matrix, matrix_entries, names_total, square_entries
from .reading import Reading
from .text_ids import number_columns, number_names


def from_table(table: Any, reading: Reading) -> Entries:
    bipartite, may_be_matrix = bool(reading.bipartite), not reading.chooses_columns
    source: Any
    target: Any
    source, target, weight, layer = reading.source, reading.target, reading.weight, reading.layer
    if bipartite and may_be_matrix and "pandas" in library_of(table):
        table = _flattened(table)
    sample, column = sample_of(table)
    if may_be_matrix and (matrix := _as_matrix(table, sample, column, bipartite)):
        return matrix
    chosen = choose_columns(sample, source, target, weight, layer, bipartite)
    columns = [column(at) for at in chosen[:3] if at is not None]
    if chosen.source == chosen.target:
        columns[:2] = split_ends(to_arrow(columns[0]), in_row)
    edges = replace(
        from_columns(*columns), notes=(chosen.note,), if_shared=chosen.if_shared, unused_sign=chosen.unused_sign
    )
    return edges if chosen.layer is None else with_layers(edges, column(chosen.layer), in_row)


def _flattened(frame: Any) -> Any:
    """A frame of two kinds of node, without the shapes that pandas' grouping, pivoting and comparing leave it in."""
    if frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)
    index = frame.index
    is_named = all(name is not None and name not in frame.columns for name in index.names)
    if (
        is_named
        and frame.columns.name is None
        and frame.shape[1] < MIN_SIDE
        and (index.nlevels == 2 or not index.is_unique)
    ):
        return frame.reset_index()  # the index holds ends, and not a matrix's row names
    return frame.astype(np.int8) if all(dtype == np.dtype(bool) for dtype in frame.dtypes) else frame


def with_layers(edges: Entries, column: Any, locate: Locate) -> Entries:
    """With the layer that `column` names for each edge. Layers are sorted as ids are."""
    if _is_array(column) and (array := as_array(column)).dtype.kind in "iu":
        numbers, layers = np.unique(array, return_inverse=True)
        return replace(edges, layers=layers, layer_names=tuple(numbers.tolist()))
    names, (layers,) = number_names([as_ids(to_arrow(column), "layer", locate)], 1)
    return replace(edges, layers=layers, layer_names=tuple(names.tolist()))


def _as_matrix(table: Any, sample: Sample, column: Callable[[int], Any], bipartite: bool) -> Entries | None:
    """A row and a column for each node. Their names may be in a column, in another order, or on one side only."""
    index = table.index if "pandas" in library_of(table) else None
    if not bipartite and index is not None and len(index) == sample.width and list(index) == list(table.columns):
        is_named = list(index) != list(range(len(index)))
        is_matrix = is_named or len(index) >= MIN_SIDE  # a few unnamed columns are more likely edges
        if is_matrix and not names_total(index[-1]):
            return matrix_entries(table.to_numpy(), index.to_numpy(copy=True))
    if not sample.width or not (bipartite or -1 <= sample.width - len(column(0)) <= 2 * MIN_SIDE + len(sample.index)):
        return None
    first_names = None if index is None else list(map(str, index[:SAMPLE_ROWS]))
    if bipartite and index is not None and index.dtype.kind in "iu":
        if table.columns.name is None:  # a list of edges has such an index too, but a pivot table's columns have a name
            first_names = None
        elif index.name is None:  # after reset_index, the rows' names are in a column
            first_names = []
    if (square := find_matrix(sample, first_names, False, bipartite)) is None:
        return None
    rows = index if square.row_names is None else column(square.row_names)
    ids = None if rows is None else as_objects(_first(rows, len(rows)))
    cells = np.column_stack([to_host(as_weights(column(at))) for at in square.columns])
    return square_entries(sample, square, cells, ids, bipartite)


def sample_of(table: Any) -> tuple[Sample, Callable[[int], Any]]:
    """A table's first rows, and the function that gives a whole column."""
    index: list[int] = []
    column: Callable[[int], Any]
    if isinstance(table, Mapping):
        names, column = list(table), list(table.values()).__getitem__
        if len(lengths := set(map(len, table.values()))) > 1:
            raise ValueError(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,}")
    elif library_of(table) & {"pandas", "cudf"}:
        names, column = list(table.columns), lambda at: table.iloc[:, at]
    else:
        table = pa.table(table)
        names, column, index = table.column_names, table.column, index_columns(table.schema)
    return Sample(names, len(names), lambda at: first_fields(column(at)), index), column


def index_columns(schema: Any) -> list[int]:
    """Where pandas or Dask put a table's index when it became Arrow or Parquet."""
    recorded = (schema.pandas_metadata or {}).get("index_columns", ())
    return [at for at, name in enumerate(schema.names) if name in recorded]


def first_fields(column: Any) -> list[str]:
    """Rows of a sample. A list or a record is neither an id nor a weight, and counts as missing."""
    values = _first(column, SAMPLE_ROWS)
    return [""] * len(values) if values and isinstance(values[0], list | dict | np.ndarray) else list(map(str, values))


def _first(column: Any, count: int) -> list[Any]:
    rows = getattr(column, "iloc", column)
    head: Any = rows[:count] if hasattr(rows, "__getitem__") else list(islice(rows, count))
    head = head.to_arrow() if _is_cudf(head) else head
    return head.to_pylist() if hasattr(head, "to_pylist") else head.tolist() if hasattr(head, "tolist") else list(head)


def split_ends(column: Any, locate: Locate) -> list[Any]:
    """The sources and targets in a column of Cytoscape's names for edges."""
    ends = pc.extract_regex(column.cast(pa.large_string()), JOINED_ENDS)
    if (at := first_true(pc.is_null(ends))) is not None:
        raise ValueError(
            f"{locate(at)} names an edge {column[at].as_py()!r}, which is not plainly 'source (interaction) target'. "
            "Export the network from Cytoscape as SIF or GraphML"
        )
    return [pc.struct_field(ends, role) for role in ("source", "target")]


def _is_cudf(column: Any) -> bool:
    return "cudf" in library_of(column) and hasattr(column, "to_cupy")  # cudf.pandas' proxies lack it


def _is_array(column: Any) -> bool:
    libraries = library_of(column)
    if "numpy" in libraries:
        return column.dtype.kind in "biufc"
    return not _is_cudf(column) and ("torch" in libraries or on_gpu(column))


def from_columns(sources: Any, targets: Any, weights: Any = None, n_nodes: int | None = None) -> Entries:
    """Edges from three sequences. With `n_nodes`, the ends are positions; without, ids."""
    if len(sources) != len(targets):
        raise ValueError(f"there are {len(sources)} sources but {len(targets)} targets")
    nodes = None
    if _is_cudf(sources) and _is_cudf(targets):
        nodes, sources, targets = _cudf_ends(sources, targets)
    elif _is_array(sources) and _is_array(targets):
        sources, targets = _whole(as_array(sources), "source"), _whole(as_array(targets), "target")
    else:
        ends = (as_ids(to_arrow(ids), role, in_row) for ids, role in ((sources, "source"), (targets, "target")))
        nodes, sources, targets = number_columns(next(ends), next(ends), available_cores())
    if nodes is not None and n_nodes is not None:
        raise TypeError("with n_nodes, sources and targets must be integers from 0 to n_nodes - 1")
    return as_edges(nodes, sources, targets, None if weights is None else as_weights(weights), n_nodes=n_nodes)


def from_rows(edges: Any, weighted: bool) -> Entries:
    """From an array or a collection of (source, target) or (source, target, weight)."""
    is_array = getattr(edges, "ndim", 0) == 2
    are_rows = is_array or all(hasattr(kind, "__len__") and kind is not str for kind in set(map(type, edges)))
    widths = {edges.shape[1]} if is_array else set(map(len, edges)) if are_rows else set()
    if widths not in ({2}, {3}):
        raise ValueError("edges must be a list of tuples, all (source, target) or all (source, target, weight)")
    sources, targets, *rest = edges.T if is_array else (unwrapped(map(itemgetter(at), edges)) for at in range(*widths))
    weights = rest[0] if rest and weighted else None
    if is_array or not any(isinstance(ends[0], tuple | frozenset) for ends in (sources, targets)):
        return from_columns(sources, targets, weights)
    nodes, places = united([Named(len(ends), as_objects(ends)) for ends in (sources, targets, sources[:0])])
    return as_edges(nodes.ids, places[0], places[1], None if weights is None else as_weights(weights))


def _whole(ids: Array, role: str) -> Array:
    """Integer ids, also from floats, which they become in an array that holds weights too."""
    if ids.dtype.kind != "f" or ids.ndim != 1:
        return ids
    exact = abs(ids).astype(np.float64) <= 2 ** (np.finfo(ids.dtype).nmant + 1)
    if (faulty := ~exact | (ids != ids.round())).any():
        at = int(faulty.argmax())
        raise ValueError(
            f"{in_row(at)} has the {role} {ids[at]}; ids must be text, or integers that the type holds exactly"
        )
    return ids.astype(np.int64)


def to_arrow(column: Any) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    column = to_host(as_array(column)) if _is_array(column) else column
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among text, or integers beyond 64 bits
        values = as_objects(unwrapped(column))
        if set(map(type, values)) != set(map(type, column)) and isinstance(column, list):  # scalars on the GPU
            return to_arrow(values.tolist())
        missing = (values != values) | np.equal(values, np.array(None))
        return pa.array(values.astype(np.dtypes.StringDType()).astype(object), pa.large_string(), mask=missing)


def as_weights(column: Any) -> Array:
    """Missing weights become NaN, which the checks refuse by the edge's name."""
    if _is_cudf(column):
        return column.astype("float64").fillna(np.nan).to_cupy()
    if _is_array(column):
        return as_array(column)
    try:
        return to_arrow(column).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"weights must be numbers: {error}", UNWEIGHTED) from None


def _cudf_ends(sources: Any, targets: Any) -> tuple[np.ndarray | None, Array, Array]:
    """The edges stay on the GPU. Of text ids, only the distinct names visit the host, to be sorted."""
    for column, role in ((sources, "source"), (targets, "target")):
        if column.isna().any():
            raise ValueError(f"{in_row(int(column.isna().to_cupy().argmax()))} has no {role}")
    if len(sources) == 0:
        return None, np.zeros(0, np.int64), np.zeros(0, np.int64)
    if all(getattr(column.dtype, "kind", "f") in "iuf" for column in (sources, targets)):
        return None, _whole(sources.to_cupy(), "source"), _whole(targets.to_cupy(), "target")
    encoded = [column.astype("str").factorize() for column in (sources, targets)]
    cupy = require("cupy", "a cuDF table")
    nodes, positions = number_names([names.to_arrow() for _, names in encoded], available_cores())
    first, second = (cupy.asarray(table)[codes] for table, (codes, _) in zip(positions, encoded, strict=True))
    return nodes, first, second
