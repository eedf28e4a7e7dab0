"""What is written beside a column of clusters. In `uns` that is only numbers, text and tables, which .h5ad holds."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..backends import to_host
from ..clustering import Clustering
from ..objectives import Modularity, Objective
from .graphs import Choice


class Outcome(NamedTuple):
    column: pd.Categorical
    record: dict[str, Any]
    confidence: np.ndarray | None = None

    def sparing(self, adata: Any, key: str) -> Outcome:
        """Without the confidence if its column is another's: tools that annotate cells write such columns too."""
        if self.confidence is None or (name := f"{key}_confidence") not in adata.obs or _has_confidence(adata, key):
            return self
        warnings.warn(
            f"adata.obs[{name!r}] is in use and stays as it is; delete it to get the confidence", stacklevel=4
        )
        return self._replace(confidence=None)

    def write(self, adata: Any, key: str) -> None:
        name, record = f"{key}_confidence", self.record
        adata.obs[key] = self.column
        if self.confidence is not None:
            adata.obs[name], record = self.confidence, record | {"confidence_key": name}
        elif name in adata.obs and _has_confidence(adata, key):
            del adata.obs[name]  # it was about the clusters that are now replaced
        adata.uns[key] = record


def _has_confidence(adata: Any, key: str) -> bool:
    earlier = adata.uns.get(key)
    return isinstance(earlier, Mapping) and earlier.get("confidence_key") == f"{key}_confidence"


def record(result: Clustering, seed: int, choice: Choice, options: Mapping[str, Any]) -> dict[str, Any]:
    params = {name: value for name, value in options.items() if isinstance(value, str | int | np.integer)}
    params |= choice.params() | {"objective": repr(result.objective), "random_state": seed}
    if not isinstance(result.objective, Modularity):
        return {"params": params, "quality": result.quality}
    resolution = {"resolution": float(result.objective.resolution)}
    return {"params": params | resolution, "quality": result.quality, "modularity": result.quality}


def params_in(adata: Any, key: str) -> Mapping[str, Any]:
    """Those that `record` or scanpy wrote, or none."""
    entry = adata.uns.get(key)
    params = entry.get("params") if isinstance(entry, Mapping) else None
    return params if isinstance(params, Mapping) and params.keys() & {"objective", "resolution"} else {}


def objective_in(params: Mapping[str, Any], key: str) -> Objective:
    """From its `repr`, which holds every digit. A file is not trusted, so the text is parsed and never run."""
    advice = "Pass the objective itself, such as objective=gpuasm.AdaptiveScaleModularity('auto')"
    if not params:
        raise ValueError(f"adata.uns[{key!r}] records no objective; anndata.concat needs uns_merge='first'. {advice}")
    built_in = {cls.__name__: cls for cls in _subclasses(Objective) if cls.__module__.startswith(Objective.__module__)}
    try:
        if "objective" not in params:
            return Modularity(float(params["resolution"]))
        call: Any = ast.parse(str(params["objective"]), mode="eval").body
        if call.args:
            raise ValueError("no repr has arguments by position")
        return built_in[call.func.id](**{each.arg: _literal(each.value) for each in call.keywords})
    except (SyntaxError, AttributeError, LookupError, TypeError, ValueError):
        text = params.get("objective", params.get("resolution"))
        raise ValueError(f"adata.uns[{key!r}] records {text!r}, which is no built-in objective. {advice}") from None


def _subclasses(cls: type[Objective]) -> Iterator[type[Objective]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _literal(node: Any) -> Any:
    if isinstance(node, ast.Call) and ast.unparse(node.func).startswith(("np.float", "np.int", "np.uint")):
        return np.dtype(ast.unparse(node.func).removeprefix("np.")).type(ast.literal_eval(node.args[0]))
    return ast.literal_eval(node)


def diagnosis(result: Clustering, names: list[str]) -> dict[str, Any]:
    """This makes a second run, for the stability."""
    clusters = result.table()[["size", "conductance", "stability"]].set_axis(pd.Index(names, name="cluster"))
    figures = {"evidence": result.evidence, "stability": result.stability}
    return figures | {"clusters": clusters, "cautions": " ".join(result.cautions())}


def confidence(result: Clustering, n_cells: int, cells: np.ndarray | None = None) -> np.ndarray:
    """Each cell's share of its weight in its own cluster. NaN for one that was not among the `cells` clustered."""
    positions, shares = to_host(result.positions), np.full(n_cells, np.nan)
    if len(positions):
        shares[slice(None) if cells is None else cells] = result.memberships()[np.arange(len(positions)), positions]
    return shares.clip(0, 1)
