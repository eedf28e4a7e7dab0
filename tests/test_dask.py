"""A real multi-process Dask cluster gives the labels of one machine, whatever happens to its workers.

The tests share one cluster. Those that kill workers come last, since a new worker must load the kernels again.
"""

import gc
import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from distributed.core import Status
from sample_graphs import planted
from typer.testing import CliRunner

import gpuasm
from gpuasm.backends.blocks import Site
from gpuasm.cli import app
from gpuasm.dask import budget, desk, loading, team
from gpuasm.remote import run_remotely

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


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def shared_client():
    gpuasm.cluster(edge_table(), effort="fast")  # on an empty cache, or each worker would compile for itself
    with (
        dask.config.set({"distributed.worker.memory.pause": False}),  # or its monitor would undo our pauses
        LocalCluster(n_workers=3, threads_per_worker=1, **PRIVATE) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(shared_client):
    until(lambda: len(team.running_workers(shared_client, 0)) == 3)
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
    until(lambda: all(team.roster(client)[address]["status"] == "paused" for address in addresses))
    try:
        yield
    finally:
        client.run(set_status, "running")


def leftovers(dask_worker):
    files = [name for name in os.listdir(dask_worker.local_directory) if name.startswith("gpuasm")]
    return len(desk.desks) + len(files) + len(dask_worker.state.tasks)


def assert_nothing_left(client):
    gc.collect()
    until(lambda: not any(client.run(leftovers).values()))


def assert_same(found, expected):
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.nodes, expected.nodes)
    assert found.quality == pytest.approx(expected.quality, rel=1e-11)
    assert found.objective == expected.objective


def held_entries():
    return sum(len(block.neighbours) for each in desk.desks.values() for block in each.blocks)


@pytest.mark.parametrize("n_workers", [1, 2, 3])
def test_any_number_of_workers(client, folder, n_workers):
    assert_nothing_left(client)
    with paused(client, team.running_workers(client, 3)[n_workers:]):
        graph = gpuasm.Graph(folder, client=client)
        assert_same(gpuasm.cluster(graph, seed=n_workers), gpuasm.cluster(edge_table(), seed=n_workers))
        shares = sorted(client.run(held_entries).values())[-n_workers:]
    assert sum(shares) == MATRIX.nnz
    assert shares[-1] - shares[0] < 50


def rows_on(client):
    def blocks():
        return [(each.name, block) for each in desk.desks.values() for block in each.blocks]

    return [item for items in client.run(blocks).values() for item in items]


def assert_builds_the_same(client, data, table, **options):
    graph, expected = gpuasm.Graph(data, client=client, **options), gpuasm.Graph(table, **options)
    own = {peer.desk for peer in graph._host._team.peers}
    blocks = sorted((block for name, block in rows_on(client) if name in own), key=lambda block: block.first)
    assert graph.notes == expected.notes
    assert (graph.n_nodes, graph.n_edges, graph.encoded.total) == (
        expected.n_nodes,
        expected.n_edges,
        expected.encoded.total,
    )
    assert (graph.nodes.dtype, graph.nodes.tolist()) == (expected.nodes.dtype, expected.nodes.tolist())
    assert [degree for block in blocks for degree in np.diff(block.offsets)] == np.diff(expected.rows.offsets).tolist()
    assert [node for block in blocks for node in block.neighbours] == expected.rows.neighbours.tolist()
    assert [weight for block in blocks for weight in block.weights] == expected.rows.weights.tolist()
    assert {block.weights.dtype for block in blocks} <= {expected.rows.weights.dtype}


