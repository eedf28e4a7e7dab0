"""The calls. To add one, add a line to `CALLS`; for a member of a result, to `MEMBERS`.

A call takes a `Place`, and returns whatever must be the same as on the CPU: results, graphs, arrays, tables or lists.
"""

import copy
import pickle
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import gpuasm

from . import interfaces
from .places import GROUPS, KINDS, N, planted

MODULARITY, MAP_EQUATION, CPM = gpuasm.Modularity(), gpuasm.MapEquation(), gpuasm.CPM(0.05)
OBJECTIVES = {
    "Modularity": MODULARITY,
    "AdaptiveScaleModularity": gpuasm.AdaptiveScaleModularity(),
    "FixedScaleModularity": gpuasm.FixedScaleModularity(200),
    "CPM": CPM,
    "NormalizedCut": gpuasm.NormalizedCut(0.5),
    "UnnormalizedCut": gpuasm.UnnormalizedCut(),
    "ConnectedComponents": gpuasm.ConnectedComponents(),
    "MapEquation": MAP_EQUATION,
    "Surprise": gpuasm.Surprise(),
    "Significance": gpuasm.Significance(),
    "custom": gpuasm.objective(lambda within, volume, size: within - 0.05 * size**2),
}
TINY = planted(19, degree=3, block=4)  # for calls that make dozens of runs
NEW_EDGES = np.array([(0, 100), (1, 101), (2, N), (N, N + 1)])
OLD_EDGES = np.argwhere(sp.triu(planted()).toarray())[::9]


@cache
def result_of(on, origin="cluster"):
    if origin == "cluster":
        return on.cluster()
    if origin == "consensus":
        return on.run(gpuasm.consensus, seeds=2)
    if origin == "update":
        return gpuasm.update(result_of(on), result_of(on).graph.edited(add=NEW_EDGES, remove_nodes=[50]))
    return gpuasm.cluster(on.of_kind(origin), effort="fast")


def drawn(*plots):
    """Of a picture it is enough that it comes about."""
    pyplot = pytest.importorskip("matplotlib.pyplot")
    for plot in plots:
        plot()
        pyplot.close("all")


def written(result, write=gpuasm.write_labels, name="labels.csv"):
    with tempfile.TemporaryDirectory() as folder:
        write(result, Path(folder, name))
        return Path(folder, name).read_text()


def reloaded(value):
    saved = pickle.dumps(value)
    assert b"cupy" not in saved, "the pickle holds CuPy arrays, so it loads only where there is a GPU"
    return pickle.loads(saved)


def printed(result):
    return [text.replace("on cuda", "on cpu") for text in (repr(result), result._repr_html_())]


