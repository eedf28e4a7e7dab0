"""How well each objective recovers known groups: python benchmarks/objective_choice.py

Prints adjusted mutual information, and the number of clusters. Needs NetworKit, NetworkX and scikit-learn.
"""

from collections.abc import Iterator
from typing import Any

import networkit
import networkx
import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import kneighbors_graph

import gpuasm

OBJECTIVES = [
    gpuasm.AdaptiveScaleModularity("auto"),
    gpuasm.Modularity(),
    gpuasm.AdaptiveScaleModularity(0, 4),
    gpuasm.MapEquation(),
    gpuasm.Surprise(),
    gpuasm.Significance(),
]


def graphs() -> Iterator[tuple[str, gpuasm.Graph, Any]]:
    yield "ring of 1,000 5-cliques", gpuasm.Graph(networkx.ring_of_cliques(1000, 5)), np.arange(5000) // 5
    networkit.setNumberOfThreads(1)
    for mixing in (0.3, 0.6):
        networkit.setSeed(0, False)
        lfr = networkit.generators.LFRGenerator(10_000)
        lfr.generatePowerlawDegreeSequence(20, 50, -2)
        lfr.generatePowerlawCommunitySizeSequence(20, 100, -1)
        lfr.setMu(mixing)
        sources, targets = np.array(list(lfr.generate().iterEdges())).T
        graph = gpuasm.Graph.from_edges(sources, targets, n_nodes=10_000)
        yield f"LFR, mixing {mixing}", graph, lfr.getPartition().getVector()
    digits = load_digits()
    yield "digits, 10 neighbours", gpuasm.Graph(kneighbors_graph(digits.data, 10), symmetrize="max"), digits.target


print("graph (groups)", *OBJECTIVES, sep="\t")
for name, graph, groups in graphs():
    results = [gpuasm.cluster(graph, objective, progress=False) for objective in OBJECTIVES]
    cells = [f"{adjusted_mutual_info_score(groups, r.labels):.2f} ({r.n_clusters:,})" for r in results]
    print(f"{name} ({len(set(groups)):,})", *cells, sep="\t", flush=True)
