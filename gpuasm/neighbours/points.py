"""Features in a form where one matrix product gives squared Euclidean distances."""

from typing import Any

import numpy as np

SAMPLE = 1024  # rows that place the origin and set the unit
TRIAL_ROWS = 256  # rows on which a search is tried
FAR = 1e15  # in that unit; beyond it squares would overflow float32
MARGIN = 256  # how far a squared distance must exceed its rounding error to count as known


class Space:
    """Centres and scales rows, since ‖a‖² − 2a·b + ‖b‖² loses its digits far from the origin."""

    def __init__(self, samples: np.ndarray, is_cosine: bool, dtype: Any) -> None:
        self.is_cosine, self.dtype = is_cosine, dtype
        some = self._coordinates(samples[:: max(1, len(samples) // SAMPLE)])
        self.origin = np.median(some, axis=0)
        spreads = abs(some - self.origin).max(axis=1)
        self.unit = float(np.median(spreads[spreads > 0])) if spreads.any() else 1.0

    def _coordinates(self, rows: np.ndarray) -> np.ndarray:
        if not self.is_cosine:
            return rows
        squares = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
        # A row of zeros is at right angles to every other, so it gets an axis of its own.
        directions = np.empty((len(rows), rows.shape[1] + 1), np.result_type(rows, self.dtype))
        np.divide(rows, np.sqrt(squares + (squares == 0)).astype(directions.dtype)[:, None], out=directions[:, :-1])
        directions[:, -1] = squares == 0
        return directions

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Each row x as (x, ‖x‖², 1)."""
        with np.errstate(over="ignore"):
            moved = np.subtract(self._coordinates(rows), self.origin, dtype=np.result_type(rows, self.dtype))
            moved /= self.unit
        return as_points(moved.clip(-FAR, FAR, out=moved), self.dtype)

    def distances(self, squares: np.ndarray) -> np.ndarray:
        """In the features' own metric, from squared distances between points."""
        lengths = np.sqrt(squares.clip(0), dtype=np.float64) * self.unit
        return lengths**2 / 2 if self.is_cosine else lengths

    def is_blurred(self, squares: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """Whether rounding decides the order of such squared distances, from points of these squared norms."""
        return squares < norms * (MARGIN * np.finfo(self.dtype).eps)


def as_points(coordinates: np.ndarray, dtype: Any) -> np.ndarray:
    points = np.empty((len(coordinates), coordinates.shape[1] + 2), dtype)
    points[:, :-2], points[:, -1] = coordinates, 1
    points[:, -2] = np.einsum("ij,ij->i", points[:, :-2], points[:, :-2])
    return points


def as_queries(points: np.ndarray) -> np.ndarray:
    """(−2x, 1, ‖x‖²), whose product with a point is their squared distance."""
    queries = points * -2
    queries[:, -2], queries[:, -1] = 1, points[:, -2]
    return queries
