"""Works out a text table's separator, header and comments from its first lines.

Parsers that guess these misread files in silence, so the choice is made here and the parser is told.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..inputs.advice import Fix, InputError
from ..inputs.column_names import Role, find_pairs, name_different_things, role_of
from ..inputs.forms import plural
from ..inputs.matrix_tables import are_positions
from ..inputs.reading import Reading
from .csv_header import has_numbers, has_numeric_ids, heads_table, is_number, names_weight, recurs

SNIFFED_LINES = 200
TITLE_LINES = 20  # how far down a header may be
WHITESPACE = " "  # stands for any run of spaces and tabs
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", WHITESPACE: "spaces", "|": "bars"}  # likeliest first

# The dict that NetworkX's write_edgelist ends a line with. Atomic, so that a line is searched only once.
ATTRIBUTES = r"(?m)^(?>(.*?[ \t,;])\{(?=['}]))(.*)\} *$"
_RULE = re.compile(r"[ |:]*+--[-+:|,; \t]*")  # below a header, in Markdown and from SQL's shells

IsHeader = Callable[[Sequence[str]], bool]


class Line(NamedTuple):
    number: int  # from 1
    text: str


@dataclass(frozen=True)
class Layout:
    """What the parser has to be told."""

    separator: str
    width: int
    names: list[str] | None = None
    first_line: int = 1  # of the data
    comment: str = ""  # each of these characters starts a comment
    marked_ids: bool = False  # ids such as #tag occur, so a comment's marker must be followed by a space
    attributes: bool = False  # each line ends in a Python dict
    rows: Sequence[list[str]] = ()  # the first, below any header
    notes: tuple[str, ...] = ()
    may_have_lone: bool = False  # a line may hold just a node that has no edge

    @cached_property
    def sample(self) -> list[list[str]]:
        """Those of the rows that fit the table."""
        return [row for row in self.rows if len(row) == self.width and row != self.names]

    @property
    def n_ragged(self) -> int:
        return sum(len(row) != self.width for row in self.rows)


def split(text: str, separator: str) -> list[str]:
    # Each sampled line is split in several ways, so the patterns run only on lines that could match.
    if "{" in text:
        text = re.sub(ATTRIBUTES, r"\g<1>1", text)
    if separator == WHITESPACE:
        text = re.sub(r'("[^"]*+")|[ \t]#(?!\S).*', r"\1", text) if "#" in text else text
        text = text.replace("\t", " ").strip(" ")
    if '"' not in text:
        return [field.strip(" \t") for field in text.split(separator) if field or separator != WHITESPACE] or [""]
    try:
        fields = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"a line near the top is no row of a table: {error}") from None
    return [field.strip(" \t") for field in fields] or [""]


def find_layout(head: bytes, options: Reading, is_header: IsHeader) -> Layout:
    """`is_header` knows the column names that settle the matter."""
    markers = "#%" if options.comment is None else options.comment
    lines, comments = _sample(head, markers, options.skip_rows)
    if not lines and not comments:
        raise ValueError("the file is empty")
    separators = [options.separator] if options.separator else list(SEPARATORS)
    top = options.skip_rows + 1
    if lines and (declared := re.fullmatch(r"sep=([ -~\t])", lines[0].text)):  # Excel's hint
        separators, lines, top = [options.separator or declared[1]], lines[1:], lines[0].number + 1
    hints = [line for line in comments if not re.match(r"\s*.(\s|[#%]|$)", line.text)]
    marked_ids = options.comment is None and _ids_have_markers(lines + hints, separators)
    if marked_ids:
        lines, comments = sorted(lines + hints), [line for line in comments if line not in hints]

    named = _named_header(lines, separators, is_header) if options.header is not False else None
    separator = named[0] if named else _likeliest_separator(lines, separators)
    rows = [split(line.text, separator) for line in lines]
    start, has_header = (named[1], True) if named else _find_start(rows, options.header)
    are_words = [len(row) == 1 and " " not in row[0] for row in rows]
    start = 0 if not has_header and all(are_words[:start]) and sum(are_words) > 1 else start  # nodes, and no title
    is_ruled = has_header and any(_RULE.fullmatch(line.text) for line in lines[start + 1 : start + 2])
    names, rows = (rows[start], rows[start + 1 + is_ruled :]) if has_header and rows else (None, rows[start:])
    width = _usual_width(rows) if rows else len(names) if names else 2
    body = [row for row in rows if len(row) == width and row != names]
    if names is None and options.header is not False:
        above = [line for line in comments if not lines or line.number < lines[start].number]
        names = _commented_header(above, separator, width, is_header)
    if names is not None and lines:
        names = _fit_names(names, body, width, separator, lines[start:])

    notes = [f"separated by {SEPARATORS.get(separator, repr(separator))}, {'with a' if names else 'no'} header"]
    if start:
        notes.append(f"skipped {plural(start, 'line')} above the table, starting {lines[0].text[:40]!r}")
    if names is options.header is None and body and not (any(map(is_number, body[0])) or recurs(body[0], body)):
        notes.append(f"took the first row, {lines[start].text[:40]!r}, for data and not for a header")
    attributes = bool(lines) and re.search(ATTRIBUTES, lines[-1].text) is not None
    first_line = lines[start + is_ruled].number + has_header if has_header or start else top
    return Layout(separator, width, names, first_line, markers, marked_ids, attributes, rows, tuple(notes))


def _sample(head: bytes, markers: str, skip_rows: int) -> tuple[list[Line], list[Line]]:
    """The first rows and the comments among them. A row with a quoted line break counts as one."""
    lines: list[Line] = []
    comments: list[Line] = []
    rows = re.finditer(rb'[ \t]*[#%][^\n]*\n|(?:[^"\n]++|"[^"]{0,4096}+"|")*+\n', head)
    number = 1
    for match in rows:
        text = match[0][:-1].decode()
        line = Line(number, text.replace("\n", " "))
        number += text.count("\n") + 1
        if line.number <= skip_rows or not text.strip(' \t,;"'):
            continue
        (comments if text.lstrip(" \t")[0] in markers else lines).append(line)
        if len(lines) == SNIFFED_LINES or len(comments) == 50 * SNIFFED_LINES:
            break
    return lines, comments


def _usual_width(rows: Sequence[list[str]]) -> int:
    """The commonest width; of several as common, the latest, since titles come first."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]


