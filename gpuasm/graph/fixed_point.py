"""Chooses the integers that stand for a graph's weights.

Integer sums do not depend on their order, so no schedule of threads can change a decision.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..backends.interface import Backend, Findings, Level, Rows

TOTAL_BITS = 61  # leaves room in an int64 for twice any sum
ENOUGH_BITS = 53
NARROW_TOTAL = 2**30  # likewise in an int32


class Encoded(NamedTuple):
    """A graph ready for the search."""

    level: Level
    unit: float  # the weight that the integer 1 stands for
    total: float  # the graph's volume


def encode(
    backend: Backend, rows: Rows, findings: Findings, lightest: float, heaviest: float, weight_sum: float | None = None
) -> Encoded:
    """Encode a symmetric matrix whose weights are positive and lie between the two given."""
    n_entries = len(rows.neighbours)

    def attempt(unit: float, dtype: type, uniform: bool = False) -> Encoded:
        level = backend.first_level(rows, unit, dtype, uniform)
        return Encoded(level, unit, (n_entries if uniform else int(level.volumes.sum())) * unit)

    def narrowest(total: float) -> type:
        return np.int32 if total < NARROW_TOTAL else np.int64

    if n_entries == 0 or (lightest == heaviest and findings.n_loops == 0):
        return attempt(heaviest if n_entries else 1.0, narrowest(n_entries), uniform=True)
    bound = heaviest * n_entries
    if findings.whole and bound < 2**ENOUGH_BITS:
        return attempt(1.0, narrowest(weight_sum or float(rows.weights.sum(dtype=np.float64))))
    encoded = attempt(_unit_for(bound), np.int64)
    if encoded.total < encoded.unit * 2**ENOUGH_BITS:  # a few heavy edges made the bound loose
        encoded = attempt(_unit_for(encoded.total), np.int64)
    return encoded


def _unit_for(total: float) -> float:
    return math.ldexp(1.0, math.frexp(total)[1] - TOTAL_BITS)
