"""Files to plain forms, and labels to files. A reader's libraries are imported only when its format turns up."""

from __future__ import annotations

import importlib
import os
import re
import sys
from dataclasses import replace
from typing import IO

from ..inputs import without_weights
from ..inputs.advice import Fix, InputError
from ..inputs.forms import Source
from . import parquet
from .options import FORMATS, ReadOptions
from .streams import File, blaming, opened, peek, suffix_of

_SIGNATURES = {
    "parquet": parquet.SIGNATURE,
    "npz": rb"(?s)PK\x03\x04.*\.npy",
    "xlsx": rb"(?s)PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/)",
    "h5ad": rb"\x89HDF",
    "mtx": rb"(?i)\s*%%?MatrixMarket",
    "graphml": rb"(?s)\s*(<[?!].*)?<graphml",
    "gexf": rb"(?s)\s*(<[?!].*)?<gexf",
    "json": rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:',
    "pajek": rb"(?i)(%.*\n|\s)*+\*(vertices|network)\s",
    "gml": rb"((#|Creator\b|Version\b).*\n|\s)*+graph\s*\[",
}
# Matrix Market always has its banner, and without one a .mtx file is a plain table.
_SUFFIXES = {f".{name}": name for name in FORMATS if name not in ("mtx", "matrix")}
_SUFFIXES |= {".graph": "metis", ".paj": "pajek", ".cyjs": "json"} | dict.fromkeys(parquet.SUFFIXES, "parquet")
_UNSUPPORTED = {".xls", ".ods", ".zip", ".npy", ".zst", ".tar", ".rds", ".pkl", ".dot", ".xml", ".xgmml", ".gdf", ".dl"}


def load(file: File, options: ReadOptions) -> Source:
    """A file's graph, not yet checked."""
    with blaming(file):
        if isinstance(file, str | os.PathLike) and os.path.isdir(folder := os.path.expanduser(file)):
            if options.format != "parquet" and not parquet.is_parquet(folder):
                raise ValueError("this is a folder, and not one of Parquet parts; name a file in it")
            return _run_reader("parquet", folder, options)
        with opened(file) as stream:
            return _run_reader(options.format or _find_format(stream, suffix_of(file)), stream, options)


def _find_format(stream: IO[bytes], suffix: str) -> str:
    head = peek(stream, 4096).removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return name
    if suffix in _UNSUPPORTED:
        as_table = Fix("If it is a table in text after all", {"format": "edges"})
        raise InputError(f"{suffix} files are not read; save the edges as CSV or Parquet", as_table)
    return _SUFFIXES.get(suffix, "edges")


def _run_reader(format_name: str, file: IO[bytes] | str, options: ReadOptions) -> Source:
    module, reader, understood = FORMATS[format_name]
    for option, value in vars(options).items():
        is_set = value != getattr(ReadOptions, option) and (option, value) != ("weight", False)
        if is_set and option not in understood | {"format", "threads", "bipartite"}:
            raise InputError(f"does not apply to the {format_name} format", about={option: value})
    found = getattr(importlib.import_module(f".{module}", __name__), reader)(file, options)
    if "pyarrow" in sys.modules:  # its pool would hold on to the parsed text while the graph is built
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    found = replace(found, loops=None)
    return without_weights(found) if options.weight is False else found
