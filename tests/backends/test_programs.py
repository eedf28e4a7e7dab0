"""Small graphs share one kernel that calls the formula. It must decide as the kernels of large graphs do."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from kind_graphs import random_case
from sample_graphs import planted

import gpuasm
from gpuasm.backends.cpu import CpuBackend, jit, programs
from gpuasm.backends.cpu.team import Team


@gpuasm.objective
def own(within, volume, size, total):
    return within / total - np.log1p(size) * (volume / total) ** 2


@pytest.mark.parametrize(
    ("make", "objective"),
    [
        (lambda: gpuasm.Graph(planted(600, weights="whole", loops=True), "cpu"), gpuasm.AdaptiveScaleModularity()),
        (lambda: gpuasm.Graph(planted(600), "cpu"), own),
        (random_case("directed signed multiplex", n=300, whole=False).graph, gpuasm.Modularity()),
    ],
)
def test_a_called_formula_gives_the_labels_of_an_inlined_one(make, objective, monkeypatch):
    calls = []
    monkeypatch.setattr(programs, "called", lambda program, real=programs.called: calls.append(1) or real(program))
    with monkeypatch.context() as patch:  # whatever other tests have compiled
        patch.setattr(CpuBackend, "_has_inlined", staticmethod(lambda variant: False))
        shared, n_calls = gpuasm.cluster(make(), objective), len(calls)
    monkeypatch.setattr(CpuBackend, "few_entries", 0)
    np.testing.assert_array_equal(gpuasm.cluster(make(), objective).labels, shared.labels)
    assert len(calls) == n_calls > 0


def test_further_objectives_and_weights_compile_only_their_formulas():
    def compiled():
        return {(kernel.__name__, id(kernel)) for kernel in jit.kernels_in_use if kernel.overloads}

    gpuasm.cluster(
        planted(300, weights="whole"), gpuasm.objective(lambda within, volume, size: within - volume**2 / 900)
    )
    before = compiled()
    gpuasm.cluster(
        planted(300, weights="float32"), gpuasm.objective(lambda within, volume, size: within - size**3 / 700)
    )
    assert "move_nodes" not in {name for name, _ in compiled() - before} and compiled() > before


def test_one_move_kernel_serves_every_kind_of_graph(monkeypatch):
    seen, run = set(), Team.run

    def record(team, function, variant, *arguments):
        if function.__name__ == "move_nodes":
            seen.add((variant, *map(numba.typeof, arguments)))
        run(team, function, variant, *arguments)

    monkeypatch.setattr(Team, "run", record)
    monkeypatch.setattr(CpuBackend, "_has_inlined", staticmethod(lambda variant: False))
    gpuasm.cluster(planted(300), gpuasm.MapEquation(), max_size=40)
    gpuasm.cluster(planted(300, weights="whole"))
    gpuasm.cluster(random_case("directed signed multiplex", n=300, whole=False).graph(), gpuasm.Modularity())
    assert len(seen) == 1


def test_switching_the_compiler_off_is_a_clear_error():
    program = "import gpuasm; gpuasm.cluster([(0, 1)], backend='cpu')"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stderr.strip().endswith("unset NUMBA_DISABLE_JIT")
