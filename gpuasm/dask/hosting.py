"""Keeps a graph on a cluster for the client: puts it there, hands out jobs, and starts over when a worker is lost."""

from __future__ import annotations

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np

from ..backends import to_host
from ..backends.blocks import Block
from ..backends.blocks.pieces import even_cuts
from ..backends.faults import GpuError
from ..backends.interface import Rows
from ..graph import Graph
from ..graph.storage import Job, as_source
from ..inputs.columns import Columns
from ..inputs.sample import Sample
from ..io.streams import blaming
from ..progress import Progress
from . import WorkerError, WorkerLost, budget, building, jobs
from .building import Summary
from .desk import Desk, Peer
from .tables import Assignment, Table, first_of, list_row_groups, sample_partition, store_partition
from .team import Errand, Team, check_connected, dropping, running_workers

T = TypeVar("T")

ATTEMPTS = 3  # in a row without a finished job. A worker that dies for lack of memory would die every time
SENT_ENTRIES = 2**22  # at a time, when the client cuts its own graph into blocks


def _configured(name: str, least: int) -> int | None:
    value = dask.config.get(f"gpuasm.{name}", None)
    if value is not None and not (isinstance(value, int) and value >= least):
        raise ValueError(f"Dask's setting gpuasm.{name} must be an integer of at least {least}, not {value!r}")
    return value


class HostArrays(NamedTuple):
    """The backend of a graph whose rows are elsewhere: good for arrays by node. `name` is the driver's."""

    name: str
    xp: Any = np
    asarray: Any = to_host


