"""Reads a source as a directed, signed, bipartite or multiplex graph, by the rules that hold for a plain one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import backends
from ..backends.transfer import to_host
from ..inputs.advice import Fix, InputError
from ..inputs.forms import Entries, Meaning, Source, plural
from ..inputs.ids import as_objects
from ..inputs.sides import runs_one_way, sided, with_sides
from ..inputs.symmetry import arcs
from ..inputs.to_csr import as_entries, checked_entries, node_ids, place, with_positions
from .kinds import MAX_LAYERS, Layers
from .storage import as_matrix


class Layered(NamedTuple):
    layers: Layers
    nodes: np.ndarray | None
    notes: tuple[str, ...]


def decided(source: Source, directed: bool | None, bipartite: bool | None, symmetrize: str | None) -> tuple[bool, bool]:
    """Whether it is directed, and whether it is bipartite. What the user leaves open, the source may declare."""
    may_declare = directed is None and symmetrize is None
    if bipartite is None and may_declare and isinstance(source, Entries) and source.sides is not None:
        bipartite = not source.has_arcs or runs_one_way(source)
    bipartite = bool(bipartite or (bipartite is None and may_declare and source.two_sides))
    return bool(directed or (may_declare and source.has_arcs and not bipartite)), bipartite


def read_layers(source: Source, directed: bool, bipartite: bool, rule: str | None) -> Layered:
    """Check a source, and build a matrix for each of its layers."""
    cpu = backends.select("cpu", 0)
    if directed and not source.directed:
        raise InputError("does not apply: the graph declares itself undirected", about={"directed": True})
    if not isinstance(source, Entries) and not (directed or bipartite):  # rows that are in order stay so
        placed = place(cpu, on_host(source), rule)
        return Layered(Layers((as_matrix(placed.rows),), signed=source.signed), placed.nodes, placed.notes)
    entries = with_positions(cpu, as_entries(cpu, on_host(source)))
    assert entries.n_nodes is not None
    if bipartite:
        ids = np.arange(entries.n_nodes) if (ids := node_ids(entries)) is None else ids
        entries = replace(with_sides(entries, ids), if_shared=None)
        entries = entries if entries.lists_nodes else replace(entries, meaning=Meaning.EDGES, directed=False)
    names, bare = entries.layer_names or None, replace(entries, notes=(), layers=None)
    parts = [bare] if names is None else [bare.only(entries.layers == at) for at in range(check_count(names))]
    matrices, notes = [], []
    for part in parts:
        if directed:
            matrix, said = arcs(checked_entries(cpu, part))
        else:
            placed = place(cpu, part, rule)
            matrix, said = as_matrix(placed.rows), placed.notes
        if bipartite:
            matrix, said = _from_first_side(matrix, entries.sides), tuple(n for n in said if n != "dropped direction")
        matrices.append(matrix)
        notes.append(said)
    layers = Layers(tuple(matrices), directed, source.signed, entries.sides if bipartite else None, names)
    return Layered(layers, node_ids(entries), entries.notes + _by_layer(names or (), notes))


def on_host(source: Source) -> Source:
    arrays: dict[str, Any] = {name: to_host(value) for name, value in vars(source).items() if backends.on_gpu(value)}
    return replace(source, **arrays)


def _from_first_side(matrix: Any, sides: Any) -> Any:
    degrees = np.diff(matrix.indptr)
    kept, offsets = np.repeat(sides == 0, degrees), np.append(0, np.cumsum(degrees * (sides == 0)))
    return type(matrix)((matrix.data[kept], matrix.indices[kept], offsets.astype(matrix.indptr.dtype)), matrix.shape)


def check_count(names: Sized) -> int:
    if len(names) > MAX_LAYERS:
        raise ValueError(f"there are {len(names):,} layers, and the limit is {MAX_LAYERS}")
    return len(names)


def _by_layer(names: Sequence[Any], notes: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """What holds for every layer once, then the rest under each layer's name."""
    common = [note for note in notes[0] if all(note in others for others in notes)] if notes else []
    own = [
        f"layer {name!r}: {note}"
        for name, said in zip(names, notes, strict=False)
        for note in said
        if note not in common
    ]
    return (*common, *own)


