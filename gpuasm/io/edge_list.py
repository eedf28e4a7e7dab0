"""Edge lists in text: CSV, TSV or spaces, as SNAP, KONECT, Gephi, R and spreadsheets write them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain
from typing import IO

from ..inputs.columns import choose_columns, describe_columns, names_both_ends, names_rows
from ..inputs.forms import Entries, Meaning
from ..inputs.names import number_columns
from .delimited import check_filled, parse
from .layout import Layout, find_layout, is_number
from .numbers import parse_weights
from .options import ReadOptions
from .streams import text_blocks

MIN_MATRIX_SIDE = 5  # a narrower square of numbers is more likely a few edges


def read_edge_list(stream: IO[bytes], options: ReadOptions) -> Entries:
    blocks = text_blocks(stream, options.encoding)
    head = next(blocks, b"")
    if re.match(rb"% *bip\b", head) and options.skip_rows == 0:
        raise ValueError(
            "this KONECT graph is bipartite, and numbers each side from 1, so the two sides would be merged. "
            "Give them different ids, or pass skip_rows=1 to read it as it is"
        )
    asked = {
        column.casefold() for column in (options.source, options.target, options.weight) if isinstance(column, str)
    }
    asked = {name for name in asked if not name.isdecimal()}

    def is_header(names: Sequence[str]) -> bool:
        return names_both_ends(names) or (bool(asked) and asked <= {name.casefold() for name in names})

    layout = find_layout(head, options, is_header)
    if options.source is None and options.target is None:
        _refuse_adjacency_matrix(layout)
    width = layout.width
    while layout.names is None and width > 2 and layout.sample and not any(row[width - 1] for row in layout.sample):
        width -= 1  # each row ends in a separator
    chosen = choose_columns(layout.names, width, layout.is_numeric, options.source, options.target, options.weight)
    table = parse(chain([head], blocks), layout, [at for at in chosen if at is not None], options)
    check_filled(table.columns[0], "source", table)
    check_filled(table.columns[1], "target", table)
    weights = None
    if chosen.weight is not None:
        weights = parse_weights(table.columns.pop(), table, options, layout.separator)
    nodes, sources, targets = number_columns(table.columns[0], table.columns[1], options.n_threads)
    return Entries(
        sources=sources,
        targets=targets,
        weights=weights,
        n_nodes=None if nodes is None else len(nodes),
        nodes=nodes,
        meaning=Meaning.EDGES,
        notes=(*layout.notes, describe_columns(layout.names, width, chosen)),
    )


def _refuse_adjacency_matrix(layout: Layout) -> None:
    names, rows = layout.names, layout.sample
    if names and names_rows(names[0]):
        is_matrix = len(rows) > 1 and [row[0] for row in rows] == names[1 : len(rows) + 1]
        is_matrix = is_matrix and (layout.width > MIN_MATRIX_SIDE or not is_number(names[1]))
    else:
        is_square = layout.width >= MIN_MATRIX_SIDE and (len(rows) == layout.width or layout.width > len(rows) > 100)
        is_matrix = is_square and not (names and names_both_ends(names)) and all(map(is_number, rows[-1]))
    if is_matrix:
        raise ValueError(
            "this looks like an adjacency matrix, not a list of edges. Load it with pandas or NumPy and pass that to "
            "gpuasm.Graph, or if it is an edge list, name its columns with source= and target="
        )
