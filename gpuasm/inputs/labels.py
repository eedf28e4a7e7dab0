"""Lines up users' labels with a graph's nodes, and turns them, whatever their type, into small integers."""

from __future__ import annotations

from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..backends import on_gpu, to_gpu, to_host
from ..backends.interface import Array
from .forms import plural
from .ids import as_objects
from .matrices import library_of
from .sides import share_ids, sided

NAMES_SHOWN = 5
MISSING = -1


class Nodes(Protocol):
    """What is needed of a `Graph`."""

    n_nodes: int
    ids: np.ndarray | None
    sides: np.ndarray | None
    backend: Any

    @property
    def nodes(self) -> np.ndarray: ...


class Named(NamedTuple):
    """A graph's nodes, without its edges."""

    n_nodes: int
    ids: np.ndarray | None
    sides: np.ndarray | None = None

    @property
    def nodes(self) -> np.ndarray:
        return np.arange(self.n_nodes) if self.ids is None else self.ids


def encode_labels(labels: Any, graph: Nodes, option: str) -> Array:
    """int32 labels below the node count, on the graph's backend. `option` names the argument in errors."""
    codes = _codes(by_node(labels, graph, option), option)
    if _has_gaps(codes):
        raise ValueError(f"{option} has no label for {name_nodes(graph.nodes[codes == MISSING])}")
    return graph.backend.asarray(codes).astype(np.int32)


def encode_start(initial: Any, fixed: Any, graph: Nodes) -> tuple[Array, Array]:
    """`initial` as labels and `fixed` as a mask, on the graph's backend. Either may be None.

    A node without a label starts alone, and one that the mask does not mention is free.
    """
    if initial is None:
        return None, None
    codes = _codes(by_node(initial, graph, "initial"), "initial")
    if isinstance(fixed, list | tuple | Set | np.ndarray):  # a list of nodes is told so, rather than of its length
        fixed = _mask(_as_array(fixed))
    mask = None if fixed is None else _mask(by_node(fixed, graph, "fixed"))
    if _has_gaps(codes):
        is_new = codes == MISSING
        if mask is not None and len(unlabelled := graph.nodes[is_new & to_host(mask)]):
            raise ValueError(f"fixed is True for {name_nodes(unlabelled)}, for which initial has no label")
        codes[is_new] = codes.max() + 1 + np.arange(np.count_nonzero(is_new))
    return graph.backend.asarray(codes).astype(np.int32), None if mask is None else graph.backend.asarray(mask)


def name_nodes(nodes: np.ndarray) -> str:
    """For a message: "node 7", or "12 nodes: 7, 8, ..."."""
    return f"node {_listed(nodes)}" if len(nodes) == 1 else f"{plural(len(nodes), 'node')}: {_listed(nodes)}"


def _listed(names: np.ndarray) -> str:
    return ", ".join(map(repr, names[:NAMES_SHOWN].tolist())) + ", ..." * (len(names) > NAMES_SHOWN)


def by_node(given: Any, graph: Nodes | Named, option: str) -> Array:
    """A value for each node in turn, which is None where `given` does not name the node."""
    if _is_result(given) and given.graph is graph:
        return given.labels
    if isinstance(given, Mapping):
        with suppress(KeyError):
            if graph.sides is None:
                return as_objects([given[node] for node in graph.nodes.tolist()])
        keys = as_objects(list(given))
        return _by_name(as_objects(list(given.values())), keys, _keyed_like(keys, graph, option), option)
    values, names = _values_and_names(given, option)
    if (
        _is_result(given)
        and given.sides is not None
        and (graph.sides is not None or share_ids(given.nodes, given.sides))
    ):
        names = sided(given.nodes, given.sides)
    graph = graph if names is None else _keyed_like(names, graph, option)
    if names is not None and graph.ids is not None:
        return _by_name(values, names, graph, option)
    # At most one side has names. The other's nodes have only their numbers.
    if len(values) == graph.n_nodes:
        is_indexed = _is_result(given) or hasattr(type(given), "loc")  # unlike a list or an array
        if is_indexed and _is_shuffled_range(graph.ids if names is None else names):
            by_name = "dict(zip(result.nodes, result.labels))" if _is_result(given) else "series.to_dict()"
            in_order = "result.labels" if _is_result(given) else "series.to_numpy()"
            raise ValueError(
                f"{option} and the graph both number the nodes from 0 to {graph.n_nodes - 1}, in different orders. "
                f"Pass {by_name} if equal numbers are the same node, or {in_order} to go by position"
            )
        return values
    if names is not None and _are_numbers_below(names, graph.n_nodes):
        return _by_name(values, names, graph, option)
    noun = "value" if option in ("fixed", "node_weights") else "label"
    raise ValueError(
        f"{option} must hold one {noun} for each of the {graph.n_nodes} nodes, but has {len(values)}. "
        "To match by name, pass a mapping from nodes"
    )


def listed_labels(given: Any, option: str) -> Array:
    """All the labels in what `by_node` takes, also those of names that are not in the graph."""
    return as_objects(list(given.values())) if isinstance(given, Mapping) else _values_and_names(given, option)[0]


def _keyed_like(names: np.ndarray, graph: Nodes | Named, option: str) -> Nodes | Named:
    """The nodes of a bipartite graph are named by (side, id), or where that tells them apart, by id."""
    if graph.sides is None or not len(names):
        return graph
    is_pair = isinstance(first := names[0], tuple) and len(first) == 2 and first[0] in (0, 1)
    are_shared = share_ids(graph.nodes, graph.sides)
    if is_pair and (are_shared or first not in graph.nodes.tolist()):
        return Named(graph.n_nodes, sided(graph.nodes, graph.sides))
    if are_shared:
        raise ValueError(
            f"the two sides of this graph share ids, so {option} must name each node as (side, id), such as "
            f"{sided(graph.nodes[:1], graph.sides[:1])[0]!r}"
        )
    return graph


