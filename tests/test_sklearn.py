"""`GraphClustering` under scikit-learn's own checks, and on data with known groups."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from docs_examples import run_page
from promises import faults
from sample_graphs import ring_of_cliques, same_clusters
from scipy.spatial.distance import cdist

import gpuasm

pytest.importorskip("sklearn", "1.7")  # 1.6's checks fail to import beside AnnData's array-api-compat
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_mutual_info_score, pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer, kneighbors_graph, radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from gpuasm.neighbours.screening import distinct_rows
from gpuasm.sklearn import GraphClustering

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore::UserWarning")
STRICT = pytest.mark.filterwarnings("error")


def failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    # Two checks take whatever has predict_proba and accepts sparse rows for a classifier of four classes.
    return {name: error for name, error in failed.items() if "attribute 'multi_class'" not in str(error.__cause__)}


@pytest.mark.parametrize("outliers", [False, True])
def test_check_estimator(outliers):
    assert failed_checks(GraphClustering(outliers=outliers)) == {}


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
    assert GraphClustering(gpuasm.Modularity(4)).fit(names["X"][:1500]).n_clusters_ > names["model"].n_clusters_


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
    np.testing.assert_allclose(model.predict_proba(new), voter.predict_proba(new))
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


def four_blobs(n_features=8):
    return make_blobs(400, n_features, centers=4, random_state=1)


def with_noise(n_features, n_noise):
    X, blobs = four_blobs(n_features)
    return np.vstack([X, np.random.default_rng(0).uniform(-15, 15, (n_noise, n_features))]), blobs


@pytest.mark.parametrize(
    ("form", "metric"), [(np.asarray, "euclidean"), (sp.csr_array, "cosine"), (lambda X: cdist(X, X), "precomputed")]
)
def test_equal_rows_count_as_one(form, metric):
    (X, blobs), random = four_blobs(), np.random.default_rng(0)
    rows = np.r_[np.arange(400), random.permutation(np.arange(400).repeat(4)), np.full(300, blobs.argmax())]
    once, model = (GraphClustering(metric=metric).fit(form(each)) for each in (X, X[rows]))
    assert same_clusters(model.labels_, blobs[rows]) and model.objective_ == once.objective_
    assert np.bincount(model.labels_).tolist() == model.result_.sizes.tolist() == [800, 500, 500, 500]
    assert np.array_equal(model.probabilities_, once.probabilities_[rows])
    assert np.array_equal(model.predict(form(X[rows])), model.labels_)
    for result in (model.result_, pickle.loads(pickle.dumps(model)).result_):
        assert result.compare(blobs[rows]).ari == 1 and faults(model.affinity_matrix_, result.labels) == []
        assert (result.evidence, result.cautions()) == (once.result_.evidence, once.result_.cautions())
        assert gpuasm.quality(model.affinity_matrix_, result) == pytest.approx(model.quality_)
    again = GraphClustering(model.objective_, affinity="precomputed").fit(model.affinity_matrix_)
    assert np.array_equal(again.labels_, model.labels_)


def test_equal_rows_need_not_be_stored_alike():
    stored = sp.csr_array(([1.0, 2, 2, 1, 0, 1, 1, 1], [0, 1, 1, 0, 2, 0, 1, 1], [0, 2, 5, 8]))
    for X in (stored, np.array([[0.0, 1], [-0.0, 1], [0.0, 1]])):
        assert distinct_rows(X, False)[1].tolist() == [0, 0, 0]
    assert stored.nnz == 8


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
def test_every_sparse_format(form, metric):
    X = four_blobs()[0][:80]
    X = sp.csr_matrix(cdist(X, X) if metric == "precomputed" else X).asformat(form)
    model = GraphClustering(metric=metric).fit(X)
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), model.labels_)


def test_size_limits_count_every_row():
    X = np.random.default_rng(0).normal(size=(200, 2)).repeat(3, axis=0)
    assert 20 < np.bincount(GraphClustering(max_size=30).fit_predict(X)).max() <= 30


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_the_caller_may_reuse_the_buffer(form):
    X = four_blobs()[0]
    model = GraphClustering().fit(buffer := form(X))
    buffer *= 0
    assert np.array_equal(model.predict(X), model.labels_)


@STRICT
@pytest.mark.parametrize(("shape", "copies"), [((2000, 20), 1), ((1000, 50), 3)])
def test_noise_warns(shape, copies):
    with pytest.warns(UserWarning) as caught:
        model = GraphClustering().fit(np.random.default_rng(0).normal(size=shape).repeat(copies, axis=0))
    assert [str(each.message) for each in caught] == [" ".join(model.result_.cautions())]
    assert caught[0].filename == __file__


@STRICT
def test_clear_clusters_do_not_warn():
    assert GraphClustering().fit(four_blobs()[0]).n_clusters_ == 4
    assert GraphClustering(n_clusters=1).fit(four_blobs()[0]).n_clusters_ == 1


def test_probabilities_and_exemplars():
    X = make_blobs(400, centers=[[0, 0], [3, 0]], random_state=0)[0]
    model = GraphClustering(n_clusters=2).fit(X)
    links = model.affinity_matrix_.toarray()
    inside = (links * np.equal.outer(model.labels_, model.labels_)).sum(axis=1)
    np.testing.assert_allclose(model.probabilities_, inside / links.sum(axis=1))
    assert model.probabilities_.min() < 0.8 and len(model.exemplars_) == 2
    for rows, central in zip(model.exemplars_, model.result_.describe().central, strict=True):
        assert np.array_equal(rows, X[sorted(central)])
    assert not hasattr(GraphClustering(), "exemplars_")
    assert not hasattr(GraphClustering(affinity="precomputed").fit(links), "exemplars_")


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize(("n_features", "n_noise"), [(5, 8), (10, 60), (50, 60)])
def test_outliers(n_features, n_noise, metric):
    X, blobs = with_noise(n_features, n_noise)
    new = np.vstack([X[:400] + 0.05, np.full(n_features, 1e3)])
    X, new = (cdist(X, X), cdist(new, X)) if metric == "precomputed" else (X, new)
    assert GraphClustering(metric=metric).fit(X).predict(new).min() == 0
    model = GraphClustering(metric=metric, outliers=True, n_clusters=4).fit(X)
    is_out = model.labels_ == -1
    assert is_out[400:].mean() > 0.85 and is_out[:400].mean() < 0.04
    assert same_clusters(model.labels_[:400][~is_out[:400]], blobs[~is_out[:400]])
    assert set(model.labels_) == {-1, 0, 1, 2, 3} and model.result_.n_clusters == 4 + is_out.sum()
    assert np.array_equal(model.probabilities_ == 0, is_out) and np.array_equal(model.predict(X), model.labels_)
    found, shares = model.predict(new), model.predict_proba(new)
    assert found[-1] == -1 and shares[-1].sum() < 0.01 and np.mean(found[:-1] == model.labels_[:400]) > 0.99
    assert np.array_equal(shares.argmax(axis=1)[found >= 0], found[found >= 0]) and shares.shape == (401, 4)
    np.testing.assert_allclose(shares[found >= 0].sum(axis=1), 1)


def test_a_sparse_cluster_and_the_surroundings_of_a_knot_are_no_outliers():
    X = make_blobs(600, 10, centers=3, cluster_std=[0.02, 0.3, 2], random_state=0)[0]
    assert np.mean(GraphClustering(outliers=True).fit_predict(X) == -1) < 0.02
    X = four_blobs()[0]
    knot = X[0] + 1e-7 * np.random.default_rng(0).normal(size=(15, 8))
    assert np.mean(GraphClustering(outliers=True).fit_predict(np.vstack([X, knot])) == -1) < 0.02


def test_a_row_without_affinities_is_an_outlier():
    matrix = sp.block_diag([np.ones((1, 1)), ring_of_cliques(3), np.zeros((1, 1))])
    model = GraphClustering(gpuasm.Modularity(), affinity="precomputed", outliers=True)
    assert model.fit_predict(matrix).tolist() == [-1, *np.repeat(range(3), 5), -1] == model.predict(matrix).tolist()
    assert model.fit_predict(np.zeros((2, 2))).tolist() == [-1, -1] == model.predict(np.eye(2)).tolist()


@pytest.mark.parametrize("X", [np.ones((1, 2)), np.ones((9, 2)), np.eye(2)], ids=["one", "equal", "two"])
def test_too_few_rows_for_outliers(X):
    model = GraphClustering(gpuasm.Modularity(), outliers=True).fit(X)
    assert model.labels_.tolist() == model.predict(X).tolist() == [0] * len(X)


def test_the_gpu_gives_the_same(cuda):
    X = with_noise(5, 8)[0][np.r_[:100, 50:100, 400:408]]
    on_gpu, on_cpu = (GraphClustering(outliers=True, backend=name).fit(X) for name in (cuda, "cpu"))
    assert on_gpu.result_.backend == cuda and np.array_equal(on_gpu.labels_, on_cpu.labels_)
    assert np.array_equal(on_gpu.probabilities_, on_cpu.probabilities_)
    assert np.array_equal(on_gpu.predict_proba(X + 1), on_cpu.predict_proba(X + 1))
    assert np.array_equal(np.vstack(on_gpu.exemplars_), np.vstack(on_cpu.exemplars_))


def test_size_limits_reach_the_search():
    X = np.random.default_rng(0).normal(size=(300, 2))
    assert np.bincount(GraphClustering(max_size=12).fit_predict(X)).max() <= 12
    assert np.bincount(GraphClustering(min_size=50).fit_predict(X)).min() >= 50


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"affinity": "rbf"}, "affinity must be"),
        ({"affinity": "precomputed"}, "not symmetric.*symmetrize"),
        ({"outliers": "yes"}, "outliers"),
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
