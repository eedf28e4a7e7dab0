"""Pictures of a result. Needs Matplotlib, which the `plot` extra installs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..backends import to_host
from ..backends.arrays import totals_in_runs
from ..inputs.forms import plural
from ..optional import colors, csgraph, pyplot, shapes, sparse
from ..search.overlaps import Overlaps
from .description import central_nodes
from .inspection import host_matrix
from .layout import pack_discs, spring_layout
from .notebook import short_name

MOST_CLUSTERS = 100  # more would be an unreadable heap
PIXELS = 400
MOST_BLOCKS = 20  # of a matrix with more clusters than that
MOST_NODES, MOST_IN_A_CLUSTER, MOST_EDGES, MOST_RIBBONS = 8000, 2000, 30_000, 20_000
MOST_NAMES = 40


def _new_axes(axes: Any, size: tuple[float, float]) -> Any:
    return pyplot.subplots(figsize=size, layout="constrained")[1] if axes is None else axes


def _colours(clusters: np.ndarray) -> np.ndarray:
    return pyplot.colormaps["tab20"]((2 * clusters + clusters // 10) % 20)  # the strong shades first


def _largest(result: Any, among: np.ndarray, count: int, axes: Any) -> np.ndarray:
    """The positions of the largest clusters, which after an update the labels no longer tell. It sets the title."""
    title = f"Cluster {short_name(result.clusters[among[0]])}" if len(among) == 1 else plural(len(among), "cluster")
    axes.set_title(f"The largest {count} of {title}" if count < len(among) else title, parse_math=False)
    return among[np.argsort(-to_host(result.sizes)[among], kind="stable")[:count]]


def _xy(places: np.ndarray) -> np.ndarray:
    return np.stack([places.real, places.imag], axis=-1)


def _shades(result: Any) -> np.ndarray:
    """A numbered cluster keeps its colour through updates."""
    return _colours(np.arange(result.n_clusters) if result.clusters.dtype == object else result.clusters)


def _discs(result: Any, shown: np.ndarray, room: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre and radius of a disc for each cluster, with area by size, and the weights between them."""
    links, sizes = result.cluster_graph().to_scipy()[shown][:, shown].toarray().clip(0), to_host(result.sizes)[shown]
    radii = np.sqrt(sizes / sizes.max(initial=1)).clip(0.1)
    return pack_discs(radii + room, links), radii, links


def _draw_discs(centres: np.ndarray, radii: np.ndarray, shades: np.ndarray, axes: Any) -> None:
    style = {"units": "xy", "offset_transform": axes.transData, "facecolors": shades, "zorder": 0.5}
    axes.add_collection(shapes.EllipseCollection(2 * radii, 2 * radii, 0, offsets=_xy(centres), **style))
    axes.update_datalim(_xy(np.r_[centres - radii * (1 + 1j), centres + radii * (1 + 1j)]))
    axes.set(aspect="equal", frame_on=False, xticks=[], yticks=[])
    axes.autoscale_view()