def updated(on, origin="cluster", edit=None, **options):
    earlier = result_of(on, origin)
    edges = on.array(NEW_EDGES[:2] // 2 if origin == "bipartite" else NEW_EDGES)
    edit = edit or {"add": edges, "layer": 0 if origin == "multiplex" else None}
    later = gpuasm.update(earlier, earlier.graph.edited(**edit), **options)
    return [later, later.changes(), later.graph]


def divided(graph):
    tree = gpuasm.hierarchy(graph, max_size=12)
    return [tree.to_frame(), tree.table(), repr(tree).replace("cuda", "cpu"), reloaded(tree).labels, written(tree)]


def walked(graph):
    result = gpuasm.cluster(graph, MAP_EQUATION, effort="fast")
    return [result, gpuasm.quality(graph, result)]


def followed(on, directed=False):
    """Over more slices than a window holds, from which nodes are often absent."""
    entries = sp.triu(planted(40, degree=24)).tocoo()
    columns = {"source": entries.row, "target": entries.col, "weight": entries.data, "t": np.arange(entries.nnz) % 10}
    table = {name: on.array(column) for name, column in columns.items()}
    found = gpuasm.temporal(table, time="t", directed=directed, backend=on.backend)
    drawn(found.plot)
    return [found.to_frame(), found.quality, found.changes(), repr(reloaded(found)), written(found)]


def swept(on):
    found = on.run(gpuasm.sweep, seeds=2, matrix=TINY)
    drawn(found.plot, found.plot_splits)
    return [list(found), found.to_frame(), found._repr_html_(), list(reloaded(found))]


def copies(on):
    entries = planted().tocoo()
    graph = gpuasm.Graph.from_edges(on.array(3 * entries.row), on.array(3 * entries.col), backend=on.backend)
    return [graph, graph.matrix, graph.to_cupy(), reloaded(graph), gpuasm.Graph(graph, "cuda")]


def from_columns(on):
    entries = sp.triu(planted(60)).tocoo()
    ends, weights = (on.array(entries.row), on.array(entries.col)), on.array(entries.data - np.float32(0.2))
    columns = {"source": ends[0], "target": ends[1], "weight": abs(weights), "layer": ends[0] % 2}
    return [
        gpuasm.Graph.from_edges(*ends, weights, backend=on.backend, signed=True),
        gpuasm.Graph.from_edges(*ends, backend=on.backend, bipartite=True),
        gpuasm.Graph.from_edges(*ends, backend=on.backend, directed=True),
        gpuasm.Graph(columns, on.backend, source="source", target="target", weight="weight"),
        gpuasm.Graph(columns, on.backend, layer="layer"),
    ]


def by_name(result):
    """As an error message advises."""
    return dict(zip(result.nodes, result.labels, strict=True))


def stays_put(on, kind):
    graph = on.of_kind(kind)
    assert (graph.backend.name, graph.in_blocks) == ("cpu" if on.backend == "cpu" else "cuda", on.is_streamed)


MEMBERS = {
    "result": lambda result: result,
    "evidence": lambda result: [result.evidence, result.modularity],
    "stability": lambda result: [result.stability, result.cautions()],
    "memberships": lambda result: result.memberships(),
    "tables": lambda result: [result.table(), result.to_frame(), result.communities()],
    "levels": lambda result: result.levels,
    "cluster_graph": lambda result: result.cluster_graph(),
    "subcluster": lambda result: [result.subcluster([0, 1], gpuasm.Modularity(2)), result.subcluster(result.labels[0])],
    "describe": lambda result: result.describe({"odd": np.arange(len(result.labels)) % 2}, top=2),
    "compare": lambda result: [
        (both := result.compare(result.labels // 2)).ari,
        both.ami,
        both.table,
        drawn(both.plot),
    ],
    "to_networkx": lambda result: [list(result.to_networkx().nodes(data="cluster")), result.sides, result.clusters],
    "plots": lambda result: drawn(result.plot, result.plot_clusters, result.plot_matrix),
    "repr": printed,
    "pickle": lambda result: [reloaded(result), copy.deepcopy(result)],
    "write_labels": written,
    "write_graph": lambda result: written(result, gpuasm.write_graph, "graph.graphml"),
    "quality": lambda result: gpuasm.quality(result.graph, result.labels, result.objective),
}

ON_EACH_KIND = {
    "stays where it is": stays_put,
    "default": lambda on, kind: gpuasm.cluster(on.of_kind(kind)),
    "CPM": lambda on, kind: gpuasm.cluster(on.of_kind(kind), CPM, effort="fast"),
    "label_propagation": lambda on, kind: gpuasm.label_propagation(on.of_kind(kind)),
    "n_clusters": lambda on, kind: gpuasm.cluster(on.of_kind(kind), effort="fast", n_clusters=14),
    "min_size": lambda on, kind: gpuasm.cluster(on.of_kind(kind), effort="fast", min_size=25),
    "max_size": lambda on, kind: gpuasm.cluster(on.of_kind(kind), effort="fast", max_size=12),
    "apart": lambda on, kind: gpuasm.cluster(graph := on.of_kind(kind), apart=np.arange(graph.n_nodes) % 3),
    "update": updated,
    "hierarchy": lambda on, kind: divided(on.of_kind(kind)),
}

UNDER_EACH_OBJECTIVE = {
    "cluster": lambda on, objective: on.cluster(objective, matrix=planted(weights="unit")).table(),
    "quality": lambda on, objective: on.run(
        gpuasm.quality, on.array(7 * GROUPS), objective, matrix=planted(weights="unit")
    ),
}

CALLS = {
    "cluster: unweighted": lambda on: on.cluster(matrix=planted(weights="unit")),
    "cluster: noise": lambda on: on.cluster(matrix=planted(mixing=1)),
    "cluster: no edges": lambda on: on.cluster(matrix=sp.csr_array((5, 5))),
    "cluster: dense": lambda on: gpuasm.cluster(on.array(planted().toarray()), MODULARITY, backend=on.backend),
    "cluster: fast": lambda on: on.cluster(effort="fast"),
    "cluster: best": lambda on: on.cluster(effort="best", matrix=TINY),
    "cluster: best, MapEquation": lambda on: on.cluster(MAP_EQUATION, effort="best", matrix=TINY),
    "cluster: best, Surprise": lambda on: on.cluster(gpuasm.Surprise(), effort="best", matrix=TINY),
    "cluster: initial": lambda on: reloaded(on.cluster(initial=on.array(GROUPS // 2))),
    "cluster: fixed": lambda on: on.cluster(initial=on.array(GROUPS), fixed=on.array(np.arange(N) % 9 == 0)),
    "cluster: apart": lambda on: reloaded(on.cluster(apart=on.array(np.arange(N) % 4))).table(),
    "cluster: a few apart": lambda on: on.cluster(apart={0: "a", 1: "a", 2: "a"}),
    "cluster: apart and limits": lambda on: on.cluster(apart=on.array(np.arange(N) % 6), max_size=5, n_clusters=45),
    "cluster: few clusters": lambda on: on.cluster(n_clusters=6),
    "cluster: many clusters": lambda on: on.cluster(n_clusters=20),
    "cluster: min_size": lambda on: on.cluster(min_size=30),
    "cluster: max_size": lambda on: on.cluster(max_size=12),
    "cluster: max_size, MapEquation": lambda on: on.cluster(MAP_EQUATION, max_size=12),
    "cluster: max_size, Surprise": lambda on: on.cluster(gpuasm.Surprise(), max_size=12),
    "cluster: a count and sizes": lambda on: on.cluster(n_clusters=8, min_size=15, max_size=30),
    "label_propagation": lambda on: on.run(gpuasm.label_propagation, initial=on.array(np.arange(N) // 2)),
    "quality: labels by name": lambda on: gpuasm.quality(result_of(on).graph, by_name(result_of(on))),
    "sweep": swept,
    "hierarchy": lambda on: divided(on.graph()),
    "temporal": followed,
    "temporal: directed": lambda on: followed(on, directed=True),
    "update: add": updated,
    "update: apart": lambda on: updated(on, apart=on.array(np.arange(N + 2) % 30)),
    "update: hold": lambda on: updated(on, hold=True),
    "update: again": lambda on: updated(on, "update", {"add": [(3, 90, 0.1)], "remove": [(0, 100)]}),
    "update: MapEquation": lambda on: updated(on, objective=MAP_EQUATION),
    "MapEquation: directed": lambda on: walked(on.of_kind("directed")),
    "MapEquation: bipartite": lambda on: walked(on.of_kind("bipartite")),
    "MapEquation: loops": lambda on: walked(on.graph().edited(add=[(0, 0), (30, 30)])),
    "update: remove": lambda on: updated(on, edit={"remove": on.array(OLD_EDGES)}),
    "update: add a matrix": lambda on: updated(on, edit={"add": on.matrix(planted(60, seed=1))}),
    "update: remove int64 nodes": lambda on: updated(on, edit={"remove_nodes": on.array(np.arange(9))}),
    "update: remove uint32 nodes": lambda on: updated(on, edit={"remove_nodes": on.array(np.arange(9, dtype="u4"))}),
    "update: remove scalars": lambda on: updated(on, edit={"remove_nodes": list(on.array(np.arange(9)))}),
    "update: new data": lambda on: gpuasm.update(result_of(on), on.matrix(planted(seed=1))),
    "update: labels": lambda on: gpuasm.update(on.array(GROUPS), on.graph(), MODULARITY, since=on.graph()),
    "update: text labels": lambda on: gpuasm.update([f"c{group}" for group in GROUPS], on.graph(), CPM).table(),
    "read": lambda on: gpuasm.read(Path(__file__).parents[2] / "examples/towns.csv", backend=on.backend),
    "Graph: copies": copies,
    "Graph: columns": from_columns,
    "Graph: loops=False": lambda on: on.graph(planted() + sp.eye_array(N), loops=False),
    "Graph: weight=False": lambda on: on.graph(weight=False),
    "Graph: similarities": lambda on: gpuasm.Graph(on.array(np.corrcoef(planted().toarray()[:30]).clip(0)), on.backend),
    "Graph: dense bipartite": lambda on: gpuasm.Graph(on.array(planted().toarray()[:50]), on.backend, bipartite=True),
    "GraphClustering": interfaces.estimator,
    "scanpy": interfaces.scanpy,
    "NetworkX": interfaces.networkx,
    "Dask": interfaces.dask,
    "command line": interfaces.command_line,
}

for name, call in UNDER_EACH_OBJECTIVE.items():
    for title, objective in OBJECTIVES.items():
        CALLS[f"{name}: {title}"] = lambda on, call=call, objective=objective: call(on, objective)
for origin in ("cluster", "update", "consensus", *KINDS):
    for name, member in MEMBERS.items():
        CALLS[f"{origin}: {name}"] = lambda on, member=member, origin=origin: member(result_of(on, origin))
for kind in KINDS:
    for name, call in ON_EACH_KIND.items():
        CALLS[f"{kind}: {name}"] = lambda on, call=call, kind=kind: call(on, kind)
