"""Checks a source and builds its rows on a backend."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..backends import on_gpu, to_host
from ..backends.interface import Array, Backend, Findings, Rows
from . import diagonal
from .checks import MIN_WEIGHT, check_indices, check_node_count, check_offsets, check_vector, weight_range
from .forms import Compressed, Entries, Meaning, Source, Steps, node_id
from .sorting import number_ids
from .symmetry import ROUNDING, mirror, symmetric_pairs

_FLOAT32 = np.finfo(np.float32)

Ends = Callable[[], tuple[Array, Array]]  # the sources and the targets, which rows work out only if they must


class Placed(NamedTuple):
    """A symmetric matrix with sorted rows and positive weights, in arrays that nobody else holds."""

    rows: Rows
    findings: Findings
    lightest: float
    heaviest: float
    nodes: np.ndarray | None
    notes: Steps


def place(backend: Backend, source: Source, rule: str | None) -> Placed:
    """`rule` is one of `reading.RULES`, or None to follow the source's meaning."""
    if not isinstance(source, Compressed):
        return _place_entries(backend, as_entries(backend, source), rule)
    xp, rows = backend.xp, _copy_rows(backend, source)
    ends = cache(lambda: (owners_of(xp, rows), rows.neighbours)[:: -1 if source.transposed else 1])
    weights, lightest, heaviest = _checked(xp, source, rows.weights, ends)
    rows = rows._replace(weights=weights)
    findings = backend.validate(rows)
    if not findings.in_range:
        check_indices(rows.neighbours, rows.n_nodes)
    if not (findings.canonical and findings.symmetric and lightest > 0) or rule == "sum":
        return _place_entries(backend, as_entries(backend, source, rows), rule)
    loops = _loop_rule(xp, source, ends, weights, lightest, heaviest) if findings.n_loops else "kept"
    decided = source.decided._replace(noun="entry").with_loops(findings.n_loops, loops)
    if loops != "kept":  # the rows are in order, and stay so
        is_link = xp.not_equal(*ends())
        offsets = rows.offsets - xp.searchsorted(xp.flatnonzero(~is_link), rows.offsets)
        rows = Rows(offsets, rows.neighbours[is_link], weights[is_link])
        findings, (lightest, heaviest) = backend.validate(rows), extremes(rows.weights)
    return Placed(rows, findings, lightest, heaviest, source.nodes, (*source.notes, decided))


def as_entries(backend: Backend, source: Source, rows: Rows | None = None) -> Entries:
    """`rows` are the source's, if they have been copied already."""
    if not isinstance(source, Compressed):
        assert isinstance(source, Entries)
        return source
    rows = _copy_rows(backend, source) if rows is None else rows
    sources, targets = (owners_of(backend.xp, rows), rows.neighbours)[:: -1 if source.transposed else 1]
    shared: dict[str, Any] = {name: getattr(source, name) for name in Source.__dataclass_fields__}
    return Entries(sources=sources, targets=targets, **shared | {"weights": rows.weights})


def as_matrix(rows: Rows) -> Any:
    if on_gpu(rows.offsets):
        from cupyx.scipy.sparse import csr_matrix as csr
    else:
        from scipy.sparse import csr_array as csr
    # Both libraries want one index type, and narrowing the offsets is cheaper than widening the neighbours.
    offsets = rows.offsets.astype(np.int32) if len(rows.neighbours) < 2**31 else rows.offsets
    matrix = csr((rows.weights, rows.neighbours, offsets), shape=(rows.n_nodes, rows.n_nodes))
    matrix.has_canonical_format = True
    return matrix


def rows_of(matrix: Any) -> Rows:
    return Rows(matrix.indptr, matrix.indices, matrix.data)


def owners_of(xp: Any, rows: Rows) -> Array:
    return xp.repeat(xp.arange(rows.n_nodes, dtype=np.int32), xp.diff(rows.offsets))


