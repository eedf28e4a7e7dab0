"""Recognises a table that is an adjacency matrix, from its names and its first rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .advice import FEATURES_HINT, TWO_SIDES
from .column_names import NODE_WORDS, Role, Trust, find_pairs, name_different_things, plain_name
from .column_values import HEAD_ROWS, Content, Table
from .forms import Entries
from .ids import as_nodes, id_text
from .matrices import from_dense
from .sides import split_matrix

MIN_SIDE = 5  # without names, a smaller square of numbers is more likely a few edges
MARGINS = ("All", "all", "Total", "total", "TOTAL", "Grand Total", "Sum", "sum")
MANY_COLUMNS = 6  # so many numeric ones are more likely measurements than edges


class Square(NamedTuple):
    """Where a table holds its matrix."""

    columns: list[int]
    row_names: int | None  # a position


def find_matrix(table: Table, is_declared: bool = False, bipartite: bool | None = False) -> Square | None:
    """A square one, or for a bipartite graph any. If only the head is known, it may be no square after all."""
    own = table.data_columns(by_head=True)
    aside = [*table.index[-1:]] or [*range(min(own, default=0))][-1:]  # the row names, if they are known as such
    whole, rest = Square(own, aside[0] if aside else None), [Square(own[1:], at) for at in own[:1]]
    if bipartite:
        if not (own and (is_declared or is_table_of_ties(table))):
            return None
        return rest[0] if not aside and _names_rows(table, own) else whole
    pairs = [pair for pair in find_pairs(table.names or ()) if pair.trust is Trust.USUAL]
    if len(own) < 2 or (not is_declared and not table.index and any(0 in pair[:2] for pair in pairs)):
        return None
    n_rows, shapes = len(table.head(0).column), [whole, *rest]
    is_whole = n_rows < HEAD_ROWS and not table.is_partial
    if table.names and 2 < len(own) > n_rows:  # with named rows, notes, classes or totals may stand at either side
        outer = (*own[:MIN_SIDE], *own[-MIN_SIDE:])
        extra = {at for at in outer if plain_name(table.name(at)) in ("total", "sum", "degree") or _is_text(table, at)}
        shapes += [
            Square([at for at in own if at not in (names, *extra)], names) for names in (*aside, own[0], own[-1])
        ]
    for square in shapes:
        side = len(square.columns)
        if side < max(2, n_rows) or (side > n_rows and is_whole):
            continue
        rows = None if square.row_names is None else table.head(square.row_names).fields
        columns = [table.name(at) for at in square.columns] if table.names else None
        if any(_is_text(table, at) for at in square.columns[: 2 * MIN_SIDE]) or (rows and len(set(rows)) < len(rows)):
            continue
        is_named = rows is not None and columns is not None and not (are_positions(rows) or are_positions(columns))
        if is_named and _order(rows or (), columns or ()) is None:
            continue  # two kinds of thing
        cells = np.array([table.head(at).fields for at in square.columns]) if 2 < side < MIN_SIDE else None
        # A few edges would hardly be symmetric, with one value all along the diagonal.
        is_symmetric = cells is not None and np.array_equal(cells, cells.T) and len(set(cells.diagonal())) == 1
        if is_declared or is_named or is_symmetric:
            return square
        # A first column of numbers with a name of its own is more likely the ids of edges than of nodes.
        is_plain = square is whole or (square is rest[0] and (_is_text(table, own[0]) or are_positions(rows or ())))
        if side >= MIN_SIDE and is_plain and not (pairs or "weight" in map(plain_name, columns or ())):
            return square
    return None


def _names_nodes(table: Table) -> bool:
    return any(pair.trust < Trust.OTHER for pair in find_pairs(table.names or ()))


def are_measurements(table: Table, own: list[int]) -> bool:
    """Many numeric columns, or a few of 0 and 1, after at most one of row names. Classes may follow them."""
    if len(own) < 3 or _names_nodes(table):
        return False
    cells = [table.head(at) for at in own[1:MANY_COLUMNS]]
    are_flags = all(len(each.column) > 2 and each.span == (0, 1) and each.content is Content.WHOLE for each in cells)
    return are_flags or (len(own) >= MANY_COLUMNS and all(each.is_numeric for each in cells))


def _is_pivot(table: Table, own: list[int]) -> bool:
    """Whether a word heads the first column, and an id each of the others."""
    return len(own) > 2 and table.name(own[0])[:1].isalpha() and all(table.name(at).isdecimal() for at in own[1:])


def is_table_of_ties(table: Table) -> bool:
    """Whether a table of two kinds of node has one in its rows and the other in its columns, and is no edge list."""
    own = table.data_columns(by_head=True)
    if _names_nodes(table) or any(_is_text(table, at) for at in own[1 : 2 * MIN_SIDE]):
        return False
    if 1 < len(own) < MANY_COLUMNS and name_different_things(*map(table.name, own[:2])):
        return False
    has_gaps = len(own) > 3 and not any(len(each.filled) == len(each.column) for each in map(table.head, own[1:]))
    if _is_pivot(table, own) or (has_gaps and table.head(own[0]).is_unique):  # edges would each have a target
        return True
    if table.head(own[0]).content is Content.TEXT:
        return table.head(own[0]).is_unique and (len(own) > 3 or are_measurements(table, own))
    roles = [table.role(at) for at in own]
    has_ids = Role.ID in roles[:2] or [role is Role.WEIGHT for role in roles] == [False, False, True]
    has_row_names = any(_is_text(table, at) for at in (*table.index, *range(own[0])))
    return not has_ids and (has_row_names or are_measurements(table, own))


def _is_text(table: Table, at: int) -> bool:
    return table.head(at).content is Content.TEXT and not table.head(at).n_numbers


def _names_rows(table: Table, own: list[int]) -> bool:
    first, role = table.head(own[0]), table.role(own[0])
    if first.content is Content.TEXT or role is Role.ID or _is_pivot(table, own):
        return True
    is_rising = len(first.numbers) >= 5 and bool((np.diff(first.numbers) > 0).all())
    return (
        first.content is Content.WHOLE
        and role is not Role.UNNAMED
        and (is_rising or plain_name(table.name(own[0])) in NODE_WORDS)
    )


def _margins(cells: np.ndarray, rows: list[str] | None, columns: list[str] | None) -> list[bool]:
    """Whether the last row, and the last column, sum up the others. A pivot table's pair of "All" may be means."""
    if rows and columns and rows[-1] == columns[-1] == "All":
        filled = np.nan_to_num(cells) != 0
        if all(np.array_equal(lines[:-1].any(axis=0), lines[-1]) for lines in (filled, filled.T)):
            return [True, True]
    return [
        bool(names and names[-1] in MARGINS and np.allclose(np.nansum(lines[:-1], axis=0), lines[-1]))
        for names, lines in ((rows, cells), (columns, cells.T))
    ]


