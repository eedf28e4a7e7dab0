"""`GraphClustering`, a scikit-learn estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, Self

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
from .clustering import Clustering
from .clustering.description import central_nodes, own_shares
from .graph import Graph
from .neighbours import Neighbours, nearest_given
from .neighbours.screening import distinct_rows, outlier_limits, row_means
from .objectives import DEFAULT, Objective

_WHOLE = (int, np.integer)
_AFFINITIES = ("nearest_neighbors", "precomputed_nearest_neighbors", "precomputed")
_LOW_RECALL = 0.75
_EXEMPLARS = 5
_COPY_WEIGHT = 2.0**-30  # ties a copy to its original without changing the score


@dataclass(eq=False, repr=False)
class GraphClustering(ClusterMixin, BaseEstimator):
    """Cluster samples by their graph of nearest neighbours, or by a precomputed affinity. Equal rows count as one.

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
        outliers: Whether a row that is unusually far from its neighbours, or has no affinity to any, gets −1.
        symmetrize: "max", "mean" or "sum" of each pair's two directions.
            None takes the mean for nearest neighbours, and refuses an asymmetric precomputed matrix.
        min_size, max_size, effort, backend: As for `gpuasm.cluster`. With "cuda" that search is exact, on the GPU.
        random_state: An integer is the seed itself. None or a `RandomState` draws one.
        n_jobs: Jobs for the search for neighbours. The approximate one uses every core by default.

    Attributes:
        labels_: Each sample's cluster, numbered from 0 with the largest first.
        probabilities_: The share of each sample's links that stay in its cluster, and 0 for an outlier.
        n_clusters_: The number of clusters.
        result_: The `Clustering` of all samples, in which an outlier is a cluster of its own.
        quality_: Its score.
        objective_: The objective with its scale filled in.
        affinity_matrix_: The symmetric sparse matrix that was clustered.
        recall_: The share of the true neighbours that were found, measured on a sample. 1 if the search was exact.

    Example:
        >>> gpuasm.sklearn.GraphClustering(n_neighbors=1).fit([[0], [1], [8], [9]]).predict([[2], [7]]).tolist()
        [0, 1]
    """

    objective: Objective | None = None
    _: KW_ONLY
    n_clusters: int | None = None
    affinity: str = "nearest_neighbors"
    n_neighbors: int = 10
    metric: Any = "euclidean"
    recall: float | None = None
    outliers: bool = False
    symmetrize: str | None = None
    min_size: int | None = None
    max_size: int | None = None
    effort: str = "balanced"
    backend: str = "auto"
    random_state: Any = 0
    n_jobs: int | None = None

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
        check_scalar(self.outliers, "outliers", (bool, np.bool_))
        check_usable(self.backend)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        if (cautions := self._fit(X).cautions()) and self.n_clusters != 1:
            warnings.warn(" ".join(cautions), stacklevel=2)
        return self

    def _fit(self, X: Any) -> Clustering:
        """Without the cautions, which take a second run."""
        self._check_parameters()
        X, state = self._validated(X, reset=True), self.random_state
        seed = int(state if isinstance(state, _WHOLE) else check_random_state(state).randint(2**31))
        if self._takes_distances and X.shape[0] != X.shape[1]:
            raise ValueError(f"precomputed distances must be a square matrix, not of shape {X.shape}")
        if self.affinity == "precomputed" or (self._takes_distances and issparse(X)):  # the links are already chosen
            self._firsts = copies = np.arange(X.shape[0])
        else:
            self._firsts, copies = distinct_rows(X, self._takes_distances)
            X = X[np.ix_(self._firsts, self._firsts)] if self._takes_distances else X[self._firsts]
        links, is_kept = self._links(X, seed)
        rows, places = self._firsts[is_kept], np.where(is_kept, np.cumsum(is_kept) - 1, -1)[copies]
        has_limits = (self.min_size or self.max_size) and len(self._firsts) < len(copies)
        graph = Graph(
            links,
            self.backend,
            symmetrize=self.symmetrize or (None if self.affinity == "precomputed" else "mean"),
            node_weights=np.bincount(copies)[is_kept] if has_limits else None,
        )
        options = {name: getattr(self, name) for name in ("n_clusters", "min_size", "max_size", "effort", "backend")}
        result = cluster(
            graph, DEFAULT if self.objective is None else self.objective, seed=seed, progress=False, **options
        )
        self.result_ = SampleClustering.around(result, rows, places)
        self.labels_, self.n_clusters_ = np.where(places < 0, -1, self.result_.labels), result.n_clusters
        self.probabilities_ = np.append(own_shares(result), 0.0)[places]  # the last is for outliers
        self.quality_, self.objective_ = result.quality, result.objective
        self.affinity_matrix_ = self.result_.graph.to_scipy()
        if self.recall is None and self.recall_ < _LOW_RECALL:
            warnings.warn(
                f"only {self.recall_:.0%} of the nearest neighbours were found, as in noise of many dimensions, "
                "so the clusters may reflect the search. Reduce the dimensions, or pass recall=0.95 and wait longer",
                stacklevel=3,
            )
        return self.result_

    def _links(self, X: Any, seed: int) -> tuple[Any, np.ndarray]:
        """The matrix of the rows that are no outliers, and a mask of those."""
        arguments = {name: getattr(self, name) for name in ("metric", "recall", "n_jobs")}
        arguments |= {"samples": X, "count": self.n_neighbors, "seed": seed}
        search = None if self._takes_pairs else Neighbours(**arguments, backend=self.backend)
        self._search_arguments: Any = None if search is None else arguments
        self.recall_ = 1.0 if search is None else search.recall
        self.__dict__["_search"], self._limits, is_kept = search, None, np.ones(X.shape[0], bool)
        if self.affinity == "precomputed":
            if self.outliers:
                is_kept = np.ravel(X.sum(axis=0)) + np.ravel(X.sum(axis=1)) > 2 * X.diagonal()
            return X if is_kept.all() else X[is_kept][:, is_kept], is_kept
        links = nearest_given(X, self.n_neighbors, of_samples=True) if search is None else search.of_samples()
        if self.outliers:
            self._limits = outlier_limits(links)
            is_kept = row_means(links, links.data) <= self._limits
        links.data = np.ones(links.nnz)
        links = links[is_kept][:, is_kept]
        if self.n_clusters is None or (search is None and issparse(X)):  # which says nothing of how far parts lie
            return links, is_kept
        X = X[np.ix_(is_kept, is_kept)] if search is None else X[is_kept]
        return _bridged(links, X, self.n_clusters, search is None), is_kept

    @property
    def exemplars_(self) -> list[Any]:
        """For each cluster, the features of its most central samples. Precomputed input has none."""
        if self._takes_pairs:
            raise AttributeError("exemplars_ needs features; result_.describe() lists the central samples")
        central = central_nodes(self.result_, _EXEMPLARS)[: self.n_clusters_]
        return [self._search_arguments["samples"][np.isin(self._firsts, rows)] for rows in central]

    @cached_property
    def _search(self) -> Neighbours:
        """After unpickling, it is built again, on the CPU."""
        if self._search_arguments is None:
            raise NotFittedError("this estimator holds no samples to compare with (0.2.0 saved none); call fit again")
        return Neighbours(**self._search_arguments)

    def predict(self, X: Any) -> np.ndarray:
        """For each row, the cluster that its nearest fitted samples vote for, each by the inverse of its distance.

        A precomputed `X` has a column for each fitted sample. Affinities are the votes themselves, and a row
        without any entry gets −1.
        """
        shares, is_outlier = self._shares(X)
        order = np.lexsort((shares.col, -shares.data, shares.row))  # SciPy's argmax loops in Python
        rows, firsts = np.unique(shares.row[order], return_index=True)
        winners = np.full(len(is_outlier), -1, self.labels_.dtype)
        winners[rows] = shares.col[order[firsts]]
        return np.where(is_outlier, -1, winners)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows by clusters: each one's share of the votes in `predict`. An outlier's add up to at most a half."""
        return self._shares(X)[0].toarray()

    def _shares(self, X: Any) -> tuple[Any, np.ndarray]:
        """The sparse probabilities, and which rows are outliers."""
        check_is_fitted(self)
        X, labels = self._validated(X, reset=False), self.labels_[self._firsts]
        if self.affinity == "precomputed":
            distances = votes = csr_array(X)
        else:
            is_given = self._takes_distances
            distances = (
                nearest_given(X[:, self._firsts], self.n_neighbors, of_samples=False)
                if is_given
                else self._search.of(X)
            )
            votes = distances.astype(np.float64)
            votes.data = 1 / votes.data.clip(1e-300)
        ballots = csr_array((labels >= 0, labels.clip(0), np.arange(len(labels) + 1)), dtype=np.float64)
        shares, is_outlier = (votes @ ballots).tocoo(), np.zeros(X.shape[0], bool)
        totals = shares.sum(axis=1)
        if self._limits is not None:
            limits = row_means(distances, self._limits[distances.indices]).clip(1e-300)
            excess = row_means(distances, distances.data) / limits
            is_outlier = (excess > 1) | (votes @ (labels < 0) > totals)
            totals[is_outlier] *= 2 * excess[is_outlier].clip(1)
        shares.data /= totals[shares.row]
        return shares, is_outlier

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_search"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An estimator that 0.2.0 or 0.3.0 saved lacks some of these."""
        super().__setstate__({"_limits": None, "_firsts": slice(None), "_search_arguments": None} | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._takes_pairs
        return tags


@dataclass(frozen=True, eq=False, repr=False)
class SampleClustering(Clustering):
    """A clustering with its copies and outliers put back. Whether to trust it is still judged without them."""

    distinct: Clustering

    @classmethod
    def around(cls, result: Clustering, rows: np.ndarray, places: np.ndarray) -> Self:
        """`rows` were clustered. `places` has each row's position among them, or −1 for an outlier."""
        if len(rows) == len(places):
            return cls(**{each.name: getattr(result, each.name) for each in fields(result)}, distinct=result)
        (kept,), links = np.nonzero(places >= 0), result.graph.to_scipy().tocoo()
        _, firsts, sizes = np.unique(result.labels[places[kept]], return_index=True, return_counts=True)
        labels = (result.n_clusters - 1 + np.cumsum(places < 0)).astype(np.int32)
        labels[kept] = np.argsort(np.lexsort((firsts, -sizes)))[result.labels[places[kept]]]
        copies = np.setdiff1d(kept, rows)
        ends = np.r_[rows[links.row], copies], np.r_[rows[links.col], rows[places[copies]]]
        matrix = csr_array((np.r_[links.data, np.full(len(copies), _COPY_WEIGHT)], ends), (len(places),) * 2)
        graph = Graph(matrix, result.graph.backend.name, symmetrize="max")
        found = labels, result.quality, np.bincount(labels), graph.nodes, result.objective, result.backend, graph
        return cls(*found, result, asked=result.asked, recipe=result.recipe)

    @property
    def evidence(self) -> float:
        return self.distinct.evidence

    @property
    def stability(self) -> float:
        return self.distinct.stability

    def cautions(self, stability: bool = True) -> list[str]:
        """Among features, clusters that no link joins are the clearest of all."""
        return [caution for caution in self.distinct.cautions(stability) if "separate components" not in caution]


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
