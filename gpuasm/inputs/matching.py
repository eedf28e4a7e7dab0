"""The one matcher of ids. Its time depends on how many are asked for, wherever the ids allow it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .forms import plural
from .ids import are_plain_text, as_names, as_nodes, as_objects, id_text
from .sides import share_ids, sided

MISSING = -1
NAMES_SHOWN = 5
FEW = 8  # for one id in so many, a binary search beats building a table


class Named(NamedTuple):
    """A graph's nodes, without its edges. A `Graph` serves as one too."""

    n_nodes: int
    ids: np.ndarray | None  # None if they have only their positions
    sides: np.ndarray | None = None

    @property
    def nodes(self) -> np.ndarray:
        return np.arange(self.n_nodes) if self.ids is None else self.ids


def name_nodes(nodes: np.ndarray) -> str:
    """For a message: "node 7", or "12 nodes: 7, 8, ..."."""
    return f"node {listed(nodes)}" if len(nodes) == 1 else f"{plural(len(nodes), 'node')}: {listed(nodes)}"


def listed(names: np.ndarray) -> str:
    return ", ".join(map(repr, names[:NAMES_SHOWN].tolist())) + ", ..." * (len(names) > NAMES_SHOWN)


def positions_in(
    ids: np.ndarray, wanted: np.ndarray, sides: np.ndarray | None = None, wanted_sides: np.ndarray | None = None
) -> np.ndarray:
    """Where each wanted id stands among `ids`, or `MISSING`. One without an equal is compared as text: 7 finds "7"."""
    found = np.full(len(wanted), MISSING)
    if not (len(ids) and len(wanted)):
        return found
    if sides is not None and wanted_sides is not None:
        for side in (0, 1):
            places, asking = np.flatnonzero(sides == side), wanted_sides == side
            found[asking] = np.append(places, MISSING)[positions_in(ids[places], wanted[asking])]
        return found
    if ids.dtype.kind in "iu" and np.result_type(ids, wanted).kind in "iu":
        order = None if ascends(ids) else np.argsort(ids)
        at = np.searchsorted(ids if order is None else ids[order], wanted).clip(None, len(ids) - 1)
        at = at if order is None else order[at]
        return np.where(ids[at] == wanted, at, MISSING)
    found = _equal_positions(ids, wanted)
    if len(missing := np.flatnonzero(found == MISSING)) and not all(map(are_plain_text, (wanted[missing], ids))):
        spare = np.setdiff1d(np.arange(len(ids)), found)  # an id that has its equal is never taken for another
        table = dict(zip(map(id_text, ids[spare].tolist()), spare.tolist(), strict=True))
        found[missing] = [table.get(id_text(each), MISSING) for each in wanted[missing].tolist()]
    return found


def _equal_positions(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if FEW * len(wanted) < len(ids):
        with suppress(TypeError):  # ids of several types have no order
            at = np.searchsorted(ids, wanted.astype(ids.dtype, casting="safe"))
            found = np.where(ids.take(at, mode="clip") == wanted, at, MISSING)
            if (found != MISSING).all() or ascends(ids):
                return found
    table = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    return np.fromiter((table.get(each, MISSING) for each in wanted.tolist()), np.int64, len(wanted))


def are_same(one: np.ndarray | None, other: np.ndarray | None) -> bool:
    with suppress(TypeError):  # pd.NA among the names
        return one is other or np.array_equal(one, other)  # type: ignore[arg-type]
    return False


def ascends(ids: np.ndarray) -> bool:
    with suppress(TypeError, ValueError):
        return bool((ids[1:] > ids[:-1]).all())
    return False


def split_sides(names: np.ndarray, graph: Any, option: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The ids and the sides. A bipartite graph's nodes are named by (side, id), or where that is enough, by id."""
    if graph.sides is None or not len(names):
        return names, None
    are_shared, pairs = share_ids(graph.nodes, graph.sides), names.tolist()
    are_pairs = all(isinstance(pair, tuple) and len(pair) == 2 and pair[0] in (0, 1, "0", "1") for pair in pairs)
    if are_pairs and (are_shared or pairs[0] not in graph.nodes.tolist()):
        return as_names(name for _, name in pairs), np.array([side for side, _ in pairs], np.int8)
    if are_shared:
        raise ValueError(
            f"the two sides of this graph share ids, so {option} must name each node as (side, id), such as "
            f"{sided(graph.nodes[:1], graph.sides[:1])[0]!r}. A file needs a column named side, of 0 or 1"
        )
    return names, None


def united(parts: Sequence[Named]) -> tuple[Named, list[np.ndarray | None]]:
    """The nodes of all the parts, sorted unless all have the same, and where each part's own now stand."""
    if all(are_same(part.nodes, parts[0].nodes) and are_same(part.sides, parts[0].sides) for part in parts):
        return next((part for part in parts if part.ids is not None), parts[0]), [None] * len(parts)
    keys = [part.nodes.tolist() for part in parts]
    types = {type(name) for names in keys for name in names}
    if types == {int, str}:  # as in one table, where 7 among names is text, and "7" among numbers is a number
        spelled = iter(as_nodes([id_text(name) for names in keys for name in names]).tolist())
        keys = [list(islice(spelled, len(names))) for names in keys]
    if has_sides := parts[0].sides is not None:
        keys = [list(zip(part.sides.tolist(), names, strict=True)) for part, names in zip(parts, keys, strict=True)]  # type: ignore[union-attr]
    distinct = list(dict.fromkeys(key for names in keys for key in names))
    with suppress(TypeError):
        distinct = sorted(distinct)
    places: Any = [_equal_positions(as_objects(distinct), as_objects(names)) for names in keys]
    if not has_sides:
        return Named(len(distinct), as_names(distinct)), places
    sides, ids = zip(*distinct, strict=True)
    return Named(len(distinct), as_names(ids), np.array(sides, np.int8)), places
