"""Tables in text: CSV, TSV or spaces, as SNAP, KONECT, Gephi, R and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from ..inputs.advice import TWO_SIDES, UNWEIGHTED, Fix, InputError
from ..inputs.column_names import names_both_ends
from ..inputs.column_values import GAPS, Content, Table
from ..inputs.columns import Columns, choose_columns, end_options
from ..inputs.forms import Entries, plural
from ..inputs.ids import are_plain_text, as_nodes, as_objects, from_numpy, id_text, is_text, to_numpy
from ..inputs.matching import MISSING, positions_in
from ..inputs.matrix_tables import Square, find_matrix, matrix_entries
from ..inputs.reading import Reading
from ..inputs.tables import from_chosen
from ..inputs.text_ids import number_names
from ..optional import pc
from .csv_dialect import SNIFFED_LINES, TITLE_LINES, WHITESPACE, Layout, find_layout
from .csv_header import is_number
from .csv_parser import TextTable, parse
from .numbers import parse_weights
from .streams import text_blocks

HEAD_BLOCKS = 4  # enough for the first rows of a wide matrix
_KONECT = re.compile(rb"% *(sym|asym|bip)[ \t]+\w*(weighted|positive|signed|dynamic)\b")
_KONECT_COLUMNS = ("source", "target", "weight", "time")
_NO_WEIGHT = re.compile(rb"(?m)^[ \t]*\d+[ \t]+\d+(?=[ \t]*$)")
_ROUNDED = re.compile(r"(?m)^\d(\.\d{1,5})?E\+\d\d$")  # a spreadsheet writes 123456789012 as 1.23457E+11
_NOT_WHOLE = re.compile(r"(?m)^(?!\d+(?:\.0)?$).+")
_ADJACENCY = Fix("If each line is a node and its neighbours", {"format": "adjlist"})
_LINKS = Fix("If a weight of 1 is left out, as in Infomap's link lists", {"format": "links"})
_NO_HEADER = Fix("If it is an edge", {"header": False})


def read_table(stream: IO[bytes], options: Reading) -> Entries:
    """Edges, or an adjacency matrix."""
    blocks = text_blocks(stream, options.encoding)
    if options.format == "links":  # Infomap leaves out a weight of 1
        blocks = (_NO_WEIGHT.sub(rb"\g<0> 1", block) for block in blocks)
    start = list(islice(blocks, HEAD_BLOCKS + 1)) or [b""]
    asked = {name.casefold() for name in options.column_names}

    def is_header(names: Sequence[str]) -> bool:
        return (bool(asked) and asked <= {name.casefold() for name in names}) or names_both_ends(names)

    layout = find_layout(b"".join(start[:HEAD_BLOCKS]), options, is_header)
    names, width, rows = layout.names, layout.width, layout.sample
    layout = replace(layout, may_have_lone=width > 1 and (names is None or layout.separator == WHITESPACE))
    konect = None if options.skip_rows else _KONECT.match(start[0])
    if konect and names is None and width <= len(_KONECT_COLUMNS):
        names = list(_KONECT_COLUMNS[:width])
    parsed: list[TextTable] = []

    def text_of(wanted: Sequence[int]) -> TextTable:
        """Where the names do not settle the columns, all of them are read, once."""
        parsed[:] = parsed or [parse(chain(start, blocks), layout, wanted, options)]
        return parsed[0]

    def fetch(at: int, count: int | None) -> Any:
        return from_numpy(as_objects([row[at] for row in rows])) if count else text_of(range(width)).columns[at]

    table = Table(names, width, fetch, (), len(start) > HEAD_BLOCKS or len(rows) >= SNIFFED_LINES - TITLE_LINES)
    may_be_matrix = options.format != "edges" and not options.chooses_columns
    if may_be_matrix and (square := find_matrix(table, options.format == "matrix", options.bipartite)):
        return _read_matrix(chain(start, blocks), layout, table, square, options)
    if options.format == "matrix":
        fixes = [TWO_SIDES] if all(table.head(at).is_numeric for at in range(1, width)) else []
        raise table.refusal("this is no square matrix of numbers with the same nodes in its rows and columns", *fixes)
    try:
        if layout.n_ragged:  # the parser names the first, which says more than a doubt about the columns would
            parse(start, layout, [0], options)
        declared = konect[1] if konect else b""
        try:
            chosen = choose_columns(table, options, bool(options.bipartite) or declared == b"bip")
        except InputError:  # advice to name the columns would hide this cause
            _check_bare_ids(layout, table, table.data_columns(by_head=True)[:2], options)
            raise
        edges = _read_edges(text_of(list(dict.fromkeys(chosen.positions))), chosen, layout, table, options)
        return replace(edges, has_arcs=declared == b"asym", two_sides=declared == b"bip")
    except InputError as error:
        error.fixes += _other_layouts(layout, table, options)
        raise


def _other_layouts(layout: Layout, table: Table, options: Reading) -> tuple[Fix, ...]:
    """What else a file that is refused as an edge list may be."""
    first, contents = table.head(0), [table.head(at).content for at in range(min(table.width, 100))]
    for separator in ":~/^" if table.width == 1 and first.fields and not options.separator else "":
        counts = {field.count(separator) for field in first.fields}
        if len(counts) == 1 and 0 not in counts and separator * 2 not in first.fields[0]:
            return (Fix(f"If {separator!r} stands between the columns", {"separator": separator}),)
    if options.bipartite and table.width > 3 and Content.TEXT not in contents[1:] and first.is_unique:
        return (Fix("If each further column is a node of the other side", {"format": "matrix"}),)
    widths, heads = {len(row) for row in layout.rows[1:]}, {row[0] for row in layout.rows}
    is_alike = len(set(contents)) == 1 and first.content is not Content.FRACTION and table.width > 2 + first.is_numeric
    are_lists = not layout.names and (layout.n_ragged > 1 or is_alike) and len(heads) == len(layout.rows)
    are_links = widths - {1} == {2, 3} and layout.separator in " \t" and all(map(str.isdecimal, heads))
    return (_ADJACENCY,) * are_lists + (_LINKS,) * are_links


def _read_edges(text: TextTable, chosen: Columns, layout: Layout, table: Table, options: Reading) -> Entries:
    if (at := chosen.weight) is not None:
        text.columns[at] = parse_weights(text.filled(at, "weight", UNWEIGHTED), text.locate, options, layout.separator)
    edges = from_chosen(chosen, text.columns.__getitem__, text.locate, options.threads)
    notes, nodes = [*layout.notes, *edges.notes], edges.nodes
    if nodes is not None and nodes.dtype == object and len(chosen.sources) == 1:
        _check_spoilt_ids(nodes, edges, text)
        _check_bare_ids(layout, table, [*chosen.sources, *chosen.targets], options)
        if merged := _respelled(nodes):
            ids, sources, targets = merged[0], merged[1][edges.sources], merged[1][edges.targets]
            edges = replace(edges, nodes=ids, n_nodes=len(ids), sources=sources, targets=targets)
            if n_merged := len(nodes) - len(ids):
                notes.append(f"merged {plural(n_merged, 'id')} with another that looks the same")
    if table.names is None and options.header is None and text.n_rows > 1:
        _check_first_row(layout, table, text, edges)
    if edges.layer_names and (merged := _respelled(as_objects(list(map(str, edges.layer_names))))):
        edges = replace(edges, layers=merged[1][edges.layers], layer_names=tuple(merged[0].tolist()))
    return replace(edges, notes=tuple(notes), lone=_lone_nodes(text, edges, options) if text.lone else None)


def _respelled(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A text file's ids as `id_text` parses them, and each one's new position, if that merges any or gives integers."""
    if nodes.dtype != object or not len(nodes) or isinstance(nodes[0], tuple) or are_plain_text(nodes):
        return None
    merged, (positions,) = number_names([from_numpy(as_objects(list(map(id_text, nodes))))], 1)
    return (merged, positions) if len(merged) < len(nodes) or merged.dtype != object else None


