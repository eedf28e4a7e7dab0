"""Label propagation: the search's moves, on the first level only."""

from dataclasses import dataclass
from typing import Any

from ..backends import Array, Backend
from ..graph.fixed_point import Encoded
from ..objectives import Objective, Pruning, UnnormalizedCut
from ..objectives.information import FunctionOfSums
from .improving import improve
from .leiden import Search
from .presets import PROPAGATION

TIE_WEIGHT = 1e-7  # times a node's volume: far below one link, far above the bits that the hash replaces
LARGE_CLUSTER = 100  # nodes of average volume
LEAST_GAIN = 0.001  # of a round under a new tangent, for an objective that is not a plain sum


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
        stage = search.start(labels)
        search.move_nodes(stage, objective, PROPAGATION)
        return search.connected(stage)

    if not isinstance(objective, FunctionOfSums):
        return moved(initial)
    return improve(search, moved(None) if initial is None else search.pieces(initial), LEAST_GAIN, moved)
