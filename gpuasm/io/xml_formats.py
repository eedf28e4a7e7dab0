"""GraphML and GEXF. Both declare attributes under ids, and give their values in elements of each node and edge.

Expat parses them as a stream, which is several times faster than building a tree.
"""

from __future__ import annotations

from collections import defaultdict
from typing import IO, Any
from xml.parsers import expat

from ..inputs.column_names import Role, role_of
from ..inputs.forms import Entries
from ..inputs.reading import Reading
from .declared_nodes import Attributes, declared_edges, distinct_names, positions_of


class _Document:
    def __init__(self) -> None:
        self.elements: dict[str, list[dict[str, str]]] = defaultdict(list)  # by their tag
        self.values: dict[tuple[str, Any], tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
        self.owner, self.at, self.text = "graph", 0, [""]  # the latest element that may have values, and its position
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EntityDeclHandler = self.start, self.refuse_entity
        self.parser.buffer_text = True

    def start(self, tag: str, element: dict[str, str]) -> None:
        if tag in ("data", "attvalue", "default"):
            key = element.get("key") or element.get("for") or element.get("id")
            places, self.text = self.values[self.owner, key]
            places.append(self.at)
            self.text.append(element.get("value", ""))
            if tag != "attvalue":
                self.parser.CharacterDataHandler, self.parser.EndElementHandler = self.add_text, self.end_text
        elif tag in ("edge", "node", "key", "attribute", "attributes", "graph", "nodes", "hyperedge"):
            if tag == "attribute":  # GEXF's key
                tag, element["for"] = "key", self.elements["attributes"][-1].get("class", "")
            self.owner, self.at = tag, len(self.elements[tag])
            self.elements[tag].append(element)
        elif ":" in tag:
            self.start(tag.partition(":")[2], element)

    def add_text(self, text: str) -> None:
        self.text[-1] += text

    def end_text(self, _: str) -> None:
        self.parser.CharacterDataHandler = self.parser.EndElementHandler = None

    def refuse_entity(self, *_: object) -> None:
        raise ValueError("a file that declares XML entities is refused: they can expand without bound")

    def attributes(self, owner: str, options: Reading) -> Attributes:
        """NetworkX declares one key for whole weights, and another of the same name for the rest."""
        keys = {at: key for at, key in enumerate(self.elements["key"]) if key.get("for", "all") in (owner, "all")}
        names = {key.get("id"): key.get("attr.name", key.get("title", key.get("id", ""))) for key in keys.values()}
        given: dict[str, dict[int, str]] = defaultdict(dict)
        others = {key.get("id") for key in self.elements["key"]} - names.keys()  # the graph's values follow its edges
        for (tag, key), (places, values) in self.values.items():
            if tag == owner and key not in others:
                given[name := names.get(key, key or "")].update(zip(places, values, strict=True))
                is_used = owner == "edge" and (name in options.column_names or role_of(name) is Role.WEIGHT)
                if is_used and len(given[name]) < len(places):
                    raise ValueError(f"the edges' {name!r} changes over time; save the graph at one time")
        declared = zip(*self.values["key", None], strict=True)
        defaults = {names[keys[at].get("id")]: text.strip() for at, text in declared if at in keys}
        rows = range(len(self.elements[owner]))
        return {name: [given[name].get(at) or defaults.get(name) or None for at in rows] for name in given | defaults}


def read_xml(stream: IO[bytes], options: Reading) -> Entries:
    title, document = "GEXF" if options.format == "gexf" else "GraphML", _Document()
    try:
        document.parser.Parse(stream.read().lstrip(), True)  # XML declares its own encoding
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"this is not valid {title}: {error}") from None
    finally:
        del document.parser  # a cycle would keep all the elements in memory
    graphs, nodes, edges = (document.elements[tag] for tag in ("graph", "node", "edge"))
    if document.elements["hyperedge"]:
        raise ValueError("the file has a hyperedge, which joins any number of nodes; save it as edges")
    if len(graphs) != 1 or len(document.elements["nodes"]) > 1:
        raise ValueError("the file holds no graph, several graphs, or nested ones; save one flat graph")

    of_nodes, of_edges = (document.attributes(owner, options) for owner in ("node", "edge"))
    own_keys = set().union(*edges)
    for name in own_keys & {"weight", options.layer}:  # GEXF's edges have a weight and a kind of their own
        declared = of_edges.get(name) or [None] * len(edges)
        of_edges[name] = [edge.get(name) or other for edge, other in zip(edges, declared, strict=True)]
    ids: list[Any] = [node.get("id") for node in nodes]
    ends = positions_of(ids, *([edge.get(end) for edge in edges] for end in ("source", "target")))
    if ids == [f"n{at}" for at in range(len(nodes))] and title == "GraphML":  # igraph and yEd make these up
        ids = distinct_names(of_nodes, "name", "label") or ids
    usual = graphs[0].get("edgedefault", graphs[0].get("defaultedgetype"))
    said = (
        [edge.get("directed", edge.get("type", usual)) for edge in edges]
        if own_keys & {"directed", "type"}
        else [usual]
    )
    is_arc = [each in ("directed", "true", "1") for each in said]
    return declared_edges(title, ids, ends, is_arc, of_nodes, of_edges, options)
