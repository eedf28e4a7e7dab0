"""Matrix Market. The body goes through the strict table parser, since SciPy's reader takes 1,5 for 1."""

import re
from dataclasses import replace
from itertools import chain
from typing import IO

import numpy as np

from ..inputs.advice import TWO_SIDES, Fix, InputError
from ..inputs.checks import check_node_count
from ..inputs.forms import Entries, Meaning
from ..inputs.ids import first_true, is_text, to_numpy
from ..inputs.matrices import from_coordinates
from ..inputs.reading import Reading
from ..optional import pa, pc
from .csv_dialect import WHITESPACE, Layout
from .csv_parser import TextTable, parse
from .numbers import parse_weights
from .streams import text_blocks

_REAL_FIELDS = ("real", "double", "integer", "unsigned-integer", "pattern")
_BANNER = re.compile(rb"\s*%%?MatrixMarket[ \t]+matrix[ \t]+(coordinate|array)[ \t]+(\S+)[ \t]+(\S+)", re.IGNORECASE)
_SIZES = re.compile(rb"^[ \t]*[^%\s].*", re.MULTILINE)
_COMMENTED_SIZES = re.compile(rb"^%[ \t]*((\d+)[ \t]+\2[ \t]+\d+)[ \t]*$", re.MULTILINE)


def read_matrix_market(stream: IO[bytes], options: Reading) -> Entries:
    blocks = text_blocks(stream, options.encoding)
    head = next(blocks, b"")
    if (banner := _BANNER.match(head)) is None:
        raise ValueError('the first line must be like "%%MatrixMarket matrix coordinate real general"')
    storage, field, symmetry = (word.decode().lower() for word in banner.groups())
    if field not in _REAL_FIELDS or symmetry not in ("general", "symmetric"):
        raise ValueError(f"a {field} {symmetry} matrix is no graph: weights must be real, and the same both ways")
    sparse = storage == "coordinate"
    line = _SIZES.search(head)
    sizes = line[0].split() if line else []
    # Network Repository comments the sizes out in some of its files.
    if sparse and (len(sizes) != 3 or sizes[0] != sizes[1]):
        commented = _COMMENTED_SIZES.search(head, 0, line.start() if line else len(head))
        line, sizes = (commented, commented[1].split()) if commented else (line, sizes)
    if line is None or len(sizes) != 2 + sparse or not all(map(bytes.isdigit, sizes)):
        raise InputError(
            f"the line after the comments must give the rows, the columns{' and the entries' * sparse}",
            *[Fix("If the edges start there", {"format": "edges"})] * sparse,
        )
    n_nodes, n_columns = int(sizes[0]), int(sizes[1])
    check_node_count(n_nodes + n_columns * bool(options.bipartite))
    if n_nodes != n_columns and not (options.bipartite and symmetry == "general"):
        cause = f"an adjacency matrix must be square, not {n_nodes} by {n_columns}"
        raise InputError(cause, *[TWO_SIDES] * (symmetry == "general"))
    n_cells = n_nodes * n_columns if symmetry == "general" else n_nodes * (n_nodes + 1) // 2
    n_claimed = int(sizes[2]) if sparse else n_cells

    width = 1 if not sparse else 2 if field == "pattern" else 3
    layout = Layout(WHITESPACE, width, first_line=head.count(b"\n", 0, line.end()) + 2, comment="%")
    table = parse(chain([head], blocks), layout, range(width), replace(options, comment="%"))
    if table.n_rows != n_claimed:
        raise ValueError(f"the header promises {n_claimed:,} entries, but there are {table.n_rows:,}: is it truncated?")
    if sparse:
        rows, columns = _indices(table, 0), _indices(table, 1)
    elif symmetry == "general":
        columns, rows = np.divmod(np.arange(n_claimed), max(n_nodes, 1))
    else:
        columns, rows = np.triu_indices(n_nodes)
    weights = None
    if width != 2:
        weights = parse_weights(table.filled(width - 1, "weight"), table.locate, options, WHITESPACE, is_matrix=True)
    return replace(
        from_coordinates(rows, columns, weights, (n_nodes, n_columns), first_id=1),
        meaning=Meaning.MATRIX_OR_EDGES,
        directed=symmetry == "general",
        notes=(f"Matrix Market, {field} {symmetry}",),
    )


def _indices(table: TextTable, position: int) -> np.ndarray:
    """From 0. They may be written in ways that an id may not, such as 007."""
    if is_text(column := table.filled(position, "index")):
        if (at := first_true(pc.invert(pc.match_substring_regex(column, r"^-?\d{1,18}$")))) is not None:
            raise ValueError(f"{table.locate(at)} has the index {column[at].as_py()[:40]!r}, which is no integer")
        column = column.cast(pa.int64())
    return to_numpy(column) - 1