def _loop_rule(xp: Any, source: Source, ends: Ends, weights: Array | None, lightest: float, heaviest: float) -> str:
    if source.loops is None and lightest < 1 - ROUNDING <= heaviest <= 1 + ROUNDING:  # most graphs fail this at once
        (sources, targets), is_linked = ends(), xp.zeros(source.n_nodes, np.bool_)
        is_linked[sources] = is_linked[targets] = True
        if diagonal.tally(xp, sources == targets, weights).is_similarity(int(xp.count_nonzero(is_linked))):
            return "similarity"
    return "dropped" if source.loops is False else "kept"


def _copy_rows(backend: Backend, source: Compressed) -> Rows:
    assert source.n_nodes is not None
    check_node_count(source.n_nodes)
    check_vector(source.offsets, "indptr", "iu")
    check_vector(source.neighbours, "indices", "iu")
    n_entries = check_offsets(source.offsets, source.n_nodes, len(source.neighbours))
    neighbours = source.neighbours[:n_entries]
    if neighbours.dtype != np.int32:  # narrowing could wrap a wild index into range
        check_indices(neighbours, source.n_nodes)
    if source.weights is None:
        weights = backend.xp.ones(n_entries, np.float32)
    else:
        weights = _copy(backend, source.weights[:n_entries], _float_type(source.weights, len(source.neighbours)))
    return Rows(_copy(backend, source.offsets, np.int64), _copy(backend, neighbours, np.int32), weights)


def _copy(backend: Backend, array: Array, dtype: Any) -> Array:
    """A read-only view of a file is not copied, since it may be larger than memory."""
    owner = placed = backend.asarray(converted := array.astype(dtype, order="C", copy=False))
    while isinstance(owner, np.ndarray):
        owner = owner.base
    is_shared = converted is array and on_gpu(array) == on_gpu(placed)
    return placed.copy() if is_shared and (not isinstance(owner, mmap.mmap) or placed.flags.writeable) else placed


def _float_type(weights: Array, n_entries: int) -> type:
    """float32 where it holds every value of the type exactly. This also checks that each entry has a number."""
    check_vector(weights, "weights", "biuf")
    if len(weights) != n_entries:
        raise ValueError(f"there are {len(weights)} weights for {n_entries} entries")
    return np.float32 if np.can_cast(weights.dtype, np.float32) else np.float64


def _checked(xp: Any, source: Source, weights: Array, ends: Ends) -> tuple[Array, float, float]:
    """The weights, with the lightest and the heaviest.

    CuPy's kernels take float32's subnormal numbers for 0, so those are rebuilt in float64 from their bits.
    """

    def ends_of(at: int) -> tuple[Any, Any]:
        return node_id(source, ends()[0][at]), node_id(source, ends()[1][at])

    is_matrix = source.meaning is not Meaning.EDGES
    weights = diagonal.with_unit_loops(*ends(), weights) if source.loops is False else weights
    lightest, heaviest = weight_range(xp, weights, ends_of, is_matrix, source.signed)
    if weights.dtype != np.float32 or lightest >= float(_FLOAT32.tiny):
        return weights, lightest, heaviest
    bits = xp.ascontiguousarray(weights).view(np.int32)
    magnitudes = bits & (2**31 - 1)
    subnormal = (magnitudes > 0) & (magnitudes < 2**_FLOAT32.nmant)
    if subnormal.any():
        exact = xp.where(bits < 0, -magnitudes, magnitudes).astype(np.float64) * float(_FLOAT32.smallest_subnormal)
        weights = xp.where(subnormal, exact, weights.astype(np.float64))
    return weights, *weight_range(xp, weights, ends_of, is_matrix, source.signed)


def checked_entries(backend: Backend, entries: Entries) -> Entries:
    """Only the entries that are edges, with int32 positions as their ends."""
    xp, entries = backend.xp, with_positions(backend, entries)
    if entries.if_shared is not None:
        is_source = xp.zeros(entries.n_nodes, np.bool_)
        is_source[entries.sources] = True
        if is_source[entries.targets].any():
            raise entries.if_shared
    entries, lightest, heaviest = with_positive_weights(backend, entries)
    ends = entries.sources, entries.targets
    if (loops := _loop_rule(xp, entries, lambda: ends, entries.weights, lightest, heaviest)) == "kept":
        return entries
    links = entries.only(xp.not_equal(*ends))
    return replace(links, decided=entries.decided.with_loops(len(ends[0]) - len(links.sources), loops))


