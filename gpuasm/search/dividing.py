"""Searches many parts of a graph in one run, each under a null model of its own.

A null model is made of columns by node, so dividing those by the root of a part's volume gives that part its own.
"""

import numpy as np

from ..backends import Array, Backend, Level
from ..backends.arrays import running_total
from ..graph.fixed_point import Encoded, unit_for
from ..graph.kinds import Layers
from ..objectives import Modularity
from .leiden import Search

INTEGERS = ("weights", "volumes", "loops", "sizes")
TIES_STAY_WHOLE = 1 - 2.0**-30  # rounding must not make a gain of a division that gains nothing


def with_columns(engine: Backend, whole: Encoded, level: Level, columns: Array, factors: list[float]) -> Encoded:
    """A level made from `whole`, on which the products of these columns, times the factors, are the expected weight."""
    xp, step = engine.xp, float(columns.max()) / 1024 or 1.0
    unit = unit_for(step * float(xp.ceil(columns / step).sum()))  # whole numbers add up alike in any order
    wide = {name: getattr(level, name).astype(np.int64, copy=False) for name in INTEGERS}
    level = level._replace(columns=xp.rint(columns / unit).astype(np.int64), **wide)
    model = whole.model._replace(factors=tuple(factor * unit * unit for factor in factors), pair_factors=())
    return whole._replace(level=level, model=model)


def as_own_graphs(
    engine: Backend, whole: Encoded, level: Level, parts: Array, layers: Layers | None, resolution: float, seed: int
) -> Search:
    """The search in which modularity judges each part as if it were alone. No edge of `level` joins two."""
    xp, kind, step = engine.xp, layers and layers.kind(), 1 + whole.model.is_paired
    sums = running_total(xp, abs(level.weights)) if len(level.weights) else xp.arange(level.n_entries + 1)
    volumes = sums[level.ends] - sums[level.starts] + abs(level.loops)
    unit, strengths, signs = whole.unit, volumes[:, None], [1]
    if kind and kind.strengths is not None:
        unit, signs = unit_for(whole.total), list(kind.signs)
        strengths = engine.asarray(np.rint(kind.strengths / unit).astype(np.int64))
    totals = engine.column_sums(strengths, parts, int(parts.max()) + 1)
    columns = strengths / xp.sqrt(xp.maximum(totals, 1))[parts]
    level, factors = level._replace(volumes=volumes), [sign * step * unit for sign in signs]
    graph = with_columns(engine, whole, level, columns, factors)
    return Search(engine, graph, Modularity(resolution * TIES_STAY_WHOLE), seed)
