"""The search over coupled time slices, each of which has a null model of its own.

A column for each slice would take nodes × slices of memory. So slices take turns in a few columns, which is exact as
long as no cluster leaves a window of that many. Windows are searched apart and their clusters chained. Then shifted
windows are searched while the slices at their ends are held. What pays only over a longer time is found in windows of
periods, where each node starts in one cluster and the slices share a null model.

The graph also joins each node's copies across its absences, weakly. Those links are no part of the score. They guide
only the first searches, so that among clusterings that score alike, a node tends to return to the cluster that it left.
"""

import math
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from ..backends import Array, Backend, Level, to_host
from ..graph.storage import Local
from ..graph.subgraphs import induced_level
from ..inputs.sorting import stable_order
from ..objectives.tracing.formula import expected_of
from ..progress import Progress
from .dividing import with_columns
from .improving import better_of, improve
from .leiden import Search
from .memetic import optimise
from .overlaps import Overlaps
from .presets import ACROSS_GAPS, LONGER, LOUVAIN, REWORKING, SHIFTS, WINDOW, Preset, preset_for
from .solvers import Request, ranked


def successions(nodes: np.ndarray) -> np.ndarray:
    """Each copy that has a later one of the same node, and in a second row the next of those."""
    order = stable_order(np, nodes)
    return np.stack([order[:-1], order[1:]])[:, np.diff(nodes[order]) == 0]


@dataclass(frozen=True)
class Coupled:
    """The job of `temporal`, on the graph of the nodes' copies. Its arrays are on the host, with a row for each."""

    request: Request  # for modularity, with these columns as its null model
    times: np.ndarray  # the slices, which ascend
    nodes: np.ndarray
    steps: np.ndarray  # their `successions`
    columns: np.ndarray  # their sums in one slice of a cluster give its expected weight there, as in a `Model`
    factors: list[float]

    def __call__(self, graph: Local) -> tuple[np.ndarray, float, str]:
        """Labels by size, the within weight less the expected, and the backend's name."""
        search, engine = _CoupledSearch(graph.backend, graph, self), graph.backend
        preset = preset_for(self.request.effort, graph.encoded.level.n_entries, runs_if_small=4)
        labels = engine.asarray(self.chained(to_host(search.run(preset, graph.report))))
        return to_host(ranked(graph, search.objective, labels).labels), search.score(labels), engine.name

    def expected(self, sums: list[np.ndarray]) -> np.ndarray:
        """At the resolution, from the sums of each column."""
        resolution = vars(self.request.objective)["resolution"]
        return resolution * expected_of(sums, self.factors, len(sums) > len(self.factors))

    def penalties(self, labels: np.ndarray) -> np.ndarray:
        """For each label, the expected weight in all the slices."""
        pieces = Overlaps.of(labels, self.times)
        return np.bincount(pieces.first, self.expected([np.bincount(pieces.pairs, each) for each in self.columns.T]))

    def chained(self, labels: np.ndarray) -> np.ndarray:
        """A cluster that begins takes the label of one that has ended, which can only raise the score.

        They must be coupled, or else most of the later one's nodes must have been in the other when last seen.
        """
        first, last = np.full(len(labels), self.times[-1]), np.zeros(len(labels), self.times.dtype)
        np.minimum.at(first, labels, self.times)
        np.maximum.at(last, labels, self.times)
        before, after = self.steps[:, last[labels[self.steps[0]]] < first[labels[self.steps[1]]]]
        links = Overlaps.of(labels[before], labels[after])
        n_coupled = np.bincount(links.pairs, self.times[after] == self.times[before] + 1)
        is_most = 2 * links.counts * (last - first + 1)[links.second] > np.bincount(labels)[links.second]
        order = np.argsort(-n_coupled - ACROSS_GAPS * (links.counts - n_coupled), kind="stable")
        order, earlier, continued = order[((n_coupled > 0) | is_most)[order]], dict[int, int](), set[int]()
        for old, new in zip(links.first[order].tolist(), links.second[order].tolist(), strict=True):
            if old not in continued and new not in earlier:
                earlier[new] = old
                continued.add(old)
        names = np.arange(len(labels), dtype=np.int32)
        for new in sorted(earlier):  # a label is its cluster's lowest copy, so they ascend in time
            names[new] = names[earlier[new]]
        return names[labels]


