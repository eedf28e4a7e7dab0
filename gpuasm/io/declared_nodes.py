"""What GML, GraphML, GEXF, Pajek and node-link JSON share: a list of nodes, and edges with attributes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any
from xml.parsers import expat

import numpy as np

from ..inputs.columns import Column
from ..inputs.forms import Entries
from ..inputs.graph_objects import as_graph_object, with_weights
from ..inputs.ids import as_nodes

Element = dict[str, str]  # its XML attributes


def refuse_entities(text: bytes, title: str) -> None:
    # UTF-16 has a zero byte beside each of these.
    if re.search(rb"!\0?E\0?N\0?T\0?I\0?T\0?Y\0?\s", text):
        raise ValueError(f"{title} that declares XML entities is refused: they can expand without bound")


def parse_xml(text: bytes, title: str, start: Callable[[str, Element], list[str] | None]) -> None:
    """Call `start` for each element. A list that it returns gets the text up to the next one."""
    refuse_entities(text, title)
    parser = expat.ParserCreate()

    def handle(name: str, element: Element) -> None:
        pieces = start(name, element)
        parser.CharacterDataHandler = None if pieces is None else pieces.append

    parser.StartElementHandler = handle
    try:
        parser.Parse(text.lstrip(), True)  # XML declares its own encoding
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"this is not valid {title}: {error}") from None


def weight_attribute(attributes: Collection[str], weight: Column | bool) -> Column | bool:
    """The attribute that was asked for, else `weight`, else `value`, in any letter case."""
    spelled = {name.lower(): name for name in attributes}
    return (spelled.get("weight") or spelled.get("value") or True) if weight is True else weight


def tell_apart(names: Sequence[Any]) -> bool:
    return all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)


def declared_edges(
    title: str, ids: Sequence[str], ends: Sequence[np.ndarray], is_arc: Any, values: list[Any], weight: Column | bool
) -> Entries:
    """`is_arc` says which edges have a direction. `values` are those of `weight`, or None where an edge lacks it."""
    is_arc = np.broadcast_to(np.array(is_arc, bool), len(ends[0]))
    undirected = ~is_arc if is_arc.any() and not is_arc.all() else None
    edges = as_graph_object(as_nodes(ids), ends[0], ends[1], bool(is_arc.any()), undirected=undirected)
    edges = with_weights(edges, values, weight)
    return replace(edges, notes=(title, *edges.notes))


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
