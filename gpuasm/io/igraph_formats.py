"""GML, GraphML and Pajek, through igraph.

igraph forgets which end of an undirected edge came first, and with it whether a file lists each edge in both
directions. So every file is handed over marked as directed, and the direction is dropped later.
"""

from __future__ import annotations

import html
import operator
import re
import tempfile
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..inputs.checks import check_node_count
from ..inputs.forms import Entries
from ..inputs.graph_objects import igraph_ends, with_igraph_kind
from ..inputs.reading import Reading
from ..optional import require
from .declared_nodes import declared_edges, parse_xml, refuse_entities, tell_apart, weight_attribute
from .streams import whole_text

# igraph's warnings about what we do not use: drawings, ports and the like, and the second `directed`, which is ours.
_HARMLESS = re.compile(
    r"Composite \w+ attribute|entities|Duplicate 'directed'|Attribute target|Could not add \w+ ids"
    r"|Unknown attribute key '(?!(?i:weight|value)')"
)
_TWIN = "~"  # marks a further key of the same name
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
    graph = _parse(text, "GML")
    ids = _node_ids(graph, "label", "name", "id")
    ids = [re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), name) for name in ids]
    return _entries(graph, ids, directed, text, "GML", options)


def read_graphml(stream: IO[bytes], options: Reading) -> Entries:
    text = stream.read()  # XML declares its own encoding
    refuse_entities(text, "GraphML")
    graphs = re.findall(rb"<(graph|hyperedge)([\s>/][^<]*)", text)
    if any(name == b"hyperedge" for name, _ in graphs):
        raise ValueError("the file has a hyperedge, which joins any number of nodes; save it as edges")
    if len(graphs) > 1:
        raise ValueError("the file holds several graphs, or nested ones; save one flat graph")
    usual = any(re.search(rb"""edgedefault\s*=\s*["']directed""", rest) for _, rest in graphs)
    is_arc: Any = usual
    if re.search(rb"directed\s*=", text):  # some edges say for themselves
        is_arc = []

        def start(name: str, element: dict[str, str]) -> None:
            if name == "edge":
                is_arc.append(element.get("directed", str(usual).lower()) in ("true", "1"))

        parse_xml(text, "GraphML", start)
    head, mark, body = text.partition(b"<graph" + graphs[0][1] if graphs else b"<graph ")
    mark = re.sub(rb"""\sedgedefault\s*=\s*["']\w*["']""", b"", mark)
    mark = mark.replace(b"<graph", b'<graph edgedefault="directed"', 1)
    graph = _parse(_plain_keys(head) + mark + body, "GraphML")
    for name in graph.es.attributes():
        if (twin := name.rstrip(_TWIN)) != name and twin in graph.es.attributes():
            both = zip(graph.es[twin], graph.es[name], strict=True)
            graph.es[twin] = [second if first == "" or first != first else first for first, second in both]
    ids = [name.replace("&#38;", "&") for name in _node_ids(graph, "id")]  # as libxml2 leaves it
    if ids == [f"n{at}" for at in range(graph.vcount())]:  # igraph and yEd make these up, and keep the names apart
        ids = _node_ids(graph, "name", "label", "id")
    return _entries(graph, ids, is_arc, text, "GraphML", options)


def _plain_keys(head: bytes) -> bytes:
    """igraph drops a key that is for all elements, and wants each name once.

    NetworkX declares one key for whole weights, and another of the same name for the rest.
    """
    seen: Counter[bytes] = Counter()

    def rewrite(key: re.Match[bytes]) -> bytes:
        found = re.search(rb"""\sfor\s*=\s*["'](\w*)["']""", key[0])
        bare = key[0].replace(found[0], b"", 1) if found else key[0]
        if b"attr.name" in bare and b"attr.type" not in bare:  # GraphML's default, which igraph does not know
            bare = bare.replace(b"<key", b'<key attr.type="string"', 1)
        keys = []
        for domain in (found[1],) if found and found[1] != b"all" else (b"graph", b"node", b"edge"):
            keys.append(bare.replace(b"<key", b'<key for="%b"' % domain, 1))
            if name := re.search(rb"""attr\.name\s*=\s*(["'])(.*?)(?=\1)""", bare):
                keys[-1] = keys[-1].replace(name[0], name[0] + _TWIN.encode() * seen[domain + name[2]], 1)
                seen[domain + name[2]] += 1
        return b"".join(keys)

    return re.sub(rb"(?s)<key\s[^<>]*?(/>|>.*?</key>)", rewrite, head)


def read_pajek(stream: IO[bytes], options: Reading) -> Entries:
    text = whole_text(stream, options.encoding)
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
            raise ValueError(f"*Vertices must be followed by the node count, not {count.decode()[:40]!r}")
        check_node_count(int(count))
    arcs = [section for keyword, section in kept if keyword.startswith((b"arcs", b"matrix"))]
    arcs = [section for section in arcs if re.search(rb"\n\s*[^%\s]", section)]
    edges = [b"*Arcs" + section[len(b"*Edges") :] for keyword, section in kept if keyword.startswith(b"edges")]
    top = [section for keyword, section in kept if not keyword.startswith((b"arcs", b"matrix", b"edges"))]
    graph = _parse(b"".join(top + arcs + edges), "Pajek")
    is_arc: Any = bool(arcs)
    if arcs and edges:
        is_arc = np.arange(graph.ecount()) < _parse(b"".join(top + arcs), "Pajek").ecount()
    return _entries(graph, _node_ids(graph, "name", "id"), is_arc, text, "Pajek", options)


def _parse(text: bytes, title: str) -> Any:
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
    return graph


def _node_ids(graph: Any, *attributes: str) -> list[str]:
    """The first of these attributes that tells all nodes apart, if any does."""
    for attribute in attributes:
        values = graph.vs[attribute] if attribute in graph.vs.attributes() else []
        ids = [f"{value:.17g}" if isinstance(value, float) else value for value in values if value == value]
        if tell_apart(ids) and len(ids) == graph.vcount():
            return ids
    return []


def _entries(graph: Any, ids: list[str], is_arc: Any, text: bytes, title: str, options: Reading) -> Entries:
    weight = weight_attribute(graph.es.attributes(), options.weight)
    values = graph.es[weight] if weight in graph.es.attributes() else []
    # igraph gives NaN for a weight that is absent too, and those edges weigh 1.
    has_gaps = "" in values or any(map(operator.ne, values, values))
    if has_gaps and not re.search(rb"(?i)[\s>][-+]?nan[\s<\]]", text):
        values = [None if value == "" or value != value else value for value in values]
    edges = declared_edges(title, ids, igraph_ends(graph), is_arc, values, weight)
    edges = edges if ids else replace(edges, nodes=None, n_nodes=graph.vcount(), first_id=1)
    return with_igraph_kind(edges, graph, options.layer)
