"""`gpuasm update`."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from typing import Annotated, Any

import numpy as np
from typer import Context, Option

from ..calls import Call
from ..graph import Graph
from ..graph.digests import cluster_digests, name_digests, partition_digest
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
    Effort,
    Escape,
    LabelColumn,
    LabelsEncoding,
    NodeColumn,
    Seed,
    objective_flags,
    objective_options,
    with_groups,
)
from .output import SUFFIX, OutputFormat, output_option, protect_labels, written_rows
from .prologue import Run, run_options
from .record import Record, check_replaceable, digests_of, has_rows_here, save
from .summary import Rows, objective_rows

CHANGES = ("kept", "grew", "shrank", "merged", "split", "new", "ended")


@with_groups(run=run_options, flags=objective_flags)
def update(
    run: Run,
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
    node_column: NodeColumn = None,
    label_column: LabelColumn = None,
    labels_encoding: LabelsEncoding = "utf-8",
    effort: Effort = "balanced",
    seed: Seed = 0,
    flags: dict[str, Any],
) -> None:
    """Bring earlier clusters up to date with a changed graph. They keep their labels and their scale."""
    from ..io.labels import read_earlier_labels

    if previous != "-":
        os.stat(os.path.expanduser(previous))  # a wrong path must not pass for a missing record
    record = Record.beside(previous)
    if record is not None:
        run.reading = record.options_for(run.file) | run.reading
    flags = {name: value for name, value in flags.items() if _is_given(run.context, name)}
    if record is None and not flags:
        raise ValueError(
            f"{previous} has no {SUFFIX} file beside it, so its scale is unknown. Give the objective that its "
            "summary showed, such as --scale 5000 or --objective modularity, or use --scale auto to choose one anew"
        )
    objective = objective_options(**flags) if record is None else record.objective_with(flags)
    request = checked_request(objective, run.where["backend"], effort, seed, hold, **(record.limits if record else {}))
    is_in_place = output is not None and would_change(output, previous)
    output_format = run.checked_output(output, output_format, may_have_names=is_in_place)
    protect_labels(output, "--previous", previous)
    check_replaceable(output)

    graph = run.read(**{"--previous": previous})
    with offering(encoding="labels_encoding"):
        options = ReadOptions(source=node_column, target=label_column, encoding=labels_encoding)
        found = read_earlier_labels(previous, graph.nodes, graph.sides, options, escape)
    if not graph.n_nodes and len(found.names) and is_in_place:
        raise ValueError(
            f"{run.file} has no nodes, so every label in {previous} would be lost; write the labels elsewhere"
        )
    result = revise(Call(graph, **run.where), request, _previous(found, record, graph, objective, previous), hold, None)

    summary = run.summary(result) | {"previous": list(found.notes)}
    rows = [("Previous", found.notes), *objective_rows(summary), *_change_rows(result, summary)]
    rows.append(run.time_row(summary, "update"))
    rows += written_rows(output, save(result, output, output_format, escape, run), summary)
    run.show(graph, summary, rows)


def _is_given(context: Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name != "DEFAULT"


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
