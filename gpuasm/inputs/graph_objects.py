"""The graphs in objects of NetworkX, igraph, cuGraph and AnnData."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from ..optional import require
from .advice import InputError
from .column_names import find_sign
from .columns import choose_columns
from .forms import Entries, Source, as_edges
from .ids import as_names, as_objects
from .matrices import from_matrix, library_of
from .reading import Column, Reading
from .sides import with_declared_sides
from .sorting import TABLE_SLOTS_PER_ID
from .tables import as_weights, from_columns, table_of, with_layers

Lookup = Callable[[Any], list[Any] | None]  # an attribute's value for each node or edge, if any has it


def _attribute(weight: Column | bool) -> Any:
    return "weight" if weight is True else weight


def with_weights(edges: Entries, values: list[Any], weight: Column | bool, required: bool = True) -> Entries:
    """`values` has None where an edge lacks the attribute, and such an edge weighs 1, as in NetworkX.

    If `required`, an attribute that was asked for by name must be on some edge.
    """
    name = _attribute(weight)
    try:
        weights = np.fromiter(values, np.float64, len(values))  # None becomes NaN
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the edge attribute {name!r} must hold numbers: {error}") from None
    n_missing = values.count(None) if np.isnan(weights).any() else 0
    if n_missing == len(values):
        if required and not isinstance(weight, bool) and len(edges.sources):
            raise InputError("is no attribute of the edges", about={"weight": weight})
        return replace(edges, notes=("no weights",))
    if n_missing:
        weights[[value is None for value in values]] = 1
    note = f"weight is {name!r}" + (f", or 1 for the {n_missing:,} edges without it" if n_missing else "")
    return replace(edges, weights=weights, notes=(note,))


def with_attributes(edges: Entries, of_nodes: Lookup, of_edges: Lookup, unused: Iterable[Any], layer: Any) -> Entries:
    """With the sides that the nodes declare, and the layers. `unused` are the edges' attributes but for the weight."""
    for name in ("bipartite", "type"):  # NetworkX's and igraph's
        edges = with_declared_sides(edges, of_nodes(name) or [])
    if layer is not None:
        values = of_edges(layer) or []
        if len(edges.sources) and all(value is None for value in values):
            raise InputError("is no attribute of the edges", about={"layer": layer})
        edges = with_layers(edges, [None if value == "" else value for value in values], "edge {}".format)
    return replace(edges, unused_sign=find_sign(unused))


def as_graph_object(nodes: np.ndarray | None, sources: Any, targets: Any, directed: bool, **more: Any) -> Entries:
    return as_edges(nodes, sources, targets, directed=directed, has_arcs=directed, lists_nodes=True, **more)


def _positions(nodes: np.ndarray, ids: Iterable[Any], count: int) -> np.ndarray:
    """Where each of `count` ids stands among the nodes."""
    if count and nodes.dtype == np.int64 and nodes.min() >= 0 and nodes.max() < TABLE_SLOTS_PER_ID * len(nodes):
        table = np.empty(nodes.max() + 1, np.int32)  # twice as fast as a dict
        table[nodes] = np.arange(len(nodes))
        return table.take(np.fromiter(ids, np.int64, count))
    position = dict(zip(nodes.tolist(), range(len(nodes)), strict=True))
    return np.fromiter(map(position.__getitem__, ids), np.int32, count)


def networkx_edges(graph: Any, attribute: Any) -> tuple[Entries, list[Any]]:
    """The edges, and each one's value of `attribute` or None. It walks the adjacency dicts, which beats `edges()`."""
    nodes, adjacency = as_names(list(graph)), dict(graph.adjacency())
    rows = [adjacency[node] for node in graph]
    degrees = np.fromiter(map(len, rows), np.int64, len(rows))
    sources = np.repeat(np.arange(len(nodes), dtype=np.int32), degrees)
    targets = _positions(nodes, chain.from_iterable(rows), len(sources))
    edge_data: Iterable[Any] = chain.from_iterable(row.values() for row in rows)
    if not graph.is_directed():  # both ends list the edge
        once = sources <= targets
        sources, targets, edge_data = sources[once], targets[once], compress(edge_data, once.tobytes())
    if graph.is_multigraph():
        bundles = list(edge_data)
        counts = np.fromiter(map(len, bundles), np.int64, len(bundles))
        sources, targets = sources.repeat(counts), targets.repeat(counts)
        edge_data = chain.from_iterable(bundle.values() for bundle in bundles)
    values = [] if attribute is None else [data.get(attribute) for data in edge_data]
    return as_graph_object(nodes, sources, targets, graph.is_directed()), values


