"""The NetworkX backend, judged by NetworkX's own implementations."""

import inspect
import itertools
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from docs_examples import run_page
from sample_graphs import planted

import _gpuasm_networkx_info

nx = pytest.importorskip("networkx")
community = nx.community

installed = pytest.mark.skipif(
    "gpuasm" not in community.modularity.backends, reason="NetworkX finds the backend only once gpuasm is installed"
)


def messy_graph(kind):
    """Ids of mixed types, loops, an isolated node, edges without a weight and, if `kind` allows, parallel ones."""
    graph = nx.relabel_nodes(kind(nx.karate_club_graph()), {0: "zero", 1: (1, "one"), 2: 2.5, 3: frozenset([3])})
    graph.add_edges_from([(5, 5, {"weight": 4}), (9, 9), (20, 10), (33, 32, {"weight": 0.25, "cost": 30})])
    graph.add_node("alone")
    return graph


def as_set(communities):
    return set(map(frozenset, communities))


def test_importing_is_light():
    """Also for `import gpuasm`, whose adapters load on first use."""
    code = """if True:
        import sys, _gpuasm_networkx_info, networkx
        assert not {"gpuasm", "numpy", "numba", "cupy"} & set(sys.modules)
        import gpuasm
        assert not {"pandas", "sklearn", "scanpy", "numba", "cupy"} & set(sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1]).returncode == 0


def test_the_info_lists_what_the_backend_has():
    from gpuasm import networkx as backend

    listed = set(_gpuasm_networkx_info.get_info()["functions"])
    defined = {name for name, _ in inspect.getmembers(backend, callable) if not name.startswith("_")}
    assert listed == {name for name in defined if name.endswith(("_communities", "_partitions", "modularity"))}


@installed
def test_the_docs_example():
    names = run_page("networkx.md")
    graph, communities = names["G"], names["communities"]
    assert names["score"] == pytest.approx(community.modularity(graph, communities))
    assert names["hierarchy"][-1] == communities == names["again"]
    theirs = max(community.modularity(graph, community.louvain_communities(graph, seed=seed)) for seed in range(5))
    assert community.modularity(graph, names["best"]) >= theirs - 1e-12
    assert "gpuasm : Graph clustering" in community.louvain_communities.__doc__


@installed
@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiGraph])
@pytest.mark.parametrize("weight", ["weight", "cost", "absent", None])
@pytest.mark.parametrize("resolution", [0.5, 2])
def test_scores_and_communities_match_networkx(kind, weight, resolution):
    graph, options = messy_graph(kind), {"weight": weight, "resolution": resolution}
    ours = community.louvain_communities(graph, seed=0, backend="gpuasm", **options)
    theirs = community.louvain_communities(graph, seed=0, **options)
    assert community.modularity(graph, ours, **options) >= community.modularity(graph, theirs, **options) - 0.005
    assert all(nx.is_connected(graph.subgraph(members)) for members in ours)
    score = community.modularity(graph, iter(theirs), backend="gpuasm", **options)
    assert type(score) is float and score == pytest.approx(community.modularity(graph, theirs, **options))


@installed
def test_a_filtered_view():
    view = nx.subgraph_view(messy_graph(nx.MultiGraph), filter_node=lambda node: node not in (33, "zero"))
    found = community.louvain_communities(view, seed=0, backend="gpuasm")
    assert community.modularity(view, found, backend="gpuasm") == pytest.approx(community.modularity(view, found))


@installed
@pytest.mark.parametrize("communities", [[{0, 1}], [{0, 1}, {1, 2}], [{0, 1}, {2, 3}], [{0, 1}, {3}]])
def test_modularity_needs_a_partition(communities):
    with pytest.raises(community.quality.NotAPartition):
        community.modularity(nx.path_graph(3), communities, backend="gpuasm")


@installed
def test_an_edit_in_place_counts_at_once():
    graph = nx.cycle_graph(4)
    with warnings.catch_warnings(action="error", category=UserWarning):
        for heavy in ({(0, 1), (2, 3)}, {(1, 2), (0, 3)}):
            for edge in graph.edges:
                graph.edges[edge]["weight"] = 10 if edge in heavy else 1
            assert as_set(community.louvain_communities(graph, backend="gpuasm")) == as_set(heavy)


@installed
@pytest.mark.parametrize("method", ["louvain", "leiden"])
def test_partitions_are_nested_and_end_in_the_communities(method):
    graph = nx.from_scipy_sparse_array(planted(2000))
    options = {"seed": 3, "backend": "gpuasm"} | ({"metric": "modularity"} if method == "leiden" else {})
    levels = list(getattr(community, f"{method}_partitions")(graph, **options))
    communities = getattr(community, f"{method}_communities")
    assert len(levels) > 1 and all(community.is_partition(graph, level) for level in levels)
    for fine, coarse in itertools.pairwise(levels):
        assert len(fine) > len(coarse) and all(any(part <= whole for whole in coarse) for part in fine)
    assert communities(graph, **options) == levels[-1] == communities(graph, max_level=99, **options)
    assert communities(graph, max_level=1, **options) == levels[0]


@installed
def test_a_threshold_stops_at_the_first_small_gain():
    graph = nx.from_scipy_sparse_array(planted(2000))
    levels = list(community.louvain_partitions(graph, seed=3, backend="gpuasm"))
    gains = np.diff([community.modularity(graph, level) for level in [[{node} for node in graph], *levels]])
    for threshold in (*(gains[gains > 0] * 1.001), gains.min() / 2):
        last = min([*np.flatnonzero(gains <= threshold), len(levels) - 1])
        assert community.louvain_communities(graph, threshold=threshold, seed=3, backend="gpuasm") == levels[last]


@installed
@pytest.mark.parametrize(("resolution", "expected"), [(0.9, [{0, 1}]), (1.1, [{0}, {1}])])
def test_cpm_joins_an_edge_below_its_weight(resolution, expected):
    found = community.leiden_communities(nx.path_graph(2), metric="cpm", resolution=resolution, backend="gpuasm")
    assert found == expected


@installed
@pytest.mark.parametrize("name", ["label_propagation", "asyn_lpa", "fast_label_propagation"])
def test_label_propagation_counts_parallel_edges_as_networkx_does(name):
    graph = nx.MultiGraph([("x", 0), ("x", 1), ("x", 2)] + [("x", 10)] * 4)
    graph.add_edges_from(nx.caveman_graph(2, 10).edges)
    propagate = getattr(community, f"{name}_communities")
    options = {} if name == "label_propagation" else {"seed": 0}
    ours, theirs = (next(c for c in propagate(graph, backend=b, **options) if "x" in c) for b in ("gpuasm", "networkx"))
    assert (10 in ours) == (10 in theirs) == (name == "fast_label_propagation")


@installed
@pytest.mark.parametrize("name", ["louvain_communities", "louvain_partitions", "asyn_lpa_communities"])
def test_negative_weights_are_left_to_networkx(name):
    graph, function = nx.karate_club_graph(), getattr(community, name)
    graph[0][31]["weight"] = -1
    with pytest.raises(NotImplementedError) as declined:
        function(graph, weight="weight", backend="gpuasm")
    assert "negative weights" in str(declined.value.__cause__)
    assert list(function(graph, weight=None, backend="gpuasm"))
    expected, clubs = list(function(graph, weight="weight", seed=1)), [set(range(17)), set(range(17, 34))]
    with warnings.catch_warnings(action="error"), nx.config.backend_priority(algos=["gpuasm"]):
        assert list(function(graph, weight="weight", seed=1)) == expected
        score = community.modularity(graph, iter(clubs))
    assert score == community.modularity(graph, clubs)


def test_a_directed_graph_gets_directed_modularity():
    graph = nx.gnp_random_graph(40, 0.1, seed=1, directed=True)
    graph.add_weighted_edges_from([(0, 0, 3), (1, 2, 0.5), (2, 1, 4)])
    found = community.louvain_communities(graph, seed=1, backend="gpuasm")
    score = community.modularity(graph, found, resolution=1.5)
    assert community.modularity(graph, found, resolution=1.5, backend="gpuasm") == pytest.approx(score, abs=1e-12)
    assert community.modularity(graph, found) >= community.modularity(
        graph, community.louvain_communities(graph, seed=1)
    )
    with pytest.raises(NotImplementedError, match="for the given arguments"):
        community.asyn_lpa_communities(graph, backend="gpuasm")


def test_the_sides_of_a_bipartite_graph_do_not_change_networkxs_modularity():
    graph = nx.davis_southern_women_graph()
    found = community.louvain_communities(graph, seed=1, backend="gpuasm")
    assert community.modularity(graph, found, backend="gpuasm") == pytest.approx(community.modularity(graph, found))


@installed
def test_the_cuda_device_gives_the_same_levels(cuda):
    graph = messy_graph(nx.Graph)
    on_cpu, on_cuda = (
        list(community.louvain_partitions(graph, seed=1, backend="gpuasm", device=device)) for device in ("cpu", cuda)
    )
    assert on_cpu == on_cuda


@installed
def test_bad_input():
    with pytest.raises(ValueError, match=r"edge \('a', 'b'\)"):
        community.louvain_communities(nx.Graph([("a", "b", {"weight": float("nan")})]), backend="gpuasm")
    with pytest.raises(nx.NetworkXError, match="metric"):
        community.leiden_communities(nx.path_graph(3), metric="surprise", backend="gpuasm")
