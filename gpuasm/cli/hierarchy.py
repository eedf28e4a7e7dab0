"""`gpuasm hierarchy`."""

from typing import Annotated, Any

import numpy as np
from typer import Option

from .. import hierarchies
from ..inputs.forms import plural
from .options import Effort, Seed, objective_from, objective_options, with_groups
from .output import Output
from .prologue import Run, run_options


@with_groups(run=run_options, output=Output, flags=objective_options)
def hierarchy(
    run: Run,
    *,
    max_size: Annotated[float, Option(help="Divide each cluster with more nodes, or more node weight.")] = 10,
    output: Output,
    effort: Effort = "balanced",
    seed: Seed = 0,
    flags: dict[str, Any],
) -> None:
    """Cluster a graph, and divide the clusters that are too large, level by level.

    The default objective is modularity here, and the labels are rows of node,level,cluster,parent.
    """
    objective = objective_from(**{"objective": "modularity"} | flags)
    hierarchies.check_max_size(max_size)
    output.check(run)
    tree = hierarchies.hierarchy(run.read(), objective, max_size=max_size, effort=effort, seed=seed, **run.where)
    run.clock()

    run.summary.add_score(tree.top.objective, tree.top.quality, tree.n_clusters)
    counts = np.bincount(tree.levels).tolist()
    levels = [f"{level}: {plural(count, 'cluster')}" for level, count in enumerate(counts)]
    run.summary.add("Levels", levels, levels=counts, undivided=tree.undivided.tolist())
    run.summary.add("Caution", tree.cautions(), cautions=tree.cautions())
    run.add_times(tree.top.backend)
    output.write(run, tree.columns)
    run.show()
