"""The kernels' shortcuts against a plain reference, since both backends could share a mistake in them."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import planted

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm.backends import to_host
from gpuasm.backends.interface import MoveOptions, MoveState, Phase, Schedule
from gpuasm.objectives import Pruning
from gpuasm.search.constraints.constrained import Capped
from gpuasm.search.leiden import Search


@gpuasm.objective
def rich_get_richer(within, volume, size):
    return within * within / volume - volume / 3


OBJECTIVES = [ASM(0, 2), ASM(60, 2), gpuasm.Modularity(), gpuasm.CPM(0.3), rich_get_richer]
ON_CPU_ONLY = [gpuasm.NormalizedCut(0.3), gpuasm.UnnormalizedCut(), Capped(ASM(60, 2), 12.0, 0.001)]


class Steps:
    """The kernel's phases on a contracted level, whose nodes have heavy loops, beside dense arithmetic."""

    def __init__(self, objective, seed, backend):
        matrix, random = planted(240, degree=7, block=24, weights="whole", seed=seed), np.random.default_rng(seed)
        graph = gpuasm.Graph(
            matrix + sp.diags_array(random.choice([0.0, 40.0, 400.0], 240, p=[0.8, 0.1, 0.1])), backend
        )
        self.engine, self.objective, self.total = graph.backend, objective, graph.volume
        search, xp = Search(self.engine, graph.storage.encoded, objective, seed), self.engine.xp
        triples = self.engine.asarray(np.arange(240, dtype=np.int32) // 3 * 3)
        self.level = search.contract(search.start(triples), triples)[0].level
        members = np.eye(80).repeat(3, axis=0)
        self.matrix = members.T @ graph.to_scipy().toarray() @ members
        labels = np.where(random.random(80) < 0.12, random.integers(0, 80, 80), np.arange(80) // 8).astype(np.int32)
        formula = search.formula(objective)
        labels, program = self.engine.asarray(labels), formula.program
        totals = self.engine.totals(self.level, labels, program.tracks_within, program.tracks_size)
        vacant, inflow = xp.full(80, -1, np.int32), xp.zeros((160, program.n_totals), totals.dtype)
        self.state = MoveState(xp.zeros(80, totals.dtype), vacant, vacant.copy(), inflow, labels, totals)
        self.options = MoveOptions(formula, Schedule(3, batches=1, crowded=True), seed, None, None)
        self.scratch = self.engine.move_scratch(self.level, self.options)

    def take(self, *phases):
        for phase in phases:
            self.engine.move_step(self.level, self.state, self.scratch, phase, 0, 0)
        return to_host(self.state.labels).copy()

    def gains(self, labels, neighbours_labels):
        """Each node's gain from joining each linked cluster or its own, with the totals that `labels` gives."""
        members, loops, strengths = np.eye(80)[labels], self.matrix.diagonal(), self.matrix.sum(axis=1)
        counts = to_host(self.level.sizes)  # a node without edges is in no coarse node
        edges = self.matrix - np.diag(loops)
        links = edges @ np.eye(80)[neighbours_labels]
        within = (members.T @ self.matrix @ members).diagonal() - members * (loops[:, None] + 2 * edges @ members)
        volumes, sizes = (
            strengths @ members - members * strengths[:, None],
            counts @ members - members * counts[:, None],
        )
        with np.errstate(all="ignore"):
            before = np.where(sizes > 0, self.objective.score(within, volumes, sizes, self.total), 0)
        after = self.objective.score(
            within + loops[:, None] + 2 * links, volumes + strengths[:, None], sizes + counts[:, None], self.total
        )
        return np.where((links > 0) | (members > 0), after - before, -np.inf)


def check_proposals(objective, seed, backend):
    steps = Steps(objective, seed, backend)
    labels = steps.take(Phase.SCHEDULE, Phase.PROPOSE)
    targets, gains = to_host(steps.state.targets), steps.gains(labels, labels)
    chosen = np.where(targets < 0, labels, targets)
    stays_in_company = np.isin(chosen, labels)  # the rest leave for an empty cluster
    best = gains.max(axis=1)
    assert (targets >= 0).sum() > 2
    assert gains[np.arange(80), chosen][stays_in_company] == pytest.approx(best[stays_in_company], rel=1e-9, abs=1e-12)


def check_waking(objective, seed, backend):
    steps = Steps(objective, seed, backend)
    before = steps.take(Phase.SCHEDULE, Phase.PROPOSE)
    is_content = np.isin(to_host(steps.state.targets), [-1, *before])
    after = steps.take(Phase.ADMIT, Phase.APPLY)
    asleep, gains = np.flatnonzero((to_host(steps.state.slack) >= 0) & is_content), steps.gains(before, after)
    gains[:, ~np.isin(np.arange(80), before)] = -np.inf
    assert gains[asleep, after[asleep]] == pytest.approx(gains[asleep].max(axis=1), rel=1e-9, abs=1e-12)
    return len(asleep)


@pytest.mark.parametrize("objective", OBJECTIVES + ON_CPU_ONLY, ids=repr)
def test_each_node_proposes_its_best_cluster(objective):
    for seed in range(20):
        check_proposals(objective, seed, "cpu")


@pytest.mark.parametrize("objective", [*OBJECTIVES[:4], *ON_CPU_ONLY], ids=repr)
def test_a_node_sleeps_only_while_its_links_leave_its_choice_the_best(objective):
    assert sum(check_waking(objective, seed, "cpu") for seed in range(20)) > 10


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_the_cuda_kernels_too(objective, cuda):
    for seed in range(3):
        check_proposals(objective, seed, cuda)
        check_waking(objective, seed, cuda)


def test_a_node_with_a_heavy_loop_leaves_for_a_weaker_link():
    graph = gpuasm.Graph(np.array([[25, 10, 1], [10, 6, 0], [1, 0, 0]]))
    search = Search(graph.backend, graph.storage.encoded, ASM(0, 2), 0)
    stage = search.start(np.array([1, 1, 2], np.int32))._replace(held=np.array([False, True, True]))
    search.move_nodes(stage, ASM(0, 2), Schedule(1))
    assert stage.partition.labels.tolist() == [2, 1, 2]


def test_a_subclass_with_a_formula_of_its_own_is_not_pruned():
    @dataclass(frozen=True)
    class Other(gpuasm.Modularity):
        def score(self, within, volume, size, total):
            return within * size

    assert (Other().pruning, gpuasm.Modularity().pruning) == (Pruning.NONE, Pruning.ALONE)
