"""The tables that results show in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

NAME_WIDTH = 28


def format_cell(value: Any) -> str:
    """Floats get no commas: a scale from a sweep may be pasted into a list of values."""
    if isinstance(value, bool):
        return "*" * value
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def short_name(name: Any) -> str:
    """A node or label as one short line that is safe to print."""
    text = str(name) if str(name).isprintable() else repr(str(name))[1:-1]
    return text if len(text) <= NAME_WIDTH else f"{text[: NAME_WIDTH - 3]}..."


def table_markup(headings: Iterable[str], rows: Iterable[Iterable[str]], style: str = "") -> str:
    """A table of cells that are already HTML."""
    attribute = f' style="{style}"' if style else ""

    def row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}{attribute}>{cell}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>"


def html_table(captions: Iterable[str], columns: Mapping[str, list[Any]], n_hidden: int = 0) -> str:
    rows = ([escape(format_cell(cell)) for cell in cells] for cells in zip(*columns.values(), strict=True))
    more = f"<p>and {n_hidden:,} more</p>" if n_hidden > 0 else ""
    paragraphs = "".join(f"<p>{escape(caption)}</p>" for caption in captions)
    return f"{paragraphs}{table_markup(map(escape, columns), rows)}{more}"
