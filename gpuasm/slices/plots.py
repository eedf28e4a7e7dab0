"""The picture of clusters through time. Needs Matplotlib, which the `plot` extra installs."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from ..clustering.notebook import short_name
from ..clustering.plots import colours, new_axes
from ..search.merging import totals_in_runs
from ..search.overlaps import Overlaps

MOST_RIBBONS = 20_000


def plot_flow(bars: Overlaps, ribbons: Overlaps, times: np.ndarray, axes: Any) -> Any:
    """A bar is a cluster at one of the times, and a ribbon the nodes that two bars share."""
    axes, (columns, clusters, sizes, _), (sources, targets, counts, _) = new_axes(axes, (9, 4.8)), bars, ribbons
    gap = 0.3 * np.bincount(columns, sizes).max(initial=0) / np.bincount(columns).max(initial=1)
    tops = totals_in_runs(columns, sizes) - sizes + gap * (np.arange(len(sizes)) - np.searchsorted(columns, columns))
    axes.vlines(columns, tops, tops + sizes, colours(clusters), linewidth=4)
    starts, ends, order = tops[sources] + totals_in_runs(sources, counts), tops[targets], np.lexsort((sources, targets))
    ends[order] += totals_in_runs(targets[order], counts[order])
    kept, steps = np.argsort(-counts, kind="stable")[:MOST_RIBBONS], np.linspace(0, 1, 12)
    lower = starts[kept, None] + (ends - starts)[kept, None] * steps * steps * (3 - 2 * steps)
    across = columns[sources[kept], None] + np.r_[steps, steps[::-1]]
    outlines = np.stack([across, np.hstack([lower, lower[:, ::-1] - counts[kept, None]])], -1)
    axes.add_collection(PolyCollection(list(outlines), facecolors=colours(clusters[sources[kept]]), alpha=0.5))
    ticks = range(0, len(times), 1 + len(times) // 21)
    axes.set_xticks(ticks, [short_name(times[at]) for at in ticks], rotation=45, ha="right", parse_math=False)
    axes.set(yticks=[], xlabel="time", ylabel="nodes, by cluster")
    axes.invert_yaxis()
    return axes
