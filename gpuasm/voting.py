"""`consensus`: the clustering that many seeds agree on, and how firmly each node belongs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .backends import Array, to_host
from .calls import Call, seed_list
from .clustering import Clustering, delivered, seeds_agreement
from .graph.storage import Local
from .objectives import DEFAULT, Objective
from .progress import Progress
from .search.improving import better_of, improve
from .search.leiden import Search
from .search.overlaps import Overlaps, agreements
from .search.solvers import Found, Request, ranked

LEAST_GAIN = 0.001  # of a cycle that mends a poor vote


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Clustering):
    """A clustering voted from several runs."""

    # For each node, the Jaccard overlap of its cluster here with its cluster in a run, averaged over the runs.
    confidence: Array
    runs: list[Clustering]

    def _other_runs(self) -> list[Array]:
        return [run.labels for run in self.runs] if len(self.runs) > 1 else self.runs[0]._other_runs()

    @cached_property
    def stability(self) -> float:
        """The mean adjusted Rand index between its runs."""
        return seeds_agreement(self.runs) if len(self.runs) > 1 else self.runs[0].stability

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
    progress: Progress | bool | None = None,
    client: Any = None,
) -> Consensus:
    """Cluster with many seeds, and give each node the cluster that most runs choose for it.

    `seeds` is how many to try, from 0 up, or a list of them. With a Dask `client` the runs are spread over
    its workers. The other options mean what they do in `cluster`.

    Example:
        >>> voted = gpuasm.consensus("examples/towns.csv", seeds=5)
        >>> voted.n_clusters, float(voted.confidence.min())
        (6, 1.0)
    """
    requests = [Request.of(objective, backend, effort=effort, seed=seed) for seed in seed_list(seeds)]
    call = Call(graph, backend, threads, client)
    scaled = call.scaled(objective)
    runs = call.cluster([replace(request, objective=scaled) for request in requests], progress)
    votes = [to_host(run.labels) for run in runs]
    # The most typical run names the clusters at first, and the first vote names them for the second.
    labels = votes[int(agreements(votes).sum(axis=1).argmax())]
    for _ in range(2):
        labels = _vote(votes, labels)
    job = partial(_settled, labels.astype(np.int32), votes, scaled)
    (found,) = call.graph.run([job], backend, threads, objective=scaled)
    overlaps = (Overlaps.of(vote, to_host(found.labels)) for vote in votes)
    confidence = delivered(call.graph, sum(each.jaccard()[each.pairs] for each in overlaps) / len(runs))
    return Consensus.of(call.graph, scaled, found, asked=objective, confidence=confidence, runs=runs)


def _settled(voted: np.ndarray, votes: list[np.ndarray], objective: Objective, graph: Local) -> Found:
    """The voted clusters, made connected and no worse than the mean run."""
    search = Search(engine := graph.backend, graph.encoded, objective, 0)
    labels = search.pieces(engine.asarray(voted))
    scores = [search.score(engine.asarray(vote)) for vote in votes] if graph.n_edges else []
    if scores and search.score(labels) < math.fsum(scores) / len(scores):  # runs that disagree vote clusters to pieces
        best = search.pieces(engine.asarray(votes[int(np.argmax(scores))]))
        labels = better_of(search, improve(search, labels, LEAST_GAIN), best)
    return ranked(graph, objective, labels)


def _vote(votes: list[np.ndarray], reference: np.ndarray) -> np.ndarray:
    """Each run's clusters vote for the reference clusters that hold most of them."""
    choices = np.stack([Overlaps.of(labels, reference).best_matches()[labels] for labels in votes])
    winners, most = reference, (choices == reference).sum(axis=0)
    for choice in choices:
        count = (choices == choice).sum(axis=0)
        winners, most = np.where(count > most, choice, winners), np.maximum(count, most)
    return winners
