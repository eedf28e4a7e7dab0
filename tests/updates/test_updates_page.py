"""The examples of docs/updates.md and of the docstrings."""

import doctest

import pytest
from docs_examples import DOCS, run_page

import gpuasm


@pytest.fixture(autouse=True)
def at_the_root(monkeypatch):
    monkeypatch.chdir(DOCS.parent)


def test_the_stand_in_for_graspologic():
    cliques = [(str(a), str(b), 1.0) for a in range(12) for b in range(a) if a // 6 == b // 6]
    far_larger = [(f"x{a}", f"x{b}", 1.0) for a in range(50) for b in range(a)]
    rows = run_page("updates.md")["hierarchical_leiden"]([*cliques, ("0", "6", 1.0), *far_larger], 12)
    found = [(row.level, row.cluster, row.parent_cluster, row.is_final_cluster) for row in rows if row.node == "7"]
    assert found == [(0, 1, None, False), (1, 3, 1, True)]


@pytest.mark.parametrize(
    "call", [gpuasm.update, gpuasm.Update.changes, gpuasm.Graph.edited, gpuasm.hierarchy, gpuasm.Hierarchy.at]
)
def test_docstrings(call):
    [example] = doctest.DocTestFinder().find(call, globs={"gpuasm": gpuasm})
    assert doctest.DocTestRunner().run(example) == (0, len(example.examples))