class _CoupledSearch(Search):
    """It scores clusters over all of time, and leaves the moves to searches in windows."""

    def __init__(self, engine: Backend, graph: Local, job: Coupled) -> None:
        level, model, self.everyone = graph.encoded.level, graph.encoded.model, engine.xp.arange(graph.n_nodes)
        self.guided = induced_level(engine, level, self.everyone) if graph.in_blocks else level
        self.has_gaps = bool((np.diff(job.times[job.steps], axis=0) > 1).any())
        if self.has_gaps or graph.in_blocks:
            level = induced_level(engine, self.guided, self.everyone, engine.asarray(job.times), reach=1)
        if job.columns.shape[1] > len(job.factors):
            model = model._replace(kinds=(*model.kinds, "directed"))
        encoded = graph.encoded._replace(level=level, model=model)
        super().__init__(engine, encoded, job.request.objective, job.request.seed)
        self.job, self.slices = job, np.arange(job.times[-1] + 1)
        self.shifts = cycle(SHIFTS if len(self.slices) > WINDOW else [0])
        self.sums = [np.bincount(job.times, column) for column in job.columns.T]

    def totals(self, labels: Array) -> tuple[np.ndarray, np.ndarray]:
        used, totals = super().totals(labels)
        return used, np.column_stack([totals, self.job.penalties(to_host(labels))[used]])

    def scores(self, totals: np.ndarray) -> np.ndarray:
        return totals[:, 1] * self.graph.unit - totals[:, -1]

    def run(self, preset: Preset, report: Progress) -> Array:
        if not self.volume:
            return self.everyone.astype(np.int32)
        if len(self.slices) <= WINDOW and not self.has_gaps:
            return self._afresh(1, preset)
        best, length = improve(self, self._afresh(1, preset), preset.least_gain, self._shifted), 1
        while preset.cycles and length * WINDOW < len(self.slices):
            report(1 - 0.5 / math.sqrt(length))
            found = improve(self, self._afresh(length := length * LONGER, preset), preset.least_gain, self._shifted)
            is_worse, best = self.score(found) < self.score(best), better_of(self, best, found)
            if is_worse:
                break
        return best

    def _in_windows(self, level: Level, periods: np.ndarray) -> Search:
        """Given each slice's period. A period's column is the best single one to stand for those of its slices."""
        engine, times, width = self.backend, self.job.times, min(WINDOW, len(self.slices))
        shares = [each / np.sqrt(np.bincount(periods, each * each)).clip(1e-150)[periods] for each in self.sums]
        columns = engine.asarray(self.job.columns * np.stack(shares, 1)[times])
        graph = with_columns(engine, self.graph, level, columns, self.job.factors * width)
        spread = engine.xp.zeros((len(times), width, len(shares)), np.int64)
        spread[self.everyone, engine.asarray((periods % width)[times])] = graph.level.columns
        level = graph.level._replace(columns=spread.reshape(len(times), -1))
        return Search(engine, graph._replace(level=level), self.objective, self.random.getrandbits(32))

    def _afresh(self, length: int, preset: Preset) -> Array:
        engine, level, periods = self.backend, self.guided, self.job.times // length
        if periods[-1] >= WINDOW:
            level = induced_level(engine, level, self.everyone, engine.asarray(periods // WINDOW))
        search = self._in_windows(level, self.slices // length)
        if length == 1:
            resolution = len(self.slices) * math.fsum(self.job.expected(self.sums)) / self.volume
            labels = optimise(search, preset._replace(resolution=max(1, resolution)))
        else:
            groups = engine.asarray(Overlaps.of(self.job.nodes, periods).pairs)
            labels = search.cycled(groups, LOUVAIN, groups)
        return self.pieces(engine.asarray(self.job.chained(to_host(labels))))

    def _shifted(self, labels: Array) -> Array:
        """One cycle in each window. The held copies tell which of its clusters go on in the next."""
        xp, periods = self.backend.xp, self.slices + next(self.shifts)
        windows, places = map(self.backend.asarray, np.divmod(periods[self.job.times], WINDOW))
        search = self._in_windows(self.graph.level, periods)
        search.held = ((places == 0) & (windows > 0)) | ((places == WINDOW - 1) & (windows < windows[-1]))
        found = search.cycle(search.start(Overlaps.of(labels, windows).pairs), REWORKING, self.objective).partition
        names = xp.arange(len(labels), 2 * len(labels))
        names[found.labels[search.held]] = labels[search.held]
        return self.pieces(Overlaps.of(names[found.labels], xp.zeros_like(labels)).pairs)
