"""Reads sources as the layers of a graph of any kind, on one backend, by the rules that hold for a plain graph."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ..backends import Backend, Rows
from ..inputs.advice import Fix, InputError
from ..inputs.forms import Decisions, Entries, Meaning, Source, Steps, plural
from ..inputs.ids import unwrapped
from ..inputs.matching import Named, united
from ..inputs.reading import Reading
from ..inputs.sides import with_sides
from ..inputs.symmetry import arcs
from ..inputs.to_csr import as_entries, checked_entries, place, with_positions
from .kinds import MAX_LAYERS, Layers
from .storage import as_matrix


def kind_of(source: Source, reading: Reading) -> tuple[bool, bool]:
    """Whether it is directed, and whether it is bipartite. What the user leaves open, the source may declare."""
    bipartite, may_declare = reading.bipartite, reading.directed is None and reading.symmetrize is None
    if bipartite is None and may_declare and isinstance(source, Entries) and source.sides is not None:
        bipartite = not source.has_arcs or (source.undirected is None and not np.ptp(source.sides[source.sources]))
    bipartite = bool(bipartite or (bipartite is None and may_declare and source.two_sides))
    return bool(reading.directed or (may_declare and source.has_arcs and not bipartite)), bipartite


def numbered(backend: Backend, source: Source, reading: Reading) -> Source:
    """With its nodes known, and with `has_arcs` and `sides` only if it is to be directed or bipartite."""
    directed, bipartite = kind_of(source, reading)
    if directed and not source.directed:
        raise InputError("does not apply: the graph declares itself undirected", about={"directed": True})
    if isinstance(source, Entries) or directed or bipartite:  # other rows that are in order stay so
        source = with_positions(backend, as_entries(backend, source))
        if bipartite:
            source = replace(with_sides(backend.xp, source, nodes_of(source).nodes), if_shared=None)
            source = source if source.lists_nodes else replace(source, meaning=Meaning.EDGES, directed=False)
    return replace(source, has_arcs=directed, sides=source.sides if bipartite else None)


def nodes_of(source: Source) -> Named:
    return Named(source.n_nodes or 0, source.nodes, source.sides)


def split_layers(source: Any) -> dict[Any, Source]:
    """By the layers' names. None is the name of a graph's only one."""
    if not (names := getattr(source, "layer_names", None)):
        return {None: source}
    return {names[at]: source.only(source.layers == at) for at in range(check_count(names))}


def check_count(names: Sized) -> int:
    if len(names) > MAX_LAYERS:
        raise ValueError(f"there are {len(names):,} layers, and the limit is {MAX_LAYERS}")
    return len(names)


def read_layer(backend: Backend, source: Any, name: Any, rule: str | None) -> tuple[Any, list[Decisions]]:
    """The matrix of a numbered source, and what was decided on the way."""
    xp, remarks = backend.xp, source.notes
    if source.has_arcs:
        rows, *decisions = arcs(xp, checked_entries(backend, source))
    else:
        placed = place(backend, source, rule)
        rows, decisions = placed.rows, [each for each in placed.notes if isinstance(each, Decisions)]
    if source.sides is not None:  # only the rows of side 0 are kept
        degrees, is_first = xp.diff(rows.offsets), backend.asarray(source.sides == 0)
        kept = xp.repeat(is_first, degrees)
        offsets = xp.append(xp.zeros(1, np.int64), xp.cumsum(degrees * is_first))
        rows = Rows(offsets, rows.neighbours[kept], rows.weights[kept])
        decisions = [each._replace(is_undirected=True) for each in decisions]
    return as_matrix(rows), [each._replace(layer=name) for each in [Decisions(remarks=remarks), *decisions]]


def all_nodes(parts: Mapping[Any, Source], more: list[Named]) -> tuple[Named, list[np.ndarray | None]]:
    """Those of numbered sources and any `more`, matched by id, and where each source's own stand among them."""
    lists = [nodes_of(part) for part in parts.values()]
    if len({each.sides is None for each in lists}) > 1:
        raise ValueError("some layers are bipartite and some are not; pass bipartite=False to ignore the sides")
    if all(each.ids is None for each in lists) and len(counts := {each.n_nodes for each in lists}) > 1:
        raise ValueError(f"the layers' matrices differ in size, from {min(counts):,} to {max(counts):,} nodes")
    if any(each.ids is None for each in lists) and any(each.nodes.dtype.kind not in "iu" for each in lists):
        raise ValueError("some layers name their nodes and a bare matrix does not; give it the names, as a DataFrame")
    return united(lists + more)


