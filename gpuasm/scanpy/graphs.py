"""From the arguments that name one graph of cells, or several, to the `Graph` to cluster."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import reduce
from numbers import Real
from operator import add
from statistics import fmean
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array

from ..graph import Graph
from ..graph.storage import as_source, store
from ..inputs.graph_objects import graph_key, graph_matrix, of_cells
from ..inputs.matrices import library_of


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The arguments of `leiden` that say what graph is meant. None is "not given"."""

    adjacency: Any = None
    obsp: Any = None
    neighbors_key: Any = None
    weights: Any = None
    resolutions: Any = None  # one for each graph, as muon has it
    combine: str | None = None
    use_weights: bool | None = None
    directed: bool | None = None

    @classmethod
    def taken_from(cls, arguments: dict[str, Any]) -> Self:
        """Removes them from `arguments`, and settles their other names."""
        if (use := arguments.pop("use", None)) is not None:
            if any(arguments.get(name) is not None for name in ("adjacency", "obsp", "neighbors_key")):
                raise TypeError("give only one of use, obsp, neighbors_key and adjacency")
            arguments["obsp"] = list(map(_obsp_key, use)) if _is_several(use) else _obsp_key(use)
        if (weights := arguments.pop("mod_weights", None)) is not None:
            if arguments.get("weights") is not None:
                raise TypeError("give weights or mod_weights, not both: they are the same")
            arguments["weights"] = weights
        return cls(**{each.name: arguments.pop(each.name, None) for each in fields(cls) if each.name != "resolutions"})

    @property
    def names_a_graph(self) -> bool:
        return any(each is not None for each in (self.adjacency, self.obsp, self.neighbors_key))

    def is_by_modality(self, adata: Any) -> bool:
        return hasattr(adata, "mod") and self.adjacency is None and self.obsp is None

    def params(self) -> dict[str, Any]:
        """What `update` needs to build the graph in the same way, in types that .h5ad holds."""
        given = vars(self) | {"adjacency": None, "directed": None, "use_weights": self._is_weighted}
        return {name: _storable(value) for name, value in given.items() if value is not None}

    def completed(self, params: Mapping[str, Any]) -> Self:
        """With what an earlier call recorded, where this one says nothing."""
        names = ["use_weights"] if self.names_a_graph else [each.name for each in fields(self)]
        return replace(self, **{name: params.get(name) for name in names if getattr(self, name) is None})

    @property
    def _is_weighted(self) -> bool:
        return self.use_weights is None or bool(self.use_weights)

    def _matrices(self, adata: Any) -> dict[Any, Any]:
        if self.adjacency is not None:
            is_several = isinstance(self.adjacency, list | tuple) and all(np.ndim(each) == 2 for each in self.adjacency)
            matrices = dict(enumerate(self.adjacency if is_several else [self.adjacency]))
            for matrix in matrices.values():
                if np.shape(matrix) != (adata.n_obs, adata.n_obs):
                    raise ValueError(f"adjacency has shape {np.shape(matrix)}, but there are {adata.n_obs} cells")
            return matrices
        if self.obsp is not None and self.neighbors_key is not None:
            raise ValueError("give obsp or neighbors_key, not both")
        if self.is_by_modality(adata):
            return {name: _of_modality(adata, name, self.neighbors_key) for name in adata.mod}
        given = self.neighbors_key if self.obsp is None else self.obsp
        names = list(given) if _is_several(given) else [given]
        if len(set(names)) < len(names):
            raise ValueError(f"a graph is named twice in {names}; to make it count for more, use weights")
        return {name: graph_matrix(adata, graph_key(adata, name) if self.obsp is None else name) for name in names}

    def of_modalities(self, mdata: Any) -> list[float]:
        """Each one's resolution."""
        resolutions = _for_each(list(mdata.mod), self.resolutions, "resolution")
        if not all(resolutions):
            raise ValueError(f"each modality's resolution must be above 0, not {resolutions}")
        return resolutions

    def graph(
        self, adata: Any, backend: str, client: Any, cells: np.ndarray | None = None, named: bool = False
    ) -> Graph:
        """On these cells or all. Naming the nodes takes time, so it is done only on request."""
        if self.combine not in (None, "sum", "multiplex"):
            raise ValueError(f"combine must be 'multiplex' or 'sum', not {self.combine!r}")
        if not (matrices := self._matrices(adata)):
            raise ValueError("the list of graphs is empty")
        weights = _for_each(list(matrices), self.weights, "weights")
        if not any(weights):
            raise ValueError("weights must be above 0 for at least one graph")
        differ = self.resolutions is not None and len(set(self.of_modalities(adata))) > 1
        if differ and (self.combine == "sum" or client is not None):
            raise ValueError("with combine='sum' or on a Dask cluster, give one resolution for all the modalities")
        backend = backend if client is None else "cpu"  # it is the workers', and they are lent the graph
        parts = [self._restricted(matrix, cells) for matrix in matrices.values()]
        names = adata.obs_names if cells is None else adata.obs_names[cells]

        def data(matrix: Any) -> Any:
            return of_cells(matrix, names) if named else matrix

        rules: dict[str, Any] = {"symmetrize": "mean", "weight": self._is_weighted}
        if weights == [1]:
            return Graph(data(parts[0]), backend, **rules)
        if not differ and self.combine != "multiplex":  # the sum is as accurate (benchmarks/cells.py), and simpler
            checked = (Graph(part, "cpu", **rules).matrix.astype(np.float64) for part in parts)
            total = reduce(add, (each * weight for each, weight in zip(checked, weights, strict=True)))
            return Graph(data(total), backend, loops=True)
        graph = Graph.from_layers(list(map(data, parts)), weights, backend=backend, **rules)
        return _at_resolutions(graph, self.of_modalities(adata), backend) if differ else graph

    def _restricted(self, matrix: Any, cells: np.ndarray | None) -> Any:
        if cells is not None:
            matrix = (matrix.tocsr() if hasattr(matrix, "tocsr") else matrix)[cells][:, cells]
        if self.directed and (matrix != matrix.T).sum():
            raise ValueError("the graph is asymmetric; to average it with its transpose, pass directed=False")
        return matrix


