"""JSON with a list of nodes and a list of links, as NetworkX, D3, Cytoscape.js, vis.js and Graphology write it."""

import json
import re
from dataclasses import replace
from typing import IO, Any

from ..inputs.forms import Entries
from ..inputs.reading import Reading
from ..inputs.tables import from_rows, from_table
from .declared_nodes import Attributes, as_columns, as_text, declared_edges, distinct_names, positions_of
from .streams import whole_text


def load_json(stream: IO[bytes], options: Reading) -> Any:
    text = whole_text(stream, options.encoding)
    try:  # JSON Lines are a list of records
        return json.loads(b"[%b]" % re.sub(rb"\}\n+\{", b"},{", text) if re.match(rb"\{.*\}\n\{", text) else text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"this is not valid JSON: {error}") from None


def read_json(stream: IO[bytes], options: Reading) -> Entries:
    data, directed = load_json(stream, options), None
    for wrapper in ("graph", "elements"):
        if isinstance(data, dict) and "nodes" not in data and wrapper in data:
            data, directed = data[wrapper], data.get("directed", directed)
    if isinstance(data, list) and all(isinstance(each, dict) and isinstance(each.get("data"), dict) for each in data):
        nodes = [each for each in data if "source" not in each["data"] and each.get("group") != "edges"]
        arcs = [each for each in data if "source" in each["data"] or each.get("group") == "edges"]
        data = {"nodes": nodes, "links": arcs} if nodes else arcs  # Cytoscape.js may have both in one list
    links: Any = data.get("links", data.get("edges")) if isinstance(data, dict) else data
    if not isinstance(links, list):
        raise ValueError('a graph in JSON is an object with "nodes" and "links" or "edges", or a list of edges')
    if links is data and not options.chooses_columns and all(isinstance(link, list) for link in links):
        return replace(from_rows(links, options.weight is not False), notes=("JSON rows",))
    edges = _columns(links)
    if links is data or "nodes" not in data:
        found = from_table(edges, options)
        return replace(found, notes=("JSON records", *found.notes))
    if not isinstance(data["nodes"], list | dict):
        raise ValueError('"nodes" must be a list')
    of_nodes = _columns([node if isinstance(node, dict) else {"id": node} for node in data["nodes"]])
    usual = ("source", "target") if "source" in edges or "from" not in edges else ("from", "to")
    keys = str(options.source or usual[0]), str(options.target or usual[1]), "directed", "undirected"
    *ends, are_arcs, are_edges = (edges.pop(key, [None] * len(links)) for key in keys)
    if isinstance(settings := data.get("options"), dict) and settings.get("type") in ("directed", "undirected"):
        directed = settings["type"] == "directed"  # Graphology
    directed = data.get("directed", directed)
    said = [not edge and (directed if arc is None else arc) for arc, edge in zip(are_arcs, are_edges, strict=True)]
    (ids, ends), is_arc = _number(of_nodes, len(data["nodes"]), ends), [arc is None or bool(arc) for arc in said]
    return replace(declared_edges("node-link JSON", ids, ends, is_arc, of_nodes, edges, options), has_arcs=any(said))


def _columns(items: list[Any]) -> Attributes:
    """Some tools keep an item's fields one level down."""
    if not all(isinstance(item, dict) for item in items):
        raise ValueError('each edge must be an object, such as {"source": "a", "target": "b"}')
    keys = ("data", "attributes", "properties", "metadata")
    inner: Any = [next((item.pop(key) for key in keys if isinstance(item.get(key), dict)), {}) for item in items]
    return as_columns([fields | item for fields, item in zip(inner, items, strict=True)])


def _number(nodes: Attributes, n_nodes: int, ends: list[list[Any]]) -> tuple[list[str], list[Any]]:
    """The ids, and the ends as positions. A link names its ends by id, or in D3's older files by position."""
    spellings = {key: names for key in ("id", "key", "name", "label") if (names := distinct_names(nodes, key))}
    key, ids = next(iter(spellings.items()), ("index", positions := list(map(str, range(n_nodes)))))
    # After a layout has run, D3 has put the nodes themselves in the links.
    ends = [[end.get(key) if isinstance(end, dict) else end for end in column] for column in ends]
    named = [list(map(as_text, column)) for column in ends]
    if None in (used := {*named[0], *named[1]}):
        raise ValueError("an edge lacks its source or target")
    # Numbers are positions only if they cannot be ids. Else one wrong id would change what every link means.
    has_numbers = any(str(name).isdecimal() for name in map(as_text, nodes.get("id", nodes.get("key", []))))
    if used <= set(positions) and not has_numbers and str not in map(type, ends[0] + ends[1]):
        return ids, positions_of(positions, *named)
    for names in spellings.values():
        if used <= set(names):
            return names, positions_of(names, *named)
    if not spellings or (has_numbers and key not in ("id", "key")):
        raise ValueError("each node needs an id of its own")
    raise ValueError(f"an edge has the end {min(used - set(ids))[:60]!r}, which is not among the nodes")
