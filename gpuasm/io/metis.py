"""METIS: a header, then a line of neighbours for each node."""

from __future__ import annotations

import re
from itertools import dropwhile
from typing import IO, Any

import numpy as np

from ..inputs.advice import Fix, InputError
from ..inputs.checks import check_node_count
from ..inputs.forms import Compressed, as_rows
from ..inputs.ids import as_objects, first_true, from_numpy, pa, pc, to_numpy
from ..inputs.reading import Reading
from ..inputs.threads import in_threads
from .numbers import to_floats
from .streams import text_blocks

MAX_LINE = 2**28  # a hub's neighbours are all on one line

_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)(?:[ \t]+0*([01]{1,3})(?:[ \t]+(\d{1,6}))?)?[ \t]*\n")


def _refusal(cause: str) -> InputError:
    return InputError(cause, Fix("If this is an edge list", {"format": "edges"}))


def read_metis(stream: IO[bytes], options: Reading) -> Compressed:
    text = text_blocks(stream, options.encoding, MAX_LINE)
    bare = (re.sub(rb"(?m)^[ \t]*%.*\n", b"", block) if b"%" in block else block for block in text)
    head, *blocks = list(dropwhile(lambda block: not block.strip(), bare)) or [b""]
    if (header := _HEADER.match(head)) is None:
        raise _refusal("a METIS file starts with its node count, its edge count and perhaps a format code")
    n_nodes, n_edges = int(header[1]), int(header[2])
    check_node_count(n_nodes)
    has_sizes, has_node_weights, weighted = (digit == ord("1") for digit in (header[3] or b"").zfill(3))
    n_leading = has_sizes + has_node_weights * max(int(header[4] or 1), 1)

    values, counts = _parse([head[header.end() :], *blocks], options.n_threads)
    # Empty lines are isolated nodes, but editors drop them at the end of a file, or add some.
    n_filled = len(np.trim_zeros(counts, "b"))
    if n_filled > n_nodes or len(counts) < n_nodes - 1:
        raise _refusal(f"the METIS header promises {n_nodes:,} nodes, but {len(counts):,} lines follow")
    counts = counts[:n_filled]
    degrees, leftovers = np.divmod(counts - n_leading, 1 + weighted)
    if (faulty := (degrees < 0) | (leftovers > 0)).any():
        node = int(faulty.argmax())
        raise _refusal(f"node {node + 1} has {counts[node]} numbers, which does not fit the format code")
    if n_leading:
        values = np.delete(values, ((np.cumsum(counts) - counts)[:, None] + np.arange(n_leading)).ravel())
    neighbours = values[:: 1 + weighted]
    offsets = np.concatenate([[0], np.cumsum(degrees), np.full(n_nodes - n_filled, len(neighbours))])
    if (faulty := ~((neighbours >= 1) & (neighbours <= n_nodes) & (neighbours == neighbours.round()))).any():
        at = int(faulty.argmax())
        node = int(np.searchsorted(offsets, at, side="right"))
        raise _refusal(f"node {node} has the neighbour {neighbours[at]:.15g}, but the nodes are 1 to {n_nodes}")
    targets, ids = neighbours.astype(np.int32) - 1, np.arange(1, n_nodes + 1)
    n_loops = int(np.count_nonzero(np.repeat(np.arange(n_filled, dtype=np.int32), degrees) == targets))
    if 2 * n_edges not in (len(targets), len(targets) + n_loops):
        raise _refusal(
            f"the METIS header promises {n_edges:,} edges, each listed from both ends, "
            f"but there are {len(targets):,} neighbours"
        )
    note = f"METIS, {'with edge' if weighted else 'no'} weights" + ", node weights not used" * bool(n_leading)
    return as_rows(offsets, targets, values[1::2] if weighted else None, n_nodes, nodes=ids, notes=(note,))


def _parse(blocks: list[bytes], threads: int) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers, and how many each line holds."""
    chunks, counts_by_block = zip(*in_threads(_words_by_line, blocks, threads), strict=True)
    words, counts = pa.chunked_array(chunks), np.concatenate(counts_by_block)
    try:
        return to_floats(words, threads), counts
    except pa.ArrowInvalid:
        at = first_true(pc.invert(pc.match_substring_regex(words, r"^[-+]?\d+\.?\d*([eE][-+]?\d+)?$"))) or 0
        node = np.searchsorted(np.cumsum(counts), at, side="right") + 1
        raise _refusal(f"the line of node {node} has {words[at].as_py()[:40]!r}, which is no number") from None


def _words_by_line(block: bytes) -> tuple[Any, np.ndarray]:
    lines = pc.ascii_trim_whitespace(pc.split_pattern(from_numpy(as_objects([block.decode()])), "\n").flatten()[:-1])
    is_filled = pc.binary_length(lines).cast(pa.bool_())  # an empty line would give one empty word
    counts = pc.multiply(pc.list_value_length(words := pc.ascii_split_whitespace(lines)), is_filled.cast(pa.int32()))
    return words.filter(is_filled).flatten(), to_numpy(counts)
