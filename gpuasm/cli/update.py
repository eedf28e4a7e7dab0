"""`gpuasm update`."""

import warnings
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
from ..search.incremental import is_local
from ..updates import checked_request, revise
from ..updates.apart import kept_apart
from ..updates.previous import Previous
from .options import Apart, Effort, Seed, labels_options, objective_options, with_groups
from .output import SUFFIX, Output
from .prologue import Run, run_options
from .record import Record, check_replaceable, has_rows_here, resumed, save
from .summary import records

CHANGES = ("kept", "grew", "shrank", "changed", "merged", "split", "new", "ended")


@with_groups(run=run_options, output=Output, columns=labels_options, flags=objective_options)
def update(
    run: Run,
    *,
    previous: Annotated[
        str, Option(metavar="LABELS", help=f"The earlier labels. LABELS{SUFFIX} beside them has their scale.")
    ],
    output: Output,
    hold: Annotated[
        bool, Option("--hold", help="Keep the labelled nodes where they are; place only new ones.")
    ] = False,
    columns: dict[str, Any],
    apart: Apart = None,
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
    run.apart = apart or (record and record.apart)
    if apart is None and run.apart == "-":
        raise ValueError(f"{previous} keeps sources apart that were read from a pipe; give them again with --apart")
    request = checked_request(objective, run.where["backend"], effort, seed, hold, **(record.limits if record else {}))
    is_in_place = output.path is not None and would_change(output.path, previous)
    output.check(run, may_have_names=is_in_place)
    output.spare_labels("--previous", previous)
    check_replaceable(output.path)

    graph = run.read(**{"--previous": previous})
    with offering(encoding="labels_encoding"):
        found, notes = read_values(previous, graph.n_nodes, **columns)
    with blaming(previous):
        before = _previous(found, record, graph, objective, previous)
    n_kept = int(np.count_nonzero(before.clusters != MISSING))
    if is_in_place and len(before.names) and not n_kept and not (record and graph.n_nodes):
        cause = f"{run.file} has none of the nodes in {previous}"
        raise ValueError(f"{cause}, so every label would be lost; write the labels elsewhere")
    counts = {"new": graph.n_nodes - n_kept, "no longer in the graph": int(before.sizes.sum()) - n_kept}
    notes += [f"{plural(count, 'node')} {what}" for what, count in counts.items() if count]
    sources = run.read_sources(graph)  # the recorded file may outlive some of its nodes
    request, before = kept_apart(
        request, before, graph, sources, None, found.names if apart else sources and sources.names
    )
    result = revise(Call(graph, **run.where), request, before, hold, None)
    run.clock()

    run.summary.add("Previous", notes, previous=notes)
    run.summary.add_score(result.objective, result.quality, result.n_clusters)
    run.summary.add("Clusters", [f"{result.n_clusters:,}"])
    rows = records(result.change_columns())
    changes = {change: sum(row["change"] == change for row in rows) for change in CHANGES}
    told = ", ".join(f"{count:,} {change}" for change, count in changes.items() if count)
    changed = [row for row in rows if row["change"] != "kept"]
    run.summary.add("Changes", [told] if told else [], changes=changes, changed=changed)
    run.add_times(result.backend, "update")
    save(result, output, run)
    run.show()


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
