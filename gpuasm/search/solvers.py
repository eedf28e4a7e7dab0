"""From a request to ranked clusters: by the search, or by a solver that takes its place."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..backends.interface import Array, Clusters, to_host
from ..graph import Graph
from ..graph.kinds import PLAIN
from ..graph.storage import Local
from ..inputs.labels import encode_start
from ..inputs.sources import Sources
from ..objectives import Objective, check_objective
from ..objectives.information import FunctionOfSums
from ..progress import Progress, ignore, share_of
from . import cugraph
from .automatic import Choice
from .constraints import ConstrainedSearch, Limits, constrain
from .leiden import Search
from .local_optimum import local_optimum
from .memetic import optimise, restart
from .nesting import by_lowest_node
from .path import finest_resolution
from .presets import REWORKING, preset_for
from .propagation import propagate
from .warm_start import resolutions_of


class Found(NamedTuple):
    """Clusters numbered by size, as plain data."""

    labels: Array
    quality: float
    sizes: Array
    objective: Objective | None  # None if it is the one that was asked for, which need not travel back
    backend: str
    choice: dict[str, Any] | None = None  # what choosing the scale has shown


def whole_number(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


@dataclass(frozen=True)
class Request:
    """The options of one clustering. It is a job: calling it beside the rows gives the clusters."""

    objective: Objective
    solver: str  # "search", "propagation", "components" or "cugraph"
    effort: str = "balanced"
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    start: Array = None
    held: Array = None
    choice_seed: int = 0  # only a check of stability has another, so the scale depends on the graph alone

    @classmethod
    def of(cls, objective: Objective, backend: str = "auto", *, effort: str = "balanced", **options: Any) -> Self:
        """Refuses what is wrong on any graph, before a large file is read. `starting` then adds the labels."""
        check_objective(objective, may_be_auto=True)
        preset_for(effort, 0)
        solver, seed = backend if backend == "cugraph" else objective.solver, options.pop("seed", 0)
        initial, fixed, apart = (options.pop(name, None) for name in ("initial", "fixed", "apart"))
        limits = Limits(**options)._replace(apart=None if apart is None else True)  # type: ignore[arg-type]
        request = cls(objective, solver, effort, whole_number("seed", seed), limits)
        request.limits.check()
        if fixed is not None and initial is None:
            raise ValueError("fixed holds nodes to their initial labels, so it needs initial too")
        if solver == "cugraph":
            cugraph.check_request(objective, initial=initial, fixed=fixed, **request.limits._asdict())
        if solver == "components" and (fixed is not None or any(request.limits)):
            raise ValueError("ConnectedComponents has only one answer, so it takes no constraints")
        return request

    def starting(self, graph: Graph, initial: Any = None, fixed: Any = None, apart: Any = None) -> Self:
        start, held = encode_start(initial, fixed, graph)
        limits = self.limits._replace(apart=None if apart is None else Sources.of(apart, graph))
        return replace(self, start=start, held=held, limits=limits)

    @property
    def is_plain(self) -> bool:
        """Whether it is one run of the search from single nodes, without constraints."""
        return self.solver == "search" and self.effort != "best" and self.start is None and not any(self.limits)

    def recipe(self) -> dict[str, Any]:
        """The options besides the objective, as plain data that a result can keep and save."""
        plain = {name: getattr(self, name) for name in ("solver", "effort", "seed", "start", "held")}
        return plain | {"limits": self.limits._asdict()}

    @classmethod
    def repeat(cls, objective: Objective, recipe: dict[str, Any]) -> Self:
        """The same request with the next seed, from no start but the fixed nodes, and at most the default effort."""
        solver, limits, held = recipe["solver"], Limits(**recipe["limits"]), recipe["held"]
        effort, start = "balanced" if recipe["effort"] == "best" else recipe["effort"], None
        if held is not None:
            start, held = to_host(recipe["start"]), to_host(held)
            start = by_lowest_node(np, np.unique(np.where(held, start, ~np.arange(len(held))), return_inverse=True)[1])
        return cls(objective, solver, effort, recipe["seed"] + 1, limits, start, held, choice_seed=1)

    def __call__(self, graph: Local) -> Found:
        objective, count, report = self.objective, self.limits.n_clusters or self.limits.is_linkage, graph.report
        choice = choice_of(objective, count, graph, share_of(report, 0, 0.6), self.choice_seed)
        objective = choice.objective if choice else scaled(objective, count, graph)
        report = share_of(report, 0.6 * bool(choice), 1)
        if self.solver != "search" or self.held is not None or any(self.limits):
            choice = None  # its clusters are no guide to these
        labels, objective = self.solve(graph, objective, choice, report)
        found, reached = ranked(graph, objective, labels), None if objective is self.objective else objective
        backend = self.solver if self.solver == "cugraph" else found.backend
        findings = choice.findings(found.labels) if choice else None
        return found._replace(objective=reached, backend=backend, choice=findings)

    def solve(self, graph: Local, objective: Objective, choice: Choice | None, report: Progress) -> tuple[Any, ...]:
        """Clusters labelled by their lowest nodes, and the objective that they are for."""
        engine, encoded = graph.backend, graph.encoded
        start, held = (None if array is None else engine.asarray(array) for array in (self.start, self.held))
        # The peaks of a graph that is not plain differ more in height, so a small one gets several runs.
        runs = 1 if not encoded.model.factors else 8 if encoded.kind.is_signed else 4
        preset = preset_for(self.effort, encoded.level.n_entries, runs)
        if self.solver == "cugraph":
            return cugraph.leiden(graph, objective, self.seed), objective
        if held is not None or any(self.limits):
            ties = None if held is None else engine.xp.where(held, start, -1)
            constrained = ConstrainedSearch(engine, encoded, objective, self.seed, self.limits, ties)
            return constrain(constrained, preset, start, self.objective, report), constrained.objective
        if self.solver == "components" or not encoded.level.n_entries:
            return components(graph), objective
        if self.solver == "propagation":
            return propagate(engine, encoded, objective, self.seed, start), objective
        search = Search(engine, encoded, objective, self.seed)
        if start is not None:
            labels = restart(search, preset, start, report)
        elif choice and encoded.kind.node_weights is None:  # a choice counts each node once
            labels = choice.cluster(preset, self.effort, self.seed, report)
        else:
            labels = optimise(search, preset, report)
        return local_optimum(search, labels) if self.effort == "best" else labels, objective


def choice_of(objective: Objective, count: int | None, graph: Local, report: Progress, seed: int = 0) -> Choice | None:
    """None if there is none to make. A count of clusters, or linking records, decides the scale."""
    if objective.is_auto and graph.encoded.level.n_entries and not count:
        return Choice(Search(graph.backend, graph.encoded.counted(graph.backend), objective, seed), seed, report)
    return None


def scaled(objective: Objective, n_clusters: int | None, graph: Local) -> Objective:
    """The job that fills in an objective's scale."""
    if choice := choice_of(objective, n_clusters, graph, graph.report):
        return choice.objective
    if objective.is_auto:
        return objective.at_resolution(1.0, graph.volume or 1.0, graph.encoded.model.size or 1)
    return objective.resolved(graph.volume)


