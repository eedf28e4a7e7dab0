"""`gpuasm axioms`."""

import json
import os
import runpy
import sys
from typing import Annotated, Any

from typer import Argument, Option

from .. import objectives
from ..objectives import AdaptiveScaleModularity
from .options import AsJson, objective_from, objective_options, with_groups
from .summary import status

# One objective from each class that the axioms tell apart.
SURVEYED = (
    objectives.Modularity(1),
    objectives.Modularity(2),
    objectives.FixedScaleModularity(1),
    AdaptiveScaleModularity("volume", 2),
    AdaptiveScaleModularity(1, 1.9),
    AdaptiveScaleModularity(1, 2),
    AdaptiveScaleModularity(0, 0.5),
    AdaptiveScaleModularity(0, 2),
    objectives.NormalizedCut(1),
    objectives.UnnormalizedCut(),
    objectives.CPM(0.1),
    objectives.ConnectedComponents(),
)


@with_groups(flags=objective_options)
def axioms(
    own: Annotated[
        list[str] | None,
        Argument(metavar="FILE.py:NAME", help="Your own objectives or functions. The file is run as Python."),
    ] = None,
    *,
    trials: Annotated[int | None, Option(min=1, help="Trials in each search for a counterexample.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same report.")] = 0,
    as_json: AsJson = False,
    flags: dict[str, Any],
) -> None:
    """Show which axioms an objective breaks, and on which graph. With none named, survey the built-in ones."""
    from ..axioms import Table, check

    named = [objective_from(**flags)] if flags else []
    if named and named[0].is_auto and not flags.keys() & {"scale", "resolution"}:
        named = [objective_from(**flags, scale="volume")]
    subjects = [*named, *map(_load, own or ())] or list(SURVEYED)
    reports = []
    for position, subject in enumerate(subjects, 1):
        with status(f"Checking {position} of {len(subjects)}"):
            reports.append(check(subject, trials=trials, seed=seed))
    if as_json:
        print(json.dumps([report.to_dict() for report in reports]))
    else:
        print(*reports, Table(reports), sep="\n\n")


def _load(reference: str) -> Any:
    path, _, name = reference.rpartition(":")
    if not path.endswith(".py"):
        raise ValueError(f"expected FILE.py:NAME, not {reference!r}. A built-in objective is chosen with --objective")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))  # as Python does for a script
    names = runpy.run_path(path)
    if name not in names:
        raise ValueError(f"{path} does not define {name!r}")
    return names[name]
