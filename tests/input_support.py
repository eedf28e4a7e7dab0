"""Small graphs, and plain-Python accounts of what they mean, for the tests of input and output."""

import io
import math
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import gpuasm

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
AWKWARD = Path(__file__).parent / "awkward-files"  # plain "awkward" would hide the package that anndata looks for
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public graphs in ../shared are absent")

# Two triangles and a bridge. The ids sort differently as text and as numbers.
EDGES = [(1, 2, 0.5), (2, 10, 1.25), (10, 1, 2.0), (10, 30, 0.125), (30, 4, 3.0), (4, 5, 1.0), (5, 30, 2.5)]


def entries(graph):
    """The graph as {(id, id): weight}, taken from its rows."""
    offsets, neighbours, weights = (array.tolist() for array in graph.storage.rows)
    nodes = graph.nodes.tolist()
    for start, end in pairwise(offsets):
        assert neighbours[start:end] == sorted(set(neighbours[start:end]))
    return {
        (nodes[row], nodes[neighbours[at]]): weights[at]
        for row in range(graph.n_nodes)
        for at in range(offsets[row], offsets[row + 1])
    }


def both_ends(edges):
    """Each edge adds its weight at both ends."""
    terms = defaultdict(list)
    for source, target, *weight in edges:
        terms[source, target] += weight or [1]
        terms[target, source] += weight or [1]
    return {pair: math.fsum(weights) for pair, weights in terms.items() if any(weights)}


def same_rows(first, second):
    return all(
        a.dtype == b.dtype and a.tolist() == b.tolist()
        for a, b in zip(first.storage.rows, second.storage.rows, strict=True)
    )


def random_edges(seed, n_nodes=12, n_edges=150):
    """Many repeats, loops and zeros, and weights whose sums depend on their order."""
    random = np.random.default_rng(seed)
    sources, targets = random.integers(0, n_nodes, (2, n_edges))
    return sources, targets, 10 ** random.uniform(-8, 8, n_edges) * (random.random(n_edges) > 0.1)


def symmetric_matrix(seed=0, side=9):
    """Small whole weights, a diagonal, and isolated nodes first, in the middle and last."""
    random = np.random.default_rng(seed)
    upper = np.triu(random.integers(1, 9, (side, side)) * (random.random((side, side)) < 0.7))
    matrix = (upper + np.triu(upper, 1).T).astype(np.float64)
    matrix[[0, side // 2, -1], :] = matrix[:, [0, side // 2, -1]] = 0
    return matrix


def read_text(text, **options):
    return gpuasm.read(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def advice_in(message):
    """What an error tells its reader to use, word for word."""
    found = re.findall(r", use (.+?)(?=\. (?:If|For|To) |$)", str(message), re.MULTILINE)
    return [advice for advice in found if "=" in advice or advice.startswith("--")]


def followed(call, advice, **names):
    """The outcome of a call once its maker has copied some advice into it."""
    if advice.startswith("gpuasm."):
        return eval(advice, {"gpuasm": gpuasm, **names})
    return call(**eval(f"dict({advice})"))
