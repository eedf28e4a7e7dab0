"""Scores against exact values and against the peers."""

from fractions import Fraction as F

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import from_notation, from_pairs, planted

import gpuasm
from gpuasm import CPM, ConnectedComponents, FixedScaleModularity, Modularity, NormalizedCut, UnnormalizedCut
from gpuasm import AdaptiveScaleModularity as ASM


def score(graph, clustering, objective):
    nodes = sorted(clustering.replace("|", ""))
    labels = [next(part for part in clustering.split("|") if node in part) for node in nodes]
    return gpuasm.quality(from_notation(graph, nodes), labels, objective)


@pytest.mark.parametrize(
    ("graph", "clustering", "objective", "expected"),
    [
        ("ab=1 cd=1", "a|b|cd", Modularity(), F(1, 8)),
        ("ab=0.1 cd=1", "a|b|cd", Modularity(), F(19, 242)),
        ("ab=1 cd=10", "a|b|cd", Modularity(), F(19, 242)),
        ("ab=1 cd=1", "a|b|cd", ASM(0, 2), F(-1, 4)),
        ("ab=0.1 cd=1", "a|b|cd", ASM(0, 2), F(-1, 4)),
        ("ab=1 cd=10", "a|b|cd", ASM(0, 2), F(-1, 4)),
        ("aa=2 bb=2 ab=1", "a|b", Modularity(), F(1, 6)),
        ("aa=2 bb=2 ab=1", "ab", Modularity(), 0),
        ("aa=2 bb=2 ab=1 cc=4", "a|b|c", Modularity(), F(23, 50)),
        ("aa=2 bb=2 ab=1 cc=4", "ab|c", Modularity(), F(12, 25)),
        ("aa=1", "a", FixedScaleModularity(1), 0),
        ("aa=2", "a", FixedScaleModularity(1), -2),
        ("aa=1", "a", ASM(1, 1), F(1, 4)),
        ("aa=2", "a", ASM(1, 1), F(2, 9)),
        ("aa=10", "a", ASM(1, 1.9), F(1, 4)),
        ("aa=20", "a", ASM(1, 1.9), F(380, 1521)),
        ("aa=4 bb=4 ab=1", "a|b", ASM(1, 2), F(38, 121)),
        ("aa=4 bb=4 ab=1", "ab", ASM(1, 2), F(110, 441)),
        ("aa=.04 bb=.04 ab=.01", "a|b", ASM(1, 2), F(83, 1210)),
        ("aa=.04 bb=.04 ab=.01", "ab", ASM(1, 2), F(11, 144)),
        ("aa=1 bb=1", "a|b", ASM(), F(3, 8)),
        ("aa=2 bb=1", "a|b", ASM(), F(446, 1225)),
        ("ab=1e-9", "ab", ConnectedComponents(), 1),
        ("ab=0", "ab", ConnectedComponents(), 0),
        ("ab=1 cd=1", "ac|bd", ConnectedComponents(), 0),
        ("aa=1 ab=1 bc=1", "a|bc", Modularity(), F(2, 25)),
        ("ab=1 ac=1 ad=1 be=1 bb=8 cc=8 dd=8 ee=100", "ae|b|c|d", ASM(0, 2), F(1801, 2340)),
        ("ab=1 bc=3", "ab|c", NormalizedCut(1), F(2, 5) - 2),
        ("ab=1 bc=3", "a|bc", UnnormalizedCut(), 6),
        # A cluster of zero volume scores 0 only where its formula would divide by zero.
        ("ab=1", "ab|c", NormalizedCut(0.25), F(3, 4)),
        ("ab=1", "ab|c", ASM(0, 2), F(1, 4)),
        ("ab=1", "ab|c", CPM(0.25), F(3, 4)),
        ("ab=0", "a|b", Modularity(), 0),
        ("ab=0", "a|b", ASM(), 0),
    ],
)
def test_exact_values(graph, clustering, objective, expected):
    assert score(graph, clustering, objective) == pytest.approx(float(expected), rel=1e-13, abs=1e-15)


