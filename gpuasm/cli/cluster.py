"""`gpuasm cluster`."""

from __future__ import annotations

import math
from functools import partial
from typing import Annotated, Any

from typer import Option

from .. import api
from ..backends import to_host
from ..clustering import Clustering
from ..inputs.advice import offering
from ..objectives import Objective
from ..search.constraints import Limits
from .options import Effort, Escape, Seed, objective_options, with_groups
from .output import OutputFormat, output_option, protect_labels, written_rows
from .prologue import Run, run_options
from .record import check_replaceable, save
from .summary import Rows, objective_rows

SIZES_SHOWN = 8
QUICK_TO_REPEAT = 500_000  # edges

_steering = partial(Option, rich_help_panel="Steering the result")


@with_groups(run=run_options, objective=objective_options)
def cluster(
    run: Run,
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
    objective: Objective,
) -> None:
    """Cluster a graph and print a summary."""
    limits = Limits(
        n_clusters, *(int(size) if size is not None and size.is_integer() else size for size in (min_size, max_size))
    )
    limits.check()
    output_format = run.checked_output(output, output_format)
    check_replaceable(output)

    graph = run.read(**{"--initial": initial})
    steering: dict[str, Any] = limits._asdict()
    start_notes: tuple[str, ...] = ()
    if initial is not None:
        from ..io.labels import read_labels

        with offering():  # the reading options are the graph's
            steering["initial"], start_notes = read_labels(
                initial, graph.nodes, escape=escape, allow_new=True, sides=graph.sides
            )
        protect_labels(output, "--initial", initial, graph.nodes, escape)
    # With "auto" the search may still have to leave a GPU that is too small for it.
    result = api.cluster(graph, objective, effort=effort, seed=seed, **run.where, **steering)

    summary = run.summary(result)
    sizes = ", ".join(map(str, to_host(result.sizes[:SIZES_SHOWN]))) + ", ..." * (result.n_clusters > SIZES_SHOWN)
    rows = [("Initial", start_notes), *objective_rows(summary)]
    if initial is not None:
        summary["initial"] = list(start_notes)
    rows.append(("Clusters", [f"{result.n_clusters:,}" + f" (sizes {sizes})" * bool(sizes)]))
    if stability is None:
        stability = objective.is_auto or graph.n_edges < QUICK_TO_REPEAT
    rows += [*_diagnosed(result, stability, summary), run.time_row(summary)]
    rows += written_rows(output, save(result, output, output_format, escape, run), summary)
    run.show(graph, summary, rows)


def _diagnosed(result: Clustering, repeat: bool, summary: dict[str, Any]) -> Rows:
    """Add to the summary how far to trust the clusters, and return the same as rows."""
    stability = result.stability if repeat and not math.isnan(result.stability) else None
    summary |= {"modularity": result.modularity, "evidence": result.evidence, "stability": stability}
    summary["cautions"] = result.cautions(repeat)
    figures = f"modularity {result.modularity:.4f}, evidence {result.evidence:,.0f} bits"
    figures += "" if stability is None else f", stability {stability:.2f}"
    return [("Structure", [figures]), ("Caution", summary["cautions"])]
