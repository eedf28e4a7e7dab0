"""`leiden` for an AnnData, in place of scanpy's and rapids-singlecell's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .api import cluster
from .backends import to_host
from .clustering import Clustering
from .graph import Graph
from .objectives import Modularity, Objective

# These pick or tune another library's search and say nothing about what is sought, so existing calls may keep them.
_PEER_TUNING = ("flavor", "n_iterations", "theta", "dtype")


def leiden(
    adata: Any,
    resolution: float | Sequence[float] | None = None,
    *,
    objective: Objective | None = None,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    random_state: Any = 0,
    key_added: str = "leiden",
    adjacency: Any = None,
    directed: bool | None = None,
    use_weights: bool = True,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    copy: bool = False,
    backend: str = "auto",
    **options: Any,
) -> Any:
    """Cluster the cells, into `adata.obs[key_added]` with the parameters in `adata.uns[key_added]`.

    Args:
        adata: An AnnData with a graph of neighbours.
        resolution: Modularity's, 1 by default. Several give a column each, named like `leiden_0.5`.
        objective: Any objective, in place of modularity.
        restrict_to: `(column, categories)`: split only those cells, and keep the others' labels.
        random_state: The seed. None or a NumPy generator draws one. `rng` is another name for it.
        key_added: The column. With `restrict_to`, "leiden" becomes "leiden_R".
        adjacency, neighbors_key, obsp: Where the graph is. The default is the one that `adata.uns["neighbors"]` names.
        directed: An asymmetric matrix is averaged with its transpose, or refused if this is True.
        use_weights: False gives each edge the weight 1.
        copy: Return a changed copy and leave `adata` as it is.
        backend, options: As for `gpuasm.cluster`, such as `n_clusters`, `min_size` and `effort`.
    """
    if not hasattr(adata, "obs"):
        raise TypeError(f"adata must be an AnnData, not a {type(adata).__name__}. For a matrix, call gpuasm.cluster")
    if "seed" in options:
        raise TypeError("the seed is called random_state here")
    seed = _seed(options.pop("rng", random_state))
    options = {name: value for name, value in options.items() if name not in _PEER_TUNING}
    if restrict_to is not None and key_added == "leiden":
        key_added = "leiden_R"
    objectives = _objectives_by_key(key_added, resolution, objective)

    matrix = _choose_matrix(adata, adjacency, neighbors_key, obsp)
    restriction = None if restrict_to is None else _Restriction(adata.obs, *restrict_to)
    if restriction is not None:
        matrix = (matrix.tocsr() if hasattr(matrix, "tocsr") else matrix)[restriction.cells][:, restriction.cells]
    if directed and (matrix != matrix.T).sum():
        raise ValueError("the graph is asymmetric, and there is no directed modularity here; pass directed=False")
    graph = Graph(matrix, backend, symmetrize="mean", weight=bool(use_weights))

    # Nothing is written until every run has ended, so an error or Ctrl-C leaves `adata` as it was.
    results = {key: cluster(graph, each, seed=seed, backend=backend, **options) for key, each in objectives.items()}
    columns = {key: _column(each) if restriction is None else restriction.column(each) for key, each in results.items()}
    adata = adata.copy() if copy else adata
    for key, result in results.items():
        adata.obs[key] = columns[key]
        adata.uns[key] = _record(result, seed, bool(use_weights), options)
    return adata if copy else None


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))


def _objectives_by_key(key: str, resolution: Any, objective: Objective | None) -> dict[str, Objective]:
    if objective is not None:
        if resolution is not None:
            raise ValueError("give resolution or objective, not both: an objective carries its own parameters")
        return {key: objective}
    resolutions = [1.0] if resolution is None else list(resolution) if np.ndim(resolution) else [resolution]
    if not resolutions:
        raise ValueError("resolution is an empty list")
    return {f"{key}_{each}" if len(resolutions) > 1 else key: Modularity(each) for each in resolutions}


def _choose_matrix(adata: Any, adjacency: Any, neighbors_key: str | None, obsp: str | None) -> Any:
    if adjacency is not None:
        if np.shape(adjacency) != (adata.n_obs, adata.n_obs):
            raise ValueError(f"adjacency has shape {np.shape(adjacency)}, but there are {adata.n_obs} cells")
        return adjacency
    if obsp is not None and neighbors_key is not None:
        raise ValueError("give obsp or neighbors_key, not both")
    if obsp is None:
        key = neighbors_key or "neighbors"
        obsp = adata.uns.get(key, {}).get("connectivities_key", "connectivities" if key == "neighbors" else None)
        if obsp is None:
            raise ValueError(f"no graph is called {key!r}; run pp.neighbors(key_added={key!r})")
    if obsp not in adata.obsp:
        raise ValueError(f"adata.obsp has no {obsp!r}, only {list(adata.obsp)}; run pp.neighbors first")
    return adata.obsp[obsp]


def _column(result: Clustering) -> pd.Categorical:
    return pd.Categorical.from_codes(to_host(result.labels), [str(label) for label in range(result.n_clusters)])


class _Restriction:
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

        old, new = list(self.parents.categories), [f"{self.prefix}{label}" for label in range(result.n_clusters)]
        if taken := sorted(set(old) & set(new)):
            raise ValueError(f"the new cluster {taken[0]!r} would take the name of an existing category; rename that")
        codes = self.parents.codes.astype(np.int32)
        codes[self.cells] = len(old) + to_host(result.labels)
        column = pd.Categorical.from_codes(codes, old + new).remove_unused_categories()
        return column.reorder_categories(natsorted(column.categories))


def _record(result: Clustering, seed: int, use_weights: bool, options: dict[str, Any]) -> dict[str, Any]:
    """Only numbers and text, which .h5ad can hold."""
    params = {name: value for name, value in options.items() if isinstance(value, str | int | np.integer)}
    params |= {"objective": repr(result.objective), "random_state": seed, "use_weights": use_weights}
    if not isinstance(result.objective, Modularity):
        return {"params": params, "quality": result.quality}
    resolution = {"resolution": float(result.objective.resolution)}
    return {"params": params | resolution, "quality": result.quality, "modularity": result.quality}
