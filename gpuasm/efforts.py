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
    # finer clusters from the third level on, and leaves the last merges to the next, when the borders are smooth.
    resolution_boost: float = 1.0
    patient: bool = False  # on noisy levels


class Plan(NamedTuple):
    """Everything that one call does."""

    cycles: tuple[Cycle, ...]  # one run, from singletons to a clustering
    runs: int = 1  # recombined one by one on each island
    islands: int = 1


SMOOTHING = Schedule(sweeps=2, patience=100)
PATIENT = Schedule(sweeps=60, patience=100)
PROPAGATION = Schedule(sweeps=200, blind_sweeps=1, patience=20_000)
_OPENING = Schedule(sweeps=3, blind_sweeps=2, patience=20)

QUICK = Cycle(up=(_OPENING._replace(hasty=True),), refine=(None,), down=(SMOOTHING,), patient=True)
LOUVAIN = Cycle(
    up=(_OPENING._replace(sweeps=4, hasty=True), _OPENING),
    refine=(None,),
    down=(Schedule(sweeps=3, patience=100),),
    resolution_boost=1.5,
    patient=True,
)
LEIDEN = Cycle(up=(None, Schedule(sweeps=2)), refine=(Schedule(sweeps=1),), down=(SMOOTHING,))
THOROUGH = Cycle(
    up=(Schedule(sweeps=4, batches=8),), refine=(Schedule(sweeps=2, batches=8),), down=(Schedule(sweeps=4, batches=8),)
)
MERGING = Cycle(up=(_OPENING,), refine=(None,), down=(SMOOTHING,))  # from one rung of the ladder to the next
# For clusters that were found under another objective, and may be far from any optimum of this one.
ADAPTING = Cycle(
    up=(Schedule(sweeps=5, patience=100), Schedule(sweeps=5)), refine=(None,), down=(Schedule(sweeps=5, patience=100),)
)
REWORKING = Cycle(
    up=(Schedule(sweeps=4), Schedule(sweeps=3)), refine=(Schedule(sweeps=1),), down=(Schedule(sweeps=3, patience=100),)
)

SMALL_GRAPH = 2**17  # stored entries; below this another cycle costs milliseconds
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
    if schedule and schedule.blind_sweeps and level.n_entries >= BUSY_DEGREE * level.n_nodes:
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
    return schedule._replace(sweeps=PATIENT.sweeps, patience=PATIENT.patience, hasty=False)


def plan_for(effort: str, n_entries: int) -> Plan:
    if effort not in EFFORTS:
        raise ValueError(f"effort must be 'fast', 'balanced' or 'best', not {effort!r}")
    if effort == "fast":
        return Plan((QUICK,))
    if effort == "balanced":
        return Plan((LOUVAIN, LEIDEN, THOROUGH) if n_entries < SMALL_GRAPH else (LOUVAIN, LEIDEN))
    runs = max(6, min(BEST_WORK // (n_entries + 40_000), n_entries // 3 + 12))
    islands = max(1, runs // 12)
    return Plan((LOUVAIN, LEIDEN), runs // islands, islands)
