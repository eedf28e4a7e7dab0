"""Writes what a command has found, and never over one of its inputs."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Annotated, Any

from typer import Option

from ..inputs.forms import plural
from ..io.writing import check_writable, file_status, replacing, would_change
from ..io.writing import output_format as choose_format
from .summary import Rows

SUFFIX = ".gpuasm"  # of the record beside a labels file

OutputFormat = Annotated[
    str | None, Option(help="csv, tsv, parquet or json, whatever the suffix. cluster also writes gexf and graphml.")
]


def output_option(columns: str) -> Any:
    return Option(
        "--output", "-o", help=f"Write {columns} to a .csv, .tsv, .parquet or .json file, or to - for standard output."
    )


def checked_format(output: str | None, format: str | None, file: str, node_weights: Any) -> str | None:
    """The format to write, once it is clear that writing costs neither the graph nor its node weights."""
    if output is None:
        if format is not None:
            raise ValueError("--output-format needs -o FILE, or -o - for standard output")
        return None
    format = choose_format(output, format)
    if os.path.realpath(os.path.expanduser(output)).lower().endswith(SUFFIX):
        raise ValueError(f"a {SUFFIX} file holds the settings of a labels file; write the labels under another name")
    if would_change(output, file):
        name = "standard output" if output == "-" else output
        raise ValueError(f"{name} is the graph itself, or lies in its folder of parts; write the labels elsewhere")
    if node_weights is not None and would_change(output, str(node_weights)):
        raise ValueError(f"{output} holds the node weights; write the labels elsewhere")
    return format


def checked_picture(path: str | None, graph_file: str | None, *other_files: Any) -> tuple[str, str] | None:
    """The path and the format of `--plot`, checked before the work."""
    if path is None:
        return None
    if find_spec("matplotlib") is None:
        raise ImportError("--plot needs Matplotlib. Install it with: pip install matplotlib")
    from matplotlib.backend_bases import FigureCanvasBase

    if not (suffix := os.path.splitext(path)[1][1:].lower()):
        path, suffix = path.rstrip(".") + ".png", "png"
    check_writable(path)
    if graph_file is not None and would_change(path, graph_file):
        raise ValueError(f"{path} is the graph itself, or lies in its folder of parts; save the plot elsewhere")
    for other in map(str, filter(None, other_files)):
        if would_change(path, other) or os.path.realpath(path) == os.path.realpath(other):
            raise ValueError(f"the plot would replace {other}; save it elsewhere")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot tell the format of {path}; end it in .png, .pdf or .svg")
    return path, suffix


def save_picture(picture: tuple[str, str] | None, draw: Callable[[], Any]) -> None:
    """`draw` makes the figure."""
    if picture is not None:
        with replacing(picture[0]) as stream:
            draw().savefig(stream, format=picture[1])


def protect_pipe(output: str | None, file: str, may_have_names: bool = False) -> None:
    if output is not None and may_feed(output, file):
        from ..io.labels import holds_only_clusters

        if not holds_only_clusters(output, may_have_names=may_have_names):
            raise ValueError(
                f"{output} is no labels file, and may be the graph that comes through the pipe; "
                "write the labels elsewhere, or remove it first"
            )


def protect_labels(output: str | None, option: str, labels: str, nodes: Any = None, escape: bool = True) -> None:
    """Labels may be replaced in place, if the old clusters are all that is lost. Without `nodes`, names may be too."""
    from ..io.labels import holds_only_clusters

    if output is None or not (would_change(output, labels) or may_feed(output, labels)):
        return
    if output == "-" or not holds_only_clusters(output, nodes, escape, may_have_names=nodes is None):
        numbered = "" if nodes is None else " with a number for each of this graph's nodes"
        raise ValueError(
            f"the labels would replace {option}, which holds more than the columns node and cluster{numbered}; "
            "write them elsewhere"
        )


def may_feed(output: str, source: str) -> bool:
    """Whether `source` is a pipe, which does not say what file it comes from, and `output` a file with contents."""
    read, written = file_status(source, sys.stdin), file_status(output, sys.stdout)
    if output == "-" or read is None or written is None:
        return False
    return stat.S_ISFIFO(read.st_mode) and stat.S_ISREG(written.st_mode) and written.st_size > 0


def written_rows(output: str | None, n_escaped: int, summary: dict[str, Any]) -> Rows:
    """Add to the summary where the labels went, and return the same as rows."""
    if output is None:
        return [("Labels", ["not saved; add -o labels.csv"])]
    summary |= {"output": output, "escaped": n_escaped}
    warning = f"put ' before {plural(n_escaped, 'name')} that a spreadsheet would run; --no-escape turns this off"
    return [("Labels", ["standard output" if output == "-" else output] + [warning] * bool(n_escaped))]
