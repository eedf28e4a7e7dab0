"""The parts of a backend that read the same in NumPy and CuPy."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from .interface import Array, Backend, Engine, Findings, Level, Rows


def running_total(xp: Any, values: Array) -> Array:
    """0, then the sum up to each value."""
    return xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(values, dtype=np.int64)])


def compact(labels: np.ndarray) -> np.ndarray:
    """The same clusters as int32 from 0 without gaps, in the order of their labels."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1).take(labels)


def totals_in_runs(keys: Array, values: Array, xp: Any = np) -> Array:
    """The running total of `values`, begun anew at each change in the ascending `keys`."""
    totals = running_total(xp, values)
    return totals[1:] - totals[xp.searchsorted(keys, keys)]


def sums_by(keys: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """`np.bincount`, but exact for any int64."""
    sums = np.zeros(max(count, int(keys.max(initial=-1)) + 1), np.int64)
    np.add.at(sums, keys, values)
    return sums


def numbers_within(xp: Any, masks: Sequence[Array]) -> Array:
    """Each node's place among those under the same mask."""
    return sum(xp.cumsum(mask, dtype=np.int32) * mask for mask in masks) - 1


def bare_level(backend: Backend, offsets: Array, neighbours: Array, dtype: Any) -> Level:
    """The level of these rows without weights. Callers fill in what they know."""
    return backend.first_level(Rows(offsets, neighbours, backend.xp.empty(0, np.float32)), 1.0, dtype, uniform=True)


def with_nodes(rows: Level, level: Level, nodes: Array) -> Level:
    """The level with these rows, whose nodes are those chosen from another."""
    by_node = ("volumes", "loops", "sizes", "columns") if level.columns.size else ("volumes", "loops", "sizes")
    return rows._replace(signed=level.signed, **{name: getattr(level, name)[nodes] for name in by_node})


class ArrayBackend(Engine):
    """Subclasses supply the kernels."""

    @abstractmethod
    def _degrees(self, rows: Rows) -> Any:
        """The first level's `degrees`."""

    @abstractmethod
    def _round_weights(self, rows: Rows, per_unit: float, level: Level) -> None:
        """Fill in the level's weights, volumes and loops."""

    def column_sums(self, columns: Array, labels: Array, count: int) -> Array:
        sums = self.xp.zeros((count + 1, columns.shape[1]), np.int64)
        self._add_rows(sums, labels, columns)
        return sums[:count]

    def _add_rows(self, sums: Array, labels: Array, columns: Array) -> None:
        self.xp.add.at(sums.view(np.uint64), labels, columns.view(np.uint64))  # CuPy has no atomic sum of int64

    def split(self, level: Level, masks: Sequence[Array]) -> list[Level]:
        xp, parts = self.xp, []
        neighbours = numbers_within(xp, masks)[level.neighbours]  # the rows stay where they are
        for nodes in map(xp.flatnonzero, masks):
            starts, ends = level.starts[nodes], level.ends[nodes]
            offsets = running_total(xp, ends - starts)
            degrees = self._degrees(Rows(offsets, neighbours, xp.empty(0, np.float32)))
            rows = level._replace(starts=starts, ends=ends, neighbours=neighbours, degrees=degrees)
            rows = rows._replace(n_nodes=len(nodes), n_entries=int(offsets[-1]))
            parts.append(with_nodes(rows, level, nodes))
        return parts

    def validate(self, rows: Rows) -> Findings:
        findings = self.xp.zeros(5, np.int64)
        self.add_findings(rows, findings)
        return Findings.of(findings)

    def first_level(self, rows: Rows, unit: float, dtype: Any, uniform: bool, signed: bool = False) -> Level:
        xp, n_nodes, n_entries = self.xp, rows.n_nodes, len(rows.neighbours)
        starts, ends = rows.offsets[:-1], rows.offsets[1:]
        volumes = (ends - starts).astype(dtype)
        weights = xp.empty(0 if uniform else n_entries, dtype)
        loops, sizes = xp.zeros(n_nodes, dtype), xp.ones(n_nodes, dtype)
        arrays = (starts, ends, rows.neighbours, weights, volumes, loops, sizes)
        level = Level(*arrays, n_nodes, n_entries, self._degrees(rows), signed=signed)
        if signed:
            self._round_weights(rows._replace(weights=abs(rows.weights)), 1 / unit, level)
            is_negative = rows.weights < 0
            loops[rows.neighbours[is_negative & (weights == 0)]] *= -1
            weights *= 1 - 2 * is_negative.astype(np.int8)
        elif not uniform:
            self._round_weights(rows, 1 / unit, level)
        return level
