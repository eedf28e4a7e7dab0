"""What NetworkX shows of the gpuasm backend.

Every `import networkx` runs this, so it stands outside the package, whose import would bring in NumPy.
"""

_DEVICE = {"device : str, optional": '"auto" (the default), "cuda" or "cpu".'}
_SEARCH = {
    "additional_docs": "Every community is connected, and the largest comes first.",
    "additional_parameters": {"effort : str, optional": '"fast", "balanced" (the default) or "best".', **_DEVICE},
}
_PROPAGATION = {
    "additional_docs": "Nodes move in batches, and loops have no vote.",
    "additional_parameters": _DEVICE,
}


def get_info() -> dict[str, object]:
    return {
        "backend_name": "gpuasm",
        "project": "gpuasm",
        "package": "gpuasm",
        "short_summary": "Graph clustering on NVIDIA GPUs and CPUs, with the same answer on both.",
        "functions": {
            "louvain_communities": _SEARCH,
            "louvain_partitions": _SEARCH,
            "leiden_communities": _SEARCH,
            "leiden_partitions": _SEARCH,
            "modularity": {"additional_parameters": _DEVICE},
            "label_propagation_communities": _PROPAGATION,
            "asyn_lpa_communities": _PROPAGATION,
            "fast_label_propagation_communities": _PROPAGATION,
        },
    }
