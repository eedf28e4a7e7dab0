"""Contracts groups of nodes into a coarser level, and projects clusters back from it."""

from typing import Any, NamedTuple

from .hashing import WORD
from .intrinsics import advance, atomic_add, atomic_max, atomic_min, pointers, prefetch
from .jit import helper
from .links import SLOTS_PER_KEY, add_row, drain, fetch_row, own_table, size_table
from .prefetching import prefetch_labels, prefetch_row
from .team import count_chunks, phase, span

NODES_PER_CHUNK = 4096
SLAB = 1 << 14  # entries that a thread reserves at a time for the rows it writes
ANY_LINK = -(2**62)
N_NODES, N_MEMBERS, N_ENTRIES, MAX_DEGREE, RESERVED = range(5)


class Members(NamedTuple):
    """Scratch for listing the nodes of each group."""

    groups: Any
    linked: Any  # if the level is a block, the nodes that have a row in any
    is_block: bool
    coarse_nodes: Any  # by group label
    origins: Any
    counts: Any  # by group label: (entries << 32) + members, and then where its list starts
    places: Any  # by node: its place in that list, and then its coarse node
    nodes: Any
    list_ends: Any  # by coarse node
    group_entries: Any  # by coarse node: its members' entries, as far as they affect the size of its table
    leaders: Any  # by cluster: its lowest coarse node
    chunk_counts: Any  # pairs of (groups, members)
    summary: Any


@helper
def has_row(level: Any, members: Any, node: int) -> bool:
    return members.linked[node] != 0 if members.is_block else level.ends[node] > level.starts[node]


@helper
def count_members(level: Any, members: Any, first: int, last: int) -> None:
    for node in range(first, last):
        members.leaders[node] = level.n_nodes
        if has_row(level, members, node):
            group, degree = members.groups[node], level.ends[node] - level.starts[node]
            wanted = (members.counts[group] >> 32) * SLOTS_PER_KEY < level.n_nodes  # stop before it can overflow
            members.places[node] = atomic_add(members.counts, group, (degree * wanted << 32) + 1) & WORD


@helper
def number_groups(members: Any, first: int, last: int, n_groups: int, n_members: int) -> None:
    for group in range(first, last):
        count, n_entries = members.counts[group] & WORD, members.counts[group] >> 32
        members.coarse_nodes[group] = n_groups if count else -1
        if count:
            members.counts[group] = n_members
            n_members += count
            members.origins[n_groups], members.list_ends[n_groups] = group, n_members
            members.group_entries[n_groups] = n_entries
            n_groups += 1


@helper
def list_members(level: Any, members: Any, labels: Any, coarse_labels: Any, first: int, last: int) -> None:
    for node in range(first, last):
        if has_row(level, members, node):
            group, place = members.groups[node], members.places[node]
            members.nodes[members.counts[group] + place] = node
            coarse = members.places[node] = members.coarse_nodes[group]
            if place == 0:
                coarse_labels[coarse] = labels[node]
                if coarse < members.leaders[labels[node]]:
                    atomic_min(members.leaders, labels[node], coarse)


@helper
def look_ahead(level: Any, weighted: bool, members: Any, index: int) -> None:
    """Prefetch for the coming members, which lie anywhere: where their rows are, the rows, and the first labels."""
    last = members.summary[N_MEMBERS] - 1
    far = members.nodes[min(index + 20, last)]
    prefetch(level.starts, far)
    prefetch(level.ends, far)
    prefetch(level.loops, far)
    prefetch(level.volumes, far)
    prefetch(level.sizes, far)
    prefetch_row(level, weighted, members.nodes[min(index + 10, last)])
    prefetch_labels(level, members.places, members.nodes[min(index + 4, last)])


@helper
def merge_rows(level: Any, weighted: bool, members: Any, coarse: Any, node: int, table: Any, cleared: int) -> Any:
    """Total the members of a coarse node, and add their rows to the table."""
    hashing, cleared = size_table(table, cleared, members.group_entries[node], members.summary[N_NODES])
    count, loop, volume, size = 0, 0, 0, 0
    for index in range(members.list_ends[node - 1] if node else 0, members.list_ends[node]):
        look_ahead(level, weighted, members, index)
        member = members.nodes[index]
        loop += level.loops[member] + fetch_row(level, weighted, member, members.places, node, table)
        volume, size = volume + level.volumes[member], size + level.sizes[member]
        count = add_row(level.ends[member] - level.starts[member], node, table, hashing, count)[0]
    coarse.loops[node], coarse.volumes[node], coarse.sizes[node] = loop, volume, size
    return count, cleared


