"""Carries the option `apart` from an earlier result to the graph as it is now."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..graph import Graph
from ..inputs.matching import MISSING, name_nodes, positions_in
from ..inputs.sources import Sources
from ..search.solvers import Request
from .previous import Previous


def kept_apart(
    request: Request, before: Previous, graph: Graph, given: Any, previous: Any, gone: Any
) -> tuple[Request, Previous]:
    """The request with the sources. A cluster counts as changed if they have, or if it holds one twice.

    `given` may still name the nodes that are `gone`.
    """
    earlier = (getattr(previous, "recipe", None) or {}).get("limits", {}).get("apart")
    if given is None and earlier is None:
        return request, before
    kept = np.full(graph.n_nodes, None)
    if earlier is not None:
        origins = positions_in(previous.nodes, graph.nodes, previous.sides, graph.sides)
        kept = np.append(earlier.by_node(), [None])[origins]
    sources = Sources.of(kept if given is None else given, graph, kept, gone)
    is_new, changed = before.clusters == MISSING, sources.clashing(before.clusters)
    if earlier is not None:
        changed = np.append(changed, np.flatnonzero(sources.by_node() != kept))
    if given is None and MISSING not in earlier.codes and is_new.any():
        message = f"there is no source for {name_nodes(graph.nodes[is_new])}, and so no constraint; pass apart="
        warnings.warn(message, stacklevel=3)
    wear = before.wear.copy()
    wear[before.clusters[changed[~is_new[changed]]]] = np.inf
    return replace(request, limits=request.limits._replace(apart=sources)), before._replace(wear=wear)
