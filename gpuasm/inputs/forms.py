"""The few forms that every input is brought to before it is checked and placed on a backend."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple, Self

import numpy as np

from ..backends import Array


class Meaning(Enum):
    """What a list of (source, target, weight) stands for."""

    MATRIX = auto()  # the entries of the symmetric matrix itself
    EDGES = auto()  # each adds its weight at both ends
    MATRIX_OR_EDGES = auto()  # a matrix if it can be one, else directed edges


_WORDING = {
    "mutual": "every edge is listed in both directions: counted each once",
    "rounded": "asymmetric by rounding: took the mean",
    "triangle": "mirrored the one triangle given",
    **{rule: f"took the {rule} of each pair's two directions" for rule in ("max", "mean", "sum")},
}


class Decisions(NamedTuple):
    """What the reader did with the entries of one layer."""

    layer: Any = None
    remarks: tuple[str, ...] = ()  # on how its data was parsed
    n_zeros: int = 0
    loops: str = ""  # "kept", "dropped" or "similarity", if there were any
    n_loops: int = 0
    # A key of `_WORDING`, "symmetric" for a matrix that might have been edges, or where directions were added up,
    # "two-way" if some pair had both and else "one-way".
    directions: str = ""
    is_undirected: bool = False
    noun: str = "edge"  # or "entry" or "arc"
    n_repeats: int = 0
    weaker: Any = None  # under "max", the lighter direction of each uneven pair: ids, sources, targets and weights

    def notes(self) -> list[str]:
        said = {
            f"left out {plural(self.n_zeros, 'zero weight')}": self.n_zeros,
            f"left out {plural(self.n_loops, 'loop')}": self.loops == "dropped",
            "left out each node's similarity of 1 to itself": self.loops == "similarity",
            _WORDING.get(self.directions, ""): self.directions in _WORDING,
            "dropped direction": self.directions in ("one-way", "two-way") and not self.is_undirected,
            f"added up {plural(self.n_repeats, f'repeated {self.noun}')}".replace("entrys", "entries"): self.n_repeats,
            f"counted {plural(self.n_loops, 'loop')} at both ends": self.loops == "kept" and self.noun == "edge",
        }
        return [*self.remarks, *(note for note, holds in said.items() if holds)]

    def with_loops(self, n_loops: int, loops: str = "kept") -> Self:
        return self._replace(loops=loops, n_loops=n_loops) if n_loops else self


Steps = tuple[str | Decisions, ...]  # how a graph was read: remarks on the whole input, and each layer's decisions


@dataclass(frozen=True, kw_only=True)
class Source:
    """An unchecked graph. Its arrays may be the user's own, on the host or the GPU."""

    weights: Array | None  # None if each is 1
    n_nodes: int | None = None  # None if the ends are integer ids, yet to be numbered
    nodes: np.ndarray | None = None  # the id of each node, unless it is the node's position
    meaning: Meaning = Meaning.MATRIX
    directed: bool = True  # whether the order of an entry's two ends can mean anything
    loops: bool | None = True  # whether to keep them. None keeps all but a similarity matrix's diagonal
    notes: tuple[str, ...] = ()
    decided: Decisions = Decisions()  # so far  # noqa: RUF009
    signed: bool = False  # whether weights may be negative
    unused_sign: str | None = None  # a column or attribute that seems to hold signs, and is not the weight
    # What it declares about itself:
    lists_nodes: bool = False  # it is a graph, so an id is the same node at either end
    has_arcs: bool = False  # it is directed
    two_sides: bool = False  # its sources and its targets are the sides of a bipartite graph
    sides: np.ndarray | None = None  # 0 or 1 for each node

    @property
    def indices(self) -> Array:
        """One node of each entry."""
        return self.sources if isinstance(self, Entries) else self.neighbours  # type: ignore[attr-defined]

    @property
    def n_entries(self) -> int:
        """About how many its symmetric matrix has."""
        return self.indices.size * (2 if self.meaning is Meaning.EDGES else 1)


@dataclass(frozen=True, kw_only=True)
class Entries(Source):
    """Coordinates in any order, perhaps repeated."""

    sources: Array
    targets: Array
    undirected: Array | None = None  # in a file that mixes arcs and edges, which are the edges
    if_shared: ValueError | None = None  # the sources and targets are two sides: raise this if a node is on both
    within_side: int | None = None  # an entry that belies the sides which its nodes are marked with
    lone: np.ndarray | None = None  # the ids of further nodes, which have no edge
    layers: Array | None = None  # each entry's position among `layer_names`
    layer_names: tuple[Any, ...] | None = None

    def only(self, kept: Array) -> Self:
        """The entries under a mask."""
        arrays = {name: getattr(self, name) for name in ("sources", "targets", "weights", "undirected", "layers")}
        return replace(self, **{name: array[kept] for name, array in arrays.items() if array is not None})


@dataclass(frozen=True, kw_only=True)
class Compressed(Source):
    """The arrays of a CSR matrix, or of a CSC one if `transposed`."""

    offsets: Array
    neighbours: Array
    transposed: bool = False


def as_edges(nodes: np.ndarray | None, sources: Array, targets: Array, weights: Array = None, **more: Any) -> Entries:
    """The ends are positions among `nodes`. With neither those nor `n_nodes`, they are integer ids."""
    if nodes is not None:
        more["n_nodes"] = len(nodes)
    return Entries(nodes=nodes, sources=sources, targets=targets, weights=weights, meaning=Meaning.EDGES, **more)


def as_rows(offsets: Array, neighbours: Array, weights: Array | None, n_nodes: int, **more: Any) -> Compressed:
    return Compressed(offsets=offsets, neighbours=neighbours, weights=weights, n_nodes=int(n_nodes), **more)


def node_id(source: Source, position: Any) -> Any:
    """The user's id of a node, for messages."""
    return int(position) if source.nodes is None else source.nodes.item(int(position))


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
