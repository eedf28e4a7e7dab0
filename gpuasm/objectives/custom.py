"""`gpuasm.objective`: a user's own formula as an objective."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

import numpy as np

from . import Objective
from .tracing.stand_ins import call_with_stand_ins
from .tracing.terms import ARGUMENTS, INPUTS, Term, evaluate, operate_on_arrays, record

CLUSTER_TOTALS = ARGUMENTS[:3]


def objective(function: Callable[..., Any]) -> CustomObjective:
    """Make an objective of `function(within, volume, size, ...)`, the score of one cluster.

    Further arguments are parameters, which calling the objective sets. One named `total` gets the graph's volume,
    and one named `expected` the within weight that the cluster would have by chance, on any kind of graph.

    Example:
        >>> @gpuasm.objective
        ... def potts(within, volume, size, price=0.1):
        ...     return within - price * size**2
        >>> gpuasm.cluster("examples/towns.csv", potts(price=0.05)).n_clusters
        6
    """
    if not isinstance(function, FunctionType):
        raise TypeError(f"gpuasm.objective takes a Python function of (within, volume, size), not {function!r}")
    first = list(inspect.signature(function).parameters.values())[:3]
    misplaced = any(p.name in INPUTS and p.name != name for p, name in zip(first, CLUSTER_TOTALS, strict=False))
    if len(first) < 3 or misplaced or any(p.kind > p.POSITIONAL_OR_KEYWORD for p in first):
        raise TypeError(
            f"the arguments of {function.__name__} must begin with (within, volume, size), even if it does not use "
            "them all. `total` and any parameters come after those"
        )
    return CustomObjective(function)


@dataclass(frozen=True, repr=False)
class CustomObjective(Objective):
    """The sum over clusters of a Python function. Calling it gives a copy with parameters set."""

    function: FunctionType
    parameters: tuple[tuple[str, Any], ...] = field(default=(), hash=False)  # a value may be a list

    def __call__(self, *values: Any, **named: Any) -> CustomObjective:
        try:
            self._signature().bind_partial(*values, **named)
        except TypeError as error:
            name = self.function.__name__
            raise TypeError(
                f"calling {name} sets its parameters {self._signature()}: {error}. "
                f"To score one cluster, call {name}.function(within, volume, size)"
            ) from None
        given = dict(zip(self._signature().parameters, values, strict=False)) | named
        for name, value in given.items():
            if isinstance(value, float | np.floating) and math.isnan(value):
                raise ValueError(f"{name} must be a number, not nan")
        return replace(self, parameters=tuple(sorted((dict(self.parameters) | given).items())))

    def __repr__(self) -> str:
        defaults = {name: p.default for name, p in self._signature().parameters.items() if p.default is not p.empty}
        settings = ", ".join(f"{name}={value!r}" for name, value in (defaults | dict(self.parameters)).items())
        return f"{self.function.__name__}({settings})" if settings else self.function.__name__

    def __getstate__(self) -> dict[str, Any]:
        # Pickle finds a function by its name, which a decorator has handed to the objective.
        name = self.function.__qualname__
        if isinstance(self.function.__globals__.get(name), CustomObjective):
            self.function.__qualname__ = f"{name}.function"
        return vars(self)

    def _signature(self) -> inspect.Signature:
        parameters = list(inspect.signature(self.function).parameters.values())[3:]
        return inspect.Signature([parameter for parameter in parameters if parameter.name not in INPUTS])

    def score(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        if not isinstance(within, Term):  # `if` and `math` do not work on arrays, but their recording does
            given = zip(INPUTS, (within, volume, size, total, expected), strict=True)
            values = {name: np.asarray(value, np.float64) for name, value in given if value is not None}
            return evaluate(record(self.score, expected is not None), values, operate_on_arrays)
        try:
            self._signature().bind(**dict(self.parameters))
        except TypeError as error:
            name = self.function.__name__
            raise TypeError(
                f"{name} is {error}. Give it a default, or set it by calling {name}(...). "
                "For the graph's volume, name the argument `total`"
            ) from None
        graph = {"total": total, "expected": volume * volume / total if expected is None else expected}
        graph = {name: value for name, value in graph.items() if name in inspect.signature(self.function).parameters}
        return call_with_stand_ins(self.function, within, volume, size, **graph, **dict(self.parameters))

    def scores(self, within: Any, volume: Any, size: Any, total: float, expected: Any = None) -> np.ndarray:
        """NaN is refused: the search cannot move a node past it, so the labels would look fine and mean nothing."""
        scores = super().scores(within, volume, size, total, expected)
        if (undefined := np.isnan(scores)).any():
            w, v, n = (np.broadcast_to(x, scores.shape)[undefined][0] for x in (within, volume, size))
            raise ValueError(
                f"{self} is NaN for a cluster with within={w:g}, volume={v:g} and size={n:g}. "
                "Give that case a value with `if`, such as `if within == 0: return 0`"
            )
        return scores
