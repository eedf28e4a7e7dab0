"""`gpuasm.scanpy.leiden` on scanpy's bundled cells, judged by igraph and by scanpy itself."""

import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import same_clusters

import gpuasm

pytest.importorskip("matplotlib").use("agg")
sc = pytest.importorskip("scanpy")
igraph = pytest.importorskip("igraph")
pd = pytest.importorskip("pandas")
leiden = gpuasm.scanpy.leiden

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # the bundled file has an old layout


@pytest.fixture(scope="module")
def pbmc():
    return sc.datasets.pbmc68k_reduced()


@pytest.fixture
def adata(pbmc):
    return pbmc.copy()


def igraph_modularity(matrix, column, resolution=1, weighted=True):
    """On the graph that scanpy's igraph flavor clusters: an undirected edge for each stored entry."""
    entries = sp.coo_array(matrix)
    graph = igraph.Graph(matrix.shape[0], np.c_[entries.row, entries.col])
    weights = entries.data.tolist() if weighted else None
    return graph.modularity(pd.factorize(column)[0].tolist(), weights, resolution)


def test_modularity_over_ten_seeds(adata):
    scores = []
    for seed in range(10):
        leiden(adata, random_state=seed)
        scores.append(igraph_modularity(adata.obsp["connectivities"], adata.obs["leiden"]))
        assert adata.uns["leiden"]["modularity"] == pytest.approx(scores[-1])
    assert np.mean(scores) >= 0.811


@pytest.mark.parametrize("resolution", [0.2, 1, 3])
@pytest.mark.parametrize("use_weights", [True, False])
def test_a_call_written_for_scanpy_means_the_same(adata, resolution, use_weights):
    arguments = {"flavor": "igraph", "n_iterations": 2, "directed": False, "use_weights": use_weights}
    sc.tl.leiden(adata, resolution, key_added="theirs", **arguments)
    assert leiden(adata, resolution, key_added="ours", **arguments) is None
    ours, theirs = adata.obs["ours"], adata.obs["theirs"]
    scores = [igraph_modularity(adata.obsp["connectivities"], each, resolution, use_weights) for each in (ours, theirs)]
    assert adata.uns["ours"]["quality"] == pytest.approx(scores[0])
    assert scores[0] >= scores[1] - 0.005
    assert abs(ours.nunique() - theirs.nunique()) <= 3
    assert list(ours.cat.categories) == [str(label) for label in range(ours.nunique())]
    assert ours.value_counts(sort=False).is_monotonic_decreasing


def test_unrelated_cells_merge_clusters_under_modularity_only(adata):
    atlas = sc.AnnData(
        obsp={"connectivities": sp.block_diag([adata.obsp["connectivities"]] * 8, "csr")}, shape=(5600, 0)
    )
    for objective, is_local in [(gpuasm.Modularity(), False), (gpuasm.AdaptiveScaleModularity(), True)]:
        leiden(adata, objective=objective)
        atlas.obs["leiden"], atlas.uns = [*adata.obs["leiden"], *[None] * 4900], adata.uns
        later = gpuasm.scanpy.update(atlas, hold=False, out=True)[:700]
        assert (len(set(later)) >= adata.obs["leiden"].nunique()) == is_local


def test_columns_plot_and_save(adata, tmp_path):
    leiden(adata)
    sc.pl.umap(adata, color="leiden", show=False)
    leiden(adata, [0.25, 2])
    leiden(adata, restrict_to=("leiden", ["0"]))
    leiden(adata, n_clusters=8, key_added="eight")
    leiden(adata, objective=gpuasm.AdaptiveScaleModularity(), key_added="adaptive")
    assert adata.obs["leiden_0.25"].nunique() < adata.obs["leiden"].nunique() < adata.obs["leiden_2"].nunique()
    assert adata.obs["eight"].nunique() == 8
    legend = sc.pl.umap(adata, color="leiden_R", show=False).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list(adata.obs["leiden_R"].cat.categories)
    assert len(adata.uns["leiden_colors"]) == adata.obs["leiden"].nunique()

    adata.write_h5ad(tmp_path / "cells.h5ad")
    saved = sc.read_h5ad(tmp_path / "cells.h5ad")
    for key in ("leiden", "leiden_0.25", "leiden_R", "eight", "adaptive"):
        pd.testing.assert_series_equal(saved.obs[key], adata.obs[key])
        assert saved.uns[key] == adata.uns[key]
    assert saved.uns["leiden_0.25"]["params"]["resolution"] == 0.25
    assert saved.uns["adaptive"]["params"]["objective"].startswith("AdaptiveScaleModularity(scale=")


