"""Local moves and refinement, in synchronous batches: schedule, then propose, admit and apply.

cuda_kernels/moves.cu takes the same decisions from the same numbers.
"""

from typing import Any, NamedTuple

import numpy as np

from ...objectives import Pruning
from ..interface import Phase
from .gains import (
    add_columns,
    add_totals,
    columns_of,
    count_totals,
    expectations,
    expected_alone,
    expected_in,
    join_gain,
    joined_score,
    node_totals,
    read_totals,
    score,
    without,
)
from .hashing import batch_of, break_tie, mix
from .intrinsics import advance, atomic_add, choose, keep_rolled, pointers
from .jit import helper
from .links import add_row, drain, fetch_row, own_table, size_table
from .prefetching import look_ahead
from .programs import traits
from .team import phase, span
from .vectors import SHORT_ROW, lowest_bit, positions_of, weight_of

ACTIVE = -1
NONE = -1
SCHEDULE, PROPOSE, ADMIT, APPLY = map(int, Phase)
ALL_PHASES = SCHEDULE | PROPOSE | ADMIT | APPLY
PRUNES_BY_LOOPS = int(Pruning.LOOPS)
HUB_DEGREE = 2048
NODES_PER_SHARE = 16
LOWEST = -1.7976931348623157e308
SAFETY = 0.999  # keeps rounding from hiding a rival that ties


class Moves(NamedTuple):
    """The state of one call."""

    labels: Any
    totals: Any
    bounds: Any  # when refining, the clusters that groups stay inside
    held: Any
    slack: Any  # how much of a node's links may change before it is looked at again; below 0 it is active
    targets: Any  # the cluster that a node proposes to join
    sources: Any  # the cluster that a node left in this iteration
    inflow: Any  # the totals of all who propose to join a cluster
    queue: Any  # by chunk and batch: the nodes due, and then those that propose a move
    queued: Any
    links: Any  # beside a batch's queue: the weight to the target, and to the source
    n_active: Any  # by iteration
    chunk_length: int  # nodes of one batch in one chunk
    n_chunks: int
    batch_bits: int
    refining: bool
    holding: bool
    crowded: bool
    prune_weak_links: bool
    weighted: bool
    seed: int


@helper
def as_link(weight: float, most: int) -> Any:
    """`weight` as an integer from 0 to `most`; NaN is 0."""
    capped = choose(weight > most, np.float64(most), weight)
    return np.int64(choose(capped > 0, capped, 0.0))


@helper
def queue_of(moves: Any, slot: int, chunk: int) -> Any:
    return advance(moves.queue, slot * moves.chunk_length), advance(moves.links, 2 * chunk * moves.chunk_length)


@helper
def schedule(level: Any, moves: Any, program: Any, chunk: int, iteration: int, everyone: bool, counts: Any) -> None:
    """Queue a chunk's active nodes by batch. `counts` is the thread's own, off the cache lines of other chunks."""
    n_batches, salt, n_active = 1 << moves.batch_bits, mix(iteration, moves.seed), 0
    nodes = span(chunk, moves.chunk_length * n_batches, level.n_nodes)
    for batch in range(n_batches):
        counts[batch] = 0
    for node in nodes:
        active = everyone or moves.slack[node] < 0
        if active and level.ends[node] > level.starts[node] and not (moves.holding and moves.held[node]):
            batch = batch_of(node, moves.batch_bits, salt)
            moves.queue[(chunk * n_batches + batch) * moves.chunk_length + counts[batch]] = node
            counts[batch] += 1
    for batch in range(n_batches):
        moves.queued[chunk * n_batches + batch] = counts[batch]
        n_active += counts[batch]
    if traits(program).tracks_within:
        for node in nodes:
            moves.sources[node] = NONE
    atomic_add(moves.n_active, iteration, n_active)


@helper
def tie_salt(moves: Any, node: int) -> int:
    """Nodes that agree on how to break ties build clusters in fewer iterations, unless too many want the same one."""
    return moves.seed ^ (node * moves.crowded)


