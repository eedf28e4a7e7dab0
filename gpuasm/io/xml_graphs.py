"""GraphML and GEXF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from ..inputs.forms import Entries
from .declared import declared_edges, positions_of, tell_apart, weight_attribute
from .options import ReadOptions

PIECE_BYTES = 2**16


class _Document:
    """A file's one graph. Its nodes and edges are handed out and then emptied, so that it is never all in memory."""

    def __init__(self, stream: IO[bytes], title: str, options: ReadOptions) -> None:
        self.title, self.text = title, stream.read()
        if options.encoding != ReadOptions.encoding:  # otherwise XML declares its own
            self.text = re.sub(r"^\ufeff?<\?xml.*?\?>", "", self.text.decode(options.encoding)).encode()
        if re.search(rb"<\0?!\0?E\0?N\0?T\0?I\0?T\0?Y", self.text):
            raise ValueError(f"{title} that declares XML entities is refused: they can expand without bound")
        self.graph: dict[str, str] | None = None  # its attributes, known at the end

    def elements(self) -> Iterator[tuple[str, Element]]:
        """Each element after its children, with its name in no namespace."""
        parser: Any = XMLPullParser()
        names: dict[str, str] = {}
        text = self.text.lstrip()
        try:
            for start in range(0, len(text) + PIECE_BYTES, PIECE_BYTES):
                parser.feed(text[start : start + PIECE_BYTES]) if start < len(text) else parser.close()
                for _, element in parser.read_events():
                    name = names.get(element.tag) or names.setdefault(element.tag, element.tag.rpartition("}")[2])
                    if name == "graph":
                        if self.graph is not None:
                            raise ValueError("the file holds several graphs, or nested ones; save one flat graph")
                        self.graph = element.attrib
                    yield name, element
                    if name in ("node", "edge"):
                        element.clear()
        except (ParseError, LookupError) as error:
            raise ValueError(f"this is not valid {self.title}: {error}") from None
        if self.graph is None:
            raise ValueError(f"this is not valid {self.title}: it has no graph")


def _values(edges: list[dict[Any, Any]], keys: list[Any], default: str | None) -> list[str | None]:
    """Each edge's value under any of the keys. NetworkX declares one for whole weights, and another for the rest."""
    values: list[str | None] = [default] * len(edges)
    for key in keys:
        values = [(data.get(key) or "").strip() or value for data, value in zip(edges, values, strict=True)]
    return values


def read_graphml(stream: IO[bytes], options: ReadOptions) -> Entries:
    document = _Document(stream, "GraphML", options)
    keys: dict[tuple[str, str], list[Element]] = {}
    ids: list[Any] = []
    node_data, edge_data, sources, targets, directions = [], [], [], [], []
    for name, element in document.elements():
        if name == "edge":
            sources.append(element.get("source"))
            targets.append(element.get("target"))
            directions.append(element.get("directed"))
            edge_data.append({child.get("key"): child.text for child in element})
        elif name == "node":
            ids.append(element.get("id"))
            node_data.append({child.get("key"): child.text for child in element})
        elif name == "key":
            for domain in ("node", "edge"):
                if element.get("for", "all") in (domain, "all"):
                    keys.setdefault((domain, element.get("attr.name") or element.get("id", "")), []).append(element)
        elif name == "hyperedge":
            raise ValueError(
                "the file has a hyperedge, which joins any number of nodes; save it as edges between pairs"
            )

    def attribute(domain: str, name: Any, data: list[dict[Any, Any]]) -> list[str | None]:
        declared = keys.get((domain, name), [])
        default = next(filter(None, (key.findtext("{*}default", "").strip() for key in declared)), None)
        return _values(data, [key.get("id") for key in declared], default)

    ends = positions_of(ids, sources, targets)
    if ids == [f"n{at}" for at in range(len(node_data))]:  # igraph and yEd make these up, and keep the names apart
        ids = next(filter(tell_apart, (attribute("node", name, node_data) for name in ("name", "label"))), ids)
    weight = weight_attribute([name for domain, name in keys if domain == "edge"], options.weight)
    default = (document.graph or {}).get("edgedefault") == "directed"
    is_arc = [default if direction is None else direction in ("true", "1") for direction in directions]
    return declared_edges("GraphML", ids, ends, is_arc, attribute("edge", weight, edge_data), weight)


def read_gexf(stream: IO[bytes], options: ReadOptions) -> Entries:
    document = _Document(stream, "GEXF", options)
    keys: dict[str, tuple[Any, str | None]] = {}  # each attribute of the edges: its id and its default
    ids: list[Any] = []
    edge_data, sources, targets, directions, repeated = [], [], [], [], set()
    for name, element in document.elements():
        if name == "edge":
            sources.append(element.get("source"))
            targets.append(element.get("target"))
            directions.append(element.get("type"))
            data: dict[Any, Any] = {None: element.get("weight")}
            for value in element.iterfind("{*}attvalues/{*}attvalue") if len(element) else ():
                if (key := value.get("for", value.get("id", ""))) in data:
                    repeated.add(key)
                data[key] = value.get("value")
            edge_data.append(data)
        elif name == "node":
            if len(element) and element.find("{*}nodes/{*}node") is not None:
                raise ValueError("the file holds nested nodes; save one flat graph")
            ids.append(element.get("id"))
        elif name == "attributes" and element.get("class") == "edge":
            keys |= {each.get("title", ""): (each.get("id"), each.findtext("{*}default")) for each in element}
    has_own = any(data[None] for data in edge_data)
    weight = weight_attribute([*keys, *["weight"] * has_own], options.weight)
    key, default = keys.get(str(weight), ("", None))
    if key in repeated:
        raise ValueError(f"the edges' {weight!r} changes over time; save the graph at one time")
    # An edge has a weight of its own, besides any that the file declares.
    values = _values(edge_data, [key, *[None] * (str(weight).lower() == "weight")], default) if weight else []
    usual = (document.graph or {}).get("defaultedgetype")
    is_arc = [(direction or usual) == "directed" for direction in directions]
    return declared_edges("GEXF", ids, positions_of(ids, sources, targets), is_arc, values, weight)
