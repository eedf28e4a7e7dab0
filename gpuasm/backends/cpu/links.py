"""A thread's table of the weight that rows send to each cluster.

Many virtual machines forbid a load to overtake a store whose address is still unknown. So labels are fetched
in a loop of their own, and loops that store by cluster read their next element one step early.
"""

from typing import Any, NamedTuple

import numpy as np

from .intrinsics import advance, choose, keep_rolled
from .jit import helper
from .vectors import SHORT_ROW, lowest_bit, positions_of

SLOTS_PER_KEY = 8  # so sparse that the branch on a collision is almost never taken
LEAST_BITS = 11
BITS = 56  # entries that one word marks: whole vectors, and clear of the sign
PADDING = 64  # keeps threads off each other's cache lines, and lets loops read past their end


class Tables(NamedTuple):
    """Room for the table of each thread, or one thread's table. Pages that no row needs are never touched."""

    keys: Any  # cluster + 1; 0 is empty
    sums: Any
    filled: Any  # the slots in use
    clusters: Any  # of one row, on their way into the table and out of it
    links: Any
    capacity: int
    row_room: int


def allocate_tables(threads: int, n_labels: int, most_keys: int, max_degree: int, dtype: Any) -> Tables:
    capacity = PADDING + (1 << max(LEAST_BITS, min(n_labels, most_keys * SLOTS_PER_KEY).bit_length()))
    row_room = PADDING + max_degree
    keys, sums, filled = (np.empty(threads * capacity, kind) for kind in (np.int32, dtype, np.int32))
    clusters, links = (np.empty(threads * row_room, kind) for kind in (np.int32, dtype))
    return Tables(keys, sums, filled, clusters, links, capacity, row_room)


@helper
def own_table(tables: Any, rank: int) -> Any:
    slot, entry = rank * tables.capacity, rank * tables.row_room
    keys, sums, filled = advance(tables.keys, slot), advance(tables.sums, slot), advance(tables.filled, slot)
    return Tables(keys, sums, filled, advance(tables.clusters, entry), advance(tables.links, entry), 0, 0)


@helper
def size_table(table: Any, cleared: int, most_keys: int, n_labels: int) -> Any:
    """The hash for so many keys as (multiplier, shift, mask), and how many slots have been cleared by now."""
    bits = LEAST_BITS
    while (1 << bits) < min(most_keys * SLOTS_PER_KEY, n_labels):
        bits += 1
    size = 1 << bits
    for slot in range(cleared, size):
        table.keys[slot], table.sums[slot] = 0, 0
    direct = size >= n_labels
    return (1 if direct else 0x9E3779B1, 0 if direct else 32 - bits, size - 1), max(cleared, size)


@helper
def fetch_row(level: Any, weighted: bool, node: int, labels: Any, own: int, table: Any) -> int:
    """List the clusters and weights of a node's entries, and return its link to `own`."""
    start, own_link = level.starts[node], 0
    for index in range(level.ends[node] - start):
        cluster = table.clusters[index] = labels[level.neighbours[start + index]]
        weight = table.links[index] = level.weights[start + index] if weighted else 1
        own_link += choose(cluster == own, weight, 0)
    return own_link


@helper
def outside_entries(clusters: Any, count: int, own: int) -> int:
    """A bit for each of up to `BITS` fetched entries that leaves `own`."""
    inside = 0
    for first in range(0, count, SHORT_ROW):
        keep_rolled()
        inside |= positions_of(advance(clusters, first), own) << first
    return ~inside & ((1 << count) - 1)


@helper
def add_row(degree: int, own: int, table: Any, hashing: Any, count: int) -> Any:
    """Add the entries of a fetched row that leave `own` to the table, which holds `count` clusters.

    Returns its new count, and the strongest link that they added to.
    """
    multiplier, shift, mask = hashing
    strongest = 0
    for first in range(0, degree, BITS):
        clusters, links = advance(table.clusters, first), advance(table.links, first)
        remaining = outside_entries(clusters, min(BITS, degree - first), own)
        upcoming = clusters[lowest_bit(remaining | 1 << BITS)]
        while remaining:
            keep_rolled()
            key, slot, link = upcoming + 1, ((upcoming * multiplier) >> shift) & mask, links[lowest_bit(remaining)]
            remaining &= remaining - 1
            upcoming = clusters[lowest_bit(remaining | 1 << BITS)]
            found = table.keys[slot]
            while min(np.uint32(found), np.uint32(found ^ key)):  # one branch for "neither empty nor ours"
                slot = (slot + 1) & mask
                found = table.keys[slot]
            link += table.sums[slot]
            table.keys[slot], table.sums[slot], table.filled[count] = key, link, slot
            count, strongest = count + (found == 0), max(strongest, link)
    return count, strongest


@helper
def drain(table: Any, count: int, needed: int, clusters: Any, links: Any) -> Any:
    """Empty the table, listing the clusters that have the link needed.

    Returns how many those are, and the strongest link that fell short.
    """
    length, weak_link, upcoming = 0, 0, table.filled[0]
    for index in range(count):
        keep_rolled()
        slot, upcoming = upcoming, table.filled[index + 1]
        cluster, link = table.keys[slot] - 1, table.sums[slot]
        table.keys[slot], table.sums[slot] = 0, 0
        clusters[length], links[length] = cluster, link
        length += link >= needed
        weak_link = max(weak_link, choose(link < needed, link, 0))
    return length, weak_link
