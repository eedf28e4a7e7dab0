"""What a user may demand of the clusters, and the demands that no clustering can meet."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...inputs.forms import plural


class ConstraintError(ValueError):
    """No clustering that meets the constraints was found. If `impossible`, there is none."""

    def __init__(self, message: str, impossible: bool = True) -> None:
        super().__init__(message)
        self.impossible = impossible


class Limits(NamedTuple):
    """The options of `cluster` that bound the count and the sizes."""

    n_clusters: int | None = None
    min_size: int | None = None
    max_size: int | None = None

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._asdict().items() if value is not None)

    def check(self) -> None:
        """Refuse what is wrong on any graph."""
        for name, value in self._asdict().items():
            if value is not None and (isinstance(value, bool) or not isinstance(value, int | np.integer)):
                raise TypeError(f"{name} must be an integer, not {value!r}")
            if value is not None and value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}")
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise self._impossible("min_size is above max_size")

    def check_against(self, components: np.ndarray, ties: np.ndarray) -> None:
        """Refuse what counting rules out.

        `components` labels each node by the lowest node of its component, where those that fixed nodes tie together
        count as one. `ties` gives each fixed node the lowest node that it must stay with.
        """
        n_nodes = len(components)
        names, sizes = np.unique(components, return_counts=True)
        leaders, tied = np.unique(ties, return_counts=True)
        homes = np.searchsorted(names, components[leaders])
        n_ties = np.bincount(homes, minlength=len(names))
        n_free = sizes - np.bincount(homes, tied, len(names)).astype(np.int64)
        least, most = (min(int(size), n_nodes + 1) for size in (self.min_size or 1, self.max_size or n_nodes + 1))
        if tied.max(initial=0) > most:
            raise self._impossible(f"{tied.max()} fixed nodes share one initial label")

        fewest = np.maximum(-(-sizes // most), n_ties)
        room = np.minimum(np.where(sizes < least, fewest, sizes // least), n_free + n_ties)
        for index in np.flatnonzero(fewest > room)[:1]:
            raise self._impossible(
                f"a component of {sizes[index]} nodes needs at least {fewest[index]} clusters, "
                f"but has the nodes for only {room[index]}"
            )
        if self.n_clusters is None:
            return
        if self.n_clusters < len(names):
            raise self._impossible(f"the graph has {len(names)} connected components, and no cluster spans two")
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
