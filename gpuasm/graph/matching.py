"""Finds nodes by their ids, in time that depends on how many are asked for wherever the ids allow it."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ..inputs.ids import as_objects
from ..inputs.labels import MISSING

FEW = 8  # for one id in so many, a binary search beats building a table


def positions_in(
    ids: np.ndarray, wanted: np.ndarray, sides: np.ndarray | None = None, wanted_sides: np.ndarray | None = None
) -> np.ndarray:
    """Where each wanted id stands among `ids`, or `MISSING`. As for labels, 7 finds "7" if it finds no 7."""
    found = np.full(len(wanted), MISSING)
    if not (len(ids) and len(wanted)):
        return found
    if sides is not None and wanted_sides is not None:
        for side in (0, 1):
            places, asking = np.flatnonzero(sides == side), wanted_sides == side
            found[asking] = np.append(places, MISSING)[positions_in(ids[places], wanted[asking])]
        return found
    are_integers = np.result_type(ids, wanted).kind in "iu" if ids.dtype.kind in "iu" else False
    if are_integers or FEW * len(wanted) < len(ids):
        with suppress(TypeError):  # ids of several types have no order
            at = np.searchsorted(ids, wanted if are_integers else wanted.astype(ids.dtype, casting="safe"))
            found = np.where(ids.take(at, mode="clip") == wanted, at, MISSING)
            if (found != MISSING).all() or ((are_integers or _are_text(wanted)) and ascends(ids)):
                return found
    if are_integers:
        order = np.argsort(ids)
        return np.append(order, MISSING)[positions_in(ids[order], wanted)]
    table = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    found = np.fromiter((table.get(each, MISSING) for each in wanted.tolist()), np.int64, len(wanted))
    if len(missing := np.flatnonzero(found == MISSING)) and not (_are_text(wanted[missing]) and _are_text(ids)):
        is_spare = np.ones(len(ids), bool)
        is_spare[found[found != MISSING]] = False
        table = dict(zip(map(str, ids[is_spare].tolist()), np.flatnonzero(is_spare).tolist(), strict=True))
        found[missing] = [table.get(str(each), MISSING) for each in wanted[missing].tolist()]
    return found


def ascends(ids: np.ndarray) -> bool:
    try:
        return bool((ids[1:] > ids[:-1]).all())
    except (TypeError, ValueError):
        return False


def _are_text(ids: np.ndarray) -> bool:
    return set(map(type, ids.tolist())) == {str}


def spelt_like(ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    """New ids in the type of the others, where that loses nothing. In one table, too, 7 among names is text."""
    if others.dtype.kind in "iu" and ids.dtype.kind in "iu" and np.result_type(ids, others).kind in "iu":
        return ids
    return as_objects(list(map(str, ids.tolist())) if ids.dtype.kind in "iu" and _are_text(others) else ids.tolist())
