"""GraphML and GEXF. Both declare attributes under ids, and give their values in elements of each node and edge.

Expat parses them as a stream, which is several times faster than building a tree.
"""

from collections import defaultdict
from itertools import count
from typing import IO, Any
from xml.parsers import expat

import numpy as np

from ..inputs.column_names import Role, role_of
from ..inputs.forms import Entries
from ..inputs.reading import Reading
from .declared_nodes import Attributes, declared_edges, distinct_names, positions_of

Elements = dict[str, list[Any]]  # their XML attributes, by their tag
Values = dict[str, dict[Any, list[Any]]]  # by their owner's tag and their key: an owner's position, its text, and so on

_OWNERS = ("node", "key", "attribute", "attributes", "graph", "nodes", "hyperedge")
_ARROWS = {"directed", "type"}  # by which an edge says for itself whether it is an arc


def _parse(text: bytes) -> tuple[Elements, Values, list[Any], list[int]]:
    """Also the ids that the edges use, and the positions among those of each source and target in turn.

    The time goes to calling `start` and to keeping objects, so there is no other handler, and little is kept.
    """
    elements: Elements = defaultdict(list)
    values: Values = defaultdict(lambda: defaultdict(list))
    used, ends, texts = defaultdict[Any, int](count().__next__), list[int](), list[str]()
    edges, of_edges, bare = elements["edge"], values["edge"], dict[str, str]()
    own, at, waiting = values["graph"], 0, None  # the latest owner's values, its position, and where a text is due

    def start(tag: str, element: dict[str, str]) -> None:
        nonlocal own, at, waiting
        if waiting is not None:  # a value is all the text up to the next element
            waiting.append("".join(texts).strip())
            waiting = None
        if tag == "edge":
            ends.append(used[element.pop("source", None)])
            ends.append(used[element.pop("target", None)])
            own, at = of_edges, len(edges)
            edges.append(element or bare)
        elif tag == "data" or tag == "default":
            (waiting := own[element.get("key")]).append(at)
            texts.clear()
        elif tag == "attvalue":
            own[element.get("for") or element.get("id")] += at, element.get("value", "")
        elif tag in _OWNERS:
            if tag == "attribute":  # GEXF's key
                tag, element["for"] = "key", elements["attributes"][-1].get("class", "")
            own, at = values[tag], len(elements[tag])
            elements[tag].append(element)
        elif ":" in tag:
            start(tag.partition(":")[2], element)

    def refuse_entity(*_: object) -> None:
        raise ValueError("a file that declares XML entities is refused: they can expand without bound")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entity
    parser.CharacterDataHandler, parser.buffer_text = texts.append, True
    parser.Parse(text, True)
    start("", {})
    return elements, values, list(used), ends


def _attributes(elements: Elements, values: Values, owner: str, options: Reading) -> Attributes:
    """NetworkX declares one key for whole weights, and another of the same name for the rest."""
    keys = {at: key for at, key in enumerate(elements["key"]) if key.get("for", "all") in (owner, "all")}
    names = {key.get("id"): key.get("attr.name", key.get("title", key.get("id", ""))) for key in keys.values()}
    others = {key.get("id") for key in elements["key"]} - names.keys()  # the graph's values follow its edges
    columns: Attributes = defaultdict(lambda: [None] * len(elements[owner]))
    for at, text in zip(values["key"][None][::2], values["key"][None][1::2], strict=True):
        if at in keys:
            columns[names[keys[at].get("id")]] = [text or None] * len(elements[owner])
    for key, found in values[owner].items():
        if key not in others:
            column = columns[name := names.get(key, key or "")]
            for at, text in zip(found[::2], found[1::2], strict=True):
                column[at] = text or column[at]
            is_used = owner == "edge" and (name in options.column_names or role_of(name) is Role.WEIGHT)
            if is_used and (np.diff(found[::2]) == 0).any():
                raise ValueError(f"the edges' {name!r} changes over time; save the graph at one time")
    return dict(columns)


def read_xml(stream: IO[bytes], options: Reading) -> Entries:
    title = "GEXF" if options.format == "gexf" else "GraphML"
    try:
        elements, values, used, pairs = _parse(stream.read().lstrip())  # XML declares its own encoding
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"this is not valid {title}: {error}") from None
    graphs, nodes, edges = (elements[tag] for tag in ("graph", "node", "edge"))
    if elements["hyperedge"]:
        raise ValueError("the file has a hyperedge, which joins any number of nodes; save it as edges")
    if len(graphs) != 1 or len(elements["nodes"]) > 1:
        raise ValueError("the file holds no graph, several graphs, or nested ones; save one flat graph")

    of_nodes, of_edges = (_attributes(elements, values, owner, options) for owner in ("node", "edge"))
    own_keys = set().union(*edges)
    for name in own_keys & {"weight", options.layer}:  # GEXF's edges have a weight and a kind of their own
        declared = of_edges.get(name) or [None] * len(edges)
        of_edges[name] = [edge.get(name) or other for edge, other in zip(edges, declared, strict=True)]
    ids: list[Any] = [node.get("id") for node in nodes]
    ends = positions_of(ids, used)[0][np.array(pairs, np.intp).reshape(-1, 2).T]
    if ids == [f"n{at}" for at in range(len(nodes))] and title == "GraphML":  # igraph and yEd make these up
        ids = distinct_names(of_nodes, "name", "label") or ids
    usual = graphs[0].get("edgedefault", graphs[0].get("defaultedgetype"))
    said = [edge.get("directed", edge.get("type", usual)) for edge in edges] if own_keys & _ARROWS else [usual]
    is_arc = [each in ("directed", "true", "1") for each in said]
    return declared_edges(title, ids, ends, is_arc, of_nodes, of_edges, options)
