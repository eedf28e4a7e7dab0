"""GraphML and GEXF. Both declare attributes under ids, and give their values in elements of each node and edge."""

from __future__ import annotations

import re
from typing import IO, Any
from xml.etree import ElementTree

from ..inputs.column_names import Role, role_of
from ..inputs.forms import Entries
from ..inputs.reading import Reading
from .declared_nodes import Attributes, as_columns, declared_edges, distinct_names, positions_of


def read_xml(stream: IO[bytes], options: Reading) -> Entries:
    text = stream.read()  # XML declares its own encoding
    title = "GEXF" if options.format == "gexf" else "GraphML"
    if re.search(rb"!\0?E\0?N\0?T\0?I\0?T\0?Y\0?\s", text):  # UTF-16 has a zero byte beside each of these
        raise ValueError(f"{title} that declares XML entities is refused: they can expand without bound")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"this is not valid {title}: {error}") from None
    space = root.tag[: root.tag.find("}") + 1]
    graphs, nodes, edges = (list(root.iter(space + tag)) for tag in ("graph", "node", "edge"))
    if list(root.iter(space + "hyperedge")):
        raise ValueError("the file has a hyperedge, which joins any number of nodes; save it as edges")
    if len(graphs) != 1 or len(list(root.iter(space + "nodes"))) > 1:
        raise ValueError("the file holds no graph, several graphs, or nested ones; save one flat graph")

    of_nodes, of_edges = (_attributes(root, space, owner, options) for owner in ("node", "edge"))
    for name in {"weight", options.layer} - {None}:  # GEXF's edges have a weight and a kind of their own
        if any(own := [edge.get(str(name)) for edge in edges]):
            of_edges[name] = [first or second for first, second in zip(own, of_edges.get(name, own), strict=True)]
    ids: list[Any] = [node.get("id") for node in nodes]
    ends = positions_of(ids, *([edge.get(end) for edge in edges] for end in ("source", "target")))
    if ids == [f"n{at}" for at in range(len(nodes))] and title == "GraphML":  # igraph and yEd make these up
        ids = distinct_names(of_nodes, "name", "label") or ids
    usual = graphs[0].get("edgedefault", graphs[0].get("defaultedgetype"))
    is_arc = [edge.get("directed", edge.get("type", usual)) in ("directed", "true", "1") for edge in edges]
    return declared_edges(title, ids, ends, is_arc, of_nodes, of_edges, options)


def _attributes(root: Any, space: str, owner: str, options: Reading) -> Attributes:
    """NetworkX declares one key for whole weights, and another of the same name for the rest."""
    keys = [key for key in root.iter(space + "key") if key.get("for", "all") in (owner, "all")]
    keys += [key for group in root.iter(space + "attributes") if group.get("class") == owner for key in group]
    names = {key.get("id"): key.get("attr.name", key.get("title", key.get("id", ""))) for key in keys}
    defaults = {names[key.get("id")]: text for key in keys if (text := key.findtext(space + "default", "").strip())}
    records, tag = [], space + ("attvalue" if options.format == "gexf" else "data")
    for element in root.iter(space + owner):
        record: dict[str, Any] = {}
        for each in element.iter(tag):
            name = names.get(key := each.get("key") or each.get("for") or each.get("id"), key) or ""
            if name in record and owner == "edge" and (name in options.column_names or role_of(name) is Role.WEIGHT):
                raise ValueError(f"the edges' {name!r} changes over time; save the graph at one time")
            record[name] = each.get("value", each.text) or None
        records.append(defaults | record)
    return as_columns(records)
