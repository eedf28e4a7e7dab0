"""No command replaces what it reads."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from test_cli_cluster import TEXT
from test_cli_cluster import run as run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")

START = "node,cluster\n1,7\n2,7\n4,7\n5,7\n10,7\n30,7\n"
LABELS = "node,cluster\n1,0\n2,0\n4,1\n5,1\n10,0\n30,1\n"


@pytest.fixture
def refused(run, tmp_path, monkeypatch):
    """Checks that a command line fails with a message, and changes no file."""
    importlib.import_module("matplotlib.figure")  # before its cache could land in the new home
    monkeypatch.setenv("HOME", str(tmp_path))

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def refused(line, message):
        before = contents()
        assert message in run(line, fails=True)
        assert contents() == before

    return refused


@pytest.mark.parametrize(
    "line",
    [
        "cluster edges.csv --output=~/edges.csv",
        "cluster ~/edges.csv -o edges.csv",
        "cluster edges.csv -o soft.csv",
        "cluster soft.csv -o edges.csv",
        "cluster edges.csv -o hard.csv",
        "cluster edges.csv -o here/edges.csv",
        "sweep edges.csv --plot soft.png",
        "sweep edges.csv --plot soft",
        "sweep soft.png --plot=~/soft.png",
    ],
)
def test_the_graph_under_another_name(refused, line):
    for link, target in (("soft.csv", "edges.csv"), ("soft.png", "edges.csv"), ("here", ".")):
        os.symlink(target, link)
    os.link("edges.csv", "hard.csv")
    refused(line, "is the graph itself")


@pytest.mark.parametrize(
    "line",
    [
        "cluster parts -o parts/day=1/0.parquet",
        "cluster parts -o parts/labels.parquet",
        "cluster ~/parts/ -o alias/day=1/labels.csv",
        "cluster alias -o elsewhere.parquet",
        "sweep parts --plot parts/sweep.png",
    ],
)
def test_a_folder_of_parts(refused, run, line):
    os.makedirs("parts/day=1")
    for name in ("parts/day=1/0.parquet", "elsewhere.parquet"):
        pd.read_csv("edges.csv").to_parquet(name)
    os.symlink("../../elsewhere.parquet", "parts/day=1/1.parquet")
    os.symlink("parts", "alias")
    refused(line, "folder of parts")
    run("cluster parts -o parts.csv")
    assert Path("parts.csv").read_text() == LABELS


@pytest.fixture
def feed(monkeypatch, request):
    """Connects a file to standard input, as `< file` does, or as `cat file |` does."""

    def feed(name, piped):
        if piped:
            reading, writing = os.pipe()
            os.write(writing, Path(name).read_bytes())
            os.close(writing)
        stream = open(reading if piped else name)  # noqa: SIM115
        request.addfinalizer(stream.close)
        monkeypatch.setattr(sys, "stdin", stream)

    return feed


@pytest.mark.parametrize(("piped", "message"), [(False, "is the graph itself"), (True, "may be the graph")])
def test_the_graph_on_standard_input(refused, feed, piped, message):
    feed("edges.csv", piped)
    refused("cluster - -o edges.csv", message)


@pytest.mark.parametrize("name", ["labels.csv", "labels.tsv.gz", "labels.json", "labels.parquet"])
def test_earlier_labels_give_way(run, feed, name):
    for _ in range(2):
        feed("edges.csv", piped=True)
        run(f"cluster - -o {name} --objective unnormalized-cut")
    summary = json.loads(run(f"cluster edges.csv --initial {name} -o {name} --json"))
    assert json.loads(run(f"score edges.csv {name} --json"))["n_clusters"] == summary["n_clusters"] == 2


def test_standard_output_appended_to_the_graph(tmp_path):
    (graph := tmp_path / "edges.csv").write_text(TEXT)
    with graph.open("a") as stream:
        command = [sys.executable, "-m", "gpuasm", "cluster", graph, "-o", "-"]
        done = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, graph.read_text()) == (1, TEXT)
    assert "standard output is the graph itself" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        START.replace("\n", ",note\n"),
        START + "99,7\n",
        START.replace(",7", ",B cell"),
        "# checked in May\n" + START,
    ],
    ids=["a column", "a node", "names", "a comment"],
)
def test_a_start_that_holds_more_is_kept(refused, run, feed, text):
    Path("start.csv").write_text(text)
    refused("cluster edges.csv --initial start.csv --output=~/start.csv", "would replace --initial")
    for piped in (False, True):
        feed("start.csv", piped)
        refused("cluster edges.csv --initial - -o start.csv", "would replace --initial")
    run("cluster edges.csv --initial start.csv -o labels.csv")
    assert Path("labels.csv").read_text() == LABELS


def test_a_start_for_some_nodes_is_completed_in_place(run):
    Path("start.csv").write_text("node,cluster\n1,7\n2,7\n4,\n5,3\n")
    assert "alone, for 3 nodes: 4, 10, 30" in run("cluster edges.csv --initial start.csv -o start.csv")
    assert Path("start.csv").read_text() == LABELS


def test_a_plot_is_checked_first_and_replaced_whole(refused, run, monkeypatch):
    refused("sweep absent.csv --plot sweep.csv", "cannot tell the format")
    run("sweep edges.csv --values 1,2 --seeds 1 --plot=~/sweep")
    assert Path("sweep.png").read_bytes().startswith(b"\x89PNG")

    def fill_the_disk(figure, stream, **_):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fill_the_disk)
    refused("sweep edges.csv --values 1,2 --seeds 1 --plot sweep.png", "cannot write sweep.png")