def _ids_have_markers(lines: list[Line], separators: list[str]) -> bool:
    """Whether a second column has ids such as #tag. Then a line that starts with one is no comment."""
    lines = sorted(lines)[:SNIFFED_LINES]
    if not any("#" in line.text or "%" in line.text for line in lines):
        return False
    separator = _likeliest_separator(lines, separators)
    rows = [split(line.text, separator) for line in lines]
    return any(len(row) > 1 and re.match(r"[#%]\w", row[1]) and len(row) == _usual_width(rows) for row in rows)


def _named_header(lines: list[Line], separators: list[str], is_header: IsHeader) -> tuple[str, int] | None:
    """The separator and position of a line that names the columns, unless its words are ids further down."""
    for at, line in enumerate(lines[:TITLE_LINES]):
        for separator in separators:
            names = split(line.text, separator)
            if len(names) < 2 or not is_header(names):
                continue
            others = [split(other.text, separator) for other in lines if other.text != line.text]
            body = others[at:]
            fits = not body or abs(_usual_width(body) - len(names)) <= 1 < _usual_width(body)
            like_rows = [row for row in others[:at] if len(row) == len(names) and all(row)]
            if not fits or recurs(names, body) or any(all(map(is_number, row[:2])) for row in like_rows):
                continue
            if len(like_rows) > 1 and lines[at - 1].number == line.number - 1:
                raise InputError(
                    f"line {line.number} ({line.text[:40]!r}) could be a header below a title, or a row",
                    Fix("If it is a header", {"skip_rows": line.number - 1}),
                    Fix("If it is a row", {"header": False}),
                )
            return separator, at
    return None


