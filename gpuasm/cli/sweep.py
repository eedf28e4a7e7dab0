"""`gpuasm sweep`."""

import math
from typing import Annotated, Any

from typer import Option

from .. import sweeps
from ..objectives import Objective
from .options import Effort, objective_from, objective_options, with_groups
from .output import Plot, picture_saver
from .prologue import Run, run_options
from .summary import objective_name, parameters

_PARAMETERS = {"adaptive": "scale", "fixed-scale": "scale", "normalized-cut": "penalty"}


def _objectives(values: str | None, **options: Any) -> list[Objective] | Objective:
    """The objective once for each of the values of its scale, or just once if there are none."""
    if values is None:
        return objective_from(**options)
    try:
        numbers: list[Any] = [float(value) for value in values.split(",")]
    except ValueError:
        raise ValueError(f"--values must be numbers between commas, such as 0.5,1,2, not {values!r}") from None
    objective = options.get("objective", "adaptive")
    has_scale = objective == "adaptive" and options.keys() & {"scale", "resolution"}
    if (name := "gamma" if has_scale else _PARAMETERS.get(objective, "resolution")) in options:
        raise ValueError(f"--values sets --{name}; give only one of them")
    return [objective_from(**options | {name: number}) for number in numbers]


@with_groups(run=run_options, flags=objective_options)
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
    plot: Plot = None,
    effort: Effort = "balanced",
    flags: dict[str, Any],
) -> None:
    """Cluster a graph at many scales, and show where the clusters are stable."""
    save_picture, objectives = picture_saver(plot, run.files), _objectives(values, **flags)
    found = sweeps.sweep(run.read(), objectives, seeds=seeds, effort=effort, **run.where)
    run.clock()

    scales = [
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
    name, ranges = objective_name(found[0].objective), [list(span) for span in found.stable_ranges()]
    run.summary.add("Objective", [name], objective=name)
    run.summary.add("Scales", found.text_table().splitlines(), scales=scales, chosen=found.chosen, stable_ranges=ranges)
    run.add_times(found[0].backend, f"make {len(found) * seeds} runs")
    run.show()
    save_picture(found.plot)
