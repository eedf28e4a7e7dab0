"""`gpuasm hierarchy`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from typer import Context, Option

from .. import hierarchies
from ..graph import Graph
from ..inputs.forms import plural
from ..io.writing import write_columns
from ..objectives import Objective
from ..search.efforts import plan_for
from .options import (
    AsJson,
    BackendName,
    Effort,
    Escape,
    GraphFile,
    Scheduler,
    Seed,
    Threads,
    Workers,
    objective_options,
    read_options,
    with_groups,
)
from .output import OutputFormat, checked_format, output_option, protect_pipe, written_rows
from .reading import connect
from .summary import facts, graph_rows, objective_rows, show, status


@with_groups(objective=partial(objective_options, objective="modularity"), read=read_options)
def hierarchy(
    context: Context,
    file: GraphFile,
    *,
    max_size: Annotated[float, Option(help="Divide each cluster with more nodes, or more node weight.")] = 10,
    output: Annotated[str | None, output_option("node,level,cluster,parent")] = None,
    output_format: OutputFormat = None,
    escape: Escape = True,
    effort: Effort = "balanced",
    seed: Seed = 0,
    backend: BackendName = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
    objective: Objective,
    read: Callable[..., Graph],
) -> None:
    """Cluster a graph, and divide the clusters that are too large, level by level."""
    plan_for(effort, 0)  # refuses these before a large file is read
    hierarchies.check_max_size(max_size)
    output_format = checked_format(output, output_format, file, context.params["node_weights"])
    protect_pipe(output, file)

    client = connect(context, scheduler, workers)
    started = time.perf_counter()
    with status("Reading the graph"):
        graph = read(file, backend=backend, threads=threads, client=client)
    loaded = time.perf_counter()
    tree = hierarchies.hierarchy(
        graph, objective, max_size=max_size, effort=effort, seed=seed, backend=backend, threads=threads, client=client
    )
    seconds, top, counts = time.perf_counter() - loaded, tree.top, np.bincount(tree.levels).tolist()

    summary = facts(graph, tree.n_clusters, top.quality, top.objective, seconds)
    summary |= {"backend": top.backend, "read_seconds": round(loaded - started, 6), "levels": counts}
    summary |= {"undivided": tree.undivided.tolist(), "cautions": tree.cautions()}
    levels = [f"{level}: {plural(count, 'cluster')}" for level, count in enumerate(counts)]
    rows = [*graph_rows(graph), *objective_rows(summary), ("Levels", levels), ("Caution", summary["cautions"])]
    rows.append(("Time", [f"{loaded - started:.2f} s to read, {seconds:.2f} s to cluster on {top.backend}"]))
    n_escaped = 0 if output is None else write_columns(tree.columns(), output, output_format, escape)
    show(summary, rows + written_rows(output, n_escaped, summary), as_json, sys.stderr if output == "-" else sys.stdout)
