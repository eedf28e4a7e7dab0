"""Dask's workers build the graph that one machine builds from the same table, and find the same faults."""

import dask
import dask.dataframe as dd
import dask_support
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask_support import assert_builds_the_same, edge_table, write_parts
from input_support import advice_in, followed
from sample_graphs import planted

import gpuasm

shared_client, client, folder = dask_support.shared_client, dask_support.client, dask_support.folder  # fixtures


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
    selves = pd.DataFrame({"source": (ids := np.union1d(plain.source, plain.target)), "target": ids, "weight": 1.0})
    similar = pd.concat([plain.assign(weight=plain.weight / 64), selves], ignore_index=True)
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
        "names that the values must confirm": (
            plain.set_axis(["hero", "ally", "count"], axis=1).assign(at=1.6e9 + plain.source, kind="x"),
            {},
        ),
        "both ends in one column": (pd.DataFrame({"name": names.source + " (pp) " + names.target}), {}),
        "two sides": (plain.assign(target=plain.target + 10**6).set_axis(["user", "item", "rating"], axis=1), {}),
        "similarities": (similar, {}),
        "similarities with their loops": (similar, {"loops": True}),
        "no loops": (messy, {"loops": False}),
        "no rows": (plain[:0], {}),
    }


@pytest.mark.parametrize("case", tables())
def test_parquet_gives_the_graph_of_one_machine(client, tmp_path, case):
    table, options = tables()[case]
    folder = write_parts(table.reset_index(drop=True), tmp_path / "edges")
    with dask.config.set({"gpuasm.block-entries": 400}):
        assert_builds_the_same(client, folder, folder, **options)


@pytest.mark.parametrize(
    "case", ["named columns", "one name among them", "names that the values must confirm", "both ends in one column"]
)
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
        gpuasm.Graph(write_parts(table, tmp_path / "edges"), client=client)
    assert str(found.value) == f"{tmp_path / 'edges'}: {expected.value}"


REFUSED = {
    "an unknown measure": lambda table: table.rename(columns={"weight": "lift"}),
    "a clock first": lambda table: pd.DataFrame({0: 20 * table.index, 1: table.source, 2: table.target}).rename(
        columns="c{}".format
    ),
    "two sides": lambda table: table.set_axis(["user", "item", "rating"], axis=1),
    "features": lambda table: pd.DataFrame(np.ones((1200, 8))).rename(columns="gene{}".format),
}


@pytest.mark.parametrize("case", REFUSED)
def test_the_refusals_of_one_machine(client, tmp_path, case):
    table = REFUSED[case](edge_table())
    with pytest.raises(ValueError, match="column  0") as expected:
        gpuasm.Graph(table)
    for data, blamed in ((write_parts(table, tmp_path / "e"), f"{tmp_path / 'e'}: "), (dd.from_pandas(table, 3), "")):
        with pytest.raises(ValueError, match="column  0") as found:
            gpuasm.Graph(data, client=client)
        assert str(found.value) == f"{blamed}{expected.value}"


def test_advice_to_cluster_keeps_the_graph_on_the_workers(client, tmp_path):
    table = edge_table()
    for data in (
        write_parts(REFUSED["an unknown measure"](table), tmp_path / "e"),
        dd.from_pandas(REFUSED["an unknown measure"](table), 3),
    ):
        with pytest.raises(ValueError, match="whether to weigh") as refusal:
            gpuasm.cluster(data, client=client)
        graph = followed(None, advice_in(refusal.value)[0], data=data, client=client)
        assert graph.in_blocks
        assert graph.volume == gpuasm.Graph(table).volume


def test_a_matrix_is_not_taken_for_edges(client):
    matrix = pd.DataFrame(1 - np.eye(3), columns=list("pqr")).assign(gene=list("pqr"))[["gene", *"pqr"]]
    with pytest.raises(ValueError, match=r"adjacency matrix.*as a pandas table"):
        gpuasm.Graph(dd.from_pandas(matrix, 2), client=client)
    assert gpuasm.Graph(matrix, client=client).n_edges == 3


def test_a_path_may_start_with_a_tilde_and_dask_may_have_written_it(client, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    dd.from_pandas(edge_table()[["source", "target"]], 3).to_parquet(tmp_path / "edges")
    assert_builds_the_same(client, "~/edges", "~/edges")
    assert gpuasm.read("~/edges").notes[1] == "source is 'source', target is 'target', no weights"
