import csv
import errno
import gzip
import io
import json
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from input_support import EDGES

import gpuasm
from gpuasm.io import writing
from gpuasm.io.labels import read_labels

FORMULAS = ["=1+1", "+x", "-x", "@x", "\tx", "'=1+1", "''@", "'-5"]
HARMLESS = ["<script>", "-5", "+1.5e3", "'tis", "a=b", "NA", "007", "#tag", " pad ", 'say "hi", ok', "two\nlines", "é"]
NAMES = FORMULAS + HARMLESS


def clustering(names):
    return gpuasm.cluster(list(zip(names[0::2], names[1::2], strict=True)))


def same_partition(first, second):
    return len(set(zip(first.tolist(), second.tolist(), strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t")])
def test_formulas_get_one_escape_in_text(suffix, separator, tmp_path):
    result, path = clustering(NAMES), tmp_path / f"labels{suffix}"
    for escape in (True, False):
        assert gpuasm.write_labels(result, path, escape=escape) == len(FORMULAS) * escape
        with path.open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file, delimiter=separator)
        written = ["'" * (escape and name in FORMULAS) + name for name in result.nodes]
        assert header == ["node", "cluster"]
        assert rows == [[name, str(label)] for name, label in zip(written, result.labels, strict=True)]
        assert same_partition(read_labels(path, result.nodes, escape=escape).codes, result.labels)


@pytest.mark.parametrize("names", [NAMES, [10**12, -1, 5, 6], []], ids=["text", "integers", "none"])
def test_parquet_and_json_are_verbatim(names, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "ROWS_PER_WRITE", 3)
    result = clustering(names)
    records = [{"node": n, "cluster": c} for n, c in zip(result.nodes.tolist(), result.labels.tolist(), strict=True)]
    for name, load in (
        ("a.parquet", lambda p: pq.read_table(p).to_pylist()),
        ("a.json", lambda p: json.loads(p.read_bytes())),
    ):
        assert gpuasm.write_labels(result, tmp_path / name) == 0
        assert load(tmp_path / name) == records
        assert same_partition(read_labels(tmp_path / name, result.nodes).codes, result.labels)


@pytest.mark.parametrize("seed", range(30))
def test_any_names_survive_a_round_trip(seed, tmp_path):
    rng = random.Random(seed)
    names = sorted({"".join(rng.choices("'=+-@\t ,;\"#%1a\né|{}", k=rng.randint(1, 4))) for _ in range(40)})
    result, path = clustering(names[len(names) % 2 :]), tmp_path / rng.choice(["a.csv", "a.tsv"])
    gpuasm.write_labels(result, path)
    assert same_partition(read_labels(path, result.nodes).codes, result.labels)


def test_plain_names_are_not_quoted_and_gzip_goes_by_the_suffix(tmp_path):
    gpuasm.write_labels(clustering(["Ann Lee", "Bob"]), tmp_path / "labels.csv.gz")
    assert gzip.decompress((tmp_path / "labels.csv.gz").read_bytes()) == b"node,cluster\nAnn Lee,0\nBob,0\n"


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet", "labels.json.gz"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=repr)
def test_the_earlier_file_outlives_a_failed_write(name, fault, tmp_path, monkeypatch):
    def fail(_):
        raise fault

    (tmp_path / name).write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        gpuasm.write_labels(gpuasm.cluster(EDGES), tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "earlier"}


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_replacing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    target.touch(0o600)
    link.symlink_to(target)
    gpuasm.write_labels(gpuasm.cluster(EDGES), link)
    assert link.is_symlink()
    assert (target.read_text()[:12], target.stat().st_mode & 0o777) == ("node,cluster", 0o600)


NODES = np.array([1, 2, 10])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("node,cluster\n10,b\n1,a\n2,a\n", {}),
        ("10\t7\r\n1\t007\r\n2\t007\r\n", {}),
        ("Community;ID\nNA;1\nNA;2\nx;10\nx;99\n", {}),
        ("who what\n1 0\n2 0\n10 1\n", {}),
        ("Id,Label,modularity_class\n1,p,0\n2,q,0\n10,r,1\n", {}),
        ('"","x"\n"1",3\n"2",3\n"10",4\n', {}),
        (",cluster\n1,3\n2,3\n10,4\n", {}),
        (",node,cluster\n0,1,3\n1,2,3\n2,10,4\n", {}),
        ("a,b,c\nx,p,1\ny,p,2\nz,q,10\n", {"node_column": "c", "label_column": 1}),
        ("5\n5\n2\n", {}),
        ("cluster\nred\nred\nblue\n", {}),
        ('{"10": "b", "1": "a", "2": "a"}', {}),
        ('{"node": [10, 1, 2], "cluster": [0, 4, 4]}', {}),
    ],
)
def test_labels_as_others_write_them(text, options):
    assert same_partition(read_labels(io.BytesIO(text.encode()), NODES, **options).codes, np.array([0, 0, 1]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,a\n2,a\n", "no label for node 10 "),
        ("1,a\n2,a\n10,b\n2,b\n", "two different values for node 2"),
        ("node,cluster\n1,a\n2,\n10,b\n", "no label for node 2 "),
        ("node,cluster\n1,NA\n2,NA\n10,1\n", "no label for 2 nodes: 1, 2 "),
        ("0\n1\n", "2 labels for 3 nodes"),
        ('{"1": 0, "2": null, "10": 1}', "no label for node 2 "),
        ('[{"node": 1', "Expecting"),
    ],
)
def test_labels_that_do_not_fit(text, message):
    with pytest.raises(ValueError, match=message):
        read_labels(io.BytesIO(text.encode()), NODES)


