"""What a user may demand of the clusters, and the demands that no clustering can meet."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ...backends.arrays import sums_by
from ...graph.fixed_point import Encoded
from ...inputs.forms import plural
from ...inputs.matching import MISSING
from ...inputs.sources import Sources

OR_WEIGHT = ", or any number if the graph has node weights"
LINKAGE = 0.1  # the share of the nodes
ROUNDING = 1e-12  # so that three nodes of weight 0.1 meet a limit of 0.3


class ConstraintError(ValueError):
    """No clustering that meets the constraints was found. If `impossible`, there is none."""

    def __init__(self, message: str, impossible: bool = True) -> None:
        super().__init__(message)
        self.impossible = impossible


class Limits(NamedTuple):
    """The constraints of `cluster` besides `fixed`. A size is the nodes' count, or their weight."""

    n_clusters: int | None = None
    min_size: float | None = None
    max_size: float | None = None
    apart: Sources | None = None

    def __str__(self) -> str:
        bounds = [f"{name}={value}" for name, value in self.bounds().items()]
        return ", ".join(bounds if self.apart is None else [*bounds, "apart"])

    def bounds(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None and name != "apart"}

    @property
    def is_linkage(self) -> bool:
        """Whether so many nodes have a source that the job is to link records, and not to part a few nodes."""
        return self.apart is not None and bool((self.apart.codes != MISSING).sum() > LINKAGE * len(self.apart.codes))

    def check(self) -> None:
        """Refuse what is wrong on any graph."""
        for name, value in self.bounds().items():
            is_count = name == "n_clusters"
            if isinstance(value, bool) or not isinstance(value, Integral if is_count else Real):
                raise TypeError(f"{name} must be an integer{'' if is_count else OR_WEIGHT}, not {value!r}")
            if value <= 0 or not value < math.inf:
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

    def check_against(
        self, graph: Encoded, node_sizes: np.ndarray, components: np.ndarray, fixed: np.ndarray, leaders: np.ndarray
    ) -> np.ndarray:
        """Refuse what counting rules out. Returns the least size of a cluster in each component.

        Components go by their lowest nodes, and count as one if they are tied. Each fixed node stays with its leader.
        """
        n_nodes, (least, most) = len(components), self.sizes(graph)
        is_weighted, unit = graph.kind.node_weights is not None, graph.model.size_unit
        if (heaviest := node_sizes.max(initial=0)) > most:
            raise self._impossible(f"one node alone weighs {heaviest * unit:.12g}")
        if (heaviest := sums_by(leaders, node_sizes[fixed]).max(initial=0)) > most:
            what = f"fixed nodes of weight {heaviest * unit:.12g}" if is_weighted else f"{heaviest} fixed nodes"
            raise self._impossible(f"{what} share one initial label")

        counts, sizes = np.bincount(components), sums_by(components, node_sizes)
        n_fixed, n_ties = (np.bincount(components[each], minlength=len(counts)) for each in (fixed, np.unique(leaders)))
        fewest = np.maximum(-(-sizes // max(most, 1)), n_ties)
        if self.apart is not None:
            held = self.apart._replace(codes=self.apart.codes[fixed])
            for source in held.by_node()[held.clashing(leaders)[:1]]:
                raise self._impossible(f"fixed nodes of the source {source!r} share one initial label")
            if self.bounds():
                np.maximum.at(fewest, components, self.apart.counts(components))
        room = np.minimum(np.where(sizes < least, fewest, sizes // least), counts - n_fixed + n_ties)
        for index in np.flatnonzero(fewest > room)[:1]:
            raise self._impossible(
                f"a component of {counts[index]} nodes needs at least {fewest[index]} clusters, "
                f"but has the {'weight' if is_weighted else 'nodes'} for only {room[index]}"
            )
        if wanted := self.n_clusters:
            if wanted < (count := np.count_nonzero(counts)):
                along = " along its positive edges" if graph.level.signed else ""
                raise self._impossible(f"the graph has {count} connected components{along}, and no cluster spans two")
            if wanted > n_nodes:
                raise self._impossible(f"the graph has only {plural(n_nodes, 'node')}")
            if wanted < fewest.sum():
                cause = "fixed nodes that stay apart" if wanted < n_ties.sum() else "constraints"
                raise self._impossible(f"the {cause} need at least {fewest.sum()} clusters")
            if wanted > room.sum():
                raise self._impossible(f"the constraints leave room for at most {plural(int(room.sum()), 'cluster')}")
        # A small component is one cluster, unless fixed nodes or sources divide it.
        return np.where(sizes >= least, least, np.where(fewest > 1, 1, sizes))

    def _impossible(self, reason: str) -> ConstraintError:
        return ConstraintError(f"{self} is impossible: {reason}")

    def none_found(self) -> ConstraintError:
        return ConstraintError(
            f"none found: the search reached no connected clusters with {self}, although some may exist. "
            "Loosen a limit, try another seed, or pass such clusters as initial",
            impossible=False,
        )
