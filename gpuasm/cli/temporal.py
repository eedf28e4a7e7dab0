"""`gpuasm temporal`."""

from typing import Annotated, Any

from typer import Option

from .. import slices
from ..inputs.forms import plural
from ..io.writing import label_columns
from .options import Effort, Seed, objective_from, objective_options, with_groups
from .output import Output, Plot, picture_saver
from .prologue import Run, connect, run_options


@with_groups(run=run_options, output=Output, flags=objective_options)
def temporal(
    run: Run,
    *,
    time: Annotated[str, Option(metavar="COLUMN", help="The column of times. Each distinct value is a slice.")],
    coupling: Annotated[
        float | None, Option(help="The weight that joins a node to itself in the next slice.", show_default="an edge's")
    ] = None,
    output: Output,
    plot: Plot = None,
    effort: Effort = "balanced",
    seed: Seed = 0,
    flags: dict[str, Any],
) -> None:
    """Follow clusters through the time slices of a table of edges.

    The objective is modularity, which is the default here, or cpm. The labels are rows of node,time,cluster.
    """
    objective = objective_from(**{"objective": "modularity"} | flags)
    output.check(run)
    save_picture = picture_saver(plot, run.files | {"is for the labels": output.path})
    options: Any = run.reading | run.where | {"client": connect(run.context), "effort": effort, "seed": seed}
    found = slices.temporal(run.file, objective, time=time, coupling=coupling, **options)
    run.clock()

    n_nodes, n_slices = int(found.places.max(initial=-1)) + 1, len(found.slices)
    run.summary.add(
        "Graph", [f"{plural(n_nodes, 'node')} in {plural(n_slices, 'slice')}"], nodes=n_nodes, slices=n_slices
    )
    run.summary.add("Input", found.notes, input=found.notes)
    run.summary.add("Coupling", [f"{found.coupling:g}"], coupling=found.coupling)
    run.summary.add_score(found.objective, found.quality, found.n_clusters)
    run.summary.add("Clusters", [f"{found.n_clusters:,}"])
    run.summary.add("Time", [f"{run.summary.fields['seconds']:.2f} s on {found.backend}"], backend=found.backend)
    output.write(run, lambda: label_columns(found))
    save_picture(found.plot)
    run.show()
