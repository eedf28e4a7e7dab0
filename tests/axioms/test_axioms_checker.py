"""The checker against the proven table, against planted faults, and against its own counterexamples."""

import json
import math
import subprocess
import sys
from fractions import Fraction
from functools import cache

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm import axioms

QUICK = 2000


@gpuasm.objective
def density(within, volume, size):
    return within / volume


@gpuasm.objective
def root_density(within, volume, size):
    return within / math.sqrt(volume)


# Scale (optimum, order, value), permutation, richness, monotonicity, locality, continuity.
TABLE = {
    gpuasm.Modularity(1): "yes yes yes yes yes no no yes*",
    gpuasm.Modularity(1.05): "yes yes yes yes ? no no yes*",
    gpuasm.FixedScaleModularity(100): "no no no yes yes no yes yes",
    ASM(1, 1.9): "no no no yes yes no yes yes",
    ASM(1, 2): "no no no yes yes yes yes yes",
    ASM(0, 0.5): "yes yes yes yes ? yes* yes yes*",
    ASM(0, 1): "yes yes yes yes ? yes yes yes*",
    ASM(0, 2): "yes yes yes yes yes yes yes yes*",
    ASM(): "yes yes yes yes yes no no yes*",
    density: "yes yes yes yes yes yes yes yes*",
    gpuasm.UnnormalizedCut(): "yes yes no yes ? yes yes yes",
    gpuasm.CPM(0.1): "no no no yes yes yes yes yes",
    gpuasm.ConnectedComponents(): "yes yes yes yes yes yes no no",
    root_density: "yes yes no yes yes yes yes yes",
}


@cache
def report_of(objective):
    return axioms.check(objective, trials=QUICK)


def marks(report):
    return " ".join(verdict.mark for verdict in report.rows().values())


def violated(report):
    return {axiom for axiom, verdict in report.items() if verdict.holds is False}


@pytest.mark.parametrize("objective", TABLE, ids=repr)
def test_the_proven_table(objective):
    assert marks(report_of(objective)) == TABLE[objective]


@pytest.mark.parametrize("objective", TABLE, ids=repr)
def test_counterexamples_are_small_and_real(objective):
    report = report_of(objective)
    examples = {title: verdict.evidence for title, verdict in report.rows().items() if verdict.evidence}
    assert len(examples) == TABLE[objective].count("no") + TABLE[objective].count("*")
    for title, example in examples.items():
        assert max(map(len, example.graphs)) <= 4
        for graph, clusterings, values in zip(example.graphs, example.clusterings, example.values, strict=True):
            expected = [gpuasm.quality(graph, labels, objective, backend="cpu") for labels in clusterings]
            assert [float(value) for value in values] == pytest.approx(expected, rel=1e-9, abs=1e-14)
        before, after = example.graphs
        if title == "monotonicity":
            assert axioms.is_consistent_improvement(before, after, example.clusterings[0][0])
            assert example.values[1][0] < example.values[0][0]
        elif title == "locality":
            inside = range(example.finding.partition("}")[0].count(",") + 1)
            assert axioms.agree_on_neighbourhood(before, after, inside)
        elif title == "continuity":
            assert abs(after - before).max() < 1e-8
        else:
            assert after == pytest.approx(before * after.sum() / before.sum())
        if len(example.values[0]) == 2:
            assert len({(first > second, first < second) for first, second in example.values}) == 2


def test_statuses_and_exact_values():
    report = report_of(ASM())
    assert list(report) == list(axioms.AXIOMS)
    assert report["monotonicity"].status == "violated"
    example = report["monotonicity"].counterexample
    assert example.arithmetic == "exact"
    for graph, (labels,), (value,) in zip(example.graphs, example.clusterings, example.values, strict=True):
        graph = np.vectorize(lambda weight: Fraction(str(weight)))(graph)
        totals = [(graph[labels == c][:, labels == c].sum(), graph[labels == c].sum()) for c in set(labels)]
        assert value == sum(w / (graph.sum() + 2 * v) - (v / (graph.sum() + 2 * v)) ** 2 for w, v in totals)
    assert report["richness"].status == "witness constructed"
    continuity = report["continuity"]
    assert (continuity.holds, continuity.counterexample) == (True, None)
    assert continuity.status == f"no counterexample in {continuity.trials:,} trials"
    assert not continuity.zero_volume_exception.graphs[0].any()
    richness = report_of(ASM(0, 1))["richness"]
    assert (richness.holds, richness.status) == (None, "no witness found")
    assert report_of(root_density)["scale_invariance"].forms["value"].counterexample.arithmetic == "120-digit"


