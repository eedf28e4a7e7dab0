"""The choice of scale, and what a result says about its own worth."""

import json
import math
import pickle
import re

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import shapes
from promises import faults
from sample_graphs import from_pairs, groups, planted, ring_of_cliques, same_clusters, shared_file
from scipy.special import gammaln
from shapes import SHAPES, blobs, cliques, duplicates, ring
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from typer.testing import CliRunner

import gpuasm
from gpuasm import CPM, FixedScaleModularity, Modularity, sweeps
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm.cli import app
from gpuasm.search import scale
from gpuasm.search.leiden import Search

AUTOMATIC = [
    ASM("auto"),
    ASM(resolution="auto"),
    ASM("auto", 1),
    Modularity("auto"),
    FixedScaleModularity("auto"),
    CPM("auto"),
]
MATRIX = planted(600, weights="float64", loops=True)


def neighbours(points, count=15):
    links = kneighbors_graph(points, count)
    return sp.csr_array(links.maximum(links.T))


NOISE = {
    "Gaussian": neighbours(np.random.default_rng(0).normal(size=(2000, 50))),
    "Erdős–Rényi": groups(2000, 1, 10_000, 0),
    "Barabási–Albert": nx.to_scipy_sparse_array(nx.barabasi_albert_graph(2000, 3, seed=0)),
}


