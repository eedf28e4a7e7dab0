"""Writes what a command has found, and never over one of its inputs."""

import os
import stat
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from ..inputs.forms import plural
from ..io.labels import holds_only_clusters
from ..io.writing import check_writable, file_status, output_format, replacing, would_change, write_columns
from ..optional import require
from .options import Escape
from .prologue import Run

SUFFIX = ".gpuasm"  # of the record beside a labels file

Plot = Annotated[str | None, Option(help="Save a picture of the outcome, such as out.png or out.pdf.")]


@dataclass
class Output:
    """The options that say where a command's labels go."""

    path: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            help="A .csv, .tsv, .parquet or .json file for the labels; - is standard output.",
        ),
    ] = None
    output_format: Annotated[
        str | None, Option(help="csv, tsv, parquet or json, whatever the suffix. cluster also writes gexf and graphml.")
    ] = None
    escape: Escape = True

    def check(self, run: Run, may_have_names: bool = False) -> None:
        """Refuse, before the work, a file that cannot be written or that would cost one of the graph's."""
        if self.path is None:
            if self.output_format is not None:
                raise ValueError("--output-format needs -o FILE, or -o - for standard output")
            return
        output_format(self.path, self.output_format)
        if os.path.realpath(os.path.expanduser(self.path)).lower().endswith(SUFFIX):
            raise ValueError(f"a {SUFFIX} file holds the settings of a labels file; give the labels another name")
        _spare(self.path, run.files, "labels")
        if _may_feed(self.path, run.file) and not holds_only_clusters(self.path, may_have_names=may_have_names):
            raise ValueError(
                f"{self.path} is no labels file, and may be the graph that comes through the pipe; "
                "write the labels elsewhere, or remove it first"
            )

    def spare_labels(self, option: str, labels: str, nodes: Any = None) -> None:
        """Labels may be replaced in place if only the old clusters are lost, or without `nodes` their names too."""
        if self.path is None or not (would_change(self.path, labels) or _may_feed(self.path, labels)):
            return
        if self.path == "-" or not holds_only_clusters(self.path, nodes, self.escape, may_have_names=nodes is None):
            numbered = "" if nodes is None else " with a number for each of this graph's nodes"
            raise ValueError(
                f"the labels would replace {option}, which holds more than the columns node and cluster{numbered}; "
                "write them elsewhere"
            )

    def write(self, run: Run, columns: Callable[[], Any], beside: Any = None) -> None:
        """Write the columns, and say so in the summary. `beside` is as for `write_columns`."""
        if self.path is None:
            return run.summary.add("Labels", ["not saved; add -o labels.csv"])
        count = write_columns(columns(), self.path, self.output_format, self.escape, beside)
        lines = ["standard output" if self.path == "-" else self.path]
        if count:
            lines.append(f"put ' before {plural(count, 'name')} that a spreadsheet would run; --no-escape stops this")
        run.summary.add("Labels", lines, output=self.path, escaped=count)


def picture_saver(path: str | None, files: dict[str, Any]) -> Callable[[Callable[[], Any]], None]:
    """Check `--plot` before the work. The function returned saves what its argument draws, if a plot is wanted."""
    if path is None:
        return lambda draw: None
    require("matplotlib", "--plot")
    from matplotlib.backend_bases import FigureCanvasBase

    if not (suffix := os.path.splitext(path)[1][1:].lower()):
        path, suffix = path.rstrip(".") + ".png", "png"
    check_writable(path)
    _spare(path, files, "plot")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot tell the format of {path}; end it in .png, .pdf or .svg")

    def save(draw: Callable[[], Any]) -> None:
        with replacing(path) as stream:
            draw().figure.savefig(stream, format=suffix)

    return save


def _spare(path: str, files: dict[str, Any], what: str) -> None:
    """`files` are listed by what they are to the user. One that is yet to be written counts too."""
    for role, file in files.items():
        is_planned = file and not os.path.exists(file) and os.path.realpath(file) == os.path.realpath(path)
        if file and (would_change(path, str(file)) or (is_planned and path != "-")):
            raise ValueError(f"{'standard output' if path == '-' else path} {role}; write the {what} elsewhere")


def _may_feed(output: str, source: str) -> bool:
    """Whether `source` is a pipe, which does not say what file it comes from, and `output` a file with contents."""
    read, written = file_status(source, sys.stdin), file_status(output, sys.stdout)
    if output == "-" or read is None or written is None:
        return False
    return stat.S_ISFIFO(read.st_mode) and stat.S_ISREG(written.st_mode) and written.st_size > 0
