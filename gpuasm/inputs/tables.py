"""Edges held in the columns of a pandas, Polars, Arrow or cuDF table, or in separate arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from ..backends import on_gpu
from ..backends.cores import available_cores
from ..backends.interface import Array
from ..optional import require
from .columns import Column, choose_columns, describe_columns
from .forms import Entries, Meaning
from .matrices import as_array, from_dense, library_of


def from_table(table: Any, source: Column | None, target: Column | None, weight: Column | bool) -> Entries:
    libraries = library_of(table)
    if "pandas" in libraries and source is None and target is None and _is_adjacency(table):
        return replace(from_dense(table.to_numpy()), nodes=table.index.to_numpy(copy=True))
    if isinstance(table, Mapping):
        names, columns = list(table), list(table.values())
    elif libraries & {"pandas", "cudf"}:
        names = list(table.columns)
        columns = [table.iloc[:, at] for at in range(len(names))]
    else:
        import pyarrow as pa

        table = pa.table(table)
        names, columns = table.column_names, table.columns
    chosen = choose_columns(names, len(names), lambda at: is_numeric(columns[at]), source, target, weight)
    weights = None if chosen.weight is None else columns[chosen.weight]
    edges = from_columns(columns[chosen.source], columns[chosen.target], weights)
    return replace(edges, notes=(describe_columns(names, len(names), chosen),))


def _is_adjacency(frame: Any) -> bool:
    """Whether rows and columns are the same nodes. Up to four unnamed columns are more likely edges."""
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    return (
        frame.shape[0] == frame.shape[1]
        and list(frame.index) == list(frame.columns)
        and (not unnamed or len(frame) > 4)
    )


def _is_cudf(column: Any) -> bool:
    return "cudf" in library_of(column) and hasattr(column, "to_cupy")  # cudf.pandas' proxies lack it


def is_numeric(column: Any) -> bool:
    if _is_cudf(column) or _is_array(column):
        return getattr(column.dtype, "kind", "f") in "iuf"
    import pyarrow as pa

    kind = to_arrow(column).type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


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
        from .ids import as_ids
        from .names import number_columns

        ends = (as_ids(to_arrow(ids), role, _row) for ids, role in ((sources, "source"), (targets, "target")))
        nodes, sources, targets = number_columns(next(ends), next(ends), available_cores())
    if nodes is not None and n_nodes is not None:
        raise TypeError("with n_nodes, sources and targets must be integers from 0 to n_nodes - 1")
    return Entries(
        sources=sources,
        targets=targets,
        weights=None if weights is None else as_weights(weights),
        n_nodes=n_nodes if nodes is None else len(nodes),
        nodes=nodes,
        meaning=Meaning.EDGES,
    )


def from_tuples(edges: Sequence[tuple[Any, ...]]) -> Entries:
    widths = set(map(len, edges))
    if widths not in ({2}, {3}):
        raise ValueError("edges must all be (source, target) or all be (source, target, weight)")
    sources, targets, *weights = (list(map(itemgetter(at), edges)) for at in range(widths.pop()))
    return from_columns(sources, targets, weights[0] if weights else None)


def _row(at: int) -> str:
    return f"row {at}"


def _whole(ids: Array, role: str) -> Array:
    """Integer ids, also from floats, which they become in an array that holds weights too."""
    if ids.dtype.kind != "f" or ids.ndim != 1:
        return ids
    exact = abs(ids).astype(np.float64) <= 2 ** (np.finfo(ids.dtype).nmant + 1)
    if (faulty := ~exact | (ids != ids.round())).any():
        at = int(faulty.argmax())
        raise ValueError(
            f"{_row(at)} has the {role} {ids[at]}; ids must be text, or integers that the type holds exactly"
        )
    return ids.astype(np.int64)


def to_arrow(column: Any) -> Any:
    import pyarrow as pa

    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among text, or integers beyond 64 bits
        values = np.fromiter(column, object, len(column))
        missing = (values != values) | np.equal(values, np.array(None))
        return pa.array(values.astype(np.dtypes.StringDType()).astype(object), pa.large_string(), mask=missing)


def as_weights(column: Any) -> Array:
    """Missing weights become NaN, which the gate refuses by the edge's name."""
    if _is_cudf(column):
        return column.astype("float64").fillna(np.nan).to_cupy()
    if _is_array(column):
        return as_array(column)
    import pyarrow as pa

    try:
        return to_arrow(column).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"weights must be numbers: {error}. Choose a column with weight=, or weight=False") from None


def _cudf_ends(sources: Any, targets: Any) -> tuple[np.ndarray | None, Array, Array]:
    """The edges stay on the GPU. Of text ids, only the distinct names visit the host, to be sorted."""
    for column, role in ((sources, "source"), (targets, "target")):
        if column.isna().any():
            raise ValueError(f"{_row(int(column.isna().to_cupy().argmax()))} has no {role}")
    if len(sources) == 0:
        return None, np.zeros(0, np.int64), np.zeros(0, np.int64)
    if is_numeric(sources) and is_numeric(targets):
        return None, _whole(sources.to_cupy(), "source"), _whole(targets.to_cupy(), "target")
    from .names import number_names

    encoded = [column.astype("str").factorize() for column in (sources, targets)]
    cupy = require("cupy", "a cuDF table")
    nodes, positions = number_names([names.to_arrow() for _, names in encoded], available_cores())
    first, second = (cupy.asarray(table)[codes] for table, (codes, _) in zip(positions, encoded, strict=True))
    return nodes, first, second
