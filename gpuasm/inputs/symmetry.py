"""Turns entries or edges, in any order and direction, into the rows of one symmetric matrix."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..backends import Array, Rows
from .advice import Fix, InputError
from .forms import Decisions, Entries, Meaning, node_id
from .reading import RULES
from .sorting import group_by_owner, run_heads, run_sums

ROUNDING = 1e-5  # two directions that differ by no more than this fraction differ by rounding


class Pairs(NamedTuple):
    """The upper triangle of a symmetric matrix, sorted, without repeats."""

    low: Array  # int32
    high: Array
    weights: Array  # float64


class SortedEntries:
    """Entries grouped by their unordered pair of nodes."""

    def __init__(self, xp: Any, entries: Entries) -> None:
        assert entries.n_nodes is not None
        sources, targets, weights, n_nodes = entries.sources, entries.targets, entries.weights, entries.n_nodes
        # A key holds the lower node in its upper half, then the higher node, then a bit that says which came first.
        keys = xp.minimum(sources, targets).astype(np.int64)
        keys <<= 31
        keys |= xp.maximum(sources, targets)
        keys <<= 1
        keys |= sources > targets
        if weights is None:
            keys.sort()
        else:  # by one half of the key and then the other, since an indirect sort takes several times as long
            _, keys, weights = group_by_owner(xp, 2 * n_nodes, (keys.view(np.uint32)[0::2], keys, weights))
            _, keys, weights = group_by_owner(xp, n_nodes, (keys.view(np.uint32)[1::2], keys, weights))
        self.xp, self.weights, self.signed = xp, weights, entries.signed
        self.arc_heads = run_heads(xp, keys)  # an arc is a pair in one of its directions
        self.descends = (keys.astype(np.int8) & 1).astype(bool)
        keys &= ~1
        self.pair_heads = run_heads(xp, keys)
        halves = (keys if self.pair_heads.all() else keys[self.pair_heads]).view(np.uint32)  # the lower comes first
        self.high, self.low = (halves[0::2] >> 1).view(np.int32), halves[1::2].astype(np.int32)
        self.loops = self.low == self.high
        self.n_loops = int(xp.count_nonzero(self.loops))
        self.n_arcs = int(xp.count_nonzero(self.arc_heads))
        self.n_links = len(self.low) - self.n_loops
        self.all_mutual = self.n_arcs == 2 * self.n_links + self.n_loops

    def totals(self) -> Array:
        """Each pair's weight, whatever the directions."""
        return run_sums(self.xp, self.pair_heads, self.weights)

    def directions(self) -> tuple[Array, Array]:
        """Each pair's weight from its lower node and from its higher one. A loop runs both ways."""
        xp = self.xp
        sums, descends = run_sums(xp, self.arc_heads, self.weights), self.descends[self.arc_heads]
        firsts = self.pair_heads[self.arc_heads]
        lasts = xp.ones(len(firsts), bool)
        lasts[:-1] = firsts[1:]
        upward = xp.where(descends[firsts], 0.0, sums[firsts])
        return upward, xp.where(descends[lasts] | self.loops, sums[lasts], 0.0)

    def as_edges(self, rule: str | None, may_be_mutual: bool = True) -> tuple[Pairs, bool]:
        """The pairs, and whether each edge is listed in both directions with one weight, and so counts once.

        Part of a table may look so when the whole does not. `may_be_mutual=False` then adds the directions up.
        """
        is_mutual = rule is None and may_be_mutual and self.all_mutual
        if rule is not None:
            upward, downward = self.directions()
            weights = self.xp.where(self.loops, upward, combined(self.xp, upward, downward, rule, self.signed))
        elif is_mutual:
            weights, downward = self.directions()
            is_mutual = bool((weights == downward).all())
            del downward
        if rule is None and not is_mutual:
            weights = self.totals()
        if self.n_loops:
            weights[self.loops] *= 2
        return Pairs(self.low, self.high, weights), is_mutual


def edge_decisions(
    decided: Decisions, n_rows: int, n_arcs: int, n_links: int, n_loops: int, rule: str | None, is_mutual: bool
) -> Decisions:
    """With what `as_edges` did with so many rows of a table."""
    summed = "two-way" if n_arcs > n_links + n_loops else "one-way"
    directions = rule if rule and n_rows else "" if not n_links else "mutual" if is_mutual else summed
    n_repeats = n_rows - (n_links + n_loops if directions == summed else n_arcs)
    return decided.with_loops(n_loops)._replace(directions=directions, n_repeats=n_repeats)


def symmetric_pairs(xp: Any, entries: Entries, rule: str | None) -> tuple[Any, ...]:
    """The `Pairs` of checked entries with int32 ends, then the `Decisions` that they took."""
    if not len(entries.sources):
        return Pairs(entries.sources, entries.targets, xp.zeros(0)), entries.decided
    if entries.undirected is not None:
        return _mixed_pairs(xp, entries, rule)
    grouped, n_rows, rule = SortedEntries(xp, entries), len(entries.sources), rule if entries.directed else None
    is_matrix, decided = entries.meaning is Meaning.MATRIX, entries.decided._replace(is_undirected=not entries.directed)
    found = None if entries.meaning is Meaning.EDGES or (is_matrix and rule) else _matrix_weights(grouped)
    if found is None and not is_matrix:
        pairs, is_mutual = grouped.as_edges(rule)
        decided = edge_decisions(decided, n_rows, grouped.n_arcs, grouped.n_links, grouped.n_loops, rule, is_mutual)
        return pairs, decided._replace(weaker=(entries.nodes, *_weaker(grouped, pairs))) if rule == "max" else decided
    if rule is not None:
        found = combined(xp, *grouped.directions(), rule, entries.signed), rule
    if found is None:
        raise _asymmetry_error(grouped, entries)
    directions = "" if is_matrix and found[1] == "symmetric" else found[1]
    decided = decided._replace(directions=directions, noun="entry", n_repeats=n_rows - grouped.n_arcs)
    return Pairs(grouped.low, grouped.high, found[0]), decided.with_loops(grouped.n_loops)