@pytest.mark.parametrize("objective", AUTOMATIC, ids=str)
@pytest.mark.parametrize("count", [2, 20, 200])
def test_few_groups_and_many_are_found(objective, count):
    result = gpuasm.cluster(groups(4000, count, 40_000, 0.25), objective)
    assert adjusted_rand_score(np.arange(4000) // (4000 // count), result.labels) > 0.97
    assert type(result.objective) is type(objective) and not result.objective.is_auto


@pytest.mark.parametrize("size", [3, 4, 8])
@pytest.mark.parametrize("count", [3, 30, 1000])
def test_a_ring_of_cliques_has_no_resolution_limit(count, size):
    assert same_clusters(gpuasm.cluster(ring_of_cliques(count, size)).labels, np.arange(count * size) // size)


@pytest.mark.parametrize("size", [3, 4])
def test_a_large_ring_of_cliques_has_none_either(size):
    matrix, truth = ring(40_000, size)
    assert same_clusters(gpuasm.cluster(matrix).labels, truth)


@pytest.mark.parametrize(("n_groups", "inside", "outside"), [(2000, 6, 2), (20_000, 8, 1.5)])
def test_small_groups_with_random_links_are_not_merged(n_groups, inside, outside):
    draw = np.random.default_rng(0)
    assert accuracy(*shapes.planted(draw, draw.integers(4, 9, n_groups), inside, outside)) > 0.85


def test_many_separate_blobs_are_not_cut_into_patches():
    draw = np.random.default_rng(0)
    centres = draw.choice(40, 4000, p=draw.dirichlet([2] * 40))
    points = 6 * draw.normal(size=(40, 5))[centres] + draw.normal(size=(4000, 5))
    assert accuracy(neighbours(points, 5), centres) > 0.95


@pytest.mark.parametrize("n_points", [1000, 16_000])
def test_blobs_are_not_cut_into_patches(n_points):
    points, centres = make_blobs(n_points, 4, centers=10 * np.eye(4), cluster_std=2, random_state=0)
    assert adjusted_rand_score(centres, gpuasm.cluster(neighbours(points)).labels) > 0.97


def accuracy(matrix, truth):
    result = gpuasm.cluster(gpuasm.Graph(matrix, loops=True))
    return adjusted_rand_score(truth[truth >= 0], result.labels[truth >= 0])


@pytest.mark.parametrize("seed", [100, 101])
@pytest.mark.parametrize("name", SHAPES)
def test_shapes_with_obvious_clusters(name, seed):
    assert accuracy(*SHAPES[name](seed)) > (0.75 if name == "heavy-tail" else 0.9)


@pytest.mark.parametrize(
    "make",
    [lambda draw: blobs(draw, [6000] * 3, 2, 20), lambda draw: blobs(draw, [20_000, 600, 200], 8, 20)],
    ids=["flat", "dominant"],
)
def test_large_blobs_are_not_taken_for_their_cheap_groups(make):
    assert accuracy(*make(np.random.default_rng(0))) > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_separate_small_components_change_no_other_cluster(request, seed):
    random = np.random.default_rng(seed)
    if seed % 2:
        request.getfixturevalue("as_if_large")
    main = planted(800, degree=6 + seed, block=int(random.choice([10, 80])), mixing=0.4, weights="whole", seed=seed)
    path = from_pairs(15, np.arange(14), np.arange(1, 15))
    more = [cliques(300, 2), cliques(40, 5), 50 * cliques(1, 60), path, sp.eye_array(3), sp.csr_array((500, 500))]
    whole = sp.block_diag([main, *(more[at] for at in random.choice(6, 3, replace=False))], "csr")
    is_main = random.permutation(whole.shape[0]) < 800  # among the others, but in their own order
    order = np.empty(len(is_main), int)
    order[is_main], order[~is_main] = np.arange(800), np.arange(800, len(is_main))
    alone, beside = gpuasm.cluster(main), gpuasm.cluster(gpuasm.Graph(whole[order][:, order], loops=True))
    assert same_clusters(alone.labels, beside.labels[is_main]) and alone.objective == beside.objective


@pytest.mark.parametrize(
    "matrix",
    [
        ring_of_cliques(100, 3),
        duplicates(np.random.default_rng(0), 300)[0],
        sp.block_diag([groups(400, 4, 2000, 0.1), cliques(1000, 2)], "csr"),
        cliques(100, 3),
        nx.to_scipy_sparse_array(nx.karate_club_graph(), weight=None),
        nx.to_scipy_sparse_array(nx.watts_strogatz_graph(1000, 4, 0.3, seed=0)),
    ],
    ids=["ring", "duplicates", "pairs", "triangles", "karate", "small world"],
)
@pytest.mark.parametrize("objective", [ASM("auto"), Modularity()], ids=str)
def test_real_clusters_are_not_called_chance(matrix, objective):
    result = gpuasm.cluster(matrix, objective)
    assert "chance" not in " ".join([*result.cautions(), *result.cautions(stability=False)])


@pytest.mark.parametrize("objective", [ASM("auto"), Modularity()], ids=str)
def test_a_start_does_not_make_noise_seem_stable(objective):
    first = gpuasm.cluster(NOISE["Erdős–Rényi"], objective)
    assert max(first.stability, gpuasm.cluster(first.graph, objective, initial=first).stability) < 0.1


@pytest.mark.parametrize("is_large", [False, True])
def test_printing_a_default_result_does_not_cluster_again(request, monkeypatch, is_large):
    if is_large:
        request.getfixturevalue("as_if_large")
    result = gpuasm.cluster(NOISE["Gaussian"])
    monkeypatch.delattr(Search, "move_nodes")
    assert "do not repeat" in repr(result) and "do not repeat" in repr(pickle.loads(pickle.dumps(result)))


def test_printing_names_an_error():
    result = gpuasm.cluster(MATRIX, Modularity())
    result.graph.run = lambda *arguments, **options: 1 / 0
    assert "ZeroDivisionError" in repr(result)


def test_a_rival_scale_comes_with_the_objective_that_gives_it():
    nodes = np.arange(288)
    same_clique, same_group = (nodes[:, None] // size == nodes // size for size in (8, 48))
    said = 0
    for between in np.geomspace(0.005, 0.1, 14):
        graph = gpuasm.Graph(np.where(same_clique, 1, np.where(same_group, between, 0.0002)) - np.eye(288))
        result = gpuasm.cluster(graph)
        for objective, count in re.findall(r"the objective (.*) gives about (\d+)", repr(result)):
            assert {result.n_clusters, int(count)} == {6, 36}
            assert gpuasm.cluster(graph, eval(objective)).n_clusters == int(count)
            said += 1
    assert 0 < said < 7


def test_a_dominant_cluster_is_mentioned():
    assert gpuasm.cluster(SHAPES["dominant-group"](0)[0]).cautions() == [
        "One cluster holds 90% of the nodes; `subcluster` divides it."
    ]


def test_a_small_group_is_found_beside_a_giant():
    graph = nx.stochastic_block_model([970, 30], [[0.03, 0.001], [0.001, 0.5]], seed=1)
    assert gpuasm.cluster(graph).sizes.tolist() == [970, 30]


@pytest.mark.parametrize("objective", AUTOMATIC, ids=str)
@pytest.mark.parametrize("n", [1, 2, 3, 10])
def test_a_clique_stays_whole_and_lone_nodes_alone(objective, n):
    assert gpuasm.cluster(1 - np.eye(n), objective).n_clusters == 1
    assert gpuasm.cluster(np.zeros((n, n)), objective).n_clusters == n


def test_the_chosen_scale_is_the_same_for_every_seed_and_gives_as_good_clusters_again():
    results = [gpuasm.cluster(MATRIX, seed=seed) for seed in (0, 5)]
    assert results[0].objective == results[1].objective == gpuasm.consensus(MATRIX, seeds=2).objective
    assert gpuasm.cluster(MATRIX, results[1].objective).quality == pytest.approx(results[1].quality, rel=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_renumbering_the_nodes_leaves_the_scale_as_it_was(seed):
    """Here chance decides: a sparse graph with no groups, and with equal branches, which no hash tells apart."""
    draw = np.random.default_rng(seed)
    core, stems = draw.integers(200, size=(2, 400)), np.arange(200, 300)
    ends = np.r_[core[0], stems % 20, stems], np.r_[core[1], stems, stems + 100]
    weights = np.r_[draw.random(400), np.ones(200)] if seed % 2 else None
    graphs = [gpuasm.Graph.from_edges(*draw.permutation(400)[np.array(ends)], weights) for _ in range(4)]
    scales = [gpuasm.cluster(graph).objective.scale for graph in graphs]
    assert scales == pytest.approx([scales[0]] * 4)


@pytest.mark.parametrize("peak", [0.99, 0.98])
def test_a_large_group_is_not_halved_where_the_evidence_peaks(peak):
    """The path over 30 uneven blobs. At step 2 the largest is in halves, and from step 3 it is whole."""
    support, cut = np.array([0.96, 1, peak, 0.93, 0.93, 0.9]), np.array([0.207, 0.122, 0.065, 0.04, 0.039, 0.037])
    counts, repeats = np.array([55.1, 33.3, 22, 16.1, 15.9, 14.5]), [0.7, 0.83, 0.96, 0.99, 0.99, 0.99]
    scales = scale.Scales([], support, support / (0.035 + cut), 1 - cut, cut, counts, support > 0.5, True)
    assert scales.chosen(repeats.__getitem__) == 4


def test_one_merged_pair_does_not_make_scraps_of_the_other_triangles():
    sizes = np.array([6] + [3] * 98)
    assert scale._divides(sizes) and not scale._divides(np.array([600, 3, 3]))


def test_neither_the_unit_of_weight_nor_isolated_nodes_change_the_choice():
    plain = gpuasm.cluster(MATRIX)
    other = gpuasm.cluster(sp.block_diag([MATRIX * 1024, sp.csr_array((5000, 5000))], "csr"))
    assert other.objective.scale == pytest.approx(1024 * plain.objective.scale)
    assert gpuasm.cluster(MATRIX * 1024).evidence == pytest.approx(plain.evidence)
    assert other.evidence == pytest.approx(plain.evidence, rel=0.05)


@pytest.mark.parametrize("limits", [{"n_clusters": 3}, {"n_clusters": 90}, {"max_size": 12}, {"min_size": 50}], ids=str)
def test_constraints_hold(limits):
    assert faults(MATRIX, gpuasm.cluster(MATRIX, **limits).labels, **limits) == []


def test_the_gpu_chooses_alike(cuda):
    matrix = planted(300, weights="float32")
    expected, found = (gpuasm.cluster(matrix, backend=backend) for backend in ("cpu", "cuda"))
    np.testing.assert_array_equal(found.labels, expected.labels)
    assert (found.objective, found.evidence, found.stability) == (
        expected.objective,
        expected.evidence,
        expected.stability,
    )


def test_a_resolution_is_the_volume_over_the_scale():
    graph = gpuasm.Graph(MATRIX)
    assert gpuasm.cluster(graph, ASM(resolution=4)).objective == ASM(graph.volume / 4)
    with pytest.raises(ValueError, match="not both"):
        ASM(3, resolution=2)
    with pytest.raises(TypeError, match="a number or 'auto'"):
        Modularity("Auto")
    with pytest.raises(ValueError, match=r"pass cluster\(graph, ...\).objective"):
        gpuasm.axioms.check(ASM("auto"))


def test_quality_takes_a_results_own_objective_and_else_the_volume():
    result = gpuasm.cluster(MATRIX)
    assert (
        gpuasm.quality(MATRIX, result)
        == gpuasm.quality(MATRIX, result.labels, ASM("auto"))
        == pytest.approx(result.quality)
    )
    assert (
        gpuasm.quality(MATRIX, result.labels) == gpuasm.quality(MATRIX, result, ASM()) != pytest.approx(result.quality)
    )


def test_evidence_and_modularity_follow_their_definitions():
    matrix = planted(600, degree=14, weights="float64")
    result, dense = gpuasm.cluster(matrix), matrix.toarray() * matrix.nnz / matrix.sum()
    members = np.eye(result.n_clusters)[result.labels]
    blocks, n, count = members.T @ dense @ members, 600, result.n_clusters
    total, within, expected = blocks.sum(), blocks.trace(), (blocks.sum(axis=0) ** 2).sum() / blocks.sum()
    fit = within * math.log(within / expected) + (total - within) * math.log((total - within) / (total - expected))
    cost = gammaln(n + 1) - gammaln(result.sizes + 1).sum() + math.log(math.comb(n - 1, count - 1))
    assert result.evidence == pytest.approx((fit / 2 - cost) / math.log(2), rel=1e-5)
    assert result.modularity == pytest.approx(nx.community.modularity(nx.Graph(matrix), result.communities()))


@pytest.mark.parametrize("options", [{}, {"effort": "fast", "seed": 7}, {"n_clusters": 5}], ids=str)
def test_stability_is_the_agreement_with_the_next_seed(options):
    matrix = planted(600, mixing=0.5)
    result = pickle.loads(pickle.dumps(gpuasm.cluster(matrix, Modularity(), **options)))
    other = gpuasm.cluster(matrix, Modularity(), **options | {"seed": options.get("seed", 0) + 1})
    assert result.stability == pytest.approx(adjusted_rand_score(result.labels, other.labels)) and result.stability < 1
    overlaps = [max(len(one & two) / len(one | two) for two in other.communities()) for one in result.communities()]
    assert result.table().stability.tolist() == pytest.approx(overlaps)


def test_memberships_are_shares_of_weight():
    matrix = sp.block_diag([MATRIX, [[0]]], "csr")
    result = gpuasm.cluster(matrix)
    expected = matrix @ np.eye(result.n_clusters)[result.labels]
    expected[-1, result.labels[-1]] = 1
    np.testing.assert_allclose(result.memberships().toarray(), expected / expected.sum(axis=1, keepdims=True))
    assert result.memberships().nnz == np.count_nonzero(expected)


@pytest.mark.parametrize("objective", [ASM("auto"), Modularity()], ids=str)
@pytest.mark.parametrize("name", NOISE)
def test_noise_is_called_noise(name, objective):
    result = gpuasm.cluster(NOISE[name], objective)
    assert result.n_clusters > 1 and "do not repeat" in repr(result) and "do not repeat" in result._repr_html_()
    assert ("no better than chance" in repr(result)) == (name != "Gaussian")
    assert "do not repeat" in repr(gpuasm.consensus(NOISE[name], objective, seeds=2))


@pytest.mark.parametrize("name", ["network-football", "cells-pbmc", "cells-bladder", "cells-hypothalamus"])
def test_real_groups_get_no_caution(name):
    with np.load(shared_file(f"known/{name}.npz")) as data:
        graph = gpuasm.Graph.from_edges(data["source"], data["target"], data.get("weight"))
    assert gpuasm.cluster(graph).cautions() == []


def test_components_are_called_components():
    matrix = sp.block_diag([ring_of_cliques(4, 8), *[1 - np.eye(3)] * 5, sp.csr_array((2, 2))], "csr")
    assert gpuasm.cluster(matrix, Modularity()).cautions() == [
        "7 of the 11 clusters are just separate components, among them 2 nodes without edges."
    ]
    assert gpuasm.cluster(matrix, gpuasm.ConnectedComponents()).cautions() == []


def test_the_command_says_so_too(tmp_path):
    np.savetxt(tmp_path / "noise.txt", np.transpose(sp.triu(NOISE["Erdős–Rényi"]).nonzero()), "%d")

    def run(*flags):
        return CliRunner().invoke(app, ["cluster", str(tmp_path / "noise.txt"), *flags]).stdout

    assert "no better than chance" in run() and "do not repeat" in run()
    summary, spared = json.loads(run("--json")), json.loads(run("--json", "--no-stability"))
    assert summary["evidence"] < 0 and summary["stability"] < 0.3 and len(summary["cautions"]) == 2
    assert spared["stability"] is None and len(spared["cautions"]) == 1


def test_subclusters_get_a_scale_of_their_own():
    nodes = np.arange(128)
    same_clique, same_group = (nodes[:, None] // size == nodes // size for size in (8, 32))
    coarse = gpuasm.cluster(np.where(same_clique, 1, np.where(same_group, 0.05, 0.001)) - np.eye(128), n_clusters=4)
    assert coarse.subcluster(0).sizes.tolist() == [32] * 3 + [8] * 4


def test_a_sweep_marks_the_chosen_scale():
    sweep, result = gpuasm.sweep(MATRIX, seeds=1), gpuasm.cluster(MATRIX)
    np.testing.assert_array_equal(sweep.best().labels, gpuasm.cluster(MATRIX, result.objective).labels)
    (row,) = sweep.to_frame().query("chosen").itertuples()
    assert (row.resolution, row.evidence) == pytest.approx(
        (MATRIX.sum() / result.objective.scale, sweep.best().evidence)
    )
    assert pickle.loads(pickle.dumps(sweep)).chosen == sweep.chosen


def test_the_best_of_any_sweep():
    objectives = [Modularity(r) for r in (0.01, 0.3, 2, 4, 8, 1000)]
    assert gpuasm.sweep(ring_of_cliques(40, 8), objectives).best().n_clusters == 40
    assert gpuasm.sweep(NOISE["Erdős–Rényi"], objectives, seeds=1).best().n_clusters > 1
    assert gpuasm.sweep(from_pairs(3, np.array([], int), np.array([], int))).best().n_clusters == 3


@pytest.mark.parametrize("objective", [ASM("auto"), Modularity(), gpuasm.NormalizedCut(0.5)], ids=str)
def test_scales_that_start_from_each_other_are_as_good(monkeypatch, objective):
    matrix = planted(3000, degree=12, mixing=0.2)
    afresh = gpuasm.sweep(matrix, objective, seeds=2)
    monkeypatch.setattr(sweeps, "CHAINED_FROM", 0)
    chained = gpuasm.sweep(matrix, objective, seeds=2)
    assert (
        chained.objectives == afresh.objectives
        and (chained.quality >= afresh.quality - 0.02 * abs(afresh.quality)).all()
    )
    np.testing.assert_array_equal(chained.runs[6][1].labels, afresh.runs[6][1].labels)
    assert all(faults(matrix, result.labels) == [] for result in chained)
