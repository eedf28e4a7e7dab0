"""What `cluster` and `label_propagation` promise, and the cases that break other libraries."""

import csv

import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import every_degree, from_notation, from_pairs, planted, ring_of_cliques, shared_file
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm import Modularity

OBJECTIVES = [
    ASM(),
    ASM(0, 2),
    Modularity(),
    gpuasm.FixedScaleModularity(200),
    gpuasm.NormalizedCut(0.3),
    gpuasm.UnnormalizedCut(),
    gpuasm.CPM(0.2),
    gpuasm.ConnectedComponents(),
]


def assert_well_formed(matrix, result):
    labels = result.labels
    assert isinstance(labels, np.ndarray)
    np.testing.assert_array_equal(np.bincount(labels), result.sizes)
    ranks = list(zip(-result.sizes, np.unique(labels, return_index=True)[1], strict=True))
    assert ranks == sorted(ranks)
    entries = matrix.tocoo()
    inside = labels[entries.row] == labels[entries.col]
    kept = sp.coo_array((entries.data[inside], (entries.row[inside], entries.col[inside])), shape=matrix.shape)
    assert connected_components(kept)[0] == result.n_clusters
    assert result.quality == pytest.approx(gpuasm.quality(matrix, labels, result.objective), rel=1e-12)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_results_are_ranked_connected_and_scored(objective, effort):
    for seed in range(8):
        matrix = planted(200, degree=2 + seed, mixing=0.1 * seed, weights="whole", seed=seed, loops=seed % 2)
        before = matrix.copy()
        assert_well_formed(matrix, gpuasm.cluster(matrix, objective, effort=effort, seed=seed))
        assert (matrix != before).nnz == 0


@pytest.mark.parametrize("objective", OBJECTIVES[:-1], ids=repr)
def test_never_below_a_connected_start(objective):
    for seed in range(4):
        graph = gpuasm.Graph(planted(60, block=6, mixing=0.6, weights="whole", seed=seed))
        start = gpuasm.cluster(graph, objective, effort="best" if seed == 0 else "balanced", seed=seed)
        again = gpuasm.cluster(graph, objective, effort="fast", seed=99, initial=start.labels)
        assert again.quality >= start.quality - 1e-12


@pytest.mark.parametrize(
    "initial",
    [np.arange(200) % 7 * 10**15, -np.arange(200), [f"c{i % 5}" for i in range(200)], np.zeros(200, int)],
    ids=["huge and disconnected", "negative", "text", "all together"],
)
def test_any_initial_labels_lead_to_a_good_result(initial):
    matrix = planted(200, mixing=0.1)
    result = gpuasm.cluster(matrix, initial=initial)
    assert_well_formed(matrix, result)
    assert result.quality > 0.97 * gpuasm.cluster(matrix).quality


