"""What every result promises, checked without the library; and small problems to check it on."""

import numpy as np
import scipy.sparse as sp
from sample_graphs import from_pairs, same_clusters
from scipy.sparse.csgraph import connected_components


def pieces_of(matrix, labels):
    entries = matrix.tocoo()
    inside = labels[entries.row] == labels[entries.col]
    return connected_components(
        sp.coo_array((entries.data[inside], np.array(entries.coords)[:, inside]), matrix.shape)
    )[1]


def faults(matrix, labels, n_clusters=None, min_size=None, max_size=None, initial=None, fixed=None, apart=None):
    """The promises that `labels` breaks."""
    labels = np.asarray(labels)
    fixed = np.zeros(len(labels), bool) if fixed is None else fixed
    sizes, pieces, components = np.bincount(labels)[labels], pieces_of(matrix, labels), connected_components(matrix)[1]
    is_whole, is_anchored = np.bincount(pieces)[pieces] == sizes, np.isin(pieces, pieces[fixed])
    sourced = [(labels[at], source) for at, source in enumerate(() if apart is None else apart) if source is not None]
    broken = {
        "apart": len(set(sourced)) < len(sourced),
        "count": n_clusters not in (None, len(set(labels))),
        "max_size": sizes.max() > (max_size or np.inf),
        "min_size": ((sizes < (min_size or 0)) & (np.bincount(components)[components] >= (min_size or 0))).any(),
        "fixed": fixed.any() and not same_clusters(labels[fixed], initial[fixed]),
        "connected": not (is_whole | is_anchored).all(),
    }
    return [name for name, is_broken in broken.items() if is_broken]


def partitions(n_nodes):
    found = [[0]]
    for _ in range(n_nodes - 1):
        found = [[*labels, label] for labels in found for label in range(max(labels) + 2)]
    return np.array(found)


def within_limits(n_clusters=None, min_size=1, max_size=6, **others):
    for labels in partitions(6):
        sizes = np.bincount(labels)
        if n_clusters in (None, len(sizes)) and min_size <= sizes.min() <= sizes.max() <= max_size:
            yield labels


def small_problem(seed):
    random = np.random.default_rng(seed)
    n = 6
    tree = [random.integers(node) for node in range(1, n)]
    sources, targets = np.r_[1:n, random.integers(0, n, 3)], np.r_[tree, random.integers(0, n, 3)]
    matrix = from_pairs(n, sources, targets, random.integers(1, 5, len(sources)).astype(float))
    options = {
        "n_clusters": random.integers(1, 5),
        "min_size": random.integers(2, 4),
        "max_size": random.integers(2, 5),
    }
    options = {name: int(value) for name, value in options.items() if random.random() < 0.55}
    if random.random() < 0.4 or not options:
        options |= {"initial": random.integers(0, 3, n), "fixed": random.random(n) < 0.4}
    return matrix, options
