"""Tells a text table's header from a row of data, where its names alone do not."""

import re
from collections.abc import Sequence

from ..inputs.column_names import NODE_WORDS, Role, find_pairs, names_rows, plain_name, role_of, words

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_MISSING = {"na", "null", "none"}


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def recurs(first: list[str], body: Sequence[list[str]]) -> bool:
    """Whether a row's first fields are also ids in other rows."""
    ids = {field for field in first[:2] if field and not is_number(field)}
    return any(not ids.isdisjoint(row[:2]) for row in body if row != first)


def heads_table(row: list[str], body: list[list[str]], width: int) -> bool:
    """Whether a row is a header: words above numbers, or words that are usual for columns and are no ids."""
    if len(row) not in (width, width - 1) or len(row) < min(width, 2):
        return False
    if _heads_matrix(row, body, width) or _numbers_columns(row, body):
        return True
    is_numeric = any(map(is_number, row))
    if len(row) > 1 and names_rows(row[0]):
        is_stacked = names_rows(row[-2]) and row[-1] == "0"
        return not is_numeric or is_stacked or row[1:] == list(map(str, range(len(row) - 1)))  # as pandas numbers them
    if is_numeric or not all(row[:2]) or plain_name(row[-1]) in _MISSING:
        return False
    if names_weight(row) and has_numbers(body):
        return True
    return not recurs(row, body) and (has_numbers(body) or _are_column_words(row, body))


def _heads_matrix(row: list[str], body: list[list[str]], width: int) -> bool:
    """Whether a row lists the names that start the rows below."""
    names, heads = row[len(row) - width + 1 :], {other[0] for other in body}
    is_too_small = bool(row[0]) and width < (6 if any(map(is_number, names)) else 4)
    return not is_too_small and len(set(names)) >= len(heads) == len(body) > 1 and heads <= set(names)


def _numbers_columns(row: list[str], body: list[list[str]]) -> bool:
    """Whether a row is pandas' 0, 1, 2 and unlike an edge: it is long, or some column has no other whole number."""
    if not body or row not in ([str(at) for at in range(first, first + len(row))] for first in (0, 1)):
        return False
    has_text_ids = any(not any(map(is_number, column)) for column in list(zip(*body, strict=True))[:2])
    return len(row) >= 5 or (row[0] == "0" and has_text_ids)


def names_weight(row: list[str]) -> bool:
    return any(role_of(name) is Role.WEIGHT for name in row[2:100])


def has_numeric_ids(body: list[list[str]]) -> bool:
    """A single row is too little to go by, unless both its ids are numbers."""
    numeric = [all(map(is_number, column)) for column in list(zip(*body, strict=True))[:2]]
    return any(numeric) and (len(body) > 1 or all(numeric))


def has_numbers(body: list[list[str]]) -> bool:
    further = list(zip(*body, strict=True))[2:]
    return has_numeric_ids(body) or any(2 * sum(map(is_number, column)) > len(column) for column in further)


def _are_column_words(row: list[str], body: list[list[str]]) -> bool:
    """Whether the first fields are usual for columns, as gene1 and gene2 are, and the ids below are not like them."""
    if len(row) < 2 or not body:
        return False
    ends = next(([row[pair.source], row[pair.target]] for pair in find_pairs(row)), row[:2])
    if all(len(field) == 1 for field in ends):
        alike = "." if "".join(ends).lower() in ("uv", "ij", "ab", "xy", "st", "sd", "so", "ht") else ".*"
    elif ends[0] != ends[1] and find_pairs(row) and all(re.fullmatch(r"[^\W\d]\D*[012]?\D*", field) for field in ends):
        alike = "|".join(re.escape(re.sub(r"[012abAB]$", "", field)) + r"(\d+|\w)" for field in ends)
        if len({words(field)[0] for field in ends}) == 1 and not _is_column_word(ends[0]):
            return False  # as likely two ids, such as BRCA1 and BRCA2
    elif all(map(_is_column_word, ends)):
        alike = "|".join(re.escape(re.sub(r"\d+$", "", field)) + r"(\d+|\w)" for field in ends)
    else:
        return False
    return not any(re.fullmatch(alike, field) for other in body for field in other[:2] if not field.isdecimal())


def _is_column_word(field: str) -> bool:
    said = [word for word in words(field) if word not in ("0", "1", "2", "a", "b")]
    return bool(said) and all(word in NODE_WORDS or word in ("var", "col", "column", "v", "x") for word in said)
