"""The default call: it follows the resolution path, chooses a step, and goes on from that step's clusters.

The choice depends on the graph alone. Components that need no choice take no part in it, so they change nothing else.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends import Array, Level, to_host
from ..backends.arrays import compact
from ..graph.subgraphs import doubled_level, in_canonical_order, induced_level
from ..objectives import DEFAULT, AdaptiveScaleModularity, Objective
from ..progress import Progress
from .coarsening import first_groups, on_members
from .improving import regrouped
from .leiden import Search, Trail
from .memetic import afresh, optimise
from .nesting import by_lowest_node
from .overlaps import Overlaps
from .path import finest_resolution, resolution_path
from .presets import (
    CANONICAL,
    COARSEST,
    GROUPING,
    GROUPING_RESOLUTION,
    HUGE,
    INDEPENDENT,
    LARGE,
    LOUVAIN,
    OPENING,
    PATIENT,
    SMOOTHING,
    Preset,
    preset_for,
)
from .runs import finish, run
from .scale import NEARBY, Scales, Typical, is_small_beside, preferring


def _remembered(method: Callable[[Any, int], Any]) -> Callable[[Any, int], Any]:
    """By step. A cache around the bound method would be a cycle, which holds the graph until Python collects it."""

    def ask(choice: "Choice", at: int) -> Any:
        if (method, at) not in choice.known:
            choice.known[method, at] = method(choice, at)
        return choice.known[method, at]

    return ask


class Choice:
    """The path over the main components of a graph that has edges, and the `objective` that it leads to."""

    def __init__(self, whole: Search, seed: int, report: Progress) -> None:
        backend, main, self.rest = whole.backend, whole.graph.level, list[Level]()
        self.n_nodes, masks = main.n_nodes, _main_and_rest(whole)
        self.nodes = [backend.xp.flatnonzero(mask) for mask in masks]  # of each part, unless there is but the graph
        if masks:
            main, *self.rest = backend.split(main, masks)
        if main.n_entries < CANONICAL:
            main, order = in_canonical_order(backend, main)
            self.nodes[:1] = [self.nodes[0].take(order) if masks else order]
        self.search = (whole.on(main) if self.nodes else whole).under(whole.objective, seed)
        self.typical = Typical.of(main)
        # A few heavy edges swell the volume that a resolution is relative to.
        self._follow_path(max(1, self.search.volume / whole.graph.unit / main.n_nodes / self.typical.mean), report)
        self.scales, self.known = self._scales(0), dict[Any, Any]()
        self.chosen = self.scales.chosen(self.agreement)
        self.objective, divides = self._objective_for(self.chosen)
        if not divides and whole.objective == DEFAULT and whole.graph.model.factors:
            # Groups that only direction or layer reveals keep no more weight inside than chance does, and at γ = 2
            # one cluster beats them at every scale. So the default takes γ = 0, which is modularity.
            self.objective = AdaptiveScaleModularity(self.search.volume, gamma=0)

    def _follow_path(self, swelling: float, report: Progress) -> None:
        """Two copies of the base take the path side by side, unless that costs more than a run."""
        search, level = self.search, self.search.graph.level
        resolution, preset = finest_resolution(search) * swelling, preset_for("balanced", level.n_entries)
        self.base, self.trail, self.has_twin, self.n_shared = level, Trail(), True, np.inf
        if level.n_entries < LARGE:
            start = search.start(None, objective := search.modularity(resolution), doubled_level(search.backend, level))
            search.move_nodes(start, objective, GROUPING)
        else:
            objective = search.modularity(min(resolution, GROUPING_RESOLUTION * swelling))
            start = first_groups(search, preset, objective)[0]
            coarse, contraction = search.contract(start, start.partition.labels)
            self.n_shared = coarse.level.n_nodes
            resolution = min(resolution, self.n_shared * swelling / 4)
            if not search.is_noisy(coarse.level):
                start, self.base, self.trail = coarse, coarse.level, [(start, contraction)]
            if 3 * coarse.level.loops.sum() < coarse.level.volumes.sum():  # clusters of a few nodes would be noise
                resolution /= 16
            self.has_twin = self.base.n_entries <= min(HUGE, level.n_entries // 3)
            start = search.start(None, objective, doubled_level(search.backend, self.base)) if self.has_twin else start
        self.steps = resolution_path(search, start, resolution, 2, COARSEST, report)
        if (last := self.steps[-1]).resolution > COARSEST:  # nothing is cut
            self.steps += [last._replace(resolution=last.resolution / 2**more) for more in (1, 2, 3, 4)]

    def _labels(self, at: int, copy: int = 0) -> np.ndarray:
        """Of the base's nodes."""
        return self.steps[at].rows.take(self.steps[at].places[copy * self.base.n_nodes :][: self.base.n_nodes])

    def _scales(self, copy: int) -> Scales:
        totals = [step.totals for step in self.steps]
        for at in range(len(totals)) if self.has_twin else ():
            totals[at] = totals[at][np.flatnonzero(np.bincount(self._labels(at, copy)))]
        return Scales.of(self.search, totals, self.typical)

    def _on_first_level(self, labels: np.ndarray) -> Array:
        """Nodes without neighbours share a label."""
        if not self.trail:
            return self.search.backend.asarray(labels)
        return on_members(self.search.backend.asarray(np.append(labels, labels.max() + 1)), self.trail[0][1])

    def _is_coarse(self, at: int, n_groups: float) -> bool:
        """Searches that begin from the same groups agree for that reason, unless their clusters are much larger."""
        return len(self.scales.totals[at]) * INDEPENDENT <= n_groups

    def _trusts_twin(self, at: int) -> bool:
        return self.has_twin and self._is_coarse(at, self.n_shared)

    @_remembered
    def second(self, at: int) -> np.ndarray:
        """The base's clusters in an independent search at a coarse step's resolution."""
        if self.has_twin:
            return self._labels(at, 1)
        search, objective = self.search, self.search.modularity(self.steps[at].resolution)
        fork = max(step for step in range(at) if self._is_coarse(at, len(self.scales.totals[step])))
        fine = search.start(search.backend.asarray(compact(self._labels(fork))), objective, self.base)
        coarse, contraction = search.contract(fine, fine.partition.labels)
        coarse = search.cycle(coarse, LOUVAIN._replace(first=OPENING, is_patient=True), objective)
        fine = search.project(coarse, fine, contraction)
        search.move_nodes(fine, objective, SMOOTHING if self.trail else PATIENT)
        return to_host(fine.partition.labels)

    @_remembered
    def afresh(self, at: int) -> Array:
        return self._quick_run(at, self.search)

    def _quick_run(self, at: int, search: Search) -> Array:
        """The clusters of a quick run on these nodes at a step's resolution."""
        resolution = self.steps[at].resolution
        search = search.under(self.search.modularity(resolution), search.random.getrandbits(32))
        return run(
            search, preset_for("fast", LARGE)._replace(resolution=resolution * search.volume / self.search.volume)
        )

    @_remembered
    def agreement(self, at: int) -> float:
        """Small clusters of a large graph are judged by a sample: a few whole clusters of a much coarser step."""
        search, labels, level = self.search, self._labels(at), self.search.graph.level
        n_parts, counts = level.n_entries // LARGE, self.scales.counts
        above = max(np.flatnonzero(counts >= 4 * n_parts).tolist(), default=0)
        if not self._trusts_twin(at) and n_parts > 3 and counts[above] * INDEPENDENT <= counts[at]:
            nodes = search.backend.xp.flatnonzero(self._on_first_level(compact(self._labels(above)) % n_parts) == 0)
            sample = search.on(induced_level(search.backend, level, nodes))
            return Overlaps.of(self._on_first_level(labels)[nodes], self._quick_run(at, sample)).mean_jaccard()
        if self._is_coarse(at, self.n_shared):
            return Overlaps.of(labels, self.second(at)).mean_jaccard()
        return Overlaps.of(self._on_first_level(labels), self.afresh(at)).mean_jaccard()

    def _objective_for(self, at: int) -> tuple[Objective, bool]:
        search, totals = self.search, self.scales.totals
        size, resolution = search.graph.size * search.graph.model.size_unit, self.steps[at].resolution
        objectives = [search.objective.at_resolution(resolution * factor, search.volume, size) for factor in NEARBY]
        return preferring(search, objectives, totals[at], totals[max(0, at - 2) : at + 3])

    def cluster(self, preset: Preset, effort: str, seed: int, report: Progress) -> Array:
        """Connected clusters under the chosen objective, each labelled by its lowest node."""
        search, totals = self.search.under(self.objective, seed), self.scales.totals[self.chosen]
        stage = search.start(search.backend.asarray(compact(self._labels(self.chosen))), None, self.base)
        trail = [(search.start(), contraction) for _, contraction in self.trail]  # with the totals that it keeps
        cut = 1 - int(totals[:, 1].sum()) / int(totals[:, 0].sum())
        main = finish(search, preset, stage, trail, len(totals), cut)
        main = optimise(search, preset, report, regrouped(search, main) if preset.is_thorough else main)
        if not self.nodes:
            return main
        xp, parts = search.backend.xp, [main, *(afresh(search, level, effort)[1] for level in self.rest)]
        labels = xp.arange(self.n_nodes, dtype=np.int32)
        for nodes, part in zip(self.nodes, parts, strict=True):
            labels[nodes] = nodes[part]
        return by_lowest_node(xp, labels)

    def findings(self, labels: Array) -> dict[str, Any]:
        """What a result with these labels can say of the choice, as plain data."""
        at, totals = self.chosen, self.scales.totals
        if self._trusts_twin(at):  # it chooses for itself
            at = self._scales(1).chosen(lambda at: self.agreement(at) if self._trusts_twin(at) else 0.0)
        is_coarse = self._is_coarse(at, self.n_shared)
        second = self._on_first_level(self.second(at)) if is_coarse else self.afresh(at)
        if self.nodes:
            second, main = labels + (int(second.max()) + 1), second
            second[self.nodes[0]] = main
        if (rival := self.scales.rival(self.chosen, at)) is None:
            return {"second": second}
        more = len(totals[rival]) - len(totals[self.chosen])
        return {"second": second, "rival": (more, self._objective_for(rival)[0])}


def _main_and_rest(search: Search) -> list[Array]:
    """A mask of the components that need a choice, unless all do, and one of any small or dense ones with edges."""
    level, xp = search.graph.level, search.backend.xp
    if search.graph.kind.is_signed:  # negative edges join its components
        return []
    if not (components := search.pieces(xp.zeros(level.n_nodes, np.int32))).any():
        return []
    has_edges = level.ends > level.starts
    roots, degrees = components[has_edges], (level.ends - level.starts)[has_edges]
    sizes, entries = xp.bincount(roots), xp.bincount(roots, degrees)
    is_main = ~is_small_beside(sizes, int(sizes.max())) & (sizes > 0)
    is_sparse = is_main & (2 * entries < sizes * (sizes - 1))
    is_main = xp.where(is_sparse.any(), is_sparse, is_main).take(components.clip(0, len(sizes) - 1)) & has_edges
    if is_main.all():
        return []
    return [is_main, is_rest] if (is_rest := has_edges & ~is_main).any() else [is_main]
