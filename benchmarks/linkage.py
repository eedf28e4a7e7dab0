"""python -m benchmarks.linkage [--save]

Links records with `apart` and no other option, beside greedy linking by the strongest edges.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import gpuasm

from .common import RESULTS, table

MATCHING = Path(__file__).parents[2] / "shared/data/matching"
PAGE = """# Linking records

`python -m benchmarks.linkage --save`, gpuasm {version}. F1 is over pairs of records. Greedy takes the edges from the
strongest down, and skips each that would put a source twice in a cluster. The data are made up, except Abt-Buy
(Köpcke, Thor and Rahm 2010). Times are on one thread, and a run is the default call without `apart`.

{table}"""


def _shuffled(random, ones, others, weights, sources, entities):
    places, count = random.permutation(len(sources)), len(sources)
    matrix, order = sp.coo_array((weights, (places[ones], places[others])), (count, count)), np.argsort(places)
    return (matrix + matrix.T).tocsr(), sources[order], entities[order]


def random_errors(n_entities, n_sources, seed, presence=0.75, recall=0.8):
    """Most true pairs, and two random ones a record that score a little lower. Also the sources and the entities."""
    random = np.random.default_rng(seed)
    entities, sources = np.nonzero(random.random((n_entities, n_sources)) < presence)
    count = len(entities)
    true = np.hstack([(np.arange(count - gap), np.arange(gap, count)) for gap in range(1, n_sources)])
    true = true[:, (entities[true[0]] == entities[true[1]]) & (random.random(true.shape[1]) < recall)]
    false = np.unique(np.sort(random.integers(0, count, (2, 2 * count)), axis=0), axis=1)
    false = false[:, (sources[false[0]] != sources[false[1]]) & (entities[false[0]] != entities[false[1]])]
    weights = np.append(random.beta(8, 2, true.shape[1]), random.beta(4, 4, false.shape[1]))
    return _shuffled(random, *np.hstack([true, false]), weights, sources, entities)


def look_alikes(n_entities, n_sources, seed, presence=0.6, recall=1.0):
    """Noisy vectors of entities that come in families of five, linked to their eight nearest by cosine."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(n_entities // 5, 32)).repeat(5, 0) + 0.7 * random.normal(size=(n_entities, 32))
    entities, sources = np.nonzero(random.random((n_entities, n_sources)) < presence)
    points = centres[entities] + random.normal(size=(len(entities), 32)) * random.uniform(0.3, 0.8, (len(entities), 1))
    points /= np.linalg.norm(points, axis=1)[:, None]
    cosines = points @ points.T * (sources[:, None] != sources)
    is_near = (cosines >= np.partition(cosines, -8)[:, [-8]]) & (cosines > 0.5)
    ones, others = np.nonzero(np.triu(is_near | is_near.T))
    ones, others = np.compress(random.random(len(ones)) < recall, [ones, others], axis=1)
    return _shuffled(random, ones, others, cosines[ones, others], sources, entities)


def abt_buy():
    pairs, records = (pd.read_csv(MATCHING / f"abtbuy_{name}.csv.gz") for name in ("pairs", "records"))
    matrix = sp.coo_array((pairs["similarity"], (pairs["left"], pairs["right"])), (len(records),) * 2)
    return (matrix + matrix.T).tocsr(), records["source"].to_numpy(), records["entity"].to_numpy()


def greedy(matrix, sources):
    edges, labels = sp.triu(matrix).tocoo(), list(range(len(sources)))
    members = [{source: node} for node, source in enumerate(sources.tolist())]
    for one, other in np.transpose(edges.coords)[np.argsort(-edges.data)].tolist():
        kept, joining = members[labels[one]], members[labels[other]]
        if kept.keys().isdisjoint(joining):
            kept.update(joining)
            for node in joining.values():
                labels[node] = labels[one]
    return np.array(labels)


def pair_f1(labels, entities):
    def n_pairs(keys):
        counts = np.unique(keys, return_counts=True)[1]
        return (counts * (counts - 1)).sum()

    return (
        2 * n_pairs(labels.astype(np.int64) * (entities.max() + 1) + entities) / (n_pairs(labels) + n_pairs(entities))
    )


def cases():
    if MATCHING.exists():
        yield "Abt-Buy", abt_buy()
    for count in (3, 5, 10):
        yield f"Random errors, {count} sources", random_errors(4000, count, 100 + count)
        yield f"Look-alikes, {count} sources", look_alikes(800, count, 100 + count)
    yield "Random errors, 6 sources, half the true pairs", random_errors(4000, 6, 100, recall=0.5)
    yield "Look-alikes, 6 sources, 80% of the pairs", look_alikes(800, 6, 100, recall=0.8)
    yield "Random errors, 2 sources, large", random_errors(400_000, 2, 100)
    yield "Random errors, 5 sources, large", random_errors(80_000, 5, 100)


def timed(call):
    seconds = []
    for _ in range(3):
        start, result = time.process_time(), call()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--save", action="store_true")
    is_saved, rows = parser.parse_args().save, []
    for name, (matrix, sources, entities) in cases():
        run = partial(gpuasm.cluster, graph := gpuasm.Graph(matrix, "cpu"), threads=1, progress=False)
        (without, _), (seconds, result) = timed(run), timed(partial(run, apart=sources))
        scores = (f"{pair_f1(labels, entities):.3f}" for labels in (result.labels, greedy(matrix, sources)))
        rows.append([name, f"{graph.n_edges:,}", *scores, f"{1000 * seconds:,.0f}", f"{seconds / without:.2f}"])
    print(text := table(["Data", "Edges", "F1", "Greedy's F1", "Milliseconds", "Runs"], rows))
    if is_saved:
        (RESULTS / "linkage.md").write_text(PAGE.format(version=gpuasm.__version__, table=text))


if __name__ == "__main__":
    main()
