"""The raw material of a trial: drawn at random, then simplified for as long as the trial still fails.

Each probe turns any case into graphs that meet its axiom's premise, so shrinking never has to test a premise.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from .exact import fractions
from .small_graphs import numbered
from .subjects import Subject

INSIDE, SHARED, NEW = range(3)  # a node's role in locality: in the set S, in both graphs, or only in the second


class Case(NamedTuple):
    """A batch of trials. The first three fields have a row for each trial, and the rest an entry for each node."""

    weights: np.ndarray
    other_weights: np.ndarray
    factor: np.ndarray
    labels: np.ndarray
    other_labels: np.ndarray
    roles: np.ndarray
    ranks: np.ndarray

    @property
    def partner(self) -> int:
        """Continuity varies the weight between node 0 and this node, which may be node 0 itself."""
        return int(self.ranks.argmin())

    def single(self, index: int) -> Case:
        return Case._make([*(field[index : index + 1] for field in self[:3]), *self[3:]])

    def in_fractions(self) -> Case:
        return Case._make([*map(fractions, self[:3]), *self[3:]])

    def without(self, node: int) -> Case:
        weights, other_weights = (np.delete(np.delete(matrices, node, 1), node, 2) for matrices in self[:2])
        labels, other_labels, roles, ranks = (np.delete(field, node) for field in self[3:])
        return Case(weights, other_weights, self.factor, numbered(labels), numbered(other_labels), roles, ranks)

    def merged(self, kept: int, node: int) -> Case:
        """With `node` contracted into `kept`, which most objectives cannot see if the two share a cluster."""
        moves = np.eye(len(self.labels))
        moves[kept, node] = 1
        tidy = np.vectorize(lambda weight: float(f"{weight:.12g}"))
        weights, other_weights = (_symmetric(tidy(moves @ matrices @ moves.T)) for matrices in self[:2])
        return self._replace(weights=weights, other_weights=other_weights).without(node)


def _decimals(digits: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """digits × 10^exponents. Dividing gives 0.3 where multiplying would give 0.30000000000000004."""
    return digits * 10.0 ** np.maximum(exponents, 0) / 10.0 ** np.maximum(-exponents, 0)


def _symmetric(matrices: np.ndarray) -> np.ndarray:
    return np.where(np.tri(matrices.shape[-1], dtype=bool), matrices, matrices.swapaxes(1, 2))


def _random_decades(random: np.random.Generator, subject: Subject, count: int) -> np.ndarray:
    """Half near 1 or near one of the formula's constants, and half anywhere."""
    near = np.round(np.log10(random.choice([1.0, 1.0, *subject.critical_weights], count))) + random.integers(
        -2, 3, count
    )
    anywhere = random.integers(-subject.decades, subject.decades + 1, count)
    return np.where(random.random(count) < 0.5, near, anywhere)[:, None, None]


def random_graphs(
    random: np.random.Generator, subject: Subject, count: int, n_nodes: int, decades: np.ndarray | None = None
) -> np.ndarray:
    """Graphs that vary in scale, in density, in how far their weights spread, and in whether they have loops."""
    shape, each = (count, n_nodes, n_nodes), (count, 1, 1)
    decades = _random_decades(random, subject, count) if decades is None else decades
    spread = np.round(random.uniform(-1, 1, shape) * random.choice([0, 0, 1, 2], each))
    digits = random.integers(1, random.choice([3, 10, 100], each), shape)
    loops = random.choice([0, 0.5, 1], each)
    density = np.where(np.eye(n_nodes, dtype=bool), loops, random.choice([0.2, 0.5, 0.8, 1], each))
    return _symmetric(_decimals(digits, decades + spread) * (random.random(shape) < density))


def random_case(random: np.random.Generator, subject: Subject, n_nodes: int) -> Case:
    count = subject.batch
    decades = _random_decades(random, subject, count)
    other_decades = np.where(random.random(decades.shape) < 0.6, decades, _random_decades(random, subject, count))
    weights, fresh = (random_graphs(random, subject, count, n_nodes, scale) for scale in (decades, other_decades))
    changed = _symmetric(random.random(weights.shape) < random.choice([0.3, 1], decades.shape))
    # Shifts by a few decades, unless they would take a black box beyond the weights that it is trusted with.
    shift = np.clip(decades.ravel() + random.integers(-4, 5, count), -subject.decades, None) - decades.ravel()
    labels, other_labels = (numbered(random.integers(0, random.integers(1, n_nodes + 2), n_nodes)) for _ in range(2))
    roles = np.sort(np.where(np.arange(n_nodes) < 2, INSIDE, random.integers(0, 3, n_nodes)))
    factor = _decimals(random.integers(2, 10, count), shift)
    other_weights = np.where(changed, fresh, weights)
    return Case(weights, other_weights, factor, labels, other_labels, roles, random.permutation(n_nodes))


@lru_cache(maxsize=4096)
def _awkwardness(number: float) -> float:
    """How awkward a number is to calculate with by hand."""
    if number == 0:
        return 0
    decimal = Decimal(repr(number)).normalize()
    digits = decimal.as_tuple().digits
    return 2 * len(digits) + abs(decimal.adjusted()) + digits[0] / 10 + (number < 1) / 2


def _simpler_numbers(number: float) -> list[float]:
    if number == 0:
        return []
    decade = math.floor(math.log10(number))
    nearby = [float(f"{digit}e{decade + step}") for digit in (1, 2, 3, 5) for step in (-1, 0, 1)]
    rounded = [float(f"{number:.{digits}e}") for digits in (0, 1)]
    candidates = {0.0, 1.0, 2.0, 3.0, 4.0, 10.0, 0.1, float(f"1e{decade // 2}"), *nearby, *rounded}
    return sorted((x for x in candidates if _awkwardness(x) < _awkwardness(number)), key=_awkwardness)


def _simplifications(case: Case) -> Iterator[Case]:
    """The boldest first. Each drops a node or makes the first graph that it changes less awkward, so they end."""
    n_nodes = len(case.labels)
    if n_nodes > 1:
        yield from map(case.without, range(n_nodes))
    yield from (case.merged(i, j) for i, j in combinations(range(n_nodes), 2) if case.labels[i] == case.labels[j])
    for factor in filter(None, _simpler_numbers(case.factor.item())):
        yield case._replace(factor=np.array([factor]))
    for fields in (("weights", "other_weights"), ("weights",), ("other_weights",)):
        for i, j in combinations_with_replacement(range(n_nodes), 2):
            for number in _simpler_numbers(getattr(case, fields[0])[0, i, j].item()):
                edited = {field: getattr(case, field).copy() for field in fields}
                for matrices in edited.values():
                    matrices[0, i, j] = matrices[0, j, i] = number
                yield case._replace(**edited)


def shrink(case: Case, still_fails: Callable[[Case], bool]) -> Case:
    """Simplify a single trial until no one step can simplify it further."""
    resume_at = 0  # steps that have just failed will probably fail again, so they wait for the next round
    while True:
        steps = list(enumerate(_simplifications(case)))
        if not (found := next((step for step in steps[resume_at:] + steps[:resume_at] if still_fails(step[1])), None)):
            return case
        resume_at, case = found
