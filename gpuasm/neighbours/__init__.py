"""The nearest neighbours of samples: scikit-learn's search for few, faiss's or a GPU's for many. Needs scikit-learn."""

import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import csr_array, issparse
from sklearn.neighbors import NearestNeighbors

from .. import backends
from ..backends.cores import available_cores
from .points import TRIAL_ROWS, Space
from .scan import Scan

# Below either, scikit-learn's exact search is quick enough. `benchmarks/features.py --crossover` measures that.
MANY_ROWS, MANY_COLUMNS = 10_000, 5


class Neighbours:
    """Finds `count` neighbours among the rows of `samples`. Results are sparse rows of distances, nearest first.

    Attributes:
        recall: The share of the true neighbours that it finds, on a sample.
    """

    def __init__(
        self,
        samples: Any,
        count: int,
        metric: Any = "euclidean",
        recall: float | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
        backend: str = "auto",
    ) -> None:
        self.samples, self.count, self.metric, self.n_jobs = samples, count, metric, n_jobs
        self.index: Any = None
        self.recall = 1.0
        is_large = samples.shape[0] >= max(MANY_ROWS, count * 20) and samples.shape[1] >= MANY_COLUMNS
        if not is_large or issparse(samples) or metric not in ("euclidean", "l2", "minkowski", "cosine"):
            return
        for dtype in (np.float32, np.float64):
            self._build(Space(samples, metric == "cosine", dtype), recall, seed, backend)
            if self.index is None or self._is_sharp():
                break

    def _build(self, space: Space, recall: float | None, seed: int, backend: str) -> None:
        if backends.device_of(backend) == "cuda":
            self.index = Scan(self.samples, space, backends.select(backend, 0).xp)
        elif recall != 1:
            try:
                from .inverted_file import InvertedFile
            except ImportError as error:
                advice = "Install it with: pip install faiss-cpu. Or pass recall=1 to keep the exact search"
                warnings.warn(f"without faiss the search for neighbours is slow ({error}). {advice}", stacklevel=4)
                return
            threads = None if self.n_jobs is None else min(effective_n_jobs(self.n_jobs), available_cores())
            self.index = InvertedFile(self.samples, space, seed, threads)
            self.recall = self.index.tune(self.count + 1, recall)

    def _is_sharp(self) -> bool:
        """Whether the index's floats have enough digits: neighbours on a curve, or in tight groups, are very near."""
        rows = self.samples[:: len(self.samples) // TRIAL_ROWS]
        return len(self._in_doubt(rows, *self.index.search(rows, self.count + 1))) <= len(rows) // 50

    def _in_doubt(self, rows: np.ndarray, squares: np.ndarray, found: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """The rows that met too few samples, or whose neighbours rounding chose, unless those are their copies."""
        (blurred,) = self.index.space.is_blurred(squares[:, -1], norms).nonzero()
        is_in_doubt = found[:, -1] < 0
        for column in found[blurred].T:
            is_in_doubt[blurred] |= (self.samples[column] != rows[blurred]).any(axis=1)
        return np.flatnonzero(is_in_doubt)

    @cached_property
    def _exact(self) -> NearestNeighbors:
        return NearestNeighbors(n_neighbors=self.count, metric=self.metric, n_jobs=self.n_jobs).fit(self.samples)

    def _search(self, rows: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        squares, found, norms = self.index.search(rows, count)
        rows, distances = self.samples if rows is None else rows, self.index.space.distances(squares)
        if len(doubtful := self._in_doubt(rows, squares, found, norms)):
            distances[doubtful], found[doubtful] = self._exact.kneighbors(rows[doubtful], count)
        return distances, found

    def of_samples(self) -> csr_array:
        """No sample is its own neighbour."""
        if (n_samples := self.samples.shape[0]) == 1:
            return csr_array((1, 1))
        if self.index is None:
            return _as_rows(self._exact.kneighbors(None, min(self.count, n_samples - 1)), n_samples)
        distances, found = self._search(None, self.count + 1)
        is_other = found != np.arange(n_samples)[:, None]
        is_other[is_other.all(axis=1), -1] = False  # its copies have crowded it out
        return _as_rows((array[is_other].reshape(n_samples, -1) for array in (distances, found)), n_samples)

    def of(self, rows: Any) -> csr_array:
        n_samples = self.samples.shape[0]
        if issparse(rows) and not issparse(self.samples):  # neither the index nor a tree takes sparse rows
            rows = rows.toarray()
        if self.index is None:
            return _as_rows(self._exact.kneighbors(rows, min(self.count, n_samples)), n_samples)
        return _as_rows(self._search(rows, self.count), n_samples)


def _as_rows(nearest: Iterable[np.ndarray], n_samples: int) -> csr_array:
    distances, found = nearest
    offsets = np.arange(0, found.size + 1, found.shape[1])
    return csr_array((distances.ravel(), found.ravel(), offsets), shape=(len(found), n_samples))


def nearest_given(distances: Any, count: int, *, of_samples: bool) -> csr_array:
    """Up to `count` smallest entries of each row. In a sparse matrix only stored entries count, zeros too."""
    if not issparse(distances):
        step, enough = max(1, 2**22 // distances.shape[1]), min(count + of_samples, distances.shape[1])
        parts = (distances[start : start + step] for start in range(0, len(distances), step))
        found = np.concatenate([np.argpartition(part, enough - 1, axis=1)[:, :enough].copy() for part in parts])
        distances = _as_rows((np.take_along_axis(distances, found, axis=1), found), distances.shape[1])
    rows = np.repeat(np.arange(distances.shape[0]), np.diff(distances.indptr))
    kept = np.flatnonzero(distances.indices != rows) if of_samples else np.arange(len(rows))
    values, rows = distances.data[kept], rows[kept]
    if ((values[1:] < values[:-1]) & (rows[1:] == rows[:-1])).any():
        kept = kept[np.lexsort((values, rows))]
    lengths = np.bincount(rows, minlength=distances.shape[0])
    kept = kept[np.arange(len(kept)) - (np.cumsum(lengths) - lengths)[rows] < count]
    offsets = np.append(0, np.cumsum(np.minimum(lengths, count)))
    return csr_array((distances.data[kept], distances.indices[kept], offsets), shape=distances.shape)
