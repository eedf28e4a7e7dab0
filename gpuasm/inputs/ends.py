"""Finds the two columns that hold the ends of a table's edges, from their names and their values together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from .column_names import Pair, Role, Trust, name_node_and_property, says_source, words
from .first_rows import Kind, Sample

MOST_COMPARED = 8  # columns. Without telling names, the ends are among the first few
_MEASURES = (Role.WEIGHT, Role.TIME, Role.DISTANCE, Role.STATISTIC)

Ends = tuple[int, int]


class Readings(NamedTuple):
    """The pairs of columns that may be the ends, likeliest first."""

    pairs: list[Ends]
    doubt: str = ""  # why the first cannot be taken without asking


def by_names(sample: Sample, pairs: Sequence[Pair], free: Sequence[int], given: int | None) -> Readings | None:
    """The best pair of names whose values can be ids. `given` is an end that the user chose."""
    paired = {at for pair in pairs for at in pair[:2]}
    usable = [pair for pair in pairs if {*pair[:2]} <= {*free} and given in (None, *pair[:2])]
    usable = [pair for pair in usable if _may_be_ends(sample, pair)]
    if given is not None:
        return Readings([min(usable, key=lambda pair: pair.trust)[:2]]) if usable else None

    def rivals(pair: Pair) -> list[int]:
        """The columns before a pair that could be ends themselves."""
        before = [at for at in free if at < min(pair[:2]) and (at not in paired or pair.trust is Trust.OTHER)]
        return [at for at in before if _may_be_end(sample, at) and not _describes_row(sample, at)]

    usable = [pair for pair in usable if not (len(rivals(pair)) > 1 and _is_span(sample, pair))]
    if not usable:
        return None
    best = usable[0] if len(usable) == 1 else _best(sample, usable)
    ends, others = best[:2], rivals(best)
    if best.trust is not Trust.USUAL and len(others) > 1 and sample[others[0]].kind is sample[others[1]].kind:
        return Readings([ends, (others[0], others[1])], "two pairs of columns could be the ends")
    if [words(sample.name(at)) for at in ends] == [("x",), ("y",)] and free[0] < min(ends):
        return Readings([ends], f"{' and '.join(map(sample.title, ends))} may be the coordinates of each node")
    # A last column called source often names the database that a row came from.
    if others and best.source > best.target and not sample.n_shared(*ends):
        doubt = f"{sample.title(best.source)} shares no value with {sample.title(best.target)}"
        return Readings([(others[0], best.target), ends], doubt)
    return Readings([ends])


def _may_be_ends(sample: Sample, pair: Pair) -> bool:
    if pair.trust is Trust.USUAL:
        return True
    named = [at for at in pair[:2] if len(sample.name(at)) > 1]  # beside an s, a t is no time
    if any(sample.role(at) not in (Role.UNNAMED, Role.UNKNOWN, Role.ID) for at in named):
        return False
    return {sample[at].kind for at in pair[:2]} <= {Kind.WHOLE, Kind.TEXT}


def _is_span(sample: Sample, pair: Pair) -> bool:
    """From and to, or start and end, as the bounds of a time or of a stretch of a chromosome."""
    if words(sample.name(pair.source)) not in (("from",), ("start",)):
        return False
    first, last = sample[pair.source], sample[pair.target]
    if first.is_time or first.kind is Kind.FRACTION:
        return True
    in_order = bool(first.numbers) and all(map(float.__le__, first.numbers, last.numbers))
    return in_order and pair.trust is not Trust.USUAL


def _best(sample: Sample, pairs: list[Pair]) -> Pair:
    """What describes the ends has fewer values than they have, and so has a spelling of them with gaps."""

    def n_values(pair: Pair) -> int:
        return len(sample[pair.source].distinct | sample[pair.target].distinct)

    def preference(pair: Pair) -> tuple[int, ...]:
        """Of several spellings of the same nodes, a bare node1 is meant as their name, and an id has no gaps."""
        said = words(sample.name(pair.source))
        if pair.trust is Trust.USUAL:
            return pair.trust, len("".join(said + words(sample.name(pair.target))))
        return pair.trust, -n_values(pair), 0 if len(said) <= 2 else 1 if "id" in said else 2, min(pair[:2])

    first, *others = sorted(pairs, key=preference)
    rival = next((pair for pair in others if pair.trust is Trust.NODES), None)
    if rival is None or first.trust is not Trust.USUAL or sample.n_shared(*first[:2]):
        return first
    return rival if not says_source(sample.name(rival.source)) and n_values(rival) > n_values(first) else first


def _may_be_end(sample: Sample, at: int) -> bool:
    return sample.role(at) not in _MEASURES and sample[at].kind in (Kind.WHOLE, Kind.TEXT)


def _describes_row(sample: Sample, at: int) -> bool:
    """A relation, a record's id or a time, by its name and values."""
    role, values = sample.role(at), sample[at]
    if role is Role.LABEL or values.is_time:
        return True
    return values.is_unique and (values.is_rising or (role is Role.ID and len(values.fields) > 1))


