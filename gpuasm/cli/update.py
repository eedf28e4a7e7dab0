"""`gpuasm update`."""

from __future__ import annotations

import os
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any

import numpy as np
from typer import Context, Option

from ..calls import Call
from ..graph import Graph
from ..graph.fingerprints import cluster_digests, name_digests, partition_digest
from ..inputs.advice import offering
from ..inputs.labels import MISSING
from ..io.options import ReadOptions
from ..io.writing import would_change
from ..objectives import Objective
from ..search.revising import is_local
from ..updates import Update, checked_request, revise
from ..updates.naming import in_order
from ..updates.previous import Previous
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
from .output import OutputFormat, checked_format, may_feed, output_option, protect_pipe, written_rows
from .reading import connect
from .record import SUFFIX, Record, check_replaceable, digests_of, given_options, has_rows_here, save
from .summary import Rows, facts, graph_rows, objective_rows, show, status

CHANGES = ("kept", "grew", "shrank", "merged", "split", "new", "ended")


@wraps(objective_options)
def _objective_flags(**flags: Any) -> dict[str, Any]:
    """They make an objective only together with the record."""
    return flags


@with_groups(flags=_objective_flags, read=read_options)
def update(
    context: Context,
    file: GraphFile,
    *,
    previous: Annotated[
        str, Option(metavar="LABELS", help=f"The earlier labels. LABELS{SUFFIX} beside them has their scale.")
    ],
    output: Annotated[str | None, output_option("node,cluster")] = None,
    output_format: OutputFormat = None,
    escape: Escape = True,
    hold: Annotated[
        bool, Option("--hold", help="Keep the labelled nodes where they are; place only new ones.")
    ] = False,
    node_column: Annotated[str | None, Option(help="The column of nodes in LABELS: a name, or a position.")] = None,
    label_column: Annotated[str | None, Option(help="The column of labels in LABELS.")] = None,
    labels_encoding: Annotated[str, Option(help="The encoding of LABELS.")] = "utf-8",
    effort: Effort = "balanced",
    seed: Seed = 0,
    backend: BackendName = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
    flags: dict[str, Any],
    read: Callable[..., Graph],
) -> None:
    """Bring earlier clusters up to date with a changed graph. They keep their labels and their scale."""
    from ..io.labels import read_earlier_labels

    if file == previous == "-":
        raise ValueError("only one of GRAPH and --previous can come from standard input")
    if previous != "-":
        os.stat(os.path.expanduser(previous))  # a wrong path must not pass for a missing record
    record = Record.beside(previous)
    if record is not None:
        read = partial(read, **record.options_for(file) | given_options(read))
    flags = {name: value for name, value in flags.items() if _is_given(context, name)}
    if record is None and not flags:
        raise ValueError(
            f"{previous} has no {SUFFIX} file beside it, so its scale is unknown. Give the objective that its "
            "summary showed, such as --scale 5000 or --objective modularity, or use --scale auto to choose one anew"
        )
    objective = objective_options(**flags) if record is None else record.objective_with(flags)
    request = checked_request(objective, backend, effort, seed, hold, **(record.limits if record else {}))
    output_format = checked_format(output, output_format, file, read.keywords["node_weights"])  # type: ignore[attr-defined]
    if output is not None:
        protect_pipe(output, file, may_have_names=would_change(output, previous))
        _protect_previous(output, previous)
        check_replaceable(output)

    client = connect(context, scheduler, workers)
    started = time.perf_counter()
    with status("Reading the graph and the labels"):
        graph = read(file, backend=backend, threads=threads, client=client)
        with offering(encoding="labels_encoding"):
            options = ReadOptions(source=node_column, target=label_column, encoding=labels_encoding)
            found = read_earlier_labels(previous, graph.nodes, graph.sides, options, escape)
    if not graph.n_nodes and len(found.names) and output is not None and would_change(output, previous):
        raise ValueError(f"{file} has no nodes, so every label in {previous} would be lost; write the labels elsewhere")
    loaded = time.perf_counter()
    before = _previous(found, record, graph, objective, previous)
    result = revise(Call(graph, backend, threads, client), request, before, hold, None)
    seconds = time.perf_counter() - loaded

    summary = facts(graph, result.n_clusters, result.quality, result.objective, seconds)
    summary |= {"backend": result.backend, "read_seconds": round(loaded - started, 6), "previous": list(found.notes)}
    rows = [*graph_rows(graph), ("Previous", found.notes), *objective_rows(summary), *_change_rows(result, summary)]
    rows.append(("Time", [f"{loaded - started:.2f} s to read, {seconds:.2f} s to update on {result.backend}"]))
    rows += written_rows(output, save(result, output, output_format, escape, file, read), summary)
    show(summary, rows, as_json, sys.stderr if output == "-" else sys.stdout)


def _is_given(context: Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name != "DEFAULT"


def _protect_previous(output: str, previous: str) -> None:
    """Labels may be updated in place, if the file holds nothing else."""
    from ..io.labels import holds_only_clusters

    is_replaced = would_change(output, previous) or may_feed(output, previous)
    if is_replaced and (output == "-" or not holds_only_clusters(output, may_have_names=True)):
        raise ValueError(
            "the labels would replace --previous, which holds more than the columns node and cluster; "
            "write them elsewhere"
        )


def _previous(found: Any, record: Record | None, graph: Graph, objective: Objective, file: str) -> Previous:
    """A cluster counts as changed, unless the record has its digest."""
    order, count = in_order(found.names), len(found.names)
    clusters = np.append(np.argsort(order), MISSING).astype(np.int32)[found.codes]
    sizes = np.bincount(found.listed_codes[found.listed_codes != MISSING], minlength=count)
    before = Previous(found.names[order], sizes[order], clusters, np.full(count, np.inf))
    if record is None:
        return before
    if found.listed is None or partition_digest(name_digests(found.listed), found.listed_codes) != record.partition:
        warnings.warn(
            f"the clusters in {file} have changed since its {SUFFIX} file was written, whose settings still apply",
            stacklevel=1,
        )
    if record.clusters is not None and objective == record.objective and has_rows_here(graph):
        is_same = np.isin(cluster_digests(graph, digests_of(graph), clusters, count), record.clusters)
        if is_local(objective) or (is_same.all() and (clusters != MISSING).all()):
            before.wear[is_same] = 0
    return before._replace(next_number=record.next_number)


def _change_rows(result: Update, summary: dict[str, Any]) -> Rows:
    """Add to the summary what became of the clusters, and return the counts as rows."""
    columns = {name: column.tolist() for name, column in result.change_columns().items()}
    counts = Counter(columns["change"])
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    summary["changes"] = {change: counts[change] for change in CHANGES}
    summary["changed"] = [row for row in rows if row["change"] != "kept"]
    told = ", ".join(f"{counts[change]:,} {change}" for change in CHANGES if counts[change])
    return [("Clusters", [f"{result.n_clusters:,}"]), ("Changes", [told] * bool(told))]
