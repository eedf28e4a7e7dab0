"""Turns entries or edges, in any order and direction, into the rows of one symmetric matrix."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array, Rows
from .advice import Fix, InputError
from .forms import Entries, Meaning, node_id, plural
from .grouping import Part, group_by_owner
from .sorting import run_heads, run_sums

RULES = ("max", "mean", "sum")
ROUNDING = 1e-5  # two directions that differ by no more than this fraction differ by rounding

# A key holds the lower node in its upper half, then the higher node, then a bit that says which came first.
_LOW_SHIFT = 32


class Pairs(NamedTuple):
    """The upper triangle of a symmetric matrix, sorted, without repeats."""

    low: Array  # int32
    high: Array
    weights: Array  # float64


def _halves(keys: Array) -> tuple[Array, Array]:
    """Views of each key's lower and upper 32 bits."""
    words = keys.view(np.uint32)
    return (words[0::2], words[1::2]) if sys.byteorder == "little" else (words[1::2], words[0::2])


class SortedEntries:
    """Entries grouped by their unordered pair of nodes."""

    def __init__(self, xp: Any, entries: Entries) -> None:
        assert entries.n_nodes is not None
        sources, targets, weights, n_nodes = entries.sources, entries.targets, entries.weights, entries.n_nodes
        keys = xp.minimum(sources, targets).astype(np.int64)
        keys <<= _LOW_SHIFT - 1
        keys |= xp.maximum(sources, targets)
        keys <<= 1
        keys |= sources > targets
        if weights is None:
            keys.sort()
        else:  # by one half of the key and then the other, since an indirect sort takes several times as long
            _, keys, weights = group_by_owner(xp, 2 * n_nodes, Part(_halves(keys)[0], keys, weights))
            _, keys, weights = group_by_owner(xp, n_nodes, Part(_halves(keys)[1], keys, weights))
        self.xp, self.weights = xp, weights
        self.arc_heads = run_heads(xp, keys)  # an arc is a pair in one of its directions
        self.descends = (keys.astype(np.int8) & 1).astype(bool)
        keys &= ~1
        self.pair_heads = run_heads(xp, keys)
        lower_halves, upper_halves = _halves(keys if self.pair_heads.all() else keys[self.pair_heads])
        self.high, self.low = (lower_halves >> 1).view(np.int32), upper_halves.astype(np.int32)
        self.loops = self.low == self.high
        self.n_loops = int(xp.count_nonzero(self.loops))
        self.n_arcs = int(xp.count_nonzero(self.arc_heads))
        self.n_links = len(self.low) - self.n_loops

    @property
    def all_mutual(self) -> bool:
        return self.n_arcs == 2 * self.n_links + self.n_loops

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
            weights = self.xp.where(self.loops, upward, _combine(self.xp, upward, downward, rule))
        elif is_mutual:
            weights, downward = self.directions()
            is_mutual = bool((weights == downward).all())
            del downward
        if rule is None and not is_mutual:
            weights = self.totals()
        if self.n_loops:
            weights[self.loops] *= 2
        return Pairs(self.low, self.high, weights), is_mutual


def edge_notes(
    n_rows: int, n_arcs: int, n_links: int, n_loops: int, rule: str | None, is_mutual: bool, directed: bool = True
) -> list[str]:
    """What `as_edges` did with so many rows of a table."""
    if rule is not None and n_rows:
        notes, n_kept = [_rule_note(rule)], n_arcs
    elif is_mutual and n_links:
        notes, n_kept = ["every edge is listed in both directions: counted each once"], n_arcs
    else:
        notes, n_kept = ["dropped direction"] * bool(directed and n_links), n_links + n_loops
    notes += [f"added up {plural(n_rows - n_kept, 'repeated edge')}"] * (n_rows > n_kept)
    return notes + [f"counted {plural(n_loops, 'loop')} at both ends"] * bool(n_loops)


def _rule_note(rule: str) -> str:
    return f"took the {rule} of each pair's two directions"


def symmetric_pairs(xp: Any, entries: Entries, rule: str | None) -> tuple[Pairs, list[str]]:
    """Combine checked entries with int32 ends and positive weights, and say what that took."""
    if entries.undirected is not None:
        return _mixed_pairs(xp, entries, rule)
    grouped, n_rows, rule = SortedEntries(xp, entries), len(entries.sources), rule if entries.directed else None
    is_matrix = entries.meaning is Meaning.MATRIX
    found = None if entries.meaning is Meaning.EDGES or (is_matrix and rule) else _matrix_weights(grouped)
    if found is None and not is_matrix:
        pairs, is_mutual = grouped.as_edges(rule)
        counts = n_rows, grouped.n_arcs, grouped.n_links, grouped.n_loops
        return pairs, edge_notes(*counts, rule, is_mutual, entries.directed)
    if rule is not None:
        found = _combine(xp, *grouped.directions(), rule), [_rule_note(rule)]
    if found is None:
        raise _asymmetry_error(grouped, entries)
    weights, notes = found
    if n_repeats := n_rows - grouped.n_arcs:
        notes.append(f"added up {plural(n_repeats, 'repeated entry', 'repeated entries')}")
    return Pairs(grouped.low, grouped.high, weights), notes


