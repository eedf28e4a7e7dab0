"""`consensus`: the clustering that many seeds agree on, and how firmly each node belongs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .backends import to_gpu, to_host
from .backends.interface import Array
from .clustering import Clustering
from .efforts import THOROUGH, Plan
from .evolution import optimise
from .graph import Graph
from .objectives import DEFAULT, ConnectedComponents, Objective
from .progress import Report
from .ranking import ranked
from .recombination import better_of
from .remote import beside_the_rows, graph_for
from .runs import Overlaps, agreements, run_all, seed_list
from .search import Search


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Clustering):
    """A clustering voted from several runs."""

    # For each node, the Jaccard overlap of its cluster here with its cluster in a run, averaged over the runs.
    confidence: Array
    runs: list[Clustering]

    def to_frame(self, *arguments: Any, **options: Any) -> Any:
        """The table of a `Clustering`, with the further column `confidence`."""
        return super().to_frame(*arguments, **options).assign(confidence=to_host(self.confidence))


def consensus(
    graph: Any,
    objective: Objective = DEFAULT,
    *,
    seeds: int | Iterable[int] = 10,
    effort: str = "balanced",
    backend: str = "auto",
    threads: int | None = None,
    progress: Report | bool | None = None,
    client: Any = None,
) -> Consensus:
    """Cluster with many seeds, and give each node the cluster that most runs choose for it.

    `seeds` is how many to try, from 0 up, or a list of them. With a Dask `client` the runs are spread over
    its workers. The other options mean what they do in `cluster`.
    """
    seeds, graph = seed_list(seeds), graph_for(graph, backend, client)
    options = {"effort": effort, "backend": backend, "threads": threads}
    runs = run_all(graph, [(objective, seed) for seed in seeds], progress, options, client)
    graph = runs[0].graph  # on the CPU, if the GPU has failed
    votes = [to_host(run.labels) for run in runs]
    # The most typical run names the clusters at first, and the first vote names them for the second.
    labels = votes[int(agreements(runs).sum(axis=1).argmax())]
    for _ in range(2):
        labels = _vote(graph, votes, labels)
    result = _settled(graph, labels.astype(np.int32), votes, runs[0].objective, threads)
    confidence = sum(_jaccard(graph, run, result) for run in runs) / len(runs)
    values = (getattr(result, field.name) for field in fields(result))
    return Consensus(*values, confidence=to_gpu(confidence) if graph.from_gpu else confidence, runs=runs)  # type: ignore[misc]


@beside_the_rows
def _settled(
    graph: Graph, voted: np.ndarray, votes: list[np.ndarray], objective: Objective, threads: int | None
) -> Clustering:
    """The voted clusters, made connected and no worse than the mean run."""
    engine = graph.backend.with_threads(threads)
    search = Search(engine, graph.encoded, objective, 0)
    labels = search.pieces(engine.asarray(voted))
    if graph.n_edges and not isinstance(objective, ConnectedComponents):
        scores = [search.score(engine.asarray(vote)) for vote in votes]
        if search.score(labels) < math.fsum(scores) / len(scores):  # runs that disagree vote clusters to pieces
            best = search.pieces(engine.asarray(votes[int(np.argmax(scores))]))
            labels = optimise(search, Plan((THOROUGH, THOROUGH)), labels, lambda fraction: None)
            labels = better_of(search, labels, best)
    return ranked(graph, engine, objective, labels)


def _vote(graph: Graph, votes: list[np.ndarray], reference: np.ndarray) -> np.ndarray:
    """Each run's clusters vote for the reference clusters that hold most of them."""
    choices = np.stack([Overlaps.of(graph, labels, reference).best_matches()[labels] for labels in votes])
    winners, most = reference, (choices == reference).sum(axis=0)
    for choice in choices:
        count = (choices == choice).sum(axis=0)
        winners, most = np.where(count > most, choice, winners), np.maximum(count, most)
    return winners


def _jaccard(graph: Graph, first: Clustering, second: Clustering) -> Any:
    """For each node, the share of the nodes in either of its clusters that are in both."""
    ones, others = to_host(first.labels).astype(np.int64), to_host(second.labels)
    _, pairs, counts = np.unique(ones * graph.n_nodes + others, return_inverse=True, return_counts=True)
    return counts[pairs] / (to_host(first.sizes)[ones] + to_host(second.sizes)[others] - counts[pairs])
