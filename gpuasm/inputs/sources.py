"""Lines up the option `apart` with a graph's nodes."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..backends import to_host
from .labels import label_codes, rows_by_node
from .matching import MISSING, name_nodes, positions_in


class Sources(NamedTuple):
    """Results keep these, so pickles name this class."""

    codes: np.ndarray  # int32: for each node, its source's place in `names`, or `MISSING`
    names: np.ndarray

    @classmethod
    def of(cls, given: Any, graph: Any, others: Any = None, gone: Any = None) -> Self:
        """`others` has a source or None for each node, for those that `given` does not name.

        It is an error to name a node that the graph lacks, unless it is among those that are `gone`.
        """
        (values, names, sides), rows = rows_by_node(given, graph, "apart")
        values = to_host(values)
        if rows is not None and names is not None:
            first = positions_in(names, names, sides, sides)  # a node may be named twice
            unknown = names[~np.isin(first, first[rows[rows != MISSING]])]
            if len(unknown := unknown if gone is None else unknown[positions_in(gone, unknown) == MISSING]):
                raise ValueError(
                    f"apart has a source for {name_nodes(unknown)}, which the graph lacks. Leave such nodes out, "
                    "or add them to the graph with its option nodes"
                )
            values = np.where(rows == MISSING, others, np.append(values.astype(object), [None])[rows])
        used, firsts, codes = np.unique(label_codes(values, "apart"), return_index=True, return_inverse=True)
        n_gaps = int(MISSING in used)
        return cls((codes - n_gaps).astype(np.int32), values[firsts[n_gaps:]].astype(object))

    def by_node(self) -> np.ndarray:
        return np.append(self.names, [None])[self.codes]

    def counts(self, labels: np.ndarray) -> np.ndarray:
        """For each node, how many of its source are in its cluster. A free node has 0."""
        keys = labels.astype(np.int64) * (len(self.names) + 1) + self.codes
        _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts[places] * (self.codes != MISSING)

    def clashing(self, labels: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.counts(labels) > 1)
