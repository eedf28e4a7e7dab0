"""`Layers.summed` and `Layers.kind` on the GPU. Both must equal the host's to the last bit."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Backend, Rows
from ..inputs.to_csr import narrowed, owners_of
from .kinds import Kind, Layers
from .storage import as_matrix


def rows_of(matrix: Any) -> Rows:
    return Rows(matrix.indptr, matrix.indices, matrix.data)


def on_host(layers: Layers) -> Layers:
    return replace(layers, matrices=tuple(as_matrix(Rows(*map(to_host, rows_of(each)))) for each in layers.matrices))


def summed_with_kind(backend: Backend, layers: Layers, node_weights: np.ndarray | None) -> tuple[Rows, Kind]:
    xp, n_nodes, entries = backend.xp, layers.matrices[0].shape[0], []
    for matrix, factor in zip(layers.matrices, layers.weights or [1.0] * len(layers.matrices), strict=True):
        rows = Rows(*map(backend.asarray, rows_of(matrix)))
        entries.append((owners_of(xp, rows), rows.neighbours, rows.weights.astype(np.float64) * factor))

    columns, signs, n_entries = [], [], 0
    for *ends, weights in entries:
        for sign in (1, -1) if layers.signed else (1,):
            part = (sign * weights).clip(0) if layers.signed else weights
            if count := int(xp.count_nonzero(part)):
                columns += [_strengths(xp, nodes, part, n_nodes) for nodes in ends[: 1 + layers.has_arcs]]
                signs.append(sign)
                n_entries += count * (1 + layers.has_arcs)
    strengths = None if not columns or (signs == [1] and not layers.has_arcs) else np.stack(columns, axis=1)
    empty = as_matrix(Rows(np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros(0)))
    kind = replace(layers, matrices=(empty,) * len(entries)).kind(node_weights)  # all that the edges do not decide
    kind = replace(kind, strengths=strengths, signs=tuple(signs), n_entries=n_entries)
    return _summed(xp, entries, n_nodes, layers.has_arcs), kind


def _strengths(xp: Any, nodes: Array, weights: Array, n_nodes: int) -> np.ndarray:
    """The GPU adds in any order, which is the same only if no sum rounds. Else the host adds them, in SciPy's order."""
    sums = to_host(xp.bincount(nodes, weights, n_nodes))
    units = weights / math.ldexp(1.0, math.frexp(sums.max())[1] - 52)
    return sums if (units == xp.floor(units)).all() else np.bincount(to_host(nodes), to_host(weights), n_nodes)


def _summed(xp: Any, entries: list[Any], n_nodes: int, has_arcs: bool) -> Rows:
    def keys_of(owners: Array, neighbours: Array) -> Array:
        return owners.astype(np.int64) * n_nodes + neighbours

    ends = [each[:2] for each in entries] + [each[1::-1] for each in entries if has_arcs]
    keys = xp.unique(xp.concatenate([keys_of(*pair) for pair in ends]))
    total = xp.zeros(len(keys))
    for owners, neighbours, weights in entries:
        total[xp.searchsorted(keys, keys_of(owners, neighbours))] += weights
    if has_arcs:
        total = total + total[xp.searchsorted(keys, keys_of(keys % n_nodes, keys // n_nodes))]
    keys, total = keys[total != 0], total[total != 0]
    offsets = xp.searchsorted(keys, xp.arange(n_nodes + 1) * n_nodes)
    return Rows(offsets, (keys % max(n_nodes, 1)).astype(np.int32), narrowed(total)[0])
