"""`update` and `edited` give the graph that a fresh read gives, or stop before an untouched edge changes its weight."""

import pickle
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
from input_support import advice_in, both_ends, entries, followed
from test_edited import edges_of

import gpuasm
from gpuasm import Graph, update

OBJECTIVE = gpuasm.CPM(0.1)
COLUMNS = ["source", "target", "weight", "tie"]
OPTIONS = [
    {},
    *({"symmetrize": rule} for rule in ("max", "mean", "sum")),
    {"directed": True},
    {"bipartite": True},
    {"loops": False},
    {"weight": False, "symmetrize": "max"},
    {"layer": "tie", "layer_weights": {"kin": 2}},
    {"layer": "tie", "symmetrize": "max"},
]
MUTUAL = [(0, 1, 2), (1, 0, 2), (1, 2, 3), (2, 1, 3)]


def clustered(graph):
    return gpuasm.cluster(graph, OBJECTIVE, effort="fast")


def settled(call):
    """The outcome of a call that must stop, once its first advice is followed."""
    with pytest.raises(ValueError, match=r"double|halve|self-loops") as refusal:
        call()
    return followed(call, advice_in(refusal.value)[0])


@pytest.mark.parametrize("name", [int, "n{}".format])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_a_chain_of_updates_or_edits_equals_a_fresh_read(seed, options, name):
    rng = random.Random(seed)

    def drawn(count, n_nodes):
        ends = [(name(rng.randrange(n_nodes)), name(rng.randrange(n_nodes))) for _ in range(count)]
        return [(*pair, rng.randint(1, 8) / 4, rng.choice(["kin", "work"])) for pair in ends]

    def table(rows):
        return pd.DataFrame(rng.sample(rows, len(rows)), columns=COLUMNS)

    rows = drawn(40, 7)
    result = clustered(edited := Graph(table(rows), **options))
    has_arcs = options.keys() & {"directed", "bipartite"}
    for night in range(6):
        gone = rng.choice([row for row in rows if row[0] != row[1]])
        pairs = {gone[:2], gone[:2] if has_arcs else gone[1::-1]}
        added = drawn(8, 8 + night)
        rows = [row for row in rows if row[:2] not in pairs] + added
        fresh = edges_of(Graph(table(rows), **options))
        result, edited = update(result, table(rows)), edited.edited(table(added), [gone[:2]])
        assert edges_of(result.graph) == edges_of(edited) == fresh
        if night % 2:
            result, edited = pickle.loads(pickle.dumps((result, edited)))


def test_under_max_each_direction_adds_up_by_itself():
    graph = Graph([(0, 1, 2), (1, 2, 4), (2, 1, 1)], symmetrize="max")
    assert entries(graph.edited([(0, 1, 3), (2, 1, 2)])) == both_ends([(0, 1, 5), (1, 2, 4)])
    assert entries(graph.edited([(1, 0, 3)], remove_nodes=[2]).edited([(0, 1, 2)])) == both_ends([(0, 1, 4)])
    assert entries(graph.edited(remove_nodes=[0]).edited([(2, 1, 4)])) == both_ends([(1, 2, 5)])
    assert entries(Graph(graph.to_scipy(), symmetrize="max").edited([(1, 0, 3)])) == both_ends([(0, 1, 5), (1, 2, 4)])


def test_a_list_that_stops_being_mutual():
    result, expected = clustered(MUTUAL), both_ends([(0, 1, 2), (1, 2, 3), (2, 3, 1)])
    later = settled(partial(update, result, [*MUTUAL, (2, 3, 1)]))
    assert entries(later.graph) == entries(settled(partial(result.graph.edited, [(2, 3, 1)]))) == expected
    assert update(later, [*MUTUAL, (2, 3, 1), (3, 4, 1)]).graph.volume == 14
    assert entries(result.graph.edited([(2, 3), (3, 2)])) == expected
    assert entries(update(result, [*MUTUAL[::2], (2, 3, 1)]).graph) == expected  # each listed once is no conflict


def test_a_list_that_becomes_mutual():
    later = settled(partial(update, clustered(MUTUAL[:3]), MUTUAL))
    assert entries(later.graph) == both_ends(MUTUAL)
    assert entries(update(clustered(MUTUAL[::2]), MUTUAL).graph) == both_ends(MUTUAL[::2])


def test_each_layer_has_decisions_of_its_own():
    rows = [(*edge, "kin") for edge in MUTUAL] + [(*edge, "work") for edge in MUTUAL[:3]]
    result = clustered(Graph(pd.DataFrame(rows, columns=COLUMNS), layer="tie"))
    before = edges_of(result.graph)
    more = [(2, 3, 1, "kin"), (3, 2, 1, "kin"), (2, 3, 1, "work"), (3, 2, 1, "work")]
    later = update(result, pd.DataFrame(rows + more, columns=COLUMNS)).graph
    assert before.items() < edges_of(later).items()
    assert edges_of(result.graph.edited(pd.DataFrame(more, columns=COLUMNS))) == edges_of(later)
    with pytest.raises(ValueError, match="layer 'kin' were all listed in both directions"):
        update(result, pd.DataFrame(rows + more[1:], columns=COLUMNS))


def test_a_diagonal_is_treated_as_before():
    similar = np.full((6, 6), 0.25) + 0.75 * np.eye(6)
    other = similar + np.diag([0, 0, 0, 0, 0, 1])
    assert settled(partial(update, clustered(similar), other)).graph.volume == 7.5
    assert settled(partial(update, clustered(other), similar)).graph.volume == 13.5


def test_options_for_files_apply_only_to_files_of_that_kind(tmp_path):
    (tmp_path / "a.txt").write_text("1:2\n2:3\n")
    result = clustered(gpuasm.read(tmp_path / "a.txt", separator=":", nodes=[9]))
    pd.DataFrame({"source": [1], "target": [2]}).to_parquet(tmp_path / "a.parquet")
    assert update(result, tmp_path / "a.txt").nodes.tolist() == [1, 2, 3, 9]
    assert update(result, tmp_path / "a.parquet").nodes.tolist() == update(result, [(1, 2)]).nodes.tolist() == [1, 2, 9]
