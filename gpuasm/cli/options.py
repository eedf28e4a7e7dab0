"""Options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import objectives
from ..io import FORMATS
from ..objectives import AUTO, Objective
from ..objectives.information import MapEquation, Significance, Surprise

OBJECTIVES: dict[str, Any] = {
    "adaptive": objectives.AdaptiveScaleModularity,
    "modularity": objectives.Modularity,
    "fixed-scale": objectives.FixedScaleModularity,
    "normalized-cut": objectives.NormalizedCut,
    "unnormalized-cut": objectives.UnnormalizedCut,
    "cpm": objectives.CPM,
    "map-equation": MapEquation,
    "surprise": Surprise,
    "significance": Significance,
    "components": objectives.ConnectedComponents,
}

Effort = Annotated[str, Option(help="fast, balanced or best.")]
Seed = Annotated[int, Option(help="The same seed gives the same labels on every machine.")]
Apart = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="Each node's source, as rows of node and source. No cluster holds two nodes of one.",
        rich_help_panel="Steering the result",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Escape = Annotated[bool, Option(help="In CSV and TSV labels, a ' stands before a name that could be a formula.")]

_objective = functools.partial(Option, rich_help_panel="Objective")
_reading = functools.partial(Option, rich_help_panel="Reading the graph")
_kind = functools.partial(Option, rich_help_panel="The kind of graph")


def labels_options(
    node_column: Annotated[str | None, Option(help="The column of nodes in LABELS: a name or position from 0.")] = None,
    label_column: Annotated[str | None, Option(help="The column of labels in LABELS.")] = None,
    labels_encoding: Annotated[str, Option(help="The encoding of LABELS.")] = "utf-8",
    escape: Escape = True,
) -> dict[str, Any]:
    return {"node_column": node_column, "label_column": label_column, "encoding": labels_encoding, "escape": escape}


def objective_options(
    objective: Annotated[
        str | None,
        _objective(help=f"One of {', '.join(OBJECTIVES)}.", show_default="adaptive"),
    ] = None,
    scale: Annotated[
        str | None,
        _objective(help="Of adaptive (default: auto) and fixed-scale: a number, auto or volume. Less is finer."),
    ] = None,
    gamma: Annotated[float | None, _objective(help="Of adaptive (default: 2). More is finer.")] = None,
    resolution: Annotated[
        str | None, _objective(help="Of adaptive, modularity (default: 1) and cpm: a number or auto. More is finer.")
    ] = None,
    penalty: Annotated[float | None, _objective(help="The cost of a cluster in normalized-cut. Less is finer.")] = None,
) -> dict[str, Any]:
    """The options for `objective_from` that were given."""
    return {name: value for name, value in locals().items() if value is not None}


def objective_from(objective: str = "adaptive", **given: Any) -> Objective:
    if objective not in OBJECTIVES:
        raise ValueError(f"--objective must be one of {', '.join(OBJECTIVES)}, not {objective!r}")
    for name in given.keys() - _parameters(objective).keys():
        takers = " or ".join(other for other in OBJECTIVES if name in _parameters(other))
        raise ValueError(f"--{name} does not apply to the {objective} objective; it needs --objective {takers}")
    for name, field in _parameters(objective).items():
        if field.default is dataclasses.MISSING and name not in given:
            raise ValueError(f"--objective {objective} needs --{name}")
    for name, words in (("scale", (AUTO, "volume")), ("resolution", (AUTO,))):
        if name in given and given[name] not in words:
            try:
                given[name] = float(given[name])
            except ValueError:
                raise ValueError(f"--{name} must be a number or {' or '.join(words)}, not {given[name]!r}") from None
    if objective == "adaptive" and "resolution" not in given:
        given.setdefault("scale", AUTO)
    return OBJECTIVES[objective](**given)


def _parameters(objective: str) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(OBJECTIVES[objective])}


def read_options(
    format: Annotated[str | None, _reading(help=f"One of {', '.join(FORMATS)}.")] = None,
    source: Annotated[
        list[str] | None, _reading(help="The source column: a name, or a position from 0. Repeat it for several.")
    ] = None,
    target: Annotated[list[str] | None, _reading(help="The target column, or repeated, the columns.")] = None,
    nodes: Annotated[str | None, _reading(metavar="FILE", help="Ids that are nodes even without an edge.")] = None,
    weight: Annotated[str | None, _reading(help="The weight column or attribute.")] = None,
    unweighted: Annotated[bool, _reading("--unweighted", help="Ignore the weights.")] = False,
    symmetrize: Annotated[str | None, _reading(help="Take the max, mean or sum of an edge's two directions.")] = None,
    loops: Annotated[
        bool | None,
        _reading("--loops/--no-loops", help="Keep loops (default: all but a similarity matrix's diagonal of ones)."),
    ] = None,
    directed: Annotated[
        bool | None,
        _kind("--directed/--no-directed", help="Keep each edge's direction (default: if the file says so)."),
    ] = None,
    signed: Annotated[bool | None, _kind("--signed", help="Let negative weights keep nodes apart.")] = None,
    bipartite: Annotated[
        bool | None,
        _kind(
            "--bipartite/--no-bipartite",
            help="Sources and targets are two kinds of node (default: if the file says so).",
        ),
    ] = None,
    layer: Annotated[str | None, _kind(help="The column or attribute that names each edge's layer.")] = None,
    layer_weight: Annotated[
        list[str] | None, _kind(metavar="NAME=WEIGHT", help="What a layer counts for, if not 1. May be repeated.")
    ] = None,
    node_weights: Annotated[
        Path | None, _kind(metavar="FILE", help="Rows of node and weight: what each counts for in a cluster's size.")
    ] = None,
    separator: Annotated[str | None, _reading(help="One character, or tab, or space for any run of blanks.")] = None,
    header: Annotated[bool | None, _reading("--header/--no-header", help="Whether a row names the columns.")] = None,
    decimal: Annotated[str | None, _reading(help="The decimal mark: . or ,")] = None,
    comment: Annotated[str | None, _reading(help="The characters that start a comment line (default: #%).")] = None,
    skip_rows: Annotated[int | None, _reading(help="Lines to skip at the top.")] = None,
    encoding: Annotated[str | None, _reading(help="The text's encoding, if not utf-8: cp1252, say, or utf-16.")] = None,
    key: Annotated[
        str | None, _reading(help="The sheet of an .xlsx file, or the matrix in an .h5ad or .mat file.")
    ] = None,
) -> dict[str, Any]:
    """The options of `gpuasm.read` that were given."""
    options = dict(locals())
    if options.pop("unweighted"):
        if weight is not None:
            raise ValueError("--weight and --unweighted contradict each other")
        options["weight"] = False
    options |= {end: options[end][0] for end in ("source", "target") if len(options[end] or ()) == 1}
    options["separator"] = {"tab": "\t", r"\t": "\t", "space": " "}.get(separator or "", separator)
    options["layer_weights"] = dict(map(_layer_weight, options.pop("layer_weight") or ())) or None
    return {name: value for name, value in options.items() if value is not None}


def _layer_weight(text: str) -> tuple[str, float]:
    name, mark, weight = text.rpartition("=")
    try:
        return name, float(weight if mark else "")
    except ValueError:
        raise ValueError(f"--layer-weight must be like friends=0.5, not {text!r}") from None


def with_groups(**groups: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Offer each group's options in place of the parameter named after it, which then gets the group's result.

    Typer has no option groups of its own: it reads a command's options from its signature. Groups may share an option.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        own = inspect.signature(command, eval_str=True).parameters
        members = {name: inspect.signature(group, eval_str=True).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def run(**values: Any) -> Any:
            built = {name: groups[name](**{key: values[key] for key in members[name]}) for name in groups}
            return command(**{name: (values | built)[name] for name in own})

        parameters = {key: each for name in own for key, each in members.get(name, {name: own[name]}).items()}.values()
        signature = inspect.Signature([member.replace(kind=member.KEYWORD_ONLY) for member in parameters])
        run.__signature__ = signature  # type: ignore[attr-defined]
        run.__annotations__ = {member.name: member.annotation for member in parameters}
        return run

    return decorate
