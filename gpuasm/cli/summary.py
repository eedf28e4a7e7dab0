"""What a command says about its work, to a person or as JSON."""

from __future__ import annotations

import json
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from ..graph import Graph
from ..inputs.advice import Options
from ..inputs.forms import plural
from ..objectives import Objective
from .options import OBJECTIVES

Rows = list[tuple[str, Sequence[str]]]  # a heading and its lines


def as_flags(options: Options) -> str:
    """The library's options as they are typed here."""
    return " ".join(_flag(name.replace("_", "-"), value) for name, value in options.items())


def _flag(name: str, value: Any) -> str:
    if isinstance(value, list):
        return " ".join(_flag(name, each) for each in value)
    if isinstance(value, bool):
        return "--unweighted" if name == "weight" else f"--{'' if value else 'no-'}{name}"
    if not isinstance(value, str):
        return f"--{name} {value}"
    # Every shell knows double quotes, but some characters are special inside them.
    return f"--{name} {shlex.quote(value)}" if re.search(r'["$`!\\]', value) else f'--{name} "{value}"'


@contextmanager
def status(message: str) -> Iterator[None]:
    """Show `message` on a terminal while the work lasts."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(message)):
        yield


def facts(graph: Graph, n_clusters: int, quality: float, objective: Objective, seconds: float) -> dict[str, Any]:
    """The fields that every JSON summary has."""
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "kinds": list(graph.kinds),
        "n_clusters": n_clusters,
        "quality": quality,
        "objective": objective_name(objective),
        "parameters": parameters(objective),
        "backend": graph.backend.name,
        "seconds": round(seconds, 6),
        "input": list(graph.notes),
    }


def objective_name(objective: Objective) -> str:
    return next(name for name, cls in OBJECTIVES.items() if type(objective) is cls)


def parameters(objective: Objective) -> dict[str, Any]:
    return {name: value for name, value in vars(objective).items() if value is not None}


def graph_rows(graph: Graph) -> Rows:
    counts = plural(graph.n_nodes, "node"), plural(graph.n_edges, "edge")
    return [("Graph", [", ".join([*counts, *graph.kinds])]), ("Input", graph.notes)]


def objective_rows(summary: dict[str, Any]) -> Rows:
    """The objective as the flags that would choose it again."""
    flags = (f" --{name} {str(value).removesuffix('.0')}" for name, value in summary["parameters"].items())
    return [("Objective", [summary["objective"] + "".join(flags)]), ("Quality", [f"{summary['quality']:.6g}"])]


def show(summary: dict[str, Any], rows: Rows, as_json: bool, stream: TextIO) -> None:
    if as_json:
        print(json.dumps(summary), file=stream)
        return
    encoding = stream.encoding or "utf-8"  # a StringIO has none
    for heading, lines in rows:
        for at, line in enumerate(lines):
            printable = line.encode(encoding, "backslashreplace").decode(encoding)
            print(f"{'' if at else heading:<11}{printable}", file=stream)
