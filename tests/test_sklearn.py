"""`GraphClustering` under scikit-learn's own checks, and on data with known groups."""

import numpy as np
import pytest
import scipy.sparse as sp
from docs_examples import run_page
from sample_graphs import ring_of_cliques, same_clusters

import gpuasm

pytest.importorskip("sklearn", "1.7")  # 1.6's checks fail to import beside AnnData's array-api-compat
from sklearn.datasets import make_blobs, make_moons
from sklearn.neighbors import kneighbors_graph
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


def test_the_docs_example():
    names = run_page("scikit-learn.md")
    assert names["agreement"] > 0.85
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


def test_size_limits_reach_the_search():
    X = np.random.default_rng(0).normal(size=(300, 2))
    assert np.bincount(GraphClustering(max_size=12).fit_predict(X)).max() <= 12
    assert np.bincount(GraphClustering(min_size=50).fit_predict(X)).min() >= 50


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"affinity": "rbf"}, "affinity must be"),
        ({"affinity": "precomputed"}, "not symmetric.*symmetrize"),
        ({"metric": "precomputed"}, "turn distances into weights"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"n_clusters": 21}, "n_clusters"),
        ({"objective": "modularity"}, "expected an objective"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GraphClustering(**parameters).fit(np.random.default_rng(0).random((20, 20)))