class Remote:
    """The `Storage` of a graph on a cluster. The workers forget it with this object.

    `origin` is what it is built from, and built again from. If it `is_lent`, it travels only as its jobs need it.
    """

    in_blocks = True

    def __init__(self, client: Any, origin: Table | Graph, backend: str, is_lent: bool = False) -> None:
        self.client, self.origin, self.is_lent = client, origin, is_lent
        self.settings = budget.Settings(backend, _configured("block-entries", 1), _configured("whole-entries", 0))
        self.summary: Summary | None = None
        self.nodes: np.ndarray | None = None
        self._team: Team | None = None
        self._n_workers = 0  # in the latest team
        self._has_blocks, self._has_whole = False, set[Peer]()
        self._lock = threading.RLock()
        try:
            facts: Any = origin if is_lent else self._persevere(self._spread, lambda: 0)
        except BaseException:
            self.close()
            raise
        self.n_nodes, self.n_edges, self.volume, self.notes = facts.n_nodes, facts.n_edges, facts.volume, facts.notes
        self.backend = HostArrays(backend if is_lent else facts.backend)

    def whole_rows(self) -> Rows:
        raise MemoryError(
            "this needs the graph's edges in this process, but they lie in row blocks on the Dask cluster. "
            "If they fit here, make the Graph without client="
        )

    def close(self) -> None:
        team, self._team, self._has_blocks, self._has_whole = self._team, None, False, set()
        if team is not None:
            team.close()

    def run(self, all_jobs: Sequence[Job], backend: str, threads: int | None, report: Progress) -> list[Any]:
        prefer_whole = self.is_lent or len(all_jobs) > 1
        outcomes: dict[int, Any] = {}
        reported = 0.0

        def attempt(team: Team) -> None:
            waiting = deque(index for index in range(len(all_jobs)) if index not in outcomes)
            peers = self._copy(team, len(waiting)) if prefer_whole else []
            if not (on_whole := bool(peers)):
                self._spread(team)
                peers = team.peers[:1]
            running: dict[Errand, tuple[int, Peer]] = {}
            with dropping(running):
                while waiting or running:
                    while waiting and peers:
                        index, peer = waiting.popleft(), peers.pop(0)
                        running[team.start("run", [peer], jobs.run, all_jobs[index], on_whole, backend, threads)[0]] = (
                            index,
                            peer,
                        )
                    for errand in team.glance(running, need_everyone=not on_whole):
                        index, peer = running[errand]
                        outcomes[index] = errand.answer()
                        errand.drop()
                        del running[errand]
                        peers.append(peer)
                    advance((len(outcomes) + sum(errand.fraction for errand in running)) / len(all_jobs))

        def advance(fraction: float) -> None:
            nonlocal reported
            if fraction > reported:  # it waits while lost work is done again
                report(reported := fraction)

        self._persevere(attempt, lambda: len(outcomes))
        return [outcomes[index] for index in range(len(all_jobs))]

    def _persevere(self, attempt: Callable[[Team], T], count_finished: Callable[[], int]) -> T:
        losses: list[str] = []
        n_finished = n_before = 0
        with self._lock:
            while True:
                check_connected(self.client)
                try:
                    return attempt(self._team or self._form_team())
                except WorkerLost as error:
                    losses = [*(losses if count_finished() == n_finished else []), str(error)]
                    n_finished, n_before = count_finished(), max(n_before, self._n_workers)
                    self.close()
                    if len(losses) == ATTEMPTS:
                        raise WorkerError(
                            f"gave up after {ATTEMPTS} attempts on the Dask cluster: {'; '.join(losses)}. "
                            "If their logs show that the workers ran out of memory, add workers or give each more"
                        ) from None
                    warnings.warn(f"{error}; starting over on the other workers", RuntimeWarning, stacklevel=2)
                except GpuError as error:
                    if self.settings.backend != "auto":
                        raise
                    self.close()
                    self.settings = self.settings._replace(backend="cpu")
                    error.warn()
                except MemoryError as error:
                    if not losses:
                        raise
                    self.close()
                    # A nanny, or the cluster's manager, may be about to replace the lost worker.
                    if self._n_workers >= n_before or len(running_workers(self.client, n_before)) < n_before:
                        raise WorkerError(f"{losses[-1]}, and without it {error}") from None
                    n_before = 0

    def _form_team(self) -> Team:
        # The scheduler may still list the worker whose death a peer has just noticed. That is no second loss.
        with suppress(WorkerLost):
            return self._seat_team()
        return self._seat_team()

    def _seat_team(self) -> Team:
        team = Team(self.client)
        try:
            team.finish(team.start("seat", team.peers, Desk.seat, team.peers))
        except BaseException:
            team.close()
            raise
        self._team, self._n_workers = team, len(team.peers)
        return team

    def _copy(self, team: Team, most: int) -> list[Peer]:
        """Up to so many workers that hold the whole graph: none if it is too large."""
        if isinstance(self.origin, Graph):
            n_nodes, n_entries = self.origin.n_nodes, len(self.origin.storage.whole_rows().neighbours)
        else:
            n_nodes, _, n_entries, *_ = self._spread(team)
        held = budget.MOST_BYTES_PER_ROW_ENTRY * n_entries // len(team.peers) * self._has_blocks
        peers = [peer for peer in team.peers if budget.fits_whole(peer, self.settings, n_nodes, n_entries, held)][:most]
        if lacking := [peer for peer in peers if peer not in self._has_whole]:
            if isinstance(self.origin, Graph):
                source = as_source(Rows(*map(to_host, self.origin.storage.whole_rows())))
                team.finish(team.start("copy", lacking, jobs.keep_whole, source, self.settings.backend))
            else:
                team.finish(team.start("copy", lacking, jobs.gather_whole, n_nodes, self.settings.backend))
            self._has_whole.update(lacking)
        return peers

    def _spread(self, team: Team) -> Summary:
        if not self._has_blocks:
            try:
                if isinstance(self.origin, Graph):
                    summary, nodes = self._send_blocks(team, self.origin), self.origin.ids
                else:
                    summary, nodes = self._build(team, self.origin)
            except BaseException:
                self.close()  # steps that are still running must not meet those of the next build
                raise
            if self.summary is not None and not (
                summary._replace(backend=self.summary.backend) == self.summary
                and (nodes is self.nodes or np.array_equal(nodes, self.nodes))  # type: ignore[arg-type]
            ):
                self.close()
                raise ValueError("the graph had to be built again, but its table has changed; make a new Graph")
            self.summary, self.nodes, self._has_blocks = summary, nodes, True
        assert self.summary is not None
        return self.summary

    def _on_driver(self, team: Team, function: Callable[..., T], *arguments: Any) -> T:
        return team.finish(team.start("build", team.peers[:1], function, *arguments))[0]

    def _send_blocks(self, team: Team, graph: Graph) -> Summary:
        whole = Block(0, *map(to_host, graph.storage.whole_rows()))
        for peer, span in zip(team.peers, pairwise(even_cuts(whole.offsets, len(team.peers))), strict=True):
            for block in whole.between(*span).cut(SENT_ENTRIES):
                team.finish(team.start("rows", [peer], building.keep_block, block, graph.n_nodes))
        summary = self._on_driver(team, building.assemble, graph.n_nodes, whole.weights.dtype, self.settings)
        return summary._replace(notes=graph.notes)

    def _build(self, team: Team, table: Table) -> tuple[Summary, np.ndarray]:
        is_path = isinstance(table.data, str | os.PathLike)
        with blaming(table.data) if is_path else nullcontext():
            parts, chosen = self._on_driver(team, list_row_groups, table) if is_path else self._store(team, table)
            notes = ("Parquet",) * is_path + (chosen.note,)
            rules = table.symmetrize, table.loops, chosen.if_shared
            return self._on_driver(team, building.build, parts, *rules, notes, self.settings)

    def _store(self, team: Team, table: Table) -> tuple[list[Assignment], Columns]:
        """Compute a DataFrame's partitions onto the workers' disks."""
        frame, names = table.data, list(table.data.columns)

        @cache
        def first_rows() -> list[tuple[str, ...]]:
            """Only if the names leave a doubt, since it computes the first partition once more."""
            heads = (dask.delayed(sample_partition, pure=False)(part) for part in table.data.to_delayed())
            return first_of(
                team.finish([Errand(self.client.compute(head, workers=team.addresses), None)])[0] for head in heads
            )

        chosen = table.choose(Sample(names, len(names), lambda at: [row[at] for row in first_rows()]))
        positions = chosen.positions
        if len(set(names)) == len(names):  # so that Dask need not read the other columns
            used = list(dict.fromkeys(positions))
            frame, positions = frame[[names[at] for at in used]], list(map(used.index, positions))
        desks = {peer.address: peer.desk for peer in team.peers}
        stored = [dask.delayed(store_partition, pure=False)(part, positions, desks) for part in frame.to_delayed()]
        tasks = self.client.compute(stored, workers=team.addresses)
        ranks = {peer.desk: rank for rank, peer in enumerate(team.peers)}
        assignments, first_row = [], 0
        for desk, partition in team.finish([Errand(task, None) for task in tasks]):
            assignments.append(Assignment(partition, ranks[desk], first_row))
            first_row += partition.n_rows
        return assignments, chosen
