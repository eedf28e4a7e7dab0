"""Updates against fresh runs, and hierarchies against graspologic: python -m benchmarks.updates [--small] [PART ...]

The parts are speed, chains and hierarchies. With no arguments it writes results/updates.md.

The public graphs are left out where their folder is absent, and the
peer where graspologic-native is not installed.
"""

import io
import sys
import time
from contextlib import redirect_stdout
from functools import partial
from statistics import geometric_mean, median

import numpy as np
import scipy.sparse as sp
from scipy.spatial import cKDTree

import gpuasm
from gpuasm import Modularity

from .common import RESULTS, describe_machine, table
from .samples import REFERENCE, from_pairs, groups, known

SHRINK = 20 if "--small" in sys.argv else 1
CLOCK = time.process_time if "--cpu-time" in sys.argv else time.perf_counter
SHARE, STEPS = 0.001, 100


def timed(work, repeats=3):
    """The median of warm runs, and the outcome."""
    seconds = []
    for _ in range(repeats):
        started, outcome = CLOCK(), work()
        seconds.append(CLOCK() - started)
    return median(seconds), outcome


def neighbours(n):
    """Overlapping blobs, with fractional weights."""
    random = np.random.default_rng(0)
    points = 6 * random.random((30, 4))[random.integers(0, 30, n)] + random.normal(0, 0.4, (n, 4))
    found = cKDTree(points).query(points, k=16, workers=-1)[1]
    matrix = from_pairs(n, np.repeat(np.arange(n), 16), found.ravel()).tocoo()
    marks = random.random(n)
    matrix.data = (0.05 + (marks[matrix.row] + marks[matrix.col]) % 1).astype(np.float32)
    return matrix.tocsr()


def lattice(side):
    """Like a road map: low degree, long paths."""
    nodes, random = np.arange(side * side).reshape(side, side), np.random.default_rng(0)
    ends = np.r_[nodes[:, :-1].ravel(), nodes[:-1].ravel()], np.r_[nodes[:, 1:].ravel(), nodes[1:].ravel()]
    kept, order = random.random(len(ends[0])) < 0.65, random.permutation(side * side)
    return from_pairs(side * side, order[ends[0][kept]], order[ends[1][kept]])


def rmat(scale):
    """Huge hubs and weak structure, where clusters decay soonest."""
    draws, bits = np.random.default_rng(0).random((16 << scale, scale)), 1 << np.arange(scale)
    return from_pairs(1 << scale, (draws >= 0.76) @ bits, ((draws >= 0.57) & (draws < 0.76) | (draws >= 0.95)) @ bits)


