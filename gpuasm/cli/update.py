"""`gpuasm update`."""

from __future__ import annotations

import warnings
from collections import Counter
from typing import Annotated, Any

import numpy as np
from typer import Option

from ..calls import Call
from ..graph import Graph
from ..graph.digests import cluster_digests, name_digests, partition_digest
from ..inputs.advice import offering
from ..inputs.forms import plural
from ..inputs.labels import MISSING, Keyed, label_codes
from ..io.labels import read_values
from ..io.streams import blaming
from ..io.writing import would_change
from ..objectives import Objective
from ..search.revising import is_local
from ..updates import Update, checked_request, revise
from ..updates.previous import Previous
from .options import (
    Effort,
    Escape,
    LabelColumn,
    LabelsEncoding,
    NodeColumn,
    Seed,
    objective_flags,
    with_groups,
)
from .output import SUFFIX, OutputFormat, output_option, protect_labels, written_rows
from .prologue import Run, run_options
from .record import Record, check_replaceable, has_rows_here, resumed, save
from .summary import Rows, objective_rows

CHANGES = ("kept", "grew", "shrank", "changed", "merged", "split", "new", "ended")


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
    record, objective = resumed(run, previous, flags)
    if objective is None:
        raise ValueError(
            f"{previous} has no {SUFFIX} file beside it, so its scale is unknown. Give the objective that its "
            "summary showed, such as --scale 5000 or --objective modularity, or use --scale auto to choose one anew"
        )
    request = checked_request(objective, run.where["backend"], effort, seed, hold, **(record.limits if record else {}))
    is_in_place = output is not None and would_change(output, previous)
    output_format = run.checked_output(output, output_format, may_have_names=is_in_place)
    protect_labels(output, "--previous", previous)
    check_replaceable(output)

    graph = run.read(**{"--previous": previous})
    with offering(encoding="labels_encoding"):
        found, notes = read_values(previous, graph.n_nodes, node_column, label_column, labels_encoding, escape)
    with blaming(previous):
        before = _previous(found, record, graph, objective, previous)
    n_kept = int(np.count_nonzero(before.clusters != MISSING))
    if is_in_place and len(before.names) and not n_kept and not (record and graph.n_nodes):
        cause = f"{run.file} has none of the nodes in {previous}"
        raise ValueError(f"{cause}, so every label would be lost; write the labels elsewhere")
    counts = {"new": graph.n_nodes - n_kept, "no longer in the graph": int(before.sizes.sum()) - n_kept}
    notes += [f"{plural(count, 'node')} {what}" for what, count in counts.items() if count]
    result = revise(Call(graph, **run.where), request, before, hold, None)

    summary = run.summary(result) | {"previous": notes}
    rows = [("Previous", notes), *objective_rows(summary), *_change_rows(result, summary)]
    rows.append(run.time_row(summary, "update"))
    rows += written_rows(output, save(result, output, output_format, escape, run), summary)
    run.show(graph, summary, rows)


def _previous(found: Keyed, record: Record | None, graph: Graph, objective: Objective, file: str) -> Previous:
    """A cluster counts as changed, unless the record has its digest."""
    before = Previous.of_labels(found, graph)
    if record is None:
        return before
    codes = label_codes(found.values, "previous")
    if found.names is None or partition_digest(name_digests(found.names, found.sides), codes) != record.partition:
        warnings.warn(
            f"the clusters in {file} have changed since its {SUFFIX} file was written, whose settings still apply",
            stacklevel=1,
        )
    if record.clusters is not None and objective == record.objective and has_rows_here(graph):
        names, clusters = name_digests(graph.nodes, graph.sides), before.clusters
        is_same = np.isin(cluster_digests(graph, names, clusters, len(before.names)), record.clusters)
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