@helper
def write_row(coarse: Any, node: int, table: Any, count: int, start: int) -> int:
    degree = drain(table, count, ANY_LINK, advance(coarse.neighbours, start), advance(coarse.weights, start))[0]
    coarse.starts[node], coarse.ends[node] = start, start + degree
    return degree


@helper
def inherit_cluster(members: Any, fine: Any, coarse: Any, n_totals: int, node: int) -> None:
    cluster = coarse.labels[node]
    coarse.labels[node] = members.leaders[cluster]
    for field in range(n_totals):
        coarse.totals[node * n_totals + field] = fine.totals[cluster * n_totals + field] * (coarse.labels[node] == node)


def contract(
    board: Any, rank: int, arrays: Any, scratch: Any, tables: Any, partition: Any, out: Any, out_partition: Any
) -> None:
    team, level, members, coarse = (pointers(board), rank), pointers(arrays), pointers(scratch), pointers(out)
    clusters, coarse_clusters = pointers(partition), pointers(out_partition)
    summary, chunk_counts = members.summary, members.chunk_counts
    n_nodes, n_chunks = level.n_nodes, count_chunks(level.n_nodes, NODES_PER_CHUNK)

    for chunk in phase(team, n_chunks):
        count_members(level, members, chunk * NODES_PER_CHUNK, min((chunk + 1) * NODES_PER_CHUNK, n_nodes))
    for chunk in phase(team, n_chunks):
        n_groups, n_members = 0, 0
        for group in span(chunk, NODES_PER_CHUNK, n_nodes):
            n_groups, n_members = n_groups + (members.counts[group] != 0), n_members + (members.counts[group] & WORD)
        chunk_counts[2 * chunk], chunk_counts[2 * chunk + 1] = n_groups, n_members
    for _ in phase(team, 1):
        for index in range(2 * n_chunks):
            chunk_counts[index], summary[index & 1] = summary[index & 1], summary[index & 1] + chunk_counts[index]
    for chunk in phase(team, n_chunks):
        first, last = chunk * NODES_PER_CHUNK, min((chunk + 1) * NODES_PER_CHUNK, n_nodes)
        number_groups(members, first, last, chunk_counts[2 * chunk], chunk_counts[2 * chunk + 1])
    for chunk in phase(team, n_chunks):
        first, last = chunk * NODES_PER_CHUNK, min((chunk + 1) * NODES_PER_CHUNK, n_nodes)
        list_members(level, members, clusters.labels, coarse_clusters.labels, first, last)

    table, cleared = own_table(pointers(tables), rank), 0
    per_chunk = max(1, summary[N_NODES] * SLAB // (level.n_entries + n_nodes))
    cursor, slab_end = 0, 0
    for chunk in phase(team, count_chunks(summary[N_NODES], per_chunk)):
        n_entries, max_degree = 0, 0
        for node in span(chunk, per_chunk, summary[N_NODES]):
            count, cleared = merge_rows(level, len(arrays.weights) > 0, members, coarse, node, table, cleared)
            own_room = count > SLAB // 4  # so that at most a quarter of a slab is wasted
            if not own_room and cursor + count > slab_end:
                cursor = atomic_add(summary, RESERVED, SLAB)
                slab_end = cursor + SLAB
            degree = write_row(coarse, node, table, count, atomic_add(summary, RESERVED, count) if own_room else cursor)
            cursor += 0 if own_room else degree
            n_entries, max_degree = n_entries + degree, max(max_degree, degree)
        for node in span(chunk, per_chunk, summary[N_NODES]):
            inherit_cluster(members, clusters, coarse_clusters, partition.totals.shape[1], node)
        atomic_add(summary, N_ENTRIES, n_entries)
        atomic_max(summary, MAX_DEGREE, max_degree)


def project(board: Any, rank: int, arrays: Any, partition: Any, out: Any) -> None:
    team, contraction, fine, projected = (pointers(board), rank), pointers(arrays), pointers(partition), pointers(out)
    coarse, n_nodes, n_totals = contraction.partition, len(partition.labels), partition.totals.shape[1]
    for chunk in phase(team, count_chunks(n_nodes, NODES_PER_CHUNK)):
        for node in span(chunk, NODES_PER_CHUNK, n_nodes):
            group = contraction.groups[node]
            coarse_node = contraction.coarse_nodes[group]
            if coarse_node < 0:  # a finished cluster of one node
                projected.labels[node] = group
                for field in range(n_totals):
                    projected.totals[group * n_totals + field] = fine.totals[fine.labels[node] * n_totals + field]
            else:
                projected.labels[node] = contraction.origins[coarse.labels[coarse_node]]
            coarse_label = contraction.coarse_nodes[node]
            if coarse_label >= 0:
                for field in range(n_totals):
                    projected.totals[node * n_totals + field] = coarse.totals[coarse_label * n_totals + field]
