"""Tables of edges that the workers read in parts: Parquet, and the partitions of a Dask DataFrame."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import pyarrow as pa
import pyarrow.dataset as ds

from ..inputs.column_values import Table
from ..inputs.columns import Columns, choose_columns
from ..inputs.matrix_tables import find_matrix
from ..inputs.reading import Reading
from ..inputs.tables import index_columns, to_arrow
from ..io.parquet import open_dataset
from .group import WorkerGroup
from .worker import state_named

BATCH_ROWS = 2**18
JUDGED_ROWS = 2**20  # where the names do not settle the columns. No process holds a whole one


class EdgeTable(NamedTuple):
    """A path or a Dask DataFrame that holds a plain graph."""

    data: Any
    reading: Reading

    def choose(self, names: list[Any], batches: Callable[[int], Iterable[Any]], index: Sequence[int] = ()) -> Columns:
        """`batches` gives a column in parts."""

        def fetch(at: int, count: int | None) -> Any:
            parts, count = [], count or JUDGED_ROWS
            for part in filter(len, batches(at)):
                parts.append(part)
                if sum(map(len, parts)) >= count:
                    break
            columns = [pa.table([part], ["values"]) for part in parts or [pa.nulls(0)]]
            return pa.concat_tables(columns, promote_options="permissive")[0][:count]

        table = Table(names, len(names), fetch, index)
        if not self.reading.chooses_columns and find_matrix(table):
            raise table.refusal(
                "this is an adjacency matrix, and Dask's workers read only edges. Pass it as a pandas table instead"
            )
        return choose_columns(table, self.reading)


class TablePart(NamedTuple):
    """Consecutive rows, and the worker that reads them."""

    read: Callable[[], Iterator[list[Any]]]  # the chosen columns, in batches
    n_rows: int
    rank: int


@contextmanager
def _reading_parquet() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        message = f"a Dask worker cannot find {error}. Every worker must see the table at the same path"
        raise FileNotFoundError(message) from None
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"cannot read this as Parquet: {error}") from None


def _read_row_group(group: Any, schema: Any, positions: list[int]) -> Iterator[list[Any]]:
    streamed = ds.ParquetFragmentScanOptions(use_buffered_stream=True, buffer_size=2**20, pre_buffer=False)
    sparing = {"batch_size": BATCH_ROWS, "batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
    columns = [schema.names[at] for at in positions]
    with _reading_parquet():
        for batch in group.to_batches(schema, columns, fragment_scan_options=streamed, **sparing):
            batch.validate(full=True)
            yield batch.columns


def list_row_groups(table: EdgeTable, n_workers: int) -> tuple[list[TablePart], Columns]:
    """Consecutive row groups for each worker, and the columns to read."""
    with _reading_parquet():
        dataset = open_dataset(table.data)
        groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group()]
        counts = [group.row_groups[0].num_rows for group in groups]
    schema, n_rows = dataset.schema, sum(counts)

    def batches(at: int) -> Iterator[Any]:
        return (values for group in groups for (values,) in _read_row_group(group, schema, [at]))

    chosen = table.choose(schema.names, batches, index_columns(schema))
    parts = []
    for group, count, end in zip(groups, counts, accumulate(counts), strict=True):
        rank = (end - count + count // 2) * n_workers // (n_rows + 1)
        parts.append(TablePart(partial(_read_row_group, group, schema, chosen.positions), count, rank))
    return parts, chosen


def store_partitions(table: EdgeTable, group: WorkerGroup) -> tuple[list[TablePart], Columns]:
    """Compute a DataFrame's partitions onto the workers' disks. To compute one again might give other rows."""
    frame, names = table.data, list(table.data.columns)

    @cache
    def first_rows(part: Any) -> list[Any]:
        """Only if the names leave a doubt, since it computes the partition once more."""
        return group.compute(dask.delayed(_first_rows)(partitions[part]))

    partitions = frame.to_delayed()
    chosen = table.choose(names, lambda at: (first_rows(part)[at] for part in range(len(partitions))))
    positions = chosen.positions
    if len(set(names)) == len(names):  # so that Dask need not read the other columns
        used = list(dict.fromkeys(positions))
        frame, positions = frame[[names[at] for at in used]], list(map(used.index, positions))
    stored = [dask.delayed(_store)(part, positions, group.name) for part in frame.to_delayed()]
    return group.compute(dask.delayed(list)(stored)), chosen


def _first_rows(frame: Any) -> list[Any]:
    return [to_arrow(frame.iloc[:JUDGED_ROWS, at]) for at in range(frame.shape[1])]


def _store(frame: Any, positions: list[int], name: str) -> TablePart:
    """Keep a partition on whichever worker has it. If the task runs twice, only the copy that it reports is read."""
    state = state_named(name)
    table = pa.table([to_arrow(frame.iloc[:, at]) for at in positions], names=list(map(str, positions)))
    with pa.ipc.new_stream(path := os.path.join(state.folder, f"partition-{uuid.uuid4().hex}"), table.schema) as writer:
        writer.write_table(table, BATCH_ROWS)
    return TablePart(partial(_read_stored, path), len(table), state.rank)


def _read_stored(path: str) -> Iterator[list[Any]]:
    with pa.OSFile(path) as file:
        yield from (batch.columns for batch in pa.ipc.open_stream(file))
