"""The manual's examples run, and print what it says they print."""

import re
import runpy
from textwrap import indent

import pytest
from docs_examples import DOCS

import gpuasm


def run_examples(page, monkeypatch):
    """`check` is cut down to a few trials, except where the page shows its output."""
    pytest.importorskip("matplotlib").use("agg")
    text, names = (DOCS / page).read_text("utf-8"), {"__name__": "example"}
    first, *others = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(first, names)
    check = gpuasm.axioms.check
    monkeypatch.setattr(gpuasm.axioms, "check", lambda subject: check(subject, trials=1))
    shown = names.get("result")
    for example in others:
        exec(example, names)
    return text, names, shown


def test_the_axioms_page(monkeypatch, capsys):
    text, _, _ = run_examples("axioms.md", monkeypatch)
    output = capsys.readouterr().out
    assert output and indent(output, "    ") in text


def test_the_objectives_page(monkeypatch):
    _, names, first = run_examples("objectives.md", monkeypatch)
    assert names["cliques"].winner.tolist() == [["one", "two"]]
    assert first.communities() == names["result"].communities() == [set("abc"), set("def")]
    arcs = gpuasm.Graph(names["graph"], directed=True)
    own, built_in = (gpuasm.quality(arcs, first, each) for each in (names["my_modularity"], gpuasm.Modularity()))
    assert own == pytest.approx(built_in)


def test_the_example_file_serves_the_command_line():
    damped = runpy.run_path(str(DOCS.parent / "examples" / "own_objective.py"))["damped"]
    assert gpuasm.axioms.check(damped, trials=1)["locality"].holds
