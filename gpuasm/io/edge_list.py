"""Tables in text: CSV, TSV or spaces, as SNAP, KONECT, Gephi, R and spreadsheets write them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from ..inputs.advice import TWO_SIDES, UNWEIGHTED, Fix, InputError
from ..inputs.column_names import names_both_ends
from ..inputs.columns import choose_columns, option_for
from ..inputs.first_rows import Kind, Sample
from ..inputs.forms import Entries, as_edges, plural
from ..inputs.ids import as_objects, first_true, from_numpy, is_text, pa, pc, to_numpy
from ..inputs.matrix_tables import Square, find_matrix, square_entries
from ..inputs.reading import Reading
from ..inputs.tables import split_ends, with_layers
from ..inputs.text_ids import number_columns, number_names
from .csv_dialect import Layout, find_layout, first_rows
from .csv_header import is_number
from .csv_parser import TextTable, parse
from .numbers import parse_weights
from .streams import text_blocks

_KONECT = re.compile(rb"% *(sym|asym|bip)[ \t]+\w*(weighted|positive|signed|dynamic)\b")
_KONECT_COLUMNS = ("source", "target", "weight", "time")
_ADJACENCY = Fix("If each line is a node and its neighbours", {"format": "adjlist"})
_NO_HEADER = Fix("If it is an edge", {"header": False})


def read_table(stream: IO[bytes], options: Reading) -> Entries:
    """Edges, or an adjacency matrix."""
    blocks = text_blocks(stream, options.encoding)
    start = list(islice(blocks, 2)) or [b""]
    asked = {name.casefold() for name in options.column_names}

    def is_header(names: Sequence[str]) -> bool:
        return (bool(asked) and asked <= {name.casefold() for name in names}) or names_both_ends(names)

    layout = find_layout(start[0], options, is_header)
    names, width, rows = layout.names, layout.width, layout.sample
    while width > 2 and rows and not (names and names[width - 1]) and not any(row[width - 1] for row in rows):
        width -= 1  # each row ends in a separator
    konect = None if options.skip_rows else _KONECT.match(start[0])
    if konect and names is None and width <= len(_KONECT_COLUMNS):
        names = list(_KONECT_COLUMNS)
    more = cache(lambda: first_rows(start[0], layout) if width > 2 else rows)  # two columns leave no choice
    sample = Sample(names and names[:width], width, lambda at: [row[at] for row in more()], is_partial=len(start) > 1)

    is_matrix = options.format == "matrix"
    may_be_matrix = options.format != "edges" and not options.chooses_columns
    if may_be_matrix and (square := find_matrix(sample, None, is_matrix, bool(options.bipartite))):
        return _read_matrix(chain(start, blocks), layout, sample, square, options)
    if is_matrix:
        cause = "this is no square matrix of numbers with the same nodes in its rows and columns"
        raise sample.refusal(cause, *[TWO_SIDES] * all(sample[at].is_numeric for at in range(1, sample.width)))
    try:
        if layout.n_ragged:  # the parser names the first, which says more than a doubt about the columns would
            parse(start[:1], layout, [0], options)
        declared = konect[1] if konect else b""
        edges = _read_edges(chain(start, blocks), layout, sample, options, options.bipartite or declared == b"bip")
        return replace(edges, has_arcs=declared == b"asym", two_sides=declared == b"bip")
    except InputError as error:
        error.fixes += _other_layouts(layout, sample, options)
        raise


def _other_layouts(layout: Layout, sample: Sample, options: Reading) -> tuple[Fix, ...]:
    """What else a file that is refused as an edge list may be."""
    if sample.width == 1 and sample.n_rows and not options.separator:
        for separator in ":~/^":
            counts = {field.count(separator) for field in sample[0].fields}
            if len(counts) == 1 and 0 not in counts and separator * 2 not in sample[0].fields[0]:
                return (Fix(f"If {separator!r} stands between the columns", {"separator": separator}),)
    is_wide = sample.width > 3 and all(sample[at].is_numeric for at in range(1, sample.width))
    if options.bipartite and is_wide and sample[0].is_unique:
        return (Fix("If each further column is a node of the other side", {"format": "matrix"}),)
    is_alike = len({sample[at].kind for at in range(sample.width)}) == 1 and sample[0].kind is not Kind.FRACTION
    if layout.names is None and (layout.n_ragged > 1 or (is_alike and sample.width > 2 + sample[0].is_numeric)):
        return (_ADJACENCY,) if len({row[0] for row in layout.rows}) == len(layout.rows) else ()
    return ()


def _read_edges(blocks: Iterable[bytes], layout: Layout, sample: Sample, options: Reading, two_sides: bool) -> Entries:
    try:
        chosen = choose_columns(sample, options.source, options.target, options.weight, options.layer, two_sides)
    except InputError:  # advice to name the columns would hide this cause
        _check_bare_ids(layout, sample, sample.data_columns()[:2], options)
        raise
    table = parse(blocks, layout, list(dict.fromkeys(chosen.positions)), options)
    if chosen.source == chosen.target:
        table.columns[:1] = split_ends(table.columns[0], table.locate)
    ends, weights = [table.filled(0, "source"), table.filled(1, "target")], None
    if chosen.weight is not None:
        weights = parse_weights(table.filled(-1, "weight", UNWEIGHTED), table.locate, options, layout.separator)
    layers = None if chosen.layer is None else table.filled(2, "layer")
    table.columns.clear()  # the weights' text is large
    for at, position in enumerate(chosen[:2]):
        if is_text(ends[at]) and all(is_number(row[position]) for row in layout.sample):
            ends[at] = _without_exponents(ends[at], table)
    nodes, sources, targets = number_columns(ends[0], ends[1], options.n_threads)
    if nodes is not None:
        _check_bare_ids(layout, sample, chosen[:2], options)
    if sample.names is None and options.header is None and table.n_rows > 1:
        _check_first_row(layout, sample, table, nodes, sources, targets)
    notes = (*layout.notes, chosen.note)
    if nodes is not None and (merged := _merged(nodes)) is not None:
        notes += (f"merged {plural(len(nodes) - len(merged[0]), 'id')} with another that looks the same",)
        nodes, sources, targets = merged[0], merged[1][sources], merged[1][targets]
    edges = as_edges(
        nodes, sources, targets, weights, notes=notes, if_shared=chosen.if_shared, unused_sign=chosen.unused_sign
    )
    if layers is None:
        return edges
    edges = with_layers(edges, layers, table.locate)
    if (merged := _merged(as_objects(list(map(str, edges.layer_names or ()))))) is None:
        return edges
    return replace(edges, layers=merged[1][edges.layers], layer_names=tuple(merged[0].tolist()))


def _without_exponents(ids: Any, table: TextTable) -> Any:
    """R writes the id 100000 as 1e+05. A spreadsheet writes 123456789012 as 1.23457E+11, which loses it."""
    if (at := first_true(pc.match_substring_regex(ids, r"^\d(\.\d{1,5})?E\+\d\d$"))) is not None:
        raise ValueError(
            f"{table.locate(at)} has the id {ids[at]}, which a spreadsheet has rounded. Save the ids as text instead"
        )
    spelled = pc.match_substring_regex(ids, r"^[1-9](\.\d{0,4}[1-9])?e\+(0[5-9]|1[0-4])$")
    if first_true(spelled) is None:
        return ids
    numbers = pc.if_else(spelled, ids, "0").cast(pa.float64()).cast(pa.int64())
    return pc.if_else(spelled, numbers.cast(ids.type), ids)


def _merged(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The nodes and each one's new position, if some differ only by a no-break space or in how an accent is encoded."""
    if nodes.dtype != object or all(map(str.isascii, nodes)):
        return None
    plain = [unicodedata.normalize("NFC", name.strip("\u00a0").replace("\u00a0", " ")) for name in nodes]
    if len(set(plain)) == len(plain):
        return None
    merged, (positions,) = number_names([from_numpy(np.array(plain, object))], 1)
    return merged, positions