def weighed(layers: Layers, weights: Mapping[Any, float] | Sequence[float] | None) -> Layers:
    """With a weight for each layer: in order, or by name, where a layer that is not named weighs 1."""
    if weights is None:
        return layers
    if (names := layers.names) is None:
        raise ValueError("layer_weights needs layer, the column or attribute that names each edge's layer")
    if hasattr(weights, "keys"):
        by_text, spelled = {str(name): weight for name, weight in dict(weights).items()}, list(map(str, names))
        if unknown := sorted(by_text.keys() - spelled):
            raise ValueError(f"there is no layer {unknown[0]!r}; the layers are {', '.join(map(repr, names))}")
        weights = [by_text.get(name, 1) for name in spelled]
    if len(weights) != len(names):
        raise ValueError(f"there are {plural(len(weights), 'weight')} for {plural(len(names), 'layer')}")
    for name, weight in zip(names, weights, strict=True):
        if not (isinstance(weight, Real) and math.isfinite(weight) and (weight == 0 or 1e-30 < abs(weight) < 1e30)):
            raise ValueError(f"the weight of layer {name!r} must be 0 or a number from 1e-30 to 1e30, not {weight!r}")
        if weight < 0 and not layers.signed:
            fix = Fix("If its edges are to keep nodes apart", {"signed": True})
            raise InputError(f"layer {name!r} has the negative weight {weight}", fix)
    return replace(layers, weights=tuple(map(float, weights)))


def stacked(parts: Sequence[Layered], names: Sequence[Any]) -> Layered:
    """Graphs of one layer each as one multiplex graph, with their nodes matched by id."""
    if not names:
        raise ValueError("a multiplex graph needs at least one layer")
    if any(part.layers.names is not None for part in parts):
        raise ValueError("a layer cannot have layers of its own")
    if len({part.layers.sides is None for part in parts}) > 1:
        raise ValueError("some layers are bipartite and some are not; pass bipartite=False to ignore the sides")
    nodes, sides, positions = _united(parts)
    matrices = [part.layers.matrices[0] for part in parts]
    if positions is not None:
        assert nodes is not None
        matrices = [_renumbered(*each, len(nodes)) for each in zip(matrices, positions, strict=True)]
    directed, signed = (any(getattr(part.layers, flag) for part in parts) for flag in ("directed", "signed"))
    layers = Layers(tuple(matrices), directed, signed, sides, tuple(names))
    return Layered(layers, nodes, _by_layer(names, [part.notes for part in parts]))


def _united(parts: Sequence[Layered]) -> tuple[np.ndarray | None, np.ndarray | None, list[np.ndarray] | None]:
    """All the nodes, their sides, and unless each layer has them all in that order, where its own stand among them."""
    counts, first = [part.layers.matrices[0].shape[0] for part in parts], parts[0]
    if all(part.nodes is None for part in parts) and len(set(counts)) > 1:
        raise ValueError(f"the layers' matrices differ in size, from {min(counts):,} to {max(counts):,} nodes")
    ids = [np.arange(count) if part.nodes is None else part.nodes for part, count in zip(parts, counts, strict=True)]
    if any(part.nodes is None for part in parts) and any(each.dtype.kind not in "iu" for each in ids):
        raise ValueError("some layers name their nodes and a bare matrix does not; give it the names, as a DataFrame")
    all_sides = [
        np.zeros(len(each), np.int8) if p.layers.sides is None else p.layers.sides
        for each, p in zip(ids, parts, strict=True)
    ]
    if all(np.array_equal(each, arrays[0]) for arrays in (ids, all_sides) for each in arrays):
        return next((part.nodes for part in parts if part.nodes is not None), None), first.layers.sides, None
    types = {type(name) for each in ids for name in each.tolist()}
    if types == {int, str}:  # as in one table, where 7 among names is text
        ids = [as_objects(list(map(str, each.tolist()))) for each in ids]
    keys = [sided(*each).tolist() for each in zip(ids, all_sides, strict=True)]
    united = list(dict.fromkeys(key for each in keys for key in each))
    united = sorted(united) if types <= {int, str} else united
    position = {key: at for at, key in enumerate(united)}
    nodes = as_objects([name for _, name in united])
    sides = None if first.layers.sides is None else np.array([side for side, _ in united], np.int8)
    fits = all(np.can_cast(each.dtype, np.int64) for each in ids)
    return (
        nodes.astype(np.int64) if fits else nodes,
        sides,
        [np.array([position[k] for k in each], int) for each in keys],
    )


def _renumbered(matrix: Any, positions: np.ndarray, n_nodes: int) -> Any:
    entries = matrix.tocoo()
    return type(matrix)((entries.data, (positions[entries.row], positions[entries.col])), (n_nodes, n_nodes))


def as_entries_of(layered: Layered) -> Entries:
    """A graph as a source that declares its kind, to be read again by other rules."""
    layers, parts = layered.layers, [matrix.tocoo() for matrix in layered.layers.matrices]
    sources, targets, weights = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("row", "col", "data")
    )
    return Entries(
        sources=sources,
        targets=targets,
        weights=weights,
        n_nodes=parts[0].shape[0],
        nodes=layered.nodes,
        meaning=Meaning.EDGES if layers.has_arcs else Meaning.MATRIX,
        notes=layered.notes,
        has_arcs=layers.directed,
        lists_nodes=True,
        sides=layers.sides,
        signed=layers.signed,
        layers=np.repeat(np.arange(len(parts)), [part.nnz for part in parts]),
        layer_names=layers.names,
    )