def _place_entries(backend: Backend, entries: Entries, rule: str | None) -> Placed:
    xp, entries = backend.xp, checked_entries(backend, entries)
    pairs, *decisions = symmetric_pairs(xp, entries, rule)
    if entries.signed and not (kept := pairs.weights != 0).all():  # signs have cancelled
        pairs = type(pairs)(*(array[kept] for array in pairs))
    weights, lightest, heaviest = narrowed(pairs.weights)
    rows = mirror(xp, pairs := pairs._replace(weights=weights), entries.n_nodes or 0)
    return Placed(rows, backend.validate(rows), lightest, heaviest, entries.nodes, (*entries.notes, *decisions))


def extremes(weights: Array) -> tuple[float, float]:
    return (float(weights.min()), float(weights.max())) if len(weights) else (1.0, 1.0)


def narrowed(weights: Array) -> tuple[Array, float, float]:
    """The weights, with the lightest and the heaviest. float32 halves the memory, but must change nothing."""
    lightest, heaviest = extremes(weights)
    least, most = (lightest, heaviest) if lightest >= 0 else extremes(abs(weights))
    if float(_FLOAT32.tiny) <= least <= most <= float(_FLOAT32.max):
        narrow = weights.astype(np.float32)
        weights = narrow if (narrow == weights).all() else weights
    return weights, lightest, heaviest


def with_positions(backend: Backend, entries: Entries) -> Entries:
    """The entries on the backend, with int32 positions as their ends and floats as their weights."""
    check_vector(entries.sources, "node ids", "iu")
    check_vector(entries.targets, "node ids", "iu")
    if len(entries.sources) != len(entries.targets):
        raise ValueError(f"there are {len(entries.sources)} sources but {len(entries.targets)} targets")
    sources, targets = backend.asarray(entries.sources), backend.asarray(entries.targets)
    if entries.weights is not None:
        entries = replace(
            entries, weights=entries.weights.astype(_float_type(entries.weights, len(sources)), copy=False)
        )
    arrays = {name: getattr(entries, name) for name in ("weights", "undirected", "layers")}
    entries = replace(entries, **{name: backend.asarray(array) for name, array in arrays.items() if array is not None})
    if entries.n_nodes is None:
        ids, sources, targets = number_ids(backend.xp, sources, targets)
        check_node_count(len(ids))
        entries = replace(entries, n_nodes=len(ids), nodes=to_host(ids))
    else:
        check_node_count(entries.n_nodes)
        check_indices(sources, entries.n_nodes)
        check_indices(targets, entries.n_nodes)
    return replace(entries, sources=sources.astype(np.int32, copy=False), targets=targets.astype(np.int32, copy=False))


def with_positive_weights(backend: Backend, entries: Entries) -> tuple[Entries, float, float]:
    """The entries that are edges, and the lightest and heaviest weight that was given."""
    if entries.weights is None:
        return entries, 1.0, 1.0
    ends = entries.sources, entries.targets
    weights, lightest, heaviest = _checked(backend.xp, entries, entries.weights, lambda: ends)
    kept = replace(entries, weights=None if lightest == heaviest == 1 and not entries.signed else weights)
    kept = kept if lightest > 0 else without_zeros(kept)
    return replace(kept, decided=kept.decided._replace(n_zeros=len(weights) - len(kept.sources))), lightest, heaviest


def suspects(weights: Array) -> list[int]:
    """A few positions that stand for part of a table: those of all its parts fail the check as the whole would."""
    faults = ~np.isfinite(weights) | (weights < 0), weights, (weights > 0) & (weights < MIN_WEIGHT)
    return sorted({int(fault.argmax()) for fault in faults})


def without_zeros(entries: Entries) -> Entries:
    return entries if entries.weights is None or (kept := entries.weights != 0).all() else entries.only(kept)
