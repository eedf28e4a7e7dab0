"""Reads a file of labels and lines it up with a graph's nodes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np

from ..inputs.advice import offering
from ..inputs.column_names import names_rows, plain_name
from ..inputs.columns import Column, find_column
from ..inputs.forms import plural
from ..inputs.ids import as_ids, as_nodes, as_objects, from_numpy, in_row, pa, pc, to_numpy
from ..inputs.labels import MISSING, Named, name_nodes
from ..inputs.sides import share_ids
from ..inputs.tables import to_arrow
from ..inputs.text_ids import encode
from .csv_dialect import find_layout
from .csv_header import is_number
from .csv_parser import parse
from .node_link import as_columns, load_json
from .options import ReadOptions
from .parquet import SIGNATURE, parquet_table
from .streams import File, blaming, opened, peek, suffix_of, text_blocks
from .writing import unescape

_NODE_NAMES = ("node", "nodeid", "id", "vertex", "name", "cell", "barcode")  # the earliest wins
_LABEL_NAMES = (
    *("cluster", "community", "partition", "membership", "modularityclass", "leiden", "louvain"),
    *("group", "class", "label", "target"),
)
_WEIGHT_NAMES = ("weight", "nodeweight", "size", "count", "value")
_OUR_COLUMNS = (["node", "cluster"], ["node", "cluster", "side"])
# What other tools write for a missing value. The second kind can also be names, such as North America's.
_GAPS = ("", "nan", "NaN", "NaT", "<NA>", "#N/A")
_GAPS_AMONG_NUMBERS = ("NA", "N/A", "None", "null", "NULL")


class Labels(NamedTuple):
    codes: np.ndarray  # 0..k−1, in the order of the graph's nodes
    notes: tuple[str, ...]


class EarlierLabels(NamedTuple):
    names: np.ndarray  # the labels themselves, as integers or text
    codes: np.ndarray  # for each of the graph's nodes, a position among those or `MISSING`
    listed: Any  # the file's own nodes as an Arrow column, or None
    listed_codes: np.ndarray
    notes: tuple[str, ...]


class _Table(NamedTuple):
    nodes: Any  # None if the labels are in node order
    labels: Any
    note: str
    is_ours: bool = False  # laid out as `write_labels` does, with nothing else in the file
    sides: Any = None
    is_text: bool = False  # CSV or TSV, where names may be escaped


def read_labels(
    file: File,
    nodes: np.ndarray,
    *,
    node_column: Column | None = None,
    label_column: Column | None = None,
    encoding: str = "utf-8",
    escape: bool = True,
    allow_new: bool = False,
    sides: np.ndarray | None = None,
) -> Labels:
    """Read rows of node and label in any order, or one label a line in the order of `nodes`.

    With `allow_new`, a node that has no label gets one of its own. `sides` are those of a bipartite graph.
    """
    with offering(encoding="encoding"), blaming(file):
        options = ReadOptions(source=node_column, target=label_column, encoding=encoding)
        return _align(*_keyed(_read_table(file, options, len(nodes), escape), nodes, sides), allow_new)


def read_earlier_labels(
    file: File, nodes: np.ndarray, sides: np.ndarray | None, options: ReadOptions, escape: bool
) -> EarlierLabels:
    """As `read_labels`, but the labels keep their names, and a node may lack one. See `_read_table` for `options`."""
    with offering(encoding="encoding"), blaming(file):
        found, nodes = _keyed(_read_table(file, options, len(nodes), escape), nodes, sides)
        listed_codes, notes = _codes(found.labels)
        codes, n_gone = _in_node_order(found, listed_codes, nodes)
        if len(nodes) and len(listed_codes) and (codes == MISSING).all():
            raise ValueError(f"there is no label for {name_nodes(nodes)} ({found.note})")
    names, used = encode(_filled(found.labels))[1], np.unique(listed_codes[listed_codes != MISSING])
    names = to_numpy(unescape(names) if escape and found.is_text else names)[used].tolist()
    if all(re.fullmatch(r"-?[0-9]+\.0", name) for name in names):  # as pandas writes a column with gaps
        names = [name.removesuffix(".0") for name in names]
    codes, listed_codes = (
        np.where(each == MISSING, MISSING, np.searchsorted(used, each)) for each in (codes, listed_codes)
    )
    counts = {"new": int(np.count_nonzero(codes == MISSING)), "no longer in the graph": n_gone}
    notes += [f"{plural(count, 'node')} {what}" for what, count in counts.items() if count]
    names = as_nodes(names) if names else np.empty(0, np.int64)
    return EarlierLabels(names, codes, found.nodes, listed_codes, (found.note, *notes))


def read_node_weights(file: File, graph: Named) -> np.ndarray:
    """Rows of node and weight, or one weight a line, as text for each node in turn."""
    with offering(), blaming(file):
        found, nodes = _keyed(
            _read_table(file, ReadOptions(), graph.n_nodes, True, _WEIGHT_NAMES), graph.nodes, graph.sides
        )
        if found.nodes is None:
            return to_numpy(_as_text(_filled(found.labels)))
        listed = _as_text(found.nodes)
        if len(pc.unique(listed)) < len(listed):
            raise ValueError("a node is listed twice")
        return to_numpy(_as_text(found.labels).take(pc.index_in(_as_text(from_numpy(nodes)), value_set=listed)))


def _keyed(found: _Table, nodes: np.ndarray, sides: np.ndarray | None) -> tuple[_Table, np.ndarray]:
    """Where the sides share ids, the side becomes part of each name."""
    if found.nodes is None or sides is None:
        return found, nodes
    if found.sides is None:
        if share_ids(nodes, sides):
            raise ValueError("the graph's two sides share ids, so this file needs a column named side, of 0 or 1")
        return found, nodes
    listed = node_keys(*(to_numpy(_as_text(column)) for column in (found.nodes, found.sides)))
    return found._replace(nodes=from_numpy(listed)), node_keys(nodes, sides)


def node_keys(nodes: np.ndarray, sides: np.ndarray | None) -> np.ndarray:
    """Names that tell all the nodes apart."""
    return (
        nodes
        if sides is None
        else as_objects([f"{node} (side {side})" for node, side in zip(nodes, sides, strict=True)])
    )


def holds_only_clusters(
    file: File, nodes: np.ndarray | None = None, escape: bool = True, may_have_names: bool = False
) -> bool:
    """Whether a file has nothing that new labels for `nodes` would lack: no other column, node or name of a cluster."""
    try:
        found = _read_table(file, ReadOptions(), 0, escape)
    except ValueError:
        return False
    names = () if may_have_names else encode(_filled(found.labels))[1].to_pylist()
    if not (found.is_ours and all(map(is_number, filter(None, names)))):
        return False
    return nodes is None or not pc.index_in(_as_text(found.nodes), value_set=_as_text(from_numpy(nodes))).null_count


def _read_table(
    file: File, options: ReadOptions, n_nodes: int, escape: bool, usual: Sequence[str] = _LABEL_NAMES
) -> _Table:
    """The `source` of the options is the column of nodes, and their `target` that of labels."""
    with opened(file) as stream:
        head = peek(stream, 64)
        if head.startswith(SIGNATURE):
            table = parquet_table(stream)
            return _from_columns(table.column_names, table.columns, options, usual)
        if suffix_of(file) == ".json" or re.match(rb'\s*(\[\s*\{\s*"|\{\s*")', head):
            columns = _json_columns(load_json(stream, options))
            return _from_columns(list(columns), list(columns.values()), options, usual)
        return _read_text(stream, options, n_nodes, escape, usual)._replace(is_text=True)


def _choose(
    names: Sequence[str] | None, width: int, options: ReadOptions, usual: Sequence[str]
) -> tuple[int | None, int, str]:
    plain = [plain_name(name) for name in names or ()]

    def pick(option: str, asked: Column | None, likely: Sequence[str]) -> int | None:
        if asked is not None:
            return find_column(names, width, option, asked)
        return next((plain.index(name) for name in likely if name in plain), None)

    node, label = pick("node_column", options.source, _NODE_NAMES), pick("label_column", options.target, usual)
    if width == 1:
        return None, 0, "one label for each node in turn"
    free = [at for at in range(width) if at not in (node, label) and (width == 2 or plain[at : at + 1] != ["side"])]
    if names and names_rows(names[0]) and 0 in free and len(free) > (node is None) + (label is None):
        free.remove(0)
    if node == label is not None or len(free) < (node is None) + (label is None):
        raise ValueError("labels need one column of nodes and another of labels")
    node = free.pop(0) if node is None else node
    label = free.pop(0) if label is None else label
    node_name, label_name = (repr(names[at]) if names else f"column {at}" for at in (node, label))
    return node, label, f"node is {node_name}, label is {label_name}"


def _from_columns(names: list[str], columns: list[Any], options: ReadOptions, usual: Sequence[str]) -> _Table:
    node, label, note = _choose(names, len(names), options, usual)
    labels = to_arrow(columns[label])
    if pa.types.is_nested(labels.type):
        raise ValueError("each node must have one label, not a list of them")
    ids = None if node is None else as_ids(to_arrow(columns[node]), "node", in_row)
    return _Table(
        ids, labels, note, names in _OUR_COLUMNS, *(to_arrow(columns[at]) for at in _side_column(names, label))
    )


def _side_column(names: Sequence[str] | None, label: int) -> list[int]:
    return [at for at, name in enumerate(names or ()) if plain_name(name) == "side" and at != label][:1]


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


def _read_text(stream: IO[bytes], options: ReadOptions, n_nodes: int, escape: bool, usual: Sequence[str]) -> _Table:
    asked = set(map(plain_name, options.column_names))

    def is_header(names: Sequence[str]) -> bool:
        plain = set(map(plain_name, names))
        return bool(plain & asked or (plain & {*_NODE_NAMES, ""} and plain & set(usual)))

    blocks = text_blocks(stream, options.encoding)
    head = next(blocks, b"")
    layout = find_layout(head, options, is_header)
    node, label, note = _choose(layout.names, layout.width, options, usual)
    wanted = [label] if node is None else [label, node, *_side_column(layout.names, label)]
    table = parse(chain([head], blocks), layout, wanted, options)
    if node is not None:
        nodes, is_ours = table.filled(1, "node"), layout.names in _OUR_COLUMNS and layout.first_line == 2
        return _Table(unescape(nodes) if escape else nodes, table.columns[0], note, is_ours, *table.columns[2:])
    has_heading = table.n_rows == n_nodes + 1 and plain_name(str(table.columns[0][0])) in usual
    return _Table(None, table.columns[0][int(has_heading) :], note)


def _as_text(column: Any) -> Any:
    return column.cast(pa.large_string())


def _filled(labels: Any) -> Any:
    return pc.fill_null(_as_text(labels), "") if labels.null_count else labels


def _codes(labels: Any) -> tuple[np.ndarray, list[str]]:
    """A number for each row's label, or `MISSING`, and a note on each label that might have been meant as missing."""
    codes, names = encode(_filled(labels))
    if pa.types.is_integer(labels.type) and not labels.null_count:
        return codes, []
    names, gaps = names.to_pylist(), {*_GAPS, *_GAPS_AMONG_NUMBERS}
    kept = [] if all(map(is_number, set(names) - gaps)) else [gap for gap in _GAPS_AMONG_NUMBERS if gap in names]
    is_gap = np.array([name in gaps and name not in kept for name in names], bool)
    return np.where(is_gap[codes], MISSING, codes), [f"took {name!r} for a cluster's name" for name in kept]