def test_the_narrow_case_is_found_from_another_seed_and_at_another_scale():
    far = axioms.check(ASM(1e15, 1.999), trials=QUICK)["monotonicity"].counterexample
    assert len(far.graphs[0]) <= 2 and far.graphs[1].sum() > 1e18  # Q peaks at a volume of M / (2 − γ)
    assert axioms.check(ASM(1, 1.9), trials=600, seed=1)["monotonicity"].holds is False


@pytest.mark.parametrize(
    ("function", "axiom"),
    [
        (lambda w, v, n: w - 1e-6 * math.log(1 + n), "scale_invariance"),
        (lambda w, v, n: w - 2 * min(max(w - 500, 0), 100), "monotonicity"),
        (lambda w, v, n, total: w - n**2 * total / 100, "locality"),
        (lambda w, v, n: w + (0.01 if v > 37.25 else 0), "continuity"),
        (lambda w, v, n: w + (w == v), "continuity"),
    ],
)
def test_a_fault_planted_in_a_formula_is_caught(function, axiom):
    assert axiom in violated(axioms.check(gpuasm.objective(function), trials=QUICK))


def test_a_formula_that_underflows_at_large_weights_is_still_caught():
    report = axioms.check(gpuasm.objective(lambda w, v, n: w**0.37 - math.exp(-v)), trials=600)
    assert [form.holds for form in report["scale_invariance"].forms.values()] == [False] * 3


def test_louvain_in_networkx():
    report = axioms.check(
        lambda graph: nx.community.louvain_communities(nx.from_numpy_array(graph), seed=0), trials=300
    )
    assert violated(report) == {"permutation_invariance", "monotonicity", "locality"}


def test_kinks_and_steep_slopes_are_not_jumps():
    kinked = gpuasm.objective(lambda w, v, n: min(v - 3, 0) + abs(w - 2) ** 0.5 + w**0.1)
    assert axioms.check(kinked, trials=QUICK)["continuity"].mark == "yes"


def inner_weight(graph, labels):
    return (graph * (labels[:, None] == labels)).sum()


def local_density(graph, labels):
    return sum(graph[labels == c][:, labels == c].sum() / (graph[labels == c].sum() or 1) for c in set(labels))


def networkx_modularity(graph, labels):
    edges = nx.from_numpy_array(graph - np.diag(graph.diagonal()) / 2)
    return nx.community.modularity(edges, [np.flatnonzero(labels == c) for c in set(labels)])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (local_density, set()),
        (lambda g, labels: local_density(g, labels) + (labels == labels[0]).sum() / 9, {"permutation_invariance"}),
        (lambda g, labels: inner_weight(g, labels) + len(set(labels)), {"scale_invariance"}),
        (lambda g, labels: -inner_weight(g, labels), {"monotonicity"}),
        (lambda g, labels: inner_weight(g, labels) * (-1) ** (len(g) > 3), {"monotonicity", "locality"}),
        (lambda g, labels: inner_weight(g > 0, labels), {"continuity"}),
        (lambda g, labels: float(np.isin(inner_weight(g, labels), g.sum())), {"continuity", "locality"}),
        (networkx_modularity, {"monotonicity", "locality"}),
    ],
)
def test_any_quality_function(function, expected):
    assert violated(axioms.check(function, trials=200)) == expected


def test_a_quality_function_that_is_not_rich_gets_no_witness():
    assert axioms.check(inner_weight, trials=1)["richness"].holds is None
    assert axioms.check(local_density, trials=1)["richness"].holds is True


