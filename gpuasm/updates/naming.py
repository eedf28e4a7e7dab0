"""Hands the earlier clusters' labels on to the later ones, and says what became of each."""

import re
from typing import Any, NamedTuple

import numpy as np

from ..inputs.ids import as_objects
from ..inputs.labels import MISSING

NEW = "new-"
_NUMBER, _NEW = re.compile(r"(-?[0-9]{1,18})"), re.compile(NEW + r"([0-9]{1,18})")


class Lineage(NamedTuple):
    """Each pair of an earlier and a later cluster that share nodes. Clusters go by their positions."""

    names: np.ndarray  # of the earlier clusters
    sizes: np.ndarray
    earlier: np.ndarray
    later: np.ndarray
    counts: np.ndarray

    def heirs(self) -> np.ndarray:
        """The pairs that hold the largest share of each earlier cluster. A tie goes to the smaller later one."""
        ties = np.bincount(self.later, self.counts)[self.later]
        return self._largest(np.arange(len(self.counts)), self.earlier, ties)

    def bequests(self) -> np.ndarray:
        """The pairs along which a label passes: of the clusters that have the same heir, the largest share's."""
        return self._largest(self.heirs(), self.later, self.earlier)

    def _largest(self, pairs: np.ndarray, groups: np.ndarray, ties: np.ndarray) -> np.ndarray:
        is_alone = np.bincount(groups[pairs])[groups[pairs]] == 1
        rivals = pairs[~is_alone]
        rivals = rivals[np.lexsort((ties[rivals], -self.counts[rivals], groups[rivals]))]
        return np.append(pairs[is_alone], rivals[np.unique(groups[rivals], return_index=True)[1]])

    def table(self, names: np.ndarray, sizes: np.ndarray, bequests: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of `Update.changes`, for later clusters of these names and sizes."""
        heirs, n_later = self.heirs(), len(names)
        heir, parent = np.full(len(self.names), MISSING), np.full(n_later, MISSING)
        heir[self.earlier[heirs]] = self.later[heirs]
        sources = self._largest(np.arange(len(self.counts)), self.later, self.earlier)
        parent[self.later[sources]] = self.earlier[sources]
        before, stayed, is_old = np.zeros(n_later, np.int64), np.zeros(n_later, np.int64), np.zeros(n_later, bool)
        kept, keepers = self.earlier[bequests], self.later[bequests]
        before[keepers], stayed[keepers], is_old[keepers] = self.sizes[kept], self.counts[bequests], True
        gone = np.setdiff1d(np.arange(len(self.names)), kept)

        split_off = ~is_old & (2 * np.bincount(self.later, self.counts, n_later) > sizes)
        has_split, has_merged = split_off.copy(), np.isin(np.arange(n_later), heir[gone])
        has_split[keepers] = np.isin(kept, parent[split_off])
        is_same = (stayed == before) & (stayed == sizes)
        cases = {"merged": has_merged, "split": has_split, "new": ~is_old, "kept": is_same, "grew": sizes > before}
        changes = np.select([*cases.values(), sizes < before], [*cases, "shrank"], "changed")
        others = (
            np.append(self.names.astype(object), [None])[np.where(split_off, parent, MISSING)],
            np.append(names.astype(object), [None])[heir[gone]],
        )
        none = np.zeros(len(gone), np.int64)
        return {
            "cluster": np.append(names, self.names[gone]),
            "change": np.append(changes, np.where(heir[gone] == MISSING, "ended", "merged")).astype(object),
            "before": np.append(before, self.sizes[gone]),
            "after": np.append(sizes, none),
            "joined": np.append(sizes - stayed, none),
            "left": np.append(before - stayed, self.sizes[gone]),
            "other": np.append(*others),
        }


def handed_on(lineage: Lineage, sizes: np.ndarray, next_number: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The labels of the later clusters that have nodes, ascending; those clusters; and the next unused number."""
    bequests, is_new = lineage.bequests(), sizes > 0
    is_new[lineage.later[bequests]] = False
    new = np.flatnonzero(is_new)
    unused, next_number = unused_names(lineage.names, next_number, len(new))
    names = np.append(lineage.names[lineage.earlier[bequests]], unused)
    clusters, order = np.append(lineage.later[bequests], new[np.argsort(-sizes[new], kind="stable")]), in_order(names)
    return names[order], clusters[order], next_number


def as_names(values: list[Any]) -> np.ndarray:
    """Distinct labels as an array. Whole numbers are integers, even if a gap in their column has made them floats."""
    return np.array(list(map(int, values)), np.int64) if all(map(_is_whole, values)) else as_objects(values)


def _is_whole(value: Any) -> bool:
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    return is_number and abs(value) < 2**62 and value == int(value)


def in_order(names: np.ndarray) -> np.ndarray:
    """The positions that sort labels: numbers by value, also as text, and any others by their text."""
    if names.dtype != object:
        return np.argsort(names, kind="stable")
    keys = [int(name) for name in names] if _are_numbers(names) else list(map(str, names))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def unused_names(names: np.ndarray, least: int, n_wanted: int) -> tuple[np.ndarray, int]:
    """Labels like `names` for new clusters, numbered from `least` or above, and the number that comes after them."""
    if names.dtype != object:
        first = max(least, int(names.max(initial=-1)) + 1)
        dtype = names.dtype if first + n_wanted < np.iinfo(names.dtype).max else np.int64
        return np.arange(first, first + n_wanted, dtype=dtype), first + n_wanted
    prefix, pattern, start = ("", _NUMBER, 0) if _are_numbers(names) else (NEW, _NEW, 1)
    first = max([least, start, *(int(found[1]) + 1 for name in names if (found := pattern.fullmatch(str(name))))])
    return as_objects([f"{prefix}{number}" for number in range(first, first + n_wanted)]), first + n_wanted


def _are_numbers(names: np.ndarray) -> bool:
    """As scanpy's labels are, although they are text."""
    return all(isinstance(name, str) and _NUMBER.fullmatch(name) for name in names)
