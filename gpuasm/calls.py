"""The door of every public call: it opens the graph, and decides once where the call's jobs run."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from . import dask
from .clustering import Clustering
from .graph import as_graph
from .graph.flow import under
from .graph.storage import Job
from .objectives import Objective
from .objectives.information import MapEquation
from .progress import Progress, reporting, share_of
from .search.solvers import Found, Request, scaled, whole_number


class Call:
    """With a client, `backend` and `threads` are each worker's."""

    def __init__(self, data: Any, backend: str, threads: int | None = None, client: Any = None) -> None:
        if threads is not None and whole_number("threads", threads) < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self.backend, self.threads, self.client = backend, threads, dask.client_for(data, client)
        self.graph = as_graph(data, backend) if self.client is None else dask.graph_for(data, backend, self.client)

    def run(self, jobs: Sequence[Job], progress: Progress | bool | None = False, objective: Any = None) -> list[Any]:
        graph, jobs = under(objective, self.graph, jobs)
        with dask.lent(graph, self.backend, self.client) as graph:
            return graph.run(jobs, self.backend, self.threads, progress)

    def cluster(self, requests: Sequence[Request], progress: Progress | bool | None = False) -> list[Clustering]:
        """The requests are independent, so they may run in any order or place."""
        found: list[Found] = []
        with reporting(progress) as report:
            for _, (*some,) in groupby(requests, lambda request: isinstance(request.objective, MapEquation)):
                part = share_of(report, len(found) / len(requests), (len(found) + len(some)) / len(requests))
                found += self.run(some, part, some[0].objective)
        return list(map(self.result, requests, found))

    def result(self, request: Request, found: Found) -> Clustering:
        return Clustering.of(self.graph, request.objective, found, asked=request.objective, recipe=request.recipe())

    def scaled(self, objective: Objective, n_clusters: int | None = None) -> Objective:
        """With its scale filled in, so that many runs need not each choose it."""
        if objective.is_auto:
            return self.run([partial(scaled, objective, n_clusters)])[0]
        return objective.resolved(self.graph.volume)


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """The seeds that a count or a list stands for."""
    if not isinstance(seeds, int | np.integer | Iterable):
        raise TypeError(f"seeds must be a count or a list of integers, not {seeds!r}")
    listed = list(seeds if isinstance(seeds, Iterable) else range(seeds))
    if not listed:
        raise ValueError(f"seeds must be at least 1, or a list that is not empty, not {seeds!r}")
    return listed
