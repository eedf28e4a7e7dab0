"""The CUDA backend: CuPy arrays, and the raw kernels of cuda_kernels/. The graph stays on the device."""

import threading
import weakref
from functools import cache
from itertools import accumulate
from operator import lshift
from typing import Any, NamedTuple, Self

import numpy as np

from ...objectives.tracing.formula import Formula
from ..arrays import ArrayBackend
from ..interface import (
    Array,
    Clusters,
    Contraction,
    Level,
    MoveOptions,
    MoveState,
    Partition,
    Phase,
    Rows,
    Schedule,
    to_host,
)
from . import device
from .layout import N_BINS, QUEUE_COUNTS, Kernel, kernel_of
from .source import BLOCK

MOST_BLOCKS = 2048
ONE_BLOCK_THREADS = 2 * BLOCK  # one block needs no barrier across the grid, which is worth a second round
THREADS_PER_BLOCK = BLOCK // 4  # a small level is done sooner when spread thinly
SET_UP, ALL_PHASES = 1, 31
PADDING = 127  # at most, so that each array starts at a multiple of 128 bytes
BY_NODE = ("places", "group_entries", "origins", "clusters", "leaders", "degrees", "volumes", "loops", "sizes")
HUGE_LEVEL = 2**29  # entries; from here on, memory counts for more than the speed of roomy hash tables
# A GPU that drives a display ends a launch after 2 s. There, a launch of moves gets about this many steps of the
# formula, with the fetches for an entry counted as a few more.
LAUNCH_STEPS, STEPS_A_FETCH = 2**29, 8

Named = dict[str, Any]  # by the names of a kernel's fields
Span = tuple[int, int]


class Census(NamedTuple):
    """How a level's rows fall into the degree bins."""

    n_segments: int
    n_rows: int  # without the hubs
    n_threads: int  # to take all rows at once
    bin_starts: list[int]

    @classmethod
    def of(cls, counts: list[int]) -> Self:
        *bins, n_segments = counts
        starts = list(accumulate(bins, initial=0))
        return cls(n_segments, starts[-1], sum(map(lshift, bins, range(N_BINS))) + n_segments * BLOCK, starts)


