"""Rows that stay out of the graph of neighbours: copies of an earlier row, and outliers."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.sparse.csgraph import connected_components

WALK = 20  # steps; scattered rows are each other's neighbours, so one step does not reach a cluster
LEAST_RATIO = 1.25  # of an outlier's distances to the usual ones


def distinct_rows(X: Any, holds_distances: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, and for every row its position among those."""
    if holds_distances:
        keys = connected_components(csr_array(X == 0), directed=False)[1]
    elif issparse(X):
        X = X + csr_array(X.shape)  # drops stored zeros
        X.sort_indices()
        keys = (X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in pairwise(X.indptr))
    else:
        keys = ((row + 0.0).tobytes() for row in X)  # −0 becomes 0
    seen: dict[Any, int] = {}
    return np.unique([seen.setdefault(key, row) for row, key in enumerate(keys)], return_inverse=True)


def row_means(pattern: csr_array, values: np.ndarray) -> np.ndarray:
    """Of a value for each stored entry."""
    sums = csr_array((values, pattern.indices, pattern.indptr), pattern.shape).sum(axis=1)
    return sums / np.diff(pattern.indptr).clip(1)


def outlier_limits(distances: csr_array) -> np.ndarray:
    """For each row, the mean distance to its neighbours beyond which it is an outlier.

    As in the local outlier factor, a row is judged by the density around it, so a sparse cluster may lie beside a
    dense one. That density is the one where a random walk along the neighbours ends.
    """
    reaches = row_means(distances, distances.data)
    usual = own = np.log(reaches.clip(max(np.quantile(reaches, 0.05), 1e-300)))  # a tight knot must not set the norm
    for _ in range(WALK):
        usual = row_means(distances, usual[distances.indices])
    lower, upper = np.quantile(np.exp(own - usual), [0.25, 0.75])
    return np.exp(usual) * max(upper + 1.5 * (upper - lower), LEAST_RATIO)  # Tukey's fence
