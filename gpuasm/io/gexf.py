"""GEXF, as Gephi and NetworkX write it. Expat parses it as a stream, which is faster than building a tree."""

from __future__ import annotations

from collections import defaultdict
from typing import IO, Any

from ..inputs.forms import Entries
from ..inputs.graph_objects import with_layer_attribute
from ..inputs.reading import Reading
from ..inputs.sides import with_declared_sides
from .declared_nodes import Element, declared_edges, parse_xml, positions_of, weight_attribute


def read_gexf(stream: IO[bytes], options: Reading) -> Entries:
    graphs: list[Element] = []
    edges: list[Element] = []
    ids: list[Any] = []
    keys: dict[str, str] = {}  # for the title of each attribute that the edges may have, its id
    defaults: dict[str, list[str]] = defaultdict(list)  # for each such id, the pieces of its default's text
    given: dict[str, list[tuple[int, str | None]]] = defaultdict(list)  # and the edges with a value, and that value
    sides: list[str | None] = []
    owner = key = side_key = ""  # whether nodes or edges are being described, and by which attribute

    def start(name: str, element: Element) -> list[str] | None:
        nonlocal owner, key, side_key
        if name == "edge":
            owner = name
            edges.append(element)
        elif name == "node":
            owner = name
            ids.append(element.get("id"))
        elif name == "attvalue" and owner == "edge":
            given[element.get("for", element.get("id", ""))].append((len(edges) - 1, element.get("value")))
        elif name == "attvalue" and element.get("for", element.get("id")) == side_key:
            sides.append(element.get("value"))
        elif name == "attribute" and owner == "node" and element.get("title") == "bipartite":
            side_key = element.get("id", "")
        elif name == "attributes":
            owner = element.get("class", "")
        elif name == "attribute" and owner == "edge":
            key = keys[element.get("title", "")] = element.get("id", "")
        elif name == "default" and owner == "edge":
            return defaults[key]
        elif (name == "graph" and graphs) or (name == "nodes" and ids):
            raise ValueError("the file holds several graphs, or nested ones; save one flat graph")
        elif name == "graph":
            graphs.append(element)
        return None

    parse_xml(stream.read(), "GEXF", start)
    if not graphs:
        raise ValueError("this is not valid GEXF: it has no graph")
    own = [edge.get("weight") for edge in edges]
    weight = weight_attribute([*keys, *["weight"] * any(own)], options.weight)

    def values_of(title: Any) -> list[str | None]:
        key = keys.get(str(title), "")
        if len(by_edge := dict(given[key])) < len(given[key]):
            raise ValueError(f"the edges' {title!r} changes over time; save the graph at one time")
        default = "".join(defaults[key]).strip() or None
        return [by_edge.get(at, default) for at in range(len(edges))]

    values = values_of(weight)
    if str(weight).lower() == "weight":  # an edge has one of its own, besides any that the file declares
        values = [first or second for first, second in zip(own, values, strict=True)]
    ends = positions_of(ids, *([edge.get(end) for edge in edges] for end in ("source", "target")))
    usual = graphs[0].get("defaultedgetype")
    found = declared_edges("GEXF", ids, ends, [edge.get("type", usual) == "directed" for edge in edges], values, weight)
    if (layer := options.layer) is not None:  # Gephi's own `kind` tells parallel edges apart
        found = with_layer_attribute(
            found, values_of(layer) if layer in keys else [e.get(str(layer)) for e in edges], layer
        )
    return with_declared_sides(found, sides)
