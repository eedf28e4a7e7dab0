"""From a user's data and options to a stored graph of whatever kind they call for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .. import backends
from ..inputs import to_source
from ..inputs.advice import Fix, InputError
from ..inputs.columns import Column
from ..inputs.forms import Source
from ..inputs.labels import Named
from ..inputs.node_weights import node_weights_of
from ..inputs.symmetry import RULES
from ..inputs.to_csr import place
from ..io import ReadOptions, load
from .kinds import Kind
from .layers import Layered, decided, read_layers, weighed
from .storage import Stored, as_source, store, store_layers


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The options of `Graph` that say what its data means."""

    symmetrize: str | None = None
    source: Column | None = None
    target: Column | None = None
    weight: Column | bool = True
    loops: bool | None = None
    directed: bool | None = None
    signed: bool = False
    bipartite: bool | None = None
    layer: Column | None = None
    layer_weights: Mapping[Any, float] | Sequence[float] | None = None
    node_weights: Any = None

    def __post_init__(self) -> None:
        if self.symmetrize is not None and self.symmetrize not in RULES:
            raise ValueError(f"symmetrize must be one of {', '.join(map(repr, RULES))}, not {self.symmetrize!r}")
        for name in ("loops", "directed", "signed", "bipartite"):
            if (value := getattr(self, name)) is not None and not isinstance(value, bool):
                raise TypeError(f"{name} must be True, False or None, not {value!r}")
        if self.directed and self.bipartite:
            raise ValueError(
                "a graph is directed or bipartite, not both: a bipartite one's edges run between its sides"
            )
        if self.symmetrize is not None and (self.directed or self.bipartite):
            raise ValueError(f"symmetrize has no meaning for a {'directed' if self.directed else 'bipartite'} graph")
        if self.signed and self.weight is False:
            raise ValueError("a signed graph needs its weights, which carry the signs")

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Rules:
        """From a call's arguments, where a `weight` of None is False."""
        chosen = {field.name: arguments[field.name] for field in fields(cls) if field.name in arguments}
        return cls(**chosen | {"weight": False} if chosen.get("weight", True) is None else chosen)

    def given(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value is not getattr(Rules, name)}

    def for_files(self, **more: Any) -> ReadOptions:
        columns = {name: getattr(self, name) for name in ("source", "target", "weight", "layer")}
        return ReadOptions(**columns, bipartite=bool(self.bipartite), **more)

    def source_of(self, data: Any) -> Source:
        with self.advising():
            if isinstance(data, str | os.PathLike):
                return load(data, self.for_files())
            return to_source(data, self.source, self.target, self.weight, self.layer, bool(self.bipartite))

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Leave out advice that these rules would refuse, such as to ignore the weights of a signed graph."""
        try:
            yield
        except InputError as error:
            error.fixes = tuple(filter(self._allows, error.fixes))
            raise

    def _allows(self, fix: Fix) -> bool:
        try:
            Rules.among({**vars(self), **fix.options})
        except ValueError:
            return False
        return True

    def applied(self, source: Source) -> Source:
        is_unasked = self.signed and self.weight is True and self.layer_weights is None
        if is_unasked and source.unused_sign and (source.weights is None or not (source.weights < 0).any()):
            raise InputError(
                f"no weight is negative, and {source.unused_sign!r} is not used. For both strengths and signs, "
                "multiply the two into one weight",
                Fix("If it holds numbers that are to be the weights", {"weight": source.unused_sign}),
            )
        return replace(
            source, loops=source.loops if self.loops is None else self.loops, signed=source.signed or self.signed
        )

    def layers_of(self, source: Source) -> Layered:
        kind = decided(source, self.directed, self.bipartite, self.symmetrize)
        return read_layers(self.applied(source), *kind, self.symmetrize)


def build(source: Source, rules: Rules, backend: str, gpu_memory: float | None = None, data: Any = None) -> Stored:
    """`data` is what the source was made from, where node weights may be an attribute."""
    from_gpu = backends.on_gpu(source.indices)
    has_layers = getattr(source, "layer_names", None) or rules.layer_weights is not None
    if (
        has_layers
        or rules.signed
        or source.signed
        or any(decided(source, rules.directed, rules.bipartite, rules.symmetrize))
    ):
        stored = build_layers(rules.layers_of(source), rules, backend, gpu_memory, data)
    elif rules.node_weights is None:
        return store(rules.applied(source), backend, rules.symmetrize, gpu_memory)
    else:  # they are matched by name, so the nodes must be known first
        placed = place(
            backends.select(backend if from_gpu else "cpu", 0, from_gpu), rules.applied(source), rules.symmetrize
        )
        kind = Kind(node_weights=_node_weights(rules, Named(placed.rows.n_nodes, placed.nodes), data))
        stored = store(as_source(placed.rows, nodes=placed.nodes, notes=placed.notes), backend, None, gpu_memory, kind)
    return stored._replace(from_gpu=from_gpu)


def build_layers(layered: Layered, rules: Rules, backend: str, gpu_memory: float | None, data: Any = None) -> Stored:
    layers = weighed(layered.layers, rules.layer_weights)
    weights = _node_weights(rules, Named(layers.matrices[0].shape[0], layered.nodes, layers.sides), data)
    return store_layers(layers, backend, gpu_memory, weights, nodes=layered.nodes, notes=layered.notes)


def _node_weights(rules: Rules, nodes: Named, data: Any) -> np.ndarray | None:
    given = rules.node_weights
    if isinstance(given, os.PathLike):
        from ..io.labels import read_node_weights

        given = read_node_weights(given, nodes)
    return None if given is None else node_weights_of(given, nodes, data)
