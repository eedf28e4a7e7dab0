"""`Graph.edited`: a copy of a graph with some edges and nodes added or removed, which remembers what changed."""

import weakref
from dataclasses import replace
from functools import reduce
from operator import add as plus
from typing import Any

import numpy as np

from .. import backends
from ..backends.interface import Backend, Findings, Rows, to_host
from ..inputs.forms import Decisions
from ..inputs.labels import node_weights_of
from ..inputs.matching import MISSING, Named, name_nodes, positions_in
from ..inputs.reading import Reading
from ..inputs.symmetry import combined
from ..inputs.to_csr import Placed, extremes, rows_of
from . import Graph
from .csr_patch import Patch, entries_of, patched, weights_at, with_empty_rows, without_empty_rows
from .difference import Difference, with_reweighed
from .edit_input import Batch, Roster, checked_layers, nodes_named, places_in, read_batch
from .kinds import PLAIN, Kind, Layers
from .layers import check_count
from .read_again import lasting_reading
from .storage import Local, Stored, as_matrix, as_source, store


def edited(
    graph: Graph, add: Any, remove: Any, remove_nodes: Any, layer: Any, node_weights: Any, symmetrize: str | None
) -> Graph:
    if layer is not None and "multiplex" not in graph.kinds:
        raise ValueError("layer names a layer of a multiplex graph, and this graph has none")
    reading = graph.reading if symmetrize is None else replace(lasting_reading(graph), symmetrize=symmetrize)
    with reading.advising():
        batches = read_batch(add, graph, layer, True), read_batch(remove, graph, layer, False)
        edit = _Edit(graph, reading, *batches, remove_nodes)
    is_resident = not graph.in_blocks
    backend, rows = graph.backend if is_resident else backends.select("cpu", 0), graph.storage.whole_rows()
    rows = with_empty_rows(backend, Rows(*map(backend.asarray, rows)), edit.roster.is_new)
    if graph.layers is None:
        layers, patch = None, edit.patch(backend, rows, None, 1.0)
    else:
        layers, patch = _edited_layers(edit, graph.layers)
    edit.check_removed()
    before = weights_at(backend, rows, *patch[:2])
    rows = without_empty_rows(backend, patched(backend, rows, patch), edit.is_gone)

    weights, ids, notes = edit.node_weights(node_weights), edit.ids, tuple(edit.steps)
    kind = layers.kind(weights) if layers else PLAIN if weights is None else Kind(node_weights=weights)
    if is_resident:
        stored = Stored(_resident(graph, rows, patch, before, kind), ids, notes, graph.from_gpu, kind, layers)
    else:
        name = "cpu" if hasattr(graph.storage, "client") else graph.backend.name
        stored = store(as_source(rows, nodes=ids), name, kind=kind)
    later = Graph.of(stored._replace(notes=notes, from_gpu=graph.from_gpu, layers=layers), reading)
    if client := getattr(graph.storage, "client", None):
        later = Graph(later, graph.backend.name, client=client)
    later.edit = weakref.ref(graph), with_reweighed(edit.difference(), graph, later)
    return later