def _check_spoilt_ids(nodes: np.ndarray, edges: Entries, text: TextTable) -> None:
    """Either kind would join many nodes into one."""
    ids, cause = "\n".join(nodes), "which a spreadsheet has rounded. Save the ids as text"
    found: Any = _ROUNDED.search(ids)
    if not found and len(_NOT_WHOLE.findall(ids[:9999])) <= 1:
        others, cause = _NOT_WHOLE.findall(ids), "which among numbers is a missing value. Remove such rows"
        found = others if len(others) == 1 and len(nodes) > 5 and others[0] in GAPS else None
    if found:
        line = text.locate(int((nodes == found[0])[np.array([edges.sources, edges.targets])].any(0).argmax()))
        raise ValueError(f"{line} has the id {found[0]}, {cause}")


def _lone_nodes(text: TextTable, edges: Entries, options: Reading) -> np.ndarray:
    """A line of one value may also be a count, a footer or a damaged row, unless it is like the ids and has no edge."""
    ids, lines = as_nodes(list(text.lone)), list(text.lone.values())
    if len(lines) == 1 and options.header is None and text.n_rows and lines[0] < int(text.locate(0).split()[1]):
        fixes = Fix("If it is a count", {"skip_rows": lines[0]}), Fix("If it is a node", {"header": False})
        raise InputError(f"line {lines[0]} ({str(ids[0])!r}) has 1 column where other lines have more", *fixes)
    linked = np.union1d(edges.sources, edges.targets) if edges.nodes is None else edges.nodes
    for name, line, at in zip(text.lone, lines, positions_in(linked, ids), strict=True):
        if at != MISSING or (linked.dtype != object and not name.isdecimal()):
            raise InputError(f"line {line} ({name[:60]!r}) has 1 column where other lines have more")
    return ids


