"""Local moving, one node at a time, in which no cluster may hold two nodes of one source.

A node may take the place of its rival, the node of its own source in the target. The rival then moves in turn, as in
Kernighan and Lin's chains, and the best beginning of the chain is kept. With two sources it is an augmenting path.
"""

from typing import Any, NamedTuple

import numpy as np

from ...objectives.tracing.formula import Formula
from ..interface import Rows
from .hashing import mix
from .intrinsics import advance, pointers
from .jit import compiled, helper, read_only, routine
from .programs import called, evaluate, traits

NONE = -1
SWEEPS = 12
DEPTH, PRICED_DEPTH = 8, 64  # of a chain
ROW_PER_STEP = 64  # chains of longer rows are shorter, down to two steps
LONG_ROW = 1024  # a rival with more neighbours is not moved on trial
ROUNDING = 1e-12


def table_of(rows: Rows, sources: np.ndarray) -> dict[str, Any]:
    """The first fields of an `Exchange`, where no node has a label yet."""
    count, n_buckets = len(sources), 2 << len(sources).bit_length()
    labels, buckets, nexts = (np.full(length, NONE, np.int32) for length in (count, n_buckets, count))
    given = {name: read_only(array) for name, array in dict(rows._asdict(), sources=sources).items()}
    return dict(given, labels=labels, buckets=buckets, nexts=nexts, mask=n_buckets - 1)


class Exchange(NamedTuple):
    """Arrays by node, and by label. There are twice as many labels as nodes, so that an empty one is never far."""

    offsets: Any
    neighbours: Any
    weights: Any
    sources: Any  # `NONE` for a free node
    labels: Any  # `NONE` at first
    # A hash table of the nodes by cluster and source, with `mask` + 1 buckets that are linked lists.
    buckets: Any
    nexts: Any
    mask: int
    held: Any
    nodes: Any  # each one's volume, loop, size and columns. A view, after a row of 0 for `NONE`
    width: int
    most: int  # the size that no cluster grows beyond
    least: int  # a smaller cluster pays up to `price`. If this is 0, every cluster pays it
    price: float
    depth: int  # of a chain
    # Scratch by label: the totals as in `nodes`, their score, and one node's link.
    totals: Any
    scores: Any
    links: Any
    # By node: the link to its own cluster, whether it is due, and the last chain that has moved it.
    inner: Any
    due: Any
    chains: Any
    trail: Any  # the chain's moves, each as a node and the label that it had


@helper
def bucket_of(state: Any, cluster: int, source: int) -> Any:
    return advance(state.buckets, (cluster + mix(source, 1)) & state.mask)


@helper
def rival_in(state: Any, cluster: int, source: int) -> Any:
    node = NONE if source == NONE else np.int64(bucket_of(state, cluster, source)[0])
    while node != NONE and (state.labels[node] != cluster or state.sources[node] != source):
        node = np.int64(state.nexts[node])
    return node


@helper
def relabel(state: Any, node: int, target: int) -> None:
    """Keeps the hash table in step."""
    home, source = np.int64(state.labels[node]), state.sources[node]
    if source != NONE:
        if home != NONE:
            slot = bucket_of(state, home, source)
            while slot[0] != node:
                slot = advance(state.nexts, slot[0])
            slot[0] = state.nexts[node]
        slot = bucket_of(state, target, source)
        state.nexts[node], slot[0] = slot[0], node
    state.labels[node] = target


@routine
def score_with(state: Any, formula: Any, cluster: int, joining: int, link: int, leaving: int) -> float:
    """The score of a cluster after one node joins it with this link, and another leaves. Any may be `NONE`."""
    old = advance(state.nodes, NONE * state.width) if cluster == NONE else advance(state.totals, cluster * state.width)
    more, less = advance(state.nodes, joining * state.width), advance(state.nodes, leaving * state.width)
    volume, size = old[0] + more[0] - less[0], old[2] + more[2] - less[2]
    if size > state.most and more[2] > less[2]:
        return -np.inf
    if volume == 0:
        return 0.0
    within = old[1] + more[1] - less[1] + 2 * (link - (0 if leaving == NONE else state.inner[leaving]))
    (program, constants), expected = formula, 0.0
    n_columns, is_paired = traits(program).n_columns, traits(program).is_paired
    for first in range(3, 3 + n_columns, 1 + is_paired):
        second, factor = first + is_paired, constants[len(constants) - ((3 + n_columns - first) >> is_paired)]
        one, other = old[first] + more[first] - less[first], old[second] + more[second] - less[second]
        expected += factor * (np.float64(one) * np.float64(other))
    score = evaluate(program, np.float64(within), np.float64(volume), np.float64(size), expected, constants)
    share = size / state.least if state.least else 0.0
    return score - state.price * (max(0.0, 4 * share * (1 - share)) if state.least else 1.0)


