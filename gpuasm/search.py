"""The multilevel search, written once for every objective and backend.

It is Louvain's and Leiden's: move nodes, refine the clusters into groups, contract the groups, and repeat on the
coarser graph. It then returns through the levels and moves nodes again on each.
"""

from __future__ import annotations

import math
import random

import numpy as np

from .backends import to_host
from .backends.interface import Array, Backend, Contraction, Level, Partition, Schedule
from .efforts import Cycle, paced
from .fixed_point import Encoded
from .formula import Formula, trace
from .objectives import Objective

MAX_DEPTH = 64
WORTH_A_LEVEL = 0.97  # a level that keeps more of its nodes than this, even with care for crowds, is the last


class Search:
    """The steps that improve a clustering of one graph. Its random choices follow from the seed alone."""

    def __init__(self, backend: Backend, graph: Encoded, objective: Objective, seed: int) -> None:
        self.backend, self.graph, self.objective = backend, graph, objective
        self.random = random.Random(str(seed))  # as an integer, −1 would seed like 1
        self.held: Array = None  # a mask of the nodes that stay where they start
        self._formulas: dict[Objective, Formula] = {}

    def formula(self, objective: Objective) -> Formula:
        if objective not in self._formulas:
            self._formulas[objective] = trace(objective, self.graph.total, self.graph.unit)
        return self._formulas[objective]

    def start(self, labels: Array | None = None) -> Partition:
        """The clusters that `labels` gives, or singletons."""
        level, formula = self.graph.level, self.formula(self.objective)
        if labels is None:
            return self.backend.singletons(level, formula)
        program = formula.program
        return Partition(labels.copy(), self.backend.totals(level, labels, program.tracks_within, program.tracks_size))

    def draws(self, count: int) -> np.ndarray:
        """Uniform numbers below 1, from the one generator that NumPy promises never to change."""
        return np.random.RandomState(self.random.getrandbits(32)).random_sample(count)

    def move_nodes(
        self, level: Level, partition: Partition, objective: Objective, schedule: Schedule | None, held: Array = None
    ) -> None:
        if schedule is not None:
            formula = self.formula(objective)
            self.backend.move_nodes(level, partition, formula, schedule, self.random.getrandbits(32), held)

    def refine(self, level: Level, partition: Partition, objective: Objective, schedule: Schedule | None) -> Array:
        if schedule is None:
            return partition.labels
        formula = self.formula(objective)
        return self.backend.refine(level, partition.labels, formula, schedule, self.random.getrandbits(32))

    def cycle(self, partition: Partition, cycle: Cycle, objective: Objective, groups: Array | None = None) -> Partition:
        """Go up until nothing merges, and down again. Given `groups`, the first level is contracted by those."""
        level, held, coarse_objective = self.graph.level, self.held, objective.finer(cycle.caution)
        trail: list[tuple[Level, Partition, Contraction, Objective, Array]] = []
        while level.n_entries and len(trail) < MAX_DEPTH:
            depth = len(trail)
            aim = objective if depth < cycle.cautious_from else coarse_objective
            crowded = _is_crowded(level, trail[-1][0] if trail else None)
            if depth or groups is None:
                self.move_nodes(level, partition, aim, paced(_at(cycle.up, depth, crowded), level), held)
                groups = self.refine(level, partition, aim, _at(cycle.refine, depth, crowded))
            coarser = self.backend.contract(level, groups, partition)
            stuck = crowded and coarser.level.n_nodes > WORTH_A_LEVEL * level.n_nodes
            if stuck or coarser.level.n_entries == level.n_entries:
                break
            trail.append((level, partition, coarser, aim, held))
            level, partition, held = coarser.level, coarser.partition, self._held_groups(coarser, held)
        while trail:
            level, contracted, coarser, aim, held = trail.pop()
            partition = self.backend.project(coarser._replace(partition=partition), contracted)
            del coarser, contracted  # frees the coarser level
            self.move_nodes(level, partition, aim, _at(cycle.down, len(trail)), held)
        return partition

    def _held_groups(self, coarser: Contraction, held: Array) -> Array:
        """A group is held if any of its nodes is."""
        if held is None:
            return None
        groups = self.backend.xp.zeros(len(held), bool)
        groups[coarser.groups[held]] = True
        return groups[coarser.origins]

    def connected(self, partition: Partition) -> Array:
        return self.pieces(partition.labels)

    def pieces(self, labels: Array) -> Array:
        """The connected pieces of the clusters, each labelled by its lowest node."""
        return self.backend.components(self.graph.level, labels)

    def scores(self, labels: Array) -> tuple[np.ndarray, np.ndarray]:
        """The labels in use, ascending, and their clusters' scores.

        These come from the integer weights and are the same bits on every backend, so they may decide things.
        """
        totals = self.backend.totals(self.graph.level, labels, within=True, size=True)
        used = self.backend.xp.flatnonzero(totals[:, 2])
        return to_host(used), self.scores_of(to_host(totals[used]))

    def scores_of(self, totals: np.ndarray) -> np.ndarray:
        """The score for each row of integer volume, within weight and size."""
        (volumes, within, sizes), unit = totals.T.astype(np.float64), self.graph.unit
        return self.objective.scores(within * unit, volumes * unit, sizes, self.graph.total)

    def score(self, labels: Array) -> float:
        return math.fsum(self.scores(labels)[1])


def _is_crowded(level: Level, finer: Level | None) -> bool:
    """Whether many nodes are likely to want the same cluster, as in a clique: the level is dense, or hardly shrank."""
    return 4 * level.n_entries > level.n_nodes**2 or (finer is not None and 4 * level.n_nodes > 3 * finer.n_nodes)


def _at(schedules: tuple[Schedule | None, ...], depth: int, crowded: bool = False) -> Schedule | None:
    schedule = schedules[min(depth, len(schedules) - 1)]
    return schedule._replace(crowded=True) if schedule and crowded else schedule
