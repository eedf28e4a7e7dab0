"""The map equation where the walk is not that on the matrix: with direction, sides or an edge list's loops."""

import pickle

import numpy as np
import pandas as pd
import pytest
from kind_graphs import random_case
from promises import faults
from sample_graphs import same_clusters, shared_file
from typer.testing import CliRunner

import gpuasm
from gpuasm.axioms.small_graphs import all_partitions
from gpuasm.cli import app

MAP = gpuasm.MapEquation()
WALKS = ("directed", "bipartite", "loops")
each_walk = pytest.mark.parametrize("walk", WALKS)


def sample(walk, seed=0, n=60):
    """The graph, and a dense matrix that has each link once. A directed one has a dead end and a node never entered."""
    case = random_case("plain" if walk == "loops" else walk, seed, n, whole=seed % 2 == 0)
    links = case.layers[0]
    if walk == "directed":
        links[1] = links[:, 2] = 0
    if walk != "loops":
        return case.graph(), links
    links = np.triu(links) / 2
    return gpuasm.Graph.from_edges(*links.nonzero(), links[links > 0], n_nodes=n), links


def bits(walk, links, labels):
    """From the definition, with PageRank by a dense solver."""
    flows = links + np.triu(links, 1).T if walk == "loops" else links
    if walk == "directed":
        out = links.sum(axis=1)
        steps = links / np.where(out > 0, out, 1)[:, None]
        flows = np.linalg.solve(np.eye(len(links)) - 0.85 * steps.T, out)[:, None] * steps
    flows = flows / flows.sum()
    visits, members = flows.sum(axis=int(walk == "bipartite")), np.unique(labels)[:, None] == labels
    between = members @ (flows + flows.T if walk == "bipartite" else flows) @ members.T
    np.fill_diagonal(between, 0)

    def code(rates):
        rates = rates[rates > 0]
        return -(rates * np.log2(rates / rates.sum())).sum()

    modules = (np.append(visits[inside], exits) for inside, exits in zip(members, between.sum(axis=1), strict=True))
    return code(between.sum(axis=0)) + sum(map(code, modules))


