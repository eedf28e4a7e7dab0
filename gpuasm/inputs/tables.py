"""Edges held in the columns of a pandas, Polars, Arrow or cuDF table, or in separate arrays."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from ..backends import Array, on_gpu, to_host
from ..optional import pa, pc, require
from .advice import UNWEIGHTED, InputError
from .column_values import Table
from .columns import Columns, choose_columns
from .endpoints import JOINED_ENDS
from .forms import Entries, as_edges
from .ids import Locate, as_ids, as_objects, first_true, in_row, is_text, to_numpy, unwrapped
from .matching import Named, united
from .matrices import as_array, library_of
from .matrix_tables import MARGINS, MIN_SIDE, find_matrix, matrix_entries, square_entries
from .reading import Reading
from .text_ids import number_names


def from_table(data: Any, reading: Reading) -> Entries:
    """Edges, or an adjacency matrix, whose names may be in a column, in another order, or on one side only."""
    is_frame, bipartite = "pandas" in library_of(data) and not reading.chooses_columns, reading.bipartite
    if is_frame and bipartite:
        data = _flattened(data)
    elif is_frame and len(data) == data.shape[1] > 0 and (names := list(data.index)) == list(data.columns):
        is_few = len(names) < MIN_SIDE and names == list(range(len(names)))  # more likely edges
        if not is_few and names[-1] not in MARGINS:
            return square_entries(data.to_numpy(), data.index.to_numpy(copy=True))
    table, column = table_of(data)
    may_be_matrix = table.width and (bipartite or len(column(0)) <= table.width + 1) and not reading.chooses_columns
    if may_be_matrix and (square := find_matrix(table, bool(is_frame and bipartite and data.columns.name), bipartite)):
        rows = None if square.row_names is None else as_objects(unwrapped(column(square.row_names)))
        cells = np.column_stack([to_host(as_weights(column(at))) for at in square.columns])
        return matrix_entries(table, square, cells, rows, bipartite)
    return from_chosen(choose_columns(table, reading, bool(bipartite)), column, in_row, reading.threads)


def from_chosen(chosen: Columns, column: Callable[[int], Any], locate: Locate, threads: int | None) -> Entries:
    """An edge for each row of a table, in their order."""
    weights = None if chosen.weight is None else column(chosen.weight)
    ends = [column(at) for at in (*chosen.sources, *chosen.targets)]
    ends = split_ends(to_arrow(ends[0]), locate) if chosen.sources == chosen.targets else ends
    if len(ends) == 2:
        edges = from_columns(ends[0], ends[1], weights, None, locate, threads)
    else:
        nodes, sources, targets = _number_compound([as_ids(to_arrow(ids), "id", locate) for ids in ends], threads)
        edges = as_edges(nodes, sources, targets, None if weights is None else as_weights(weights))
    edges = replace(edges, notes=(chosen.note,), if_shared=chosen.if_shared, unused_sign=chosen.unused_sign)
    return edges if chosen.layer is None else with_layers(edges, column(chosen.layer), locate)


def _number_compound(columns: list[Any], threads: int | None) -> tuple[np.ndarray, ...]:
    """The sorted tuples that name the nodes, and the ends as positions. The source's columns come first."""
    codes, parts = np.zeros(2 * len(columns[0]), np.int64), list[np.ndarray]()
    for at in range(len(columns) // 2):
        names, positions = number_names(columns[at :: len(columns) // 2], threads)
        distinct, codes = np.unique(codes * len(names) + np.concatenate(positions), return_inverse=True)
        parts = [*(part[distinct // len(names)] for part in parts), names[distinct % len(names)]]
    return as_objects(list(zip(*(part.tolist() for part in parts), strict=True))), *np.split(codes, 2)


def _flattened(frame: Any) -> Any:
    """A frame of two kinds of node, without the shapes that pandas' grouping, pivoting and comparing leave it in."""
    if frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)
    index, is_narrow = frame.index, frame.columns.name is None and frame.shape[1] < MIN_SIDE
    is_named = all(name is not None and name not in frame.columns for name in index.names)
    if is_named and is_narrow and (index.nlevels == 2 or not index.is_unique):
        return frame.reset_index()  # the index holds endpoints, and not a matrix's row names
    return frame.astype(np.int8) if all(dtype == np.dtype(bool) for dtype in frame.dtypes) else frame


def with_layers(edges: Entries, column: Any, locate: Locate) -> Entries:
    """With the layer that `column` names for each edge. Layers are sorted as ids are."""
    if _is_array(column) and (array := as_array(column)).dtype.kind in "iu":
        names, layers = np.unique(array, return_inverse=True)
    else:
        is_number = pa.types.is_floating((column := to_arrow(column)).type) and not pc.any(pc.is_nan(column)).as_py()
        names, (layers,) = number_names([as_ids(column.cast(pa.string()) if is_number else column, "layer", locate)], 1)
    return replace(edges, layers=layers, layer_names=tuple(names.tolist()))


def table_of(data: Any) -> tuple[Table, Callable[[int], Any]]:
    """Also the function that gives a column as the table has it. A pandas index follows the others, as in Parquet."""
    index: list[int] = []
    column: Callable[[int], Any]
    if isinstance(data, Mapping):
        names, column = list(data), list(data.values()).__getitem__
        if len(lengths := set(map(len, data.values()))) > 1:
            raise ValueError(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,}")
    elif library_of(data) & {"pandas", "cudf"}:
        width, rows = data.shape[1], data.index
        levels = [] if only_counts_rows(rows) else rows.names
        names, index = [*data.columns, *(name or "" for name in levels)], [*range(width, width + len(levels))]
        column = lambda at: data.iloc[:, at] if at < width else rows.get_level_values(at - width)  # noqa: E731
    else:
        data = pa.table(data)
        names, column, index = data.column_names, data.column, index_columns(data.schema)

    def fetch(at: int, count: int | None) -> Any:
        rows = getattr(column(at), "iloc", column(at))
        return to_arrow(rows[:count] if hasattr(rows, "__getitem__") else list(islice(rows, count)))

    return Table(names, len(names), fetch, index), column


def only_counts_rows(index: Any) -> bool:
    """pandas' default index does. A slice of it names nodes, and so does a column that pandas keeps as a range."""
    return type(index).__name__ == "RangeIndex" and (index.start, index.step, index.name) == (0, 1, None)


def index_columns(schema: Any) -> list[int]:
    """Where pandas or Dask put a table's index when it became Arrow or Parquet."""
    recorded = (schema.pandas_metadata or {}).get("index_columns", ())
    return [at for at, name in enumerate(schema.names) if name in recorded]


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


def from_columns(
    sources: Any, targets: Any, weights: Any = None, n_nodes: Any = None, locate: Locate = in_row, threads: Any = None
) -> Entries:
    """Edges from three sequences. With `n_nodes`, the ends are positions; without, ids."""
    if len(sources) != len(targets):
        raise ValueError(f"there are {len(sources)} sources but {len(targets)} targets")
    nodes = None
    if len(sources) == 0 and not on_gpu(sources):
        sources = targets = np.zeros(0, np.int64)
    elif _is_cudf(sources) and _is_cudf(targets):
        nodes, sources, targets = _cudf_ends(sources, targets)
    elif _is_array(sources) and _is_array(targets):
        sources, targets = _whole(as_array(sources), "source"), _whole(as_array(targets), "target")
    else:  # integers are left for the backend to number
        ends = [as_ids(to_arrow(sources), "source", locate), as_ids(to_arrow(targets), "target", locate)]
        has_text = any(map(is_text, ends))
        nodes, (sources, targets) = number_names(ends, threads) if has_text else (None, list(map(to_numpy, ends)))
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
    if all(getattr(column.dtype, "kind", "f") in "iuf" for column in (sources, targets)):
        return None, _whole(sources.to_cupy(), "source"), _whole(targets.to_cupy(), "target")
    encoded = [column.astype("str").factorize() for column in (sources, targets)]
    cupy = require("cupy", "a cuDF table")
    nodes, positions = number_names([names.to_arrow() for _, names in encoded], None)
    first, second = (cupy.asarray(table)[codes] for table, (codes, _) in zip(positions, encoded, strict=True))
    return nodes, first, second