def _weaker(grouped: SortedEntries, pairs: Pairs) -> tuple[Array, Array, Array]:
    """The arcs that lost to their reverse. Without them an edit could not tell what an added arc comes to."""
    xp, (upward, downward) = grouped.xp, grouped.directions()
    at = xp.flatnonzero(upward != downward)
    is_down, low, high = upward[at] == pairs.weights[at], pairs.low[at], pairs.high[at]
    return xp.where(is_down, high, low), xp.where(is_down, low, high), xp.where(is_down, downward[at], upward[at])


def _mixed_pairs(xp: Any, entries: Entries, rule: str | None) -> tuple[Any, ...]:
    """The arcs as if they were alone, plus the edges as if they were. A rule has no effect on the edges."""
    assert entries.undirected is not None
    is_edge, entries = entries.undirected, replace(entries, undirected=None)
    parts = entries.only(~is_edge), replace(entries.only(is_edge), directed=False)
    found, decisions = zip(*(symmetric_pairs(xp, part, rule) for part in parts if len(part.sources)), strict=True)
    low, high, weights = map(xp.concatenate, zip(*found, strict=True))
    both = SortedEntries(xp, replace(entries, sources=low, targets=high, weights=weights))
    return Pairs(both.low, both.high, both.totals()), *(each._replace(weaker=None) for each in decisions)


def combined(xp: Any, upward: Array, downward: Array, rule: str, signed: bool = False) -> Array:
    if rule != "max":
        return upward + downward if rule == "sum" else (upward + downward) / 2
    larger = xp.maximum(upward, downward)
    if not signed:
        return larger
    smaller = xp.minimum(upward, downward)
    return xp.where(larger < -smaller, smaller, larger)  # of a foe and no tie, the foe


def _matrix_weights(grouped: SortedEntries) -> tuple[Array, str] | None:
    """The symmetric matrix that the entries plainly stand for, if there is one, and how."""
    if grouped.all_mutual:
        upward, downward = grouped.directions()
        if (upward == downward).all():
            return upward, "symmetric"
        is_rounded = not _beyond_rounding(grouped.xp, upward, downward).any()
        return (combined(grouped.xp, upward, downward, "mean"), "rounded") if is_rounded else None
    n_descending = int(grouped.xp.count_nonzero(grouped.descends & grouped.arc_heads))
    is_triangle = grouped.n_arcs == len(grouped.low) and n_descending in (0, grouped.n_links)
    return (grouped.totals(), "triangle") if is_triangle else None


def _beyond_rounding(xp: Any, upward: Array, downward: Array) -> Array:
    return abs(upward - downward) > ROUNDING * abs(xp.maximum(upward, downward))


def _asymmetry_error(grouped: SortedEntries, entries: Entries) -> ValueError:
    upward, downward = grouped.directions()
    at = int(_beyond_rounding(grouped.xp, upward, downward).argmax())
    low, high = node_id(entries, grouped.low[at]), node_id(entries, grouped.high[at])
    return InputError(
        f"the matrix is not symmetric: entry ({low!r}, {high!r}) is {float(upward[at]):.7g} but entry "
        f"({high!r}, {low!r}) is {float(downward[at]):.7g}",
        *(Fix(f"For the {rule} of the two", {"symmetrize": rule}) for rule in RULES),
        Fix("To keep the directions", {"directed": True}),
    )


def arcs(xp: Any, entries: Entries) -> tuple[Rows, Decisions]:
    """Checked entries as the rows of a directed graph. An edge among them runs both ways."""
    if entries.undirected is not None:
        ends, is_edge = (entries.sources, entries.targets), entries.undirected & (entries.sources != entries.targets)
        weights = None if entries.weights is None else xp.append(entries.weights, entries.weights[is_edge])
        sources, targets = (xp.append(one, other[is_edge]) for one, other in (ends, ends[::-1]))
        entries = replace(entries, sources=sources, targets=targets, weights=weights)
    grouped, n_nodes, decided = SortedEntries(xp, entries), entries.n_nodes or 0, entries.decided._replace(noun="arc")
    upward, downward = grouped.directions()
    is_up, is_down = upward != 0, (downward != 0) & ~grouped.loops
    lower = (grouped.high[is_down], grouped.low[is_down], downward[is_down])
    rows = Rows(*group_by_owner(xp, n_nodes, lower, (grouped.low[is_up], grouped.high[is_up], upward[is_up])))
    return rows, decided.with_loops(grouped.n_loops)._replace(n_repeats=len(entries.sources) - grouped.n_arcs)


def mirror(xp: Any, pairs: Pairs, n_nodes: int) -> Rows:
    """Both triangles as sorted rows. Each row is its mirrored entries, then those of the upper triangle."""
    low, high, weights = pairs
    links = low != high
    kept = slice(None) if links.all() else links
    is_uniform = bool(len(weights) and weights.min() == weights.max())
    mirrored, upper = (weights[:0], weights[:0]) if is_uniform else (weights[kept], weights)
    offsets, ids, both = group_by_owner(xp, n_nodes, (high[kept], low[kept], mirrored), (low, high, upper))
    return Rows(offsets, ids, xp.full(len(ids), float(weights[0]), weights.dtype) if is_uniform else both)
