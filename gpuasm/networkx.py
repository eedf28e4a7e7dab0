"""The NetworkX backend. NetworkX finds these functions by name, and has made `seed` a `random.Random` by then."""

from collections.abc import Collection, Hashable, Iterable, Iterator, ValuesView
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from networkx.algorithms.community.quality import NotAPartition

from . import api
from .clustering import Clustering
from .graph import Graph
from .inputs.graph_objects import networkx_edges, with_weights
from .objectives import CPM, Modularity

Communities = list[set[Hashable]]

_METRICS = {"modularity": Modularity, "cpm": CPM}
_NO_THRESHOLD = 1e-7  # NetworkX's default, which only serves to end its own loop


def can_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    graph = args[0] if args else kwargs["G"]
    follows_arcs = name in ("asyn_lpa_communities", "label_propagation_communities")  # these look only ahead, or refuse
    return "gpuasm propagates labels both ways along an edge" if follows_arcs and graph.is_directed() else True


def convert_from_nx(graph: nx.Graph, **_: Any) -> nx.Graph:
    """Each call reads the graph itself. NetworkX would cache a converted one, and miss `G[u][v]["weight"] = 2`."""
    return graph


def convert_to_nx(result: Any, **_: Any) -> Any:
    return result


def louvain_communities(
    G: nx.Graph,
    weight: Any = "weight",
    resolution: float = 1,
    threshold: float = _NO_THRESHOLD,
    max_level: int | None = None,
    seed: Any = None,
    **options: Any,
) -> Communities:
    if max_level is not None and max_level <= 0:
        raise ValueError(f"max_level argument must be a positive integer or None, not {max_level}")
    result = _cluster(G, weight, resolution, seed, **options)
    if max_level is None and threshold <= _NO_THRESHOLD:
        return result.communities()
    return list(_levels(result, threshold))[:max_level][-1].communities()


def louvain_partitions(
    G: nx.Graph,
    weight: Any = "weight",
    resolution: float = 1,
    threshold: float = _NO_THRESHOLD,
    seed: Any = None,
    **options: Any,
) -> Iterator[Communities]:
    return map(Clustering.communities, _levels(_cluster(G, weight, resolution, seed, **options), threshold))


def _as_leiden(
    louvain: Any, G: nx.Graph, weight: Any = "weight", resolution: float = 1, *later: Any, **options: Any
) -> Any:
    """NetworkX's Leiden has the arguments of its Louvain, but for `threshold`."""
    return louvain(G, weight, resolution, _NO_THRESHOLD, *later, **options)


leiden_communities = partial(_as_leiden, louvain_communities)
leiden_partitions = partial(_as_leiden, louvain_partitions)


def modularity(
    G: nx.Graph,
    communities: Iterable[Collection[Hashable]],
    weight: Any = "weight",
    resolution: float = 1,
    *,
    device: str = "auto",
) -> float:
    graph = _read(G, weight, device)  # if that declines, NetworkX still needs what an iterator holds
    communities = list(communities)
    label_of = {node: label for label, community in enumerate(communities) for node in community}
    labels = np.array([label_of.get(node, -1) for node in G], np.int64)
    if (labels < 0).any() or sum(map(len, communities)) != len(G):
        raise NotAPartition(G, communities)
    return api.quality(graph, labels, Modularity(resolution), backend=device)


def fast_label_propagation_communities(
    G: nx.Graph, *, weight: Any = None, seed: Any = None, device: str = "auto"
) -> Iterator[set[Hashable]]:
    return iter(api.label_propagation(_read(G, weight, device), seed=_draw(seed), backend=device).communities())


def asyn_lpa_communities(
    G: nx.Graph, weight: Any = None, seed: Any = None, *, device: str = "auto"
) -> Iterator[set[Hashable]]:
    if weight is None and G.is_multigraph():  # here NetworkX counts neighbours, not edges
        _forget(G)
        G = nx.Graph(G)
    return fast_label_propagation_communities(G, weight=weight, seed=seed, device=device)


def label_propagation_communities(G: nx.Graph, *, device: str = "auto") -> ValuesView[set[Hashable]]:
    return dict(enumerate(asyn_lpa_communities(G, device=device))).values()


def _cluster(
    G: nx.Graph, weight: Any, resolution: float, seed: Any, device: str = "auto", **options: Any
) -> Clustering:
    # NetworkX 3.7 always passes `metric` and `theta`. Earlier releases pass neither, and mean modularity.
    if (metric := options.pop("metric", "modularity")) not in _METRICS:
        raise nx.NetworkXError(f"metric must be 'cpm' or 'modularity', not {metric!r}")
    options.pop("theta", None)  # it tunes a random step of their refinement that ours does not have
    objective = _METRICS[metric](resolution)
    return api.cluster(_read(G, weight, device), objective, seed=_draw(seed), backend=device, progress=False, **options)


def _levels(result: Clustering, threshold: float) -> Iterator[Clustering]:
    """NetworkX's ever coarser partitions, up to the first that gains no more than `threshold` on the one before."""
    score = partial(api.quality, result.graph, objective=result.objective)
    for before, labels in pairwise([np.arange(result.graph.n_nodes), *result.levels]):
        yield replace(result, labels=labels, sizes=np.bincount(labels))
        if threshold > _NO_THRESHOLD and score(labels) - score(before) <= threshold:
            return


def _draw(seed: Any) -> int:
    return 0 if seed is None else int(seed.randrange(2**31))


def _read(G: nx.Graph, weight: Any, device: str) -> Graph:
    _forget(G)
    edges = with_weights(*networkx_edges(G, weight), weight, required=False)
    if edges.weights is not None and (edges.weights < 0).any():
        # NetworkX then tries its next backend, as after `can_run`, which would have to walk the edges once more.
        raise NotImplementedError("gpuasm takes no negative weights from NetworkX")
    return Graph(edges, device)


def _forget(G: nx.Graph) -> None:
    """Drop what NetworkX cached of `convert_from_nx`, or the next call would warn of a stale copy that is none."""
    (getattr(G, "__networkx_cache__", None) or {}).get("backends", {}).pop("gpuasm", None)
