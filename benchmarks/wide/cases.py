"""Every call that is timed, in groups, each beside its peer."""

import io
import math
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import gpuasm
from gpuasm import Modularity

from . import peers
from .data import Data
from .peers import BUILD, FACTORIZE, LEIDEN, MEDIUM, UPPER_TRIANGLE, igraph_leiden, leidenalg, reading
from .timing import Step

SMALL = 10**4  # edges: a limit that leaves only the smallest size
OUR_CAP = 90


class Case(NamedTuple):
    key: str
    call: str  # as the table shows it
    ours: Step
    peer: str = ""
    steps: tuple[Step, ...] = ()
    backends: tuple[str, ...] = ("cpu", "cuda")


def ours(run: Callable[[Data], Any], given: str = "", **options: Any) -> Step:
    return Step(run, given, OUR_CAP, **options)


def clustering(form: str = "graph", objective: Any = Modularity(), **options: Any) -> Step:  # noqa: B008
    """`cluster` on a form of the data. An option may be a function of the data."""

    def run(data: Data) -> Any:
        values = {name: value(data) if callable(value) else value for name, value in options.items()}
        return gpuasm.cluster(getattr(data, form), objective, backend=data.backend, progress=False, **values)

    return ours(run, form, scored="named" not in form)


@gpuasm.objective
def own_modularity(within: float, volume: float, size: float, total: float) -> float:
    return within / total - (volume / total) * (volume / total)


def _planted(data: Data) -> np.ndarray:
    return data.groups


def _earlier(data: Data) -> np.ndarray:
    return data.earlier_labels


def _every_hundredth(data: Data) -> np.ndarray:
    return np.arange(data.n_nodes) % 100 == 0


def _root_size(factor: float) -> Callable[[Data], int]:
    """Limits that bind at each size, as modularity's clusters grow with the root of the graph."""
    return lambda data: round(factor * math.sqrt(data.n_nodes))


def searches() -> Iterator[Case]:
    yield Case("cluster", "`cluster(graph, Modularity())`", clustering(), "igraph Leiden", (LEIDEN,))
    default = clustering(objective=gpuasm.AdaptiveScaleModularity("auto"))
    yield Case("default", "The default call, which chooses its scale", default, "igraph Leiden", (LEIDEN,))
    yield Case("custom", "An `@objective`", clustering(objective=own_modularity), "igraph Leiden", (LEIDEN,))
    yield Case("fast", '`effort="fast"`', clustering(effort="fast"), "NetworKit PLM", (peers.networkit("PLM"),))
    best, until_stable = clustering(effort="best")._replace(most_edges=MEDIUM), igraph_leiden(n_iterations=lambda _: -1)
    yield Case("best", '`effort="best"`', best, "igraph Leiden until stable", (until_stable,))
    again = clustering(initial=_earlier)._replace(given="graph earlier_labels")
    theirs = igraph_leiden(initial_membership=_earlier)._replace(given="igraph earlier_labels")
    yield Case("initial", "`initial`, after 1% new edges", again, "igraph Leiden from those", (theirs,))
    propagate = ours(lambda data: gpuasm.label_propagation(data.graph), "graph")
    yield Case("propagation", "`label_propagation`", propagate, "NetworKit PLP", (peers.networkit("PLP"),))
    score = ours(lambda data: gpuasm.quality(data.graph, data.groups, Modularity()), "graph")
    yield Case("quality", "`quality`", score, "igraph `modularity`", (peers.MODULARITY,))
    score = ours(lambda data: gpuasm.quality(data.graph, data.group_names, Modularity()), "graph group_names")
    number = Step(lambda data: import_module("pandas").Categorical(data.group_names), "group_names", scored=False)
    yield Case("quality-text", "`quality` of text labels", score, "pandas, igraph", (number, peers.MODULARITY))
    scales = [Modularity(resolution) for resolution in (0.5, 1, 2)]
    sweep = ours(lambda data: gpuasm.sweep(data.graph, scales, seeds=1, progress=False).columns(), "graph")
    yield Case("sweep", "`sweep`, 3 scales", sweep, "igraph Leiden 3 times", (LEIDEN,) * 3)
    vote = ours(lambda data: gpuasm.consensus(data.graph, Modularity(), seeds=3, progress=False), "graph")
    yield Case("consensus", "`consensus`, 3 seeds", vote, "igraph Leiden 3 times, no vote", (LEIDEN,) * 3)

    yield Case("map-equation", "`MapEquation`", clustering(objective=gpuasm.MapEquation()))
    yield Case("surprise", "`Surprise`", clustering(objective=gpuasm.Surprise()))
    yield Case(
        "hierarchy",
        "`hierarchy`",
        ours(lambda data: gpuasm.hierarchy(data.graph, progress=False), "graph", scored=False),
    )
    later = ours(lambda data: gpuasm.update(data.result, data.graph.edited(add=data.new_edges)), "result new_edges")
    yield Case("update", "`edited` and `update`, 0.1% new edges", later)
    slices = ours(
        lambda data: gpuasm.temporal(data.layered_pandas, time="layer", backend=data.backend, progress=False),
        "layered_pandas",
        scored=False,
    )
    yield Case("temporal", "`temporal`, 4 slices, from pandas", slices)


