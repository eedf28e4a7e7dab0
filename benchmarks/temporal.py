"""Time slices beside leidenalg: python -m benchmarks.temporal [--cpu-time]. It writes results/temporal.md."""

import tracemalloc
from functools import partial

import igraph
import leidenalg
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import gpuasm

from .common import RESULTS, describe_machine, table
from .samples import REFERENCE
from .updates import timed

SEEDS = range(5)


def drifting(n_nodes, n_slices, degree=10):
    """Twenty groups that hold 70% of the edges. In each slice, 2% of the nodes change groups."""
    random, parts = np.random.default_rng(0), []
    groups, count = random.integers(0, 20, n_nodes), n_nodes * degree // 2
    for time in range(n_slices):
        groups = np.where(random.random(n_nodes) < 0.02, random.integers(0, 20, n_nodes), groups)
        sizes, (sources, targets) = np.bincount(groups), random.integers(0, n_nodes, (2, count))
        inside = (np.cumsum(sizes) - sizes)[groups[sources]] + random.integers(0, sizes[groups[sources]])
        targets = np.where(random.random(count) < 0.7, np.argsort(groups)[inside], targets)
        parts.append(pd.DataFrame({"slice": time, "source": sources, "target": targets, "weight": 1}))
    return pd.concat(parts, ignore_index=True).query("source != target")


def score(edges, labels, coupling):
    """From the definition. `labels` is indexed by time and node."""
    ends = [labels.loc[list(zip(edges["slice"], edges[end], strict=True))].to_numpy() for end in ("source", "target")]
    volumes = pd.concat([edges.assign(cluster=each) for each in ends]).groupby(["slice", "cluster"])["weight"].sum()
    expected = (volumes**2 / volumes.groupby("slice").transform("sum")).sum()
    later = labels.reindex([(time + 1, node) for time, node in labels.index]).to_numpy()
    within = edges["weight"][ends[0] == ends[1]].sum() + coupling * (later == labels.to_numpy()).sum()
    return (2 * within - expected) / (volumes.sum() + 2 * coupling * np.isfinite(later).sum())


def ours(edges, coupling, seed=0, repeats=3):
    seconds, found = timed(partial(gpuasm.temporal, edges, time="slice", coupling=coupling, seed=seed), repeats)
    return seconds, found.to_frame().set_index(["time", "node"])["cluster"]


def theirs(edges, coupling, seed=0):
    """Making its graphs is not timed."""
    slices = [rows[["source", "target", "weight"]].itertuples(False) for _, rows in edges.groupby("slice")]
    graphs = [igraph.Graph.TupleList(rows, vertex_name_attr="id", weights=True) for rows in slices]
    kind = leidenalg.RBConfigurationVertexPartition
    seconds, found = timed(lambda: leidenalg.find_partition_temporal(graphs, kind, coupling, seed=seed), 1)
    copies = [(time, node) for time, graph in enumerate(graphs) for node in graph.vs["id"]]
    return seconds, pd.Series(np.concatenate(found[0]), pd.MultiIndex.from_tuples(copies))


def school():
    edges = pd.read_csv(REFERENCE / "data/kinds/primary_slices.csv.gz")
    classes = pd.read_csv(REFERENCE / "data/kinds/primary_classes.csv", index_col="node")["class"]
    for coupling in (1, 10):
        for name, search in (("gpuasm", partial(ours, repeats=1)), ("leidenalg", theirs)):
            found = [search(edges, coupling, seed)[1] for seed in SEEDS]
            truth = classes.reindex(found[0].index.get_level_values(1)).fillna("teacher")
            scores = np.mean([(score(edges, each, coupling), adjusted_rand_score(truth, each)) for each in found], 0)
            yield coupling, name, f"{scores[0]:.5f}", f"{scores[1]:.2f}"


def speed():
    for n_slices in (2, 9, 20):
        edges = drifting(20_400 // n_slices, n_slices)
        seconds, found = zip(ours(edges, 1), theirs(edges, 1), strict=True)
        scores = " · ".join(f"{score(edges, each, 1):.4f}" for each in found)
        yield (
            n_slices,
            f"{len(edges):,}",
            *(f"{each:.2f}" for each in seconds),
            f"{seconds[1] / seconds[0]:.0f}×",
            scores,
        )


def growth():
    for sizes in (((1000, 20), (10_000, 20)), ((100, 200), (100, 2000))):
        for n_nodes, n_slices in sizes:
            seconds = ours(edges := drifting(n_nodes, n_slices), 1, repeats=2)[0]
            tracemalloc.start()
            gpuasm.temporal(edges, time="slice", coupling=1)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield f"{n_nodes:,}", f"{n_slices:,}", f"{len(edges):,}", f"{seconds:.2f}", f"{peak / 1e6:.0f}"


if __name__ == "__main__":
    parts = [
        f"# Time slices\n\n`python -m benchmarks.temporal`, on {describe_machine('cpu', np)}\n",
        f"A school's hourly contacts, as the mean of {len(SEEDS)} seeds:\n",
        table(["Coupling", "Library", "Modularity", "ARI with the classes"], school()),
        "Drifting groups at coupling 1, from a table to labels. Target: 20×.\n",
        table(["Slices", "Edges", "gpuasm, s", "leidenalg, s", "As fast", "Modularity: ours · theirs"], speed()),
        "Ten times the edges. Targets: 15 times the time and 11 times the memory.\n",
        table(["Nodes", "Slices", "Edges", "Seconds", "Peak MB allocated"], growth()),
    ]
    (RESULTS / "temporal.md").write_text(page := "\n".join(parts), "utf-8")
    print(page)
