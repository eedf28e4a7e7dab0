"""Directed, signed, bipartite and multiplex graphs on the command line."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import gpuasm
from gpuasm.cli import app

EDGES = pd.DataFrame(
    {"source": [1, 2, 3, 4, 5, 6, 3], "target": [2, 3, 1, 5, 6, 4, 4], "weight": 2, "type": [*"aaabbba"]}
)


def run(*arguments):
    outcome = CliRunner().invoke(
        app, [*map(str, arguments), "--objective", "modularity", "--json"], catch_exceptions=False
    )
    return json.loads(outcome.stdout)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--directed", {"directed": True}),
        ("--bipartite", {"bipartite": True}),
        ("--signed --layer type --layer-weight b=-0.5", {"signed": True, "layer": "type", "layer_weights": [1, -0.5]}),
    ],
)
def test_labels_of_each_kind_are_written_and_read_back(flags, options, suffix, tmp_path):
    EDGES.to_csv(file := tmp_path / "edges.csv", index=False)
    labels, expected = (
        tmp_path / f"labels.{suffix}",
        gpuasm.cluster(gpuasm.Graph(EDGES, **options), gpuasm.Modularity()),
    )
    summary = run("cluster", file, *flags.split(), "-o", labels)
    assert (summary["quality"], summary["kinds"]) == (expected.quality, list(expected.graph.kinds))
    pd.testing.assert_frame_equal(getattr(pd, f"read_{suffix}")(labels), expected.to_frame(), check_dtype=False)
    assert run("score", file, labels, *flags.split())["quality"] == pytest.approx(expected.quality)
    assert run("cluster", file, *flags.split(), "--initial", labels, "-o", labels)["quality"] == expected.quality


def test_labels_without_sides_are_refused_where_ids_are_shared(tmp_path):
    EDGES.to_csv(file := tmp_path / "edges.csv", index=False)
    (tmp_path / "labels.csv").write_text("node,cluster\n" + "".join(f"{node},0\n" for node in range(1, 7)))
    with pytest.raises(ValueError, match="needs a column named side"):
        run("score", file, tmp_path / "labels.csv", "--bipartite")


def test_node_weights_come_from_a_file_that_is_never_replaced(tmp_path):
    EDGES.to_csv(file := tmp_path / "edges.csv", index=False)
    (weights := tmp_path / "weights.csv").write_text("node,weight\n6,9\n5,1\n4,1\n3,1\n2,1\n1,1\n")
    run("cluster", file, "--node-weights", weights, "--max-size", 9, "-o", tmp_path / "labels.csv")
    clusters = pd.read_csv(tmp_path / "labels.csv").cluster
    assert (clusters == clusters[5]).sum() == 1
    with pytest.raises(ValueError, match="holds the node weights"):
        run("cluster", file, "--node-weights", weights, "-o", weights)
