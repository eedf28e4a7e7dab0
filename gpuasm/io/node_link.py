"""JSON with a list of nodes and a list of links, as NetworkX, D3, Cytoscape.js, vis.js and Graphology write it."""

from __future__ import annotations

import json
from dataclasses import replace
from itertools import chain
from typing import IO, Any

import numpy as np

from ..inputs.forms import Entries
from ..inputs.graph_objects import with_layer_attribute
from ..inputs.reading import Reading
from ..inputs.sides import with_declared_sides
from ..inputs.tables import from_table
from .declared_nodes import declared_edges, positions_of, tell_apart, weight_attribute
from .streams import whole_text

_ID_NAMES = ("id", "key", "name", "label")  # the earliest wins


def load_json(stream: IO[bytes], options: Reading) -> Any:
    try:
        return json.loads(whole_text(stream, options.encoding))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"this is not valid JSON: {error}") from None


def as_columns(records: list[dict[Any, Any]]) -> dict[Any, list[Any]]:
    return {name: [record.get(name) for record in records] for name in dict.fromkeys(chain.from_iterable(records))}


def read_json(stream: IO[bytes], options: Reading) -> Entries:
    data, directed = load_json(stream, options), None
    for wrapper in ("graph", "elements"):
        if isinstance(data, dict) and "nodes" not in data and wrapper in data:
            data, directed = data[wrapper], data.get("directed", directed)
    links = data.get("links", data.get("edges")) if isinstance(data, dict) else data
    if not isinstance(links, list):
        raise ValueError('a graph in JSON is an object with "nodes" and "links" or "edges", or a list of edges')
    if links is data or "nodes" not in data:
        edges = from_table(as_columns(_records(links)), options)
        return replace(edges, notes=("JSON records", *edges.notes))
    links, nodes = _records(links), data["nodes"]
    nodes = [{"id": name} for name in nodes] if isinstance(nodes, dict) else nodes
    if not isinstance(nodes, list):
        raise ValueError('"nodes" must be a list')
    nodes = _records([node if isinstance(node, dict) else {"id": node} for node in nodes])
    attributes = {name for link in links for name in link}
    usual = ("source", "target") if "source" in attributes or "from" not in attributes else ("from", "to")
    ends = [[link.get(key) for link in links] for key in (options.source or usual[0], options.target or usual[1])]
    ids, positions = _number(nodes, ends)
    weight = weight_attribute(attributes, options.weight)
    values = [] if isinstance(weight, bool) else [link.get(weight) for link in links]
    if isinstance(settings := data.get("options"), dict) and settings.get("type") in ("directed", "undirected"):
        directed = settings["type"] == "directed"  # Graphology
    directed = data.get("directed", directed)
    said = [False if link.get("undirected") else link.get("directed", directed) for link in links]
    edges = declared_edges("node-link JSON", ids, positions, [arc is None or bool(arc) for arc in said], values, weight)
    edges = with_declared_sides(replace(edges, has_arcs=any(said)), [node.get("bipartite") for node in nodes])
    return with_layer_attribute(edges, [link.get(options.layer) for link in links], options.layer)


def _records(items: list[Any]) -> list[dict[Any, Any]]:
    """Some tools keep an item's fields one level down."""
    if not all(isinstance(item, dict) for item in items):
        raise ValueError('each edge must be an object, such as {"source": "a", "target": "b"}')
    inner = ("data", "attributes", "properties", "metadata")
    return [next((item[key] for key in inner if isinstance(item.get(key), dict)), {}) | item for item in items]


def _text(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _number(nodes: list[dict[Any, Any]], ends: list[list[Any]]) -> tuple[list[str], list[np.ndarray]]:
    """The ids, and the ends as positions. A link names its ends by id, or in D3's older files by position."""
    spellings = {key: [_text(node.get(key)) for node in nodes] for key in _ID_NAMES}
    spellings = {key: names for key, names in spellings.items() if tell_apart(names)}
    # After a layout has run, D3 has put the nodes themselves in the links.
    key = next(iter(spellings), "index")
    ends = [[end.get(key) if isinstance(end, dict) else end for end in column] for column in ends]
    named = [list(map(_text, column)) for column in ends]
    used = {*named[0], *named[1]}
    strays = used - set(map(str, range(len(nodes))))
    for key, ids in spellings.items():
        if used <= set(ids) and (key in _ID_NAMES[:2] or strays or str in map(type, ends[0])):
            return ids, positions_of(ids, *named)
    ids = next(iter(spellings.values()), list(map(str, range(len(nodes)))))
    if not strays:
        return ids, [np.array(list(map(int, column)), np.int32) for column in named]
    if None in used:
        raise ValueError("an edge lacks its source or target")
    if not spellings:
        raise ValueError("each node needs an id of its own")
    unknown = min(strays - set(ids) or used - set(ids) or strays)
    raise ValueError(f"an edge has the end {unknown[:60]!r}, which is not among the nodes")
