"""Brings whatever a user holds in memory to one of a few plain forms. A library is imported only for its own data."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import repeat
from typing import Any

from ..backends import on_gpu
from . import graph_objects, matrices, tables
from .forms import Meaning, Source
from .reading import Reading

_LAYERS_HINT = "For a multiplex graph of several, use Graph.from_layers([first, second])"
_GRAPH_OBJECTS = {
    "networkx": graph_objects.from_networkx,
    "igraph": graph_objects.from_igraph,
    "cugraph": graph_objects.from_cugraph,
}


def to_source(data: Any, reading: Reading) -> Source:
    weight, layer = reading.weight, reading.layer
    if is_dask_frame(data):
        data = data.compute()
    libraries = matrices.library_of(data)
    if _is_table(data, libraries):
        found: Source = tables.from_table(data, reading)
    elif reading.source is not None or reading.target is not None:
        raise TypeError(f"source and target choose columns of a table, and a {type(data).__name__} has none")
    elif (library := next(iter(libraries & _GRAPH_OBJECTS.keys()), None)) and hasattr(data, "is_directed"):
        return _GRAPH_OBJECTS[library](data, weight, layer)
    elif not isinstance(weight, bool):
        raise TypeError(f"weight={weight!r} chooses a column or an attribute, and a {type(data).__name__} has none")
    elif layer is not None:
        raise TypeError(f"layer chooses a column or an attribute, and a {type(data).__name__} has none. {_LAYERS_HINT}")
    else:
        found = data if isinstance(data, Source) else _from_arrays(data, libraries, weight, bool(reading.bipartite))
    found = found if isinstance(data, Source) else replace(found, loops=None)
    return without_weights(found) if weight is False else found


def is_dask_frame(data: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame)


def without_weights(source: Source) -> Source:
    """Every edge weighs 1. A matrix's stored zeros are still no edges."""
    if source.weights is None:
        return source
    weights = None if source.meaning is Meaning.EDGES else matrices.is_nonzero(source.weights)
    return replace(source, weights=weights, notes=(*source.notes, "ignored the weights"))


def _is_table(data: Any, libraries: set[str]) -> bool:
    if "scipy" in libraries:  # a DOK matrix is a dict
        return False
    if isinstance(data, Mapping):
        if not all(isinstance(name, str) for name in data) or any(isinstance(v, Mapping | set) for v in data.values()):
            raise TypeError("a dict must map column names to columns. For adjacency lists, pass networkx.Graph(data)")
        return True
    if libraries & {"pandas", "cudf"}:
        return data.ndim == 2
    return hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype")


def _from_arrays(data: Any, libraries: set[str], weighted: bool, bipartite: bool) -> Source:
    if "anndata" in libraries and hasattr(data, "obsp"):
        return graph_objects.from_anndata(data)
    if "mudata" in libraries:
        raise TypeError("for a MuData, call gpuasm.scanpy.leiden(mdata), or pass one modality, such as mdata['rna']")
    if "torch" in libraries and hasattr(data, "layout"):
        return matrices.from_torch(data, bipartite)
    if isinstance(data, list | tuple | set) and data and all(map(isinstance, data, repeat(tuple))):
        return tables.from_rows(data, weighted)
    items = data if isinstance(data, list | tuple) else ()
    if items and all(getattr(each, "ndim", 0) == 2 or {"is_directed", "n_edges"} & {*dir(each)} for each in items):
        raise TypeError(f"this is a {type(data).__name__} of graphs. {_LAYERS_HINT}")
    if isinstance(data, tuple) and len(data) == 3:
        return matrices.from_csr_arrays(*data)
    if isinstance(data, list) or hasattr(data, "__array__") or libraries & {"scipy", "cupyx"} or on_gpu(data):
        return matrices.from_matrix(data, bipartite)
    raise TypeError(
        f"cannot make a graph from a {type(data).__name__}. Pass a square matrix, a table of edges, "
        "a NetworkX, igraph or cuGraph graph, an AnnData, or the path of a file"
    )
