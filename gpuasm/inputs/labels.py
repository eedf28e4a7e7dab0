"""Lines up values by node, such as labels or weights, with a graph's nodes. `graph` is a `Graph` or a `Named`."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from ..backends import Array, on_gpu, to_gpu, to_host
from .checks import MAX_WEIGHT, MIN_HEAVIEST
from .ids import as_names, as_objects, unwrapped
from .matching import MISSING, Named, are_same, ascends, listed, name_nodes, positions_in, split_sides
from .matrices import as_array, library_of
from .tables import only_counts_rows

__all__ = ["MISSING", "Keyed", "Named", "by_node", "encode_labels", "encode_start", "name_nodes"]


class Keyed(NamedTuple):
    """Values, with the nodes that they belong to unless they are in the graph's order."""

    values: Array
    names: np.ndarray | None = None
    sides: np.ndarray | None = None


def encode_labels(labels: Any, graph: Any, option: str) -> Array:
    """int32 labels below the node count, on the graph's backend. `option` names the argument in errors."""
    codes = label_codes(by_node(labels, graph, option), option)
    if _has_gaps(codes):
        raise ValueError(f"{option} has no label for {name_nodes(graph.nodes[codes == MISSING])}")
    return graph.backend.asarray(codes).astype(np.int32)


def encode_start(initial: Any, fixed: Any, graph: Any) -> tuple[Array, Array]:
    """`initial` as labels and `fixed` as a mask, on the graph's backend. Either may be None.

    A node without a label starts alone, and one that the mask does not mention is free.
    """
    if initial is None:
        return None, None
    codes = label_codes(by_node(initial, graph, "initial"), "initial")
    if isinstance(fixed, list | tuple | Set | np.ndarray):  # a list of nodes is told so, rather than of its length
        fixed = _mask(_as_values(fixed))
    mask = None if fixed is None else _mask(by_node(fixed, graph, "fixed"))
    if _has_gaps(codes):
        if mask is not None and len(unlabelled := graph.nodes[(codes == MISSING) & to_host(mask)]):
            raise ValueError(f"fixed is True for {name_nodes(unlabelled)}, for which initial has no label")
        codes = each_gap_alone(codes)
    return graph.backend.asarray(codes).astype(np.int32), None if mask is None else graph.backend.asarray(mask)


def each_gap_alone(codes: np.ndarray) -> np.ndarray:
    return np.where(codes == MISSING, codes.max(initial=MISSING) + np.cumsum(codes == MISSING), codes)


def by_node(given: Any, graph: Any, option: str) -> Array:
    """A value for each node in turn, which is None where `given` does not name the node."""
    (values, names, _), rows = rows_by_node(given, graph, option)
    if rows is None or (rows != MISSING).all():
        return values if rows is None else to_host(values)[rows]
    if names is not None and len(names) and (rows == MISSING).all():
        raise ValueError(
            f"{option} names none of the graph's nodes: it has {listed(names)} and the graph has {listed(graph.nodes)}"
            ". If it is in the order of graph.nodes, pass its values alone, as result.labels or series.to_numpy()"
        )
    return np.append(to_host(values).astype(object), [None])[rows]


def rows_by_node(given: Any, graph: Any, option: str) -> tuple[Keyed, np.ndarray | None]:
    """All that was given, and each node's row in it or `MISSING`. No rows if it is in the graph's order."""
    values, names, sides = found = _keyed(given, option)
    # Where only one of the two has names, the other's nodes have only their numbers.
    is_by_name = isinstance(given, Mapping | Keyed) or hasattr(type(given), "columns")
    if names is None or (graph.ids is None and not is_by_name):
        if len(values) == graph.n_nodes:
            is_indexed = _is_result(given) or hasattr(type(given), "loc")  # unlike a list or an array
            own = graph.ids if names is None else names
            if is_indexed and _are_numbers_below(own, len(values)) and not ascends(own) and ascends(np.sort(own)):
                by_name = "dict(zip(result.nodes, result.labels))" if _is_result(given) else "series.to_dict()"
                in_order = "result.labels" if _is_result(given) else "series.to_numpy()"
                raise ValueError(
                    f"{option} and the graph both number the nodes from 0 to {graph.n_nodes - 1}, in different orders. "
                    f"Pass {by_name} if equal numbers are the same node, or {in_order} to go by position"
                )
            return found, None
        if names is None or not _are_numbers_below(names, graph.n_nodes):
            noun = "value" if option in ("fixed", "node_weights") else "label"
            raise ValueError(
                f"{option} must hold one {noun} for each of the {graph.n_nodes} nodes, but has {len(values)}. "
                "To match by name, pass a mapping from nodes"
            )
    if sides is None:
        names, sides = split_sides(names, graph, option)
    if are_same(names, graph.nodes) and (sides is None or are_same(sides, graph.sides)):
        return found, None
    rows = positions_in(names, graph.nodes, sides, graph.sides)
    if np.count_nonzero(rows != MISSING) < len(names):  # the rest name other nodes, or one again
        codes = label_codes(to_host(values), option)
        if (differs := codes != codes[positions_in(names, names, sides, sides)]).any():
            raise ValueError(f"{option} has two different values for {name_nodes(names[differs][:1])}")
    return found, rows


