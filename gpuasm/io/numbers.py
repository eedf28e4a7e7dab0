"""Weights from text, with a decimal point or a decimal comma."""

from typing import Any

import numpy as np

from ..backends.cores import in_threads
from ..inputs.advice import UNWEIGHTED, Fix, InputError
from ..inputs.ids import Locate, first_true, is_text, to_numpy
from ..inputs.reading import Reading
from ..optional import pa, pc

_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_GAP = "[ \u00a0\u202f']"  # these group thousands too, and are never decimal marks
_OTHER = {".": ",", ",": "."}


def parse_weights(column: Any, locate: Locate, options: Reading, separator: str, is_matrix: bool = False) -> np.ndarray:
    """A column with no value missing."""
    decimal = options.decimal
    if not is_text(column):
        return to_numpy(column)
    # Semicolons come from the locales that write a thousand as 1.000.
    if decimal == "." or (decimal is None and separator != ";"):
        try:
            return to_floats(column, options.threads)
        except pa.ArrowInvalid:
            pass
    spaced = pc.match_substring_regex(column, rf"^[-+]?\d{{1,3}}({_GAP}\d{{3}})+([.,]\d*)?$")
    column = pc.if_else(spaced, pc.replace_substring_regex(column, _GAP, ""), column)
    decimal = decimal or _find_decimal(column, locate, separator)
    grouping = _OTHER[decimal]
    grouped = pc.match_substring_regex(column, rf"^[-+]?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+(\{decimal}\d*)?$")
    text = pc.if_else(grouped, pc.replace_substring(column, grouping, ""), column)
    stray = pc.match_substring(text, grouping)
    text = pc.replace_substring(text, decimal, ".")
    if (at := first_true(pc.or_(stray, pc.invert(pc.match_substring_regex(text, _FLOAT))))) is not None:
        raise InputError(
            f"{locate(at)} has the weight {column[at].as_py()[:40]!r}, which is no number"
            + (f" with {decimal!r} as the decimal mark" if stray[at].as_py() else ""),
            *[UNWEIGHTED] * (not is_matrix),
        )
    return to_floats(text, options.threads)


def to_floats(column: Any, threads: int | None) -> np.ndarray:
    chunks = in_threads(lambda chunk: chunk.cast(pa.float64()), column.chunks, threads)
    return to_numpy(pa.chunked_array(chunks, pa.float64()))


def _find_decimal(column: Any, locate: Locate, separator: str) -> str:
    """The mark that some value can only be using as a decimal one."""
    doubtful = pc.match_substring_regex(column, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    certain = column.filter(pc.invert(doubtful))
    for mark, other in _OTHER.items():
        evidence = rf"^[-+]?[\d\{other}]*\{mark}\d*([eE].*)?$|\{other}\d{{3}}\{other}"
        if pc.any(pc.match_substring_regex(certain, evidence)).as_py():
            return mark
    if separator != ";":
        doubtful = pc.and_(doubtful, pc.match_substring(column, ","))
    if (at := first_true(doubtful)) is not None:
        raise InputError(
            f"{locate(at)} has the weight {column[at].as_py()}, whose mark could be a decimal one or could "
            "group thousands",
            *(Fix(f"If the decimal mark is {mark!r}", {"decimal": mark}) for mark in ",."),
        )
    return "."