def coarsening(requests: Sequence[Request], graph: Local) -> list[Found]:
    """The job of plain requests whose scales get coarser. Each goes on from the last one's clusters."""
    outcomes, labels = list[Found](), None
    for request in requests:
        search = Search(graph.backend, graph.encoded, request.objective, request.seed)
        # Clusters of a few nodes must be formed, not merged.
        if labels is None or resolutions_of(search).highest >= finest_resolution(search):
            labels, _ = request.solve(graph, request.objective, None, ignore)
        else:
            labels = search.cycled(labels, REWORKING)
        outcomes.append(ranked(graph, request.objective, labels))
        graph.report(len(outcomes) / len(requests))
    return outcomes


def own_totals(graph: Local, clusters: Clusters, pairs: bool = False) -> tuple[Any, Any, Any, Any]:
    """Each cluster's within weight, volume, size and expected weight (or `pairs`), on the user's own weights."""
    kind, (within, volumes, sizes) = graph.encoded.kind, map(to_host, clusters[1:])
    if kind is PLAIN:
        return within, volumes, sizes, None
    summed = partial(np.bincount, to_host(clusters.labels), minlength=len(sizes))
    return within, *kind.totals(summed, volumes, sizes, pairs)


def components(graph: Local) -> Array:
    return graph.backend.components(graph.encoded.level, graph.backend.xp.zeros(graph.n_nodes, np.int32))


def shares(graph: Local, objective: Objective, clusters: Clusters) -> np.ndarray:
    """Each cluster's share of the quality."""
    if objective.solver == "components":
        return np.full(len(clusters.sizes), _quality(graph, objective, clusters)) / len(clusters.sizes)
    objective = objective.on(graph.encoded.model)
    within, volumes, sizes, expected = own_totals(graph, clusters, objective.counts_pairs)
    if not isinstance(objective, FunctionOfSums):
        return objective.scores(within, volumes, sizes, graph.volume, expected)
    whole, visits = graph.encoded.whole(objective), graph.encoded.visits()
    summed = partial(np.bincount, to_host(clusters.labels), minlength=len(sizes))
    parts = objective.parts(within, volumes, sizes.astype(np.float64), summed(visits), whole)
    return objective.share(parts, np.sum(parts, axis=1), whole) + summed(objective.node_terms(visits, whole))


def _quality(graph: Local, objective: Objective, clusters: Clusters) -> float:
    if objective.solver != "components":
        return float(shares(graph, objective, clusters).sum())
    pieces = components(graph)
    none_is_cut = (clusters.labels[pieces] == clusters.labels).all()
    return float(bool(none_is_cut) and len(clusters.sizes) == len(graph.backend.xp.unique(pieces)))


def score(labels: Array, objective: Objective, graph: Local) -> float:
    """The job of `quality`."""
    return _quality(graph, scaled(objective, None, graph), clusters_of(graph, labels))


def clusters_of(graph: Local, labels: Array) -> Clusters:
    return graph.backend.cluster_totals(graph.rows, graph.encoded.level, graph.backend.asarray(labels))


def ranked(graph: Local, objective: Objective, labels: Array) -> Found:
    """Score clusters that are labelled by their lowest nodes, and number them by size."""
    engine, clusters = graph.backend, clusters_of(graph, labels)
    xp = np if isinstance(clusters.sizes, np.ndarray) else engine.xp
    order = xp.argsort(-clusters.sizes, kind="stable")
    ranks = xp.empty(len(order), np.int32)
    ranks[order] = xp.arange(len(order), dtype=np.int32)
    quality = _quality(graph, objective, clusters)
    return Found(engine.asarray(ranks).take(clusters.labels), quality, clusters.sizes.take(order), None, engine.name)
