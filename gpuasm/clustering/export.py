"""A graph with its clusters, for other programs: as a NetworkX graph, or as a GEXF or GraphML file."""

import itertools
import os
import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

from ..backends import to_host
from ..graph import Graph
from ..graph.difference import layers_of
from ..io.streams import suffix_of
from ..io.writing import ROWS_PER_WRITE, check_writable, compressing, replacing

GRAPH_FORMATS = ("gexf", "graphml")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TYPES = {"i": "long", "u": "long", "f": "double"}


def _node_attributes(result: Any) -> dict[str, np.ndarray]:
    columns = {"cluster": result.labels, "bipartite": result.sides, "node_weight": result.graph.kind.node_weights}
    return {name: to_host(column) for name, column in columns.items() if column is not None}


def _edges(graph: Graph) -> Iterator[tuple[Any, Iterator[tuple[int, int, float]]]]:
    """Each edge once and as it was given, in batches: the layer's name or None, then source, target and weight."""
    layers = layers_of(graph)
    for layer, matrix in zip(layers.names or [None], layers.matrices, strict=True):
        entries = matrix.tocoo(copy=False)
        for start in range(0, entries.nnz, ROWS_PER_WRITE):
            batch = slice(start, start + ROWS_PER_WRITE)
            sources, targets, weights = entries.row[batch], entries.col[batch], entries.data[batch]
            if not layers.has_arcs:  # a symmetric matrix holds each edge twice, and a loop at twice its weight
                once, weights = sources <= targets, weights / (1 + (sources == targets))
                sources, targets, weights = sources[once], targets[once], weights[once]
            yield layer, zip(sources.tolist(), targets.tolist(), weights.tolist(), strict=True)


def to_networkx(result: Any) -> Any:
    """The graph with each node's `cluster`, and each edge's `weight` and any `layer`, as `write_graph` has them."""
    import networkx as nx

    kinds, names, columns = result.graph.kinds, result._node_names().tolist(), _node_attributes(result)
    graph = getattr(nx, ("Multi" if "multiplex" in kinds else "") + ("DiGraph" if "directed" in kinds else "Graph"))()
    graph.add_nodes_from(names)
    for attribute, column in columns.items():
        nx.set_node_attributes(graph, dict(zip(names, column.tolist(), strict=True)), attribute)
    for layer, edges in _edges(result.graph):
        named = ((names[source], names[target], weight) for source, target, weight in edges)
        graph.add_weighted_edges_from(named, **({} if layer is None else {"layer": layer}))
    return graph


def write_graph(result: Any, path: str | os.PathLike[str], *, format: str | None = None) -> None:
    """Write the graph for Gephi or Cytoscape, with each node's `cluster`. A file is replaced whole or not at all.

    Args:
        result: A clustering.
        path: Where to write, or "-" for standard output. A further .gz, .bz2 or .xz compresses the file.
        format: "gexf" or "graphml". The default goes by the suffix.

    Example:
        >>> gpuasm.write_graph(gpuasm.cluster("examples/towns.csv"), "towns.gexf")
    """
    if not hasattr(result, "communities"):
        raise TypeError(f"write_graph takes the result of cluster() or the like, not a {type(result).__name__}")
    if (format := format or suffix_of(path)[1:]) not in GRAPH_FORMATS:
        raise ValueError(f"cannot write {path} as {format!r}; end it in .gexf or .graphml, or pass either as format")
    check_writable(path)
    ids = list(map(_quoted, result._node_names().tolist()))
    if len(set(ids)) < len(ids):
        raise ValueError("two nodes, such as 7 and '7', have the same name as text; rename one of them")
    direction = "directed" if "directed" in result.graph.kinds else "undirected"
    pieces = (_gexf if format == "gexf" else _graphml)(result.graph, direction, ids, _node_attributes(result))
    with replacing(path) as file, compressing(file, path) as stream:
        stream.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
        stream.writelines(map(str.encode, pieces))


def _quoted(value: Any) -> str:
    """As an XML attribute. Without its outer quotes, it is also an element's text."""
    if _NOT_XML.search(text := str(value)):
        raise ValueError(f"XML cannot hold a character in {text!r}; rename it, or write a labels file instead")
    return quoteattr(text)


def _gexf(graph: Graph, direction: str, ids: list[str], columns: dict[str, np.ndarray]) -> Iterator[str]:
    """Plain text is many times as fast as a tree of elements, and holds only one batch of edges."""
    yield f'<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n<graph defaultedgetype="{direction}">\n'
    yield '<attributes class="node">\n'
    for name, column in columns.items():
        yield f'<attribute id="{name}" title="{name}" type="{_TYPES.get(column.dtype.kind, "string")}"/>\n'
    if "multiplex" in graph.kinds:
        yield '</attributes>\n<attributes class="edge">\n<attribute id="layer" title="layer" type="string"/>\n'
    yield "</attributes>\n<nodes>\n"
    values = "".join(f'<attvalue for="{name}" value={{}}/>' for name in columns)
    for node, *row in zip(ids, *(column.tolist() for column in columns.values()), strict=True):
        yield f"<node id={node} label={node}><attvalues>{values.format(*map(_quoted, row))}</attvalues></node>\n"
    yield "</nodes>\n<edges>\n"
    numbers = itertools.count()
    for layer, edges in _edges(graph):
        name = _quoted(layer)  # Gephi merges parallel edges unless they differ in `kind`
        values = f'<attvalues><attvalue for="layer" value={name}/></attvalues>'
        end = "/>" if layer is None else f" kind={name}>{values}</edge>"
        yield "".join(
            f'<edge id="{next(numbers)}" source={ids[source]} target={ids[target]} weight="{weight}"{end}\n'
            for source, target, weight in edges
        )
    yield "</edges>\n</graph>\n</gexf>\n"


def _graphml(graph: Graph, direction: str, ids: list[str], columns: dict[str, np.ndarray]) -> Iterator[str]:
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    keys = [("node", name, _TYPES.get(column.dtype.kind, "string")) for name, column in columns.items()]
    keys += [("node", "name", "string"), ("edge", "weight", "double")]
    if "multiplex" in graph.kinds:
        keys.append(("edge", "layer", "string"))
    for owner, name, kind in keys:
        yield f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
    yield f'<graph edgedefault="{direction}">\n'
    values = "".join(f'<data key="{name}">{{}}</data>' for name in ("name", *columns))
    for node, *row in zip(ids, *(column.tolist() for column in columns.values()), strict=True):
        yield f"<node id={node}>{values.format(node[1:-1], *(_quoted(value)[1:-1] for value in row))}</node>\n"
    for layer, edges in _edges(graph):
        end = "</edge>" if layer is None else f'<data key="layer">{_quoted(layer)[1:-1]}</data></edge>'
        yield "".join(
            f'<edge source={ids[source]} target={ids[target]}><data key="weight">{weight}</data>{end}\n'
            for source, target, weight in edges
        )
    yield "</graph>\n</graphml>\n"
