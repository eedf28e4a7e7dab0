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

from ..backends.interface import Array
from ..objectives import Modularity
from ..progress import Progress
from .efforts import ADAPTING, QUICK, REWORKING, SMOOTHING, THOROUGH
from .ladder import SMALL_BASE, Rung, climb
from .leiden import Search
from .overlaps import Overlaps
from .recombination import better_of

STEP = 4  # between resolutions; the objective's own moves bridge that much
BOLD = 0.8  # below this resolution, clusters that are still ragged run together
SMOOTH_SHARE, RAGGED_SHARE = 0.75, 0.25  # of the volume inside a finished cluster, and inside one that is forming
OWN_BOOST = 3
WITHIN_REACH = 0.2  # about the most that adapting adds to the score of a good rung
WORTH_POOLING = 0.02
MANY_CANDIDATES_BELOW = 2**18  # stored entries
ROUNDS, RECOMBINED, WORTH_A_ROUND = 6, 2, 0.003


class Guide(NamedTuple):
    """The range of resolutions that an objective acts like on one graph."""

    highest: float
    lowest: float
    pairs_gain: bool  # its clusters may be as small as a few nodes, which its own moves find best


def _typical_clusters(search: Search) -> tuple[np.ndarray, np.ndarray]:
    """The sizes and integer volumes of clusters of average nodes, from four nodes to half the graph."""
    n_nodes = search.graph.level.n_nodes
    sizes = 2.0 ** np.arange(2, max(3, n_nodes.bit_length() - 1))
    return sizes, sizes * (search.graph.total / search.graph.unit / n_nodes)


def _resolutions(search: Search, inner_share: float) -> np.ndarray:
    """For each typical cluster with this share of its volume inside, the resolution that the objective acts like."""
    sizes, volumes = _typical_clusters(search)
    within = inner_share * volumes
    totals = [(volumes, within, sizes), (2 * volumes, 2 * within, 2 * sizes), (2 * volumes, 2 * volumes, 2 * sizes)]
    one, unlinked, linked = search.plain_scores(np.concatenate(totals, axis=1).T).reshape(3, -1)
    # Two such clusters gain by merging once their link passes a threshold. Modularity's is r·v²/V.
    with np.errstate(all="ignore"):
        thresholds = (2 * one - unlinked) / (linked - unlinked) * (volumes - within)
    resolutions = thresholds * (search.graph.total / search.graph.unit) / (volumes * volumes)
    return np.where(np.isfinite(resolutions), resolutions, 0.0)


def guide_for(search: Search) -> Guide | None:
    """None for an objective that acts so much like one resolution that it needs no guide."""
    level = search.graph.level
    if not level.n_entries:
        return None
    resolutions = _resolutions(search, SMOOTH_SHARE)
    highest, lowest = float(resolutions.max()), max(1.0, float(resolutions.min()))
    if highest <= STEP * lowest and _resolutions(search, RAGGED_SHARE)[0] >= BOLD:
        return None
    finest = 2 * level.n_nodes**2 / level.n_entries  # from here on, modularity leaves average nodes alone
    return Guide(min(max(highest, lowest), finest), min(lowest, finest), 8 * highest > finest)


def guided(search: Search, guide: Guide, rework: bool, detuning: float, report: Progress) -> Array:
    """Connected clusters, each labelled by its lowest node."""
    scored: list[tuple[float, Array]] = []

    def adapt(labels: Array) -> None:
        labels = _adapted(search, labels)
        scored.append((search.score(labels), labels))

    if guide.pairs_gain:
        adapt(
            search.cycle(
                search.start(), QUICK._replace(patient=False), search.objective.finer(OWN_BOOST * detuning)
            ).partition.labels
        )
        if search.graph.level.n_entries >= MANY_CANDIDATES_BELOW:
            guide = _narrowed(search, guide, scored[0][0])
    for labels in _starts(search, guide, detuning, scored[0][0] if scored else -math.inf):
        adapt(labels)
    candidates = [labels for _, labels in sorted(scored, key=lambda pair: -pair[0])]
    report(0.6)
    best = _pooled(search, reduce(partial(better_of, search), candidates))
    return _without_strays(search, _reworked(search, best, candidates[1 : 1 + RECOMBINED]) if rework else best)


def _narrowed(search: Search, guide: Guide, reached: float) -> Guide:
    """The resolutions between the small clusters that have `reached` a score, and any too large to beat it."""
    sizes, volumes = _typical_clusters(search)
    n_nodes = search.graph.level.n_nodes
    flawless = n_nodes / sizes * search.plain_scores(np.stack([volumes, volumes, sizes], axis=1))
    largest = sizes[flawless > reached].max(initial=1.0)
    return Guide(max(guide.lowest, guide.highest / STEP**2), max(guide.lowest, n_nodes / largest / STEP), False)


def _starts(search: Search, guide: Guide, detuning: float, reached: float) -> Iterator[Array]:
    if guide.lowest > guide.highest:
        return
    rungs = _rungs(search, guide, detuning)
    if search.graph.level.n_entries >= MANY_CANDIDATES_BELOW:
        # Scraps cost a finer rung more than they will once the objective has merged them.
        scores = [search.scores(rung.totals) for rung in rungs]
        actual, hoped = ([math.fsum(each.clip(least)) for each in scores] for least in (-np.inf, 0))
        chosen = sorted({int(np.argmax(actual)), int(np.argmax(hoped))})
        rungs = [rungs[at] for at in chosen if hoped[at] >= reached - WITHIN_REACH * abs(reached)]
    elif (
        search.graph.level.n_entries < SMALL_BASE
    ):  # a rung can only merge the last one's clusters, and may miss others
        resolution = max(rungs, key=lambda rung: math.fsum(search.scores(rung.totals))).resolution
        for guess in (Modularity(0.75 * resolution), Modularity(1.5 * resolution), Modularity(3 * resolution)):
            yield search.cycle(search.cycle(search.start(None, guess), QUICK, guess), THOROUGH, guess).partition.labels
    while rungs:
        yield rungs.pop().labels(search)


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


def _without_strays(search: Search, labels: Array) -> Array:
    """Find homes for the nodes that splitting into connected pieces has left alone, which may cost much here."""
    stage = search.start(labels)
    has_company = stage.partition.totals[:, 0][labels] != stage.level.volumes
    held = has_company if stage.held is None else has_company | stage.held
    if not (~held & (stage.level.ends > stage.level.starts)).any():
        return labels
    search.move_nodes(stage._replace(held=held), search.objective, SMOOTHING)
    return better_of(search, labels, search.connected(stage))


def _reworked(search: Search, best: Array, others: list[Array]) -> Array:
    """Leiden's cycle for as long as it pays, at first on the groups that `best` shares with each of the others."""
    is_small, score = search.graph.level.n_entries < MANY_CANDIDATES_BELOW, search.score(best)
    for index in range(ROUNDS):
        groups = Overlaps.of(best, others[index]).pairs if is_small and index < len(others) else None
        stage = search.cycle(search.start(best), REWORKING, search.objective, groups)
        best = better_of(search, best, search.connected(stage))
        before, score = score, search.score(best)
        if groups is None and score - before <= (WORTH_A_ROUND if is_small else 20 * WORTH_A_ROUND) * abs(score):
            break
    return best