def _check_bare_ids(layout: Layout, sample: Sample, ends: Sequence[int], options: Reading) -> None:
    """Refuse ends that meet only once their punctuation is gone, as in "(1, 2)", "1: 2" or a list of neighbours."""
    if len(set(ends)) < 2 or None not in (options.source, options.target):
        return
    sources, targets = ({row[at] for row in layout.sample} for at in ends)
    listed = re.split(r"[,;|\n]|(?<=\d) (?=\d)", "\n".join(targets))
    bare_sources, bare_targets = ({name.strip(" ,:;'()[]{}") for name in names} for names in (sources, listed))
    if len(bare_sources & bare_targets - {""}) > 1 + 2 * len(sources & targets):
        chosen = {"source": option_for(sample, ends[0]), "target": option_for(sample, ends[1])}
        cause = "the ends hold brackets, marks or lists of nodes. Save each edge as a row of two bare ids"
        raise sample.refusal(cause, Fix("If each value is one id as it stands", chosen))


def _check_first_row(
    layout: Layout, sample: Sample, table: TextTable, nodes: np.ndarray | None, sources: np.ndarray, targets: np.ndarray
) -> None:
    """Refuse a first row that only the whole file shows to be no edge."""
    first, line, n_others = layout.sample[0][: sample.width], table.locate(0), table.n_rows - 1
    if nodes is None and all(map(str.isdecimal, first)) and len(first) <= 3 and len(set(first[:-1])) == 1:
        n_nodes, n_edges = int(first[0]), int(first[-1])
        if n_others in (n_edges, 2 * n_edges) and n_nodes - max(sources[1:].max(), targets[1:].max()) in (0, 1):
            skip = Fix("To skip it", {"skip_rows": int(line.removeprefix("line "))})
            raise sample.refusal(f"{line} may hold the counts of nodes and edges", skip, _NO_HEADER)
    is_numbering = first == ["0", "1", "2"][: len(first)] and layout.separator != " "  # as pandas heads its columns
    may_be_names = not any(map(is_number, first)) and all(first)
    is_header = False
    if is_numbering and nodes is None:
        is_header = _stands_out(first, layout.sample[1:])
    if not is_header and (is_numbering or may_be_names) and n_others >= 5:
        is_header = _is_isolated_alone(sources, targets)
    if is_header:
        raise sample.refusal(f"{line} may be a header", Fix("If it names the columns", {"header": True}), _NO_HEADER)


