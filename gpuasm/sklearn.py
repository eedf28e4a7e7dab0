"""`GraphClustering`, a scikit-learn estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_non_negative, validate_data

from .api import cluster
from .graph import Graph
from .objectives import DEFAULT, Objective

_WHOLE = (int, np.integer)


class GraphClustering(ClusterMixin, BaseEstimator):
    """Cluster samples by their graph of nearest neighbours, or by a precomputed affinity.

    Args:
        objective: What to maximise. None is adaptive scale modularity, at a scale chosen from the graph.
        n_clusters: Exactly so many clusters. None leaves the number to the objective.
        affinity: "nearest_neighbors" if X holds features, or "precomputed" if it is a square matrix of weights.
        n_neighbors: How many other samples each is linked to.
        metric: The distance between samples, as for `sklearn.neighbors.NearestNeighbors`.
        symmetrize: "max", "mean" or "sum" of each pair's two directions.
            None takes the mean for nearest neighbours, and refuses an asymmetric precomputed matrix.
        min_size, max_size, effort, backend: As for `gpuasm.cluster`.
        random_state: An integer is the seed itself. None or a `RandomState` draws one.
        n_jobs: Jobs for the search for neighbours.

    Attributes:
        labels_: Each sample's cluster, numbered from 0 with the largest first.
        n_clusters_: The number of clusters.
        quality_: Their score.
        objective_: The objective with its scale filled in.
        affinity_matrix_: The symmetric sparse matrix that was clustered.
    """

    def __init__(
        self,
        objective: Objective | None = None,
        *,
        n_clusters: int | None = None,
        affinity: str = "nearest_neighbors",
        n_neighbors: int = 10,
        metric: Any = "euclidean",
        symmetrize: str | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        effort: str = "balanced",
        backend: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.objective = objective
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.symmetrize = symmetrize
        self.min_size = min_size
        self.max_size = max_size
        self.effort = effort
        self.backend = backend
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> GraphClustering:
        """Cluster the rows of `X`. `y` is ignored."""
        if self.affinity not in ("nearest_neighbors", "precomputed"):
            raise ValueError(f"affinity must be 'nearest_neighbors' or 'precomputed', not {self.affinity!r}")
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32])
        if self.affinity == "precomputed":
            check_non_negative(X, "GraphClustering with a precomputed affinity")
            graph = Graph(X, self.backend, symmetrize=self.symmetrize)
        else:
            graph = Graph(self._link_neighbours(X), self.backend, symmetrize=self.symmetrize or "mean")
        state = self.random_state
        result = cluster(
            graph,
            DEFAULT if self.objective is None else self.objective,
            n_clusters=self.n_clusters,
            min_size=self.min_size,
            max_size=self.max_size,
            effort=self.effort,
            seed=int(state if isinstance(state, _WHOLE) else check_random_state(state).randint(2**31)),
            backend=self.backend,
            progress=False,
        )
        self.labels_, self.n_clusters_, self.quality_ = result.labels, result.n_clusters, result.quality
        self.objective_, self.affinity_matrix_ = result.objective, graph.to_scipy()
        return self

    def _link_neighbours(self, X: Any) -> Any:
        if self.metric == "precomputed":
            raise ValueError('metric cannot be "precomputed": turn distances into weights, for affinity="precomputed"')
        check_scalar(self.n_neighbors, "n_neighbors", _WHOLE, min_val=1)
        if X.shape[0] == 1:
            return csr_array((1, 1))
        links = kneighbors_graph(X, min(self.n_neighbors, X.shape[0] - 1), metric=self.metric, n_jobs=self.n_jobs)
        if self.n_clusters is None:
            return links
        return _bridged(csr_array(links), X, check_scalar(self.n_clusters, "n_clusters", _WHOLE, min_val=1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags


def _bridged(links: csr_array, X: Any, most_components: int) -> csr_array:
    """Link the components with the nearest centres until few enough are left.

    Clusters are connected, and well separated samples give a graph in more pieces than the user may ask for.
    """
    n_components, components = connected_components(links, directed=False)
    if n_components <= most_components:
        return links
    _, first_members, sizes = np.unique(components, return_index=True, return_counts=True)
    centres = csr_array((1 / sizes[components], (components, np.arange(len(components))))) @ X
    # Sparse, because a dense matrix's small entries count as no edge. So would a distance of exactly 0.
    tree = minimum_spanning_tree(csr_array(euclidean_distances(centres) + np.finfo(float).tiny)).tocoo()
    shortest = np.argsort(tree.data, kind="stable")[: n_components - most_components]
    ends = first_members[tree.row[shortest]], first_members[tree.col[shortest]]
    return links + csr_array((np.ones(len(shortest)), ends), shape=links.shape)
