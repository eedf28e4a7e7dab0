"""Accuracy on cells: how to combine two graphs, which objective to use, and what the confidence tells.

    python benchmarks/cells.py

Accuracy is the adjusted Rand index with the known groups, averaged over seeds. The measured graphs are the cells of
data/known, if it is there, and scanpy's 700 blood cells. No second modality was measured: each is simulated from the
known groups, or made of half the genes.
"""

import warnings

import numpy as np
import scanpy as sc
import scipy.sparse as sp
from common import table
from samples import known
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import kneighbors_graph

import gpuasm

SEEDS = range(3)


def linked(X, count=15, kept=None):
    """A graph of neighbours among the `kept` rows, in which the others have no edges."""
    kept = np.arange(len(X)) if kept is None else kept
    links = sp.coo_array(kneighbors_graph(X[kept], count))
    links = sp.csr_array((links.data, (kept[links.row], kept[links.col])), shape=(len(X),) * 2)
    return (links + links.T) / 2


def simulated(groups, separation, rng):
    return separation * rng.normal(size=(groups.max() + 1, 10))[groups] + rng.normal(size=(len(groups), 10))


def pairs(measured, rng):
    """A description, two graphs and the groups."""
    for matrix, groups in measured.values():
        first, some = matrix * (15 * len(groups) / matrix.sum()), np.flatnonzero(rng.random(len(groups)) < 0.4)
        for name, separation in [("a sharp", 1.5), ("a blurred", 0.6), ("a meaningless", 0)]:
            yield f"Measured cells and {name} modality", first, linked(simulated(groups, separation, rng)), groups
        second = linked(simulated(groups, 1.5, rng), kept=some)
        yield "Measured cells and a sharp modality for 40% of them", first, second, groups
        half = np.flatnonzero(groups % 2 == 0)
        second = linked(simulated(groups, 1.5, rng), kept=half)
        yield "Measured cells and a sharp modality for half the types", first, second, groups
    blood = sc.datasets.pbmc68k_reduced()
    halves = np.array_split(rng.permutation(blood.n_vars), 2)
    graphs = (linked(PCA(20, random_state=0).fit_transform(blood.X[:, half])) for half in halves)
    yield "Two halves of the blood cells' genes", *graphs, blood.obs["bulk_labels"].cat.codes.to_numpy()
    places = rng.random((4000, 2))
    regions = np.linalg.norm(places[:, None] - rng.random((8, 2)), axis=2).argmin(axis=1)
    yield "Simulated tissue: expression and position", linked(simulated(regions, 0.7, rng)), linked(places, 6), regions


def combining(measured):
    ways = [(resolution, combine) for resolution in (1, "auto") for combine in ("multiplex", "sum")]
    scores = {}
    for seed in SEEDS:
        for name, *graphs, groups in pairs(measured, np.random.default_rng(seed)):
            adata, how = sc.AnnData(shape=(len(groups), 0)), {"adjacency": graphs, "rng": seed, "diagnose": False}
            found = (gpuasm.scanpy.leiden(adata, r, combine=combine, out=True, **how) for r, combine in ways)
            scores.setdefault(name, []).append([adjusted_rand_score(groups, each.codes) for each in found])
    means = {name: np.mean(each, axis=0) for name, each in scores.items()}
    means["**Mean**"] = np.mean(list(means.values()), axis=0)
    rows = [[name, *(f"{score:.3f}" for score in each)] for name, each in means.items()]
    print(table(["Graphs", *(f"{combine}, {resolution}" for resolution, combine in ways)], rows))


def objectives(measured):
    """A cell is misplaced if it is not of its cluster's commonest group."""
    tried = [gpuasm.Modularity(), gpuasm.Modularity("auto"), gpuasm.AdaptiveScaleModularity("auto")]
    rows = []
    for name, (matrix, groups) in measured.items():
        adata, row = sc.AnnData(obsp={"connectivities": matrix}, shape=(len(groups), 0)), [name]
        for objective in tried:
            figures = []
            for seed in SEEDS:
                gpuasm.scanpy.leiden(adata, objective=objective, rng=seed, diagnose=True)
                labels = adata.obs["leiden"].cat.codes.to_numpy()
                commonest = sp.coo_array((np.ones(len(labels)), (labels, groups))).toarray().argmax(axis=1)
                auroc = roc_auc_score(commonest[labels] == groups, adata.obs["leiden_confidence"])
                figures.append([adjusted_rand_score(groups, labels), labels.max() + 1, auroc])
            row.append("{:.3f}, {:.0f}, {:.2f}".format(*np.mean(figures, axis=0)))
        rows.append(row)
    print(table(["ARI, clusters, AUROC of confidence", "Resolution 1", "Automatic resolution", "Automatic ASM"], rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cells = {name: (matrix, groups.astype(int)) for name, matrix, groups in known() if name.startswith("cells")}
    combining(cells)
    objectives(cells)
