"""`gpuasm score`."""

from typing import Annotated, Any

from typer import Argument

from .. import api
from ..calls import Call
from ..inputs.advice import offering
from ..io.labels import read_labels
from .options import labels_options, objective_from, objective_options, with_groups
from .prologue import Run, run_options
from .record import resumed


@with_groups(run=run_options, columns=labels_options, flags=objective_options)
def score(
    run: Run,
    labels: Annotated[str, Argument(metavar="LABELS", help="Rows of node and label, or one label a line.")],
    columns: dict[str, Any],
    flags: dict[str, Any],
) -> None:
    """Score a clustering of a graph under an objective, by default the one that it was found under."""
    objective = resumed(run, labels, flags)[1] or objective_from()
    graph = run.read(LABELS=labels)
    with offering(encoding="labels_encoding"):
        found = read_labels(labels, graph.nodes, **columns, sides=graph.sides)
    client = run.where["client"]
    backend = run.where["backend"] if client else "auto"
    objective = Call(graph, backend, run.where["threads"], client).scaled(objective)
    quality = api.quality(graph, found.codes, objective, backend=backend, client=client)
    n_clusters = int(found.codes.max(initial=-1)) + 1
    run.clock()
    run.summary.add("Labels", found.notes, labels=found.notes, backend=graph.backend.name)
    run.summary.add_score(objective, quality, n_clusters)
    run.summary.add("Clusters", [f"{n_clusters:,}"])
    run.show()
