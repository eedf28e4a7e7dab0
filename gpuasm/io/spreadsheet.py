"""Excel workbooks. A sheet is read as the text table that it shows, so the same rules hold for both."""

import csv
import io
import warnings
from dataclasses import replace
from typing import IO, Any

from ..inputs.advice import Fix, InputError
from ..inputs.column_names import names_both_ends, plain_name
from ..inputs.forms import Entries
from ..inputs.reading import Reading
from ..optional import require
from .csv_dialect import TITLE_LINES
from .edge_list import read_table
from .streams import damage_to

Rows = list[list[str]]


def read_xlsx(stream: IO[bytes], options: Reading) -> Entries:
    openpyxl = require("openpyxl", ".xlsx")
    with damage_to("an Excel workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(style|extension|formatting|Print area)", module="openpyxl")  # no values
        book = openpyxl.load_workbook(stream, read_only=True)
        tops = {sheet.title: top for sheet in book.worksheets if any(map(any, top := _rows(sheet, TITLE_LINES)))}
        title = _choose_sheet(tops, options.key)
        rows = _rows(book[title], None)
        if any(cell.startswith("=") for row in rows for cell in row):
            rows = _computed(rows, openpyxl.load_workbook(stream, read_only=True, data_only=True)[title])
    filled = [at for row in rows for at, cell in enumerate(row) if cell]
    first, end = min(filled), max(filled) + 1
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(row[first:end] + [""] * (end - max(len(row), first)) for row in rows)
    edges = read_table(io.BytesIO(text.getvalue().encode()), replace(options, separator="\t"))
    return replace(edges, notes=(f"Excel, sheet {title!r}", *edges.notes[1:]))


def _rows(sheet: Any, count: int | None) -> Rows:
    sheet.reset_dimensions()  # some programs record a wrong size, and rows beyond it would be dropped
    return [list(map(_shown, row)) for row in sheet.iter_rows(max_row=count, values_only=True)]


def _shown(value: Any) -> str:
    is_formula = type(value).__name__.endswith("Formula")  # of an array or a data table
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return "" if value is None else "=" if is_formula else str(int(value) if is_whole else value)


def _computed(formulas: Rows, sheet: Any) -> Rows:
    """The values that were saved with the formulas. A file that a script wrote has none."""
    rows = _rows(sheet, None)
    for written, cells in zip(formulas, sheet.iter_rows(), strict=True):
        for text, cell in zip(written, cells, strict=True):
            if text.startswith("=") and cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"the formula in {cell.coordinate} has no saved value; open and save the workbook in Excel"
                )
    return rows


def _choose_sheet(tops: dict[str, Rows], key: str | None) -> str:
    """The only sheet with a table, else the only one that its title or header shows to hold edges."""
    fixes = [Fix(f"For the sheet {title!r}", {"key": title}) for title in tops]
    if key is not None:
        if key not in tops:
            raise InputError("is no sheet with content", *fixes, about={"key": key})
        return key
    if not tops:
        raise InputError("the workbook is empty")
    tables = {title: top for title, top in tops.items() if any(sum(map(bool, row)) > 1 for row in top)}
    likely = [
        title
        for title, top in tables.items()
        if len(tables) == 1 or plain_name(title) in ("edges", "links", "edgelist") or any(map(names_both_ends, top))
    ]
    if len(likely) != 1:
        raise InputError("cannot tell which sheet holds the graph", *fixes)
    return likely[0]
