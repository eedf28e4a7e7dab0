"""`GraphClustering`, a scikit-learn estimator."""

from __future__ import annotations

import warnings
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import euclidean_distances
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from .api import cluster
from .backends import check_usable
from .graph import Graph
from .neighbours import Neighbours, nearest_given
from .objectives import DEFAULT, Objective

_WHOLE = (int, np.integer)
_AFFINITIES = ("nearest_neighbors", "precomputed_nearest_neighbors", "precomputed")
_LOW_RECALL = 0.75


class GraphClustering(ClusterMixin, BaseEstimator):
    """Cluster samples by their graph of nearest neighbours, or by a precomputed affinity.

    Args:
        objective: What to maximise. None is adaptive scale modularity, at a scale chosen from the graph.
        n_clusters: Exactly so many clusters. None leaves the number to the objective.
        affinity: "nearest_neighbors" if X holds features, or "precomputed" if it is a square matrix of weights.
            "precomputed_nearest_neighbors" is another name for `metric="precomputed"`.
        n_neighbors: How many other samples each is linked to.
        metric: The distance between samples, as for `sklearn.neighbors.NearestNeighbors`. With "precomputed",
            X holds distances: all of them, or sparse ones from `KNeighborsTransformer` or the like.
        recall: The share of the true neighbours to find, from 10,000 dense rows up, by Euclidean or cosine distance.
            1 is exact. None aims for 0.95, but limits the work.
        symmetrize: "max", "mean" or "sum" of each pair's two directions.
            None takes the mean for nearest neighbours, and refuses an asymmetric precomputed matrix.
        min_size, max_size, effort, backend: As for `gpuasm.cluster`. With "cuda" that search is exact, on the GPU.
        random_state: An integer is the seed itself. None or a `RandomState` draws one.
        n_jobs: Jobs for the search for neighbours. The approximate one uses every core by default.

    Attributes:
        labels_: Each sample's cluster, numbered from 0 with the largest first.
        n_clusters_: The number of clusters.
        quality_: Their score.
        objective_: The objective with its scale filled in.
        affinity_matrix_: The symmetric sparse matrix that was clustered.
        recall_: The share of the true neighbours that were found, measured on a sample. 1 if the search was exact.

    Example:
        model = GraphClustering(metric="cosine").fit(embeddings)
        old, new = model.labels_, model.predict(more_embeddings)
    """

    recall = None  # for an estimator that 0.2.0 saved

    def __init__(
        self,
        objective: Objective | None = None,
        *,
        n_clusters: int | None = None,
        affinity: str = "nearest_neighbors",
        n_neighbors: int = 10,
        metric: Any = "euclidean",
        recall: float | None = None,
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
        self.recall = recall
        self.symmetrize = symmetrize
        self.min_size = min_size
        self.max_size = max_size
        self.effort = effort
        self.backend = backend
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _takes_distances(self) -> bool:
        return self.affinity == _AFFINITIES[1] or (self.affinity == _AFFINITIES[0] and self.metric == "precomputed")

    @property
    def _takes_pairs(self) -> bool:
        return self.affinity == "precomputed" or self._takes_distances

    def _validated(self, X: Any, reset: bool) -> Any:
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])
        if self._takes_pairs:
            check_non_negative(X, "GraphClustering with a precomputed matrix")
        return X

    def _check_parameters(self) -> None:
        if self.affinity not in _AFFINITIES:
            raise ValueError(f"affinity must be one of {', '.join(map(repr, _AFFINITIES))}, not {self.affinity!r}")
        if self.affinity != "precomputed":
            check_scalar(self.n_neighbors, "n_neighbors", _WHOLE, min_val=1)
        if self.recall is not None and not (isinstance(self.recall, Real) and 0 < self.recall <= 1):
            raise ValueError(f"recall must be None, or above 0 and at most 1, not {self.recall!r}")
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", _WHOLE, min_val=1)
        check_usable(self.backend)

    def fit(self, X: Any, y: Any = None) -> GraphClustering:
        """Cluster the rows of `X`. `y` is ignored."""
        self._check_parameters()
        X, state = self._validated(X, reset=True), self.random_state
        seed = int(state if isinstance(state, _WHOLE) else check_random_state(state).randint(2**31))
        arguments = search = None
        if self.affinity == "precomputed":
            graph = Graph(X, self.backend, symmetrize=self.symmetrize)
        else:
            if not self._takes_distances:
                arguments = {name: getattr(self, name) for name in ("metric", "recall", "n_jobs")}
                arguments |= {"samples": X, "count": self.n_neighbors, "seed": seed}
                search = Neighbours(**arguments, backend=self.backend)
            graph = Graph(self._links(X, search), self.backend, symmetrize=self.symmetrize or "mean")
        result = cluster(
            graph,
            DEFAULT if self.objective is None else self.objective,
            n_clusters=self.n_clusters,
            min_size=self.min_size,
            max_size=self.max_size,
            effort=self.effort,
            seed=seed,
            backend=self.backend,
            progress=False,
        )
        self.labels_, self.n_clusters_, self.quality_ = result.labels, result.n_clusters, result.quality
        self.objective_, self.affinity_matrix_ = result.objective, graph.to_scipy()
        self._search_arguments, self.recall_ = arguments, 1.0 if search is None else search.recall
        self.__dict__["_search"] = search
        if self.recall is None and self.recall_ < _LOW_RECALL:
            warnings.warn(
                f"only {self.recall_:.0%} of the nearest neighbours were found, as in noise of many dimensions, "
                "so the clusters may reflect the search. Reduce the dimensions, or pass recall=0.95 and wait longer",
                stacklevel=2,
            )
        return self

    def _links(self, X: Any, search: Neighbours | None) -> csr_array:
        if search is not None:
            links = search.of_samples()
        elif X.shape[0] != X.shape[1]:
            raise ValueError(f"precomputed distances must be a square matrix, not of shape {X.shape}")
        else:
            links = nearest_given(X, self.n_neighbors, of_samples=True)
        links.data = np.ones(links.nnz)
        if self.n_clusters is None or (search is None and issparse(X)):  # which says nothing of how far parts lie
            return links
        return _bridged(links, X, self.n_clusters, self._takes_distances)

    @cached_property
    def _search(self) -> Neighbours:
        """After unpickling, it is built again, on the CPU."""
        if (arguments := getattr(self, "_search_arguments", None)) is None:
            raise NotFittedError("this estimator holds no samples to compare with (0.2.0 saved none); call fit again")
        return Neighbours(**arguments)

    def predict(self, X: Any) -> np.ndarray:
        """For each row, the cluster that its nearest fitted samples vote for, each by the inverse of its distance.

        A precomputed `X` has a column for each fitted sample. Affinities are the votes themselves, and a row
        without any entry gets −1.
        """
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        if self.affinity == "precomputed":
            votes = csr_array(X)
        else:
            is_given = self._takes_distances
            votes = nearest_given(X, self.n_neighbors, of_samples=False) if is_given else self._search.of(X)
            votes.data = 1 / votes.data.astype(np.float64).clip(1e-300)
        return _winners(votes, self.labels_)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_search"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._takes_pairs
        return tags


