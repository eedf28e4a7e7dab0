"""How near the search comes to the best, under objectives and on graphs where local moving gets stuck."""

from random import Random

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import from_pairs, groups, planted, ring_of_cliques, same_clusters
from scipy.sparse.csgraph import connected_components

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm import Modularity, NormalizedCut
from gpuasm.search import local_optimum, path, warm_start
from gpuasm.search.leiden import Search


@gpuasm.objective
def density(within, volume, size):
    return (2 * within - volume) / size


def search_on(matrix, objective, backend="cpu"):
    graph = gpuasm.Graph(matrix, backend)
    return Search(graph.backend, graph.storage.encoded, objective.resolved(graph.volume), 0)


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize("scale", [0, 50, 500, 3000, 20_000, 10**6])
def test_cliques_are_not_split(scale, effort):
    labels = gpuasm.cluster(ring_of_cliques(4, 100), ASM(scale, 2), effort=effort).labels
    assert same_clusters(labels, np.arange(400) // 100)


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize("objective", [ASM(0, 2), ASM(10, 2), NormalizedCut(0.5), Modularity(0.4), density], ids=str)
@pytest.mark.parametrize(("count", "hubs"), [(4, False), (20, True), (100, False)])
def test_planted_groups_are_reached(count, hubs, objective, effort):
    graph = gpuasm.Graph(groups(4000, count, 32_000, 0.3, hubs))
    planted_score = gpuasm.quality(graph, np.arange(4000) // (4000 // count), objective)
    assert gpuasm.cluster(graph, objective, effort=effort).quality >= 0.99 * planted_score


@pytest.mark.parametrize("seed", range(6))
def test_no_objective_is_beaten_by_the_clusters_of_another(seed):
    random = np.random.default_rng(seed)
    shape = {"degree": int(random.integers(6, 30)), "block": int(random.choice([10, 40, 150]))}
    graph = gpuasm.Graph(planted(600, **shape, mixing=random.uniform(0.05, 0.35), weights="whole", seed=seed))
    volume = graph.matrix.sum()
    objectives = [ASM(share * volume, gamma) for share in (0, 0.003, 0.05, 1, 4) for gamma in (2, 4)]
    objectives += [Modularity(0.5), Modularity(), Modularity(3), gpuasm.FixedScaleModularity(volume / 10)]
    objectives += [NormalizedCut(0.2), NormalizedCut(0.5), gpuasm.CPM(0.05), gpuasm.CPM(1), gpuasm.UnnormalizedCut()]
    results = [gpuasm.cluster(graph, objective, seed=seed) for objective in objectives]
    for result in results:
        rival = max(gpuasm.quality(graph, other, result.objective) for other in results)
        # Where an objective divides a random block, its seeds differ by up to 4%. A trap would catch both.
        best = max(result.quality, gpuasm.cluster(graph, result.objective, seed=seed + 6).quality)
        assert rival <= best + 0.02 * abs(best), result.objective


@pytest.mark.parametrize(
    ("objective", "resolution", "needs_warm_start"),
    [(Modularity(), 1, False), (Modularity(9), 9, False), (Modularity(0.25), 1, True)],
    ids=str,
)
def test_an_objective_acts_like_its_own_resolution(objective, resolution, needs_warm_start):
    span = warm_start.resolutions_of(search_on(planted(2000), objective))
    assert span == pytest.approx((resolution, resolution, needs_warm_start))


def test_each_step_of_the_path_holds_the_totals_of_its_labels(monkeypatch):
    monkeypatch.setattr(path, "TINY", 0)
    matrix = sp.block_diag([planted(3000, loops=True), sp.eye_array(3), ring_of_cliques(1), sp.csr_array((2, 2))])
    search, bases = search_on(matrix, Modularity()), set()
    for step in path.resolution_path(search, search.start(), 256, 3):
        np.testing.assert_array_equal(step.totals, search.totals(step.labels)[1])
        bases.add(len(step.rows))
    assert len(bases) > 2 and len(step.totals) == connected_components(matrix)[0]


@pytest.mark.parametrize("shape", [(3000, 15_000), (2000, 60_000), "hubs"], ids=str)
def test_random_graphs_score_as_in_igraph_and_rise_with_effort(shape):
    igraph = pytest.importorskip("igraph")
    if shape == "hubs":
        matrix = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(3000, 10, seed=0), dtype=float)
    else:
        matrix = groups(shape[0], 1, shape[1], 1)
    igraph.set_random_number_generator(Random(0))
    peer = igraph.Graph(matrix.shape[0], np.transpose(sp.triu(matrix).nonzero()))
    theirs = np.mean([peer.community_leiden("modularity", n_iterations=2).modularity for _ in range(4)])
    fast, balanced = (
        np.mean([gpuasm.cluster(matrix, Modularity(), effort=effort, seed=seed).quality for seed in range(4)])
        for effort in ("fast", "balanced")
    )
    assert balanced >= max(fast, theirs - 0.002)


def one_step_away(matrix, labels):
    """Every clustering that one move or one merge makes, if its clusters are connected."""
    rows, columns = matrix.nonzero()
    changed = [np.where(labels == labels[a], labels[b], labels) for a, b in zip(rows, columns, strict=True)]
    for node, target in {*zip(rows, labels[columns], strict=True), *((node, labels.max() + 1) for node in rows)}:
        changed.append(np.where(np.arange(len(labels)) == node, target, labels))
    for other in np.unique(changed, axis=0):
        inside = other[rows] == other[columns]
        kept = sp.coo_array((np.ones(inside.sum()), (rows[inside], columns[inside])), shape=matrix.shape)
        if connected_components(kept)[0] == len(set(other)):
            yield other


def assert_no_step_gains(matrix, labels, objective):
    graph = gpuasm.Graph(matrix)
    score = gpuasm.quality(graph, labels, objective)
    scores = [gpuasm.quality(graph, other, objective) for other in one_step_away(matrix, labels)]
    assert len(scores) > 5 and max(scores) <= score + 1e-9


@pytest.mark.parametrize("objective", [ASM(0, 2), ASM(20, 2), Modularity(), gpuasm.CPM(0.3), density], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_finishing_leaves_no_move_or_merge_from_any_start(objective, seed, monkeypatch):
    monkeypatch.setattr(local_optimum, "ENTRIES_AT_A_TIME", 40)
    matrix = planted(50, degree=3 + seed, block=10, weights="whole", seed=seed, loops=seed % 2)
    search = search_on(matrix, objective)
    start = search.pieces(np.random.default_rng(seed).integers(0, 1 + seed, 50).astype(np.int32))
    labels = local_optimum.local_optimum(search, start)
    np.testing.assert_array_equal(search.pieces(labels), labels)
    assert search.score(labels) >= search.score(start)
    assert_no_step_gains(matrix, labels, objective)


def test_best_leaves_no_move_or_merge():
    matrix = planted(40, degree=4, block=8, weights="whole", loops=True)
    assert_no_step_gains(matrix, gpuasm.cluster(matrix, ASM(0, 2), effort="best").labels, ASM(0, 2))


def test_a_few_clusters_are_made_of_whole_groups_and_scored_as_given():
    result = gpuasm.cluster(groups(10_000, 200, 100_000, 0.1), Modularity(), n_clusters=8)
    assert result.objective == Modularity()
    assert result.quality > 0.9 + 0.1 / 8 - 1 / 8 - 0.03  # eight equal clusters of whole groups, less the repeats
    assert result.sizes[0] < 2500


@pytest.mark.parametrize("seed", range(4))
def test_a_start_with_few_clusters_is_never_worsened_under_the_objective_as_given(seed):
    matrix = planted(600, seed=seed)
    start = gpuasm.cluster(matrix, Modularity(), n_clusters=3, seed=9)
    again = gpuasm.cluster(matrix, Modularity(), n_clusters=3, effort="fast", initial=start, seed=seed)
    assert again.objective == Modularity() and again.quality >= start.quality - 1e-12


@pytest.mark.parametrize(
    ("matrix", "least", "most", "score"),
    [
        (nx.to_scipy_sparse_array(nx.grid_2d_graph(60, 60), dtype=float), 90, 110, 0.86),  # squares score 0.887
        (nx.to_scipy_sparse_array(nx.grid_2d_graph(30, 30), dtype=float), 25, 25, 0.72),  # and here 0.800
        (from_pairs(2500, np.arange(2499), np.arange(1, 2500)), 50, 60, 0.958),
    ],
    ids=["grid", "exact", "path"],
)
def test_tight_sizes_on_grids_and_paths(matrix, least, most, score):
    result = gpuasm.cluster(matrix, Modularity(), min_size=least, max_size=most)
    assert least <= result.sizes.min() <= result.sizes.max() <= most
    assert result.quality > score


def test_a_consensus_is_no_worse_than_its_mean_run():
    result = gpuasm.consensus(nx.barabasi_albert_graph(2000, 3, seed=0), Modularity(), seeds=6)
    assert result.quality >= np.mean([run.quality for run in result.runs]) > 0.39
    assert result.confidence.mean() < 0.5
