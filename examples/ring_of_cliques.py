"""The resolution limit and its cure: python examples/ring_of_cliques.py [picture.png]

Cliques of five nodes sit in a ring, each joined to the next by one edge. Every clique is plainly a cluster,
however long the ring. An objective that is not local starts to merge them as the ring grows.
"""

import sys

import numpy as np
from matplotlib import pyplot

import gpuasm

CLIQUE = 5
LENGTHS = [5, 10, 15, 20, 30, 40, 56, 80, 120, 200, 400, 1000]


def ring(n_cliques: int) -> gpuasm.Graph:
    firsts = CLIQUE * np.arange(n_cliques)
    sources, targets = ((firsts[:, None] + ends).ravel() for ends in np.triu_indices(CLIQUE, 1))
    return gpuasm.Graph.from_edges(np.append(sources, firsts), np.append(targets, np.roll(firsts, -1) + 1))


objectives = {
    "modularity": gpuasm.Modularity(),
    "M = each ring's volume": gpuasm.AdaptiveScaleModularity(),
    "M frozen on the ring of 10": gpuasm.cluster(ring(10)).objective,
    "M = 0": gpuasm.AdaptiveScaleModularity(scale=0),
}

figure, axes = pyplot.subplots(figsize=(6, 3.4), layout="constrained")
print(f"{'cliques in the ring':38}", *(f"{length:4}" for length in LENGTHS))
for (name, objective), style in zip(objectives.items(), ["o-", "s-", "D-", "x--"], strict=True):
    counts = [gpuasm.cluster(ring(length), objective).n_clusters for length in LENGTHS]
    print(f"{name:38}", *(f"{count:4}" for count in counts))
    axes.semilogx(LENGTHS, np.divide(LENGTHS, counts), style, label=name, fillstyle="none")
axes.set(xlabel="cliques in the ring", ylabel="cliques in a cluster, on average", ylim=(0, None))
axes.legend(frameon=False)
picture = sys.argv[1] if len(sys.argv) > 1 else "ring_of_cliques.png"
figure.savefig(picture)
print(f"Saved {picture}")
