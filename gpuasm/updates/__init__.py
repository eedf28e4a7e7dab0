"""`update`: the clusters of a graph that has changed, under the labels that they had."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..calls import Call
from ..clustering import Clustering, delivered
from ..graph import Graph, as_graph
from ..graph.read_again import read_like
from ..inputs.matching import MISSING, listed
from ..inputs.reading import Reading
from ..objectives import Objective
from ..progress import Progress
from ..search.incremental import Revision
from ..search.solvers import Request
from .apart import kept_apart
from .naming import Lineage, handed_on
from .previous import Previous
from .result import Update

__all__ = ["Update", "update"]

WORN = 1e200  # a held cluster is reworked once it is touched. Infinite wear would count as a change by itself


def update(
    previous: Any,
    graph: Any,
    objective: Objective | None = None,
    *,
    hold: bool = False,
    since: Any = None,
    apart: Any = None,
    effort: str = "balanced",
    seed: int = 0,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | bool | None = False,
    client: Any = None,
    **options: Any,
) -> Update:
    """Bring earlier clusters up to date with a graph that has changed. They keep their labels.

    Nodes are matched by id. Under a local objective, such as the default, a cluster comes back exactly if no node has
    changed in it or in a cluster next to it.

    Args:
        previous: A result. Or labels of any hashable type, as for `initial` of `cluster`: a node without one is new.
        graph: The graph as it is now. Data that is not yet a `Graph` is read with the earlier graph's options.
        objective: Labels need one. A result brings its own, with its scale. Its size limits hold under any objective.
        hold: Keep every node that has a label where it is. Only new nodes are placed.
        since: For labels, the graph that they were found on. Without it, every cluster counts as changed.
        apart: Sources, as for `cluster`. A result brings those of its own nodes, so only new nodes need one.
        effort, seed, backend, threads, progress, client: As for `cluster`.
        options: Those of `read`, such as `symmetrize`, to replace the earlier graph's.

    Example:
        >>> result = gpuasm.cluster("examples/towns.csv")
        >>> later = gpuasm.update(result, result.graph.edited(add=[("Elm-01", "Newcomer"), ("Elm-02", "Newcomer")]))
        >>> later.changes()["change"].value_counts().to_dict()
        {'kept': 5, 'grew': 1}
    """
    is_result = isinstance(previous, Clustering)
    if is_result and since is not None:
        raise ValueError("since is for labels; a result knows the graph that it was found on")
    if not is_result and objective is None:
        raise TypeError(
            "labels do not say what they were found under, so update needs an objective. Pass the earlier "
            'result.objective to keep its scale, or gpuasm.AdaptiveScaleModularity("auto") to choose one anew'
        )
    limits = size_limits(previous) if is_result else {}
    request = checked_request(objective or lasting_objective(previous), backend, effort, seed, hold, **limits)
    earlier = previous.graph if is_result else None if since is None else as_graph(since)
    if earlier is not None and not isinstance(graph, Graph):
        graph = read_like(graph, earlier, options, backend=backend, client=client)
    elif options:
        graph = Graph.read_by(Reading(**options), graph, backend, client=client)
    call = Call(graph, backend, threads, client)
    if earlier is None:
        before = Previous.of_labels(previous, call.graph)
    else:
        before = Previous.of_result(previous) if is_result else Previous.of_labels(previous, earlier)
        if not is_result:
            before = before._replace(wear=np.zeros_like(before.wear))
        elif request.objective != previous.objective:
            before = before._replace(wear=np.full_like(before.wear, np.inf))
        before = before.carried(earlier, call.graph)
    request, before = kept_apart(request, before, call.graph, apart, previous, earlier and earlier.nodes)
    return revise(call, request, before, hold, progress, previous.asked if is_result and objective is None else None)


def lasting_objective(result: Clustering) -> Objective:
    """The one to go on with. A graph without edges says nothing of a scale, so that is still to be chosen."""
    return result.objective if result.graph.volume or result.asked is None else result.asked


def size_limits(result: Clustering) -> dict[str, Any]:
    """Those that it was found under. A count of clusters does not carry over, since new ones must be able to form."""
    limits = result.recipe["limits"] if result.recipe else {}
    return {name: limits[name] for name in ("min_size", "max_size") if limits.get(name) is not None}


def checked_request(objective: Objective, backend: str, effort: str, seed: int, hold: bool, **limits: Any) -> Request:
    """Refuses what is wrong on any graph, before a large file is read."""
    if not isinstance(hold, bool | np.bool_):
        raise TypeError(f"hold must be True or False, not {hold!r}. To hold some nodes, use cluster(initial=, fixed=)")
    if backend == "cugraph":
        raise ValueError('cuGraph cannot go on from earlier clusters; use backend="cuda"')
    return Request.of(
        objective, backend, effort=effort, seed=seed, initial=True, fixed=True if hold else None, **limits
    )


def revise(
    call: Call,
    request: Request,
    before: Previous,
    hold: bool,
    progress: Progress | bool | None,
    asked: Objective | None = None,
) -> Update:
    """`update` from the point where the earlier clusters are lined up with the graph."""
    asked = asked or request.objective
    is_chosen_with_sources = request.objective.is_auto and request.limits.is_linkage
    scaled = call.run([request])[0].objective if is_chosen_with_sources else call.scaled(request.objective)
    request = replace(request, objective=scaled)
    graph, new = call.graph, np.flatnonzero(before.clusters == MISSING)
    if len(new) == graph.n_nodes > 0 and len(before.names):
        message = f"none of the graph's nodes ({listed(graph.nodes)}) had a label, so all the clusters are new"
        warnings.warn(message, stacklevel=3)
    sizes = np.bincount(before.clusters + 1, minlength=len(before.names) + 1)[1:]
    # The search needs labels below the node count, so clusters whose nodes are all gone give up theirs.
    alive, numbers = np.flatnonzero(sizes), np.cumsum(np.append(sizes, 0) > 0, dtype=np.int32) - 1
    start = before.clusters.astype(np.int32) if sizes.all() else numbers.take(before.clusters)
    start[new] = len(alive) + np.arange(len(new))
    wear = np.append(before.wear[alive], np.full(len(new), np.inf))
    touched = np.isinf(wear)
    touched[: len(alive)] |= sizes[alive] < before.sizes[alive]
    touched[start[before.nodes]] = True
    has_changed = touched.any() or not sizes.all()
    growth = abs(1 - before.volume / graph.volume) if has_changed and before.volume and graph.volume else 0.0
    job = Revision(request, start, wear, touched, before.nodes, before.amounts, new if hold else None, growth)
    found = call.run([job], progress, request.objective)[0]

    # All that follows goes by the nodes that have moved, since those are few.
    count, sources = len(found.wear), start[found.moved]
    stayed = np.append(sizes[alive], np.ones(len(new), np.int64)) - np.bincount(sources, minlength=len(wear))
    sizes = np.pad(stayed, (0, count - len(stayed))) + np.bincount(found.targets, minlength=count)
    is_old, kept = sources < len(alive), np.flatnonzero(stayed[: len(alive)])
    pairs, counts = np.unique(sources[is_old].astype(np.int64) * count + found.targets[is_old], return_counts=True)
    sources, targets = np.divmod(pairs, max(count, 1))
    shared = alive[np.append(kept, sources)], np.append(kept, targets), np.append(stayed[kept], counts)
    lineage = Lineage(before.names, before.sizes, *shared)
    names, used, next_number = handed_on(lineage, sizes, before.next_number)
    ranks = np.empty(count, np.int32)
    ranks[used] = np.arange(len(used))
    positions = ranks.take(start)
    positions[found.moved] = ranks[found.targets]
    labels = names.take(positions)
    return Update(
        labels if labels.dtype == object else delivered(graph, labels),
        found.quality,
        delivered(graph, sizes[used]),
        graph.nodes,
        request.objective,
        found.backend,
        graph,
        asked=asked,
        recipe=request.recipe(),
        names=names,
        order=positions,
        lineage=lineage._replace(later=ranks[lineage.later]),
        wear=found.wear[used].clip(None, WORN),
        next_number=next_number,
    )