@helper
def consider(
    level: Any, moves: Any, formula: Any, node: int, mover: Any, choice: Any, cluster: int, link: int, rival: bool
) -> Any:
    """The choice of (cluster, link, gain, second best gain) after one more offer."""
    best, best_link, best_gain, second_gain = choice
    totals = read_totals(formula[0], moves.totals, cluster)
    before, after = expected_in(formula, level, node, moves.totals, cluster, False)
    gain = joined_score(formula, totals, mover, link, after) - score(formula, *totals, before)
    gain = break_tie(gain, cluster, tie_salt(moves, node))
    if moves.refining:
        rival &= moves.bounds[cluster] == moves.bounds[node]
    # All bits set is NaN, which never wins.
    gain = np.int64(np.float64(gain).view(np.int64) | (np.int64(rival) - 1)).view(np.float64)
    better = (gain > best_gain) | ((gain == best_gain) & (cluster < best))
    runner_up = choose(best_gain < gain, best_gain, gain)
    return (
        choose(better, cluster, best),
        choose(better, link, best_link),
        choose(gain > best_gain, gain, best_gain),
        choose(runner_up > second_gain, runner_up, second_gain),
    )


@helper
def scan_short_row(
    level: Any, moves: Any, formula: Any, node: int, mover: Any, needed: int, choice: Any, table: Any, degree: int
) -> Any:
    """Consider each cluster of a fetched row by comparing it with the whole row at once."""
    weak_link = 0
    unseen = ((1 << degree) - 1) & ~positions_of(table.clusters, choice[0])
    while unseen:
        keep_rolled()
        cluster = table.clusters[lowest_bit(unseen)]
        unseen &= ~positions_of(table.clusters, cluster)
        link = weight_of(table.clusters, cluster, table.links, degree)
        weak_link = max(weak_link, choose(link < needed, link, 0))
        choice = consider(level, moves, formula, node, mover, choice, cluster, link, link >= needed)
    return choice, weak_link


