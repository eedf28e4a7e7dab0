"""`cluster`, `label_propagation` and `quality`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from . import cugraph_leiden
from .backends.interface import Backend
from .calls import on_backend, on_cluster, whole_number
from .clustering import Clustering
from .efforts import plan_for
from .evolution import optimise
from .finishing import finish
from .graph import Graph
from .labels import encode_labels, encode_start
from .objectives import DEFAULT, ConnectedComponents, Objective, UnnormalizedCut
from .progress import Report, reporting
from .propagation import propagate
from .ranking import components, quality_of, ranked
from .remote import is_remote
from .search import Search
from .steering import ConstrainedSearch, Limits, restart, steer

_PLAIN = UnnormalizedCut()


def cluster(
    graph: Any,
    objective: Objective = DEFAULT,
    *,
    effort: str = "balanced",
    seed: int = 0,
    backend: str = "auto",
    threads: int | None = None,
    initial: Any = None,
    fixed: Any = None,
    n_clusters: int | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    progress: Report | bool | None = None,
    client: Any = None,
) -> Clustering:
    """Find connected clusters that score well under `objective`.

    The same graph, options and seed give the same labels on every backend and with any number of threads.

    Args:
        graph: A `Graph`, or anything that makes one.
        objective: What to maximise. The default is adaptive scale modularity.
        effort: "fast", "balanced" or "best".
        seed: Any integer.
        backend: "auto", "cuda" or "cpu"; or "cugraph", which hands plain modularity to cuGraph's own Leiden.
        threads: The most CPU threads to use. The default is one for each available core.
        initial: Labels to start from, as for `quality`, except that a node without one starts alone.
            If their clusters are connected and meet the constraints, the result scores no lower.
        fixed: A boolean mask of nodes that stay together, or apart, as `initial` has them.
        n_clusters: Exactly this many clusters. For more than the objective gives by itself, its scale is
            searched, and the result reports it.
        min_size, max_size: Bounds on the nodes in a cluster. A component below `min_size` is one cluster.
        progress: True or False for a bar, or a function to call with the fraction done.
            The default is a bar on a terminal or in a notebook.
        client: A Dask client, to run on its workers. They read Parquet or a Dask DataFrame in parts, and share
            the rows of a graph that is too large for one. `backend` and `threads` then apply to each worker.

    Raises:
        ConstraintError: The constraints are impossible, or no clusters that meet them were found.
    """
    seed = whole_number("seed", seed)
    limits = Limits(n_clusters, min_size, max_size)
    if is_constrained := fixed is not None or limits != Limits():
        limits.check()
        if isinstance(objective, ConnectedComponents):
            raise ValueError("ConnectedComponents has only one answer, so it takes no constraints")
    if fixed is not None and initial is None:
        raise ValueError("fixed holds nodes to their initial labels, so it needs initial too")
    if backend == cugraph_leiden.NAME:
        cugraph_leiden.check_request(objective, initial=initial, fixed=fixed, **limits._asdict())
    if is_remote(graph, client):
        plan_for(effort, 0)  # refuses a bad effort before a large table is read
        options = {"effort": effort, "seed": seed, "threads": threads, "progress": progress, **limits._asdict()}
        return on_cluster(cluster, graph, objective, client, backend, initial=initial, fixed=fixed, **options)

    def run(graph: Graph, engine: Backend, objective: Objective) -> Clustering:
        level = graph.encoded.level
        plan = plan_for(effort, level.n_entries)
        if backend == cugraph_leiden.NAME:
            labels = cugraph_leiden.leiden(graph, objective, seed)
            return replace(ranked(graph, engine, objective, labels), backend=backend)
        start, held = encode_start(initial, fixed, graph)
        if is_constrained:
            ties = None if held is None else engine.xp.where(held, start, -1)
            steered = ConstrainedSearch(engine, graph.encoded, objective, seed, limits, ties)
            with reporting(progress) as report:
                labels = steer(steered, plan, start, report)
            return ranked(graph, engine, steered.objective, labels)
        if isinstance(objective, ConnectedComponents) or level.n_entries == 0:
            return ranked(graph, engine, objective, components(graph, engine))
        with reporting(progress) as report:
            carry_out = optimise if start is None else restart
            search = Search(engine, graph.encoded, objective, seed)
            labels = carry_out(search, plan, start, report)
        return ranked(graph, engine, objective, finish(search, labels) if plan.runs > 1 else labels)

    return on_backend(run, graph, objective, cugraph_leiden.placement(backend), threads)


def label_propagation(
    graph: Any,
    objective: Objective = _PLAIN,
    *,
    seed: int = 0,
    backend: str = "auto",
    threads: int | None = None,
    initial: Any = None,
    client: Any = None,
) -> Clustering:
    """Move nodes to the neighbouring cluster that suits them best, on one level only.

    Under the default objective each node takes the label with the most weight among its neighbours,
    and among equals that of the larger cluster.
    The options mean what they do in `cluster`, and the clusters are connected here too.
    """
    seed = whole_number("seed", seed)
    if isinstance(objective, ConnectedComponents):
        raise ValueError("ConnectedComponents has no local moves; pass it to cluster() instead")
    if is_remote(graph, client):
        options = {"seed": seed, "threads": threads, "initial": initial}
        return on_cluster(label_propagation, graph, objective, client, backend, **options)

    def run(graph: Graph, engine: Backend, objective: Objective) -> Clustering:
        start, _ = encode_start(initial, None, graph)
        if graph.encoded.level.n_entries == 0:
            return ranked(graph, engine, objective, components(graph, engine))
        return ranked(graph, engine, objective, propagate(engine, graph.encoded, objective, seed, start))

    return on_backend(run, graph, objective, backend, threads)


def quality(
    graph: Any, labels: Any, objective: Objective = DEFAULT, *, backend: str = "auto", client: Any = None
) -> float:
    """The score of a clustering, in float64 on the graph's own weights.

    `labels` holds a label of any hashable type for each node, in the order of `graph.nodes`.
    A result, a mapping or a Series with an index is matched by name. None, NaN and `pd.NA` are no labels.
    `backend` and `client` mean what they do in `cluster`.
    """
    if is_remote(graph, client):
        return on_cluster(quality, graph, objective, client, backend, labels=labels)

    def run(graph: Graph, engine: Backend, objective: Objective) -> float:
        codes = encode_labels(labels, graph, "labels")
        return quality_of(graph, engine, objective, engine.cluster_totals(graph.rows, graph.encoded.level, codes))

    return on_backend(run, graph, objective, backend, None)
