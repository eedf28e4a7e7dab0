"""The map equation on directed, bipartite and undirected graphs, beside Infomap: python -m benchmarks.flow

Needs infomap, pandas and the public graphs. It writes results/flow.md.
"""

from statistics import mean

import infomap
import numpy as np
import pandas as pd
import scipy.sparse as sp

import gpuasm
from gpuasm import Graph, MapEquation

from .common import RESULTS, table
from .samples import REFERENCE

DATA = REFERENCE / "data"
SEEDS = range(1, 6)


def graphs():
    """Each is read from an edge list."""
    arcs = {
        "taxi_flows": DATA / "kinds/taxi_flows.csv.gz",
        "CollegeMsg": pd.read_csv(DATA / "kinds/CollegeMsg.txt.gz", sep=" ").iloc[:, :2],
        "bitcoin_otc, without signs": pd.read_csv(DATA / "kinds/bitcoin_otc.csv.gz").iloc[:, :2],
        "wiki-Vote": DATA / "formats/wiki-Vote.txt.gz",
        "email-Eu-core": DATA / "labelled/email-Eu-core.txt",
        "cora_full": DATA / "labelled/cora_full.edges.gz",
    }
    for name, data in arcs.items():
        yield name, (graph := Graph(data, directed=True))
        yield name, Graph(graph, directed=False)
    yield "moreno_crime", gpuasm.read(DATA / "kinds/out.moreno_crime_crime.gz", bipartite=True)
    yield "taxi_flows", Graph(arcs["taxi_flows"], bipartite=True)
    yield "primary_slices, added up", Graph(pd.read_csv(DATA / "kinds/primary_slices.csv.gz").iloc[:, 1:])


def by_infomap(graph, seed):
    """Its code length, and how far ours for the same labels is from that."""
    links = (
        graph.layers.matrices[0] if graph.kinds else (sp.triu(graph.matrix) + sp.triu(graph.matrix, 1)) / 2
    ).tocoo()
    peer = infomap.Infomap(f"--two-level --silent --seed {seed}" + " --directed" * ("directed" in graph.kinds))
    if graph.sides is not None:
        peer.bipartite_start_id = int(links.col.min())
    peer.add_links(np.transpose([*links.coords, links.data]))
    found = peer.run()
    labels = [modules[node] for modules in [found.modules()] for node in range(graph.n_nodes)]
    return found.codelength, abs(found.codelength + gpuasm.quality(graph, labels, MapEquation()))


def main():
    rows, gaps, errors = [], [], []
    for name, graph in graphs():
        theirs, differences = zip(*(by_infomap(graph, seed) for seed in SEEDS), strict=True)
        ours = [-gpuasm.cluster(graph, MapEquation(), seed=seed, progress=False).quality for seed in SEEDS]
        gaps.append([mean(ours) / mean(theirs) - 1, max(ours) / mean(theirs) - 1])
        errors += differences
        bits = f"{mean(ours):.4f}", f"{mean(theirs):.4f}"
        rows.append([name, *(graph.kinds or ["undirected"]), *bits, *(f"{gap:+.2%}" for gap in gaps[-1])])
    rows.append(["All", "", "", "", f"{np.mean(gaps, axis=0)[0]:+.2%}", f"{np.max(gaps):+.2%}"])
    rows.append(["Target", "", "", "", "0", "+1%"])
    page = (
        f"# The map equation beside Infomap\n\n`python -m benchmarks.flow`, with Infomap {infomap.__version__}. "
        f"Code lengths in bits, as the mean of {len(SEEDS)} seeds. Lower is better.\n"
        f"For the same labels, the two differ by at most {max(errors):.0e} bits.\n\n"
    ) + table(["Graph", "Read as", "gpuasm", "Infomap", "Difference", "Worst seed"], rows)
    (RESULTS / "flow.md").write_text(page, "utf-8")
    print(page)


if __name__ == "__main__":
    main()