def test_a_loop_edge_counts_twice():
    assert gpuasm.quality(nx.Graph([(0, 0), (0, 1), (1, 2)]), [0, 1, 1], Modularity()) == pytest.approx(1 / 6)


KARATE = nx.to_scipy_sparse_array(nx.karate_club_graph(), weight=None)


@pytest.mark.parametrize(
    ("objective", "of_the_clubs", "best_known"),
    [
        (Modularity(), 0.358235, 0.419790),
        (ASM(156, 2), 0.304322, 0.343835),
        (ASM(10, 2), 0.365475, 0.497155),
        (ASM(0, 2), 0.358765, 0.447994),
        (CPM(0.1), 76.2, 82.8),
    ],
    ids=repr,
)
def test_karate(objective, of_the_clubs, best_known):
    clubs = [club for _, club in nx.karate_club_graph().nodes(data="club")]
    assert gpuasm.quality(KARATE, clubs, objective) == pytest.approx(of_the_clubs, abs=5e-7)
    assert gpuasm.cluster(KARATE, objective, effort="best").quality == pytest.approx(best_known, abs=5e-7)


@pytest.mark.parametrize("resolution", [0.5, 1, 2])
def test_modularity_agrees_with_networkx(resolution):
    matrix, labels = planted(300, weights="float64"), np.arange(300) // 17
    parts = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
    expected = nx.community.modularity(nx.from_scipy_sparse_array(matrix), parts, resolution=resolution)
    assert gpuasm.quality(matrix, labels, Modularity(resolution)) == pytest.approx(expected, rel=1e-12)


def test_light_clusters_keep_their_precision():
    """Fixed point would round these weights to one unit each; the score uses the user's own."""
    light = planted(40, weights="float64")
    matrix, labels = sp.block_diag([planted(40), light * 1e-30]), np.arange(80) // 20
    expected = sum(gpuasm.quality(part, labels[:40], ASM(0, 2)) for part in (planted(40), light))
    assert gpuasm.quality(matrix, labels, ASM(0, 2)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        ["x", "x", "y", "y"],
        [10**30, 10**30, -1, -1],
        np.array([-7, -7, 2**60, 2**60]),
        [(1, 2), (1, 2), "", ""],
        np.array([0.5, 0.5, 1.5, 1.5]),
        np.array([True, True, False, False]),
        [1, 1, "1", "1"],
        {3: "b", 2: "b", 1: "a", 0: "a"},
    ],
    ids=repr,
)
def test_labels_of_any_hashable_type(labels):
    assert gpuasm.quality(from_pairs(4, [0, 1, 2], [1, 2, 3]), labels, Modularity()) == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        ([0, 1], ValueError, "each of the 4 nodes, but has 2"),
        (np.zeros((4, 1), int), ValueError, r"shape \(4, 1\)"),
        ([[0], [0], [1], [1]], TypeError, "hashable"),
        ([0, 0, 1, float("nan")], ValueError, "no label for node 3"),
        ({0: 0, 1: 0, 2: 1}, ValueError, "no label for node 3"),
        (7, TypeError, "sequence of labels"),
    ],
)
def test_bad_labels(labels, error, message):
    with pytest.raises(error, match=message):
        gpuasm.quality(from_pairs(4, [0, 1, 2], [1, 2, 3]), labels)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Modularity(float("nan")), ValueError, "resolution"),
        (lambda: Modularity(-1), ValueError, "resolution"),
        (lambda: Modularity("1"), TypeError, "resolution"),
        (lambda: CPM(), TypeError, "resolution"),
        (lambda: ASM(0, 0), ValueError, "both be 0"),
        (lambda: ASM("edges"), TypeError, "volume"),
        (lambda: ASM(1, float("inf")), ValueError, "gamma"),
        (lambda: FixedScaleModularity(0), ValueError, "above 0"),
        (lambda: NormalizedCut(-1), ValueError, "penalty"),
    ],
)
def test_bad_parameters(make, error, message):
    with pytest.raises(error, match=message):
        make()
