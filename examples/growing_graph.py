"""Draws docs/images/updates.png: a ring of cliques, updated while a larger graph grows beside it."""

from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection

import gpuasm

N_OLD, OLD_SIZE, N_NEW, NEW_SIZE = 8, 5, 4, 13
N_NODES = N_OLD * OLD_SIZE


def ring(count, size, first, centre, radius):
    """The edges of each clique with its link to the one before, and the places of the nodes."""
    nodes = first + np.arange(count * size).reshape(count, size)
    turns = np.exp(2j * np.pi * np.arange(count) / count)[:, None]
    places = centre + turns * (radius - 0.1 * size**0.5 * np.exp(-2j * np.pi * (np.arange(size) + 0.5) / size))
    edges = [[*combinations(nodes[at].tolist(), 2), (nodes[at - 1, 0], nodes[at, -1])] for at in range(count)]
    return edges, places.ravel()


def draw(axes, result, places, title, earlier):
    ends = places[result.nodes][np.transpose(result.graph.to_scipy().nonzero())]
    axes.add_collection(LineCollection(np.dstack([ends.real, ends.imag]), colors="0.8", linewidths=0.5, zorder=1))
    is_old = result.nodes < N_NODES
    colours = np.where(is_old[:, None], plt.cm.tab10(np.array([0, 1, 2, 3, 4, 5, 6, 8])[result.labels % 8]), 0.55)
    axes.scatter(places[result.nodes].real, places[result.nodes].imag, s=22, c=colours[:, :3])
    for nodes in np.arange(N_NODES).reshape(N_OLD, OLD_SIZE):
        label, place = result.labels[nodes[0]], 1.48 * places[nodes].mean()
        style = {"weight": "bold", "color": "tab:red"} if label != earlier.labels[nodes[0]] else {}
        axes.text(place.real, place.imag, label, ha="center", va="center", **style)
    axes.set(title=title, aspect="equal", xlim=(-1.7, 1.7), ylim=(-4, 1.7))
    axes.set_axis_off()


def main():
    old, old_places = ring(N_OLD, OLD_SIZE, 0, 0, 1)
    new, new_places = ring(N_NEW, NEW_SIZE, N_NODES, -2.85j, 0.7)
    places, graph = np.append(old_places, new_places), gpuasm.Graph([edge for clique in old for edge in clique])
    new[1].append((6 * OLD_SIZE + 2, N_NODES + NEW_SIZE + NEW_SIZE // 2))
    figure, panels = plt.subplots(1, 3, figsize=(8.4, 5.1), layout="constrained")
    objectives = {"Adaptive scale modularity": gpuasm.AdaptiveScaleModularity(), "Modularity": gpuasm.Modularity()}
    for axes, (name, objective) in zip(panels[1:], objectives.items(), strict=True):
        result = first = gpuasm.cluster(graph, objective)
        for edges in new:
            result = gpuasm.update(result, result.graph.edited(add=edges))
        moved = np.count_nonzero(result.labels[:N_NODES] != first.labels)
        draw(axes, result, places, f"{name}\n{moved} of {N_NODES} old nodes move", first)
    draw(panels[0], first, places, "At first\nunder either objective", first)
    figure.savefig(Path(__file__).parents[1] / "docs/images/updates.png", dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    main()
