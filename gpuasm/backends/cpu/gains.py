"""Changes in the objective. Totals are (within, volume, size), and a formula is (program, constants)."""

from __future__ import annotations

from typing import Any

import numpy as np

from .intrinsics import advance, atomic_add, only_if
from .jit import evaluate, helper, tracked


@helper
def count_totals(program: Any) -> int:
    has_within, has_size, _ = tracked(program)
    return 1 + has_within + has_size


@helper
def read_totals(program: Any, totals: Any, cluster: int) -> Any:
    """(within, volume, size), with 0 for those not tracked."""
    has_within, has_size, _ = tracked(program)
    row = advance(totals, cluster * count_totals(program))
    return np.int64(row[1] if has_within else 0), np.int64(row[0]), np.int64(row[1 + has_within] if has_size else 0)


@helper
def add_totals(program: Any, totals: Any, cluster: int, within: int, volume: int, size: int) -> None:
    has_within, has_size, _ = tracked(program)
    row = cluster * count_totals(program)
    atomic_add(totals, row, volume)
    if has_within:
        atomic_add(totals, row + 1, within)
    if has_size:
        atomic_add(totals, row + 1 + has_within, size)


@helper
def node_totals(program: Any, level: Any, node: int) -> Any:
    size = level.sizes[node] if tracked(program)[1] else 0
    return np.int64(level.loops[node]), np.int64(level.volumes[node]), np.int64(size)


@helper
def score(formula: Any, within: int, volume: int, size: int) -> float:
    return evaluate(formula[0], np.float64(within), np.float64(volume), np.float64(size), formula[1])


@helper
def joined_score(formula: Any, cluster: Any, node: Any, link: int) -> float:
    return score(formula, cluster[0] + node[0] + 2 * link, cluster[1] + node[1], cluster[2] + node[2])


@helper
def join_gain(formula: Any, cluster: Any, node: Any, link: int) -> float:
    """The change in a cluster's score when a node with this link joins it. An empty cluster scores 0."""
    return joined_score(formula, cluster, node, link) - only_if(cluster[1] > 0, score(formula, *cluster))


@helper
def without(program: Any, cluster: Any, node: Any, link: int) -> Any:
    within = cluster[0] - node[0] - 2 * link if tracked(program)[0] else 0
    return within, cluster[1] - node[1], cluster[2] - node[2]
