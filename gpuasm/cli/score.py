"""`gpuasm score`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Annotated

from typer import Argument, Context, Option

from .. import api
from ..calls import Call
from ..graph import Graph
from ..inputs.advice import offering
from ..objectives import Objective
from .options import (
    AsJson,
    BackendName,
    Escape,
    GraphFile,
    Scheduler,
    Workers,
    objective_options,
    read_options,
    with_groups,
)
from .reading import connect
from .summary import facts, graph_rows, objective_rows, show, status


@with_groups(objective=objective_options, read=read_options)
def score(
    context: Context,
    file: GraphFile,
    labels: Annotated[str, Argument(metavar="LABELS", help="Rows of node and label, or one label a line.")],
    *,
    node_column: Annotated[
        str | None, Option(help="The column of nodes in LABELS: a name, or a position from 0.")
    ] = None,
    label_column: Annotated[str | None, Option(help="The column of labels in LABELS.")] = None,
    labels_encoding: Annotated[str, Option(help="The encoding of LABELS.")] = "utf-8",
    escape: Escape = True,
    backend: BackendName = "auto",
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
    objective: Objective,
    read: Callable[..., Graph],
) -> None:
    """Score a clustering of a graph under an objective."""
    from ..io.labels import read_labels

    if file == labels == "-":
        raise ValueError("only one of GRAPH and LABELS can come from standard input")
    client = connect(context, scheduler, workers)
    with status("Reading the graph and the labels"):
        graph = read(file, backend=backend, client=client)
        with offering(encoding="labels_encoding"):
            found = read_labels(
                labels,
                graph.nodes,
                node_column=node_column,
                label_column=label_column,
                encoding=labels_encoding,
                escape=escape,
                sides=graph.sides,
            )
    started = time.perf_counter()
    backend = backend if client else "auto"
    objective = Call(graph, backend, None, client).scaled(objective)
    quality = api.quality(graph, found.codes, objective, backend=backend, client=client)
    n_clusters = int(found.codes.max(initial=-1)) + 1
    summary = facts(graph, n_clusters, quality, objective, time.perf_counter() - started)
    summary["labels"] = list(found.notes)
    rows = [*graph_rows(graph), ("Labels", found.notes), *objective_rows(summary), ("Clusters", [f"{n_clusters:,}"])]
    show(summary, rows, as_json, sys.stdout)
