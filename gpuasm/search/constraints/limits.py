"""What a user may demand of the clusters, and the demands that no clustering can meet."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from ...graph.fixed_point import Encoded
from ...inputs.forms import plural
from ..merging import sums_by

OR_WEIGHT = ", or any number if the graph has node weights"
ROUNDING = 1e-12  # so that three nodes of weight 0.1 meet a limit of 0.3


class ConstraintError(ValueError):
    """No clustering that meets the constraints was found. If `impossible`, there is none."""

    def __init__(self, message: str, impossible: bool = True) -> None:
        super().__init__(message)
        self.impossible = impossible


class Ties(NamedTuple):
    """The fixed nodes, and for each the lowest node that it must stay with."""

    nodes: np.ndarray
    leaders: np.ndarray


class Limits(NamedTuple):
    """The options of `cluster` that bound the count and the sizes. A size is the nodes' count, or their weight."""

    n_clusters: int | None = None
    min_size: float | None = None
    max_size: float | None = None

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._asdict().items() if value is not None)

    def check(self) -> None:
        """Refuse what is wrong on any graph."""
        for name, value in self._asdict().items():
            is_count = name == "n_clusters"
            if value is not None and (isinstance(value, bool) or not isinstance(value, Integral if is_count else Real)):
                raise TypeError(f"{name} must be an integer{'' if is_count else OR_WEIGHT}, not {value!r}")
            if value is not None and (value <= 0 or not value < math.inf):
                least = "at least 1" if isinstance(value, Integral) else "finite and above 0"
                raise ValueError(f"{name} must be {least}, not {value}")
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise self._impossible("min_size is above max_size")

    def sizes(self, graph: Encoded) -> tuple[int, int]:
        """The least and the most, in the graph's integer sizes."""
        for name, value in (("min_size", self.min_size), ("max_size", self.max_size)):
            if graph.kind.node_weights is None and not isinstance(value, Integral | None):
                raise TypeError(f"{name} must be an integer{OR_WEIGHT}, not {value!r}")
        unit = graph.model.size_unit
        slack = 0.0 if unit == 1 else ROUNDING
        least = math.ceil(min(self.min_size / unit * (1 - slack), 2 * graph.size + 1)) if self.min_size else 1
        most = math.floor(min(self.max_size / unit * (1 + slack), graph.size)) if self.max_size else graph.size
        return min(least, graph.size + 1), min(most, graph.size)

    def check_against(self, graph: Encoded, node_sizes: np.ndarray, components: np.ndarray, ties: Ties) -> None:
        """Refuse what counting rules out.

        `components` labels each node by the lowest node of its component, where those that fixed nodes tie together
        count as one.
        """
        n_nodes, (least, most) = len(components), self.sizes(graph)
        is_weighted, unit = graph.kind.node_weights is not None, graph.model.size_unit
        names, counts = np.unique(components, return_counts=True)
        leaders, tied = np.unique(ties.leaders, return_counts=True)
        sizes = sums_by(components, node_sizes)[names]
        homes = np.searchsorted(names, components[leaders])
        n_ties = np.bincount(homes, minlength=len(names))
        n_free = counts - np.bincount(homes, tied, len(names)).astype(np.int64)
        if (heaviest := node_sizes.max(initial=0)) > most:
            raise self._impossible(f"one node alone weighs {heaviest * unit:.12g}")
        if (heaviest := sums_by(ties.leaders, node_sizes[ties.nodes]).max(initial=0)) > most:
            what = f"fixed nodes of weight {heaviest * unit:.12g}" if is_weighted else f"{heaviest} fixed nodes"
            raise self._impossible(f"{what} share one initial label")

        fewest = np.maximum(-(-sizes // max(most, 1)), n_ties)
        room = np.minimum(np.where(sizes < least, fewest, sizes // least), n_free + n_ties)
        for index in np.flatnonzero(fewest > room)[:1]:
            raise self._impossible(
                f"a component of {counts[index]} nodes needs at least {fewest[index]} clusters, "
                f"but has the {'weight' if is_weighted else 'nodes'} for only {room[index]}"
            )
        if self.n_clusters is None:
            return
        if self.n_clusters < len(names):
            along = " along its positive edges" * graph.level.signed
            raise self._impossible(f"the graph has {len(names)} connected components{along}, and no cluster spans two")
        if self.n_clusters > n_nodes:
            raise self._impossible(f"the graph has only {plural(n_nodes, 'node')}")
        if self.n_clusters < fewest.sum():
            cause = "fixed nodes that stay apart" if self.n_clusters < len(leaders) else "constraints"
            raise self._impossible(f"the {cause} need at least {fewest.sum()} clusters")
        if self.n_clusters > room.sum():
            raise self._impossible(f"the constraints leave room for at most {plural(int(room.sum()), 'cluster')}")

    def _impossible(self, reason: str) -> ConstraintError:
        return ConstraintError(f"{self} is impossible: {reason}")

    def none_found(self) -> ConstraintError:
        return ConstraintError(
            f"none found: the search reached no connected clusters with {self}, although some may exist. "
            "Loosen a limit, try another seed, or pass such clusters as initial",
            impossible=False,
        )
