"""Seeded graphs for the tests, as SciPy matrices."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def shared_file(name):
    if not SHARED_DATA.is_dir():
        pytest.skip("the public graphs of ../shared/data are not here")
    return SHARED_DATA / name


def from_pairs(n, sources, targets, weights=None):
    """Distinct pairs without loops; a repeated pair keeps its first weight."""
    low, high = np.minimum(sources, targets), np.maximum(sources, targets)
    first = np.unique(low.astype(np.int64) * n + high, return_index=True)[1]
    first = first[low[first] != high[first]]
    values = np.ones(len(first)) if weights is None else np.asarray(weights)[first]
    upper = sp.csr_array((values, (low[first], high[first])), shape=(n, n))
    return sp.csr_array(upper + upper.T)


def from_notation(text, nodes=None):
    """The matrix of, say, "aa=2 ab=1"."""
    entries = [item.split("=") for item in text.split()]
    nodes = nodes or sorted({letter for pair, _ in entries for letter in pair})
    matrix = np.zeros((len(nodes), len(nodes)))
    for (a, b), weight in entries:
        matrix[nodes.index(a), nodes.index(b)] = matrix[nodes.index(b), nodes.index(a)] = float(weight)
    return sp.csr_array(matrix)


def draw_weights(random, count, kind):
    return {
        "unit": lambda: None,
        "whole": lambda: random.integers(1, 9, count).astype(float),
        "float32": lambda: random.uniform(0.05, 1, count).astype(np.float32),
        "float64": lambda: random.lognormal(0, 2, count),
    }[kind]()


def planted(n, degree=8, block=20, mixing=0.25, weights="unit", seed=0, loops=False):
    """Blocks of consecutive nodes, with a share of the edges running anywhere."""
    random = np.random.default_rng(seed)
    sources = random.integers(0, n, n * degree // 2)
    inside = np.minimum(sources // block * block + random.integers(0, block, len(sources)), n - 1)
    targets = np.where(random.random(len(sources)) < mixing, random.integers(0, n, len(sources)), inside)
    matrix = from_pairs(n, sources, targets, draw_weights(random, len(sources), weights))
    if loops:
        matrix = sp.csr_array(matrix + sp.diags_array(random.integers(0, 3, n).astype(matrix.dtype)))
        matrix.eliminate_zeros()
    return matrix


def groups(n, count, n_edges, mixing, hubs=False, seed=0):
    """Equal groups of consecutive nodes with random edges, a share of which go to any group."""
    random, size = np.random.default_rng(seed), n // count
    homes = random.integers(0, count, n_edges)
    others = np.where(random.random(n_edges) < mixing, random.integers(0, count, n_edges), homes)
    places = (size * random.random((2, n_edges)) ** (2.5 if hubs else 1)).astype(int)
    return from_pairs(n, homes * size + places[0], others * size + places[1])


def every_degree(weights="unit", seed=0):
    """Rows at and just past the edge of every degree bin of the GPU, hubs of several segments, and isolated nodes."""
    n, random = 4600, np.random.default_rng(seed)
    degrees = [d + extra for d in (4 << np.arange(11)) for extra in (0, 1)]
    base = planted(n - 100, degree=3, seed=seed).tocoo()
    sources = np.concatenate([base.row, np.repeat(np.arange(n - 100, n - 100 + len(degrees)), degrees)])
    targets = np.concatenate([base.col, *(random.choice(n - 100, d, replace=False) for d in degrees)])
    order = random.permutation(n)
    return from_pairs(n, order[sources], order[targets], draw_weights(random, len(sources), weights))


def ring_of_cliques(count, size=5):
    cliques = sp.block_diag([np.ones((size, size))] * count).tocoo()
    starts = np.arange(count) * size
    sources = np.concatenate([cliques.row, starts + size - 1])
    return from_pairs(count * size, sources, np.concatenate([cliques.col, np.roll(starts, -1)]))


def same_clusters(first, second):
    pairs = set(zip(first, second, strict=True))
    return len(pairs) == len(set(first)) == len(set(second))
