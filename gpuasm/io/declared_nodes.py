"""What GML, GraphML, GEXF, Pajek and node-link JSON share: a list of nodes, and edges with attributes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..inputs.columns import chosen_weight, find_weight
from ..inputs.forms import Entries
from ..inputs.graph_objects import as_graph_object, with_attributes, with_weights
from ..inputs.ids import as_nodes
from ..inputs.reading import Reading
from ..inputs.tables import table_of

Attributes = dict[Any, list[Any]]  # a value for each node or edge, or None where it has none


def as_columns(records: list[dict[Any, Any]]) -> Attributes:
    return {name: [record.get(name) for record in records] for name in dict.fromkeys(chain.from_iterable(records))}


def distinct_names(nodes: Attributes, *keys: str) -> list[Any]:
    """The first of these attributes that tells all the nodes apart, as text. Empty if none does."""
    spelled = (list(map(as_text, nodes[key])) for key in keys if key in nodes)
    return next((names for names in spelled if all(names) and len(set(names)) == len(names)), [])


def as_text(value: Any) -> Any:
    return value if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


def positions_of(ids: list[Any], *ends: Sequence[str | None]) -> list[np.ndarray]:
    """Where the ends stand among the nodes. One that was not declared is added to them."""
    places: dict[str | None, int] = {name: at for at, name in enumerate(ids)}
    if len(places) < len(ids):
        raise ValueError(f"two nodes have the id {next(name for at, name in enumerate(ids) if places[name] != at)!r}")
    found = [np.array([places.setdefault(name, len(places)) for name in column], np.int32) for column in ends]
    if None in places or "" in places:
        raise ValueError("a node lacks its id, or an edge its source or target")
    ids += list(places)[len(ids) :]
    return found


def declared_edges(title: str, ids: Any, ends: Any, is_arc: Any, nodes: Any, edges: Any, options: Reading) -> Entries:
    """`is_arc` says which edges have a direction. `nodes` and `edges` are their `Attributes`."""
    is_arc = np.broadcast_to(np.array(is_arc, bool), len(ends[0]))
    undirected = ~is_arc if is_arc.any() and not is_arc.all() else None
    ids = as_nodes(ids) if isinstance(ids, list) else ids
    found = as_graph_object(ids, ends[0], ends[1], bool(is_arc.any()), undirected=undirected)
    spelled, weight = {name.lower(): name for name in edges if name != options.layer}, options.weight
    if weight is True and not (weight := spelled.get("weight") or spelled.get("value") or False):
        table = table_of({name: edges[name] for name in spelled.values()})[0]
        at = chosen_weight(table, *find_weight(table, list(range(table.width))))
        weight = at is not None and table.name(at)
    found = with_weights(found, edges.get(weight, []), weight)
    unused = [name for name in spelled.values() if name != weight]
    note = found.notes[0] + (f"; not used: {', '.join(map(repr, unused[:8]))}" if unused else "")
    return with_attributes(replace(found, notes=(title, note)), nodes.get, edges.get, unused, options.layer)