def test_a_list_of_resolutions_equals_single_calls(adata):
    leiden(adata, np.array([0.5, 2.0]), key_added="many")
    leiden(adata, [2.0], key_added="one")
    assert "many_0.5" in adata.obs and "many" not in adata.obs
    assert adata.obs["many_2.0"].equals(adata.obs["one"])


def test_restricting_names_clusters_as_scanpy_does(adata):
    chosen = ("louvain", ["2", "0"])
    sc.tl.leiden(adata, 3, restrict_to=chosen, key_added="theirs", flavor="igraph", n_iterations=2)
    leiden(adata, 3, restrict_to=chosen)
    ours, inside = adata.obs["leiden_R"], adata.obs["louvain"].isin(chosen[1]).to_numpy()
    assert ours[~inside].tolist() == adata.obs["theirs"][~inside].tolist()
    alone = leiden(adata[inside], 3, copy=True).obs["leiden"]
    assert ours[inside].tolist() == [f"2-0,{label}" for label in alone]
    shared = [name for name in adata.obs["theirs"].cat.categories if name in ours.cat.categories]
    assert "2-0,10" in shared and [name for name in ours.cat.categories if name in shared] == shared
    assert set(ours.cat.categories) == set(ours)


def test_restricting_takes_plain_columns_and_keeps_missing_labels(adata):
    adata.obs["kind"] = [None] * 100 + ["=T cell"] * 300 + ["B"] * 300
    leiden(adata, restrict_to=("kind", "=T cell"), adjacency=adata.obsp["connectivities"].tocoo())
    column = adata.obs["leiden_R"]
    assert column.iloc[:100].isna().all() and (column.iloc[400:] == "B").all()
    assert column.iloc[100:400].str.startswith("=T cell,").all()


def test_each_way_to_name_the_graph(adata):
    blocks = np.arange(adata.n_obs) // 350
    adata.obsp["halves"] = matrix = sp.csr_matrix((blocks[:, None] == blocks).astype(np.float32))
    adata.uns["other"] = {"connectivities_key": "halves"}
    for where in ({"obsp": "halves"}, {"neighbors_key": "other"}, {"adjacency": matrix.toarray(), "directed": True}):
        assert leiden(adata, copy=True, **where).obs["leiden"].tolist() == blocks.astype(str).tolist()
    assert "leiden" not in adata.obs and "leiden" not in adata.uns


@pytest.mark.parametrize("where", [{}, {"neighbors_key": "neighbors"}])
def test_the_default_graph_is_the_one_that_neighbors_names(adata, where):
    blocks = np.arange(adata.n_obs) // 350
    adata.obsp["halves"] = sp.csr_matrix((blocks[:, None] == blocks).astype(np.float32))
    adata.uns["neighbors"]["connectivities_key"] = "halves"
    assert leiden(adata, copy=True, **where).obs["leiden"].tolist() == blocks.astype(str).tolist()
    del adata.obsp["halves"]
    with pytest.raises(ValueError, match="has no 'halves'"):
        leiden(adata, **where)
    del adata.uns["neighbors"]
    assert leiden(adata, copy=True, **where).obs["leiden"].nunique() > 2


def test_an_asymmetric_graph_is_read_as_scanpy_reads_it(adata):
    leiden(adata, obsp="distances")
    assert adata.uns["leiden"]["quality"] == pytest.approx(
        igraph_modularity(adata.obsp["distances"], adata.obs["leiden"])
    )


@pytest.mark.parametrize("state", [None, np.int64(3), np.random.RandomState(1), np.random.default_rng(1)])
@pytest.mark.parametrize("name", ["random_state", "rng"])
def test_the_recorded_seed_repeats_the_run(adata, name, state):
    leiden(adata, 5, **{name: state})
    seed = adata.uns["leiden"]["params"]["random_state"]
    labels = gpuasm.cluster(adata.obsp["connectivities"], gpuasm.Modularity(5), seed=seed).labels
    assert seed != 0 and adata.obs["leiden"].astype(int).tolist() == labels.tolist()


def test_out_and_use_as_text(adata):
    leiden(adata, obsp="distances", key_added="old")
    assert leiden(adata, use="obsp.distances", out="obs.new.1", n_jobs=1) is None
    assert adata.obs["new.1"].equals(adata.obs["old"]) and adata.uns["new.1"]["quality"] == adata.uns["old"]["quality"]
    before = list(adata.obs), list(adata.uns)
    assert leiden(adata, use="obsp.distances", out=True, n_jobs=-1, use_dask=True).equals(adata.obs["old"].array)
    table = leiden(adata, [1, 2], use="obsp.distances", out=True)
    assert list(table) == ["leiden_1", "leiden_2"] and table["leiden_1"].equals(adata.obs["old"])
    assert (list(adata.obs), list(adata.uns)) == before
    leiden(adata, restrict_to=("old", ["0"]), out="obs.leiden")
    assert "leiden_R" not in adata.obs and "0,0" in adata.obs["leiden"].cat.categories


