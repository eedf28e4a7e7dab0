"""What an objective may know of a graph besides its volume."""

from typing import NamedTuple


class Walk(NamedTuple):
    """How the weight of a cut becomes the flow of a random walk across it."""

    share: float = 1  # of the graph's volume, that stands for a flow of 1
    is_directed: bool = False  # then it is the flow in plus the flow out, and else each of them


class Model(NamedTuple):
    """The kind of a graph, and how the sums of a cluster's columns give its `expected` within weight.

    That is a sum of products, each times a factor: of two columns side by side if the graph is directed or bipartite,
    and else of one column with itself. A plain graph has no columns.
    """

    kinds: tuple[str, ...] = ()  # of "directed", "bipartite", "signed" and "multiplex"
    size: float = 0.0  # the count of nodes, or their weight
    size_unit: float = 1.0  # the size that the integer 1 stands for
    layer_weight: float = 1.0  # summed over the layers
    factors: tuple[float, ...] = ()
    # These give ordered pairs instead: those of nodes that span a bipartite graph's sides, or those of a walk's visits.
    pair_factors: tuple[float, ...] = ()
    walk: Walk = Walk()

    @property
    def is_paired(self) -> bool:
        return "directed" in self.kinds or "bipartite" in self.kinds

    def __str__(self) -> str:
        return ", ".join(self.kinds)


PLAIN = Model()
