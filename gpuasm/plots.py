"""Pictures of results and sweeps. Needs Matplotlib, which the `plot` extra installs."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import colormaps, colors, pyplot
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.patches import Rectangle

from .backends import to_host
from .clustering import Clustering
from .inspection import host_rows
from .notebook import format_cell
from .runs import Overlaps
from .sweeps import Sweep

MOST_CLUSTERS = 100  # more would be an unreadable heap
MOST_RIBBONS = 2000  # between two scales
PIXELS = 400
LAYOUT_STEPS = 200


def _new_axes(axes: Any, size: tuple[float, float]) -> Any:
    return pyplot.subplots(figsize=size, layout="constrained")[1] if axes is None else axes


def _colours(clusters: np.ndarray) -> np.ndarray:
    return colormaps["tab20"]((2 * clusters + clusters // 10) % 20)  # the strong shades first


def _mark_scales(axes: Any, sweep: Sweep) -> None:
    name, values = sweep.scale_axis()
    ticks = range(0, len(sweep), -(-len(sweep) // 14))
    texts = [format_cell(round(value) if name != "objective" and 1e3 < value < 1e9 else value) for value in values]
    axes.set_xticks(ticks, [texts[at] for at in ticks], rotation=45, ha="right", parse_math=False)
    axes.set_xlabel(name, parse_math=False)


def plot_sweep(sweep: Sweep) -> Any:
    figure, panels = pyplot.subplots(3, sharex=True, figsize=(6.4, 5.6), layout="constrained")
    ranges = sweep.stable_ranges()
    for axes, name in zip(panels, ("n_clusters", "quality", "agreement"), strict=True):
        axes.plot(getattr(sweep, name), marker="o", markersize=4)
        axes.set_ylabel(name)
        for span in ranges:
            axes.axvspan(span.start - 0.3, span.stop - 0.7, color="tab:green", alpha=0.15, linewidth=0)
    counts = np.array([[run.n_clusters for run in runs] for runs in sweep.runs])
    panels[0].vlines(range(len(sweep)), counts.min(axis=1), counts.max(axis=1))
    panels[0].set_yscale("log" if counts.max() > 30 * counts.min() else "linear")
    _mark_scales(panels[-1], sweep)
    return figure


def plot_splits(sweep: Sweep, axes: Any) -> Any:
    axes, graph = _new_axes(axes, (7.2, 4.4)), sweep[0].graph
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
        overlaps = Overlaps.of(graph, right.labels, left.labels)
        (targets, sources, counts), parents, sizes = overlaps, overlaps.best_matches(), to_host(right.sizes)
        next_tops, roots = stack(sizes, np.argsort(tops[parents], kind="stable")), roots[parents]
        starts = tops[sources] + _offsets(sources, next_tops[targets], counts)
        ends = next_tops[targets] + _offsets(targets, tops[sources], counts)
        shown = np.argsort(-counts, kind="stable")[:MOST_RIBBONS]
        upper = starts[shown, None] + (ends - starts)[shown, None] * ease
        heights = np.hstack([upper, upper[:, ::-1] + counts[shown, None]])
        outlines = np.stack(np.broadcast_arrays(column + np.r_[steps, steps[::-1]], heights), axis=-1)
        axes.add_collection(PolyCollection(list(outlines), facecolors=_colours(roots[targets[shown]]), alpha=0.6))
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


def plot_clusters(result: Clustering, axes: Any) -> Any:
    axes, count = _new_axes(axes, (5.6, 5.0)), min(result.n_clusters, MOST_CLUSTERS)
    links = np.triu(result.cluster_graph().to_scipy()[:count, :count].toarray(), 1)
    links /= links.max(initial=0) or 1
    places, sizes, pairs = _lay_out(links + links.T), to_host(result.sizes)[:count], np.argwhere(links)
    strengths = links[links > 0]
    greys = colormaps["Greys"](0.2 + 0.5 * np.sqrt(strengths))
    axes.add_collection(LineCollection(list(places[pairs]), linewidths=0.3 + 5 * strengths, colors=greys, zorder=1))
    areas = sizes / sizes.max(initial=1) * min(1500, 25_000 / max(count, 1))
    axes.scatter(*places.T, s=np.maximum(areas, 12), c=_colours(np.arange(count)), edgecolors="white")
    for number in np.flatnonzero(areas > 60):
        axes.text(*places[number], str(number), ha="center", va="center", fontsize=8)
    shown = f"The largest {count} of " * (count < result.n_clusters)
    axes.set_title(f"{shown}{result.n_clusters:,} clusters")
    axes.margins(0.1)
    axes.set_axis_off()
    return axes


def _lay_out(links: np.ndarray) -> np.ndarray:
    """Fruchterman and Reingold's springs from a circle, with a pull to the middle that keeps loose clusters near."""
    places = np.exp(2j * np.pi * np.arange(len(links)) / max(len(links), 1)) * np.sqrt(len(links))
    for step in np.linspace(1, 0.01, LAYOUT_STEPS):
        apart = places[:, None] - places
        distances = np.maximum(abs(apart), 0.01)
        forces = (apart * (distances**-2 - 0.3 * np.sqrt(links) * distances)).sum(axis=1) - 0.3 * places
        places += forces * np.minimum(0.2, step / np.maximum(abs(forces), 1e-9))
    return np.column_stack([places.real, places.imag])


def plot_matrix(result: Clustering, axes: Any) -> Any:
    axes, n_nodes = _new_axes(axes, (5.6, 4.8)), max(len(result.labels), 1)
    side, positions = min(n_nodes, PIXELS), np.argsort(np.argsort(to_host(result.labels), kind="stable"))
    pixels, rows = positions * side // n_nodes, host_rows(result.graph)
    cells = np.repeat(pixels * side, np.diff(rows.offsets)) + pixels.astype(np.int16)[rows.neighbours]
    image = np.bincount(cells, rows.weights, side * side).reshape(side, side)
    weights = image[image > 0] if image.any() else np.ones(1)
    shades = colors.LogNorm(weights.min() / 3, weights.max())  # the lightest edge must not be white
    shown = axes.imshow(image, cmap="Blues", norm=shades, extent=(0, n_nodes, n_nodes, 0), interpolation="nearest")
    sizes = to_host(result.sizes)[:MOST_CLUSTERS]
    blocks = [Rectangle((end - size,) * 2, size, size) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    axes.add_collection(PatchCollection(blocks, facecolors="none", edgecolors="tab:orange", linewidths=0.8))
    axes.set(xlabel="nodes, by cluster", ylabel="nodes, by cluster")
    axes.figure.colorbar(shown, ax=axes, label="weight")
    return axes
