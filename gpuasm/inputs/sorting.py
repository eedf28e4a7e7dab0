"""Sorting, numbering and adding up, in the operations that NumPy and CuPy share."""

from typing import Any

import numpy as np

from ..backends import Array

TABLE_SLOTS_PER_ID = 2  # ids that are no sparser than this are numbered through a table, with no sort
WORTH_A_KERNEL = 2**13  # entries; with fewer, loading one takes far longer than a sort


def stable_order(xp: Any, keys: Array) -> Array:
    """A stable argsort of integers that are not negative."""
    position_bits = len(keys).bit_length()
    if len(keys) == 0 or int(keys.max()).bit_length() + position_bits > 63:
        return xp.argsort(keys, kind="stable")
    packed = keys.astype(np.int64)  # NumPy sorts values several times faster than it sorts indices
    packed <<= position_bits
    packed |= xp.arange(len(keys), dtype=np.int64)
    packed.sort()
    packed &= (1 << position_bits) - 1
    return packed


def group_by_owner(xp: Any, n_rows: int, *parts: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
    """The offsets of the rows, and the ids and weights of all the parts. Within a row they keep their order.

    A part has the row that each entry belongs in, 32 bits wide, then the ids, then the weights, which may be empty.
    """
    if xp is np and sum(len(part[0]) for part in parts) >= WORTH_A_KERNEL:  # on the GPU, a hub's counter is contended
        from .grouping import counting_sort

        return counting_sort(n_rows, parts)
    owners, ids, weights = map(xp.concatenate, zip(*parts, strict=True))
    order = xp.argsort(owners, kind="stable")
    offsets = xp.searchsorted(owners[order], xp.arange(n_rows + 1, dtype=owners.dtype))
    return offsets.astype(np.int64), ids[order], weights[order] if len(weights) else weights


def run_heads(xp: Any, keys: Array) -> Array:
    """A mask of where each run of equal keys begins."""
    heads = xp.ones(len(keys), bool)
    heads[1:] = keys[1:] != keys[:-1]
    return heads


def run_sums(xp: Any, heads: Array, weights: Array | None) -> Array:
    """The float64 sum of each run, the same to the last bit in whatever order a run's weights come.

    A run is sorted and then added up as a balanced tree, so every addition is fixed by the values alone.
    """
    if heads.all():
        return xp.ones(len(heads), np.float64) if weights is None else weights.astype(np.float64, copy=False)
    if weights is None:
        return xp.diff(xp.flatnonzero(xp.append(heads, xp.ones(1, bool)))).astype(np.float64)
    sums = weights[heads].astype(np.float64, copy=False)
    repeated = ~heads
    repeated[:-1] |= ~heads[1:]
    positions = xp.flatnonzero(repeated)
    is_first = heads[positions]
    runs = positions - xp.cumsum(~is_first)  # each repeat so far is one run fewer
    ranks = positions - positions[is_first][xp.cumsum(is_first) - 1]
    terms = weights[positions].astype(np.float64, copy=False)
    if int(ranks.max()) > 1:  # the sum of two terms has no order
        order = xp.argsort(terms)
        terms = terms[order[stable_order(xp, runs[order])]]
    later, step = xp.flatnonzero(ranks), 1
    while len(later):  # each term joins the one that stands the lowest bit of its rank before it
        is_due = (ranks[later] & step) != 0
        terms[later[is_due] - step] += terms[later[is_due]]
        later, step = later[~is_due], 2 * step
    sums[runs[is_first]] = terms[is_first]
    return sums


def number_ids(xp: Any, sources: Array, targets: Array) -> tuple[Array, Array, Array]:
    """The distinct integer ids in ascending order, and the position among them of each edge's two ends."""
    if len(sources) == 0:
        return (xp.zeros(0, np.int64),) * 3
    lowest = min(int(sources.min()), int(targets.min()))
    highest = max(int(sources.max()), int(targets.max()))
    if lowest < 0 and highest >= 2**63:
        raise ValueError(f"no 64-bit type holds node ids from {lowest} to {highest}; pass them as text")
    dtype = np.int64 if highest < 2**63 else np.uint64
    if lowest < 0 or highest >= TABLE_SLOTS_PER_ID * 2 * len(sources):
        ends = xp.concatenate([sources.astype(dtype, copy=False), targets.astype(dtype, copy=False)])
        ids, positions = xp.unique(ends, return_inverse=True)
        return ids, positions[: len(sources)], positions[len(sources) :]
    present = xp.zeros(highest + 1, bool)
    present[sources] = present[targets] = True
    ids = xp.flatnonzero(present)
    if len(ids) == highest + 1:
        return ids, sources, targets
    table = xp.cumsum(present, dtype=np.int32) - 1
    return ids, table[sources], table[targets]
