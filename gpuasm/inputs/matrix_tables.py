"""Recognises a table that is an adjacency matrix: a row and a column for each node."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .advice import TWO_SIDES
from .column_names import NODE_WORDS, Role, Trust, find_pairs, plain_name
from .columns import is_pivot, is_table_of_ties
from .first_rows import Kind, Sample
from .forms import Entries
from .ids import as_nodes
from .matrices import from_dense
from .sides import split_matrix

MIN_SIDE = 5  # without names, a smaller square of numbers is more likely a few edges
_TWO_SIDES = "a matrix with one side in its rows and the other in its columns"


class Square(NamedTuple):
    """Where a table holds its matrix."""

    columns: list[int]
    row_names: int | None  # a position


def find_square(sample: Sample, row_names: Sequence[str] | None = None, is_declared: bool = False) -> Square | None:
    """`row_names` are those of a pandas index. A sample that is not whole may turn out to be no square after all."""
    pairs = [pair for pair in find_pairs(sample.names or ()) if pair.trust is Trust.USUAL]
    if sample.width < 2 or (not is_declared and row_names is None and any(0 in pair[:2] for pair in pairs)):
        return None
    own = sample.data_columns()
    aside = [at for at in range(sample.width) if at not in own]
    shapes = [Square(own, aside[-1] if aside else None)] + [Square(own[1:], at) for at in own[:1]]
    if sample.names and 2 < len(own) > sample.n_rows:  # with named rows, other columns may stand at either side
        extra = {at for at in (*own[:MIN_SIDE], *own[-MIN_SIDE:]) if _describes_rows(sample, at)}
        for names in (*aside[-1:], own[0], own[-1]):
            shapes.append(Square([at for at in own if at != names and at not in extra], names))
    for square in shapes:
        side = len(square.columns)
        if side < 2 or side < sample.n_rows or (side > sample.n_rows and sample.is_whole):
            continue
        if any(sample[at].distinct and not sample[at].has_numbers for at in square.columns[: 2 * MIN_SIDE]):
            continue
        rows = row_names if square.row_names is None else sample[square.row_names].fields
        columns = [sample.name(at) for at in square.columns] if sample.names else None
        if rows is not None and len(set(rows)) < len(rows):
            continue
        is_named = rows is not None and columns is not None and not (_are_positions(rows) or _are_positions(columns))
        if is_named and _order(rows or (), columns or ()) is None:
            continue  # two kinds of thing
        if is_declared or is_named or _is_small_matrix(sample, square.columns):
            return square
        has_edge_names = pairs or "weight" in map(plain_name, columns or ())
        # A first column of numbers with a name of its own is more likely the ids of edges than of nodes.
        is_plain = square is shapes[0] or (square is shapes[1] and _is_row_names(sample, own[0]))
        if side >= MIN_SIDE and not has_edge_names and is_plain:
            return square
    return None


def find_matrix(sample: Sample, index: Sequence[str] | None, is_declared: bool, bipartite: bool) -> Square | None:
    """`find_square`, or for a bipartite graph a matrix of any shape."""
    if not bipartite:
        return find_square(sample, index, is_declared)
    if not (is_declared or is_table_of_ties(sample, index is not None)):
        return None
    own = sample.data_columns()
    aside = [at for at in range(sample.width) if at not in own]
    has_names = own and not aside and not index and (_holds_ids(sample, own[0]) or is_pivot(sample, own))
    return Square(own[1:], own[0]) if has_names else Square(own, aside[-1] if aside else None)


def _holds_ids(sample: Sample, at: int) -> bool:
    values = sample[at]
    if values.kind is Kind.TEXT or sample.role(at) is Role.ID:
        return True
    if values.kind is not Kind.WHOLE or not values.is_unique or sample.role(at) is Role.UNNAMED:
        return False
    return values.is_rising or plain_name(sample.name(at)) in NODE_WORDS


def names_total(name: object) -> bool:
    return plain_name(name) in ("all", "total", "grandtotal", "sum")


def _margins(cells: np.ndarray, rows: list[str] | None, columns: list[str] | None) -> tuple[bool, bool]:
    """Whether the last row, and the last column, sum up the others. A pivot table's pair of "All" may be means."""
    if rows and columns and rows[-1] == columns[-1] == "All":
        filled = np.nan_to_num(cells) != 0
        if all(np.array_equal(lines[:-1].any(axis=0), lines[-1]) for lines in (filled, filled.T)):
            return True, True
    row, column = (
        bool(names and names_total(names[-1]) and np.allclose(np.nansum(lines[:-1], axis=0), lines[-1]))
        for names, lines in ((rows, cells), (columns, cells.T))
    )
    return row, column


