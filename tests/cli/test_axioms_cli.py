"""`gpuasm axioms`."""

import json

import pytest
from typer.testing import CliRunner

from gpuasm import Modularity, axioms
from gpuasm.cli import app
from gpuasm.cli.axioms import SURVEYED


def run(*arguments):
    return CliRunner().invoke(app, ["axioms", *arguments], catch_exceptions=False).stdout


def test_one_objective_gets_its_counterexamples_and_a_row_of_the_table():
    output = run("--objective", "modularity", "--trials", "1000")
    assert str(axioms.check(Modularity(), trials=1000)["locality"].counterexample).splitlines()[-1] in output
    assert "Modularity(resolution=1) yes yes yes yes yes no no yes*" in " ".join(output.split())


def test_without_an_objective_the_built_in_ones_are_surveyed():
    assert [report["objective"] for report in json.loads(run("--json", "--trials", "1"))] == list(map(repr, SURVEYED))


def test_an_objective_from_a_file(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("import gpuasm, math\n@gpuasm.objective\ndef loss(w, v, n):\n    return -math.sqrt(w)\n")
    built_in, own = json.loads(run(f"{path}:loss", "--objective", "adaptive", "--trials", "64", "--json"))
    assert built_in["objective"].startswith("AdaptiveScaleModularity")
    assert (own["objective"], own["monotonicity"]["holds"], own["locality"]["holds"]) == ("loss", False, True)
    with pytest.raises(ValueError, match="does not define 'gain'"):
        run(f"{path}:gain")
    with pytest.raises(ValueError, match="--objective"):
        run("modularity")
