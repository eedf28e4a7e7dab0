"""Draws the pictures of a result in docs/results.md."""

from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

import gpuasm

HERE = Path(__file__).parent
X, digits = load_digits(return_X_y=True)
sweep = gpuasm.sweep(gpuasm.Graph(kneighbors_graph(X, 10), symmetrize="max"), gpuasm.Modularity())
result = sweep.best()
pictures = {
    "sweep": sweep.plot(),
    "splits": sweep.plot_splits(),
    "comparison": result.compare(digits).plot(),
    "clusters": result.plot_clusters(),
    "matrix": result.plot_matrix(),
}
for name, axes in pictures.items():
    axes.figure.savefig(HERE.parent / f"docs/images/{name}.png", dpi=80)
