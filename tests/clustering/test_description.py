"""Central nodes and telling attributes, against NetworkX and pandas."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from kind_graphs import KINDS, random_case
from sample_graphs import planted

import gpuasm

STARS = [("hub", "a"), ("hub", "b"), ("hub", "c"), ("x", "y"), ("y", "z")]
PEOPLE = pd.DataFrame(
    {"town": ["Ely", "Ely", "Ely", "Rye", "Rye", "Rye", None], "age": [10, 20, 30, 40, 50, np.nan, 70]},
    ["hub", "a", "b", "c", "x", "y", "z"],
)


@pytest.fixture(scope="module")
def stars():
    return gpuasm.cluster(STARS, gpuasm.ConnectedComponents())


def test_the_table(stars):
    assert stars.describe(PEOPLE, top=2).to_dict("index") == {
        0: {"size": 4, "central": ["hub", "a"], "town": "Ely (75% vs 0%)", "age": "25 vs 60"},
        1: {"size": 3, "central": ["y", "x"], "town": "Rye (100% vs 25%)", "age": "60 vs 25"},
    }
    assert "<td>hub, a, b</td>" in stars._repr_html_()


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.to_dict(),
        lambda table: table.to_dict("index"),
        lambda table: table.convert_dtypes().astype({"town": "category"}),
        lambda table: table.reset_index(names="id"),
        lambda table: table.reset_index(names="person")[["age", "town", "person"]].sample(frac=1, random_state=0),
        lambda table: pl.from_pandas(table.reset_index(names="who")),
        lambda table: pa.Table.from_pandas(table.reset_index(names="node")),
        lambda table: table.sort_index().reset_index(drop=True),
        lambda table: pd.concat([table, pd.DataFrame({"town": ["Hay"], "age": [99]}, ["stranger"])]),
    ],
)
def test_rows_find_their_nodes(stars, form):
    pd.testing.assert_frame_equal(stars.describe(form(PEOPLE)), stars.describe(PEOPLE), check_like=True)


def test_numbered_nodes_are_found_by_their_column_of_ids():
    result = gpuasm.cluster([(0, 1), (1, 2), (3, 4)], gpuasm.ConnectedComponents())
    table = pd.DataFrame({"rank": [0, 1, 2, 3, 4], "id": [4, 3, 2, 1, 0], "kind": list("bbaaa")})
    assert result.describe(table).loc[0, ["rank", "kind"]].tolist() == ["3 vs 0.5", "a (100% vs 0%)"]
    in_order = pd.DataFrame({"count": [1, 1, 1, 4, 4]})
    assert result.describe(in_order)["count"].tolist() == ["1 vs 4", "4 vs 1"]


@pytest.mark.parametrize("numbers", [[4, 2, 3, 0, 1], [2, 3, 4, 5, 6]])
def test_small_distinct_numbers_are_not_silently_taken_for_ids(numbers):
    result = gpuasm.cluster([(0, 1), (1, 2), (3, 4)], gpuasm.ConnectedComponents())
    table = pd.DataFrame({"rank": numbers, "kind": list("aaabb")})
    with pytest.raises(ValueError, match="cannot tell whether 'rank'"):
        result.describe(table)
    assert result.describe(table.assign(node=result.nodes)).kind[0] == "a (100% vs 0%)"


@pytest.mark.parametrize(("name", "first"), [("user_id", 0), ("user", 1000)])
def test_numbers_that_are_clearly_ids_are_taken_for_them(name, first):
    result = gpuasm.cluster(pd.DataFrame([(0, 1), (1, 2), (3, 4)]) + first, gpuasm.ConnectedComponents())
    table = pd.DataFrame({name: result.nodes[::-1], "kind": list("bbaaa")})
    assert result.describe(table).kind[0] == "a (100% vs 0%)"


def test_a_column_of_varied_numbers_is_no_column_of_ids():
    result = gpuasm.cluster([(node, node + 1) for node in range(499)], gpuasm.ConnectedComponents())
    assert result.describe({"income": np.arange(500) % 400}).income[0] == "169.5"


def test_a_shuffled_index_beside_a_bare_matrix_is_refused_with_advice_that_works():
    result = gpuasm.cluster(np.kron(np.eye(2), np.ones((2, 2))), gpuasm.ConnectedComponents())
    table = pd.DataFrame({"x": [1, 1, 5, 5]}, [3, 2, 1, 0])
    with pytest.raises(ValueError, match=r"to_dict.*to_numpy"):
        result.describe(table)
    assert (result.describe(table.to_dict()).x[0], result.describe(table.to_numpy())[0][0]) == ("5 vs 1", "1 vs 5")


def test_one_column_and_awkward_ones(stars):
    assert stars.describe(PEOPLE.age).age[0] == stars.describe(PEOPLE.age.to_dict()).value[0] == "25 vs 60"
    table = stars.describe(PEOPLE.assign(size=1, old=PEOPLE.age > 35, empty=np.nan, blank=None))
    assert table.loc[1, ["size", "size_attribute", "old"]].tolist() == [3, "1 vs 1", "True (67% vs 25%)"]
    assert table[["empty", "blank"]].isna().all(axis=None)


def test_the_telling_value_need_not_be_the_commonest(stars):
    kinds = pd.Series(["usual", "usual", "usual", "rare", "usual", "usual", "usual"], PEOPLE.index, name="kind")
    assert stars.describe(kinds).kind[0] == "rare (25% vs 0%)"


def test_missing_rows_are_named_and_strange_ones_refused(stars):
    with pytest.warns(UserWarning, match="3 nodes: 'x', 'y', 'z'"):
        table = stars.describe(PEOPLE[:4])
    assert table.age[0] == "25" and pd.isna(table.age[1])
    with pytest.raises(ValueError, match="none of the graph's nodes"):
        stars.describe(PEOPLE.set_axis(list("ABCDEFG")))
    with pytest.raises(ValueError, match="none of the graph's nodes"):
        stars.describe({"id": list("ABCDEFG"), "age": range(7)})
    with pytest.raises(TypeError, match="'tags' must hold one value"):
        stars.describe(PEOPLE.assign(tags=[["x"]] * 7))
    with pytest.raises(TypeError, match="must be a table"):
        stars.describe("age")
    with pytest.raises(ValueError, match="top must be"):
        stars.describe(top=-1)


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_networkx_and_pandas(seed):
    random, matrix = np.random.default_rng(seed), planted(300, weights="whole", loops=True)
    result, graph = gpuasm.cluster(matrix, seed=seed), nx.from_scipy_sparse_array(matrix)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    given = pd.DataFrame({"x": random.normal(size=300), "kind": random.choice(list("abc"), 300)})
    for number, row in result.describe(given, top=4).iterrows():
        inside = result.labels == number
        degrees = graph.subgraph(np.flatnonzero(inside)).degree(weight="weight")
        assert row.central == sorted(np.flatnonzero(inside), key=lambda node: -degrees[node])[:4]
        assert row.x == f"{given.x[inside].mean():.4g} vs {given.x[~inside].mean():.4g}"
        shares = pd.crosstab(given.kind, inside, normalize="columns")
        kind = (shares[True] - shares[False]).idxmax()
        assert row.kind == f"{kind} ({shares[True][kind]:.0%} vs {shares[False][kind]:.0%})"


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_graph(kind):
    result = gpuasm.cluster(random_case(kind).graph(), gpuasm.Modularity())
    table = result.describe(result.to_frame()[::-1].reset_index(drop=True).rename(columns={"cluster": "own"}), top=1000)
    assert list(map(set, table.central)) == result.communities()
    assert [float(cell.split()[0]) for cell in table.own] == result.clusters.tolist()


def test_an_update_keeps_its_labels():
    earlier = dict.fromkeys(["hub", "a", "b", "c"], "west") | dict.fromkeys("xyz", "east")
    later = gpuasm.update(earlier, gpuasm.Graph(STARS), gpuasm.Modularity())
    assert later.describe(top=1).central.to_dict() == {"east": ["y"], "west": ["hub"]}