def _stands_out(first: list[str], others: Sequence[list[str]]) -> bool:
    """Whether a first row of 0, 1 or 0, 1, 2 is unlike the edges below, and so may be pandas' header."""
    pairs = [tuple(row[:2]) for row in others]
    if ("0", "1") in pairs and len(set(pairs)) == len(pairs):  # the only repeat
        return True
    if len(first) == 3 and (not any("0" in row for row in others) or not any(row[2].isdecimal() for row in others)):
        return True
    # Edges that start with 0, 1 are sorted or number their nodes as they come, so the next one is near.
    return len(pairs) >= 5 and {"0", "1", "2"}.isdisjoint(pairs[0])


def _is_isolated_alone(sources: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the first edge touches no other, while nine in ten of the others do."""
    if any((column[1:] == end).any() for column in (sources, targets) for end in (sources[0], targets[0])):
        return False
    _, codes, degrees = np.unique(np.concatenate([sources, targets]), return_inverse=True, return_counts=True)
    return 10 * int((degrees[codes].reshape(2, -1) == 1).all(0)[1:].sum()) < len(sources)


def _read_matrix(blocks: Iterable[bytes], layout: Layout, sample: Sample, square: Square, options: Reading) -> Entries:
    first = layout.sample[0][1:] if options.bipartite and options.header is layout.names is None else []
    if all(map(str.isdecimal, first)) and len(first) == len(set(first)) > 1:  # a pivot table's columns are ids
        header, row = Fix("If it names the columns", {"header": True}), Fix("If it is a node's row", {"header": False})
        raise sample.refusal("the first row may be a header", header, row)
    side, named = len(square.columns), [] if square.row_names is None else [square.row_names]
    table = parse(blocks, layout, named, options, cells=square.columns)
    cells, rows = table.columns.pop(), to_numpy(table.filled(0, "name")).astype(object) if named else None
    if (
        is_text(cells) and len(cells) == side * side and not options.bipartite
    ):  # a node's tie to itself is often written NA or -
        diagonal = np.zeros(len(cells), bool)
        diagonal[:: side + 1] = True
        cells = pc.if_else(pc.and_(diagonal, pc.invert(pc.match_substring_regex(cells, r"\d"))), "0", cells)
    if cells.null_count:  # an empty cell is no edge
        cells = cells.fill_null("0" if is_text(cells) else 0)
    weights = parse_weights(cells, lambda at: table.locate(at // side), options, layout.separator, is_matrix=True)
    entries = square_entries(sample, square, weights.reshape(-1, side), rows, bool(options.bipartite))
    return replace(entries, notes=(*layout.notes, *entries.notes))
