"""What each cluster is: its central nodes, and the attributes that set it apart."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backends import to_host
from ..graph.storage import Local
from ..inputs.column_names import plain_name
from ..inputs.ids import as_names
from ..inputs.labels import MISSING, Named, by_node, name_nodes
from ..inputs.matching import are_same, positions_in
from ..inputs.sorting import stable_order
from ..io.labels import NODE_NAMES
from ..optional import pd
from ..search.overlaps import Overlaps
from ..search.solvers import whole_number
from .inspection import host_matrix
from .notebook import format_cell, short_name

NAMES_SHOWN = 3


def central_nodes(result: Any, top: int) -> list[np.ndarray]:
    """For each cluster, the `top` nodes with the most weight to its other members. Ties go to the lowest node."""
    matrix, labels, sizes = host_matrix(result.graph), to_host(result.positions), to_host(result.sizes)
    is_inside = labels.take(matrix.indices) == labels.repeat(np.diff(matrix.indptr))
    matrix.data = np.multiply(matrix.data, is_inside, dtype=np.float64)
    order = np.argsort(matrix.diagonal() - matrix @ np.ones(len(labels)), kind="stable")
    order, ends = order[stable_order(np, labels[order])], np.cumsum(sizes)
    return [order[start:end][:top] for start, end in zip((ends - sizes).tolist(), ends.tolist(), strict=True)]


def central_text(result: Any, count: int) -> list[str]:
    """A few names for each of the first clusters. None on a Dask cluster, whose rows a summary must not fetch."""
    central = central_nodes(result, NAMES_SHOWN)[:count] if isinstance(result.graph.storage, Local) else []
    return [", ".join(map(short_name, result.graph.nodes[nodes])) for nodes in central]


def own_shares(result: Any) -> np.ndarray:
    """Each node's share of its weight in its own cluster."""
    labels, shares = to_host(result.positions), result.memberships().tocoo()
    return np.bincount(shares.row, shares.data * (shares.col == labels[shares.row]), len(labels)).clip(0.0, 1.0)


def describe(result: Any, attributes: Any = None, top: int = 5) -> Any:
    """A pandas table of each cluster's `size` and its `top` `central` nodes, those with the most weight inside it.

    `attributes` is a table with a row for each node, or one column. For each column, the result has the cluster's
    most over-represented value, or for numbers its mean, against all other nodes.

    Example:
        >>> result = gpuasm.cluster([("a", "b"), ("b", "c"), ("x", "y")], gpuasm.Modularity())
        >>> result.describe({"age": {"a": 20, "b": 30, "c": 40, "x": 60, "y": 70}}, top=1).values.tolist()
        [[3, ['b'], '30 vs 65'], [2, ['x'], '65 vs 30']]
    """
    if whole_number("top", top) < 0:
        raise ValueError(f"top must be at least 0, not {top}")
    names, labels = result._node_names(), to_host(result.positions)
    central = [names[nodes].tolist() for nodes in central_nodes(result, top)]
    table = pd.DataFrame({"size": to_host(result.sizes), "central": central})
    for name, column in () if attributes is None else _in_node_order(attributes, result.graph).items():
        column = column.dropna()
        contrast = _means if column.dtype.kind in "iuf" else _distinctive_values
        cells = pd.Series(contrast(column, labels), dtype=object)
        table[f"{name}_attribute" if name in table else name] = cells
    return table.set_axis(pd.Index(result.clusters, name="cluster"))


