"""`read`: a file as a `Graph`."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..inputs.advice import as_keywords, spelling
from ..inputs.reading import Column, Reading
from ..io import is_file
from ..io.streams import File
from . import Graph


def read(
    file: File,
    *,
    format: str | None = None,
    backend: str = "auto",
    symmetrize: str | None = None,
    source: Column | list[Column] | None = None,
    target: Column | list[Column] | None = None,
    weight: Column | bool | None = True,
    nodes: Any = None,
    loops: bool | None = None,
    directed: bool | None = None,
    signed: bool = False,
    bipartite: bool | None = None,
    layer: Column | None = None,
    layer_weights: Mapping[Any, float] | Sequence[float] | None = None,
    node_weights: Any = None,
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    comment: str | None = None,
    skip_rows: int = 0,
    encoding: str = "utf-8",
    key: str | None = None,
    threads: int | None = None,
) -> Graph:
    """Read a graph. Its `notes` say how the file was understood.

    Args:
        file: A path, of a folder too if it holds Parquet, "-" for standard input, or a file opened in binary
            mode. It may be gzip, bzip2 or xz.
        format: "edges", "links", "matrix", "adjlist", "sif", "xlsx", "parquet", "mtx", "npz", "npy", "mat", "metis",
            "gml", "graphml", "gexf", "json", "pajek" or "h5ad". The default goes by the first bytes, then the suffix.
        backend, symmetrize, source, target, weight, nodes, loops: As for `Graph`.
        directed, signed, bipartite, layer, layer_weights, node_weights: Likewise.
        separator: One character. A space stands for any run of spaces and tabs.
        header: Whether the first row names the columns.
        decimal: "." or ",". The other may then group thousands.
        comment: The characters that start a comment line, or "" for none. The default is "#%".
        skip_rows: How many lines to skip at the top.
        encoding: The text's encoding.
        key: The sheet of an .xlsx file, the variable of a .mat file, or the matrix in an .h5ad file's `obsp`.
        threads: The most threads to parse with.

    Example:
        >>> gpuasm.read("examples/towns.csv").n_nodes
        200
    """
    if not is_file(file):
        raise TypeError(f"expected a path or a file opened in binary mode, not a {type(file).__name__}")
    reading = Reading.among(locals())
    with spelling(as_keywords):
        return Graph.read_by(reading, file, backend)