def _is_result(given: Any) -> bool:
    return hasattr(type(given), "communities") and "gpuasm" in library_of(given)


def _values_and_names(given: Any, option: str) -> tuple[Array, np.ndarray | None]:
    if _is_result(given):
        return given.labels, given.graph.ids
    if isinstance(given, list | tuple) and given and isinstance(given[0], set):
        raise TypeError(f"{option} must give each node's label; for sets of nodes, pass a mapping from node to label")
    if "dask" in library_of(given):
        given = given.compute()
    if isinstance(given, str | Set) or hasattr(type(given), "columns") or not hasattr(given, "__len__"):
        raise TypeError(f"{option} must be a sequence of labels or a mapping from nodes, not {type(given).__name__}")
    if getattr(given, "ndim", 1) != 1:
        raise ValueError(f"{option} must hold one value for each node, but has shape {tuple(given.shape)}")
    if library_of(given) & {"cudf", "xarray"}:
        given = given.to_pandas()
    index = getattr(given, "index", None) if "pandas" in library_of(given) else None
    return _as_array(given), None if index is None or _only_counts_rows(index) else index.to_numpy()


def _only_counts_rows(index: Any) -> bool:
    """pandas' default index does. A slice of it names nodes, and so does a column that pandas keeps as a range."""
    return type(index).__name__ == "RangeIndex" and (index.start, index.step, index.name) == (0, 1, None)


def _as_array(values: Any) -> Array:
    """Integers and booleans stay where they are. Anything else, and anything with gaps, becomes Python objects."""
    if on_gpu(values):
        values = to_gpu(values)
    if hasattr(values, "__array__") and not np.ma.is_masked(values):
        array = values if on_gpu(values) else np.asarray(values)
        if array.dtype.kind in "biu":
            return array
    for method in ("to_pylist", "tolist"):  # Arrow's scalars would hide a null, and floats would round large integers
        if hasattr(type(values), method):
            return as_objects(getattr(values, method)())
    return as_objects(values)


def _are_numbers_below(names: np.ndarray, limit: int) -> bool:
    return names.dtype.kind in "iu" and len(names) > 0 and names.min() >= 0 and names.max() < limit


def _is_shuffled_range(names: np.ndarray | None) -> bool:
    if names is None or not _are_numbers_below(names, len(names)):
        return False
    return bool((names[1:] < names[:-1]).any() and np.bincount(names.astype(np.int64)).max() == 1)


def _by_name(values: Array, names: np.ndarray, graph: Nodes | Named, option: str) -> Array:
    nodes = graph.nodes
    with suppress(TypeError):  # pd.NA among the names
        if names is nodes or np.array_equal(names, nodes):
            return values
    values, name_list = to_host(values), names.tolist()
    row_of = {name: row for row, name in enumerate(name_list)}
    if len(row_of) < len(names):
        codes = _codes(values, option)
        if (differs := codes != codes[[row_of[name] for name in name_list]]).any():
            raise ValueError(f"{option} has two different values for node {name_list[differs.argmax()]!r}")
    rows = np.array([row_of.get(node, MISSING) for node in nodes.tolist()], np.int64)
    if (rows != MISSING).all():
        return values[rows]
    # A file or a JSON object turns 7 into "7", and back. A name that is itself a node is never taken for another.
    spare = set(row_of.values()).difference(rows.tolist())
    row_of_text = {_as_text(name_list[row]): row for row in sorted(spare)}
    rows[rows == MISSING] = [row_of_text.get(_as_text(node), MISSING) for node in nodes[rows == MISSING].tolist()]
    if (rows == MISSING).all() and len(names):
        raise ValueError(
            f"{option} names none of the graph's nodes: it has {_listed(names)} and the graph has {_listed(nodes)}. "
            "If it is in the order of graph.nodes, pass its values alone, as result.labels or series.to_numpy()"
        )
    return np.append(values.astype(object), [None])[rows]


def _as_text(name: Any) -> str:
    return str(tuple(map(str, name)) if isinstance(name, tuple) else name)


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)  # NaN and NaT
    except TypeError:  # pd.NA is neither true nor false
        return True


def _codes(values: Array, option: str) -> Array:
    """Numbers below the count of the values. Only an array on the host can have any `MISSING`."""
    if values.dtype != object:
        if len(values) and values.min() >= 0 and values.max() < len(values):
            return values
        return np.unique(values, return_inverse=True)[1]
    listed = values.tolist()
    try:
        codes = dict.fromkeys(listed, MISSING)
    except TypeError as error:
        raise TypeError(f"each label in {option} must be hashable: {error}") from None
    codes.update({value: code for code, value in enumerate(value for value in codes if not is_missing(value))})
    return np.fromiter(map(codes.__getitem__, listed), np.int32, len(listed))


def _has_gaps(codes: Array) -> bool:
    return not on_gpu(codes) and codes.min(initial=0) < 0


def _mask(values: Array) -> Array:
    if values.dtype == object:
        values = np.array([False if is_missing(value) else value for value in values.tolist()])
    if values.dtype != bool and values.size:
        raise TypeError("fixed must be a mask of True and False, such as np.isin(graph.nodes, chosen_nodes)")
    return values.astype(bool)