def _likeliest_separator(lines: list[Line], separators: list[str]) -> str:
    if not lines:
        return separators[0]
    # What is quoted says nothing about the separator.
    texts = [re.sub(r'(?<![^\t;, |])"(?:[^"]|"")*+"', '"text"', line.text) for line in lines]
    tables = {separator: [split(text, separator) for text in texts] for separator in separators}

    def evenness(separator: str) -> tuple[bool, int]:
        """Whether the rows have one width from some line on, and if not, how many have it."""
        widths = [len(row) for row in tables[separator]]
        width = _usual_width(tables[separator])
        if width == 1:
            return False, 0
        even = len(set(widths[widths.index(width) :])) == 1 and 2 * widths.count(width) >= len(widths)
        return even, 0 if even else widths.count(width)

    best = max(separators, key=evenness)
    if best not in ",\t" or WHITESPACE not in tables:
        return best

    def is_spaced(row: list[str], cut: list[str]) -> bool:
        if best == ",":  # "1 2 0,5" has a decimal comma
            return len(row) > 2 and "," not in row[0] + row[1] and is_number(row[2])
        return len(row) > len(cut) and all(map(is_number, row)) and " " in "".join(cut[:2])  # "1 2<tab>5"

    half = len(lines) // 2
    return WHITESPACE if all(map(is_spaced, tables[WHITESPACE][half:], tables[best][half:])) else best


def _find_start(rows: list[list[str]], header: bool | None) -> tuple[int, bool]:
    """Where a table without familiar column names starts, and whether with a header."""
    if not rows:
        return 0, False
    width = _usual_width(rows)

    def below(at: int) -> list[list[str]]:
        return [row for row in rows[at + 1 :] if len(row) == width]

    def is_title(at: int) -> bool:
        row = rows[at]
        if width == 1 or is_number(row[0]):
            return False
        if row[0] and not any(row[1:]):
            return True
        if len(row) != width and not heads_table(row, below(at), width) and has_numeric_ids(below(at)):
            return not any(map(is_number, row[:2]))
        could_be_row = len(row) == width and (any(map(is_number, row[1:])) or recurs(row, below(at)))
        return not could_be_row and heads_table(rows[at + 1], below(at + 1), width) and has_numbers(below(at + 1))

    start = next((at for at in range(min(len(rows) - 1, TITLE_LINES)) if not is_title(at)), len(rows) - 1)
    start = 0 if start >= TITLE_LINES else start
    return start, heads_table(rows[start], below(start), width) if header is None else header


def _commented_header(comments: list[Line], separator: str, width: int, is_header: IsHeader) -> list[str] | None:
    """SNAP and numpy.savetxt put the header in the last comment."""
    for cut in (separator, WHITESPACE) if comments else ():
        names = split(comments[-1].text.lstrip("#% \t"), cut)
        if len(names) != width or any(map(is_number, names)):
            continue
        # Any sentence has words between spaces, so there the names must be telling.
        is_telling = width > 1 and (bool(find_pairs(names)) or name_different_things(*names[:2]))
        if is_header(names) or is_telling or (names_weight(names) and role_of(names[0]) is not Role.WEIGHT):
            return names
    return None


def _fit_names(names: list[str], body: list[list[str]], width: int, separator: str, lines: list[Line]) -> list[str]:
    """A name for each column. Among commas, a column too many is more likely a decimal comma, which no option mends."""
    if len(names) == width - 1:
        if not any(row[-1] for row in body):  # each row ends in a separator
            return [*names, ""]
        # R's write.table gives row names no heading. They are quoted, or are a matrix's, or count the rows.
        firsts = [row[0] for row in body]
        if lines[-1].text.startswith('"') or (len(firsts) > 1 and set(firsts) <= set(names)):
            has_row_names = len(set(firsts)) == len(firsts)
        else:
            has_row_names = separator != "," and are_positions(firsts)
        if has_row_names:
            return ["", *names]
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"the header on line {lines[0].number} has {plural(len(names), 'column')}, but the rows have {width}",
            *[Fix("To read the rows without it", {"skip_rows": lines[0].number})] * (separator != ","),
        )
    return names[:width]
