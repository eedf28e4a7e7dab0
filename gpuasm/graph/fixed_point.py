"""Chooses the integers that stand for a graph's weights.

Integer sums do not depend on their order, so no schedule of threads can change a decision.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ..backends.interface import Backend, Level, to_host
from ..inputs.to_csr import Placed
from ..objectives.information import FunctionOfSums, Whole
from ..objectives.model import Model, Walk
from .kinds import Kind

TOTAL_BITS = 61  # leaves room in an int64 for twice any sum
ENOUGH_BITS = 53
NARROW_TOTAL = 2**30  # likewise in an int32


class Encoded(NamedTuple):
    """A graph ready for the search."""

    level: Level
    unit: float  # the weight that the integer 1 stands for
    total: float  # the graph's volume
    model: Model
    size: int  # the sum of the level's sizes
    kind: Kind

    def counted(self, backend: Backend) -> Self:
        """The same graph with each node of size 1, whatever its weight."""
        if self.kind.node_weights is None:
            return self
        level, n_nodes = self.level._replace(sizes=backend.xp.ones_like(self.level.sizes)), self.level.n_nodes
        return self._replace(level=level, size=n_nodes, model=self.model._replace(size_unit=self.model.size / n_nodes))

    def walked(self, backend: Backend) -> Self:
        """A plain graph with one column, in proportion to the visits of Infomap's walk.

        That counts an edge list's loop once, the flow into a directed graph's nodes, and only a bipartite one's side 0.
        """
        level, strengths, is_directed = self.level, self.kind.strengths, "directed" in self.kind.names
        if strengths is None:
            visits = (2 * level.volumes - level.loops).astype(np.int64)
        else:
            visits = backend.asarray(_rounded(2 * strengths[:, int(is_directed)], self.unit, np.int64))
        total = float(visits.sum()) or 1.0
        walk = Walk(total * self.unit / (2 * self.total or 1), is_directed)
        model = Model((), self.model.size, self.model.size_unit, pair_factors=(1 / total / total,), walk=walk)
        return self._replace(level=level._replace(columns=visits[:, None]), model=model)

    def whole(self, objective: FunctionOfSums) -> Whole:
        """Raises ValueError if the objective has no meaning on this graph."""
        name = type(objective.on(self.model)).__name__
        if objective.counts_nodes and self.kind.node_weights is not None:
            raise ValueError(f"{name} counts pairs of nodes, so it takes no node weights. Leave out node_weights")
        if objective.counts_edges and len(self.level.weights):
            raise ValueError(
                f"{name} has no meaning on a weighted graph, or on one with loops. Use Surprise, "
                "or drop them: gpuasm.Graph(gpuasm.Graph(data), weight=False, loops=False)"
            )
        return Whole(self.total, self.level.n_nodes, self.unit, self.model.walk)

    def visits(self) -> np.ndarray:
        """Each node's share of a random walk's steps, on a plain graph."""
        visits = to_host(self.level.columns[:, 0] if self.level.columns.size else self.level.volumes)
        return visits / max(visits.sum(), 1)


def encode(backend: Backend, placed: Placed, weight_sum: float | None, kind: Kind) -> Encoded:
    rows, findings, lightest, heaviest, *_ = placed
    n_entries, volumes, columns = len(rows.neighbours), kind.volumes(), kind.columns()
    is_large = n_entries + 2 * rows.n_nodes >= getattr(backend, "few_entries", 0)
    may_be_narrow = is_large and all(map(_is_narrow, (volumes, kind.node_weights, columns)))

    def attempt(unit: float, total: float, uniform: bool = False) -> tuple[Level, float, float]:
        dtype = np.int32 if total < NARROW_TOTAL and may_be_narrow else np.int64
        level = backend.first_level(rows, unit, dtype, uniform, signed=lightest < 0)
        if volumes is not None:
            absolute = backend.asarray(_rounded(volumes, unit, dtype))
            level = level._replace(volumes=backend.xp.maximum(level.volumes, absolute))
        return level, unit, (n_entries if uniform else int(level.volumes.sum())) * unit

    bound, is_whole = heaviest * n_entries, findings.whole
    if volumes is not None:
        bound = weight_sum = float(volumes.sum())
        is_whole = is_whole and _is_whole(volumes)
    if volumes is None and (n_entries == 0 or (lightest == heaviest and findings.n_loops == 0)):
        level, unit, total = attempt(heaviest if n_entries else 1.0, n_entries, uniform=True)
    elif is_whole and bound < 2**ENOUGH_BITS:
        level, unit, total = attempt(1.0, weight_sum or float(rows.weights.sum(dtype=np.float64)))
    else:
        level, unit, total = attempt(unit_for(bound), math.inf)
        if total < unit * 2**ENOUGH_BITS:  # a few heavy edges made the bound loose
            level, unit, total = attempt(unit_for(total), math.inf)

    size, size_unit, sums, units = level.n_nodes, 1.0, np.empty(0), np.empty(0)
    if kind.node_weights is not None:
        size_unit = _own_unit(kind.node_weights)
        sizes = _rounded(kind.node_weights, size_unit, level.volumes.dtype).clip(1)
        level, size = level._replace(sizes=backend.asarray(sizes)), int(sizes.sum())
    if columns is not None:
        units = np.array([_own_unit(column) for column in columns.T])
        integers = _rounded(columns, units, np.int64)
        level, sums = level._replace(columns=backend.asarray(integers)), np.array([each.sum() for each in integers.T])
    return Encoded(level, unit, total, kind.model(size * size_unit, sums, units, size_unit), size, kind)


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())


def _is_narrow(values: np.ndarray | None) -> bool:
    return values is None or (_is_whole(values) and values.sum() < NARROW_TOTAL)


def _own_unit(values: np.ndarray) -> float:
    total = float(values.sum())
    return 1.0 if total < 2**ENOUGH_BITS and _is_whole(values) else unit_for(total)


def _rounded(values: np.ndarray, unit: float | np.ndarray, dtype: type) -> np.ndarray:
    return np.rint(values / unit).astype(dtype)


def unit_for(total: float) -> float:
    return math.ldexp(1.0, math.frexp(total)[1] - TOTAL_BITS)
