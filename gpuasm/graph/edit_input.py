"""Reads the edges and nodes that `Graph.edited` is given, and finds their places among the graph's nodes."""

from collections.abc import Set
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .. import backends
from ..inputs.advice import InputError
from ..inputs.forms import Decisions, Entries, Meaning
from ..inputs.ids import as_names, as_objects, unwrapped
from ..inputs.matching import MISSING, ascends, name_nodes, positions_in, split_sides
from ..inputs.reading import COLUMN_OPTIONS, Reading, as_columns
from ..inputs.sides import share_ids, split_edges
from ..inputs.tables import from_rows, table_of
from ..inputs.to_csr import as_entries, with_positions
from . import Graph
from .build import source_of
from .layers import nodes_of, read_layer, split_layers
from .read_again import AS_BEFORE, fitted, has_columns


class Batch(NamedTuple):
    entries: Any  # `Entries` on the host, with their own `nodes`
    places: np.ndarray  # of those in the graph, or `MISSING`


def read_batch(data: Any, graph: Graph, layer: Any, weighted: bool) -> Batch | None:
    """None if it has no edges."""
    if hasattr(data, "__next__") or isinstance(data, Set):
        data = list(data)
    if data is None or (hasattr(data, "__len__") and not hasattr(data, "tocoo") and not len(data)):
        return None
    cpu = backends.select("cpu", 0)
    entries = with_positions(cpu, as_entries(cpu, _source(data, graph, layer is None, weighted)))
    if layer is not None:
        entries = replace(entries, layers=np.zeros_like(entries.sources), layer_names=tuple(unwrapped([layer])))
    entries = replace(entries, nodes=nodes_of(entries).nodes, sides=None, if_shared=None)
    edges: Any = entries if graph.sides is None else _on_two_sides(entries, nodes_of(entries).nodes, graph)
    return Batch(edges, places_in(graph, edges.nodes, edges.sides))


def places_in(graph: Any, ids: np.ndarray, sides: np.ndarray | None = None) -> np.ndarray:
    if graph.ids is None and ids.dtype.kind in "iu":
        return np.where((ids >= 0) & (ids < graph.n_nodes), ids.astype(np.int64), MISSING)
    return positions_in(graph.nodes, ids, graph.sides, sides)


def _source(data: Any, graph: Graph, may_name_layers: bool, weighted: bool) -> Any:
    if isinstance(data, Graph):
        return data.as_source()
    columns = {name: rule for name, rule in graph.reading.given.items() if name in COLUMN_OPTIONS}
    columns |= {} if weighted else {"weight": False}
    columns["layer"] = columns.get("layer", "layer") if may_name_layers and "multiplex" in graph.kinds else None
    # Rows of two or three values are edges here, even if they are as many as a square matrix has.
    if isinstance(data, list | tuple) or (hasattr(data, "ndim") and not (has_columns(data) or hasattr(data, "tocoo"))):
        return from_rows(data, columns.get("weight") is not False)
    if has_columns(data):  # a batch may have fewer columns than the graph's own table had
        names = table_of(data)[0].names or []
        lacking = {name for name, rule in columns.items() if {*as_columns(rule)} - {*names, *range(len(names))}}
        dropped = lacking if lacking & {"source", "target"} else lacking & {"layer"}
        columns = {name: rule for name, rule in columns.items() if name not in dropped}
    return source_of(data, fitted(Reading(**columns), data))


def _on_two_sides(entries: Entries, ids: np.ndarray, graph: Graph) -> Entries:
    """Edges run from side 0 to side 1. One that is plainly given the other way round is turned."""
    first, second = (places_in(graph, ids, np.full(len(ids), side)) != MISSING for side in (0, 1))
    sources, targets = entries.sources, entries.targets
    is_backward = (second & ~first)[sources], (first & ~second)[targets]
    has_one_list = graph.reading.bipartite is None and not share_ids(graph.nodes, graph.sides)
    turned = np.logical_or(*is_backward) if has_one_list else np.logical_and(*is_backward)
    sources, targets = np.where(turned, [targets, sources], [sources, targets])
    if has_one_list and (faulty := second[sources] | first[targets] | np.isin(sources, targets)).any():
        edge = ids.item(entries.sources[faulty.argmax()]), ids.item(entries.targets[faulty.argmax()])
        raise ValueError(f"the edge {edge!r} does not run between the two sides of this bipartite graph")
    return split_edges(np, replace(entries, sources=sources, targets=targets), ids)


