"""Parses a text table whose layout is known. Arrow does the parsing, a block at a time, and reads all as text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ..backends.cores import in_threads
from ..inputs.advice import Fix, InputError
from ..inputs.forms import plural
from ..inputs.ids import first_true, from_numpy, plain_integers
from ..inputs.reading import Reading
from ..optional import arrow_csv, pa, pc
from .csv_dialect import ATTRIBUTES, WHITESPACE, Layout, split
from .csv_header import is_number

_NEWLINE = ord("\n")
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
_LONE = re.compile(r'[^\s,;|"]+|"[^"\n]+"')
_WEIGHT = re.compile(rb"'weight': (?:np\.\w+\()?([^,})]+)")  # among an edge's `ATTRIBUTES`

Lines = Sequence[int] | np.ndarray  # the line on which each row starts


class TextTable(NamedTuple):
    """Some columns of a file. A column of plain integers holds integers, and any other holds text."""

    columns: dict[int, Any]
    lines: list[Lines]  # for each piece of the file
    lone: dict[str, int]  # the ids that stand alone on a line, and the lines' numbers

    @property
    def n_rows(self) -> int:
        return sum(map(len, self.lines))

    def locate(self, row: int) -> str:
        return f"line {next(islice(chain.from_iterable(self.lines), row, None))}"

    def filled(self, at: int, what: str, *fixes: Fix) -> Any:
        """A column that must have `what` in every row."""
        if (column := self.columns[at]).null_count:
            raise InputError(f"{self.locate(first_true(pc.is_null(column)) or 0)} has no {what}", *fixes)
        return column


def parse(
    blocks: Iterable[bytes], layout: Layout, wanted: Sequence[int], options: Reading, cells: Sequence[int] = ()
) -> TextTable:
    """Read the `wanted` columns from `layout.first_line` on. Those of `cells` come as one, row after row."""
    parser = _Parser(layout, wanted, cells, check_comments=options.comment is None)
    parsed = in_threads(lambda piece: parser.parse(*piece), _pieces(blocks, layout.first_line), options.threads)
    pieces, columns = list(filter(None, parsed)), {}
    for at, key in enumerate([*wanted, *cells[:1]]):
        types = {arrays[at].type for arrays, _ in pieces}
        common = pa.string() if pa.string() in types else pa.int32() if types == {pa.int32()} else pa.int64()
        columns[key] = pa.chunked_array([arrays[at].cast(common) for arrays, _ in pieces], common)
    return TextTable(columns, [lines for _, lines in pieces], parser.lone)


def _pieces(blocks: Iterable[bytes], first_line: int) -> Iterator[tuple[bytes, int]]:
    """The blocks from `first_line` on, each with the number of its own first line."""
    number = 1
    for block in blocks:
        n_skipped, n_lines = max(first_line - number, 0), np.count_nonzero(np.frombuffer(block, np.uint8) == _NEWLINE)
        if n_skipped < n_lines:
            yield block.split(b"\n", n_skipped)[-1], number + n_skipped
        number += int(n_lines)


class _Parser:
    """Every clean-up keeps the line feeds, so that an error can name its line."""

    def __init__(self, layout: Layout, wanted: Sequence[int], cells: Sequence[int], check_comments: bool) -> None:
        self.layout, self.wanted, self.n_cells = layout, [str(at) for at in (*wanted, *cells)], len(cells)
        self.separator = layout.separator.encode()
        self.check_comments, self.lone = check_comments, dict[str, int]()
        blanks = b"[ \t]" if layout.separator != "\t" else b" "
        cut = blanks if layout.separator == WHITESPACE else re.escape(self.separator)
        # Each pattern's first group is a quoted value, which is put back as it was.
        quoted = rb'((?:^|(?<=%b)|(?<= ))"(?:[^"]|"")*+")|' % cut
        marker = b"[%b]" % re.escape(layout.comment.encode())
        comment = rb"^[ \t]*%b%b.*" % (marker, rb"(?![^\s#%])" if layout.marked_ids else b"")
        if layout.separator == WHITESPACE and "#" in layout.comment:
            comment += rb"|[ \t]#(?!\S).*"
        self.comments = re.compile(quoted + comment, re.MULTILINE) if layout.comment else None
        if layout.separator == WHITESPACE:
            padding = rb"^[ \t]++|[ \t]++$|(?<=[ \t])[ \t]++"
        else:
            padding = rb"^(?:%b|%b|\"\"(?!\"))++$|(?:^|(?<=%b))%b++|(?<!%b)%b++(?=%b|$)"
            padding %= (cut, blanks, cut, blanks, blanks, blanks, cut)
        self.padding = re.compile(padding + b"|" + quoted[:-1], re.MULTILINE)
        self.header = None  # files joined with cat repeat theirs
        if layout.names and not any(map(is_number, layout.names)):
            row = re.escape(self.separator).join(b'"?%b"?' % re.escape(name.encode()) for name in layout.names)
            self.header = re.compile(rb"^(?:\xef\xbb\xbf)?%b$" % row, re.MULTILINE)

    @cached_property
    def numeric(self) -> list[int]:
        columns = zip(*self.layout.sample, strict=True)
        return [at for at, column in enumerate(columns) if all(map(is_number, column))]

    def parse(self, block: bytes, first_line: int) -> tuple[list[Any], Lines] | None:

        block = self._tidy(block, first_line)
        lines = _row_lines(block, first_line, self.separator)
        if len(lines) == 0:
            return None
        names, separator, is_quoted = list(map(str, range(self.layout.width))), self.layout.separator, b'"' in block
        reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
        parsing = arrow_csv.ParseOptions(
            delimiter=separator, quote_char=is_quoted and '"', newlines_in_values=is_quoted
        )
        as_text = arrow_csv.ConvertOptions(check_utf8=False, null_values=[""], strings_can_be_null=True)
        as_text.include_columns, as_text.column_types = self.wanted, dict.fromkeys(self.wanted, pa.string())
        odd: list[Any] = []  # the rows of another width

        def on_odd(row: Any) -> str:
            odd.append(row)
            return "skip" if self.layout.may_have_lone and _LONE.fullmatch(row.text) else "error"

        parsing.invalid_row_handler = on_odd
        try:
            table = arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, as_text)
        except pa.ArrowInvalid as error:
            if not odd or odd[-1].number > len(lines):
                raise ValueError(f"cannot parse the table from line {first_line} on: {error}") from None
            raise self._misfit(odd[-1], lines, first_line) from None
        self.lone.update({row.text.strip('"'): int(lines[row.number - 1]) for row in odd})
        lines = np.delete(lines, [row.number - 1 for row in odd]) if odd else lines
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        if self.n_cells:
            by_rows = np.arange(self.n_cells * len(table)).reshape(self.n_cells, -1).T.ravel()
            columns[-self.n_cells :] = [pa.concat_arrays(columns[-self.n_cells :]).take(from_numpy(by_rows))]
        return list(map(plain_integers, columns)), lines[: len(table)]

    def _tidy(self, block: bytes, first_line: int) -> bytes:
        layout, word = self.layout, max(self.layout.names or [""], key=len).encode()
        if self.comments and any(marker in block for marker in layout.comment.encode()):
            block = self.comments.sub(lambda match: match[1] or self._drop_comment(match, first_line), block)
        if layout.attributes:
            block = re.sub(ATTRIBUTES.encode(), lambda row: row[1] + [*_WEIGHT.findall(row[2]), b"1"][0], block)
        if layout.separator == WHITESPACE and b'"' not in block:
            block = _single_spaced(block.replace(b"\t", b" "))
        elif _has_padding(block, self.separator):
            block = self.padding.sub(rb"\1", block)
        if layout.separator == WHITESPACE and b"\t" in block:
            block = re.sub(rb'("[^"]*+")|\t', lambda match: match[1] or b" ", block)
        # A search for one byte is many times faster than for several, and a block of numbers has no letters.
        if self.header and all(byte in block for byte in word) and word in block:
            block = self.header.sub(b"", block)
        return block

    def _drop_comment(self, match: re.Match[bytes], first_line: int) -> bytes:
        """Refuse a line such as "#tag,Ann" among text ids: nothing says whether it is a comment or a row."""
        text = match[0].decode().strip()
        if not self.check_comments or not re.match(r".[^\s#%]", text):
            return b""
        if 0 in self.numeric and not _SPREADSHEET_ERROR.match(text):  # among numbers, it is a row commented out
            return b""
        row = split(text, self.layout.separator)
        is_like_rows = len(row) == self.layout.width and all(is_number(row[at]) for at in self.numeric if at)
        if not is_like_rows or [row[0].lstrip("#% "), *row[1:]] == self.layout.names:
            return b""
        number = first_line + match.string.count(b"\n", 0, match.start())
        raise InputError(
            f"line {number} ({text[:40]!r}) could be a comment or a row",
            Fix("To skip such lines", {"comment": text[0]}),
            Fix("To read them", {"comment": ""}),
        )

    def _misfit(self, row: Any, lines: Lines, first_line: int) -> InputError:
        layout, number, found = self.layout, int(lines[row.number - 1]), plural(row.actual_columns, "column")
        is_first = row.number == 1 and first_line == layout.first_line and not layout.names and layout.n_ragged == 1
        return InputError(
            f"line {number} ({row.text[:60]!r}) has {found} where other lines have {layout.width}",
            *[Fix("If it is a title or holds counts", {"skip_rows": number})] if is_first else [],
        )


def _has_padding(block: bytes, separator: bytes) -> bool:
    """A quick test for blanks beside a separator or a line's end, and for rows of empty fields."""
    text = np.frombuffer(block, np.uint8)
    gaps = (text <= ord(" ")) | (text == separator[0])
    return bool(gaps[0] or (gaps[1:] & gaps[:-1]).any()) or (b'"' in block and b'""' + separator + b'""' in block)


