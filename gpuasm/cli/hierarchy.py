"""`gpuasm hierarchy`."""

from __future__ import annotations

from functools import partial
from typing import Annotated

import numpy as np
from typer import Option

from .. import hierarchies
from ..inputs.forms import plural
from ..io.writing import write_columns
from ..objectives import Objective
from .options import Effort, Escape, Seed, objective_options, with_groups
from .output import OutputFormat, output_option, written_rows
from .prologue import Run, run_options
from .summary import objective_rows


@with_groups(run=run_options, objective=partial(objective_options, objective="modularity"))
def hierarchy(
    run: Run,
    *,
    max_size: Annotated[float, Option(help="Divide each cluster with more nodes, or more node weight.")] = 10,
    output: Annotated[str | None, output_option("node,level,cluster,parent")] = None,
    output_format: OutputFormat = None,
    escape: Escape = True,
    effort: Effort = "balanced",
    seed: Seed = 0,
    objective: Objective,
) -> None:
    """Cluster a graph, and divide the clusters that are too large, level by level."""
    hierarchies.check_max_size(max_size)
    output_format = run.checked_output(output, output_format)
    graph = run.read()
    tree = hierarchies.hierarchy(graph, objective, max_size=max_size, effort=effort, seed=seed, **run.where)

    summary, counts = run.summary(tree.top, tree.n_clusters), np.bincount(tree.levels).tolist()
    summary |= {"levels": counts, "undivided": tree.undivided.tolist(), "cautions": tree.cautions()}
    levels = [f"{level}: {plural(count, 'cluster')}" for level, count in enumerate(counts)]
    rows = [*objective_rows(summary), ("Levels", levels), ("Caution", summary["cautions"]), run.time_row(summary)]
    n_escaped = 0 if output is None else write_columns(tree.columns(), output, output_format, escape)
    run.show(graph, summary, rows + written_rows(output, n_escaped, summary))
