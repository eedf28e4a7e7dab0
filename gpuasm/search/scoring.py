"""Scores from integer totals, for a plain sum and for a function of several sums. The bits are the same everywhere."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..graph.fixed_point import Encoded
from ..objectives.information import FunctionOfSums, Whole
from ..objectives.tracing.formula import portable_log


def whole_of(graph: Encoded, objective: FunctionOfSums) -> Whole:
    """Raises ValueError if the objective has no meaning on this graph."""
    name = type(objective.on(graph.model)).__name__
    if objective.counts_nodes and graph.kind.node_weights is not None:
        raise ValueError(
            f"{name} counts pairs of nodes, so it has no meaning with node weights. Leave out node_weights"
        )
    if objective.counts_edges and len(graph.level.weights):
        raise ValueError(
            f"{name} has no meaning on a weighted graph, or on one with loops. Use Surprise, "
            "or drop them: gpuasm.Graph(gpuasm.Graph(data), weight=False, loops=False)"
        )
    return Whole(graph.total, graph.level.n_nodes, graph.unit, graph.model.walk)


class SumScorer:
    """For an objective that is a sum of `scores`. `parts` has the clusters on its last axis."""

    def __init__(self, scores: Callable[[np.ndarray], np.ndarray]) -> None:
        self.parts = scores

    def score(self, totals: np.ndarray) -> float:
        return math.fsum(self.parts(totals))

    def sums(self, parts: np.ndarray) -> np.ndarray:
        """What `gains` needs to know of the clusters that have these parts."""
        return np.zeros(())

    def gains(self, changes: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """What each change in the parts would gain by itself."""
        return changes

    def magnitude(self, totals: np.ndarray) -> float:
        """What a gain is measured against: the clusters' scores as they are, or would be if nothing were cut."""
        uncut = totals.copy()
        uncut[:, 1] = uncut[:, 0]
        return math.fsum(np.fmax(abs(self.parts(totals)), abs(self.parts(uncut))))


class FunctionScorer(SumScorer):
    """For a function of sums. The score leaves out the node terms, so one cluster of everything has 0."""

    def __init__(self, graph: Encoded, objective: FunctionOfSums) -> None:
        super().__init__(self._parts)
        self.objective, self.graph = objective, graph
        self.whole = whole_of(graph, objective)._replace(log=portable_log)

    def _parts(self, totals: np.ndarray) -> np.ndarray:
        volumes, within, sizes, *columns = totals.T.astype(np.float64)
        visits = columns[0] * math.sqrt(self.graph.model.pair_factors[0]) if columns else None
        unit = self.graph.unit
        return np.array(self.objective.parts(within * unit, volumes * unit, sizes, visits, self.whole))

    def sums(self, parts: np.ndarray) -> np.ndarray:
        return np.array([math.fsum(part.tolist()) for part in parts])

    def score(self, totals: np.ndarray) -> float:
        sums = self.sums(self.parts(totals))
        return float(self.objective.share(sums, sums, self.whole))

    def gains(self, changes: np.ndarray, sums: np.ndarray) -> np.ndarray:
        changed = sums[:, None] + np.hstack([changes, np.zeros((len(sums), 1))])
        scores = self.objective.share(changed, changed, self.whole)
        return scores[:-1] - scores[-1]

    def magnitude(self, totals: np.ndarray) -> float:
        return abs(self.score(totals)) + self.objective.magnitude(self.whole)