def _check_bare_ids(layout: Layout, table: Table, ends: Sequence[int], options: Reading) -> None:
    """Refuse ends that meet only once their punctuation is gone, as in "(1, 2)", "1: 2" or a list of neighbours."""
    if len(set(ends)) < 2 or None not in (options.source, options.target):
        return
    sources, targets = ({row[at] for row in layout.sample} for at in ends)
    listed = re.split(r"[,;|\n]|(?<=\d) (?=\d)", "\n".join(targets))
    bare_sources, bare_targets = ({name.strip(" ,:;'()[]{}") for name in names} for names in (sources, listed))
    if len(bare_sources & bare_targets - {""}) > 1 + 2 * len(sources & targets):
        chosen = end_options(table, ([ends[0]], [ends[1]]))
        cause = "the ends hold brackets, marks or lists of nodes. Save each edge as a row of two bare ids"
        raise table.refusal(cause, Fix("If each value is one id as it stands", chosen))


def _check_first_row(layout: Layout, table: Table, text: TextTable, edges: Entries) -> None:
    """Refuse a first row that only the whole file shows to be no edge."""
    first, line, n_others = layout.sample[0], text.locate(0), text.n_rows - 1
    nodes, sources, targets = edges.nodes, edges.sources, edges.targets
    if nodes is None and all(map(str.isdecimal, first)) and len(first) <= 3 and len(set(first[:-1])) == 1:
        n_nodes, n_edges = int(first[0]), int(first[-1])
        if n_others in (n_edges, 2 * n_edges) and n_nodes - max(sources[1:].max(), targets[1:].max()) in (0, 1):
            skip = Fix("To skip it", {"skip_rows": int(line.removeprefix("line "))})
            raise table.refusal(f"{line} may hold the counts of nodes and edges", skip, _NO_HEADER)
    is_numbering = first == ["0", "1", "2"][: len(first)] and layout.separator != " "  # as pandas heads its columns
    may_be_names = not any(map(is_number, first)) and all(first)
    is_header = False
    if is_numbering and nodes is None:
        is_header = _stands_out(first, layout.sample[1:])
    if not is_header and (is_numbering or may_be_names) and n_others >= 5:
        is_header = _is_isolated_alone(sources, targets)
    if is_header:
        raise table.refusal(f"{line} may be a header", Fix("If it names the columns", {"header": True}), _NO_HEADER)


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


def _read_matrix(blocks: Iterable[bytes], layout: Layout, table: Table, square: Square, options: Reading) -> Entries:
    first = layout.sample[0][1:] if options.bipartite and options.header is layout.names is None else []
    if all(map(str.isdecimal, first)) and len(first) == len(set(first)) > 1:  # a pivot table's columns are ids
        header, row = Fix("If it names the columns", {"header": True}), Fix("If it is a node's row", {"header": False})
        raise table.refusal("the first row may be a header", header, row)
    side, named = len(square.columns), [] if square.row_names is None else [square.row_names]
    text = parse(blocks, layout, named, options, cells=square.columns)
    cells = text.columns.pop(square.columns[0])
    rows = to_numpy(text.filled(named[0], "name")).astype(object) if named else None
    if is_text(cells) and len(cells) == side * side and not options.bipartite:
        diagonal = np.eye(side, dtype=bool).ravel()  # a node's tie to itself is often written NA or -
        cells = pc.if_else(pc.and_(diagonal, pc.invert(pc.match_substring_regex(cells, r"\d"))), "0", cells)
    if cells.null_count:  # an empty cell is no edge
        cells = cells.fill_null("0" if is_text(cells) else 0)
    weights = parse_weights(cells, lambda at: text.locate(at // side), options, layout.separator, is_matrix=True)
    entries = matrix_entries(table, square, weights.reshape(-1, side), rows, options.bipartite)
    return replace(entries, notes=(*layout.notes, *entries.notes))
