"""Keeps the nodes of each source in different clusters. The moves depend on each other, so they are made on the CPU."""

import math

import numpy as np

from ...backends import Array, to_host
from ...objectives import CPM, DEFAULT, Objective
from ..improving import better_of
from ..merging import WITHIN, ClusterGraph
from ..path import node_totals
from ..presets import THOROUGH, Preset
from ..runs import run
from .constrained import ConstrainedSearch

# Linked records must be this much denser than those of neighbouring clusters, within these shares of their own density.
MARGIN, SHARES = 1.5, (0.1, 0.8)
LOOSENED = 0.5


def separate(search: ConstrainedSearch, labels: Array, price: float = 0.0, shuffle: bool = False) -> Array:
    """Connected clusters near these, without a source twice and within `max_size`.

    Each pays the `price` if there is a count to keep down, and else if it is below `min_size`.
    """
    from ...backends.cpu.exchanging import exchanged, table_of

    if search.limits.apart is None:
        return labels
    search.linearise(labels)
    formula, nodes = search.exact_formula(search.objective), node_totals(search.graph.level, slice(None))
    order = np.argsort(search.draws(len(labels)), kind="stable") if shuffle else np.arange(len(labels))
    limits = {"most": search.max_size, "least": 0 if search.limits.n_clusters else search.min_size, "price": price}
    table, start = table_of(search.host_rows, search.sources), to_host(search.united(labels))
    return search.connected_anew(exchanged(table, nodes, formula, start, order, search.is_fixed, **limits))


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


def linked(search: ConstrainedSearch, tries: int, initial: Array | None, asked: Objective) -> Array:
    """Tiny clusters, from the strongest edges on. Each further try sets some nodes alone."""
    from ...backends.cpu.exchanging import strongest_first

    greedy = search.backend.asarray(strongest_first(search.host_rows, search.sources))
    if asked.is_auto:
        search.objective = linkage_objective(search, asked, greedy)
    if len(search.fixed):
        greedy = search.setting_alone(greedy, search.fixed)
    if search.sources.max() > 2 or search.sources.min() < 0:  # one edge may have joined two entities
        groups = search.refine(search.start(search.pieces(greedy)), search.objective, THOROUGH.refine)
        greedy = better_of(search, greedy, search.united(search.pieces(groups)))
    best = separate(search, greedy)
    if initial is not None:
        best = better_of(search, separate(search, search.pieces(initial)), best)
    for _ in range(tries):
        start = search.setting_alone(best, np.flatnonzero(search.draws(len(best)) < LOOSENED))
        best = better_of(search, best, separate(search, start, shuffle=True))
    return best


def without_clashes(search: ConstrainedSearch, preset: Preset, labels: Array) -> Array:
    """Two nodes of a source in one cluster may show that it is two. So a run in which they are held competes."""
    if search.limits.apart is None or not len(clashing := search.limits.apart.clashing(to_host(search.united(labels)))):
        return labels
    with search.holding(clashing):
        divided = run(search, preset)
    return better_of(search, separate(search, labels), separate(search, divided))
