"""GEXF, as Gephi and NetworkX write it. Expat parses it as a stream, which is faster than building a tree."""

from __future__ import annotations

from typing import IO, Any

from ..inputs.forms import Entries
from .declared import declared_edges, parse_xml, positions_of, weight_attribute
from .options import ReadOptions


class _Document:
    """The XML attributes of the elements that matter."""

    def __init__(self) -> None:
        self.graphs: list[dict[str, str]] = []
        self.ids: list[Any] = []
        self.edges: list[dict[str, str]] = []
        self.keys: dict[str, str] = {}  # for the title of each attribute that the edges may have, its id
        self.values: dict[str, list[tuple[int, str | None]]] = {}  # for each such id, the edges with a value, and that
        self.defaults: dict[str, list[str]] = {}
        self._class, self._key, self._in_edge = "", "", False

    def start(self, name: str, element: dict[str, str]) -> list[str] | None:
        if name == "edge":
            self.edges.append(element)
            self._in_edge = True
        elif name == "node":
            self.ids.append(element.get("id"))
            self._in_edge = False
        elif name == "attvalue" and self._in_edge:
            key = element.get("for", element.get("id", ""))
            self.values.setdefault(key, []).append((len(self.edges) - 1, element.get("value")))
        elif name == "attributes":
            self._class = element.get("class", "")
        elif name == "attribute" and self._class == "edge":
            self._key = self.keys[element.get("title", "")] = element.get("id", "")
        elif name == "default" and self._class == "edge":
            return self.defaults.setdefault(self._key, [])
        elif (name == "graph" and self.graphs) or (name == "nodes" and self.ids):
            raise ValueError("the file holds several graphs, or nested ones; save one flat graph")
        elif name == "graph":
            self.graphs.append(element)
        return None

    def declared(self, title: str) -> list[str | None]:
        """Each edge's value of an attribute."""
        key = self.keys.get(title, "")
        values = dict(given := self.values.get(key, []))
        if len(values) < len(given):
            raise ValueError(f"the edges' {title!r} changes over time; save the graph at one time")
        default = "".join(self.defaults.get(key, ())).strip() or None
        return [values.get(at, default) for at in range(len(self.edges))]


def read_gexf(stream: IO[bytes], options: ReadOptions) -> Entries:
    document = _Document()
    parse_xml(stream.read(), "GEXF", document.start)
    if not document.graphs:
        raise ValueError("this is not valid GEXF: it has no graph")
    edges, ids = document.edges, document.ids
    own = [edge.get("weight") for edge in edges]
    weight = weight_attribute([*document.keys, *["weight"] * any(own)], options.weight)
    values = document.declared(str(weight))
    if str(weight).lower() == "weight":  # an edge has one of its own, besides any that the file declares
        values = [first or second for first, second in zip(own, values, strict=True)]
    ends = positions_of(ids, *([edge.get(end) for edge in edges] for end in ("source", "target")))
    usual = document.graphs[0].get("defaultedgetype")
    return declared_edges("GEXF", ids, ends, [edge.get("type", usual) == "directed" for edge in edges], values, weight)
