"""Several graphs over the same cells, judged by the dense formula and by leidenalg as muon calls it."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpuasm

ad = pytest.importorskip("anndata")
pd = pytest.importorskip("pandas")
leiden = gpuasm.scanpy.leiden

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
CELLS = np.arange(120)


def planted(groups, seed):
    rng = np.random.default_rng(seed)
    activity = rng.uniform(0.3, 1.5, len(groups))
    chances = np.where(groups[:, None] == groups, 0.4, 0.02) * activity * activity[:, None]
    upper = np.triu((rng.random(chances.shape) < chances) * rng.uniform(0.5, 1, chances.shape), 1)
    return sp.csr_matrix(upper + upper.T)


RNA, PROTEIN = planted(CELLS // 30, 0), planted(CELLS % 3, 1)


def cells(names=CELLS, **obsp):
    return ad.AnnData(np.zeros((len(names), 1)), pd.DataFrame(index=[f"cell{name}" for name in names]), obsp=obsp)


def modularity(layers, column, resolutions=(1, 1)):
    labels = pd.factorize(column)[0]
    chances = [
        r * np.outer(each.sum(1), each.sum(1)) / each.sum() for each, r in zip(layers, resolutions, strict=False)
    ]
    return ((sum(layers).toarray() - sum(chances)) * (labels[:, None] == labels)).sum() / sum(layers).sum()


@pytest.fixture
def mdata():
    try:
        mudata = pytest.importorskip("mudata")
    except TypeError:
        pytest.skip("mudata 0.4.1 fails to import beside anndata 0.14")
    modalities = {"rna": cells(connectivities=RNA), "protein": cells(connectivities=PROTEIN)}
    modalities["protein"].var_names = ["CD4"]
    return mudata.MuData(modalities)


@pytest.mark.parametrize("use_weights", [True, False])
def test_a_sum_and_a_multiplex_score_as_their_formulas_say(use_weights):
    adata = cells(rna=RNA, protein=PROTEIN)
    first, second = (each if use_weights else each.sign() for each in (RNA, PROTEIN))
    for combine, layers in [(None, [first + 0.7 * second]), ("multiplex", [first, 0.7 * second])]:
        leiden(adata, obsp=["rna", "protein"], weights=[1, 0.7], combine=combine, use_weights=use_weights)
        assert adata.uns["leiden"]["quality"] == pytest.approx(modularity(layers, adata.obs["leiden"]))


@pytest.mark.parametrize("combine", ["sum", "multiplex"])
def test_the_heavier_graph_decides_however_they_are_named(combine, tmp_path):
    adata = cells(rna=RNA, protein=PROTEIN)
    adata.uns.update(a={"connectivities_key": "rna"}, b={"connectivities_key": "protein"})
    for where in (
        {"obsp": ["rna", "protein"], "weights": {"rna": 0.1}},
        {"use": ("obsp.protein", "obsp.rna"), "weights": np.array([1, 0])},
        {"neighbors_key": ["a", "b"], "weights": (1, 10)},
        {"adjacency": [RNA, PROTEIN.toarray()], "weights": {1: 10}},
    ):
        leiden(adata, combine=combine, **where)
        assert adata.obs["leiden"].cat.codes.tolist() == (CELLS % 3).tolist()
        adata.write_h5ad(tmp_path / "cells.h5ad")
    leiden(adata, "auto", obsp=["rna", "protein"], weights=[10, 1], combine=combine)
    assert adata.obs["leiden"].cat.codes.tolist() == (CELLS // 30).tolist()
    leiden(adata, obsp=["rna", "protein"], combine=combine, restrict_to=("leiden", ["0"]))
    alone = leiden(adata[:30], obsp=["rna", "protein"], combine=combine, out=True)
    assert adata.obs["leiden_R"].tolist()[:30] == [f"0,{label}" for label in alone]


def test_a_mudata_is_clustered_by_its_modalities(mdata, tmp_path):
    leiden(mdata, mod_weights={"protein": 0.1})
    assert mdata.obs["leiden"].cat.codes.tolist() == (CELLS // 30).tolist() and "leiden" not in mdata["rna"].obs
    mdata.obsp["joint"] = PROTEIN
    leiden(mdata, "auto", obsp="joint", key_added="joint")
    assert mdata.obs["joint"].cat.codes.tolist() == (CELLS % 3).tolist()
    mdata.write(tmp_path / "cells.h5mu")
    with pytest.raises(TypeError, match=r"gpuasm\.scanpy\.leiden"):
        gpuasm.cluster(mdata)
    with pytest.raises(ValueError, match=r"in mdata\['rna'\], no graph is called 'other'"):
        leiden(mdata, neighbors_key="other")


def test_a_modality_may_have_some_cells_in_another_order(mdata):
    some = np.random.default_rng(0).permutation(120)[:80]
    mdata.mod["protein"] = mdata["protein"][some].copy()
    with pytest.raises(ValueError, match=r"mdata\.update\(\)"):
        leiden(mdata)
    mdata.update()
    leiden(mdata, combine="multiplex")
    has = np.isin(CELLS, some)
    layers, column = [RNA, sp.csr_matrix(PROTEIN.multiply(np.outer(has, has)))], mdata.obs["leiden"][cells().obs_names]
    assert mdata.uns["leiden"]["quality"] == pytest.approx(modularity(layers, column))


@pytest.mark.parametrize("weight", [0, 0.8])
@pytest.mark.parametrize("resolution", [[0.3, 2.5], {"protein": 2.5, "rna": 0.3}])
def test_a_resolution_for_each_modality(mdata, resolution, weight):
    leiden(mdata, resolution, mod_weights=[1, weight])
    layers = [RNA, weight * PROTEIN] if weight else [RNA]
    assert mdata.uns["leiden"]["quality"] == pytest.approx(modularity(layers, mdata.obs["leiden"], (0.3, 2.5)))
    for wrong, message in [({"resolution": [1, 0]}, "above 0"), ({"resolution": [1, 2], "combine": "sum"}, "one res")]:
        with pytest.raises(ValueError, match=message):
            leiden(mdata, **wrong)


def test_it_scores_as_well_as_what_muon_runs(mdata):
    leidenalg, igraph = pytest.importorskip("leidenalg"), pytest.importorskip("igraph")
    resolutions, parts = (0.7, 1.6), []
    for matrix, resolution in zip((RNA, PROTEIN), resolutions, strict=True):
        graph = igraph.Graph(120, np.transpose(matrix.nonzero()), directed=True)
        parts.append(leidenalg.RBConfigurationVertexPartition(graph, resolution_parameter=resolution))
    optimiser = leidenalg.Optimiser()
    optimiser.set_rng_seed(1)
    optimiser.optimise_partition_multiplex(parts, [1, 0.8])
    leiden(mdata, resolutions, mod_weights=[1, 0.8], directed=True, use_weights=False)
    theirs = (parts[0].quality() + 0.8 * parts[1].quality()) / (RNA.nnz + 0.8 * PROTEIN.nnz)
    layers = [RNA.sign(), 0.8 * PROTEIN.sign()]
    assert theirs == pytest.approx(modularity(layers, np.array(parts[0].membership), resolutions))
    assert modularity(layers, mdata.obs["leiden"], resolutions) >= theirs - 0.002


@pytest.mark.parametrize("combine", ["sum", "multiplex"])
def test_earlier_labels_are_matched_by_name(combine):
    adata = cells(CELLS[::-1], rna=RNA, protein=PROTEIN)
    start = pd.Series(CELLS // 30, adata.obs_names).sample(frac=1, random_state=0)
    held = leiden(adata, obsp=["rna", "protein"], combine=combine, initial=start, fixed=start >= 0, out=True)
    assert held.codes.tolist() == (CELLS // 30).tolist()