class CudaBackend(ArrayBackend):
    """Implements `Backend` on the current GPU and stream."""

    name = "cuda"

    def __init__(self) -> None:
        self.device = device.current_device()
        self.xp = self.device.xp
        self._of_thread = threading.local()
        self._grid()  # on a full card this fails now, while "auto" can still choose the CPU
        self._counted: tuple[Any, Any] = lambda: None, None  # the last offsets to have had a census, and that

    def with_threads(self, threads: int | None) -> Self:
        if device.current_device() is not (own := self.device):
            raise ValueError(f"the graph is on GPU {own.number}; use `with cupy.cuda.Device({own.number}):`")
        return self

    def asarray(self, array: Array) -> Array:
        return self.xp.asarray(array)

    def _grid(self) -> Named:
        """The words that a launch's blocks meet at. Launches on two streams may overlap, so each has its own."""
        own, stream = self._of_thread, self.xp.cuda.get_current_stream().ptr
        if getattr(own, "stream", None) != stream:
            words = self.xp.zeros(1 + MOST_BLOCKS, np.int64)
            own.stream, own.grid = stream, {"barrier": words, "block_sums": words[1:]}
        return own.grid

    def _launch(self, kernel: Kernel, n_threads: int, given: Named) -> None:
        n_blocks = 1 if n_threads <= ONE_BLOCK_THREADS else min(MOST_BLOCKS, -(-n_threads // THREADS_PER_BLOCK))
        given |= self._grid()
        self.device.launch(kernel, n_blocks, kernel.pack(self.device.address, given.get("start"), given))

    def _allocate(self, kernel: Kernel, census: Census, lengths: Named, batches: int = 1, iterations: int = 1) -> Named:
        """A row queue and more arrays of these lengths, as places in one allocation called "memory".

        CuPy's pool hands memory on in stream order, so the allocation need only be held until the launch.
        """
        lengths["nodes"], lengths["segments"] = batches * census.n_rows, batches * census.n_segments
        lengths["counts"] = iterations
        given: Named = {"kernel": kernel, "bin_starts": census.bin_starts, "segment_room": census.n_segments}
        n_bytes, item_bytes = 0, kernel.item_bytes
        for name, length in lengths.items():
            given[name], n_bytes = n_bytes, (n_bytes + length * item_bytes[name] + PADDING) & ~PADDING
        given["memory"] = self.xp.empty(n_bytes, np.uint8)
        given["start"] = self.device.address(given["memory"])
        return given

    def _run_on_rows(self, kernel: Kernel, level: Level, given: Named, **lengths: int) -> None:
        given.update(self._allocate(kernel, level.degrees, lengths), level=level)
        self._launch(kernel, max(level.degrees.n_threads, level.n_nodes), given)

    def _bare_level(self, rows: Rows) -> Level:
        """Just the structure of a matrix. Rows are validated and then encoded, and one census serves both."""
        structure = (rows.offsets[:-1], rows.offsets[1:], rows.neighbours, None, None, None, None)
        level = Level(*structure, rows.n_nodes, len(rows.neighbours), None)
        offsets, census = self._counted
        if offsets() is not rows.offsets:
            kernel, counts = kernel_of("validation", "census", 4, rows.weights.itemsize), self.xp.zeros(N_BINS, "i8")
            self._launch(kernel, rows.n_nodes, {"level": level, "census": counts})
            _, census = self._counted = weakref.ref(rows.offsets), Census.of(counts.tolist())
        return level._replace(degrees=census)

    def _degrees(self, rows: Rows) -> Any:
        return self._bare_level(rows).degrees

    def add_findings(self, rows: Rows, findings: Array) -> None:
        kernel = kernel_of("validation", "validate", 4, rows.weights.itemsize)
        self._run_on_rows(kernel, self._bare_level(rows), {"weights": rows.weights, "findings": findings})

    def _round_weights(self, rows: Rows, per_unit: float, level: Level) -> None:
        kernel = kernel_of("validation", "round_weights", level.volumes.itemsize, rows.weights.itemsize)
        out = {"rounded": level.weights, "volumes": level.volumes, "loops": level.loops}
        self._run_on_rows(kernel, level, {"weights": rows.weights, "per_unit": per_unit, **out})

    def totals(self, level: Level, labels: Array, within: bool, size: bool) -> Array:
        totals = self.xp.empty((level.n_nodes, 1 + within + size), level.volumes.dtype)
        given = {"labels": labels, "totals": totals, "has_within": within, "has_size": size}
        self._run_on_rows(kernel_of("totals", "totals", totals.itemsize), level, given)
        return totals

    def _empty_partition(self, n_nodes: int, n_totals: int, dtype: Any) -> Partition:
        return Partition(self.xp.empty(n_nodes, np.int32), self.xp.empty((n_nodes, n_totals), dtype))

    def singletons(self, level: Level, formula: Formula) -> Partition:
        out = self._empty_partition(level.n_nodes, formula.program.n_totals, level.volumes.dtype)
        given = {"level": level, "labels": out.labels, "totals": out.totals, "columns": level.columns}
        self._launch(_moves_kernel("singletons", level, formula), level.n_nodes, given)
        return out

    def best_neighbours(self, level: Level, centre_volume: float, seed: int) -> Array:
        kernel, n = kernel_of("grouping", "best_neighbours", level.volumes.itemsize), level.n_nodes
        given = {"steps": self.xp.empty(n, np.int32), "centre_volume": centre_volume, "seed": seed}
        self._run_on_rows(kernel, level, given, appeals=n, offers=n)
        return given["steps"]

    def find_roots(self, steps: Array) -> Array:
        given = {"steps": steps, "roots": self.xp.empty_like(steps), "n_nodes": len(steps)}
        self._launch(kernel_of("grouping", "find_roots"), len(steps), given)
        return given["roots"]

    def outside_degrees(self, level: Level, labels: Array) -> Array:
        given = {"labels": labels, "degrees": self.xp.empty_like(labels)}
        self._run_on_rows(kernel_of("grouping", "outside_degrees", level.volumes.itemsize), level, given)
        return given["degrees"]

    def move_nodes(self, level: Level, partition: Partition | None, options: MoveOptions) -> Partition:
        n, schedule = level.n_nodes, options.schedule
        # When refining, the kernel fills in the singletons.
        partition = partition or self._empty_partition(n, options.formula.program.n_totals, level.volumes.dtype)
        lengths = {"hub_links": level.degrees.n_segments, "slack": n, "targets": n, "sources": n, "inflow": 2 * n}
        given = self.move_scratch(level, options, lengths)
        given["labels"], given["totals"] = partition
        n_batches = schedule.iterations * schedule.batches
        if self.device.has_timeout and (most := _batches_a_launch(level, options)) < n_batches:
            self._move_in_parts(level, given, schedule, most)
        else:
            self._launch_moves(level, given, ALL_PHASES, (0, schedule.iterations), (0, schedule.batches))
        return partition

    def _move_in_parts(self, level: Level, given: Named, schedule: Schedule, most: int) -> None:
        """The same moves in launches of at most so many batches, with a wait for each that lets the display draw."""
        inflow = given["memory"][given["inflow"] :][: given["totals"].nbytes]
        for iterations in _spans(schedule.iterations, max(1, most // schedule.batches)):
            for batches in _spans(schedule.batches, most):
                done = SET_UP | Phase.SCHEDULE if batches[0] else SET_UP if iterations[0] else 0
                self._launch_moves(level, given, ALL_PHASES & ~done, iterations, batches)
                inflow.fill(0)  # a launch starts with this half, whichever the last one left clear
                # The kernel's own test of patience. If that ended it before its last iteration, the count there is 0.
                last = iterations[1] - 1
                n_first, n_last = (int(_queue_counts(given, iteration)["n_nodes"]) for iteration in (0, last))
                if last and n_last <= (n_first // schedule.patience if schedule.patience else 0):
                    return

    def move_scratch(self, level: Level, options: MoveOptions, lengths: Named | None = None) -> Named:
        """The arguments that last from phase to phase."""
        census, schedule, kernel = level.degrees, options.schedule, _moves_kernel("move_nodes", level, options.formula)
        n_rows = min(census.n_rows, level.n_nodes // schedule.batches + 1) + census.n_segments
        lengths = {**(lengths or {}), "movers": n_rows, "proposals": n_rows, "hub_parts": census.n_segments}
        given = self._allocate(kernel, census, lengths, schedule.batches, schedule.iterations)
        given.update(_schedule_fields(schedule), formula=options.formula, seed=options.seed)
        given["held"], given["bounds"] = options.held, options.bounds
        return given

    def move_step(self, level: Level, state: MoveState, scratch: Any, phase: Phase, iteration: int, batch: int) -> int:
        links = self.xp.empty(level.degrees.n_segments * scratch["kernel"].item_bytes["hub_links"], np.uint8)
        given = {**scratch, **state._asdict(), "hub_links": links}
        phases = phase | SET_UP * (phase is Phase.SCHEDULE and iteration == 0)
        self._launch_moves(level, given, phases, (iteration, iteration + 1), (batch, batch + 1))
        return int(_queue_counts(scratch, iteration)["n_nodes"]) if phase is Phase.SCHEDULE else 0

    def scheduled(self, degrees: Any, scratch: Any, iteration: int, batch: int) -> Array:
        *counts, n_segments = _queue_counts(scratch, iteration)["by_bin"][batch].tolist()
        nodes = scratch["memory"][scratch["nodes"] :].view(np.int32)[batch * degrees.n_rows :]
        segments = scratch["memory"][scratch["segments"] :].view(np.int32)[2 * batch * degrees.n_segments :]
        lists = [nodes[start : start + count] for start, count in zip(degrees.bin_starts, counts, strict=False)]
        return self.xp.unique(self.xp.concatenate([*lists, segments[: 2 * n_segments : 2]]))

    def _launch_moves(self, level: Level, given: Named, phases: int, iterations: Span, batches: Span) -> None:
        given["first_iteration"], given["end_iteration"] = iterations
        given["first_batch"], given["end_batch"] = batches
        given["level"], given["phases"], given["columns"] = level, phases, level.columns
        n_threads = max(level.degrees.n_threads * 5 // 4, level.n_nodes)  # batches are not quite even
        self._launch(given["kernel"], n_threads // given["batches"], given)

    def contract(self, level: Level, groups: Array, partition: Partition, linked: Array = None) -> Contraction:
        xp, n, dtype = self.xp, level.n_nodes, level.volumes.dtype
        kernel, coarse_nodes = kernel_of("contraction", "merge_groups", dtype.itemsize), xp.empty(n, np.int32)
        slots_in_eighths = 12 if level.n_entries < HUGE_LEVEL else 9
        most_slots = min((level.n_entries + n * (linked is not None)) * slots_in_eighths // 8, n * n)
        lengths = dict.fromkeys(BY_NODE, n)
        lengths["table_starts"], lengths["summary"], lengths["pairs"] = n + 1, 1, most_slots // 2 + 1
        given, (letters, mailbox) = self._allocate(kernel, level.degrees, lengths), self.device.mailbox()
        given["level"], given["groups"], given["labels"], given["linked"] = level, groups, partition.labels, linked
        given["coarse_nodes"], given["mailbox"], given["slots_in_eighths"] = coarse_nodes, mailbox, slots_in_eighths
        self._launch(kernel, max(level.degrees.n_threads, n), given)

        self.device.wait()
        n_coarse, n_entries, n_slots, *census = letters[: kernel.item_bytes["summary"] // letters.itemsize].tolist()
        starts, ends = xp.empty(n_coarse, np.int64), xp.empty(n_coarse, np.int64)
        neighbours, weights = xp.empty(n_entries, np.int32), xp.empty(n_entries, dtype)
        volumes, loops, sizes = xp.empty(n_coarse, dtype), xp.empty(n_coarse, dtype), xp.empty(n_coarse, dtype)
        coarse = Level(starts, ends, neighbours, weights, volumes, loops, sizes, n_coarse, n_entries, Census.of(census))
        n_totals = partition.totals.shape[1]
        clusters, origins = self._empty_partition(n_coarse, n_totals, dtype), xp.empty(n_coarse, np.int32)
        given["fine_totals"], given["n_totals"] = partition.totals, n_totals
        given["level"], given["partition"], given["kept_origins"] = coarse, clusters, origins
        self._launch(kernel_of("contraction", "write_level", dtype.itemsize), max(n_slots // 4, n_coarse), given)
        return Contraction(coarse, clusters, coarse_nodes, groups, origins)

    def project(self, coarser: Contraction, partition: Partition) -> Partition:
        n_nodes, n_totals = partition.totals.shape
        out = self._empty_partition(n_nodes, n_totals, partition.totals.dtype)
        given = {"groups": coarser.groups, "coarse_nodes": coarser.coarse_nodes, "origins": coarser.origins}
        given.update(coarse=coarser.partition, fine=partition, projected=out, n_nodes=n_nodes, n_totals=n_totals)
        self._launch(kernel_of("contraction", "project", out.totals.itemsize), n_nodes, given)
        return out

    def components(self, level: Level, labels: Array, whole: bool = True) -> Array:
        choices = (level.volumes.itemsize, 4, None, 0, True) if level.signed else ()
        kernel, pieces = kernel_of("components", "components", *choices), self.xp.empty_like(labels)
        self._run_on_rows(kernel, level, {"labels": labels, "pieces": pieces, "whole": whole}, parents=level.n_nodes)
        return pieces

    def cluster_totals(self, rows: Rows, level: Level, labels: Array) -> Clusters:
        xp, n, kernel = self.xp, level.n_nodes, kernel_of("totals", "cluster_totals", 4, rows.weights.itemsize)
        out = Clusters(*(xp.empty(n, kind) for kind in (np.int32, float, float, np.int64)))
        if not n:
            return out
        letters, mailbox = self.device.mailbox()
        given = {"numbered": out.labels, "within": out.within, "volumes": out.volumes, "sizes": out.sizes}
        given.update(weights=rows.weights, labels=labels, mailbox=mailbox, mailbox_clusters=device.MAILBOX_CLUSTERS)
        self._run_on_rows(kernel, level, given, numbers=n)
        self.device.wait()
        if (n_clusters := int(letters[0])) > device.MAILBOX_CLUSTERS:
            return Clusters(out.labels, *(array[:n_clusters] for array in out[1:]))
        within, volumes, sizes = letters[1 : 1 + 3 * n_clusters].reshape(3, -1).copy()
        return Clusters(out.labels, within.view(float), volumes.view(float), sizes)


def _batches_a_launch(level: Level, options: MoveOptions) -> int:
    """For a GPU with a timeout. It is as if every node stayed active, but never less than one."""
    program = options.formula.program
    work = (level.n_entries + level.n_nodes) * (STEPS_A_FETCH + len(program.steps) + 2 * program.n_columns)
    return max(1, LAUNCH_STEPS * options.schedule.batches // max(1, work))


def _spans(count: int, length: int) -> list[Span]:
    return [(first, min(first + length, count)) for first in range(0, count, length)]


def _queue_counts(scratch: Named, iteration: int) -> Any:
    start = scratch["counts"] + iteration * QUEUE_COUNTS.itemsize
    return to_host(scratch["memory"][start : start + QUEUE_COUNTS.itemsize]).view(QUEUE_COUNTS)[0]


@cache
def _schedule_fields(schedule: Schedule) -> Named:
    return dict(schedule._asdict(), batch_bits=schedule.batches.bit_length() - 1)


def _moves_kernel(name: str, level: Level, formula: Formula) -> Kernel:
    return kernel_of("moves", name, level.volumes.itemsize, 4, formula.program, len(formula.constants))
