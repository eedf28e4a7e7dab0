"""Directed, bipartite, signed and multiplex graphs, as one symmetric matrix and some columns by node.

All of this is on the host, where sums have a fixed order, so that every backend gets the same numbers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ..objectives.model import Model

MAX_LAYERS = 64


@dataclass(frozen=True, eq=False)
class Kind:
    """What the search needs of a graph besides its symmetric matrix. The default is a plain graph's.

    A part is the positive or the negative edges of one layer. Each has a null model of its own.
    """

    names: tuple[str, ...] = ()
    strengths: np.ndarray | None = None  # by node: a column for each part, or if directed, out and in
    signs: tuple[int, ...] = ()  # of the parts
    n_entries: int = 0  # in the parts, with both ends of an edge counted
    layer_weight: float = 1.0
    sides: np.ndarray | None = None  # 0 or 1 for each node
    node_weights: np.ndarray | None = None

    @property
    def is_signed(self) -> bool:
        return "signed" in self.names

    @property
    def n_columns(self) -> int:
        return 0 if self.strengths is None else self.strengths.shape[1] + 2 * (self.sides is not None)

    def volumes(self) -> np.ndarray | None:
        """If signs may have cancelled in the matrix, each node's absolute weight before they did."""
        return reduce(add, self.strengths.T) if self.strengths is not None and -1 in self.signs else None

    def columns(self) -> np.ndarray | None:
        """The strengths, and in a bipartite graph each node's size on either side."""
        if self.strengths is None or self.sides is None:
            return self.strengths
        sizes = np.eye(2)[self.sides.astype(np.intp)] * (1 if self.node_weights is None else self.node_weights[:, None])
        return np.hstack([self.strengths, sizes])

    def model(self, size: float, sums: np.ndarray, units: np.ndarray, size_unit: float = 1.0) -> Model:
        """For columns that count in these units, and have these sums over all nodes."""
        model = Model(self.names, size, size_unit, self.layer_weight)
        if self.strengths is None:
            return model
        # With the part's volume V, it is v²/V, or 4·out·in/V where V is twice the sum of either.
        step = 1 + model.is_paired
        factors = [
            sign * step * float(units[at * step + step - 1] / sums[at * step]) for at, sign in enumerate(self.signs)
        ]
        if self.sides is None:
            return model._replace(factors=tuple(factors))
        pairs = (0.0,) * len(factors) + (2 * float(units[-1] * units[-2]),)
        return model._replace(factors=(*factors, 0.0), pair_factors=pairs)


PLAIN = Kind()


@dataclass(frozen=True, eq=False)
class Layers:
    """A graph's edges as they were given: a canonical SciPy CSR array of all the nodes for each layer.

    It is symmetric unless the graph is directed or bipartite. A bipartite graph's entries run from side 0 to side 1.
    """

    matrices: tuple[Any, ...]
    directed: bool = False
    signed: bool = False
    sides: np.ndarray | None = None
    names: tuple[Any, ...] | None = None  # None unless the graph is a multiplex
    weights: tuple[float, ...] | None = None  # of the layers; None if each is 1

    @property
    def has_arcs(self) -> bool:
        return self.directed or self.sides is not None

    def on(self, nodes: np.ndarray) -> Layers:
        """The subgraph on these ascending nodes."""
        matrices = tuple(matrix[nodes][:, nodes] for matrix in self.matrices)
        return replace(self, matrices=matrices, sides=None if self.sides is None else self.sides[nodes])

    def _weighted(self) -> list[Any]:
        """In float64, since sums would round in float32."""
        matrices = [matrix.astype(np.float64, copy=False) for matrix in self.matrices]
        return (
            matrices
            if self.weights is None
            else [each * weight for each, weight in zip(matrices, self.weights, strict=True)]
        )

    def summed(self) -> Any:
        """The one symmetric matrix, in float32 if that changes nothing."""
        total = reduce(add, self._weighted())
        total = total + total.T.tocsr() if self.has_arcs else total
        if not total.data.all():
            total = total.copy()
            total.eliminate_zeros()
        with np.errstate(over="ignore"):
            narrow = total.data.astype(np.float32)
        is_exact = (narrow == total.data).all() and abs(narrow).min(initial=1) >= np.finfo(np.float32).tiny
        return type(total)((narrow, total.indices, total.indptr), total.shape) if is_exact else total

    def kind(self, node_weights: np.ndarray | None = None) -> Kind:
        flags = self.directed, self.sides is not None, self.signed, self.names is not None
        names = tuple(
            name for name, flag in zip(("directed", "bipartite", "signed", "multiplex"), flags, strict=True) if flag
        )
        columns, signs, n_entries = [], [], 0
        for matrix in self._weighted():
            ones = np.ones(matrix.shape[0])
            for sign in (1, -1) if self.signed else (1,):
                data = (sign * matrix.data).clip(0) if self.signed else matrix.data
                if count := np.count_nonzero(data):
                    part = type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)
                    columns += [part @ ones, ones @ part] if self.has_arcs else [part @ ones]
                    signs.append(sign)
                    n_entries += int(count) * (1 + self.has_arcs)
        is_plain = not columns or (signs == [1] and not self.has_arcs)
        strengths = None if is_plain else np.stack(columns, axis=1)
        layer_weight = len(self.matrices) if self.weights is None else sum(self.weights)
        return Kind(names, strengths, tuple(signs), n_entries, layer_weight, self.sides, node_weights)
