"""The default call beside modularity, Infomap and the best scale in hindsight: python -m benchmarks.accuracy

Accuracy is the adjusted Rand index with the known groups of data/known, averaged over three seeds. Time is the median
from a built graph to its labels. Infomap is the two-level search of the `infomap` package, with one trial.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from infomap import Infomap
from scipy.sparse import triu
from scipy.stats import gmean
from sklearn.metrics import adjusted_rand_score

import gpuasm

from .samples import REFERENCE, known

SEEDS = (0, 1, 2)
HINDSIGHT = [gpuasm.AdaptiveScaleModularity(resolution=2 ** (half / 2)) for half in range(-12, 15)]


def ours(graph, objective, seed):
    started = time.perf_counter()
    labels = gpuasm.cluster(graph, objective, seed=seed, progress=False).labels
    return labels, time.perf_counter() - started


def infomap(matrix, seed):
    edges, search = triu(matrix).tocoo(), Infomap(two_level=True, silent=True, seed=seed + 1)
    search.add_links(zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True))
    started = time.perf_counter()
    search.run()
    seconds, modules = time.perf_counter() - started, search.get_modules()
    return [modules.get(node, -1 - node) for node in range(matrix.shape[0])], seconds


def measured(run, groups):
    """The accuracy and the time."""
    labels, seconds = zip(*map(run, SEEDS), strict=True)
    return np.mean([adjusted_rand_score(groups, each) for each in labels]), np.median(seconds)


def compare(matrix, groups):
    graph = gpuasm.Graph(matrix, loops=True)
    chosen = gpuasm.cluster(graph, progress=False).objective  # this also compiles the kernels
    objectives = {
        "default": gpuasm.AdaptiveScaleModularity("auto"),
        "chosen scale, fixed": chosen,
        "M = V": gpuasm.AdaptiveScaleModularity(),
        "modularity": gpuasm.Modularity(),
    }
    row = {name: measured(partial(ours, graph, objective), groups) for name, objective in objectives.items()}
    row["Infomap"] = measured(partial(infomap, matrix), groups)
    scales = [measured(partial(ours, graph, objective), groups) for objective in HINDSIGHT]
    return row | {"hindsight": (max(accuracy for accuracy, _ in scales), sum(seconds for _, seconds in scales))}


def show(name, row):
    print(f"| {name} |", *(f"{accuracy:.2f}, {1000 * seconds:,.1f} ms |" for accuracy, seconds in row), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, default=REFERENCE, help="the folder that holds data/known")
    options, rows, families = parser.parse_args(), {}, defaultdict(list)
    for name, matrix, groups in known(options.reference):
        rows[name] = compare(matrix, groups)
        if len(rows) == 1:
            print("| Graph |", *(f"{method} |" for method in rows[name]))
            print("|---" * (1 + len(rows[name])) + "|")
        show(name, rows[name].values())
        families[name.split("-")[0]].append(list(rows[name].values()))
    if not rows:
        parser.error(f"{options.reference} has no data/known/*.npz")
    for family, members in families.items():
        accuracies, seconds = np.transpose(members, (2, 0, 1))
        show(f"**{family}** ({len(members)})", zip(accuracies.mean(axis=0), gmean(seconds), strict=True))


if __name__ == "__main__":
    main()