def _is_several(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def _storable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): float(number) for name, number in value.items()}
    return list(value) if _is_several(value) else value


def _obsp_key(use: Any) -> str:
    if isinstance(use, str) and use.startswith("obsp."):
        return use.removeprefix("obsp.")
    if type(use).__name__ == "GraphAcc" and use.dim == "obs":  # its subclasses point into a modality
        return use.k
    name = use if isinstance(use, str) and "." not in use else "connectivities"
    raise TypeError(f"use must point to obsp, like A.obsp[{name!r}] or 'obsp.{name}', not {use!r}")


def _for_each(names: list[Any], given: Any, option: str) -> list[float]:
    """A number for each graph. One that a mapping leaves out gets 1."""
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{option} names {unknown[0]!r}, but the graphs are {names}")
        given = [given.get(name, 1) for name in names]
    values = list(given) if _is_several(given) else [1 if given is None else given] * len(names)
    if len(values) != len(names):
        raise ValueError(f"{option} needs one number for each of the {len(names)} graphs, but has {len(values)}")
    if not all(isinstance(value, Real) and 0 <= float(value) < math.inf for value in values):
        raise ValueError(f"{option} must hold finite numbers of at least 0, not {values}")
    return list(map(float, values))


def _of_modality(mdata: Any, name: str, neighbors_key: str | None) -> Any:
    """Its graph among all the cells of a MuData, of which it may hold only some, in another order."""
    modality = mdata.mod[name]
    try:
        matrix = graph_matrix(modality, graph_key(modality, neighbors_key))
    except ValueError as error:
        raise ValueError(f"in mdata[{name!r}], {error}. For a graph in mdata.obsp, pass its name as obsp") from None
    if modality.obs_names.equals(mdata.obs_names):
        return matrix
    rows = np.ravel(mdata.obsmap[name]).astype(np.int64) - 1  # of each cell in the modality, or −1
    places = np.flatnonzero(rows >= 0)
    places = places[np.argsort(rows[places])]
    if not mdata.obs_names[places].equals(modality.obs_names):
        raise ValueError(f"the cells of mdata[{name!r}] have changed; call mdata.update() first")
    entries = coo_array(matrix.get() if library_of(matrix) & {"cupy", "cupyx"} else matrix)
    return coo_array((entries.data, (places[entries.row], places[entries.col])), (mdata.n_obs,) * 2).tocsr()


def _at_resolutions(graph: Graph, resolutions: list[float], backend: str) -> Graph:
    """The graph on which modularity at the mean of these resolutions gives each layer its own.

    A layer's expected weight is strength² / volume, so r times its strengths make that r times as large.
    """
    layers: Any = graph.layers
    parts = zip(resolutions, layers.weights or (1,) * len(resolutions), layers.matrices, strict=True)
    factors = [resolution / fmean(resolutions) for resolution, weight, matrix in parts if weight and matrix.nnz]
    matrix = graph.to_scipy()
    strengths = matrix.sum(axis=1, dtype=np.float64)[:, None] if graph.kind.strengths is None else graph.kind.strengths
    kind = replace(graph.kind, strengths=strengths * factors) if factors else graph.kind
    return Graph.of(store(as_source(graph.storage.whole_rows(), nodes=graph.ids), backend, kind=kind))
