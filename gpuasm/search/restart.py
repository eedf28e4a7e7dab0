"""Clusters again from given labels, cheaply if they are already good."""

from __future__ import annotations

from ..backends.interface import Array, Schedule
from ..graph.subgraphs import induced_level
from ..progress import Progress
from .efforts import QUICK, Cycle, Plan
from .evolution import optimise
from .leiden import Search
from .recombination import better_of

TOUCH_UP = Cycle(up=(Schedule(iterations=3, patience=1000),), refine=(None,), down=(None,))
TINY_GRAPH = 2**13  # stored entries; below this the shortcut saves nothing
GOOD_ENOUGH = 0.01  # a start is poor if a quick try raises a score by more than this share


def restart(search: Search, plan: Plan, initial: Array, report: Progress) -> Array:
    """Connected clusters that score no lower than the connected pieces of `initial`."""
    start = search.pieces(initial)
    if plan.runs == 1 and search.graph.level.n_entries >= TINY_GRAPH:
        touched = search.connected(search.cycle(search.start(start), TOUCH_UP, search.objective))
        before, after = search.score(start), search.score(touched)
        start = touched if after > before else start
        if _is_close(before, after) and _largest_holds(search, start):
            report(1.0)
            return start
    # A poor start may be a trap that no move leaves, such as one cluster of everything.
    onward = optimise(search, Plan(plan.cycles), start, lambda fraction: report(fraction / (1 + plan.runs)))
    afresh = optimise(search, plan, None, lambda fraction: report(1 - (1 - fraction) / (1 + 1 / plan.runs)))
    return better_of(search, onward, afresh)


def _is_close(before: float, after: float) -> bool:
    return after - before <= GOOD_ENOUGH * abs(after)


def _largest_holds(search: Search, labels: Array) -> bool:
    """Whether the heaviest cluster stays whole when searched afresh. Moves and merges cannot show it too coarse."""
    backend, level = search.backend, search.graph.level
    volumes = backend.totals(level, labels, within=False, size=False)[:, 0]
    heaviest = int(volumes.argmax())
    if 2 * int(volumes[heaviest]) * search.graph.unit > search.graph.total:
        return False
    inside = induced_level(backend, level, backend.xp.flatnonzero(labels == heaviest))
    if not inside.n_entries:
        return True
    objective = search.as_sum(search.objective)
    sample = Search(backend, search.graph._replace(level=inside), objective, search.random.getrandbits(32))
    parts = optimise(sample, Plan((QUICK,)), None, lambda fraction: None)
    return _is_close(sample.score(backend.xp.zeros_like(parts)), sample.score(parts))
