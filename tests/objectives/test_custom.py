"""`gpuasm.objective`, as a user meets it."""

import inspect
import math
import pickle
from contextlib import suppress
from itertools import product
from math import log

import networkx as nx
import numpy as np
import pytest
import scipy.special

import gpuasm
from gpuasm.objectives import check_objective

KARATE = nx.to_numpy_array(nx.karate_club_graph(), weight=None)
CLUBS = [club for _, club in nx.karate_club_graph().nodes(data="club")]


@gpuasm.objective
def adaptive(within, volume, size, scale, gamma=2):
    inverse = 1 / (scale + gamma * volume)
    return within * inverse - (volume * inverse) ** 2


def surprise(share):
    return -log(share) if share > 0 else 0


@gpuasm.objective
def everything(within, volume, size, total):
    """Uses each kind of operation, so that one compilation on each backend covers them all."""
    if size > 40 or volume == 0:
        return -size
    score = within / math.sqrt(volume) + within * surprise(volume / total) / (3 + volume**0.7)
    return score - abs(size - 6) / 50 + min(np.exp(-size), 0.1) - math.floor(size / 9)


def plain_quality(function, matrix, labels):
    members = [np.asarray(labels) == label for label in set(labels)]
    return sum(function(matrix[m][:, m].sum(), matrix[m].sum(), m.sum(), matrix.sum()) for m in members)


def noisy_graph(seed):
    graph = nx.to_numpy_array(nx.planted_partition_graph(12, 15, 0.4, 0.03, seed=seed))
    weights = np.triu(graph * np.random.default_rng(seed).lognormal(size=graph.shape))
    return weights + weights.T


def test_quality_has_the_known_values():
    assert gpuasm.quality(KARATE, CLUBS, adaptive(scale=10)) == pytest.approx(0.365475, abs=1e-6)
    assert gpuasm.quality(KARATE, CLUBS, adaptive(0, 2)) == pytest.approx(0.358765, abs=1e-6)
    modularity = gpuasm.objective(lambda w, v, n, total: w / total - (v / total) ** 2)
    assert gpuasm.quality(KARATE, CLUBS, modularity) == pytest.approx(0.358235, abs=1e-6)
    assert gpuasm.quality(np.zeros((3, 3)), [0, 0, 1], modularity) == 0


def test_a_copy_of_a_built_in_does_as_well():
    for seed in range(3):
        graph = gpuasm.Graph(noisy_graph(seed), "cpu")
        custom, built_in = (gpuasm.cluster(graph, o) for o in (adaptive(900), gpuasm.AdaptiveScaleModularity(900)))
        assert custom.quality == pytest.approx(gpuasm.quality(graph, custom, built_in.objective))
        assert custom.quality == pytest.approx(built_in.quality, rel=0.01)  # it is not pruned, so other nodes wake


def test_cluster_optimises_a_formula_with_every_kind_of_operation():
    matrix = noisy_graph(0)
    result = gpuasm.cluster(matrix, everything, backend="cpu")
    assert result.quality == pytest.approx(plain_quality(everything.function, matrix, result.labels), rel=1e-12)
    assert result.quality > plain_quality(everything.function, matrix, np.arange(len(matrix)) // 15)


def test_every_kind_of_operation_gives_the_same_labels_on_both_backends(cuda):
    for seed in range(3):
        on_cpu, on_gpu = (gpuasm.cluster(noisy_graph(seed), everything, backend=name) for name in ("cpu", cuda))
        assert on_cpu.n_clusters > 5
        np.testing.assert_array_equal(on_gpu.labels, on_cpu.labels)


def test_math_is_reached_by_any_name():
    from math import sqrt as root

    def imports_it(w, v, n):
        import math

        return math.sqrt(w) * math.pi

    def takes_it(w, v, n, transform=math.sqrt):
        w *= math.pi**2
        return transform(w)

    for function in (imports_it, takes_it, lambda w, v, n: root(w) * math.acos(-1)):
        assert gpuasm.quality([[9.0]] * np.eye(1), [0], gpuasm.objective(function)) == pytest.approx(3 * math.pi)


def test_a_changed_variable_is_seen():
    penalty = 1
    objective = gpuasm.objective(lambda w, v, n: w - penalty)
    assert gpuasm.quality(np.eye(2), [0, 1], objective) == 0
    penalty = 3
    assert gpuasm.quality(np.eye(2), [0, 1], objective) == -4


def halving(w, v, n):
    while v > 1:
        v /= 2
    return v


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda w, v, n: math.sin(w), "sin"),
        (lambda w, v, n: math.lgamma(n), "lgamma"),
        (lambda w, v, n: np.arctan(w), "arctan"),
        (lambda w, v, n: np.mean(w), "mean"),
        (lambda w, v, n: round(w), "round"),
        (lambda w, v, n: int(w), r"int\(\)"),
        (lambda w, v, n: float(w), r"float\(\)"),
        (lambda w, v, n: sum(range(n)), "range"),
        (lambda w, v, n: {1: 2}[n], "dict"),
        (lambda w, v, n: n & 1, "&"),
        (lambda w, v, n: w * np.ones(3), "ndarray"),
        (lambda w, v, n: w if n > 1 else None, "`return`"),
        (lambda w, v, n: w / v ^ 2, r"written \*\*"),
        (lambda w, v, n: sum(w), "scores one cluster"),
        (halving, "while"),
    ],
)
def test_what_cannot_be_compiled_is_named(function, named):
    with pytest.raises(TypeError, match=named):
        gpuasm.cluster(KARATE, gpuasm.objective(function), backend="cpu")


