"""Exact search by matrix products, for a GPU. It reads the same in CuPy and NumPy."""

import math
from typing import Any

import numpy as np

from ..backends import to_host
from .points import Space, as_queries

BLOCK = 2**26  # distances held at once


class Scan:
    def __init__(self, samples: np.ndarray, space: Space, xp: Any) -> None:
        self.space, self.xp = space, xp
        self.points = xp.asarray(space.points(samples))

    def search(self, rows: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Squared distances and samples, nearest first, and the rows' squared norms. None stands for the samples."""
        points = self.points if rows is None else self.xp.asarray(self.space.points(rows))
        step = max(1, BLOCK // len(self.points))
        parts = [
            _smallest(self.xp, as_queries(points[start : start + step]) @ self.points.T, count)
            for start in range(0, len(points), step)
        ]
        squares, found = (to_host(self.xp.concatenate(arrays)) for arrays in zip(*parts, strict=True))
        return squares, found, to_host(points[:, -2])


def _smallest(xp: Any, values: Any, count: int) -> tuple[Any, Any]:
    """Each row's `count` smallest values in order, and their columns.

    CuPy's `argpartition` sorts whole rows. But the smallest values all lie in the `count` runs of columns that have
    the smallest minima, so it is enough to sort those minima, and then those runs.
    """
    n_rows, n_columns = values.shape
    width = math.isqrt(n_columns // count)
    whole = n_columns // width * width
    minima = values[:, :whole].reshape(n_rows, -1, width).min(axis=2)
    runs = xp.argsort(minima, axis=1)[:, :count]
    in_runs = (runs[:, :, None] * width + xp.arange(width)).reshape(n_rows, -1)
    left_over = xp.broadcast_to(xp.arange(whole, n_columns), (n_rows, n_columns - whole))
    columns = xp.concatenate([in_runs, left_over], axis=1)
    candidates = xp.take_along_axis(values, columns, axis=1)
    best = xp.argsort(candidates, axis=1)[:, :count]
    return xp.take_along_axis(candidates, best, axis=1), xp.take_along_axis(columns, best, axis=1)
