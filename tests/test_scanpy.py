"""`gpuasm.scanpy.leiden` on scanpy's bundled cells, judged by igraph and by scanpy itself."""

import numpy as np
import pytest
import scipy.sparse as sp
from docs_examples import run_page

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


def test_the_docs_example_plots_and_saves(tmp_path):
    adata = run_page("scanpy.md")["adata"]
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
    ],
)
def test_bad_arguments_change_nothing(adata, arguments, message):
    adata.obs["clash"] = ["a", "a,0"] * 350
    before = list(adata.obs), list(adata.uns)
    with pytest.raises((ValueError, TypeError), match=message):
        leiden(adata, **arguments)
    assert (list(adata.obs), list(adata.uns)) == before
