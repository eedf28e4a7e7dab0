"""What a table's columns hold. Each fact is of all the rows, whatever their order, unless it is asked of the `head`."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache, cached_property
from typing import Any

import numpy as np

from ..optional import pa, pc
from .advice import Fix, InputError
from .column_names import Role, names_rows, role_of
from .ids import as_objects, chunks_of, first_bytes, from_numpy, to_numpy

HEAD_ROWS = 1000
ROWS_SHOWN, COLUMNS_SHOWN, CHARACTERS_SHOWN = 3, 10, 24

GAPS = ("", "-", "?", "NA", "N/A", "#N/A", "<NA>", "NaT", "nan", "NaN", "null", "NULL", "None", r"\N")
# With a sign or a unit it is still meant as a number, and is refused rather than ignored.
_NUMBER = (
    r"^([-+]?[$€£]?((\d+|\d{1,3}([.,'\s\xa0]\d{3})+)([.,]\d*)?|[.,]\d+)([eEdD][-+]?\d+)?(\s?[%$€£]| [a-z]{1,3})?"
    r"|[-+]?[iI]nf(inity)?)$"
)
_STARTS_NUMBER = np.array([byte in "-+$€£0123456789.,iI".encode() for byte in range(256)])  # that pattern is slow
_UNIX_TIMES = [(3e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # from 1979, in seconds to nanoseconds
_YEARS_AND_DAYS = [(1800, 2100), (19000101, 21001231)]

Content = Enum("Content", "EMPTY WHOLE FRACTION TEXT")


class Values:
    """One column. What is not typed as numbers is judged as text, so that a file and a table in memory fare alike."""

    def __init__(self, column: Any) -> None:
        self.is_typed = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        try:
            self.column = column if self.is_typed or column.type == pa.string() else column.cast(pa.large_string())
        except pa.ArrowException:  # a list or a record is neither an id nor a weight
            self.column = pa.nulls(len(column), pa.string())

    @cached_property
    def fields(self) -> list[str]:
        return ["" if value is None else str(value) for value in self.column.to_pylist()]

    def _without_gaps(self, some: Any) -> Any:
        is_gap = pc.is_nan(some) if self.is_typed else pc.is_in(some, from_numpy(as_objects(GAPS)))
        return (some.filter(pc.invert(is_gap)) if pc.any(is_gap).as_py() else some).drop_null()

    @cached_property
    def filled(self) -> Any:
        return self._without_gaps(self.column)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Empty unless all are plainly written."""
        try:
            self._without_gaps(self.column[:100]).cast(pa.float64(), safe=False)  # a failing cast costs a whole pass
            return to_numpy(self.filled if self.is_typed else self.filled.cast(pa.float64()))
        except pa.ArrowInvalid:
            return np.empty(0)

    @cached_property
    def n_numbers(self) -> int:
        if len(self.numbers) or self.is_typed:
            return len(self.numbers)
        found = ((chunk, np.flatnonzero(_STARTS_NUMBER.take(first_bytes(chunk)))) for chunk in chunks_of(self.column))
        return sum(pc.match_substring_regex(chunk.take(from_numpy(at)), _NUMBER).true_count for chunk, at in found)

    @cached_property
    def content(self) -> Content:
        if not 0 < self.n_numbers == len(self.filled):
            return Content.TEXT if len(self._without_gaps(self.column[:100])) or len(self.filled) else Content.EMPTY
        is_whole = pa.types.is_integer(self.column.type) or (self.numbers == self.numbers.round()).all()
        return Content.WHOLE if len(self.numbers) and is_whole else Content.FRACTION

    @property
    def is_numeric(self) -> bool:
        """Most values are numbers."""
        return self.n_numbers > 0 and 2 * self.n_numbers > len(self.filled)

    @cached_property
    def span(self) -> tuple[float, float]:
        return (float(self.numbers.min()), float(self.numbers.max())) if len(self.numbers) else (0.0, 0.0)

    @cached_property
    def step(self) -> int:
        """What divides every difference between its whole numbers."""
        if self.content is not Content.WHOLE or max(map(abs, self.span)) >= 2**62:
            return 0
        gcds = (np.gcd.reduce(some.astype(np.int64) - int(some[0])) for some in (self.numbers[:99], self.numbers))
        return 1 if next(gcds) == 1 else int(next(gcds))

    @cached_property
    def distinct(self) -> Any:
        return pc.unique(self.filled).cast(pa.large_string())

    @property
    def is_unique(self) -> bool:
        first = self.column[: 100 * HEAD_ROWS]
        return len(pc.unique(first)) == len(first) and len(self.distinct) == len(self.column)

    @property
    def is_serial(self) -> bool:
        """Whether it counts the rows, in some order and by some step."""
        (low, high), count = self.span, len(self.column)
        return count >= 5 and high - low == self.step * (count - 1) > 0 and self.is_unique

    @property
    def is_time(self) -> bool:
        """Whether its range is that of Unix times or of years. 0 often stands for an unknown time."""
        known, spans = self.numbers[self.numbers != 0], _UNIX_TIMES + _YEARS_AND_DAYS * (self.content is Content.WHOLE)
        fits = any(low <= self.span[1] <= high and low <= known.min() for low, high in spans)
        return fits and 2 * len(known) > len(self.numbers)


