"""`gpuasm cluster`."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from typer import Context, Option

from .. import api
from ..backends import to_host
from ..clustering import Clustering
from ..graph import Graph
from ..inputs.advice import offering
from ..io.writing import would_change
from ..objectives import Objective
from ..search.constraints import Limits
from ..search.efforts import plan_for
from .options import (
    AsJson,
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
from .output import OutputFormat, checked_format, may_feed, output_option, protect_pipe, written_rows
from .reading import connect
from .record import check_replaceable, save
from .summary import Rows, facts, graph_rows, objective_rows, show, status

SIZES_SHOWN = 8
QUICK_TO_REPEAT = 500_000  # edges

_steering = partial(Option, rich_help_panel="Steering the result")


@with_groups(objective=objective_options, read=read_options)
def cluster(
    context: Context,
    file: GraphFile,
    *,
    output: Annotated[str | None, output_option("node,cluster")] = None,
    output_format: OutputFormat = None,
    escape: Escape = True,
    n_clusters: Annotated[int | None, _steering(min=1, help="Find exactly this many clusters.")] = None,
    min_size: Annotated[
        float | None, _steering(help="The fewest nodes in a cluster, or the least node weight.")
    ] = None,
    max_size: Annotated[float | None, _steering(help="The most nodes in a cluster, or the most node weight.")] = None,
    initial: Annotated[str | None, _steering(metavar="LABELS", help="Start from the labels in this file.")] = None,
    effort: Effort = "balanced",
    seed: Seed = 0,
    stability: Annotated[
        bool | None,
        Option(
            help="Check with a second run that the clusters repeat.", show_default="unless large and at a set scale"
        ),
    ] = None,
    backend: Annotated[str, Option(help="auto, cuda, cpu, or cugraph for cuGraph's own Leiden.")] = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
    objective: Objective,
    read: Callable[..., Graph],
) -> None:
    """Cluster a graph and print a summary."""
    plan_for(effort, 0)  # refuses a bad effort before a large file is read
    limits = Limits(
        n_clusters, *(int(size) if size is not None and size.is_integer() else size for size in (min_size, max_size))
    )
    limits.check()
    if file == initial == "-":
        raise ValueError("only one of GRAPH and --initial can come from standard input")
    output_format = checked_format(output, output_format, file, context.params["node_weights"])
    protect_pipe(output, file)
    if output is not None:
        check_replaceable(output)

    client = connect(context, scheduler, workers)
    started = time.perf_counter()
    with status("Reading the graph"):
        graph = read(file, backend=backend, threads=threads, client=client)
    steering: dict[str, Any] = limits._asdict()
    start_notes: tuple[str, ...] = ()
    if initial is not None:
        from ..io.labels import read_labels

        with offering():  # the reading options are the graph's
            steering["initial"], start_notes = read_labels(
                initial, graph.nodes, escape=escape, allow_new=True, sides=graph.sides
            )
        if output is not None:
            _protect_start(output, initial, graph, escape)
    loaded = time.perf_counter()
    # With "auto" the search may still have to leave a GPU that is too small for it.
    result = api.cluster(
        graph, objective, effort=effort, seed=seed, backend=backend, threads=threads, client=client, **steering
    )
    seconds = time.perf_counter() - loaded

    summary = facts(graph, result.n_clusters, result.quality, result.objective, seconds)
    summary |= {"backend": result.backend, "read_seconds": round(loaded - started, 6)}
    sizes = ", ".join(map(str, to_host(result.sizes[:SIZES_SHOWN]))) + ", ..." * (result.n_clusters > SIZES_SHOWN)
    rows = [*graph_rows(graph), ("Initial", start_notes), *objective_rows(summary)]
    if initial is not None:
        summary["initial"] = list(start_notes)
    rows.append(("Clusters", [f"{result.n_clusters:,}" + f" (sizes {sizes})" * bool(sizes)]))
    if stability is None:
        stability = objective.is_auto or graph.n_edges < QUICK_TO_REPEAT
    rows += _diagnosed(result, stability, summary)
    rows.append(("Time", [f"{loaded - started:.2f} s to read, {seconds:.2f} s to cluster on {result.backend}"]))
    rows += written_rows(output, save(result, output, output_format, escape, file, read), summary)
    show(summary, rows, as_json, sys.stderr if output == "-" else sys.stdout)


def _diagnosed(result: Clustering, repeat: bool, summary: dict[str, Any]) -> Rows:
    """Add to the summary how far to trust the clusters, and return the same as rows."""
    stability = result.stability if repeat and not math.isnan(result.stability) else None
    summary |= {"modularity": result.modularity, "evidence": result.evidence, "stability": stability}
    summary["cautions"] = result.cautions(repeat)
    figures = f"modularity {result.modularity:.4f}, evidence {result.evidence:,.0f} bits"
    figures += "" if stability is None else f", stability {stability:.2f}"
    return [("Structure", [figures]), ("Caution", summary["cautions"])]


def _protect_start(output: str, initial: str, graph: Graph, escape: bool) -> None:
    """Labels may be improved in place, if the old clusters are all that is lost."""
    from ..io.labels import holds_only_clusters

    is_replaced = would_change(output, initial) or may_feed(output, initial)
    if is_replaced and (output == "-" or not holds_only_clusters(output, graph.nodes, escape)):
        raise ValueError(
            "the labels would replace --initial, which holds more than the columns node and cluster with a number "
            "for each of this graph's nodes; write them elsewhere"
        )
