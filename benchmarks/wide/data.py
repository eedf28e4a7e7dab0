"""One graph in each form in which a user may hold it. A form is made when first needed, and is never timed."""

import gzip
import logging
import shutil
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from pyarrow import csv, parquet

import gpuasm

from .graph import districts, samples

# These serve many cases. Any other form is dropped between groups of cases, to bound the memory.
KEPT = ("matrix", "graph", "arrow", "igraph", "csv", "named_csv")

WORKERS, PARTS = 2, 8


@cache
def _local_client() -> Any:
    """On the loopback interface only. It serves the warm-up's data too, so that the workers are warm."""
    from distributed import Client, LocalCluster

    address = "127.0.0.1:0"
    private = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": address}
    scheduler = {"dashboard": False, "dashboard_address": address}
    cluster = LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, silence_logs=logging.ERROR, scheduler_kwargs=scheduler, **private
    )
    return Client(cluster, set_as_default=False)


class Data:
    def __init__(self, n_edges: int, backend: str, folder: Path) -> None:
        self.n_edges, self.backend, self.folder = n_edges, backend, folder
        self.sources, self.targets, self.weights, self.groups = districts(n_edges)
        self.n_nodes = len(self.groups)

    def forget(self) -> None:
        for name, member in vars(Data).items():
            if isinstance(member, cached_property) and name not in KEPT:
                vars(self).pop(name, None)
        if _local_client.cache_info().currsize:
            _local_client().shutdown()
            _local_client.cache_clear()

    def path(self, name: str) -> str:
        return str(self.folder / f"{self.n_edges}-{name}")

    def modularity(self, labels: np.ndarray) -> float:
        """By other code than the library's."""
        total = 2 * self.weights.sum()
        ends = labels[self.sources], labels[self.targets]
        volumes = sum(np.bincount(end, self.weights, labels.max() + 1) for end in ends)
        return float(2 * self.weights[ends[0] == ends[1]].sum() / total - np.square(volumes / total).sum())

    # Matrices

    @cached_property
    def triangle(self) -> Any:
        ends = np.minimum(self.sources, self.targets), np.maximum(self.sources, self.targets)
        return sp.coo_array((self.weights, np.array(ends, np.int32)), shape=(self.n_nodes,) * 2)

    @cached_property
    def matrix(self) -> Any:
        return (self.triangle + self.triangle.T).tocsr()

    @cached_property
    def one_way(self) -> Any:
        """Each edge in one direction, as in a raw matrix of nearest neighbours."""
        return sp.csr_array((self.weights, np.array([self.sources, self.targets], np.int32)), shape=self.matrix.shape)

    @cached_property
    def dense(self) -> np.ndarray:
        return self.matrix.astype(np.float32).toarray()

    @cached_property
    def cupy(self) -> Any:
        from cupyx.scipy.sparse import csr_matrix

        return csr_matrix(sp.csr_matrix(self.matrix))

    @cached_property
    def torch(self) -> Any:
        import torch

        arrays = map(torch.from_numpy, (self.matrix.indptr, self.matrix.indices, self.matrix.data))
        return torch.sparse_csr_tensor(*arrays, size=self.matrix.shape).to("cuda")

    @cached_property
    def samples(self) -> np.ndarray:
        return samples(self.n_edges)

    # Our own objects

    @cached_property
    def graph(self) -> gpuasm.Graph:
        return gpuasm.Graph(self.matrix, self.backend)

    @cached_property
    def result(self) -> gpuasm.Clustering:
        return gpuasm.cluster(self.graph, gpuasm.Modularity(), progress=False)

    @cached_property
    def earlier_labels(self) -> np.ndarray:
        """Found before the last 1% of the edges arrived."""
        edges = (column[: len(column) * 99 // 100] for column in (self.sources, self.targets, self.weights))
        graph = gpuasm.Graph.from_edges(*edges, n_nodes=self.n_nodes, backend=self.backend)
        return gpuasm.cluster(graph, gpuasm.Modularity(), progress=False).labels

    @cached_property
    def new_edges(self) -> np.ndarray:
        return np.random.default_rng(0).integers(0, self.n_nodes, (max(3, self.n_edges // 1000), 2))

    @cached_property
    def layered_pandas(self) -> Any:
        return self.pandas.assign(layer=np.arange(len(self.sources)) % 4)

    @cached_property
    def sweep(self) -> gpuasm.Sweep:
        objectives = [gpuasm.Modularity(resolution) for resolution in (0.5, 1, 2)]
        return gpuasm.sweep(self.graph, objectives, seeds=1, effort="fast", progress=False)

    @cached_property
    def group_names(self) -> list[str]:
        return [f"group {group}" for group in self.groups.tolist()]

    @cached_property
    def communities(self) -> list[set[int]]:
        members = np.split(np.argsort(self.groups), np.cumsum(np.bincount(self.groups))[:-1])
        return [set(nodes.tolist()) for nodes in members]

    # Tables

    @cached_property
    def arrow(self) -> Any:
        return pa.table({"source": self.sources, "target": self.targets, "weight": self.weights})

    @cached_property
    def named_arrow(self) -> Any:
        names = pc.binary_replace_slice(pa.array(np.arange(self.n_nodes)).cast(pa.string()), 0, 0, "user_")
        return pa.table(
            {"source": names.take(self.sources), "target": names.take(self.targets), "weight": self.weights}
        )

    @cached_property
    def pandas(self) -> Any:
        return self.arrow.to_pandas()

    @cached_property
    def named_pandas(self) -> Any:
        return self.named_arrow.to_pandas()

    @cached_property
    def polars(self) -> Any:
        import polars

        return polars.from_arrow(self.arrow)

    @cached_property
    def tuples(self) -> list[tuple[int, int, float]]:
        return list(zip(self.sources.tolist(), self.targets.tolist(), self.weights.tolist(), strict=True))

    # Files

    def _text(self, name: str, table: Any, header: str, separator: str = ",") -> str:
        with open(self.path(name), "wb") as file:
            file.write(header.encode())
            csv.write_csv(
                table, file, csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
            )
        return self.path(name)

    @cached_property
    def csv(self) -> str:
        return self._text("edges.csv", self.arrow, "source,target,weight\n")

    @cached_property
    def named_csv(self) -> str:
        return self._text("names.csv", self.named_arrow, "source,target,weight\n")

    @cached_property
    def gzip(self) -> str:
        with open(self.csv, "rb") as plain, gzip.open(self.path("edges.csv.gz"), "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)
        return self.path("edges.csv.gz")

    @cached_property
    def labels_csv(self) -> str:
        return self._text("groups.csv", pa.table([np.arange(self.n_nodes), self.groups], ["", ""]), "node,cluster\n")

    @cached_property
    def parquet(self) -> str:
        parquet.write_table(self.arrow, self.path("edges.parquet"))
        return self.path("edges.parquet")

    @cached_property
    def mtx(self) -> str:
        header = f"%%MatrixMarket matrix coordinate real symmetric\n{self.n_nodes} {self.n_nodes} {len(self.weights)}\n"
        table = pa.table([self.triangle.col + 1, self.triangle.row + 1, self.weights], ["", "", ""])
        return self._text("edges.mtx", table, header, " ")

    @cached_property
    def npz(self) -> str:
        sp.save_npz(self.path("matrix.npz"), self.matrix, compressed=False)
        return self.path("matrix.npz")

    @cached_property
    def metis(self) -> str:
        neighbours = pa.ListArray.from_arrays(self.matrix.indptr, pa.array(self.matrix.indices + 1).cast(pa.string()))
        table = pa.table([pc.binary_join(neighbours, " ")], [""])
        return self._text("unweighted.graph", table, f"{self.n_nodes} {len(self.weights)}\n")

    def _through_igraph(self, suffix: str) -> str:
        self.igraph.write(self.path(f"graph.{suffix}"))
        return self.path(f"graph.{suffix}")

    @cached_property
    def gml(self) -> str:
        return self._through_igraph("gml")

    @cached_property
    def graphml(self) -> str:
        return self._through_igraph("graphml")

    @cached_property
    def pajek(self) -> str:
        return self._through_igraph("net")

    @cached_property
    def h5ad(self) -> str:
        self.anndata.write_h5ad(self.path("cells.h5ad"))
        return self.path("cells.h5ad")

    # Dask

    @property
    def client(self) -> Any:
        return _local_client()

    @cached_property
    def parquet_folder(self) -> str:
        folder, n_rows = Path(self.path("parts.parquet")), -(-len(self.arrow) // PARTS)
        folder.mkdir(exist_ok=True)
        for part in range(PARTS):
            parquet.write_table(self.arrow.slice(part * n_rows, n_rows), folder / f"{part}.parquet")
        return str(folder)

    @cached_property
    def dask_frame(self) -> Any:
        import dask.dataframe

        return dask.dataframe.read_parquet(self.parquet_folder)

    # Other libraries' graphs

    @cached_property
    def igraph(self) -> Any:
        import igraph

        edges = zip(self.sources.tolist(), self.targets.tolist(), strict=True)
        return igraph.Graph(self.n_nodes, edges, edge_attrs={"weight": self.weights.tolist()})

    @cached_property
    def igraph_result(self) -> Any:
        import igraph

        return igraph.VertexClustering(self.igraph, self.result.labels.tolist())

    @cached_property
    def networkit(self) -> Any:
        import networkit

        graph = networkit.Graph(self.n_nodes, weighted=True)
        graph.addEdges((self.weights, (self.sources.astype(np.uint64), self.targets.astype(np.uint64))))
        return graph

    @cached_property
    def networkx(self) -> Any:
        import networkx

        graph = networkx.empty_graph(self.n_nodes)
        graph.add_weighted_edges_from(
            zip(self.sources.tolist(), self.targets.tolist(), self.weights.tolist(), strict=True)
        )
        return graph

    @cached_property
    def anndata(self) -> Any:
        import anndata
        import pandas as pd

        cells = pd.DataFrame({"half": pd.Categorical.from_codes(self.groups % 2, ["even", "odd"])})
        cells.index = "cell_" + cells.index.astype(str)
        connectivities = sp.csr_matrix(self.matrix, dtype=np.float32)
        anndata.settings.allow_write_nullable_strings = True
        return anndata.AnnData(obs=cells, obsp={"connectivities": connectivities}, uns={"neighbors": {}})
