"""Files with a row for each node: labels, node weights, or just the nodes."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..inputs.advice import offering
from ..inputs.column_names import names_rows, plain_name
from ..inputs.columns import find_column
from ..inputs.forms import plural
from ..inputs.ids import Locate, as_ids, as_names, as_nodes, in_row, is_text, to_numpy
from ..inputs.labels import Keyed, each_gap_alone, label_codes, rows_by_node
from ..inputs.matching import MISSING, Named, name_nodes, positions_in
from ..inputs.reading import Column, Reading
from ..inputs.sides import sided
from ..inputs.tables import to_arrow
from ..inputs.text_ids import encode
from ..optional import pa, pc
from .csv_dialect import WHITESPACE, find_layout
from .csv_header import is_number
from .csv_parser import parse
from .declared_nodes import as_columns
from .node_link import load_json
from .parquet import SIGNATURE, parquet_table
from .streams import File, blaming, opened, peek, suffix_of, text_blocks
from .writing import unescape

NODE_NAMES = ("node", "nodeid", "id", "vertex", "name", "cell", "barcode")  # the earliest wins
_LABEL_NAMES = (
    *("cluster", "community", "partition", "membership", "modularityclass", "leiden", "louvain"),
    *("group", "class", "label", "target"),
)
WEIGHT_NAMES = ("weight", "nodeweight", "size", "count", "value")
# What other tools write for a missing value. The second kind can also be names, such as North America's.
_GAPS = ("", "nan", "NaN", "NaT", "<NA>", "#N/A")
_GAPS_AMONG_NUMBERS = ("NA", "N/A", "None", "null", "NULL")


class Labels(NamedTuple):
    codes: np.ndarray  # 0..k−1, in the order of the graph's nodes
    notes: tuple[str, ...]


class NodeTable(NamedTuple):
    names: list[str] | None
    columns: list[Any]  # in Arrow
    locate: Locate = in_row
    has_more: bool = False  # such as comments

    def find(self, likely: Sequence[str]) -> int | None:
        plain = [plain_name(name) for name in self.names or ()]
        return next((plain.index(name) for name in likely if name in plain), None)

    def ids(self, at: int) -> np.ndarray:
        return to_numpy(as_ids(self.columns[at], "node", self.locate))


def read_labels(
    file: File, nodes: np.ndarray, *, allow_new: bool = False, sides: np.ndarray | None = None, **how: Any
) -> Labels:
    """Read rows of node and label in any order, or one label a line in the order of `nodes`.

    With `allow_new`, a node that has no label gets one of its own. `sides` are those of a bipartite graph.
    The other options are those of `read_values`.
    """
    found, notes = read_values(file, len(nodes), **how)
    with blaming(file):
        codes = label_codes(found.values, "the file")
        rows = rows_by_node(found, Named(len(nodes), nodes, sides), "the file")[1]
        if rows is not None:
            if (n_extra := len(codes) - int(np.count_nonzero(rows != MISSING))) > 0:
                notes.append(f"left out the labels of {plural(n_extra, 'node')} not in the graph")
            codes = np.append(codes.astype(np.int64), MISSING)[rows]
        if (is_new := codes == MISSING).any():
            if not allow_new or is_new.all():
                raise ValueError(f"there is no label for {name_nodes(nodes[is_new])} ({notes[0]})")
            notes.append(f"no label, and so a start alone, for {name_nodes(nodes[is_new])}")
            codes = each_gap_alone(codes)
    return Labels(np.unique(codes, return_inverse=True)[1], tuple(notes))


def read_values(
    file: File,
    n_nodes: int | None,
    node_column: Column | None = None,
    label_column: Column | None = None,
    encoding: str = "utf-8",
    escape: bool = True,
    usual: Sequence[str] = _LABEL_NAMES,
) -> tuple[Keyed, list[str]]:
    """The file's own nodes and values, as `by_node` takes them, and notes. `usual` are likely names of the values."""
    with offering(encoding="encoding"), blaming(file):
        options = Reading(source=node_column, target=label_column, encoding=encoding)
        table = read_node_table(file, options, escape, usual)
        names, width = table.names, len(table.columns)
        node = table.find(NODE_NAMES) if node_column is None else find_column(names, width, "node_column", node_column)
        label = table.find(usual) if label_column is None else find_column(names, width, "label_column", label_column)
        if width == 1:
            values, notes = _values(table.columns[0])
            if n_nodes not in (None, len(values)):
                raise ValueError(f"there are {plural(len(values), 'label')} for {plural(n_nodes or 0, 'node')}")
            return Keyed(values), ["one label for each node in turn", *notes]
        side = table.find(["side"]) if width > 2 else None
        free = [at for at in range(width) if at not in (node, label, side)]
        if names and names_rows(names[0]) and 0 in free and len(free) > (node is None) + (label is None):
            free.remove(0)
        if node == label is not None or len(free) < (node is None) + (label is None):
            raise ValueError("labels need one column of nodes and another of labels")
        node = free.pop(0) if node is None else node
        label = free.pop(0) if label is None else label
        values, notes = _values(table.columns[label])
        sides = None if side is None or side == label else table.ids(side).astype(np.int8)
        titles = [repr(names[at]) if names else f"column {at}" for at in (node, label)]
        return Keyed(values, table.ids(node), sides), ["node is {}, label is {}".format(*titles), *notes]


