"""The result of an update."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Array, to_host
from ..clustering import Clustering, delivered
from ..optional import pd
from .naming import Lineage


@dataclass(frozen=True, eq=False, repr=False)
class Update(Clustering):
    """A clustering whose clusters have kept their earlier labels, which may be text and may have gaps.

    `clusters` lists the labels in use, ascending. `sizes`, `communities()`, the columns of `memberships()` and the
    nodes of `cluster_graph()` follow that order.
    """

    names: np.ndarray = field(kw_only=True)
    order: np.ndarray = field(kw_only=True)  # for each node, the position of its label in `clusters`
    lineage: Lineage = field(kw_only=True)
    wear: np.ndarray = field(kw_only=True)  # by cluster, the weight that has changed since it was last reworked
    next_number: int = field(kw_only=True)

    @property
    def clusters(self) -> np.ndarray:
        return self.names

    @cached_property
    def positions(self) -> Array:
        return delivered(self.graph, self.order)

    def change_columns(self) -> dict[str, np.ndarray]:
        """Those of `changes`, with no need of pandas."""
        return self.lineage.table(self.names, to_host(self.sizes), self.lineage.bequests())

    def changes(self) -> Any:
        """A pandas table of what happened to each cluster, old or new.

        `change` is "kept" (the very same nodes), "grew", "shrank", "changed" (as many joined as left), "merged",
        "split", "new" or "ended". `before` and `after` are its sizes, and `joined` and `left` count nodes. `other` is
        the cluster that it merged into or split from, if its own label is not the one that lives on.

        Example:
            >>> result = gpuasm.cluster([("a", "b"), ("b", "c"), ("c", "a")], gpuasm.CPM(0.1))
            >>> gpuasm.update(result, result.graph.edited(add=[("c", "d"), ("x", "y")])).changes()["change"].tolist()
            ['grew', 'new']
        """
        table = pd.DataFrame(self.change_columns())
        return table.astype({"other": "Int64"}) if self.clusters.dtype != object else table
