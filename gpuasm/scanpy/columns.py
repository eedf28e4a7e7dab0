"""The columns of `obs` that hold clusters: their names and their categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..backends import to_host
from ..clustering import Clustering
from ..updates import Update
from ..updates.naming import as_names, unused_names


def column_name(out: Any, key_added: str | None, default: str) -> str:
    """Where `out`, or the older `key_added`, says to write."""
    if isinstance(out, bool):
        return default if key_added is None else key_added
    if key_added is not None:
        raise TypeError("give out or key_added, not both")
    if isinstance(out, str) and out.startswith("obs.") and out != "obs.":
        return out.removeprefix("obs.")
    table = getattr(out, "acc", None)  # subclasses of MetaAcc point into a modality
    if type(table).__name__ == "MetaAcc" and out.acc.dim == "obs" and isinstance(out.idx, str):
        return out.idx
    name = out if isinstance(out, str) and "." not in out else "clusters"
    raise TypeError(f"out must be True, False or a column of obs, like A.obs[{name!r}] or 'obs.{name}', not {out!r}")


class AllCells:
    """Clusters are named "0", "1", ..."""

    cells: np.ndarray | None = None
    prefix = ""

    def names(self, result: Clustering) -> list[str]:
        return [f"{self.prefix}{label}" for label in range(result.n_clusters)]

    def column(self, result: Clustering) -> pd.Categorical:
        return pd.Categorical.from_codes(to_host(result.labels), self.names(result))


class Restriction(AllCells):
    """The cells in some categories of a column, whose clusters are named as scanpy does: "B-T,0", "B-T,1"."""

    def __init__(self, obs: pd.DataFrame, key: str, categories: Sequence[str]) -> None:
        if key not in obs:
            raise ValueError(f"restrict_to names the column {key!r}, which adata.obs does not have")
        chosen = [str(name) for name in (categories if pd.api.types.is_list_like(categories) else [categories])]
        self.parents = pd.Categorical(obs[key]).rename_categories(str)
        if not chosen or not set(chosen) <= set(self.parents.categories):
            raise ValueError(f"restrict_to needs some of {key!r}'s {list(self.parents.categories)}, not {chosen}")
        self.cells = np.flatnonzero(self.parents.isin(chosen))
        self.prefix = "-".join(chosen) + ","

    def column(self, result: Clustering) -> pd.Categorical:
        from natsort import natsorted  # AnnData depends on it

        old, new = list(self.parents.categories), self.names(result)
        if taken := sorted(set(old) & set(new)):
            raise ValueError(f"the new cluster {taken[0]!r} would take the name of an existing category; rename that")
        codes = self.parents.codes.astype(np.int32)
        codes[self.cells] = len(old) + to_host(result.labels)
        column = pd.Categorical.from_codes(codes, old + new).remove_unused_categories()
        return column.reorder_categories(natsorted(column.categories))


class Labelled:
    """A column with gaps. An update gets its codes, so that the categories keep their order, unused ones too."""

    def __init__(self, obs: pd.DataFrame, key: str) -> None:
        if key not in obs:
            raise ValueError(f"adata.obs has no column {key!r}. To keep it, anndata.concat needs join='outer'")
        self.column = pd.Categorical(obs[key])
        if self.column.isna().all():
            raise ValueError(f"no cell has a label in adata.obs[{key!r}]; run gpuasm.scanpy.leiden first")

    def previous(self) -> np.ndarray:
        codes = self.column.codes.astype(object)
        codes[self.column.isna()] = None
        return codes

    def after(self, result: Update) -> tuple[pd.Categorical, pd.DataFrame]:
        """The column, with any new categories last, and the table of changes."""
        old, codes = as_names(self.column.categories.tolist()), result.clusters.astype(np.int64)
        last = int(self.column.codes.max())
        n_new = int(np.count_nonzero(codes > last))
        names = pd.Index([*old.tolist(), *unused_names(old, 0, n_new)[0].tolist()])
        codes[codes > last] = len(old) + np.arange(n_new)
        column = pd.Categorical.from_codes(codes[to_host(result.positions)], names, self.column.ordered)
        changes = result.changes()
        rows = changes["cluster"].to_numpy(np.int64, copy=True)
        rows[: len(codes)] = codes
        index = pd.Index(names[rows].astype(str), name="cluster")
        return column, changes[["change", "before", "after"]].set_axis(index)
