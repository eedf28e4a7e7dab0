"""Keeps the nodes of each source in different clusters. The moves depend on each other, so they are made on the CPU."""

from __future__ import annotations

import math

import numpy as np

from ...backends import to_host
from ...backends.interface import Array
from ...objectives import CPM, DEFAULT, Objective
from ..merging import WITHIN, ClusterGraph
from ..path import node_totals
from .constrained import ConstrainedSearch

# Linked records must be this much denser than those of neighbouring clusters, within these shares of their own density.
MARGIN, SHARES = 1.5, (0.1, 0.8)
DEPTH, PRICED_DEPTH = 8, 64  # of a chain of moves


def separate(search: ConstrainedSearch, labels: Array, price: float = 0.0, shuffle: bool = False) -> Array:
    """Connected clusters near these, without a source twice and within `max_size`.

    Each pays the `price` if there is a count to keep down, and else if it is below `min_size`.
    """
    from ...backends.cpu import exchanging, jit, programs

    if search.limits.apart is None:
        return labels
    search.linearise(labels)
    formula, n_nodes = search.exact_formula(search.objective), len(labels)
    nodes = np.pad(node_totals(search.graph.level, slice(None)), [(1, 0), (0, 0)])[1:]
    held, depth, n_labels = np.zeros(n_nodes, np.uint8), PRICED_DEPTH if price else DEPTH, 2 << n_nodes.bit_length()
    held[search.fixed] = True
    order = np.argsort(search.draws(n_nodes), kind="stable") if shuffle else np.arange(n_nodes)
    state = exchanging.Exchange(
        **search.host_graph(),
        held=held,
        nodes=nodes,
        width=nodes.shape[1],
        most=search.max_size,
        least=0 if search.limits.n_clusters else search.min_size,
        price=price,
        depth=depth,
        totals=np.zeros((n_labels, nodes.shape[1]), np.int64),
        scores=np.zeros(n_labels),
        links=np.zeros(n_labels, np.int64),
        inner=np.zeros(n_nodes, np.int64),
        due=np.ones(n_nodes, np.uint8),
        chains=np.zeros(n_nodes, np.int64),
        trail=np.empty(4 * depth + 4, np.int64),
    )
    program, start = programs.called(formula.program), to_host(search.united(labels)).astype(np.int32)
    order = np.append(search.fixed, order[held[order] == 0])
    jit.compiled(exchanging.exchange, "")(state, (program, np.array(formula.constants)), start, order)
    return search.connected_anew(state.labels)


def strongest_first(search: ConstrainedSearch) -> Array:
    """Kruskal's clusters, where no edge may bring two nodes of one source together."""
    from ...backends.cpu import exchanging, jit

    (offsets, neighbours, weights), codes = search.host_rows, search.sources
    owners = np.repeat(np.arange(len(codes), dtype=np.int32), np.diff(offsets))
    edges = np.flatnonzero((owners < neighbours) & (weights > 0))
    # As a float, any weight here is ranked to within 0.1% by 16 of its bits, and NumPy sorts those in linear time.
    ranks = (weights[edges].astype(np.float32).view(np.int32) >> 13) - (127 << 10)
    edges = edges[np.argsort(~ranks.astype(np.uint16), kind="stable")]
    masks, labels = (codes >= 0).astype(np.int64) << (codes & 63), np.arange(len(codes), dtype=np.int32)
    jit.compiled(exchanging.unite, "")(owners[edges], neighbours[edges], masks, labels)
    return search.backend.asarray(labels)


def linkage_objective(search: ConstrainedSearch, asked: Objective, labels: Array) -> Objective:
    """An automatic objective, at the scale that tells the links inside these clusters from those between them.

    The default becomes CPM, under which a record with many weak candidates is no harder to link than one with none.
    """
    clusters, graph, model = ClusterGraph(search, labels, every_border=False), search.graph, search.graph.model
    sizes, (one, other) = clusters.sizes * model.size_unit, clusters.ends
    densities, highest = clusters.weights / (sizes[one] * sizes[other]), np.zeros(clusters.count)
    for end in (one, other):
        np.maximum.at(highest, end, densities)
    pairs = math.fsum(sizes * sizes) - math.fsum((search.node_sizes * model.size_unit) ** 2)
    links = int(clusters.totals[:, WITHIN].sum()) - int(graph.level.loops.sum())
    own = links / pairs if min(links, pairs) > 0 else graph.total / graph.unit / model.size**2
    density = graph.unit * float(np.clip(MARGIN * math.fsum(highest) / clusters.count, *(own * np.array(SHARES))))
    if asked == DEFAULT and model.layer_weight > 0:
        return CPM(density / model.layer_weight / (2 if "directed" in model.kinds else 1))
    return asked.at_resolution(density * model.size**2 / graph.total, graph.total, model.size)
