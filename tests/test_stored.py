"""What users saved with an earlier release opens whole, and so does what they save now."""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpuasm
from gpuasm import stored
from gpuasm.cli import app
from gpuasm.io.labels import read_labels

FOLDER = Path(__file__).with_name("stored") / "format-1"
SECOND = FOLDER.with_name("format-2")  # as 0.3.0 wrote them
TOWNS = gpuasm.read(FOLDER / "towns.csv")


def load(name):
    return pickle.loads(
        (FOLDER / f"{name}.pickle" if "/" not in name else FOLDER.parent / f"{name}.pickle").read_bytes()
    )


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


@pytest.mark.parametrize(
    "name", ["result", "consensus", "custom", "format-2/result", "format-2/consensus", "format-2/mutual"]
)
def test_a_result(opened, name):
    assert_whole(opened(name))


def test_a_consensus_keeps_its_runs(opened):
    voted = opened("consensus")
    assert len(voted.runs) > 1 and voted.to_frame()["confidence"].between(0, 1).all()
    for run in voted.runs:
        assert_whole(run)


@pytest.mark.parametrize("name", ["sweep", "format-2/sweep"])
def test_a_sweep(opened, name):
    sweep = opened(name)
    assert sweep.to_frame()["quality"].tolist() == [max(run.quality for run in runs) for runs in sweep.runs]
    for result in sweep:
        assert_whole(result)


@pytest.mark.parametrize("folder", ["", "format-2/"])
def test_objectives_and_an_estimator(opened, folder):
    assert all(np.isfinite(gpuasm.cluster(TOWNS, objective).quality) for objective in opened(f"{folder}objectives"))
    estimator = opened(f"{folder}estimator")
    assert gpuasm.quality(estimator.affinity_matrix_, estimator.labels_, estimator.objective_) == pytest.approx(
        estimator.quality_
    )
    assert "GraphClustering" in repr(estimator)


@pytest.mark.parametrize("name", ["labels.csv", "labels.json", "labels.parquet", "labels.tsv.gz"])
def test_labels_files(name):
    codes = read_labels(FOLDER / name, TOWNS.nodes).codes
    assert len(set(zip(codes, load("result").labels, strict=True))) == len(set(codes)) == 6


def test_a_hierarchy_an_update_and_each_kind(opened):
    assert_whole(opened("format-2/hierarchy").top)
    kinds = list(opened("format-2/kinds").values())
    assert [result.graph.kinds for result in kinds] == [("directed",), ("bipartite",), ("signed",), ("multiplex",)]
    for result in [opened("format-2/update"), *kinds]:
        assert gpuasm.quality(result.graph, result) == pytest.approx(result.quality)
        assert set(gpuasm.update(result, result.graph.edited()).changes()["change"]) == {"kept"}
    for result in kinds[:3]:
        assert set(gpuasm.update(result, FOLDER / "towns.csv").changes()["change"]) == {"kept"}


def test_the_decisions_of_an_earlier_release_still_bind_an_update(opened):
    result, once = opened("format-2/mutual"), pd.read_csv(FOLDER / "towns.csv")
    both = pd.concat([once, once.rename(columns={"source": "target", "target": "source"})])
    assert result.graph.notes[1:] == ("every edge is listed in both directions: counted each once",)
    assert_towns(gpuasm.update(result, both).graph)
    with pytest.raises(ValueError, match='symmetrize="max"'):
        gpuasm.update(result, both[1:])
    assert_towns(gpuasm.update(result, both[1:], symmetrize="max").graph)

    layered, mutual = opened("format-2/mutual_layer"), [(0, 1, 2), (1, 0, 2), (1, 2, 3), (2, 1, 3)]
    rows = [(*edge, tie) for tie in ("kin", "work") for edge in mutual]
    table = pd.DataFrame(rows, columns=["source", "target", "weight", "tie"])
    assert gpuasm.update(layered, table[:-1]).graph.volume == layered.graph.volume == 2 * (5 + 2 * 7)
    for rows, fault in ((table[1:-1], "'kin' were all listed in both"), (table, "'work' were added up")):
        with pytest.raises(ValueError, match=fault):
            gpuasm.update(layered, rows)


@pytest.mark.parametrize(("name", "kinds"), [("labels.csv", []), ("directed.parquet", ["directed"])])
def test_a_record_says_that_nothing_has_changed(name, kinds, recwarn):
    words = ["update", FOLDER / "towns.csv", "--previous", SECOND / name, "--json"]
    summary = json.loads(CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout)
    assert (summary["kinds"], summary["changes"]["kept"], summary["changed"], len(recwarn)) == (kinds, 6, [], 0)


def test_cells_keep_their_labels():
    cells = pytest.importorskip("anndata").read_h5ad(SECOND / "cells.h5ad")
    before = cells.obs["leiden"].copy()
    gpuasm.scanpy.update(cells)
    assert cells.obs["leiden"].equals(before)
    assert gpuasm.read(SECOND / "cells.h5ad").nodes.tolist() == list(cells.obs_names)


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