def _write(axes: Any, places: np.ndarray, texts: Iterable[str], rise: float, **style: Any) -> None:
    """Those texts that cover no earlier one, `rise` points above their places."""
    axes.figure.draw_without_rendering()  # settles where the axes lie
    style |= {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
    taken: list[Any] = []
    for place, text in zip(_xy(places), texts, strict=True):
        label = axes.annotate(text, place, (0, rise), in_layout=False, **style)
        if (box := label.get_window_extent().padded(2)).count_overlaps(taken):
            label.remove()
        else:
            taken.append(box)


def plot_clusters(result: Any, axes: Any = None) -> Any:
    """Draw the graph of clusters on Matplotlib axes, by default those of a new figure, and return the axes."""
    axes = _new_axes(axes, (5.6, 5.0))
    shown = _largest(result, np.arange(result.n_clusters), MOST_CLUSTERS, axes)
    centres, radii, links = _discs(result, shown, room=0.3)
    pairs = np.argwhere(np.triu(links, 1))
    pairs = pairs[np.argsort(links[*pairs.T], kind="stable")[-3 * len(shown) :]]  # the strongest, and those on top
    strengths = links[*pairs.T] / links[*pairs.T].max(initial=0)
    widths, greys = 0.4 + 3 * strengths, pyplot.colormaps["Greys"](0.25 + 0.5 * np.sqrt(strengths))
    axes.add_collection(shapes.LineCollection(list(_xy(centres[pairs])), linewidths=widths, colors=greys, zorder=0))
    _draw_discs(centres, radii, _shades(result)[shown], axes)
    _write(axes, centres, map(short_name, result.clusters[shown]), 0)
    return axes


def plot(result: Any, clusters: Any = None, axes: Any = None) -> Any:
    """Draw the nodes and edges of these clusters, by default the largest, and return the Matplotlib axes."""
    chosen = result._positions_of(result.clusters if clusters is None else clusters)
    axes, labels, matrix = _new_axes(axes, (8.0, 8.0)), to_host(result.positions), host_matrix(result.graph)
    if not len(shown := _largest(result, chosen, MOST_NAMES, axes)):
        return axes
    sizes, central = to_host(result.sizes)[shown], central_nodes(result, max(1, MOST_NAMES // len(shown) ** 2))
    quotas = np.ceil(sizes * min(1, MOST_NODES / sizes.sum(), MOST_IN_A_CLUSTER / sizes.max())).astype(int)
    centres, radii, _ = _discs(result, shown, room=0.1)
    _draw_discs(centres, radii, _shades(result)[shown] * [1, 1, 1, 0.1], axes)
    places = np.full(len(labels), np.nan, complex)
    for at, quota, centre, radius in zip(shown, quotas, centres, radii, strict=True):
        nodes = _sample(matrix, np.flatnonzero(labels == at), central[at], quota)
        places[nodes] = centre + 0.96 * radius * spring_layout(matrix[nodes][:, nodes])
    drawn, named = np.flatnonzero(~np.isnan(places)), np.concatenate([central[at] for at in shown])
    _draw_graph(matrix[drawn][:, drawn] > 0, _xy(places[drawn]), labels[drawn], _shades(result), axes)
    sample = f"a sample of {len(drawn):,} of " if len(drawn) < sizes.sum() else ""
    axes.set_title(f"{axes.get_title()}: {sample}{plural(sizes.sum(), 'node')}", parse_math=False)
    axes.scatter(*_xy(places[named]).T, s=14, c="black", linewidths=0, zorder=3)
    form = "{}: {}" if len(shown) > 1 else "{1}"
    texts = map(
        form.format, map(short_name, result.clusters[labels[named]]), map(short_name, result.graph.nodes[named])
    )
    _write(axes, places[named], texts, 8, bbox={"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.85})
    return axes


def _sample(matrix: Any, members: np.ndarray, central: np.ndarray, count: int) -> np.ndarray:
    """The central nodes and those nearest the first. A random sample would have hardly any edges."""
    if count >= len(members):
        return members
    nearest = csgraph.breadth_first_order(matrix[members][:, members] > 0, np.searchsorted(members, central[0]))[0]
    return np.union1d(members[nearest[:count]], central)


def _draw_graph(matrix: Any, points: np.ndarray, labels: np.ndarray, shades: np.ndarray, axes: Any) -> None:
    """The more there is, the finer the ink. Edges between clusters are grey."""
    ends = np.random.default_rng(0).permutation(np.column_stack(sparse.triu(matrix, 1).coords))[:MOST_EDGES]
    ink, (sources, targets) = min(0.6, 30 / np.sqrt(len(ends) + 1)), labels[ends].T
    strokes = np.where((sources == targets)[:, None], shades[sources] * [1, 1, 1, ink], [0.3, 0.3, 0.3, ink / 2])
    axes.add_collection(shapes.LineCollection(list(points[ends]), colors=strokes, linewidths=ink + 0.2, zorder=1))
    degrees = np.diff(matrix.indptr) + 1
    areas = min(60, 12_000 / len(points)) * np.sqrt(degrees / degrees.mean())
    axes.scatter(*points.T, s=areas, c=shades[labels] * [0.85, 0.85, 0.85, 1], linewidths=0, zorder=2)


def plot_matrix(result: Any, axes: Any = None) -> Any:
    """Draw the matrix with its nodes in the order of their clusters, and return the Matplotlib axes."""
    # Of thousands of clusters, each would be less than a pixel, so only the largest are shown.
    axes, count = _new_axes(axes, (5.6, 4.8)), MOST_BLOCKS if result.n_clusters > MOST_CLUSTERS else MOST_CLUSTERS
    shown = _largest(result, np.arange(result.n_clusters), count, axes)
    sizes, ranks = to_host(result.sizes)[shown], np.full(result.n_clusters, count)
    ranks[shown] = np.arange(len(shown))
    n_nodes, positions = max(sizes.sum(), 1), np.argsort(np.argsort(ranks[to_host(result.positions)], kind="stable"))
    side, rows = min(n_nodes, PIXELS), host_matrix(result.graph)
    pixels = np.minimum(positions * side // n_nodes, side)  # one more row and column take the other clusters
    cells = np.repeat(pixels * (side + 1), np.diff(rows.indptr)) + pixels.astype(np.int16)[rows.indices]
    image = np.bincount(cells, rows.data.clip(0), (side + 1) ** 2).reshape(side + 1, -1)[:-1, :-1]
    weights = image[image > 0] if image.any() else np.ones(1)
    shades = colors.LogNorm(weights.min() / 3, weights.max())  # the lightest edge must not be white
    picture = axes.imshow(image, cmap="Blues", norm=shades, extent=(0, n_nodes, n_nodes, 0), interpolation="nearest")
    blocks = [pyplot.Rectangle((at, at), size, size) for size, at in zip(sizes, np.cumsum(sizes) - sizes, strict=True)]
    axes.add_collection(shapes.PatchCollection(blocks, facecolors="none", edgecolors="tab:orange", linewidths=0.8))
    axes.set(xlabel="nodes, by cluster", ylabel="nodes, by cluster")
    axes.figure.colorbar(picture, ax=axes, label="weight")
    return axes


def plot_comparison(comparison: Any, axes: Any = None) -> Any:
    """Draw how the nodes of the largest clusters spread over the other labels, and return the Matplotlib axes."""
    axes, (first, second, counts, _) = _new_axes(axes, (6.4, 5.6)), comparison.overlaps
    sizes = comparison.overlaps.sizes()[0]
    rows = np.argsort(-sizes, kind="stable")[: min(MOST_NAMES, np.count_nonzero(sizes))]
    shares = sparse.csr_array((counts / sizes[first], (first, second)))[rows]
    peaks = shares.max(axis=0).toarray()
    columns = np.argsort(-peaks, kind="stable")[: min(MOST_NAMES, np.count_nonzero(peaks))]
    shares = shares[:, columns].toarray()
    order = np.argsort((shares * sizes[rows, None]).argmax(axis=0), kind="stable")  # matches then run down the diagonal
    picture = axes.imshow(shares[:, order], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for axis, names in ((axes.yaxis, comparison.names[0][rows]), (axes.xaxis, comparison.names[1][columns[order]])):
        axis.set_ticks(range(len(names)), list(map(short_name, names)), fontsize=8, parse_math=False)
    axes.tick_params("x", labelrotation=90)
    title = f"ARI {comparison.ari:.2f}, AMI {comparison.ami:.2f}"
    axes.set(title=title, xlabel="other labels", ylabel="clusters, the largest first")
    axes.figure.colorbar(picture, ax=axes, label="share of the cluster")
    return axes


def plot_flow(bars: tuple[np.ndarray, ...], ribbons: Overlaps, name: str, steps: list[str], axes: Any) -> Any:
    """A bar is a cluster at one of the steps, given as step, colour and size. A ribbon is the nodes that two share."""
    axes, (columns, clusters, sizes), (sources, targets, counts, _) = _new_axes(axes, (9, 4.8)), bars, ribbons
    gap = 0.3 * np.bincount(columns, sizes).max(initial=0) / np.bincount(columns).max(initial=1)
    tops = totals_in_runs(columns, sizes) - sizes + gap * (np.arange(len(sizes)) - np.searchsorted(columns, columns))
    axes.vlines(columns, tops, tops + sizes, _colours(clusters), linewidth=4)
    starts, ends, order = tops[sources] + totals_in_runs(sources, counts), tops[targets], np.lexsort((sources, targets))
    ends[order] += totals_in_runs(targets[order], counts[order])
    kept, way = np.argsort(-counts, kind="stable")[:MOST_RIBBONS], np.linspace(0, 1, 12)
    lower = starts[kept, None] + (ends - starts)[kept, None] * way * way * (3 - 2 * way)
    across = columns[sources[kept], None] + np.r_[way, way[::-1]]
    outlines = np.stack([across, np.hstack([lower, lower[:, ::-1] - counts[kept, None]])], -1)
    axes.add_collection(shapes.PolyCollection(list(outlines), facecolors=_colours(clusters[sources[kept]]), alpha=0.5))
    mark_steps(axes, name, steps)
    axes.set(yticks=[], ylabel="nodes, by cluster")
    axes.invert_yaxis()
    return axes


def mark_steps(axes: Any, name: str, steps: list[str]) -> None:
    ticks = range(0, len(steps), 1 + len(steps) // 21)
    axes.set_xticks(ticks, [steps[at] for at in ticks], rotation=45, ha="right", parse_math=False)
    axes.set_xlabel(name, parse_math=False)
