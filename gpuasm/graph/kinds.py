"""Directed, bipartite, signed and multiplex graphs, as one symmetric matrix and some columns by node.

Each sum has a fixed order, or is exact, so that every backend gets the same numbers.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from operator import add
from typing import Any, Self

import numpy as np

from ..backends import Array, Rows, array_module, on_gpu, to_host
from ..inputs.to_csr import as_matrix, narrowed, owners_of, rows_of
from ..objectives.model import Model
from ..objectives.tracing.formula import expected_of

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

    def totals(self, summed: Any, volumes: Any, sizes: Any, pairs: bool) -> tuple[Any, Any, Any]:
        """Clusters' volumes, sizes and expected weights, from the plain totals. `summed` adds up values by node."""
        volumes = volumes if (absolute := self.volumes()) is None else summed(absolute)
        sizes = sizes if self.node_weights is None else summed(self.node_weights)
        if (columns := self.columns()) is None:
            return volumes, sizes, None
        model = self.model(0.0, columns.sum(axis=0), np.ones(columns.shape[1]))
        factors = model.pair_factors if pairs else model.factors
        return volumes, sizes, expected_of([summed(column) for column in columns.T], factors, model.is_paired)


PLAIN = Kind()


@dataclass(frozen=True, eq=False)
class Layers:
    """A graph's edges as they were given: a canonical CSR matrix of all the nodes for each layer.

    It is symmetric unless the graph is directed or bipartite. A bipartite graph's entries run from side 0 to side 1.
    The matrices are SciPy's, but for those that were built on the GPU and that nobody has asked for yet.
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

    def on_host(self) -> Self:
        matrices = (as_matrix(rows_of(each).on_host()) if on_gpu(each.data) else each for each in self.matrices)
        return replace(self, matrices=tuple(matrices))

    def _weighted(self) -> Iterator[Rows]:
        """In float64, since sums would round in float32."""
        for at, rows in enumerate(map(rows_of, self.matrices)):
            weights = rows.weights.astype(np.float64, copy=False)
            yield rows._replace(weights=weights if self.weights is None else weights * self.weights[at])

    def summed(self) -> Any:
        """The one symmetric matrix, in float32 if that changes nothing."""
        total = (_added_on_gpu if on_gpu(self.matrices[0].data) else _added)([*self._weighted()], self.has_arcs)
        return as_matrix(total._replace(weights=narrowed(total.weights)[0]))

    def kind(self, node_weights: np.ndarray | None = None) -> Kind:
        flags = self.directed, self.sides is not None, self.signed, self.names is not None
        names = tuple(compress(("directed", "bipartite", "signed", "multiplex"), flags))
        columns, signs, n_entries = [], [], 0
        for rows in self._weighted():
            for sign in (1, -1) if self.signed else (1,):
                part = rows._replace(weights=(sign * rows.weights).clip(0)) if self.signed else rows
                if count := int(array_module(part.weights).count_nonzero(part.weights)):
                    columns += _strengths(part, self.has_arcs)
                    signs.append(sign)
                    n_entries += count * (1 + self.has_arcs)
        is_plain = not columns or (signs == [1] and not self.has_arcs)
        strengths = None if is_plain else np.stack(columns, axis=1)
        layer_weight = len(self.matrices) if self.weights is None else sum(self.weights)
        return Kind(names, strengths, tuple(signs), n_entries, layer_weight, self.sides, node_weights)


def _strengths(rows: Rows, has_arcs: bool) -> list[np.ndarray]:
    """The sums of the rows, and for arcs of the columns. The GPU adds in any order, so there no sum may round."""
    if (xp := array_module(rows.weights)) is not np:
        ends = (owners_of(xp, rows), rows.neighbours)[: 1 + has_arcs]
        sums = [to_host(xp.bincount(nodes, rows.weights, rows.n_nodes)) for nodes in ends]
        units = rows.weights / math.ldexp(1.0, math.frexp(np.max(sums))[1] - 52)
        if (units == xp.floor(units)).all():
            return sums
    matrix, ones = as_matrix(rows.on_host()), np.ones(rows.n_nodes)
    return [matrix @ ones, ones @ matrix] if has_arcs else [matrix @ ones]


def _added(layers: list[Rows], has_arcs: bool) -> Rows:
    total = reduce(add, map(as_matrix, layers))
    total = total + total.T.tocsr() if has_arcs else total
    if not total.data.all():
        total = total.copy()
        total.eliminate_zeros()
    return rows_of(total)


def _added_on_gpu(layers: list[Rows], has_arcs: bool) -> Rows:
    """In the order of `_added`, which cuSPARSE does not promise."""
    xp, n_nodes = array_module(layers[0].weights), layers[0].n_nodes

    def reverse(keys: Array) -> Array:
        return keys % n_nodes * n_nodes + keys // n_nodes

    own = [owners_of(xp, rows).astype(np.int64) * n_nodes + rows.neighbours for rows in layers]
    keys = xp.unique(xp.concatenate([*own, *map(reverse, own)] if has_arcs else own))
    total = xp.zeros(len(keys))
    for places, rows in zip(own, layers, strict=True):
        total[xp.searchsorted(keys, places)] += rows.weights
    if has_arcs:
        total = total + total[xp.searchsorted(keys, reverse(keys))]
    keys, total = keys[total != 0], total[total != 0]
    return Rows(xp.searchsorted(keys, xp.arange(n_nodes + 1) * n_nodes), (keys % n_nodes).astype(np.int32), total)
