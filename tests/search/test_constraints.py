"""n_clusters, initial, fixed, min_size and max_size, against brute force and planted truths."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from promises import faults, partitions, small_problem, within_limits
from sample_graphs import from_notation, from_pairs, planted, ring_of_cliques, same_clusters, shared_file

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm import ConstraintError, Modularity, NormalizedCut
from gpuasm.search import memetic
from gpuasm.search.constraints.balancing import balance
from gpuasm.search.constraints.constrained import ConstrainedSearch
from gpuasm.search.constraints.limits import Limits
from gpuasm.search.leiden import Search
from gpuasm.search.merging import ClusterGraph

SCALED = [ASM(), ASM(0, 2), Modularity(), gpuasm.FixedScaleModularity(50), NormalizedCut(0.5), gpuasm.CPM(0.5)]


def cluster_checked(matrix, objective=None, effort="balanced", seed=0, **constraints):
    result = gpuasm.cluster(matrix, objective or ASM(), effort=effort, seed=seed, **constraints)
    assert faults(matrix, result.labels, **constraints) == []
    assert result.quality == pytest.approx(gpuasm.quality(matrix, result.labels, result.objective))
    ranks = list(zip(-result.sizes, np.unique(result.labels, return_index=True)[1], strict=True))
    assert ranks == sorted(ranks)
    return result


def test_small_problems_against_every_partition():
    outcomes = []
    for seed in range(40):
        matrix, options = small_problem(seed)
        allowed = [labels for labels in within_limits(**options) if not faults(matrix, labels, **options)]
        try:
            result = cluster_checked(matrix, Modularity(), **options)
        except ConstraintError as error:
            assert not (allowed and error.impossible), seed
            outcomes.append("missed" if allowed else "refused")
        else:
            graph = gpuasm.Graph(matrix)
            best = max(gpuasm.quality(graph, labels, result.objective) for labels in allowed)
            outcomes.append("best" if result.quality > best - 1e-12 else "valid")
    assert outcomes.count("refused") >= 5 and outcomes.count("missed") <= 2
    assert outcomes.count("best") >= 3 * outcomes.count("valid")


@pytest.mark.parametrize("objective", [*SCALED, gpuasm.UnnormalizedCut(), Modularity(0)], ids=str)
def test_every_count_from_one_to_all_nodes(objective):
    matrix = nx.to_scipy_sparse_array(nx.karate_club_graph(), dtype=float)
    for count in (1, 2, 3, 4, 5, 7, 11, 20, 33, 34):
        result = cluster_checked(matrix, objective, n_clusters=count)
        assert type(result.objective) is type(objective)


@pytest.mark.parametrize("objective", SCALED, ids=str)
@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_the_right_count_finds_the_cliques_and_their_scale(objective, effort):
    ring = ring_of_cliques(200)
    result = cluster_checked(ring, objective, effort, n_clusters=200)
    assert same_clusters(result.labels, np.arange(1000) // 5)
    assert 180 <= gpuasm.cluster(ring, result.objective).n_clusters <= 220


def test_two_way_normalized_cut_is_the_classical_one():
    matrix = from_notation("ab=3 ac=3 bc=3 cd=1 de=2 ef=2 df=2 fg=1")
    weights, degrees = matrix.toarray(), matrix.sum(axis=1)

    def normalized_cut(labels):
        return sum(weights[labels == c][:, labels != c].sum() / degrees[labels == c].sum() for c in (0, 1))

    least = min(normalized_cut(labels) for labels in partitions(7) if labels.max() == 1)
    assert normalized_cut(gpuasm.cluster(matrix, NormalizedCut(1), n_clusters=2).labels) == pytest.approx(least)


def test_every_count_from_2_to_40_on_lastfm():
    graph = gpuasm.read(shared_file("labelled/lastfm_asia_edges.csv.gz"))
    for count in range(2, 41):
        assert faults(graph.matrix, gpuasm.cluster(graph, n_clusters=count).labels, n_clusters=count) == []


@pytest.mark.parametrize("count", [60, 200])
def test_the_scale_reached_gives_about_the_count_by_itself(count):
    graph = gpuasm.read(shared_file("labelled/lastfm_asia_edges.csv.gz"))
    reached = gpuasm.cluster(graph, Modularity(), n_clusters=count).objective
    assert 0.9 * count <= gpuasm.cluster(graph, reached).n_clusters <= 1.25 * count


def test_a_custom_objective_takes_constraints():
    modularity = gpuasm.objective(lambda within, volume, size, total: within / total - (volume / total) ** 2)
    assert cluster_checked(ring_of_cliques(6), modularity, n_clusters=3, max_size=10).sizes.tolist() == [10] * 3


SHAPES = {
    "planted": planted(600, weights="float32", loops=True, degree=12),
    "grid": nx.to_scipy_sparse_array(nx.grid_2d_graph(20, 30), dtype=float),
    "path": nx.to_scipy_sparse_array(nx.path_graph(600), dtype=float),
    "hubs": nx.to_scipy_sparse_array(nx.barabasi_albert_graph(600, 2, seed=0), dtype=float),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "limits",
    [(None, 45, None), (None, None, 7), (None, 20, 30), (6, 85, None), (6, None, 110), (12, 40, 60)],
    ids=lambda limits: str(Limits(*limits)),
)
def test_size_limits(shape, limits):
    result = cluster_checked(SHAPES[shape], Modularity(), **Limits(*limits)._asdict())
    assert gpuasm.quality(SHAPES[shape], result.labels, Modularity()) > 0.25


def test_size_limits_find_the_cliques_that_modularity_would_merge():
    ring, cliques = ring_of_cliques(200), np.arange(1000) // 5
    assert same_clusters(cluster_checked(ring, Modularity(), max_size=5).labels, cliques)
    result = cluster_checked(ring, ASM(0, 2), min_size=6)
    assert same_clusters(cliques, cliques * 1000 + result.labels) and result.n_clusters >= 66


def test_limits_that_already_hold_cost_no_quality():
    matrix = planted(600)
    assert gpuasm.cluster(matrix, min_size=2, max_size=300).quality > 0.995 * gpuasm.cluster(matrix).quality


def test_few_clusters_of_bounded_size_keep_the_objective_as_given():
    result = cluster_checked(ring_of_cliques(200), Modularity(), n_clusters=2, max_size=550)
    assert result.objective == Modularity() and result.quality > 0.99 * (1 / 2 - 2 / 2200)


def test_balancing_returns_misplaced_cliques_and_the_leaves_on_them():
    ring, cliques = ring_of_cliques(12), np.arange(60) // 5
    leaves = sp.eye_array(60)
    graph = gpuasm.Graph(sp.block_array([[ring, leaves], [leaves, None]]))
    search = ConstrainedSearch(graph.backend, graph.storage.encoded, Modularity(), 0, Limits(3, None, 40), None)
    uneven = np.tile(np.array([0] * 7 + [35] * 3 + [50] * 2, np.int32)[cliques], 2)
    labels = balance(search, ClusterGraph(search, uneven)).merged_labels()
    assert faults(graph.to_scipy(), labels, n_clusters=3, max_size=40) == []
    assert len(set(zip(np.tile(cliques, 2), labels, strict=True))) == 12  # no clique is cut


def test_tight_limits_on_a_graph_with_hubs_keep_good_clusters():
    matrix = gpuasm.read(shared_file("labelled/lastfm_asia_edges.csv.gz")).to_scipy()
    labels = cluster_checked(matrix, Modularity(), n_clusters=30, max_size=330).labels
    clusters = nx.utils.groups(dict(enumerate(labels.tolist()))).values()
    assert nx.community.modularity(nx.from_scipy_sparse_array(matrix), clusters) > 0.73  # leidenalg's at max_size=300


def test_balancing_passes_nodes_down_a_chain():
    graph = gpuasm.Graph(SHAPES["path"])
    search = ConstrainedSearch(graph.backend, graph.storage.encoded, Modularity(), 0, Limits(4, 150, 150), None)
    labels = balance(search, ClusterGraph(search, np.minimum(np.arange(600, dtype=np.int32), 3))).merged_labels()
    assert same_clusters(labels, np.arange(600) // 150)


def test_small_components_are_exempt_from_min_size():
    matrix = sp.block_diag([ring_of_cliques(4), SHAPES["path"][:6, :6], sp.csr_array((2, 2))], "csr")
    assert cluster_checked(matrix, ASM(0, 8), min_size=10).sizes.tolist()[-3:] == [6, 1, 1]


def test_a_large_star():
    star = from_pairs(20_000, np.zeros(19_999, int), np.arange(1, 20_000))
    assert cluster_checked(star, max_size=100).sizes[0] == 100
    assert cluster_checked(star, n_clusters=5).sizes.tolist() == [19_996, 1, 1, 1, 1]


def test_graphs_without_edges():
    assert gpuasm.cluster(np.zeros((0, 0)), min_size=2, max_size=3).n_clusters == 0
    assert gpuasm.cluster(np.zeros((3, 3)), n_clusters=3, min_size=2).n_clusters == 3
    assert gpuasm.cluster(np.eye(3), n_clusters=3, max_size=1).n_clusters == 3
    tied = gpuasm.cluster(np.zeros((3, 3)), initial=list("aba"), fixed=[True] * 3)
    assert tied.labels.tolist() == [0, 1, 0]


@pytest.mark.parametrize("effort", ["fast", "balanced", "best"])
def test_fixed_nodes_join_and_part_cliques(effort):
    ring, initial = ring_of_cliques(6), np.full(30, -1)
    initial[[2, 17, 6, 7]] = 10**12, 10**12, 5, 6
    labels = cluster_checked(ring, effort=effort, initial=initial, fixed=initial >= 0).labels
    assert same_clusters(labels[10:15].tolist() + labels[20:].tolist(), np.arange(15) // 5)


@pytest.mark.parametrize("seed", range(8))
def test_fixed_nodes_across_components(seed):
    random = np.random.default_rng(seed)
    matrix = sp.block_diag([planted(60, seed=seed), sp.csr_array((3, 3)), planted(40, loops=True)], "csr")
    initial, fixed = random.integers(0, 3, 103), random.random(103) < 0.1
    fixed[60:63] = True
    limits = [{}, {"n_clusters": 9}, {"max_size": 25}, {"min_size": 4}][seed % 4]
    cluster_checked(matrix, SCALED[seed % 3], initial=initial, fixed=fixed, **limits)


def test_a_seed_in_each_block_labels_it():
    matrix, blocks = planted(400, degree=12, block=50, mixing=0.1), np.arange(400) // 50
    fixed = np.arange(400) % 50 == 0
    assert same_clusters(
        cluster_checked(matrix, initial=np.where(fixed, blocks, -1), fixed=fixed, n_clusters=8).labels, blocks
    )


@pytest.mark.parametrize("limits", [{}, {"n_clusters": 6}, {"min_size": 50}, {"max_size": 15}], ids=str)
def test_the_result_is_no_worse_than_an_initial_that_meets_the_constraints(limits):
    matrix = planted(300, degree=12, mixing=0.4)
    start = gpuasm.cluster(matrix, **limits)
    for seed in range(1, 4):
        result = cluster_checked(matrix, effort="fast", seed=seed, initial=start.labels, **limits)
        assert result.quality >= gpuasm.quality(matrix, start.labels, result.objective) - 1e-12


def test_a_tight_initial_is_kept_when_nothing_else_is_found():
    tiles = np.arange(600) // 30 // 2 * 30 + np.arange(600) % 30 // 2
    assert set(cluster_checked(SHAPES["grid"], effort="fast", initial=tiles, min_size=4, max_size=4).sizes) == {4}


def test_a_good_start_is_only_touched_up(monkeypatch):
    matrix = planted(4000, block=100)
    start, upper = gpuasm.cluster(matrix), sp.triu(matrix).tocoo()
    changed = gpuasm.Graph(
        from_pairs(4000, upper.row, np.where(np.arange(upper.nnz) % 100, upper.col, upper.col[::-1]))
    )
    work, move_nodes = [], Search.move_nodes

    def counting(search, stage, objective, schedule):
        work.append(stage.level.n_entries * (schedule is not None))
        move_nodes(search, stage, objective, schedule)

    monkeypatch.setattr(Search, "move_nodes", counting)
    afresh, fresh_work = gpuasm.cluster(changed, ASM()), sum(work)
    again = gpuasm.cluster(changed, ASM(), initial=start)
    assert sum(work) - fresh_work < fresh_work / 4
    assert again.quality >= max(0.999 * afresh.quality, gpuasm.quality(changed, start, ASM()))


@pytest.mark.parametrize("objective", [ASM(), Modularity()], ids=str)
@pytest.mark.parametrize("block", [4000, 1000, 200, 10, 1, None], ids=lambda block: f"blocks of {block}")
def test_a_poor_start_ends_well(objective, block):
    graph = gpuasm.Graph(planted(4000, block=100))
    initial = np.arange(4000) // block if block else np.random.default_rng(0).integers(0, 40, 4000)
    assert gpuasm.cluster(graph, objective, initial=initial).quality > 0.998 * gpuasm.cluster(graph, objective).quality


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"n_clusters": 1}, "2 connected components"),
        ({"n_clusters": 31}, "only 30 nodes"),
        ({"n_clusters": 3, "max_size": 9}, "need at least 4 clusters"),
        ({"n_clusters": 5, "min_size": 6}, "at most 4 clusters"),
        ({"min_size": 8, "max_size": 7}, "min_size is above max_size"),
        ({"min_size": 8, "max_size": 9}, "a component of 15 nodes"),
        ({"initial": [0] * 30, "fixed": np.arange(30) < 5, "max_size": 4}, "5 fixed nodes share"),
        ({"initial": np.arange(30), "fixed": np.arange(30) < 5, "n_clusters": 4}, "stay apart"),
    ],
)
def test_impossible_constraints_say_why(options, reason):
    with pytest.raises(ConstraintError, match=f"impossible: .*{reason}") as caught:
        gpuasm.cluster(sp.block_diag([ring_of_cliques(3)] * 2), **options)
    assert caught.value.impossible


def test_none_found_is_not_called_impossible():
    with pytest.raises(ConstraintError, match="none found") as caught:
        gpuasm.cluster(nx.star_graph(5), min_size=2, max_size=3)
    assert not caught.value.impossible


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_clusters": 0}, ValueError, "at least 1"),
        ({"max_size": 2.5}, TypeError, "must be an integer"),
        ({"min_size": True}, TypeError, "must be an integer"),
        ({"fixed": [True] * 15}, ValueError, "needs initial"),
        ({"fixed": [0, 3], "initial": [0] * 15}, TypeError, "mask of True and False"),
        ({"fixed": [True], "initial": [0] * 15}, ValueError, "each of the 15 nodes"),
        ({"objective": gpuasm.ConnectedComponents(), "n_clusters": 1}, ValueError, "no constraints"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        gpuasm.cluster(ring_of_cliques(3), **options)


def test_progress_rises_to_one():
    for options in ({"n_clusters": 4}, {"initial": np.zeros(200, int)}):
        gpuasm.cluster(planted(200), progress=(fractions := []).append, **options)
        assert fractions == sorted(fractions) and fractions[-1] == 1


SEEDS = np.arange(120) % 25 == 0
STEERINGS = {
    "fewer": {"n_clusters": 3},
    "more": {"n_clusters": 9, "objective": Modularity(0)},
    "sizes": {"min_size": 9, "max_size": 14},
    "tight": {"n_clusters": 7, "max_size": 20},
    "fixed": {"initial": np.arange(120) % 2, "fixed": SEEDS},
}


@pytest.mark.parametrize("name", STEERINGS)
def test_cuda_gives_the_same_labels(cuda, name):
    matrix = sp.block_diag([planted(100, weights="whole"), ring_of_cliques(4)], "csr")
    options = {"objective": Modularity(), "effort": "fast"} | STEERINGS[name]
    on_cpu, on_cuda = (gpuasm.cluster(matrix, backend=backend, **options) for backend in ("cpu", cuda))
    np.testing.assert_array_equal(on_cuda.labels, on_cpu.labels)
    assert on_cuda.objective == on_cpu.objective


def test_cuda_restarts_alike(cuda, monkeypatch):
    monkeypatch.setattr(memetic, "TINY", 0)
    matrix = planted(200, weights="whole")
    options = {"objective": Modularity(), "initial": np.arange(200) // 20}
    on_cpu, on_cuda = (gpuasm.cluster(matrix, backend=backend, **options) for backend in ("cpu", cuda))
    np.testing.assert_array_equal(on_cuda.labels, on_cpu.labels)


@pytest.mark.parametrize("limits", [{"n_clusters": 7}, {"min_size": 300, "max_size": 700}], ids=str)
def test_threads_change_nothing(limits):
    graph = gpuasm.Graph(planted(20_000, block=500, weights="float32", degree=14), "cpu")
    one, many = (gpuasm.cluster(graph, Modularity(), effort="fast", threads=count, **limits) for count in (1, None))
    np.testing.assert_array_equal(one.labels, many.labels)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "options",
    [{}, {"n_clusters": 30}, {"min_size": 150, "max_size": 250}, {"n_clusters": 9, "max_size": 450}, {"fixed": True}],
    ids=str,
)
def test_data_on_the_gpu_stay_there(options):
    import cupy

    matrix, initial = planted(4000, degree=14, block=100, weights="float32"), np.arange(4000) // 100
    on_host = options | {"initial": initial} | ({"fixed": np.arange(4000) % 7 == 0} if "fixed" in options else {})
    on_gpu = {name: cupy.asarray(value) if np.ndim(value) else value for name, value in on_host.items()}
    result = gpuasm.cluster(gpuasm.Graph(matrix).to_cupy(), **on_gpu)
    assert isinstance(result.labels, cupy.ndarray) and result.backend == "cuda"
    np.testing.assert_array_equal(result.labels.get(), gpuasm.cluster(matrix, backend="cpu", **on_host).labels)
