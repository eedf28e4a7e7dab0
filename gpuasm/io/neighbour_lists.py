"""Files with a node and its neighbours on each line: adjacency lists, Cytoscape's SIF, and METIS."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile
from typing import IO, Any

import numpy as np

from ..backends.cores import in_threads
from ..inputs.advice import Fix, InputError
from ..inputs.checks import check_node_count
from ..inputs.column_names import find_pairs
from ..inputs.forms import Compressed, Entries, as_edges, as_rows
from ..inputs.ids import as_objects, first_true, from_numpy, to_numpy
from ..inputs.reading import Reading
from ..inputs.tables import with_layers
from ..inputs.text_ids import number_names
from ..optional import pa, pc
from .edge_list import read_table
from .numbers import to_floats
from .streams import text_blocks, whole_text

MAX_LINE = 2**28  # a hub's neighbours are all on one line

_METIS_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)(?:[ \t]+0*([01]{1,3})(?:[ \t]+(\d{1,6}))?)?[ \t]*\n")


def _refusal(cause: str) -> InputError:
    return InputError(cause, Fix("If this is a table with an edge in each row", {"format": "edges"}))


def read_adjacency_list(stream: IO[bytes], options: Reading) -> Entries:
    heads, sources, targets = [], [], []
    for _, (head, *neighbours) in _rows(stream, options, "\t;,"):
        if head.endswith(":") or neighbours[:1] in ([":"], ["->"]):
            head, neighbours = head.removesuffix(":"), neighbours[not head.endswith(":") :]
        heads.append(head)
        sources += [head] * len(neighbours)
        targets += neighbours
    return _entries(heads, sources, targets, "adjacency list", options)


def read_sif(stream: IO[bytes], options: Reading) -> Entries:
    """A node, a relation, and the nodes that it has that relation to. As in Cytoscape, a repeat counts once."""
    heads: list[str] = []
    triples: dict[tuple[str, str, str], None] = {}
    for line, row in _rows(stream, options, "\t"):
        if not heads and any(pair[:2] == (0, 2) for pair in find_pairs(row)) and _is_header(row):
            stream.seek(0)
            return read_table(stream, replace(options, header=True))
        if len(row) == 2:
            raise _refusal(f"line {line} has two fields, but SIF has a node, a relation and more nodes")
        heads.append(row[0])
        for target in row[2:]:
            triples[row[0], row[1], target] = None
    sources, relations, targets = (list(column) for column in zip(*triples, strict=True)) if triples else ([], [], [])
    if len(nodes := set(heads)) < 2 * len(nodes.intersection(relations)) and nodes.isdisjoint(targets):
        raise _refusal("the second field holds nodes, where SIF has a relation")
    if options.layer not in (None, 1, "1", "relation"):
        by_relation = Fix("For a layer of each relation", {"layer": "relation"})
        raise InputError("is no column", by_relation, about={"layer": options.layer})
    edges = _entries(heads, sources, targets, "SIF", options)
    return edges if options.layer is None else with_layers(edges, relations, "edge {}".format)


def _is_header(row: list[str]) -> bool:
    """Hetionet and Pathway Commons name the columns of their SIF."""
    return re.search(r"(?i)type|relation|interaction$|edge|predicate|sign", row[1]) is not None


def _rows(stream: IO[bytes], options: Reading, separators: str) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields. The first of `separators` that occurs parts them, else blanks do."""
    markers = tuple("#" if options.comment is None else options.comment)
    text = whole_text(stream, options.encoding, MAX_LINE).decode()
    lines = ["" if line.lstrip().startswith(markers) else line for line in text.split("\n")[options.skip_rows :]]
    bare = re.sub(r'"[^"\n]*"', "", "\n".join(lines))
    separator = options.separator or next((mark for mark in separators if mark in bare), " ")
    if separator in ",;":  # as in "a: b, c"
        lines = [re.sub(r'^([^,;:"]+?) *(: | ->)', rf"\1{separator}", line) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for number, row in enumerate(reader, 1):
            if reader.line_num > number:
                raise csv.Error("a quote is not closed")
            if fields := list(filter(None, map(str.strip, row))):
                yield number + options.skip_rows, fields
    except csv.Error as error:
        raise ValueError(f"cannot parse the lines up to {reader.line_num + options.skip_rows}: {error}") from None


def _entries(heads: list[str], sources: list[str], targets: list[str], title: str, options: Reading) -> Entries:
    if not heads:
        raise ValueError("the file is empty")
    weight = re.compile(r"\{.*|(.+[:,=])?-?\d+\.\d+|.+[:,=]\d+")
    if not any(map(weight.fullmatch, heads[:1000])) and (odd := next(filter(weight.fullmatch, targets[:1000]), None)):
        raise _refusal(f"{odd[:40]!r} looks like a weight, but this format lists only nodes")
    columns = [from_numpy(np.array(names, object)) for names in (heads, sources, targets)]
    nodes, (_, first, second) = number_names(columns, options.threads)
    return as_edges(nodes, first, second, notes=(title,))


def read_metis(stream: IO[bytes], options: Reading) -> Compressed:
    text = text_blocks(stream, options.encoding, MAX_LINE)
    bare = (re.sub(rb"(?m)^[ \t]*%.*\n", b"", block) if b"%" in block else block for block in text)
    head, *blocks = list(dropwhile(lambda block: not block.strip(), bare)) or [b""]
    if (header := _METIS_HEADER.match(head)) is None:
        raise _refusal("a METIS file starts with its node count, its edge count and perhaps a format code")
    n_nodes, n_edges = int(header[1]), int(header[2])
    check_node_count(n_nodes)
    has_sizes, has_node_weights, weighted = (digit == ord("1") for digit in (header[3] or b"").zfill(3))
    n_leading = has_sizes + has_node_weights * max(int(header[4] or 1), 1)

    values, counts = _metis_numbers([head[header.end() :], *blocks], options.threads)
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


def _metis_numbers(blocks: list[bytes], threads: int | None) -> tuple[np.ndarray, np.ndarray]:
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
