"""A real multi-process Dask cluster for each test module, and tables to give it."""

import gc
import logging
import os
import time
from contextlib import contextmanager

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from distributed.core import Status
from sample_graphs import planted

import gpuasm
from gpuasm.dask import group, worker

MODULARITY = gpuasm.Modularity()
SMALL_BLOCKS = {"gpuasm.block-entries": 1500, "gpuasm.whole-entries": 600}
MATRIX = planted(900, weights="float32")
PRIVATE = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "worker_dashboard_address": "127.0.0.1:0",  # Dask serves HTTP even without a dashboard
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}


def edge_table(matrix=MATRIX):
    upper = sp.triu(matrix).tocoo()
    table = pd.DataFrame({"source": upper.row * 3, "target": upper.col * 3, "weight": upper.data})
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def write_parts(table, folder, n_parts=4):
    folder.mkdir()
    table = pa.table(table)
    size = -(-len(table) // n_parts)
    for part in range(n_parts):
        pq.write_table(table.slice(part * size, size), folder / f"part-{part}.parquet", row_group_size=500)
    return folder


def quickly(data, **options):
    """At a given scale, since to choose one takes thousands of steps when even tiny levels lie in blocks."""
    return gpuasm.cluster(data, gpuasm.AdaptiveScaleModularity(), effort="fast", **options)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def shared_client():
    quickly(edge_table())  # on an empty cache, or each worker would compile for itself
    with (
        dask.config.set({"distributed.worker.memory.pause": False}),  # or its monitor would undo our pauses
        LocalCluster(n_workers=3, threads_per_worker=1, **PRIVATE) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(shared_client):
    until(lambda: len(group.running_workers(shared_client, 0)) == 3)
    with dask.config.set(SMALL_BLOCKS):
        yield shared_client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_parts(edge_table(), tmp_path_factory.mktemp("dask") / "edges")


def set_status(name, dask_worker):
    dask_worker.status = Status[name]


@contextmanager
def paused(client, addresses):
    """As Dask's memory monitor does it."""
    if addresses:
        client.run(set_status, "paused", workers=addresses)
    until(lambda: all(group.workers_of(client)[address]["status"] == "paused" for address in addresses))
    try:
        yield
    finally:
        client.run(set_status, "running")


def states():
    return [lease.state for lease in list(worker.leases.values()) if lease.state]


def leftovers(dask_worker):
    files = [name for name in os.listdir(dask_worker.local_directory) if name.startswith("gpuasm")]
    return len(worker.leases) + len(files) + len(dask_worker.state.tasks)


def assert_nothing_left(client):
    gc.collect()
    until(lambda: not any(client.run(leftovers).values()))


def assert_same(found, expected):
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.nodes, expected.nodes)
    assert found.quality == pytest.approx(expected.quality, rel=1e-11)
    assert found.objective == expected.objective


def rows_on(client):
    def blocks():
        return [(each.name, block) for each in states() for block in each.blocks]

    return [item for items in client.run(blocks).values() for item in items]


def assert_builds_the_same(client, data, table, **options):
    graph, expected = gpuasm.Graph(data, client=client, **options), gpuasm.Graph(table, **options)
    blocks = sorted(
        (block for name, block in rows_on(client) if name == graph.storage.group.name), key=lambda block: block.first
    )
    assert graph.notes == expected.notes
    assert (graph.n_nodes, graph.n_edges, graph.volume) == (
        expected.n_nodes,
        expected.n_edges,
        expected.volume,
    )
    assert (graph.nodes.dtype, graph.nodes.tolist()) == (expected.nodes.dtype, expected.nodes.tolist())
    assert [degree for block in blocks for degree in np.diff(block.offsets)] == np.diff(
        expected.storage.rows.offsets
    ).tolist()
    assert [node for block in blocks for node in block.neighbours] == expected.storage.rows.neighbours.tolist()
    assert [weight for block in blocks for weight in block.weights] == expected.storage.rows.weights.tolist()
    assert {block.weights.dtype for block in blocks} <= {expected.storage.rows.weights.dtype}
