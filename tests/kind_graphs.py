"""Small graphs of each kind, with their scores worked out densely from the definitions."""

from typing import NamedTuple

import numpy as np

import gpuasm

KINDS = ("directed", "bipartite", "signed", "multiplex", "directed signed multiplex")


class Case(NamedTuple):
    """Dense layers of all the nodes. They are symmetric unless `has_arcs`."""

    kind: str
    layers: list
    weights: list
    has_arcs: bool

    def graph(self, backend="cpu", **options):
        options |= {name: True for name in ("directed", "signed", "bipartite") if name in self.kind}
        split = 2 * len(self.layers[0]) // 5
        layers = [layer[:split, split:] if "bipartite" in self.kind else layer for layer in self.layers]
        if "multiplex" in self.kind:
            return gpuasm.Graph.from_layers(layers, self.weights, backend=backend, **options)
        return gpuasm.Graph(layers[0], backend, **options)

    def totals(self, labels):
        """Each cluster's within weight, volume and expected weight."""
        members = (np.unique(labels)[:, None] == labels).astype(float)
        within = volume = expected = 0
        for layer, weight in zip(self.layers, self.weights, strict=True):
            for sign in (1, -1):
                if (part := (sign * weight * layer).clip(0) * (1 + self.has_arcs)).any():
                    out, into = members @ part.sum(axis=1), members @ part.sum(axis=0)
                    within += sign * (members @ part @ members.T).diagonal()
                    volume += (out + into) / 2
                    expected += sign * out * into / part.sum()
        return within, volume, expected

    def score(self, labels, objective):
        within, volume, expected = self.totals(labels)
        if isinstance(objective, gpuasm.Modularity):
            return (within - objective.resolution * expected).sum() / volume.sum()
        scale = objective.scale + objective.gamma * volume
        return (within / scale - volume.sum() * expected / scale**2).sum()


def random_case(kind, seed=0, n=120, whole=True, hub=False):
    """Groups of 12 nodes, with loops where they can be. With `hub`, node 0 has an edge to most others."""
    random, has_arcs = np.random.default_rng(seed), "directed" in kind or "bipartite" in kind
    same = np.equal.outer(*[np.arange(n) % max(n // 12, 2)] * 2)
    layers = []
    for _ in range(3 if "multiplex" in kind else 1):
        chance = np.where(same, 0.5, 3 / n)
        chance[0] = 0.9 if hub else chance[0]
        layer = (random.random((n, n)) < chance) * (random.integers(1, 5, (n, n)) if whole else random.random((n, n)))
        if "signed" in kind:
            layer = np.where(random.random((n, n)) < np.where(same, 0.1, 0.7), -layer, layer)
        if "bipartite" in kind:
            layer[2 * n // 5 :] = layer[:, : 2 * n // 5] = 0
        layers.append((layer if has_arcs else np.triu(layer) + np.triu(layer, 1).T).astype(float))
    return Case(kind, layers, [1, 2, 0.5][: len(layers)], has_arcs)
