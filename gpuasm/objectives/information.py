"""Objectives from information theory. Each is a function of a few sums over the clusters, and not one sum.

The kernels know only sums. So nodes move under the function's tangent at the current clusters, which is one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import CPM, Objective
from .model import Model, Walk
from .tracing.formula import rough_log


class Whole(NamedTuple):
    """What these objectives know of the whole graph, and the logarithm that they are to use."""

    total: Any
    n_nodes: int
    edge: float = 1.0  # the weight of each edge, if all are equal
    walk: Walk = Walk()
    log: Callable[[Any], Any] = np.log

    @property
    def pairs(self) -> int:
        return max(1, self.n_nodes * (self.n_nodes - 1))


class FunctionOfSums(Objective):
    """Q follows from the sums of `parts` over the clusters. The formulas run on floats, fractions and traced terms."""

    counts_nodes = False  # so that node weights have no meaning
    counts_edges = False  # so that edge weights and loops have none

    def parts(self, within: Any, volume: Any, size: Any, visits: Any, whole: Whole) -> tuple[Any, ...]:
        """`visits` is the share of a walk's steps that end in the cluster. None is its share of the volume."""
        raise NotImplementedError

    def share(self, parts: Any, sums: Any, whole: Whole) -> Any:
        """A cluster's share of Q. It is linear in `parts`, so `share(sums, sums)` is Q but for `node_terms`."""
        raise NotImplementedError

    def node_terms(self, visits: Any, whole: Whole) -> Any:
        """What each node adds to Q in any clustering."""
        return 0 * visits

    def magnitude(self, whole: Whole) -> float:
        """Of the terms in Q, which may cancel."""
        return 1.0

    def tangent(self, sums: Any, whole: Whole) -> Objective:
        """A plain sum that ranks the clusterings near those with these sums as Q does."""
        raise NotImplementedError

    def on(self, model: Model) -> Objective:
        if model.kinds:
            raise ValueError(f"{type(self).__name__} does not take a {model} graph. Use Modularity or the default")
        return self


def _ratio(top: Any, bottom: Any) -> Any:
    """Only for a `top` that is 0, or of no account, wherever `bottom` is 0."""
    return top / np.where(bottom > 0, bottom, 1)


def _log(x: Any, whole: Whole) -> Any:
    """0 where there is none, since it is then multiplied by 0."""
    return whole.log(np.where(x > 0, x, 1))


@dataclass(frozen=True)
class MapEquation(FunctionOfSums):
    """Minus the bits that a step of a random walk takes to describe: Infomap's two-level code length.

    For undirected, directed and bipartite graphs (Rosvall and Bergstrom 2008). It has no scale to choose.

        result = gpuasm.cluster(graph, gpuasm.MapEquation())
        bits = -result.quality
    """

    def parts(self, within: Any, volume: Any, size: Any, visits: Any, whole: Whole) -> tuple[Any, ...]:
        return _codebook(within, volume, visits, whole, partial(_log, whole=whole))

    def share(self, parts: Any, sums: Any, whole: Whole) -> Any:
        return (parts[1] - parts[0] * _log(sums[0], whole)) / whole.log(np.array(2))

    def node_terms(self, visits: Any, whole: Whole) -> Any:
        return visits * _log(visits, whole) / whole.log(np.array(2))

    def tangent(self, sums: Any, whole: Whole) -> Objective:
        # At no exits the slope is infinite, and would reward any cut.
        return _MapTangent(1 + float(whole.log(np.array(max(sums[0], 1 / whole.n_nodes)))), whole.walk)


def _codebook(within: Any, volume: Any, visits: Any, whole: Whole, log: Callable[[Any], Any]) -> tuple[Any, Any]:
    """The flow into a cluster, and minus its terms in the code length."""
    entries = exits = _ratio(volume - within, whole.total * whole.walk.share)
    visits = _ratio(volume, whole.total) if visits is None else visits
    if whole.walk.is_directed:
        entries = visits - _ratio(within, whole.total)
        exits = exits - entries
    return entries, entries * log(entries) + exits * log(exits) - (exits + visits) * log(exits + visits)


