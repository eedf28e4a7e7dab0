"""Clusters a graph that no worker could hold, and works out what far larger ones would need.

    python -m benchmarks.dask_cluster          # prints the figures
    python -m benchmarks.dask_cluster --save   # also writes results/dask.json and results/dask.md

Linux only: peaks are the kernel's own high-water marks of resident memory.
"""

from __future__ import annotations

import argparse
import json
import logging
import math
import multiprocessing
import os
import platform
import re
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gpuasm
from gpuasm.backends.cores import available_cores

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results" / "dask.json"
HEADING = f"# Dask, with gpuasm {gpuasm.__version__}\n"

OBJECTIVE = gpuasm.AdaptiveScaleModularity()
PART_ROWS = 1_000_000
COMMUNITY, MIXING = 200, 0.2  # nodes in a planted community, and the share of the edges that run anywhere
THINNING = 4  # the second graph has the same nodes and so many times fewer edges
SCALES = ((10**10, 10**8), (10**11, 10**9))  # edges and nodes
WORKER_SIZES = [2**power * 1e9 for power in range(6, 16)]
HEADROOM = 0.8  # of its limit, at which Dask pauses a worker
LINK = 25e9 / 8  # bytes a second


def write_graph(folder: Path, n_nodes: int, n_edges: int) -> Path:
    """Planted communities under shuffled ids, so that no block of rows has a community to itself."""
    folder.mkdir()
    random = np.random.default_rng(0)
    ids = random.permutation(n_nodes)
    for part, first in enumerate(range(0, n_edges, PART_ROWS)):
        sources = random.integers(0, n_nodes, min(PART_ROWS, n_edges - first))
        near = np.minimum(sources // COMMUNITY * COMMUNITY + random.integers(0, COMMUNITY, len(sources)), n_nodes - 1)
        targets = np.where(random.random(len(sources)) < MIXING, random.integers(0, n_nodes, len(sources)), near)
        table = pa.table({"source": ids[sources], "target": ids[targets]}).filter(pa.array(sources != targets))
        pq.write_table(table, folder / f"part-{part:04}.parquet", use_dictionary=False)
    return folder


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def bytes_sent() -> int:
    """Over this machine's loopback interface, so run nothing else that uses it."""
    import psutil

    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def timed_run(folder: Path, client: Any, count_bytes: Callable[[], int]) -> dict[str, Any]:
    times, sent = [time.perf_counter()], [count_bytes()]
    graph = gpuasm.Graph(folder, "cpu", client=client)
    times, sent = [*times, time.perf_counter()], [*sent, count_bytes()]
    result = gpuasm.cluster(graph, OBJECTIVE, progress=False)
    times, sent = [*times, time.perf_counter()], [*sent, count_bytes()]
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "n_clusters": result.n_clusters,
        "labels_crc32": zlib.crc32(result.labels.tobytes()),
        "build_seconds": times[1] - times[0],
        "search_seconds": times[2] - times[1],
        "build_bytes": sent[1] - sent[0],
        "search_bytes": sent[2] - sent[1],
        "own_peak": peak_bytes(),
    }


def alone(warm_up: Path, folder: Path) -> dict[str, Any]:
    gpuasm.cluster(warm_up, OBJECTIVE, backend="cpu")
    return timed_run(folder, None, lambda: 0)


def on_workers(warm_up: Path, folder: Path, n_workers: int, limit: float) -> dict[str, Any]:
    import warnings

    from distributed import Client, LocalCluster

    warnings.filterwarnings("error", ".*starting over")  # a worker that outgrows its limit fails the benchmark
    private = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    private |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    sizes = {"n_workers": n_workers, "threads_per_worker": 1, "memory_limit": int(limit)}
    with LocalCluster(**sizes, **private, silence_logs=logging.ERROR) as cluster, Client(cluster) as client:
        gpuasm.cluster(warm_up, OBJECTIVE, backend="cpu", client=client)
        idle = max(client.run(peak_bytes).values())
        figures = timed_run(folder, client, bytes_sent)
        return figures | {"idle_peak": idle, "worker_peaks": sorted(client.run(peak_bytes).values(), reverse=True)}


