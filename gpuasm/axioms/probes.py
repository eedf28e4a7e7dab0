"""Each axiom as an experiment: from a case, two graphs that meet its premise, and whether its promise held.

A probe returns None for a case on which the axiom says nothing.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .cases import INSIDE, NEW, Case
from .exact import fractions
from .relations import improved
from .small_graphs import all_partitions, numbered, together
from .subjects import ClusteringFunction, Quality

MAX_NODES = 6
ZOOM_STEPS = 14  # each is eightfold, which pins a threshold to 11 digits


class Side(NamedTuple):
    """One of the two graphs of each trial in a batch. Every field has a row for each trial."""

    graphs: np.ndarray
    clusterings: np.ndarray  # one or two for each trial
    values: np.ndarray  # one for each clustering, or none where a clustering function gave it
    tolerance: np.ndarray


class Trials(NamedTuple):
    before: Side
    after: Side
    broken: np.ndarray


class Probe(NamedTuple):
    run: Callable[[Any, Case], Trials | None]
    finding: str  # what a counterexample shows; may mention {factor} and {inside}
    nodes: range = range(1, MAX_NODES + 1)
    share: float = 1  # of the trials asked for: less where each takes many evaluations


def _side(subject: Any, graphs: np.ndarray, *clusterings: np.ndarray) -> Side:
    """A clustering function gives its own clustering, one trial at a time, since the next graph may depend on it."""
    if isinstance(subject, ClusteringFunction):
        return Side(graphs, subject.labels(graphs[0])[None, None], np.empty((1, 0)), np.zeros(1))
    graphs, stack = subject.admitted(graphs), np.array(clusterings)
    values = subject.values(graphs, stack)
    return Side(graphs, np.broadcast_to(stack, (len(graphs), *stack.shape)), values, subject.tolerance(graphs, values))


def _same_value(before: Side, after: Side, may_rise: bool = False) -> Trials:
    fall = before.values[:, 0] - after.values[:, 0]
    return Trials(before, after, (fall if may_rise else abs(fall)) > before.tolerance + after.tolerance)


def _same_order(before: Side, after: Side) -> Trials:
    """Broken if a preference between the two clusterings is reversed, or is a tie on one side only."""
    gap, later_gap = (side.values[:, 0] - side.values[:, 1] for side in (before, after))
    opposite = ((gap > 0) != (later_gap > 0)) & (abs(gap) > before.tolerance) & (abs(later_gap) > after.tolerance)
    tied = ((gap == 0) | (later_gap == 0)) & (abs(gap + later_gap) > before.tolerance + after.tolerance)
    return Trials(before, after, opposite | tied)


def _before_and_after_scaling(quality: Quality, case: Case, *clusterings: np.ndarray) -> tuple[Side, Side]:
    scaled = case.weights * case.factor[:, None, None]
    return _side(quality, case.weights, *clusterings), _side(quality, scaled, *clusterings)


def _agreeing_graphs(case: Case, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A graph on the old nodes, and one on all that agrees with it about `inside` and its neighbourhood."""
    old = case.roles != NEW
    changed = np.where(inside[:, None] | inside, case.weights * (old[:, None] & old), case.other_weights)
    return case.weights[:, : old.sum(), : old.sum()], changed  # roles are sorted


def scale_value(quality: Quality, case: Case) -> Trials:
    return _same_value(*_before_and_after_scaling(quality, case, case.labels))


def scale_order(quality: Quality, case: Case) -> Trials | None:
    pair = case.labels, case.other_labels
    return None if np.array_equal(*pair) else _same_order(*_before_and_after_scaling(quality, case, *pair))


def scale_optimum(quality: Quality, case: Case) -> Trials:
    partitions = all_partitions(len(case.labels))
    sides = _before_and_after_scaling(quality, case, *partitions)
    winners = np.stack([np.where(s.values == s.values, s.values, -np.inf).argmax(1) for s in sides], axis=1)
    trials = np.arange(len(winners))[:, None]
    return _same_order(*(s._replace(clusterings=partitions[winners], values=s.values[trials, winners]) for s in sides))


def permutation(subject: Any, case: Case) -> Trials:
    order = np.argsort(case.ranks)
    before = _side(subject, case.weights, case.labels)
    after = _side(subject, case.weights[:, order][:, :, order], case.labels[order])
    return _same_value(before, after) if isinstance(subject, Quality) else _same_answer(before, after, order)


def monotonicity(subject: Any, case: Case) -> Trials:
    before = _side(subject, case.weights, case.labels)
    after = _side(subject, improved(case.weights, case.other_weights, before.clusterings[0, 0]), case.labels)
    return _same_value(before, after, may_rise=True) if isinstance(subject, Quality) else _same_answer(before, after)


def locality(quality: Quality, case: Case) -> Trials | None:
    inside = case.roles == INSIDE
    choices = numbered(case.labels[inside]), numbered(case.other_labels[inside])
    if np.array_equal(*choices):
        return None

    def side(graphs: np.ndarray, labels: np.ndarray) -> Side:
        rest = inside.sum() + numbered(labels[inside.sum() : graphs.shape[-1]])
        return _side(quality, graphs, *(np.concatenate([choice, rest]) for choice in choices))

    return _same_order(*map(side, _agreeing_graphs(case, inside), (case.labels, case.other_labels)))