@routine
def move(state: Any, formula: Any, node: int, target: int) -> None:
    home, link = np.int64(state.labels[node]), 0
    for entry in range(state.offsets[node], state.offsets[node + 1]):
        other, weight = state.neighbours[entry], state.weights[entry]
        if state.labels[other] == target:
            link, state.inner[other] = link + weight, state.inner[other] + weight
        elif state.labels[other] == home != NONE:
            state.inner[other] -= weight
    for cluster, sign, own in ((home, -1, state.inner[node]), (target, 1, link)):
        if cluster != NONE:
            for column in range(state.width):
                state.totals[cluster * state.width + column] += sign * state.nodes[node * state.width + column]
            state.totals[cluster * state.width + 1] += sign * 2 * own
            state.scores[cluster] = score_with(state, formula, cluster, np.int64(NONE), np.int64(0), np.int64(NONE))
    relabel(state, node, target)
    state.inner[node] = link


@helper
def vacancy(state: Any, cluster: int) -> int:
    """The first empty label from this one on."""
    while state.totals[cluster * state.width + 2]:
        cluster = (cluster + 1) & state.mask
    return cluster


@routine
def best_move(state: Any, formula: Any, node: int, so_far: float, chain: int) -> Any:
    """The gain, the target and the rival there, who is left alone. The chain must be ahead until the rival pays."""
    home, source, none, zero = np.int64(state.labels[node]), state.sources[node], np.int64(NONE), np.int64(0)
    row = range(state.offsets[node], state.offsets[node + 1])
    for entry in row:
        if source == NONE or state.sources[state.neighbours[entry]] != source:
            state.links[state.labels[state.neighbours[entry]]] += state.weights[entry]
    leaving = score_with(state, formula, home, none, zero, node) - state.scores[home]
    best_gain, best, best_rival = leaving + score_with(state, formula, none, node, zero, none), none, none
    best_gain = best_gain if best_gain > 0 else -np.inf
    for entry in row:
        target = np.int64(state.labels[state.neighbours[entry]])
        link = state.links[target]
        if link == 0 or state.weights[entry] <= 0:
            continue
        state.links[target], rival = 0, none if target == home else rival_in(state, target, source)
        if target == home or (rival != NONE and (state.held[rival] or state.chains[rival] == chain)):
            continue
        joined = leaving + score_with(state, formula, target, node, link, rival)
        gain = ahead = joined - state.scores[target]
        if rival != NONE:
            gain += score_with(state, formula, none, rival, zero, none)
            if gain > best_gain and state.offsets[rival + 1] - state.offsets[rival] <= LONG_ROW:
                ahead = joined - score_with(state, formula, target, none, zero, rival)
            ahead = max(ahead, gain)
        if gain > best_gain and so_far + ahead > 0:
            best_gain, best, best_rival = gain, target, rival
    for entry in row:
        state.links[state.labels[state.neighbours[entry]]] = 0
    return best_gain, best, best_rival


