"""The CPU kernel that passes border nodes from cluster to cluster and keeps every cluster connected.

Each node has a depth, and but for its cluster's roots it has a neighbour there that lies less deep. That shows
cheaply which nodes would be cut off if one left: those go with it, as its branch.
"""

from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np

from .exchanging import NONE, relabel, rival_in
from .intrinsics import pointers
from .jit import compiled, helper, routine

NO_DEPTH = 2**62
LEAST_SEARCH = 256  # nodes to look at before giving up on a branch
CHEAP_ROW = 64  # a longer row is not weighed again each time that a neighbour moves


class Passing(NamedTuple):
    """The rows of the graph, and arrays by node or by cluster."""

    offsets: Any
    neighbours: Any
    weights: Any  # only a positive one connects
    sources: Any  # this and the next four are as in an `Exchange`
    labels: Any
    buckets: Any
    nexts: Any
    mask: int
    node_sizes: Any
    mean_size: int
    depths: Any  # 0 for the roots, and −1 for the rest at first
    sizes: Any
    least: Any  # by cluster
    most: int
    heights: Any  # by cluster; a need passes only to a lower one
    pushing: bool  # clusters that are too large give; otherwise those that are too small take
    # Scratch: each cluster's members as a linked list, a weight by cluster, and marks and a list of nodes.
    heads: Any
    members: Any
    previous: Any
    links: Any
    loose: Any
    queued_for: Any
    branch: Any


@helper
def row(state: Any, node: int) -> Any:
    return range(state.offsets[node], state.offsets[node + 1])


@helper
def joins(state: Any, entry: int, cluster: int) -> bool:
    """Whether it connects its node to this cluster. A loop weighs 0 here."""
    return state.labels[state.neighbours[entry]] == cluster and state.weights[entry] > 0


@routine
def enlist(state: Any, node: int, cluster: int) -> None:
    head = state.heads[cluster]
    relabel(state, node, cluster)
    state.members[node], state.previous[node], state.heads[cluster] = head, NONE, node
    if head != NONE:
        state.previous[head] = node


@routine
def hang(state: Any, first: int, count: int) -> None:
    """Give depths to the loose nodes that the listed ones reach within their clusters, and list those too."""
    while first < count:
        node, first = state.branch[first], first + 1
        for entry in row(state, node):
            neighbour = np.int64(state.neighbours[entry])
            if state.loose[neighbour] and joins(state, entry, state.labels[node]):
                state.depths[neighbour], state.loose[neighbour] = state.depths[node] + 1, False
                state.branch[count], count = neighbour, count + 1


@routine
def least_depth(state: Any, node: int, cluster: int) -> int:
    """Of the node's firm neighbours in a cluster."""
    depth = NO_DEPTH
    for entry in row(state, node):
        neighbour = np.int64(state.neighbours[entry])
        if joins(state, entry, cluster) and not state.loose[neighbour]:
            depth = min(depth, state.depths[neighbour])
    return depth


