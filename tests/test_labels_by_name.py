"""Labels that come with the names of their nodes."""

import networkx as nx
import pandas as pd
import pytest

import gpuasm

EDGES = [("f", "a"), ("f", "c"), ("a", "c"), ("c", "d"), ("d", "e"), ("e", "b"), ("d", "b")]


def test_a_result_fits_the_same_graph_in_another_order():
    result = gpuasm.cluster(EDGES)
    assert gpuasm.quality(nx.Graph(EDGES), result) == pytest.approx(result.quality)
    assert gpuasm.quality(result.graph.to_scipy(), result) == pytest.approx(result.quality)


def test_a_series_goes_by_its_index_if_that_holds_the_nodes():
    result = gpuasm.cluster(EDGES)
    by_name = pd.Series(result.labels, result.nodes).sort_values()
    for labels in (by_name, by_name.astype(str).astype("category"), pd.Series(result.labels)):
        assert gpuasm.quality(EDGES, labels) == pytest.approx(result.quality)


def test_the_default_index_only_counts_rows():
    graph = nx.Graph([(3, 1), (1, 0), (0, 2)])
    assert gpuasm.quality(graph, pd.Series([0, 0, 1, 1])) == gpuasm.quality(graph, [0, 0, 1, 1])


def test_a_mask_goes_by_its_index_too():
    nodes = list("fedcba")
    initial, fixed = pd.Series(range(6), nodes), pd.Series([node in "fc" for node in nodes], nodes)
    labels = gpuasm.cluster(EDGES, initial=initial, fixed=fixed).to_frame().set_index("node").cluster
    assert labels["f"] != labels["c"]
