"""Whatever is made from data on the GPU is saved without CuPy's arrays, and opens on a machine with no GPU."""

import pickle
import sys

import numpy as np
import pytest
from sample_graphs import planted

import gpuasm
from gpuasm import backends
from gpuasm.backends import to_gpu, to_host
from gpuasm.sklearn import GraphClustering

pytestmark = pytest.mark.gpu

MODULARITY, GROUPS = gpuasm.Modularity(), np.arange(60) // 20


def started(graph, **options):
    return gpuasm.cluster(graph, MODULARITY, effort="fast", initial=to_gpu(GROUPS), **options)


MAKERS = {
    "initial": started,
    "fixed": lambda graph: started(graph, fixed=to_gpu(np.arange(60) % 9 == 0)),
    "label_propagation": lambda graph: gpuasm.label_propagation(graph, initial=to_gpu(GROUPS)),
    "subcluster": lambda graph: started(graph).subcluster(0),
    "consensus": lambda graph: gpuasm.consensus(graph, MODULARITY, seeds=2),
    "sweep": lambda graph: gpuasm.sweep(graph, [MODULARITY, gpuasm.Modularity(2)], seeds=2),
    "hierarchy": lambda graph: gpuasm.hierarchy(graph, MODULARITY, max_size=8),
    "update": lambda graph: gpuasm.update(started(graph), graph.edited(add=to_gpu([[0, 60]]))),
    "update of labels": lambda graph: gpuasm.update(to_gpu(GROUPS), graph, MODULARITY, hold=True),
    "estimator": lambda graph: GraphClustering(affinity="precomputed", backend="cuda").fit(graph.to_scipy()),
}


def labels_of(made):
    made = made[-1] if isinstance(made, gpuasm.Sweep) else made
    return made.labels_ if isinstance(made, GraphClustering) else made.labels


@pytest.mark.parametrize("name", MAKERS)
def test_it_opens_without_a_gpu(name, monkeypatch):
    made = MAKERS[name](gpuasm.Graph(to_gpu(planted(60).toarray())))
    repr(made)  # which works out, and may keep, more arrays
    saved, expected = pickle.dumps(made), to_host(labels_of(made))
    with monkeypatch.context() as laptop:
        laptop.setattr(backends, "_driver_problem", lambda: "no NVIDIA driver was found")
        laptop.setitem(sys.modules, "cupy", None)
        opened = pickle.loads(saved)
        np.testing.assert_array_equal(labels_of(opened), expected)
        if isinstance(opened, gpuasm.Clustering):
            stability = opened.stability  # a second run, from the saved options
    if isinstance(opened, gpuasm.Clustering):
        np.testing.assert_equal(stability, made.stability)
