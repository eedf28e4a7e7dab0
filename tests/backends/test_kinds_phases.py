"""The phases on directed, bipartite, signed and multiplex graphs: against the definitions, and on every backend."""

from collections import namedtuple

import numpy as np
import pytest
from kind_graphs import KINDS, random_case
from sample_graphs import planted

import gpuasm
from gpuasm.backends import memory
from gpuasm.backends.cpu.gains import expected_in, join_gain, node_totals, read_totals, without
from gpuasm.backends.cpu.intrinsics import pointers
from gpuasm.backends.cpu.jit import compiled
from gpuasm.backends.cpu.programs import inlined
from gpuasm.backends.interface import Schedule
from gpuasm.search import presets, solvers
from gpuasm.search.leiden import Search

MODULARITY, ASM = gpuasm.Modularity(1.2), gpuasm.AdaptiveScaleModularity(2000)
CASES = [*((kind, MODULARITY) for kind in KINDS[:4]), ("signed", ASM), (KINDS[4], ASM)]
every_case = pytest.mark.parametrize(("kind", "objective"), CASES, ids=str)


def search_on(case, objective):
    graph = case.graph()
    return Search(graph.backend, graph.storage.encoded, objective, 0)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("objective", [MODULARITY, ASM], ids=repr)
@pytest.mark.parametrize("kind", KINDS)
def test_scores_follow_the_definitions(kind, objective, whole):
    case, labels = random_case(kind, whole=whole), np.random.default_rng(0).integers(0, 7, 120).astype(np.int32)
    right = case.score(labels, objective)
    assert gpuasm.quality(case.graph(), labels, objective) == pytest.approx(right, abs=1e-12)
    assert search_on(case, objective).score(labels) == pytest.approx(right, abs=1e-12)


Arrays = namedtuple("Arrays", "loops volumes sizes columns totals")


def predicted_change(program, constants, arrays, node, own, target, own_link, link):
    formula, level, totals = (program, constants), pointers(arrays), pointers(arrays).totals
    mover = node_totals(program, level, node)
    rest = without(program, read_totals(program, totals, own), mover, own_link)
    stay = join_gain(formula, rest, mover, own_link, expected_in(formula, level, node, totals, own, True))
    expected = expected_in(formula, level, node, totals, target, False)
    return join_gain(formula, read_totals(program, totals, target), mover, link, expected) - stay


@every_case
def test_a_moves_predicted_change_is_its_real_change(kind, objective):
    case, random = random_case(kind), np.random.default_rng(1)
    search = search_on(case, objective)
    formula, matrix = search.formula(objective), case.graph().to_scipy().toarray() / search.graph.unit
    argument = inlined(formula.program)
    predict = compiled(predicted_change, argument._numba_type_.name)
    level = search.graph.level
    for _ in range(25):
        labels, node = random.integers(0, random.choice([3, 20, 119]), 120).astype(np.int32), random.integers(120)
        moved = labels.copy()
        moved[node] = random.choice([label for label in range(labels.max() + 2) if label != labels[node]])
        others = np.arange(120) != node
        links = (int(matrix[node, others & (labels == at[node])].sum()) for at in (labels, moved))
        totals = search.start(labels).partition.totals
        arrays = Arrays(level.loops, level.volumes, level.sizes, level.columns.ravel(), totals.ravel())
        predicted = predict(argument, formula.constants, arrays, node, labels[node], moved[node], *links)
        assert predicted == pytest.approx(case.score(moved, objective) - case.score(labels, objective), abs=1e-10)


@every_case
def test_moves_keep_the_totals_and_end_where_none_gains(kind, objective):
    case = random_case(kind, 2, n=48)
    search = search_on(case, objective)
    stage = search.start()
    search.move_nodes(stage, objective, Schedule(60, 16))  # only nodes that are woken move again
    labels = stage.partition.labels
    np.testing.assert_array_equal(stage.partition.totals, search.start(labels).partition.totals)
    search.move_nodes(stage, objective, Schedule(40, 16, full_iterations=40))
    reached = case.score(labels, objective)
    for node, neighbour in zip(*(case.graph().to_scipy() > 0).nonzero(), strict=True):
        moved = labels.copy()
        moved[node] = labels[neighbour]
        assert case.score(moved, objective) <= reached + 1e-9