@pytest.mark.parametrize(
    "text",
    [
        "1,a\n2,a\n99,a\n",
        "node,cluster\n1,0\n2,0\n10,\n11,\n",
        "node,cluster\n1,0.0\n2,0.0\n10,nan\n11,nan\n",
        '"","x"\n"1",3\n"2",3\n"10",NA\n"11",NA\n',
        "node,cluster\n1,B cell\n2,B cell\n10,<NA>\n11,<NA>\n",
        "node;cluster\n1;a\n2;a\n10;#N/A\n11;#N/A\n",
        "3\n3\nNA\nNA\n",
        '{"1": 0, "2": 0, "10": null, "11": null}',
        '{"1": 0, "2": 0, "10": NaN, "11": NaN}',
        '{"1": "a", "2": "a", "10": NaN}',
        '[{"node": 1, "cluster": "a"}, {"node": 2, "cluster": "a"}, {"node": 10}, {"node": 11}]',
    ],
)
def test_a_missing_label_is_no_cluster(text):
    nodes = np.array([1, 2, 10, 11])
    found = read_labels(io.BytesIO(text.encode()), nodes, allow_new=True)
    assert same_partition(found.codes, np.array([0, 0, 1, 2]))
    assert "2 nodes: 10, 11" in found.notes[-1]
    with pytest.raises(ValueError, match="no label for 2 nodes: 10, 11"):
        read_labels(io.BytesIO(text.encode()), nodes)


def test_gaps_in_a_categorical_parquet_column(tmp_path):
    labels = pd.Categorical(["a", None, "a", None])
    pd.DataFrame({"node": [1, 10, 2, 11], "cluster": labels}).to_parquet(tmp_path / "labels.parquet")
    found = read_labels(tmp_path / "labels.parquet", np.array([1, 2, 10, 11]), allow_new=True)
    assert same_partition(found.codes, np.array([0, 0, 1, 2]))


def test_na_among_names_is_a_name_and_is_reported():
    found = read_labels(io.BytesIO(b"node,cluster\n1,NA\n2,NA\n10,EU\n"), NODES, allow_new=True)
    assert same_partition(found.codes, np.array([0, 0, 1]))
    assert "took 'NA' for a cluster's name" in found.notes


def test_ids_are_parsed_as_in_a_file_of_edges():
    for edges, labels in (
        ("1e+05,7\n7,2e+05\n", "1e+05,a\n200000,b\n7,a\n"),
        ("Zoe\u0308,Bo Li\nBo Li,Cy\n", "Zo\u00eb,b\nBo\u00a0Li,a\nCy,a\n"),
    ):
        nodes = gpuasm.read(io.BytesIO(edges.encode())).nodes
        assert same_partition(read_labels(io.BytesIO(labels.encode()), nodes).codes, np.array([0, 0, 1]))


def test_a_start_that_names_no_node_is_refused():
    with pytest.raises(ValueError, match="no label for 3 nodes"):
        read_labels(io.BytesIO(b"node,cluster\na,0\nb,0\n"), NODES, allow_new=True)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_while_writing_leaves_only_the_earlier_file(name, tmp_path):
    (tmp_path / "labels.csv").write_text(earlier := "node,cluster\n7,0\n")
    code = f"""
import os, signal, sys
from gpuasm.cli import main
signal.signal(signal.{name}, signal.SIG_DFL)  # nohup ignores it
os.fsync = lambda file: signal.raise_signal(signal.{name})
sys.argv[1:] = "cluster", "-", "--objective", "components", "--no-stability", "-o", sys.argv[1]
main()
"""
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "labels.csv"], input=b"1 2\n")
    assert done.returncode == -getattr(signal, name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"labels.csv": earlier}


def test_the_library_installs_no_signal_handler(tmp_path, monkeypatch):
    result = gpuasm.cluster(EDGES)
    monkeypatch.delattr(signal, "signal")
    gpuasm.write_labels(result, tmp_path / "a.csv")
    assert os.listdir(tmp_path) == ["a.csv"]
