"""How much shorter a graph's description gets given its clusters, against a random graph with the same degrees.

The model is a degree-corrected planted partition (Newman 2016; Zhang and Peixoto 2020).
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from ..objectives.tracing.elementary import LN2
from ..objectives.tracing.formula import expected_of, portable_log
from .leiden import Search

TABLED_FACTORIALS = 64  # beyond these, three terms of Stirling's series give 12 digits
LN_2PI = 1.8378770664093453


def evidence(search: Search, totals: np.ndarray) -> float:
    """In bits, for clusters with these totals. It is the same on every machine."""
    saved, cost = ledger(search, totals)
    return saved - cost


def ledger(search: Search, totals: np.ndarray) -> tuple[float, float]:
    """The bits that knowing the clusters saves on the edges, and the bits that it takes to name them."""
    totals = totals[totals[:, 0] > 0]  # a node without edges needs no label
    n_entries, n_clusters = search.graph.kind.n_entries or search.graph.level.n_entries, len(totals)
    if n_clusters < 2 or not n_entries:
        return 0.0, 0.0
    inside, expected = _shares(search, totals)
    sizes, repeats = np.unique(totals[:, 2], return_counts=True)
    n_nodes = int(totals[:, 2].sum())
    logs = _log_factorials(np.concatenate([[n_nodes, n_nodes - 1, n_clusters - 1, n_nodes - n_clusters], sizes]))
    # The labels, given the sizes, and the sizes.
    cost = math.fsum(logs * np.concatenate([[1, 1, -1, -1], -repeats]))
    return n_entries / 2 * _divergence(inside, expected) / LN2, cost / LN2


def _shares(search: Search, totals: np.ndarray) -> tuple[float, float]:
    """How much of the weight is where the clusters want it, and how much would be by chance.

    They want positive edges inside, and negative ones between them.
    """
    model, total, within = search.graph.model, int(totals[:, 0].sum()), int(totals[:, 1].sum())
    volumes, _, _, *columns = totals.T.astype(np.float64)
    if not model.factors:
        return within / total, math.fsum(volumes * volumes) / total / total
    negative = negative_volume(search, totals)
    expected = math.fsum(expected_of(columns, model.factors, model.is_paired))
    volume = total * search.graph.unit
    return (within * search.graph.unit + negative) / volume, (expected + negative) / volume


def negative_volume(search: Search, totals: np.ndarray) -> float:
    """That of all these clusters together, which is also what chance expects of them as one."""
    model, columns = search.graph.model, totals[:, 3:].sum(axis=0).astype(np.float64)
    return float(expected_of(columns, [max(0.0, -factor) for factor in model.factors], model.is_paired))


def _divergence(share: float, expected: float) -> float:
    """Kullback and Leibler's, in nats, where more is inside the clusters than is expected; else 0."""
    if share <= expected or not 0 < expected < 1:
        return 0.0
    inner, outer = portable_log(np.array([share / expected, max(0.0, 1 - share) / (1 - expected) or 1.0])).tolist()
    return share * inner + (1 - share) * outer


@cache
def _small_log_factorials() -> np.ndarray:
    return np.cumsum(portable_log(np.arange(TABLED_FACTORIALS).clip(1)))


def _log_factorials(counts: np.ndarray) -> np.ndarray:
    n = counts.clip(1).astype(np.float64)
    stirling = (n + 0.5) * portable_log(n) - n + LN_2PI / 2 + 1 / (12 * n) - 1 / (360 * n * n * n)
    return np.where(counts < TABLED_FACTORIALS, _small_log_factorials().take(counts, mode="clip"), stirling)
