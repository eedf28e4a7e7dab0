"""Chooses a table's columns by the rules in docs/inputs.md, or refuses with the options for each likely reading."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import column_names
from .advice import FEATURES_HINT, TWO_SIDES, UNWEIGHTED, Fix, InputError
from .column_names import Role, plain_name
from .column_values import Table
from .endpoints import Ends, find_endpoints
from .matrix_tables import are_measurements, is_table_of_ties
from .reading import COLUMN_OPTIONS, Column, Reading, as_columns

Choices = tuple[list[int | None], str]  # the likely weights, best first, and why the first needs to be asked about


class Columns(NamedTuple):
    """Positions of the columns in use. Where the source is the target, its values match `JOINED_ENDS`."""

    sources: list[int]
    targets: list[int]
    weight: int | None
    layer: int | None
    note: str  # which columns were used, and which not
    if_shared: InputError | None  # the endpoints are two sides, and this is raised if any id is on both
    unused_sign: str | None  # the name of a column of signs that is not the weight

    @property
    def positions(self) -> list[int]:
        return [at for at in (*self.sources, *self.targets, self.layer, self.weight) if at is not None]


def _listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + more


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


def _option_for(table: Table, *columns: int) -> Any:
    """What `find_column` takes for each column: its name if that is its own, else its position."""
    if len(columns) > 1:
        return [_option_for(table, at) for at in columns]
    name = table.name(at := columns[0])
    if table.names and name.strip() and name.isprintable() and table.names.index(name) == at:
        return name
    return f"0{at}" if str(at) in (table.names or ()) else at


def end_options(table: Table, ends: Ends) -> dict[str, Any]:
    return {"source": _option_for(table, *ends[0]), "target": _option_for(table, *ends[1])}


def choose_columns(table: Table, reading: Reading, two_sides: bool = False) -> Columns:
    """Take the columns that were asked for, and find the others. `two_sides` is for a file that declares them."""
    sources, targets, weights, layers = asked = [
        [find_column(table.names, table.width, role, column) for column in as_columns(getattr(reading, role))]
        for role in COLUMN_OPTIONS
    ]
    taken = [*{*sources, *targets}, *weights, *layers]  # both endpoints may have one column for their chromosome
    if len(set(taken)) < len(taken) or sources == targets != []:
        raise ValueError("source, target, weight and layer must be different columns")
    if len(sources) != len(targets) and len(sources) + len(targets) > 1:
        raise ValueError(f"source has {len(sources)} columns and target {len(targets)}, but they need as many")
    own = [at for at in table.data_columns() if at not in layers]

    def weights_for(ends: Ends) -> Choices:
        if reading.weight is not True:
            return [*weights] or [None], ""
        third = own[2] if len(own) == 3 and {*ends[0], *ends[1]} == {*own[:2]} else None
        return find_weight(table, [at for at in own if at not in ends[0] + ends[1]], third, min(ends[0]))

    readings, doubt = ([(sources, targets)], "") if sources and targets else _find_ends(table, own, asked)
    if doubt:
        options = [(ends, weights_for(ends)[0][0]) for ends in readings]
        options[1:1] = [(ends, weights_for(ends)[0][-1]) for ends in readings[:1]]
        fixes = {fix.purpose: fix for fix in (_reading(table, *each, reading) for each in options)}
        hint = "" if fixes else ". Name them with the options source and target"
        raise table.refusal(f"cannot tell which columns hold the edges: {doubt}{hint}", *fixes.values())
    ends, weight = readings[0], chosen_weight(table, *weights_for(readings[0]))
    unused, layer = [at for at in own if at not in (*ends[0], *ends[1], weight)], next(iter(layers), None)
    source, target = (" and ".join(map(table.title, each)) for each in ends)
    note = f"both endpoints are in {source}" if ends[0] == ends[1] else f"source is {source}, target is {target}"
    note += ", no weights" if weight is None else f", weight is {table.title(weight)}"
    note += "" if layer is None else f", layer is {table.title(layer)}"
    note += f"; not used: {_listed(list(map(table.title, unused)))}" if unused else ""
    if_shared = _if_shared(table, ends, bool(sources and targets), two_sides) if len(ends[0]) == 1 else None
    return Columns(*ends, weight, layer, note, if_shared, column_names.find_sign(map(table.name, unused)))


def _find_ends(table: Table, own: list[int], asked: list[list[int]]) -> tuple[list[Ends], str]:
    given = next(iter(asked[0] + asked[1]), None)
    free = sorted({at for at in own if at not in asked[2]} | {*asked[0], *asked[1]})
    if given is None and are_measurements(table, free):
        raise table.refusal(
            f"these {table.width:,} columns of numbers are no list of edges, nor a square matrix with the same nodes "
            f"in its rows and columns. {FEATURES_HINT}. For edges, name their columns with source and target",
            *[TWO_SIDES] if is_table_of_ties(table) else [],
        )
    readings, doubt = find_endpoints(table, free, given)
    if doubt and len([at for at in free if not column_names.says_weight(table.name(at))]) < 2:
        found = f"the columns are {_listed(list(map(repr, table.names)))}" if table.names else "it has only one"
        raise table.refusal(f"an edge list needs a source and a target column, but {found}")
    return [ends[::-1] if ends[0] == asked[1] or ends[1] == asked[0] else ends for ends in readings], doubt


def find_weight(table: Table, spare: list[int], third: int | None = None, first: int = -1) -> Choices:
    """`third` is the last of three columns, where the first two are the endpoints. `first` is where those start."""

    def has_numbers(at: int) -> bool:  # one is enough, so that a bad value among weights is refused, not ignored
        return bool(table.head(at).n_numbers or table.whole(at).n_numbers)

    named = [at for at in spare if plain_name(table.name(at)) == "weight"]
    if named := named or [at for at in spare if table.role(at) is Role.WEIGHT and has_numbers(at)]:
        return ([*named], "") if len(named) == 1 else ([*named[:4], None], "several columns could be the weight")
    if third is not None and table.role(third) is Role.UNNAMED and has_numbers(third):
        if (values := table.whole(third)).is_time or (values.is_serial and len(values.column) >= 10):
            return [None, third], f"{table.title(third)} may be a time or an id, and no weight"
        return [third], ""
    excused = (Role.WEIGHT, Role.ID, Role.TIME, Role.LAYER)
    numeric = [at for at in spare if table.role(at) not in excused and table.whole(at).is_numeric]
    if not numeric:
        return [None], ""
    pairs = column_names.find_pairs(table.names or ())  # these describe the endpoints
    paired = {at for pair in pairs for at in pair[:2] if table.role(at) is not Role.UNNAMED}
    likely = [at for at in numeric if at > first and at not in paired and not column_names.says_cost(table.name(at))]
    likely = likely[:3] if table.names else [at for at in likely if not table.whole(at).is_time][-1:]
    doubt = f"cannot tell whether to weigh the edges by {_listed(list(map(table.title, numeric)))}"
    return [*likely, None], f"{doubt}. The option weight names a column that grows with the strength of a tie"


def chosen_weight(table: Table, choices: list[int | None], doubt: str) -> int | None:
    def weighing(at: int) -> Fix:
        return Fix(f"If more in {table.title(at)} means a stronger tie", {"weight": _option_for(table, at)})

    if doubt:
        raise table.refusal(doubt, *(UNWEIGHTED if at is None else weighing(at) for at in choices))
    return choices[0]


def _reading(table: Table, ends: Ends, at: int | None, reading: Reading) -> Fix:
    purpose = "For edges between {} and {}".format(*(" with ".join(map(table.title, each)) for each in ends))
    if reading.weight is not True or table.width == 2:
        return Fix(purpose, end_options(table, ends))
    if at is None:
        return Fix(f"{purpose} with no weights", end_options(table, ends) | {"weight": False})
    return Fix(f"{purpose} weighed by {table.title(at)}", end_options(table, ends) | {"weight": _option_for(table, at)})


def _if_shared(table: Table, ends: Ends, are_chosen: bool, is_declared: bool) -> InputError | None:
    names, titles = [table.name(at) for (at,) in ends], " and ".join(table.title(at) for (at,) in ends)
    apart = Fix("To keep the two sides apart", {"bipartite": True})
    if is_declared or column_names.name_different_things(*names):
        cause = "this graph is bipartite, but its two sides" if is_declared else f"{titles} are different things, but"
        return table.refusal(f"{cause} share ids, which would merge their nodes", apart)
    if are_chosen or not column_names.may_name_different_things(*names) or not table.head(ends[0][0]).is_numeric:
        return None
    same = Fix("If an id means the same node in both", end_options(table, ends))
    return table.refusal(f"{titles} share ids. If they are different things, that would merge nodes", apart, same)
