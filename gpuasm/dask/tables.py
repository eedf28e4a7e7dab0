"""Tables of edges that the workers read in parts: Parquet, and the partitions of a Dask DataFrame."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
from distributed import get_worker

from ..backends import to_host
from ..inputs.columns import Column, choose_columns, describe_columns
from ..inputs.tables import as_weights, is_numeric, to_arrow
from .desk import Desk, desk_named
from .letters import Letter

BATCH_ROWS = 2**18


class Table(NamedTuple):
    """A path or a Dask DataFrame, with the options of `Graph`."""

    data: Any
    source: Column | None
    target: Column | None
    weight: Column | bool
    symmetrize: str | None

    def choose(self, names: Sequence[Any], empty_columns: Sequence[Any]) -> tuple[list[int], str]:
        """The positions of the source, the target and any weight, and the note that says so."""
        options = self.source, self.target, self.weight
        chosen = choose_columns(names, len(names), lambda at: is_numeric(empty_columns[at]), *options)
        return [at for at in chosen if at is not None], describe_columns(names, len(names), chosen)


class RowGroup(NamedTuple):
    """Part of a Parquet table."""

    fragment: Any
    schema: Any
    columns: list[str]
    n_rows: int

    def batches(self) -> Iterator[list[Any]]:
        streamed = ds.ParquetFragmentScanOptions(use_buffered_stream=True, buffer_size=2**20, pre_buffer=False)
        sparing = {"batch_size": BATCH_ROWS, "batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
        with _reading_parquet():
            for batch in self.fragment.to_batches(self.schema, self.columns, fragment_scan_options=streamed, **sparing):
                batch.validate(full=True)
                yield batch.columns


class Partition(NamedTuple):
    """Part of a DataFrame, on a worker's disk. To compute it again might give other rows."""

    path: str
    n_rows: int

    def batches(self) -> Iterator[list[Any]]:
        with pa.OSFile(self.path) as file:
            yield from (batch.columns for batch in pa.ipc.open_stream(file))


class Assignment(NamedTuple):
    """A part, the worker that reads it, and the number of its first row in the table."""

    part: RowGroup | Partition
    rank: int
    first_row: int


@contextmanager
def _reading_parquet() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        message = f"a Dask worker cannot find {error}. Every worker must see the table at the same path"
        raise FileNotFoundError(message) from None
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"cannot read this as Parquet: {error}") from None


def list_row_groups(desk: Desk, table: Table) -> tuple[list[Assignment], tuple[str, ...]]:
    """Consecutive row groups for each worker, and the notes."""
    with _reading_parquet():
        dataset = ds.dataset(table.data, partitioning=ds.HivePartitioning.discover(infer_dictionary=True))
        groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group()]
        counts = [group.row_groups[0].num_rows for group in groups]
    schema = dataset.schema
    if not groups and not schema.names:
        raise ValueError("this folder holds no Parquet files")
    positions, note = table.choose(schema.names, schema.empty_table().columns)
    columns, firsts = [schema.names[at] for at in positions], np.cumsum([0, *counts]).tolist()
    assignments = [
        Assignment(RowGroup(group, schema, columns, count), (first + count // 2) * len(desk.peers) // firsts[-1], first)
        for group, count, first in zip(groups, counts, firsts, strict=False)
        if count
    ]
    return assignments, ("Parquet", note)


def store_partition(frame: Any, positions: list[int], desks: dict[str, str]) -> Letter:
    """The task that keeps a partition on whichever worker has it. Only the copy that it reports is ever read."""

    def store() -> tuple[str, Partition]:
        desk = desk_named(desks.get(get_worker().address))
        columns = [frame.iloc[:, at] for at in positions]
        arrays = [*map(to_arrow, columns[:2]), *(pa.array(to_host(as_weights(each))) for each in columns[2:])]
        table = pa.table(arrays, names=["source", "target", "weight"][: len(arrays)])
        handle, path = tempfile.mkstemp(dir=desk.folder)
        os.close(handle)
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, BATCH_ROWS)
        return desk.name, Partition(path, len(table))

    return Letter.answering(store)
