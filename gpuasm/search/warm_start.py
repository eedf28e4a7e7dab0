"""Starts from modularity's clusters, for an objective under which local moving gets stuck.

Under modularity a link is worth the same in a cluster of any size, so clusters grow steadily from single nodes. Under
other objectives no pair may gain although the whole clique does, or every merge may gain until one cluster is left.
But around clusters of any one size, an objective acts like modularity at some resolution. So the search follows the
resolution path through that range, and the objective itself picks among the steps and improves on them.
"""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..backends import Array
from ..objectives.information import FunctionOfSums
from .improving import better_of, improve, recombine, regrouped
from .leiden import Search
from .merging import ClusterGraph
from .path import distinct_steps, finest_resolution
from .presets import ADAPTING, FINER, LOUVAIN, REWORKING, Preset

ALIKE = 4  # an objective's own moves bridge resolutions that are so far apart
BOLD = 0.8  # below this resolution, clusters that are still ragged run together
SMOOTH_SHARE, RAGGED_SHARE = 0.75, 0.25  # of the volume inside a finished cluster, and inside one that is forming
LAST_MERGES = 128  # from so many clusters down, they merge a quarter at a time


class Resolutions(NamedTuple):
    """The range of resolutions that an objective acts like on one graph."""

    highest: float
    lowest: float
    needs_warm_start: bool


def resolutions_of(search: Search) -> Resolutions:
    level, finest = search.graph.level, finest_resolution(search)
    if isinstance(search.objective, FunctionOfSums):
        return Resolutions(finest, 1 / 8, True)
    # Clusters of average nodes, from four nodes to half the graph: smooth ones, and then a ragged one of four.
    sizes = 2.0 ** np.append(np.arange(2, max(3, level.n_nodes.bit_length() - 1)), 2)
    volumes = sizes * (search.volume / search.graph.unit / level.n_nodes)
    within = volumes * np.append(np.full(len(sizes) - 1, SMOOTH_SHARE), RAGGED_SHARE)
    sizes *= search.graph.size / level.n_nodes
    totals = [(volumes, within, sizes), (2 * volumes, 2 * within, 2 * sizes), (2 * volumes, 2 * volumes, 2 * sizes)]
    one, unlinked, linked = search.plain_scores(np.concatenate(totals, axis=1).T).reshape(3, -1)
    # Two such clusters gain by merging once their link passes a threshold. Modularity's is r·v²/V.
    with np.errstate(all="ignore"):
        thresholds = (2 * one - unlinked) / (linked - unlinked) * (volumes - within)
    resolutions = thresholds * (search.volume / search.graph.unit) / (volumes * volumes)
    *smooth, ragged = np.where(np.isfinite(resolutions), resolutions, 0.0).tolist()
    highest, lowest = max(1.0, *smooth), max(1.0, min(smooth))
    return Resolutions(min(highest, finest), min(lowest, 4 * finest), highest > ALIKE * lowest or ragged < BOLD)


def warm_start(search: Search, preset: Preset, span: Resolutions, factor: float) -> Array:
    """Connected clusters, each labelled by its lowest node. `factor` shifts the resolutions."""
    objective, is_thorough = search.objective, preset.is_thorough
    steps = distinct_steps(search, preset, factor * max(span.highest, span.lowest), factor * span.lowest)
    chosen = sorted(range(len(steps)), key=lambda at: -search.scorer.score(steps[at].totals))[: preset.starts]
    if isinstance(objective, FunctionOfSums):
        tries_own = is_thorough or objective.counts_nodes  # modularity pays no heed to sizes
    else:  # scraps cost a step more than they will once the objective has merged them
        chosen.append(int(np.argmax([math.fsum(search.scores(step.totals).clip(0)) for step in steps])))
        tries_own, factor = span.highest >= finest_resolution(search), FINER * factor
    starts = [search.backend.asarray(steps[at].labels) for at in dict.fromkeys(chosen)]
    adapt = partial(search.cycled, cycle=REWORKING if is_thorough else ADAPTING)
    found = [improve(search, search.pieces(labels), math.inf, adapt) for labels in starts]
    if tries_own:  # its own moves are best at finding clusters of a few nodes
        search.linearise_at(steps[0].totals)
        own = search.cycle(search.start(), LOUVAIN, search.as_sum(objective).finer(factor))
        found.append(improve(search, search.connected(own), math.inf, adapt))
    found.sort(key=search.score)
    best = reduce(partial(recombine if is_thorough else better_of, search), reversed(found))
    best = regrouped(search, best) if is_thorough else best
    step = partial(_cycle_and_mend, search) if isinstance(objective, FunctionOfSums) else None
    return improve(search, best, preset.least_gain, step) if preset.cycles else best


def _cycle_and_mend(search: Search, labels: Array) -> Array:
    """A cycle under a tangent. If that loses, its clusters merge by their exact gains.

    Where little is cut, the map equation's tangent shatters a large cluster, and any flatter one swallows the small
    ones around it. Exact merges put the large one together again, and leave those.
    """
    trial = search.cycled(labels, REWORKING)
    if search.score(trial) >= search.score(labels):
        return trial
    clusters, count = ClusterGraph(search, trial), math.inf
    while clusters.count < count:  # each merge changes the gains of all others
        count = clusters.count
        clusters.merge(lambda _, gains: gains > 0, min(3 * count // 4, LAST_MERGES), search.max_size)
    return clusters.merged_labels()
