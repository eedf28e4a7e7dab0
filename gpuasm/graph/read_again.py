"""Reads new data as an earlier graph was read, and stops where that would change an edge that nobody touched."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..inputs.advice import FILE_OPTIONS, Fix, InputError
from ..inputs.forms import Decisions
from ..inputs.labels import Keyed
from ..inputs.reading import COLUMN_OPTIONS, Reading
from ..io import is_file
from ..io.streams import suffix_of
from . import Graph

ONCE = ("mutual", "symmetric")  # the decisions by which two equal directions count once
AS_BEFORE = Fix("To take the larger direction, so that each edge still counts once", {"symmetrize": "max"})


def lasting_reading(graph: Graph) -> Reading:
    """With its kind among the options, since later data may not declare it."""
    return graph.reading.overridden(**{name: True for name in graph.kinds if name != "multiplex"})


def has_columns(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns") or hasattr(data, "schema")


def fitted(reading: Reading, data: Any) -> Reading:
    """Without the options that belong to another form of data."""
    if is_file(data):
        return reading if data == "-" or reading.suffix in (None, suffix_of(data)) else reading.without(*FILE_OPTIONS)
    if has_columns(data):
        return reading.without(*FILE_OPTIONS)
    kept = {"weight", "layer"} if hasattr(data, "is_directed") else {"weight"} if reading.weight is False else set()
    return reading.without(*FILE_OPTIONS, *set(COLUMN_OPTIONS) - kept)


def read_like(data: Any, earlier: Graph, options: Mapping[str, Any], **where: Any) -> Graph:
    """A node keeps its weight, unless that is an attribute of the data."""
    reading, weights = lasting_reading(earlier), earlier.kind.node_weights
    if weights is not None and not (reading.node_weights and hasattr(data, "is_directed")):
        reading = replace(reading, node_weights=Keyed(weights, earlier.nodes, earlier.sides))
    by_layer = "multiplex" in earlier.kinds and reading.layer is None and not is_file(data)
    return read_again(data, reading, options, by_layer, **where)


def read_again(data: Any, earlier: Reading, options: Mapping[str, Any], by_layer: bool = False, **where: Any) -> Graph:
    """`options` replace the earlier ones. With `by_layer`, the data is what `Graph.from_layers` takes."""
    reading = (earlier if by_layer else fitted(earlier, data)).overridden(**options, is_later=True, steps=())
    graph = Graph.read_by(reading, data, by_layer=by_layer, **where)
    with reading.advising():
        for now in graph.reading.decisions:
            for before in earlier.decided(now.layer):
                _check_alike(before, now, reading)
    return graph


def _check_alike(before: Decisions, now: Decisions, reading: Reading) -> None:
    subject = "the edges" if now.layer is None else f"the edges of layer {now.layer!r}"
    summed = Fix("To add up the two directions", {"symmetrize": "sum"})
    if before.directions in ONCE and now.directions == "two-way":
        cause = f"{subject} were all listed in both directions, and so counted once. Now only some are"
        fixes = [] if now.is_undirected else [AS_BEFORE, summed]  # symmetrize has no effect on an undirected graph
        raise InputError(f"{cause}, which would double their weights", *fixes)
    if before.directions == "two-way" and now.directions in ONCE:
        cause = f"the two directions of {subject} were added up. Now all are listed in both and would count once"
        raise InputError(f"{cause}, which would halve their weights", *[] if now.is_undirected else [summed])
    if reading.loops is None and {before.loops, now.loops} == {"kept", "similarity"}:
        was_kept = before.loops == "kept"
        raise InputError(
            f"the self-loops of {subject} were {'kept, and now' if was_kept else 'left out, and no longer'} look "
            "like the diagonal of a similarity matrix",
            Fix("To treat them as before", {"loops": was_kept}),
        )