def _in_node_order(attributes: Any, graph: Any) -> Any:
    """The rows that belong to nodes, with each node's position as the index."""
    if not pd.api.types.is_list_like(attributes) and not hasattr(attributes, "to_pandas"):
        raise TypeError(f"attributes must be a table with a row for each node, not {type(attributes).__name__}")
    is_nested = isinstance(attributes, Mapping) and all(isinstance(each, Mapping) for each in attributes.values())
    if is_nested and (positions_in(graph.nodes, as_names(attributes)) != MISSING).sum() > len(attributes) / 2:
        attributes = pd.DataFrame(list(attributes.values()), list(attributes)).to_dict()  # as NetworkX has them
    is_one_column = isinstance(attributes, Mapping) and not all(map(pd.api.types.is_list_like, attributes.values()))
    given = pd.Series(attributes, name="value") if is_one_column else attributes
    table = pd.DataFrame(given.to_pandas() if hasattr(given, "to_pandas") else given)
    key = _id_column(table, graph) if table.index.names == [None] and table.index.dtype.kind in "iu" else None
    if key is not None:
        table = table.set_index(["side", key] if graph.sides is not None and "side" in table else key)
    if key is not None or isinstance(attributes, Mapping):  # which name even a bare matrix's rows
        graph = Named(graph.n_nodes, graph.nodes, graph.sides)
    rows = by_node(pd.Series(np.arange(len(table)), table.index), graph, "attributes")
    if (is_missing := pd.isna(rows)).any():
        warnings.warn(f"attributes has no row for {name_nodes(graph.nodes[is_missing])}", stacklevel=3)
    return table.take(rows[~is_missing].astype(np.intp)).set_axis(np.flatnonzero(~is_missing)).infer_objects()


def _id_column(table: Any, graph: Any) -> Any:
    """The column that names most of the nodes, if any does. A usual name for that goes first."""
    if graph.ids is None:  # the table's own ids say nothing about a bare matrix
        return "node" if "node" in table else None
    for name in sorted(table, key=lambda name: plain_name(str(name)) not in NODE_NAMES):
        column, is_usual = table[name], plain_name(str(name)) in NODE_NAMES
        if is_usual or (column.dtype.kind in "iuO" and column.is_unique):
            n_found = np.count_nonzero(positions_in(graph.nodes, column.to_numpy()) != MISSING)
            if 2 * n_found > min(len(table), graph.n_nodes):
                # Any small distinct numbers, such as ranks, look like the ids of nodes that are numbered in turn.
                is_small = column.dtype.kind in "iu" and column.median() <= len(table) == graph.n_nodes
                if is_small and not (is_usual or str(name).lower().endswith("_id") or are_same(column, graph.nodes)):
                    raise ValueError(
                        f"cannot tell whether {name!r} holds node ids. If so, rename it 'node'. "
                        "If the rows are in the order of the nodes, pass attributes.assign(node=result.nodes)"
                    )
                return name
    return next((name for name in ("node", "id") if name in table), None)  # other ids must not go by position


def _means(column: Any, labels: np.ndarray) -> dict[Any, str]:
    clusters = labels[column.index]
    counts, sums = np.bincount(clusters), np.bincount(clusters, column.to_numpy(float))
    (used,) = counts.nonzero()
    inside, outside = sums[used] / counts[used], (sums.sum() - sums[used]) / (len(column) - counts[used]).clip(1)
    form = "{} vs {}" if len(used) > 1 else "{}"
    return {at: form.format(*map(format_cell, means)) for at, *means in zip(used, inside, outside, strict=True)}


def _distinctive_values(column: Any, labels: np.ndarray) -> dict[int, str]:
    """The value whose share in each cluster most exceeds its share among the other nodes."""
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise TypeError(f"the attribute {column.name!r} must hold one value for each node: {error}") from None
    overlaps = Overlaps.of(labels[column.index], codes)
    sizes, totals = overlaps.sizes()
    inside = overlaps.counts / sizes[overlaps.first]
    outside = (totals[overlaps.second] - overlaps.counts) / (len(column) - sizes[overlaps.first]).clip(1)
    best = overlaps.best_pairs(inside - outside)
    form = "{} ({:.0%} vs {:.0%})" if len(best) > 1 else "{} ({:.0%})"
    cells = map(form.format, values[overlaps.second[best]], inside[best], outside[best])
    return dict(zip(overlaps.first[best], cells, strict=True))
