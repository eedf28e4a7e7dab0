"""The CUDA backend: CuPy arrays, and the raw kernels of cuda_kernels/. The graph stays on the device."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...objectives.tracing.formula import Formula
from ..arrays import ArrayBackend
from ..interface import Array, Clusters, Contraction, Level, MoveOptions, MoveState, Partition, Phase, Rows, Schedule
from . import device, layout
from .layout import MAILBOX_CLUSTERS, N_BINS, Census
from .source import BLOCK, Variant

MOST_BLOCKS = 2048
ONE_BLOCK_THREADS = 2 * BLOCK  # one block needs no barrier across the grid, which is worth a second round
THREADS_PER_BLOCK = BLOCK // 4  # a small level is done sooner when spread thinly
SET_UP, ALL_PHASES = 1, 31
SUMMARY_WORDS = 3 + N_BINS
HUGE_LEVEL = 2**29  # entries; from here on, memory counts for more than the speed of roomy hash tables


class CudaBackend(ArrayBackend):
    """Implements `Backend` on the current GPU and stream. An instance serves one call at a time."""

    name = "cuda"

    def __init__(self) -> None:
        self.device = device.current_device()
        self.xp = self.device.xp
        self._grid = self.xp.zeros(1 + MOST_BLOCKS, np.int64)  # the barrier, and a sum for each block
        start = self.device.address(self._grid)
        self._grid_fields = (start, start + 8)

    def with_threads(self, threads: int | None) -> CudaBackend:
        backend = CudaBackend()
        if backend.device is not self.device:
            raise ValueError(
                f"the graph is on GPU {self.device.number}; use `with cupy.cuda.Device({self.device.number}):`"
            )
        return backend

    def asarray(self, array: Array) -> Array:
        return self.xp.asarray(array)

    def _launch(
        self, variant: Variant, name: str, n_threads: int, fields: Sequence[int], reals: Sequence[float] = ()
    ) -> None:
        n_blocks = 1 if n_threads <= ONE_BLOCK_THREADS else min(MOST_BLOCKS, -(-n_threads // THREADS_PER_BLOCK))
        arguments = struct.pack(f"{2 + len(fields)}q{len(reals)}d", *self._grid_fields, *fields, *reals)
        self.device.launch(variant, name, n_blocks, arguments)

    def _addresses(self, *arrays: Array) -> list[int]:
        return list(map(self.device.address, arrays))

    def _optional(self, array: Array) -> int:
        return 0 if array is None else self.device.address(array)

    def _level_fields(self, level: Level) -> list[int]:
        fields = [*map(self.device.address, level[:7]), level.n_nodes]
        if not level.weights.size:
            fields[3] = 0
        return fields

    def _allocate(self, sizes: list[int]) -> tuple[Array, list[int]]:
        """One allocation, and the addresses in it of arrays of so many bytes.

        CuPy's pool hands memory on in stream order, so the allocation need only be held until the launch.
        """
        *offsets, n_bytes = layout.offsets(sizes)
        memory = self.xp.empty(n_bytes, np.uint8)
        start = self.device.address(memory)
        return memory, [start + offset for offset in offsets]

    def _head(self, level: Level, addresses: list[int]) -> list[int]:
        """The fields of a level and of its row queue, whose arrays are the first three, and then the other arrays."""
        return [*self._level_fields(level), *addresses[:3], *level.degrees.queue_fields, *addresses[3:]]

    def _run_on_rows(
        self, variant: Variant, name: str, level: Level, fields: list[int], reals: Sequence[float] = ()
    ) -> None:
        _memory, queue = self._allocate(level.degrees.queue_bytes())
        self._launch(
            variant, name, max(level.degrees.n_threads, level.n_nodes), self._head(level, queue) + fields, reals
        )

    def _bare_level(self, rows: Rows) -> Level:
        """Just the structure of a matrix."""
        nothing, census = self.xp.empty(0, np.int32), self.xp.zeros(N_BINS, np.int64)
        arrays = (rows.offsets[:-1], rows.offsets[1:], rows.neighbours, nothing, nothing, nothing, nothing)
        level = Level(*arrays, rows.n_nodes, len(rows.neighbours), None)
        variant = Variant("validation", 4, rows.weights.itemsize)
        self._launch(variant, "census", rows.n_nodes, self._level_fields(level) + self._addresses(census))
        return level._replace(degrees=Census.of(census.tolist()))

    def _degrees(self, rows: Rows) -> Any:
        return self._bare_level(rows).degrees

    def add_findings(self, rows: Rows, findings: Array) -> None:
        variant = Variant("validation", 4, rows.weights.itemsize)
        self._run_on_rows(variant, "validate", self._bare_level(rows), self._addresses(rows.weights, findings))

    def _round_weights(self, rows: Rows, per_unit: float, level: Level) -> None:
        variant = Variant("validation", level.volumes.itemsize, rows.weights.itemsize)
        fields = self._addresses(rows.weights, level.weights, level.volumes, level.loops)
        self._run_on_rows(variant, "round_weights", level, fields, [per_unit])

    def totals(self, level: Level, labels: Array, within: bool, size: bool) -> Array:
        totals = self.xp.empty((level.n_nodes, 1 + within + size), level.volumes.dtype)
        fields = [*self._addresses(labels, totals), within, size]
        self._run_on_rows(Variant("totals", totals.itemsize), "totals", level, fields)
        return totals

    def _empty_partition(self, level: Level, formula: Formula) -> Partition:
        totals = self.xp.empty((level.n_nodes, formula.program.n_totals), level.volumes.dtype)
        return Partition(self.xp.empty(level.n_nodes, np.int32), totals)

    def singletons(self, level: Level, formula: Formula) -> Partition:
        partition = self._empty_partition(level, formula)
        fields = self._level_fields(level) + self._addresses(*partition)
        self._launch(_moves_variant(level, formula), "singletons", level.n_nodes, fields)
        return partition

    def refine(self, level: Level, bounds: Array, formula: Formula, schedule: Schedule, seed: int) -> Array:
        groups = self._empty_partition(level, formula)  # the kernel fills in the singletons
        self._move(level, groups, MoveOptions(formula, schedule, seed, None, bounds))
        return groups.labels

    def _move(self, level: Level, partition: Partition, options: MoveOptions) -> None:
        n, width, schedule = level.n_nodes, level.volumes.itemsize, options.schedule
        hub_links = level.degrees.n_segments * layout.sorted_segment_bytes(width)
        state = [n * width, 4 * n, 4 * n, 2 * partition.totals.nbytes]  # slack, targets, sources and inflows
        _memory, arrays = self._allocate([*_move_scratch_bytes(level, options), hub_links, *state])
        steps = (ALL_PHASES, 0, schedule.iterations, 0, schedule.batches)
        self._launch_moves(level, arrays + self._addresses(*partition), options, steps)

    def move_scratch(self, level: Level, options: MoveOptions) -> Any:
        return self._allocate(_move_scratch_bytes(level, options))

    def move_step(
        self,
        level: Level,
        state: MoveState,
        scratch: Any,
        options: MoveOptions,
        phase: Phase,
        iteration: int,
        batch: int,
    ) -> int:
        arrays = scratch[1]
        _links, links = self._allocate([level.degrees.n_segments * layout.sorted_segment_bytes(state.slack.itemsize)])
        phases = phase | SET_UP * (phase is Phase.SCHEDULE and iteration == 0)
        steps = (phases, iteration, iteration + 1, batch, batch + 1)
        self._launch_moves(level, arrays + links + self._addresses(*state), options, steps)
        return int(self._queue_counts(scratch, iteration)[-8:].view(np.int64)[0]) if phase is Phase.SCHEDULE else 0

    def _queue_counts(self, scratch: Any, iteration: int) -> Array:
        memory, arrays = scratch
        start = arrays[2] - arrays[0] + iteration * layout.QUEUE_COUNTS_BYTES
        return memory[start : start + layout.QUEUE_COUNTS_BYTES]

    def scheduled(self, degrees: Any, scratch: Any, iteration: int, batch: int) -> Array:
        (memory, arrays), census = scratch, degrees
        counts = self._queue_counts(scratch, iteration).view(np.int32)[batch * N_BINS : (batch + 1) * N_BINS].tolist()
        nodes = memory[: arrays[1] - arrays[0]].view(np.int32)[batch * census.n_rows :]
        segments = memory[arrays[1] - arrays[0] : arrays[2] - arrays[0]].view(np.int32)[2 * batch * census.n_segments :]
        lists = [nodes[start : start + count] for start, count in zip(census.queue_fields, counts[:-1], strict=False)]
        return self.xp.unique(self.xp.concatenate([*lists, segments[: 2 * counts[-1] : 2]]))

    def _launch_moves(self, level: Level, arrays: list[int], options: MoveOptions, steps: tuple[int, ...]) -> None:
        formula, (iterations, batches, full_iterations, patience, prune_weak_links, crowded), seed, held, bounds = (
            options
        )
        fields = self._head(level, arrays)
        fields += (self._optional(bounds), self._optional(held), iterations, batches.bit_length() - 1, full_iterations)
        fields += (patience, prune_weak_links, crowded, seed, *steps)
        n_threads = max(level.degrees.n_threads * 5 // 4, level.n_nodes) // batches  # batches are not quite even
        self._launch(_moves_variant(level, formula), "move_nodes", n_threads, fields, formula.constants)

    def contract(self, level: Level, groups: Array, partition: Partition, linked: Array = None) -> Contraction:
        xp, n, dtype, width = self.xp, level.n_nodes, level.volumes.dtype, level.volumes.itemsize
        variant, coarse_nodes = Variant("contraction", width), xp.empty(n, np.int32)
        slots_in_eighths = 12 if level.n_entries < HUGE_LEVEL else 9
        most_slots = min((level.n_entries + n * (linked is not None)) * slots_in_eighths // 8, n * n)
        # places, group entries and table starts; then the arrays of struct Merged
        sizes = [4 * n, 8 * n, 8 * n + 8, 8 * SUMMARY_WORDS, *[4 * n] * 4, *[n * width] * 3]
        _memory, arrays = self._allocate([*level.degrees.queue_bytes(), *sizes, layout.table_bytes(most_slots, width)])
        merged, (letters, mailbox) = arrays[6:], self.device.mailbox()
        fields = self._head(level, arrays) + self._addresses(groups, partition.labels, coarse_nodes)
        self._launch(
            variant,
            "merge_groups",
            max(level.degrees.n_threads, n),
            [*fields, self._optional(linked), mailbox, slots_in_eighths],
        )

        self.device.wait()
        n_coarse, n_entries, n_slots, *census = letters[:SUMMARY_WORDS].tolist()
        coarse = Level(
            xp.empty(n_coarse, np.int64),
            xp.empty(n_coarse, np.int64),
            xp.empty(n_entries, np.int32),
            xp.empty(n_entries, dtype),
            xp.empty(n_coarse, dtype),
            xp.empty(n_coarse, dtype),
            xp.empty(n_coarse, dtype),
            n_coarse,
            n_entries,
            Census.of(census),
        )
        n_totals = partition.totals.shape[1]
        clusters = Partition(xp.empty(n_coarse, np.int32), xp.empty((n_coarse, n_totals), dtype))
        origins = xp.empty(n_coarse, np.int32)
        fields = [*merged, self.device.address(partition.totals), n_totals]
        fields += self._addresses(*coarse[:7], *clusters, origins)
        self._launch(variant, "write_level", max(n_slots // 4, n_coarse), fields)
        return Contraction(coarse, clusters, coarse_nodes, groups, origins)

    def project(self, coarser: Contraction, partition: Partition) -> Partition:
        out = Partition(*(self.xp.empty(array.shape, array.dtype) for array in partition))
        arrays = (coarser.groups, coarser.coarse_nodes, coarser.origins, *coarser.partition, *partition, *out)
        fields = [*self._addresses(*arrays), *out.totals.shape]
        self._launch(Variant("contraction", out.totals.itemsize), "project", len(out.labels), fields)
        return out

    def components(self, level: Level, labels: Array, whole: bool = True) -> Array:
        parents, pieces = self.xp.empty_like(labels), self.xp.empty_like(labels)
        self._run_on_rows(
            Variant("components"), "components", level, [*self._addresses(labels, parents, pieces), whole]
        )
        return pieces

    def cluster_totals(self, rows: Rows, level: Level, labels: Array) -> Clusters:
        xp, n = self.xp, level.n_nodes
        numbers, out = (
            xp.empty(n, np.int32),
            Clusters(*(xp.empty(n, kind) for kind in (np.int32, float, float, np.int64))),
        )
        if not n:
            return out
        letters, mailbox = self.device.mailbox()
        fields = [*self._addresses(rows.weights, labels, numbers, *out), mailbox, MAILBOX_CLUSTERS]
        self._run_on_rows(Variant("totals", 4, rows.weights.itemsize), "cluster_totals", level, fields)
        self.device.wait()
        if (n_clusters := int(letters[0])) > MAILBOX_CLUSTERS:
            return Clusters(out.labels, *(array[:n_clusters] for array in out[1:]))
        within, volumes, sizes = letters[1 : 1 + 3 * n_clusters].reshape(3, -1).copy()
        return Clusters(out.labels, within.view(float), volumes.view(float), sizes)


def _moves_variant(level: Level, formula: Formula) -> Variant:
    return Variant("moves", level.volumes.itemsize, 4, formula.program, len(formula.constants))


def _move_scratch_bytes(level: Level, options: MoveOptions) -> list[int]:
    """What lasts from phase to phase: the queue, the movers and their proposals, and the parts of hubs."""
    census, schedule = level.degrees, options.schedule
    n_rows = min(census.n_rows, level.n_nodes // schedule.batches + 1) + census.n_segments
    proposals = n_rows * _moves_variant(level, options.formula).proposal_bytes
    parts = layout.HUB_PART_BYTES * census.n_segments
    return [*census.queue_bytes(schedule.batches, schedule.iterations), 4 * n_rows, proposals, parts]
