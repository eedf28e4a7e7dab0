"""The manual's examples and links."""

import doctest
import inspect
import re
import shutil

import pytest
from docs_examples import DOCS, run_page

import gpuasm

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]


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


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: (?:gpuasm\.)?(\w+)", (DOCS / "api.rst").read_text("utf-8"), re.MULTILINE)
    assert set(gpuasm.__all__) - set(listed) == {"__version__"}


def public_functions():
    modules = gpuasm, gpuasm.axioms, gpuasm.scanpy
    found = [getattr(module, name) for module in modules for name in module.__all__]
    return [each for each in found if inspect.isfunction(each)]


def documented():
    classes = [each for name in gpuasm.__all__ if inspect.isclass(each := getattr(gpuasm, name))]
    members = [getattr(cls, name) for cls in classes for name in vars(cls) if not name.startswith("_")]
    classes.append(gpuasm.sklearn.GraphClustering)
    return public_functions() + [
        each for each in classes + members if callable(each) and "Example:" in (each.__doc__ or "")
    ]


@pytest.mark.parametrize("call", documented(), ids=lambda call: call.__qualname__)
def test_each_public_function_has_an_example_that_runs(call, tmp_path, monkeypatch):
    shutil.copytree(DOCS.parent / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    example = doctest.DocTestParser().get_doctest(call.__doc__, {"gpuasm": gpuasm}, call.__qualname__, None, 0)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