def _in_node_order(found: _Table, codes: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, int]:
    """From the code of each row that of each node, and how many of the file's nodes are not among them."""
    if found.nodes is None:
        if len(codes) != len(nodes):
            raise ValueError(f"there are {plural(len(codes), 'label')} for {plural(len(nodes), 'node')}")
        return codes, 0
    listed = _as_text(found.nodes)
    firsts = to_numpy(pc.index_in(listed, value_set=listed))
    if (conflicts := codes != codes[firsts]).any():
        node = listed[int(conflicts.argmax())].as_py()
        raise ValueError(f"node {node!r} has two labels; clusters may not overlap")
    rows = pc.index_in(_as_text(from_numpy(nodes)), value_set=listed)
    n_extra = len(pc.unique(listed)) - len(nodes) + rows.null_count
    return np.append(codes, MISSING)[to_numpy(pc.fill_null(rows, MISSING) if rows.null_count else rows)], max(
        n_extra, 0
    )


def _align(found: _Table, nodes: np.ndarray, allow_new: bool) -> Labels:
    codes, notes = _codes(found.labels)
    codes, n_extra = _in_node_order(found, codes, nodes)
    if n_extra:
        notes.append(f"left out the labels of {plural(n_extra, 'node')} not in the graph")
    if (is_new := codes == MISSING).any():
        if not allow_new or is_new.all():
            raise ValueError(f"there is no label for {name_nodes(nodes[is_new])} ({found.note})")
        notes.append(f"no label, and so a start alone, for {name_nodes(nodes[is_new])}")
        codes[is_new] = codes.max() + 1 + np.arange(np.count_nonzero(is_new))
    return Labels(np.unique(codes, return_inverse=True)[1], (found.note, *notes))
