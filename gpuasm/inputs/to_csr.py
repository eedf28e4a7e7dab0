"""Checks a source and builds its rows on a backend."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Backend, Findings, Rows
from . import diagonal
from .checks import MIN_WEIGHT, check_indices, check_node_count, check_offsets, check_vector, weight_range
from .forms import Compressed, Entries, Meaning, Source, node_id, plural
from .sorting import number_ids
from .symmetry import mirror, symmetric_pairs

_FLOAT32 = np.finfo(np.float32)


class Placed(NamedTuple):
    """A symmetric matrix with sorted rows and positive weights, in arrays that nobody else holds."""

    rows: Rows
    findings: Findings
    lightest: float
    heaviest: float
    nodes: np.ndarray | None
    notes: tuple[str, ...]


def place(backend: Backend, source: Source, rule: str | None) -> Placed:
    """`rule` is one of `symmetry.RULES`, or None to follow the source's meaning."""
    if source.n_nodes is not None:
        check_node_count(source.n_nodes)
    if isinstance(source, Entries):
        return _place_entries(backend, source, rule)
    assert isinstance(source, Compressed)
    xp, rows = backend.xp, _copy_rows(backend, source)

    def describe(at: int) -> str:
        ends = xp.searchsorted(rows.offsets, xp.asarray([at]), "right")[0] - 1, rows.neighbours[at]
        return _describe(source, *ends[:: -1 if source.transposed else 1])

    weights, lightest, heaviest = _checked(xp, source, rows.weights, describe)
    rows = rows._replace(weights=weights)
    findings = backend.validate(rows)
    if not findings.in_range:
        check_indices(rows.neighbours, rows.n_nodes)
    is_clean = findings.canonical and findings.symmetric and lightest > 0
    if is_clean and rule != "sum":
        return _without_diagonal(
            backend, source, Placed(rows, findings, lightest, heaviest, node_ids(source), source.notes)
        )
    return _place_entries(backend, as_entries(backend, source, rows), rule)


def as_entries(backend: Backend, source: Source, rows: Rows | None = None) -> Entries:
    """`rows` are the source's, if they have been copied already."""
    if not isinstance(source, Compressed):
        assert isinstance(source, Entries)
        return source
    rows = _copy_rows(backend, source) if rows is None else rows
    sources, targets = (_owners(backend.xp, rows), rows.neighbours)[:: -1 if source.transposed else 1]
    shared: dict[str, Any] = {name: getattr(source, name) for name in Source.__dataclass_fields__}
    return Entries(sources=sources, targets=targets, **shared | {"weights": rows.weights})


def _owners(xp: Any, rows: Rows) -> Array:
    return xp.repeat(xp.arange(rows.n_nodes, dtype=np.int32), xp.diff(rows.offsets))


def _may_drop_loops(source: Source, lightest: float, heaviest: float) -> bool:
    return source.loops is False or (source.loops is None and diagonal.may_be_similarity(lightest, heaviest))


def _without_diagonal(backend: Backend, source: Source, placed: Placed) -> Placed:
    """`_without_loops` for rows that are in order, and stay so."""
    xp, rows, n_loops = backend.xp, placed.rows, placed.findings.n_loops
    if not (n_loops and _may_drop_loops(source, placed.lightest, placed.heaviest)):
        return placed
    is_loop, n_linked = _owners(xp, rows) == rows.neighbours, int(xp.count_nonzero(xp.diff(rows.offsets)))
    if source.loops is None and not diagonal.tally(xp, is_loop, rows.weights).is_similarity(n_linked):
        return placed
    offsets = rows.offsets - xp.searchsorted(xp.flatnonzero(is_loop), rows.offsets)
    rows = Rows(offsets, rows.neighbours[~is_loop], rows.weights[~is_loop])
    extremes = weight_range(xp, rows.weights, "entry {}".format, is_matrix=True, signed=source.signed)
    return Placed(
        rows, backend.validate(rows), *extremes, placed.nodes, placed.notes + diagonal.note(n_loops, source.loops)
    )


