"""Finds the columns of a table's endpoints by the rules in docs/inputs.md. Ranges of values only ever raise doubts."""

from itertools import combinations

from ..optional import pa, pc
from .column_names import PLAIN, QUALIFIERS, Pair, Role, Trust, find_pairs, name_node_and_property, words
from .column_values import Content, Table

JOINED_ENDS = r"^(?P<source>[^()]+) \([^()]*\) (?P<target>[^()]+)$"  # Cytoscape names an edge "a (pp) b"
MOST_COMPARED = 5  # columns. Without telling names, the endpoints are among the first few
_NO_NODES = (Role.WEIGHT, Role.TIME, Role.LAYER)

Ends = tuple[list[int], list[int]]  # the columns of the source and those of the target
Found = tuple[list[Ends], str]  # the likely readings, best first, and why the first cannot be taken without asking


def find_endpoints(table: Table, free: list[int], given: int | None) -> Found:
    """`given` is an endpoint that the user chose, and is among the `free` columns."""
    columns = [at for at in free if at == given or table.role(at) not in (*_NO_NODES, Role.LABEL)]
    pairs = [pair for pair in find_pairs(table.names or ()) if given in (None, *pair[:2])]
    usable = [pair for pair in pairs if {*pair[:2]} <= {*free} and table.role(pair.source) not in _NO_NODES]
    # A table that was grouped by its source and target has them as its index.
    usable = usable or [pair for pair in pairs if pair.trust is Trust.USUAL and {*pair[:2]} <= {*free, *table.index}]
    if usable:
        return _by_names(table, usable, pairs, columns)
    for at in (at for at in free if table.name(at) in ("name", "shared name")):
        if pc.all(pc.match_substring_regex(table.head(at).distinct, r"\S \(.*\) \S")).as_py():
            return [([at], [at])], ""
    columns[2:] = [at for at in columns[2:] if at == given or table.whole(at).content in (Content.WHOLE, Content.TEXT)]
    first_two = columns[:1], columns[1:2]
    if len(columns) < 2:
        return [(free[:1], free[1:])] if len(free) == 2 else [], "the names are like those of a table of nodes"
    if len(columns) == 2:
        return [first_two], "" if given is not None else _doubt_of_two(table, *columns)
    if given is not None or len(columns) > 3 or (table.names is None and len(free) > 3):
        return _likely(table, columns, given), "several columns could hold the endpoints"
    for relation, source, target in (columns, [columns[1], *columns[::2]]):
        if table.names is None and _is_relation(table, relation, source, target):
            return [([source], [target])], ""
    if doubt := _doubt_of_three(table, *columns):
        return [*_likely(table, columns, None), first_two], doubt
    return [first_two], _doubt_of_two(table, *columns[:2])


def _by_names(table: Table, usable: list[Pair], pairs: list[Pair], columns: list[int]) -> Found:
    """A pair only describes the endpoints if its names extend theirs, or if only theirs are names for nodes."""
    said = {pair: set(words(table.name(pair.source))) for pair in pairs}
    named = [pair for pair in usable if pair.trust < Trust.OTHER] or usable
    kept = [p for p in named if not any(said[q] < said[p] or said[q] - PLAIN < said[p] - PLAIN for q in named)]
    kept.sort(key=lambda pair: (bool(said[pair] & QUALIFIERS), "id" not in said[pair], pair.source))
    (source, target, trust), readings = kept[0], [([pair.source], [pair.target]) for pair in kept[:3]]
    for group in (pair for pair in pairs if pair != kept[0]):  # such as each id's data set, by its name or its place
        is_named = bool(said[group] & QUALIFIERS)
        may_qualify = is_named or (group.source < source and table.whole(group.source).content is Content.TEXT)
        if may_qualify and _repeats_under(table, kept[0], group):
            doubt = f"{table.title(source)} has the same id under different values of {table.title(group.source)}"
            return [([group.source, source], [group.target, target]), *([] if is_named else readings)], doubt
    if len(kept) > 1:
        return readings, "several pairs of names could be the endpoints"
    before = [at for at in columns if at < min(source, target)]
    doubt = f"{table.title(source)} and {table.title(target)} may only describe each row, as in a table of nodes"
    if len(before) > 1 and (trust is Trust.OTHER or table.head(source).is_time):
        return [(before[:1], before[1:2]), *readings], doubt
    if before and source > target and not table.n_shared(source, target):  # a last "source" often names a database
        return [(before[:1], [target]), *readings], doubt
    if before and said[kept[0]] in ({"start"}, {"x"}):
        return readings, doubt
    return readings, _doubt_of_decimals(table, source, target) if trust is Trust.OTHER else ""


def _repeats_under(table: Table, pair: Pair, group: Pair) -> bool:
    """Whether an id alone does not tell a node, as where two data sets both have a record 1."""
    columns = [table.whole(at).column.cast(pa.large_string()) for at in (*pair[:2], *group[:2])]
    both = pa.concat_tables(pa.table(columns[end::2], ["id", "group"]) for end in (0, 1)).drop_null()
    return len(both["id"].unique()) < len(both.group_by(["id", "group"]).aggregate([]))


