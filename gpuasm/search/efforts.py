"""The efforts, as data over the one search. None looks at the clock, so all are reproducible."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..backends.interface import Level, Schedule


class Cycle(NamedTuple):
    """One pass up the levels and down again. A tuple of schedules is by depth, and its last entry repeats."""

    up: tuple[Schedule | None, ...]
    refine: tuple[Schedule | None, ...]  # None contracts whole clusters
    down: tuple[Schedule | None, ...]
    # Large clusters that merge while their borders are still ragged never part again. So a first cycle aims for
    # finer clusters from the third level on, and leaves the last merges to the next, when the borders are smooth.
    resolution_boost: float = 1.0
    patient: bool = False  # on noisy levels


class Plan(NamedTuple):
    """Everything that one call does."""

    cycles: tuple[Cycle, ...]  # one run, from singletons to a clustering
    runs: int = 1  # recombined one by one on each island
    islands: int = 1
    retries: bool = False  # whether `runs_on_kind` applies


SMOOTHING = Schedule(iterations=2, patience=100)
PATIENT = Schedule(iterations=60, patience=100)
PROPAGATION = Schedule(iterations=200, full_iterations=1, patience=20_000)
_OPENING = Schedule(iterations=3, full_iterations=2, patience=20)

QUICK = Cycle(up=(_OPENING._replace(prune_weak_links=True),), refine=(None,), down=(SMOOTHING,), patient=True)
LOUVAIN = Cycle(
    up=(_OPENING._replace(iterations=4, prune_weak_links=True), _OPENING),
    refine=(None,),
    down=(Schedule(iterations=3, patience=100),),
    resolution_boost=1.5,
    patient=True,
)
LEIDEN = Cycle(up=(None, Schedule(iterations=2)), refine=(Schedule(iterations=1),), down=(SMOOTHING,))
THOROUGH = Cycle(
    up=(Schedule(iterations=4, batches=8),),
    refine=(Schedule(iterations=2, batches=8),),
    down=(Schedule(iterations=4, batches=8),),
)
MERGING = Cycle(up=(_OPENING,), refine=(None,), down=(SMOOTHING,))  # from one rung of the ladder to the next
# For clusters that were found under another objective, and may be far from any optimum of this one.
ADAPTING = Cycle(
    up=(Schedule(iterations=5, patience=100), Schedule(iterations=5)),
    refine=(None,),
    down=(Schedule(iterations=5, patience=100),),
)
REWORKING = Cycle(
    up=(Schedule(iterations=4), Schedule(iterations=3)),
    refine=(Schedule(iterations=1),),
    down=(Schedule(iterations=3, patience=100),),
)

SMALL_GRAPH = 2**17  # stored entries; below this another cycle costs milliseconds
MIDDLING_GRAPH, HANDFUL = 2**18, 8
BEST_WORK = 10_000_000  # stored entries, summed over runs
EFFORTS = ("fast", "balanced", "best")

BUSY_DEGREE = 24
BUSY_BATCHES = ((2**25, 16), (2**21, 8))  # from so many stored entries, so many batches
NOISY_SHARE, NOISY_NODES, NOISY_BOOST = 0.7, 256, 1.5


def paced(schedule: Schedule | None, level: Level) -> Schedule | None:
    """More batches for the first moves on a large level of high degree.

    Where many neighbours move at once, each acts on a view that is already out of date, and on graphs with weak
    structure no cluster takes hold. On a small level the batches' fixed cost would outweigh that.
    """
    if schedule and schedule.full_iterations and level.n_entries >= BUSY_DEGREE * level.n_nodes:
        for n_entries, batches in BUSY_BATCHES:
            if level.n_entries >= n_entries:
                return schedule._replace(batches=batches)
    return schedule


def is_noisy(level: Level, first: Level) -> bool:
    """Whether contraction has hidden so few edges that the groups so far are mostly noise.

    Merging those in haste would lock the noise in. So here nodes move until they settle, and aim for finer clusters.
    """
    return level is not first and level.n_nodes >= NOISY_NODES and level.n_entries > NOISY_SHARE * first.n_entries


def patiently(schedule: Schedule) -> Schedule:
    return schedule._replace(iterations=PATIENT.iterations, patience=PATIENT.patience, prune_weak_links=False)


def runs_on_kind(n_entries: int, is_signed: bool, count_clusters: Callable[[], float]) -> int:
    """How many runs the default effort recombines on a graph that is not plain, given the first one's effective count.

    Its peaks differ more in height, most of all under negative weights. On a graph that is not small, only a handful
    of large clusters is worth a second run: there one wrong merge costs much.
    """
    if n_entries < SMALL_GRAPH:
        return 8 if is_signed else 4
    return 2 if n_entries < MIDDLING_GRAPH and count_clusters() < HANDFUL else 1


def plan_for(effort: str, n_entries: int) -> Plan:
    if effort not in EFFORTS:
        raise ValueError(f"effort must be 'fast', 'balanced' or 'best', not {effort!r}")
    if effort == "fast":
        return Plan((QUICK,))
    if effort == "balanced":
        return Plan((LOUVAIN, LEIDEN, THOROUGH) if n_entries < SMALL_GRAPH else (LOUVAIN, LEIDEN), retries=True)
    runs = max(6, min(BEST_WORK // (n_entries + 40_000), n_entries // 3 + 12))
    islands = max(1, runs // 12)
    return Plan((LOUVAIN, LEIDEN), runs // islands, islands)
