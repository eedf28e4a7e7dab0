"""Lets modularity guide the search for an objective under which local moving gets stuck.

Under modularity a link is worth the same in a cluster of any size, so clusters grow steadily from single nodes. Under
other objectives no pair may gain although the whole clique does, or every merge may gain until one cluster is left.
But around clusters of any one size, an objective acts like modularity at some resolution. So the search tries that
range of resolutions, and the objective itself picks among the outcomes and improves on them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .backends.interface import Array
from .efforts import ADAPTING, QUICK, REWORKING
from .ladder import SMALL_BASE, Rung, climb
from .progress import Report
from .recombination import better_of, overlay
from .search import Search

STEP = 4  # between resolutions; the objective's own moves bridge that much
BOLD = 0.75  # below this resolution, clusters that are still ragged run together
INNER_SHARE = 0.75  # of a typical cluster's volume
OWN_BOOST = 3
WORTH_POOLING = 0.02
MANY_CANDIDATES_BELOW = 2**18  # stored entries
ROUNDS, RECOMBINED, WORTH_A_ROUND = 6, 2, 0.003


class Guide(NamedTuple):
    """The range of resolutions that an objective acts like on one graph."""

    highest: float
    lowest: float
    pairs_gain: bool  # its clusters may be as small as a few nodes, which its own moves find best


def guide_for(search: Search) -> Guide | None:
    """None for an objective that acts so much like one resolution that it needs no guide."""
    level, total = search.graph.level, search.graph.total / search.graph.unit
    if not level.n_entries:
        return None
    sizes = 2.0 ** np.arange(2, max(3, level.n_nodes.bit_length() - 1))
    volumes = sizes * total / level.n_nodes
    within = INNER_SHARE * volumes
    totals = [(volumes, within, sizes), (2 * volumes, 2 * within, 2 * sizes), (2 * volumes, 2 * volumes, 2 * sizes)]
    one, unlinked, linked = search.scores(np.concatenate(totals, axis=1).T).reshape(3, -1)
    # Two such clusters gain by merging once their link passes a threshold. Modularity's is r·v²/V.
    with np.errstate(all="ignore"):
        thresholds = (2 * one - unlinked) / (linked - unlinked) * (volumes - within)
    resolutions = np.nan_to_num(thresholds * total / (volumes * volumes), nan=0.0, posinf=0.0, neginf=0.0)
    highest, lowest = float(resolutions.max()), max(1.0, float(resolutions.min()))
    if BOLD <= highest <= STEP * lowest:
        return None
    finest = 2 * level.n_nodes**2 / level.n_entries  # from here on, modularity leaves average nodes alone
    return Guide(min(highest, finest), min(lowest, finest), 8 * highest > finest)


def guided(search: Search, guide: Guide, rework: bool, detuning: float, report: Report) -> Array:
    """Connected clusters, each labelled by its lowest node."""
    candidates = [_adapted(search, labels) for labels in _starts(search, guide, detuning)]
    if len(candidates) > 1:
        candidates.sort(key=search.score, reverse=True)
    report(0.6)
    best = _pooled(search, reduce(partial(better_of, search), candidates))
    return _reworked(search, best, candidates[1 : 1 + RECOMBINED]) if rework else best


def _starts(search: Search, guide: Guide, detuning: float) -> Iterator[Array]:
    rungs = _rungs(search, guide, detuning)
    if search.graph.level.n_entries >= MANY_CANDIDATES_BELOW:
        # Scraps cost a finer rung more than they will once the objective has merged them.
        scores = [search.scores(rung.totals) for rung in rungs]
        best, hopeful = (int(np.argmax([math.fsum(each.clip(least)) for each in scores])) for least in (-np.inf, 0))
        rungs = [rungs[at] for at in sorted({best, hopeful if hopeful < best else max(0, best - 1)})]
    while rungs:
        yield rungs.pop().labels(search)
    if guide.pairs_gain:
        yield search.cycle(search.start(), QUICK, search.objective.finer(OWN_BOOST * detuning)).partition.labels


def _rungs(search: Search, guide: Guide, detuning: float) -> list[Rung]:
    """The distinct clusterings over the guide's range."""
    top, rungs = guide.lowest, list[Rung]()
    step = STEP // 2 if search.graph.level.n_entries < SMALL_BASE else STEP
    while top * step <= 1.5 * guide.highest:
        top *= step
    for rung in climb(search, top * detuning, step):
        if not rungs or rung.totals is not rungs[-1].totals:
            rungs.append(rung)
        if rung.resolution <= guide.lowest * detuning:
            break
    return rungs


def _adapted(search: Search, labels: Array) -> Array:
    return search.connected(search.cycle(search.start(labels), ADAPTING, search.objective))


def _pooled(search: Search, labels: Array) -> Array:
    """Try the clusters that score below 0 as one. That can win although no two of them gain by merging."""
    names, totals = search.totals(labels)
    scores = search.scores(totals)
    if -math.fsum(scores.clip(None, 0)) <= WORTH_POOLING * abs(math.fsum(scores)):
        return labels
    renamed = np.arange(len(labels), dtype=np.int32)
    renamed[names[scores < 0]] = names[scores.argmin()]
    return better_of(search, labels, _adapted(search, search.pieces(search.backend.asarray(renamed)[labels])))


def _reworked(search: Search, best: Array, others: list[Array]) -> Array:
    """Leiden's cycle for as long as it pays, at first on the groups that `best` shares with each of the others."""
    is_small, score = search.graph.level.n_entries < MANY_CANDIDATES_BELOW, search.score(best)
    for index in range(ROUNDS):
        groups = overlay(search, best, others[index])[2] if is_small and index < len(others) else None
        stage = search.cycle(search.start(best), REWORKING, search.objective, groups)
        best = better_of(search, best, search.connected(stage))
        before, score = score, search.score(best)
        if groups is None and score - before <= (WORTH_A_ROUND if is_small else 10 * WORTH_A_ROUND) * abs(score):
            break
    return best
