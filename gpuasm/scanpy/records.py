"""What is written beside a column of clusters. In `uns` that is only numbers, text and tables, which .h5ad holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..backends import to_host
from ..clustering import Clustering
from ..objectives import Modularity
from .graphs import Choice


class Outcome(NamedTuple):
    column: pd.Categorical
    record: dict[str, Any]
    confidence: np.ndarray | None = None

    def write(self, adata: Any, key: str) -> None:
        name, earlier = f"{key}_confidence", adata.uns.get(key)
        adata.obs[key] = self.column
        adata.uns[key] = self.record | ({} if self.confidence is None else {"confidence_key": name})
        if self.confidence is not None:
            adata.obs[name] = self.confidence
        elif isinstance(earlier, Mapping) and earlier.get("confidence_key") == name and name in adata.obs:
            del adata.obs[name]  # it was about the clusters that are now replaced


def record(result: Clustering, seed: int, choice: Choice, options: Mapping[str, Any]) -> dict[str, Any]:
    params = {name: value for name, value in options.items() if isinstance(value, str | int | np.integer)}
    params |= choice.params() | {"objective": repr(result.objective), "random_state": seed}
    if not isinstance(result.objective, Modularity):
        return {"params": params, "quality": result.quality}
    resolution = {"resolution": float(result.objective.resolution)}
    return {"params": params | resolution, "quality": result.quality, "modularity": result.quality}


def diagnosis(result: Clustering, names: list[str]) -> dict[str, Any]:
    """This makes a second run, for the stability."""
    clusters = result.table()[["size", "conductance", "stability"]].set_axis(pd.Index(names, name="cluster"))
    figures = {"evidence": result.evidence, "stability": result.stability}
    return figures | {"clusters": clusters, "cautions": " ".join(result.cautions())}


def confidence(result: Clustering, positions: Any, n_cells: int, cells: np.ndarray | None = None) -> np.ndarray:
    """Each cell's share of its weight in its own cluster. NaN for one that was not among the `cells` clustered."""
    positions, shares = to_host(positions), np.full(n_cells, np.nan)
    if len(positions):
        shares[slice(None) if cells is None else cells] = result.memberships()[np.arange(len(positions)), positions]
    return shares.clip(0, 1)