def test_a_disconnected_optimum_gives_way_to_the_best_connected_one():
    matrix = from_notation("ab=1 ac=1 ad=1 be=1 bb=8 cc=8 dd=8 ee=100")
    assert gpuasm.cluster(matrix, ASM(0, 2), effort="best").quality == pytest.approx(9082 / 11817)


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize("gamma", [2, 4])
def test_scale_zero_has_no_resolution_limit(effort, gamma):
    ring = ring_of_cliques(1000)
    np.testing.assert_array_equal(gpuasm.cluster(ring, ASM(0, gamma), effort=effort).labels, np.arange(5000) // 5)
    assert gpuasm.cluster(ring, Modularity(), effort=effort).n_clusters < 200


def test_scale_zero_reaches_the_planted_score_on_a_noisy_graph():
    matrix, objective = planted(4000, degree=20, block=50, mixing=0.45), ASM(0, 4)
    assert gpuasm.cluster(matrix, objective).quality >= 0.99 * gpuasm.quality(matrix, np.arange(4000) // 50, objective)


@pytest.mark.parametrize("seed", range(4))
def test_rings_whose_weights_differ_a_billionfold(seed):
    ring = ring_of_cliques(50)
    labels = gpuasm.cluster(sp.block_diag([ring, ring * 1e-9]), ASM(0, 2), seed=seed).labels
    np.testing.assert_array_equal(labels, np.arange(500) // 5)


@pytest.mark.parametrize("objective", [ASM(), ASM(0, 4), Modularity()], ids=repr)
@pytest.mark.parametrize("factor", [1e-50, 1e50])
def test_the_scale_of_the_weights_does_not_matter(objective, factor):
    matrix = planted(200, degree=24, mixing=0.05, weights="whole")
    planted_score = gpuasm.quality(matrix, np.arange(200) // 20, objective)
    assert planted_score - 1e-12 <= gpuasm.cluster(matrix * factor, objective).quality <= 1.002 * planted_score


def test_weights_alone_can_decide():
    groups = np.arange(40) // 10
    matrix = np.where(groups[:, None] == groups, 1.0, 0.01) - np.eye(40)
    result = gpuasm.cluster(matrix, Modularity())
    np.testing.assert_array_equal(result.labels, groups)
    assert result.quality == pytest.approx(9 / 9.3 - 1 / 4)


def test_tied_and_nearly_tied_weights_end():
    matrix = planted(2000, degree=6, mixing=1)
    noise = sp.triu(matrix).tocoo()
    nearly = from_pairs(2000, noise.row, noise.col, (0.1 + noise.row % 3 * 1e-8).astype(np.float32))
    scores = [gpuasm.cluster(graph, Modularity()).quality for graph in (matrix, matrix * 0.1, nearly)]
    assert max(scores) - min(scores) < 0.01


def test_isolated_nodes_are_clusters_of_their_own():
    matrix = from_pairs(9, [1, 2, 3, 5, 6, 7], [2, 3, 1, 6, 7, 5])
    for function in (gpuasm.cluster, gpuasm.label_propagation):
        assert function(matrix).labels.tolist() == [2, 0, 0, 0, 3, 1, 1, 1, 4]


@pytest.mark.parametrize("n", [0, 1, 5])
@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_no_edges_give_singletons(n, objective):
    assert gpuasm.cluster(sp.csr_array((n, n)), objective).labels.tolist() == list(range(n))


def test_seeds_differ_and_node_order_hardly_matters():
    matrix = planted(1000, mixing=1)
    results = [gpuasm.cluster(matrix, seed=seed) for seed in (0, 1, -1, 2**70)]
    assert len({result.labels.tobytes() for result in results}) == 4
    order = np.random.default_rng(0).permutation(1000)
    assert gpuasm.cluster(matrix[order][:, order]).quality == pytest.approx(results[0].quality, abs=0.01)


@pytest.mark.parametrize("resolution", [0.1, 0.5, 1, 2])
def test_blobs_give_about_as_many_clusters_as_igraph(resolution):
    igraph = pytest.importorskip("igraph")
    random = np.random.default_rng(0)
    points = random.normal(size=(3000, 5)) + random.normal(scale=2.5, size=(8, 5)).repeat(375, axis=0)
    matrix = from_pairs(3000, np.arange(3000).repeat(15), cKDTree(points).query(points, 15)[1].ravel())
    peer = igraph.Graph(3000, np.transpose(sp.triu(matrix).nonzero())).community_leiden(
        "modularity", resolution=resolution
    )
    result = gpuasm.cluster(matrix, Modularity(resolution))
    assert abs(result.n_clusters - len(peer)) <= max(2, len(peer) // 4)
    assert result.quality >= gpuasm.quality(matrix, peer.membership, Modularity(resolution)) - 0.004


def test_a_large_star_and_path():
    n = 1_000_000
    assert gpuasm.cluster(from_pairs(n, np.zeros(n - 1, int), np.arange(1, n)), Modularity()).n_clusters == 1
    assert gpuasm.cluster(from_pairs(n, np.arange(n - 1), np.arange(1, n)), Modularity()).quality > 0.9975


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize("objective", OBJECTIVES[:3], ids=repr)
def test_large_cliques_are_found_whole(objective, effort):
    for count in (1, 3, 9):
        cliques = gpuasm.Graph(sp.block_diag([1 - np.eye(900 // count)] * count))
        for seed in range(4):
            assert gpuasm.cluster(cliques, objective, effort=effort, seed=seed).n_clusters == count


def test_the_result_reports_its_scale_and_nodes():
    result = gpuasm.cluster([("b", "a"), ("c", "d"), ("d", "e")], ASM())
    assert result.objective == ASM(6.0, 2)
    assert result.communities() == [{"c", "d", "e"}, {"a", "b"}]
    assert result.to_frame().to_dict("list") == {"node": list("abcde"), "cluster": [1, 1, 0, 0, 0]}


@pytest.mark.parametrize("effort", ["fast", "balanced", "best"])
def test_progress_rises_to_one(effort):
    fractions = []
    gpuasm.cluster(planted(30), effort=effort, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"effort": "quick"}, ValueError, "effort must be"),
        ({"seed": 1.5}, TypeError, "seed must be an integer"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"backend": "gpu"}, ValueError, "backend must be one of"),
        ({"objective": "modularity"}, TypeError, r"gpuasm.Modularity\(\)"),
        ({"objective": Modularity}, TypeError, "pass an instance"),
        ({"initial": [0, 1]}, ValueError, "initial must hold one label"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        gpuasm.cluster(planted(30), **options)


def test_label_propagation_ends_with_each_node_on_its_heaviest_label():
    matrix = planted(600, degree=12, mixing=0.1, weights="whole")
    result = gpuasm.label_propagation(matrix)
    assert_well_formed(matrix, result)
    links = (matrix @ sp.csr_array((np.ones(600), (np.arange(600), result.labels)))).toarray()
    np.testing.assert_array_equal(links[np.arange(600), result.labels], links.max(axis=1))
    assert 20 <= result.n_clusters <= 60


def test_label_propagation_takes_any_objective():
    matrix = every_degree()
    assert (
        gpuasm.label_propagation(matrix, Modularity()).quality
        > 0.1
        > gpuasm.quality(matrix, gpuasm.label_propagation(matrix).labels, Modularity())
    )
    with pytest.raises(ValueError, match="no local moves"):
        gpuasm.label_propagation(matrix, gpuasm.ConnectedComponents())


def test_lastfm():
    graph = gpuasm.read(shared_file("labelled/lastfm_asia_edges.csv.gz"))
    for seed in range(3):
        assert gpuasm.cluster(graph, Modularity(), seed=seed).quality >= 0.815
        assert gpuasm.cluster(graph, ASM(), seed=seed).quality >= 0.715


@pytest.mark.parametrize(
    ("column", "objective", "share"),
    [
        ("modularity_igraph", Modularity(), 1),
        ("adaptive_default", ASM(), 1),
        ("adaptive_scale0_gamma4", ASM(0, 4), 0.99),
    ],
)
def test_classic_graphs_reach_their_reference_scores(column, objective, share):
    rows = list(csv.DictReader(shared_file("classic.tsv").read_text().splitlines(), delimiter="\t"))
    graphs = [gpuasm.read(shared_file(f"classic/{row['file']}")) for row in rows]
    ratios = [
        gpuasm.cluster(graph, objective, seed=seed).quality / float(row[column])
        for graph, row in zip(graphs, rows, strict=True)
        for seed in range(5)
    ]
    assert np.mean(ratios) >= share
