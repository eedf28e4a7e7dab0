"""GML, GraphML and Pajek, through igraph.

igraph forgets which end of an undirected edge came first, and with it whether a file lists each edge in both
directions. So every file is handed over marked as directed, and the gate drops the direction.
"""

from __future__ import annotations

import html
import math
import operator
import re
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..inputs.checks import check_node_count
from ..inputs.forms import Entries
from ..inputs.graph_objects import igraph_edges, with_weights
from ..optional import require
from .options import ReadOptions
from .streams import text_blocks

MAX_LINE = 2**30  # these formats allow a whole file on one line

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_gml(stream: IO[bytes], options: ReadOptions) -> Entries:
    text = b"".join(text_blocks(stream, options.encoding, MAX_LINE))
    directed = re.search(rb"directed(?<=\bdirected)\s+1", text) is not None  # a literal start is found fastest
    # Any "directed 1" outweighs a "directed 0". igraph decodes only some entities, so it is kept from all.
    text = re.sub(rb"(?m)^([^\"#\n]*?\bgraph\s*\[)", rb"\1 directed 1 ", text, count=1).replace(b"&", b"&amp;")
    graph = _parse(text, "GML", "Read_GML")
    ids = _node_ids(graph, ("label", "name", "id"))
    if ids is not None:
        ids = [re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), name) for name in ids]
    return _entries(graph, ids, directed, text, "GML", options)


def read_graphml(stream: IO[bytes], options: ReadOptions) -> Entries:
    text = stream.read()  # XML declares its own encoding
    if re.search(rb"<!ENTITY\s", text):
        raise ValueError("GraphML that declares XML entities is refused: they can expand without bound")
    directed = any(re.search(key + rb"""\s*=\s*["'](directed|true)""", text) for key in (b"edgedefault", b"directed"))
    text = re.sub(rb"""(<graph\s[^<>]*?edgedefault\s*=\s*["'])undirected""", rb"\1directed", text)
    if len(re.findall(rb"<graph[\s>]", text)) > 1:
        raise ValueError("the file holds several graphs, or nested ones; save one flat graph")
    graph = _parse(text, "GraphML", "Read_GraphML")
    ids: list[str] | None = [
        name.replace("&#38;", "&") for name in _node_ids(graph, ("id",)) or ()
    ] or None  # as libxml2 leaves it
    if ids == [f"n{at}" for at in range(graph.vcount())]:  # igraph and yEd make these up, and keep the names apart
        ids = _node_ids(graph, ("name", "label", "id"))
    return _entries(graph, ids, directed, text, "GraphML", options)


def read_pajek(stream: IO[bytes], options: ReadOptions) -> Entries:
    text = b"".join(text_blocks(stream, options.encoding, MAX_LINE))
    for count in re.finditer(rb"(?i)\*vertices\s+(\S+)", text):
        if not count[1].isdigit():
            raise ValueError(
                f"*Vertices must be followed by the node count, not {count[1][:40].decode(errors='replace')!r}"
            )
        check_node_count(int(count[1]))
    directed = re.search(rb"(?i)\*(arcs|matrix).*\s+[^*\s]", text) is not None
    text = re.sub(rb"(?im)^[ \t]*\*edges", b"*Arcs", text)
    graph = _parse(text, "Pajek", "Read_Pajek")
    return _entries(graph, _node_ids(graph, ("name", "id")), directed, text, "Pajek", options)


def _parse(text: bytes, format_name: str, reader: str) -> Any:
    igraph = require("igraph", format_name)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about attributes that we do not use
        path = Path(folder, "graph")  # igraph reads only from real files
        path.write_bytes(text)
        try:
            return getattr(igraph.Graph, reader)(str(path))
        except (igraph.InternalError, OverflowError, NotImplementedError) as error:
            cause = re.sub(r"^Error at \S+ ", "", str(error))
            raise ValueError(f"this is not valid {format_name}: {cause}") from None


def _node_ids(graph: Any, attributes: tuple[str, ...]) -> list[str] | None:
    """The first of these attributes that tells all nodes apart."""
    for attribute in attributes:
        if attribute in graph.vs.attributes():
            values = graph.vs[attribute]
            ids = [f"{value:.17g}" if isinstance(value, float) else value for value in values if value == value]
            if all(isinstance(name, str) and name for name in ids) and len(set(ids)) == len(values):
                return ids
    return None


def _entries(
    graph: Any, ids: list[str] | None, directed: bool, text: bytes, format_name: str, options: ReadOptions
) -> Entries:
    nodes: list[Any] | None = ids
    if ids is not None and all(map(_PLAIN_INTEGER.fullmatch, ids)):
        nodes = list(map(int, ids))
    attributes = {name.lower(): name for name in graph.es.attributes()}
    weight = options.weight
    if weight is True:
        weight = attributes.get("weight") or attributes.get("value") or True
    values = graph.es[weight] if weight in graph.es.attributes() else []
    # igraph gives NaN for a weight that is absent too, and those edges weigh 1.
    has_gaps = "" in values or any(map(operator.ne, values, values))
    if has_gaps and not re.search(rb"(?i)[\s>][-+]?nan[\s<\]]", text):
        values = [
            None if value == "" or (isinstance(value, float) and math.isnan(value)) else value for value in values
        ]
    edges = with_weights(igraph_edges(graph, nodes), values, weight)
    return replace(edges, first_id=1, directed=directed, notes=(format_name, *edges.notes))
