"""Files to plain forms, and labels to files. A reader's libraries are imported only when its format turns up."""

import importlib
import os
import re
import sys
from dataclasses import replace
from typing import IO, Any

from ..inputs import without_weights
from ..inputs.advice import FILE_OPTIONS, Fix, InputError
from ..inputs.forms import Source
from ..inputs.reading import COLUMN_OPTIONS, Reading
from . import parquet
from .streams import File, blaming, opened, peek, suffix_of

# For each format: its module, its reader, and the options that mean something for it.
_COLUMNS = set(COLUMN_OPTIONS)
_LINES = {"encoding", "separator", "comment", "skip_rows"}
_SHEET = {"header", "decimal", "comment", "skip_rows"}
FORMATS = {
    "edges": ("edge_list", "read_table", _COLUMNS | _LINES | _SHEET),
    "links": ("edge_list", "read_table", _COLUMNS | _LINES | _SHEET),
    "matrix": ("edge_list", "read_table", _LINES | _SHEET),
    "adjlist": ("neighbour_lists", "read_adjacency_list", _LINES),
    "sif": ("neighbour_lists", "read_sif", _LINES | {"layer"}),
    "xlsx": ("spreadsheet", "read_xlsx", _COLUMNS | _SHEET | {"key"}),
    "parquet": ("parquet", "read_parquet", _COLUMNS),
    "mtx": ("matrix_market", "read_matrix_market", {"encoding", "decimal"}),
    "npz": ("binary_matrices", "read_npz", set()),
    "npy": ("binary_matrices", "read_npy", set()),
    "mat": ("binary_matrices", "read_mat", {"key"}),
    "metis": ("neighbour_lists", "read_metis", {"encoding"}),
    "gml": ("igraph_formats", "read_gml", {"encoding", "weight", "layer"}),
    "graphml": ("xml_formats", "read_xml", {"encoding", "weight", "layer"}),
    "gexf": ("xml_formats", "read_xml", {"weight", "layer"}),
    "json": ("node_link", "read_json", _COLUMNS | {"encoding"}),
    "pajek": ("igraph_formats", "read_pajek", {"encoding", "weight"}),
    "h5ad": ("binary_matrices", "read_h5ad", {"key"}),
}
_SIGNATURES = {
    "parquet": parquet.SIGNATURE,
    "npz": rb"(?s)PK\x03\x04.*\.npy",
    "xlsx": rb"(?s)PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/)",
    "npy": rb"\x93NUMPY",
    "mat": rb"MATLAB 5",
    "h5ad": rb"\x89HDF",
    "mtx": rb"(?i)\s*%%?MatrixMarket",
    "graphml": rb"(?s)\s*(<[?!].*)?<graphml",
    "gexf": rb"(?s)\s*(<[?!].*)?<gexf",
    "json": rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:',
    "pajek": rb"(?i)([%#].*\n|\s)*+\*(vertices|network)\s",
    "gml": rb"((#|Creator\b|Version\b).*\n|\s)*+graph\s*\[",
}
# Matrix Market always has its banner, and without one a .mtx file is a plain table.
_SUFFIXES = {f".{name}": name for name in FORMATS if name not in ("mtx", "matrix", "mat", "links")}
_SUFFIXES |= {".graph": "metis", ".paj": "pajek", ".cyjs": "json"} | dict.fromkeys(parquet.SUFFIXES, "parquet")
# Formats that are not read: their first bytes, or else their suffixes.
_FOREIGN = {
    "Cooler": (None, ".cool .mcool .scool"),
    "Loom or MuData": (None, ".loom .h5mu"),
    "MATLAB 7.3": (rb"MATLAB 7", ""),
    "Juicer .hic": (rb"HIC\0", ""),
    "MCL matrix": (rb"(#.*\n|\s)*+\(mclheader", ".mci"),
    "Graphviz DOT": (rb'(?i)((#|//).*\n|/\*[^*]*\*/|\s)*+(strict\s+)?(di)?graph\s*(\w+|"[^"]*")?\s*\{', ".dot .gv"),
    "GDF": (rb"nodedef>", ".gdf"),
    "UCINET DL": (rb"(?i)\s*dl\s+n\s*=", ".dl"),
    "DIMACS": (rb"(c.*\n|\s)*+p \w+ \d+ \d+\s+(c.*\n|\s)*+[aen] \d", ""),
    "LGL or graph6": (rb">>(graph|sparse)6<<", ".lgl .g6 .s6"),
    "Tulip or LEDA": (rb"\(tlp\s|LEDA\.GRAPH", ""),
    "XML other than GraphML and GEXF": (rb"\s*<\?xml", ".xml .xgmml"),
    "Excel 97 or OpenDocument": (rb"\xd0\xcf\x11\xe0|(?s:PK.{28}mimetype)", ".xls .ods"),
    "ZIP, tar or Zstandard": (rb"\x28\xb5\x2f\xfd|PK\x03\x04|(?s:.{257}ustar)", ".zip .tar .zst"),
    "R data": (rb"(RD[AX]\d\n)?X\n\0", ".rds .rdata"),
    "Python pickle": (rb"\x80[\x02-\x05]", ".pkl .pickle .gpickle"),
    "Feather or SQLite": (rb"ARROW1|SQLite format", ""),
}


def is_file(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "seekable")


def load(file: File, options: Reading) -> Source:
    """A file's graph, not yet checked."""
    if options.format not in (None, *FORMATS):
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {options.format!r}")
    with blaming(file):
        if isinstance(file, str | os.PathLike) and os.path.isdir(folder := os.path.expanduser(file)):
            if options.format != "parquet" and not parquet.is_parquet(folder):
                raise ValueError("this is a folder, and not one of Parquet parts; name a file in it")
            return _run_reader("parquet", folder, options)
        with opened(file) as stream:
            return _run_reader(options.format or _find_format(stream, suffix_of(file)), stream, options)


def _find_format(stream: IO[bytes], suffix: str) -> str:
    head = peek(stream, 4096).removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    known = next((name for name, signature in _SIGNATURES.items() if re.match(signature, head)), None)
    for title, (signature, suffixes) in _FOREIGN.items() if known in (None, "h5ad") else ():
        # The first bytes of XML or ZIP may not show what it holds.
        is_signed = signature and re.match(signature, head) and suffix not in (".graphml", ".gexf", ".xlsx", ".npz")
        if is_signed or suffix in suffixes.split():
            fixes = [] if is_signed or b"\0" in head else [Fix("If it is a table after all", {"format": "edges"})]
            raise InputError(f"this is {title}, a format that is not read; save the edges as CSV or Parquet", *fixes)
    if suffix == ".net" and re.match(rb"(#.*\n|\s)*+\d+[ \t]+\d+\s", head):  # Infomap's list of links
        return "links"
    return known or _SUFFIXES.get(suffix, "edges")


def _run_reader(format_name: str, file: IO[bytes] | str, options: Reading) -> Source:
    module, reader, understood = FORMATS[format_name]
    for option, value in options.given.items():
        is_for_files = option in (*COLUMN_OPTIONS, *FILE_OPTIONS) and option != "format"
        if is_for_files and option not in understood and (option, value) != ("weight", False):
            raise InputError(f"does not apply to the {format_name} format", about={option: value})
    options = options if format_name == "edges" else replace(options, format=format_name)  # unasked, it may be a matrix
    found = getattr(importlib.import_module(f".{module}", __name__), reader)(file, options)
    if "pyarrow" in sys.modules:  # its pool would hold on to the parsed text while the graph is built
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    found = replace(found, loops=None)
    return without_weights(found) if options.weight is False else found
