"""Dense matrices and label arrays: the form in which the theory handles graphs and clusterings."""

from collections.abc import Iterable
from functools import cache
from string import ascii_lowercase
from typing import Any

import numpy as np

MAX_ENUMERATED_NODES = 9  # 21,147 partitions


def refuse_beyond(n_nodes: int, limit: int, purpose: str) -> None:
    if n_nodes > limit:
        raise ValueError(f"{purpose} is limited to {limit:,} nodes, and this has {n_nodes:,}")


def numbered(labels: Iterable[Any]) -> np.ndarray:
    """Labels of any hashable type as 0, 1, ... in order of appearance, so that equal partitions are equal arrays."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)


@cache
def all_partitions(n_nodes: int) -> np.ndarray:
    """Every partition of so many nodes, one row of `numbered` labels each."""
    rows: list[tuple[int, ...]] = [()]
    for _ in range(n_nodes):
        rows = [(*row, label) for row in rows for label in range(max(row, default=-1) + 2)]
    partitions = np.array(rows, np.int64)
    partitions.flags.writeable = False
    return partitions


def together(labels: np.ndarray) -> np.ndarray:
    """Which pairs of nodes share a cluster."""
    return labels[..., :, None] == labels[..., None, :]


def bit_masks(clusterings: np.ndarray) -> np.ndarray:
    """For each row of labels, the nodes that have each label. A label that is not used gives 0."""
    nodes = np.arange(clusterings.shape[1])
    return ((clusterings[:, None, :] == nodes[:, None]) << nodes).sum(-1)


def members_of(subsets: np.ndarray, n_nodes: int) -> np.ndarray:
    """A row of 0s and 1s for each bit mask."""
    return subsets[:, None] >> np.arange(n_nodes) & 1


def totals(graphs: np.ndarray, members: np.ndarray) -> tuple[Any, Any, Any, Any]:
    """Within weight, volume and size of each row of `members`, and the volume of the graph, for a stack of graphs."""
    links = members @ graphs
    within = (links * members).sum(-1)
    cut = (links * (1 - members)).sum(-1)  # so that rounding cannot put a volume below its within weight
    return within, within + cut, members.sum(-1), graphs.sum((-2, -1))[..., None]


def graph_text(matrix: np.ndarray) -> str:
    """Such as `aa=2 ab=1`."""
    entries = zip(*np.nonzero(np.triu(matrix)), strict=True)
    text = " ".join(f"{ascii_lowercase[i]}{ascii_lowercase[j]}={float(matrix[i, j]):.12g}" for i, j in entries)
    return text or "no edges"


def clustering_text(labels: Iterable[int]) -> str:
    """Such as `a|bc`."""
    clusters: dict[int, str] = {}
    for letter, label in zip(ascii_lowercase, labels, strict=False):
        clusters[label] = clusters.get(label, "") + letter
    return "|".join(clusters.values())