@helper
def best_cluster(
    level: Any, moves: Any, formula: Any, node: int, table: Any, cleared: int, salt: int, wakes: bool
) -> Any:
    """The best cluster for a node, the links to it and to the node's own, and the node's slack."""
    program = formula[0]
    own, mover = np.int64(moves.labels[node]), node_totals(program, level, node)
    degree = level.ends[node] - level.starts[node]
    own_link = fetch_row(level, moves.weighted, node, moves.labels, own, table)
    rest = without(program, read_totals(program, moves.totals, own), mover, own_link)
    stay_gain = join_gain(formula, rest, mover, own_link, expected_in(formula, level, node, moves.totals, own, True))

    # No cluster offers more than `floor`, plus what its link would be worth to the node alone: see `Pruning`.
    all_links, pruning = mover[1] - mover[0], traits(program).pruning
    expected = expected_alone(formula, level, node)
    alone_gain = score(formula, *mover, expected)
    floor = alone_gain if alone_gain > 0 else 0.0
    if pruning == PRUNES_BY_LOOPS:
        floor = alone_gain - score(formula, 0, mover[1], mover[2], expected)
    most_gain = score(formula, mover[0] + 2 * all_links, mover[1], mover[2], expected) - alone_gain
    links_per_gain = all_links / most_gain if pruning and most_gain > 0 else 0.0
    needed = as_link((stay_gain - floor) * links_per_gain * SAFETY, own_link)
    if all_links - own_link < needed:
        return own, own_link, own_link, needed - (all_links - own_link), cleared

    stay_gain = break_tie(stay_gain, own, tie_salt(moves, node))
    choice = (own, own_link, stay_gain if stay_gain > LOWEST else LOWEST, floor)  # NaN would beat every offer
    if degree <= SHORT_ROW:
        choice, weak_link = scan_short_row(level, moves, formula, node, mover, needed, choice, table, degree)
    else:
        hashing, cleared = size_table(table, cleared, degree, level.n_nodes)
        count, strongest = add_row(degree, own, table, hashing, 0)
        if moves.prune_weak_links and degree <= HUB_DEGREE:
            needed = max(needed, max(own_link, strongest) // 2 + 1)
        count, weak_link = drain(table, count, needed, table.clusters, table.links)
        for index in range(count):
            keep_rolled()
            choice = consider(
                level, moves, formula, node, mover, choice, table.clusters[index], table.links[index], True
            )
    best, best_link, best_gain, second_gain = choice

    if rest[1] > 0 and alone_gain > best_gain:
        vacancy = (mix(node, salt) * level.n_nodes) >> 32
        totals = read_totals(program, moves.totals, vacancy)
        if totals[1] == 0 and totals[2] == 0:
            return vacancy, 0, own_link, 0, cleared
        if traits(program).is_signed:  # among enemies, it must get out: it tries another vacancy next time
            return best, best_link, own_link, ACTIVE, cleared
    if not wakes:  # then nobody reads the slack
        return best, best_link, own_link, 0, cleared
    lead = min(
        as_link((best_gain - second_gain) * links_per_gain, all_links),
        as_link((best_gain - floor) * links_per_gain, all_links) - weak_link,
    )
    return best, best_link, own_link, max(0, min(lead, best_link)), cleared


@helper
def propose(
    level: Any, moves: Any, formula: Any, slot: int, chunk: int, table: Any, cleared: int, salt: int, wakes: bool
) -> int:
    program = formula[0]
    queue, links = queue_of(moves, slot, chunk)
    count, n_proposals = moves.queued[slot], 0
    for index in range(count):
        look_ahead(level, moves, program, queue, index, count - 1)
        node = queue[index]
        own = moves.labels[node]
        if moves.refining and read_totals(program, moves.totals, own)[1] != level.volumes[node]:
            moves.slack[node] = 0  # only single nodes move, so groups stay connected
            continue
        best, link, own_link, moves.slack[node], cleared = best_cluster(
            level, moves, formula, node, table, cleared, salt, wakes
        )
        if best != own:
            moves.targets[node] = best
            queue[n_proposals] = node
            links[2 * n_proposals], links[2 * n_proposals + 1] = link, own_link
            n_proposals += 1
    for index in range(n_proposals):
        loop, volume, size = node_totals(program, level, queue[index])
        add_totals(program, moves.inflow, moves.targets[queue[index]], loop + 2 * links[2 * index], volume, size)
        add_columns(program, level, queue[index], moves.inflow, moves.targets[queue[index]], 1)
    moves.queued[slot] = n_proposals
    return cleared


@helper
def still_gains(level: Any, moves: Any, formula: Any, node: int, link: int, own_link: int, salt: int) -> bool:
    """Whether a move pays if a hashed share of the others who chose the same target gets there first."""
    program = formula[0]
    own, target, mover = moves.labels[node], moves.targets[node], node_totals(program, level, node)
    others = without(program, read_totals(program, moves.inflow, target), mover, link)
    if others[1] == 0:
        return True
    share = mix(node, ~salt & 0xFFFFFFFF) / 2.0**32
    within, volume, size = read_totals(program, moves.totals, target)
    grown = (
        within + np.int64(share * others[0]),
        volume + np.int64(share * others[1]),
        size + np.int64(share * others[2]),
    )
    company = 0  # the node's links to those others
    for entry in range(level.starts[node], level.ends[node] if moves.crowded else 0):
        weight = level.weights[entry] if moves.weighted else 1
        company += weight * (moves.targets[level.neighbours[entry]] == target)
    rest = without(program, read_totals(program, moves.totals, own), mover, own_link)
    stay_gain = join_gain(formula, rest, mover, own_link, expected_in(formula, level, node, moves.totals, own, True))
    columns = columns_of(program, moves.totals, target), columns_of(program, moves.inflow, target)
    expected = expectations(formula, level, node, *columns, share, False)
    return join_gain(formula, grown, mover, link + np.int64(share * company), expected) >= stay_gain


@helper
def admit(level: Any, moves: Any, formula: Any, slot: int, chunk: int, salt: int) -> None:
    queue, links = queue_of(moves, slot, chunk)
    for index in range(moves.queued[slot]):
        node = queue[index]
        target = moves.targets[node]
        admitted = still_gains(level, moves, formula, node, links[2 * index], links[2 * index + 1], salt)
        if moves.refining:  # a group is named after its founder, who must stay; of two that swap, the lower does
            founder_target = moves.targets[target]
            admitted &= (founder_target == NONE) | ((founder_target == node) & (target < node))
        if admitted:
            moves.sources[node] = moves.labels[node]
            moves.labels[node] = target
        else:
            moves.sources[node], moves.slack[node] = NONE, ACTIVE


@helper
def wake_neighbours(
    level: Any, moves: Any, node: int, source: int, target: int, scratch: Any, room: int, signed: bool
) -> None:
    # Listing first keeps the loads independent of each other: an atomic would wait for all before it.
    for start in range(level.starts[node], level.ends[node], room):
        count = 0
        for entry in range(start, min(start + room, level.ends[node])):
            neighbour = level.neighbours[entry]
            is_enemy = signed and moves.weighted and level.weights[entry] < 0
            scratch[entry - start] = ((moves.labels[neighbour] != target) | is_enemy) & (moves.slack[neighbour] >= 0)
        for index in range(min(room, level.ends[node] - start)):
            flag = scratch[index]
            scratch[count] = index
            count += flag
        for index in range(count):
            neighbour = level.neighbours[start + scratch[index]]
            weight = level.weights[start + scratch[index]] if moves.weighted else 1
            weight = abs(weight) if signed else weight
            atomic_add(moves.slack, neighbour, -(weight << (moves.labels[neighbour] == source)))


@helper
def shared_edges(level: Any, moves: Any, node: int, source: int, target: int, batch: int, salt: int) -> Any:
    """Corrections to the within weights of source and target, for neighbours that moved in the same batch."""
    to_source, to_target = 0, 0
    for entry in range(level.starts[node], level.ends[node]):
        neighbour = level.neighbours[entry]
        left = moves.sources[neighbour]
        moved = (left != NONE) & (batch_of(neighbour, moves.batch_bits, salt) == batch)
        weight = (level.weights[entry] if moves.weighted else 1) * moved
        to_source += weight * (left == source)
        to_target += weight * ((moves.labels[neighbour] == target) - 2 * (left == target))
    return to_source, to_target


@helper
def apply(level: Any, moves: Any, program: Any, batch: int, chunk: int, wakes: bool, scratch: Any, salt: int) -> None:
    slot = (chunk << moves.batch_bits) + batch
    queue, links = queue_of(moves, slot, chunk)
    has_within, n_totals = traits(program).tracks_within, count_totals(program)
    for index in range(moves.queued[slot]):
        node = queue[index]
        source, target = moves.sources[node], moves.targets[node]
        moves.targets[node] = NONE
        for field in range(n_totals):
            moves.inflow[target * n_totals + field] = 0
        if source == NONE:
            continue
        to_source, to_target = 0, 0
        if has_within and not moves.refining:  # a group's within weight only guides it; contraction counts afresh
            to_source, to_target = shared_edges(level, moves, node, source, target, batch, salt)
        if wakes:
            wake_neighbours(level, moves, node, source, target, scratch, 2048, traits(program).is_signed)
        loop, volume, size = node_totals(program, level, node)
        add_totals(program, moves.totals, source, to_source - loop - 2 * links[2 * index + 1], -volume, -size)
        add_totals(program, moves.totals, target, to_target + loop + 2 * links[2 * index], volume, size)
        add_columns(program, level, node, moves.totals, source, -1)
        add_columns(program, level, node, moves.totals, target, 1)


def move_nodes(
    board: Any, rank: int, arrays: Any, state: Any, tables: Any, program: Any, constants: Any, plan: Any, steps: Any
) -> None:
    phases, first_iteration, end_iteration, first_batch, end_batch = steps
    team, level, moves = (pointers(board), rank), pointers(arrays), pointers(state)
    table, cleared = own_table(pointers(tables), rank), 0
    formula = (program, constants)
    for iteration in range(first_iteration, end_iteration):
        salt = mix(iteration, moves.seed)
        for chunk in phase(team, moves.n_chunks if phases & SCHEDULE else 0):
            schedule(level, moves, program, chunk, iteration, iteration <= plan.full_iterations, table.filled)
        can_give_up = (
            plan.patience > 0 and iteration > 0 and phases == ALL_PHASES
        )  # a block does not know how the others fare
        if moves.n_active[iteration] <= (moves.n_active[0] // plan.patience if can_give_up else 0):
            break
        wakes = plan.full_iterations <= iteration < plan.iterations - 1 and not moves.refining
        # Few active nodes are not worth a ticket for each chunk.
        n_shares = min(moves.n_chunks, moves.n_active[iteration] // (plan.batches * NODES_PER_SHARE) + 1)
        for batch in range(first_batch, end_batch):
            for share in phase(team, n_shares if phases & PROPOSE else 0):
                for chunk in range(share, moves.n_chunks, n_shares):
                    cleared = propose(
                        level, moves, formula, chunk * plan.batches + batch, chunk, table, cleared, salt, wakes
                    )
            for share in phase(team, n_shares if phases & ADMIT else 0):
                for chunk in range(share, moves.n_chunks, n_shares):
                    admit(level, moves, formula, chunk * plan.batches + batch, chunk, salt)
            for share in phase(team, n_shares if phases & APPLY else 0):
                for chunk in range(share, moves.n_chunks, n_shares):
                    apply(level, moves, program, batch, chunk, wakes, table.filled, salt)
