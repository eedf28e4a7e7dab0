"""Time and peak memory of `gpuasm.read` on large edge lists, at a tenth of the size and in full.

    python benchmarks/reading.py [--edges 20000000] [--repeats 3] [--kinds integers names weighted]

Each run is a new process, and ends with a checked `Graph` on the CPU. Its counts are compared with NumPy's.
"""

from __future__ import annotations

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

KINDS = ("integers", "names", "weighted")
EDGES_PER_NODE = 10


def write(path: Path, kind: str, n_edges: int) -> dict[str, float]:
    """Save uniformly random edges, the worst case for the caches, and return the true counts."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    random = np.random.default_rng(0)
    sources, targets = random.integers(0, n_edges // EDGES_PER_NODE, (2, n_edges))
    columns = {"source": pa.array(sources), "target": pa.array(targets)}
    if kind == "names":
        columns = {name: pc.binary_replace_slice(ids.cast(pa.string()), 0, 0, "user_") for name, ids in columns.items()}
    if kind == "weighted":
        columns["weight"] = pa.array(random.integers(1, 10**6, n_edges) / 10**6)
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))
    pairs = np.sort((np.minimum(sources, targets) << 32 | np.maximum(sources, targets))[sources != targets])
    return {
        "nodes": int(np.count_nonzero(np.bincount(np.concatenate([sources, targets])))),
        "edges": 1 + int(np.count_nonzero(np.diff(pairs))),
        "volume": 2 * (pc.sum(columns["weight"]).as_py() if kind == "weighted" else n_edges),
    }


def measure(path: Path) -> dict[str, float]:
    import gpuasm

    for weight in (1.0, 0.5):  # loads the compiled kernels, which any clustering needs too
        gpuasm.Graph([(0, 1, weight), (1, 2, 1.0)], "cpu")
    started, cpu_started = time.perf_counter(), time.process_time()
    graph = gpuasm.read(path, backend="cpu")
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "volume": graph.volume,
    }


def in_new_process(*arguments: object) -> dict[str, float]:
    """A child inherits its parent's peak memory, so the parent does no work itself."""
    command = [sys.executable, __file__, *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edges", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write or options.measure:
        found = write(options.write, options.kinds[0], options.edges) if options.write else measure(options.measure)
        print(json.dumps(found))
        return
    print("| Ids | Edges | File (MB) | Seconds | CPU seconds | Peak memory (MB) |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        for kind in options.kinds:
            for n_edges in (options.edges // 10, options.edges):
                truth = in_new_process("--write", path, "--kinds", kind, "--edges", n_edges)
                runs = [in_new_process("--measure", path) for _ in range(options.repeats)]
                if not all(np.isclose(run[name], truth[name], rtol=1e-10, atol=0) for run in runs for name in truth):
                    sys.exit(f"wrong graph: expected {truth}, read {runs}")
                seconds, cpu, peak = (statistics.median(run[name] for run in runs) for name in list(runs[0])[:3])
                size = path.stat().st_size
                print(
                    f"| {kind} | {n_edges:,} | {size / 1e6:.0f} | {seconds:.2f} | {cpu:.2f} | {peak / 1e6:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
