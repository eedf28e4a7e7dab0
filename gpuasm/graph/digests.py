"""64-bit digests by which a later process can tell, without the earlier graph, which clusters have not changed.

They depend on the ids as text and on the weights as given, and not on the order of the nodes.
"""

from itertools import pairwise

import numpy as np

from ..inputs.ids import as_objects, from_numpy, text_of
from ..inputs.labels import MISSING
from ..optional import pa, sparse
from . import Graph
from .difference import layers_of, named_matrices

ENTRIES_AT_A_TIME = 2**21


def _mixed(words: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)


def _bits(weights: np.ndarray) -> np.ndarray:
    words = weights.astype(np.float64).view(np.uint64)
    words ^= words >> 32  # round numbers differ in their high bits only, which a product would lose
    return words


def name_digests(ids: np.ndarray, sides: np.ndarray | None = None) -> np.ndarray:

    if sides is not None:
        ids = as_objects([f"{name} (side {side})" for name, side in zip(ids, sides, strict=True)])
    text, digests = from_numpy(ids).cast(pa.large_string()), [np.empty(0, np.uint64)]
    for start in range(0, len(text), ENTRIES_AT_A_TIME // 8):
        letters, offsets = text_of(text[start : start + ENTRIES_AT_A_TIME // 8])
        lengths = np.diff(offsets)
        places, width = np.arange(offsets[0], offsets[-1]) - np.repeat(offsets[:-1], lengths), lengths.max() + 1
        spelt = letters[offsets[0] : offsets[-1]] + np.uint64(1), places, offsets - offsets[0]
        digests.append(
            sparse.csr_array(spelt, (len(lengths), width)) @ _mixed(np.arange(1, width + 1, dtype=np.uint64))
        )
    return _mixed(np.concatenate(digests) + np.uint64(1))


def _sums(digests: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros(count + 1, np.uint64)
    np.add.at(sums, np.where(clusters == MISSING, count, clusters), digests)
    return _mixed(sums[:count])


def partition_digest(names: np.ndarray, clusters: np.ndarray) -> int:
    """Of which nodes are together, whatever their clusters are called. `names` are from `name_digests`."""
    return int(_sums(names, clusters, int(clusters.max(initial=0)) + 1).sum())


def cluster_digests(graph: Graph, names: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    """Of each cluster's nodes, with their weights and all their edges."""
    nodes = names.copy() if graph.kind.node_weights is None else _mixed(names + _bits(graph.kind.node_weights))
    for (layer, has_arcs), matrix in named_matrices(layers_of(graph)).items():
        as_target = _mixed(names ^ name_digests(as_objects([layer])))
        as_source = _mixed(as_target)
        cuts = np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, ENTRIES_AT_A_TIME), "right") - 1
        for start, end in pairwise([*np.unique(cuts), len(names)]):
            offsets = matrix.indptr[start : end + 1]
            span = slice(offsets[0], offsets[-1])
            arrays = _bits(matrix.data[span]), matrix.indices[span], offsets - offsets[0]
            rows = type(matrix)(arrays, (end - start, len(names)))
            nodes[start:end] += rows @ as_target
            if has_arcs:
                nodes += rows.T @ as_source[start:end]
    return _sums(_mixed(nodes), clusters, count)