def _mixed_pairs(xp: Any, entries: Entries, rule: str | None) -> tuple[Pairs, list[str]]:
    """The arcs as if they were alone, plus the edges as if they were. A rule has no effect on the edges."""
    assert entries.undirected is not None
    is_edge, entries = entries.undirected, replace(entries, undirected=None)
    parts = entries.only(~is_edge), replace(entries.only(is_edge), directed=False)
    found, notes = zip(*(symmetric_pairs(xp, part, rule) for part in parts if len(part.sources)), strict=True)
    low, high, weights = map(xp.concatenate, zip(*found, strict=True))
    both = SortedEntries(xp, replace(entries, sources=low, targets=high, weights=weights))
    return Pairs(both.low, both.high, both.totals()), [note for some in notes for note in some]


def _combine(xp: Any, upward: Array, downward: Array, rule: str) -> Array:
    if rule == "max":  # of a foe and no tie, the foe
        larger, smaller = xp.maximum(upward, downward), xp.minimum(upward, downward)
        return xp.where(larger < -smaller, smaller, larger)
    return upward + downward if rule == "sum" else (upward + downward) / 2


def _matrix_weights(grouped: SortedEntries) -> tuple[Array, list[str]] | None:
    """The symmetric matrix that the entries plainly stand for, if there is one."""
    if grouped.all_mutual:
        upward, downward = grouped.directions()
        if (upward == downward).all():
            return upward, []
        if not _beyond_rounding(grouped.xp, upward, downward).any():
            return _combine(grouped.xp, upward, downward, "mean"), ["asymmetric by rounding: took the mean"]
        return None
    n_descending = int(grouped.xp.count_nonzero(grouped.descends & grouped.arc_heads))
    if grouped.n_arcs == len(grouped.low) and n_descending in (0, grouped.n_links):
        return grouped.totals(), ["mirrored the one triangle given"] if grouped.n_links else []
    return None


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


def arcs(entries: Entries) -> tuple[Any, tuple[str, ...]]:
    """Checked entries on the host as the SciPy CSR array of a directed graph, and the notes. An edge runs both ways."""
    from scipy.sparse import csr_array

    if entries.undirected is not None:
        back: Any = entries.only(entries.undirected & (entries.sources != entries.targets))
        entries = replace(
            entries,
            sources=np.append(entries.sources, back.targets),
            targets=np.append(entries.targets, back.sources),
            weights=None if entries.weights is None else np.append(entries.weights, back.weights),
        )
    assert entries.n_nodes is not None
    shape = (entries.n_nodes, entries.n_nodes)
    if not len(entries.sources):
        return csr_array(shape), entries.notes
    grouped = SortedEntries(np, entries)
    upward, downward = grouped.directions()
    is_up, is_down = upward != 0, (downward != 0) & ~grouped.loops
    lower = Part(grouped.high[is_down], grouped.low[is_down], downward[is_down])
    offsets, neighbours, weights = group_by_owner(
        np, entries.n_nodes, lower, Part(grouped.low[is_up], grouped.high[is_up], upward[is_up])
    )
    n_repeats = len(entries.sources) - grouped.n_arcs
    notes = (f"added up {plural(n_repeats, 'repeated arc')}",) * bool(n_repeats)
    offsets = offsets.astype(np.int32) if len(neighbours) < 2**31 else offsets
    return csr_array((weights, neighbours, offsets), shape), entries.notes + notes


def mirror(xp: Any, pairs: Pairs, n_nodes: int) -> Rows:
    """Both triangles as sorted rows. Each row is its mirrored entries, then those of the upper triangle."""
    low, high, weights = pairs
    links = low != high
    kept = slice(None) if links.all() else links
    is_uniform = bool(len(weights) and weights.min() == weights.max())
    mirrored, upper = (weights[:0], weights[:0]) if is_uniform else (weights[kept], weights)
    rows = Rows(*group_by_owner(xp, n_nodes, Part(high[kept], low[kept], mirrored), Part(low, high, upper)))
    return (
        rows._replace(weights=xp.full(len(rows.neighbours), float(weights[0]), weights.dtype)) if is_uniform else rows
    )
