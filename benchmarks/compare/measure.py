"""The measurements. Each returns plain data for the report."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import gpuasm
from gpuasm.backends import to_host
from gpuasm.backends.cores import available_cores

from .graphs import blocks
from .probes import SEEDS, Scorer, peak_memory, timed

MODULARITY, ASM, SCALE_0 = gpuasm.Modularity(), gpuasm.AdaptiveScaleModularity(), gpuasm.AdaptiveScaleModularity(0, 4)
RUNS = {
    "fast": lambda graph, **options: gpuasm.cluster(graph, MODULARITY, effort="fast", progress=False, **options),
    "balanced": lambda graph, **options: gpuasm.cluster(graph, MODULARITY, progress=False, **options),
    "default": lambda graph, **options: gpuasm.cluster(graph, progress=False, **options),
    "asm": lambda graph, **options: gpuasm.cluster(graph, ASM, progress=False, **options),
    "scale0": lambda graph, **options: gpuasm.cluster(graph, SCALE_0, progress=False, **options),
    "propagation": gpuasm.label_propagation,
}
FIRST_CALL = """
import numpy as np
import gpuasm
from gpuasm import Graph, cluster
random = np.random.default_rng(0)
sources, others = random.integers(20_000, size=(2, 200_000))
targets = np.where(random.random(200_000) < 0.8, sources // 200 * 200 + others % 200, others)
cluster(Graph.from_edges(sources, targets, 0.1 + random.random(200_000)))
"""
EIGHT_MORE = """
cluster(graph := Graph.from_edges(sources, targets))
for objective in gpuasm.CPM(0.01), gpuasm.MapEquation(), gpuasm.Surprise():
    cluster(graph, objective)
cluster(Graph.from_edges(sources, targets, directed=True))
cluster(graph, max_size=100)
cluster(graph, n_clusters=20)
gpuasm.hierarchy(graph, max_size=50)
"""
CONNECTIVITY_ENTRIES = 25_000_000  # SciPy takes too long over larger graphs


def _warm_up(graph):
    """On the GPU the memory pool must grow too. On the CPU a smaller graph with the same kind of weights will do."""
    if graph.backend.name == "cpu":
        is_wide = graph.storage.encoded.level.volumes.itemsize == 8
        graph = gpuasm.Graph(
            blocks(60_000, np.random.default_rng(0)) + sp.eye_array(60_000) * (0.3 if is_wide else 2), "cpu"
        )
    for run in RUNS.values():
        run(graph)


def side_by_side(arrays, backend, xp, seconds, installed):
    """Us and the peers on one graph."""
    scorer, n_entries = Scorer(arrays, xp), len(arrays[0])
    graph = gpuasm.Graph(arrays, backend)
    row = {"nodes": graph.n_nodes, "edges": graph.n_edges, "weighted": bool((arrays[0] != 1).any()), "runs": {}}

    checked = RUNS["fast"](graph, seed=SEEDS[0])
    assert abs(checked.quality - scorer.modularity(checked.labels)) < 1e-9, "the quality is not that of the labels"
    if n_entries <= CONNECTIVITY_ENTRIES:
        assert scorer.count_pieces(checked.labels) == checked.n_clusters, "a cluster is disconnected"
    for name in ("fast", "default") if backend == "cuda" else ("fast",):
        checked = RUNS[name](graph, seed=SEEDS[0])
        other = RUNS[name](graph, seed=SEEDS[0], backend="cpu", threads=1 if backend == "cpu" else None)
        assert np.array_equal(to_host(checked.labels), to_host(other.labels)), f"{name}: the labels differ"
    _warm_up(graph)

    for name, run in RUNS.items():
        taken, results = timed(lambda seed, run=run: run(graph, seed=seed), xp, seconds)
        quality = [scorer.modularity(r.labels) if name == "propagation" else r.quality for r in results]
        row["runs"][name] = {"seconds": taken, "quality": statistics.mean(quality)}
    row["build_seconds"] = timed(lambda seed: gpuasm.Graph(arrays, backend).n_nodes, xp, seconds)[0]
    graph = results = checked = other = None
    with peak_memory(xp) as peak:
        RUNS["asm"](gpuasm.Graph(arrays, backend))
    row["peak_bytes"] = peak[0]

    for peer in installed:
        for name, call in peer(arrays):
            if backend == "cuda" and n_entries < 10**7:
                call(0)
            taken, results = timed(call, xp, seconds)
            row["runs"][name] = {"seconds": taken, "quality": statistics.mean(map(scorer.modularity, results))}
    return row


def scaling(graphs, name, xp, seconds):
    """`fast` on one thread and on all."""
    graph = gpuasm.Graph(tuple(map(to_host, graphs.arrays(name, xp))), "cpu")
    RUNS["fast"](graph)
    gve = next((row["seconds"] for row in graphs.recorded(name) if row["peer"] == "gve-louvain"), None)
    times = [timed(lambda seed, n=n: RUNS["fast"](graph, seed=seed, threads=n), np, seconds)[0] for n in (None, 1)]
    return {"threads": available_cores(), "all": times[0], "one": times[1], "gve_seconds": gve}


def classics(graphs):
    """Our scores on the small public graphs, beside the reference scores."""
    rows = {}
    for graph, reference in graphs.classics():
        scores = {
            name: statistics.mean(RUNS[name](graph, seed=seed).quality for seed in SEEDS)
            for name in ("balanced", "asm", "scale0")
        }
        taken, (best,) = timed(lambda seed, graph=graph: RUNS["balanced"](graph, seed=seed, effort="best"), np, 0)
        name = reference.pop("file").split(".")[0]
        rows[name] = {
            **scores,
            "best": best.quality,
            "best_seconds": taken,
            **{k: float(v) for k, v in reference.items()},
        }
    return rows


def _process_seconds(code, repeats=3, **environment):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        variables = [f"{name}={value}" for name, value in environment.items()]
        command = ["env", *variables, sys.executable, "-c", code]
        subprocess.run(command, check=True, capture_output=True, cwd=Path(__file__).parents[2])
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def start_up():
    """Whole processes, on the karate club and on 200,000 edges."""
    import networkx as nx

    with tempfile.TemporaryDirectory() as folder:
        nx.write_edgelist(nx.karate_club_graph(), f"{folder}/karate.txt", data=False)
        code = f"import gpuasm; gpuasm.cluster(gpuasm.read('{folder}/karate.txt'))"
        return {
            "import": _process_seconds("import gpuasm"),
            "first": _process_seconds(code, 1, NUMBA_CACHE_DIR=folder),
            "later": _process_seconds(code, NUMBA_CACHE_DIR=folder),
            "large": _process_seconds(FIRST_CALL, 1, NUMBA_CACHE_DIR=f"{folder}/large"),
            "nine": _process_seconds(FIRST_CALL + EIGHT_MORE, 1, NUMBA_CACHE_DIR=f"{folder}/nine"),
        }


def crossover():
    """A SciPy matrix to labels on each backend: in a process that has used both, and in a new one."""
    rows = []
    for n in (300, 1000, 3000, 10_000, 100_000, 400_000):
        matrix = blocks(n, np.random.default_rng(0))
        row = {"edges": matrix.nnz // 2}
        for backend in ("cpu", "cuda"):
            RUNS["asm"](matrix, backend=backend)
            row[backend] = timed(lambda seed, m=matrix, b=backend: RUNS["asm"](m, backend=b, seed=seed), np, 1)[0]
            if n >= 100_000:
                with tempfile.NamedTemporaryFile(suffix=".npz") as file:
                    sp.save_npz(file.name, matrix, compressed=False)
                    call = f"gpuasm.cluster(scipy.sparse.load_npz('{file.name}'), backend='{backend}')"
                    code = f"import gpuasm, scipy.sparse; {call}"
                    row[f"new_{backend}"] = _process_seconds(code, 1)
        rows.append(row)
    return rows