def read_nodes(file: File, n_parts: int) -> np.ndarray:
    """One node a line, or a table's column of nodes. If a node has `n_parts`, they are all the columns."""
    with offering(), blaming(file):
        table = read_node_table(file, Reading(), True, None)
        side = table.find(["side"])
        own = [at for at in range(len(table.columns)) if at != side]
        own = [at for at in own if not (table.names and names_rows(table.names[at]))] or own
        if n_parts not in (1, len(own)):
            raise ValueError(f"each node is named by {n_parts} columns, but this file has {len(own)}")
        if n_parts > 1:
            ids = as_names(zip(*(table.ids(at).tolist() for at in own), strict=True))
        else:
            ids = table.ids(own[0] if (named := table.find(NODE_NAMES)) is None else named)
        return ids if side is None else sided(ids, table.ids(side))


def holds_only_clusters(
    file: File, nodes: np.ndarray | None = None, escape: bool = True, may_have_names: bool = False
) -> bool:
    """Whether a file has nothing that new labels for `nodes` would lack: no other column, node or name of a cluster."""
    try:
        table = read_node_table(file, Reading(), escape, _LABEL_NAMES)
        if table.has_more or table.names not in (["node", "cluster"], ["node", "cluster", "side"]):
            return False
        are_numbered = may_have_names or all(is_number(str(name)) for name in {*_values(table.columns[1])[0]} - {None})
        return are_numbered and (nodes is None or MISSING not in positions_in(nodes, table.ids(0)))
    except ValueError:
        return False


def read_node_table(file: File, options: Reading, escape: bool, usual: Sequence[str] | None) -> NodeTable:
    """Text, Parquet or JSON. `usual` are likely names of the values, or None for a list of nodes."""
    with opened(file) as stream:
        if (head := peek(stream, 64)).startswith(SIGNATURE):
            return NodeTable((table := parquet_table(stream)).column_names, table.columns)
        if suffix_of(file) == ".json" or re.match(rb'\s*(\[\s*\{\s*"|\{\s*")', head):
            data = _json_columns(load_json(stream, options))
            return NodeTable(list(data), list(map(to_arrow, data.values())))
        asked, blocks = set(map(plain_name, options.column_names)), text_blocks(stream, options.encoding)

        def is_header(names: Sequence[str]) -> bool:
            plain = set(map(plain_name, names))
            has_nodes = not plain.isdisjoint(NODE_NAMES) or not plain_name(names[0])
            return bool(plain & asked or (has_nodes and (usual is None or plain & set(usual))))

        layout = find_layout(head := next(blocks, b""), options, is_header)
        if usual is None and layout.separator == WHITESPACE and not all(is_number(row[0]) for row in layout.rows):
            layout = find_layout(head, Reading(separator="\t"), is_header)  # names may have spaces
        text = parse(chain([head], blocks), layout, range(layout.width), options)
    columns = [unescape(column) if escape and is_text(column) else column for column in text.columns.values()]
    if len(columns) == 1 and not layout.names and text.n_rows and plain_name(columns[0][0]) in (usual or NODE_NAMES):
        return NodeTable([str(columns[0][0])], [columns[0][1:]], lambda row: text.locate(row + 1))
    return NodeTable(layout.names, columns, text.locate, layout.first_line != 2)


def _json_columns(data: Any) -> dict[str, list[Any]]:
    if isinstance(data, list):
        return as_columns(data) if data and all(isinstance(record, dict) for record in data) else {"cluster": data}
    if not isinstance(data, dict):
        raise ValueError("JSON labels are a list of records, a list of labels, or an object from node to label")
    if not (data and all(isinstance(column, list) for column in data.values())):
        return {"node": list(data), "cluster": list(data.values())}
    if len(set(map(len, data.values()))) > 1:
        raise ValueError("the JSON object's lists differ in length; give one label for each node")
    return data


def _values(column: Any) -> tuple[np.ndarray, list[str]]:
    """Integers or text, with None for a gap, and a note on each label that might have been meant as one."""
    if pa.types.is_nested(column.type):
        raise ValueError("each node must have one label, not a list of them")
    if pa.types.is_integer(column.type) and not column.null_count:
        return to_numpy(column), []
    codes, distinct = encode(pc.fill_null(column.cast(pa.large_string()), "") if column.null_count else column)
    names, gaps = distinct.to_pylist(), {*_GAPS, *_GAPS_AMONG_NUMBERS}
    kept = [] if all(map(is_number, set(names) - gaps)) else [gap for gap in _GAPS_AMONG_NUMBERS if gap in names]
    filled = [name for name in names if name not in gaps or name in kept]
    are_whole = all(re.fullmatch(r"-?[0-9]+\.0", name) for name in filled)  # as pandas writes a column with gaps
    labels = dict(zip(filled, as_nodes([name[:-2] for name in filled] if are_whole else filled).tolist(), strict=True))
    return as_names(map(labels.get, names))[codes], [f"took {name!r} for a cluster's name" for name in kept]
