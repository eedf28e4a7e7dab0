"""`gpuasm cluster` with a graph file, a picture or features, and `gpuasm compare`."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from test_cli_cluster import TEXT, run  # noqa: F401

from gpuasm.sklearn import GraphClustering

# ruff: noqa: F811
X = make_blobs(120, 4, centers=3, random_state=1)[0][np.r_[:120, :10]]
NAMES = [f"doc {row}" for row in range(len(X))]
TABLE = pd.DataFrame(X, columns=list("wxyz"))


def test_the_summary_names_members(run):
    summary = run("cluster edges.csv --scale volume")
    lines = [line[11:].split(": ") for line in summary.splitlines() if line[11:13] in ("0:", "1:")]
    assert [set(names.split(", ")) for _, names in lines] == [{"1", "2", "10"}, {"4", "5", "30"}]


@pytest.mark.parametrize(
    ("flags", "reader"), [("out.gexf", nx.read_gexf), ("out --output-format graphml", nx.read_graphml)]
)
def test_a_graph_file_and_a_picture(run, flags, reader):
    run(f"cluster edges.csv --scale volume --plot out.svg -o {flags}")
    found = dict(reader(flags.split()[0]).nodes(data="cluster"))
    assert found == {"1": 0, "2": 0, "10": 0, "4": 1, "5": 1, "30": 1}
    assert "2 clusters: 6 nodes" in Path("out.svg").read_text() and len(list(Path().iterdir())) == 3


@pytest.mark.parametrize(
    "flags",
    [
        "kept.gexf -o kept.gexf",
        "edges.csv --node-weights kept.gexf -o kept.gexf",
        "edges.csv --node-weights kept.gexf --plot link.png",
        "edges.csv --initial kept.gexf --plot link.png",
        "edges.csv --nodes kept.gexf --plot link.png",
        "kept.gexf --features --plot link.png",
        "edges.csv -o new.png --output-format csv --plot new.png",
    ],
)
def test_no_output_replaces_another_file(run, flags):
    Path("kept.gexf").write_text(TEXT)
    Path("link.png").symlink_to("kept.gexf")
    assert "elsewhere" in run(f"cluster {flags}", fails=True) and Path("kept.gexf").read_text() == TEXT


SAVED = {
    "x.npy": (lambda path: np.save(path, X), None),
    "savetxt.txt": (lambda path: np.savetxt(path, X), None),
    "numbered.csv": (lambda path: pd.DataFrame(X).to_csv(path, index=False), None),
    "index.csv": (lambda path: pd.DataFrame(X).to_csv(path), None),
    "named.csv.gz": (lambda path: TABLE.set_axis(NAMES).to_csv(path), NAMES),
    "bare.csv": (lambda path: TABLE.set_axis(NAMES).to_csv(path, header=False), NAMES),
    "excel.csv": (lambda path: TABLE.assign(title=NAMES).to_csv(path, sep=";", decimal=",", index=False), NAMES),
    "zeros.csv": (
        lambda path: TABLE.assign(id=[f"0{at}" for at in range(130)]).to_csv(path),
        [f"0{at}" for at in range(130)],
    ),
    "lists.csv": (lambda path: pd.DataFrame({"text": NAMES, "vector": X.tolist()}).to_csv(path, index=False), NAMES),
    "wide.parquet": (lambda path: TABLE.assign(doc_id=range(900, 1030), lang="en").to_parquet(path), range(900, 1030)),
    "index.parquet": (lambda path: TABLE.set_axis(NAMES).to_parquet(path), NAMES),
    "lists.parquet": (
        lambda path: pd.DataFrame({"year": 1999, "id": NAMES, "vector": list(X)}).to_parquet(path),
        NAMES,
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_features_give_what_the_estimator_gives(run, name):
    save, ids = SAVED[name]
    save(name)
    summary = json.loads(run(f"cluster {name} --features --metric cosine --n-neighbors 7 -o out.parquet --json"))
    found, model = pd.read_parquet("out.parquet"), GraphClustering(metric="cosine", n_neighbors=7).fit(X)
    assert found.node.tolist() == list(ids or range(len(X))) and found.cluster.tolist() == model.labels_.tolist()
    assert (summary["quality"], summary["cautions"]) == (model.quality_, [])


@pytest.mark.parametrize("name", ["x.npy", "x.csv"])
def test_features_that_are_taken_for_a_graph_are_told_of_the_flag(run, name):
    np.save("x.npy", features := np.hstack([X, X]))
    np.savetxt("x.csv", features, delimiter=",")
    assert "gpuasm cluster --features" in run(f"cluster {name}", fails=True)
    assert json.loads(run(f"cluster {name} --features --json"))["nodes"] == len(X)


def test_a_caution_about_features_is_given_once(run, recwarn):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(300, 20)))
    assert "do not repeat" in run("cluster noise.npy --features") and not recwarn.list


def test_a_column_that_could_be_ids_is_asked_about(run):
    TABLE.assign(key=range(len(X))).to_csv("x.csv", index=False)
    assert "--source 4" in run("cluster x.csv --features", fails=True)
    assert "features are 'w' to 'z', and id is 'key'" in run("cluster x.csv --features --source 4")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("x,y\n1.5,2.5\n,3.5\n4.5,1.5\n", "--features", "line 3 has no value of 'x'"),
        ("x,y\n1.5,2.5\nNA,3.5\n4.5,1.5\n", "--features", "line 3 has"),
        ("id,y\na,2.5\na,3.5\n", "--features", "repeat"),
        ("id,y\na,b\nc,d\n", "--features", "columns of numbers"),
        ('id,vector\na,"[1, 2]"\nc,[3]\n', "--features", "same length"),
        (TEXT, "--features --directed", "--directed does not apply"),
        (TEXT, "--features --initial edges.csv", "--initial does not apply"),
        (TEXT, "--metric cosine", "need --features"),
    ],
)
def test_bad_features(run, text, flags, message):
    Path("x.csv").write_text(text)
    assert message in run(f"cluster x.csv {flags}", fails=True)


def test_compare_matches_by_name(run):
    Path("a.csv").write_text("node,cluster\n'=a,0\nb,0\nc,0\nd,1\ne,1\n")
    pd.DataFrame({"age": 1, "who": ["e", "d", "c", "b", "=a", "f"], "town": [*"yyyxxx"]}).to_parquet("b.parquet")
    line = "compare a.csv b.parquet --node-column who --label-column town"
    found, pair = json.loads(run(line, "--json")), ([0, 0, 0, 1, 1], [*"xxyyy"])
    assert (found["ari"], found["ami"]) == pytest.approx(
        (adjusted_rand_score(*pair), adjusted_mutual_info_score(*pair))
    )
    assert found["matches"][0] == {"cluster": 0, "size": 3, "match": "x", "shared": 2, "jaccard": 2 / 3}
    summary = run(line, "--plot", "out.svg")
    assert "5 with a label in both, of 5 and 6" in summary and "0: 2 of 3 nodes in x" in summary
    assert f"ARI {found['ari']:.2f}" in Path("out.svg").read_text()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("node,cluster,side\n1,0,0\n2,1,0\n1,1,1\n2,0,1\n", "node,cluster,side\n1,b,1\n2,a,1\n1,a,0\n2,b,0\n"),
        ("cluster\n0\n0\n1\n1\n", "a\na\nb\nb\n"),
        ("0\n0\n1\n1\n", "node,cluster\n0,a\n2,b\n1,a\n3,b\n"),
        ("node,cluster\nw,0\nx,0\ny,1\nz,1\n", '{"y": 5, "w": 4, "z": 5, "x": 4}'),
    ],
)
def test_compare_takes_what_score_takes(run, first, second):
    Path("a").write_text(first), Path("b").write_text(second)
    found = json.loads(run("compare a b --json"))
    assert (found["nodes"], found["ari"]) == (4, 1)


def test_compare_refuses_other_nodes_and_spares_its_inputs(run):
    Path("a.svg").write_text("node,cluster\na,0\nb,1\n"), Path("b.csv").write_text("node,cluster\nx,0\ny,1\n")
    assert "b.csv names none of" in run("compare a.svg b.csv", fails=True)
    assert "a.svg holds the clusters" in run("compare a.svg a.svg --plot a.svg", fails=True)
