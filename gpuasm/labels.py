"""Turns users' labels, of any hashable type, into small integers."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .backends import on_gpu, to_gpu, to_host
from .backends.interface import Array
from .clustering import Clustering
from .graph import Graph


def encode_labels(labels: Any, graph: Graph, option: str) -> Array:
    """int32 labels below the node count, on the graph's backend. `option` names the argument in errors."""
    if isinstance(labels, Clustering):
        labels = _in_graph_order(labels.labels, labels.graph._ids, graph)
    elif _has_own_index(labels):
        labels = _in_graph_order(labels.to_numpy(), labels.index.to_numpy(), graph)
    elif isinstance(labels, list | tuple) and labels and isinstance(labels[0], set):
        raise TypeError(f"{option} must give each node's label; for sets of nodes, pass a mapping from node to label")
    elif isinstance(labels, Mapping):
        try:
            labels = [labels[node] for node in to_host(graph.nodes).tolist()]
        except KeyError as error:
            raise ValueError(f"{option} has no label for node {error}") from None
    if isinstance(labels, str | set | frozenset) or not hasattr(labels, "__len__"):
        raise TypeError(f"{option} must be a sequence of labels or a mapping from nodes, not {type(labels).__name__}")
    if len(labels) != graph.n_nodes or getattr(labels, "ndim", 1) != 1:
        found = f"shape {tuple(labels.shape)}" if hasattr(labels, "shape") else len(labels)
        raise ValueError(f"{option} must hold one label for each of the {graph.n_nodes} nodes, but has {found}")
    return graph.backend.asarray(_codes(labels, option)).astype(np.int32)


def _has_own_index(values: Any) -> bool:
    """Whether it is a pandas Series with an index that could name nodes. The default one only counts rows."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.Series) and not isinstance(values.index, pandas.RangeIndex)


def _in_graph_order(labels: Array, names: np.ndarray | None, graph: Graph) -> Array:
    """Labels go by name if both sides name their nodes and none of the graph's is missing, else by position."""
    if names is None or graph._ids is None or names is graph._ids or np.array_equal(names, graph._ids):
        return labels
    position = {name: at for at, name in enumerate(names.tolist())}
    order = [position.get(node, -1) for node in graph._ids.tolist()]
    return labels if -1 in order or len(position) < len(names) else to_host(labels)[order]


def encode_mask(mask: Any, graph: Graph, option: str) -> Array:
    """A boolean for each node, on the graph's backend."""
    if _has_own_index(mask):
        mask = _in_graph_order(mask.to_numpy(), mask.index.to_numpy(), graph)
    array = to_gpu(mask) if on_gpu(mask) else np.asarray(mask)
    if array.dtype != bool and array.size:
        raise TypeError(f"{option} must be a mask of True and False, such as np.isin(graph.nodes, chosen_nodes)")
    if array.shape != (graph.n_nodes,):
        raise ValueError(f"{option} must hold one value for each of the {graph.n_nodes} nodes, not {array.shape}")
    return graph.backend.asarray(array.astype(bool))


def _codes(labels: Any, option: str) -> Array:
    if on_gpu(labels):
        labels = to_gpu(labels)
    if hasattr(labels, "dtype") and (array := labels if on_gpu(labels) else np.asarray(labels)).dtype.kind in "biu":
        if len(array) and array.min() >= 0 and array.max() < len(array):
            return array
        return np.unique(array, return_inverse=True)[1]
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
        result = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
    except TypeError as error:
        raise TypeError(f"each label in {option} must be hashable: {error}") from None
    for value, code in codes.items():
        if isinstance(value, float | np.floating) and value != value:
            raise ValueError(f"{option} is NaN at position {int(np.argmax(result == code))}; give that node a label")
    return result
