"""The kinds of thing that can be checked, each behind the few methods that the search needs.

Graphs come as a stack of matrices. A stack of floats asks for speed, and a stack of fractions for certainty.
"""

import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..objectives import ConnectedComponents, Objective, check_objective
from ..objectives.information import FunctionOfSums, Whole
from ..objectives.tracing.terms import ARGUMENTS, evaluate, record, terms_of
from . import exact
from .small_graphs import bit_masks, graph_text, members_of, numbered, together, totals


class Subject:
    """The defaults suit a black box, which is slow and may have thresholds of its own for tiny weights."""

    arithmetic = "float64"  # in which a counterexample is confirmed
    batch = 1  # trials that share one call
    default_trials = 600
    richness_nodes = 4
    decades = 4  # weights are drawn from 10^−decades to 10^decades, and then spread out
    critical_weights: tuple[float, ...] = ()  # further weights at which something may happen
    has_weights = True  # whether it is defined on weighted graphs

    def __init__(self, given: Any) -> None:
        self.given = given
        self.name = repr(given) if isinstance(given, Objective) else _name_of(given)

    def admitted(self, graphs: np.ndarray) -> np.ndarray:
        """Without weights and loops, if it takes none. An improvement or an agreement stays one."""
        if self.has_weights:
            return graphs
        edges = ((graphs > 0) & ~np.eye(graphs.shape[-1], dtype=bool)).astype(np.float64)
        return exact.fractions(edges) if graphs.dtype == object else edges


