"""Parquet: a file, or a folder of parts."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..backends.cores import available_cores
from ..inputs.forms import Source
from ..inputs.ids import pa
from ..inputs.reading import Reading
from ..inputs.tables import from_table
from ..inputs.threads import in_threads
from .streams import damage_to

SIGNATURE = b"PAR1\x15"
SUFFIXES = (".parquet", ".pq")


def is_parquet(path: str | os.PathLike[str]) -> bool:
    """Whether a file, or the first that Arrow reads in a folder, is Parquet. If there is none, the suffix tells."""
    first = path = Path(path).expanduser()
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "_")))
        if parts := sorted(name for name in files if not name.startswith((".", "_"))):
            first = Path(folder, parts[0])
            break
    if not first.is_file():  # reading from a pipe would use up its first bytes
        return path.suffix.lower() in SUFFIXES
    with first.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def open_dataset(path: str) -> Any:
    import pyarrow.dataset as ds

    dataset = ds.dataset(path, partitioning=ds.HivePartitioning.discover(infer_dictionary=True))
    if not dataset.files:
        raise ValueError("this folder holds no Parquet files")
    return dataset


def parquet_table(file: IO[bytes] | str, threads: int | None = None) -> Any:
    """A stream, or the path of a folder."""
    import pyarrow.parquet as pq

    # Arrow's pool knows nothing of a container's quota, and its size is the whole process's to set.
    threads = threads or available_cores()
    pooled = pa.cpu_count() <= threads
    with damage_to("Parquet"):
        if isinstance(file, str):
            dataset = open_dataset(file)
            pieces = [dataset] if pooled else list(dataset.get_fragments())
            schema = {} if pooled else {"schema": dataset.schema}
            parts = in_threads(lambda piece: piece.to_table(use_threads=pooled, **schema), pieces, threads)
        else:
            data = pa.py_buffer(file.read())  # Arrow's threads must not call back into a Python file
            whole = pq.ParquetFile(data)

            def read_group(at: int) -> Any:
                return pq.ParquetFile(data, metadata=whole.metadata).read_row_group(at, use_threads=False)

            groups = range(0 if pooled else whole.num_row_groups)
            parts = in_threads(read_group, groups, threads) or [whole.read(use_threads=pooled)]
        table = pa.concat_tables(parts)
        table.validate(full=True)
    return table


def read_parquet(file: IO[bytes] | str, options: Reading) -> Source:
    edges = from_table(parquet_table(file, options.threads), options)
    return replace(edges, notes=("Parquet", *edges.notes))
