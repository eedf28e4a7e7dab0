"""Checks a source and builds its rows on a backend."""

import mmap
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Findings, Rows, on_gpu, to_host
from . import checks, diagonal
from .checks import check_indices, check_node_count, check_offsets, check_vector
from .forms import Compressed, Entries, Source, Steps, node_id
from .matrices import is_nonzero
from .sorting import number_ids
from .symmetry import mirror, symmetric_pairs

_TINY, _HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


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
    rows = _copy_rows(backend, source) if isinstance(source, Compressed) else None
    if rows is not None and rule != "sum" and (placed := _as_they_are(backend, source, rows)):
        return placed
    xp, entries = backend.xp, checked_entries(backend, as_entries(backend, source, rows))
    pairs, *decisions = symmetric_pairs(xp, entries, rule)
    if entries.signed and not (kept := pairs.weights != 0).all():  # signs have cancelled
        pairs = type(pairs)(*(array[kept] for array in pairs))
    weights, lightest, heaviest = narrowed(pairs.weights)
    rows = mirror(xp, pairs := pairs._replace(weights=weights), entries.n_nodes or 0)
    return Placed(rows, backend.validate(rows), lightest, heaviest, entries.nodes, (*entries.notes, *decisions))


def _as_they_are(backend: Backend, source: Source, rows: Rows) -> Placed | None:
    """Rows that need no change. Any others are taken apart into entries, whose checks name the faults."""
    lightest, heaviest = extremes(abs(rows.weights) if source.signed else rows.weights)
    least = max(checks.MIN_WEIGHT, float(np.finfo(rows.weights.dtype).tiny))
    if not (least <= lightest and checks.MIN_HEAVIEST <= heaviest <= checks.MAX_WEIGHT):
        return None
    findings = backend.validate(rows)
    may_lose_loops = findings.n_loops and (source.loops is False or diagonal.is_possible(source, lightest, heaviest))
    if may_lose_loops or not (findings.in_range and findings.canonical and findings.symmetric):
        return None
    decided = source.decided._replace(noun="entry").with_loops(findings.n_loops)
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


def checked_entries(backend: Backend, entries: Entries) -> Entries:
    """Only the entries that are edges, with int32 positions as their ends."""
    xp, entries = backend.xp, with_positions(backend, entries)
    if entries.if_shared is not None:
        is_source = xp.zeros(entries.n_nodes, np.bool_)
        is_source[entries.sources] = True
        if is_source[entries.targets].any():
            raise entries.if_shared
    entries = _without_loops(entries, "dropped") if entries.loops is False else entries
    if entries.weights is None:
        return entries
    weights = _without_subnormals(xp, entries.weights)
    lightest, heaviest = checks.weight_range(xp, replace(entries, weights=weights), partial(node_id, entries))
    checks.check_heaviest(heaviest)
    entries = replace(entries, weights=None if lightest == heaviest == 1 and not entries.signed else weights)
    entries = entries if lightest > 0 else entries.only(weights != 0)
    entries = replace(entries, decided=entries.decided._replace(n_zeros=len(weights) - len(entries.sources)))
    is_similarity = diagonal.is_possible(entries, lightest, heaviest) and diagonal.is_in(xp, entries)
    return _without_loops(entries, "similarity") if is_similarity else entries


def _without_loops(entries: Entries, reason: str) -> Entries:
    links = entries.only(entries.sources != entries.targets)
    return replace(links, decided=entries.decided.with_loops(len(entries.sources) - len(links.sources), reason))


def _without_subnormals(xp: Any, weights: Array) -> Array:
    """CuPy's kernels take float32's subnormal numbers for 0, so the host widens weights that have any."""
    is_lost = xp is not np and weights.dtype == np.float32 and (is_nonzero(weights) & (abs(weights) < _TINY)).any()
    return xp.asarray(to_host(weights).astype(np.float64)) if is_lost else weights


def extremes(weights: Array) -> tuple[float, float]:
    return (float(weights.min()), float(weights.max())) if len(weights) else (1.0, 1.0)


def narrowed(weights: Array) -> tuple[Array, float, float]:
    """The weights, with the lightest and the heaviest. float32 halves the memory, but must change nothing."""
    lightest, heaviest = extremes(weights)
    least, most = (lightest, heaviest) if lightest >= 0 else extremes(abs(weights))
    if _TINY <= least <= most <= _HUGE:
        narrow = weights.astype(np.float32)
        weights = narrow if (narrow == weights).all() else weights
    return weights, lightest, heaviest


def with_positions(backend: Backend, entries: Entries) -> Entries:
    """The entries on the backend, with int32 positions as their ends and floats as their weights."""
    check_vector(entries.sources, "node ids", "iu")
    check_vector(entries.targets, "node ids", "iu")
    sources, targets = backend.asarray(entries.sources), backend.asarray(entries.targets)
    if (weights := entries.weights) is not None:
        entries = replace(entries, weights=weights.astype(_float_type(weights, len(sources)), copy=False))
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
