"""`cluster`, `label_propagation` and `quality`."""

from dataclasses import replace
from functools import partial
from typing import Any

from .calls import Call
from .clustering import Clustering
from .inputs.labels import encode_labels
from .objectives import DEFAULT, AdaptiveScaleModularity, Objective, UnnormalizedCut, check_objective
from .progress import Progress
from .search.solvers import Request, score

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
    apart: Any = None,
    n_clusters: int | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    progress: Progress | bool | None = None,
    client: Any = None,
) -> Clustering:
    """Find connected clusters that score well under `objective`.

    The same graph, options and seed give the same labels on every backend and with any number of threads.
    In a signed graph, "connected" means along positive edges.

    Args:
        graph: A `Graph`, or anything that makes one.
        objective: What to maximise. The default is adaptive scale modularity, at a scale chosen from the graph.
        effort: "fast", "balanced" or "best".
        seed: Any integer.
        backend: "auto", "cuda" or "cpu"; or "cugraph", which hands plain modularity to cuGraph's own Leiden.
        threads: The most CPU threads to use. The default is one for each available core.
        initial: Labels to start from, as for `quality`, except that a node without one starts alone.
            If their clusters are connected and meet the constraints, the result scores no lower.
        fixed: A boolean mask of nodes that stay together, or apart, as `initial` has them.
        apart: Each node's source, given like labels: no cluster holds two nodes of one. None is free. If over a tenth
            of the nodes have one, the default objective becomes `CPM` at a resolution that suits linking records.
        n_clusters: Exactly this many clusters. For more than the objective gives by itself, its scale is
            searched, and the result reports it.
        min_size, max_size: Bounds on the nodes in a cluster, or on their weight if the graph has node weights.
            A component below `min_size` is one cluster.
        progress: True or False for a bar, or a function to call with the fraction done.
            The default is a bar on a terminal or in a notebook.
        client: A Dask client, to run on its workers. They read Parquet or a Dask DataFrame in parts, and share
            the rows of a graph that is too large for one. `backend` and `threads` then apply to each worker.

    Raises:
        ConstraintError: The constraints are impossible, or no clusters that meet them were found.

    Example:
        >>> gpuasm.cluster("examples/towns.csv").n_clusters
        6
        >>> gpuasm.cluster("examples/towns.csv", gpuasm.Modularity(), n_clusters=3).n_clusters
        3
    """
    limits = {"n_clusters": n_clusters, "min_size": min_size, "max_size": max_size, "apart": apart}
    request = Request.of(objective, backend, effort=effort, seed=seed, initial=initial, fixed=fixed, **limits)
    call = Call(graph, backend, threads, client)
    return call.cluster([request.starting(call.graph, initial, fixed, apart)], progress)[0]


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

    Example:
        >>> gpuasm.label_propagation([("a", "b"), ("c", "d")]).labels.tolist()
        [0, 0, 1, 1]
    """
    request = Request.of(objective, backend, seed=seed)
    if request.solver != "search":
        raise ValueError(
            f"{backend if backend == 'cugraph' else objective} has no local moves; pass it to cluster() instead"
        )
    call = Call(graph, backend, threads, client)
    return call.cluster([replace(request, solver="propagation").starting(call.graph, initial)])[0]


def quality(
    graph: Any, labels: Any, objective: Objective | None = None, *, backend: str = "auto", client: Any = None
) -> float:
    """The score of a clustering, in float64 on the graph's own weights.

    `labels` holds a label of any hashable type for each node, in the order of `graph.nodes`.
    A result, a mapping or a Series with an index is matched by name. None, NaN and `pd.NA` are no labels.
    The default objective is a result's own, and for other labels `AdaptiveScaleModularity()`.
    `backend` and `client` mean what they do in `cluster`.

    Example:
        >>> gpuasm.quality([("a", "b"), ("c", "d")], {"a": 0, "b": 0, "c": 1, "d": 1}, gpuasm.Modularity())
        0.5
    """
    if objective is None:
        objective = labels.objective if isinstance(labels, Clustering) else AdaptiveScaleModularity()
    check_objective(objective, may_be_auto=True)
    call = Call(graph, backend, None, client)
    return call.run([partial(score, encode_labels(labels, call.graph, "labels"), objective)], objective=objective)[0]
