"""Scores against scikit-learn's, and the best matches."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import gpuasm

PAIRS = [("a", "b"), ("b", "c"), ("c", "d"), ("x", "y")]


def with_labels(labels):
    """A result whose clusters are these."""
    _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    graph = gpuasm.Graph.from_edges(np.arange(len(labels)), firsts[codes], n_nodes=len(labels))
    return gpuasm.cluster(graph, gpuasm.ConnectedComponents())


def assert_scores(first, second):
    found = with_labels(first).compare(second)
    assert found.ari == pytest.approx(adjusted_rand_score(first, second), abs=1e-12)
    assert found.ami == pytest.approx(adjusted_mutual_info_score(first, second), abs=1e-8)


@pytest.mark.parametrize("seed", range(30))
def test_scores_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    n_nodes = int(random.choice([5, 40, 600, 5000]))
    first, other = (random.integers(1, 300) * random.random(n_nodes) ** random.choice([1, 4, 40]) for _ in range(2))
    assert_scores(first.astype(int), np.where(random.random(n_nodes) < random.random(), first, other).astype(int) - 1)


@pytest.mark.parametrize("first", [[0] * 6, range(6), [0, 0, 0, 1, 1, 1]])
@pytest.mark.parametrize("second", [[0] * 6, range(6), [0, 0, 0, 0, 0, 1]])
def test_one_cluster_and_single_nodes(first, second):
    assert_scores(list(first), list(second))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint64, float, str])
def test_labels_of_any_type(dtype):
    labels = np.array([1, 1, 1, 0, 0]).astype(dtype)
    assert with_labels([0, 0, 0, 1, 1]).compare(labels).table.match.tolist() == [labels[0], labels[-1]]


def test_matches_go_by_name():
    result = gpuasm.cluster(PAIRS, gpuasm.ConnectedComponents())
    known = {"y": "new", "x": "new", "d": "new", "c": "old", "b": "old", "a": "old", "stranger": "other"}
    for labels in (known, pd.Series(known), ["old"] * 3 + ["new"] * 3):
        assert result.compare(labels).table.to_dict("index") == {
            0: {"size": 4, "match": "old", "shared": 3, "jaccard": 3 / 4},
            1: {"size": 2, "match": "new", "shared": 2, "jaccard": 2 / 3},
        }


def test_another_result_with_its_nodes_in_another_order():
    import networkx as nx

    first, second = (gpuasm.cluster(each, gpuasm.ConnectedComponents()) for each in (PAIRS, nx.Graph(PAIRS[::-1])))
    assert first.nodes.tolist() != second.nodes.tolist()
    assert repr(first.compare(second)) == "<Comparison of 6 nodes: ARI 1.000, AMI 1.000>"


def test_nodes_without_a_label_are_named_and_left_out():
    result = gpuasm.cluster(PAIRS, gpuasm.ConnectedComponents())
    with pytest.warns(UserWarning, match="2 nodes: 'x', 'y'"):
        found = result.compare({"a": 1, "b": 1, "c": 1, "d": 2, "x": None})
    assert (found.n_nodes, found.table.index.tolist(), found.table.match[0]) == (4, [0], 1)
    with pytest.raises(ValueError, match="none of the graph's nodes"):
        result.compare(dict.fromkeys("ABCDEF", 0))
    with pytest.raises(ValueError, match="no node has a label"):
        result.compare([None] * 6)