def _varied(quality: Quality, case: Case, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each graph with one entry set to each of its row of `weights`, and the values of Q there."""
    graphs = np.repeat(case.weights[:, None], weights.shape[1], axis=1)
    graphs[:, :, 0, case.partner] = graphs[:, :, case.partner, 0] = weights
    values = quality.values(graphs.reshape(-1, *graphs.shape[2:]), case.labels[None])
    return graphs, values.reshape(weights.shape)


def _jump_at(quality: Quality, case: Case, centres: np.ndarray) -> Trials:
    """A jump is a change over a tiny step that makes up nearly all the change over a window thousands of steps wide."""

    def window(centre: float, volume: float) -> list[float]:
        if not centre > 0:  # in floats, a new edge must be heavy enough to show in the volumes of its ends
            step = 10 ** (np.floor(np.log10(volume)) - 12)
            return [0, 0, 0, step, step * 1e6] if volume > 0 and in_floats else [0, 0, 0, 1e-60, 1e-30]
        centre, step = float(f"{centre:.10e}"), 10 ** (np.floor(np.log10(centre)) - 9)
        return [float(f"{centre + steps * step:.11e}") for steps in (-10_000, -1, 0, 1, 10_000)]

    in_floats = case.weights.dtype != object or quality.arithmetic == "float64"
    volumes = case.weights[:, [0, case.partner]].sum(2).min(1)
    weights = np.array([window(float(centre), float(volume)) for centre, volume in zip(centres, volumes, strict=True)])
    graphs, values = _varied(quality, case, fractions(weights) if case.weights.dtype == object else weights)
    trials = np.arange(len(values))
    beside = np.where(abs(values[:, 1] - values[:, 2]) > abs(values[:, 3] - values[:, 2]), 1, 3)
    labels = np.broadcast_to(case.labels, (len(values), 1, len(case.labels)))
    tolerance = quality.tolerance(graphs[:, 2], values)
    before, after = (Side(graphs[trials, at], labels, values[trials, at, None], tolerance) for at in (2, beside))
    jump = abs(before.values - after.values)[:, 0]
    return Trials(before, after, (jump > tolerance) & (10 * jump >= 9 * (values.max(1) - values.min(1))))


def continuity_at_point(quality: Quality, case: Case) -> Trials:
    """Finds the jumps where an edge appears, and those at round numbers."""
    return _jump_at(quality, case, case.weights[:, 0, case.partner])


def continuity_at_threshold(quality: Quality, case: Case) -> Trials:
    """Sweeps one weight over two decades, and zooms in on wherever Q departs most from a straight line."""
    floats = case._replace(weights=case.weights.astype(np.float64))
    start = floats.weights[:, 0, case.partner]
    start = np.where(start > 0, start, np.where(floats.weights.any((1, 2)), floats.weights.max((1, 2)), 1))
    low, high = start / 10, start * 10
    trials = np.arange(len(start))
    for _ in range(ZOOM_STEPS):
        weights = np.linspace(low, high, 9, axis=1)
        rises = np.diff(_varied(quality, floats, weights)[1])
        oddest = np.nan_to_num(abs(rises - np.median(rises, axis=1, keepdims=True))).argmax(1)
        low, high = weights[trials, oddest], weights[trials, oddest + 1]
    return _jump_at(quality, case, low)


def _same_answer(before: Side, after: Side, nodes: Any = slice(None), later_nodes: Any = slice(None)) -> Trials:
    same = np.array_equal(together(before.clusterings[0, 0, nodes]), together(after.clusterings[0, 0, later_nodes]))
    return Trials(before, after, np.array([not same]))


def function_scale(function: ClusteringFunction, case: Case) -> Trials:
    """A power of two scales floats exactly, so the function is not blamed for a tie that rounding broke."""
    factor = type(case.factor.item())(2) ** round(math.log2(case.factor.item()))
    return _same_answer(_side(function, case.weights), _side(function, case.weights * factor))


def function_locality(function: ClusteringFunction, case: Case) -> Trials | None:
    """Where both answers keep the set apart from the other nodes, they must cluster it alike."""
    inside = case.roles == INSIDE
    if inside.all() or not inside.any():
        return None
    nodes = slice(np.count_nonzero(inside))
    sides = [_side(function, graphs) for graphs in _agreeing_graphs(case, inside)]
    if any(together(side.clusterings[0, 0])[nodes, nodes.stop :].any() for side in sides):
        return None
    return _same_answer(sides[0], sides[1], nodes, nodes)


_SCALING = "Multiplying every weight by {factor} changes"
_AGREEMENT = "The graphs agree on {inside} and its neighbourhood, yet"
_JUMP = "A vanishing change in one weight makes Q jump."
_SEVERAL = range(2, MAX_NODES + 1)

QUALITY_PROBES = {
    "order": [Probe(scale_order, f"{_SCALING} which clustering is better.", _SEVERAL)],
    "optimum": [Probe(scale_optimum, f"{_SCALING} the best clustering.", range(2, 5), share=1 / 3)],
    "value": [Probe(scale_value, f"{_SCALING} Q.")],
    "permutation_invariance": [Probe(permutation, "Renaming the nodes changes Q.", _SEVERAL)],
    "monotonicity": [Probe(monotonicity, "A consistent improvement lowers Q.")],
    "locality": [Probe(locality, f"{_AGREEMENT} they rank two clusterings of it differently.", _SEVERAL)],
    "continuity": [Probe(continuity_at_point, _JUMP), Probe(continuity_at_threshold, _JUMP, range(1, 5), share=1 / 8)],
}
FUNCTION_PROBES = {
    "optimum": [Probe(function_scale, f"{_SCALING} the answer.", _SEVERAL)],
    "permutation_invariance": [Probe(permutation, "Renaming the nodes changes the answer.", _SEVERAL)],
    "monotonicity": [Probe(monotonicity, "A consistent improvement of the answer changes it.", _SEVERAL)],
    "locality": [Probe(function_locality, f"{_AGREEMENT} it is clustered differently.", range(3, MAX_NODES + 1))],
}