class _Edit:
    """Nodes go by their places in the roster, which has both the new nodes and those that are to go."""

    def __init__(
        self, graph: Graph, reading: Reading, added: Batch | None, removed: Batch | None, remove_nodes: Any
    ) -> None:
        self.graph, self.roster, self.removed = graph, Roster.of(graph, added), removed
        self.count, self.has_arcs = len(self.roster.is_new), bool(graph.layers and graph.layers.has_arcs)
        self.gone = self.roster.places[nodes_named(() if remove_nodes is None else remove_nodes, graph, "remove_nodes")]
        self.is_gone = np.zeros(self.count, bool)
        self.is_gone[self.gone] = True
        if added and (clash := self.is_gone[self.roster.added]).any():
            raise ValueError(f"add has edges at {name_nodes(added.entries.nodes[clash])}, which remove_nodes removes")
        self.added = {} if added is None else checked_layers(added, graph, reading)
        self.ids = self.kept(np.arange(self.count) if self.roster.ids is None and len(self.gone) else self.roster.ids)
        self.reading = reading
        self.steps: list[Any] = [each for each in reading.steps if isinstance(each, str)]
        self.steps += [each._replace(weaker=None) for each in reading.decisions if each.notes() or not each.weaker]
        for name, (_, (*_, now)) in self.added.items():  # a layer's first edges settle how its directions count
            if not (reading.decided(name) and graph.n_edges):
                self.steps.append(Decisions(name, directions=now.directions, is_undirected=now.is_undirected))
            if now.loops == "kept" and not any(each.loops == "kept" for each in reading.decided(name)):
                self.steps.append(Decisions(name, noun=now.noun).with_loops(now.n_loops))  # and its first loops theirs
        if None in self.added and "multiplex" in graph.kinds:
            example = graph.layers.names[0]  # type: ignore[union-attr, index]
            raise ValueError(
                f"say which layer the edges join, as with layer={example!r}, or give them a column of layers"
            )
        self.was_found = np.zeros(0 if removed is None else len(removed.entries.sources), bool)
        self.changes: list[tuple[np.ndarray, np.ndarray]] = []

    def _keys(self, owners: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return owners.astype(np.int64) * self.count + neighbours

    def _removals(self, backend: Backend, rows: Rows, layer: Any) -> np.ndarray:
        keys = [self._keys(*entries_of(backend, rows, self.gone, not self.has_arcs))]
        if self.removed:
            entries, places = self.removed.entries, self.removed.places
            applies = (places[entries.sources] != MISSING) & (places[entries.targets] != MISSING)
            if entries.layer_names is not None:
                applies &= np.array([str(name) == str(layer) for name in entries.layer_names])[entries.layers]
            ends = [self.roster.places[places[each[applies]]] for each in (entries.sources, entries.targets)]
            self.was_found[applies] |= weights_at(backend, rows, *ends) != 0
            keys += [self._keys(*ends), self._keys(*ends[::-1])][: 2 - self.has_arcs]
        return np.concatenate(keys)

    def check_removed(self) -> None:
        if self.removed and not self.was_found.all():
            entries, at = self.removed.entries, self.was_found.argmin()
            edge = entries.nodes.item(entries.sources[at]), entries.nodes.item(entries.targets[at])
            others = f" and {n_more:,} more" if (n_more := np.count_nonzero(~self.was_found) - 1) else ""
            raise ValueError(f"remove has the edge {edge!r}{others}, which the graph does not have")

    def patch(self, backend: Backend, rows: Rows, layer: Any, layer_weight: float) -> Patch:
        """For one layer. Edges are removed first, so one that is also added gets just its new weight."""
        removals, additions, amounts = self._removals(backend, rows, layer), np.empty(0, np.int64), np.empty(0)
        matrix, decided = next((each for name, each in self.added.items() if str(name) == str(layer)), (None, []))
        if matrix is not None:
            found = matrix.tocoo()
            additions, amounts = self._keys(self.roster.added[found.row], self.roster.added[found.col]), found.data
        keys, at = np.unique(np.append(removals, additions), return_inverse=True)
        owners, neighbours = np.divmod(keys, max(self.count, 1))
        after, more = (before := weights_at(backend, rows, owners, neighbours)).copy(), np.zeros(len(keys))
        after[at[: len(removals)]], more[at[len(removals) :]] = 0, amounts
        after = self._stronger(layer, keys, after, more, decided) if self.reading.symmetrize == "max" else after + more
        change = abs(after * layer_weight - before * layer_weight)
        self.changes += [(ends[change > 0], change[change > 0]) for ends in (owners, neighbours)[: 1 + self.has_arcs]]
        return Patch(*(each[after != before] for each in (owners, neighbours, after)))

    def _stronger(self, layer: Any, keys: np.ndarray, old: np.ndarray, more: np.ndarray, batch: Any) -> np.ndarray:
        """Under "max" each direction adds up by itself. `old` and `more` hold only the stronger of the two."""
        tables: Any = [(np.empty(0, np.int64), np.empty(0))] * 2
        for side, decided in enumerate((self.reading.decided(layer), batch)):
            for ids, sources, targets, weights in (each.weaker for each in decided if each.weaker):
                is_same = side or ids is None or ids is self.graph.ids  # else it was given further nodes since
                own = self.roster.added if side else self.roster.places
                own = own if is_same else own[places_in(self.graph, ids)]
                tables[side] = self._keys(own[to_host(sources)], own[to_host(targets)]), to_host(weights)
        arcs, places = [old.copy(), more], [positions_in(keys, table) for table, _ in tables]
        for weights, at, (_, weaker) in zip(arcs, places, tables, strict=True):
            weights[at[at != MISSING]] = weaker[at != MISSING]
        sums = np.where(old != 0, arcs[0], 0) + arcs[1]
        reverse = positions_in(keys, self._keys(*np.divmod(keys, max(self.count, 1))[::-1]))
        after = combined(np, sums, sums[reverse], "max", signed=True)
        weaker_keys, weaker = (
            np.append(kept[places[0] == MISSING], new[sums != after])
            for kept, new in zip(tables[0], (keys, sums), strict=True)
        )
        ends = (np.cumsum(~self.is_gone, dtype=np.int32) - 1)[np.array(np.divmod(weaker_keys, max(self.count, 1)))]
        self.steps.append(Decisions(layer, weaker=(self.ids, *ends, weaker)))
        return after

    def kept(self, by_node: Any) -> Any:
        return by_node[~self.is_gone] if len(self.gone) and by_node is not None else by_node

    def node_weights(self, given: Any) -> np.ndarray | None:
        """Of the nodes that stay."""
        earlier, is_new = self.graph.kind.node_weights, self.roster.is_new
        if earlier is None and given is None:
            return None
        weights, is_unknown = np.ones(self.count), is_new.copy()
        weights[~is_new] = 1.0 if earlier is None else earlier
        if given is not None:
            if not hasattr(given, "keys"):
                raise TypeError("node_weights must map the ids of some nodes to their weights")
            roster = Named(self.count, self.roster.ids, self.roster.sides)
            is_unknown[nodes_named(given.keys(), roster, "node_weights")] = False
            weights = node_weights_of(dict(given), roster, weights)
        if earlier is not None and is_unknown.any() and (note := "gave new nodes the weight 1") not in self.steps:
            self.steps.append(note)
        return self.kept(weights)

    def difference(self) -> Difference:
        nodes, amounts = map(np.concatenate, zip(*self.changes, strict=True))
        if len(self.gone):
            nodes, amounts = (each[~self.is_gone[nodes]] for each in (nodes, amounts))
            nodes -= np.searchsorted(np.unique(self.gone), nodes)
        elif self.count == self.graph.n_nodes:
            return Difference(None, nodes, amounts)
        origins = np.full(self.count, MISSING)
        origins[self.roster.places] = np.arange(self.graph.n_nodes)
        return Difference(self.kept(origins), nodes, amounts)


def _edited_layers(edit: _Edit, layers: Layers) -> tuple[Layers, Patch]:
    """Also the patch for their sum."""
    cpu, names = backends.select("cpu", 0), list(layers.names or (None,))
    names += [name for name in edit.added if str(name) not in map(str, names)]
    check_count(names)
    n_new, first = len(names) - len(layers.matrices), layers.matrices[0]
    weights = layers.weights and layers.weights + (1.0,) * n_new
    matrices, factors = [*layers.matrices, *[type(first)(first.shape)] * n_new], weights or (1.0,) * len(names)
    spliced, keys = [], []
    for name, matrix, factor in zip(names, matrices, factors, strict=True):
        rows = with_empty_rows(cpu, rows_of(matrix), edit.roster.is_new)
        patch = edit.patch(cpu, rows, name, factor)
        spliced.append(patched(cpu, rows, patch))
        keys += [patch.owners * edit.count + patch.neighbours, patch.neighbours * edit.count + patch.owners]
    ends = np.divmod(np.unique(np.concatenate(keys)), max(edit.count, 1))

    def summed(owners: np.ndarray, neighbours: np.ndarray) -> np.ndarray:  # in the order of `Layers.summed`
        parts = zip(spliced, factors, strict=True)
        return reduce(plus, (weights_at(cpu, rows, owners, neighbours) * factor for rows, factor in parts))

    patch = Patch(*ends, summed(*ends) + summed(*ends[::-1]) if layers.has_arcs else summed(*ends))
    kept = tuple(as_matrix(without_empty_rows(cpu, rows, edit.is_gone)) for rows in spliced)
    named = layers.names and tuple(names)
    return replace(layers, matrices=kept, sides=edit.kept(edit.roster.sides), names=named, weights=weights), patch


def _resident(graph: Graph, rows: Rows, patch: Patch, before: np.ndarray, kind: Kind) -> Local:
    """The rows are known to be sorted and symmetric, so what the encoding needs is worked out from the changes."""
    earlier, is_loop = graph.storage, patch.owners == patch.neighbours
    assert isinstance(earlier, Local)
    n_loops = len(earlier.rows.neighbours) - 2 * graph.n_edges
    n_loops += int(np.count_nonzero(patch.weights[is_loop]) - np.count_nonzero(before[is_loop]))
    is_whole = not (np.append(patch.weights, bounds := extremes(rows.weights)) % 1).any()
    if is_whole and not (earlier.encoded.unit == 1 and graph.volume < 2**53):
        is_whole = graph.backend.validate(rows).whole
    placed = Placed(rows, Findings(True, True, True, is_whole, n_loops), *bounds, None, ())
    return Local(graph.backend, placed, kind=kind)
