"""From a request to ranked clusters: by the search, or by a solver that takes its place."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Backend, Clusters
from ..graph import Graph
from ..graph.kinds import PLAIN, Kind
from ..graph.storage import Local
from ..inputs.labels import encode_start
from ..objectives import Objective, check_objective
from ..objectives.information import FunctionOfSums
from ..objectives.tracing.formula import expected_of
from ..progress import Progress, ignore, share_of
from . import cugraph
from .automatic import Choice
from .constraints import ConstrainedSearch, Limits, constrain
from .leiden import Search
from .local_optimum import local_optimum
from .memetic import optimise, restart
from .nesting import by_lowest_node
from .path import finest_resolution
from .presets import REWORKING, Preset, preset_for
from .propagation import propagate
from .scoring import whole_of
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
    solver: Solver
    effort: str = "balanced"
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    start: Array = None
    held: Array = None
    choice: Choice | None = None  # once it is made
    choice_seed: int = 0  # only a check of stability has another, so the scale depends on the graph alone

    @classmethod
    def of(
        cls,
        objective: Objective,
        backend: str = "auto",
        *,
        effort: str = "balanced",
        seed: int = 0,
        initial: Any = None,
        fixed: Any = None,
        **limits: Any,
    ) -> Request:
        """Refuses what is wrong on any graph, before a large file is read. `starting` then adds the labels."""
        check_objective(objective, may_be_auto=True)
        preset_for(effort, 0)
        solver = SOLVERS[backend if backend == "cugraph" else objective.solver]
        request = cls(objective, solver, effort, whole_number("seed", seed), Limits(**limits))
        request.limits.check()
        if fixed is not None and initial is None:
            raise ValueError("fixed holds nodes to their initial labels, so it needs initial too")
        solver.check(objective, initial=initial, fixed=fixed, **request.limits._asdict())
        return request

    def starting(self, graph: Graph, initial: Any = None, fixed: Any = None) -> Request:
        start, held = encode_start(initial, fixed, graph)
        return replace(self, start=start, held=held)

    @property
    def is_plain(self) -> bool:
        """Whether it is one run of the search from single nodes, without constraints."""
        return (
            self.solver is SOLVERS["search"] and self.effort != "best" and self.start is None and not any(self.limits)
        )

    def recipe(self) -> dict[str, Any]:
        """The options besides the objective, as plain data that a result can keep and save."""
        solver = next(name for name, each in SOLVERS.items() if type(each) is type(self.solver))
        plain = {name: getattr(self, name) for name in ("effort", "seed", "start", "held")}
        return plain | {"solver": solver, "limits": self.limits._asdict()}

    @classmethod
    def repeat(cls, objective: Objective, recipe: dict[str, Any]) -> Request:
        """The same request with the next seed, from no start but the fixed nodes, and at most the default effort."""
        solver, limits, held = SOLVERS[recipe["solver"]], Limits(**recipe["limits"]), recipe["held"]
        effort, start = "balanced" if recipe["effort"] == "best" else recipe["effort"], None
        if held is not None:
            start, held = to_host(recipe["start"]), to_host(held)
            start = by_lowest_node(np, np.unique(np.where(held, start, ~np.arange(len(held))), return_inverse=True)[1])
        return cls(objective, solver, effort, recipe["seed"] + 1, limits, start, held, choice_seed=1)

    def __call__(self, graph: Local, engine: Backend, report: Progress) -> Found:
        start, held = (None if array is None else engine.asarray(array) for array in (self.start, self.held))
        choice = choice_of(
            self.objective, self.limits.n_clusters, graph, engine, share_of(report, 0, 0.6), self.choice_seed
        )
        objective = (
            choice.objective if choice else scaled(self.objective, self.limits.n_clusters, graph, engine, report)
        )
        objective.on(graph.encoded.model)  # refuses a kind of graph that it has no meaning on
        if isinstance(objective, FunctionOfSums):
            whole_of(graph.encoded, objective)
        report = share_of(report, 0.6 * bool(choice), 1)
        if self.solver is not SOLVERS["search"] or held is not None or any(self.limits):
            choice = None  # its clusters are no guide to these
        here = replace(self, objective=objective, start=start, held=held, choice=choice)
        labels, objective = self.solver.solve(graph, engine, here, report)
        found, reached = ranked(graph, engine, objective, labels), None if objective is self.objective else objective
        findings = choice.findings(found.labels) if choice else None
        return found._replace(objective=reached, backend=self.solver.backend or engine.name, choice=findings)

    def preset(self, graph: Local) -> Preset:
        """The peaks of a graph that is not plain differ more in height, so a small one gets several runs."""
        runs = 1 if not graph.encoded.model.factors else 8 if graph.encoded.kind.is_signed else 4
        return preset_for(self.effort, graph.encoded.level.n_entries, runs)


class Solver:
    """The multilevel search. A subclass takes its place for one objective, or for one backend."""

    backend = ""  # the name that results report, if not the engine's
    has_levels = True  # whether nodes can move and merge under its objective

    def check(self, objective: Objective, **options: Any) -> None:
        """Refuse the options that it would have to ignore."""

    def solve(self, graph: Local, engine: Backend, request: Request, report: Progress) -> tuple[Array, Objective]:
        """Clusters labelled by their lowest nodes, and the objective that they are for."""
        objective, start, preset = request.objective, request.start, request.preset(graph)
        if request.held is not None or any(request.limits):
            ties = None if request.held is None else engine.xp.where(request.held, start, -1)
            constrained = ConstrainedSearch(engine, graph.encoded, objective, request.seed, request.limits, ties)
            return constrain(constrained, preset, start, report), constrained.objective
        if not graph.encoded.level.n_entries:
            return components(graph, engine), objective
        search = Search(engine, graph.encoded, objective, request.seed)
        if start is not None:
            labels = restart(search, preset, start, report)
        elif request.choice and graph.encoded.kind.node_weights is None:  # a choice counts each node once
            labels = request.choice.cluster(preset, request.effort, request.seed, report)
        else:
            labels = optimise(search, preset, report)
        return local_optimum(search, labels) if request.effort == "best" else labels, objective

    def shares(self, graph: Local, engine: Backend, objective: Objective, clusters: Clusters) -> np.ndarray:
        """Each cluster's share of the quality."""
        objective = objective.on(graph.encoded.model)
        within, volumes, sizes, expected = own_totals(graph, clusters, objective.counts_pairs)
        if isinstance(objective, FunctionOfSums):
            whole = whole_of(graph.encoded, objective)
            parts = objective.parts(within, volumes, sizes.astype(np.float64), whole)
            by_node = objective.node_terms(to_host(graph.encoded.level.volumes) * graph.encoded.unit, whole)
            shares = objective.share(parts, np.sum(parts, axis=1), whole)
            return shares + np.bincount(to_host(clusters.labels), by_node, len(sizes))
        return objective.scores(within, volumes, sizes, graph.volume, expected)

    def quality(self, graph: Local, engine: Backend, objective: Objective, clusters: Clusters) -> float:
        return float(self.shares(graph, engine, objective, clusters).sum())