def _is_relation(table: Table, at: int, source: int, target: int) -> bool:
    """As in "Ann knows Bob": a few words that are never an endpoint, beside two columns of names that meet."""
    if any(table.whole(each).content is not Content.TEXT for each in (at, source, target)):
        return False
    n_relations, *counts = (len(table.whole(each).distinct) for each in (at, source, target))
    is_apart = 2 * n_relations <= min(counts) and not (table.n_shared(at, source) or table.n_shared(at, target))
    return is_apart and 10 * table.n_shared(source, target) >= min(counts)


def _doubt_of_decimals(table: Table, *ends: int) -> str:
    """Ids with a decimal point, such as arXiv's 0704.0001, recur in both columns."""
    if not any(len(each.numbers) and each.content is Content.FRACTION for each in map(table.head, ends)):
        return ""
    first, second = map(table.whole, ends)
    recur = 4 * table.n_shared(*ends) >= min(len(first.distinct), len(second.distinct))
    return "" if recur and first.content is second.content else "ids seldom have decimals"


def _doubt_of_two(table: Table, first: int, second: int) -> str:
    """Also of a table with a row for each node that says something about it, such as its name, age or cluster."""
    is_named = table.role(second) is not Role.UNNAMED
    is_unlike = table.head(first).content is not table.head(second).content
    if (doubt := _doubt_of_decimals(table, first, second)) or not (is_named or is_unlike):
        return doubt
    nodes, others = table.whole(first), table.whole(second)
    if len(nodes.column) < 10 or not nodes.is_unique:
        return ""
    is_property = is_named and name_node_and_property(table.name(first), table.name(second))
    if table.n_shared(first, second):  # small numbers coincide, so the names must tell
        is_of_nodes = is_property and others.is_numeric
    else:
        is_of_nodes = is_property or 4 * len(others.distinct) <= len(nodes.column) or (is_unlike and nodes.is_serial)
    return f"{table.title(first)} never repeats, as in a table of nodes" if is_of_nodes else ""


def _doubt_of_three(table: Table, *columns: int) -> str:
    first, second, third = map(table.whole, columns)
    leads = f"{table.title(columns[0])} may be a row number, an id, a time or a layer"
    if third.content not in (first.content, second.content):
        return ""
    if first.content is not second.content:
        return "the first two columns hold different types"
    if table.role(columns[0]) is Role.ID and first.is_unique:
        return leads
    if first.content is Content.TEXT:
        own, *others = (table.n_shared(*pair) for pair in combinations(columns, 2))
        is_odd = max(others) > 2 * own or (not own and 2 * len(third.distinct) > len(second.distinct))
        return "the first two columns share the fewest values" if is_odd else ""
    is_clock = (first.is_serial and not second.is_serial) or (first.is_time and not second.is_time)
    if is_clock or (first.step > 1 == second.step and len(first.distinct) >= 10):
        return leads
    # Endpoints have about the same range. A few rows show too little of it, unless the first column stands apart.
    if len(first.column) < (3 if first.span[0] > 10 * second.span[1] else 10):
        return ""
    near, outer, later = (_overlap(one.span, other.span) for one, other in combinations((first, second, third), 2))
    middle = f"{table.title(columns[1])} may be a relation or a layer"
    return leads if later >= 0.3 + 2 * near else middle if outer >= 0.6 + 2 * near else ""


def _overlap(one: tuple[float, float], other: tuple[float, float]) -> float:
    return max(min(one[1], other[1]) - max(one[0], other[0]) + 1, 0) / (max(*one, *other) - min(*one, *other) + 1)


def _likely(table: Table, columns: list[int], given: int | None) -> list[Ends]:
    """For advice only: the pairs of one type that share the most values."""
    contents = [table.whole(at).content for at in columns[:MOST_COMPARED]]
    for at in range(2, len(contents) - 1):  # a chromosome and a start, or a type and an id, for each endpoint
        is_repeated = contents[:2] == contents[at : at + 2] == [Content.TEXT, Content.WHOLE]
        if is_repeated and table.n_shared(columns[0], columns[at]):
            return [(columns[:2], columns[at : at + 2])]
    ids = [at for at in columns[:MOST_COMPARED] if at == given or not table.whole(at).is_serial]
    pairs = [pair for pair in combinations(ids, 2) if table.whole(pair[0]).content is table.whole(pair[1]).content]
    shared = {pair: table.n_shared(*pair) for pair in pairs if given in (None, *pair)}
    best = [pair for pair in sorted(shared, key=lambda pair: -shared[pair]) if 2 * shared[pair] >= max(shared.values())]
    return [([source], [target]) for source, target in best[: 2 if any(shared.values()) else 3]]
