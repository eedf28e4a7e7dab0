"""The examples of docs/updates.md and of the docstrings."""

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


def test_a_file_is_read_again_with_the_options_of_the_first(tmp_path):
    (tmp_path / "a.txt").write_text("1~2\n2~3\n")
    (tmp_path / "b.txt").write_text("1~2\n2~3\n3~4\n")
    result = gpuasm.cluster(gpuasm.read(tmp_path / "a.txt", separator="~"))
    assert gpuasm.update(result, tmp_path / "b.txt").nodes.tolist() == [1, 2, 3, 4]
