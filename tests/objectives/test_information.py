"""The map equation, Surprise and Significance: their scores, and the search under them."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from kind_graphs import KINDS, random_case
from promises import faults, pieces_of
from sample_graphs import groups, planted, ring_of_cliques, same_clusters, shared_file

import gpuasm
from gpuasm import MapEquation, Significance, Surprise
from gpuasm.axioms.small_graphs import all_partitions
from gpuasm.graph.storage import Stored, streamed
from gpuasm.objectives.tracing.formula import trace

MAP, SURPRISE, SIGNIFICANCE = ALL = MapEquation(), Surprise(), Significance()
each_objective = pytest.mark.parametrize("objective", ALL, ids=repr)


def h(x):
    return x * math.log2(x) if x > 0 else 0


def divergence(q, p):
    value = sum(a * math.log(a / b) for a, b in ((q, p), (1 - q, 1 - p)) if a > 1e-15 and b > 0)
    return value if q >= p else -value


def reference(matrix, labels, objective):
    n, total, strengths = len(matrix), matrix.sum(), matrix.sum(axis=1)
    masks = [labels == label for label in set(labels.tolist())]
    clusters = [(matrix[mask][:, mask].sum(), strengths[mask].sum(), mask.sum() * (mask.sum() - 1)) for mask in masks]
    if objective == MAP:
        exits = sum(v - w for w, v, _ in clusters) / total
        inside = sum(h((2 * v - w) / total) - 2 * h((v - w) / total) for w, v, _ in clusters)
        return sum(map(h, strengths / total)) - h(exits) - inside
    if objective == SURPRISE:
        within, _, pairs = np.sum(clusters, axis=0)
        return total / 2 * divergence(within / total, pairs / (n * (n - 1)))
    return sum(pairs / 2 * divergence(w / pairs, total / (n * (n - 1))) for w, _, pairs in clusters if pairs)


def labellings(n):
    random = np.random.default_rng(0)
    return [np.arange(n) // 20, np.arange(n) % 20, np.arange(n), np.zeros(n, int), random.integers(0, 4, n)]


def cases():
    yield from ((objective, "unit") for objective in ALL)
    yield from ((objective, "float64") for objective in (MAP, SURPRISE))


@pytest.mark.parametrize(("objective", "weights"), list(cases()), ids=repr)
def test_scores_follow_the_formulas(objective, weights):
    matrix = sp.block_diag([planted(100, weights=weights, loops=weights != "unit"), np.zeros((2, 2))], "csr")
    matrix.eliminate_zeros()
    for labels in labellings(102):
        expected = reference(matrix.toarray(), labels, objective)
        assert gpuasm.quality(matrix, labels, objective) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("weights", ["unit", "float64"])
def test_the_code_length_is_infomaps(weights):
    infomap = pytest.importorskip("infomap")
    matrix = planted(100, weights=weights, loops=True)
    upper = sp.triu(matrix).tocoo()
    for labels in labellings(100):
        peer = infomap.Infomap("--two-level --silent --no-infomap")
        peer.add_links(np.transpose([upper.row, upper.col, upper.data]))
        theirs = peer.run(initial_partition=dict(enumerate(labels.tolist()))).codelength
        assert -gpuasm.quality(matrix, labels, MAP) == pytest.approx(theirs, rel=1e-9)


def test_surprise_and_significance_are_leidenalgs():
    leidenalg, igraph = pytest.importorskip("leidenalg"), pytest.importorskip("igraph")
    matrix = planted(100, weights="whole")
    upper = sp.triu(matrix).tocoo()
    peer = igraph.Graph(100, np.transpose(upper.coords))
    for labels in labellings(100):
        theirs = leidenalg.SurpriseVertexPartition(peer, labels.tolist(), upper.data.tolist()).quality()
        assert gpuasm.quality(matrix, labels, SURPRISE) == pytest.approx(theirs, abs=1e-8)
        theirs = leidenalg.SignificanceVertexPartition(peer, labels.tolist()).quality()
        assert gpuasm.quality(matrix.sign(), labels, SIGNIFICANCE) == pytest.approx(theirs, abs=1e-8)


def test_what_has_no_meaning_is_refused_by_name():
    matrix = planted(8)
    refused = [(random_case(kind, n=8).graph(), objective, kind.split()[0]) for kind in KINDS for objective in ALL]
    refused = [each for each in refused if each[1] != MAP or {"signed", "multiplex"} & {*each[0].kinds}]
    heavy = gpuasm.Graph(matrix, node_weights=np.arange(1.0, 9))
    refused += [(heavy, objective, "node weights") for objective in (SURPRISE, SIGNIFICANCE)]
    for graph, objective, name in refused:
        for call in (gpuasm.cluster, gpuasm.axioms.optimum, lambda g, o: gpuasm.quality(g, np.arange(8), o)):
            with pytest.raises(ValueError, match=f"{type(objective).__name__}.*{name}"):
                call(graph, objective)
    assert gpuasm.cluster(heavy, MAP).quality == gpuasm.cluster(matrix, MAP).quality
    with pytest.raises(ValueError, match=r"MapEquation.* no scale"):
        gpuasm.sweep(matrix, MAP)


def test_the_advice_for_significance_on_weights_works():
    edges = [(0, 1, 2.0), (1, 0, 1.0), (0, 1, 1.0), (1, 2, 3.0), (0, 2, 1.0), (2, 2, 1.0), (2, 3, 1.0), (3, 4, 1.0)]
    with pytest.raises(ValueError, match=r"Significance.*weighted.*weight=False, loops=False"):
        gpuasm.cluster(edges, SIGNIFICANCE)
    for data in (edges, gpuasm.Graph(edges).to_scipy()):
        graph = gpuasm.Graph(gpuasm.Graph(data), weight=False, loops=False)
        assert gpuasm.cluster(graph, SIGNIFICANCE).labels.tolist() == [0, 0, 0, 1, 1]


@each_objective
@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_planted_groups_are_found(objective, effort):
    result = gpuasm.cluster(ring_of_cliques(12, 6), objective, effort=effort)
    assert same_clusters(result.labels, np.arange(72) // 6)


@each_objective
def test_a_large_graph_scores_as_well_as_its_groups(objective):
    matrix = groups(8000, 20, 80_000, 0.4)
    truth = gpuasm.quality(matrix, np.arange(8000) // 400, objective)
    assert gpuasm.cluster(matrix, objective).quality >= truth - 1e-3 * abs(truth)


@each_objective
def test_graphs_with_nothing_to_cut(objective):
    assert gpuasm.cluster(np.zeros((3, 3)), objective).quality == 0
    assert gpuasm.cluster(1 - np.eye(6), objective, effort="best").quality == pytest.approx(
        -math.log2(6) * (objective == MAP)
    )
    assert gpuasm.cluster(sp.block_diag([1 - np.eye(4)] * 5), objective).n_clusters == 5


def small_graph(seed, weighted=True):
    """5 to 9 nodes, at random or in three groups. Some have weights or loops."""
    random = np.random.default_rng(seed)
    homes = random.integers(0, 3, n := random.integers(5, 10))
    density = np.where(homes[:, None] == homes, 0.8, 0.12) if seed % 2 else random.uniform(0.2, 0.6)
    weights = random.lognormal(size=(n, n)) if weighted and seed // 2 % 2 else 1.0
    upper = np.triu(weights * (random.random((n, n)) < density), 1 - (weighted and seed % 5 == 0))
    return upper + upper.T


@each_objective
def test_optimum_is_the_best_of_all_partitions(objective):
    matrix = small_graph(24, False)
    best = max(reference(matrix, labels, objective) for labels in all_partitions(len(matrix)))
    found = gpuasm.axioms.optimum(matrix, objective)
    assert found.quality == pytest.approx(best) == reference(matrix, found.labels, objective)


@each_objective
def test_best_matches_brute_force(objective):
    for seed in (0, 3, 12, 33, 45):  # on these the tangent alone misleads
        matrix = small_graph(seed, objective != SIGNIFICANCE)
        best = gpuasm.axioms.optimum(matrix, objective, connected=True).quality
        assert gpuasm.cluster(matrix, objective, effort="best", seed=seed).quality == pytest.approx(best)


@each_objective
def test_constraints_and_starts(objective):
    matrix, initial = planted(400), np.arange(400) // 40
    fixed = np.arange(400) % 57 == 0
    for options in (
        {"n_clusters": 3},
        {"n_clusters": 150},
        {"min_size": 30},
        {"max_size": 9},
        {"initial": initial, "fixed": fixed},
    ):
        assert not faults(matrix, gpuasm.cluster(matrix, objective, **options).labels, **options)
    free = gpuasm.cluster(matrix, objective)
    assert gpuasm.cluster(matrix, objective, initial=free, seed=1).quality >= free.quality
    for start in (np.zeros(400, int), np.arange(400)):
        assert gpuasm.cluster(matrix, objective, initial=start).quality >= free.quality - 0.01 * abs(free.quality)


@each_objective
def test_the_other_calls(objective):
    matrix = planted(400)
    result = gpuasm.cluster(matrix, objective)
    assert result.table()["quality"].sum() == pytest.approx(result.quality) == gpuasm.quality(matrix, result)
    assert len(result.levels) > 1 and result.stability > 0.5
    assert all(same_clusters(labels, pieces_of(matrix, labels)) for labels in result.levels)
    assert result.subcluster(0, n_clusters=2).n_clusters == result.n_clusters + 1
    voted = gpuasm.consensus(matrix, objective, seeds=3)
    assert voted.quality >= np.mean([run.quality for run in voted.runs]) - 1e-9
    swept = gpuasm.sweep(matrix, [objective, gpuasm.Modularity()], seeds=2)
    assert swept[0].quality == max(run.quality for run in swept.runs[0]) and len(swept.to_frame()) == 2
    alone = gpuasm.quality(matrix, np.arange(400), objective)
    assert gpuasm.label_propagation(matrix, objective).quality > alone + 0.7 * (result.quality - alone)


@each_objective
def test_the_same_labels_on_the_gpu_and_in_blocks(objective, cuda):
    matrix = planted(150)
    expected, on_gpu = gpuasm.cluster(matrix, objective, effort="fast"), gpuasm.Graph(matrix, cuda)
    rows = gpuasm.Graph(matrix, "cpu").storage.rows
    in_blocks = gpuasm.Graph.of(Stored(streamed(on_gpu.backend, rows, 1e5)))
    for graph in (on_gpu, in_blocks):
        found = gpuasm.cluster(graph, objective, effort="fast")
        assert found.backend == "cuda" and found.labels.tolist() == expected.labels.tolist()
        assert found.quality == pytest.approx(expected.quality)


@each_objective
def test_one_kernel_serves_every_tangent(objective):
    programs = set()
    for n in (100, 400):
        graph = gpuasm.Graph(planted(n), "cpu")
        search = gpuasm.search.leiden.Search(graph.backend, graph.storage.encoded, objective, 0)
        for labels in labellings(n):
            search.linearise(labels.astype(np.int32))
            programs.add(trace(search.as_sum(objective), graph.volume, 1.0).program)
    assert len(programs) == 1


def test_the_checker_takes_them():
    reports = {objective: gpuasm.axioms.check(objective, trials=600) for objective in ALL}
    for objective, report in reports.items():
        assert report["permutation_invariance"].holds and report["locality"].holds is False
        example = report["locality"].counterexample
        for graph, clusterings, values in zip(example.graphs, example.clusterings, example.values, strict=True):
            assert [reference(graph, labels, objective) for labels in clusterings] == pytest.approx(values)
    assert reports[MAP]["scale_invariance"].forms["value"].holds
    assert reports[SURPRISE]["scale_invariance"].forms["value"].holds is False
    assert reports[SIGNIFICANCE]["continuity"].status == "does not apply"


def test_the_classic_graphs_score_as_well_as_under_the_peers():
    rows = [line.split("\t") for line in shared_file("classic_unweighted.tsv").read_text().splitlines()[1:]]
    gaps = []
    for name, *theirs in (row for row in rows if row[0].endswith(".graph")):
        graph = gpuasm.read(shared_file(f"classic/{name}"), weight=False)
        gaps.append([gpuasm.cluster(graph, each).quality / float(x) for each, x in zip(ALL, theirs, strict=True)])
    code_length, surprise, significance = np.mean(gaps, axis=0)
    assert -code_length <= 1 <= min(surprise, significance)