@routine
def try_chain(state: Any, formula: Any, node: int, chain: int, empty: int) -> int:
    """Returns an empty label to go on from."""
    length, kept, so_far, best, work = 0, 0, 0.0, 0.0, 0
    while node != NONE and length < 2 * state.depth and work < ROW_PER_STEP * state.depth:
        work += min(state.offsets[node + 1] - state.offsets[node], ROW_PER_STEP * state.depth // 2)
        gain, target, rival = best_move(state, formula, node, so_far, chain)
        if gain == -np.inf:
            break
        margin = ROUNDING * (abs(state.scores[state.labels[node]]) + abs(gain))
        for mover, label in ((rival, np.int64(NONE)), (node, target)):
            if mover != NONE:
                empty = vacancy(state, empty)
                state.trail[2 * length], state.trail[2 * length + 1], length = mover, state.labels[mover], length + 1
                move(state, formula, mover, empty if label == NONE else label)
        state.chains[node], node, so_far = chain, rival, so_far + gain
        if so_far > best + margin:
            kept, best = length, so_far
    for at in range(length - 1, -1, -1):
        mover = state.trail[2 * at]
        if at >= kept:
            move(state, formula, mover, state.trail[2 * at + 1])
        else:
            state.due[mover] = True
            for entry in range(state.offsets[mover], state.offsets[mover + 1]):
                state.due[state.neighbours[entry]] = True
    return empty


def exchange(arrays: Any, formula: Any, start: Any, order: Any) -> None:
    """Fill the clusters of `start` in this order, and then move. A node that finds no place begins alone."""
    state, empty, chain = pointers(arrays), np.int64(len(order)), np.int64(0)
    for node in order:
        target = np.int64(start[node])
        is_full = state.totals[target * state.width + 2] + state.nodes[node * state.width + 2] > state.most
        if is_full or rival_in(state, target, state.sources[node]) != NONE:
            target = empty = vacancy(state, empty)
        move(state, formula, node, target)
    for _ in range(SWEEPS):
        for node in order:
            if state.due[node] and not state.held[node]:
                state.due[node], chain = False, chain + 1
                empty = try_chain(state, formula, node, chain, empty)


def exchanged(table: Any, nodes: Any, formula: Formula, start: Any, order: Any, held: Any, **limits: Any) -> np.ndarray:
    """The labels after the moves. `limits` are `most`, `least` and `price`."""
    (count, width), n_labels, depth = nodes.shape, table["mask"] + 1, PRICED_DEPTH if limits["price"] else DEPTH
    state = Exchange(
        **table,
        **limits,
        held=held.view(np.uint8),
        nodes=np.pad(nodes, [(1, 0), (0, 0)])[1:],
        width=width,
        depth=depth,
        totals=np.zeros((n_labels, width), np.int64),
        scores=np.zeros(n_labels),
        links=np.zeros(n_labels, np.int64),
        inner=np.zeros(count, np.int64),
        due=np.ones(count, np.uint8),
        chains=np.zeros(count, np.int64),
        trail=np.empty(4 * depth + 4, np.int64),
    )
    order = np.append(np.flatnonzero(held), order[~held[order]])
    compiled(exchange, "")(state, (called(formula.program), np.array(formula.constants)), start.astype(np.int32), order)
    return state.labels


def strongest_first(rows: Rows, sources: np.ndarray) -> np.ndarray:
    """Kruskal's clusters, where no edge may bring a source together. Of over 64 sources, some count as the same."""
    owners = np.repeat(labels := np.arange(len(sources), dtype=np.int32), np.diff(rows.offsets))
    edges = np.flatnonzero((owners < rows.neighbours) & (rows.weights > 0))
    # As a float, any weight here is ranked to within 0.1% by 16 of its bits, and NumPy sorts those in linear time.
    ranks = (rows.weights[edges].astype(np.float32).view(np.int32) >> 13) - (127 << 10)
    edges = edges[np.argsort(~ranks.astype(np.uint16), kind="stable")]
    masks = (sources != NONE).astype(np.int64) << (sources & 63)
    compiled(unite, "")(owners[edges], rows.neighbours[edges], masks, labels)
    return labels


def unite(ones: Any, others: Any, masks: Any, parents: Any) -> None:
    """Union-find over these edges in turn, of sets whose masks share no bit. A node ends with its set's lowest."""
    for edge in range(len(ones)):
        one, other = ones[edge], others[edge]
        while parents[one] != one or parents[other] != other:
            parents[one], parents[other] = parents[parents[one]], parents[parents[other]]
            one, other = parents[one], parents[other]
        if not masks[one] & masks[other]:
            parents[max(one, other)] = min(one, other)
            masks[min(one, other)] = masks[one] | masks[other]
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]
