"""Keeps a graph on a cluster for the client: puts it there, hands out jobs, and starts over when a worker is lost."""

import math
import pickle
import threading
import warnings
from collections.abc import Callable, Sequence, Sized
from contextlib import nullcontext, suppress
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, TypeVar

import dask
import numpy as np

from ..backends import Rows, to_host
from ..backends.blocks import Block
from ..backends.blocks.pieces import even_cuts
from ..backends.faults import GpuError
from ..graph import Graph
from ..graph.kinds import PLAIN
from ..graph.storage import Job
from ..io.streams import blaming
from ..progress import Progress
from . import budget, building, jobs, loading
from .budget import Peer
from .errors import WorkerError, WorkerLost
from .group import Task, WorkerGroup, check_connected, dropping, running_workers
from .messages import dumps
from .tables import EdgeTable, store_partitions
from .worker import WorkerState

T = TypeVar("T")

ATTEMPTS = 3  # in a row without a finished job. A worker that dies for lack of memory would die every time
FEW_ENTRIES = 2**23  # up to here, one worker is done before thousands of steps could travel between several
TASK_EDGES = 2**19  # jobs on a smaller graph travel together, since a task has a cost of its own
SENT_ENTRIES = 2**22  # at a time, when the client cuts its own graph into blocks


def _configured(name: str, least: int) -> int | None:
    value = dask.config.get(f"gpuasm.{name}", None)
    if value is not None and not (isinstance(value, int) and value >= least):
        raise ValueError(f"Dask's setting gpuasm.{name} must be an integer of at least {least}, not {value!r}")
    return value