def read_layers(
    backend: Backend, parts: Mapping[Any, Source], rule: str | None, nodes: Named, positions: list[Any]
) -> tuple[Layers, Steps]:
    matrices, notes = [], []
    for (name, part), places in zip(parts.items(), positions, strict=False):
        if places is not None:
            old, places = with_positions(backend, as_entries(backend, part)), backend.asarray(places.astype(np.int32))
            ends = {"sources": places[old.sources], "targets": places[old.targets]}
            part = replace(old, **ends, n_nodes=nodes.n_nodes, nodes=nodes.ids, sides=nodes.sides)
        matrix, decisions = read_layer(backend, part, name, rule)
        matrices.append(matrix)
        notes += decisions
    directed, signed = (any(getattr(part, flag) for part in parts.values()) for flag in ("has_arcs", "signed"))
    names = None if None in parts else tuple(parts)
    return Layers(tuple(matrices), directed, signed, nodes.sides, names), tuple(notes)


def weighed(layers: Layers, reading: Reading) -> Layers:
    """With a weight for each layer: in order, or by name, where a layer that is not named weighs 1."""
    weights: Any = reading.layer_weights
    if weights is None or (reading.is_later and layers.names is None):
        return layers
    if (names := layers.names) is None:
        raise ValueError("layer_weights needs layer, the column or attribute that names each edge's layer")
    if hasattr(weights, "keys"):
        by_text, spelled = {str(name): weight for name, weight in dict(weights).items()}, list(map(str, names))
        if (unknown := sorted(by_text.keys() - spelled)) and not reading.is_later:
            raise ValueError(f"there is no layer {unknown[0]!r}; the layers are {', '.join(map(repr, names))}")
        weights = [by_text.get(name, 1) for name in spelled]
    if len(weights := unwrapped(weights)) != len(names):
        raise ValueError(f"there are {plural(len(weights), 'weight')} for {plural(len(names), 'layer')}")
    for name, weight in zip(names, weights, strict=True):
        if not (isinstance(weight, Real) and (weight == 0 or 1e-30 < abs(float(weight)) < 1e30)):
            raise ValueError(f"the weight of layer {name!r} must be 0 or a number from 1e-30 to 1e30, not {weight!r}")
        if weight < 0 and not layers.signed:
            fix = Fix("If its edges are to keep nodes apart", {"signed": True})
            raise InputError(f"layer {name!r} has the negative weight {weight}", fix)
    return replace(layers, weights=tuple(map(float, weights)))


def as_entries_of(layers: Layers, nodes: np.ndarray | None) -> Entries:
    """A graph as a source that declares its kind, to be read again by other options."""
    parts = [matrix.tocoo() for matrix in layers.matrices]
    arrays = {"sources": "row", "targets": "col", "weights": "data"}
    return Entries(
        **{role: np.concatenate([getattr(part, name) for part in parts]) for role, name in arrays.items()},  # type: ignore[arg-type]
        n_nodes=parts[0].shape[0],
        nodes=nodes,
        meaning=Meaning.EDGES if layers.has_arcs else Meaning.MATRIX,
        has_arcs=layers.directed,
        lists_nodes=True,
        sides=layers.sides,
        signed=layers.signed,
        layers=np.repeat(np.arange(len(parts)), [part.nnz for part in parts]),
        layer_names=layers.names,
    )
