"""Pictures of a sweep. Needs Matplotlib, which the `plot` extra installs."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.collections import PolyCollection

from ..backends import to_host
from ..clustering.notebook import format_cell
from ..clustering.plots import colours, new_axes
from ..search.overlaps import Overlaps

MOST_RIBBONS = 2000  # between two scales


def _mark_scales(axes: Any, sweep: Any) -> None:
    name, values = ("resolution", sweep.resolutions) if sweep.resolutions else sweep.scale_axis()
    ticks = range(0, len(sweep), -(-len(sweep) // 14))
    texts = [format_cell(round(value) if name != "objective" and 1e3 < value < 1e9 else value) for value in values]
    axes.set_xticks(ticks, [texts[at] for at in ticks], rotation=45, ha="right", parse_math=False)
    axes.set_xlabel(name, parse_math=False)


def plot_sweep(sweep: Any) -> Any:
    figure, panels = pyplot.subplots(3, sharex=True, figsize=(6.4, 5.6), layout="constrained")
    ranges = sweep.stable_ranges()
    for axes, name in zip(panels, ("n_clusters", "quality", "agreement"), strict=True):
        axes.plot(getattr(sweep, name), marker="o", markersize=4)
        axes.set_ylabel(name)
        axes.axvline(sweep.chosen, color="0.3", linestyle="--", linewidth=1, label="chosen")
        for span in ranges:
            axes.axvspan(span.start - 0.3, span.stop - 0.7, color="tab:green", alpha=0.15, linewidth=0)
    panels[0].legend(frameon=False)
    counts = np.array([[run.n_clusters for run in runs] for runs in sweep.runs])
    panels[0].vlines(range(len(sweep)), counts.min(axis=1), counts.max(axis=1))
    panels[0].set_yscale("log" if counts.max() > 30 * counts.min() else "linear")
    _mark_scales(panels[-1], sweep)
    return figure


def plot_splits(sweep: Any, axes: Any) -> Any:
    axes, graph = new_axes(axes, (7.2, 4.4)), sweep[0].graph
    gap = 0.5 * graph.n_nodes / max(sweep.n_clusters.max(), 1)

    def stack(sizes: np.ndarray, order: np.ndarray) -> np.ndarray:
        tops = np.empty(len(sizes))
        tops[order] = np.cumsum(sizes[order] + gap) - sizes[order] - gap
        return tops - gap * len(sizes) / 2

    def draw_bars(column: int, tops: np.ndarray, sizes: np.ndarray) -> None:
        axes.vlines(np.full(len(tops), column), tops, tops + sizes, color="0.2", linewidth=3)

    sizes, roots = to_host(sweep[0].sizes), np.arange(sweep[0].n_clusters)
    tops = stack(sizes, roots)
    draw_bars(0, tops, sizes)
    steps = np.linspace(0, 1, 12)
    ease = steps * steps * (3 - 2 * steps)
    for column, (left, right) in enumerate(pairwise(sweep)):
        overlaps = Overlaps.of(right.labels, left.labels)
        (targets, sources, counts, _), parents, sizes = overlaps, overlaps.best_matches(), to_host(right.sizes)
        next_tops, roots = stack(sizes, np.argsort(tops[parents], kind="stable")), roots[parents]
        starts = tops[sources] + _offsets(sources, next_tops[targets], counts)
        ends = next_tops[targets] + _offsets(targets, tops[sources], counts)
        shown = np.argsort(-counts, kind="stable")[:MOST_RIBBONS]
        upper = starts[shown, None] + (ends - starts)[shown, None] * ease
        heights = np.hstack([upper, upper[:, ::-1] + counts[shown, None]])
        outlines = np.stack(np.broadcast_arrays(column + np.r_[steps, steps[::-1]], heights), axis=-1)
        axes.add_collection(PolyCollection(list(outlines), facecolors=colours(roots[targets[shown]]), alpha=0.6))
        draw_bars(column + 1, tops := next_tops, sizes)
    axes.set(yticks=[], ylabel="nodes, by cluster")
    axes.invert_yaxis()
    _mark_scales(axes, sweep)
    return axes


def _offsets(bars: np.ndarray, far_ends: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Where on its bar each ribbon lies, in the order of their far ends so that they do not cross."""
    order = np.lexsort((far_ends, bars))
    before, offsets = np.cumsum(counts[order]) - counts[order], np.empty(len(order))
    offsets[order] = before - before[np.searchsorted(bars[order], bars[order])]
    return offsets