def test_a_call_with_the_accessors_of_scanpy_1_13_means_the_same(adata):
    pytest.importorskip("scanpy", "1.13")
    from anndata.acc import A

    blocks = np.arange(adata.n_obs) // 400
    adata.obsp["halves"] = sp.csr_matrix((blocks[:, None] == blocks).astype(np.float32))
    arguments = {"use": A.obsp["halves"], "n_jobs": 2, "rng": 1, "flavor": "igraph"}
    sc.tl.leiden(adata, out=A.obs["theirs"], **arguments)
    leiden(adata, out=A.obs["ours"], **arguments)
    assert adata.obs["ours"].equals(adata.obs["theirs"])
    assert adata.uns["ours"]["modularity"] == pytest.approx(adata.uns["theirs"]["modularity"], abs=1e-3)
    assert leiden(adata, out=True, **arguments).equals(sc.tl.leiden(adata, out=True, **arguments))
    for wrong in ({"out": A.var["a"]}, {"out": A.obs.index}, {"out": A.obsm["a"][:, 0]}, {"use": A.varp["halves"]}):
        with pytest.raises(TypeError, match=r"like A\.obs"):
            leiden(adata, **wrong)


def test_use_dask_runs_on_the_current_client(adata, monkeypatch):
    distributed = pytest.importorskip("distributed")
    clients, real = [], gpuasm.scanpy.cluster
    monkeypatch.setattr(
        gpuasm.scanpy, "cluster", lambda *given, **named: clients.append(named.get("client")) or real(*given, **named)
    )
    with distributed.Client(n_workers=1, processes=False, dashboard_address=None) as client:
        there, here = (leiden(adata, use_dask=flag, out=True) for flag in (True, False))
    assert clients == [client, None] and there.equals(here)


def shares_in_own_cluster(matrix, column):
    matrix, labels = matrix.toarray(), pd.factorize(column)[0]
    return (matrix * (labels[:, None] == labels)).sum(axis=1) / matrix.sum(axis=1)


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_automatic_resolution_comes_with_confidence_and_stability(adata, tmp_path):
    leiden(adata, "auto")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    saved, matrix = sc.read_h5ad(tmp_path / "cells.h5ad"), adata.obsp["connectivities"]
    column, record = saved.obs["leiden"], saved.uns["leiden"]
    assert record["modularity"] == pytest.approx(igraph_modularity(matrix, column, record["params"]["resolution"]))
    assert saved.obs["leiden_confidence"].to_numpy() == pytest.approx(shares_in_own_cluster(matrix, column), rel=1e-5)
    assert record["evidence"] > 0 and record["stability"] > 0.9 and record["cautions"] == ""
    assert record["clusters"]["size"].to_dict() == column.value_counts().to_dict()

    leiden(adata, 4, diagnose=True)
    pairs = pd.crosstab(adata.obs["leiden"], leiden(adata, 4, random_state=1, out=True)).to_numpy()
    jaccard = (pairs / (pairs.sum(axis=1, keepdims=True) + pairs.sum(axis=0) - pairs)).max(axis=1)
    assert jaccard.min() < 1 and adata.uns["leiden"]["clusters"]["stability"].to_numpy() == pytest.approx(jaccard)

    leiden(adata, "auto", diagnose=False)
    assert "leiden_confidence" not in adata.obs and "clusters" not in adata.uns["leiden"]
    adata.obs["leiden_confidence"] = 0.5  # the user's own
    leiden(adata)
    assert "leiden_confidence" in adata.obs


@pytest.mark.filterwarnings("ignore:.*separate components")
def test_only_the_chosen_cells_get_a_confidence(adata):
    leiden(adata, [1, "auto"], restrict_to=("louvain", ["0", "1"]))
    inside, column = adata.obs["louvain"].isin(["0", "1"]).to_numpy(), adata.obs["leiden_R_auto"]
    assert [name for name in adata.obs if "confidence" in name] == ["leiden_R_auto_confidence"]
    shares = adata.obs["leiden_R_auto_confidence"].to_numpy()
    assert np.isnan(shares[~inside]).all()
    matrix = adata.obsp["connectivities"][inside][:, inside]
    assert shares[inside] == pytest.approx(shares_in_own_cluster(matrix, column[inside]), rel=1e-5)
    assert set(adata.uns["leiden_R_auto"]["clusters"].index) == set(column[inside])


