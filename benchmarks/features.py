"""From features to labels: `GraphClustering` beside faiss with igraph.

    python benchmarks/features.py              50,000 and 200,000 rows of 50 columns, and 50,000 of 384
    python benchmarks/features.py --large      50,000, 100,000 and 200,000 rows of each, which takes far longer
    python benchmarks/features.py --crossover  where the approximate search overtakes scikit-learn's exact one

Each side links 10 neighbours. The peer is the faster of two usual indexes, `IndexHNSWFlat` with M = 32 and
`IndexIVFFlat` with √n lists and 10 probes, then igraph's Leiden at its defaults. The data are overlapping groups of
unequal size, with a variance that decays over the columns as in principal components, or that is equal in all of them.
"""

import argparse
import math
import random
import statistics
import time
from unittest import mock

import faiss
import igraph
import numpy as np
from common import describe_machine, table
from sklearn.metrics import adjusted_rand_score

from gpuasm import neighbours
from gpuasm.sklearn import GraphClustering

COUNT, TARGET = 10, 1.5
KINDS = [(30, "decaying"), (10, "decaying"), (30, "equal")]
DEFAULT = [(50_000, 50), (200_000, 50), (50_000, 384)]
LARGE = [(rows, columns) for columns in (50, 384) for rows in (50_000, 100_000, 200_000)]


def make_features(n_groups, variance, n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    groups = (n_groups * rng.random(n_rows) ** 2).astype(int)
    centres, noise = (rng.standard_normal((count, n_columns), np.float32) for count in (n_groups, n_rows))
    if variance == "equal":
        return centres[groups] * (0.8 * (50 / n_columns) ** 0.35) + noise, groups
    return (0.9 * centres[groups] + noise) / np.sqrt(np.arange(1, n_columns + 1, dtype=np.float32)), groups


def their_neighbours(X, name):
    index = faiss.index_factory(X.shape[1], "HNSW32" if name == "HNSW" else f"IVF{math.isqrt(len(X))},Flat")
    index.train(X)
    index.add(X)
    if name == "IVF":
        index.nprobe = 10
    return index.search(X, COUNT + 1)[1]


def their_labels(found):
    edges = np.c_[np.repeat(np.arange(len(found)), COUNT), found[:, 1:].ravel()]
    return igraph.Graph(len(found), edges[edges[:, 1] >= 0]).community_leiden("modularity").membership


def timed(work, *arguments, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        outcome = work(*arguments)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), outcome


def recall(X, found):
    """On 1,000 rows, which are not those that our search tuned itself on."""
    rows = np.arange(0, len(X), max(1, len(X) // 1000))
    truth = faiss.knn(X[rows], X, COUNT + 1)[1][:, 1:]
    return (truth[:, :, None] == found[rows, None, :]).any(axis=2).mean()


def compare(sizes, backend, seed):
    model, rows, ratios, margins = GraphClustering(backend=backend), [], [], []
    model.fit(make_features(30, "equal", 20_000, 50, seed)[0])  # loads the kernels
    for n_rows, n_columns in sizes:
        for n_groups, variance in KINDS:
            X, groups = make_features(n_groups, variance, n_rows, n_columns, seed)
            ours, _ = timed(model.fit, X, repeats=3)
            found = neighbours.Neighbours(X, COUNT, backend=backend).of_samples().indices.reshape(n_rows, COUNT)
            random.seed(seed)
            peers = {name: timed(their_neighbours, X, name) for name in ("IVF", "HNSW")}
            name = min(peers, key=lambda name: peers[name][0])
            searching, their_found = peers[name]
            clustering, labels = timed(their_labels, their_found)
            scores = [adjusted_rand_score(groups, each) for each in (model.labels_, labels)]
            ratios.append((searching + clustering) / ours)
            margins.append(scores[0] - scores[1])
            times = (f"{each:.2f}" for each in (ours, peers["IVF"][0], peers["HNSW"][0], clustering))
            pairs = (f"{a:.3f}, {b:.3f}" for a, b in [(recall(X, found), recall(X, their_found)), scores])
            rows.append(
                [f"{n_rows:,} × {n_columns}", f"{n_groups}, {variance}", *times, f"{ratios[-1]:.1f}× {name}", *pairs]
            )
    header = ["Features", "Groups, variance", "gpuasm, s", "IVF, s", "HNSW, s", "Then igraph, s", "Speed-up"]
    print(table([*header, "Recall: ours, its", "ARI: ours, its"], rows))
    print(f"{statistics.geometric_mean(ratios):.1f}× as fast (target {TARGET}×), and at least {min(ratios):.1f}×.")
    print(f"Our ARI less theirs: {statistics.mean(margins):+.3f} (target 0), and at least {min(margins):+.3f}.")


def crossover(seed):
    def search(X, recall):
        return neighbours.Neighbours(X, COUNT, recall=recall).of_samples()

    rows = []
    with mock.patch.multiple(neighbours, MANY_ROWS=0, MANY_COLUMNS=0):
        for shape in [*((n, d) for d in (50, 384) for n in (2000, 5000, 10_000)), *((50_000, d) for d in (3, 4, 5, 8))]:
            X = make_features(30, "decaying", *shape, seed)[0]
            rows.append([*shape, *(f"{timed(search, X, recall, repeats=3)[0]:.3f}" for recall in (1, None))])
    print(table(["Rows", "Columns", "Exact, s", "Approximate, s"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--size", nargs=2, type=int, action="append", metavar=("ROWS", "COLUMNS"))
    parser.add_argument("--crossover", action="store_true")
    parser.add_argument("--backend", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"{describe_machine('cpu', np)}, faiss {faiss.__version__}\n")
    if options.crossover:
        crossover(options.seed)
    else:
        compare(options.size or (LARGE if options.large else DEFAULT), options.backend, options.seed)
