"""What every command that reads a graph does around its own work: check the outputs, connect, read, time, report."""

from __future__ import annotations

import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from ..dask import WorkerError
from ..graph import Graph
from ..graph.read_again import read_again
from ..inputs.reading import Reading
from ..io.writing import would_change
from ..objectives import Objective
from ..search.efforts import plan_for
from .options import AsJson, read_options, with_groups
from .output import checked_format, protect_pipe
from .summary import Rows, facts, graph_rows, show, status


@dataclass
class Run:
    """One command's graph, and where its calls run."""

    context: Context
    file: str
    reading: dict[str, Any]  # the options of `gpuasm.read` that were given
    where: dict[str, Any]  # `backend`, `threads` and `client`, as the public calls take them
    as_json: bool
    earlier: Reading | None = None  # from a record, for what the flags leave open
    read_seconds: float = 0.0
    started: float = 0.0  # when the graph had been read

    def _option(self, name: str) -> Any:
        return self.reading.get(name, getattr(self.earlier, name, None))

    @property
    def node_weights(self) -> Path | None:
        return self._option("node_weights")

    def checked_output(self, output: str | None, format: str | None, may_have_names: bool = False) -> str | None:
        """The format to write, once it is clear that writing costs none of the graph's files."""
        format = checked_format(output, format, self.file, self.node_weights)
        if output is not None and (nodes := self._option("nodes")) and would_change(output, nodes):
            raise ValueError(f"{output} lists the nodes; write the labels elsewhere")
        protect_pipe(output, self.file, may_have_names)
        return format

    def read(self, **other_files: str | None) -> Graph:
        """`other_files` are the command's further inputs, under the names that the user knows them by."""
        piped = [name for name, file in {"GRAPH": self.file, **other_files}.items() if file == "-"]
        if len(piped) > 1:
            raise ValueError(f"only one of {' and '.join(piped)} can come from standard input")
        client = self.where["client"] = _connect(self.context)
        options, begun = self.reading | {"threads": self.where["threads"]}, time.perf_counter()
        with status("Reading the graph"):
            if self.earlier is None:
                graph = Graph.read_by(Reading(**options), self.file, self.where["backend"], client=client)
            else:
                graph = read_again(self.file, self.earlier, options, backend=self.where["backend"], client=client)
        self.started = time.perf_counter()
        self.read_seconds = self.started - begun
        return graph

    def summary(self, result: Any, n_clusters: int | None = None) -> dict[str, Any]:
        """The fields of the JSON summary for a clustering that has just been found."""
        count = result.n_clusters if n_clusters is None else n_clusters
        return self.facts(result.graph, count, result.quality, result.objective) | {"backend": result.backend}

    def facts(self, graph: Graph, n_clusters: int, quality: float, objective: Objective) -> dict[str, Any]:
        found = facts(graph, n_clusters, quality, objective, time.perf_counter() - self.started)
        return found | {"read_seconds": round(self.read_seconds, 6)}

    def time_row(self, summary: dict[str, Any], verb: str = "cluster") -> tuple[str, list[str]]:
        times = f"{self.read_seconds:.2f} s to read, {summary['seconds']:.2f} s to {verb}"
        return "Time", [f"{times} on {summary['backend']}"]

    def show(self, graph: Graph, summary: dict[str, Any], rows: Rows) -> None:
        """Labels on standard output move the summary to standard error."""
        stream = sys.stderr if self.context.params.get("output") == "-" else sys.stdout
        show(summary, [*graph_rows(graph), *rows], self.as_json, stream)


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
    plan_for(context.params.get("effort", "balanced"), 0)  # refuses a bad effort before a large file is read
    return Run(context, file, reading, {"backend": backend, "threads": threads}, as_json)


def _connect(context: Context) -> Any:
    """The client for `--scheduler`, if it is given. It closes when the command ends."""
    if (scheduler := context.params["scheduler"]) is None:
        return None
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(f"--scheduler needs Dask ({error}). Install it with: pip install 'gpuasm[dask]'") from error
    from ..dask.group import patience, running_workers  # which imports Dask

    if not scheduler.strip():  # Dask would start a cluster of its own
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        client = context.with_resource(Client(scheduler, set_as_default=False))
    except (OSError, RuntimeError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    if (wanted := context.params["workers"]) and (n_found := len(running_workers(client, wanted))) < wanted:
        raise WorkerError(f"only {n_found} of {wanted} workers were running after {patience():g} s")
    return client
