"""Directed, bipartite, signed and multiplex graphs, and node weights, give the labels of one machine on Dask."""

import pickle

import dask
import dask.dataframe as dd
import dask_support
import numpy as np
import pytest
from dask_support import MODULARITY, assert_same, edge_table, paused, quickly, write_parts
from input_support import advice_in, followed
from kind_graphs import random_case
from sample_graphs import planted
from typer.testing import CliRunner

import gpuasm
from gpuasm.cli import app
from gpuasm.dask import budget, group, remote

shared_client = dask_support.shared_client  # a fixture

TABLE = edge_table(planted(120, block=20, weights="whole"))
OPTIONS = {
    "directed": (TABLE, {"directed": True}),
    "bipartite": (TABLE, {"bipartite": True}),
    "signed": (TABLE.assign(weight=np.where(TABLE.index % 7, TABLE.weight, -1)), {"signed": True}),
    "multiplex": (TABLE.assign(year=TABLE.index % 2), {"layer": "year", "layer_weights": [1, 3], "weight": "weight"}),
    "node weights": (TABLE, {"node_weights": {node: 1 + node % 4 for node in {*TABLE.source, *TABLE.target}}}),
}


@pytest.fixture
def client(shared_client):
    """Two workers, with the first level in blocks."""
    with (
        paused(shared_client, list(group.running_workers(shared_client, 3))[2:]),
        dask.config.set({"gpuasm.block-entries": 1000, "gpuasm.whole-entries": 500}),
    ):
        yield shared_client


@pytest.mark.parametrize("kind", ["bipartite", "directed signed multiplex"])
def test_in_blocks_and_whole(client, kind):
    case = random_case(kind, whole=False)
    with dask.config.set({"gpuasm.whole-entries": 50}):
        here, spread = case.graph(), case.graph(client=client)
    assert spread.run([is_in_blocks]) == [True]
    assert (spread.in_blocks, spread.kinds, spread.volume) == (True, here.kinds, here.volume)
    expected, found = (gpuasm.cluster(each, MODULARITY, effort="fast") for each in (here, spread))
    assert_same(found, expected)
    assert found.quality == pytest.approx(case.score(found.labels, MODULARITY))
    assert (found.memberships() != expected.memberships()).nnz == 0
    assert pickle.loads(pickle.dumps(found)).graph.kinds == here.kinds
    with dask.config.set({"gpuasm.whole-entries": None}):
        assert_same(gpuasm.cluster(here, MODULARITY, effort="fast", client=client), expected)
        swept = [gpuasm.sweep(each, [MODULARITY], seeds=2, effort="fast").runs[0] for each in (spread, here)]
    for pair in zip(*swept, strict=True):
        assert_same(*pair)


def is_in_blocks(graph):
    return graph.in_blocks


@pytest.mark.parametrize("case", ["plain", *OPTIONS])
def test_a_small_graph_takes_no_steps_between_workers(client, tmp_path, monkeypatch, case):
    table, options = OPTIONS.get(case, (TABLE, {}))
    with dask.config.set({"gpuasm.whole-entries": None}):
        graph = gpuasm.Graph(write_parts(table, tmp_path / "edges"), client=client, **options)
    assert (graph.run([is_in_blocks]), graph.backend.name) == ([False], "cpu")
    assert_same(quickly(graph), quickly(gpuasm.Graph(table, **options)))
    monkeypatch.setattr(remote, "FEW_ENTRIES", 100)
    assert graph.run([is_in_blocks]) == [True]


def test_a_local_graph_that_fits_no_worker(client):
    graph = random_case("directed signed multiplex", n=60).graph(node_weights=1 + np.arange(60) % 3)
    assert_same(*(gpuasm.cluster(graph, effort="fast", client=each) for each in (None, client)))
    spread = gpuasm.Graph(graph, client=client)
    assert spread.run([is_in_blocks]) == [True]
    assert_same(*(quickly(each).subcluster(0, effort="fast") for each in (graph, spread)))
    assert_same(*(quickly(gpuasm.Graph(each, layer_weights=[0.5, 1, 4])) for each in (graph, spread)))


