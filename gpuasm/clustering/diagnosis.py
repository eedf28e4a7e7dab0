"""Whether clusters mean anything: their evidence, how they repeat, and the words for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Backend
from ..graph.storage import Local
from ..inputs.forms import plural
from ..objectives import Modularity, Objective
from ..progress import Progress
from ..search.evidence import evidence
from ..search.leiden import Search
from ..search.overlaps import Overlaps
from ..search.solvers import score

REPEATS = 0.5  # the least stability of clusters that repeat; noise stays below 0.3


class Figures(NamedTuple):
    evidence: float
    modularity: float
    n_separate: int  # clusters that no edge leaves
    n_isolated: int  # those of them that have no edge at all


def figures(labels: Array, objective: Objective, graph: Local, engine: Backend, report: Progress) -> Figures:
    search = Search(engine, graph.encoded.counted(engine), objective, 0)
    totals = search.totals(engine.asarray(labels))[1]
    volumes, within = totals[:, 0], totals[:, 1]
    modularity = score(labels, Modularity(), graph, engine, report)[0]
    return Figures(evidence(search, totals), modularity, int((volumes == within).sum()), int((volumes == 0).sum()))


class Repeats(NamedTuple):
    """How far other runs find the same clusters, on average. NaN if there are none."""

    overall: float  # the adjusted Rand index
    by_cluster: np.ndarray  # the Jaccard overlap with the most similar cluster

    @classmethod
    def of(cls, labels: Array, n_clusters: int, others: Sequence[Array]) -> Repeats:
        if not others:
            return cls(math.nan, np.full(n_clusters, np.nan))
        agreements, best = [], np.zeros((len(others), n_clusters))
        for other, row in zip(others, best, strict=True):
            overlaps = Overlaps.of(to_host(labels), to_host(other))
            agreements.append(overlaps.agreement())
            np.maximum.at(row, overlaps.first, overlaps.jaccard())
        return cls(math.fsum(agreements) / len(others), best.mean(axis=0))


def cautions(found: Figures, stability: float, n_clusters: int) -> list[str]:
    """A sentence for each reason not to trust the clusters."""
    said = []
    if n_clusters - found.n_isolated == 1:
        said.append("All connected nodes are in one cluster: at this scale there is nothing to divide.")
    elif found.evidence <= 0 < n_clusters - found.n_isolated:
        said.append(
            "These clusters are no better than chance: a random graph with the same degrees has clusters as good "
            f"(evidence {found.evidence:,.0f} bits)."
        )
    if stability < REPEATS:
        said.append(f"These clusters do not repeat: another seed finds others (stability {stability:.2f} of 1).")
    if 2 * found.n_separate > n_clusters > 1:
        isolated = f", among them {plural(found.n_isolated, 'node')} without edges" * bool(found.n_isolated)
        said.append(f"{found.n_separate:,} of the {n_clusters:,} clusters are just separate components{isolated}.")
    return said
