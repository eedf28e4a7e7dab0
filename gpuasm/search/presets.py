"""The efforts as data over the one search, and the constants that tune it. Nothing here looks at the clock."""

from typing import NamedTuple

from ..backends.interface import Schedule

EFFORTS = ("fast", "balanced", "best")

# The sizes at which the search changes, in stored entries.
TINY = 2**13  # below this, no shortcut saves anything
LARGE = 2**17  # below this, another cycle costs milliseconds
CANONICAL = 2**18  # below this, a choice of scale can afford to rule out the order of the nodes
HUGE = 2**21  # from here on, levels of high degree move in more batches, and no level is copied
BUSY_DEGREE = 24

OPENING = Schedule(iterations=3, full_iterations=2, patience=20)
GROUPING = OPENING._replace(iterations=4, prune_weak_links=True)
SMOOTHING = Schedule(iterations=3, patience=100)
SETTLING = Schedule(iterations=8, patience=100)
PATIENT = Schedule(iterations=60, patience=100)
PROPAGATION = Schedule(iterations=200, full_iterations=1, patience=20_000)


class Cycle(NamedTuple):
    """One pass up the levels and down again."""

    first: Schedule | None  # local moving on the first level
    later: Schedule  # and on the coarser ones
    refine: Schedule | None  # None contracts whole clusters
    down: Schedule | None
    upper_factor: float = 1.0  # on the resolution, from the third level on
    is_patient: bool = False  # on noisy levels


LOUVAIN = Cycle(GROUPING, OPENING, None, SMOOTHING)
LEIDEN = Cycle(None, Schedule(2), Schedule(1), SMOOTHING._replace(iterations=2))
REWORKING = Cycle(Schedule(4, patience=100), Schedule(3), Schedule(1), SMOOTHING)
THOROUGH = Cycle(Schedule(4, batches=8), Schedule(4, batches=8), Schedule(2, batches=8), Schedule(4, batches=8))
ADAPTING = Cycle(SMOOTHING, Schedule(2), None, SMOOTHING._replace(iterations=2))
TOUCH_UP = Cycle(Schedule(3, patience=1000), Schedule(3, patience=1000), None, None)

# Clusters that merge while their borders are ragged never part again. So until then, the search aims this much finer.
FINER = 1.5
NOISY_SHARE, NOISY_NODES = 0.7, 256  # a coarse level is noisy if it keeps this share of the entries, in so many nodes
CRISP_CUT, WEAK_CUT = 0.1, 0.55  # the shares of the weight that crisp clusters cut at most, and weak ones at least
FOLD = 0.6  # the share of weak clusters that is left when they are made to merge

# Cheap groups.
FEW_NEIGHBOURS = 8  # trees may serve if most nodes have fewer
CLOSED = 0.08  # and do if they hold this share of the edges that they are not made of
MANY = 48  # a cluster must have so many nodes for cheap groups to serve, and so many groups for those to stay whole

# The resolution path.
GROUPING_RESOLUTION = 8  # lets first groups form, and keeps those of a dense graph from running together
PATIENT_FROM = 16  # at coarser resolutions, faint groups take many iterations to emerge
EXACT_FROM = 2  # the few clusters of a small graph at coarser ones may need splitting to merge well
SMALLER_BASE = 0.4  # a base that is not tiny gives way to a level with this share of its entries
COARSEST = 1 / 64  # the last resolution that a choice of scale looks at
INDEPENDENT = 16  # two searches from the same groups are so once their clusters hold this many

# The choice of scale.
HEAVIEST = 8  # a cluster counts for at most this many median nodes for each that it has
LEAST_CUT = 0.035  # a cut below this share of what chance would cut is hardly better for being smaller
NEAR_BEST = 0.94  # of the most evidence at any scale
CLEAR = 0.72  # clusters are, if their agreement is more after three quarters of their cut is taken off it
MANY_CLUSTERS = 56  # of so many clear ones, the finest are taken
UNEVEN = 1.3  # the mean weight of an edge over the median; beyond this, heavy edges make any two searches agree
FLAT = 0.85  # a step that leaves this share of the cut has merged groups that belong no more together than others
ARBITRARY = 0.55  # the agreement below which clusters are mostly chance
REPEATS = 0.96  # the least agreement of two searches that repeat, as their clusters' mean Jaccard overlap

# Updates. Wear is the weight that has changed, as a share of the volume.
CHEAP = 2**16  # stored entries; touched clusters that have no more between them are all reworked
WORN_OUT, WORN_GRAPH = 0.1, 0.015  # the wear at which a cluster is reworked, and at which all that are touched are
PILED_UP, BY_CHANCE = 4, 32  # so is one that has this many times its share of the changes, plus so many mean weights
REGION = 0.2  # clusters with less of the volume are copied out to be reworked
WORTH_MOVING = 0.003  # many clusterings score alike, so moving a share of the nodes must gain this much of that share
NUDGE = Schedule(iterations=4)

# Time slices: how many a window holds, where its ends lie in turn, and the factor from one period's length to the next.
WINDOW, SHIFTS, LONGER = 8, (4, 2, 6, 0), 4
ACROSS_GAPS = 0.25  # of the coupling, for the links that guide a node back to its cluster after an absence

# Many runs.
FACTORS = (1.0, 1.4, 2.0, 0.7, 1.0)  # on the first resolution of each run in turn, so that they differ more
PERTURBATIONS, PERTURBED_SHARE = 2, 0.3  # after each run
GOOD_ENOUGH = 0.01  # given clusters are poor if a quick try raises a score by more than this share


class Preset(NamedTuple):
    """What one call does."""

    cycles: tuple[Cycle, ...]  # after the first, which is Louvain's
    iterations: int  # of local moving among cheap stars
    smoothing: Schedule  # on the way down from a coarsened graph
    least_gain: float  # where clusters may be far from a peak, cycles repeat while each gains this share of the score
    starts: int  # the steps of the resolution path that a warm start tries
    runs: int = 1  # recombined one by one on each island
    islands: int = 1
    resolution: float | None = None  # that the objective is known to act like, so that it needs no warm start

    @property
    def is_thorough(self) -> bool:
        return THOROUGH in self.cycles


def preset_for(effort: str, n_entries: int, runs_if_small: int = 1) -> Preset:
    if effort not in EFFORTS:
        raise ValueError(f"effort must be 'fast', 'balanced' or 'best', not {effort!r}")
    if effort == "fast":
        return Preset((), 2, SMOOTHING._replace(iterations=2), least_gain=0.05, starts=1 if n_entries >= LARGE else 2)
    if effort == "balanced" and n_entries >= LARGE:
        return Preset((LEIDEN,), 3, SETTLING, least_gain=0.004, starts=1)
    if effort == "balanced":
        return Preset((LEIDEN, THOROUGH), 3, SETTLING, least_gain=0.0005, starts=5, runs=runs_if_small)
    runs = max(6, min(10_000_000 // (n_entries + 40_000), n_entries // 3 + 12))
    islands = max(1, runs // 12)
    return Preset((LEIDEN,), 3, SETTLING, least_gain=0.004, starts=2, runs=runs // islands, islands=islands)
