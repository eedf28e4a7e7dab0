"""`gpuasm update`, `gpuasm temporal` and `gpuasm hierarchy`."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from input_support import advice_in
from sample_graphs import planted
from test_cli_cluster import run  # noqa: F401

import gpuasm
from gpuasm.io import writing

# ruff: noqa: F811

CLIQUES = [edge for first in (0, 10, 20) for edge in combinations(range(first, first + 5), 2)] + [(0, 10), (10, 20)]
NEW_CLIQUE = list(combinations(range(30, 34), 2))


def write(name, edges, columns=("source", "target", "weight"), **options):
    pd.DataFrame(edges, columns=columns[: len(edges[0])]).to_csv(name, index=False, **options)


def labels_in(name):
    table = pd.read_csv(name)
    assert list(table) == ["node", "cluster"]
    return dict(zip(table["node"], table["cluster"], strict=True))


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_nights_from_files_match_updates_in_memory(run):
    random = np.random.default_rng(0)
    edges = np.transpose(sp.triu(planted(400, degree=6, block=10, mixing=0.05)).nonzero())
    write("graph.csv", edges)
    scale = json.loads(run("cluster graph.csv -o labels.csv --json --effort fast"))["parameters"]
    result = gpuasm.cluster("graph.csv", effort="fast")
    for night in range(4):
        edges = random.permutation(np.vstack([edges[3:], [[500 + night, 7], [500 + night, 8]]]))
        write("graph.csv", edges)
        summary = json.loads(run("update graph.csv --previous labels.csv -o labels.csv --json"))
        result = gpuasm.update(result, "graph.csv")
        assert labels_in("labels.csv") == dict(zip(result.nodes, result.labels, strict=True))
        assert summary["parameters"] == scale
        assert summary["changes"]["kept"] == sum(result.changes()["change"] == "kept") > 20
        assert len(summary["changed"]) == sum(result.changes()["change"] != "kept")


@pytest.mark.parametrize("flags", ["", "--objective modularity", "--directed", "--bipartite"])
@pytest.mark.parametrize("name", ["labels.csv", "labels.tsv.gz", "labels.parquet", "labels.json"])
def test_no_change_changes_nothing(run, flags, name, recwarn):
    edges = np.transpose(sp.triu(planted(300, mixing=0.6)).nonzero())
    write("graph.csv", edges)
    count = json.loads(run(f"cluster graph.csv -o {name} --effort fast --no-stability --json {flags}"))["n_clusters"]
    write("graph.csv", edges[::-1])
    summary = json.loads(run(f"update graph.csv --previous {name} --json"))
    assert (summary["changes"]["kept"], summary["changed"], len(recwarn)) == (count, [], 0)


def test_in_a_new_process_and_folder_the_numbers_of_ended_clusters_stay_unused(run):
    write("graph.csv", CLIQUES)
    run("cluster graph.csv -o labels.csv --objective cpm --resolution 0.3")
    write("graph.csv", CLIQUES[:20])
    assert "2 kept, 1 ended" in run("update graph.csv --previous labels.csv -o labels.csv")
    os.mkdir("elsewhere")
    for name in ("labels.csv", "labels.csv.gpuasm"):
        shutil.move(name, "elsewhere")
    write("graph.csv", CLIQUES[:20] + NEW_CLIQUE)
    command = [sys.executable, "-m", "gpuasm", "update", "graph.csv", "--previous", "elsewhere/labels.csv", "-o", "-"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("14,1\n30,3\n31,3\n32,3\n33,3\n")
    assert "cpm --resolution 0.3" in done.stderr


def test_the_graph_is_read_by_the_earlier_rules(run):
    columns = ("to", "by", "minutes")
    write("calls.txt", [(*edge, 2) for edge in CLIQUES], columns, sep="|")
    Path("sizes.csv").write_text("node,weight\n" + "".join(f"{node},2\n" for node in range(40)))
    run("cluster calls.txt -o labels.csv --separator | --source by --target to --unweighted --node-weights sizes.csv")
    edges = pd.DataFrame([(*edge, 5) for edge in CLIQUES + NEW_CLIQUE], columns=columns)
    edges.to_parquet("calls.parquet")
    edges.to_csv("calls.txt", sep="|", index=False)
    for name in ("calls.txt", "calls.parquet"):
        assert "3 kept, 1 new" in run(f"update {name} --previous labels.csv")
    assert "holds the node weights" in run("update calls.txt --previous labels.csv -o sizes.csv", fails=True)


def test_one_edge_that_is_listed_once_does_not_double_the_rest(run):
    both_ways = CLIQUES + [edge[::-1] for edge in CLIQUES]
    write("graph.csv", both_ways)
    run("cluster graph.csv -o labels.csv")
    write("graph.csv", [*both_ways, (1, 21)])
    advice = advice_in(run("update graph.csv --previous labels.csv", fails=True))[0]
    summary = json.loads(run("update graph.csv --previous labels.csv -o next.csv --json", *shlex.split(advice)))
    assert "3 kept" in run("update graph.csv --previous next.csv")  # the record now holds the option
    objective = gpuasm.AdaptiveScaleModularity(**summary["parameters"])
    assert summary["quality"] == pytest.approx(gpuasm.quality([*CLIQUES, (1, 21)], labels_in("labels.csv"), objective))


def test_clusters_may_be_renamed_by_hand(run, recwarn):
    write("graph.csv", CLIQUES)
    run("cluster graph.csv -o labels.csv --objective cpm --resolution 0.3")
    table = pd.read_csv("labels.csv")
    table.assign(cluster=table["cluster"].map({0: "T, naive", 1: "=B", 2: "NA"})).to_csv("labels.csv", index=False)
    write("graph.csv", CLIQUES + NEW_CLIQUE + [(5, 1), (5, 2), (5, 3)])
    for told in ("2 kept, 1 grew, 1 new", "4 kept"):
        assert told in run("update graph.csv --previous labels.csv -o labels.csv")
        found = pd.read_csv("labels.csv", index_col="node", keep_default_na=False)["cluster"]
        assert found[[5, 10, 20, 30]].tolist() == ["T, naive", "'=B", "NA", "new-1"]
    assert not len(recwarn)


@pytest.mark.parametrize(
    ("first", "flags", "expected"),
    [
        ("--objective cpm --resolution 0.3", "--resolution 0.001", "cpm --resolution 0.001"),
        ("--objective cpm --resolution 0.3", "--objective cpm", "cpm --resolution 0.3"),
        ("--objective normalized-cut --penalty 0.5", "--penalty 2", "normalized-cut --penalty 2"),
        ("--scale 300 --gamma 3", "--scale 400", "adaptive --scale 400 --gamma 3"),
        ("--scale 300 --gamma 3", "--gamma 4", "adaptive --scale 300 --gamma 4"),
        ("--scale 300 --gamma 3", "--resolution 2", "adaptive --scale 32 --gamma 3"),
        ("--objective cpm --resolution 0.3", "--objective modularity", "modularity --resolution 1"),
    ],
)
def test_a_flag_replaces_only_what_it_names(run, first, flags, expected):
    write("graph.csv", CLIQUES)
    run(f"cluster graph.csv -o labels.csv --max-size 5 {first}")
    assert f"{expected}\n" in run(f"update graph.csv --previous labels.csv -o labels.csv {flags}")
    assert pd.read_csv("labels.csv")["cluster"].value_counts().max() <= 5
    assert json.loads(Path("labels.csv.gpuasm").read_text())["limits"] == {"max_size": 5}


def test_a_job_may_start_from_an_empty_graph_but_one_does_not_wipe_its_labels(run):
    Path("empty.csv").write_text("source,target\n")
    write("graph.csv", CLIQUES)
    run("cluster empty.csv -o labels.csv")
    run("update empty.csv --previous labels.csv -o labels.csv")
    summary = json.loads(run("update graph.csv --previous labels.csv -o labels.csv --json"))
    assert summary["parameters"]["scale"] == gpuasm.cluster(CLIQUES).objective.scale
    before = files()
    assert "would be lost" in run("update empty.csv --previous labels.csv -o labels.csv", fails=True)
    assert files() == before
    assert "3 ended" in run("update empty.csv --previous labels.csv -o none.csv")


def test_other_labels_under_the_same_name_get_a_warning(run):
    run("cluster edges.csv -o labels.csv")
    gpuasm.write_labels(gpuasm.cluster("edges.csv", gpuasm.CPM(0)), "labels.csv")
    with pytest.warns(UserWarning, match="have changed since"):
        run("update edges.csv --previous labels.csv")


def test_labels_without_a_record_need_an_objective(run):
    """As earlier releases and other tools write them."""
    Path("old.csv").write_text("node,cluster\n1,7.0\n2,7.0\n4,3.0\n5,3.0\n10,\n")
    assert "use --scale auto" in run("update edges.csv --previous old.csv", fails=True)
    for flags in ("--scale auto", "--objective modularity --hold"):
        run(f"update edges.csv --previous old.csv -o new.csv {flags}")
        assert labels_in("new.csv") == {1: 7, 2: 7, 4: 3, 5: 3, 10: 7, 30: 3}
    assert "modularity" in run("update edges.csv --previous new.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("update edges.csv --previous absent.csv", "No such file"),
        ("update absent.csv --previous labels.csv -o labels.csv", "absent.csv"),
        ("update other.csv --previous bare.csv -o bare.csv --scale 9", "every label would be lost"),
        ("update edges.csv --previous labels.csv -o edges.csv", "is the graph itself"),
        ("update edges.csv --previous notes.csv -o notes.csv --scale 9", "holds more than"),
        ("update edges.csv --previous labels.csv -o labels.csv --effort huge", "effort"),
        ("update edges.csv --previous other.csv", "other.csv.gpuasm is damaged"),
        ("cluster edges.csv -o other.csv", "other.csv.gpuasm is in the way"),
        ("update edges.csv --previous labels.csv -o labels.csv.gpuasm --output-format csv", "holds the settings"),
        ("hierarchy edges.csv -o labels.csv.gpuasm --output-format csv", "holds the settings"),
        ("hierarchy edges.csv -o edges.csv", "is the graph itself"),
        ("hierarchy edges.csv --max-size 0", "must be above 0"),
        ("temporal edges.csv --time 0 -o edges.csv", "is the graph itself"),
        ("temporal edges.csv --time day -o labels.csv", "day"),
        ("temporal edges.csv --time 0 --objective adaptive", "no meaning on time slices"),
    ],
)
def test_a_fault_changes_no_file(run, line, message):
    run("cluster edges.csv -o labels.csv")
    Path("notes.csv").write_text("node,cluster,note\n1,0,mine\n")
    shutil.copy("labels.csv", "bare.csv")
    Path("other.csv").write_text("source,target\na,b\n")
    Path("other.csv.gpuasm").write_text("mine")
    before = files()
    assert message in run(line, fails=True)
    assert files() == before


@pytest.mark.parametrize("failing", [1, 2])
def test_a_failure_to_write_either_file_leaves_both(run, monkeypatch, failing):
    write("graph.csv", CLIQUES)
    run("cluster graph.csv -o labels.csv")
    write("graph.csv", CLIQUES + NEW_CLIQUE)
    before, calls = files(), []

    def settle(stream):
        calls.append(stream)
        if len(calls) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "_settle", settle)
    assert "No space left" in run("update graph.csv --previous labels.csv -o labels.csv", fails=True)
    assert files() == before


def test_a_night_that_shares_no_node_with_the_last(run):
    run("cluster edges.csv -o labels.csv")
    write("graph.csv", NEW_CLIQUE[3:])
    with pytest.warns(UserWarning, match="none of the graph's nodes"):
        assert "1 new, 2 ended" in run("update graph.csv --previous labels.csv -o labels.csv")


def test_an_absent_layer_keeps_its_weight_and_a_new_node_weighs_one(run):
    columns, both = ("source", "target", "tie"), [(*edge, "kin") for edge in CLIQUES] + [(0, 20, "work")]
    Path("sizes.csv").write_text("node,weight\n" + "".join(f"{node},2\n" for node in range(25)))
    write("graph.csv", both, columns)
    flags = "--layer tie --layer-weight work=3 --node-weights sizes.csv --objective cpm --resolution 0.1"
    run(f"cluster graph.csv -o labels.csv {flags}")
    options = {"layer": "tie", "layer_weights": {"work": 3}, "node_weights": Path("sizes.csv")}
    result = gpuasm.cluster(gpuasm.read("graph.csv", **options), gpuasm.CPM(0.1))
    for edges, weight in (([*both[:-1], (0, 99, "kin")], 33), (both, 35)):
        write("graph.csv", edges, columns)
        summary = json.loads(run("update graph.csv --previous labels.csv -o labels.csv --json"))
        result = gpuasm.update(result, "graph.csv")
        assert (summary["quality"], result.graph.volume) == (pytest.approx(result.quality), 2 * weight)


def test_parquet_labels_keep_their_type(run):
    run("cluster edges.csv -o labels.parquet")
    before = pd.read_parquet("labels.parquet")
    run("update edges.csv --previous labels.parquet -o labels.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("labels.parquet"), before)


@pytest.mark.parametrize(
    "value", [None, -1, 1.5, "x", [], [1], {"x": 1}, {"max_size": "x"}, {"steps": [1]}, {"nodes": 1}]
)
def test_a_record_with_any_field_damaged_is_named(run, value):
    run("cluster edges.csv -o labels.csv")
    fields = json.loads(Path("labels.csv.gpuasm").read_text())
    harmless = [("clusters", None), ("gpuasm_record", -1), ("gpuasm_record", 1.5), ("reading", [])]
    for name in fields:
        if (name, value) not in harmless:
            Path("labels.csv.gpuasm").write_text(json.dumps(fields | {name: value}))
            assert "labels.csv.gpuasm is damaged" in run("update edges.csv --previous labels.csv", fails=True), name


def test_score_goes_by_the_record_unless_flags_say_otherwise(run):
    found = json.loads(run("cluster edges.csv -o labels.csv --unweighted --directed --objective modularity --json"))
    scored = json.loads(run("score edges.csv labels.csv --json"))
    assert [scored[name] for name in ("quality", "objective", "kinds")] == [
        found["quality"],
        "modularity",
        ["directed"],
    ]
    other = json.loads(run("score edges.csv labels.csv --weight weight --symmetrize sum --resolution 2 --json"))
    assert other["quality"] == pytest.approx(gpuasm.quality("edges.csv", labels_in("labels.csv"), gpuasm.Modularity(2)))


def test_temporal(run):
    pytest.importorskip("matplotlib")
    table = pd.DataFrame(np.transpose(sp.triu(planted(60)).nonzero()), columns=["a", "b"])
    table.assign(day=[f"2025-01-{1 + row % 3:02}" for row in table.index]).to_csv("graph.csv", index=False)
    summary = json.loads(run("temporal graph.csv --time day --resolution 2 -o days.csv --plot days.png --json"))
    found = gpuasm.temporal("graph.csv", gpuasm.Modularity(2), time="day")
    assert np.array_equal(pd.read_csv("days.csv"), found.to_frame())
    assert [summary[key] for key in ("slices", "coupling", "quality")] == [3, 1, found.quality]
    assert Path("days.png").read_bytes().startswith(b"\x89PNG")
    assert "Coupling   0.5" in run("temporal graph.csv --time day --coupling 0.5")


def test_hierarchy(run):
    write("graph.csv", np.transpose(sp.triu(planted(300, block=50)).nonzero()))
    summary = json.loads(run("hierarchy graph.csv --max-size 3 -o tree.csv --json"))
    tree = gpuasm.hierarchy("graph.csv", max_size=3)
    assert np.array_equal(pd.read_csv("tree.csv"), tree.to_frame())
    assert (summary["objective"], sum(summary["levels"])) == ("modularity", tree.n_clusters)
    assert summary["undivided"] == tree.undivided.tolist() != []
    assert "could not be divided" in run("hierarchy graph.csv --max-size 3 --objective adaptive")


def test_sources_stay_apart_from_night_to_night(run):
    pairs = [("a1", "b1", 0.9), ("a1", "b2", 0.8), ("a2", "b1", 0.8)]

    def write_both(edges, more=()):
        write("pairs.csv", edges)
        nodes = sorted({node for edge in edges for node in edge[:2]}.union(more))
        write("sources.csv", [(node.upper(), node, node[0]) for node in nodes], ("title", "node", "source"))

    write_both(pairs)
    assert "source is 'source'" in run("cluster pairs.csv --apart sources.csv -o labels.csv")
    assert labels_in("labels.csv") == {"a1": 0, "b2": 0, "a2": 1, "b1": 1}
    write_both([*pairs[:2], ("a3", "b1", 0.85)], ["a2"])
    for _ in range(2):
        run("update pairs.csv --previous labels.csv -o labels.csv")
        assert labels_in("labels.csv") == {"a1": 0, "b2": 0, "a3": 1, "b1": 1}
    assert "a source for node 'a2'" in run("cluster pairs.csv --apart sources.csv", fails=True)
    assert "holds the sources" in run("cluster pairs.csv --apart sources.csv -o sources.csv", fails=True)
