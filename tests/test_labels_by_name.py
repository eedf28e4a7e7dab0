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
