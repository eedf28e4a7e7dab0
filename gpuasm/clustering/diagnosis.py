"""Whether clusters mean anything: their evidence, how they repeat, and the words for it."""

import math
from typing import NamedTuple

import numpy as np

from ..backends import Array
from ..graph.storage import Local
from ..inputs.forms import plural
from ..objectives import Modularity, Objective
from ..search.evidence import fit_of, log_factorials
from ..search.leiden import Search
from ..search.scale import is_small_beside
from ..search.solvers import score

REPEATS = 0.5  # the least stability of clusters that repeat; noise in many dimensions stays below 0.3
MANY_BITS = 1000
DOMINANT = 0.75  # of the nodes with edges


class Figures(NamedTuple):
    evidence: float
    modularity: float
    is_chance: bool
    n_scraps: int  # clusters that are small components beside a larger one, where those hold most of the nodes
    n_isolated: int  # nodes that have no edge
    largest_share: float  # of the other nodes


def figures(labels: Array, graph: Local) -> Figures:
    search = Search(graph.backend, graph.encoded.counted(graph.backend), Modularity(), 0)
    totals = search.totals(graph.backend.asarray(labels))[1]
    volumes, within, sizes = totals.T[:3]
    is_separate = volumes == within
    is_scrap = is_separate & is_small_beside(sizes, max(sizes[~is_separate].sum(), sizes.max(initial=0)))
    n_linked = max(1, int(sizes[volumes > 0].sum()))
    return Figures(
        float(fit_of(search, [totals]).evidence[0]),
        score(labels, Modularity(), graph),
        not is_separate.all() and _is_chance(search, totals[~is_scrap & (volumes > 0)]),
        int(is_scrap.sum()) if 2 * sizes[is_scrap].sum() < sizes.sum() else 0,
        int((volumes == 0).sum()),
        int(sizes.max(initial=0)) / n_linked,
    )


def _is_chance(search: Search, totals: np.ndarray) -> bool:
    """Whether a search finds clusters as good in random graphs.

    There it saves a nearly constant share of the bits that it takes to name one of all ways to divide the nodes.
    That share was measured on Erdős–Rényi and Barabási–Albert graphs of mean degree 2 to 25.
    """
    fit, share = fit_of(search, [totals]), int(totals[:, 0].sum()) * search.graph.unit / search.volume
    ways = fit.cost[0] - log_factorials(np.array([len(totals)]))[0] / math.log(2)  # clusters have no order
    degree = share * search.graph.level.n_entries / totals[:, 2].sum()
    return bool(share * fit.saved[0] < (0.72 + 0.42 / max(degree, 2)) * ways)


def cautions(found: Figures, stability: float, n_clusters: int, rival: tuple[int, Objective] | None) -> list[str]:
    """A sentence for each reason not to trust the clusters. A rival scale gives so many more clusters."""
    said = []
    if found.largest_share == 1 and found.n_isolated < n_clusters:
        said.append("All connected nodes are in one cluster: at this scale there is nothing to divide.")
    elif found.largest_share > DOMINANT and found.n_isolated < n_clusters:
        said.append(f"One cluster holds {min(0.99, found.largest_share):.0%} of the nodes; `subcluster` divides it.")
    # Small graphs and hubs can make real clusters look like chance, but those repeat.
    if found.is_chance and (stability < REPEATS or (math.isnan(stability) and found.evidence < -MANY_BITS)):
        said.append(
            "These clusters are no better than chance: a random graph with the same degrees has clusters as good "
            f"(evidence {found.evidence:,.0f} bits)."
        )
    if stability < REPEATS:
        said.append(f"These clusters do not repeat: another seed finds others (stability {stability:.2f} of 1).")
    if rival and not found.is_chance:
        count = plural(n_clusters + rival[0], "cluster")
        said.append(f"Another scale is nearly as good: the objective gpuasm.{rival[1]} gives about {count}.")
    if 2 * found.n_scraps > n_clusters:
        isolated = f", among them {plural(found.n_isolated, 'node')} without edges" if found.n_isolated else ""
        said.append(f"{found.n_scraps:,} of the {n_clusters:,} clusters are just separate components{isolated}.")
    return said
