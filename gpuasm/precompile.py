"""`python -m gpuasm.precompile FOLDER` compiles the CPU kernels ahead of time, as for a container image.

It builds and clusters sample graphs in every way that needs code of its own, and stores whichever kernels that reached.
"""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from llvmlite.binding import get_host_cpu_features
from scipy.sparse import csr_array

from .api import cluster, label_propagation, quality
from .backends import kernel_store
from .backends.blocks.pieces import Block, chosen
from .cli.options import OBJECTIVES
from .graph import Graph
from .hierarchies import hierarchy
from .objectives import Objective
from .objectives.information import MapEquation, Significance
from .slices import temporal
from .updates import update

N_CLIQUES, CLIQUE_SIZE = 6, 5
LONG_LIST = 2**17  # edges; shorter lists may be sorted without a kernel


def sample_graphs() -> Iterator[Graph]:
    """A ring of cliques for each pairing of a float type with the integers, narrow or wide, that its weights become."""
    cliques = np.kron(np.eye(N_CLIQUES), 1 - np.eye(CLIQUE_SIZE))
    ring = np.roll(np.eye(len(cliques)), 1, axis=1)
    matrix = csr_array(cliques + ring + ring.T)  # other inputs become float32 wherever that is exact
    for dtype in (np.float32, np.float64):
        for unit in (1.0, 0.1):
            yield Graph((unit * matrix).astype(dtype), backend="cpu")


def built_in_objectives() -> Iterator[Objective]:
    """One of each. Parameters are arguments of a kernel, so their values do not matter."""
    for kind in OBJECTIVES.values():
        yield kind(**{field.name: 0.5 for field in dataclasses.fields(kind) if field.default is dataclasses.MISSING})


def build_from_edge_lists() -> None:
    """With no weights, and with weights that need either float type."""
    nodes = np.arange(LONG_LIST)
    weights = 1 + nodes % 7 / 10
    for column in (None, weights.astype(np.float32), weights):
        Graph.from_edges(nodes, np.roll(nodes, 1), column, backend="cpu")


def reach_every_kernel() -> None:
    from .backends.cpu import CpuBackend

    reach_shared_kernels()  # first, since they are not used once the others are at hand
    CpuBackend.few_entries = 0  # from here on, small graphs get narrow integers and the formula inlined
    reach_inlined_kernels()


def reach_shared_kernels() -> None:
    """Those of small graphs, whatever their kind and objective."""
    kinds: list[dict[str, Any]] = [{}, {"directed": True}, {"signed": True}]
    for options in kinds:
        cluster(Graph([(0, 1, 1), (1, 2, -1 if "signed" in options else 1)], "cpu", **options), progress=False)
    cluster(Graph([(0, 1), (1, 2)], "cpu", directed=True), MapEquation(), progress=False)
    temporal([[(0, 1), (1, 2)]] * 2, backend="cpu", progress=False)


def reach_inlined_kernels() -> None:
    build_from_edge_lists()
    triangle = Block(0, *Graph(1 - np.eye(3), "cpu").storage.whole_rows())
    chosen(triangle, np.arange(2), weighted=True)  # as a graph in row blocks does
    for sample in sample_graphs():
        for objective in built_in_objectives():
            graph = Graph(sample, weight=False) if isinstance(objective, Significance) else sample
            labels = cluster(graph, objective, progress=False).labels
            if objective.solver == "search":
                cluster(graph, objective, max_size=CLIQUE_SIZE + 1, progress=False)  # the cap joins the formula
                label_propagation(graph, objective)
        quality(sample, labels)
        repr(result := cluster(sample, progress=False))
        update(result, sample.edited(add=[(0, CLIQUE_SIZE + 1)]))
        hierarchy(sample, max_size=2, progress=False)
        cluster(sample, effort="best", initial=labels, progress=False)
        cluster(sample, apart=np.arange(sample.n_nodes) % CLIQUE_SIZE, progress=False)
        cluster(sample, n_clusters=N_CLIQUES // 2, min_size=2, progress=False)


def _host_features() -> str:
    try:
        return get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every platform
        return ""


def precompile(folder: Path, target: str | None = None, work: Callable[[], object] = reach_every_kernel) -> str:
    """Store the kernels that `work` reaches, and say what was stored. The process must not have used Numba yet."""
    runnable = kernel_store.runnable_targets(_host_features())
    target = target or runnable[0]
    if target not in runnable:  # the kernels are found by running them
        raise typer.BadParameter(f"this machine can compile for {' or '.join(runnable)}, not for {target}")
    os.environ.pop(kernel_store.FOLDER_VARIABLE, None)
    with tempfile.TemporaryDirectory() as empty_cache:  # code that Numba has loaded cannot be saved again
        os.environ.update(NUMBA_CPU_NAME=target, NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=empty_cache)
        work()
    from .backends.cpu.jit import kernels_in_use

    for kernel in kernels_in_use:
        kernel_store.save(kernel, folder)
    return f"{len(kernels_in_use)} kernels for {target}; to use them, set {kernel_store.FOLDER_VARIABLE}={folder}"


def main(
    folder: Path,
    target: Annotated[
        str | None, typer.Option(help=" or ".join(kernel_store.TARGETS), show_default="the fastest that runs here")
    ] = None,
) -> None:
    """Compile the CPU kernels of the built-in objectives into FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)  # fails now rather than after minutes of compiling
    print(precompile(folder.resolve(), target))


if __name__ == "__main__":
    typer.run(main)