class Remote:
    """The `Storage` of a graph on a cluster. The workers forget it with this object.

    `origin` is what it is built from, and built again from. If it `is_lent`, it travels only as its jobs need it.
    """

    in_blocks = True

    def __init__(self, client: Any, origin: EdgeTable | Graph, backend: str, is_lent: bool = False) -> None:
        self.client, self.origin, self.is_lent = client, origin, is_lent
        self.kind = origin.kind if isinstance(origin, Graph) else PLAIN
        sizes = _configured("block-entries", 1), _configured("whole-entries", 0)
        self.settings = budget.Settings(backend, *sizes, self.kind.n_columns)
        self.summary: building.Summary | None = None  # of a table, once it is built
        self.group: WorkerGroup | None = None
        self._n_workers = 0  # in the latest group
        self._lock = threading.RLock()
        # Here it serves only for arrays by node. Its name becomes the driver's.
        self.backend = SimpleNamespace(name=backend, xp=np, asarray=to_host)
        if not is_lent:
            self._retrying(lambda group: self._place(group, 1))
        facts: Any = self.summary or origin
        self.n_nodes, self.n_edges, self.volume = facts.n_nodes, facts.n_edges, facts.volume

    def whole_rows(self) -> Rows:
        if isinstance(self.origin, Graph):
            return self.origin.storage.whole_rows().on_host()
        raise MemoryError(
            "this needs the graph's edges in this process, but they lie in row blocks on the Dask cluster. "
            "If they fit here, make the Graph without client="
        )

    def close(self) -> None:
        group, self.group = self.group, None
        if group is not None:
            group.close()

    def run(self, all_jobs: Sequence[Job], backend: str, threads: int | None, report: Progress) -> list[Any]:
        outcomes: dict[int, Any] = {}
        reported = 0.0

        def attempt(group: WorkerGroup) -> None:
            nonlocal reported
            waiting = [index for index in range(len(all_jobs)) if index not in outcomes]
            idle, on_whole = self._place(group, len(waiting) or 1, len(all_jobs) > 1)
            size = max(1, min(TASK_EDGES // (self.n_edges + 1), math.ceil(len(waiting) / len(idle))))
            running: dict[Task, tuple[list[int], Peer]] = {}
            with dropping(running):
                while waiting or running:
                    while waiting and idle:
                        some, waiting, peer = waiting[:size], waiting[size:], idle.pop(0)
                        cores = threads or (peer.cores if on_whole else None)  # a communicator knows each worker's
                        message = dumps([all_jobs[index] for index in some]), on_whole, backend, cores
                        running[group.start("run", [peer], jobs.run, *message)[0]] = some, peer
                    for task in group.poll(running, need_everyone=not on_whole):
                        outcomes.update(zip(running[task][0], pickle.loads(task.result()), strict=True))
                        task.drop()
                        idle.append(running.pop(task)[1])
                    begun = sum(task.fraction * len(some) for task, (some, _) in running.items())
                    fraction = (len(outcomes) + begun) / len(all_jobs)
                    if fraction > reported:  # it waits while lost work is done again
                        report(reported := fraction)

        self._retrying(attempt, outcomes)
        return [outcomes[index] for index in range(len(all_jobs))]

    def _retrying(self, attempt: Callable[[WorkerGroup], T], finished: Sized = ()) -> T:
        losses: list[str] = []
        n_finished = n_before = 0
        with self._lock:
            while True:
                check_connected(self.client)
                try:
                    return attempt(self.group or self._form_group())
                except WorkerLost as error:
                    losses = [*(losses if len(finished) == n_finished else []), str(error)]
                    n_finished, n_before = len(finished), max(n_before, self._n_workers)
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

    def _form_group(self) -> WorkerGroup:
        # The scheduler may still list the worker whose death a peer has just noticed. That is no second loss.
        with suppress(WorkerLost):
            self.group = WorkerGroup(self.client)
        self.group = self.group or WorkerGroup(self.client)
        self._n_workers = len(self.group.peers)
        return self.group

    def _place(self, group: WorkerGroup, most: int, side_by_side: bool = False) -> tuple[list[Peer], bool]:
        """Up to so many workers that can take a job, and whether that is on their own copies of the whole graph."""
        rows = self.whole_rows() if isinstance(self.origin, Graph) else None
        if rows is None:
            self._spread(group)
        facts: Any = self.summary or self.origin
        n_nodes, n_entries = facts.n_nodes, facts.n_entries if rows is None else len(rows.neighbours)
        held = budget.MOST_BYTES_PER_ROW_ENTRY * n_entries // len(group.peers) * group.has_blocks
        peers = [peer for peer in group.peers if budget.fits_whole(peer, self.settings, n_nodes, n_entries, held)]
        if not (peers and (side_by_side or self.is_lent or n_entries <= FEW_ENTRIES)):
            self._spread(group)
            return group.peers[:1], False
        if lacking := [peer for peer in peers[:most] if peer not in group.has_whole]:
            arguments = rows, n_nodes, self.settings.backend, self.kind
            self.backend.name = group.call("copy", lacking, jobs.keep_whole, *arguments)[0]
            group.has_whole.update(lacking)
        return peers[:most], True

    def _spread(self, group: WorkerGroup) -> None:
        if group.has_blocks:
            return
        try:
            group.call("join", group.peers, WorkerState.join, group.peers)
            group.call("connect", group.peers, WorkerState.connect)
            origin = self.origin
            self.backend.name = self._send(group, origin) if isinstance(origin, Graph) else self._build(group, origin)
        except BaseException:
            self.close()  # steps that are still running must not meet those of the next build
            raise
        group.has_blocks = True

    def _send(self, group: WorkerGroup, graph: Graph) -> str:
        whole = Block(0, *self.whole_rows())
        for peer, span in zip(group.peers, pairwise(even_cuts(whole.offsets, len(group.peers))), strict=True):
            for block in whole.between(*span).cut(SENT_ENTRIES):
                group.call("rows", [peer], loading.keep_block, block, graph.n_nodes)
        return group.call("build", group.peers[:1], building.assemble, graph.n_nodes, self.settings, self.kind)[0]

    def _build(self, group: WorkerGroup, table: EdgeTable) -> str:
        stored = None if isinstance(table.data, str) else store_partitions(table, group)
        with nullcontext() if stored else blaming(table.data):
            arguments = table._replace(data=None) if stored else table, stored, self.settings
            ((summary, backend),) = group.call("build", group.peers[:1], building.build, *arguments)
        if self.summary and not (summary == self.summary and np.array_equal(summary.ids, self.summary.ids)):
            raise ValueError("the graph had to be built again, but its table has changed; make a new Graph")
        self.summary = summary
        return backend
