"""`sweep`: many scales and seeds on one graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..backends import Array
from ..calls import Call, seed_list
from ..clustering import Clustering, seeds_agreement
from ..clustering.notebook import format_cell, html_table
from ..graph.storage import Local
from ..inputs.forms import plural
from ..objectives import DEFAULT, AdaptiveScaleModularity, ConnectedComponents, FixedScaleModularity, Objective
from ..optional import pd
from ..progress import Progress
from ..search.evidence import fit_of
from ..search.leiden import Search
from ..search.overlaps import Overlaps
from ..search.scale import Scales, Typical
from ..search.solvers import Request, coarsening
from ..stored import stamped, unstamped
from . import plots

FACTORS = tuple(math.sqrt(2.0**power) for power in range(-6, 7))  # from 8 times coarser to 8 times finer
MIDDLE = len(FACTORS) // 2
CHAINED_FROM = 2**17  # edges
STABLE = 0.9


def sweep(
    graph: Any,
    objectives: Iterable[Objective] | Objective = DEFAULT,
    *,
    seeds: int | Iterable[int] = 3,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | bool | None = None,
    client: Any = None,
    **options: Any,
) -> Sweep:
    """Cluster one graph under many objectives, with several seeds each.

    Args:
        graph: A `Graph`, or anything that makes one. It is checked and placed once.
        objectives: A list, in the order of their scales. One objective stands for 13 scales around its own,
            or around the one that is chosen if that is "auto".
        seeds: How many seeds to try, from 0 up, or a list of them.
        client: A Dask client, to spread the runs over its workers.
        options: Any others of `cluster`, such as `effort`. `backend`, `threads` and `progress` mean what they do there.

    Example:
        >>> gpuasm.sweep("examples/towns.csv").best().n_clusters
        6
    """
    if "seed" in options:
        raise TypeError("a sweep takes seeds, a count or a list, in place of seed")
    seeds, call = seed_list(seeds), Call(graph, backend, threads, client)
    around = objectives if isinstance(objectives, Objective) else None
    if around is not None:
        middle = call.scaled(around, options.get("n_clusters")).resolved(1.0)  # a graph may have no volume
        if middle.finer(2.0) == middle:
            raise ValueError(f"{objectives} has no scale to turn; pass a list of objectives instead")
        objectives = [middle.finer(factor) for factor in FACTORS]
    listed = list(objectives) if isinstance(objectives, Iterable) else [objectives]
    for objective in listed:
        if not isinstance(objective, Objective):
            raise TypeError(f"objectives must be such as [gpuasm.Modularity(r) for r in (1, 2)], not {objective!r}")
    if not listed:
        raise ValueError("objectives is empty")
    by_node = map(options.get, ("initial", "fixed", "apart"))
    first = Request.of(listed[0], backend, **options).starting(call.graph, *by_node)
    shared = {name: getattr(first, name) for name in ("start", "held", "limits")}
    requests = [replace(Request.of(each, backend, seed=seed, **options), **shared) for each in listed for seed in seeds]
    if around is not None and call.graph.n_edges >= CHAINED_FROM and first.is_plain:
        results = _chained(call, requests, progress)
    else:
        results = call.cluster(requests, progress)
    runs = [results[at : at + len(seeds)] for at in range(0, len(results), len(seeds))]
    return Sweep(runs, seeds, MIDDLE if around is not None and around.is_auto else None)


def _chained(call: Call, requests: list[Request], progress: Progress | bool | None) -> list[Clustering]:
    """The middle and the finest scale start afresh, and every other from the next finer one's clusters."""
    by_seed = np.arange(len(requests)).reshape(len(FACTORS), -1).T.tolist()
    chains = [chain for own in by_seed for chain in (own[MIDDLE::-1], own[:MIDDLE:-1])]
    outcomes = call.run([partial(coarsening, [requests[at] for at in chain]) for chain in chains], progress)
    found = {at: each for pair in zip(chains, outcomes, strict=True) for at, each in zip(*pair, strict=True)}
    return [call.result(request, found[at]) for at, request in enumerate(requests)]


