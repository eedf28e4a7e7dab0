"""Reads new data by the rules that an earlier graph was read with, so that equal edges get equal weights."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from ..inputs.labels import MISSING
from ..inputs.matrices import library_of
from . import Graph
from .build import Rules
from .difference import origins_of
from .read import read

COLUMNS = ("source", "target", "weight", "layer")


def rules_of(graph: Graph) -> dict[str, Any]:
    """The options that it was given, and those that stand for what was decided from its data."""
    rules = dict(graph.rules) | {name: True for name in graph.kinds if name != "multiplex"}
    if _mutual_notes(graph):  # one more edge that is listed once would otherwise double all the others
        rules.setdefault("symmetrize", "max")
    if any("similarity of 1" in note for note in graph.notes):
        rules.setdefault("loops", False)
    if graph.layers is not None and graph.layers.names is not None and graph.layers.weights is not None:
        rules["layer_weights"] = dict(zip(graph.layers.names, graph.layers.weights, strict=True))
    return rules


def _mutual_notes(graph: Graph) -> tuple[str, ...]:
    has_arcs = graph.layers is not None and graph.layers.has_arcs
    return () if has_arcs else tuple(note for note in graph.notes if note.startswith("every edge is listed in both"))


def has_columns(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns") or hasattr(data, "schema")


def read_like(data: Any, earlier: Graph, backend: str, client: Any = None) -> Graph:
    """`data` as a graph of the earlier one's kind. A node keeps its weight, and a new one weighs 1."""
    rules, is_file = rules_of(earlier), isinstance(data, str | os.PathLike)
    is_object = bool(library_of(data) & {"networkx", "igraph", "cugraph"})
    layer_weights, attribute = rules.pop("layer_weights", None), rules.pop("node_weights", None)
    is_layered = "multiplex" in earlier.kinds and "layer" not in rules
    if not (is_file or is_layered or has_columns(data)):
        kept = ("weight", "layer") if is_object else ()
        rules = {name: rule for name, rule in rules.items() if name not in COLUMNS or name in kept or rule is False}
    if attribute is not None and (is_object or is_file):
        rules["node_weights"] = attribute
    options = {field.name: rules[field.name] for field in fields(Rules) if field.name in rules}
    if is_layered:
        graph = Graph.from_layers(data, backend=backend, **options)
    elif is_file and options != rules:
        graph = read(data, backend=backend, **rules)
    else:
        graph = Graph(data, backend, client=client, **options)
    if _mutual_notes(earlier):  # it stays a decision, and does not become the user's option
        graph.rules = {name: rule for name, rule in graph.rules.items() if name != "symmetrize"}
        graph.notes += _mutual_notes(earlier)
    return weighed_like(graph, earlier, layer_weights, backend)


def weighed_like(graph: Graph, earlier: Graph, layer_weights: Mapping[Any, float] | None, backend: str) -> Graph:
    more: dict[str, Any] = {}
    if layer_weights and graph.layers is not None and graph.layers.names is not None:
        present = set(map(str, graph.layers.names))
        more["layer_weights"] = {name: weight for name, weight in layer_weights.items() if str(name) in present}
    if (weights := earlier.kind.node_weights) is not None and graph.kind.node_weights is None:
        origins = origins_of(earlier, graph)
        more["node_weights"] = weights if origins is None else np.where(origins == MISSING, 1.0, weights[origins])
    return Graph(graph, backend, **more) if more else graph
