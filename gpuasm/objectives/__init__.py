"""The objectives. Each is a sum over clusters of one formula, which both backends compile."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from .model import Model

AUTO = "auto"


class Pruning(IntEnum):
    """What is proven about the gain of joining a cluster, so that one with too weak a link need not be scored.

    Both bounds say that a link is worth most to a node that is alone. They differ in what joining gains besides.
    """

    NONE = 0
    ALONE = 1  # at most the node's score alone, or 0: true of a multiple of `within` less a convex penalty
    LOOPS = 2  # at most what its loop adds to that score: also true where `within` is divided by a growing term


class Objective:
    """Q = the sum over clusters of `score`. Larger is better.

    Make a subclass a `@dataclass(frozen=True)`: its compiled formula is looked up by value.
    """

    pruning = Pruning.NONE
    solver = "search"  # or "components", under which nodes neither move nor merge
    counts_pairs = False  # whether its `expected` comes from `Model.pair_factors`, and is not a weight

    def __init_subclass__(cls) -> None:
        if "score" in vars(cls) and "pruning" not in vars(cls):  # a proof does not carry over to another formula
            cls.pruning = Pruning.NONE

    def score(self, within: Any, volume: Any, size: Any, total: Any) -> Any:
        """One cluster's share of Q, in a graph of volume `total`.

        Only arithmetic belongs here: it is called with floats, arrays, fractions and traced terms.
        """
        raise NotImplementedError(f"{type(self).__name__} does not define score(within, volume, size, total)")

    def term(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        """`score`, with the within weight that is `expected` by chance if it takes that. None is volume² / total."""
        asked = _expected_parameter(type(self).score)
        if asked is None or (expected is None and asked.default is None):
            return self.score(within, volume, size, total)
        expected = volume * volume / total if expected is None else expected
        return self.score(within, volume, size, total, expected)  # type: ignore[call-arg]

    def on(self, model: Model) -> Objective:
        """The form that it takes on a graph of this kind. Raises ValueError if it has no meaning there."""
        return self

    @property
    def is_auto(self) -> bool:
        """Whether its scale is yet to be chosen from the graph."""
        values = (getattr(self, name, None) for name in ("scale", "resolution"))
        return any(isinstance(value, str) and value == AUTO for value in values)

    def resolved(self, total: float) -> Objective:
        """This objective with a scale that is relative to the graph's volume filled in."""
        return self

    def at_resolution(self, resolution: float, total: float, size: float) -> Objective:
        """This objective at a scale like modularity's resolution, on a graph of this volume and size."""
        return self

    def finer(self, factor: float) -> Objective:
        """This resolved objective with `factor` times its taste for small clusters, if it has a scale to turn."""
        return self

    def scores(self, within: Any, volume: Any, size: Any, total: float, expected: Any = None) -> np.ndarray:
        """`score` over arrays of clusters, with 0 where a cluster of zero volume would divide by zero."""
        with np.errstate(all="ignore"):
            scores = self.term(within, volume, size * 1.0, np.float64(total), expected)
        return np.where((volume == 0) & ~np.isfinite(scores), 0.0, scores)


@cache
def _expected_parameter(score: Callable[..., Any]) -> inspect.Parameter | None:
    return inspect.signature(score).parameters.get("expected")


def check_objective(value: object, may_be_auto: bool = False) -> None:
    """Refuse anything but an objective, and say what was probably meant."""
    if isinstance(value, Objective):
        if value.is_auto and not may_be_auto:
            raise ValueError(f"{value} has no scale until it meets a graph; pass cluster(graph, ...).objective")
        return
    if isinstance(value, type) and issubclass(value, Objective):
        raise TypeError(f"the objective {value.__name__} is a class: pass an instance, {value.__name__}(...)")
    if callable(value):
        advice = "A function of (within, volume, size) needs the @gpuasm.objective decorator"
    elif isinstance(value, Real):
        advice = "A resolution goes inside one, as in gpuasm.Modularity(resolution=2)"
    else:
        advice = "Pass one such as gpuasm.Modularity() or gpuasm.AdaptiveScaleModularity()"
    raise TypeError(f"expected an objective, not {getattr(value, '__name__', None) or repr(value)}. {advice}")


def _check_parameter(name: str, value: object, *words: str, positive: bool = False) -> None:
    if isinstance(value, str) and value in words:
        return
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be {' or '.join(['a number', *map(repr, words)])}, not {value!r}")
    if not math.isfinite(value) or value < 0 or (positive and value == 0):
        raise ValueError(f"{name} must be finite and {'above 0' if positive else 'at least 0'}, not {value!r}")


