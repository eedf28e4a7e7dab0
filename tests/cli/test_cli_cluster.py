import csv
import gzip
import io
import json
import os
import subprocess
import sys

import pytest
from input_support import EDGES, SHARED, needs_shared

import gpuasm
from gpuasm.cli import main

TEXT = "source,target,weight\n" + "".join(f"{s},{t},{w}\n" for s, t, w in EDGES)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder that holds edges.csv, and gives its output or its complaint."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text(TEXT)

    def run(line, *more, fails=False):
        monkeypatch.setattr(sys, "argv", ["gpuasm", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stop:
            main()
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else capfd.readouterr().out

    return run


def test_summary_and_labels(run, tmp_path):
    summary = run("cluster edges.csv -o labels.csv --scale volume")
    assert (tmp_path / "labels.csv").read_text() == "node,cluster\n1,0\n2,0\n4,1\n5,1\n10,0\n30,1\n"
    for phrase in ("6 nodes, 7 edges", "weight is 'weight'", "dropped direction", "--scale 20.75", "2 (sizes 3, 3)"):
        assert phrase in summary


@pytest.mark.parametrize(
    ("flags", "objective"),
    [
        ("", gpuasm.AdaptiveScaleModularity("auto")),
        ("--scale volume", gpuasm.AdaptiveScaleModularity()),
        ("--resolution 2", gpuasm.AdaptiveScaleModularity(resolution=2)),
        ("--objective modularity --resolution auto", gpuasm.Modularity("auto")),
        ("--scale 0 --gamma 4", gpuasm.AdaptiveScaleModularity(0, 4)),
        ("--objective modularity --resolution 3", gpuasm.Modularity(3)),
        ("--objective fixed-scale --scale 10", gpuasm.FixedScaleModularity(10)),
        ("--objective normalized-cut --penalty 0.5", gpuasm.NormalizedCut(0.5)),
        ("--objective unnormalized-cut", gpuasm.UnnormalizedCut()),
        ("--objective map-equation", gpuasm.MapEquation()),
        ("--objective surprise", gpuasm.Surprise()),
        ("--objective cpm --resolution 0.2", gpuasm.CPM(0.2)),
        ("--objective components", gpuasm.ConnectedComponents()),
    ],
)
def test_cluster_and_score_agree_with_the_library(run, flags, objective):
    expected = gpuasm.cluster(EDGES, objective, effort="fast", seed=3)
    found = json.loads(
        run(f"cluster edges.csv --json --effort fast --seed 3 --threads 1 --backend cpu -o a.parquet {flags}")
    )
    scored = json.loads(run(f"score edges.csv a.parquet --json {flags}"))
    for summary in (found, scored):
        assert (summary["nodes"], summary["edges"], summary["backend"]) == (6, 7, "cpu")
        assert (summary["n_clusters"], summary["quality"]) == (expected.n_clusters, pytest.approx(expected.quality))
        assert summary["objective"] == (flags.split()[1] if "objective" in flags else "adaptive")
        assert summary["seconds"] >= 0


def test_score_of_a_known_clustering(run, tmp_path):
    (tmp_path / "loop.txt").write_text("1 1\n1 2\n1 3\n1 4\n2 4\n3 5\n")
    (tmp_path / "groups.txt").write_text("5 b\n4 a\n3 b\n2 a\n1 a\n9 c\n")
    summary = run("score loop.txt groups.txt --objective modularity")
    assert "Quality    0.208333" in summary
    assert "left out the labels of 1 node not in the graph" in summary


def test_read_options(run, tmp_path):
    (tmp_path / "odd.txt").write_bytes("junk\n!x\n1,500:Zoë:B\n2,500:B:Zoë\n".encode("cp1252"))
    flags = "--separator : --skip-rows 1 --comment ! --no-header --encoding cp1252 --source 1 --target 2 --json"
    flags += " --scale volume"
    weighted = json.loads(run(f"cluster odd.txt {flags} --weight 0 --decimal , --symmetrize max"))
    assert weighted["parameters"]["scale"] == 5
    assert json.loads(run(f"cluster odd.txt {flags} --unweighted"))["parameters"]["scale"] == 2


def test_escapes_are_reported_and_undone(run, tmp_path):
    (tmp_path / "names.csv").write_text("=1+1,<script>\n[red],-5\n")
    assert "put ' before 1 name" in run("cluster names.csv -o labels.csv")
    rows = list(csv.reader((tmp_path / "labels.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["node", "-5", "<script>", "'=1+1", "[red]"]
    assert json.loads(run("score names.csv labels.csv --objective modularity --json"))["quality"] == 0.5
    assert json.loads(run("cluster names.csv -o labels.csv --no-escape --json"))["escaped"] == 0
    assert "\n=1+1," in (tmp_path / "labels.csv").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster absent.csv", "absent.csv"),
        ("cluster edges.csv --objective cpm", "--objective cpm needs --resolution"),
        ("cluster edges.csv --penalty 2", "needs --objective normalized-cut"),
        ("cluster edges.csv --objective modularity --resolution nan", "resolution must be finite"),
        ("cluster edges.csv --objective best", "--objective must be one of"),
        ("cluster edges.csv --scale big", "--scale must be a number"),
        ("cluster edges.csv --effort huge", "effort"),
        ("cluster edges.csv --backend tpu", "backend"),
        ("cluster edges.csv --weight mass", '--weight "mass" is no column'),
        ("cluster edges.csv --format metis", '--format "edges"'),
        ("cluster edges.csv -o labels.xlsx", "cannot tell the format"),
        ("cluster edges.csv -o absent/labels.csv", "no folder absent"),
        ("cluster edges.csv -o ./edges.csv", "is the graph itself"),
        ("score edges.csv edges.csv", "edges.csv: the file has two different values for node 10"),
    ],
)
def test_a_fault_is_one_line(run, line, message, tmp_path):
    complaint = run(line, fails=True)
    assert message in complaint
    assert "\n" not in complaint
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"edges.csv": TEXT}


def test_pipes():
    command = [sys.executable, "-m", "gpuasm", "cluster", "-", "-o", "-", "--output-format", "tsv", "--json"]
    done = subprocess.run(command, input=gzip.compress(TEXT.encode()), capture_output=True, check=True)
    assert done.stdout == b"node\tcluster\n1\t0\n2\t0\n4\t1\n5\t1\n10\t0\n30\t1\n"
    assert json.loads(done.stderr.splitlines()[-1])["n_clusters"] == 2


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
def test_a_disk_that_fills_midway_leaves_the_earlier_labels(run, tmp_path):
    import resource

    (tmp_path / "path.txt").write_text("".join(f"{at} {at + 1}\n" for at in range(3000)))
    run("cluster path.txt -o labels.csv")
    earlier, limits = (tmp_path / "labels.csv").read_text(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limits[1]))
    try:
        complaint = run("cluster path.txt -o labels.csv --seed 1", fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write labels.csv" in complaint
    assert (tmp_path / "labels.csv").read_text() == earlier
    assert sorted(os.listdir(tmp_path)) == ["edges.csv", "labels.csv", "labels.csv.gpuasm", "path.txt"]


@needs_shared
@pytest.mark.parametrize(
    ("graph", "labels", "modularity"),
    [
        ("lastfm_asia_edges.csv.gz", "lastfm_asia_target.csv", 0.751),
        ("as-2009.edges.gz", "as-2009.clusters", 0.171),
        ("cora_full.edges.gz", "cora_full.clusters", 0.517),
    ],
)
def test_published_labels_score_as_recorded(run, graph, labels, modularity):
    summary = run("score --objective modularity --json", SHARED / "labelled" / graph, SHARED / "labelled" / labels)
    assert json.loads(summary)["quality"] == pytest.approx(modularity, abs=5e-4)


def test_version():
    printed = subprocess.check_output([sys.executable, "-m", "gpuasm", "--version"], text=True)
    assert printed == f"gpuasm {gpuasm.__version__}\n"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_in_a_code_page(encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text("source,target,γ\nλ,μ,1\n", "utf-8")
    (tmp_path / "own.py").write_text("import gpuasm\n@gpuasm.objective\ndef γ(within, volume, size): return 0", "utf-8")
    lines = {f"{command} --help": b"Usage" for command in ("", "cluster", "score", "sweep", "axioms", "info")}
    lines |= {"axioms own.py:γ --trials 1": rb"\u03b3", "cluster edges.csv --weight γ -o -": "λ,0".encode()}
    for line, expected in lines.items():
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
        monkeypatch.setattr(sys, "argv", ["gpuasm", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code
        assert expected in sys.stdout.buffer.getvalue()
