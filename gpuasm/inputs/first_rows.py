"""What the first rows of a table show. They are judged as text, so that a file and a table in memory fare alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from functools import cache, cached_property
from itertools import pairwise

from .advice import Fix, InputError
from .column_names import Role, names_rows, role_of

SAMPLE_ROWS = 1000
ROWS_SHOWN, COLUMNS_SHOWN, CHARACTERS_SHOWN = 3, 10, 24

MISSING = frozenset({"", "-", "?", "NA", "N/A", "#N/A", "<NA>", "NaT", "nan", "NaN", "null", "NULL", "None", r"\N"})

_WHOLE = re.compile(r"[-+]?(\d+(\.0*)?|\d(\.\d+)?[eE]\+\d+)")
# With a sign or a unit it is still meant as a number, and is refused rather than ignored.
_NUMBER = re.compile(
    r"[-+]?[$€£]?((\d+|\d{1,3}([.,'\s]\d{3})+)([.,]\d*)?|[.,]\d+)([eEdD][-+]?\d+)?(\s?[%$€£]| [a-z]{1,3})?"
    r"|[-+]?[iI]nf(inity)?"
)
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([T ].*)?|\d\d?:\d\d(:.*)?")
_UNIX_TIMES = [(3e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # from 1979, in seconds to nanoseconds
_YEARS_AND_DAYS = [(1800, 2100), (19000101, 21001231)]


class Kind(Enum):
    EMPTY = auto()
    WHOLE = auto()
    FRACTION = auto()
    DATE = auto()
    TEXT = auto()


class Values:
    """The first fields of one column."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields, self.distinct = fields, set(fields) - MISSING

    @cached_property
    def kind(self) -> Kind:
        if not self.distinct:
            return Kind.EMPTY
        if all(map(str.isdecimal, self.distinct)) or all(map(_WHOLE.fullmatch, self.distinct)):
            return Kind.WHOLE
        if all(map(_NUMBER.fullmatch, self.distinct)):
            return Kind.FRACTION
        return Kind.DATE if all(map(_DATE.fullmatch, self.distinct)) else Kind.TEXT

    @property
    def is_numeric(self) -> bool:
        return self.kind in (Kind.WHOLE, Kind.FRACTION)

    @property
    def has_numbers(self) -> bool:
        """One is enough, so that a bad value among weights is refused, not ignored."""
        return any(map(_NUMBER.fullmatch, self.distinct))

    @cached_property
    def numbers(self) -> list[float]:
        """In the order of the rows. Empty unless all are plainly written."""
        try:
            return [float(field) for field in self.fields if field not in MISSING] if self.is_numeric else []
        except ValueError:
            return []

    @cached_property
    def is_time(self) -> bool:
        known = [number for number in self.numbers if number]  # 0 often stands for an unknown time
        if not known or 2 * len(known) < len(self.numbers):
            return self.kind is Kind.DATE
        spans = _UNIX_TIMES + _YEARS_AND_DAYS * (self.kind is Kind.WHOLE and len(self.distinct) > 2)
        return any(first <= min(known) and max(known) <= last for first, last in spans)

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.fields)

    @cached_property
    def is_rising(self) -> bool:
        """Whole numbers that mostly differ and hardly ever fall, as row numbers and clocks do."""
        if self.kind is not Kind.WHOLE or len(self.distinct) < max(5, len(self.fields) / 2):
            return False
        return 10 * sum(after < before for before, after in pairwise(self.numbers)) < len(self.numbers)


class Sample:
    """`fetch` gives the first fields of a column. It is not called for a column whose name settles the matter.

    `index` holds the positions of the table's own index. `is_partial` says that rows follow even a short sample.
    """

    def __init__(
        self,
        names: Sequence[object] | None,
        width: int,
        fetch: Callable[[int], Sequence[str]],
        index: Collection[int] = (),
        is_partial: bool = False,
    ) -> None:
        self.names = None if names is None else list(map(str, names))
        self.width, self.index, self._is_partial = width, index, is_partial
        self._values = cache(lambda at: Values(fetch(at)))
        listed = self.names  # a cycle through `self` would keep the whole table in memory
        self.role: Callable[[int], Role] = cache(lambda at: role_of(listed[at]) if listed else Role.UNNAMED)

    def __getitem__(self, at: int) -> Values:
        return self._values(at)

    @property
    def n_rows(self) -> int:
        return len(self[0].fields)

    @property
    def is_whole(self) -> bool:
        return self.n_rows < SAMPLE_ROWS and not self._is_partial

    def data_columns(self) -> list[int]:
        """All but the table's index and its row names. An empty name further on is a name left out."""
        own: list[int] = []
        for at in range(self.width):
            is_row_name = self.names is not None and names_rows(self.name(at)) and (self.name(at) != "" or not own)
            if at not in self.index and not is_row_name:
                own.append(at)
        return own

    def name(self, at: int) -> str:
        return self.names[at] if self.names else ""

    def title(self, at: int) -> str:
        return repr(self.name(at)[:60]) if self.name(at) else f"column {at}"

    def n_shared(self, first: int, second: int) -> int:
        return len(self[first].distinct & self[second].distinct)

    def overlap(self, first: int, second: int) -> float:
        """The share of the poorer column's values that the other has too."""
        return self.n_shared(first, second) / max(min(len(self[first].distinct), len(self[second].distinct)), 1)

    def share_many(self, first: int, second: int) -> bool:
        """Small numbers turn up in any column of ids, so this counts against the values of both."""
        n_shared = self.n_shared(first, second)
        return n_shared > 1 and 4 * n_shared >= len(self[first].distinct | self[second].distinct)

    def n_pairs(self, first: int, second: int) -> int:
        return len(set(zip(self[first].fields, self[second].fields, strict=True)))

    def refusal(self, cause: str, *fixes: Fix) -> InputError:
        """An error that shows the first rows under their column numbers."""
        columns = []
        for at in range(min(self.width, COLUMNS_SHOWN)):
            cells = [str(at), *[self.name(at)] * bool(self.names), *self[at].fields[:ROWS_SHOWN]]
            cells = [cell if len(cell) <= CHARACTERS_SHOWN else cell[: CHARACTERS_SHOWN - 3] + "..." for cell in cells]
            cells = [cell if cell.isprintable() else repr(cell)[1:-1] for cell in cells]
            columns.append([cell.ljust(max(map(len, cells))) for cell in cells])
        lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        lines = [("  column  " if at == 0 else " " * 10) + line for at, line in enumerate(lines)]
        if self.width > COLUMNS_SHOWN:
            lines[0] += f"  and {self.width - COLUMNS_SHOWN:,} more"
        return InputError(cause, *fixes, rows="\n".join(lines))
