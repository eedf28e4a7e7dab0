"""Approximate search on the CPU. k-means deals the points into buckets, and a query scans the buckets near it.

The centres and the heaps are faiss's. Its own `IndexIVFFlat` scans for one query at a time. Here all the queries
of a batch that visit a bucket meet it in one matrix product, which is several times faster.
"""

import math
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from ..backends.cores import available_cores, in_threads
from .points import TRIAL_ROWS, Space, as_points, as_queries

TRAINING_ROWS, TRAINING_ROUNDS = 32, 5  # for each centre; more of either spared under a tenth of the scan
BATCH = 4096  # queries; fixed, so that no product's shape, and so no rounding, depends on the number of threads
BLOCK = 2**18  # distances in one product, to stay in the cache
RECALL = 0.95
MOST_BUCKETS = 32  # by default a query scans no more rows than so many average buckets hold, on average


class InvertedFile:
    """A query visits each bucket whose centre's squared distance is within `reach` times the second nearest's.

    So it visits few from the middle of a group and more from its edge, and never only its own.
    """

    def __init__(self, samples: np.ndarray, space: Space, seed: int, threads: int | None) -> None:
        self.space, self.reach = space, math.inf
        self.threads = threads or min(available_cores(), faiss.omp_get_max_threads())  # joblib limits the latter
        self.random = np.random.default_rng(seed % 2**64)
        n_buckets = math.isqrt(len(samples))
        training = samples[self.random.choice(len(samples), min(len(samples), n_buckets * TRAINING_ROWS), False)]
        (centres,) = self._each(lambda rows: _centres(space.points(rows)[:, :-2], n_buckets), [training])
        self.centres = as_points(centres, space.dtype)
        self.homes = self._homes(samples)
        self.order = np.argsort(self.homes, kind="stable")
        self.starts = np.searchsorted(self.homes[self.order], np.arange(n_buckets + 1))
        self.points = np.empty((len(samples), self.centres.shape[1]), space.dtype)

        def place(batch: slice) -> None:
            self.points[batch] = space.points(samples[self.order[batch]])

        self._each(place, _batches(len(samples), self._cached_rows))

    @property
    def _cached_rows(self) -> int:
        return max(1, BLOCK // max(self.centres.shape))

    def _each(self, work: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """The threads are ours, and the libraries use none: their split of a product would change its rounding."""

        def alone(item: Any) -> Any:
            before = faiss.omp_get_max_threads()
            faiss.omp_set_num_threads(1)  # for this thread only
            try:
                return work(item)
            finally:
                faiss.omp_set_num_threads(before)

        with threadpool_limits(1, "blas"):
            return in_threads(alone, items, self.threads)

    def _homes(self, rows: np.ndarray) -> np.ndarray:
        centres = as_queries(self.centres).T

        def nearest(batch: slice) -> np.ndarray:
            return (self.space.points(rows[batch]) @ centres).argmin(axis=1)

        return np.concatenate(self._each(nearest, _batches(len(rows), self._cached_rows)))

    def _ratios(self, queries: np.ndarray) -> np.ndarray:
        """Buckets by queries: the reach that it takes to visit."""
        squares = self.centres @ queries.T
        np.maximum(squares, np.finfo(np.float32).tiny, out=squares)
        second = np.where(squares > squares.min(axis=0), squares, np.inf).min(axis=0)
        with np.errstate(over="ignore"):
            return np.divide(squares, second, out=squares).clip(1, None, out=squares)

    def tune(self, count: int, recall: float | None) -> float:
        """Set the least reach at which a sample of the points finds this share of its true neighbours.

        `count` includes the point itself. Returns the share that the sample finds.
        """
        trial = self.random.choice(len(self.points), min(len(self.points), TRIAL_ROWS), False)
        self.reach = math.inf
        parts = np.array_split(as_queries(self.points[trial]), 2)
        found = self._each(lambda queries: (self._scan(queries, count)[1], self._ratios(queries).T), parts)
        truth, ratios = map(np.concatenate, zip(*found, strict=True))
        needed = np.take_along_axis(ratios, self.homes[truth[:, 1:]], axis=1)
        self.reach = float(np.quantile(needed, RECALL if recall is None else recall, method="higher"))
        if recall is None:  # in noise of many dimensions, only a scan of nearly everything finds the nearest
            order = np.argsort(ratios, axis=None)
            scanned = np.cumsum(np.diff(self.starts)[order % len(self.centres)]) / len(trial)
            affordable = np.searchsorted(scanned, MOST_BUCKETS * len(self.points) / len(self.centres))
            self.reach = min(self.reach, float(ratios.flat[order[min(int(affordable), len(order) - 1)]]))
        return float((needed <= self.reach).mean())

    def search(self, rows: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Squared distances and samples, nearest first, and the rows' squared norms. None stands for the samples.

        Where a row meets too few samples, the rest are −1.
        """
        # Queries from one bucket visit much the same others, which makes for large products.
        order = self.order if rows is None else np.argsort(self._homes(rows), kind="stable")
        squares, found = np.empty((len(order), count), np.float32), np.empty((len(order), count), np.int64)
        norms = np.empty(len(order))

        def answer(batch: slice) -> None:
            points = self.points[batch] if rows is None else self.space.points(rows[order[batch]])
            squares[order[batch]], found[order[batch]] = self._scan(as_queries(points), count)
            norms[order[batch]] = points[:, -2]

        self._each(answer, _batches(len(order), BATCH))
        return squares, found, norms

    def _scan(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        heaps, visits = faiss.ResultHeap(len(queries), count), self._ratios(queries) <= self.reach
        n_visitors = np.count_nonzero(visits, axis=1)
        # The busiest buckets hold the nearest points. With those found first, few later ones disturb the heaps.
        for bucket in np.argsort(-n_visitors, kind="stable")[: np.count_nonzero(n_visitors)].tolist():
            members, (visitors,) = slice(self.starts[bucket], self.starts[bucket + 1]), visits[bucket].nonzero()
            points, ids = self.points[members].T, self.order[members]
            for part in _batches(len(visitors) if len(ids) else 0, max(128, BLOCK // max(len(ids), 1))):
                heaps.add_result_subset(visitors[part], queries.take(visitors[part], axis=0) @ points, ids)
        heaps.finalize()
        return heaps.D, heaps.I


def _centres(training: np.ndarray, count: int) -> np.ndarray:
    means = faiss.Kmeans(training.shape[1], count, niter=TRAINING_ROUNDS, min_points_per_centroid=1)
    means.train(np.ascontiguousarray(training, np.float32))
    return np.asarray(means.centroids)


def _batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
