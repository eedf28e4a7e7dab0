"""What a command says about its work, to a person or as JSON."""

from __future__ import annotations

import dataclasses
import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from ..graph import Graph
from ..inputs.forms import plural
from ..objectives import Objective
from .options import OBJECTIVES

Rows = list[tuple[str, Sequence[str]]]  # a heading and its lines

_FLAGS = (
    "format|source|target|weight|symmetrize|separator|decimal|comment|skip_rows|encoding|key|node_column|label_column"
)


@contextmanager
def naming_flags() -> Iterator[None]:
    """The library's errors advise keyword arguments; here those are flags."""
    try:
        yield
    except ValueError as error:
        message = str(error).replace("weight=False", "--unweighted").replace("header=False", "--no-header")
        message = re.sub(
            rf"(?<= )({_FLAGS})=([\"'\d]?)", lambda m: f"--{m[1].replace('_', '-')} {m[2]}".strip(), message
        )
        raise ValueError(message) from None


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
        "n_clusters": n_clusters,
        "quality": quality,
        "objective": next(name for name, cls in OBJECTIVES.items() if type(objective) is cls),
        "parameters": dataclasses.asdict(objective),  # type: ignore[call-overload]
        "backend": graph.backend.name,
        "seconds": round(seconds, 6),
        "input": list(graph.notes),
    }


def graph_rows(graph: Graph) -> Rows:
    return [("Graph", [f"{plural(graph.n_nodes, 'node')}, {plural(graph.n_edges, 'edge')}"]), ("Input", graph.notes)]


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
