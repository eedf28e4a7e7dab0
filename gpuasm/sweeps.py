"""`sweep`: many scales and seeds on one graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .clustering import Clustering
from .inputs.forms import plural
from .notebook import format_cell, html_table
from .objectives import DEFAULT, ConnectedComponents, Objective
from .progress import Report
from .remote import beside_the_rows, graph_for
from .runs import agreement, agreements, run_all, seed_list

FACTORS = tuple(math.sqrt(2.0**power) for power in range(-6, 7))  # from 8 times coarser to 8 times finer
STABLE = 0.9


def sweep(
    graph: Any,
    objectives: Iterable[Objective] | Objective = DEFAULT,
    *,
    seeds: int | Iterable[int] = 3,
    backend: str = "auto",
    progress: Report | bool | None = None,
    client: Any = None,
    **options: Any,
) -> Sweep:
    """Cluster one graph under many objectives, with several seeds each.

    Args:
        graph: A `Graph`, or anything that makes one. It is checked and placed once.
        objectives: A list, in the order of their scales. One objective stands for 13 scales around its own.
        seeds: How many seeds to try, from 0 up, or a list of them.
        client: A Dask client, to spread the runs over its workers.
        options: Any others of `cluster`, such as `effort`. `backend` and `progress` also mean what they do there.
    """
    if "seed" in options:
        raise TypeError("a sweep takes seeds, a count or a list, in place of seed")
    seeds, graph = seed_list(seeds), graph_for(graph, backend, client)
    if isinstance(objectives, Objective):
        middle = objectives.resolved(graph.encoded.total or 1.0)
        if middle.finer(2.0) == middle:
            raise ValueError(f"{objectives} has no scale to turn; pass a list of objectives instead")
        objectives = [middle.finer(factor) for factor in FACTORS]
    listed = list(objectives) if isinstance(objectives, Iterable) else [objectives]
    for objective in listed:
        if not isinstance(objective, Objective):
            raise TypeError(f"objectives must be such as [gpuasm.Modularity(r) for r in (1, 2)], not {objective!r}")
    if not listed:
        raise ValueError("objectives is empty")
    runs = [(objective, seed) for objective in listed for seed in seeds]
    results = run_all(graph, runs, progress, options | {"backend": backend}, client)
    return Sweep([results[at : at + len(seeds)] for at in range(0, len(results), len(seeds))], seeds)


class Sweep(Sequence[Clustering]):
    """The best clustering under each objective. `runs[i][j]` is the one under objective i from `seeds[j]`."""

    def __init__(self, runs: list[list[Clustering]], seeds: list[int]) -> None:
        self.runs, self.seeds = runs, seeds
        self._best = [max(results, key=_exact_score) if len(results) > 1 else results[0] for results in runs]
        self.objectives = [result.objective for result in self._best]
        self.n_clusters = np.array([result.n_clusters for result in self._best])
        self.quality = np.array([result.quality for result in self._best])

    def __len__(self) -> int:
        return len(self._best)

    def __getitem__(self, index: Any) -> Any:
        return self._best[index]

    @cached_property
    def agreement(self) -> np.ndarray:
        """At each scale, the mean adjusted Rand index between seeds. NaN with only one seed."""
        if len(self.seeds) == 1:
            return np.full(len(self), np.nan)
        return np.array([agreements(results)[np.triu_indices(len(results), 1)].mean() for results in self.runs])

    def stable_ranges(self, threshold: float = STABLE) -> list[range]:
        """Runs of two or more scales with about the same clusters, the longest first.

        The seeds agree at each of these scales, and each scale's clustering with each other's, by at least
        `threshold`. Scales at which the clusters are just single nodes, or nothing is cut, do not count.
        """
        if not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be from 0 to 1, not {threshold!r}")
        graph = self[0].graph
        n_components = run_all(graph, [(ConnectedComponents(), 0)], False, {})[0].n_clusters
        steady = ~(self.agreement < threshold) & (self.n_clusters > n_components) & (self.n_clusters < graph.n_nodes)
        spans, start = [], 0
        for index in np.flatnonzero(steady).tolist():
            # The longest run that ends here starts after the last scale that disagrees with this one.
            start = start if index and steady[index - 1] else index
            clashes = (at for at in reversed(range(start, index)) if agreement(self[at], self[index]) < threshold)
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
        return {name: values} | {key: column.tolist() for key, column in (figures | {"stable": stable}).items()}

    def to_frame(self) -> Any:
        """A pandas table with a row for each objective."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def plot(self) -> Any:
        """Draw the count, quality and agreement by scale, with the stable ranges shaded, and return the figure."""
        from .plots import plot_sweep

        return plot_sweep(self)

    def plot_splits(self, axes: Any = None) -> Any:
        """Draw how the nodes pass from each scale's clusters to the next one's, and return the Matplotlib axes."""
        from .plots import plot_splits

        return plot_splits(self, axes)

    def _caption(self) -> str:
        return f"Sweep of {plural(len(self), 'objective')} with {plural(len(self.seeds), 'seed')}"

    def text_table(self) -> str:
        """The table, aligned for a terminal."""
        columns = [[name, *map(format_cell, column)] for name, column in self.columns().items()]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(row) for row in zip(*padded, strict=True))

    def __repr__(self) -> str:
        return f"{self._caption()}\n{self.text_table()}"

    def _repr_html_(self) -> str:
        return html_table(self._caption(), self.columns())


@beside_the_rows
def _exact_score(result: Clustering) -> float:
    """Unlike `quality`, the same bits on every backend."""
    from .inspection import search_of

    search, labels = search_of(result)
    return 0.0 if isinstance(result.objective, ConnectedComponents) or not len(labels) else search.score(labels)


def _parameters(objective: Objective) -> dict[str, Any]:
    fields = dict(vars(objective))
    return dict(fields.pop("parameters", ())) | fields  # a custom objective lists its own
