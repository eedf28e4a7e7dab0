"""For an AnnData or a MuData: `leiden`, in place of scanpy's, rapids-singlecell's and muon's, and `update`."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from .. import updates
from ..api import cluster
from ..clustering.description import own_shares
from ..objectives import DEFAULT, Modularity, Objective, check_objective
from . import records
from .columns import AllCells, Labelled, Restriction, column_name
from .graphs import Choice
from .records import Outcome

__all__ = ["leiden", "update"]

# These pick or tune another library's search and say nothing about what is sought, so existing calls may keep them.
_PEER_TUNING = ("flavor", "n_iterations", "theta", "dtype")


def leiden(
    adata: Any,
    resolution: Any = None,
    *,
    objective: Objective | None = None,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    random_state: Any = 0,
    use: Any = None,
    out: Any = False,
    diagnose: bool | None = None,
    key_added: str | None = None,
    copy: bool = False,
    backend: str = "auto",
    **options: Any,
) -> Any:
    """Cluster the cells, into `adata.obs["leiden"]` with the parameters in `adata.uns["leiden"]`.

    Args:
        adata: An AnnData with a graph of neighbours, or a MuData with one in each modality.
        resolution: Modularity's, 1 by default, or "auto". Several give a column each, named like `leiden_0.5`.
            For a MuData, as in muon, they are those of the modalities.
        objective: Any objective, in place of modularity.
        restrict_to: `(column, categories)`: split only those cells into "leiden_R", and keep the others' labels.
        random_state: The seed. None or a NumPy generator draws one. `rng` is another name for it.
        use: The graph, as `A.obsp["name"]` or "obsp.name", or a list of several. The default is the one that
            `adata.uns["neighbors"]` names. `obsp`, `neighbors_key` and `adjacency` are the older ways to say it.
        out: The column, as `A.obs["name"]` or "obs.name". True returns the labels and writes nothing.
        diagnose: Also write each cell's confidence and each cluster's stability, and warn if there is no structure.
            It takes a second run. The default is True with an automatic scale.
        key_added: The column's name.
        copy: Return a changed copy and leave `adata` as it is.
        weights: What each of several graphs counts for: a list, or a mapping from their names. Or `mod_weights`.
        combine: "sum" adds them up. "multiplex" gives each a null model of its own, and is the default only where
            modalities differ in resolution.
        directed: An asymmetric matrix is averaged with its transpose, or refused if this is True.
        use_weights: False gives each edge the weight 1.
        n_jobs: The most CPU threads. −1 is all.
        use_dask: Run on the current Dask client, if there is one.
        backend, options: As for `gpuasm.cluster`, such as `n_clusters`, `min_size` and `effort`.

    Example:
        >>> import scanpy as sc
        >>> adata = sc.datasets.pbmc68k_reduced()
        >>> gpuasm.scanpy.leiden(adata, "auto")
        >>> doubtful = adata[adata.obs["leiden_confidence"] < 0.5]
    """
    choice, seed, options = _sorted_out(adata, out, copy, random_state, use=use, **options)
    key = column_name(out, key_added, "leiden")
    if restrict_to is not None and key == "leiden" and isinstance(out, bool):
        key = "leiden_R"
    if choice.is_by_modality(adata) and (isinstance(resolution, Mapping) or np.ndim(resolution)):
        choice = replace(choice, resolutions=resolution)
        resolution = fmean(choice.of_modalities(adata))
    objectives = _objectives_by_key(key, resolution, objective)
    scope = AllCells() if restrict_to is None else Restriction(adata.obs, *restrict_to)
    named = options.get("initial") is not None
    graph = choice.graph(adata, backend, options.get("client"), scope.cells, named)

    # Nothing is written until every run has ended, so an error or Ctrl-C leaves `adata` as it was.
    outcomes = {}
    for key, each in objectives.items():
        result = cluster(graph, each, seed=seed, backend=backend, **options)
        record, shares = records.record(result, seed, choice, options), None
        if each.is_auto if diagnose is None else diagnose:
            record, shares = record | records.diagnosis(result, scope.names(result)), np.full(adata.n_obs, np.nan)
            shares[slice(None) if scope.cells is None else scope.cells] = own_shares(result)
            if record["cautions"]:
                warnings.warn(f"{key}: {record['cautions']}", stacklevel=2)
        outcomes[key] = Outcome(scope.column(result), record, shares)
    return _delivered(adata, outcomes, out, copy)


def update(
    adata: Any,
    key: str = "leiden",
    *,
    objective: Objective | str | None = None,
    hold: bool = True,
    random_state: Any = 0,
    out: Any = False,
    copy: bool = False,
    backend: str = "auto",
    **options: Any,
) -> Any:
    """Label the cells that have NaN in `adata.obs[key]`. Each joins an existing cluster, or a new one.

    It also writes each cell's confidence, and a table of the changes in `adata.uns[key]["changes"]`.

    Args:
        adata: The old and the new cells, with a graph of neighbours over all of them.
        key: A column of labels, which may be text.
        objective: An objective, or the entry of `adata.uns` where `leiden` recorded one. The default entry is `key`.
            The graph is named and weighted as it was then, unless the options say otherwise.
        hold: False lets old cells move too. Their clusters still keep their labels.
        out: Another column to write, or True to return the labels.
        random_state, copy, backend, options: As for `leiden`, but without constraints.

    Example:
        >>> import scanpy as sc
        >>> adata = sc.datasets.pbmc68k_reduced()
        >>> gpuasm.scanpy.leiden(adata)
        >>> adata.obs.loc[adata.obs_names[-100:], "leiden"] = None  # as the cells of a new batch have
        >>> gpuasm.scanpy.update(adata)
        >>> int(adata.obs["leiden"].isna().sum())
        0
    """
    choice, seed, options = _sorted_out(adata, out, copy, random_state, **options)
    labelled, target = Labelled(adata.obs, key), column_name(out, options.pop("key_added", None), key)
    if out is not True and not isinstance(adata.uns.get(target, {}), Mapping):
        raise ValueError(f"adata.uns[{target!r}] is in use; to write elsewhere, pass out='obs.{target}_updated'")
    params = records.params_in(adata, objective if isinstance(objective, str) else key)
    choice = choice.completed(params)
    if objective is None and not params:
        warnings.warn(
            f"adata.uns[{key!r}] records no objective, so a scale is chosen anew. To keep the earlier one, join the "
            "batches with uns_merge='first', and name its entry, as in objective='leiden'",
            stacklevel=2,
        )
        objective = DEFAULT
    elif objective is None or isinstance(objective, str):
        objective = records.objective_in(params, objective or key)
    else:
        choice = replace(choice, resolutions=None)
    graph = choice.graph(adata, backend, options.get("client"))
    result = updates.update(labelled.previous(), graph, objective, hold=hold, seed=seed, backend=backend, **options)
    column, changes = labelled.after(result)
    record = records.record(result, seed, choice, options) | {"changes": changes}
    return _delivered(adata, {target: Outcome(column, record, own_shares(result))}, out, copy)


def _sorted_out(adata: Any, out: Any, copy: bool, state: Any, /, **options: Any) -> tuple[Choice, int, dict[str, Any]]:
    """The arguments that name the graph, the seed, and the others as gpuasm's own calls spell them."""
    if not hasattr(adata, "obs"):
        raise TypeError(f"adata must be an AnnData, not a {type(adata).__name__}. For a matrix, call gpuasm.cluster")
    if copy and out is True:
        raise ValueError("give copy=True or out=True, not both")
    if "seed" in options:
        raise TypeError("the seed is called random_state here")
    choice, seed = Choice.taken_from(options), _seed(options.pop("rng", state))
    if (n_jobs := options.pop("n_jobs", None)) is not None:
        if not isinstance(n_jobs, int | np.integer) or "threads" in options:
            raise TypeError(f"n_jobs must be a whole number, in place of threads, not {n_jobs!r}")
        options["threads"] = n_jobs if n_jobs > 0 else None
    if options.pop("use_dask", False) and options.get("client") is None and "distributed" in sys.modules:
        with suppress(ValueError):  # there is none, and the labels are the same here
            options["client"] = sys.modules["distributed"].get_client()
    return choice, seed, {name: value for name, value in options.items() if name not in _PEER_TUNING}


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
        check_objective(objective, may_be_auto=True)
        return {key: objective}
    resolutions = [1.0] if resolution is None else list(resolution) if np.ndim(resolution) else [resolution]
    if not resolutions:
        raise ValueError("resolution is an empty list")
    return {f"{key}_{each}" if len(resolutions) > 1 else key: Modularity(each) for each in resolutions}


def _delivered(adata: Any, outcomes: dict[str, Outcome], out: Any, copy: bool) -> Any:
    if out is True:
        columns = {key: each.column for key, each in outcomes.items()}
        return pd.DataFrame(columns, adata.obs_names) if len(columns) > 1 else columns.popitem()[1]
    for key, outcome in outcomes.items():
        if outcome.confidence is not None and records.is_taken(adata, key):
            advice = "is in use and stays as it is; delete it to get the confidence"
            warnings.warn(f"adata.obs[{f'{key}_confidence'!r}] {advice}", stacklevel=3)
    adata = adata.copy() if copy else adata
    for key, outcome in outcomes.items():
        outcome.write(adata, key)
    return adata if copy else None
