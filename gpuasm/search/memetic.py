"""Carries out a preset: one run, or many that are recombined and perturbed. Also a restart from given clusters."""

import numpy as np

from ..backends import Array, Level
from ..graph.subgraphs import induced_level
from ..objectives.information import FunctionOfSums
from ..progress import Progress, ignore, share_of
from .improving import better_of, improve
from .leiden import Search
from .local_optimum import local_optimum
from .overlaps import Overlaps
from .presets import FACTORS, GOOD_ENOUGH, PERTURBATIONS, PERTURBED_SHARE, THOROUGH, TINY, TOUCH_UP, Preset, preset_for
from .runs import run
from .warm_start import resolutions_of


def optimise(search: Search, preset: Preset, report: Progress = ignore, first: Array = None) -> Array:
    """Connected clusters, each labelled by its lowest node. `first` takes the place of the first run."""
    n_runs = preset.islands * preset.runs
    best = incumbent = run(search, preset, 1.0, share_of(report, 0, 1 / n_runs)) if first is None else first
    # On a tiny graph one move changes the sums of a function so much that its tangent misleads.
    is_exact = (
        isinstance(search.objective, FunctionOfSums) and search.is_free and 16 * search.graph.level.n_entries < TINY
    )
    # One line of offspring soon stops changing, so each island starts afresh and meets the best only at its end.
    for index in range(1, n_runs):
        candidate = run(search, preset, FACTORS[index % len(FACTORS)])
        if is_exact and index % 2:
            candidate = local_optimum(search, candidate if index % 4 == 1 else search.start().partition.labels)
        best = _offspring(search, best, candidate) if index % preset.runs else candidate
        for _ in range(PERTURBATIONS):
            best = _perturbed(search, best)
        if index % preset.runs == preset.runs - 1:
            incumbent = best = best if index < preset.runs else _offspring(search, incumbent, best)
        report((index + 1) / n_runs)
    return best


def _offspring(search: Search, best: Array, candidate: Array) -> Array:
    """Search again with the nodes on which both agree tied together. The outcome is no worse than either."""
    groups = Overlaps.of(best, candidate).pairs
    start = search.start(search.random.choice([best, candidate, groups, groups]))
    child = search.cycled(search.cycle(start, THOROUGH, search.objective, groups).partition.labels, THOROUGH)
    return better_of(search, better_of(search, best, child), candidate)


def _perturbed(search: Search, best: Array) -> Array:
    """Give some nodes the cluster of a random neighbour, and search again. The outcome is no worse."""
    backend, level = search.backend, search.graph.level
    draws = backend.asarray(search.draws(level.n_nodes))
    if search.held is not None:
        draws[search.held] = 1.0
    nodes = backend.xp.flatnonzero((draws < PERTURBED_SHARE) & (level.ends > level.starts))
    starts = level.starts[nodes]
    offsets = (draws[nodes] * 2**40).astype(np.int64) % (level.ends[nodes] - starts)
    labels = best.copy()
    labels[nodes] = best[level.neighbours[starts + offsets]]
    return better_of(search, best, search.cycled(labels, THOROUGH))


def afresh(whole: Search, level: Level, effort: str) -> tuple[Search, Array]:
    """The search on some of the nodes, and the clusters that a run on the whole graph might find among them."""
    part, preset = whole.on(level), preset_for(effort, level.n_entries)
    if not level.n_entries:
        return part, part.backend.xp.arange(level.n_nodes, dtype=np.int32)
    if not (span := resolutions_of(whole)).needs_warm_start:  # to a small part, any scale would seem too coarse
        preset = preset._replace(resolution=span.highest * part.volume / whole.volume)
    return part, optimise(part, preset)


def restart(search: Search, preset: Preset, initial: Array, report: Progress = ignore) -> Array:
    """Connected clusters that score no lower than the connected pieces of `initial`. Good ones are only polished."""
    start, at_first = search.pieces(initial), search.random.getstate()
    if preset.runs == 1 and search.graph.level.n_entries >= TINY:
        touched = search.cycled(start, TOUCH_UP)
        before, after = search.score(start), search.score(touched)
        start = touched if after > before else start
        if after - before <= GOOD_ENOUGH * abs(after) and _largest_holds(search, start):
            return start
    # A poor start may be a trap that no move leaves, such as one cluster of everything.
    start = improve(search, start, preset.least_gain)
    search.random.setstate(at_first)  # so the outcome is no worse than that of the same call without a start
    return better_of(search, start, optimise(search, preset, report))


def _largest_holds(search: Search, labels: Array) -> bool:
    """Whether the heaviest cluster stays whole when searched afresh. Moves and merges cannot show it too coarse."""
    backend, level = search.backend, search.graph.level
    volumes = backend.totals(level, labels, within=False, size=False)[:, 0]
    heaviest = int(volumes.argmax())
    if 2 * int(volumes[heaviest]) * search.graph.unit > search.volume:
        return False
    part, parts = afresh(search, induced_level(backend, level, backend.xp.flatnonzero(labels == heaviest)), "fast")
    whole, divided = part.score(backend.xp.zeros_like(parts)), part.score(parts)
    return divided - whole <= GOOD_ENOUGH * abs(divided)
