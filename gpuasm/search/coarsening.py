"""Contracts the first level of a large graph once, so that the cycles of a run need not visit it."""

import math

from ..backends.interface import Array, Contraction, Level
from ..objectives import Objective
from .leiden import Search, Stage, Trail
from .presets import CLOSED, FEW_NEIGHBOURS, GROUPING, LARGE, MANY, OPENING, Preset


def first_groups(search: Search, preset: Preset, objective: Objective, resolution: float = 1.0) -> tuple[Stage, bool]:
    """The first level after local moving. Also whether its groups are trees that hold most of the edges.

    On a large graph nodes start in cheap groups, unless modularity's clusters at this resolution may be smaller.
    """
    level, groups, iterations, is_sparse = search.graph.level, None, preset.iterations + 1, False
    is_cheap = search.is_free and not search.graph.kind.is_signed and resolution * MANY < level.n_nodes
    if is_cheap and level.n_entries >= LARGE:
        groups, inside = _trees(search, level)
        is_sparse = 2 * inside > level.n_entries
        iterations = preset.iterations - 1 - is_sparse if inside else preset.iterations
        groups = groups if inside else _follow(search, level, search.volume / level.n_entries)
    stage = search.start(groups, objective)
    if iterations:
        search.move_nodes(stage, objective, GROUPING._replace(iterations=iterations))
    return stage, is_sparse


def coarsen(search: Search, preset: Preset, resolution: float) -> tuple[Stage, Trail]:
    """The level whose nodes are the first groups, or on a sparse graph trees of those; and the way back."""
    objective = search.objective
    fine, is_sparse = first_groups(search, preset, objective, resolution)
    stage, contraction = search.contract(fine, fine.partition.labels)
    trail = [(fine, contraction)]
    if is_sparse and stage.level.n_entries:
        fine = search.start(_follow(search, stage.level, math.inf), objective, stage.level)
        search.move_nodes(fine, objective, OPENING._replace(iterations=1))
        stage, contraction = search.contract(fine, fine.partition.labels)
        trail.append((fine, contraction))
    return stage, trail


def _follow(search: Search, level: Level, centre_weight: float) -> Array:
    """Stars: a node is a centre with the chance of this weight over its own. Or, if that is infinite, trees."""
    steps = search.backend.best_neighbours(level, centre_weight / search.graph.unit, search.random.getrandbits(32))
    return search.backend.find_roots(steps)


def _trees(search: Search, level: Level) -> tuple[Array, int]:
    """The groups that form if each node follows its best neighbour, and their count of entries; 0 if they will not do.

    Trees run across clusters where nodes have many neighbours, or where no short cycles join them.
    """
    xp = search.backend.xp
    if 2 * int(xp.count_nonzero(level.ends - level.starts < FEW_NEIGHBOURS)) < level.n_nodes:
        return None, 0
    groups = _follow(search, level, math.inf)
    inside = level.n_entries - int(search.backend.outside_degrees(level, groups).sum())
    followed = 2 * int(xp.count_nonzero(groups != xp.arange(level.n_nodes, dtype=groups.dtype)))
    least = CLOSED / 2 if 2 * inside > level.n_entries else CLOSED  # the sparser the graph, the rarer its cycles
    return groups, inside if inside - followed >= least * (level.n_entries - followed) else 0


def uncoarsen(search: Search, preset: Preset, stage: Stage, trail: Trail) -> Stage:
    """The clusters on the first level. Only the members of a group that borders on another cluster may move."""
    while trail:
        fine, contraction = trail.pop()
        is_inside = search.backend.outside_degrees(stage.level, stage.partition.labels) == 0
        held = on_members(search.backend.xp.append(is_inside, True), contraction)
        stage = search.project(stage, fine, contraction)
        del fine, contraction  # frees the coarser level
        held = held if stage.held is None else held | stage.held
        search.move_nodes(stage._replace(held=held), search.objective, preset.smoothing)
    return stage


def on_members(values: Array, contraction: Contraction) -> Array:
    """For each fine node, the value of its coarse node. The last value is for the nodes that have none."""
    return values.take(contraction.coarse_nodes).take(contraction.groups)