class Quality(Subject):
    """Something that scores a clustering."""

    def values(self, graphs: np.ndarray, clusterings: np.ndarray) -> np.ndarray:
        """Q for each graph (rows) and each clustering (columns), whose labels are below the node count."""
        raise NotImplementedError

    def tolerance(self, graphs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each graph, the largest difference between values that rounding might explain."""
        return np.zeros(len(graphs))


def _largest_finite(values: np.ndarray) -> np.ndarray:
    return np.where(is_finite(values), abs(values), 0).max(-1)


def is_finite(values: np.ndarray) -> np.ndarray:
    """`np.isfinite`, for fractions too."""
    with np.errstate(invalid="ignore"):
        return abs(values) < math.inf


class _Formula(Quality):
    """An `Objective`, which scores many graphs at once."""

    batch = 64
    default_trials = 12_800
    richness_nodes = 5


class SumOverClusters(_Formula):
    richness_nodes = 7
    decades = 9

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self.recording = record(objective.term)
        self.rational = exact.is_rational(self.recording)
        self.arithmetic = "exact" if self.rational else f"{exact.DIGITS}-digit"
        operands = [operand for term in terms_of(self.recording) for operand in term.operands]
        constants = {abs(x) for x in operands if isinstance(x, float) and 1e-100 < abs(x) < 1e100}
        self.critical_weights = tuple(sorted(constants | {1 / constant for constant in constants}))

    def values(self, graphs: np.ndarray, clusterings: np.ndarray) -> np.ndarray:
        clusters = bit_masks(clusterings)
        subsets, positions = np.unique(clusters, return_inverse=True)
        scores = np.where(subsets == 0, 0, self.scores(graphs, members_of(subsets, graphs.shape[-1])))
        return scores[:, positions.reshape(clusters.shape)].sum(-1)

    def scores(self, graphs: np.ndarray, members: np.ndarray) -> np.ndarray:
        """The score of each row of `members` as a cluster, in each graph."""
        within, volume, size, total = totals(graphs, members)
        if graphs.dtype != object:
            # The base method lets NaN through: extreme weights may overflow a formula that is otherwise sound.
            return Objective.scores(self.given, within, volume, size, total)
        arguments = dict(zip(ARGUMENTS, (within, volume, exact.fractions(size), total), strict=True))
        scores = evaluate(self.recording, arguments, exact.operate_on_fractions)
        scores = np.asarray(exact.fraction(scores) if isinstance(scores, float) else scores, object)
        return np.where((volume == 0) & ~is_finite(scores), 0, scores)

    def tolerance(self, graphs: np.ndarray, values: np.ndarray) -> np.ndarray:
        if graphs.dtype != object:
            return 1e-12 * _largest_finite(values)  # too tight at times, which only costs a run on fractions
        return (0 if self.rational else exact.TOLERANCE) * (1 + _largest_finite(values))


class OfSums(_Formula):
    """A function of several sums over the clusters."""

    arithmetic = f"{exact.DIGITS}-digit"

    def __init__(self, objective: FunctionOfSums) -> None:
        super().__init__(objective)
        self.has_weights = not objective.counts_edges

    def values(self, graphs: np.ndarray, clusterings: np.ndarray) -> np.ndarray:
        clusters, n_nodes, objective = bit_masks(clusterings), graphs.shape[-1], self.given
        subsets, positions = np.unique(clusters, return_inverse=True)
        within, volume, size, total = totals(graphs, members_of(subsets, n_nodes))
        whole = Whole(total, n_nodes, 1)
        if graphs.dtype == object:
            size, whole = exact.fractions(size), whole._replace(log=partial(exact.operate_on_fractions, "log"))
        parts = np.broadcast_arrays(within, *objective.parts(within, volume, size, None, whole))[1:]
        sums = [part[:, positions.reshape(clusters.shape)].sum(-1) for part in parts]
        visits = graphs.sum(-1) / np.where(total > 0, total, 1)
        return objective.share(sums, sums, whole) + objective.node_terms(visits, whole).sum(-1)[:, None]

    def tolerance(self, graphs: np.ndarray, values: np.ndarray) -> np.ndarray:
        magnitude = _largest_finite(values) + self.given.magnitude(Whole(graphs.sum((1, 2)), graphs.shape[-1]))
        return magnitude * (exact.TOLERANCE if graphs.dtype == object else 1e-12)


class ComponentsIndicator(_Formula):
    arithmetic = "exact"
    decades = SumOverClusters.decades

    def values(self, graphs: np.ndarray, clusterings: np.ndarray) -> np.ndarray:
        n_nodes = graphs.shape[-1]
        reachable = np.linalg.matrix_power((graphs > 0) | np.eye(n_nodes, dtype=bool), n_nodes)
        return (reachable[:, None] == together(clusterings)).all((-2, -1)).astype(int).astype(graphs.dtype)


@contextmanager
def _naming(graph: np.ndarray) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"The graph was a {len(graph)} × {len(graph)} NumPy array: {graph_text(graph)}")
        error.add_note("A function of another kind of graph must convert it, as with networkx.from_numpy_array(graph)")
        raise


class QualityFunction(Quality):
    """Any Q(graph, labels)."""

    def values(self, graphs: np.ndarray, clusterings: np.ndarray) -> np.ndarray:
        return np.array([[self._value(graph, labels) for labels in clusterings] for graph in graphs])

    def _value(self, graph: np.ndarray, labels: np.ndarray) -> float:
        with _naming(graph):
            try:
                return float(self.given(graph.astype(np.float64), numbered(labels)))
            except ZeroDivisionError:  # as a textbook formula does at zero volume
                return math.nan

    def tolerance(self, graphs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Loose enough for float32 inside, and for a value that is all that remains of large terms."""
        return 1e-6 * _largest_finite(values) + 1e-12 * np.maximum(1, graphs.sum((1, 2)).astype(np.float64))


class ClusteringFunction(Subject):
    """Any f(graph) that gives labels, a list of clusters, or an object with `labels`."""

    richness_nodes = 5

    def labels(self, graph: np.ndarray) -> np.ndarray:
        labels = self._call(graph)
        if graph.dtype == object and not all(np.array_equal(labels, self._call(graph)) for _ in range(3)):
            raise ValueError(f"{self.name} gives different answers on one graph ({graph_text(graph)}): fix its seed")
        return labels

    def _call(self, graph: np.ndarray) -> np.ndarray:
        with _naming(graph):
            result = self.given(graph.astype(np.float64))
            if isinstance(result, tuple) and list(map(np.isscalar, result)) == [True, False]:
                result = result[1]  # SciPy gives (count, labels)
            result = getattr(result, "labels", result)
            items = [result[node] for node in range(len(graph))] if isinstance(result, Mapping) else list(result)
        are_clusters = [isinstance(item, Collection) and not isinstance(item, str) for item in items]
        if not any(are_clusters):
            if len(items) != len(graph):
                raise ValueError(f"there are {len(items)} labels for {len(graph)} nodes")
            return numbered(items)
        if not all(are_clusters) or sorted(node for cluster in items for node in cluster) != list(range(len(graph))):
            raise ValueError(f"{self.name} must return a label for each node or a list of clusters, not {result!r}")
        label_of = {node: label for label, cluster in enumerate(items) for node in cluster}
        return numbered(label_of[node] for node in range(len(graph)))


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", None) or repr(function)


def as_subject(thing: Any) -> Quality | ClusteringFunction:
    """Tell the kinds apart. A plain function is known by how many arguments it requires."""
    if callable(thing) and not issubclass(thing if isinstance(thing, type) else type(thing), Objective):
        parameters = inspect.signature(thing).parameters.values()
        n_required = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        if n_required in (1, 2):
            return ClusteringFunction(thing) if n_required == 1 else QualityFunction(thing)
        raise TypeError(
            f"expected an objective, a function Q(graph, labels) or a function f(graph), not {_name_of(thing)}. "
            "A function of (within, volume, size) needs the @gpuasm.objective decorator"
        )
    check_objective(thing)
    if isinstance(thing, FunctionOfSums):
        return OfSums(thing)
    return ComponentsIndicator(thing) if isinstance(thing, ConnectedComponents) else SumOverClusters(thing)