def constraints() -> Iterator[Case]:
    count, spectral = clustering(n_clusters=20), peers.spectral("matrix", affinity="precomputed")
    yield Case("n_clusters", "`n_clusters=20`", count, "`SpectralClustering`", (spectral,))
    floor, ceiling = _root_size(4), _root_size(2)
    yield Case("min_size", "`min_size` 4√n", clustering(min_size=floor), "leidenalg", (leidenalg(min_size=floor),))
    yield Case("max_size", "`max_size` 2√n", clustering(max_size=ceiling), "leidenalg", (leidenalg(max_size=ceiling),))
    both = {"min_size": _root_size(1), "max_size": _root_size(3)}
    yield Case("sizes", "Sizes from √n to 3√n", clustering(**both), "leidenalg", (leidenalg(**both),))
    cap = {"max_size": lambda data: data.n_nodes * 13 // 200}
    tight = clustering(n_clusters=20, **cap)
    yield Case("tight", "20 clusters, at most 30% above the mean", tight, "leidenalg, any count", (leidenalg(**cap),))
    fixed = clustering(initial=_planted, fixed=_every_hundredth)
    theirs = leidenalg(initial=_planted, is_membership_fixed=lambda data: _every_hundredth(data).tolist())
    yield Case("fixed", "1% `fixed`", fixed, "leidenalg", (theirs,))
    yield Case("apart", "`apart`, 4 sources", clustering(apart=lambda data: np.arange(data.n_nodes) % 4))


def _drawing(draw: Callable[[Data], Any], given: str) -> Step:
    def run(data: Data) -> None:
        pyplot = import_module("matplotlib.pyplot")
        draw(data)
        pyplot.savefig(io.BytesIO(), format="png")
        pyplot.close("all")

    return ours(run, given)


def _spy(data: Data) -> None:
    order = np.argsort(data.result.labels)
    import_module("matplotlib.pyplot").spy(data.matrix[order][:, order], markersize=0.1)


def results() -> Iterator[Case]:
    def member(
        key: str, run: Callable[[Any], Any], peer: str = "", theirs: Callable[[Data], Any] | None = None
    ) -> Case:
        steps = () if theirs is None else (Step(theirs, "igraph_result"),)
        return Case(key, f"`{key}`", ours(lambda data: run(data.result), "result", scored=False), peer, steps)

    yield member("communities", lambda r: r.communities(), "igraph", lambda data: list(map(set, data.igraph_result)))
    yield member("memberships", lambda r: r.memberships())
    yield member("evidence", lambda r: replace(r).evidence)
    yield member("to_frame", lambda r: r.to_frame())
    yield member("describe", lambda r: r.describe())
    yield member("compare", lambda r: r.compare(r.labels // 2).ami)
    yield _limited(member("to_networkx", lambda r: r.to_networkx()), MEDIUM)
    yield member("table", lambda r: r.table(), "igraph, NumPy", peers.igraph_table)
    yield member(
        "cluster_graph", lambda r: r.cluster_graph(), "igraph", lambda d: d.igraph_result.cluster_graph(None, "sum")
    )
    yield member("subcluster", lambda r: r.subcluster(0, progress=False), "igraph, scored", peers.igraph_subcluster)
    louvain = Step(
        lambda data: data.igraph.community_multilevel("weight", return_levels=True), "igraph", most_edges=MEDIUM
    )
    levels = ours(lambda data: replace(data.result).levels, "result")
    yield Case("levels", "`levels`", levels, "igraph Louvain's levels", (louvain,))
    write = ours(lambda data: gpuasm.write_labels(data.result, data.path("ours.csv")), "result")
    yield Case("write_labels", "`write_labels`", write, "pandas `to_csv`", (peers.TO_CSV,))
    export = ours(lambda data: gpuasm.write_graph(data.result, data.path("ours.gexf")), "result")
    yield _limited(Case("write_graph", "`write_graph`, GEXF", export), MEDIUM)
    yield Case("plot", "`plot`", _drawing(lambda data: data.result.plot(), "result"))
    plot, spy = (
        _drawing(lambda data: data.result.plot_matrix(), "result"),
        _drawing(_spy, "result")._replace(cap=peers.CAP),
    )
    yield Case("plot_matrix", "`plot_matrix`", plot, "Matplotlib `spy`", (spy,))
    yield Case("plot_clusters", "`plot_clusters`", _drawing(lambda data: data.result.plot_clusters(), "result"))
    yield Case("plot_sweep", "A sweep's `plot`", _drawing(lambda data: data.sweep.plot(), "sweep"))
    yield Case("plot_splits", "A sweep's `plot_splits`", _drawing(lambda data: data.sweep.plot_splits(), "sweep"))


def _building(key: str, call: str, form: str, peer: str, *steps: Step, **options: Any) -> Case:
    """Only as far as a graph. Clustering it is the same work whatever the form, and would hide the differences."""
    build = gpuasm.read if call.startswith("`read") else gpuasm.Graph
    step = ours(lambda data: build(getattr(data, form), backend=data.backend, **options), form)
    return Case(key, call, step, peer, steps)


def _limited(case: Case, most_edges: int) -> Case:
    return case._replace(ours=case.ours._replace(most_edges=most_edges))


def matrices() -> Iterator[Case]:
    yield Case("csr", "`cluster`, SciPy CSR", clustering("matrix"), "SciPy, igraph", (UPPER_TRIANGLE, BUILD, LEIDEN))
    yield Case("cupy", "`cluster`, CuPy CSR", clustering("cupy"), backends=("cuda",))
    yield Case("torch", "`cluster`, PyTorch CSR on the GPU", clustering("torch"), backends=("cuda",))
    yield _building("graph-csr", "`Graph`, CSR", "matrix", "SciPy, igraph", UPPER_TRIANGLE, BUILD)
    yield _building("graph-coo", "`Graph`, one triangle in COO", "triangle", "igraph", BUILD)
    either = Step(lambda data: data.one_way.maximum(data.one_way.T), "one_way")
    steps = (either, UPPER_TRIANGLE, BUILD)
    yield _building("graph-max", '`Graph`, `symmetrize="max"`', "one_way", "SciPy, igraph", *steps, symmetrize="max")
    sparsify = Step(lambda data: sp.coo_array(data.dense), "dense")
    yield _limited(_building("graph-dense", "`Graph`, dense", "dense", "SciPy, igraph", sparsify, BUILD), 10**5)
    copy = ours(lambda data: data.graph.to_scipy(), "graph")
    theirs = Step(lambda data: data.igraph.get_adjacency_sparse("weight"), "igraph", most_edges=MEDIUM)
    yield Case("to_scipy", "`to_scipy`", copy, "igraph", (theirs,))


def tables() -> Iterator[Case]:
    yield Case("pandas", "`cluster`, pandas", clustering("pandas"), "igraph", (BUILD, LEIDEN))
    yield _building("graph-pandas", "`Graph`, pandas", "pandas", "igraph", BUILD)
    yield _building("graph-names", "`Graph`, pandas with names", "named_pandas", "pandas, igraph", FACTORIZE, BUILD)
    for kind in ("directed", "signed", "bipartite"):
        yield _building(f"graph-{kind}", f"`Graph`, pandas, {kind}", "pandas", "igraph", BUILD, **{kind: True})
    yield _building("graph-layers", "`Graph`, pandas, 4 layers", "layered_pandas", "igraph", BUILD, layer="layer")
    yield _building("graph-polars", "`Graph`, Polars", "polars", "igraph", BUILD)
    yield _building("graph-arrow", "`Graph`, Arrow", "arrow", "igraph", BUILD)
    arrays = ours(lambda data: gpuasm.Graph.from_edges(data.sources, data.targets, data.weights, backend=data.backend))
    yield Case("from_edges", "`Graph.from_edges`", arrays, "igraph", (BUILD,))
    theirs = Step(lambda data: import_module("igraph").Graph.TupleList(data.tuples, weights=True), "tuples")
    yield _limited(_building("graph-tuples", "`Graph`, tuples", "tuples", "igraph `TupleList`", theirs), MEDIUM)
    yield Case("igraph", "`cluster`, igraph", clustering("igraph"), "igraph Leiden", (LEIDEN,))


def files() -> Iterator[Case]:
    def csv(form: str) -> Step:
        return reading("pandas", "read_csv", form)

    yield Case("csv", "`cluster`, CSV", clustering("csv"), "pandas, igraph", (csv("csv"), BUILD, LEIDEN))
    yield _building("read-csv", "`read`, CSV", "csv", "pandas, igraph", csv("csv"), BUILD)
    steps = (csv("named_csv"), FACTORIZE, BUILD)
    yield _building("read-names", "`read`, CSV with names", "named_csv", "pandas, igraph", *steps)
    yield _building("read-gzip", "`read`, CSV in gzip", "gzip", "pandas, igraph", csv("gzip"), BUILD)
    steps = (reading("pandas", "read_parquet", "parquet"), BUILD)
    yield _building("read-parquet", "`read`, Parquet", "parquet", "pandas, igraph", *steps)
    steps = (reading("scipy.io", "mmread", "mtx"), UPPER_TRIANGLE, BUILD)
    yield _building("read-mtx", "`read`, Matrix Market", "mtx", "SciPy, igraph", *steps)
    steps = (reading("scipy.sparse", "load_npz", "npz"), UPPER_TRIANGLE, BUILD)
    yield _building("read-npz", "`read`, .npz", "npz", "SciPy, igraph", *steps)
    steps = (reading("anndata", "read_h5ad", "h5ad"), UPPER_TRIANGLE, BUILD)
    yield _building("read-h5ad", "`read`, .h5ad", "h5ad", "AnnData, igraph", *steps)
    theirs = Step(lambda data: import_module("networkit").graphio.METISGraphReader().read(data.metis), "metis")
    yield _building("read-metis", "`read`, METIS", "metis", "NetworKit", theirs)
    for form, name in (("gml", "GML"), ("graphml", "GraphML"), ("pajek", "Pajek")):
        case = Case(form, f"`cluster`, {name}", clustering(form), "igraph", (reading("igraph", "read", form), LEIDEN))
        yield _limited(case, MEDIUM)


def scanpy() -> Iterator[Case]:
    def leiden(**options: Any) -> Step:
        def run(data: Data) -> Any:
            gpuasm.scanpy.leiden(data.anndata, key_added="ours", backend=data.backend, progress=False, **options)
            return data.anndata.obs["ours"].array

        return ours(run, "anndata")

    yield Case("scanpy", "`leiden`", leiden(), "`sc.tl.leiden`, igraph flavor", (peers.scanpy(),))
    half = {"restrict_to": ("half", ["even"])}
    theirs = peers.scanpy(**half)._replace(most_edges=MEDIUM)
    yield Case("restrict_to", "`restrict_to` half the cells", leiden(**half), "The same", (theirs,))


def scikit_learn() -> Iterator[Case]:
    def fit(form: str, **options: Any) -> Step:
        def run(data: Data) -> Any:
            return gpuasm.sklearn.GraphClustering(backend=data.backend, **options).fit(getattr(data, form))

        return ours(run, form, scored=form != "samples")

    theirs = peers.spectral("samples", affinity="nearest_neighbors")
    yield Case("samples", "20 clusters of samples", fit("samples", n_clusters=20), "`SpectralClustering`", (theirs,))
    precomputed, steps = fit("matrix", affinity="precomputed"), (UPPER_TRIANGLE, BUILD, LEIDEN)
    yield Case("precomputed", '`affinity="precomputed"`', precomputed, "SciPy, igraph", steps)


def networkx() -> Iterator[Case]:
    def calling(name: str, backend: str) -> Step:
        given = "networkx communities" if name == "modularity" else "networkx"

        def run(data: Data) -> Any:
            function = getattr(import_module("networkx").community, name)
            options: dict[str, Any] = {"seed": random.Random(0)} if "seed" in signature(function).parameters else {}
            if backend == "gpuasm":
                options["device"] = data.backend
            if data.backend == "cuda":  # past the dispatcher, which knows the backend only if gpuasm is installed
                function = getattr(import_module("gpuasm.networkx"), name)
            else:
                options["backend"] = backend
            found = function(*(getattr(data, form) for form in given.split()), **options)
            return list(found) if isinstance(found, Iterator) else found

        if backend == "gpuasm":
            return ours(run, given)
        return Step(run, given, peers.CAP, math.inf if name == "modularity" else MEDIUM)

    def pair(name: str) -> Case:
        theirs = name.replace("leiden", "louvain")  # NetworkX 3.6 leaves Leiden to its backends
        peer = "NetworkX" if theirs == name else "NetworkX's Louvain"
        return Case(f"nx-{name}", f"`{name}`", calling(name, "gpuasm"), peer, (calling(theirs, "networkx"),))

    yield pair("louvain_communities")
    yield pair("modularity")
    # Reading the graph takes most of the time, and is the same for all.
    for name in (
        *("louvain_partitions", "leiden_communities", "leiden_partitions", "asyn_lpa_communities"),
        *("label_propagation_communities", "fast_label_propagation_communities"),
    ):
        yield _limited(pair(name), MEDIUM)


def dask() -> Iterator[Case]:
    def remote(function: Callable[..., Any], form: str, *arguments: Any, **options: Any) -> Step:
        def run(data: Data) -> Any:
            shared = {"client": data.client, "backend": data.backend, "progress": False}
            return function(getattr(data, form), *arguments, **shared, **options)

        return ours(run, f"client {form}")

    step = remote(gpuasm.cluster, "parquet_folder", Modularity())
    steps = (reading("pandas", "read_parquet", "parquet_folder"), BUILD, LEIDEN)
    yield Case("dask-parquet", "`cluster`, Parquet folder", step, "pandas, igraph", steps)
    step = remote(gpuasm.cluster, "dask_frame", Modularity())
    steps = (Step(lambda data: data.client.compute(data.dask_frame).result(), "client dask_frame"), BUILD, LEIDEN)
    yield Case("dask-frame", "`cluster`, Dask DataFrame", step, "`compute`, igraph", steps)
    # The peer's two runs would go side by side on the two workers, so only one is counted.
    peer, steps = "SciPy, igraph, one run", (UPPER_TRIANGLE, BUILD, LEIDEN)
    step = remote(gpuasm.sweep, "matrix", [Modularity(1), Modularity(2)], seeds=1)
    yield Case("dask-sweep", "`sweep`, CSR, 2 scales", step, peer, steps)
    step = remote(gpuasm.consensus, "matrix", Modularity(), seeds=2)
    yield Case("dask-consensus", "`consensus`, CSR, 2 seeds", step, peer, steps)


def _command(name: str, *arguments: Callable[[Data], str] | str, given: str = "") -> Step:
    def run(data: Data) -> None:
        words = [word(data) if callable(word) else word for word in arguments]
        if given:
            words += ["--objective", "modularity", "--backend", data.backend]
        subprocess.run([sys.executable, "-m", "gpuasm", name, *words], check=True, stdout=subprocess.DEVNULL)

    return ours(run, given)


def commands() -> Iterator[Case]:
    script, start = "A script: pandas, igraph", (peers.START_PYTHON, reading("pandas", "read_csv", "csv"), BUILD)
    cluster = _command("cluster", lambda data: data.csv, "-o", lambda data: data.path("ours.csv"), given="csv")
    yield Case("cli-cluster", "`gpuasm cluster`", cluster, script, (*start, LEIDEN, peers.TO_CSV))
    score = _command("score", lambda data: data.csv, lambda data: data.labels_csv, given="csv labels_csv")
    steps = (*start, reading("pandas", "read_csv", "labels_csv"), peers.MODULARITY)
    yield Case("cli-score", "`gpuasm score`", score, script, steps)
    sweep = _command("sweep", lambda data: data.csv, "--values", "1", "--seeds", "2", given="csv")
    yield Case("cli-sweep", "`gpuasm sweep`, 2 seeds", sweep, script, (*start, LEIDEN, LEIDEN))


def fixed_size() -> Iterator[Case]:
    """These take no large graph, and have no peer."""
    axioms = gpuasm.axioms
    steps = {
        "check": ("`axioms.check`", ours(lambda data: axioms.check(Modularity()))),
        "optimum": (
            "`axioms.optimum`, 14 nodes",
            ours(lambda d: axioms.optimum(np.ones((14, 14)), Modularity()), scored=False),
        ),
        "two_cliques": ("`axioms.two_cliques`", ours(lambda data: axioms.two_cliques(Modularity()), scored=False)),
        "cli-axioms": ("`gpuasm axioms --objective modularity`", _command("axioms", "--objective", "modularity")),
        "cli-info": ("`gpuasm info`", _command("info")),
    }
    for key, (call, step) in steps.items():
        yield Case(key, call, step._replace(most_edges=SMALL), backends=("cpu",))


# Those whose data takes longest to make come last, so that a run with a deadline loses least.
GROUPS = {
    "Searches": searches,
    "Matrices": matrices,
    "Tables": tables,
    "Results": results,
    "Constraints": constraints,
    "Files": files,
    "scanpy": scanpy,
    "scikit-learn": scikit_learn,
    "Commands": commands,
    "Dask": dask,
    "NetworkX": networkx,
    "Axioms and info": fixed_size,
}