def in_new_process(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(n_nodes: int, n_edges: int, n_workers: int, limit: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="dask-benchmark-") as scratch:
        # The warm-up is large enough to load the kernels that large graphs use.
        sizes = {"warm-up": (8000, 400_000), "full": (n_nodes, n_edges), "thin": (n_nodes, n_edges // THINNING)}
        warm_up, full, thin = (write_graph(Path(scratch, name), *size) for name, size in sizes.items())
        models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
        results = {
            "machine": f"{models[0]}, {available_cores()} cores",
            "load_before": os.getloadavg()[0],
            "n_workers": n_workers,
            "limit": limit,
            "alone": in_new_process(alone, warm_up, full),
            "full": in_new_process(on_workers, warm_up, full, n_workers, limit),
            "thin": in_new_process(on_workers, warm_up, thin, n_workers, limit),
        }
    if results["full"]["labels_crc32"] != results["alone"]["labels_crc32"]:
        raise SystemExit("the cluster's labels differ from those of one process")
    return results


def split_costs(results: dict[str, Any], cost: Callable[[dict[str, Any]], float]) -> tuple[float, float]:
    """A cost for each edge and for each node, from the two graphs."""
    full, thin = results["full"], results["thin"]
    per_edge = max(0.0, (cost(full) - cost(thin)) / (full["edges"] - thin["edges"]))
    return per_edge, max(0.0, (cost(full) - per_edge * full["edges"]) / full["nodes"])


def size(n_bytes: float) -> str:
    unit, name = next((pair for pair in ((1e12, "TB"), (1e9, "GB")) if n_bytes >= pair[0]), (1e6, "MB"))
    return f"{n_bytes / unit:.3g} {name}"


def table(*rows: list[str]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def measurements(results: dict[str, Any]) -> str:
    single, n_workers, runs = results["alone"], results["n_workers"], [results["full"], results["thin"]]
    every = [single, *runs]
    figures = table(
        ["", "One process", f"{n_workers} workers", "Fewer edges"],
        ["Edges", *(f"{run['edges']:,}" for run in every)],
        ["Peak memory of any process", size(single["own_peak"]), *(size(run["worker_peaks"][0]) for run in runs)],
        ["Traffic", "", *(size(run["build_bytes"] + run["search_bytes"]) for run in runs)],
        ["Building", *(f"{run['build_seconds']:.1f} s" for run in every)],
        ["Clustering", *(f"{run['search_seconds']:.1f} s" for run in every)],
    )
    return f"""{HEADING}
`python -m benchmarks.dask_cluster --save` clusters {single["nodes"]:,} nodes from Parquet at a fixed scale, with
{size(results["limit"])} for each worker. The workers share one machine ({results["machine"]}), so the times show only
the overhead of spreading, and nothing of a real network. The client peaks at {size(runs[0]["own_peak"])},
and a worker on a small graph at {size(runs[0]["idle_peak"])}.

{figures}
"""


def estimates(results: dict[str, Any]) -> str:
    n_workers, full = results["n_workers"], results["full"]
    # The highest peak is left out: the driver takes over a level as large as its spare memory allows.
    edge_memory, node_memory = split_costs(results, lambda run: np.mean(run["worker_peaks"][1:]) - run["idle_peak"])
    edge_memory *= n_workers
    crossing = (n_workers - 1) / n_workers  # the share of what is dealt out that leaves its worker
    edge_traffic, node_traffic = split_costs(results, lambda run: run["build_bytes"] + run["search_bytes"])
    edge_traffic, node_traffic = edge_traffic / crossing, node_traffic / (n_workers - 1)
    lines = []
    for n_edges, n_nodes in SCALES:
        by_node, by_edge = node_memory * n_nodes, edge_memory * n_edges
        memory = next(memory for memory in WORKER_SIZES if HEADROOM * memory >= 1.5 * by_node)
        count = math.ceil(by_edge / (HEADROOM * memory - full["idle_peak"] - by_node))
        through_driver, dealt = node_traffic * n_nodes * (count - 1), edge_traffic * n_edges * (count - 1) / count
        minutes = (through_driver + dealt / count) / LINK / 60
        lines.append(
            f"- {n_edges // 10**9} billion edges and {n_nodes:,} nodes need {count} workers of {size(memory)}, "
            f"and move {size(through_driver + dealt)}: at least {minutes:.1f} min at 25 Gbit/s.\n"
        )
    return f"""The difference between the two graphs gives the costs below. The driver is left out, since it fills its
spare memory with the levels that it takes over.

- Memory: {edge_memory:.0f} bytes an edge, shared among the workers, and {node_memory:.0f} bytes a node on each.
  So a few large workers do better than many small ones.
- Traffic: {edge_traffic:.0f} bytes an edge between workers, and {node_traffic:.0f} bytes a node between the driver
  and each other worker.

By arithmetic, not measurement, with workers that fill {HEADROOM:.0%} of their memory:

{"".join(lines)}
These figures are for small whole weights. Fractional ones take up to twice the memory an edge. A graph with weaker
communities contracts less, which takes more memory and traffic.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=500_000)
    parser.add_argument("--edges", type=int, default=48_000_000, help="rows of the table; some are repeats")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--limit", type=float, default=1e9, help="each worker's memory, in bytes")
    parser.add_argument("--save", action="store_true")
    options = parser.parse_args()
    if options.workers < 2:
        parser.error("--workers must be at least 2")
    results = measure(options.nodes, options.edges, options.workers, options.limit)
    text = f"{measurements(results)}\n{estimates(results)}"
    print(text)
    if results["alone"]["own_peak"] <= 2 * options.limit:
        raise SystemExit("one process needed no more than twice a worker's limit; raise --edges or lower --limit")
    if options.save:
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        RESULTS.with_suffix(".md").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