def _is_result(given: Any) -> bool:
    return hasattr(type(given), "communities") and "gpuasm" in library_of(given)


def _keyed(given: Any, option: str) -> Keyed:
    if isinstance(given, Keyed):
        return given
    if _is_result(given):
        return Keyed(given.labels, given.graph.ids, given.sides)
    if isinstance(given, Mapping):
        return Keyed(_as_values(list(given.values())), as_names(given))
    if isinstance(given, list | tuple) and given and isinstance(given[0], set):
        raise TypeError(f"{option} must give each node's label; for sets of nodes, pass a mapping from node to label")
    if "dask" in library_of(given):
        given = given.compute()
    columns = [*getattr(given, "column_names", given.columns)] if hasattr(type(given), "columns") else []
    for node, cluster in (("node", "cluster"), ("vertex", "partition")):  # the two styles of `to_frame`
        if node in columns and cluster in columns and option not in ("fixed", "node_weights"):
            sides = as_names(given["side"]) if "side" in columns else None
            return Keyed(as_names(given[cluster]), as_names(given[node]), sides)
    if isinstance(given, str | Set) or hasattr(type(given), "columns") or not hasattr(given, "__len__"):
        raise TypeError(f"{option} must be a sequence of labels or a mapping from nodes, not {type(given).__name__}")
    if getattr(given, "ndim", 1) != 1:
        raise ValueError(f"{option} must hold one value for each node, but has shape {tuple(given.shape)}")
    if library_of(given) & {"cudf", "xarray"}:
        given = given.to_pandas()
    index = getattr(given, "index", None) if "pandas" in library_of(given) else None
    return Keyed(_as_values(given), None if index is None or only_counts_rows(index) else index.to_numpy())


def _as_values(values: Any) -> Array:
    """Integers and booleans stay where they are. Anything else, and anything with gaps, becomes Python objects."""
    values = as_array(values) if "torch" in library_of(values) else to_gpu(values) if on_gpu(values) else values
    if hasattr(values, "__array__") and not np.ma.is_masked(values):
        array = values if on_gpu(values) else np.asarray(values)
        if array.dtype.kind in "biu":
            return array
    return as_objects(unwrapped(values))


def _are_numbers_below(names: Any, limit: int) -> bool:
    return names is not None and names.dtype.kind in "iu" and len(names) > 0 and 0 <= names.min() <= names.max() < limit


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)  # NaN and NaT
    except TypeError:  # pd.NA is neither true nor false
        return True


def label_codes(values: Array, option: str) -> Array:
    """Numbers below the count of the values. Only an array on the host can have any `MISSING`."""
    if values.dtype != object:
        if len(values) and values.min() >= 0 and values.max() < len(values):
            return values
        return np.unique(values, return_inverse=True)[1]
    labels = values.tolist()
    try:
        codes = dict.fromkeys(labels, MISSING)
    except TypeError as error:
        raise TypeError(f"each label in {option} must be hashable: {error}") from None
    codes.update({value: code for code, value in enumerate(value for value in codes if not is_missing(value))})
    return np.fromiter(map(codes.__getitem__, labels), np.int32, len(labels))


def _has_gaps(codes: Array) -> bool:
    return not on_gpu(codes) and codes.min(initial=0) < 0


def _mask(values: Array) -> Array:
    if values.dtype == object:
        values = np.array([False if is_missing(value) else value for value in values.tolist()])
    if values.dtype != bool and values.size:
        raise TypeError("fixed must be a mask of True and False, such as np.isin(graph.nodes, chosen_nodes)")
    return values.astype(bool)


def node_weights_of(given: Any, graph: Any, others: Any = np.nan) -> np.ndarray:
    """Checked weights. A node that has none gets `others`, or its own value among them."""
    (values, _, _), rows = rows_by_node(given, graph, "node_weights")
    values = [np.nan if is_missing(each) else each for each in values] if values.dtype == object else to_host(values)
    try:
        weights = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"node_weights must be numbers: {error}") from None
    weights = weights if rows is None else np.append(weights, np.nan)[rows]
    if np.isnan(weights := np.where(np.isnan(weights), others, weights)).any():
        raise ValueError(f"node_weights has no weight for {name_nodes(graph.nodes[np.isnan(weights)])}")
    if (faulty := (weights < MIN_HEAVIEST) | (weights > MAX_WEIGHT)).any():
        raise ValueError(
            f"node_weights must be positive, from {MIN_HEAVIEST:g} to {MAX_WEIGHT:g}, "
            f"but has {weights[faulty][0]:g} for {name_nodes(graph.nodes[faulty][:1])}"
        )
    return weights