def tables():
    random, plain = (
        np.random.default_rng(0),
        edge_table(planted(300, mixing=0, weights="whole")).astype({"weight": float}),
    )
    both = pd.concat([plain, plain.rename(columns={"source": "target", "target": "source"})], ignore_index=True)
    messy = pd.DataFrame(random.integers(0, 60, (2000, 2)), columns=["from", "to"])
    messy["w"] = random.choice([0, 0.1, 0.7, 3], len(messy))
    last = plain.source == plain.source.max()
    names = plain.astype({"source": str, "target": str})
    return {
        "repeats, loops and zeros": (messy, {}),
        "the mean": (messy, {"symmetrize": "mean"}),
        "named columns": (messy, {"source": "to", "target": 0, "weight": False, "symmetrize": "max"}),
        "both directions": (both, {}),
        "both directions but for one edge": (both[1:], {}),
        "one weight needs float64": (plain.assign(weight=np.where(last, 0.1, plain.weight)), {}),
        "tiny weights in most blocks": (plain.assign(weight=np.where(last, 1, 1e-200)), {}),
        "sparse and negative ids": (plain.assign(source=plain.source * -(10**12)), {}),
        "unsigned ids": (plain.assign(source=plain.source.astype(np.uint64) + 2**63), {}),
        "integers as text": (names.astype({"target": int}), {}),
        "one name among them": (names.assign(target=np.where(last, "007", names.target)), {}),
        "categories": (names.assign(source=("n" + names.source).astype("category")), {}),
        "only zeros": (plain.assign(weight=0), {}),
        "no rows": (plain[:0], {}),
    }


@pytest.mark.parametrize("case", tables())
def test_parquet_gives_the_graph_of_one_machine(client, tmp_path, case):
    table, options = tables()[case]
    folder = write_parts(table.reset_index(drop=True), tmp_path / "edges")
    with dask.config.set({"gpuasm.block-entries": 400}):
        assert_builds_the_same(client, folder, folder, **options)


@pytest.mark.parametrize("case", ["named columns", "one name among them"])
def test_so_does_a_dask_frame(client, case):
    table, options = tables()[case]
    frame = dd.from_pandas(table, npartitions=5)
    assert_builds_the_same(
        client, frame.map_partitions(lambda part: part.loc[450:]), table[450:], **options
    )  # some partitions are empty


def test_so_do_hive_folders(client, tmp_path):
    pq.write_to_dataset(pa.table(edge_table().assign(year=lambda t: t.source % 2)), tmp_path, ["year"])
    assert_builds_the_same(client, tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("column", "values"),
    [("weight", [np.nan, -1]), ("weight", [1e120, 1e130]), ("weight", [1e-310, 1e-305]), ("target", [np.nan] * 2)],
)
def test_the_errors_of_one_machine(client, tmp_path, column, values):
    table = edge_table().astype({column: float})
    table.loc[[1700, 3000], column] = values
    with pytest.raises(ValueError, match=r"weight|no target") as expected:
        gpuasm.Graph(table)
    with pytest.raises(ValueError, match=r"weight|no target") as found:
        gpuasm.cluster(write_parts(table, tmp_path / "edges"), client=client)
    assert str(found.value) == f"{tmp_path / 'edges'}: {expected.value}"