@dataclass(frozen=True)
class _MapTangent(Objective):
    slope: float
    walk: Walk
    counts_pairs = True

    def score(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        visits = None if expected is None else np.sqrt(expected)
        entries, terms = _codebook(within, volume, visits, Whole(total, 0, walk=self.walk), rough_log)
        return terms - self.slope * entries

    def finer(self, factor: float) -> Objective:
        return replace(self, slope=self.slope + 2 * (1 - factor))


@dataclass(frozen=True)
class Surprise(FunctionOfSums):
    """How unlikely it is that so much of the weight falls on the pairs inside the clusters, in nats.

    This is the asymptotic form, for undirected graphs (Traag, Aldecoa and Delvenne 2015). It finds many small clusters.

        result = gpuasm.cluster(graph, gpuasm.Surprise())
    """

    counts_nodes = True

    def parts(self, within: Any, volume: Any, size: Any, visits: Any, whole: Whole) -> tuple[Any, ...]:
        return within, volume - within, size * (size - 1)

    def share(self, parts: Any, sums: Any, whole: Whole) -> Any:
        return _divergence(parts[0], parts[1], *_densities(sums, whole), whole) / 2

    def magnitude(self, whole: Whole) -> float:
        return whole.total

    def tangent(self, sums: Any, whole: Whole) -> Objective:
        # Half an average pair on either side keeps the densities above 0.
        extra = whole.total / whole.pairs / 2
        inner, outer = (sums[0] + extra) / (sums[2] + 0.5), (sums[1] + extra) / (whole.pairs - sums[2] + 0.5)
        inner = max(inner, 1.01 * outer)
        return CPM(float((inner - outer) / whole.log(np.array(inner / outer))))


def _densities(sums: Any, whole: Whole) -> tuple[Any, Any]:
    """Of the pairs inside the clusters and of the others, as multiples of the graph's. 0 where there is no pair."""
    inner, outer = _ratio(sums[0], whole.total), _ratio(sums[1], whole.total)
    pairs = sums[2], whole.pairs - sums[2]
    return _ratio(inner * whole.pairs * (pairs[0] > 0), pairs[0]), _ratio(outer * whole.pairs, pairs[1])


def _divergence(hits: Any, misses: Any, hit_rate: Any, miss_rate: Any, whole: Whole) -> Any:
    """Kullback and Leibler's, from two counts and their multiples of chance. Negative below chance, as in leidenalg."""
    divergence = hits * _log(hit_rate, whole) + misses * _log(miss_rate, whole)
    return np.where(miss_rate > 1, -divergence, divergence)


@dataclass(frozen=True)
class Significance(FunctionOfSums):
    """How unlikely it is that a random graph holds clusters as dense as these, in nats.

    For undirected graphs without weights or loops (Traag, Krings and Van Dooren 2013). It finds many small clusters.

        result = gpuasm.cluster(graph, gpuasm.Significance())
    """

    counts_nodes = counts_edges = True

    def parts(self, within: Any, volume: Any, size: Any, visits: Any, whole: Whole) -> tuple[Any, ...]:
        return (_significance(within / whole.edge, size, _ratio(whole.total / whole.edge, whole.pairs), whole),)

    def share(self, parts: Any, sums: Any, whole: Whole) -> Any:
        return parts[0]

    def tangent(self, sums: Any, whole: Whole) -> Objective:
        return _SignificanceSum(whole.total / whole.edge / whole.pairs, whole.edge)


def _significance(links: Any, size: Any, density: Any, whole: Whole) -> Any:
    pairs = size * (size - 1)
    links = np.minimum(links, pairs)  # the kernels guess at the totals of a cluster that many nodes join at once
    gaps = pairs - links
    return _divergence(links, gaps, _ratio(links, pairs * density), _ratio(gaps, pairs * (1 - density)), whole) / 2


@dataclass(frozen=True)
class _SignificanceSum(Objective):
    density: float
    edge: float

    def score(self, within: Any, volume: Any, size: Any, total: Any) -> Any:
        return _significance(within / self.edge, size, self.density, Whole(total, 0, log=rough_log))
