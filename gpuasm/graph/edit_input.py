"""Reads the edges and nodes that `Graph.edited` is given, and finds their places among the graph's nodes."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .. import backends
from ..backends import to_host
from ..inputs.forms import Entries, Meaning, as_edges
from ..inputs.ids import as_objects
from ..inputs.labels import MISSING, Named, name_nodes
from ..inputs.sides import share_ids
from ..inputs.tables import as_weights, from_columns, sample_of
from ..inputs.to_csr import as_entries, node_ids, with_positions
from . import Graph
from .build import Rules
from .layers import on_host, read_layers
from .matching import ascends, positions_in, spelt_like
from .read_again import COLUMNS, has_columns, rules_of


class Batch(NamedTuple):
    """Edges on the host. Their ends are positions among `ids`."""

    entries: Entries
    ids: np.ndarray
    sides: np.ndarray | None
    places: np.ndarray  # of the ids in the graph, or `MISSING`


def read_batch(data: Any, graph: Graph, layer: Any, weighted: bool) -> Batch | None:
    """None if it has no edges."""
    if hasattr(data, "__next__") or isinstance(data, Set):
        data = list(data)
    if data is None or (hasattr(data, "__len__") and not hasattr(data, "tocoo") and not len(data)):
        return None
    cpu, source = backends.select("cpu", 0), _source(data, graph, layer is None, weighted)
    entries = with_positions(cpu, as_entries(cpu, on_host(source)))
    if layer is not None:
        entries = replace(entries, layers=np.zeros(len(entries.sources), np.int32), layer_names=(layer,))
    ids, sides = np.arange(entries.n_nodes or 0) if (ids := node_ids(entries)) is None else ids, None
    if graph.sides is not None:
        entries, ids, sides = _on_two_sides(entries, ids, graph)
    entries = replace(entries, nodes=ids, n_nodes=len(ids), first_id=0, sides=sides, if_shared=None)
    return Batch(entries, ids, sides, places_in(graph, ids, sides))


def places_in(graph: Graph | Named, ids: np.ndarray, sides: np.ndarray | None = None) -> np.ndarray:
    if graph.ids is None and ids.dtype.kind in "iu":
        return np.where((ids >= 0) & (ids < graph.n_nodes), ids.astype(np.int64), MISSING)
    return positions_in(graph.nodes, ids, graph.sides, sides)


def _source(data: Any, graph: Graph, may_name_layers: bool, weighted: bool) -> Any:
    rules: Any = {name: rule for name, rule in graph.rules.items() if name in COLUMNS}
    weighted = weighted and rules.get("weight") is not False
    if isinstance(data, list | tuple) or (hasattr(data, "ndim") and not (has_columns(data) or hasattr(data, "tocoo"))):
        return _listed(data, weighted)
    if may_name_layers and "multiplex" in graph.kinds:
        rules.setdefault("layer", "layer")
    else:
        rules.pop("layer", None)
    if has_columns(data):  # a batch may have fewer columns than the graph's own table had
        sample = sample_of(data)[0]
        names = sample.names or [""]
        optional = {"layer"} if all(rules.get(end, names[0]) in names for end in COLUMNS[:2]) else set(COLUMNS)
        rules = {
            name: rule
            for name, rule in rules.items()
            if rule in names or (rule in range(sample.width) if isinstance(rule, int) else name not in optional)
        }
    elif hasattr(data, "is_directed") or hasattr(data, "tocoo"):
        rules = {name: rules[name] for name in ("weight", "layer") if name in rules and not hasattr(data, "tocoo")}
    if isinstance(data, Graph):
        return data.as_source()
    return Rules(**rules | ({} if weighted else {"weight": False})).source_of(data)


def _listed(edges: Any, weighted: bool) -> Entries:
    """Rows of two or three values are edges here, even if they are as many as a square matrix has."""
    is_array = getattr(edges, "ndim", 0) == 2
    are_rows = is_array or all(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, edges)))
    widths = {edges.shape[1]} if is_array else set(map(len, edges)) if are_rows else set()
    if widths not in ({2}, {3}):
        raise ValueError("edges must be a list of tuples, all (source, target) or all (source, target, weight)")
    sources, targets, *rest = edges.T if is_array else map(list, zip(*edges, strict=True))
    weights = rest[0] if rest and weighted else None
    if is_array or all(issubclass(kind, str | Number | None) for kind in {*map(type, sources), *map(type, targets)}):
        return from_columns(sources, targets, weights)
    places = {name: at for at, name in enumerate(dict.fromkeys([*sources, *targets]))}  # as NetworkX's nodes may be
    first, second = (np.array([places[name] for name in names]) for names in (sources, targets))
    return as_edges(as_objects(list(places)), first, second, None if weights is None else as_weights(weights))


def _on_two_sides(entries: Entries, ids: np.ndarray, graph: Graph) -> tuple[Entries, np.ndarray, np.ndarray]:
    """Edges run from side 0 to side 1. One that is plainly given the other way round is turned."""
    first, second = (places_in(graph, ids, np.full(len(ids), side)) != MISSING for side in (0, 1))
    sources, targets = entries.sources, entries.targets
    is_backward = (second & ~first)[sources], (first & ~second)[targets]
    has_one_list = "bipartite" not in graph.rules and not share_ids(graph.nodes, graph.sides)
    turned = np.logical_or(*is_backward) if has_one_list else np.logical_and(*is_backward)
    sources, targets = np.where(turned, [targets, sources], [sources, targets])
    if has_one_list and (faulty := second[sources] | first[targets] | np.isin(sources, targets)).any():
        edge = ids.item(entries.sources[faulty.argmax()]), ids.item(entries.targets[faulty.argmax()])
        raise ValueError(f"the edge {edge!r} does not run between the two sides of this bipartite graph")
    used, ends = np.unique(np.append(sources, targets.astype(np.int64) + len(ids)), return_inverse=True)
    sources, targets = np.split(ends.astype(np.int32), 2)
    return replace(entries, sources=sources, targets=targets), ids[used % len(ids)], (used >= len(ids)).astype(np.int8)


def checked_layers(batch: Batch, graph: Graph) -> dict[Any, Any]:
    """The batch's matrix for each layer that it names, or for None, with the weights that the graph's rules give."""
    entries, rules = batch.entries, rules_of(graph)
    rule = rules.get("symmetrize")
    if rule is None and entries.meaning is Meaning.EDGES and any("dropped direction" in note for note in graph.notes):
        rule = "sum"  # even if this batch happens to list each of its edges both ways
    directed, bipartite, signed = (kind in graph.kinds for kind in ("directed", "bipartite", "signed"))
    entries = replace(entries, signed=signed, loops=graph.rules.get("loops") is not False)
    layers = read_layers(entries, directed, bipartite, None if directed or bipartite else rule).layers
    return dict(zip(layers.names or (None,), layers.matrices, strict=True))


def nodes_named(names: Any, graph: Graph | Named, option: str) -> np.ndarray:
    """The positions of nodes that must all be the graph's."""
    if isinstance(names, str) or not hasattr(names, "__iter__"):
        raise TypeError(f"{option} must be a list of node ids, such as [{names!r}]")
    ids = (
        np.asarray(to_host(names)) if getattr(names, "dtype", None) in (np.int32, np.int64) else as_objects(list(names))
    )
    if len(ids) and ids.dtype == object and all(type(name) is int and abs(name) < 2**63 for name in ids):
        ids = ids.astype(np.int64)
    if graph.sides is not None and len(ids) and all(isinstance(name, tuple) and len(name) == 2 for name in ids):
        places = places_in(graph, as_objects([name for _, name in ids]), np.array([side for side, _ in ids]))
    elif len(ids) and share_ids(graph.nodes, graph.sides):
        raise ValueError(f"the two sides of this graph share ids, so {option} must name each node as (side, id)")
    else:
        places = places_in(graph, ids)
    if (places == MISSING).any():
        raise ValueError(f"{option} names {name_nodes(ids[places == MISSING])}, which the graph does not have")
    return places


