"""The command for a card, and the counts of launches, rehearsed on the stand-in."""

import json
import sys

import pytest
from docs_examples import DOCS, run_page

from benchmarks import card, counts
from gpuasm import backends


def test_a_step_that_fails_or_overruns_costs_no_other_its_turn(host_shim, monkeypatch, tmp_path):
    def endless(session):
        session.deadline = 0
        session.run(sys.executable, "-c", "import time; time.sleep(600)")

    def failing(session):
        assert "| labels | passed |" in (tmp_path / "summary.md").read_text()
        session.run(sys.executable, "-c", "raise SystemExit('a fault')")

    monkeypatch.setattr(card.Session, "tests", failing)
    monkeypatch.setattr(card.Session, "headline", endless)
    monkeypatch.setattr(card, "SANITIZED", [*card.SANITIZED, "--collect-only"])
    steps = ["labels", "tests", "headline", "memcheck"]
    options = ["--out", str(tmp_path), "--reference", str(tmp_path / "absent"), "--minutes", "60", "--steps", *steps]
    assert card.main(["--stand-in", *options]) == 1
    rows = [line.strip("| ").split(" | ") for line in (tmp_path / "summary.md").read_text().splitlines()[4:]]
    assert [row[1] for row in rows] == ["passed", "FAILED", "stopped", "passed"]
    assert rows[0][3].startswith("the CPU's labels for all 200 nodes") and rows[1][3] == "a fault"
    assert "launches of move_nodes" in (tmp_path / "labels.log").read_text()


def test_it_never_passes_the_stand_in_off_as_a_card(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(backends, "_driver_problem", lambda: "no NVIDIA driver was found")
    with pytest.raises(SystemExit):
        card.main(["--out", str(tmp_path)])
    assert "pass --stand-in" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_the_headline_is_the_geometric_mean_over_the_finished_graphs(tmp_path):
    def row(theirs):
        times = {"fast": 1, "balanced": 2, "default": 4, "cugraph-leiden": theirs}
        return {"runs": {run: {"seconds": seconds} for run, seconds in times.items()}}

    (tmp_path / "headline.json").write_text(json.dumps({"graphs": {"a": row(10), "b": row(40)}}))
    assert card.beside_cugraph(tmp_path / "headline.json").endswith(
        "`fast` 20.0×, `balanced` 10.0×, the default call 5.0×"
    )


def test_copying_a_graph_back_is_counted_to_the_byte(host_shim):
    with counts.plugged_in():  # its own import of the stand-in, with its own counts
        (row,) = counts.public_calls(1000, ["to_scipy"])
    n_nodes, n_entries = 100, 2000
    assert row[1:] == ["0", "0", "3", "0", f"{8 * (n_nodes + 1) + (4 + 8) * n_entries:,}"]


def test_the_manuals_example_counts(host_shim, monkeypatch):
    monkeypatch.chdir(DOCS.parent)
    found = run_page("gpu.md")["counts"]
    assert found["launches"] == sum(count for name, count in found.items() if name.startswith("launches of")) > 0
    assert found["bytes up"] > 0
