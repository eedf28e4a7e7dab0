"""The wide benchmark's graph, clock and table."""

import time

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from benchmarks.wide import report
from benchmarks.wide.data import Data
from benchmarks.wide.timing import Step, measure


@pytest.mark.parametrize("n_edges", [1000, 10_000])
def test_the_graph_is_connected_and_has_the_edges_asked_for(n_edges, tmp_path):
    matrix = Data(n_edges, "cpu", tmp_path).matrix
    assert sp.triu(matrix, 1).nnz == n_edges and connected_components(matrix)[0] == 1


def test_labels_are_scored_and_an_endless_call_is_stopped(tmp_path):
    nx = pytest.importorskip("networkx")
    data = Data(1000, "cpu", tmp_path)
    expected = nx.community.modularity(data.networkx, data.communities)
    assert measure(Step(lambda data: data.communities), data)["modularity"] == np.round(expected, 5)
    assert measure(Step(lambda data: time.sleep(60), cap=0.01), data) == {"seconds": 0.01, "stopped": True}


def test_the_table_shows_times_ratios_and_growth(tmp_path, monkeypatch):
    monkeypatch.setattr(report.common, "RESULTS", tmp_path)
    assert report.table().startswith("Not measured")
    cpu = {
        "100000": {"seconds": 0.02, "checksum": 1, "peer": {"seconds": 0.03}},
        "1000000": {"seconds": 0.3, "checksum": 2, "peer": {"seconds": 1.2, "stopped": True}},
    }
    gpu = {"100000": {"seconds": 0.004, "checksum": 1}, "1000000": {"error": "out of memory"}}
    for backend, rows in (("cpu", cpu), ("cuda", gpu)):
        report.results_file(backend).write_text(report.as_json({"machine": backend, "rows": {"cluster": rows}}))
    table = report.table()
    assert "| 20 / 4 / 30 | **1.5×** | 300 / failed / &gt;1,200 | &gt;4.0× |" in table and "| 1.50 / – |" in table
    assert "in 1 of 2 comparisons" in table and "labels in 1 of 1 calls" in table
