"""Chooses a table's source, target and weight columns, or refuses and gives the options for each likely reading."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from . import column_names, ends
from .advice import TWO_SIDES, UNWEIGHTED, Fix, InputError
from .column_names import USUAL_WEIGHTS, Role, Trust, plain_name
from .ends import Ends, Readings
from .first_rows import MISSING, Kind, Sample
from .forms import plural

Column = str | int  # a name, or a position counted from 0

MANY_COLUMNS = 6  # so many numeric ones are more likely measurements than edges
JOINED_ENDS = r"^(?P<source>[^()]+) \([^()]*\) (?P<target>[^()]+)$"  # Cytoscape names an edge "a (pp) b"


class Columns(NamedTuple):
    """Positions of the columns in use. Where the source is the target, its values match `JOINED_ENDS`."""

    source: int
    target: int
    weight: int | None
    note: str  # which columns were used, and which not
    if_shared: InputError | None = None  # the ends are two sides, and this is raised if any id is on both
    layer: int | None = None
    unused_sign: str | None = None  # the name of a column of signs that is not the weight

    @property
    def positions(self) -> list[int]:
        return [at for at in (self.source, self.target, self.layer, self.weight) if at is not None]


def _listed(names: list[str], most: int = 8) -> str:
    return ", ".join(name[:60] for name in names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def find_column(names: Sequence[object] | None, width: int, option: str, column: Column) -> int:
    """The position of the column that an option asks for. A name comes before a position that is spelled alike."""
    for spell in (str, str.casefold):
        spelled = [spell(str(name)) for name in names or ()]
        if spell(str(column)) in spelled:
            return spelled.index(spell(str(column)))
    if str(column).isdecimal() and int(column) < width:
        return int(column)
    found = f"the columns are {_listed(list(map(repr, names)))}" if names else f"there are {width} and no header"
    raise InputError(f"is no column: {found}. Give a name, or a position counted from 0", about={option: column})


def option_for(sample: Sample, at: int) -> Column:
    """What `find_column` takes for this column: its name if that is its own, else its position."""
    name = sample.name(at)
    if sample.names and name.strip() and name.isprintable() and sample.names.index(name) == at:
        return name
    return f"0{at}" if str(at) in (sample.names or ()) else at


def choose_columns(
    sample: Sample,
    source: Column | None,
    target: Column | None,
    weight: Column | bool,
    layer: Column | None = None,
    two_sides: bool = False,
) -> Columns:
    """Take the columns that were asked for, and find the others. `two_sides` is for a file that declares them."""
    asked = {"source": source, "target": target, "weight": None if isinstance(weight, bool) else weight, "layer": layer}
    chosen = {role: find_column(sample.names, sample.width, role, at) for role, at in asked.items() if at is not None}
    if len(set(chosen.values())) < len(chosen):
        raise ValueError(f"{' and '.join(chosen)} must be different columns")
    pairs = column_names.find_pairs(sample.names or ())
    own = [at for at in sample.data_columns() if at != chosen.get("layer")]
    # Columns that come in pairs describe the ends, and so are no weight. But score1 and score2 might be.
    paired = {at for pair in pairs for at in pair[:2] if _describes_ends(sample, pair)}
    spare = [at for at in own if at not in paired]

    def weights(pair: Ends) -> tuple[list[int | None], str]:
        if weight is not True:
            return [chosen.get("weight")], ""
        is_third = len(own) == 3 and set(pair) == set(own[:2])
        return _weights(sample, pair, [at for at in spare if at not in pair], own[2] if is_third else None)

    readings = _find_ends(sample, pairs, own, chosen)
    found = readings.pairs[0]
    candidates, doubt = weights(found)
    if readings.doubt:
        likely = list(takewhile(lambda at: at is not None, candidates))[:2]
        fixes = [_reading(sample, found, at, weight) for at in [*likely, None]]
        fixes += [_reading(sample, pair, weights(pair)[0][0], weight) for pair in readings.pairs[1:]]
        fixes = list({fix.purpose: fix for fix in fixes}.values())
        raise sample.refusal(f"cannot tell which columns hold the edges: {readings.doubt}", *fixes)
    if doubt:
        fixes = [_weighing(sample, at) for at in candidates]
        if (
            sample.names is None and sample[found[0]].kind is Kind.WHOLE and not two_sides
        ):  # as in MovieLens' older files
            purpose = f"{fixes[0].purpose}, where the ends are two kinds of node, such as users and items"
            fixes.append(Fix(purpose, {**fixes[0].options, "bipartite": True}))
        raise sample.refusal(doubt, *fixes)
    are_chosen = source is not None and target is not None
    if_shared = _two_sides(sample, found, candidates[0], weight, are_chosen, two_sides)
    note = _describe(sample, own, *found, candidates[0], chosen.get("layer"))
    sign = column_names.find_sign(sample.name(at) for at in own if at not in (*found, candidates[0]))
    return Columns(*found, candidates[0], note, if_shared, chosen.get("layer"), sign)


def _describes_ends(sample: Sample, pair: column_names.Pair) -> bool:
    role = sample.role(pair.source)
    return column_names.says_source(sample.name(pair.source)) or role not in (Role.WEIGHT, Role.UNNAMED)


def _find_ends(sample: Sample, pairs: list[column_names.Pair], own: list[int], chosen: dict[str, int]) -> Readings:
    if "source" in chosen and "target" in chosen:
        return Readings([(chosen["source"], chosen["target"])])
    given = chosen.get("source", chosen.get("target"))
    free = [at for at in own if at != chosen.get("weight") and plain_name(sample.name(at)) != "weight"]
    free = free if given is None else sorted({*free, given})
    if given is None and not any(pair.trust < Trust.OTHER for pair in pairs):
        _refuse_measurements(sample, free)
    readings = ends.by_names(sample, pairs, free, given)
    if readings is None and sample.index:  # a table grouped by its source and target has them as its index
        usual = [pair for pair in pairs if pair.trust is Trust.USUAL]
        readings = ends.by_names(sample, usual, [*free, *sample.index], given)
    if readings is None and given is None and (joined := _joined_ends(sample, free)) is not None:
        return Readings([(joined, joined)])
    if readings is None and len(free) < 2:
        names = _listed(list(map(repr, sample.names or ())))
        found = f"the columns are {names}" if names else f"it has {plural(sample.width, 'column')}"
        raise sample.refusal(f"an edge list needs a source and a target column, but {found}")
    if given is None:
        return readings or ends.unless_of_nodes(sample, ends.by_values(sample, free, given))
    readings = readings or ends.by_values(sample, free, given)
    others = [first + second - given for first, second in readings.pairs if given in (first, second)]
    others = others or [at for at in free if at != given][:1]
    return readings._replace(pairs=[(given, at) if "source" in chosen else (at, given) for at in others])


def _joined_ends(sample: Sample, free: list[int]) -> int | None:
    named = [at for at in free if sample.name(at) in ("name", "shared name") and sample[at].distinct]
    return next((at for at in named if all(re.search(r"\S \(.*\) \S", name) for name in sample[at].distinct)), None)


def _are_measurements(sample: Sample, free: list[int]) -> bool:
    """Many numeric columns, or a few of 0 and 1, after at most one of row names. Classes may follow them."""
    is_wide = len(free) >= MANY_COLUMNS and all(sample[at].is_numeric for at in free[1:MANY_COLUMNS])
    return is_wide or (len(free) > 2 and _are_flags(sample, free[1:MANY_COLUMNS]))


def is_pivot(sample: Sample, own: list[int]) -> bool:
    """Whether a word heads the first column, and an id each of the others."""
    names = [sample.name(at) for at in own]
    return len(names) > 2 and names[0][:1].isalpha() and all(map(str.isdecimal, names[1:]))


def is_table_of_ties(sample: Sample, has_row_names: bool = False) -> bool:
    """Whether a table of two kinds of node has one in its rows and the other in its columns, and is no edge list."""
    own = sample.data_columns()
    if not own or any(pair.trust < Trust.OTHER for pair in column_names.find_pairs(sample.names or ())):
        return False
    if not all(sample[at].is_numeric or not sample[at].distinct for at in own[1:]):
        return False
    if is_pivot(sample, own):
        return True
    first = sample[own[0]]
    if 1 < len(own) < MANY_COLUMNS and column_names.name_different_things(*map(sample.name, own[:2])):
        return False
    if len(own) > 3 and first.is_unique and not any(MISSING.isdisjoint(sample[at].fields) for at in own[1:]):
        return True  # edges would each have a target
    if first.kind is Kind.TEXT:
        return first.is_unique and (len(own) > 3 or _are_measurements(sample, own))
    has_row_names = has_row_names or any(sample[at].kind is Kind.TEXT for at in range(sample.width) if at not in own)
    has_ids = any(sample.role(at) is Role.ID for at in own[:2])
    has_ids |= len(own) == 3 and [sample.role(at) is Role.WEIGHT for at in own] == [False, False, True]
    return not has_ids and (has_row_names or _are_measurements(sample, own))


def _refuse_measurements(sample: Sample, free: list[int]) -> None:
    if not _are_measurements(sample, free):
        return
    pair = (free[0], free[1])
    are_ids = sample[free[0]].kind is sample[free[1]].kind is Kind.WHOLE and sample.n_pairs(*pair) > sample.n_rows / 2
    are_ids = are_ids and len(sample[free[1]].distinct) > 2 and abs(sample.n_rows - len(free)) > 1
    raise sample.refusal(
        f"these {sample.width:,} columns of numbers are no list of edges, nor a square matrix with the same nodes in "
        "its rows and columns. For samples by features, use gpuasm.sklearn.GraphClustering",
        *[_reading(sample, pair, None, True)] * are_ids,
        *[TWO_SIDES] * is_table_of_ties(sample),
    )


def _are_flags(sample: Sample, columns: list[int]) -> bool:
    return sample.n_rows > 2 and all(sample[at].distinct in ({"0", "1"}, {"0.0", "1.0"}) for at in columns)


def _weights(sample: Sample, pair: Ends, spare: list[int], third: int | None) -> tuple[list[int | None], str]:
    """The weight column or None. If that is in doubt: the choices, likeliest first, and the doubt.

    `third` is the last of three columns, where the first two are the ends.
    """
    for tier in ("weight", *USUAL_WEIGHTS[1:3], None, *USUAL_WEIGHTS[3:]):
        if tier is None:  # Weight (kg) or r.weight
            named = [at for at in spare if column_names.says_weight(sample.name(at)) and sample[at].has_numbers]
        else:
            named = [at for at in spare if plain_name(sample.name(at)) == tier]
            named = [at for at in named if tier in USUAL_WEIGHTS[:3] or sample[at].has_numbers][:1]
        if named:
            return ([*named], "") if len(named) == 1 else ([*named, None], "several columns could be the weight")
    if third in spare and sample.role(third) is Role.UNNAMED and not sample[third].is_time:
        if sample[third].is_rising and sample.n_rows >= 10:
            return [None, third], f"{sample.title(third)} keeps rising, so it may be a time or an id and no weight"
        return [third if sample[third].has_numbers else None], ""

    named = [at for at in spare if sample.role(at) is Role.WEIGHT and sample[at].has_numbers]
    unknown = [at for at in spare if sample.role(at) in (Role.UNNAMED, Role.UNKNOWN) and _is_measure(sample, at, pair)]
    statistics = [at for at in spare if sample.role(at) is Role.STATISTIC and sample[at].is_numeric]
    if len(unknown) == 1 and not (named or statistics) and column_names.is_plural_of_things(sample.name(unknown[0])):
        return [*unknown], ""
    if len(named) == 1 and not unknown:
        return [*named], ""
    if not (named or unknown or statistics):
        return [None], ""
    # A weight seldom comes before the ends. Where a type or layer follows each end, it comes after both.
    unknown.sort(key=lambda at: at < 2 * max(pair) - min(pair))
    unlikely = [at for at in unknown if at < min(pair)] + statistics
    likely = [at for at in (*named, *unknown) if at not in unlikely]
    titles = _listed([sample.title(at) for at in likely + unlikely])
    doubt = f"cannot tell whether to weigh the edges by {titles}: a weight must grow with the strength of a tie"
    return [*likely[:4], None, *unlikely[:1]], doubt


def _is_measure(sample: Sample, at: int, pair: Ends) -> bool:
    values = sample[at]
    is_row_number = at < min(pair) and values.is_rising
    return values.is_numeric and not values.is_time and not is_row_number


def _weighing(sample: Sample, at: int | None) -> Fix:
    if at is None:
        return UNWEIGHTED
    return Fix(f"If more in {sample.title(at)} means a stronger tie", {"weight": option_for(sample, at)})


def _reading(sample: Sample, pair: Ends, at: int | None, weight: Column | bool) -> Fix:
    purpose = f"For edges between {sample.title(pair[0])} and {sample.title(pair[1])}"
    options: dict[str, Column | bool] = {"source": option_for(sample, pair[0]), "target": option_for(sample, pair[1])}
    if weight is not True or sample.width == 2:
        return Fix(purpose, options)
    if at is None:
        return Fix(f"{purpose} with no weights", options | {"weight": False})
    return Fix(f"{purpose} weighed by {sample.title(at)}", options | {"weight": option_for(sample, at)})


def _two_sides(
    sample: Sample, pair: Ends, at: int | None, weight: Column | bool, are_chosen: bool, is_declared: bool
) -> InputError | None:
    names, titles = [sample.name(end) for end in pair], " and ".join(map(sample.title, pair))
    options = _reading(sample, pair, at, False).options
    apart = Fix("To keep the two sides apart", {"bipartite": True})
    if is_declared or column_names.name_different_things(*names):
        cause = "this graph is bipartite, but its two sides" if is_declared else f"{titles} are different things, but"
        return sample.refusal(f"{cause} share ids, which would merge their nodes", apart)
    if are_chosen or not column_names.may_name_different_things(*names) or sample[pair[0]].kind is not Kind.WHOLE:
        return None
    same = Fix("If an id means the same node in both", options)
    return sample.refusal(f"{titles} share ids. If they are different things, that would merge nodes", apart, same)


def _describe(sample: Sample, own: list[int], source: int, target: int, weight: int | None, layer: int | None) -> str:
    note = f"source is {sample.title(source)}, target is {sample.title(target)}"
    note = f"both ends are in {sample.title(source)}" if source == target else note
    note += ", no weights" if weight is None else f", weight is {sample.title(weight)}"
    note += "" if layer is None else f", layer is {sample.title(layer)}"
    unused = [sample.title(at) for at in own if at not in (source, target, weight)]
    return note + f"; not used: {_listed(unused)}" * bool(unused)
