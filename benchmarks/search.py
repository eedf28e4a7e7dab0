"""How near the search comes to each objective's best: python -m benchmarks.search [PART ...]

Needs igraph. The public graphs are left out where their folder is absent.
"""

import random
import sys
from itertools import pairwise, product

import igraph
import numpy as np
import scipy.sparse as sp

import gpuasm
from gpuasm import AdaptiveScaleModularity, Modularity, NormalizedCut

from .samples import from_pairs, groups, known, ring_of_cliques

SEEDS = range(100, 103)
EFFORTS = ("fast", "balanced", "best")


def objectives(graph):
    volume = graph.matrix.sum()
    for share, gamma in product((4, 1, 1 / 8, 1 / 64, 1 / 512, 1 / 4096, 0), (2, 4)):
        yield f"M = {share:.2g} V, γ = {gamma}", AdaptiveScaleModularity(float(share * volume), gamma)
    yield "NormalizedCut(0.5)", NormalizedCut(0.5)


def mean_quality(graph, objective, **options):
    return np.mean([gpuasm.cluster(graph, objective, seed=seed, progress=False, **options).quality for seed in SEEDS])


def summarise(title, gaps, allowed):
    """`gaps` maps each case to how far it falls short."""
    short = {case: gap for case, gap in gaps.items() if gap > allowed}
    print(f"{title}: {len(short)} of {len(gaps)} ({len(short) / max(len(gaps), 1):.1%})", flush=True)
    for case in sorted(short, key=short.get, reverse=True)[:8]:
        print(f"    {short[case]:.4f} {case}")


def planted():
    cases = {
        "4 cliques of 100": ring_of_cliques(4, 100),
        "100 cliques of 30": ring_of_cliques(100, 30),
        "1,000 cliques of 5": ring_of_cliques(1000, 5),
        "2 groups": groups(4000, 2, 40_000, 0.2),
        "4 groups": groups(10_000, 4, 80_000, 0.3),
        "20 groups with hubs": groups(10_000, 20, 80_000, 0.3, hubs=True),
        "200 groups": groups(10_000, 200, 80_000, 0.4),
        "1,000 groups": groups(20_000, 1000, 100_000, 0.3),
        "50 large groups": groups(100_000, 50, 800_000, 0.3),
    }
    for effort in EFFORTS:
        gaps = {}
        for name, (matrix, labels) in cases.items():
            graph = gpuasm.Graph(matrix)
            for title, objective in list(objectives(graph))[:: 7 if effort == "best" else 1]:
                truth = gpuasm.quality(graph, labels, objective)
                found = gpuasm.cluster(graph, objective, effort=effort, seed=SEEDS[0], progress=False).quality
                gaps[name, title] = (truth - found) / abs(truth)
        summarise(f"Over 1% below the planted groups, at {effort}", gaps, 0.01)


def restarts():
    gaps = {}
    for name, matrix, _ in known():
        graph = gpuasm.Graph(matrix)
        start = gpuasm.cluster(graph, Modularity(), progress=False)
        for title, objective in objectives(graph):
            fresh, again = (
                gpuasm.cluster(graph, objective, initial=initial, seed=SEEDS[0], progress=False).quality
                for initial in (None, start)
            )
            gaps[name, title] = (again - fresh) / abs(again)
    summarise("Beaten by 1% by a restart from modularity's clusters", gaps, 0.01)


def random_graphs():
    for n, n_edges in ((200_000, 10**6), (50_000, 100_000), (20_000, 200_000), (20_000, 600_000), (2000, 10_000)):
        yield f"Erdős–Rényi, {n:,} nodes, {n_edges:,} edges", groups(n, 1, n_edges, 1)[0]
    random.seed(0)
    for n, links in ((100_000, 5), (10_000, 3), (20_000, 10), (5000, 25)):
        edges = np.array(igraph.Graph.Barabasi(n, links).get_edgelist())
        yield f"Barabási–Albert, {n:,} nodes, {links} links each", from_pairs(n, *edges.T)


def unstructured():
    for name, matrix in random_graphs():
        peer = igraph.Graph(matrix.shape[0], np.transpose(sp.triu(matrix).nonzero()))
        theirs = np.mean([peer.community_leiden("modularity", n_iterations=2).modularity for _ in SEEDS])
        ours = mean_quality(gpuasm.Graph(matrix), Modularity())
        print(f"{name}: {ours:.4f}, igraph {theirs:.4f}, {ours - theirs:+.4f}", flush=True)


def efforts():
    gaps = {}
    for name, matrix, *_ in (*random_graphs(), *known()):
        graph = gpuasm.Graph(matrix)
        for objective in (Modularity(), AdaptiveScaleModularity(), AdaptiveScaleModularity(0, 4)):
            tried = EFFORTS if graph.n_edges < 4000 else EFFORTS[:2]
            scores = [mean_quality(graph, objective, effort=effort) for effort in tried]
            for effort, (lower, higher) in zip(tried[1:], pairwise(scores), strict=True):
                gaps[name, objective, effort] = (lower - higher) / abs(higher)
    summarise("Mean score below that of the next lower effort", gaps, 1e-12)


def greedy_scores(result):
    """The score at each count, from merging the two linked clusters that gain most, one pair at a time."""
    links, score = result.cluster_graph().to_scipy().toarray(), result.quality
    total = links.sum()
    while len(links) > 1 and np.triu(links, 1).any():
        within, volumes = links.diagonal(), links.sum(axis=1)
        apart = result.objective.score(within, volumes, 0, total)
        joined = result.objective.score(within + within[:, None] + 2 * links, volumes + volumes[:, None], 0, total)
        gains = np.where(np.triu(links, 1) > 0, joined - apart - apart[:, None], -np.inf)
        kept, gone = np.unravel_index(gains.argmax(), gains.shape)
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        links, score = np.delete(np.delete(links, gone, 0), gone, 1), score + gains.max()
        yield len(links), score


def counts():
    gaps = {}
    for name, matrix, _ in (("1,000 groups", *groups(100_000, 1000, 10**6, 0.1)), *known()):
        graph = gpuasm.Graph(matrix)
        for objective in (Modularity(), AdaptiveScaleModularity()):
            free = gpuasm.cluster(graph, objective, seed=SEEDS[0], progress=False)
            for count, score in greedy_scores(free):
                if count in (2, 3, 5, 8, 20):
                    found = gpuasm.cluster(graph, objective, n_clusters=count, seed=SEEDS[0], progress=False)
                    gaps[name, objective, count] = score - gpuasm.quality(graph, found, free.objective)
    summarise("`n_clusters` below greedy merging of the free clusters", gaps, 1e-9)


if __name__ == "__main__":
    for part in (planted, restarts, unstructured, efforts, counts):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
