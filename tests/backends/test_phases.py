"""Properties of the search's phases, for every objective, against sums worked out afresh."""

import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import planted
from scipy.sparse.csgraph import connected_components

import gpuasm
from gpuasm.backends.cpu.gains import join_gain, without
from gpuasm.backends.cpu.jit import compiled
from gpuasm.backends.cpu.programs import inlined
from gpuasm.backends.interface import MoveOptions, Schedule
from gpuasm.objectives.tracing.formula import trace

OBJECTIVES = [
    gpuasm.AdaptiveScaleModularity(900),
    gpuasm.AdaptiveScaleModularity(0, 4),
    gpuasm.Modularity(1.5),
    gpuasm.FixedScaleModularity(500),
    gpuasm.NormalizedCut(0.2),
    gpuasm.UnnormalizedCut(),
    gpuasm.CPM(0.3),
]
every_objective = pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)


class Case:
    def __init__(self, objective, seed, n=150):
        self.matrix = planted(n, degree=10, block=15, weights="whole", seed=seed, loops=True)
        self.graph = gpuasm.Graph(self.matrix, backend="cpu")
        self.backend, self.level = self.graph.backend, self.graph.storage.encoded.level
        self.formula = trace(objective, self.graph.volume, self.graph.storage.encoded.unit)

    def totals(self, labels, matrix=None, sizes=None):
        """(within, volume, size) by label."""
        matrix = self.matrix if matrix is None else matrix
        n = len(labels)
        members = sp.csr_array((np.ones(n), (labels, np.arange(n))), shape=(n, n))
        sizes = np.ones(n) if sizes is None else sizes
        return (members @ matrix @ members.T).diagonal(), members @ matrix.sum(axis=1), members @ sizes

    def tracked(self, labels):
        within, volume, size = self.totals(labels)
        program = self.formula.program
        return np.stack([volume] + [within] * program.tracks_within + [size] * program.tracks_size, axis=1)

    def moved(self, schedule):
        partition = self.backend.singletons(self.level, self.formula)
        self.backend.move_nodes(self.level, partition, MoveOptions(self.formula, schedule, 1))
        return partition


def predicted_change(program, constants, source, target, node, own_link, link):
    rest, formula, none = without(program, source, node, own_link), (program, constants), (0.0, 0.0)
    return join_gain(formula, target, node, link, none) - join_gain(formula, rest, node, own_link, none)


@every_objective
def test_a_moves_predicted_change_is_its_real_change(objective):
    case, random = Case(objective, 0), np.random.default_rng(0)
    program = case.formula.program
    argument, dense = inlined(program), case.matrix.toarray()
    predict = compiled(predicted_change, argument._numba_type_.name)
    for _ in range(60):
        labels = random.integers(0, random.choice([3, 20, 150]), 150)  # lone nodes and empty targets among them
        node = random.integers(150)
        moved = labels.copy()
        moved[node] = random.choice([label for label in range(labels.max() + 2) if label != labels[node]]) % 150
        within, volume, size = case.totals(labels)
        kept = (within * program.tracks_within, volume, size * program.tracks_size)
        source, target = (tuple(int(total[at[node]]) for total in kept) for at in (labels, moved))
        mover = (int(dense[node, node]), int(dense[node].sum()), int(program.tracks_size))
        others = np.arange(150) != node
        own_link, link = (int(dense[node, others & (labels == at[node])].sum()) for at in (labels, moved))
        real = gpuasm.quality(case.graph, moved, objective) - gpuasm.quality(case.graph, labels, objective)
        predicted = predict(argument, case.formula.constants, source, target, mover, own_link, link)
        assert predicted == pytest.approx(real, abs=1e-10)


@every_objective
@pytest.mark.parametrize("batches", [1, 4, 16])
def test_totals_stay_exact_when_neighbours_move_together(objective, batches):
    for seed in range(5):
        case = Case(objective, seed)
        partition = case.moved(Schedule(4, batches, full_iterations=1))
        assert len(np.unique(partition.labels)) < 120
        np.testing.assert_array_equal(partition.totals, case.tracked(partition.labels))


