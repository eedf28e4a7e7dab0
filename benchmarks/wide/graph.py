"""The benchmark's own graph. It takes only exactly rounded steps, so every machine makes the same one."""

from typing import NamedTuple

import numpy as np

SEED = 52_917
EDGES_PER_NODE = 10
GROUPS_PER_DISTRICT = 8
IN_GROUP, IN_DISTRICT = 0.7, 0.88  # the other edges run anywhere


class Edges(NamedTuple):
    """Each pair once, in no order."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray  # the planted group of each node


def districts(n_edges: int) -> Edges:
    """A connected, weighted graph of groups within districts, with hubs at each scale and shuffled node numbers."""
    random, n_nodes = np.random.RandomState(SEED), n_edges // EDGES_PER_NODE
    largest = min(600, n_nodes // 3)
    bounds = np.r_[0, np.cumsum(random.randint(largest // 2 if largest < 100 else 30, largest, n_nodes // 10))]
    bounds = np.r_[bounds[bounds < n_nodes], n_nodes]
    groups = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))

    n_drawn = n_edges * (5 if n_nodes < 1000 else 3) // 2 if n_nodes < 100_000 else n_edges * 9 // 8
    sources, reach = random.randint(0, n_nodes, n_drawn), random.random_sample(n_drawn)
    span = np.where(reach < IN_GROUP, 1, np.where(reach < IN_DISTRICT, GROUPS_PER_DISTRICT, len(bounds)))
    first = groups[sources] // span * span
    starts, ends = bounds[first], bounds[np.minimum(first + span, len(bounds) - 1)]
    targets = starts + ((ends - starts) * np.square(random.random_sample(n_drawn))).astype(np.int64)

    # A path through all the nodes keeps the graph connected.
    low, high = np.minimum(sources, targets), np.maximum(sources, targets)
    pairs = np.sort((low * n_nodes + high)[high - low > 1])
    pairs = random.permutation(pairs[np.r_[True, pairs[1:] != pairs[:-1]]])[: n_edges - n_nodes + 1]
    pairs = random.permutation(np.r_[pairs, np.arange(n_nodes - 1) * (n_nodes + 1) + 1])
    names = random.permutation(n_nodes)
    low, high = np.divmod(pairs, n_nodes)
    weights = random.randint(100, 1001, len(pairs)) / 1000
    return Edges(names[low], names[high], weights, groups[np.argsort(names)])


def samples(n_edges: int) -> np.ndarray:
    """Points in 20 overlapping blobs in 4 dimensions, so many that 10 neighbours each make `n_edges` links."""
    random, n_samples = np.random.RandomState(SEED), n_edges // EDGES_PER_NODE
    noise = random.random_sample((4, n_samples, 4))
    return 5 * random.random_sample((20, 4))[random.randint(0, 20, n_samples)] + sum(noise)