def _without_loops(xp: Any, entries: Entries) -> Entries:
    assert entries.n_nodes is not None
    is_loop = entries.sources == entries.targets
    if not is_loop.any():
        return entries
    if entries.loops is None:
        n_linked = diagonal.count_linked(xp, entries.n_nodes, entries.sources, entries.targets)
        if not diagonal.tally(xp, is_loop, entries.weights).is_similarity(n_linked):
            return entries
    notes = entries.notes + diagonal.note(int(xp.count_nonzero(is_loop)), entries.loops)
    return replace(entries.only(~is_loop), notes=notes)


def _copy_rows(backend: Backend, source: Compressed) -> Rows:
    assert source.n_nodes is not None
    check_vector(source.offsets, "indptr", "iu")
    check_vector(source.neighbours, "indices", "iu")
    n_entries = check_offsets(source.offsets, source.n_nodes, len(source.neighbours))
    neighbours = source.neighbours[:n_entries]
    if neighbours.dtype != np.int32:  # narrowing could wrap a wild index into range
        check_indices(neighbours, source.n_nodes)
    if source.weights is None:
        weights = backend.xp.ones(n_entries, np.float32)
    else:
        _check_weights(source.weights, len(source.neighbours))
        weights = _copy(backend, source.weights[:n_entries], _float_type(source.weights))
    return Rows(_copy(backend, source.offsets, np.int64), _copy(backend, neighbours, np.int32), weights)


def _copy(backend: Backend, array: Array, dtype: Any) -> Array:
    converted = array.astype(dtype, order="C", copy=False)
    placed = backend.asarray(converted)
    same_side = isinstance(array, np.ndarray) == isinstance(placed, np.ndarray)
    return placed.copy() if converted is array and same_side and not _is_mapped(placed) else placed


def _is_mapped(array: Array) -> bool:
    """Whether it is a read-only view of a file, which may be larger than memory."""
    owner = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap) and not array.flags.writeable


def _check_weights(weights: Array, n_entries: int) -> None:
    check_vector(weights, "weights", "biuf")
    if len(weights) != n_entries:
        raise ValueError(f"there are {len(weights)} weights for {n_entries} entries")


def _float_type(weights: Array) -> type:
    """float32 where it holds every value of the type exactly."""
    return np.float32 if np.can_cast(weights.dtype, np.float32) else np.float64


def _checked(xp: Any, source: Source, weights: Array, describe: Callable[[int], str]) -> tuple[Array, float, float]:
    """The weights, with the lightest and the heaviest.

    CuPy's kernels take float32's subnormal numbers for 0, so those are rebuilt in float64 from their bits.
    """
    is_matrix = source.meaning is not Meaning.EDGES
    lightest, heaviest = weight_range(xp, weights, describe, is_matrix, source.signed)
    if weights.dtype != np.float32 or lightest >= float(_FLOAT32.tiny):
        return weights, lightest, heaviest
    bits = xp.ascontiguousarray(weights).view(np.int32)
    magnitudes = bits & (2**31 - 1)
    subnormal = (magnitudes > 0) & (magnitudes < 2**_FLOAT32.nmant)
    if subnormal.any():
        exact = xp.where(bits < 0, -magnitudes, magnitudes).astype(np.float64) * float(_FLOAT32.smallest_subnormal)
        weights = xp.where(subnormal, exact, weights.astype(np.float64))
    return weights, *weight_range(xp, weights, describe, is_matrix, source.signed)


def checked_entries(backend: Backend, entries: Entries) -> Entries:
    """Only the entries that are edges, with int32 positions as their ends."""
    xp = backend.xp
    entries = with_positions(backend, entries)
    assert entries.n_nodes is not None
    if entries.if_shared is not None:
        is_source = xp.zeros(entries.n_nodes, np.bool_)
        is_source[entries.sources] = True
        if is_source[entries.targets].any():
            raise entries.if_shared
    entries, lightest, heaviest = with_positive_weights(backend, entries)
    return _without_loops(xp, entries) if _may_drop_loops(entries, lightest, heaviest) else entries


