"""Parquet: a file, or a folder of parts."""

import os
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..backends.cores import available_cores
from ..inputs.forms import Source
from ..inputs.reading import Reading
from ..inputs.tables import from_table
from ..optional import pa, pq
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
    # Arrow's pool knows nothing of a container's quota, and its size is the whole process's to set.
    pooled = pa.cpu_count() <= (threads or available_cores())
    with damage_to("Parquet"):
        if isinstance(file, str):
            table = open_dataset(file).to_table(use_threads=pooled)
        else:  # Arrow's threads must not call back into a Python file
            table = pq.ParquetFile(pa.py_buffer(file.read())).read(use_threads=pooled)
        table.validate(full=True)
    return table


def read_parquet(file: IO[bytes] | str, options: Reading) -> Source:
    edges = from_table(parquet_table(file, options.threads), options)
    return replace(edges, notes=("Parquet", *edges.notes))