class Propagation(Solver):
    def solve(self, graph: Local, engine: Backend, request: Request, report: Progress) -> tuple[Array, Objective]:
        if not graph.encoded.level.n_entries:
            return components(graph, engine), request.objective
        return propagate(engine, graph.encoded, request.objective, request.seed, request.start), request.objective


class Components(Solver):
    has_levels = False

    def check(self, objective: Objective, initial: Any = None, **constraints: Any) -> None:
        if any(value is not None for value in constraints.values()):
            raise ValueError("ConnectedComponents has only one answer, so it takes no constraints")

    def solve(self, graph: Local, engine: Backend, request: Request, report: Progress) -> tuple[Array, Objective]:
        return components(graph, engine), request.objective

    def shares(self, graph: Local, engine: Backend, objective: Objective, clusters: Clusters) -> np.ndarray:
        return np.full(len(clusters.sizes), self.quality(graph, engine, objective, clusters)) / len(clusters.sizes)

    def quality(self, graph: Local, engine: Backend, objective: Objective, clusters: Clusters) -> float:
        pieces = components(graph, engine)
        none_is_cut = (clusters.labels[pieces] == clusters.labels).all()
        return float(bool(none_is_cut) and len(clusters.sizes) == len(engine.xp.unique(pieces)))


class CuGraph(Solver):
    backend = "cugraph"
    check = staticmethod(cugraph.check_request)  # type: ignore[assignment]

    def solve(self, graph: Local, engine: Backend, request: Request, report: Progress) -> tuple[Array, Objective]:
        return cugraph.leiden(graph, request.objective, request.seed), request.objective


