"""Numbers text ids in sorted order."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..backends.cores import in_threads
from ..optional import pa, pc
from .ids import chunks_of, first_true, from_numpy, is_text, plain_integers, text_of, to_numpy

PIECE_ROWS = 2**18
N_BUCKETS = 127


def encode(column: Any) -> tuple[np.ndarray, Any]:
    """For each row the position of its value among the column's distinct values, and those values as text."""
    text = column if is_text(column) else column.cast(pa.large_string())
    if len(text) == 0:
        return np.zeros(0, np.int32), pa.nulls(0, pa.large_string())
    coded = pc.dictionary_encode(text)
    chunks = chunks_of(coded)
    codes = to_numpy(pa.chunked_array([chunk.indices for chunk in chunks]))
    return codes, chunks[-1].dictionary.cast(pa.large_string())


def number_names(columns: list[Any], threads: int | None) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sorted ids of all the columns together, and each column as positions among them."""
    kind = pa.string() if all(column.type != pa.large_string() for column in columns) else pa.large_string()
    chunks = [chunk.cast(kind) for column in columns for chunk in chunks_of(column)]
    joined = pa.chunked_array(chunks, kind)
    codes, names = encode(joined) if len(joined) <= 4 * PIECE_ROWS else _encode_by_bucket(joined, threads)
    if is_text(names := plain_integers(names)):
        _check_one_spelling(names)
    order = pc.sort_indices(names)
    positions = np.empty(len(names), np.int32)
    positions[to_numpy(order)] = np.arange(len(names), dtype=np.int32)
    nodes = to_numpy(names.take(order))
    ends = np.cumsum([len(column) for column in columns[:-1]])
    return nodes if is_text(names) else nodes.astype(np.int64), np.split(positions[codes], ends)


def _encode_by_bucket(column: Any, threads: int | None) -> tuple[np.ndarray, Any]:
    """Like `encode`. One hash table of millions of names misses the cache on every row; a bucket's table does not."""

    def encode_bucket(bucket: int) -> tuple[list[np.ndarray], Any]:
        parts = [by_bucket[bucket] for _, by_bucket in pieces]
        codes, names = encode(pa.chunked_array(parts))
        return np.split(codes, np.cumsum(list(map(len, parts)))), names

    def restore(at: int) -> None:
        found = [by_piece[at] + first for by_piece, first in zip(local_codes, firsts, strict=True)]
        codes[at * PIECE_ROWS :][pieces[at][0]] = np.concatenate(found)

    starts, codes = range(0, len(column), PIECE_ROWS), np.empty(len(column), np.int32)
    pieces = in_threads(lambda start: _group(column[start : start + PIECE_ROWS]), starts, threads)
    local_codes, names = zip(*in_threads(encode_bucket, range(N_BUCKETS), threads), strict=True)
    firsts = np.cumsum([0, *map(len, names[:-1])], dtype=np.int32)
    in_threads(restore, range(len(pieces)), threads)
    return codes, pa.concat_arrays(names)


def _group(rows: Any) -> tuple[np.ndarray, list[Any]]:
    """The rows' order by bucket, and each bucket's names. A few bytes decide: a poor spread would cost only time."""
    names = pa.concat_arrays(rows.chunks)
    text, offsets = text_of(names)
    starts, lengths = offsets[:-1], np.diff(offsets)
    mixed = np.zeros(len(names), np.uint16)
    for at in (0, lengths >> 2, lengths >> 1, np.maximum(lengths - 2, 0), lengths - 1):
        mixed *= 31
        mixed += text.take(starts + at, mode="clip")
    buckets = (mixed % N_BUCKETS).astype(np.uint8) * (lengths > 0)
    order = np.argsort(buckets, kind="stable").astype(np.int32)
    names, bounds = names.take(from_numpy(order)), [0, *np.cumsum(np.bincount(buckets, minlength=N_BUCKETS)).tolist()]
    return order, [names[start:end] for start, end in pairwise(bounds)]


def _check_one_spelling(names: Any) -> None:
    """Refuse ids that are written both as 7 and as 7.0, as when one column has been floats: each would be two nodes."""
    if all(pc.all(pc.match_substring_regex(some, r"^-?\d+(\.0+)?$")).as_py() for some in (names[:100], names)):
        bare = pc.replace_substring_regex(names, r"\.0+$", "")
        if (at := first_true(pc.and_(pc.not_equal(bare, names), pc.is_in(bare, names)))) is not None:
            raise ValueError(f"ids are written both as {bare[at]} and as {names[at]}; write them all as integers")