def random_edit(graph, share, random):
    """Half of the changes remove an edge, and half add one between any two nodes. One in 20 of those is new."""
    matrix, count = graph.layers.matrices[0] if graph.layers else graph.to_scipy(), int(share * graph.n_edges / 2) + 1
    entries = random.choice(matrix.nnz, count, replace=False)
    remove = np.column_stack([np.searchsorted(matrix.indptr, entries, "right") - 1, matrix.indices[entries]])
    add = random.integers(0, graph.n_nodes, (count, 2))
    add[: count // 20, 0] = graph.n_nodes + np.arange(count // 20)
    return {"add": add[add[:, 0] != add[:, 1]], "remove": remove}


def speed():
    def planted(n_edges):
        return groups(n_edges // 10 // SHRINK, 200, n_edges // SHRINK, 0.3, hubs=True)[0]

    cases = {
        "groups with hubs": lambda: gpuasm.Graph(planted(1_100_000)),
        "neighbours": lambda: gpuasm.Graph(neighbours(200_000 // SHRINK)),
        "lattice": lambda: gpuasm.Graph(lattice(int(900 / SHRINK**0.5))),
        "directed groups": lambda: gpuasm.Graph(sp.triu(planted(2_000_000)), directed=True),
        "large groups with hubs": lambda: gpuasm.Graph(planted(10_200_000)),
    }
    rows, ratios = [], []
    for name, make in cases.items():
        graph = make()
        edit = random_edit(graph, SHARE, np.random.default_rng(1))
        for title, objective in (("default", gpuasm.AdaptiveScaleModularity("auto")), ("modularity", Modularity())):
            result = gpuasm.cluster(graph, objective, progress=False)
            editing, changed = timed(lambda: graph.edited(**edit), 5)  # noqa: B023
            updating, later = timed(lambda: gpuasm.update(result, changed), 5)  # noqa: B023
            repeats = 3 if graph.n_edges < 5e6 else 1
            afresh, fresh = timed(lambda: gpuasm.cluster(changed, result.objective, progress=False), repeats)  # noqa: B023
            ratios.append(afresh / (editing + updating))
            kept = np.mean(later.labels[: graph.n_nodes] == result.labels)
            gap = gpuasm.quality(changed, later) - gpuasm.quality(changed, fresh)
            times = (f"{1e3 * seconds:,.1f}" for seconds in (editing, updating, afresh))
            rows.append([name, f"{graph.n_edges:,}", title, *times, f"{ratios[-1]:.1f}×", f"{gap:+.4f}", f"{kept:.2%}"])
    header = ["Graph", "Edges", "Objective", "edited, ms", "update, ms", "Fresh, ms", "As fast", "Quality less fresh"]
    print(table([*header, "Labels kept"], rows))
    print(f"After {SHARE:.1%} of the edges change: {geometric_mean(ratios):.1f}× as fast\n")


def replayed(edges, first_share, **options):
    """A graph of the first edges, and edits that add the rest in order."""
    first = int(first_share * len(edges))
    return gpuasm.Graph.from_edges(*edges[:first].T, **options), [
        {"add": part} for part in np.array_split(edges[first:], STEPS)
    ]


def rewired(n, n_edges):
    """Each edge of one set of groups gives way to one of another, in which half of the nodes have changed sides."""
    random = np.random.default_rng(0)
    before, labels = groups(n, 40, n_edges, 0.3)
    shuffled, order = np.flatnonzero(labels < 20), np.arange(n)
    order[shuffled] = random.permutation(shuffled)
    after = groups(n, 40, n_edges, 0.3)[0][order][:, order]
    gone, come = (
        random.permutation(np.transpose(sp.triu(one > other).nonzero()))
        for one, other in ((before, after), (after, before))
    )
    parts = zip(np.array_split(gone, STEPS), np.array_split(come, STEPS), strict=True)
    return gpuasm.Graph(before), [{"remove": remove, "add": add} for remove, add in parts]


def histories():
    if (path := REFERENCE / "data/kinds/CollegeMsg.txt.gz").exists():
        messages = np.loadtxt(path, np.int64, skiprows=1)
        messages = messages[np.argsort(messages[:, 2], kind="stable"), :2]
        yield "CollegeMsg in time order", *replayed(messages, 0.2)
        yield "CollegeMsg in time order, directed", *replayed(messages, 0.2, directed=True)
    yield "R-MAT, 0.1% at random", gpuasm.Graph(rmat(13)), None
    edges = np.transpose(sp.triu(neighbours(20_000 // SHRINK)).nonzero())
    yield "neighbours, a node at a time", *replayed(edges[np.argsort(edges[:, 1], kind="stable")], 0.5)
    yield "groups that dissolve and form", *rewired(20_000 // SHRINK, 200_000 // SHRINK)
    yield (
        "groups, 0.1% at random",
        gpuasm.Graph(groups(100_000 // SHRINK, 200, 10**6 // SHRINK, 0.3, hubs=True)[0]),
        None,
    )


def chains():
    rows = []
    for name, graph, edits in histories():
        for title, objective in (("default", gpuasm.AdaptiveScaleModularity("auto")), ("modularity", Modularity())):
            result, random = gpuasm.cluster(graph, objective, progress=False), np.random.default_rng(0)
            kept, slowest = [], (0, None, None)
            for edit in edits or [None] * STEPS:
                changed = result.graph.edited(**edit or random_edit(result.graph, SHARE, random))
                seconds, later = timed(partial(gpuasm.update, result, changed), 1)
                if kept and seconds / changed.n_edges > slowest[0]:  # the first may have compiled
                    slowest = seconds / changed.n_edges, result, changed
                kept.append(np.mean(later.labels[np.searchsorted(later.nodes, result.nodes)] == result.labels))
                result = later
            runs = [gpuasm.cluster(result.graph, result.objective, seed=seed, progress=False) for seed in range(3)]
            ours, fresh = gpuasm.quality(result.graph, result), np.mean([run.quality for run in runs])
            cost = timed(partial(gpuasm.update, *slowest[1:]))[0]
            cost /= timed(partial(gpuasm.cluster, slowest[2], result.objective, progress=False))[0]
            scores = f"{ours:.4f}", f"{fresh:.4f}", f"{ours - fresh:+.4f}"
            rows.append([name, f"{result.graph.n_edges:,}", title, *scores, f"{np.mean(kept):.1%}", f"{cost:.2f}"])
    header = ["History", "Edges at the end", "Objective", f"After {STEPS} updates", "Fresh", "Less fresh"]
    print(table([*header, "Labels kept in a step", "Slowest, in fresh runs"], rows))
    print("Targets: at least −0.002, and at most 1.5 fresh runs\n")


def hierarchies():
    try:
        from graspologic_native import hierarchical_leiden
    except ImportError:
        print("graspologic-native is not installed\n")
        return
    cases = {
        "groups with hubs": groups(20_000 // SHRINK, 50, 120_000 // SHRINK, 0.3, hubs=True)[0],
        "neighbours": neighbours(50_000 // SHRINK),
        "lattice": lattice(int(350 / SHRINK**0.5)),
    }
    cases |= [next(((name, matrix) for name, matrix, _ in known() if matrix.nnz >= 200_000), ("", None))][: SHRINK == 1]
    rows, ratios = [], []
    for name, matrix in cases.items():
        if matrix is None:
            continue
        upper = sp.triu(matrix).tocoo()
        edges = [
            (f"n{a}", f"n{b}", w)
            for a, b, w in zip(*(each.tolist() for each in (*upper.coords, upper.data.astype(float))), strict=True)
        ]
        graph = gpuasm.Graph(edges)
        gpuasm.hierarchy(graph, progress=False)
        from_tuples, _ = timed(lambda: gpuasm.hierarchy(edges, progress=False).columns())  # noqa: B023
        from_graph, tree = timed(lambda: gpuasm.hierarchy(graph, progress=False))  # noqa: B023
        # Its limit is the least size that it divides.
        theirs, found = timed(lambda: hierarchical_leiden(edges, max_cluster_size=11, seed=0))  # noqa: B023
        top = {each.node: each.cluster for each in found if each.level == 0}
        leaves = np.array([each.cluster for each in found if each.is_final_cluster])
        scores = (f"{gpuasm.quality(graph, labels, Modularity()):.4f}" for labels in (tree.at(0), top))
        left = (f"{np.mean(np.bincount(labels)[labels] > 10):.1%}" for labels in (tree.labels, leaves))
        ratios.append((theirs / from_tuples, theirs / from_graph))
        times = [f"{1e3 * ours:,.0f} ({theirs / ours:.1f}×)" for ours in (from_tuples, from_graph)]
        rows.append([name, f"{graph.n_edges:,}", f"{1e3 * theirs:,.0f}", *times, " · ".join(scores), " · ".join(left)])
    header = ["Graph", "Edges", "graspologic, ms", "From tuples, ms", "From a Graph, ms"]
    print(table([*header, "Modularity at level 0: ours · theirs", "Nodes left in large clusters"], rows))
    means = (geometric_mean(each) for each in zip(*ratios, strict=True))
    print("{:.1f}× from tuples and {:.1f}× from a Graph. Targets: 2× and 5×\n".format(*means))


if __name__ == "__main__":
    chosen = [name for name in sys.argv[1:] if not name.startswith("-")]
    with redirect_stdout(page := io.StringIO()):
        print(f"# Updates and hierarchies\n\n`python -m benchmarks.updates`, on {describe_machine('cpu', np)}\n")
        for part in (speed, chains, hierarchies):
            if part.__name__ in (chosen or [part.__name__]):
                part()
    print(page.getvalue())
    if not sys.argv[1:]:
        (RESULTS / "updates.md").write_text(page.getvalue().rstrip() + "\n", "utf-8")
