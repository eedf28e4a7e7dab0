"""The calls that go through another library, or through the command line."""

import pickle
import random
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from typer.testing import CliRunner

import gpuasm
from gpuasm.cli import app

from .places import GROUPS, N, planted


def estimator(on):
    pytest.importorskip("sklearn")
    points = np.random.default_rng(0).normal(size=(N, 6)) + 4 * np.eye(6)[GROUPS]
    fitted = gpuasm.sklearn.GraphClustering(outliers=True, backend=on.backend).fit(points)
    predicted = [fitted.predict(points[:9]), fitted.predict_proba(points[:9]), fitted.probabilities_, fitted.exemplars_]
    return [fitted.labels_, *predicted, pickle.loads(pickle.dumps(fitted)).labels_]


def scanpy(on):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(np.zeros((N, 1)), uns={"neighbors": {"connectivities_key": "connectivities"}})
    # AnnData takes only the real CuPy's matrices, so the graph goes in behind its back.
    cells.__class__ = type("Cells", (anndata.AnnData,), {"obsp": {"connectivities": on.matrix()}})
    gpuasm.scanpy.leiden(cells, key_added="plain", backend=on.backend)
    gpuasm.scanpy.leiden(cells, 2.0, restrict_to=("plain", ["0", "1"]), backend=on.backend)
    gpuasm.scanpy.leiden(cells, "auto", backend=on.backend)
    cells.obs.loc[cells.obs_names[-30:], "leiden"] = np.nan
    gpuasm.scanpy.update(cells, backend=on.backend)
    assert b"cupy" not in pickle.dumps(cells.uns), "an .h5ad could not hold this"
    return cells.obs


def networkx(on):
    graph, ours = pytest.importorskip("networkx").from_scipy_sparse_array(planted()), import_module("gpuasm.networkx")
    found = ours.leiden_communities(graph, seed=random.Random(0), device=on.backend)
    levels = list(ours.louvain_partitions(graph, seed=random.Random(0), device=on.backend))
    propagated = list(ours.label_propagation_communities(graph, device=on.backend))
    return [found, levels, propagated, ours.modularity(graph, found, device=on.backend)]


def dask(on):
    """The workers are threads, so that they see the stand-in."""
    distributed, matrix = pytest.importorskip("distributed"), on.matrix(planted(60))
    from dask_support import PRIVATE

    with (
        distributed.LocalCluster(n_workers=2, processes=False, protocol="tcp", **PRIVATE) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        initial = on.array(np.arange(60) // 2)
        result = gpuasm.cluster(matrix, initial=initial, effort="fast", backend=on.backend, client=client)
        spread = gpuasm.Graph(matrix, on.backend, client=client)
        shared = gpuasm.cluster(spread, gpuasm.Modularity(), effort="fast")
        linked = gpuasm.cluster(spread, apart=on.array(np.arange(60) % 3))
        return [result, linked, shared, shared.evidence, gpuasm.update(shared, spread.edited(add=[(0, 41)]))]


def command(*words):
    outcome = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert not outcome.exit_code, outcome.output
    return outcome.stdout


def command_line(on):
    pairs, flag = np.argwhere(sp.triu(planted()).toarray()), f"--backend={on.backend}"
    with tempfile.TemporaryDirectory() as folder:
        edges, labels, later, tree = (Path(folder, f"{name}.csv") for name in ("edges", "labels", "later", "tree"))
        np.savetxt(edges, pairs[:-9], "%d", ",")
        command("cluster", edges, "-o", labels, flag)
        command("score", edges, labels, flag)
        command("sweep", edges, "--objective=modularity", "--values=1", "--seeds=2", flag)
        np.savetxt(edges, pairs, "%d", ",")
        command("update", edges, "--previous", labels, "-o", later, flag)
        command("hierarchy", edges, "-o", tree, flag)
        np.save(
            features := Path(folder, "rows.npy"), np.random.default_rng(0).normal(size=(N, 6)) + 9 * np.eye(6)[GROUPS]
        )
        drawing = "--plot", Path(folder, "out.png"), "-o", (graph := Path(folder, "out.gexf"))
        command("cluster", features, "--features", *drawing, flag)
        return [path.read_text() for path in (labels, later, tree, graph)]
