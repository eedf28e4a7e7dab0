"""How much shorter a graph's description gets given its clusters, against a random graph with the same degrees.

The model is a degree-corrected planted partition (Newman 2016; Zhang and Peixoto 2020). Sums are taken in order, and
logarithms are our own, so the figures have the same bits on every machine.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..objectives.tracing.elementary import LN2
from ..objectives.tracing.formula import expected_of, portable_log
from .leiden import Search

TABLED_FACTORIALS = 4096  # beyond these, two terms of Stirling's series give 15 digits
LN_2PI = 1.8378770664093453


class Fit(NamedTuple):
    """For each of several clusterings of one graph."""

    saved: np.ndarray  # the bits that knowing the clusters saves on the edges
    cost: np.ndarray  # the bits that it takes to name them
    inside: np.ndarray  # the share of the weight that is where they want it: positive inside, and negative between
    expected: np.ndarray  # the share that would be by chance

    @property
    def evidence(self) -> np.ndarray:
        return self.saved - self.cost


def fit_of(search: Search, clusterings: Sequence[np.ndarray], heaviest: float = np.inf) -> Fit:
    """From the totals of each. No cluster counts for more than this integer volume for each of its nodes."""
    graph, totals = search.graph, np.concatenate(clusterings)
    owners = np.repeat(np.arange(len(clusterings)), list(map(len, clusterings)))
    owners, totals = owners[totals[:, 0] > 0], totals[totals[:, 0] > 0]  # a node without edges needs no label
    summed = partial(np.bincount, owners, minlength=len(clusterings))
    volumes, within, _, *columns = totals.T * np.minimum(1, heaviest * totals[:, 2] / totals[:, 0])
    volume, negative = summed(volumes).clip(1), negative_volume(search, clusterings[0])
    pairs = expected_of(columns, graph.model.factors, graph.model.is_paired) if columns else None
    chance = summed(volumes * volumes if pairs is None else pairs * (graph.total / graph.unit / graph.unit)) / volume
    inside, expected = (summed(within) + negative) / volume, (chance + negative) / volume
    # Kullback and Leibler's divergence, where more is inside than is expected.
    is_more = (inside > expected) & (expected > 0) & (expected < 1)
    shares = np.stack([inside, 1 - inside]).clip(0) * is_more
    ratios = np.divide(shares, np.stack([expected, 1 - expected]), out=np.ones_like(shares), where=shares > 0)
    n_entries = graph.kind.n_entries * (search.volume / graph.total) if graph.kind.n_entries else graph.level.n_entries
    saved = n_entries / 2 * (shares * portable_log(ratios)).sum(axis=0)
    # The labels given the sizes, and the sizes.
    n_nodes, counts = summed(totals[:, 2]).astype(np.int64), summed()
    logs = log_factorials(np.stack([n_nodes, n_nodes - 1, counts - 1, n_nodes - counts]))
    cost = logs[0] - summed(log_factorials(totals[:, 2])) + logs[1] - logs[2] - logs[3]
    return Fit(saved / LN2, cost / LN2, inside, expected)


def negative_volume(search: Search, totals: np.ndarray) -> float:
    """That of all these clusters together in integer units, which is also what chance expects of them as one."""
    model, columns = search.graph.model, totals[:, 3:].sum(axis=0).astype(np.float64)
    factors = [max(0.0, -factor) for factor in model.factors]
    return float(expected_of(columns, factors, model.is_paired)) / search.graph.unit


@cache
def _small_log_factorials() -> np.ndarray:
    return np.cumsum(portable_log(np.arange(TABLED_FACTORIALS).clip(1)))


def log_factorials(counts: np.ndarray) -> np.ndarray:
    logs, is_large = _small_log_factorials().take(counts, mode="clip"), counts >= TABLED_FACTORIALS
    if len(n := counts[is_large].astype(np.float64)):
        logs[is_large] = (n + 0.5) * portable_log(n) - n + LN_2PI / 2 + 1 / (12 * n)
    return logs
