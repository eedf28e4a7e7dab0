"""The manual's examples and links."""

import re

import pytest
from docs_examples import DOCS, run_page

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(DOCS.parent)))
def test_links_lead_somewhere(page):
    for file, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(\S+?)\)", page.read_text("utf-8"))
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
