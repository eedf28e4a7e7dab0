"""Label propagation: the search's moves, on the first level only."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..backends.interface import Array, Backend
from ..graph.fixed_point import Encoded
from ..objectives import Objective, Pruning, UnnormalizedCut
from ..objectives.information import FunctionOfSums
from .efforts import PROPAGATION
from .leiden import Search
from .recombination import better_of

TIE_WEIGHT = 1e-7  # times a node's volume: far below one link, far above the bits that the hash replaces
LARGE_CLUSTER = 100  # nodes of average volume
TANGENTS = 3  # for an objective that is not a plain sum


@dataclass(frozen=True)
class _LargerWinsTies(Objective):
    """The unnormalized cut with a faint taste for large clusters. Random ties would freeze them while small."""

    large_volume: float
    pruning = Pruning.ALONE  # the taste is far inside the margin that the kernels leave

    def score(self, within: Any, volume: Any, size: Any, total: Any) -> Any:
        return within + TIE_WEIGHT * volume * volume / (volume + self.large_volume)


def propagate(backend: Backend, graph: Encoded, objective: Objective, seed: int, initial: Array | None) -> Array:
    """Connected clusters, each labelled by its lowest node."""
    if isinstance(objective, UnnormalizedCut):
        objective = _LargerWinsTies(LARGE_CLUSTER * graph.total / graph.level.n_nodes)
    search = Search(backend, graph, objective, seed)

    def moved(labels: Array | None) -> Array:
        search.linearise(labels)
        stage = search.start(labels)
        search.move_nodes(stage, objective, PROPAGATION)
        return search.connected(stage)

    if not isinstance(objective, FunctionOfSums):
        return moved(initial)
    labels = moved(None) if initial is None else search.pieces(initial)
    for _ in range(TANGENTS):
        labels = better_of(search, labels, moved(labels))
    return labels