@dataclass(frozen=True, repr=False)
class AdaptiveScaleModularity(Objective):
    """w/(M+γv) − (v/(M+γv))².

    Args:
        scale: M. "volume" is the graph's volume V, and "auto" chooses M from the graph.
        gamma: γ.
        resolution: In place of `scale`: M = V / resolution. Larger is finer, as for modularity.
    """

    scale: Any = "volume"
    gamma: float = 2
    resolution: Any = field(default=None, kw_only=True)
    pruning = Pruning.LOOPS

    def __post_init__(self) -> None:
        _check_parameter("scale", self.scale, "volume", AUTO)
        _check_parameter("gamma", self.gamma)
        if self.resolution is not None:
            _check_parameter("resolution", self.resolution, AUTO, positive=True)
            if self.scale != "volume":
                raise ValueError("give scale or resolution, not both: the scale is the volume over the resolution")
        if self.scale == 0 and self.gamma == 0:
            raise ValueError("scale and gamma cannot both be 0: every score would divide by zero")

    def __repr__(self) -> str:
        scale = f"scale={self.scale!r}" if self.resolution is None else f"resolution={self.resolution!r}"
        return f"{type(self).__name__}({scale}, gamma={self.gamma!r})"

    def _scale(self, total: Any) -> Any:
        if not isinstance(self.scale, str):
            return self.scale
        return total / self.resolution if isinstance(self.resolution, Real) else total

    def score(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        inverse = 1 / (self._scale(total) + self.gamma * volume)
        return within * inverse - ((volume * inverse) ** 2 if expected is None else expected * total * inverse**2)

    def resolved(self, total: float) -> Objective:
        is_relative = self.scale == "volume" and total > 0 and not self.is_auto
        return replace(self, scale=self._scale(total), resolution=None) if is_relative else self

    def at_resolution(self, resolution: float, total: float, size: float) -> Objective:
        return replace(self, scale=total / resolution, resolution=None)

    def finer(self, factor: float) -> Objective:
        return (
            replace(self, scale=float(self.scale) / factor) if self.scale else replace(self, gamma=self.gamma * factor)
        )


@dataclass(frozen=True)
class _WithResolution(Objective):
    resolution: Any  # a number, or "auto"

    def __post_init__(self) -> None:
        _check_parameter("resolution", self.resolution, AUTO)

    def finer(self, factor: float) -> Objective:
        return replace(self, resolution=self.resolution * factor)


@dataclass(frozen=True)
class Modularity(_WithResolution):
    """w/V − r(v/V)²."""

    resolution: Any = 1  # a number, or "auto"
    pruning = Pruning.ALONE

    def score(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        return within / total - self.resolution * ((volume / total) ** 2 if expected is None else expected / total)

    def at_resolution(self, resolution: float, total: float, size: float) -> Objective:
        return replace(self, resolution=resolution)


@dataclass(frozen=True)
class FixedScaleModularity(Objective):
    """w/M − (v/M)²: modularity with a constant in place of the graph's volume."""

    scale: Any  # a number, or "auto"
    pruning = Pruning.ALONE

    def __post_init__(self) -> None:
        _check_parameter("scale", self.scale, AUTO, positive=True)

    def score(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        chance = (volume / self.scale) ** 2 if expected is None else expected * (total / self.scale / self.scale)
        return within / self.scale - chance

    def finer(self, factor: float) -> Objective:
        return replace(self, scale=self.scale / factor)

    def at_resolution(self, resolution: float, total: float, size: float) -> Objective:
        return replace(self, scale=total / resolution)


@dataclass(frozen=True)
class NormalizedCut(Objective):
    """w/v − penalty. At penalty 1, Q is minus the normalized cut."""

    penalty: float
    pruning = Pruning.LOOPS

    def __post_init__(self) -> None:
        _check_parameter("penalty", self.penalty)

    def score(self, within: Any, volume: Any, size: Any, total: Any) -> Any:
        return within / volume - self.penalty

    def finer(self, factor: float) -> Objective:
        return replace(self, penalty=self.penalty / factor)


@dataclass(frozen=True)
class UnnormalizedCut(Objective):
    """w: the weight that is not cut. Local moves on it are plain label propagation."""

    pruning = Pruning.ALONE

    def score(self, within: Any, volume: Any, size: Any, total: Any) -> Any:
        return within


@dataclass(frozen=True)
class CPM(_WithResolution):
    """w − r·n²: the constant Potts model."""

    pruning = Pruning.ALONE

    def score(self, within: Any, volume: Any, size: Any, total: Any) -> Any:
        return within - self.resolution * size**2

    def at_resolution(self, resolution: float, total: float, size: float) -> Objective:
        return replace(self, resolution=resolution * total / (size * size))

    def on(self, model: Model) -> Objective:
        if not model.is_paired and model.layer_weight == 1:
            return self
        if model.layer_weight <= 0:
            raise ValueError("CPM has no meaning on a multiplex graph whose layers' weights do not add up to above 0")
        share = 0.5 if "directed" in model.kinds else 1.0  # within counts an arc at both its ends
        return _PottsOnKind(self.resolution * model.layer_weight, share, bool(model.pair_factors))


@dataclass(frozen=True)
class _PottsOnKind(Objective):
    """CPM in which only the pairs that could be linked count: in each layer, and across the sides."""

    resolution: float
    share: float
    counts_pairs: bool = False
    pruning = Pruning.ALONE

    def score(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        return self.share * within - self.resolution * (expected if self.counts_pairs else size**2)


@dataclass(frozen=True)
class ConnectedComponents(Objective):
    """Q = 1 if the clusters are the connected components, else 0. Not a sum, so it is solved directly."""

    solver = "components"

    def score(self, within: Any, volume: Any, size: Any, total: Any) -> Any:
        return (within == volume) * 1.0  # the sum that ranks clusterings alike


DEFAULT = AdaptiveScaleModularity(AUTO)
