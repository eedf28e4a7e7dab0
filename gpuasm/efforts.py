"""The efforts, as data over the one search. None looks at the clock, so all are reproducible."""

from __future__ import annotations

from typing import NamedTuple

from .backends.interface import Level, Schedule


class Cycle(NamedTuple):
    """One pass up the levels and down again. A tuple of schedules is by depth, and its last entry repeats."""

    up: tuple[Schedule | None, ...]
    refine: tuple[Schedule | None, ...]  # None contracts whole clusters
    down: tuple[Schedule | None, ...]
    # Large clusters that merge while their borders are still ragged never part again. So a first cycle aims for
    # finer clusters from this depth on, and leaves the last merges to the next, when the borders are smooth.
    caution: float = 1.0
    cautious_from: int = 2


class Plan(NamedTuple):
    """Everything that one call does."""

    cycles: tuple[Cycle, ...]  # one descent, from singletons to a clustering
    descents: int = 1  # recombined one by one on each island
    islands: int = 1


QUICK = Cycle((Schedule(3, 4, 2, 20, True),), (None,), (Schedule(2, 4, 0, 100),))
LOUVAIN = Cycle((Schedule(4, 4, 2, 20, True), Schedule(3, 4, 2, 20)), (None,), (Schedule(3, 4, 0, 100),), 1.5)
LEIDEN = Cycle((None, Schedule(2)), (Schedule(1),), (Schedule(2, 4, 0, 100),))
THOROUGH = Cycle((Schedule(4, 8),), (Schedule(2, 8),), (Schedule(4, 8),))
PROPAGATION = Schedule(200, blind_sweeps=1, patience=20_000)

DETUNINGS = (0.7, 1.0, 1.0, 1.4, 2.0)  # later descents start from other scales, and so differ more
SHAKES = 2  # after each descent
SHAKEN_SHARE = 0.3
SMALL_GRAPH = 2**17  # stored entries; below this another cycle costs milliseconds
BEST_WORK = 10_000_000  # stored entries, summed over descents
EFFORTS = ("fast", "balanced", "best")

BUSY_DEGREE = 24
BUSY_BATCHES = ((2**25, 16), (2**21, 8))  # from so many stored entries, so many batches


def paced(schedule: Schedule | None, level: Level) -> Schedule | None:
    """More batches for the first moves on a large level of high degree.

    Where many neighbours move at once, each acts on a view that is already out of date, and on graphs with weak
    structure no cluster takes hold. On a small level the batches' fixed cost would outweigh that.
    """
    if schedule and schedule.blind_sweeps and level.n_entries >= BUSY_DEGREE * level.n_nodes:
        for n_entries, batches in BUSY_BATCHES:
            if level.n_entries >= n_entries:
                return schedule._replace(batches=batches)
    return schedule


def plan_for(effort: str, n_entries: int) -> Plan:
    if effort not in EFFORTS:
        raise ValueError(f"effort must be 'fast', 'balanced' or 'best', not {effort!r}")
    if effort == "fast":
        return Plan((QUICK,))
    if effort == "balanced":
        return Plan((LOUVAIN, LEIDEN, THOROUGH) if n_entries < SMALL_GRAPH else (LOUVAIN, LEIDEN))
    descents = max(6, min(BEST_WORK // (n_entries + 40_000), n_entries // 3 + 12))
    islands = max(1, descents // 12)
    return Plan((LOUVAIN, LEIDEN), descents // islands, islands)