class Sweep(Sequence[Clustering]):
    """The best clustering under each objective. `runs[i][j]` is the one under objective i from `seeds[j]`."""

    def __init__(self, runs: list[list[Clustering]], seeds: list[int], auto: int | None = None) -> None:
        self.runs, self.seeds, self._auto = runs, seeds, auto
        self._best = [_best_of(results) for results in runs]
        self.objectives = [result.objective for result in self._best]
        self.n_clusters = np.array([result.n_clusters for result in self._best])
        self.quality = np.array([result.quality for result in self._best])

    def __getstate__(self) -> dict[str, Any]:
        return stamped(runs=self.runs, seeds=self.seeds, auto=self._auto)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Sweep.__init__(self, *map(unstamped(state).get, ("runs", "seeds", "auto")))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self._best)

    def __getitem__(self, index: Any) -> Any:
        return self._best[index]

    @cached_property
    def agreement(self) -> np.ndarray:
        """At each scale, the mean adjusted Rand index between seeds. NaN with only one seed."""
        return np.array([seeds_agreement(runs) for runs in self.runs])

    @cached_property
    def _judged(self) -> tuple[np.ndarray, int]:
        job = partial(_judge, [result.labels for result in self], np.nan_to_num(self.agreement, nan=1.0))
        return self[0].graph.run([job])[0]

    @property
    def evidence(self) -> np.ndarray:
        """At each scale, the bits that the clusters save in describing the graph."""
        return self._judged[0]

    @property
    def chosen(self) -> int:
        """The position of the scale that "auto" chose, or else of the one that its rule prefers among these."""
        return self._judged[1] if self._auto is None else self._auto

    def best(self) -> Clustering:
        """The clustering at the chosen scale."""
        return self[self.chosen]

    @property
    def resolutions(self) -> list[float] | None:
        """The graph's volume over each scale M, if that is what varies. Larger is finer."""
        name, scales = self.scale_axis()
        is_scale = name == "scale" and isinstance(self.objectives[0], AdaptiveScaleModularity | FixedScaleModularity)
        return [self[0].graph.volume / scale if scale else math.inf for scale in scales] if is_scale else None

    def stable_ranges(self, threshold: float = STABLE) -> list[range]:
        """Runs of two or more scales with about the same clusters, the longest first.

        The seeds agree at each of these scales, and each scale's clustering with each other's, by at least
        `threshold`. Scales at which the clusters are just single nodes, or nothing is cut, do not count.
        """
        if not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be from 0 to 1, not {threshold!r}")
        graph = self[0].graph
        n_components = len(graph.run([Request.of(ConnectedComponents())])[0].sizes)
        steady = ~(self.agreement < threshold) & (self.n_clusters > n_components) & (self.n_clusters < graph.n_nodes)
        spans, start = [], 0
        for index in np.flatnonzero(steady).tolist():
            # The longest run that ends here starts after the last scale that disagrees with this one.
            start = start if index and steady[index - 1] else index
            overlaps = ((at, Overlaps.of(self[at].labels, self[index].labels)) for at in reversed(range(start, index)))
            clashes = (at for at, overlap in overlaps if overlap.agreement() < threshold)
            start = next(clashes, start - 1) + 1
            spans.append(range(start, index + 1))
        ranges: list[range] = []
        for span in sorted(spans, key=len, reverse=True):
            if len(span) > 1 and all(span.stop <= other.start or other.stop <= span.start for other in ranges):
                ranges.append(span)
        return ranges

    def scale_axis(self) -> tuple[str, list[Any]]:
        """The one parameter that varies and its values, or else "objective" and their names."""
        settings = [_parameters(objective) for objective in self.objectives]
        varying = [name for name in settings[0] if any(other.get(name) != settings[0][name] for other in settings)]
        if len(varying) == 1 and len(set(map(type, self.objectives))) == 1:
            values = [setting.get(varying[0]) for setting in settings]
            if all(isinstance(value, int | float | np.number) for value in values):
                return varying[0], np.array(values, float).tolist()
        return "objective", list(map(str, self.objectives))

    def columns(self) -> dict[str, list[Any]]:
        """The table, as plain lists. `stable` numbers the stable ranges from 1, and is 0 outside them."""
        name, values = self.scale_axis()
        stable = np.zeros(len(self), int)
        for number, span in enumerate(self.stable_ranges(), 1):
            stable[span] = number
        figures = {"n_clusters": self.n_clusters, "quality": self.quality, "agreement": self.agreement}
        figures |= {"stable": stable, "evidence": self.evidence, "chosen": np.arange(len(self)) == self.chosen}
        scales = {name: values} | ({"resolution": self.resolutions} if self.resolutions else {})
        return scales | {key: column.tolist() for key, column in figures.items()}

    def to_frame(self) -> Any:
        """A pandas table with a row for each objective."""
        return pd.DataFrame(self.columns())

    plot, plot_splits = plots.plot_sweep, plots.plot_splits

    def _caption(self) -> str:
        return f"Sweep of {plural(len(self), 'objective')} with {plural(len(self.seeds), 'seed')}"

    def text_table(self) -> str:
        """The table, aligned for a terminal."""
        columns = [[name, *map(format_cell, column)] for name, column in self.columns().items()]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))

    def __repr__(self) -> str:
        return f"{self._caption()}\n{self.text_table()}"

    def _repr_html_(self) -> str:
        return html_table([self._caption()], self.columns())


def _best_of(results: list[Clustering]) -> Clustering:
    if len(results) == 1 or not results[0].graph.n_nodes:
        return results[0]
    jobs = [partial(_exact_score, result.labels, result.objective) for result in results]
    scores = results[0].graph.run(jobs, objective=results[0].objective)
    return results[int(np.argmax(scores))]


def _exact_score(labels: Array, objective: Objective, graph: Local) -> float:
    """Unlike `quality`, the same bits on every backend."""
    return Search(graph.backend, graph.encoded, objective, 0).score(graph.backend.asarray(labels))


def _judge(clusterings: list[Array], agreement: np.ndarray, graph: Local) -> tuple[np.ndarray, int]:
    """The evidence of each, and the position of the best."""
    search = Search(engine := graph.backend, graph.encoded.counted(engine), DEFAULT, 0)
    totals = [search.totals(engine.asarray(labels))[1] for labels in clusterings]
    order = sorted(range(len(totals)), key=lambda at: -len(totals[at]))
    scales = Scales.of(search, [totals[at] for at in order], Typical.of(search.graph.level))
    return fit_of(search, totals).evidence, order[scales.chosen(agreement[order].item)]


def _parameters(objective: Objective) -> dict[str, Any]:
    fields = dict(vars(objective))
    return dict(fields.pop("parameters", ())) | fields  # a custom objective lists its own