def from_networkx(graph: Any, weight: Column | bool, layer: Column | None) -> Entries:
    edges = with_weights(*networkx_edges(graph, None if weight is False else _attribute(weight)), weight)
    unused = {*next((data for *_, data in graph.edges(data=True)), ())} - {weight}
    is_marked = "bipartite" in next(iter(graph.nodes.values()), ())
    marks = {"bipartite": [mark for _, mark in graph.nodes(data="bipartite")]} if is_marked else {}
    return with_attributes(edges, marks.get, lambda name: networkx_edges(graph, name)[1], unused, layer)


def igraph_ends(graph: Any) -> tuple[np.ndarray, np.ndarray]:
    ends = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int64, 2 * graph.ecount())
    return ends[0::2], ends[1::2]


def _lookup(items: Any) -> Lookup:
    return lambda name: items[name] if name in items.attributes() else None


def from_igraph(graph: Any, weight: Column | bool, layer: Column | None) -> Entries:
    names = _lookup(graph.vs)("name")
    nodes = as_names(names) if names is not None and len(set(names)) == len(names) else None  # only if all differ
    edges = as_graph_object(nodes, *igraph_ends(graph), graph.is_directed(), n_nodes=graph.vcount())
    edges = with_weights(edges, _lookup(graph.es)(_attribute(weight)) or [], weight)
    return with_attributes(edges, _lookup(graph.vs), _lookup(graph.es), graph.es.attributes(), layer)


def node_attribute(graph: Any, name: str) -> np.ndarray:
    """Its value for each node in turn, or None."""
    if "networkx" in library_of(graph):
        return as_objects([value for _, value in graph.nodes(data=name)])
    if "igraph" in library_of(graph):
        return as_objects(_lookup(graph.vs)(name) or [None] * graph.vcount())
    raise TypeError(
        f"node_weights={name!r} names an attribute of the nodes, which only a NetworkX or igraph graph has. "
        "Pass a mapping from nodes, a weight for each node in turn, or a file as a pathlib.Path"
    )


def from_cugraph(graph: Any, weight: Column | bool, layer: Column | None) -> Entries:
    """cuGraph keeps no node order, so the ids are sorted, as a table's are."""
    import cudf

    if layer is not None:
        raise TypeError("layer does not apply to a cuGraph graph; pass its table of edges")
    table, nodes = graph.view_edge_list(), graph.nodes()
    if nodes.ndim != 1:
        raise ValueError("cuGraph nodes that span several columns are not supported; give each node one id")
    names = list(table.columns)

    def named(attribute: str) -> Any:
        name = getattr(graph, attribute, None)
        name = name[0] if isinstance(name, list) else name
        return name if name in names else None

    if weight is True:
        weight = (named("weight_column") or True) if graph.is_weighted() else False
    reading = Reading(source=named("source_columns"), target=named("destination_columns"), weight=weight)
    chosen = choose_columns(table_of(table)[0], reading)
    sources, targets = table.iloc[:, chosen.sources[0]], table.iloc[:, chosen.targets[0]]
    isolated = nodes[~(nodes.isin(sources) | nodes.isin(targets))]  # each is kept by a loop that weighs 0
    edges = from_columns(cudf.concat([sources, isolated]), cudf.concat([targets, isolated]))
    weights = require("cupy", "a cuGraph graph").zeros(len(edges.sources))
    weights[: len(table)] = 1 if chosen.weight is None else as_weights(table.iloc[:, chosen.weight])
    return replace(edges, weights=weights, directed=graph.is_directed(), has_arcs=graph.is_directed(), lists_nodes=True)


def graph_key(adata: Any, neighbors_key: str | None = None) -> str:
    """The name in `obsp` of the graph that `pp.neighbors(key_added=neighbors_key)` made."""
    key = neighbors_key or "neighbors"
    name = adata.uns.get(key, {}).get("connectivities_key", "connectivities" if key == "neighbors" else None)
    if name is None:
        raise ValueError(f"no graph is called {key!r}; run pp.neighbors(key_added={key!r})")
    return str(name)


def graph_matrix(adata: Any, key: str) -> Any:
    if key not in adata.obsp:
        raise ValueError(f"adata.obsp has no {key!r}, only {list(adata.obsp)}; run pp.neighbors first")
    return adata.obsp[key]


def of_cells(matrix: Any, names: Any) -> Source:
    """The nodes get these names, a pandas index, unless some repeat, as they do after joining batches."""
    source = replace(from_matrix(matrix), loops=None)
    if names.is_unique:
        return replace(source, nodes=np.array(names, object))
    return replace(source, notes=("numbered the cells, since their names repeat",))


def from_anndata(adata: Any) -> Source:
    source = of_cells(graph_matrix(adata, key := graph_key(adata)), adata.obs_names)
    return replace(source, notes=(f"AnnData, obsp[{key!r}]", *source.notes))
