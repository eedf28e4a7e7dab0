"""The multilevel search, written once for every objective and backend.

It is Louvain's and Leiden's: move nodes, refine the clusters into groups, contract the groups, and repeat on the
coarser graph. It then returns through the levels and moves nodes again on each.
"""

from __future__ import annotations

import random
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Contraction, Level, MoveOptions, Partition, Schedule, to_host
from ..graph.fixed_point import Encoded
from ..graph.subgraphs import list_entries
from ..objectives import FixedScaleModularity, Objective
from ..objectives.information import FunctionOfSums
from ..objectives.model import Model
from ..objectives.tracing.formula import Formula, trace
from .presets import BUSY_DEGREE, FINER, HUGE, NOISY_NODES, NOISY_SHARE, PATIENT, Cycle
from .scoring import FunctionScorer, SumScorer

MAX_DEPTH = 64
LOWER_LEVELS = 2
WORTH_A_LEVEL = 0.97  # a level that keeps more of its nodes than this, even with care for crowds, is the last


class Stage(NamedTuple):
    """A level with its clusters, and a mask of the nodes that must stay in theirs, or None."""

    level: Level
    partition: Partition
    held: Array


Trail = list[tuple[Stage, Contraction]]  # the way down, from the first level up


class Search:
    """The steps that improve a clustering of one graph. Its random choices follow from the seed alone."""

    def __init__(self, backend: Backend, graph: Encoded, objective: Objective, seed: int, volume: float = 0) -> None:
        self.backend, self.graph, self.objective = backend, graph, objective
        self.random = random.Random(str(seed))  # as an integer, −1 would seed like 1
        self.held: Array = None  # a mask of the nodes that stay where they start
        self.tags = np.empty((2, 0), np.int64)  # nodes and their tags: clusters that share a tag may not merge
        self.max_size = graph.size
        self.volume = volume or graph.total  # of the level, which may be a part of the graph
        self.top = graph.level  # the coarsest level of the last cycle
        self._formulas: dict[Objective, Formula] = {}
        self._tangent: Objective | None = None
        self._function = FunctionScorer(graph, objective) if isinstance(objective, FunctionOfSums) else None

    def on(self, level: Level) -> Search:
        """The search on some of the nodes, whose clusters score as they do in the whole graph."""
        volume, size = to_host(self.backend.xp.stack([level.volumes, level.sizes]).sum(axis=1)).tolist()
        graph, seed = self.graph._replace(level=level, size=size), self.random.getrandbits(32)
        return Search(self.backend, graph, self.as_sum(self.objective), seed, volume * graph.unit)

    def under(self, objective: Objective, seed: int) -> Search:
        return Search(self.backend, self.graph, objective, seed, self.volume)

    def modularity(self, resolution: float) -> Objective:
        """Modularity at a resolution that is relative to these nodes' own volume."""
        return FixedScaleModularity(self.volume / resolution)

    @property
    def is_free(self) -> bool:
        return self.held is None and self.max_size == self.graph.size

    @property
    def scorer(self) -> SumScorer:
        return self._function or SumScorer(self.scores)

    def linearise(self, labels: Array | None) -> None:
        """If the objective is not a plain sum, let its tangent at these clusters stand for it in the kernels.

        None is clusters of a few nodes.
        """
        if self._function:
            self.linearise_at(self._small_clusters() if labels is None else self.totals(labels)[1])

    def linearise_at(self, totals: np.ndarray) -> None:
        if function := self._function:
            self._tangent = function.objective.tangent(function.sums(function.parts(totals)), function.whole)

    def _small_clusters(self) -> np.ndarray:
        count, volume = max(1, self.graph.level.n_nodes // 4), self.graph.total / self.graph.unit
        return np.broadcast_to([volume / count, volume / count / 2, self.graph.level.n_nodes / count], (count, 3))

    def as_sum(self, objective: Objective) -> Objective:
        """The objective itself if it is a plain sum, and else its tangent."""
        if not isinstance(objective, FunctionOfSums):
            return objective
        if self._tangent is None:
            self.linearise(None)
        assert self._tangent is not None
        return self._tangent

    def exact_formula(self, objective: Objective) -> Formula:
        objective = self.as_sum(objective)
        if objective not in self._formulas:
            self._formulas[objective] = trace(objective, self.graph.total, self.graph.unit, self.graph.model)
        return self._formulas[objective]

    def formula(self, objective: Objective) -> Formula:
        """The formula that nodes move under."""
        return self.exact_formula(objective)

    def start(self, labels: Array = None, objective: Objective | None = None, level: Level | None = None) -> Stage:
        """A level, by default the first, with the clusters that `labels` gives or with single nodes."""
        if self._tangent is None and objective is None:
            self.linearise(labels)
        level, formula = level or self.graph.level, self.formula(objective or self.objective)
        held = self.held if level is self.graph.level else None
        if labels is None:
            return Stage(level, self.backend.singletons(level, formula), held)
        totals = self.backend.totals(level, labels, formula.program.tracks_within, formula.program.tracks_size)
        if formula.program.n_columns:
            columns = self.backend.column_sums(level.columns, labels, len(labels))
            totals = self.backend.xp.hstack([totals, columns.astype(totals.dtype)])
        return Stage(level, Partition(labels.copy(), totals), held)

    def draws(self, count: int) -> np.ndarray:
        """Uniform numbers below 1, from the one generator that NumPy promises never to change."""
        return np.random.RandomState(self.random.getrandbits(32)).random_sample(count)

    def move_nodes(self, stage: Stage, objective: Objective, schedule: Schedule | None) -> None:
        """Local moving, in place."""
        if schedule is not None:
            level, partition, held = stage
            formula = self.formula(objective)
            if formula.program.is_signed:  # the strongest link says nothing where links may hurt
                schedule = schedule._replace(prune_weak_links=False)
            if schedule.full_iterations and level.n_entries >= HUGE and is_busy(level):
                # Where many neighbours move at once, each acts on a stale view, and weak clusters never take hold.
                schedule = schedule._replace(batches=16 if level.n_entries >= 16 * HUGE else 8)
            self.backend.move_nodes(level, partition, MoveOptions(formula, schedule, self.random.getrandbits(32), held))

    def refine(self, stage: Stage, objective: Objective, schedule: Schedule | None) -> Array:
        """Refinement: connected groups inside the clusters, or without a schedule the clusters themselves."""
        if schedule is None:
            return stage.partition.labels
        formula, seed, bounds = self.formula(objective), self.random.getrandbits(32), stage.partition.labels
        return self.backend.move_nodes(stage.level, None, MoveOptions(formula, schedule, seed, bounds=bounds)).labels

    def contract(self, stage: Stage, groups: Array) -> tuple[Stage, Contraction]:
        """Aggregation: a node for each group, which is held if any of its members is. Also the way back."""
        contraction, held = self.backend.contract(stage.level, groups, stage.partition), None
        level = contraction.level
        if stage.level.columns.size:
            columns = self.backend.column_sums(stage.level.columns, contraction.coarse_nodes[groups], level.n_nodes)
            level = level._replace(columns=columns)
        if stage.held is not None:
            held = self.backend.xp.zeros(len(stage.held), bool)
            held[groups[stage.held]] = True
            held = held[contraction.origins]
        return Stage(level, contraction.partition, held), contraction

    def project(self, coarse: Stage, fine: Stage, contraction: Contraction) -> Stage:
        """`fine` with the clusters of the stage that it was contracted into."""
        contraction = contraction._replace(partition=coarse.partition)
        return fine._replace(partition=self.backend.project(contraction, fine.partition))

    def cycle(self, stage: Stage, cycle: Cycle, objective: Objective, groups: Array = None) -> Stage:
        """Go up until nothing merges, and down again. Given `groups`, the stage is contracted by those."""
        objective, trail = self.as_sum(objective), Trail()
        aims = [objective] * LOWER_LEVELS + [objective.finer(cycle.upper_factor)]
        while stage.level.n_entries and len(trail) < MAX_DEPTH:
            level, aim = stage.level, aims[min(len(trail), LOWER_LEVELS)]
            crowded = _is_crowded(level, trail[-1][0].level if trail else None)
            if has_moved := bool(trail) or groups is None:
                schedule = _with(cycle.later if trail else cycle.first, crowded)
                if schedule and cycle.is_patient and self.is_noisy(level):
                    schedule = schedule._replace(iterations=PATIENT.iterations, patience=PATIENT.patience)
                    self.move_nodes(stage, objective.finer(FINER), schedule)
                else:
                    self.move_nodes(stage, aim, schedule)
                groups = self.refine(stage, aim, _with(cycle.refine, crowded))
            coarse, contraction = self.contract(stage, groups)
            stuck = crowded and coarse.level.n_nodes > WORTH_A_LEVEL * level.n_nodes
            if has_moved and (stuck or coarse.level.n_entries == level.n_entries):
                break
            trail.append((stage, contraction))
            stage = coarse
        self.top = stage.level
        while trail:
            stage = self.project(stage, *trail.pop())
            self.move_nodes(stage, aims[min(len(trail), LOWER_LEVELS)], cycle.down)
        return stage

    def cycled(self, labels: Array, cycle: Cycle, groups: Array = None) -> Array:
        """The connected clusters that one cycle makes of these."""
        return self.connected(self.cycle(self.start(labels), cycle, self.objective, groups))

    def is_noisy(self, level: Level) -> bool:
        """Whether contraction has hidden so few edges that the groups so far are mostly noise.

        Merging those in haste would lock the noise in. So here nodes move until they settle.
        """
        first = self.graph.level
        return first.n_nodes > level.n_nodes >= NOISY_NODES and level.n_entries > NOISY_SHARE * first.n_entries

    def connected(self, stage: Stage) -> Array:
        return self.pieces(stage.partition.labels)

    def pieces(self, labels: Array) -> Array:
        """The connected pieces of the clusters, each labelled by its lowest node."""
        return self.backend.components(self.graph.level, labels)

    def edges_of(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each edge of these nodes, on the host: the node, its neighbour and the integer weight."""
        level, chosen = self.graph.level, self.backend.asarray(nodes)
        entries, offsets = list_entries(self.backend.xp, level.starts[chosen], level.ends[chosen])
        weights = to_host(level.weights[entries]) if len(level.weights) else np.ones(len(entries), np.int64)
        return np.repeat(nodes, np.diff(to_host(offsets))), to_host(level.neighbours[entries]), weights

    @cached_property
    def positive_edges(self) -> np.ndarray:
        """The two ends of each, on the host."""
        owners, neighbours, weights = self.edges_of(np.arange(self.graph.level.n_nodes))
        return np.stack([owners, neighbours])[:, (weights > 0) & (owners < neighbours)]

    def totals(self, labels: Array) -> tuple[np.ndarray, np.ndarray]:
        """The labels in use, ascending, and for each its integer volume, within weight, size and columns."""
        totals = self.backend.totals(self.graph.level, labels, within=True, size=True)
        used = self.backend.xp.flatnonzero(totals[:, 2])
        found = to_host(totals[used]).astype(np.int64)
        if (columns := self.graph.level.columns).size:
            found = np.hstack([found, to_host(self.backend.column_sums(columns, labels, len(labels))[used])])
        return to_host(used), found

    def scores(self, totals: np.ndarray) -> np.ndarray:
        """The score, or the tangent's, for each row of totals. These are the same bits on every machine."""
        return self.exact_formula(self.objective).scores(totals)

    def plain_scores(self, totals: np.ndarray) -> np.ndarray:
        """For rows of only volume, within weight and size, as if the graph were plain."""
        graph = self.graph
        model = Model(size=graph.model.size, size_unit=graph.model.size_unit)
        return trace(self.objective, graph.total, graph.unit, model).scores(totals)

    def score(self, labels: Array) -> float:
        return self.scorer.score(self.totals(labels)[1])


def is_busy(level: Level) -> bool:
    return level.n_entries >= BUSY_DEGREE * level.n_nodes


def _is_crowded(level: Level, finer: Level | None) -> bool:
    """Whether many nodes are likely to want the same cluster, as in a clique: the level is dense, or hardly shrank."""
    return 4 * level.n_entries > level.n_nodes**2 or (finer is not None and 4 * level.n_nodes > 3 * finer.n_nodes)


def _with(schedule: Schedule | None, crowded: bool) -> Schedule | None:
    return schedule._replace(crowded=True) if schedule and crowded else schedule
