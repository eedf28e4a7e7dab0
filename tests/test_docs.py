"""The first examples that a user meets."""

import pytest
from docs_examples import DOCS, run_page


@pytest.mark.parametrize("page", ["../README.md", "clustering.md"])
def test_the_example_finds_the_six_towns(page, monkeypatch):
    monkeypatch.chdir(DOCS.parent)
    towns = [{node.split("-")[0] for node in cluster} for cluster in run_page(page)["result"].communities()]
    assert towns == [{"Ashby"}, {"Brook"}, {"Cliff"}, {"Dale"}, {"Elm"}, {"Ford"}]


def test_each_kind_of_graph_gives_what_its_page_says():
    found = run_page("kinds.md")
    assert found["web"].communities() == found["people"].communities() == [set("abc"), set("def")]
    assert found["modules"].labels.tolist() == [0] * 10 + [1] * 10 + [2] * 10
    assert found["tastes"].labels.tolist() == [0, 0, 1, 1, 0, 0, 1, 1]
    assert (found["same"].to_scipy() != found["people"].graph.to_scipy()).nnz == 0
    assert found["districts"].table().node_weight.max() == 90