def are_positions(names: Sequence[str]) -> bool:
    """Whether names are only positions, as 0, 1, 2 or V1, V2, V3 are."""
    numbers = [re.sub(r"(?i)^(v|x|c|f|_c|col|column_?|var)(?=\d)", "", name) for name in names]
    return any(numbers == list(map(str, range(first, first + len(names)))) for first in (0, 1))


def _order(rows: Sequence[str], columns: Sequence[str]) -> list[int] | None:
    """Where each row's node is among the columns. R rewrites 1-a as X1.a when it names a column."""
    for spell in (str, lambda name: plain_name(id_text(name).removeprefix("X"))):
        places = {spell(name): at for at, name in enumerate(columns)}
        order = [places.get(spell(name), -1) for name in rows]
        if -1 not in order and len(set(order)) == len(order):
            return order
    return None


def matrix_entries(
    table: Table, square: Square, cells: np.ndarray, rows: np.ndarray | None, bipartite: bool | None
) -> Entries:
    """The graph of all the cells, with the nodes of all the `rows`, if they have names."""
    columns = [table.name(at) for at in square.columns] if table.names else None
    names = None if rows is None else list(map(str, rows.tolist()))
    last_row, last_column = _margins(cells, names, columns)
    if rows is not None and names and last_row and (bipartite or last_column):
        cells, rows, names = cells[:-1], rows[:-1], names[:-1]
    if columns and last_column and (bipartite or last_row):
        cells, columns = cells[:, :-1], columns[:-1]
    if cells.shape[0] != cells.shape[1] and not bipartite:
        cause = f"an adjacency matrix must be square, not {cells.shape[0]:,} by {cells.shape[1]:,}"
        raise table.refusal(f"{cause}. {FEATURES_HINT}", TWO_SIDES)
    for lines, each in (("rows", names), ("columns", columns)):
        if each and len(set(each)) < len(each):
            raise table.refusal(f"two {lines} of this matrix have the same name")
    if bipartite:
        sides = [
            as_nodes(each) if each else np.arange(n) for each, n in zip((names, columns), cells.shape, strict=True)
        ]
        at, note = np.nan_to_num(cells).nonzero(), "a matrix with one side in its rows and the other in its columns"
        return split_matrix(Entries(sources=at[0], targets=at[1], weights=cells[at], notes=(note,)), *sides)
    if names is not None and columns is not None and (order := _order(names, columns)) is not None:
        cells = cells if order == sorted(order) else cells[:, order]
    elif columns is not None and not are_positions(columns):
        if names is not None and not are_positions(names):
            raise table.refusal("the rows and the columns of this matrix do not name the same nodes")
        rows = np.array(columns, object)
    if rows is not None and rows.dtype == object and (ids := as_nodes(list(map(str, rows)))).dtype != object:
        rows = ids
    return square_entries(cells, rows)


def square_entries(cells: np.ndarray, nodes: np.ndarray | None) -> Entries:
    if cells.dtype.kind == "f" and np.isnan(cells.diagonal()).any():  # a node's tie to itself is often left out
        cells = np.where(np.eye(len(cells), dtype=bool) & np.isnan(cells), 0, cells)
    return replace(from_dense(cells), nodes=nodes, notes=("an adjacency matrix",))