def _describes_rows(sample: Sample, at: int) -> bool:
    """Notes, classes or totals. Other numbers might be a node whose row is missing."""
    is_total = plain_name(sample.name(at)) in ("total", "sum", "degree")
    return is_total or (sample[at].kind is Kind.TEXT and not sample[at].has_numbers)


def _is_row_names(sample: Sample, at: int) -> bool:
    return sample[at].kind is Kind.TEXT or _are_positions(sample[at].fields)


def _is_small_matrix(sample: Sample, columns: list[int]) -> bool:
    """Edges would hardly be symmetric, with one value all along the diagonal."""
    if not 2 < len(columns) < MIN_SIDE or not sample.is_whole:
        return False
    cells = [sample[at].fields for at in columns]
    diagonal = {column[at] for at, column in enumerate(cells)}
    return len(diagonal) == 1 and list(map(tuple, cells)) == list(zip(*cells, strict=True))


def _are_positions(names: Sequence[str]) -> bool:
    """Whether names are only positions, as 0, 1, 2 or V1, V2, V3 are."""
    numbers = [re.sub(r"(?i)^(v|x|c|f|_c|col|column_?|var)(?=\d)", "", name) for name in names]
    return any(numbers == list(map(str, range(first, first + len(names)))) for first in (0, 1))


def _order(rows: Sequence[str], columns: Sequence[str]) -> list[int] | None:
    """Where each row's node is among the columns. R rewrites 1-a as X1.a when it names a column."""
    for spell in (str, lambda name: plain_name(name.removeprefix("X"))):
        places = {spell(name): at for at, name in enumerate(columns)}
        order = [places.get(spell(name), -1) for name in rows]
        if -1 not in order and len(set(order)) == len(order):
            return order
    return None


def square_entries(
    sample: Sample, square: Square, cells: np.ndarray, rows: np.ndarray | None, bipartite: bool = False
) -> Entries:
    """The graph of all the cells, with the nodes of all the `rows`, if they have names."""
    columns = [sample.name(at) for at in square.columns] if sample.names else None
    names = None if rows is None else list(map(str, rows.tolist()))
    last_row, last_column = _margins(cells, names, columns)
    if rows is not None and names and last_row and (bipartite or last_column):
        cells, rows, names = cells[:-1], rows[:-1], names[:-1]
    if columns and last_column and (bipartite or last_row):
        cells, columns = cells[:, :-1], columns[:-1]
    if cells.shape[0] != cells.shape[1] and not bipartite:
        raise sample.refusal(
            f"an adjacency matrix must be square, not {cells.shape[0]:,} by {cells.shape[1]:,}. "
            "For samples by features, use gpuasm.sklearn.GraphClustering",
            TWO_SIDES,
        )
    if names is not None and len(set(names)) < len(names):
        raise sample.refusal("two rows of this matrix have the same name")
    if bipartite:
        if columns is not None and len(set(columns)) < len(columns):
            raise sample.refusal("two columns of this matrix have the same name")
        sides = [
            as_nodes(each) if each else np.arange(count)
            for each, count in zip((names, columns), cells.shape, strict=True)
        ]
        at = np.nan_to_num(cells).nonzero()  # an empty cell is no edge
        return split_matrix(Entries(sources=at[0], targets=at[1], weights=cells[at], notes=(_TWO_SIDES,)), *sides)
    if names is not None and columns is not None and (order := _order(names, columns)) is not None:
        cells = cells if order == sorted(order) else cells[:, order]
    elif columns is not None and not _are_positions(columns):
        if len(set(columns)) < len(columns) or (names is not None and not _are_positions(names)):
            raise sample.refusal("the rows and the columns of this matrix do not name the same nodes")
        rows = np.array(columns, object)
    if rows is not None and rows.dtype == object and (ids := as_nodes(list(map(str, rows)))).dtype != object:
        rows = ids
    return matrix_entries(cells, rows)


def matrix_entries(cells: np.ndarray, nodes: np.ndarray | None) -> Entries:
    if cells.dtype.kind == "f" and np.isnan(cells.diagonal()).any():  # a node's tie to itself is often left out
        cells = np.where(np.eye(len(cells), dtype=bool) & np.isnan(cells), 0, cells)
    return replace(from_dense(cells), nodes=nodes, notes=("an adjacency matrix",))
