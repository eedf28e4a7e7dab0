"""Tells the diagonal of a similarity matrix from a graph's loops.

Each node of a correlation, cosine or kernel matrix is perfectly like itself. That says nothing about clusters, but
where the other entries are small it outweighs them, and every node would do best alone.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array
from .forms import Entries, Source
from .symmetry import ROUNDING

MIN_NODES = 5  # fewer are an example whose loops are meant


class Tally(NamedTuple):
    """Counts of entries with a positive weight. Those of the parts of a table add up."""

    loops: int = 0
    links: int = 0
    unit_links: int = 0
    misfits: int = 0  # 0 unless a loop does not weigh 1, or a link weighs more

    def is_similarity(self, n_linked: int) -> bool:
        """Whether each of the nodes that have entries has a loop of 1, and hardly any link is as heavy."""
        return self.loops == n_linked >= MIN_NODES and not self.misfits and self.unit_links < min(n_linked, self.links)


def tally(xp: Any, is_loop: Array, weights: Array | None) -> Tally:
    weights = xp.ones(len(is_loop)) if weights is None else weights
    is_unit = abs(weights - 1) <= ROUNDING
    masks = is_loop, ~is_loop, is_unit & ~is_loop, (is_loop | (weights > 1)) & ~is_unit
    return Tally(*(int(xp.count_nonzero(mask)) for mask in masks))


def is_possible(source: Source, lightest: float, heaviest: float) -> bool:
    """A quick test, which most graphs fail."""
    return source.loops is None and lightest < 1 - ROUNDING <= heaviest <= 1 + ROUNDING


def is_in(xp: Any, entries: Entries) -> bool:
    if xp.count_nonzero(is_loop := entries.sources == entries.targets) < MIN_NODES:
        return False
    is_linked = xp.zeros(entries.n_nodes, np.bool_)
    is_linked[entries.sources] = is_linked[entries.targets] = True
    return tally(xp, is_loop, entries.weights).is_similarity(int(xp.count_nonzero(is_linked)))
