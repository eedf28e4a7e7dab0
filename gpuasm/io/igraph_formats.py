"""GML and Pajek, through igraph.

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

import numpy as np

from ..inputs.checks import check_node_count
from ..inputs.forms import Entries
from ..inputs.graph_objects import igraph_edges, with_weights
from ..optional import require
from .declared import as_nodes, tell_apart, weight_attribute, with_directions
from .options import ReadOptions
from .streams import text_blocks

MAX_LINE = 2**30  # these formats allow a whole file on one line

# A composite attribute is a drawing's, such as `graphics [ ... ]`, and the second `directed` is our own.
_HARMLESS = re.compile(r"Composite \w+ attribute|entities|Duplicate 'directed'")
_OTHER_SECTIONS = (b"partition", b"vector", b"permutation", b"cluster", b"hierarchy")


def read_gml(stream: IO[bytes], options: ReadOptions) -> Entries:
    text = b"".join(text_blocks(stream, options.encoding, MAX_LINE))
    directed = re.search(rb"directed(?<=\bdirected)\s+1", text) is not None  # a literal start is found fastest
    # Any "directed 1" outweighs a "directed 0". igraph decodes only some entities, so it is kept from all.
    text = re.sub(rb"(?m)^([^\"#\n]*?\bgraph\s*\[)", rb"\1 directed 1 ", text, count=1).replace(b"&", b"&amp;")
    if re.search(rb"\.[eE][-+]\d", text):  # NetworkX writes 1.E-05, which igraph takes for 1 and an attribute E
        text = re.sub(rb'("[^"]*+")|(?<=\d)\.(?=[eE][-+]\d)', lambda match: match[1] or b".0", text)
    if len(re.findall(rb"\ngraph\s*\[", b"\n" + text)) > 1:
        raise ValueError("the file holds several graphs; save the one to cluster by itself")
    graph = _parse(text, "GML", "Read_GML")
    ids = _node_ids(graph, ("label", "name", "id"))
    if ids is not None:
        ids = [re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), name) for name in ids]
    return _entries(graph, ids, graph.ecount() * directed, text, "GML", options)


def read_pajek(stream: IO[bytes], options: ReadOptions) -> Entries:
    text = b"".join(text_blocks(stream, options.encoding, MAX_LINE))
    # igraph stops at an empty line, but not at a comment.
    text = re.sub(rb"\n[ \t]*(?=\n)", b"\n%", text.rstrip())
    # A project file also holds partitions and vectors, each with a *Vertices of its own.
    comments, *sections = re.split(rb"\n[ \t]*\*", b"\n" + text)
    kept = [(b"", (comments + b"\n")[1:])]
    in_network = True
    for section in sections:
        keyword = re.split(rb"[^a-z]", section[:20].lower())[0]
        in_network = keyword == b"network" or (in_network and keyword not in _OTHER_SECTIONS)
        if in_network:  # igraph does not know the relation in `*Arcs :1 "likes"`
            kept.append((keyword, b"*" + re.sub(rb"\A(\w+)[ \t]*:\d.*", rb"\1", section) + b"\n"))
    counts = [[*section.split(None, 2), b""][1] for keyword, section in kept if keyword == b"vertices"]
    if len(counts) > 1:
        raise ValueError(f"the file holds {len(counts)} networks; save the one to cluster by itself")
    for count in counts:
        if not count.isdigit():
            raise ValueError(
                f"*Vertices must be followed by the node count, not {count[:40].decode(errors='replace')!r}"
            )
        check_node_count(int(count))
    arcs = [section for keyword, section in kept if keyword.startswith((b"arcs", b"matrix"))]
    edges = [b"*Arcs" + section[len(b"*Edges") :] for keyword, section in kept if keyword.startswith(b"edges")]
    top = [section for keyword, section in kept if not keyword.startswith((b"arcs", b"matrix", b"edges"))]
    graph = _parse(b"".join(top + arcs + edges), "Pajek", "Read_Pajek")
    n_arcs = (
        _parse(b"".join(top + arcs), "Pajek", "Read_Pajek").ecount() if arcs and edges else graph.ecount() * bool(arcs)
    )
    return _entries(graph, _node_ids(graph, ("name", "id")), n_arcs, text, "Pajek", options)


def _parse(text: bytes, format_name: str, reader: str) -> Any:
    igraph = require("igraph", format_name)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        path = Path(folder, "graph")  # igraph reads only from real files
        path.write_bytes(text)
        try:
            graph = getattr(igraph.Graph, reader)(str(path))
        except (igraph.InternalError, OverflowError, NotImplementedError) as error:
            cause = re.sub(r"^Error at \S+ ", "", str(error))
            raise ValueError(f"this is not valid {format_name}: {cause}") from None
    for warning in caught:
        if not _HARMLESS.search(message := str(warning.message)):
            raise ValueError(f"part of this {format_name} file would be lost: {message}")
    return graph


def _node_ids(graph: Any, attributes: tuple[str, ...]) -> list[str] | None:
    """The first of these attributes that tells all nodes apart."""
    for attribute in attributes:
        if attribute in graph.vs.attributes():
            values = graph.vs[attribute]
            ids = [f"{value:.17g}" if isinstance(value, float) else value for value in values if value == value]
            if tell_apart(ids) and len(ids) == len(values):
                return ids
    return None


def _entries(
    graph: Any, ids: list[str] | None, n_arcs: int, text: bytes, format_name: str, options: ReadOptions
) -> Entries:
    """The first `n_arcs` of the edges have a direction."""
    weight = weight_attribute(graph.es.attributes(), options.weight)
    values = graph.es[weight] if weight in graph.es.attributes() else []
    # igraph gives NaN for a weight that is absent too, and those edges weigh 1.
    has_gaps = "" in values or any(map(operator.ne, values, values))
    if has_gaps and not re.search(rb"(?i)[\s>][-+]?nan[\s<\]]", text):
        values = [
            None if value == "" or (isinstance(value, float) and math.isnan(value)) else value for value in values
        ]
    edges = igraph_edges(graph, None if ids is None else as_nodes(ids))
    edges = with_weights(with_directions(edges, np.arange(graph.ecount()) < n_arcs), values, weight)
    return replace(edges, first_id=1, notes=(format_name, *edges.notes))
