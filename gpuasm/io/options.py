"""How to read a file."""

from __future__ import annotations

import codecs
from dataclasses import dataclass

from ..backends.cores import available_cores
from ..inputs.advice import InputError
from ..inputs.columns import Column

# For each format: its module, its reader, and the options that mean something for it.
_COLUMNS = {"source", "target", "weight", "layer"}
_LINES = {"encoding", "separator", "comment", "skip_rows"}
_SHEET = {"header", "decimal", "comment", "skip_rows"}
FORMATS = {
    "edges": ("edge_list", "read_table", _COLUMNS | _LINES | _SHEET),
    "matrix": ("edge_list", "read_table", _LINES | _SHEET),
    "adjlist": ("neighbour_lists", "read_adjacency_list", _LINES),
    "sif": ("neighbour_lists", "read_sif", _LINES | {"layer"}),
    "xlsx": ("spreadsheet", "read_xlsx", _COLUMNS | _SHEET | {"key"}),
    "parquet": ("parquet", "read_parquet", _COLUMNS),
    "mtx": ("matrix_market", "read_matrix_market", {"encoding", "decimal"}),
    "npz": ("binary_matrices", "read_npz", set()),
    "metis": ("metis", "read_metis", {"encoding"}),
    "gml": ("igraph_formats", "read_gml", {"encoding", "weight", "layer"}),
    "graphml": ("igraph_formats", "read_graphml", {"encoding", "weight", "layer"}),
    "gexf": ("gexf", "read_gexf", {"weight", "layer"}),
    "json": ("node_link", "read_json", _COLUMNS | {"encoding"}),
    "pajek": ("igraph_formats", "read_pajek", {"encoding", "weight"}),
    "h5ad": ("binary_matrices", "read_h5ad", {"key"}),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`gpuasm.read` explains each of these. None leaves the choice to the file's contents."""

    format: str | None = None
    source: Column | None = None
    target: Column | None = None
    weight: Column | bool = True
    layer: Column | None = None
    bipartite: bool = False
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    comment: str | None = None
    skip_rows: int = 0
    encoding: str = "utf-8"
    key: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n\0'):
            raise ValueError(f"separator must be one ASCII character other than a quote, not {self.separator!r}")
        if self.header not in (None, True, False) or type(self.header) is int:
            raise TypeError(f"header must be True or False, not {self.header!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.comment is not None and not self.comment.isascii():
            raise ValueError(f"comment must be ASCII characters, not {self.comment!r}")
        if self.skip_rows < 0:
            raise ValueError(f"skip_rows must be at least 0, not {self.skip_rows}")
        if self.threads is not None and self.threads < 1:
            raise ValueError(f"threads must be at least 1, not {self.threads}")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError("is unknown; try utf-8, utf-16 or cp1252", about={"encoding": self.encoding}) from None

    @property
    def n_threads(self) -> int:
        return self.threads or available_cores()

    @property
    def of_tables(self) -> tuple[Column | None, Column | None, Column | bool, Column | None, bool]:
        """As `from_table` takes them."""
        return self.source, self.target, self.weight, self.layer, self.bipartite

    @property
    def column_names(self) -> list[str]:
        """Of the columns that were asked for by name. A row that has them is a header."""
        asked = self.source, self.target, self.weight, self.layer
        return [column for column in asked if isinstance(column, str) and not column.isdecimal()]