@routine
def list_branch(state: Any, node: int, most: int) -> int:
    """List the node and all that only it holds in its cluster, and return their count.

    That is 0 if the others alone reach a size of `most`.
    """
    cluster, count, done = np.int64(state.labels[node]), np.int64(1), 0
    state.branch[0], state.loose[node] = node, True
    while done < count and count <= LEAST_SEARCH + 2 * (most // state.mean_size):
        above, done = state.branch[done], done + 1
        for entry in row(state, above):
            other = np.int64(state.neighbours[entry])
            hangs_on = joins(state, entry, cluster) and state.depths[other] > state.depths[above]
            if hangs_on and not state.loose[other] and least_depth(state, other, cluster) >= state.depths[other]:
                state.branch[count], state.loose[other], count = other, True, count + 1
    is_complete, length, size = done == count, 1, 0
    state.labels[node] = NONE  # so that nothing is hung on it
    for index in range(1, count * is_complete):
        other = state.branch[index]
        depth = least_depth(state, other, cluster) if state.loose[other] else NO_DEPTH
        if depth < NO_DEPTH:
            state.depths[other], state.loose[other], state.branch[count] = depth + 1, False, other
            hang(state, count, count + 1)
    state.labels[node], state.loose[node] = cluster, False
    for index in range(1, count):
        other = state.branch[index]
        if state.loose[other]:
            state.branch[length], state.loose[other], length = other, False, length + 1
            size += state.node_sizes[other]
    return length if is_complete and size < most else 0


@routine
def best_offer(state: Any, node: int, needy: int) -> Any:
    """Whether passing this node would make the other cluster needy too, the weight lost, and where it would go."""
    home = np.int64(state.labels[node])
    best: Any = (2, 0, NONE)
    if state.depths[node] == 0 or (home == needy) != state.pushing:
        return best
    for entry in row(state, node):
        state.links[state.labels[state.neighbours[entry]]] += state.weights[entry]
    for entry in row(state, node):
        target = np.int64(state.labels[state.neighbours[entry]])
        helper = target if state.pushing else home
        is_open = state.weights[entry] > 0 and (state.pushing or target == needy)
        if is_open and state.heights[helper] < state.heights[needy]:
            leeway = state.most - state.sizes[target] if state.pushing else state.sizes[home] - state.least[home]
            is_spent = leeway < state.node_sizes[node]
            offer = (np.int64(is_spent), state.links[home] - state.links[target], target)
            best = offer if offer < best else best
    for entry in row(state, node):
        state.links[state.labels[state.neighbours[entry]]] = 0
    return best


@routine
def queue(state: Any, heap: Any, node: int, needy: int) -> None:
    if state.queued_for[node] != needy or state.offsets[node + 1] - state.offsets[node] <= CHEAP_ROW:
        is_spent, loss, target = best_offer(state, node, needy)
        if target != NONE:
            state.queued_for[node] = needy
            heappush(heap, (is_spent, loss, np.int64(node)))


@routine
def move_branch(state: Any, count: int, target: int) -> None:
    top = state.branch[0]
    home, shift = state.labels[top], least_depth(state, top, target) + 1 - state.depths[top]
    for index in range(count):
        node = state.branch[index]
        before, after = state.previous[node], state.members[node]
        if after != NONE:
            state.previous[after] = before
        if before == NONE:
            state.heads[home] = after
        else:
            state.members[before] = after
        enlist(state, node, target)
        state.depths[node] += shift
        state.sizes[home] -= state.node_sizes[node]
        state.sizes[target] += state.node_sizes[node]


@routine
def relieve(state: Any, needy: int, overshoot: int) -> None:
    """Pass the nodes that lose least, until the cluster is within its limit or none can go."""
    heap: Any = [(0, 0, 0)][:0]  # typed by its example
    member = state.heads[needy]
    while member != NONE:
        if state.pushing:
            queue(state, heap, member, needy)
        else:
            for entry in row(state, member):
                node = np.int64(state.neighbours[entry])
                if state.queued_for[node] != needy:
                    queue(state, heap, node, needy)
        member = state.members[member]
    while heap and need_of(state, needy) > 0:
        was_spent, old_loss, node = heappop(heap)
        is_spent, loss, target = best_offer(state, node, needy)
        if target != NONE and (is_spent, loss) > (was_spent, old_loss):
            heappush(heap, (is_spent, loss, node))
        elif target != NONE:
            count = list_branch(state, node, need_of(state, needy) + overshoot)
            for index in range(count):
                count *= rival_in(state, target, state.sources[state.branch[index]]) == NONE
            if count:
                move_branch(state, count, target)
            for index in range(count):
                for entry in row(state, state.branch[index]):
                    queue(state, heap, np.int64(state.neighbours[entry]), needy)


@routine
def need_of(state: Any, cluster: int) -> int:
    return state.sizes[cluster] - state.most if state.pushing else state.least[cluster] - state.sizes[cluster]


def pass_nodes(arrays: Any, start: Any, order: Any, overshoot: int) -> None:
    """Relieve the clusters in this order, the highest first, so that a need travels all the way down in one call."""
    state, count = pointers(arrays), np.int64(0)
    for node in range(len(arrays.labels)):
        enlist(state, node, np.int64(start[node]))
        state.loose[node] = state.depths[node] != 0
        state.branch[count], count = node, count + (state.depths[node] == 0)
    hang(state, np.int64(0), count)
    for cluster in order:
        if need_of(state, cluster) > 0:
            relieve(state, cluster, overshoot)


def passed(table: Any, labels: np.ndarray, overshoot: int, **given: Any) -> np.ndarray:
    """The labels after one round. `given` has the fields of a `Passing` between the table and the scratch."""
    count, n_clusters = len(labels), len(given["sizes"])
    state = Passing(
        **table,
        **given,
        heads=np.full(n_clusters, NONE),
        members=np.empty(count, np.int64),
        previous=np.empty(count, np.int64),
        links=np.zeros(n_clusters, np.int64),
        loose=np.empty(count, np.uint8),
        queued_for=np.full(count, NONE),
        branch=np.empty(2 * count + 1, np.int64),
    )
    compiled(pass_nodes, "")(state, labels.astype(np.int32), np.argsort(-state.heights, kind="stable"), int(overshoot))
    return state.labels