@every_objective
def test_moves_end_where_no_single_move_gains(objective):
    case = Case(objective, 2, n=60)
    labels = case.moved(Schedule(40, 16, full_iterations=40)).labels
    reached = gpuasm.quality(case.graph, labels, objective)
    for node, neighbour in zip(*case.matrix.nonzero(), strict=True):
        moved = labels.copy()
        moved[node] = labels[neighbour]
        assert gpuasm.quality(case.graph, moved, objective) <= reached + 1e-9


def test_held_nodes_stay():
    case, held = Case(gpuasm.Modularity(), 0), np.arange(150) % 3 == 0
    partition = case.backend.singletons(case.level, case.formula)
    case.backend.move_nodes(case.level, partition, MoveOptions(case.formula, Schedule(5), 1, held))
    stayed = partition.labels == np.arange(150)
    assert stayed[held].all()
    assert not stayed[~held].all()


@every_objective
def test_refined_groups_are_connected_and_stay_inside_their_clusters(objective):
    for seed in range(5):
        case = Case(objective, seed)
        bounds = np.random.default_rng(seed).integers(0, 3, 150).astype(np.int32)
        groups = case.backend.move_nodes(
            case.level, None, MoveOptions(case.formula, Schedule(2), seed, bounds=bounds)
        ).labels
        entries = case.matrix.tocoo()
        inside = groups[entries.row] == groups[entries.col]
        kept = sp.coo_array((entries.data[inside], (entries.row[inside], entries.col[inside])), shape=(150, 150))
        assert connected_components(kept)[0] == len(np.unique(groups)) < 150
        np.testing.assert_array_equal(bounds[groups], bounds)


@every_objective
def test_contraction_keeps_the_score_and_projection_undoes_it(objective):
    for seed in range(5):
        case = Case(objective, seed)
        partition = case.moved(Schedule(2))
        groups = case.backend.move_nodes(
            case.level, None, MoveOptions(case.formula, Schedule(1), seed, bounds=partition.labels)
        ).labels
        coarser = case.backend.contract(case.level, groups, partition)
        coarse = coarser.level
        matrix = np.diag(coarse.loops).astype(float)
        for node, (start, end) in enumerate(zip(coarse.starts, coarse.ends, strict=True)):
            matrix[node, coarse.neighbours[start:end]] += coarse.weights[start:end]
        np.testing.assert_array_equal(matrix, matrix.T)
        np.testing.assert_array_equal(matrix.sum(axis=1), coarse.volumes)
        within, volume, size = case.totals(coarser.partition.labels, sp.csr_array(matrix), coarse.sizes)
        score = objective.scores(within, volume, size, case.graph.volume).sum()
        assert score == pytest.approx(gpuasm.quality(case.graph, partition.labels, objective), rel=1e-12)

        projected = case.backend.project(coarser, partition)
        assert len(set(zip(projected.labels, partition.labels, strict=True))) == len(set(partition.labels))
        assert len(set(projected.labels)) == len(set(partition.labels))
        np.testing.assert_array_equal(projected.totals, case.tracked(projected.labels))


@pytest.mark.parametrize("weights", ["float32", "float64"])
def test_fixed_point_is_close_and_keeps_every_edge(weights):
    matrix = planted(2000, weights=weights)
    matrix.data[:] = np.where(matrix.data == matrix.data.max(), 1e6, matrix.data)
    matrix.data[:] = np.where(matrix.data == matrix.data.min(), 1e-30, matrix.data)
    level, unit, total, *_ = gpuasm.Graph(matrix, backend="cpu").storage.encoded
    assert level.weights.min() == 1
    assert 2**53 <= total / unit < 2**62
    np.testing.assert_allclose(level.weights * unit, matrix.data, rtol=0, atol=unit)