def test_noise_is_said_to_have_no_structure():
    from sklearn.neighbors import kneighbors_graph

    X = np.random.default_rng(0).normal(size=(1500, 30))
    noise = sc.AnnData(X, obsp={"connectivities": kneighbors_graph(X, 15)})
    with pytest.warns(UserWarning, match="leiden: These clusters") as said:
        leiden(noise, "auto")
    assert noise.uns["leiden"]["cautions"] in str(said[0].message) and said[0].filename == __file__


def test_the_other_calls_take_an_anndata(adata):
    adata.obsp["kept"], adata.uns["neighbors"]["connectivities_key"] = adata.obsp.pop("connectivities"), "kept"
    matrix, objective = adata.obsp["kept"], gpuasm.Modularity()
    result = gpuasm.cluster(adata, objective)
    assert result.nodes.tolist() == adata.obs_names.tolist() and "obsp['kept']" in result.graph.notes[0]
    assert np.array_equal(result.labels, leiden(adata, out=True).codes)
    assert np.array_equal(gpuasm.sweep(adata, [objective], seeds=1)[0].labels, result.labels)
    assert np.array_equal(*(gpuasm.consensus(each, objective, seeds=2).confidence for each in (adata, matrix)))
    shuffled = adata.obs["louvain"].sample(frac=1, random_state=0)
    assert gpuasm.quality(adata, shuffled, objective) == pytest.approx(igraph_modularity(matrix, adata.obs["louvain"]))
    held = leiden(adata, initial=shuffled, fixed=np.ones(700, bool), out=True)
    assert same_clusters(held.codes, adata.obs["louvain"].cat.codes.to_numpy())

    adata.obs_names = ["a", "b"] * 350
    assert gpuasm.Graph(adata).nodes.tolist() == list(range(700))
    del adata.obsp["kept"]
    with pytest.raises(ValueError, match=r"run pp\.neighbors"):
        gpuasm.sweep(adata)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"resolution": 1, "objective": gpuasm.CPM(1)}, "not both"),
        ({"resolution": []}, "empty"),
        ({"resolution": [1, -1]}, "at least 0"),
        ({"obsp": "distances", "neighbors_key": "neighbors"}, "not both"),
        ({"obsp": "absent"}, "run pp.neighbors"),
        ({"neighbors_key": "absent"}, "no graph is called 'absent'"),
        ({"adjacency": np.eye(3)}, "700 cells"),
        ({"obsp": "distances", "directed": True}, "directed=False"),
        ({"restrict_to": ("absent", ["0"])}, "column 'absent'"),
        ({"restrict_to": ("louvain", ["0", "99"])}, "'99'"),
        ({"restrict_to": ("louvain", [])}, "needs some of"),
        ({"restrict_to": ("clash", ["a"])}, "'a,0' would take the name"),
        ({"partition_type": object}, "partition_type"),
        ({"seed": 1}, "random_state"),
        ({"objective": "auto"}, "expected an objective"),
        ({"resolution": "best"}, "a number or 'auto'"),
        ({"out": "clusters"}, "'obs.clusters'"),
        ({"out": "var.clusters"}, "a column of obs"),
        ({"out": None}, "a column of obs"),
        ({"out": "obs.a", "key_added": "b"}, "not both"),
        ({"out": True, "copy": True}, "not both"),
        ({"use": "distances"}, "'obsp.distances'"),
        ({"use": "varp.distances"}, "must point to obsp"),
        ({"use": "obsp.distances", "obsp": "distances"}, "only one of"),
        ({"n_jobs": 1.5}, "n_jobs"),
        ({"obsp": []}, "empty"),
        ({"obsp": ["distances", "distances"]}, "named twice"),
        ({"obsp": ["connectivities", "distances"], "weights": [1]}, "each of the 2 graphs"),
        ({"obsp": ["connectivities", "distances"], "weights": [1, -1]}, "at least 0"),
        ({"obsp": ["connectivities", "distances"], "weights": [1, np.nan]}, "finite"),
        ({"obsp": ["connectivities", "distances"], "weights": [0, 0]}, "above 0"),
        ({"obsp": ["connectivities", "distances"], "weights": {"spatial": 2}}, "names 'spatial'"),
        ({"obsp": ["connectivities", "distances"], "combine": "mean"}, "combine must be"),
        ({"adjacency": [2 * np.ones((700, 700)), -np.ones((700, 700))]}, "negative"),
    ],
)
def test_bad_arguments_change_nothing(adata, arguments, message):
    adata.obs["clash"] = ["a", "a,0"] * 350
    before = list(adata.obs), list(adata.uns)
    with pytest.raises((ValueError, TypeError), match=message):
        leiden(adata, **arguments)
    assert (list(adata.obs), list(adata.uns)) == before