class Table:
    """`fetch(at, count)` gives a column in Arrow, or with a count its first rows. Names often make that needless.

    `index` holds the positions of the table's own index. `is_partial` says that rows follow even a short head.
    """

    def __init__(self, names: Any, width: int, fetch: Any, index: Sequence[int] = (), is_partial: bool = False) -> None:
        self.names = None if names is None else list(map(str, names))
        self.width, self.index, self.is_partial = width, index, is_partial
        self.head: Callable[[int], Values] = cache(lambda at: Values(fetch(at, HEAD_ROWS)))
        self.whole: Callable[[int], Values] = cache(lambda at: Values(fetch(at, None)))

    def data_columns(self, by_head: bool = False) -> list[int]:
        """All but the table's index, its row names, and what follows a separator at the end of each row."""
        own: list[int] = []
        if self.names and self.names[-3:-1] in (["level_0", "level_1"], ["", ""]) and self.names[-1]:
            return [*range(self.width)][-3:]  # a matrix that pandas has stacked
        for at in range(self.width):  # an empty name after the first is a name left out
            is_row_name = self.names is not None and names_rows(self.name(at)) and (self.name(at) != "" or not own)
            if at not in self.index and not is_row_name:
                own.append(at)
        values = self.head if by_head else self.whole
        while len(own) > 2 and not (self.name(own[-1]) or any(self.head(own[-1]).fields) or values(own[-1]).filled):
            own.pop()
        return own

    def name(self, at: int) -> str:
        return self.names[at] if self.names else ""

    def role(self, at: int) -> Role:
        return role_of(self.name(at))

    def title(self, at: int) -> str:
        return repr(self.name(at)[:60]) if self.name(at) else f"column {at}"

    def n_shared(self, first: int, second: int) -> int:
        return pc.sum(pc.is_in(self.whole(first).distinct, self.whole(second).distinct)).as_py() or 0

    def refusal(self, cause: str, *fixes: Fix) -> InputError:
        """An error that shows the first rows under their column numbers."""
        columns = []
        for at in range(min(self.width, COLUMNS_SHOWN)):
            cells = [str(at), *([self.name(at)] if self.names else []), *self.head(at).fields[:ROWS_SHOWN]]
            cells = [cell if len(cell) <= CHARACTERS_SHOWN else cell[: CHARACTERS_SHOWN - 3] + "..." for cell in cells]
            cells = [cell if cell.isprintable() else repr(cell)[1:-1] for cell in cells]
            columns.append([cell.ljust(max(map(len, cells))) for cell in cells])
        top, *lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)] or [""]
        more = f"  and {self.width - COLUMNS_SHOWN:,} more" if self.width > COLUMNS_SHOWN else ""
        return InputError(cause, *fixes, rows=f"\n{'':10}".join([f"  column  {top}{more}", *lines]))
