"""GML and Pajek, through igraph.

igraph forgets which end of an undirected edge came first, and with it whether a file lists each edge in both
directions. So every file is handed over marked as directed, and the direction is dropped later.
"""

import html
import re
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..inputs.checks import check_node_count
from ..inputs.forms import Entries
from ..inputs.graph_objects import igraph_ends
from ..inputs.reading import Reading
from ..optional import require
from .declared_nodes import Attributes, declared_edges, distinct_names
from .streams import whole_text

# igraph's warnings about what we do not use, such as drawings, and about the second `directed`, which is ours.
_HARMLESS = re.compile(r"Composite \w+ attribute|entities|Duplicate 'directed'")
_OTHER_SECTIONS = (b"partition", b"vector", b"permutation", b"cluster", b"hierarchy")


def read_gml(stream: IO[bytes], options: Reading) -> Entries:
    text = whole_text(stream, options.encoding)
    directed = re.search(rb"directed(?<=\bdirected)\s+1", text) is not None  # a literal start is found fastest
    # Any "directed 1" outweighs a "directed 0". igraph decodes only some entities, so it is kept from all.
    text = re.sub(rb"(?m)^([^\"#\n]*?\bgraph\s*\[)", rb"\1 directed 1 ", text, count=1).replace(b"&", b"&amp;")
    if re.search(rb"\.[eE][-+]\d", text):  # NetworkX writes 1.E-05, which igraph takes for 1 and an attribute E
        text = re.sub(rb'("[^"]*+")|(?<=\d)\.(?=[eE][-+]\d)', lambda match: match[1] or b".0", text)
    if len(re.findall(rb"\ngraph\s*\[", b"\n" + text)) > 1:
        raise ValueError("the file holds several graphs; save the one to cluster by itself")
    graph, nodes, edges = _parse(text, "GML")
    ids = distinct_names(nodes, "label", "name", "id") or list(map(str, range(1, graph.vcount() + 1)))
    ids = [re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), name) for name in ids]
    return declared_edges("GML", ids, igraph_ends(graph), directed, nodes, edges, options)


def read_pajek(stream: IO[bytes], options: Reading) -> Entries:
    """Also Infomap's dialect, with its # comments and its sections of links, two sides and layers."""
    text = re.sub(rb"\n[ \t]*([#%].*)?(?=\n)", b"", b"\n" + whole_text(stream, options.encoding))
    _, *parts = re.split(rb"\n[ \t]*\*([A-Za-z]*)(.*)", text.rstrip())
    counts, vertices, arcs, edges, layers, in_network = list[list[bytes]](), b"", b"", b"", list[int](), True
    for keyword, rest, body in zip(map(bytes.lower, parts[::3]), parts[1::3], parts[2::3], strict=True):
        # A project file also holds partitions and vectors, each with a *Vertices of its own.
        in_network = keyword == b"network" or (in_network and keyword not in _OTHER_SECTIONS)
        if keyword == b"multilayer":
            body, n_within = re.subn(rb"\n[ \t]*(\d+)[ \t]+(\d+)[ \t]+\1(?=[ \t])", rb"\n\1 \2", body)
            keyword = b"intra" if n_within == body.count(b"\n") else b"inter"
        if keyword == b"intra":
            layers += map(int, re.findall(rb"\n[ \t]*(\d+)", body))
            body = re.sub(rb"\n[ \t]*\d+", b"\n", body)
        if keyword == b"bipartite" and counts and rest.strip().isdigit():  # it gives the first node of the second side
            counts[0][1:] = [b"%d" % (int(rest) - 1)]
        if in_network and keyword == b"vertices":  # only their numbers and names are used
            counts.append(rest.split()[:2] or [b""])
            vertices = re.sub(rb'(\n[ \t]*\d+[ \t]+("[^"\n]*"|\S+)).*', rb"\1", body)
        elif in_network and keyword in (b"arcs", b"arcslist", b"matrix"):
            arcs += b"\n*" + keyword + body if body else b""
        elif in_network and keyword in (b"edges", b"edgeslist", b"links", b"bipartite", b"intra"):
            edges += (b"\n*arcslist" if keyword == b"edgeslist" else b"\n*arcs") + body
        elif in_network and keyword != b"network" and body:
            raise ValueError(f"a section of *{keyword.decode().title()} links or nodes is not read; save plain edges")
    if len(counts) != 1:
        raise ValueError(f"the file holds {len(counts)} networks; save the one to cluster by itself")
    if not counts[0][0].isdigit():
        raise ValueError(f"*Vertices must be followed by the node count, not {counts[0][0].decode()[:40]!r}")
    check_node_count(int(counts[0][0]))
    top = b" ".join([b"*vertices", *counts[0]]) + vertices
    graph, nodes, found = _parse(top + arcs + edges + b"\n", "Pajek")
    n_arcs = 0 if not arcs else (_parse(top + arcs + b"\n", "Pajek")[0] if edges else graph).ecount()
    found = {name: found[name] for name in found.keys() & {"weight"}} | ({"layer": layers} if layers else {})
    if layers and len(layers) != graph.ecount():
        raise ValueError("some of the edges have a layer and some do not")
    ids = distinct_names(nodes, "name", "id") or np.arange(1, graph.vcount() + 1)
    is_arc, options = np.arange(graph.ecount()) < n_arcs, replace(options, layer="layer" if layers else None)
    return declared_edges("Pajek", ids, igraph_ends(graph), is_arc, nodes, found, options)


def _parse(text: bytes, title: str) -> tuple[Any, Attributes, Attributes]:
    igraph = require("igraph", title)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        path = Path(folder, "graph")  # igraph reads only from real files
        path.write_bytes(text)
        try:
            graph = getattr(igraph.Graph, f"Read_{title}")(str(path))
        except (igraph.InternalError, OverflowError, NotImplementedError) as error:
            cause = re.sub(r"^Error at \S+ ", "", str(error))
            raise ValueError(f"this is not valid {title}: {cause}") from None
    for warning in caught:
        if not _HARMLESS.search(message := str(warning.message)):
            raise ValueError(f"part of this {title} file would be lost: {message}")
    has_nan = re.search(rb"(?i)\s[-+]?nan[\s\]]", text)  # igraph gives NaN for a value that is absent too
    nodes, edges = ({name: items[name] for name in items.attributes()} for items in (graph.vs, graph.es))
    for values in (*nodes.values(), *(each for each in edges.values() if not has_nan or "" in each)):
        values[:] = [None if each == "" or each != each else each for each in values]
    return graph, nodes, edges
