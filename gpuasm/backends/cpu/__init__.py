"""The CPU backend: NumPy arrays, and Numba kernels on a pool of threads."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...objectives.tracing.formula import Formula
from ..arrays import ArrayBackend
from ..cores import available_cores
from ..interface import Array, Clusters, Contraction, Level, MoveOptions, MoveState, Partition, Phase, Rows, to_host
from . import components, contraction, grouping, moves, programs, totals, validation
from .jit import compiled
from .links import allocate_tables
from .team import Team

ENTRIES_PER_CHUNK = 8192


def _as_bytes(mask: Array) -> np.ndarray:
    return np.empty(0, np.uint8) if mask is None else mask.view(np.uint8)


class CpuBackend(ArrayBackend):
    """Implements `Backend` on at most `threads` threads."""

    name = "cpu"
    xp: Any = np
    # With fewer, at two more for a node, time to compile matters more than time to run. So such graphs share kernels.
    few_entries = 2**20

    def __init__(self, threads: int | None = None) -> None:
        self.threads = min(threads or available_cores(), available_cores())

    def with_threads(self, threads: int | None) -> CpuBackend:
        return CpuBackend(threads)

    def asarray(self, array: Array) -> Array:
        return to_host(array)

    def _team(self, level: Level) -> Team:
        return Team(self.threads, level.n_entries + 4 * level.n_nodes)

    def _run_on_rows(self, kernel: Any, variant: str, rows: Rows, *arguments: Any) -> None:
        team = Team(self.threads, (len(rows.neighbours) + rows.n_nodes) // 4)
        team.run(kernel, rows.weights.dtype.char + variant, rows, *arguments)

    def _degrees(self, rows: Rows) -> int:
        """The highest is all that the tables need."""
        return int(np.diff(rows.offsets).max(initial=0))

    def add_findings(self, rows: Rows, findings: Array) -> None:
        self._run_on_rows(validation.validate, "", rows, findings)

    def _round_weights(self, rows: Rows, per_unit: float, level: Level) -> None:
        self._run_on_rows(validation.round_weights, level.volumes.dtype.char, rows, per_unit, level)

    def totals(self, level: Level, labels: Array, within: bool, size: bool) -> Array:
        columns = [level.volumes]
        if within:
            columns.append(np.empty_like(level.loops))
            self._team(level).run(totals.inner_links, level.volumes.dtype.char, level, labels, columns[-1])
        if size:
            columns.append(level.sizes)
        result = np.zeros((level.n_nodes, len(columns)), level.volumes.dtype)
        for field, values in enumerate(columns):
            np.add.at(result[:, field], labels, values)
        return result

    def _add_rows(self, sums: Array, labels: Array, columns: Array) -> None:
        for total, values in zip(sums.T, columns.T, strict=True):  # NumPy is quick at this only in one dimension
            np.add.at(total, labels, values)

    def singletons(self, level: Level, formula: Formula) -> Partition:
        program = formula.program
        columns = [level.volumes] + [level.loops] * program.tracks_within + [level.sizes] * program.tracks_size
        columns += list(level.columns.T[: program.n_columns])
        return Partition(np.arange(level.n_nodes, dtype=np.int32), np.stack(columns, 1, dtype=level.volumes.dtype))

    def best_neighbours(self, level: Level, centre_volume: float, seed: int) -> Array:
        appeals, steps = np.empty(level.n_nodes, np.float32), np.empty(level.n_nodes, np.int32)
        variant = level.volumes.dtype.char
        self._team(level).run(grouping.best_neighbours, variant, level, centre_volume, seed, appeals, steps)
        return steps

    def find_roots(self, steps: Array) -> Array:
        roots = np.empty_like(steps)
        Team(self.threads, 4 * len(steps)).run(grouping.find_roots, "", steps, roots)
        return roots

    def outside_degrees(self, level: Level, labels: Array) -> Array:
        degrees = np.empty(level.n_nodes, np.int32)
        self._team(level).run(grouping.outside_degrees, level.volumes.dtype.char, level, labels, degrees)
        return degrees

    def move_nodes(self, level: Level, partition: Partition | None, options: MoveOptions) -> Partition:
        partition = partition or self.singletons(level, options.formula)
        n_nodes, dtype = level.n_nodes, level.volumes.dtype
        targets, sources = np.full(n_nodes, moves.NONE, np.int32), np.empty(n_nodes, np.int32)
        inflow = np.zeros(partition.totals.shape, dtype)
        state = MoveState(np.zeros(n_nodes, dtype), targets, sources, inflow, *partition)
        steps = (moves.ALL_PHASES, 0, options.schedule.iterations, 0, options.schedule.batches)
        self._run_moves(level, state, self.move_scratch(level, options), steps)
        return partition

    def move_scratch(self, level: Level, options: MoveOptions) -> tuple[MoveOptions, dict[str, Any]]:
        n_nodes, schedule = level.n_nodes, options.schedule
        n_runs = -(-n_nodes // schedule.batches)
        chunk_length = max(1, min(n_runs, ENTRIES_PER_CHUNK * n_nodes // (level.n_entries + 8 * n_nodes)))
        n_chunks = -(-n_runs // chunk_length)
        return options, {
            "queue": np.empty(schedule.batches * n_chunks * chunk_length, np.int32),
            "queued": np.empty(schedule.batches * n_chunks, np.int64),
            "links": np.empty(2 * n_chunks * chunk_length, level.volumes.dtype),
            "n_active": np.zeros(schedule.iterations, np.int64),
            "chunk_length": chunk_length,
            "n_chunks": n_chunks,
        }

    def move_step(self, level: Level, state: MoveState, scratch: Any, phase: Phase, iteration: int, batch: int) -> int:
        self._run_moves(level, state, scratch, (int(phase), iteration, iteration + 1, batch, batch + 1))
        return int(scratch[1]["n_active"][iteration]) if phase is Phase.SCHEDULE else 0

    def scheduled(self, degrees: Any, scratch: Any, iteration: int, batch: int) -> Array:
        return None  # the rows are here already

    @staticmethod
    def _has_inlined(variant: str) -> bool:
        return bool(compiled(moves.move_nodes, variant).overloads)

    def _run_moves(self, level: Level, state: MoveState, scratch: Any, steps: tuple[int, ...]) -> None:
        team, dtype, ((formula, schedule, seed, held, bounds), queues) = self._team(level), level.volumes.dtype, scratch
        arguments = moves.Moves(
            **state._asdict(),
            **queues,
            bounds=state.labels if bounds is None else bounds,
            held=_as_bytes(held),
            batch_bits=schedule.batches.bit_length() - 1,
            refining=bounds is not None,
            holding=held is not None,
            crowded=schedule.crowded,
            prune_weak_links=schedule.prune_weak_links,
            weighted=len(level.weights) > 0,
            seed=seed,
        )
        tables = allocate_tables(team.size, level.n_nodes, level.degrees, level.degrees, dtype)
        program: Any = programs.inlined(formula.program)
        constants: Any = formula.constants
        variant = dtype.char + program._numba_type_.name
        if level.n_entries + 2 * level.n_nodes < self.few_entries and not self._has_inlined(variant):
            program, constants = programs.called(formula.program), np.array(constants)
            variant = dtype.char
        team.run(moves.move_nodes, variant, level, arguments, tables, program, constants, schedule, steps)

    def contract(self, level: Level, groups: Array, partition: Partition, linked: Array = None) -> Contraction:
        team, n_nodes, dtype = self._team(level), level.n_nodes, level.volumes.dtype
        # Sizes are upper bounds: the pages that stay unwritten cost nothing.
        coarse_nodes, origins, places, nodes, list_ends, entries, leaders = (
            np.empty(n_nodes, np.int32) for _ in range(7)
        )
        counts, summary = np.zeros(n_nodes, np.int64), np.zeros(5, np.int64)
        chunk_counts = np.empty(2 * (n_nodes // contraction.NODES_PER_CHUNK + 1), np.int64)
        lists = (counts, places, nodes, list_ends, entries, leaders, chunk_counts, summary)
        members = contraction.Members(groups, _as_bytes(linked), linked is not None, coarse_nodes, origins, *lists)
        room = level.n_entries * 4 // 3 + (team.size + 1) * contraction.SLAB
        starts, ends = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
        volumes, loops, sizes = (np.empty(n_nodes, dtype) for _ in range(3))
        out = Level(starts, ends, np.empty(room, np.int32), np.empty(room, dtype), volumes, loops, sizes, 0, 0, 0)
        clusters = Partition(np.empty(n_nodes, np.int32), np.empty_like(partition.totals))
        tables = allocate_tables(team.size, n_nodes, level.n_entries, level.degrees, dtype)
        team.run(contraction.contract, dtype.char, level, members, tables, partition, out, clusters)

        n_coarse, _, n_entries, max_degree, _ = summary.tolist()
        by_node = {name: getattr(out, name)[:n_coarse] for name in ("starts", "ends", "volumes", "loops", "sizes")}
        coarse = out._replace(**by_node, n_nodes=n_coarse, n_entries=n_entries, degrees=max_degree)
        clusters = Partition(clusters.labels[:n_coarse], clusters.totals[:n_coarse])
        return Contraction(coarse, clusters, coarse_nodes, groups, origins[:n_coarse])

    def project(self, coarser: Contraction, partition: Partition) -> Partition:
        out = Partition(np.empty_like(partition.labels), np.zeros(partition.totals.shape, partition.totals.dtype))
        Team(self.threads, len(out.labels)).run(contraction.project, out.totals.dtype.char, coarser, partition, out)
        return out

    def components(self, level: Level, labels: Array, whole: bool = True) -> Array:
        parents, pieces = np.arange(level.n_nodes, dtype=np.int32), np.empty_like(labels)
        self._team(level).run(components.components, level.volumes.dtype.char, level, labels, parents, pieces)
        return pieces

    def cluster_totals(self, rows: Rows, level: Level, labels: Array) -> Clusters:
        n_nodes, count = rows.n_nodes, np.zeros(1, np.int64)
        out = Clusters(np.empty_like(labels), np.empty(n_nodes), np.empty(n_nodes), np.empty(n_nodes, np.int64))
        scratch = (np.zeros(n_nodes, np.int32), np.empty(2 * n_nodes))
        self._run_on_rows(totals.cluster_totals, "", rows, labels, scratch, out, count)
        return Clusters(out.labels, *(array[: count[0]].copy() for array in out[1:]))
