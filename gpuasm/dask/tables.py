"""Tables of edges that the workers read in parts: Parquet, and the partitions of a Dask DataFrame."""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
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
_STREAMED = ds.ParquetFragmentScanOptions(use_buffered_stream=True, buffer_size=2**20, pre_buffer=False)
_SPARING = {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False, "fragment_scan_options": _STREAMED}


class EdgeTable(NamedTuple):
    """A path or a Dask DataFrame that holds a plain graph."""

    data: Any
    reading: Reading

    def choose(self, names: list[Any], head: Callable[[int, int], Any], index: Sequence[int] = ()) -> Columns:
        """`head(at, count)` gives the first rows of a column."""
        table = Table(names, len(names), lambda at, count: head(at, count or JUDGED_ROWS), index)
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
    columns = [schema.names[at] for at in positions]
    with _reading_parquet():
        for batch in group.to_batches(schema, columns, batch_size=BATCH_ROWS, **_SPARING):
            batch.validate(full=True)
            yield batch.columns


def list_row_groups(table: EdgeTable, n_workers: int) -> tuple[list[TablePart], Columns]:
    """Consecutive row groups for each worker, and the columns to read."""
    with _reading_parquet():
        dataset = open_dataset(table.data)
        groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group()]
        counts = [group.row_groups[0].num_rows for group in groups]
        schema, n_rows, index = dataset.schema, sum(counts), index_columns(dataset.schema)
        chosen = table.choose(schema.names, lambda at, n: dataset.head(n, [schema.names[at]], **_SPARING)[0], index)
    parts = []
    for group, count, end in zip(groups, counts, accumulate(counts), strict=True):
        rank = (end - count + count // 2) * n_workers // (n_rows + 1)
        parts.append(TablePart(partial(_read_row_group, group, schema, chosen.positions), count, rank))
    return parts, chosen


def store_partitions(table: EdgeTable, group: WorkerGroup) -> tuple[list[TablePart], Columns]:
    """Compute a DataFrame's partitions onto the workers' disks. To compute one again might give other rows."""
    frame, names, partitions = table.data, list(table.data.columns), table.data.to_delayed()
    firsts: list[Any] = []

    def head(at: int, count: int) -> Any:
        """Only if the names leave a doubt, since it computes partitions once more."""
        while sum(map(len, firsts)) < count and len(firsts) < len(partitions):
            rows = partitions[len(firsts)].iloc[:JUDGED_ROWS]
            firsts.append(group.compute(dask.delayed(_in_arrow)(rows, range(len(names)))))
        filled = [rows.select([at]) for rows in [*filter(len, firsts)] or firsts]
        return pa.concat_tables(filled, promote_options="permissive")[0][:count]

    chosen = table.choose(names, head)
    positions = chosen.positions
    if len(set(names)) == len(names):  # so that Dask need not read the other columns
        used = list(dict.fromkeys(positions))
        frame, positions = frame[[names[at] for at in used]], list(map(used.index, positions))
    stored = [dask.delayed(_store)(part, positions, group.name) for part in frame.to_delayed()]
    return group.compute(dask.delayed(list)(stored)), chosen


def _in_arrow(frame: Any, positions: Sequence[int]) -> Any:
    return pa.table([to_arrow(frame.iloc[:, at]) for at in positions], names=list(map(str, positions)))


def _store(frame: Any, positions: list[int], name: str) -> TablePart:
    """Keep a partition on whichever worker has it. If the task runs twice, only the copy that it reports is read."""
    state, table = state_named(name), _in_arrow(frame, positions)
    with pa.ipc.new_stream(path := os.path.join(state.folder, f"partition-{uuid.uuid4().hex}"), table.schema) as writer:
        writer.write_table(table, BATCH_ROWS)
    return TablePart(partial(_read_stored, path), len(table), state.rank)


def _read_stored(path: str) -> Iterator[list[Any]]:
    with pa.OSFile(path) as file:
        yield from (batch.columns for batch in pa.ipc.open_stream(file))
