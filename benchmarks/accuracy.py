"""The default call beside modularity, Infomap and the best scale in hindsight: python -m benchmarks.accuracy

It writes results/accuracy.md.
"""

import argparse
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from infomap import Infomap
from scipy.sparse import triu
from sklearn.metrics import adjusted_rand_score

import gpuasm

from .common import RESULTS, table
from .samples import REFERENCE, held_out, known

SEEDS = range(5)
HINDSIGHT = [gpuasm.AdaptiveScaleModularity(resolution=2.0**power) for power in range(-6, 12)]
COLUMNS = ["Default call", "Renumbered", "Modularity", "Infomap", "Hindsight", "Orders agree", "Seeds agree"]
METHOD = f"""# Accuracy on known groups

`python -m benchmarks.accuracy` wrote this page, with gpuasm {gpuasm.__version__}. The first five columns are
the adjusted Rand index with the known groups, leaving out nodes that have none.

- **Default call** and **Modularity** are means of five seeds. The choice of scale is the same for all five.
- **Renumbered** is the default call on five random orders of the nodes.
- **Infomap** is its two-level search, with one trial. **Hindsight** is the best of 18 scales, a factor of 2 apart.
- **Orders agree** is the mean index between the five renumbered results. **Seeds agree** is the same for five seeds
  at the chosen scale.

The rule that chooses the scale was developed on all the graphs of the first table, so those figures flatter it. They
are public data, credited in the `index.tsv` beside them; most of the networks are from V. Ivashkin's collection.
The second table's graphs played no part in developing it.
"""


def ours(graph, *objective, seed=0):
    return gpuasm.cluster(graph, *objective, seed=seed, progress=False).labels


def infomap(matrix):
    edges, search = triu(matrix).tocoo(), Infomap(two_level=True, silent=True)
    search.add_links(zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True))
    modules = search.run().modules()
    return np.array([modules.get(node, -1 - node) for node in range(matrix.shape[0])])


def measure(matrix, groups):
    def accuracy(*clusterings):
        return np.mean([adjusted_rand_score(groups[groups >= 0], labels[groups >= 0]) for labels in clusterings])

    def agreement(clusterings):
        return np.mean([adjusted_rand_score(*pair) for pair in combinations(clusterings, 2)])

    graph = gpuasm.Graph(matrix, loops=True)
    chosen = gpuasm.cluster(graph, progress=False).objective
    orders = [np.random.default_rng(100 + seed).permutation(len(groups)) for seed in SEEDS]
    renumbered = [ours(gpuasm.Graph(matrix[order][:, order], loops=True))[np.argsort(order)] for order in orders]
    return [
        accuracy(*(ours(graph, seed=seed) for seed in SEEDS)),
        accuracy(*renumbered),
        accuracy(*(ours(graph, gpuasm.Modularity(), seed=seed) for seed in SEEDS)),
        accuracy(infomap(matrix)),
        max(accuracy(ours(graph, objective)) for objective in HINDSIGHT),
        agreement(renumbered),
        agreement([ours(graph, chosen, seed=seed) for seed in SEEDS]),
    ]


def section(title, graphs):
    rows, families = {name: measure(matrix, groups) for name, matrix, groups in graphs}, defaultdict(list)
    for name, row in rows.items():
        families[name.split("-")[0]].append(row)
    default, _, modularity, flow, _, orders, seeds = np.transpose(list(rows.values()))
    leads = [sum(peer > default + 0.02) for peer in (modularity, flow)]
    summary = (
        f"Of these {len(rows)}, modularity is over 0.02 better than the default call on {leads[0]}, and Infomap on "
        f"{leads[1]}. Orders agree within 0.05 of seeds on {sum(orders >= seeds - 0.05)}."
    )
    means = {f"**{family}** ({len(members)})": np.mean(members, axis=0) for family, members in families.items()}
    cells = [[name, *(f"{value:.3f}" for value in row)] for name, row in (means | rows).items()]
    return f"\n## {title}\n\n{summary}\n\n{table(['Graph', *COLUMNS], cells)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, default=REFERENCE, help="the folder that holds data/known")
    reference = parser.parse_args().reference
    if not (reference / "data/known").is_dir():
        parser.error(f"{reference} has no data/known")
    page = METHOD + section("Graphs that the rule was developed on", known(reference))
    page += section("Held out: 15 nearest neighbours in UCI's tables, and LFR graphs", held_out())
    (RESULTS / "accuracy.md").write_text(page)
    print(page)


if __name__ == "__main__":
    main()
