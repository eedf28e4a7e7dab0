"""Pictures of a result. Needs Matplotlib, which the `plot` extra installs."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps, colors, pyplot
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.patches import Rectangle

from ..backends import to_host
from .inspection import host_rows

MOST_CLUSTERS = 100  # more would be an unreadable heap
PIXELS = 400
LAYOUT_STEPS = 200


def new_axes(axes: Any, size: tuple[float, float]) -> Any:
    return pyplot.subplots(figsize=size, layout="constrained")[1] if axes is None else axes


def colours(clusters: np.ndarray) -> np.ndarray:
    return colormaps["tab20"]((2 * clusters + clusters // 10) % 20)  # the strong shades first


def _by_size(result: Any) -> np.ndarray:
    """After an update, the labels no longer say."""
    return np.argsort(-to_host(result.sizes), kind="stable")


def plot_clusters(result: Any, axes: Any) -> Any:
    axes, count = new_axes(axes, (5.6, 5.0)), min(result.n_clusters, MOST_CLUSTERS)
    largest = _by_size(result)[:count]
    links = np.triu(result.cluster_graph().to_scipy()[largest][:, largest].toarray(), 1).clip(0)
    links /= links.max(initial=0) or 1
    places, sizes, pairs = _lay_out(links + links.T), to_host(result.sizes)[largest], np.argwhere(links)
    strengths = links[links > 0]
    greys = colormaps["Greys"](0.2 + 0.5 * np.sqrt(strengths))
    axes.add_collection(LineCollection(list(places[pairs]), linewidths=0.3 + 5 * strengths, colors=greys, zorder=1))
    areas = sizes / sizes.max(initial=1) * min(1500, 25_000 / max(count, 1))
    axes.scatter(
        *places.T,
        s=np.maximum(areas, 12),
        c=colours(largest if result.clusters.dtype == object else result.clusters[largest]),
        edgecolors="white",
    )
    for number in np.flatnonzero(areas > 60):
        axes.text(*places[number], str(result.clusters[largest[number]]), ha="center", va="center", fontsize=8)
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


def plot_matrix(result: Any, axes: Any) -> Any:
    axes, n_nodes = new_axes(axes, (5.6, 4.8)), max(len(result.labels), 1)
    ranks = np.argsort(_by_size(result))[to_host(result.positions)]
    side, positions = min(n_nodes, PIXELS), np.argsort(np.argsort(ranks, kind="stable"))
    pixels, rows = positions * side // n_nodes, host_rows(result.graph)
    cells = np.repeat(pixels * side, np.diff(rows.offsets)) + pixels.astype(np.int16)[rows.neighbours]
    image = np.bincount(cells, rows.weights.clip(0), side * side).reshape(side, side)
    weights = image[image > 0] if image.any() else np.ones(1)
    shades = colors.LogNorm(weights.min() / 3, weights.max())  # the lightest edge must not be white
    shown = axes.imshow(image, cmap="Blues", norm=shades, extent=(0, n_nodes, n_nodes, 0), interpolation="nearest")
    sizes = to_host(result.sizes)[_by_size(result)[:MOST_CLUSTERS]]
    blocks = [Rectangle((end - size,) * 2, size, size) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    axes.add_collection(PatchCollection(blocks, facecolors="none", edgecolors="tab:orange", linewidths=0.8))
    axes.set(xlabel="nodes, by cluster", ylabel="nodes, by cluster")
    axes.figure.colorbar(shown, ax=axes, label="weight")
    return axes
