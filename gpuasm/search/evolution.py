"""Carries out a plan: one run of the search, or for the best effort many, recombined and perturbed."""

from __future__ import annotations

import math

import numpy as np

from ..backends.interface import Array
from ..objectives.information import FunctionOfSums
from ..progress import Progress
from .efforts import PATIENT, REWORKING, THOROUGH, Plan, runs_on_kind
from .guiding import guide_for, guided
from .ladder import effective_count
from .leiden import Search, Stage
from .linearising import linearised
from .merging import ClusterGraph
from .overlaps import Overlaps
from .recombination import better_of

DETUNINGS = (0.7, 1.0, 1.0, 1.4, 2.0)  # later runs start from other scales, and so differ more
FEW_DETUNINGS = (1.0, 1.4, 2.0)  # in turn, where there are too few runs to leave that to chance
PERTURBATIONS = 2  # after each run
PERTURBED_SHARE = 0.3
WEAK_CUT = 0.55  # structure is weak if a first cycle cuts more than this share of the weight
EMERGING = 0.015  # there, cycles go on while each raises the score by this share
FOLD = 0.6  # the share of the large clusters that a fold leaves


def optimise(search: Search, plan: Plan, initial: Array | None, report: Progress) -> Array:
    """Connected clusters, each labelled by its lowest node. `initial` must be so too, and is never better."""
    n_runs = plan.islands * plan.runs
    best = _run(search, plan, initial, 1.0, lambda fraction: report(fraction / n_runs))
    if plan.retries and search.graph.model.factors:
        n_entries = search.graph.kind.n_entries  # the whole graph's, even if the search is of a part
        n_runs = runs_on_kind(n_entries, search.graph.level.signed, lambda: effective_count(search.totals(best)[1]))
        plan, report = plan._replace(runs=n_runs), lambda fraction: None
    if initial is not None:
        best = better_of(search, initial, best)
    # One line of offspring soon stops changing, so each island starts afresh and meets the best only at its end.
    incumbent = None
    for index in range(1, n_runs):
        detuning = FEW_DETUNINGS[index % 3] if plan.retries else search.random.choice(DETUNINGS)
        candidate = _run(search, plan, None, detuning, lambda fraction: None)
        best = _recombine(search, best, candidate) if index % plan.runs else candidate
        for _ in range(PERTURBATIONS):
            best = _perturb(search, best)
        if index % plan.runs == plan.runs - 1:
            incumbent = best = best if incumbent is None else _recombine(search, incumbent, best)
        report((index + 1) / n_runs)
    return best


def _run(search: Search, plan: Plan, initial: Array | None, detuning: float, report: Progress) -> Array:
    first, *later = plan.cycles
    if isinstance(search.objective, FunctionOfSums):
        labels = linearised(search, plan, initial, detuning, report)
        report(1.0)
        return labels
    if initial is None and (guide := guide_for(search)):
        labels = guided(search, guide, bool(later), detuning, report)
        report(1.0)
        return labels
    stage = search.cycle(search.start(initial), first, search.objective.finer(detuning))
    score = None
    if later and search.cut_at_top() > WEAK_CUT:
        stage, score = _folded(search, stage)
    for index, cycle in enumerate(later, 1):
        report(index / len(plan.cycles))
        stage = search.cycle(stage, cycle, search.objective)
    # Faint groups come out bit by bit.
    while score is not None and (reached := search.score(stage.partition.labels)) > score + EMERGING * abs(score):
        stage, score = search.cycle(stage, REWORKING, search.objective), reached
    report(1.0)
    return search.connected(stage)


def _folded(search: Search, stage: Stage) -> tuple[Stage, float]:
    """Merge clusters although that loses, move nodes until they settle, and go on while that wins in the end.

    Where most weight is cut, every node is near a border, and fewer clusters than merging alone reaches are better.
    """
    best, best_score = stage, -math.inf
    while True:
        search.move_nodes(stage, search.objective, PATIENT)
        clusters = ClusterGraph(search, stage.partition.labels, every_border=False)
        if (score := clusters.score()) <= best_score:
            return best, best_score
        best, best_score = stage, score
        if not clusters.fold(FOLD):
            return best, best_score
        stage = search.start(clusters.merged_labels())


def _recombine(search: Search, best: Array, candidate: Array) -> Array:
    """Search again with the nodes on which both agree tied together. The outcome is no worse than either."""
    groups = Overlaps.of(best, candidate).pairs
    start = search.start(search.random.choice([best, candidate, groups, groups]))
    child = search.cycle(start, THOROUGH, search.objective, groups)
    child = search.cycle(child, THOROUGH, search.objective)
    return better_of(search, better_of(search, best, search.connected(child)), candidate)


def _perturb(search: Search, best: Array) -> Array:
    """Give some nodes the cluster of a random neighbour, and search again. The outcome is no worse."""
    backend, level = search.backend, search.graph.level
    draws = backend.asarray(search.draws(level.n_nodes))
    if search.held is not None:
        draws[search.held] = 1.0
    nodes = backend.xp.flatnonzero((draws < PERTURBED_SHARE) & (level.ends > level.starts))
    starts = level.starts[nodes]
    offsets = (draws[nodes] * 2**40).astype(np.int64) % (level.ends[nodes] - starts)
    labels = best.copy()
    labels[nodes] = best[level.neighbours[starts + offsets]]
    return better_of(search, best, search.connected(search.cycle(search.start(labels), THOROUGH, search.objective)))
