"""Tables of edges that the workers read in parts: Parquet, and the partitions of a Dask DataFrame."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
from distributed import get_worker

from ..backends import to_host
from ..inputs.columns import Column, Columns, choose_columns
from ..inputs.sample import SAMPLE_ROWS, Sample
from ..inputs.square import find_square
from ..inputs.tables import as_weights, first_fields, index_columns, split_ends, to_arrow
from ..io.parquet import open_dataset
from .desk import Desk, desk_named
from .letters import Letter

T = TypeVar("T")

BATCH_ROWS = 2**18


class Table(NamedTuple):
    """A path or a Dask DataFrame, with the options of `Graph`."""

    data: Any
    source: Column | None = None
    target: Column | None = None
    weight: Column | bool = True
    symmetrize: str | None = None
    loops: bool | None = None

    def choose(self, sample: Sample) -> Columns:
        if self.source is None and self.target is None and isinstance(self.weight, bool) and find_square(sample):
            raise sample.refusal(
                "this is an adjacency matrix, and Dask's workers read only edges. Pass it as a pandas table instead"
            )
        return choose_columns(sample, self.source, self.target, self.weight)


class RowGroup(NamedTuple):
    """Part of a Parquet table."""

    fragment: Any
    schema: Any
    columns: list[str]
    n_rows: int
    is_joined: bool = False  # both ends are in the first column

    def batches(self) -> Iterator[list[Any]]:
        streamed = ds.ParquetFragmentScanOptions(use_buffered_stream=True, buffer_size=2**20, pre_buffer=False)
        sparing = {"batch_size": BATCH_ROWS, "batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
        with _reading_parquet():
            for batch in self.fragment.to_batches(self.schema, self.columns, fragment_scan_options=streamed, **sparing):
                batch.validate(full=True)
                yield [*_split(batch.column(0)), *batch.columns[1:]] if self.is_joined else batch.columns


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


def _split(names: Any) -> list[Any]:
    return split_ends(names, lambda _: "a row")


@contextmanager
def _reading_parquet() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        message = f"a Dask worker cannot find {error}. Every worker must see the table at the same path"
        raise FileNotFoundError(message) from None
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"cannot read this as Parquet: {error}") from None


def list_row_groups(desk: Desk, table: Table) -> tuple[list[Assignment], Columns]:
    """Consecutive row groups for each worker, and the columns to read."""
    with _reading_parquet():
        dataset = open_dataset(table.data)
        groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group()]
        counts = [group.row_groups[0].num_rows for group in groups]
    schema = dataset.schema

    def fetch(at: int) -> list[str]:
        parts = (RowGroup(group, schema, [schema.names[at]], 0) for group in groups)
        return first_of(first_fields(values) for part in parts for (values,) in part.batches())

    chosen = table.choose(Sample(schema.names, len(schema.names), fetch, index_columns(schema)))
    columns = [schema.names[at] for at in dict.fromkeys(chosen.positions)]
    firsts = np.cumsum([0, *counts]).tolist()
    assignments = [
        Assignment(
            RowGroup(group, schema, columns, count, chosen.source == chosen.target),
            (first + count // 2) * len(desk.peers) // firsts[-1],
            first,
        )
        for group, count, first in zip(groups, counts, firsts, strict=False)
        if count
    ]
    return assignments, chosen


def first_of(parts: Iterable[list[T]]) -> list[T]:
    """The rows of a sample, from as few parts as have them."""
    return list(islice(chain.from_iterable(parts), SAMPLE_ROWS))


def sample_partition(frame: Any) -> Letter:
    """The task that gives a partition's first rows."""
    return Letter.answering(
        lambda: list(zip(*(first_fields(frame.iloc[:, at]) for at in range(frame.shape[1])), strict=True))
    )


def store_partition(frame: Any, positions: list[int], desks: dict[str, str]) -> Letter:
    """The task that keeps a partition on whichever worker has it. Only the copy that it reports is ever read."""

    def store() -> tuple[str, Partition]:
        desk = desk_named(desks.get(get_worker().address))
        columns = [frame.iloc[:, at] for at in positions]
        ends = _split(to_arrow(columns[0])) if positions[0] == positions[1] else map(to_arrow, columns[:2])
        arrays = [*ends, *(pa.array(to_host(as_weights(each))) for each in columns[2:])]
        table = pa.table(arrays, names=["source", "target", "weight"][: len(arrays)])
        handle, path = tempfile.mkstemp(dir=desk.folder)
        os.close(handle)
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, BATCH_ROWS)
        return desk.name, Partition(path, len(table))

    return Letter.answering(store)