def _place_entries(backend: Backend, entries: Entries, rule: str | None) -> Placed:
    xp, entries = backend.xp, checked_entries(backend, entries)
    assert entries.n_nodes is not None
    if len(entries.sources) == 0:
        rows = Rows(xp.zeros(entries.n_nodes + 1, np.int64), xp.zeros(0, np.int32), xp.zeros(0, np.float32))
        return Placed(rows, backend.validate(rows), 1.0, 1.0, node_ids(entries), entries.notes)
    pairs, notes = symmetric_pairs(xp, entries, rule)
    if entries.signed and not (kept := pairs.weights != 0).all():  # signs have cancelled
        pairs = type(pairs)(*(array[kept] for array in pairs))
    weights, lightest, heaviest = narrowed(pairs.weights)
    pairs = pairs._replace(weights=weights)
    rows = mirror(xp, pairs, entries.n_nodes)
    return Placed(rows, backend.validate(rows), lightest, heaviest, node_ids(entries), (*entries.notes, *notes))


def narrowed(weights: Array) -> tuple[Array, float, float]:
    """The weights, with the lightest and the heaviest. float32 halves the memory, but must change nothing."""
    lightest, heaviest = (float(weights.min()), float(weights.max())) if len(weights) else (1.0, 1.0)
    if float(_FLOAT32.tiny) <= lightest <= heaviest <= float(_FLOAT32.max):
        narrow = weights.astype(np.float32)
        weights = narrow if (narrow == weights).all() else weights
    return weights, lightest, heaviest


def with_positions(backend: Backend, entries: Entries) -> Entries:
    """The entries with both ends as int32 positions on the backend."""
    check_vector(entries.sources, "node ids", "iu")
    check_vector(entries.targets, "node ids", "iu")
    if len(entries.sources) != len(entries.targets):
        raise ValueError(f"there are {len(entries.sources)} sources but {len(entries.targets)} targets")
    sources, targets = backend.asarray(entries.sources), backend.asarray(entries.targets)
    if entries.undirected is not None:
        entries = replace(entries, undirected=backend.asarray(entries.undirected))
    if entries.n_nodes is None:
        ids, sources, targets = number_ids(backend.xp, sources, targets)
        check_node_count(len(ids))
        entries = replace(entries, n_nodes=len(ids), nodes=to_host(ids))
    else:
        check_node_count(entries.n_nodes)
        check_indices(sources, entries.n_nodes, entries.first_id)
        check_indices(targets, entries.n_nodes, entries.first_id)
    return replace(entries, sources=sources.astype(np.int32, copy=False), targets=targets.astype(np.int32, copy=False))


def with_positive_weights(backend: Backend, entries: Entries) -> tuple[Entries, float, float]:
    """The entries that are edges, and the lightest and heaviest weight that was given."""
    if entries.weights is None:
        return entries, 1.0, 1.0
    sources, targets = entries.sources, entries.targets
    _check_weights(entries.weights, len(sources))
    weights = backend.asarray(entries.weights.astype(_float_type(entries.weights), copy=False))
    weights, lightest, heaviest = _checked(
        backend.xp, entries, weights, lambda at: _describe(entries, sources[at], targets[at])
    )
    if lightest > 0:
        return (
            replace(entries, weights=None if lightest == heaviest == 1 and not entries.signed else weights),
            lightest,
            heaviest,
        )
    kept = without_zeros(replace(entries, weights=weights))
    return replace(kept, notes=entries.notes + zeros_note(len(sources) - len(kept.sources))), lightest, heaviest


def suspects(weights: np.ndarray) -> list[int]:
    """A few positions that stand for part of a table: those of all its parts fail the check as the whole would."""
    faults = ~np.isfinite(weights) | (weights < 0), weights, (weights > 0) & (weights < MIN_WEIGHT)
    return sorted({int(fault.argmax()) for fault in faults})


def without_zeros(entries: Entries) -> Entries:
    return entries if entries.weights is None or (kept := entries.weights != 0).all() else entries.only(kept)


def zeros_note(n_zeros: int) -> tuple[str, ...]:
    return (f"left out {plural(n_zeros, 'zero weight')}",) * bool(n_zeros)


def _describe(source: Source, first: Any, second: Any) -> str:
    noun = "edge" if source.meaning is Meaning.EDGES else "entry"
    return f"{noun} ({node_id(source, first)!r}, {node_id(source, second)!r})"


def node_ids(source: Source) -> np.ndarray | None:
    if source.nodes is None and source.first_id and source.n_nodes:
        return np.arange(source.first_id, source.first_id + source.n_nodes)
    return source.nodes
