"""`gpuasm sweep`."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Annotated, Any

from typer import Context, Option

from .. import sweeps
from ..graph import Graph
from ..io.writing import check_writable, replacing, would_change
from ..objectives import Objective
from ..search.efforts import plan_for
from .options import (
    AsJson,
    BackendName,
    Effort,
    GraphFile,
    Scheduler,
    Threads,
    Workers,
    objective_options,
    read_options,
    with_groups,
)
from .reading import connect
from .summary import facts, graph_rows, parameters, show, status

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


def _objective_flags(**options: Any) -> dict[str, Any]:
    return options


_objective_flags.__wrapped__ = objective_options  # type: ignore[attr-defined]  # lends it the signature


@with_groups(objective=_objective_flags, read=read_options)
def sweep(
    context: Context,
    file: GraphFile,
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
    backend: BackendName = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
    objective: dict[str, Any],
    read: Callable[..., Graph],
) -> None:
    """Cluster a graph at many scales, and show where the clusters are stable."""
    plan_for(effort, 0)  # refuses a bad effort before a large file is read
    picture = None if plot is None else _picture(plot, file)
    objectives = _objectives(values, **objective)
    client = connect(context, scheduler, workers)
    with status("Reading the graph"):
        graph = read(file, backend=backend, threads=threads, client=client)
    started = time.perf_counter()
    found = sweeps.sweep(graph, objectives, seeds=seeds, effort=effort, backend=backend, threads=threads, client=client)
    seconds = time.perf_counter() - started

    summary = facts(graph, 0, 0.0, found.objectives[0], seconds)
    summary = {key: value for key, value in summary.items() if key not in ("n_clusters", "quality", "parameters")}
    summary["backend"] = found[0].backend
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
    rows = [*graph_rows(graph), ("Objective", [summary["objective"]]), ("Scales", found.text_table().splitlines())]
    rows.append(("Time", [f"{seconds:.2f} s for {len(found) * seeds} runs on {summary['backend']}"]))
    show(summary, rows, as_json, sys.stdout)
    if picture is not None:
        path, picture_format = picture
        with replacing(path) as stream:
            found.plot().savefig(stream, format=picture_format)


def _picture(path: str, graph_file: str) -> tuple[str, str]:
    """The path and the format of `--plot`, checked before the work."""
    if find_spec("matplotlib") is None:
        raise ImportError("--plot needs Matplotlib. Install it with: pip install matplotlib")
    from matplotlib.backend_bases import FigureCanvasBase

    if not (suffix := os.path.splitext(path)[1][1:].lower()):
        path, suffix = path.rstrip(".") + ".png", "png"
    check_writable(path)
    if would_change(path, graph_file):
        raise ValueError(f"{path} is the graph itself, or lies in its folder of parts; save the plot elsewhere")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot tell the format of {path}; end it in .png, .pdf or .svg")
    return path, suffix
