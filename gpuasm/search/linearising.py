"""One run of the search for an objective that is a function of sums.

Nodes move under its tangent at the current clusters. The true score decides whether to keep the outcome, and the
tangent is then taken anew. That only climbs the nearest peak, so modularity's ladder shows where to start.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

from ..backends.interface import Array, Schedule
from ..objectives import Modularity
from ..objectives.information import FunctionOfSums
from ..progress import Progress
from .efforts import QUICK, REWORKING, SMALL_GRAPH, THOROUGH, Cycle, Plan
from .finishing import finish
from .ladder import Rung, climb, effective_count
from .leiden import Search
from .recombination import better_of
from .scale import ONE_CLUSTER

ROUNDS = 12
# Another round follows one that has raised the score by this share.
WORTH_A_ROUND, WORTH_A_LARGE_ROUND, WORTH_A_FAST_ROUND = 0.0003, 0.01, 0.05
TINY_GRAPH = 2**9  # stored entries
FROM_SINGLE_NODES = 0.25  # the share of the exact starts there
COARSEST = 1  # the last resolution to try
# Each offer costs several logarithms, so a large graph's first level skips the weak links.
LARGE_ROUND = REWORKING._replace(
    up=(Schedule(iterations=3, patience=50, prune_weak_links=True), Schedule(iterations=3)),
    down=(Schedule(iterations=2, patience=50, prune_weak_links=True), Schedule(iterations=3, patience=100)),
)


def linearised(search: Search, plan: Plan, initial: Array | None, detuning: float, report: Progress) -> Array:
    """Connected clusters, each labelled by its lowest node."""
    n_entries, rework = search.graph.level.n_entries, len(plan.cycles) > 1
    is_small, is_free = n_entries < SMALL_GRAPH, search.held is None and search.max_size == search.graph.size
    cycle, least_gain = (REWORKING, WORTH_A_ROUND) if is_small else (LARGE_ROUND, WORTH_A_LARGE_ROUND)
    settle = partial(settled, search, cycle, least_gain if rework else WORTH_A_FAST_ROUND)
    if initial is not None:
        return settle(search.pieces(initial))
    starts = list(_starts(search, is_small and rework, detuning))
    if rework and n_entries < TINY_GRAPH:
        starts.append(_of_tiny(search, detuning, exactly=is_free and plan.runs > 1))
    report(0.4)
    best = reduce(partial(better_of, search), map(settle, starts))
    if is_free:  # where nothing is cut, there is no tangent
        best = better_of(search, best, search.pieces(search.backend.xp.zeros_like(best)))
    search.linearise(best)
    return best


def settled(search: Search, cycle: Cycle, least_gain: float, labels: Array) -> Array:
    """From connected clusters, rounds of this cycle for as long as they pay. The outcome is no worse."""
    totals = search.totals(labels)[1]
    score = search.scorer.score(totals)
    for _ in range(ROUNDS):
        search.linearise_at(totals)
        labels = better_of(
            search, labels, search.connected(search.cycle(search.start(labels), cycle, search.objective))
        )
        totals = search.totals(labels)[1]
        before, score = score, search.scorer.score(totals)
        if score - before <= least_gain * search.scorer.magnitude(totals):
            break
    return labels


def _starts(search: Search, thorough: bool, detuning: float) -> Iterator[Array]:
    """The best rung, and finer clusters unless it is sure to beat them."""
    assert isinstance(search.objective, FunctionOfSums)
    (_, fine), (score, best) = _peaks(search)
    tries_own = thorough or search.objective.counts_nodes  # modularity pays no heed to sizes
    yield search.pieces((best if tries_own or score > 0 else fine).labels(search))
    if tries_own:
        search.linearise_at(fine.totals)
        objective = search.as_sum(search.objective).finer(detuning)
        yield search.connected(search.cycle(search.start(), QUICK._replace(patient=False), objective))


def _of_tiny(search: Search, detuning: float, exactly: bool) -> Array:
    """Modularity's own clusters, or `exactly` ones that no single move or merge improves.

    On a tiny graph the ladder has few rungs, and one move changes the sums so much that the tangent misleads.
    """
    guess = Modularity(detuning)
    stage = search.start(None, guess)
    if not exactly or search.random.random() > FROM_SINGLE_NODES:
        stage = search.cycle(search.cycle(stage, QUICK, guess), THOROUGH, guess)
    return finish(search, search.connected(stage)) if exactly else search.connected(stage)


def _peaks(search: Search) -> tuple[tuple[float, Rung], tuple[float, Rung]]:
    """The first peak of the score along the ladder, and the highest, each with its rung."""
    rungs = climb(search, None, 2)
    last = next(rungs)
    first = highest = search.scorer.score(last.totals), last
    while last.resolution > COARSEST and effective_count((rung := next(rungs)).totals) > ONE_CLUSTER:
        if rung.totals is not last.totals and (score := search.scorer.score(rung.totals)) > highest[0]:
            highest = score, rung
            first = highest if first[1].totals is last.totals else first
        last = rung
    return first, highest
