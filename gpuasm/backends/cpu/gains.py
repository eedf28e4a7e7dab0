"""Changes in the objective. Totals are (within, volume, size), and a formula is (program, constants)."""

from typing import Any

import numpy as np

from .intrinsics import advance, atomic_add
from .jit import helper
from .programs import evaluate, traits


@helper
def count_totals(program: Any) -> int:
    return 1 + traits(program).tracks_within + traits(program).tracks_size + traits(program).n_columns


@helper
def read_totals(program: Any, totals: Any, cluster: int) -> Any:
    """(within, volume, size), with 0 for those not tracked."""
    has_within, has_size = traits(program).tracks_within, traits(program).tracks_size
    row = advance(totals, cluster * count_totals(program))
    return np.int64(row[1] if has_within else 0), np.int64(row[0]), np.int64(row[1 + has_within] if has_size else 0)


@helper
def add_totals(program: Any, totals: Any, cluster: int, within: int, volume: int, size: int) -> None:
    has_within, has_size = traits(program).tracks_within, traits(program).tracks_size
    row = cluster * count_totals(program)
    atomic_add(totals, row, volume)
    if has_within:
        atomic_add(totals, row + 1, within)
    if has_size:
        atomic_add(totals, row + 1 + has_within, size)


@helper
def node_totals(program: Any, level: Any, node: int) -> Any:
    size = level.sizes[node] if traits(program).tracks_size else 0
    return np.int64(level.loops[node]), np.int64(level.volumes[node]), np.int64(size)


@helper
def columns_of(program: Any, totals: Any, cluster: int) -> Any:
    """They come last in a cluster's totals."""
    return advance(totals, (cluster + 1) * count_totals(program) - traits(program).n_columns)


@helper
def add_columns(program: Any, level: Any, node: int, totals: Any, cluster: int, sign: int) -> None:
    n_columns = traits(program).n_columns
    own = advance(level.columns, node * n_columns)
    for column in range(n_columns):
        if own[column] != 0:
            atomic_add(columns_of(program, totals, cluster), column, sign * own[column])


@helper
def expectations(formula: Any, level: Any, node: int, base: Any, crowd: Any, share: float, has_node: bool) -> Any:
    """A cluster's expected weight without the node and with it.

    Its columns are those at `base`, with a share of what those at `crowd` hold besides the node.
    """
    n_columns, is_paired, constants = traits(formula[0]).n_columns, traits(formula[0]).is_paired, formula[1]
    own, before, after = advance(level.columns, node * n_columns), 0.0, 0.0
    for first in range(0, n_columns, 1 + is_paired):
        second, factor = first + is_paired, constants[len(constants) - ((n_columns - first) >> is_paired)]
        one, other = base[first] - own[first] * has_node, base[second] - own[second] * has_node
        if share:
            one += np.int64(share * (crowd[first] - own[first]))
            other += np.int64(share * (crowd[second] - own[second]))
        before += factor * (np.float64(one) * np.float64(other))
        after += factor * (np.float64(one + own[first]) * np.float64(other + own[second]))
    return before, after


@helper
def expected_in(formula: Any, level: Any, node: int, totals: Any, cluster: int, has_node: bool) -> Any:
    columns = columns_of(formula[0], totals, cluster)
    return expectations(formula, level, node, columns, columns, 0.0, has_node)


@helper
def expected_alone(formula: Any, level: Any, node: int) -> float:
    own = advance(level.columns, node * traits(formula[0]).n_columns)
    return expectations(formula, level, node, own, own, 0.0, True)[1]


@helper
def score(formula: Any, within: int, volume: int, size: int, expected: float) -> float:
    return evaluate(formula[0], np.float64(within), np.float64(volume), np.float64(size), expected, formula[1])


@helper
def joined_score(formula: Any, cluster: Any, node: Any, link: int, expected: float) -> float:
    return score(formula, cluster[0] + node[0] + 2 * link, cluster[1] + node[1], cluster[2] + node[2], expected)


@helper
def join_gain(formula: Any, cluster: Any, node: Any, link: int, expected: Any) -> float:
    """The change in a cluster's score when a node with this link joins it. An empty cluster scores 0."""
    before = score(formula, *cluster, expected[0]) if cluster[1] > 0 else 0.0
    return joined_score(formula, cluster, node, link, expected[1]) - before


@helper
def without(program: Any, cluster: Any, node: Any, link: int) -> Any:
    within = cluster[0] - node[0] - 2 * link if traits(program).tracks_within else 0
    return within, cluster[1] - node[1], cluster[2] - node[2]
