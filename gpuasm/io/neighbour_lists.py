"""Files with a node and its neighbours on each line: adjacency lists, and Cytoscape's SIF."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np

from ..inputs.advice import Fix, InputError
from ..inputs.column_names import find_pairs
from ..inputs.forms import Entries, as_edges
from ..inputs.ids import from_numpy
from ..inputs.reading import Reading
from ..inputs.tables import with_layers
from ..inputs.text_ids import number_names
from .edge_list import read_table
from .streams import whole_text

MAX_LINE = 2**28  # a hub's neighbours are all on one line

_AS_TABLE = Fix("If this is a table with an edge in each row", {"format": "edges"})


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
            raise InputError(f"line {line} has two fields, but SIF has a node, a relation and more nodes", _AS_TABLE)
        heads.append(row[0])
        for target in row[2:]:
            triples[row[0], row[1], target] = None
    sources, relations, targets = (list(column) for column in zip(*triples, strict=True)) if triples else ([], [], [])
    if len(nodes := set(heads)) < 2 * len(nodes.intersection(relations)) and nodes.isdisjoint(targets):
        raise InputError("the second field holds nodes, where SIF has a relation", _AS_TABLE)
    if options.layer not in (None, 1, "1", "relation"):
        raise InputError(
            "is no column", Fix("For a layer of each relation", {"layer": "relation"}), about={"layer": options.layer}
        )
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
        raise InputError(f"{odd[:40]!r} looks like a weight, but this format lists only nodes", _AS_TABLE)
    columns = [from_numpy(np.array(names, object)) for names in (heads, sources, targets)]
    nodes, (_, first, second) = number_names(columns, options.n_threads)
    return as_edges(nodes, first, second, notes=(title,))
