"""How far two clusterings of the same nodes agree, overall and cluster by cluster."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from ..graph.subgraphs import list_entries
from ..inputs.labels import MISSING, label_codes, name_nodes
from ..optional import pd
from ..search.overlaps import Overlaps
from .plots import plot_comparison


class Comparison:
    """Two clusterings of the same nodes, as `Clustering.compare` returns them.

    Attributes:
        ari: The adjusted Rand index: 1 for equal clusterings, and about 0 for unrelated ones.
        ami: The adjusted mutual information, on the same scale. It gives small clusters more say.
        n_nodes: How many nodes have a label in both. The others are left out.
    """

    def __init__(self, nodes: np.ndarray, *labels: np.ndarray) -> None:
        """Each of the two `labels` has a value of any type, or None, for each of the `nodes`."""
        codes = [label_codes(each, "labels").astype(np.int64) for each in labels]
        self.names = [np.zeros(len(nodes) + 1, each.dtype) for each in labels]  # by code; the last is for `MISSING`
        self.names[0][codes[0]], self.names[1][codes[1]] = labels
        is_shared = np.minimum(*codes) != MISSING
        if not is_shared.any():
            raise ValueError("no node has a label in both clusterings")
        if not is_shared.all():
            warnings.warn(f"left out, for lack of a label, {name_nodes(nodes[~is_shared])}", stacklevel=3)
        self.overlaps = Overlaps.of(codes[0][is_shared], codes[1][is_shared])
        self.n_nodes, self.ari = int(is_shared.sum()), self.overlaps.agreement()
        self.ami = 1.0 if self.ari == 1 else _adjusted_mutual_information(self.overlaps)

    def columns(self) -> dict[str, np.ndarray]:
        """Those of `table`, with no need of pandas."""
        best = self.overlaps.best_pairs(self.overlaps.counts)
        clusters, matches, shared = (column[best] for column in self.overlaps[:3])
        return {
            "cluster": self.names[0][clusters],
            "size": self.overlaps.sizes()[0][clusters],
            "match": self.names[1][matches],
            "shared": shared,
            "jaccard": self.overlaps.jaccard()[best],
        }

    @cached_property
    def table(self) -> Any:
        """By cluster: its `size`, the `match` that holds most of it, their `shared` nodes and `jaccard` overlap."""
        return pd.DataFrame(self.columns()).set_index("cluster")

    plot = plot_comparison

    def __repr__(self) -> str:
        return f"<Comparison of {self.n_nodes:,} nodes: ARI {self.ari:.3f}, AMI {self.ami:.3f}>"


def _adjusted_mutual_information(overlaps: Overlaps) -> float:
    """Vinh, Epps and Bailey's, against the mean of the two entropies. Each term is in nats for all the nodes."""
    (first, second), counts = overlaps.sizes(), overlaps.counts
    n_nodes = int(counts.sum())
    mutual = counts @ np.log(n_nodes * counts / (first[overlaps.first] * second[overlaps.second]))
    first, second = first[first > 0], second[second > 0]
    entropy = (first @ np.log(n_nodes / first) + second @ np.log(n_nodes / second)) / 2
    chance = _expected_information(first, second, n_nodes)
    return float((mutual - chance) / (entropy - chance))


def _expected_information(first: np.ndarray, second: np.ndarray, n_nodes: int) -> float:
    """Under shuffled labels, where two clusters' overlap is hypergeometric.

    scikit-learn sums every overlap of every two clusters, which takes minutes for thousands of them. Here clusters
    of one size are taken together, and overlaps more than seven standard deviations from the mean are left out.
    """
    from scipy.special import gammaln

    log_factorials, total = gammaln(np.arange(1, n_nodes + 2)), 0.0
    others, repeats = np.unique(second, return_counts=True)

    def log_choose(whole: Any, part: Any) -> Any:
        return log_factorials[whole] - log_factorials[part] - log_factorials[whole - part]

    for size, count in zip(*np.unique(first, return_counts=True), strict=True):
        means = size * others / n_nodes
        reach = 7 * np.sqrt(means) + 6
        least = np.maximum(means - reach, size + others - n_nodes).clip(1).astype(np.int64)
        most = np.minimum(means + reach, others.clip(0, size)).astype(np.int64)
        shared, offsets = list_entries(np, least, most + 1)
        at = np.arange(len(others)).repeat(np.diff(offsets))
        ways = log_choose(size, shared) + log_choose(n_nodes - size, others[at] - shared)
        chances = np.exp(ways - log_choose(n_nodes, others)[at])
        total += count * (repeats[at] * chances * shared * np.log(shared / means[at])).sum()
    return total