class Roster(NamedTuple):
    """The graph's nodes and the new ones together. If the ids ascend, new ones are sorted in, and else come last."""

    ids: np.ndarray | None
    sides: np.ndarray | None
    is_new: np.ndarray
    added: np.ndarray  # the position of each id of the batch

    @classmethod
    def of(cls, graph: Graph, batch: Batch | None) -> Roster:
        if batch is None or not len(new := np.flatnonzero(batch.places == MISSING)):
            added = np.empty(0, np.int64) if batch is None else batch.places
            return cls(graph.ids, graph.sides, np.zeros(graph.n_nodes, bool), added)
        names, count = spelt_like(batch.ids[new], graph.nodes), graph.n_nodes
        sides = np.zeros(len(new), np.int8) if batch.sides is None else batch.sides[new]
        if names.dtype != object or len(set(map(type, names))) == 1:
            order = np.lexsort((_ranks(names), sides))
            new, names, sides = new[order], names[order], sides[order]
        old = graph.nodes.astype(np.result_type(graph.nodes, names), copy=False)
        gaps = _gaps(old, graph.sides, names, sides)
        is_new = np.zeros(count + len(new), bool)
        is_new[gaps + np.arange(len(new))] = True
        added = batch.places + np.searchsorted(gaps, batch.places, "right")
        added[new] = gaps + np.arange(len(new))
        is_bare = graph.ids is None and np.array_equal(names, np.arange(count, len(is_new)))
        ids = None if is_bare else np.insert(old, gaps, names)
        return cls(ids, None if graph.sides is None else np.insert(graph.sides, gaps, sides), is_new, added)

    def places(self, earlier: np.ndarray) -> np.ndarray:
        """From positions in the graph."""
        gaps = np.flatnonzero(self.is_new)
        return earlier + np.searchsorted(gaps - np.arange(len(gaps)), earlier, "right")

    def origins(self) -> np.ndarray:
        new = np.flatnonzero(self.is_new)
        return np.insert(np.arange(len(self.is_new) - len(new)), new - np.arange(len(new)), MISSING)


def _ranks(names: np.ndarray) -> np.ndarray:
    try:
        return np.argsort(np.argsort(names, kind="stable"))
    except TypeError:
        return np.arange(len(names))


def _gaps(old: np.ndarray, old_sides: np.ndarray | None, names: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Before which old node each new one goes."""
    last = np.full(len(names), len(old))
    if old_sides is not None and (old_sides[1:] < old_sides[:-1]).any():
        return last
    border, gaps = len(old) - (0 if old_sides is None else int(np.count_nonzero(old_sides))), last.copy()
    for side, (start, end) in enumerate(((0, border), (border, len(old)))):
        if not (ascends(old[start:end]) and ascends(names[sides == side])):
            return last
        try:
            gaps[sides == side] = start + np.searchsorted(old[start:end], names[sides == side])
        except TypeError:
            return last
    return gaps
