"""From a user's data and options to a stored graph of whatever kind they call for."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from .. import backends
from ..backends import Backend, memory
from ..backends.faults import GpuAttempt
from ..inputs import to_source
from ..inputs.advice import Fix, InputError, offering
from ..inputs.forms import Source
from ..inputs.graph_objects import node_attribute
from ..inputs.ids import as_names
from ..inputs.labels import Keyed, is_missing, node_weights_of
from ..inputs.matching import MISSING, Named, name_nodes, positions_in, split_sides
from ..inputs.reading import Reading
from ..io import is_file, load
from ..io.labels import WEIGHT_NAMES, read_nodes, read_values
from .layers import all_nodes, kind_of, nodes_of, numbered, read_layers, split_layers, weighed
from .storage import Stored, store, store_layers


def source_of(data: Any, reading: Reading) -> Source:
    """The one reader: any file or object as unchecked entries. A table's are its rows, in their order."""
    with reading.advising():
        source = load(data, reading) if is_file(data) else to_source(data, reading)
    is_unasked = reading.signed and reading.weight is True and reading.layer_weights is None
    if is_unasked and source.unused_sign and (source.weights is None or not (source.weights < 0).any()):
        raise InputError(
            f"no weight is negative, and {source.unused_sign!r} is not used. For both strengths and signs, "
            "multiply the two into one weight",
            Fix("If it holds numbers that are to be the weights", {"weight": source.unused_sign}),
        )
    loops = source.loops if reading.loops is None else reading.loops
    return replace(source, loops=loops, signed=source.signed or reading.signed)


@contextmanager
def in_layer(name: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        if name is not None:
            error.add_note(f"This is in layer {name!r}.")
        raise


def build(
    sources: Mapping[Any, Source], reading: Reading, backend: str, gpu_memory: float | None, from_gpu: bool, data: Any
) -> Stored:
    """`sources` go by their layers' names, or None. `data` is what they were made from."""
    first, weights = next(iter(sources.values())), reading.given.keys() & {"layer_weights", "node_weights"}
    lists = [reading.nodes, *(getattr(each, "lone", None) for each in sources.values())]
    lists = [each for each in lists if each is not None]
    has_layers = None not in sources or getattr(first, "layer_names", None)
    if not (weights or lists or has_layers or first.signed or any(kind_of(first, reading))):
        return store(first, backend, reading.symmetrize, gpu_memory)._replace(from_gpu=from_gpu)

    def built_on(engine: Backend) -> Stored:
        parts = {}
        for name, source in sources.items():
            with in_layer(name):
                if name is not None and getattr(source, "layer_names", None):
                    raise ValueError("a layer cannot have layers of its own")
                parts[name] = numbered(engine, source, reading)
        own = nodes_of(next(iter(parts.values())))
        more = [_further_nodes(each, own) for each in lists]
        parts = split_layers(parts[None]) if None in parts else parts
        nodes, positions = all_nodes(parts, more)
        check_room(engine, nodes.n_nodes, len(parts))
        layers, notes = read_layers(engine, parts, reading.symmetrize, nodes, positions)
        layers, weights = weighed(layers, reading), _node_weights(reading, nodes, own, data)
        stored = store_layers(layers, backend, gpu_memory, weights, nodes=nodes.ids)
        return stored._replace(notes=notes, from_gpu=from_gpu)

    def check_room(engine: Backend, n_nodes: int = 0, n_layers: int = 0) -> None:
        if engine.name != "cpu" and not memory.fits(engine, 2 * n_entries, n_nodes, None, gpu_memory, n_layers):
            raise MemoryError

    # The layers are made and added up where the graph will lie, if there is room for that.
    n_entries = sum(each.n_entries for each in sources.values())
    if (engine := backends.select(backend, n_entries, from_gpu)).name != "cpu":
        with GpuAttempt(backend):
            check_room(engine)
            return built_on(engine)
    return built_on(backends.select("cpu", 0))


def _further_nodes(given: Any, graph: Named) -> Named:
    if graph.ids is None:
        raise ValueError("nodes adds nodes by id, and a bare matrix has none; to name its rows, pass it as a DataFrame")
    if isinstance(given, str | os.PathLike):
        given = read_nodes(given, len(graph.ids[0]) if graph.n_nodes and isinstance(graph.ids[0], tuple) else 1)
    ids, sides = split_sides(given, graph, "nodes")
    if ids.dtype == object:
        if any(map(is_missing, ids)):
            raise ValueError("nodes has a missing id; remove it")
        ids = as_names(int(name) if isinstance(name, float) and name.is_integer() else name for name in ids)
    is_new = positions_in(graph.ids, ids, graph.sides, sides) == MISSING
    if is_new.any() and graph.n_nodes and isinstance(ids[is_new][0], tuple) != isinstance(graph.ids[0], tuple):
        raise ValueError(f"nodes must hold ids like {graph.ids.item(0)!r}, not {ids[is_new].item(0)!r}")
    if graph.sides is not None and sides is None:
        if is_new.any():
            raise ValueError(f"nodes must name each node as (side, id), to tell the side of {name_nodes(ids[is_new])}")
        return graph
    return Named(int(is_new.sum()), ids[is_new], None if sides is None else sides[is_new]) if is_new.any() else graph


def _node_weights(reading: Reading, nodes: Named, own: Named, data: Any) -> np.ndarray | None:
    """`own` are the nodes that `data` itself has."""
    given = reading.node_weights
    if isinstance(given, os.PathLike):
        with offering():
            given = read_values(given, nodes.n_nodes, usual=WEIGHT_NAMES)[0]
    elif isinstance(given, str):
        given = Keyed(node_attribute(data, given), own.nodes, own.sides)
    return None if given is None else node_weights_of(given, nodes, 1.0 if reading.is_later else np.nan)