def _single_spaced(block: bytes) -> bytes:
    if not _has_padding(block, b" "):
        return block
    text = np.frombuffer(b"\n" + block, np.uint8)
    text = text[1:][(text[1:] != ord(" ")) | ((text[:-1] != ord(" ")) & (text[:-1] != _NEWLINE))]
    return text.tobytes().replace(b" \n", b"\n")


def _row_lines(block: bytes, first_line: int, separator: bytes) -> Lines:
    """The lines that are not empty and continue no quoted value. Refuses a quote that swallows rows."""
    text = np.frombuffer(block, np.uint8)
    is_end = text == _NEWLINE
    lines: Lines = range(first_line, first_line + int(np.count_nonzero(is_end)))
    if is_end[0] or (is_end[1:] & is_end[:-1]).any():
        lines = first_line + np.flatnonzero(np.diff(np.flatnonzero(is_end), prepend=-1) > 1)
    if b'"' not in block:
        return lines
    quotes, ends = np.flatnonzero(text == ord('"')), np.flatnonzero(is_end)
    if not (np.searchsorted(quotes, ends) & 1).any():
        return lines
    continued: list[int] = []
    cut = re.escape(separator)
    for value in re.finditer(rb'(?:^|(?<=%b))"(?:[^"]++|"")*+("(?=%b|$))?' % (cut, cut), block, re.MULTILINE):
        if b"\n" in value[0]:
            first, last = (first_line + np.searchsorted(ends, value.span())).tolist()
            if not value[1]:
                raise ValueError(f"line {first} opens a quote that is not closed")
            continued += range(first + 1, last + 1)
    return np.setdiff1d(lines, continued) if continued else lines
