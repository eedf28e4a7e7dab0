"""What the search asks of a backend. Arrays are NumPy's on the CPU and CuPy's on the GPU."""

import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ..objectives.tracing.formula import Formula

Array = Any
NO_COLUMNS = np.empty((0, 0), np.int64)


def on_gpu(array: Any) -> bool:
    """Whether `array` lives in GPU memory."""
    return hasattr(array, "__cuda_array_interface__")


def array_module(array: Array) -> Any:
    return sys.modules["cupy"] if on_gpu(array) else np


def to_gpu(array: Any) -> Array:
    """A CuPy array from any array."""
    import cupy

    return cupy.asarray(array)


def to_host(array: Array) -> np.ndarray:
    """A NumPy array from a NumPy or CuPy one."""
    return array.get() if on_gpu(array) else np.asarray(array)


class Rows(NamedTuple):
    """The arrays of a CSR matrix, all contiguous."""

    offsets: Array  # int64
    neighbours: Array  # int32
    weights: Array  # float32 or float64

    @property
    def n_nodes(self) -> int:
        return len(self.offsets) - 1

    def on_host(self) -> "Rows":
        return Rows(*map(to_host, self))


class Findings(NamedTuple):
    """What one pass over a matrix finds."""

    in_range: bool  # every neighbour is a node
    canonical: bool  # every row is strictly ascending, so no entry repeats
    symmetric: bool  # exactly, by a 64-bit checksum
    whole: bool  # every weight is a whole number
    n_loops: int

    @classmethod
    def of(cls, findings: Array) -> Self:
        out_of_range, unordered, checksum, fractional, n_loops = findings.tolist()
        return cls(not out_of_range, not unordered, not checksum, not fractional, n_loops)


class Level(NamedTuple):
    """A graph as the search sees it: integer weights, all of one type, and nodes that may stand for many."""

    starts: Array  # int64: where each node's row begins
    ends: Array
    neighbours: Array  # int32
    weights: Array  # empty if every weight is 1; a diagonal entry weighs 0 here
    volumes: Array
    loops: Array
    sizes: Array
    n_nodes: int
    n_entries: int
    degrees: Any  # what the backend needs to know of them to size its scratch memory
    columns: Array = NO_COLUMNS  # int64, a row for each node: see `Model`. `contract` leaves them to `column_sums`
    signed: bool = False  # the first level has negative weights, which connect nothing


class Partition(NamedTuple):
    """Clusters of a level. A label is any number below the level's node count."""

    labels: Array  # int32
    totals: Array  # a row of `Program.n_totals` for each possible label


class Contraction(NamedTuple):
    """A coarser level, and the way back from it."""

    level: Level
    partition: Partition
    coarse_nodes: Array  # for each group label, its coarse node, or −1 if the group has no neighbours
    groups: Array  # for each fine node, its group label
    origins: Array  # for each coarse node, its group label


class Schedule(NamedTuple):
    """How long nodes keep moving on one level."""

    iterations: int
    batches: int = 4  # a power of two
    # So many nodes move in these first iterations that all stay active, which saves waking them.
    full_iterations: int = 0
    patience: int = 0  # stop once no more than one node in this many is active; 0 waits for all
    # Nodes of 9 to 2048 edges ignore clusters that have at most half their strongest link.
    prune_weak_links: bool = False
    crowded: bool = False  # nodes break ties each their own way, and count their links to those who join with them

    def wakes(self, iteration: int) -> bool:
        """Whether a move in this iteration can wake the neighbours for the next."""
        return self.full_iterations <= iteration < self.iterations - 1


class MoveOptions(NamedTuple):
    """What stays the same while nodes move on one level."""

    formula: Formula
    schedule: Schedule
    seed: int
    held: Array = None  # a boolean mask of the nodes that stay
    bounds: Array = None  # when refining, the clusters inside which connected groups grow


class MoveState(NamedTuple):
    """The arrays by node that all row blocks of a level read and write while nodes move."""

    slack: Array
    targets: Array  # int32
    sources: Array  # int32
    inflow: Array  # twice the shape of `totals`; the first half must be 0 before nodes propose
    labels: Array
    totals: Array


