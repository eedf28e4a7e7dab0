"""What the manual says that scores on each kind of graph are equal to."""

import numpy as np
import pytest
from docs_examples import run_page
from kind_graphs import random_case

import gpuasm

leidenalg, igraph = pytest.importorskip("leidenalg"), pytest.importorskip("igraph")
N = 36
LABELS = np.arange(N) % 3
KINDS = ["plain", "directed", "multiplex", "directed multiplex"]


def without_loops(kind):
    case = random_case(kind, n=N, whole=False)
    for layer in case.layers:
        np.fill_diagonal(layer, 0)
    return case


def summed_over_layers(case, partition_type, **options):
    peers = [igraph.Graph.Weighted_Adjacency(each, "directed" if case.has_arcs else "upper") for each in case.layers]
    return np.dot(
        case.weights, [partition_type(peer, LABELS.tolist(), "weight", **options).quality() for peer in peers]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_cpm_is_leidenalgs_less_a_constant(kind):
    case = without_loops(kind)
    theirs = summed_over_layers(case, leidenalg.CPMVertexPartition, resolution_parameter=0.3)
    within = sum(
        weight * (layer[np.equal.outer(LABELS, LABELS)].sum() - 0.3 * (np.bincount(LABELS) ** 2).sum())
        for layer, weight in zip(case.layers, case.weights, strict=True)
    )
    ours = gpuasm.quality(case.graph(), LABELS, gpuasm.CPM(0.3))
    assert ours == pytest.approx(within) == theirs - 0.3 * N * sum(case.weights)


@pytest.mark.parametrize("kind", KINDS)
def test_multiplex_modularity_is_leidenalgs_configuration_model(kind):
    case = without_loops(kind)
    graph = case.graph()
    theirs = summed_over_layers(case, leidenalg.RBConfigurationVertexPartition, resolution_parameter=1.5)
    assert gpuasm.quality(graph, LABELS, gpuasm.Modularity(1.5)) == pytest.approx(
        theirs / (graph.volume / (1 + case.has_arcs))
    )
    evened = case._replace(weights=[1 / layer.sum() for layer in case.layers])
    mean = summed_over_layers(case._replace(weights=[1] * len(case.layers)), leidenalg.ModularityVertexPartition)
    assert gpuasm.quality(evened.graph(), LABELS, gpuasm.Modularity()) == pytest.approx(mean / len(case.layers))


def test_the_recipe_for_asymmetric_signed_modularity():
    names = run_page("kinds.md")
    matrix, same = names["corr"], np.equal.outer(*[names["brain"].labels] * 2)

    def excess(part):
        return (part - np.outer(part.sum(axis=1), part.sum(axis=1)) / part.sum())[same].sum()

    plus, minus = matrix.clip(0), (-matrix).clip(0)
    assert minus.any() and not matrix.diagonal().any()
    assert names["q_star"] == pytest.approx(excess(plus) / plus.sum() - excess(minus) / (plus.sum() + minus.sum()))