def checked_layers(batch: Batch, graph: Graph, reading: Reading) -> dict[Any, tuple[Any, list[Decisions]]]:
    """The batch's matrix and decisions for each layer that it names, or for None, as if it were part of the graph's."""
    kind: Any = {"signed": "signed" in graph.kinds, "has_arcs": "directed" in graph.kinds}
    layers = {}
    for name, part in split_layers(replace(batch.entries, **kind, loops=reading.loops is not False, notes=())).items():
        earlier, rule = {each.directions for each in reading.decided(name)}, reading.symmetrize
        if rule is None and part.meaning is Meaning.EDGES and earlier & {"one-way", "two-way"} and graph.sides is None:
            rule = "sum"  # even if this batch happens to list each of its edges both ways
        _, (*_, now) = layers[name] = read_layer(backends.select("cpu", 0), part, name, rule)
        if "mutual" in earlier and now.directions in ("one-way", "two-way") and not now.is_undirected:
            raise InputError(
                "the graph's edges were all listed in both directions, and so counted once. These are not, which "
                "would double the others. List these in both directions too",
                AS_BEFORE,
            )
    return layers


def nodes_named(names: Any, graph: Any, option: str) -> np.ndarray:
    """The positions of nodes that must all be the graph's."""
    if isinstance(names, str) or not hasattr(names, "__iter__") or getattr(names, "ndim", 1) == 0:
        raise TypeError(f"{option} must be a list of node ids, such as [{names!r}]")
    places = places_in(graph, *split_sides(ids := as_names(names), graph, option))
    if (places == MISSING).any():
        raise ValueError(f"{option} names {name_nodes(ids[places == MISSING])}, which the graph does not have")
    return places


class Roster(NamedTuple):
    """The graph's nodes and the new ones together. If the ids ascend, new ones are sorted in, and else come last."""

    ids: np.ndarray | None
    sides: np.ndarray | None
    is_new: np.ndarray
    added: np.ndarray  # the position of each id of the batch
    places: np.ndarray  # and of each node of the graph

    @classmethod
    def of(cls, graph: Graph, batch: Batch | None) -> Self:
        count = graph.n_nodes
        if batch is None or not len(new := np.flatnonzero(batch.places == MISSING)):
            added = np.empty(0, np.int64) if batch is None else batch.places
            return cls(graph.ids, graph.sides, np.zeros(count, bool), added, np.arange(count))
        names = batch.entries.nodes[new]
        if names.dtype.kind in "iu" and np.result_type(names, graph.nodes).kind not in "iu":
            are_text = set(map(type, graph.nodes)) == {str}  # in one table, too, 7 among names is text
            names = as_objects(list(map(str if are_text else int, names)))
        ids = np.concatenate([graph.nodes, names], dtype=np.result_type(graph.nodes, names))
        sides = None if graph.sides is None else np.append(graph.sides, batch.entries.sides[new])
        order = _merged(ids, sides, count)
        added, places = batch.places.copy(), np.empty_like(order)
        added[new], places[order] = count + np.arange(len(new)), np.arange(len(order))
        is_bare = graph.ids is None and np.array_equal(ids[order], np.arange(len(ids)))
        sides = None if sides is None else sides[order]
        return cls(None if is_bare else ids[order], sides, order >= count, places[added], places[:count])


def _merged(ids: np.ndarray, sides: np.ndarray | None, count: int) -> np.ndarray:
    """The order of the ids, by side too, if that leaves the first `count` as they are. Else the others follow those."""
    order = np.arange(len(ids))
    if sides is None and count and ascends(ids[count - 1 :]):
        return order
    for start in (count, 0):  # a stable sort merges runs that are in order
        with suppress(TypeError):  # ids of several types have no order
            rest = order[start:][np.argsort(ids[order[start:]], kind="stable")]
            rest = rest if sides is None else rest[np.argsort(sides[rest], kind="stable")]
            if ascends(rest[rest < count]):
                order[start:] = rest
    return order
