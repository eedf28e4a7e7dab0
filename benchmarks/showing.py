"""`describe`, `compare` and `write_graph` at a million edges, beside one run and beside NetworkX's writers.

python -m benchmarks.showing          medians of wall-clock time
python -m benchmarks.showing --cpu    of CPU time instead, for a busy machine
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import gpuasm

from .common import describe_machine, table
from .samples import groups

N_EDGES = 1_000_000
CASES = [(100_000, 20, False), (200_000, 5_000, False), (100_000, 200, True)]  # nodes, groups, whether ids are text


def timed(clock, work, repeats=5):
    seconds = []
    for _ in range(repeats):
        start = clock()
        work()
        seconds.append(clock() - start)
    return statistics.median(seconds)


def measure(clock, n_nodes, n_groups, has_names):
    (matrix, known), random = groups(n_nodes, n_groups, N_EDGES, 0.2), np.random.default_rng(0)
    ids = np.array([f"user-{node}" for node in range(n_nodes)], object) if has_names else np.arange(n_nodes)
    sources, targets = matrix.nonzero()
    graph = gpuasm.Graph.from_edges(ids[sources[sources < targets]], ids[targets[sources < targets]], backend="cpu")
    attributes = pd.DataFrame({"kind": random.choice(list("abcdefgh"), n_nodes), "age": random.random(n_nodes)}, ids)
    attributes, known = attributes.sample(frac=1, random_state=0), pd.Series(known, ids).sample(frac=1, random_state=0)
    result = gpuasm.cluster(graph, progress=False)
    name, run = f"{n_nodes:,} {'named' if has_names else 'numbered'} nodes, {result.n_clusters:,} clusters", "one run"
    run_seconds = timed(clock, partial(gpuasm.cluster, graph, progress=False))
    yield name, "describe", timed(clock, result.describe), run, run_seconds, 1
    yield name, "describe, two attributes", timed(clock, partial(result.describe, attributes)), run, run_seconds, 1
    yield name, "compare", timed(clock, lambda: result.compare(known).table), run, run_seconds, 1
    if has_names:
        theirs = result.to_networkx()
        with tempfile.TemporaryDirectory() as folder:
            for format, writer in (("gexf", nx.write_gexf), ("graphml", nx.write_graphml)):
                path = Path(folder, f"out.{format}")
                ours = timed(clock, partial(gpuasm.write_graph, result, path), 3)
                yield (
                    name,
                    f"write_graph, {format}",
                    ours,
                    "NetworkX",
                    timed(clock, partial(writer, theirs, path), 1),
                    2,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cpu", action="store_true")
    clock = time.process_time if parser.parse_args().cpu else time.perf_counter
    rows = [
        [name, call, f"{ours:.3f}", peer, f"{theirs:.3f}", f"{theirs / ours:.1f}×", f"{target}×"]
        for case in CASES
        for name, call, ours, peer, theirs, target in measure(clock, *case)
    ]
    print(f"On {describe_machine('cpu', np)}\n")
    print(table(["Graph", "Call", "Seconds", "Beside", "Its seconds", "Times as fast", "Target"], rows))


if __name__ == "__main__":
    main()
