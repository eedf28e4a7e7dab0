"""Scores from integer totals, for a plain sum and for a function of several sums. The bits are the same everywhere."""

import math
from collections.abc import Callable

import numpy as np

from ..graph.fixed_point import Encoded
from ..objectives.information import FunctionOfSums
from ..objectives.tracing.formula import portable_log

IN_CACHE = 2**13  # clusters at a time: a logarithm takes dozens of passes over them


class SumScorer:
    """For an objective that is a sum of `scores`. `parts` has the clusters on its last axis."""

    def __init__(self, scores: Callable[[np.ndarray], np.ndarray]) -> None:
        self._parts = scores

    def parts(self, totals: np.ndarray) -> np.ndarray:
        return np.hstack([self._parts(totals[at : at + IN_CACHE]) for at in range(0, len(totals) or 1, IN_CACHE)])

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
        self.objective, self.graph, self.whole = objective, graph, graph.whole(objective)._replace(log=portable_log)

    def _parts(self, totals: np.ndarray) -> np.ndarray:
        (volumes, within, sizes, *columns), unit = totals.T.astype(np.float64), self.graph.unit
        visits = columns[0] * math.sqrt(self.graph.model.pair_factors[0]) if columns else None
        return np.array(self.objective.parts(within * unit, volumes * unit, sizes, visits, self.whole))

    def sums(self, parts: np.ndarray) -> np.ndarray:
        return np.array([math.fsum(part[part != 0].tolist()) for part in parts])

    def score(self, totals: np.ndarray) -> float:
        sums = self.sums(self.parts(totals))
        return float(self.objective.share(sums, sums, self.whole))

    def gains(self, changes: np.ndarray, sums: np.ndarray) -> np.ndarray:
        changed = sums[:, None] + np.hstack([changes, np.zeros((len(sums), 1))])
        scores = self.objective.share(changed, changed, self.whole)
        return scores[:-1] - scores[-1]

    def magnitude(self, totals: np.ndarray) -> float:
        return abs(self.score(totals)) + self.objective.magnitude(self.whole)
