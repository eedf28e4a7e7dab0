"""The fixed cost of Dask: each call on small graphs of each kind, with and without two local workers.

python -m benchmarks.dask_small
"""

from __future__ import annotations

import logging
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import gpuasm

SIX = pd.DataFrame({"source": [0, 1, 2, 3, 4, 5, 2], "target": [1, 2, 0, 4, 5, 3, 3]})

CALLS: dict[str, Callable[[gpuasm.Graph], Any]] = {
    "cluster": gpuasm.cluster,
    "printed": lambda graph: repr(gpuasm.cluster(graph)),
    "max_size": partial(gpuasm.cluster, max_size=40),
    "propagation": gpuasm.label_propagation,
    "quality": lambda graph: gpuasm.quality(graph, np.arange(graph.n_nodes) // 3),
    "sweep": gpuasm.sweep,
    "consensus": gpuasm.consensus,
    "update": lambda graph: gpuasm.update(np.arange(graph.n_nodes) // 3, graph, gpuasm.Modularity()),
    "hierarchy": partial(gpuasm.hierarchy, max_size=2),
}


def graphs(folder: Path) -> dict[str, tuple[Any, dict[str, Any]]]:
    SIX.to_parquet(folder / "six.parquet")
    sources = np.repeat(np.arange(2000), 5)
    near = sources // 50 * 50 + np.random.default_rng(0).integers(60, size=len(sources))
    return {
        "plain": (SIX, {}),
        "Parquet": (folder / "six.parquet", {}),
        "directed": (SIX, {"directed": True}),
        "bipartite": (SIX, {"bipartite": True}),
        "signed": (SIX.assign(weight=[1] * 6 + [-1]), {"signed": True}),
        "multiplex": (SIX.assign(layer=[*"aaabbba"]), {"layer": "layer"}),
        "directed, 10,000 edges": (pd.DataFrame({"source": sources, "target": near}), {"directed": True}),
    }


def seconds(call: Callable[[gpuasm.Graph], Any], data: Any, **options: Any) -> str:
    """The second of two runs, from the table to the outcome."""
    for _ in range(2):
        begun = time.perf_counter()
        try:
            call(gpuasm.Graph(data, **options))
        except MemoryError:  # it needs the edges in the client
            return "-"
    return f"{time.perf_counter() - begun:.2f}"


def main() -> None:
    private = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    private |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, **private, silence_logs=logging.ERROR) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        print("| Seconds without / on Dask |", " | ".join(CALLS), "|\n" + "|---" * (len(CALLS) + 1) + "|")
        for name, (data, options) in graphs(Path(folder)).items():
            cells = (
                " / ".join(seconds(call, data, client=each, **options) for each in (None, client))
                for call in CALLS.values()
            )
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