@pytest.mark.parametrize("case", OPTIONS)
def test_tables_are_not_read_as_plain_graphs(client, tmp_path, case):
    table, options = OPTIONS[case]
    here = gpuasm.Graph(table, **options)
    labels, objective = np.arange(here.n_nodes) // 20, gpuasm.CPM(0.1) if case == "node weights" else MODULARITY
    for data in (write_parts(table, tmp_path / "edges"), dd.from_pandas(table, 3)):
        spread = gpuasm.Graph(data, client=client, **options)
        assert (spread.in_blocks, spread.kinds) == (True, here.kinds)
        np.testing.assert_array_equal(spread.sides, here.sides)
        assert gpuasm.quality(spread, labels, objective) == pytest.approx(gpuasm.quality(here, labels, objective))


def test_a_table_that_is_said_to_be_plain_is_built_by_the_workers(client, tmp_path):
    graph = gpuasm.Graph(write_parts(TABLE, tmp_path / "edges"), directed=False, bipartite=False, client=client)
    with pytest.raises(MemoryError, match="on the Dask cluster"):
        graph.to_scipy()


def test_the_advice_on_negative_weights(client, tmp_path):
    folder = write_parts(OPTIONS["signed"][0], tmp_path / "edges")
    with pytest.raises(ValueError, match="signed=True") as refusal:
        gpuasm.cluster(folder, client=client)
    (advice,) = (each for each in advice_in(refusal.value) if "signed" in each)
    graph = followed(None, advice, data=folder, client=client)
    assert (graph.kinds, graph.in_blocks) == (("signed",), True)


def test_the_command_line(client, tmp_path):
    folder = write_parts(OPTIONS["multiplex"][0], tmp_path / "edges")
    command = f"cluster {folder} --directed --layer year --weight weight --effort fast --scale volume".split()
    for name, more in {"here": [], "spread": ["--scheduler", client.scheduler.address]}.items():
        outcome = CliRunner().invoke(app, [*command, "-o", str(tmp_path / f"{name}.csv"), *more])
        assert "directed" in outcome.output
    assert (tmp_path / "spread.csv").read_text() == (tmp_path / "here.csv").read_text()


@pytest.mark.parametrize("objective", [gpuasm.MapEquation(), gpuasm.Surprise(), gpuasm.Significance()], ids=repr)
def test_the_objectives_without_a_scale(client, objective):
    edges = edge_table(planted(120, block=20))
    assert_same(*(gpuasm.cluster(edges, objective, effort="fast", client=each) for each in (None, client)))


@pytest.mark.parametrize("options", [{"directed": True}, {"bipartite": True}, {}], ids=str)
def test_the_map_equations_walks(client, tmp_path, options):
    edges = edge_table(planted(60, block=20, loops=True))
    here = gpuasm.Graph(edges, **options)
    spread = gpuasm.Graph(write_parts(edges, tmp_path / "edges"), client=client, **options)
    expected = gpuasm.cluster(here, gpuasm.MapEquation(), effort="fast")
    for graph in (here, spread):
        assert_same(gpuasm.cluster(graph, gpuasm.MapEquation(), effort="fast", client=client), expected)


@pytest.mark.parametrize("hold", [False, True])
def test_update(client, tmp_path, hold):
    result = quickly(gpuasm.Graph(TABLE[20:]))
    labels = result.to_frame().query("node % 30 > 0")
    spread = gpuasm.Graph(write_parts(TABLE, tmp_path / "edges"), client=client)
    assert spread.in_blocks
    assert_same(*(gpuasm.update(labels, each, MODULARITY, hold=hold, effort="fast") for each in (TABLE, spread)))
    changed = result.graph.edited(add=TABLE[:20])
    assert_same(*(gpuasm.update(result, changed, hold=hold, effort="fast", client=each) for each in (None, client)))


def test_hierarchy(client):
    here, spread = (gpuasm.hierarchy(TABLE, max_size=15, effort="fast", client=each) for each in (None, client))
    assert here.n_levels > 1
    assert spread.to_frame().equals(here.to_frame())


def test_temporal(client):
    table = TABLE.assign(t=np.arange(len(TABLE)) % 10)
    here, spread = (gpuasm.temporal(table, time="t", client=each) for each in (None, client))
    assert spread.to_frame().equals(here.to_frame())
    assert spread.quality == pytest.approx(here.quality)


def test_the_budget_counts_the_columns():
    peer, plain = budget.Peer("", (), 1, 2e9, 10**8), budget.Settings("cpu", None, None)
    assert budget.fits_whole(peer, plain, 10**6, 10**7, 0)
    assert not budget.fits_whole(peer, plain._replace(n_columns=64), 10**6, 10**7, 0)
