"""Tells the diagonal of a similarity matrix from a graph's loops.

Each node of a correlation, cosine or kernel matrix is perfectly like itself. That says nothing about clusters, but
where the other entries are small it outweighs them, and every node would do best alone.
"""

from typing import Any

import numpy as np

from ..backends import Array
from .forms import Entries, Source
from .symmetry import ROUNDING

MIN_NODES = 5  # fewer are an example whose loops are meant


def tally(xp: Any, is_loop: Array, weights: Array | None) -> np.ndarray:
    """The counts that `is_similarity` takes, of entries with a positive weight. Those of a table's parts add up."""
    weights = xp.ones(len(is_loop)) if weights is None else weights
    is_unit = abs(weights - 1) <= ROUNDING
    masks = is_loop, ~is_loop, is_unit & ~is_loop, (is_loop | (weights > 1)) & ~is_unit
    return np.array([int(xp.count_nonzero(mask)) for mask in masks])


def is_similarity(n_linked: int, loops: int, links: int, unit_links: int, misfits: int) -> bool:
    """Whether each node with entries has a loop of 1, no link weighs more, and hardly any as much."""
    return loops == n_linked >= MIN_NODES and not misfits and unit_links < min(n_linked, links)


def is_possible(source: Source, lightest: float, heaviest: float) -> bool:
    """A quick test, which most graphs fail."""
    return source.loops is None and lightest < 1 - ROUNDING <= heaviest <= 1 + ROUNDING


def is_in(xp: Any, entries: Entries) -> bool:
    if xp.count_nonzero(is_loop := entries.sources == entries.targets) < MIN_NODES:
        return False
    is_linked = xp.zeros(entries.n_nodes, np.bool_)
    is_linked[entries.sources] = is_linked[entries.targets] = True
    return is_similarity(int(xp.count_nonzero(is_linked)), *tally(xp, is_loop, entries.weights))
