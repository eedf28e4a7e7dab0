"""`gpuasm sweep`."""

from __future__ import annotations

import math
from typing import Annotated, Any

from typer import Option

from .. import sweeps
from ..objectives import Objective
from .options import Effort, objective_flags, objective_options, with_groups
from .output import checked_picture, save_picture
from .prologue import Run, run_options
from .summary import parameters

_PARAMETERS = {"adaptive": "scale", "fixed-scale": "scale", "normalized-cut": "penalty"}


def _objectives(values: str | None, **options: Any) -> list[Objective] | Objective:
    """The objective once for each of the values of its scale, or just once if there are none."""
    if values is None:
        return objective_options(**options)
    try:
        numbers: list[Any] = [float(value) for value in values.split(",")]
    except ValueError:
        raise ValueError(f"--values must be numbers between commas, such as 0.5,1,2, not {values!r}") from None
    name = _PARAMETERS.get(options["objective"], "resolution")
    if options["objective"] == "adaptive" and (options["scale"] or options["resolution"]):
        name = "gamma"
    if options[name] is not None:
        raise ValueError(f"--values sets --{name}; give only one of them")
    return [objective_options(**options | {name: number}) for number in numbers]


@with_groups(run=run_options, objective=objective_flags)
def sweep(
    run: Run,
    *,
    values: Annotated[
        str | None,
        Option(
            help="Resolutions, scales or penalties to try, between commas; of gamma if adaptive's scale is given.",
            show_default="13 around the objective's own",
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, help="How many seeds to try at each scale.")] = 3,
    plot: Annotated[str | None, Option(help="Save a picture of the sweep, such as sweep.png or sweep.pdf.")] = None,
    effort: Effort = "balanced",
    objective: dict[str, Any],
) -> None:
    """Cluster a graph at many scales, and show where the clusters are stable."""
    picture = checked_picture(plot, run.file, run.reading.get("node_weights"))
    objectives = _objectives(values, **objective)
    graph = run.read()
    found = sweeps.sweep(graph, objectives, seeds=seeds, effort=effort, **run.where)

    summary = run.summary(found[0])
    summary = {key: value for key, value in summary.items() if key not in ("n_clusters", "quality", "parameters")}
    summary["scales"] = [
        {
            "parameters": parameters(result.objective),
            "n_clusters": result.n_clusters,
            "quality": result.quality,
            "seed": found.seeds[runs.index(result)],
            "evidence": bits,
            "agreement": None if math.isnan(agreement) else agreement,
        }
        for result, runs, agreement, bits in zip(found, found.runs, found.agreement, found.evidence, strict=True)
    ]
    summary["chosen"] = found.chosen
    summary["stable_ranges"] = [list(span) for span in found.stable_ranges()]
    rows = [("Objective", [summary["objective"]]), ("Scales", found.text_table().splitlines())]
    rows.append(("Time", [f"{summary['seconds']:.2f} s for {len(found) * seeds} runs on {summary['backend']}"]))
    run.show(graph, summary, [*rows])
    save_picture(picture, found.plot)
