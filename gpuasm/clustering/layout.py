"""Where to draw a result: a disc for each cluster, and its nodes within that. Places are complex numbers."""

import random
from typing import Any

import numpy as np

from ..optional import require

DIRECTIONS = np.exp(2j * np.pi * np.arange(36) / 36)


def pack_discs(radii: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Centres without overlap. Each disc in turn touches an earlier one, as near as it can to those it links to."""
    centres = np.zeros(len(radii), complex)
    for at in range(1, len(radii)):
        reaches = radii[:at] + radii[at]
        spots = (centres[:at, None] + reaches[:, None] * DIRECTIONS).ravel()
        distances = abs(spots[:, None] - centres[:at])
        pulls = links[at, :at] / (links[at, :at].sum() or 1)
        costs = distances @ pulls + 0.6 * abs(spots)  # the pull to the middle keeps the picture round
        centres[at] = spots[np.where((distances > 0.999 * reaches).all(axis=1), costs, np.inf).argmin()]
    return centres


def spring_layout(matrix: Any) -> np.ndarray:
    """igraph's Fruchterman-Reingold layout of a symmetric matrix, within the unit disc."""
    igraph = require("igraph", "drawing nodes")
    graph = igraph.Graph(matrix.shape[0], np.column_stack((matrix > 0).nonzero()).tolist()).simplify()
    state = random.getstate()  # igraph draws from Python's generator
    random.seed(0)
    try:
        places = np.array(graph.layout_fruchterman_reingold(grid=False, niter=150).coords) @ [1, 1j]
    finally:
        random.setstate(state)
    places -= places.mean()
    # Springs leave a crowded core with a few long tails, so distances from the middle are evened out.
    ranks = np.argsort(np.argsort(abs(places)))
    return np.exp(1j * np.angle(places)) * np.sqrt(ranks / len(places))
