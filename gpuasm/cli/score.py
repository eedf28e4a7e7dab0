"""`gpuasm score`."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any

from typer import Argument

from .. import api
from ..calls import Call
from ..inputs.advice import offering
from ..io.labels import read_labels
from .options import Escape, LabelColumn, LabelsEncoding, NodeColumn, objective_flags, objective_options, with_groups
from .prologue import Run, run_options
from .record import resumed
from .summary import objective_rows


@with_groups(run=run_options, flags=objective_flags)
def score(
    run: Run,
    labels: Annotated[str, Argument(metavar="LABELS", help="Rows of node and label, or one label a line.")],
    *,
    node_column: NodeColumn = None,
    label_column: LabelColumn = None,
    labels_encoding: LabelsEncoding = "utf-8",
    escape: Escape = True,
    flags: dict[str, Any],
) -> None:
    """Score a clustering of a graph under an objective, by default the one that it was found under."""
    objective = resumed(run, labels, flags)[1] or objective_options()
    graph = run.read(LABELS=labels)
    with offering(encoding="labels_encoding"):
        columns = partial(read_labels, node_column=node_column, label_column=label_column)
        found = columns(labels, graph.nodes, encoding=labels_encoding, escape=escape, sides=graph.sides)
    client = run.where["client"]
    backend = run.where["backend"] if client else "auto"
    objective = Call(graph, backend, run.where["threads"], client).scaled(objective)
    quality = api.quality(graph, found.codes, objective, backend=backend, client=client)
    n_clusters = int(found.codes.max(initial=-1)) + 1
    summary = run.facts(graph, n_clusters, quality, objective) | {"labels": list(found.notes)}
    run.show(graph, summary, [("Labels", found.notes), *objective_rows(summary), ("Clusters", [f"{n_clusters:,}"])])