def components(graph):
    return sparse.csgraph.connected_components(sparse.csr_array(graph))[1]


def test_connected_components_meets_every_axiom_that_applies_to_a_function():
    assert marks(axioms.check(sparse.csgraph.connected_components, trials=100)) == "yes - - yes yes yes yes -"
    in_networkx = axioms.check(lambda graph: nx.connected_components(nx.from_numpy_array(graph)), trials=50)
    assert [verdict.holds for verdict in in_networkx.values()] == [True] * 5 + [None]


@pytest.mark.parametrize(
    ("function", "axiom"),
    [
        (lambda graph: components(graph > 1), "scale_invariance"),
        (lambda graph: np.arange(len(graph)) == 0, "permutation_invariance"),
        (lambda graph: components(graph > graph.max() / 2), "monotonicity"),
        (lambda graph: components(graph > graph.max() / 2), "locality"),
    ],
)
def test_a_fault_planted_in_a_clustering_function_is_caught(function, axiom):
    verdict = axioms.check(function, trials=100)[axiom]
    assert verdict.holds is False
    for graph, (labels,) in zip(verdict.counterexample.graphs, verdict.counterexample.clusterings, strict=True):
        np.testing.assert_array_equal(labels[:, None] == labels, function(graph)[:, None] == function(graph))


def test_bad_subjects_are_refused():
    random = np.random.default_rng(0)
    for subject, error, message in [
        (density.function, TypeError, "decorator"),
        (gpuasm.Modularity, TypeError, "instance"),
        ("modularity", TypeError, "expected an objective"),
        (lambda graph: [0], ValueError, "1 labels for 2 nodes"),
        (lambda graph: [{0}, {0, 1}], ValueError, "must return a label for each node"),
        (lambda graph: random.integers(0, 2, len(graph)), ValueError, "fix its seed"),
    ]:
        with pytest.raises(error, match=message):
            axioms.check(subject)
    with pytest.raises(ValueError, match="trials"):
        axioms.check(density, trials=0)


def test_reports_are_repeatable_and_keep_names_as_text():
    def hostile(graph, labels):
        return -inner_weight(graph, labels)

    hostile.__name__ = "<script>"
    report, again = (axioms.check(hostile, trials=20) for _ in range(2))
    assert json.dumps(report.to_dict()) == json.dumps(again.to_dict())
    assert "Q(a) = -1" in str(report)
    for html in (report._repr_html_(), axioms.Table([report])._repr_html_()):
        assert "&lt;script&gt;" in html and "<script>" not in html and "Q(a) = -1" in html


def test_a_report_explains_its_notation():
    report = axioms.check(gpuasm.Modularity(), trials=20)
    assert "ab=1 is an edge" in str(report) and "ab=1 is an edge" in report._repr_html_()
    with pytest.raises(TypeError, match="list of reports"):
        axioms.Table(report)


def test_axioms_load_on_first_use():
    program = "import sys, gpuasm; assert 'gpuasm.axioms' not in sys.modules; print(gpuasm.axioms.check.__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "check"


@pytest.mark.parametrize(
    "subject",
    [
        gpuasm.objective(lambda within, volume, size: np.log(-1 - volume)),
        gpuasm.objective(lambda within, volume, size: math.inf * (1 + within)),
        lambda graph, labels: math.nan if graph.any() else 0,
    ],
)
def test_no_axiom_holds_for_a_formula_without_values(subject):
    report = gpuasm.axioms.check(subject, trials=60)
    assert {(verdict.holds, verdict.mark) for verdict in report.rows().values()} == {(None, "?")}
    assert report["monotonicity"].summary.startswith("no finite Q in ")


def test_two_cliques_has_no_winner_under_nan():
    class Undefined(gpuasm.Objective):
        def score(self, within, volume, size, total):
            return np.sqrt(-1 - volume)

    with pytest.raises(ValueError, match="is NaN"):
        gpuasm.axioms.two_cliques(Undefined())