def test_bad_requests(client, folder, tmp_path):
    with pytest.raises(TypeError, match=r"must be a dask\.distributed\.Client"):
        gpuasm.cluster(MATRIX, client="tcp://127.0.0.1:8786")
    with pytest.raises(ValueError, match="on a Dask cluster, backend must be"):
        gpuasm.cluster(MATRIX, backend="gpu", client=client)
    with pytest.raises(ValueError, match="'caller' is no column"):
        gpuasm.Graph(folder, source="caller", client=client)
    with pytest.raises(FileNotFoundError, match="Every worker must see the table"):
        gpuasm.cluster(tmp_path / "absent.parquet", client=client)
    with pytest.raises(ValueError, match=r"one column writes ids as 1 and the other as 2\.0"):
        gpuasm.Graph(write_parts({"a": ["1", "3"], "b": ["2.0", "1.0"]}, tmp_path / "spelled", 2), client=client)
    (write_parts(edge_table(), tmp_path / "damaged") / "part-2.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match="cannot read this as Parquet"):
        gpuasm.cluster(tmp_path / "damaged", client=client)
    assert_nothing_left(client)


def open_searches():
    return [name for each in desk.desks.values() for name in each.searches if name]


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
    for needs_the_edges in (graph.to_scipy, found.cluster_graph, lambda: graph.matrix, lambda: pickle.dumps(found)):
        with pytest.raises(MemoryError, match="on the Dask cluster"):
            needs_the_edges()
    until(lambda: not any(client.run(open_searches).values()))


def test_a_matrix_goes_whole_if_it_fits_and_else_in_blocks(client):
    graph, fractions = gpuasm.Graph(MATRIX), []
    expected = gpuasm.cluster(graph, effort="fast")
    assert_same(gpuasm.cluster(MATRIX, effort="fast", client=client), expected)
    with dask.config.set({"gpuasm.whole-entries": None}):
        found = gpuasm.cluster(graph, effort="fast", client=client, progress=fractions.append)
        assert run_remotely(graph, [(repr, (graph,), {})], client) == [repr(graph)]
    assert "in blocks" in run_remotely(graph, [(repr, (graph,), {})], client)[0]
    assert_same(found, expected)
    assert found.graph is graph
    assert fractions[-1] == 1


def test_large_arrays_travel_intact(client):
    """Past these sizes a letter is scattered, and its arrays get frames of their own."""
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


def where_it_runs(graph, threads):
    return os.getpid(), id(graph), graph.in_blocks, threads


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
        places = run_remotely(graph, [(where_it_runs, (graph,), {"threads": None})] * 9, client)
    for one, other in zip(sum(found.runs, list(found)), sum(expected.runs, list(expected)), strict=True):
        assert_same(one, other)
        assert one.graph is graph
    assert found.stable_ranges() == expected.stable_ranges()
    alone = gpuasm.consensus(data, seeds=3, effort="fast")
    assert_same(voted, alone)
    np.testing.assert_array_equal(voted.confidence, alone.confidence)
    assert len(set(places)) == len({place[0] for place in places}) == 3  # one copy on each worker
    assert {place[2:] for place in places} == {(False, max(1, desk.available_cores() // 3))}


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
    summary = run("cluster", folder, "--effort", "fast", "-o", tmp_path / "remote.csv", *remote)
    assert summary["input"] == run("cluster", folder, "--effort", "fast", "-o", tmp_path / "local.csv")["input"]
    assert (tmp_path / "remote.csv").read_text() == (tmp_path / "local.csv").read_text()
    assert run("score", folder, tmp_path / "local.csv", *remote)["quality"] == pytest.approx(summary["quality"])
    edge_table().to_csv(tmp_path / "edges.csv", index=False)
    sweep = "sweep", tmp_path / "edges.csv", "--values", "100,1000", "--seeds", 2, "--effort", "fast"
    with dask.config.set({"gpuasm.whole-entries": None}):
        assert run(*sweep, *remote)["scales"] == run(*sweep)["scales"]
    with pytest.raises(ValueError, match="--separator does not apply"):
        run("cluster", folder, "--separator", ";", *remote)
    with pytest.raises(ValueError, match="--workers needs --scheduler"):
        run("cluster", folder, "--workers", 2)


def test_dask_is_imported_only_when_used():
    code = "import sys, gpuasm.cli; assert not {'dask', 'distributed'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def report_for_ever(graph, progress):
    while True:
        progress(0.5)
        graph.backend.with_threads(None).crew.each(Site.describe)


def test_ctrl_c_stops_the_workers_and_the_next_call_works(client, folder):
    def interrupt(fraction):
        assert fraction == 0.5
        raise KeyboardInterrupt

    graph = gpuasm.Graph(folder, client=client)
    with pytest.raises(KeyboardInterrupt):
        run_remotely(graph, [(report_for_ever, (graph,), {"progress": False})], progress=interrupt)
    assert_same(gpuasm.cluster(graph, effort="fast"), gpuasm.cluster(folder, effort="fast"))
    del graph
    assert_nothing_left(client)


def repeat_a_step(graph):
    search = graph.backend.with_threads(None).crew
    search.each(Site.describe)
    search.n_steps -= 1
    search.each(Site.describe)


def test_a_repeated_step_is_refused_and_attempts_are_limited(client, folder):
    graph = gpuasm.Graph(folder, client=client)
    with pytest.warns(RuntimeWarning), pytest.raises(gpuasm.WorkerError, match=r"after 3 attempts.*out of step"):
        run_remotely(graph, [(repeat_a_step, (graph,), {})])


def test_paused_workers(client, folder):
    graph, expected = gpuasm.Graph(folder, client=client), gpuasm.cluster(folder, effort="fast")
    driver, *others = (peer.address for peer in graph._host._team.peers)
    with dask.config.set({"gpuasm.patience": 0.3}):
        with paused(client, others):
            assert_same(gpuasm.cluster(graph, effort="fast"), expected)
        with paused(client, [driver]), pytest.warns(RuntimeWarning, match="has been paused"):
            assert_same(gpuasm.cluster(graph, effort="fast"), expected)
        with paused(client, [driver, *others]), pytest.raises(gpuasm.WorkerError, match="all paused"):
            gpuasm.cluster(folder, client=client)


def test_a_table_that_changed_is_not_taken_for_the_graph(client, tmp_path):
    graph = gpuasm.Graph(write_parts(edge_table(), tmp_path / "edges"), client=client)
    (tmp_path / "edges" / "part-1.parquet").unlink()
    graph._host.close()
    with pytest.raises(ValueError, match="its table has changed"):
        gpuasm.cluster(graph)


def test_workers_that_cannot_hold_the_graph(client, folder, monkeypatch):
    graph, with_share = gpuasm.Graph(folder, client=client), team._with_share
    monkeypatch.setattr(team, "_with_share", lambda *given: with_share(*given)._replace(memory=1e6))
    with pytest.raises(MemoryError, match="does not fit the Dask cluster"):
        gpuasm.Graph(folder, client=client)
    with pytest.warns(RuntimeWarning), pytest.raises(gpuasm.WorkerError, match="without it the graph of"):
        run_remotely(graph, [(repeat_a_step, (graph,), {})])


def test_the_budget(host_shim, monkeypatch):
    def plan(memory, backend="cpu"):
        peer = desk.Peer("", "", (), 1, memory, True, 10**8)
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
    victim = graph._host._team.peers[rank].address
    client.run(die_in, Site, "_learn", 40, workers=[victim])
    with pytest.warns(RuntimeWarning, match="starting over"):
        assert_same(gpuasm.cluster(graph, effort="fast"), gpuasm.cluster(folder, effort="fast"))
    assert victim not in team.roster(client)


def test_a_worker_killed_while_a_frame_is_dealt_out(client, folder):
    client.run(die_in, loading.Loading, "keep", 5, workers=team.running_workers(client, 3)[:1])
    with pytest.warns(RuntimeWarning, match="starting over"):
        assert_builds_the_same(client, dd.read_parquet(folder), edge_table())


def test_a_worker_killed_mid_sweep(client):
    client.run(die_in, gpuasm.search.Search, "cycle", 0, workers=team.running_workers(client, 3)[:1])
    with dask.config.set({"gpuasm.whole-entries": None}), pytest.warns(RuntimeWarning, match="starting over"):
        found = gpuasm.sweep(MATRIX, [MODULARITY], seeds=5, effort="fast", client=client)
    for seed, run in enumerate(found.runs[0]):
        assert_same(run, gpuasm.cluster(MATRIX, MODULARITY, seed=seed, effort="fast"))
    assert_nothing_left(client)
