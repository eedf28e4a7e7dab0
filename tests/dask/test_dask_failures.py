"""Whatever happens to Dask's workers costs time or gives a clear error, never a hang or other labels.

The tests that kill workers come last, since a new worker must load the kernels again.
"""

import os
import signal

import dask
import dask.dataframe as dd
import dask_support
import pytest
from dask_support import (
    MATRIX,
    MODULARITY,
    PRIVATE,
    SMALL_BLOCKS,
    assert_builds_the_same,
    assert_nothing_left,
    assert_same,
    edge_table,
    paused,
    quickly,
    write_parts,
)
from distributed import Client, LocalCluster
from distributed.comm import CommClosedError

import gpuasm
from gpuasm.backends.blocks import Shard
from gpuasm.dask import group, loading
from gpuasm.search.leiden import Search

shared_client, client, folder = dask_support.shared_client, dask_support.client, dask_support.folder  # fixtures


def report_for_ever(graph):
    while True:
        graph.report(0.5)
        graph.backend.with_threads(None).communicator.each(Shard.describe)


def test_ctrl_c_stops_the_workers_and_the_next_call_works(client, folder):
    def interrupt(fraction):
        assert fraction == 0.5
        raise KeyboardInterrupt

    graph = gpuasm.Graph(folder, client=client)
    with pytest.raises(KeyboardInterrupt):
        graph.run([report_for_ever], progress=interrupt)
    assert_same(quickly(graph), quickly(folder))
    del graph
    assert_nothing_left(client)


def test_ctrl_c_stops_workers_that_are_threads_of_the_default_client(folder):
    with (
        dask.config.set(SMALL_BLOCKS),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", **PRIVATE) as cluster,
        Client(cluster) as client,
    ):
        test_ctrl_c_stops_the_workers_and_the_next_call_works(client, folder)


def drop_next_call(dask_worker):
    """As a broken connection does, while the worker lives on."""
    original = dask_worker.handlers["actor_execute"]

    def dropping(**_):
        dask_worker.handlers["actor_execute"] = original
        raise CommClosedError

    dask_worker.handlers["actor_execute"] = dropping


def test_a_broken_connection_between_workers(client, folder):
    graph = gpuasm.Graph(folder, client=client)
    client.run(drop_next_call, workers=[graph.storage.group.peers[1].address])
    with pytest.warns(RuntimeWarning, match="did not answer.*starting over"):
        assert gpuasm.quality(graph, graph.nodes // 90) == pytest.approx(gpuasm.quality(folder, graph.nodes // 90))
    del graph
    assert_nothing_left(client)


def repeat_a_step(graph):
    search = graph.backend.with_threads(None).communicator
    search.each(Shard.describe)
    search.n_steps -= 1
    search.each(Shard.describe)


def test_a_repeated_step_is_refused_and_attempts_are_limited(client, folder):
    graph = gpuasm.Graph(folder, client=client)
    with pytest.warns(RuntimeWarning), pytest.raises(gpuasm.WorkerError, match=r"after 3 attempts.*out of step"):
        graph.run([repeat_a_step])


def test_paused_workers(client, folder):
    graph, expected = gpuasm.Graph(folder, client=client), quickly(folder)
    driver, *others = (peer.address for peer in graph.storage.group.peers)
    with dask.config.set({"gpuasm.patience": 0.3}):
        with paused(client, others):
            assert_same(quickly(graph), expected)
        with paused(client, [driver]), pytest.warns(RuntimeWarning, match="has been paused"):
            assert_same(quickly(graph), expected)
        with paused(client, [driver, *others]), pytest.raises(gpuasm.WorkerError, match="all paused"):
            gpuasm.cluster(folder, client=client)


def test_a_table_that_changed_is_not_taken_for_the_graph(client, tmp_path):
    graph = gpuasm.Graph(write_parts(edge_table(), tmp_path / "edges"), client=client)
    (tmp_path / "edges" / "part-1.parquet").unlink()
    graph.storage.close()
    with pytest.raises(ValueError, match="its table has changed"):
        gpuasm.cluster(graph)


def test_workers_that_cannot_hold_the_graph(client, folder, monkeypatch):
    graph, with_share = gpuasm.Graph(folder, client=client), group.with_share
    monkeypatch.setattr(group, "with_share", lambda *given: with_share(*given)._replace(memory=1e6))
    with pytest.raises(MemoryError, match="does not fit the Dask cluster"):
        gpuasm.Graph(folder, client=client)
    with pytest.warns(RuntimeWarning), pytest.raises(gpuasm.WorkerError, match="without it the graph of"):
        graph.run([repeat_a_step])


def die_in(owner, name, n_calls):
    """Make this worker kill itself in the middle of its work."""
    original, calls = getattr(owner, name), iter(range(n_calls))

    def dying(*arguments, **options):
        if next(calls, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **options)

    setattr(owner, name, dying)


@pytest.mark.parametrize("rank", [0, 2], ids=["the driver", "another"])
def test_a_worker_killed_mid_search(client, folder, rank):
    graph = gpuasm.Graph(folder, client=client)
    victim = graph.storage.group.peers[rank].address
    client.run(die_in, Shard, "_learn", 40, workers=[victim])
    with pytest.warns(RuntimeWarning, match="starting over"):
        assert_same(quickly(graph), quickly(folder))
    assert victim not in group.workers_of(client)


def test_a_worker_killed_while_a_frame_is_dealt_out(client, folder):
    client.run(die_in, loading.Loader, "_keep", 5, workers=list(group.running_workers(client, 3))[:1])
    with pytest.warns(RuntimeWarning, match="starting over"):
        assert_builds_the_same(client, dd.read_parquet(folder), edge_table())


def test_a_worker_killed_mid_sweep(client):
    client.run(die_in, Search, "cycle", 0, workers=list(group.running_workers(client, 3))[:1])
    with dask.config.set({"gpuasm.whole-entries": None}), pytest.warns(RuntimeWarning, match="starting over"):
        found = gpuasm.sweep(MATRIX, [MODULARITY], seeds=5, effort="fast", client=client)
    for seed, run in enumerate(found.runs[0]):
        assert_same(run, gpuasm.cluster(MATRIX, MODULARITY, seed=seed, effort="fast"))
    assert_nothing_left(client)
