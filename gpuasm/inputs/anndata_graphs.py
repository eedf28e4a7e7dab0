"""AnnData: where its graph of neighbours is, and what its cells are called. Nothing here imports anndata."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .forms import Source
from .matrices import from_matrix


def graph_key(adata: Any, neighbors_key: str | None = None) -> str:
    """The name in `obsp` of the graph that `pp.neighbors(key_added=neighbors_key)` made."""
    key = neighbors_key or "neighbors"
    name = adata.uns.get(key, {}).get("connectivities_key", "connectivities" if key == "neighbors" else None)
    if name is None:
        raise ValueError(f"no graph is called {key!r}; run pp.neighbors(key_added={key!r})")
    return str(name)


def graph_matrix(adata: Any, key: str) -> Any:
    if key not in adata.obsp:
        raise ValueError(f"adata.obsp has no {key!r}, only {list(adata.obsp)}; run pp.neighbors first")
    return adata.obsp[key]


def of_cells(matrix: Any, names: Any) -> Source:
    """The nodes get these names, a pandas index, unless some repeat, as they do after joining batches."""
    source = replace(from_matrix(matrix), loops=None)
    if names.is_unique:
        return replace(source, nodes=np.array(names, object))
    return replace(source, notes=("numbered the cells, since their names repeat",))


def from_anndata(adata: Any) -> Source:
    source = of_cells(graph_matrix(adata, key := graph_key(adata)), adata.obs_names)
    return replace(source, notes=(f"AnnData, obsp[{key!r}]", *source.notes))
