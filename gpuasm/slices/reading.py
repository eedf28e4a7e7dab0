"""Reads time slices as one graph, which has a copy of each node in each slice where it appears."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import backends
from ..graph import Graph
from ..graph.build import source_of
from ..graph.kinds import Layers
from ..graph.layers import all_nodes, nodes_of, numbered, read_layer
from ..inputs.advice import InputError
from ..inputs.column_values import GAPS
from ..inputs.ids import as_objects, from_numpy
from ..inputs.matching import Named, listed
from ..inputs.matrices import library_of
from ..inputs.reading import Column, Reading
from ..inputs.sorting import number_ids
from ..inputs.to_csr import as_entries, with_positions
from ..optional import pa, pd, sparse

# The reader takes the times for layers. These are the places where its messages say so.
_LAYER = re.compile(r"(?<=has no )layer$|(?<=weight and )layer|^layer(?= chooses)|(?<=, )layer(?= is )")
_DAY_FIRST = re.compile(r"(?<!\d)\d\d?[-./]\d\d?[-./]\d|\d[-./]\d{4}(?!\d)")


class Copies(NamedTuple):
    """They are in the order of time."""

    layers: Layers  # the edges within the slices, as one
    times: np.ndarray  # for each copy, its position in `slices`
    places: np.ndarray  # and in `nodes`
    slices: np.ndarray
    nodes: np.ndarray
    notes: tuple[str, ...]


def read_slices(data: Any, time: Column | None, reading: Reading) -> Copies:
    for name in reading.given.keys() & {"layer", "layer_weights", "nodes", "node_weights"}:
        raise InputError("does not apply to time slices", about={name: reading.given[name]})
    if time is None and not isinstance(data, list | tuple | Mapping):
        raise TypeError('time must name the column of times, as in time="year", unless the data is a list of graphs')
    if time is not None and isinstance(data, list | tuple | Graph):
        raise TypeError(f"time chooses a column of a table, and a {type(data).__name__} has none")
    return _from_graphs(data, reading) if time is None else _from_table(data, time, reading)


def _from_table(data: Any, time: Column, reading: Reading) -> Copies:
    cpu, slices = backends.select("cpu", 0), None
    is_frame = "pandas" in library_of(data) and list(data).count(time) == 1
    if is_frame and (getattr(data[time].dtype, "ordered", False) or not pd.api.types.is_string_dtype(data[time])):
        (codes, slices), data = data[time].factorize(sort=True), data.copy(deep=False)
        data[time] = codes if codes.min(initial=0) >= 0 else np.where(codes < 0, np.nan, codes)
        slices = slices.to_numpy(None if slices.dtype.kind in "iuf" else object)
    try:
        source = numbered(cpu, source_of(data, replace(reading, layer=time)), reading)
    except InputError as error:
        error.about = {"time": time} if error.about == {"layer": time} else error.about
        raise
    except (TypeError, ValueError) as error:
        raise type(error)(_LAYER.sub("time", str(error)).partition(". For a multiplex")[0]) from None
    edges: Any = with_positions(cpu, as_entries(cpu, source))
    nodes, (named, ranks) = nodes_of(edges), _in_order(as_objects(edges.layer_names or ()))
    firsts = ranks[edges.layers] * nodes.n_nodes if len(ranks) else edges.sources
    keys, sources, targets = number_ids(np, firsts + edges.sources, firsts + edges.targets)
    times, places = np.divmod(keys, max(1, nodes.n_nodes))
    sides, ids = None if nodes.sides is None else nodes.sides[places], nodes.nodes[places]
    edges = replace(edges, sources=sources, targets=targets, n_nodes=len(keys), nodes=ids, sides=sides)
    matrix, steps = read_layer(cpu, edges, None, reading.symmetrize)
    notes = tuple(_LAYER.sub("time", note) for note in Reading(steps=tuple(steps)).notes())
    layers = Layers((matrix,), edges.has_arcs, edges.signed, sides)
    return Copies(layers, times, places, named if slices is None else slices, nodes.nodes, notes)


def _in_order(names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct times, ascending, and the place of each name among them. Text goes by the numbers in it."""
    if gaps := set(text := list(map(str, names))).intersection(GAPS):
        raise ValueError(f"some rows have no time, but {min(gaps)!r}")
    for kind in (pa.int64(), pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            keys = from_numpy(as_objects(text)).cast(kind).to_numpy()
            break
    else:
        if len({re.sub(r"\d+", "0", each) for each in text}) > 1 or any(map(_DAY_FIRST.search, text)):
            raise ValueError(f"cannot tell the order of the times {listed(names)}; use numbers, or dates as 2025-12-31")
        keys = np.array([re.sub(r"\d+", lambda digits: digits[0].zfill(20), each) for each in text])
    distinct, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
    return distinct if keys.dtype.kind in "if" else names[firsts], ranks


def _from_graphs(graphs: Any, reading: Reading) -> Copies:

    cpu, parts, matrices, notes = backends.select("cpu", 0), {}, [], tuple[str, ...]()
    names = as_objects(list(graphs)) if isinstance(graphs, Mapping) else np.arange(len(graphs))
    for at, name in enumerate(names.tolist()):
        try:
            source = source_of(graphs[name].as_source() if isinstance(graphs[name], Graph) else graphs[name], reading)
            if getattr(source, "layer_names", None):
                raise ValueError("a slice cannot have layers")
            if (part := numbered(cpu, source, reading)).n_nodes:
                matrix, decisions = read_layer(cpu, part, None, reading.symmetrize)
                parts[at], notes = part, notes or Reading(steps=tuple(decisions)).notes()
                matrices.append(matrix)
        except (TypeError, ValueError) as error:
            error.add_note(f"This is in slice {name!r}. For one table of all the slices, pass time=COLUMN.")
            raise
    try:
        nodes, positions = all_nodes(parts, []) if parts else (Named(0, None), [])
    except ValueError as error:
        raise ValueError(str(error).replace("layers", "slices")) from None
    own = [np.arange(nodes.n_nodes) if each is None else each for each in positions]
    times, places = np.repeat(np.array(list(parts), int), list(map(len, own))), np.concatenate([*own, np.arange(0)])
    directed, signed = (any(getattr(part, flag) for part in parts.values()) for flag in ("has_arcs", "signed"))
    matrix, sides = sparse.block_diag(matrices or [np.empty((0, 0))], "csr"), nodes.sides
    layers = Layers((matrix,), directed, signed, None if sides is None else sides[places])
    return Copies(layers, times, places, names, nodes.nodes, notes)
