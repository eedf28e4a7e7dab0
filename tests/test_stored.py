"""What users saved with an earlier release opens whole, and so does what they save now."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

import gpuasm
from gpuasm import stored
from gpuasm.io.labels import read_labels

FOLDER = Path(__file__).with_name("stored") / "format-1"
TOWNS = gpuasm.read(FOLDER / "towns.csv")


def load(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_towns(graph):
    assert graph.nodes.tolist() == TOWNS.nodes.tolist()
    assert (graph.to_scipy() != TOWNS.to_scipy()).nnz == 0


def assert_whole(result):
    assert_towns(result.graph)
    assert np.bincount(result.labels).tolist() == result.sizes.tolist()
    assert gpuasm.quality(TOWNS, result, result.objective) == pytest.approx(result.quality)
    assert result.table()["quality"].sum() == pytest.approx(result.quality)
    assert result.levels[-1].tolist() == result.labels.tolist()
    assert str(result.n_clusters) in repr(result)


@pytest.fixture(params=["as saved", "saved again"])
def opened(request):
    return load if request.param == "as saved" else lambda name: pickle.loads(pickle.dumps(load(name)))


def test_a_graph(opened):
    graph = opened("graph")
    assert_towns(graph)
    assert graph.notes == load("graph").notes != ()


@pytest.mark.parametrize("name", ["result", "consensus", "custom"])
def test_a_result(opened, name):
    assert_whole(opened(name))


def test_a_consensus_keeps_its_runs(opened):
    voted = opened("consensus")
    assert len(voted.runs) > 1 and voted.to_frame()["confidence"].between(0, 1).all()
    for run in voted.runs:
        assert_whole(run)


def test_a_sweep(opened):
    sweep = opened("sweep")
    assert sweep.to_frame()["quality"].tolist() == [max(run.quality for run in runs) for runs in sweep.runs]
    for result in sweep:
        assert_whole(result)


def test_objectives_and_an_estimator(opened):
    assert all(np.isfinite(gpuasm.cluster(TOWNS, objective).quality) for objective in opened("objectives"))
    estimator = opened("estimator")
    assert gpuasm.quality(estimator.affinity_matrix_, estimator.labels_, estimator.objective_) == pytest.approx(
        estimator.quality_
    )
    assert "GraphClustering" in repr(estimator)


@pytest.mark.parametrize("name", ["labels.csv", "labels.json", "labels.parquet", "labels.tsv.gz"])
def test_labels_files(name):
    codes = read_labels(FOLDER / name, TOWNS.nodes).codes
    assert len(set(zip(codes, load("result").labels, strict=True))) == len(set(codes)) == 6


def test_a_new_pickle_names_only_public_classes():
    saved = pickle.dumps([gpuasm.consensus(TOWNS, seeds=2), gpuasm.sweep(TOWNS, [gpuasm.Modularity()])], protocol=2)
    names = {argument for code, argument, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
    assert {name.split()[1] for name in names if name.startswith("gpuasm")} <= set(gpuasm.__all__)


def test_a_later_format_is_refused(monkeypatch):
    monkeypatch.setattr(stored, "FORMAT", stored.FORMAT + 1)
    saved = pickle.dumps(TOWNS)
    monkeypatch.undo()
    with pytest.raises(ValueError, match="upgrade gpuasm"):
        pickle.loads(saved)