def by_values(sample: Sample, free: Sequence[int], given: int | None) -> Readings:
    """The first two columns that can be ends, unless the values speak for others.

    Rows are often sorted by source, and then the first ones share few values between their ends. So the lack of shared
    values counts only where other columns have them. And since numbers coincide, they only ever raise a doubt.
    """
    if len(free) == 2 or not sample.n_rows:
        return _only_two(sample, free[0], free[1])
    columns = [at for at in free[: 4 * MOST_COMPARED] if at == given or _may_be_end(sample, at)]
    if len(unlabelled := [at for at in columns if at == given or sample.role(at) is not Role.LABEL]) > 1:
        columns = unlabelled
    columns = columns[:MOST_COMPARED]
    if given is not None:  # its partner more likely follows it
        columns = [given, *sorted((at for at in columns if at != given), key=lambda at: at < given)]
    if Kind.FRACTION in (sample[free[0]].kind, sample[free[1]].kind) and given is None:
        if sample.role(free[0]) is sample.role(free[1]) and sample.overlap(*free[:2]) >= 0.25:
            return Readings([(free[0], free[1])])  # ids such as arXiv's 0704.0001
        if any(sample[at].kind is Kind.FRACTION and sample.role(at) is Role.UNNAMED for at in free[:2]):
            return Readings(_ranked(sample, columns, given) or [(free[0], free[1])], "ids seldom have decimals")
    if len(columns) < 2:
        return Readings([(free[0], free[1])], "no two columns look like ids")
    if len(columns) == 2:
        is_odd = columns != list(free[:2]) and given is None and sample[columns[0]].kind is not sample[columns[1]].kind
        return Readings([(columns[0], columns[1])], "no two columns hold ids of one type" * is_odd)

    if given is None and _leads_with_record(sample, *columns[:3]):
        doubt = f"{sample.title(columns[0])} may be a row number, an id or a time"
        is_text = sample[columns[1]].kind is Kind.TEXT and sample[columns[0]].kind is not Kind.TEXT
        is_named_so = sample.role(columns[0]) is Role.ID or sample[columns[0]].is_time
        if not ((is_text and sample.n_shared(*columns[1:3])) or (is_named_so and sample.share_many(*columns[1:3]))):
            return Readings([*_ranked(sample, columns[1:], given), (columns[0], columns[1])], doubt)
        return by_values(sample, [at for at in free if at != columns[0]], given)
    first_two = (columns[0], columns[1])
    others = [pair for pair in _alike(sample, columns, given) if pair != first_two]
    if (found := _shared_text(sample, first_two, others)) is not None:
        return Readings([found])
    if doubt := next(filter(None, (_doubt(sample, first_two, other) for other in others)), ""):
        return Readings(_ranked(sample, columns, given), doubt)
    # With no names to go by, more numbers than two ends and a weight could be a layer's, or a class of each end.
    n_numeric = sum(sample[at].is_numeric and not sample[at].is_time for at in free[:MOST_COMPARED])
    if others and n_numeric > 3 and sample.role(columns[0]) is Role.UNNAMED:
        ranked = _ranked(sample, columns, given)
        if sample.n_pairs(*first_two) >= 0.9 * sample.n_rows:
            ranked = list(dict.fromkeys([first_two, *ranked]))
        return Readings(ranked, "several columns hold whole numbers, and none has a name")
    return Readings([first_two])


def unless_of_nodes(sample: Sample, readings: Readings) -> Readings:
    """Doubt a table that has a row for each node and says something about it, such as its name, age or cluster."""
    first, second = readings.pairs[0]
    if readings.doubt or sample.n_rows < 10 or not (sample[first].is_unique and sample[second].distinct):
        return readings
    is_named, is_unlike = sample.role(second) is not Role.UNNAMED, sample[first].kind is not sample[second].kind
    is_property = is_named and name_node_and_property(sample.name(first), sample.name(second))
    if sample.n_shared(first, second):  # small numbers coincide, so the names must tell
        is_of_nodes = sample.role(second) is Role.LABEL or (is_property and sample[second].is_numeric)
    else:  # the first rows of a large graph may share no value either, or all end in one hub
        has_few = (is_named or is_unlike) and 4 * len(sample[second].distinct) <= sample.n_rows
        is_of_nodes = is_property or has_few or (is_unlike and sample[first].is_rising)
    doubt = f"{sample.title(first)} never repeats, as in a table of nodes"
    return readings._replace(doubt=doubt * is_of_nodes)


def _only_two(sample: Sample, first: int, second: int) -> Readings:
    fractions = [sample[at] for at in (first, second) if sample[at].kind is Kind.FRACTION]
    # Ids with a decimal point, such as arXiv's 0704.0001, recur and have about the same number of decimals.
    lengths = {len(value.partition(".")[2]) for values in fractions for value in values.distinct}
    are_measures = len(fractions) == 1 or (fractions and (len(lengths) > 2 or all(v.is_unique for v in fractions)))
    odd = [at for at in (first, second) if sample[at].kind is Kind.DATE or sample.role(at) in _MEASURES]
    doubt = f"{sample.title(odd[0])} seems to hold no ids" if odd else ""
    doubt = "ids seldom have decimals" if are_measures else doubt
    return Readings([(first, second)], "" if doubt and sample.share_many(first, second) else doubt)


