"""Calls on a Dask cluster give the labels of one machine."""

import json
import os
import pickle
import subprocess
import sys

import dask
import dask.dataframe as dd
import dask_support
import numpy as np
import pytest
from dask_support import (
    MATRIX,
    MODULARITY,
    PRIVATE,
    SMALL_BLOCKS,
    assert_nothing_left,
    assert_same,
    edge_table,
    paused,
    quickly,
    until,
    write_parts,
)
from distributed import Client, LocalCluster
from sample_graphs import planted
from typer.testing import CliRunner

import gpuasm
from gpuasm.calls import Call
from gpuasm.cli import app
from gpuasm.dask import budget, group, worker

shared_client, client, folder = dask_support.shared_client, dask_support.client, dask_support.folder  # fixtures


def held_entries():
    return sum(len(block.neighbours) for each in dask_support.states() for block in each.blocks)


@pytest.mark.parametrize("n_workers", [1, 2, 3])
def test_any_number_of_workers(client, folder, n_workers):
    assert_nothing_left(client)
    with paused(client, list(group.running_workers(client, 3))[n_workers:]):
        graph = gpuasm.Graph(folder, client=client)
        assert_same(*(gpuasm.cluster(each, MODULARITY, seed=n_workers) for each in (graph, edge_table())))
        shares = sorted(client.run(held_entries).values())[-n_workers:]
    assert sum(shares) == MATRIX.nnz
    assert shares[-1] - shares[0] < 50


def test_the_default_scale_and_the_signs_of_trust(client, tmp_path):
    table = edge_table(planted(200, mixing=0.1, block=20))
    with dask.config.set({"gpuasm.block-entries": None}), paused(client, list(group.running_workers(client, 3))[2:]):
        found = gpuasm.cluster(write_parts(table, tmp_path / "edges"), effort="fast", client=client)
        assert_same(found, expected := gpuasm.cluster(table, effort="fast"))
        assert (found.evidence, found.stability) == (expected.evidence, expected.stability)
    assert found.asked.is_auto