class Phase(IntEnum):
    """An iteration schedules once, and then takes the other three in turn for each batch."""

    SCHEDULE = 2
    PROPOSE = 4
    ADMIT = 8
    APPLY = 16


class Clusters(NamedTuple):
    """Clusters numbered 0..k−1, with their totals on the user's own weights. Those of a few may be on the host."""

    labels: Array  # int32
    within: Array  # float64
    volumes: Array  # float64
    sizes: Array


class Backend(Protocol):
    """The inner loops. Every integer result is the same on every backend."""

    name: str
    xp: Any  # numpy or cupy

    def with_threads(self, threads: int | None) -> Self:
        """This backend on at most so many CPU threads; None is all that the process may use."""

    def asarray(self, array: Array) -> Array:
        """`array` on this backend, copied only if it is elsewhere."""

    def validate(self, rows: Rows) -> Findings:
        """Inspect a matrix whose offsets are known to rise from 0 to its entry count."""

    def first_level(self, rows: Rows, unit: float, dtype: Any, uniform: bool, signed: bool = False) -> Level:
        """Round the weights to multiples of `unit`. If `uniform`, each is one unit and there are no loops."""

    def singletons(self, level: Level, formula: Formula) -> Partition:
        """Every node in a cluster of its own."""

    def totals(self, level: Level, labels: Array, within: bool, size: bool) -> Array:
        """For each possible label, its volume, then its within weight and size if asked for."""

    def column_sums(self, columns: Array, labels: Array, count: int) -> Array:
        """For each label below `count`, the sum of its rows. The label −1 is left out."""

    def best_neighbours(self, level: Level, centre_volume: float, seed: int) -> Array:
        """For each node, the step from its number to that of the centre beside it with the most weight for its volume.

        A node is a centre with the chance `centre_volume` over its volume, and its own step is then 0. If that chance
        is infinite, every node is a centre and yet follows one.
        """

    def find_roots(self, steps: Array) -> Array:
        """Labels of the trees that these steps make. A node that is far from any root stays alone."""

    def outside_degrees(self, level: Level, labels: Array) -> Array:
        """For each node, how many of its neighbours are in other clusters."""

    def split(self, level: Level, masks: Sequence[Array]) -> list[Level]:
        """The first level on the nodes under each mask. The masks hold whole components, and each edge once."""

    def move_nodes(self, level: Level, partition: Partition | None, options: MoveOptions) -> Partition:
        """Move nodes to better clusters, in place. Refinement has `bounds`, and no partition: nodes start alone."""

    def contract(self, level: Level, groups: Array, partition: Partition) -> Contraction:
        """Make a node of each group. No group may span two clusters."""

    def project(self, coarser: Contraction, partition: Partition) -> Partition:
        """The coarser level's clusters on the fine level, where `partition` is the one that was contracted."""

    def components(self, level: Level, labels: Array) -> Array:
        """Split the first level's clusters into connected pieces, each labelled by its lowest node."""

    def cluster_totals(self, rows: Rows, level: Level, labels: Array) -> Clusters:
        """Number the clusters in the order of their labels, each below the node count, and total them."""


class Engine(Backend, Protocol):
    """A backend with kernels of its own. These also run on one row block: a level whose other rows are empty."""

    def with_threads(self, threads: int | None) -> Self: ...

    def add_findings(self, rows: Rows, findings: Array) -> None:
        """Count entries out of range and out of order, then the checksum, fractional weights and loops."""

    def move_scratch(self, level: Level, options: MoveOptions) -> Any:
        """The options and the memory that a block keeps from one step to the next."""

    def move_step(self, level: Level, state: MoveState, scratch: Any, phase: Phase, iteration: int, batch: int) -> int:
        """One phase of `move_nodes` for a block's nodes. Returns how many it scheduled."""

    def scheduled(self, degrees: Any, scratch: Any, iteration: int, batch: int) -> Array:
        """Ascending nodes whose rows are all that a block's steps read in this batch. None is all of them."""

    def contract(self, level: Level, groups: Array, partition: Partition, linked: Array = None) -> Contraction:
        """For a block, the boolean mask `linked` marks the nodes that have a row in any."""

    def components(self, level: Level, labels: Array, whole: bool = True) -> Array:
        """A block is not `whole`. Its pieces then hold at least each entry that points to a lower node."""
