"""`GraphClustering` under scikit-learn's own checks, and on data with known groups."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from docs_examples import run_page
from sample_graphs import ring_of_cliques, same_clusters

import gpuasm

pytest.importorskip("sklearn", "1.7")  # 1.6's checks fail to import beside AnnData's array-api-compat
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_mutual_info_score, pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer, kneighbors_graph, radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from gpuasm.sklearn import GraphClustering

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")


def failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    return {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}


def test_check_estimator():
    assert failed_checks(GraphClustering()) == {}


def test_check_estimator_on_affinities():
    failed = failed_checks(GraphClustering(affinity="precomputed"))
    assert "Negative values" in str(failed.pop("check_clustering"))  # it passes features, whatever the tags say
    assert "2 connected components" in str(failed.pop("check_fit2d_1feature"))  # of which it asks for one cluster
    assert failed == {}


def test_check_estimator_on_distances():
    failed = failed_checks(GraphClustering(metric="precomputed"))
    assert "Negative values" in str(failed.pop("check_clustering"))
    assert failed == {}


def test_the_docs_example():
    names = run_page("scikit-learn.md")
    assert adjusted_mutual_info_score(names["digits"], [*names["old"], *names["new"]]) > 0.85
    assert len(set(names["ten"])) == 10
    assert names["finer"].n_clusters_ > names["model"].n_clusters_


def test_two_moons():
    X, moons = make_moons(400, noise=0.06, random_state=0)
    assert same_clusters(GraphClustering(n_clusters=2).fit_predict(X), moons)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("unit", [1, 1e-12])
@pytest.mark.parametrize(("n_clusters", "groups"), [(1, "aaaaa"), (2, "abaab"), (3, "abacb"), (5, "abcde")])
def test_separate_blobs_join_their_nearest(form, unit, n_clusters, groups):
    centres = [[0, 0], [500, 0], [10, 0], [100, 0], [520, 0]]
    X, blobs = make_blobs(200, centers=centres, cluster_std=0.1, random_state=0)
    labels = GraphClustering(n_clusters=n_clusters).fit_predict(form(X * unit))
    assert same_clusters(labels, [groups[blob] for blob in blobs])


def test_rings_with_one_centre_can_be_joined():
    ring = np.array([[x, y] for x in range(-8, 9) for y in range(-8, 9) if max(abs(x), abs(y)) == 8])
    assert GraphClustering(n_clusters=1).fit(np.vstack([ring, 4 * ring / 2**8])).n_clusters_ == 1


@pytest.mark.parametrize("form", [sp.coo_matrix, lambda matrix: matrix.toarray()])
def test_a_precomputed_affinity(form):
    model = GraphClustering(gpuasm.Modularity(), affinity="precomputed").fit(form(ring_of_cliques(6)))
    assert model.labels_.tolist() == np.repeat(range(6), 5).tolist()
    assert model.n_clusters_ == 6 and model.quality_ == pytest.approx(10 / 11 - 1 / 6)


def test_features_give_the_graph_of_neighbours():
    X = np.random.default_rng(0).normal(size=(300, 5))
    links = kneighbors_graph(X, 7, metric="cosine")
    model = GraphClustering(n_neighbors=7, metric="cosine", random_state=4).fit(X)
    assert (model.affinity_matrix_ != (links + links.T) / 2).nnz == 0
    assert np.array_equal(model.labels_, gpuasm.cluster((links + links.T) / 2, seed=4).labels)
    given = GraphClustering(affinity="precomputed", symmetrize="mean", random_state=4).fit(links)
    assert np.array_equal(given.labels_, model.labels_)


@pytest.mark.parametrize("how", [{"metric": "precomputed"}, {"affinity": "precomputed_nearest_neighbors"}])
def test_precomputed_neighbours_give_what_the_features_give(how):
    X, new = np.random.default_rng(0).normal(size=(2, 200, 4))
    plain = GraphClustering(n_neighbors=7).fit(X)
    piped = make_pipeline(KNeighborsTransformer(n_neighbors=12), GraphClustering(n_neighbors=7, **how)).fit(X)
    assert np.array_equal(piped[-1].labels_, plain.labels_)
    assert np.array_equal(piped.predict(new), plain.predict(new))
    for given in (
        kneighbors_graph(X, 7, mode="distance"),
        kneighbors_graph(X, 9, include_self=True),
        radius_neighbors_graph(X, 5, mode="distance").tocsc(),
        pairwise_distances(X),
    ):
        before = given.copy()
        model = GraphClustering(n_neighbors=7, **how).fit(given)
        assert (model.affinity_matrix_ != plain.affinity_matrix_).nnz == 0
        assert np.array_equal(given.data, before.data)
    assert np.array_equal(model.predict(pairwise_distances(new, X)), plain.predict(new))
    with pytest.raises(ValueError, match="square"):
        model.fit(abs(X))


def test_a_stored_distance_of_zero_is_a_neighbour():
    copies = np.repeat(np.eye(3), 4, axis=0)
    piped = make_pipeline(KNeighborsTransformer(n_neighbors=3), GraphClustering(metric="precomputed"))
    assert piped.fit_predict(copies).tolist() == np.repeat(range(3), 4).tolist()


def test_separate_blobs_join_by_precomputed_distances():
    X, blobs = make_blobs(120, centers=[[0, 0], [500, 0], [10, 0], [520, 0]], cluster_std=0.1, random_state=0)
    labels = GraphClustering(n_clusters=2, metric="precomputed").fit_predict(pairwise_distances(X))
    assert same_clusters(labels, blobs % 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_predict_is_a_vote_of_the_nearest(metric):
    X, new = np.random.default_rng(0).normal(size=(2, 300, 4))
    model = GraphClustering(metric=metric).fit(X)
    voter = KNeighborsClassifier(10, weights="distance", metric=metric).fit(X, model.labels_)
    assert model.n_clusters_ > 2 and np.array_equal(model.predict(new), voter.predict(new))
    assert np.array_equal(model.predict(X), model.labels_)
    assert np.array_equal(model.predict(sp.csr_array(new)), voter.predict(new))


def test_predict_from_affinities():
    model = GraphClustering(gpuasm.Modularity(), affinity="precomputed").fit(ring_of_cliques(6))
    new = np.zeros((3, 30))
    new[0, [0, 1, 29]], new[1, [0, 1, 29]] = (1, 1, 3), (2, 2, 3)
    assert model.predict(new).tolist() == model.predict(sp.csr_array(new)).tolist() == [5, 0, -1]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_estimator_saved_by_0_2_0_predicts_from_affinities_and_fits_again():
    model = pickle.loads((Path(__file__).parent / "stored/format-1/estimator.pickle").read_bytes())
    assert np.mean(model.predict(model.affinity_matrix_) == model.labels_) > 0.95
    X = np.random.default_rng(0).random((60, model.n_features_in_))
    with pytest.raises(NotFittedError, match="call fit again"):
        model.set_params(affinity="nearest_neighbors").predict(X)
    assert np.array_equal(model.fit(X).predict(X), model.labels_)


def test_size_limits_reach_the_search():
    X = np.random.default_rng(0).normal(size=(300, 2))
    assert np.bincount(GraphClustering(max_size=12).fit_predict(X)).max() <= 12
    assert np.bincount(GraphClustering(min_size=50).fit_predict(X)).min() >= 50


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"affinity": "rbf"}, "affinity must be"),
        ({"affinity": "precomputed"}, "not symmetric.*symmetrize"),
        ({"recall": 0}, "recall must be"),
        ({"recall": float("nan")}, "recall must be"),
        ({"backend": "tpu"}, "backend must be"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"n_clusters": 21}, "n_clusters"),
        ({"objective": "modularity"}, "expected an objective"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GraphClustering(**parameters).fit(np.random.default_rng(0).random((20, 20)))