@every_case
def test_contraction_keeps_the_score(kind, objective):
    for seed in range(3):
        case = random_case(kind, seed)
        search = search_on(case, objective)
        stage = search.start()
        search.move_nodes(stage, objective, Schedule(2))
        coarse, _ = search.contract(stage, search.refine(stage, objective, Schedule(1)))
        level, labels = coarse.level, coarse.partition.labels
        assert level.n_nodes < 100
        within = np.bincount(labels, level.loops)
        for node, (start, end) in enumerate(zip(level.starts, level.ends, strict=True)):
            within[labels[node]] += level.weights[start:end][labels[level.neighbours[start:end]] == labels[node]].sum()
        volumes, sizes, *columns = (
            np.bincount(labels, each) for each in (level.volumes, level.sizes, *level.columns.T)
        )
        score = search.scores(np.column_stack([volumes, within, sizes, *columns])[sizes > 0]).sum()
        assert score == pytest.approx(case.score(stage.partition.labels, objective), abs=1e-12)


def assert_same(found, expected):
    np.testing.assert_array_equal(found.labels, expected.labels)
    assert found.quality == pytest.approx(expected.quality, rel=1e-11)


@pytest.fixture
def one_run(monkeypatch):
    """The shim would take long over the several runs that a small graph gets."""
    monkeypatch.setattr(solvers, "preset_for", lambda effort, n_entries, runs=1: presets.preset_for(effort, n_entries))


@pytest.mark.parametrize("objective", [MODULARITY, ASM], ids=repr)
def test_refinement_never_joins_along_a_negative_link(cuda, objective):
    # Nodes 0 and 1 both have so many enemies that the null model would reward their meeting.
    edges = [(0, 1, -1), *((end, 2 + 4 * end + at, -50) for end in (0, 1) for at in range(4)), (2, 3, 1)]
    for backend in ("cpu", cuda):
        graph = gpuasm.Graph(edges, backend, signed=True)
        search = Search(graph.backend, graph.storage.encoded, objective, 0)
        groups = search.refine(search.start(graph.backend.xp.zeros(10, np.int32)), objective, Schedule(2))
        assert groups[0] != groups[1] and groups[2] == groups[3]


@pytest.mark.usefixtures("one_run")
@every_case
def test_the_gpu_gives_the_same_labels(cuda, kind, objective):
    case = random_case(kind, 3, n=700, whole=objective is MODULARITY, hub=True)
    found = gpuasm.cluster(case.graph(cuda), objective)
    assert found.backend == "cuda"
    assert_same(found, gpuasm.cluster(case.graph(), objective))


@pytest.mark.usefixtures("one_run")
@pytest.mark.parametrize(("kind", "objective"), [CASES[0], CASES[-1]], ids=str)
def test_streaming_gives_the_same_labels(cuda, kind, objective):
    case = random_case(kind, 4, n=300, whole=objective is MODULARITY)
    whole = case.graph()
    by_node = (memory.BYTES_PER_STREAMED_NODE + memory.BYTES_PER_COLUMN * whole.kind.n_columns) * 300
    streamed = case.graph(cuda, gpu_memory=by_node + 30 * whole.n_edges)
    assert streamed.in_blocks
    assert_same(gpuasm.cluster(streamed, objective), gpuasm.cluster(whole, objective))


def test_the_gpu_weighs_nodes_alike(cuda):
    matrix, weights = planted(300, weights="whole"), np.arange(300) % 7 + 1
    found, expected = (
        gpuasm.cluster(gpuasm.Graph(matrix, backend, node_weights=weights), gpuasm.CPM(0.01))
        for backend in (cuda, "cpu")
    )
    assert_same(found, expected)
    members = (np.arange(found.n_clusters)[:, None] == found.labels).astype(float)
    assert found.quality == pytest.approx(
        (members @ matrix @ members.T).trace() - 0.01 * ((members @ weights) ** 2).sum()
    )