def test_nan_is_an_error_that_names_the_cluster():
    entropy = gpuasm.objective(lambda w, v, n: w * log(w / v))
    with pytest.raises(ValueError, match="NaN for a cluster with within=0, volume=16 and size=1"):
        gpuasm.quality(KARATE, range(34), entropy)


def test_parameters():
    assert repr(adaptive(5)(gamma=3)) == "adaptive(gamma=3, scale=5)"
    assert adaptive(5) == adaptive(scale=5) != adaptive(6)
    assert pickle.loads(pickle.dumps(adaptive(5))) == adaptive(5)
    with pytest.raises(TypeError, match=r"'scale'.*calling adaptive\(.*`total`"):
        gpuasm.quality(KARATE, CLUBS, adaptive)
    with pytest.raises(TypeError, match="resolution"):
        adaptive(resolution=1)
    with pytest.raises(TypeError, match=r"adaptive\.function\(within"):
        adaptive(4, 6, 2)
    with pytest.raises(ValueError, match="gamma"):
        adaptive(1, math.nan)


@pytest.mark.parametrize("function", [lambda w, v: w, lambda volume, within, size: within, lambda *x: 0, 3, math.sqrt])
def test_the_arguments_must_be_the_three_totals(function):
    with pytest.raises(TypeError, match=r"\(within, volume, size\)"):
        gpuasm.objective(function)


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_parameter_may_be_a_sequence(kind):
    weighted = gpuasm.objective(lambda w, v, n, total, by: by[0] * w / total - by[1] * (v / total) ** 2)
    assert gpuasm.cluster(KARATE, weighted(kind([1, 1])), backend="cpu").n_clusters == 4


def test_the_totals_are_not_arrays():
    with pytest.raises(AttributeError, match=r"'sum'.*scores one cluster"):
        gpuasm.quality(KARATE, CLUBS, gpuasm.objective(lambda w, v, n: w.sum()))


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        (gpuasm.Modularity, r"an instance, Modularity\("),
        (halving, "not halving.*decorator"),
        (2.0, "resolution="),
        ("modularity", r"gpuasm\.Modularity\(\)"),
    ],
)
def test_what_is_no_objective_gets_advice(value, advice):
    with pytest.raises(TypeError, match=advice):
        check_objective(value)


def test_each_function_of_math_and_numpy_is_refused_or_keeps_its_meaning():
    functions = [value for value in vars(math).values() if inspect.isbuiltin(value)] + [np.where, np.clip, min, max]
    functions += [value for module in (np, scipy.special) for value in vars(module).values() if type(value) is np.ufunc]
    formulas = [
        lambda f: lambda within, volume, size: f(within),
        lambda f: lambda within, volume, size: f(within, volume),
        lambda f: lambda within, volume, size: f(within, volume, size),
    ]
    numbers, accepted = [-7.5, -3.0, -2.0, 0.0, 0.5, 1.0, 2.0, 5.0], set()
    for function, (count, make) in product(functions, enumerate(formulas, 1)):
        if getattr(function, "nin", count) != count:
            continue
        points = [(*point, 1.0, 1.0)[:3] for point in product(numbers, repeat=count)]
        try:
            traced = gpuasm.objective(make(function)).score(*np.transpose(points), 1.0)
        except TypeError:
            continue
        accepted.add(function)
        for point, value in zip(points, traced, strict=True):
            with np.errstate(all="ignore"), suppress(ArithmeticError, ValueError, TypeError):
                expected = float(make(function)(*point))
                assert value == pytest.approx(expected, rel=1e-12, nan_ok=True), (function, point)
    assert accepted >= {math.remainder, np.remainder, math.log, math.hypot, np.clip, scipy.special.xlogy, min}


def test_the_options_of_a_numpy_function_are_not_ignored():
    masked = gpuasm.objective(lambda within, volume, size: np.log(within, out=0 * within, where=within > 0))
    with pytest.raises(TypeError, match="cannot compile log with where="):
        gpuasm.quality(KARATE, CLUBS, masked)
