"""Sweeps and consensus, in Python, on the command line and in the manual."""

import json
from itertools import combinations

import numpy as np
import pytest
from promises import faults
from sample_graphs import from_pairs, planted, ring_of_cliques, same_clusters
from test_cli_cluster import run  # noqa: F401
from test_inspection import TRIVIAL, pyplot  # noqa: F401

import gpuasm
from gpuasm import Modularity

NOISY = planted(400, mixing=0.55)


def two_scales():
    """Four groups of four cliques of eight."""
    nodes = np.arange(128)
    clique, group = (nodes[:, None] // size == nodes // size for size in (8, 32))
    return np.where(clique, 1, np.where(group, 0.05, 0.001)) - np.eye(128)


def test_a_sweep_holds_the_plain_runs_and_their_agreement():
    rand_index = pytest.importorskip("sklearn.metrics").adjusted_rand_score
    objectives, seeds = [Modularity(0.7), Modularity(2), gpuasm.CPM(0.1)], [4, 9, -1]
    sweep = gpuasm.sweep(NOISY, iter(objectives), seeds=seeds, effort="fast", progress=(done := []).append)
    assert len(sweep) == 3 and sweep.objectives == objectives and done[-1] == 1
    for index, objective in enumerate(objectives):
        runs = [gpuasm.cluster(NOISY, objective, seed=seed, effort="fast") for seed in seeds]
        np.testing.assert_array_equal([each.labels for each in sweep.runs[index]], [each.labels for each in runs])
        assert sweep.quality[index] == sweep[index].quality == max(each.quality for each in runs)
        expected = np.mean([rand_index(one.labels, other.labels) for one, other in combinations(runs, 2)])
        assert sweep.agreement[index] == pytest.approx(expected) and expected < 0.99
    assert len({id(each.graph) for runs in sweep.runs for each in runs}) == 1
    assert sweep.to_frame().objective.tolist() == list(map(str, objectives))


@pytest.mark.parametrize("seeds", [1, 3])
def test_stable_ranges_are_the_planted_scales(seeds):
    """By their totals, groups merge below a resolution of 0.015, cliques below 0.77, and cliques break at 15."""
    resolutions = [0.001, 0.01, 0.05, 0.2, 0.6, 1, 2, 4, 8, 50, 100]
    sweep = gpuasm.sweep(two_scales(), map(Modularity, resolutions), seeds=seeds)
    assert sweep.stable_ranges() == [range(5, 9), range(2, 5)]
    table = sweep.to_frame()
    assert table.n_clusters.tolist() == [1, 1, 4, 4, 4, 16, 16, 16, 16, 128, 128]
    assert table.resolution.tolist() == resolutions and table.stable.tolist() == [0, 0, 2, 2, 2, 1, 1, 1, 1, 0, 0]


def test_noise_has_no_stable_range():
    sweep = gpuasm.sweep(planted(300, mixing=1, degree=12), [Modularity(r) for r in (1, 1.1, 1.2)])
    assert sweep.stable_ranges() == [] and sweep.agreement.max() < 0.5


def test_one_objective_stands_for_a_ladder_around_it():
    name, values = gpuasm.sweep(ring_of_cliques(5), Modularity(2), seeds=1).scale_axis()
    assert name == "resolution" and values == pytest.approx(np.geomspace(0.25, 16, 13))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([[0.5, 1]], {}, "objectives must be"),
        ([[]], {}, "empty"),
        ([gpuasm.UnnormalizedCut()], {}, "no scale"),
        ([], {"seeds": 0}, "at least 1"),
        ([], {"seeds": 1.5}, "count or a list"),
        ([], {"seed": 1}, "seeds"),
    ],
)
def test_bad_sweeps(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gpuasm.sweep(ring_of_cliques(3), *arguments, **options)


def test_sweep_plots(pyplot):  # noqa: F811
    sweep = gpuasm.sweep(two_scales(), [Modularity(r) for r in (0.2, 0.5, 2)])
    counts = sweep.plot().axes[0]
    assert counts.lines[0].get_ydata().tolist() == [4, 4, 16] and len(counts.patches) == 1
    assert [len(drawn.get_paths()) for drawn in sweep.plot_splits().collections] == [4 + 4 + 16, 4 + 16]


def test_names_stay_text(pyplot):  # noqa: F811
    def score(within, volume, size, total):
        return within / total - (volume / total) ** 2

    score.__name__ = r"<b>$\nonsense$"
    sweep = gpuasm.sweep(ring_of_cliques(4), [gpuasm.objective(score), Modularity()], seeds=1)
    assert "&lt;b&gt;" in sweep._repr_html_() and "<b>" not in sweep._repr_html_()
    (figure := sweep.plot()).canvas.draw()
    assert figure.axes[-1].get_xticklabels()[0].get_text() == score.__name__


@pytest.mark.parametrize("matrix", TRIVIAL, ids=["empty", "edgeless", "loops", "clique"])
def test_trivial_graphs(matrix, pyplot):  # noqa: F811
    sweep = gpuasm.sweep(matrix, seeds=2)
    assert sweep.stable_ranges() == [] and "13 objectives" in repr(sweep) and sweep.plot() and sweep.plot_splits()
    assert gpuasm.consensus(matrix, seeds=2).confidence.tolist() == [1] * len(matrix)


def test_confidence_is_the_mean_overlap():
    result = gpuasm.consensus(NOISY, seeds=5)
    assert faults(NOISY, result.labels) == [] and result.quality == pytest.approx(gpuasm.quality(NOISY, result))
    together = result.labels[:, None] == result.labels
    in_runs = np.array([each.labels[:, None] == each.labels for each in result.runs])
    expected = ((in_runs & together).sum(axis=2) / (in_runs | together).sum(axis=2)).mean(axis=0)
    np.testing.assert_allclose(result.to_frame().confidence, expected)


def test_a_node_between_two_cliques_is_the_least_sure():
    sources, targets = np.array([*combinations(range(8), 2), *combinations(range(8, 16), 2), (0, 16), (8, 16)]).T
    result = gpuasm.consensus(from_pairs(17, sources, targets), Modularity(), seeds=20)
    assert same_clusters(result.labels[:16], np.arange(16) // 8)
    assert result.confidence[16] < 0.85 and result.confidence[:16].min() > 0.9


def test_a_consensus_is_nearer_the_truth_than_its_runs():
    rand_index, blocks = pytest.importorskip("sklearn.metrics").adjusted_rand_score, np.arange(400) // 20
    result = gpuasm.consensus(NOISY, gpuasm.AdaptiveScaleModularity())
    assert rand_index(blocks, result.labels) > np.mean([rand_index(blocks, each.labels) for each in result.runs]) + 0.02


def assert_same_as_on_the_cpu(data, matrix, backend, to_host):
    options, objectives = {"seeds": 2, "effort": "fast"}, [Modularity(1), Modularity(2)]
    sweep, on_cpu = (gpuasm.sweep(d, objectives, backend=b, **options) for d, b in ((data, backend), (matrix, "cpu")))
    np.testing.assert_array_equal([to_host(result.labels) for result in sweep], [result.labels for result in on_cpu])
    assert sweep.agreement.tolist() == on_cpu.agreement.tolist() and sweep.stable_ranges(0) == [range(2)]
    options["seeds"] = 3
    voted, on_cpu = (
        gpuasm.consensus(d, Modularity(), backend=b, **options) for d, b in ((data, backend), (matrix, "cpu"))
    )
    np.testing.assert_array_equal(to_host(voted.labels), on_cpu.labels)
    np.testing.assert_array_equal(to_host(voted.confidence), on_cpu.confidence)


def test_cuda_gives_the_same(cuda):
    matrix = planted(100, mixing=0.5, weights="whole")
    assert_same_as_on_the_cpu(matrix, matrix, cuda, np.asarray)


@pytest.mark.gpu
def test_data_on_the_gpu_stay_there():
    assert_same_as_on_the_cpu(gpuasm.Graph(NOISY).to_cupy(), NOISY, "auto", lambda array: array.get())


def test_the_sweep_command(run, tmp_path, pyplot):  # noqa: F811
    summary = json.loads(run("sweep edges.csv --objective modularity --values 0.01,0.8,1,100 --json"))
    assert [scale["n_clusters"] for scale in summary["scales"]] == [1, 2, 2, 6]
    assert summary["scales"][2]["quality"] == gpuasm.cluster("edges.csv", Modularity()).quality
    assert summary["stable_ranges"] == [[1, 2]] and summary["scales"][1]["parameters"] == {"resolution": 0.8}
    assert json.loads(run("sweep edges.csv --seeds 1 --json"))["scales"][12]["agreement"] is None
    assert "gamma  n_clusters" in run("sweep edges.csv --scale 0 --values 2,4 --plot sweep.png")
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
    assert "numbers between commas" in run("sweep edges.csv --values 1..3", fails=True)
    assert "only one" in run("sweep edges.csv --objective cpm --resolution 1 --values 1,2", fails=True)


def test_steering_on_the_command_line(run):  # noqa: F811
    assert json.loads(run("cluster edges.csv --n-clusters 4 -o four.csv --json"))["n_clusters"] == 4
    assert "(sizes 6)" in run("cluster edges.csv --min-size 4")
    assert "(sizes 2, " in run("cluster edges.csv --max-size 2")
    assert "(sizes 3, 3)" in run("cluster edges.csv --initial four.csv")
    assert "impossible: the graph has only 6 nodes" in run("cluster edges.csv --n-clusters 7", fails=True)
    assert "four.csv" in run("cluster edges.csv --initial no-four.csv", fails=True)