SOLVERS = {"search": Solver(), "propagation": Propagation(), "components": Components(), "cugraph": CuGraph()}


def choice_of(
    objective: Objective, n_clusters: int | None, graph: Local, engine: Backend, report: Progress, seed: int = 0
) -> Choice | None:
    """None if there is none to make. Given a count of clusters, that decides the scale."""
    if objective.is_auto and graph.encoded.level.n_entries and not n_clusters:
        return Choice(Search(engine, graph.encoded.counted(engine), objective, seed), seed, report)
    return None


def scaled(objective: Objective, n_clusters: int | None, graph: Local, engine: Backend, report: Progress) -> Objective:
    """The job that fills in an objective's scale."""
    if choice := choice_of(objective, n_clusters, graph, engine, report):
        return choice.objective
    if objective.is_auto:
        return objective.at_resolution(1.0, graph.volume or 1.0, graph.encoded.model.size or 1)
    return objective.resolved(graph.volume)


def coarsening(requests: Sequence[Request], graph: Local, engine: Backend, report: Progress) -> list[Found]:
    """The job of plain requests whose scales get coarser. Each goes on from the last one's clusters."""
    outcomes, labels = list[Found](), None
    for request in requests:
        search = Search(engine, graph.encoded, request.objective, request.seed)
        # Clusters of a few nodes must be formed, not merged.
        if labels is None or resolutions_of(search).highest >= finest_resolution(search):
            labels, _ = request.solver.solve(graph, engine, request, ignore)
        else:
            labels = search.cycled(labels, REWORKING)
        outcomes.append(ranked(graph, engine, request.objective, labels))
        report(len(outcomes) / len(requests))
    return outcomes


def own_totals(graph: Local, clusters: Clusters, pairs: bool = False) -> tuple[Any, Any, Any, Any]:
    """Each cluster's within weight, volume, size and expected weight (or `pairs`), on the user's own weights."""
    kind, (within, volumes, sizes) = graph.encoded.kind, map(to_host, clusters[1:])
    if kind is PLAIN:
        return within, volumes, sizes, None
    summed = partial(np.bincount, to_host(clusters.labels), minlength=len(sizes))
    return within, *totals_on_kind(kind, summed, volumes, sizes, pairs)


def totals_on_kind(kind: Kind, summed: Any, volumes: Any, sizes: Any, pairs: bool) -> tuple[Any, Any, Any]:
    """Volume, size and expected weight, from the plain totals. `summed` adds up a value by node for each cluster."""
    volumes = volumes if (absolute := kind.volumes()) is None else summed(absolute)
    sizes = sizes if kind.node_weights is None else summed(kind.node_weights)
    if (columns := kind.columns()) is None:
        return volumes, sizes, None
    model = kind.model(0.0, columns.sum(axis=0), np.ones(columns.shape[1]))
    factors = model.pair_factors if pairs else model.factors
    return volumes, sizes, expected_of([summed(column) for column in columns.T], factors, model.is_paired)


def components(graph: Local, engine: Backend) -> Array:
    return engine.components(graph.encoded.level, engine.xp.zeros(graph.n_nodes, np.int32))


def score(
    labels: Array, objective: Objective, graph: Local, engine: Backend, report: Progress
) -> tuple[float, Objective]:
    """The job of `quality`: the score, and the objective with its scale filled in."""
    objective = scaled(objective, None, graph, engine, report)
    clusters = engine.cluster_totals(graph.rows, graph.encoded.level, engine.asarray(labels))
    return SOLVERS[objective.solver].quality(graph, engine, objective, clusters), objective


def ranked(graph: Local, engine: Backend, objective: Objective, labels: Array) -> Found:
    """Score clusters that are labelled by their lowest nodes, and number them by size."""
    clusters = engine.cluster_totals(graph.rows, graph.encoded.level, labels)
    xp = np if isinstance(clusters.sizes, np.ndarray) else engine.xp
    order = xp.argsort(-clusters.sizes, kind="stable")
    ranks = xp.empty(len(order), np.int32)
    ranks[order] = xp.arange(len(order), dtype=np.int32)
    quality = SOLVERS[objective.solver].quality(graph, engine, objective, clusters)
    return Found(engine.asarray(ranks).take(clusters.labels), quality, clusters.sizes.take(order), None, engine.name)
