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
