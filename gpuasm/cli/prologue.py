"""What every command that reads a graph does around its own work: connect, read, time, report."""

import sys
import time
from dataclasses import dataclass, field
from typing import Annotated, Any

from typer import Argument, Context, Option

from ..dask import WorkerError
from ..graph import Graph
from ..graph.read_again import read_again
from ..inputs.advice import offering
from ..inputs.forms import plural
from ..inputs.labels import Keyed
from ..inputs.reading import Reading
from ..io.labels import read_values
from ..optional import require
from ..search.presets import preset_for
from .options import AsJson, read_options, with_groups
from .summary import Summary, status

SOURCE_NAMES = ("source", "sourcedataset", "dataset", "apart")


@dataclass
class Run:
    """One command's graph, and where its calls run."""

    context: Context
    file: str
    reading: dict[str, Any]  # the options of `gpuasm.read` that were given
    where: dict[str, Any]  # `backend`, `threads` and `client`, as the public calls take them
    as_json: bool
    earlier: Reading | None = None  # from a record, for what the flags leave open
    apart: str | None = None  # the file of sources
    summary: Summary = field(default_factory=Summary)
    started: float = field(default_factory=time.perf_counter)  # of the step that is being timed

    def option(self, name: str) -> Any:
        return self.reading.get(name, getattr(self.earlier, name, None))

    @property
    def files(self) -> dict[str, Any]:
        """Those that the graph comes from, by what they are to the user."""
        return {
            "is the graph itself, or lies in its folder of parts": self.file,
            "holds the node weights": self.option("node_weights"),
            "lists the nodes": self.option("nodes"),
            "holds the sources": self.apart,
        }

    def read(self, **other_files: str | None) -> Graph:
        """`other_files` are the command's further inputs, under the names that the user knows them by."""
        piped = [
            name for name, file in {"GRAPH": self.file, "--apart": self.apart, **other_files}.items() if file == "-"
        ]
        if len(piped) > 1:
            raise ValueError(f"only one of {' and '.join(piped)} can come from standard input")
        client = self.where["client"] = connect(self.context)
        options, self.started = self.reading | {"threads": self.where["threads"]}, time.perf_counter()
        with status("Reading the graph"):
            if self.earlier is None:
                graph = Graph.read_by(Reading(**options), self.file, self.where["backend"], client=client)
            else:
                graph = read_again(self.file, self.earlier, options, backend=self.where["backend"], client=client)
        self.clock("read_seconds")
        self.describe(graph)
        return graph

    def read_sources(self, graph: Graph) -> Keyed | None:
        if self.apart is None:
            return None
        with offering():  # the reading options are the graph's
            found, notes = read_values(self.apart, graph.n_nodes, usual=SOURCE_NAMES)
        notes = [note.replace("label", "source", 1) for note in notes]
        self.summary.add("Apart", notes, apart=notes)
        return found

    def describe(self, graph: Graph) -> None:
        """Begin the summary."""
        size = ", ".join([plural(graph.n_nodes, "node"), plural(graph.n_edges, "edge"), *graph.kinds])
        self.summary.add("Graph", [size], nodes=graph.n_nodes, edges=graph.n_edges, kinds=graph.kinds)
        self.summary.add("Input", graph.notes, input=graph.notes)

    def clock(self, name: str = "seconds") -> None:
        """Note the time that a step took, and start on the next."""
        begun, self.started = self.started, time.perf_counter()
        self.summary.fields[name] = round(self.started - begun, 6)

    def add_times(self, backend: str, verb: str = "cluster") -> None:
        times = "{read_seconds:.2f} s to read, {seconds:.2f} s".format_map(self.summary.fields)
        self.summary.add("Time", [f"{times} to {verb} on {backend}"], backend=backend)

    def show(self) -> None:
        """Labels on standard output move the summary to standard error."""
        self.summary.show(self.as_json, sys.stderr if self.context.params.get("path") == "-" else sys.stdout)


@with_groups(reading=read_options)
def run_options(
    context: Context,
    file: Annotated[
        str, Argument(metavar="GRAPH", help="The graph's file, a folder of Parquet parts, or - for standard input.")
    ],
    *,
    backend: Annotated[str, Option(help="auto, cuda or cpu. For cluster also cugraph, its own Leiden.")] = "auto",
    threads: Annotated[int | None, Option(min=1, help="The most CPU threads to use.", show_default="all cores")] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler, such as tcp://127.0.0.1:8786."),
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="With --scheduler, wait until it has so many workers.")] = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> Run:
    if workers is not None and scheduler is None:
        raise ValueError("--workers needs --scheduler")
    preset_for(context.params.get("effort", "balanced"), 0)  # refuses a bad effort before a large file is read
    return Run(context, file, reading, {"backend": backend, "threads": threads}, as_json)


def connect(context: Context) -> Any:
    """The client for `--scheduler`, if it is given. It closes when the command ends."""
    if (scheduler := context.params["scheduler"]) is None:
        return None
    distributed = require("distributed", "--scheduler")
    from ..dask.group import patience, running_workers  # which imports Dask

    if not scheduler.strip():  # Dask would start a cluster of its own
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        client = context.with_resource(distributed.Client(scheduler, set_as_default=False))
    except (OSError, RuntimeError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    if (wanted := context.params["workers"]) and (n_found := len(running_workers(client, wanted))) < wanted:
        raise WorkerError(f"only {n_found} of {wanted} workers were running after {patience():g} s")
    return client
