"""Pictures of a sweep. Needs Matplotlib, which the `plot` extra installs."""

from typing import Any

import numpy as np

from ..backends import to_host
from ..clustering.notebook import format_cell
from ..clustering.plots import mark_steps, plot_flow
from ..optional import pyplot
from ..search.overlaps import Overlaps


def _scale_names(sweep: Any) -> tuple[str, list[str]]:
    name, values = ("resolution", sweep.resolutions) if sweep.resolutions else sweep.scale_axis()
    return name, [format_cell(value) for value in values]


def plot_sweep(sweep: Any) -> Any:
    """Draw the count, quality and agreement, mark the stable and chosen scales, and return the figure."""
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
    mark_steps(panels[-1], *_scale_names(sweep))
    return figure


def plot_splits(sweep: Any, axes: Any = None) -> Any:
    """Draw how the nodes pass from each scale's clusters to the next one's, and return the Matplotlib axes."""
    # A scale's clusters stand in the order of their parents, and have the colours of their first ancestors.
    bars, roots = [to_host(sweep[0].labels)], np.arange(sweep[0].n_clusters)
    for result in sweep[1:]:
        parents = Overlaps.of(labels := to_host(result.labels), bars[-1]).best_matches()
        order = np.argsort(parents, kind="stable")
        bars.append(len(roots) + np.argsort(order).astype(np.int32)[labels])
        roots = np.append(roots, roots[parents[order]])
    columns, nodes = np.arange(len(sweep)).repeat(sweep.n_clusters), np.stack(bars)
    ribbons = Overlaps.of(nodes[:-1].ravel(), nodes[1:].ravel())
    return plot_flow((columns, roots, np.bincount(nodes.ravel())), ribbons, *_scale_names(sweep), axes)
