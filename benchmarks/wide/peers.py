"""What a user would call instead. A peer is a list of steps, and a step that several share is timed once."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from .data import Data
from .timing import Step

MEDIUM = 10**6  # edges: a limit for calls that would take minutes beyond it
CAP = 10  # seconds, for a peer that is written in Python and takes minutes on a large graph


def _leiden(graph: Any, **options: Any) -> Any:
    return graph.community_leiden("modularity", "weight", **options)


def igraph_leiden(**options: Callable[[Data], Any]) -> Step:
    def run(data: Data) -> Any:
        return _leiden(data.igraph, **{name: value(data) for name, value in options.items()})

    return Step(run, "igraph")


def igraph_table(data: Data) -> Any:
    clusters = import_module("igraph").VertexClustering(data.igraph, data.igraph_result.membership)
    volumes = np.bincount(clusters.membership, data.igraph.strength(weights="weight"))
    return clusters.sizes(), volumes, np.dot(clusters.crossing(), data.weights)


def igraph_subcluster(data: Data) -> float:
    labels, parts = data.result.labels.copy(), _leiden(data.igraph_result.subgraph(0)).membership
    labels[labels == 0] = data.result.n_clusters + np.array(parts)
    return data.igraph.modularity(labels, "weight")


def _igraph_from_arrays(data: Data) -> Any:
    """The quickest way that we found: `Graph.DataFrame` and `Graph.Weighted_Adjacency` take longer."""
    edges = zip(data.sources.tolist(), data.targets.tolist(), strict=True)
    return import_module("igraph").Graph(data.n_nodes, edges, edge_attrs={"weight": data.weights.tolist()})


def _factorize(data: Data) -> Any:
    pandas = import_module("pandas")
    return pandas.factorize(pandas.concat([data.named_pandas["source"], data.named_pandas["target"]]))


LEIDEN = igraph_leiden()
BUILD = Step(_igraph_from_arrays)
UPPER_TRIANGLE = Step(lambda data: sp.triu(data.matrix), "matrix")
FACTORIZE = Step(_factorize, "named_pandas")
MODULARITY = Step(lambda data: data.igraph.modularity(data.groups, "weight"), "igraph")
TO_CSV = Step(lambda data: labels_frame(data).to_csv(data.path("theirs.csv"), index=False), "result")
START_PYTHON = Step(lambda data: subprocess.run([sys.executable, "-c", "import igraph, pandas"], check=True))


def labels_frame(data: Data) -> Any:
    return import_module("pandas").DataFrame({"node": np.arange(data.n_nodes), "cluster": data.result.labels})


@cache
def reading(module: str, function: str, form: str) -> Step:
    """A library's function on a form of the data."""
    return Step(lambda data: getattr(import_module(module), function)(getattr(data, form)), form)


def leidenalg(**options: Callable[[Data], Any]) -> Step:
    def run(data: Data) -> Any:
        library, values = import_module("leidenalg"), {name: value(data) for name, value in options.items()}
        partition = library.ModularityVertexPartition(data.igraph, values.pop("initial", None), weights="weight")
        optimiser = library.Optimiser()
        optimiser.set_rng_seed(0)
        optimiser.community_constraint_enforcement = 1  # at its default of 0, the limits are ignored
        optimiser.max_comm_size, optimiser.min_comm_size = values.pop("max_size", 0), values.pop("min_size", 0)
        optimiser.optimise_partition(partition, **values)
        return partition

    return Step(run, "igraph", most_edges=MEDIUM)


def networkit(method: str) -> Step:
    def run(data: Data) -> Any:
        found = getattr(import_module("networkit").community, method)(data.networkit).run().getPartition()
        return np.rec.fromarrays([np.unique(found.getVector(), return_inverse=True)[1]], names="labels")

    return Step(run, "networkit")


def scanpy(**options: Any) -> Step:
    def run(data: Data) -> Any:
        import_module("scanpy").tl.leiden(data.anndata, flavor="igraph", n_iterations=2, key_added="theirs", **options)
        return data.anndata.obs["theirs"].array

    return Step(run, "anndata")


def spectral(form: str, **options: Any) -> Step:
    def run(data: Data) -> Any:
        estimator = import_module("sklearn.cluster").SpectralClustering
        return estimator(20, eigen_solver="lobpcg", random_state=0, **options).fit(getattr(data, form))

    return Step(run, form, CAP, most_edges=MEDIUM, scored=form != "samples")
