"""What each node counts for in a cluster's size."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends import to_host
from .checks import MAX_WEIGHT, MIN_HEAVIEST
from .labels import Named, by_node, is_missing, name_nodes
from .matrices import library_of


def node_weights_of(given: Any, graph: Named, data: Any = None) -> np.ndarray:
    """Checked float64 weights from a value for each node, as labels are given, or from an attribute of `data`."""
    values = to_host(by_node(_attribute(data, given) if isinstance(given, str) else given, graph, "node_weights"))
    if values.dtype == object and (gaps := np.fromiter(map(is_missing, values), bool, len(values))).any():
        raise ValueError(f"node_weights has no weight for {name_nodes(graph.nodes[gaps])}")
    try:
        weights = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"node_weights must be numbers: {error}") from None
    if (faulty := ~((weights >= MIN_HEAVIEST) & (weights <= MAX_WEIGHT))).any():
        raise ValueError(
            f"node_weights must be positive, from {MIN_HEAVIEST:g} to {MAX_WEIGHT:g}, "
            f"but has {weights[faulty][0]:g} for {name_nodes(graph.nodes[faulty][:1])}"
        )
    return weights


def _attribute(data: Any, name: str) -> list[Any]:
    libraries = library_of(data)
    if "networkx" in libraries:
        return [value for _, value in data.nodes(data=name)]
    if "igraph" in libraries:
        return data.vs[name] if name in data.vs.attributes() else [None] * data.vcount()
    raise TypeError(
        f"node_weights={name!r} names an attribute of the nodes, which only a NetworkX or igraph graph has. "
        "Pass a mapping from nodes, a weight for each node in turn, or a file as a pathlib.Path"
    )
