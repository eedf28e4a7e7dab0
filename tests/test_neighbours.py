"""The searches for many rows, against distances that SciPy works out pair by pair."""

import pickle
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

pytest.importorskip("sklearn", "1.7")
pytest.importorskip("faiss")
from sklearn.metrics import adjusted_rand_score

from gpuasm import neighbours
from gpuasm.neighbours import Neighbours, inverted_file, scan
from gpuasm.sklearn import GraphClustering

ROWS, COUNT = 2500, 10


@pytest.fixture(autouse=True)
def few_rows_are_many(monkeypatch):
    monkeypatch.setattr(neighbours, "MANY_ROWS", 1000)
    monkeypatch.setattr(inverted_file, "BATCH", 700)
    monkeypatch.setattr(scan, "BLOCK", 700 * ROWS)


def blobs(n_rows=ROWS, seed=0):
    groups = np.arange(n_rows) % 6
    centres = 2 * np.random.default_rng(0).normal(size=(6, 20))
    return centres[groups] + np.random.default_rng(seed + 1).normal(size=(n_rows, 20)), groups


def recall_of(links, X, metric="euclidean"):
    """On every fifth row. A neighbour counts if it is as near as the last true one."""
    found, rows = links.indices.reshape(len(X), COUNT), np.arange(0, len(X), 5)
    assert (np.diff(np.sort(found)) > 0).all() and found.min() >= 0 and (found != np.arange(len(X))[:, None]).all()
    distances = np.nan_to_num(cdist(X[rows], X, metric), nan=1)
    distances[np.arange(len(rows)), rows] = np.inf
    last = np.partition(distances, COUNT - 1)[:, COUNT - 1 : COUNT]
    return (np.take_along_axis(distances, found[rows], axis=1) <= last * (1 + 1e-6)).mean()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("asked", "least", "most"), [(0.8, 0.76, 0.86), (None, 0.93, 0.98), (0.995, 0.985, 1), (1, 1, 1)]
)
def test_the_recall_is_what_was_asked_and_what_is_reported(metric, asked, least, most):
    X = blobs()[0]
    search = Neighbours(X, COUNT, metric, asked)
    links = search.of_samples()
    assert least <= (recall := recall_of(links, X, metric)) <= most
    assert search.recall == pytest.approx(recall, abs=0.03)
    assert links.data[:COUNT] == pytest.approx(cdist(X[:1], X[links.indices[:COUNT]], metric)[0], rel=1e-4)


def curve(X):
    angles = np.random.default_rng(0).random((len(X), 1)) ** 3
    return np.hstack([np.sin(angles * np.arange(1, 4)), np.cos(angles * np.arange(1, 4))])


AWKWARD = {
    "far from the origin": lambda X: X + 1e6,
    "tiny": lambda X: X * 1e-100,
    "huge": lambda X: (X * 1e30).astype(np.float32),
    "one wild row": lambda X: np.vstack([X[:-1], np.full(20, 1e37)]).astype(np.float32),
    "tight groups far apart": lambda X: X + 1e4 * (np.arange(len(X)) % 3)[:, None],
    "one small tight group": lambda X: np.vstack([X[:-25], 50 + 1e-3 * X[-25:]]),
    "a curve": curve,
    "copies": lambda X: X[np.arange(len(X)) % 70],
    "mostly one row": lambda X: X * (np.arange(len(X)) % 3 == 0)[:, None],
    "all one row": np.ones_like,
    "by columns": np.asfortranarray,
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_features(name, capfd):
    X = AWKWARD[name](blobs()[0])
    assert recall_of(Neighbours(X, COUNT).of_samples(), X) > 0.92
    assert capfd.readouterr() == ("", "")


def test_neighbours_that_rounding_would_choose_are_exact():
    X = AWKWARD["one small tight group"](blobs()[0])
    found = Neighbours(X, COUNT).of_samples().indices.reshape(-1, COUNT)
    assert np.array_equal(found[-25:], cdist(X[-25:], X).argsort()[:, 1 : COUNT + 1])


def test_a_row_of_zeros_is_near_no_direction():
    X = np.random.default_rng(0).normal(size=(ROWS, 60))
    X[1] = 0
    links = Neighbours(X, COUNT, "cosine", 0.99).of_samples()
    assert 1 not in links.indices and links.data[COUNT : 2 * COUNT] == pytest.approx(1, abs=1e-5)


def test_a_seed_gives_the_same_on_any_number_of_threads():
    X = blobs()[0]
    one, two, other = (
        Neighbours(X, COUNT, seed=seed, n_jobs=jobs).of_samples() for seed, jobs in [(-3, 1), (-3, 2), (4, 2)]
    )
    assert np.array_equal(one.indices, two.indices) and np.array_equal(one.data, two.data)
    assert not np.array_equal(one.indices, other.indices)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_search_on_the_gpu_is_exact(cuda, metric):
    (X, _), (new, _) = blobs(ROWS + 7), blobs(50, seed=1)
    search = Neighbours(X, COUNT, metric, backend=cuda)
    assert isinstance(search.index, scan.Scan)
    assert recall_of(search.of_samples(), X, metric) == search.recall == 1
    assert search.of(new).data == pytest.approx(np.sort(cdist(new, X, metric))[:, :COUNT].ravel(), rel=1e-4)


def test_the_estimator_clusters_predicts_and_pickles():
    (X, groups), (new, new_groups) = blobs(), blobs(300, seed=1)
    model = GraphClustering(random_state=None).fit(X)
    assert 0.95 <= model.recall_ < 1
    predicted = model.predict(new)
    assert adjusted_rand_score([*groups, *new_groups], [*model.labels_, *predicted]) > 0.99
    assert np.array_equal(model.predict(X), model.labels_)
    assert np.array_equal(model.predict(sp.csr_array(new[:1])), predicted[:1])
    saved = pickle.dumps(model)
    assert b"gpuasm.neighbours" not in saved
    between = (new[1:] + new[:-1]) / 2
    assert np.array_equal(pickle.loads(saved).predict(between), model.predict(between))


def test_equal_rows_get_equal_labels():
    X, groups = blobs()
    labels = GraphClustering().fit_predict(np.tile(X, (5, 1))).reshape(5, -1)
    assert (labels == labels[0]).all() and adjusted_rand_score(groups, labels[0]) > 0.99


def test_noise_limits_the_work_and_warns(monkeypatch):
    monkeypatch.setattr(inverted_file, "MOST_BUCKETS", 6)
    X = np.random.default_rng(0).normal(size=(ROWS, 60))
    with pytest.warns(UserWarning, match="pass recall=0.95"):
        assert GraphClustering().fit(X).recall_ < 0.6
    assert recall_of(Neighbours(X, COUNT, recall=0.95).of_samples(), X) > 0.93


def test_without_faiss_the_search_is_exact_and_says_why(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    monkeypatch.delitem(sys.modules, inverted_file.__name__)
    X = blobs()[0]
    with pytest.warns(UserWarning, match="pip install faiss-cpu"):
        assert recall_of(Neighbours(X, COUNT).of_samples(), X) == 1