def _winners(votes: csr_array, labels: np.ndarray) -> np.ndarray:
    """For each row, the label with the most votes, and among equals the lowest. SciPy's argmax loops in Python."""
    totals = (votes @ csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))).tocoo()
    order = np.lexsort((totals.col, -totals.data, totals.row))
    rows, firsts = np.unique(totals.row[order], return_index=True)
    winners = np.full(votes.shape[0], -1, labels.dtype)
    winners[rows] = totals.col[order[firsts]]
    return winners


def _bridged(links: csr_array, X: Any, most_components: int, holds_distances: bool) -> csr_array:
    """Link the components with the nearest centres until few enough are left.

    Clusters are connected, and well separated samples give a graph in more pieces than the user may ask for.
    """
    n_components, components = connected_components(links, directed=False)
    if n_components <= most_components:
        return links
    _, first_members, sizes = np.unique(components, return_index=True, return_counts=True)
    means = csr_array((1 / sizes[components], (components, np.arange(len(components)))))
    gaps = means @ X @ means.T if holds_distances else euclidean_distances(means @ X)
    # Sparse, because a dense matrix's small entries count as no edge. So would a distance of exactly 0.
    tree = minimum_spanning_tree(csr_array(gaps + np.finfo(float).tiny)).tocoo()
    shortest = np.argsort(tree.data, kind="stable")[: n_components - most_components]
    ends = first_members[tree.row[shortest]], first_members[tree.col[shortest]]
    return links + csr_array((np.ones(len(shortest)), ends), shape=links.shape)