def test_bad_requests(client, folder, tmp_path):
    with pytest.raises(TypeError, match=r"must be a dask\.distributed\.Client"):
        gpuasm.cluster(MATRIX, client="tcp://127.0.0.1:8786")
    with pytest.raises(ValueError, match="on a Dask cluster, backend must be"):
        gpuasm.cluster(MATRIX, backend="gpu", client=client)
    with pytest.raises(ValueError, match='"caller" is no column'):
        gpuasm.Graph(folder, source="caller", client=client)
    with pytest.raises(FileNotFoundError, match="Every worker must see the table"):
        gpuasm.cluster(tmp_path / "absent.parquet", client=client)
    with pytest.raises(ValueError, match=r"ids are written both as 1 and as 1\.0"):
        gpuasm.Graph(write_parts({"a": ["1", "3"], "b": ["2.0", "1.0"]}, tmp_path / "spelled", 2), client=client)
    (write_parts(edge_table(), tmp_path / "damaged") / "part-2.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match="cannot read this as Parquet"):
        gpuasm.cluster(tmp_path / "damaged", client=client)
    assert_nothing_left(client)


def open_searches():
    return [name for each in dask_support.states() for name in each.sessions if name != "shard"]


def test_one_spread_graph_serves_every_call(client, folder):
    with dask.config.set({"gpuasm.whole-entries": 5000}):
        graph, whole = gpuasm.Graph(folder, client=client), gpuasm.Graph(folder)
    start = {node: node // 60 for node in whole.nodes.tolist()}
    options = {"effort": "fast", "initial": start, "fixed": whole.nodes % 90 == 0}
    expected, found = (gpuasm.cluster(each, MODULARITY, **options) for each in (whole, graph))
    assert_same(found, expected)
    assert found.graph is graph
    np.testing.assert_allclose(found.table(), expected.table(), rtol=1e-10)
    np.testing.assert_array_equal(found.levels, expected.levels)
    assert_same(found.subcluster(0, effort="fast"), expected.subcluster(0, effort="fast"))
    assert gpuasm.quality(graph, start) == pytest.approx(gpuasm.quality(whole, start))
    with_modularity = [gpuasm.label_propagation(each, MODULARITY) for each in (whole, graph)]
    assert_same(*with_modularity)
    asks = graph.to_scipy, found.cluster_graph, found.memberships, lambda: graph.matrix, lambda: pickle.dumps(found)
    for needs_the_edges in asks:
        with pytest.raises(MemoryError, match="on the Dask cluster"):
            needs_the_edges()
    until(lambda: not any(client.run(open_searches).values()))


def test_a_matrix_goes_whole_if_it_fits_and_else_in_blocks(client):
    graph, fractions = gpuasm.Graph(MATRIX), []
    expected = quickly(graph)
    assert_same(quickly(MATRIX, client=client), expected)
    with dask.config.set({"gpuasm.whole-entries": None}):
        found = quickly(graph, client=client, progress=fractions.append)
        assert not Call(graph, "auto", client=client).run([where_it_runs])[0][2]
    assert Call(graph, "auto", client=client).run([where_it_runs])[0][2]
    assert_same(found, expected)
    assert found.graph is graph
    assert fractions[-1] == 1


def test_a_graph_that_the_client_read_keeps_its_edges_there(client):
    def outcomes(graph):
        later = gpuasm.update(gpuasm.cluster(graph, MODULARITY, effort="fast"), graph.edited(add=[(0, 50, 5.0)]))
        assert later.graph.in_blocks == graph.in_blocks
        return later.labels, gpuasm.hierarchy(graph, max_size=10, effort="fast").to_frame()

    with dask.config.set({"gpuasm.whole-entries": None}):
        expected, found = (outcomes(gpuasm.Graph(planted(60), client=each)) for each in (None, client))
    for pair in zip(found, expected, strict=True):
        np.testing.assert_array_equal(*pair)


def test_large_arrays_travel_intact(client):
    """Past these sizes a message is scattered, and its arrays get frames of their own."""
    matrix = planted(40_000, degree=12, block=100, weights="float32")
    with dask.config.set({"gpuasm.block-entries": None, "gpuasm.whole-entries": 100_000}):
        found = gpuasm.cluster(matrix, MODULARITY, effort="fast", initial=np.arange(40_000) // 100, client=client)
    assert_same(found, gpuasm.cluster(matrix, MODULARITY, effort="fast", initial=np.arange(40_000) // 100))


def test_a_client_that_closes_leaves_nothing_behind(client, folder):
    with Client(client.scheduler.address, set_as_default=False) as other:
        graph = gpuasm.Graph(folder, client=other)
    assert_nothing_left(client)
    with pytest.raises(gpuasm.WorkerError, match="client is closed"):
        gpuasm.cluster(graph)


def where_it_runs(graph):
    return os.getpid(), id(graph.rows), graph.in_blocks, getattr(graph.backend, "threads", None)


@pytest.mark.parametrize("from_parquet", [False, True])
def test_runs_are_spread_over_copies(client, folder, from_parquet):
    @gpuasm.objective
    def damped(within, volume, size):
        return within / volume**0.5

    data, objectives = folder if from_parquet else MATRIX, [MODULARITY, damped]
    with dask.config.set({"gpuasm.whole-entries": None}):
        expected, found = (gpuasm.sweep(data, objectives, seeds=2, effort="fast", client=c) for c in (None, client))
        voted = gpuasm.consensus(data, seeds=3, effort="fast", client=client)
        graph = found[0].graph
        places = Call(graph, "auto", client=client).run([where_it_runs] * 9)
    for one, other in zip(sum(found.runs, list(found)), sum(expected.runs, list(expected)), strict=True):
        assert_same(one, other)
        assert one.graph is graph
    assert found.stable_ranges() == expected.stable_ranges()
    alone = gpuasm.consensus(data, seeds=3, effort="fast")
    assert_same(voted, alone)
    np.testing.assert_array_equal(voted.confidence, alone.confidence)
    assert len(set(places)) == len({place[0] for place in places}) == 3  # one copy on each worker
    assert {place[2:] for place in places} == {(False, max(1, worker.available_cores() // 3))}


def test_without_a_client(folder):
    expected = gpuasm.cluster(edge_table())
    assert_same(gpuasm.cluster(folder), expected)
    assert_same(gpuasm.cluster(dd.read_parquet(folder)), expected)


def test_a_frame_goes_to_the_current_client(client, folder):
    with client.as_current(), dask.config.set(scheduler=client):
        assert gpuasm.Graph(dd.read_parquet(folder)).in_blocks


def test_the_commands(client, folder, tmp_path):
    def run(*arguments):
        outcome = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        return json.loads(outcome.stdout)

    remote = "--scheduler", client.scheduler.address, "--workers", 3
    cluster = "cluster", folder, "--effort", "fast", "--scale", "volume"
    summary = run(*cluster, "-o", tmp_path / "remote.csv", *remote)
    assert summary["input"] == run(*cluster, "-o", tmp_path / "local.csv")["input"]
    assert (tmp_path / "remote.csv").read_text() == (tmp_path / "local.csv").read_text()
    scored = run("score", folder, tmp_path / "local.csv", "--scale", "volume", *remote)
    assert scored["quality"] == pytest.approx(summary["quality"])
    edge_table().to_csv(tmp_path / "edges.csv", index=False)
    sweep = "sweep", tmp_path / "edges.csv", "--values", "100,1000", "--seeds", 2, "--effort", "fast"
    with dask.config.set({"gpuasm.whole-entries": None}):
        assert run(*sweep, *remote)["scales"] == run(*sweep)["scales"]
    with pytest.raises(ValueError, match=r"separator.* does not apply"):
        run("cluster", folder, "--separator", ";", *remote)
    with pytest.raises(ValueError, match="--workers needs --scheduler"):
        run("cluster", folder, "--workers", 2)


def test_dask_is_imported_only_when_used():
    code = "import sys, gpuasm.cli; assert not {'dask', 'distributed'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_the_budget(host_shim, monkeypatch):
    def plan(memory, backend="cpu"):
        peer = budget.Peer("", (), 1, memory, 10**8)
        return budget.plan(peer, budget.Settings(backend, None, None), 10**6, budget.Share(10**8, 8 * 10**8, True))

    tight, roomy = plan(2e9), plan(30e9)
    assert (tight.resident, roomy.resident) == (False, True)
    assert tight.block_entries < roomy.block_entries
    assert tight.whole_entries < 10**7 < roomy.whole_entries
    for free, resident in ((80e9, True), (1e9, False)):
        monkeypatch.setattr(host_shim, "free_bytes", lambda free=free: free)
        on_gpu = plan(30e9, "cuda")
        assert (on_gpu.engine.name, on_gpu.resident) == ("cuda", resident)
        assert 48 * max(on_gpu.block_entries, on_gpu.whole_entries) < free
    monkeypatch.setattr(host_shim, "free_bytes", lambda: 1e8)
    with pytest.raises(MemoryError, match="does not fit the GPU"):
        plan(30e9, "cuda")


def test_a_worker_with_a_gpu(cuda, tmp_path):
    """The worker is a thread here, so that it sees the host shim."""
    table = edge_table(planted(120, weights="whole"))
    options = {"objective": MODULARITY, "effort": "fast"}
    with (
        dask.config.set({"gpuasm.block-entries": 400, "gpuasm.whole-entries": 200}),
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **PRIVATE) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        found = gpuasm.cluster(write_parts(table, tmp_path / "edges"), backend=cuda, client=client, **options)
    assert found.backend == "cuda"
    assert_same(found, gpuasm.cluster(table, backend="cpu", **options))


def test_auto_leaves_a_workers_gpu_that_fails(host_shim, monkeypatch, tmp_path):
    def refuse(*_):
        raise RuntimeError("CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE")

    monkeypatch.setattr(host_shim, "launch", refuse)
    monkeypatch.setattr(gpuasm.backends, "_gpu_is_usable", lambda: True)
    for name in ("WARM_CROSSOVER", "COLD_CROSSOVER"):
        monkeypatch.setattr(gpuasm.backends, name, 0)
    parts = write_parts(edge_table(), tmp_path / "edges")
    with (
        dask.config.set(SMALL_BLOCKS),
        LocalCluster(n_workers=2, processes=False, protocol="tcp", **PRIVATE) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        with pytest.warns(RuntimeWarning, match="using the CPU, because .*LAUNCH_TOO_LARGE"):
            found = quickly(parts, client=client)
        with pytest.raises(gpuasm.backends.BackendError, match="LAUNCH_TOO_LARGE"):
            gpuasm.cluster(parts, backend="cuda", client=client)
    assert found.backend == "cpu"
    assert_same(found, quickly(parts, backend="cpu"))


def test_an_adaptive_cluster_without_workers_starts_one():
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp", **PRIVATE) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="50ms")
        assert_same(quickly(MATRIX, client=client), quickly(MATRIX))