def labellings(n):
    return [np.arange(n) % 5, np.arange(n) // 7, np.arange(n), np.zeros(n, int)]


@each_walk
@pytest.mark.parametrize("seed", [0, 1])
def test_the_code_length_is_infomaps_and_the_definitions(walk, seed):
    infomap = pytest.importorskip("infomap")
    graph, links = sample(walk, seed)
    for labels in labellings(60):
        peer = infomap.Infomap("--two-level --silent --no-infomap" + " --directed" * (walk == "directed"))
        if walk == "bipartite":
            peer.bipartite_start_id = int(graph.sides.argmax())
        peer.add_links(np.transpose([*links.nonzero(), links[links > 0]]))
        theirs = peer.run(initial_partition=dict(enumerate(labels.tolist()))).codelength
        assert [-gpuasm.quality(graph, labels, MAP), bits(walk, links, labels)] == pytest.approx([theirs] * 2, 1e-10)


@each_walk
def test_optimum_and_best_match_brute_force(walk):
    for seed in range(2):
        graph, links = sample(walk, seed, 6)
        least = min(bits(walk, links, labels) for labels in all_partitions(6))
        assert -gpuasm.axioms.optimum(graph, MAP).quality == pytest.approx(least)
        best = gpuasm.axioms.optimum(graph, MAP, connected=True).quality
        assert gpuasm.cluster(graph, MAP, effort="best").quality == pytest.approx(best)


def test_direction_decides():
    """Without direction the four cycles are lost among the heavy arcs, which a walk hardly ever takes."""
    cycles = [(4 * k + i, 4 * k + (i + 1) % 4, 1) for k in range(4) for i in range(4)]
    edges = cycles + [(16, node, 4) for node in range(16)] + [(17, node, 4) for node in range(16)]
    assert same_clusters(gpuasm.cluster(gpuasm.Graph(edges, directed=True), MAP).labels[:16], np.arange(16) // 4)
    assert gpuasm.cluster(edges, MAP).n_clusters == 1


@each_walk
def test_the_other_calls_follow_the_same_walk(walk):
    graph, links = sample(walk)
    result = gpuasm.cluster(graph, MAP)
    swept = gpuasm.sweep(graph, [gpuasm.Modularity(), MAP], seeds=2)
    found = [result, swept[1], gpuasm.consensus(graph, MAP, seeds=2), gpuasm.label_propagation(graph, MAP)]
    found += [result.subcluster(0, n_clusters=2), gpuasm.hierarchy(graph, MAP).top]
    found.append(gpuasm.cluster(pickle.loads(pickle.dumps(graph)), MAP))
    held = {"initial": np.arange(60) % 5, "fixed": np.arange(60) < 5}
    for options in ({"n_clusters": 3}, {"n_clusters": 20}, {"min_size": 14}, {"max_size": 6}, held):
        found.append(gpuasm.cluster(graph, MAP, **options))
        assert not faults(graph.to_scipy(), found[-1].labels, **options)
    assert [-each.quality for each in found] == pytest.approx([bits(walk, links, each.labels) for each in found])
    assert swept[0].quality == pytest.approx(gpuasm.quality(graph, swept[0], gpuasm.Modularity()))
    table = result.table()
    assert table["quality"].sum() == pytest.approx(result.quality) and result.stability > 0.5
    assert table["volume"].sum() == pytest.approx(graph.volume) and len(result.levels) > 1
    assert result.modularity == pytest.approx(gpuasm.quality(graph, result, gpuasm.Modularity()))

    split = 0 if graph.sides is None else int(graph.sides.argmax())
    later = gpuasm.update(result, graph.edited(add=[(3, 50 - split, 9.0)]))
    links[3, 50] += 9
    assert -later.quality == pytest.approx(bits(walk, links, later.labels))
    assert later.quality >= gpuasm.quality(later.graph, result.labels, MAP)


def test_a_loop_counts_once_however_it_came(tmp_path):
    networkx = pytest.importorskip("networkx")
    graph, links = sample("loops")
    edges = pd.DataFrame(dict(zip(("source", "target", "weight"), (*links.nonzero(), links[links > 0]), strict=True)))
    edges.to_csv(tmp_path / "edges.csv", index=False)
    is_loop, labels, matrix = edges.source == edges.target, np.arange(60) % 5, links + np.triu(links, 1).T
    forms = [
        matrix,
        edges,
        tmp_path / "edges.csv",
        networkx.from_numpy_array(matrix),
        gpuasm.Graph(graph, signed=False),
    ]
    forms += [gpuasm.Graph(edges, node_weights=np.arange(1, 61)), gpuasm.Graph(edges[~is_loop]).edited(edges[is_loop])]
    forms.append(gpuasm.Graph(gpuasm.Graph(edges, directed=True), directed=False))
    for form in forms:
        assert -gpuasm.quality(form, labels, MAP) == pytest.approx(bits("loops", links, labels))
    heavy = [(0, 1, 1), (1, 2, 1), (0, 2, 1), *((node, node, 3) for node in range(3))]  # twice that would part them
    assert gpuasm.cluster(heavy, MAP).n_clusters == gpuasm.cluster(heavy, MAP).subcluster(0).n_clusters == 1


@pytest.mark.parametrize("kind", ["directed", "bipartite"])
def test_graphs_without_edges(kind):
    result = gpuasm.cluster(gpuasm.Graph(np.zeros((3, 3)), **{kind: True}), MAP)
    assert result.quality == 0 and result.sizes.max() == 1


def test_the_command(tmp_path):
    graph, links = sample("directed")
    np.savetxt(path := tmp_path / "arcs.txt", np.transpose([*links.nonzero(), links[links > 0]]), "%d")
    command = f"cluster {path} --directed --objective map-equation -o {tmp_path / 'labels.csv'}"
    assert CliRunner().invoke(app, command.split()).exit_code == 0
    assert pd.read_csv(tmp_path / "labels.csv").cluster.tolist() == gpuasm.cluster(graph, MAP).labels.tolist()


def test_small_modules_around_a_large_one_are_found():
    """Infomap 2.16 finds these code lengths. One module takes 0.3% to 1.4% more."""
    trips = pd.read_csv(shared_file("kinds/taxi_flows.csv.gz"))
    airports = gpuasm.read(shared_file("formats/USAir97.net"))
    between_zones = gpuasm.Graph(trips, directed=True, loops=False)
    for graph, theirs in ((trips, 6.0405), (airports, 6.6050), (between_zones, 6.4021)):
        assert -gpuasm.cluster(graph, MAP).quality < 1.002 * theirs
