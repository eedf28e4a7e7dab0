"""What is written beside a column of clusters. In `uns` that is only numbers, text and tables, which .h5ad holds."""

import ast
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import objectives
from ..clustering import Clustering
from ..objectives import Modularity, Objective, information
from .graphs import Choice

_BUILT_IN = {name: cls for name, cls in (vars(objectives) | vars(information)).items() if hasattr(cls, "term")}


class Outcome(NamedTuple):
    column: pd.Categorical
    record: dict[str, Any]
    confidence: np.ndarray | None = None

    def write(self, adata: Any, key: str) -> None:
        name, record = f"{key}_confidence", self.record
        adata.obs[key] = self.column
        if not is_taken(adata, key):
            if self.confidence is not None:
                adata.obs[name], record = self.confidence, record | {"confidence_key": name}
            elif name in adata.obs:
                del adata.obs[name]  # it was about the clusters that are now replaced
        adata.uns[key] = record


def is_taken(adata: Any, key: str) -> bool:
    """Whether the column for the confidence is another's: tools that annotate cells write such columns too."""
    name, earlier = f"{key}_confidence", adata.uns.get(key)
    return name in adata.obs and not (isinstance(earlier, Mapping) and earlier.get("confidence_key") == name)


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
    try:
        if "objective" not in params:
            return Modularity(float(params["resolution"]))
        call: Any = ast.parse(str(params["objective"]), mode="eval").body
        if call.args:
            raise ValueError("no repr has arguments by position")
        return _BUILT_IN[call.func.id](**{each.arg: _literal(each.value) for each in call.keywords})
    except (SyntaxError, AttributeError, LookupError, TypeError, ValueError):
        text = params.get("objective", params.get("resolution"))
        raise ValueError(f"adata.uns[{key!r}] records {text!r}, which is no built-in objective. {advice}") from None


def _literal(node: Any) -> Any:
    if isinstance(node, ast.Call) and ast.unparse(node.func).startswith(("np.float", "np.int", "np.uint")):
        return np.dtype(ast.unparse(node.func).removeprefix("np.")).type(ast.literal_eval(node.args[0]))
    return ast.literal_eval(node)


def diagnosis(result: Clustering, names: list[str]) -> dict[str, Any]:
    """This makes a second run, for the stability."""
    clusters = result.table()[["size", "conductance", "stability"]].set_axis(pd.Index(names, name="cluster"))
    figures = {"evidence": result.evidence, "stability": result.stability}
    return figures | {"clusters": clusters, "cautions": " ".join(result.cautions())}
