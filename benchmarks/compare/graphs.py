"""The graphs: a reference set with published peer results, and a held-out set on which the efforts were not tuned."""

import csv
import importlib.util
from functools import cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import gpuasm

DEFAULT_REFERENCE = Path(__file__).parents[3] / "shared"


def _matrix(n, sources, targets, weights=None):
    """Pairs in a shuffled numbering. A repeated pair keeps its largest weight."""
    order, kept = np.random.default_rng(n).permutation(n), sources != targets
    weights = np.ones(len(sources), np.float32) if weights is None else weights.astype(np.float32)
    upper = sp.csr_array((weights[kept], (order[sources[kept]], order[targets[kept]])), shape=(n, n))
    upper.data = np.minimum(upper.data, weights.max())
    return upper.maximum(upper.T)


def blocks(n, random):
    """Groups of 30 to 3,000 nodes, degree 20, with 35% of the edges running anywhere."""
    ends = np.cumsum(np.exp(random.uniform(np.log(30), np.log(3000), n // 30)).astype(int))
    sources = np.repeat(np.arange(n), 10)
    group = np.searchsorted(ends, sources, side="right")
    inside = random.integers(np.concatenate([[0], ends])[group], np.minimum(ends[group], n))
    return _matrix(n, sources, np.where(random.random(10 * n) < 0.35, random.integers(0, n, 10 * n), inside))


def trajectory(n, random):
    """Cells along branching curves, joined to 20 neighbours with weights that fall with distance."""
    from scipy.spatial import cKDTree

    branches = random.normal(size=(2, 12, 5))
    branch, time = random.integers(0, 12, n), random.random((n, 1))
    points = 6 * time * branches[0, branch] + 4 * time**2 * branches[1, branch] + random.normal(0, 0.4, (n, 5))
    distances, neighbours = cKDTree(points).query(points, 21, workers=-1)
    weights = np.exp(-((distances / distances[:, 10:11]) ** 2))
    return _matrix(n, np.repeat(np.arange(n), 21), neighbours.ravel(), weights.ravel())


def mesh(n, random):
    """A Delaunay triangulation of random points."""
    from scipy.spatial import Delaunay

    triangles = Delaunay(random.random((n, 2))).simplices
    return _matrix(n, triangles.ravel(), np.roll(triangles, 1, axis=1).ravel())


def messages(n, random):
    """Counts of messages among users whose activity is very uneven, mostly within 300 circles."""
    sources, targets = (n * random.random((2, 12 * n)) ** 3).astype(int)
    targets = np.where(random.random(12 * n) < 0.6, np.minimum(targets // 300 * 300 + sources % 300, n - 1), targets)
    return _matrix(n, sources, targets, random.geometric(0.4, 12 * n))


HELD_OUT = {
    "trajectory-50k": (trajectory, 50_000),
    "mesh-300k": (mesh, 300_000),
    "messages-200k": (messages, 200_000),
    "blocks-100k": (blocks, 100_000),
    "blocks-1m": (blocks, 1_000_000),
}


class Graphs:
    """Makes graphs by name. `reference` is the folder with peers/graphs.py and data/, which need not exist."""

    def __init__(self, reference, cache_folder):
        self.reference, self.cache_folder = reference, cache_folder
        if cache_folder:
            cache_folder.mkdir(parents=True, exist_ok=True)

    @cache  # noqa: B019
    def module(self, path):
        specification = importlib.util.spec_from_file_location("reference", self.reference / path)
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return module

    def names(self):
        return [*(self.module("peers/graphs.py").SUITE if self.reference.is_dir() else ()), *HELD_OUT]

    def arrays(self, name, xp):
        """(data, indices, indptr) in NumPy or CuPy."""
        file = self.cache_folder and self.cache_folder / f"{name}.npz"
        if file and file.exists():
            matrix = sp.load_npz(file)
        elif name in HELD_OUT:
            make, n = HELD_OUT[name]
            matrix = make(n, np.random.default_rng(2027))
            matrix.sort_indices()
        else:
            arrays = self.module("peers/graphs.py").make(name, xp)[::-1]
            if xp is not np:
                return arrays
            matrix = sp.csr_array(arrays, shape=(len(arrays[2]) - 1,) * 2)
        if file and not file.exists():
            sp.save_npz(file, matrix, compressed=False)
        return xp.asarray(matrix.data), xp.asarray(matrix.indices, np.int32), xp.asarray(matrix.indptr, np.int64)

    def _table(self, path):
        file = self.reference / path
        return list(csv.DictReader(file.read_text().splitlines(), delimiter="\t")) if file.exists() else []

    def recorded(self, name):
        """The peers' earlier results on a reference graph."""
        return [
            {
                "machine": row["machine"],
                "peer": row["peer"],
                **{key: float(row[key]) for key in ("seconds", "modularity")},
            }
            for row in self._table("peers/recorded.tsv")
            if row["graph"] == name
        ]

    def classics(self):
        """Small public graphs, each with its row of reference scores."""
        for row in self._table("data/classic.tsv"):
            yield gpuasm.read(self.reference / "data/classic" / row["file"], backend="cpu"), row