def _leads_with_record(sample: Sample, first: int, second: int, third: int) -> bool:
    """Whether the first column is unlike the second in the way of a record's id or time, and two alike follow."""
    if sample[second].kind is not sample[third].kind:
        return False
    if sample[first].is_time and not sample[second].is_time:
        return True
    if sample.role(first) is Role.ID and set(words(sample.name(first))) <= {"id", "index", "key", "edge", "row"}:
        return sample[first].is_unique
    # A clock ticks in equal steps, or stands above all the ids. Sorted sources do neither.
    times, ids = sample[first].numbers, sample[second].numbers
    is_varied = min(len(sample[at].distinct) for at in (first, third)) >= 10
    is_sorted = is_varied and ids and times and times == sorted(times)
    if is_sorted and (times[0] > max(ids) or (_step(times) > 1 and _step(ids) == 1)):
        return True
    is_unlike = sample[second].kind is Kind.TEXT or len(sample[second].distinct) < 0.9 * sample.n_rows
    return sample[first].is_unique and sample[first].is_rising and is_unlike


def _step(numbers: list[float]) -> int:
    return math.gcd(*(int(number - numbers[0]) for number in numbers if abs(number) < 2**53))


def _alike(sample: Sample, columns: Sequence[int], given: int | None) -> list[Ends]:
    """The pairs of one type, other than times."""
    return [
        (first, second)
        for first, second in combinations(columns, 2)
        if given in (None, first)
        and sample[first].kind is sample[second].kind
        and sample[first].is_time == sample[second].is_time
    ]


def _shared_text(sample: Sample, first_two: Ends, others: list[Ends]) -> Ends | None:
    """The one pair that shares names, where a relation stands before or between the ends."""
    sharing = [pair for pair in others if sample.n_shared(*pair)]
    if sample.n_shared(*first_two) or len(sharing) != 1:
        return None
    found = sharing[0]
    is_clear = sample.overlap(*found) >= 0.1 and 2 * sample.n_pairs(*found) >= sample.n_pairs(*first_two)
    is_clear = is_clear and not any(sample[at].is_unique for at in first_two if at not in found)
    return found if is_clear and sample[found[0]].kind is Kind.TEXT and found[0] in first_two else None


def _doubt(sample: Sample, first_two: Ends, other: Ends) -> str:
    """Why another pair might be the ends, if it might."""
    fewest, others_fewest = (min(len(sample[at].distinct) for at in pair) for pair in (first_two, other))
    titles = " and ".join(map(sample.title, other))
    if sample[first_two[0]].kind is not sample[first_two[1]].kind and not sample.n_shared(*first_two):
        return f"{' and '.join(map(sample.title, first_two))} hold different types, and {titles} the same"
    if sample[other[0]].is_time:
        return ""
    # A layer or a relation has few values, so with one of the ends it makes the same pair again and again.
    repeats = sample.n_pairs(*other) >= 1.5 * sample.n_pairs(*first_two) and others_fewest >= 2 * fewest
    if repeats and sample.overlap(*other) >= 0.25:
        return "one of the first two columns has few values, as a layer or a relation has"
    if sample[other[0]].kind is Kind.TEXT and other[0] in first_two:
        if sample.share_many(*other):
            return f"{titles} share values, as ends do"
        is_varied = 2 * len(sample[other[1]].distinct) > len(sample[first_two[1]].distinct)
        return "no two columns share a value" if is_varied and not sample.n_shared(*first_two) else ""
    if first_two[0] in other or fewest < 10:
        return ""
    if sample.share_many(*other) and 4 * sample.overlap(*first_two) < sample.overlap(*other):
        return f"{titles} share more values than the first two columns do"
    return ""


def _ranked(sample: Sample, columns: Sequence[int], given: int | None) -> list[Ends]:
    """The likeliest pair, any that comes close, and the first two columns, whatever they look like."""

    def likelihood(pair: Ends) -> float:
        is_record = _describes_row(sample, pair[0]) or sample[pair[1]].is_time
        return (sample.n_shared(*pair) + 1) ** 2 * sample.n_pairs(*pair) / (sample.n_rows**3 if is_record else 1)

    pairs = sorted(_alike(sample, columns, given), key=likelihood, reverse=True)
    best = [pair for pair in pairs[:2] if 4 * likelihood(pair) >= likelihood(pairs[0])]
    if not (best and sample.share_many(*best[0]) and sample.n_shared(*best[0]) > 3):  # the first rows show too little
        best += [pair for pair in pairs if pair[1] in columns[:3]]
    return list(dict.fromkeys(best + [(columns[0], second) for second in columns[1:2]]))
