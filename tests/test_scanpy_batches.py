"""`gpuasm.scanpy.update`, on cliques whose right labels are plain to see."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpuasm

ad = pytest.importorskip("anndata")
pd = pytest.importorskip("pandas")
leiden, update = gpuasm.scanpy.leiden, gpuasm.scanpy.update

pytestmark = pytest.mark.filterwarnings("error:.*records no objective", "ignore:Observation names are not unique")
OLD, NEW = np.repeat([0, 1, 2], [12, 10, 8]), np.repeat([2, 3, 0], [3, 9, 2])


def cells(types):
    links = np.where(types[:, None] == types, 1, 0.01) - np.eye(len(types))
    return ad.AnnData(np.zeros((len(types), 1)), obsp={"connectivities": sp.csr_matrix(links)})


def joined(first, tmp_path):
    """Through a file, and with the names that two batches share."""
    first.write_h5ad(tmp_path / "first.h5ad")
    both = ad.concat([ad.read_h5ad(tmp_path / "first.h5ad"), cells(NEW)], join="outer", uns_merge="first")
    both.obsp = cells(np.append(OLD, NEW)).obsp
    return both


@pytest.mark.parametrize(
    "objective",
    [
        gpuasm.AdaptiveScaleModularity("auto"),
        gpuasm.AdaptiveScaleModularity(resolution=1 / 3, gamma=np.int64(2)),
        gpuasm.Modularity("auto"),
        gpuasm.Modularity(np.float32(0.7)),
        gpuasm.CPM(np.float64(0.1)),
    ],
)
def test_the_frozen_objective_survives_a_file(objective, tmp_path):
    leiden(first := cells(OLD), objective=objective)
    frozen = gpuasm.cluster(first, objective).objective
    update(both := joined(first, tmp_path))
    assert both.obs["leiden"].tolist() == [str(each) for each in (*OLD, *NEW)]
    assert both.uns["leiden"]["params"]["objective"] == repr(frozen)
    assert both.uns["leiden"]["quality"] == gpuasm.quality(both, both.obs["leiden"], frozen)
    assert both.obs["leiden_confidence"].iloc[0] == pytest.approx(13 / (13 + 0.3))
    both.write_h5ad(tmp_path / "both.h5ad")
    changes = ad.read_h5ad(tmp_path / "both.h5ad").uns["leiden"]["changes"]
    assert changes["change"].to_dict() == {"0": "grew", "1": "kept", "2": "grew", "3": "new"}


@pytest.mark.parametrize(
    ("categories", "codes", "new"),
    [
        (["T", "unused", "B", "also unused"], [2, 0, 0], "new-1"),  # one name for two clusters
        (["2", "1", "0", "3"], [0, 1, 2], "4"),
        (["new-1", "B", "T"], [0, 1, 2], "new-2"),
        ([5, 7, 9], [2, 1, 0], 10),
    ],
)
def test_labels_and_their_order_are_kept(categories, codes, new, tmp_path):
    leiden(first := cells(OLD))
    first.obs["type"] = pd.Categorical.from_codes(np.take(codes, OLD), categories)
    both = joined(first, tmp_path)
    returned = update(both, "type", objective="leiden", out=True)
    assert both.obs["type"].isna().sum() == len(NEW) and "type" not in both.uns
    update(both, "type", objective="leiden")
    names = [*(categories[code] for code in codes), new]
    assert both.obs["type"].tolist() == returned.tolist() == [names[each] for each in (*OLD, *NEW)]
    assert both.obs["type"].cat.categories.tolist() == [*categories, new]
    assert both.uns["type"]["changes"].loc[str(new)].tolist() == ["new", 0, 9]
    assert update(both, "type", out=True).equals(returned)  # it now has its own record


def test_old_cells_move_only_if_they_may():
    adata = cells(OLD)
    adata.obs["type"] = ["B", *np.take(["T", "B", "NK"], OLD[1:-1]), None]
    assert update(adata, "type", objective=gpuasm.Modularity(), out=True)[[0, -1]].tolist() == ["B", "NK"]
    update(adata, "type", objective=gpuasm.Modularity(), hold=False, out="obs.free")
    assert adata.obs["free"].tolist() == np.take(["T", "B", "NK"], OLD).tolist() and adata.obs["type"].iloc[0] == "B"


def test_another_tools_confidence_is_left_alone():
    adata = cells(OLD)
    adata.obs["type"], adata.obs["type_confidence"] = [*OLD[:-1], np.nan], 0.25
    with pytest.warns(UserWarning, match="'type_confidence'. is in use") as said:
        update(adata, "type", objective=gpuasm.Modularity())
    assert (adata.obs["type_confidence"] == 0.25).all() and said[0].filename == __file__
    del adata.obs["type_confidence"]
    update(adata, "type")
    assert (adata.obs["type_confidence"] > 0.9).all()


def test_the_graphs_are_named_and_weighted_as_before(tmp_path):
    first = cells(OLD)
    first.obsp["other"] = cells(np.arange(30) % 2).obsp["connectivities"]
    leiden(first, obsp=["other", "connectivities"], weights={"other": 0.1})
    both = joined(first, tmp_path)
    both.obsp["other"] = cells(np.arange(44) % 2).obsp["connectivities"]
    update(both)
    total = both.obsp["connectivities"] + 0.1 * both.obsp["other"]
    assert both.uns["leiden"]["quality"] == pytest.approx(
        gpuasm.quality(total, both.obs["leiden"], gpuasm.Modularity())
    )


def test_what_scanpy_recorded_serves_and_without_a_record_it_warns():
    adata = cells(OLD)
    adata.obs["leiden"] = [*OLD[:-1], np.nan]
    with pytest.warns(UserWarning, match="uns_merge='first'"):
        assert update(adata, out=True).tolist() == OLD.tolist()
    adata.uns["leiden"] = {"params": {"resolution": 0.5, "n_iterations": 2}}
    assert update(adata, copy=True).uns["leiden"]["params"]["objective"] == "Modularity(resolution=0.5)"


@pytest.mark.parametrize(
    ("key", "objective", "message"),
    [
        ("absent", None, "join='outer'"),
        ("empty", None, "no cell has a label"),
        ("type", "absent", "uns_merge='first'"),
        ("type", 2, "expected an objective"),
        ("taken", gpuasm.Modularity(), "out='obs.taken_updated'"),
        *(("type", f"text{each}", "no built-in objective") for each in range(4)),
    ],
)
def test_bad_arguments_change_nothing(key, objective, message):
    adata = cells(OLD)
    adata.obs["type"], adata.obs["taken"], adata.obs["empty"], adata.uns["taken"] = OLD, OLD, np.nan, "notes"
    for number, text in enumerate(["damped(power=0.5)", "Modularity(resolution=print(1))", "Modularity(2)", "<"]):
        adata.uns[f"text{number}"] = {"params": {"objective": text}}
    before = adata.obs.copy(), list(adata.uns)
    with pytest.raises((ValueError, TypeError), match=message):
        update(adata, key, objective=objective)
    assert adata.obs.equals(before[0]) and list(adata.uns) == before[1]
