"""The last resort for tight size limits: pass branches of spanning trees from cluster to cluster, on the host.

A cluster that gives up a branch stays connected, and so does one that touches it, so the count never changes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends import to_host
from ..hierarchy import by_lowest_node
from .constrained import ConstrainedSearch
from .merging import ClusterGraph, first_of_each

PATIENCE = 40  # rounds that bring the sizes no nearer to their limits


def balance(clusters: ClusterGraph) -> Any:
    """The same number of clusters, with sizes as near to the limits as they would go."""
    search, labels = clusters.search, clusters.numbers()
    n_clusters, edges = len(clusters.names), search.edges_of(np.arange(len(labels)))
    least = clusters.least_sizes()
    best, best_miss, idle = labels, len(labels) + least.sum(), 0
    while best_miss and idle < PATIENCE:
        sizes = np.bincount(labels, minlength=n_clusters)
        excess, deficit = sizes - search.max_size, least - sizes
        miss = excess.clip(0).sum() + deficit.clip(0).sum()
        best, best_miss, idle = (labels, miss, 0) if miss < best_miss else (best, best_miss, idle + 1)
        if miss:
            labels = _pass_branches(search, labels, edges, *_plan_gifts(search, labels, edges, excess, deficit))
    return search.backend.asarray(by_lowest_node(np, best))


def _plan_gifts(
    search: ConstrainedSearch, labels: np.ndarray, edges: Any, excess: np.ndarray, deficit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, whom it gives to and how many nodes: one step on a short way to room, or from plenty."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    count, (ones, others) = len(excess), (labels[edges[0]], labels[edges[1]])
    cut = ones != others
    borders = coo_array((np.ones(cut.sum()), (ones[cut], others[cut])), shape=(count, count)).tocsr()
    # Long borders pass more. The noise finds a way round those that pass nothing.
    borders.data = 1 / np.sqrt(np.sqrt(borders.data)) / (search.draws(borders.nnz) + 0.01)

    def next_steps(need: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The clusters in need, their neighbours on the way to one that can help, and the amounts."""
        helpers = np.flatnonzero((need < 0) & (search.draws(count) < 0.8))  # the nearest may be out of reach
        if not len(helpers):
            return helpers, helpers, helpers
        steps = dijkstra(borders, indices=helpers, return_predecessors=True, min_only=True)[1]
        needy = np.flatnonzero((need > 0) & (steps >= 0))
        # A helper offers up to half of what it could, beyond the need, since branches come in few sizes.
        spare = -need[steps[needy]]
        return needy, steps[needy], np.maximum(need[needy], spare // 2) + (search.draws(len(needy)) < 0.3)

    (full, roomy, pushed), (short, rich, pulled) = next_steps(excess), next_steps(deficit)
    givers, takers, amounts = np.r_[full, rich], np.r_[roomy, short], np.r_[pushed, pulled]
    # No cluster takes part twice: the branch that it gives might hold the node that its gift hangs on.
    ranks, firsts = search.draws(len(givers)), np.ones(count)
    np.minimum.at(firsts, np.r_[givers, takers], np.r_[ranks, ranks])
    chosen = (firsts[givers] == ranks) & (firsts[takers] == ranks)
    taker_of, amount_of = np.full(count, -1), np.zeros(count, np.int64)
    taker_of[givers[chosen]], amount_of[givers[chosen]] = takers[chosen], amounts[chosen]
    return taker_of, amount_of


def _pass_branches(
    search: ConstrainedSearch, labels: np.ndarray, edges: Any, takers: np.ndarray, amounts: np.ndarray
) -> np.ndarray:
    """Each giver hands over the branches that are most attached to its taker, up to its amount."""
    owners, neighbours, weights = (array[takers[labels[edges[0]]] >= 0] for array in edges)
    n_nodes = len(labels)
    inner, facing = labels[neighbours] == labels[owners], labels[neighbours] == takers[labels[owners]]
    volumes = to_host(search.graph.level.volumes).astype(np.float64)
    contact = np.bincount(owners[facing], weights[facing], n_nodes)
    parents = _spanning_forest(search, labels, owners[inner], neighbours[inner], volumes / (volumes + 9 * contact + 1))
    sizes, contact, volumes = (_branch_totals(parents, values) for values in (np.ones(n_nodes), contact, volumes))

    # The largest branches within a random limit do not overlap.
    limits = np.ceil(amounts * search.draws(len(amounts)))[labels]
    fits = np.append((sizes <= limits) & (parents[:-1] < n_nodes), False)
    tops = np.flatnonzero(fits[:-1] & ~fits[parents[:-1]] & (contact > 0))
    tops = tops[first_of_each(labels[tops], -contact[tops] / volumes[tops], amounts, sizes[tops].astype(np.int64))]
    given = np.zeros(n_nodes + 1, bool)
    given[tops] = True
    while (parents < n_nodes).any():
        given, parents = given | given[parents], parents[parents]
    return np.where(given[:-1], takers[labels], labels)


def _spanning_forest(
    search: ConstrainedSearch, labels: np.ndarray, owners: np.ndarray, neighbours: np.ndarray, merits: np.ndarray
) -> np.ndarray:
    """Each node's parent, by breadth from the fixed nodes or one of merit. An extra last node is above the roots."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order

    n_nodes, quotas = len(labels), np.ones(len(labels), np.int64)
    quotas[labels[search.fixed]] = 0
    roots = np.r_[search.fixed, first_of_each(labels, -merits * search.draws(n_nodes), quotas)]
    ends = np.r_[owners, np.full(len(roots), n_nodes)], np.r_[neighbours, roots]
    links = coo_array((np.ones(len(ends[0])), ends), shape=(n_nodes + 1, n_nodes + 1)).tocsr()
    parents = breadth_first_order(links, n_nodes)[1]
    return np.where(parents < 0, n_nodes, parents)


def _branch_totals(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The total of `values` at and below each node. Each round doubles the depth that is covered."""
    totals = np.append(values, 0.0)
    while (parents < len(values)).any():
        totals, parents = totals + np.bincount(parents, totals, len(totals)), parents[parents]
    return totals[:-1]
