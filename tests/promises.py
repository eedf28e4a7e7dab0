"""What every result promises, checked without the library."""

import numpy as np
import scipy.sparse as sp
from sample_graphs import same_clusters
from scipy.sparse.csgraph import connected_components


def pieces_of(matrix, labels):
    entries = matrix.tocoo()
    inside = labels[entries.row] == labels[entries.col]
    return connected_components(
        sp.coo_array((entries.data[inside], np.array(entries.coords)[:, inside]), matrix.shape)
    )[1]


def faults(matrix, labels, n_clusters=None, min_size=None, max_size=None, initial=None, fixed=None):
    """The promises that `labels` breaks."""
    labels = np.asarray(labels)
    fixed = np.zeros(len(labels), bool) if fixed is None else fixed
    sizes, pieces, components = np.bincount(labels)[labels], pieces_of(matrix, labels), connected_components(matrix)[1]
    is_whole, is_anchored = np.bincount(pieces)[pieces] == sizes, np.isin(pieces, pieces[fixed])
    broken = {
        "count": n_clusters not in (None, len(set(labels))),
        "max_size": sizes.max() > (max_size or np.inf),
        "min_size": ((sizes < (min_size or 0)) & (np.bincount(components)[components] >= (min_size or 0))).any(),
        "fixed": fixed.any() and not same_clusters(labels[fixed], initial[fixed]),
        "connected": not (is_whole | is_anchored).all(),
    }
    return [name for name, is_broken in broken.items() if is_broken]
