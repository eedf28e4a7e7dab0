"""Kernels compiled ahead of time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import gpuasm
from gpuasm import precompile
from gpuasm.backends import kernel_store
from gpuasm.backends.cpu import CpuBackend, jit
from gpuasm.backends.interface import Partition

ROOT = Path(__file__).parents[2]
SCORE = "print(gpuasm.quality(1 - numpy.eye(2), [0, 1], gpuasm.Modularity(), backend='cpu'))"  # few and small kernels
HASWELL = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3,+xsave"
DAMAGES = {
    "empty": lambda data: b"",
    "cut early": lambda data: data[:5],
    "cut late": lambda data: data[:-5],
    "zeroed": lambda data: bytes(len(data)),
    "text": lambda data: b"I am no pickle\n",
}


def run_python(code, **variables):
    command = [sys.executable, "-c", f"import gpuasm, numpy, pathlib\n{code}"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    run_python(f"from gpuasm.precompile import *\nprecompile(pathlib.Path({str(folder)!r}), work=lambda: {SCORE})")
    return folder


def test_stored_kernels_load_without_compiling_or_writing(store, tmp_path):
    moved = shutil.copytree(store, tmp_path / "moved")
    done = run_python(SCORE, GPUASM_PRECOMPILED=str(moved), NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert (done.stdout, done.stderr) == ("-0.5\n", "")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


@pytest.fixture
def fresh_kernel(store, monkeypatch):
    """Makes a kernel that the store holds, as a new process would."""
    stored = {path.name.split(".")[-2] for path in store.rglob("*.pickle")}
    requests, make = [], jit.compiled
    with monkeypatch.context() as patch:
        patch.setattr("gpuasm.backends.cpu.team.compiled", lambda *request: requests.append(request) or make(*request))
        exec(SCORE, {"gpuasm": gpuasm, "numpy": precompile.np})
    assert make(*requests[0]).py_func.__qualname__ in stored
    monkeypatch.setenv("GPUASM_PRECOMPILED", str(store))
    return lambda: jit.compiled.__wrapped__(*requests[0])


def test_code_that_does_not_fit_is_left_alone(fresh_kernel, store, tmp_path, monkeypatch):
    assert fresh_kernel().overloads
    [target] = {path.parent.name for path in store.rglob("*.pickle")}
    with monkeypatch.context() as patch:
        patch.setitem(kernel_store.TARGETS, target, {"a feature that this CPU lacks"})
        assert not fresh_kernel().overloads
    with monkeypatch.context() as patch:
        patch.setattr(jit, "_sources_digest", lambda: "edited")
        assert not fresh_kernel().overloads
    with monkeypatch.context() as patch:
        patch.setattr("numba.__version__", "0.1")
        assert not fresh_kernel().overloads


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_store_is_ignored(fresh_kernel, store, tmp_path, monkeypatch, damage):
    for path in shutil.copytree(store, tmp_path / "cut").rglob("*.pickle"):
        path.write_bytes(damage(path.read_bytes()))
    monkeypatch.setenv("GPUASM_PRECOMPILED", str(tmp_path / "cut"))
    with pytest.warns(RuntimeWarning, match="ignoring the precompiled kernel"):
        assert not fresh_kernel().overloads


def twice(number):
    return 2 * number


@pytest.fixture
def is_cached(tmp_path, monkeypatch):
    """Runs a kernel as a new process would, and says whether it came from Numba's cache."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "kernels_in_use", [])

    def is_cached():
        kernel = jit.compiled.__wrapped__(twice, "")
        assert kernel(21) == 42
        return bool(kernel.stats.cache_hits)

    return is_cached


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_cache_is_filled_again(is_cached, tmp_path, suffix, damage):
    assert [is_cached(), is_cached()] == [False, True]
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [is_cached(), is_cached()] == [False, True]


def test_a_full_disk_only_costs_the_cache(is_cached, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    is_cached()
    monkeypatch.setattr(os, "replace", fail)
    for suffix in ("nbc", "nbi"):
        next(tmp_path.rglob(f"*.{suffix}")).write_bytes(b"")
        assert not is_cached()
    next(tmp_path.rglob("*.nbi")).unlink()
    assert not is_cached()


def test_a_target_needs_all_its_features():
    assert kernel_store.runnable_targets(HASWELL + ",-avx512f") == ["x86-64-v3", "generic"]
    for feature in HASWELL.split(","):
        assert kernel_store.runnable_targets(HASWELL.replace(feature, "-" + feature[1:], 1)) == ["generic"]
    assert kernel_store.runnable_targets("") == ["generic"]


def test_only_portable_code_is_stored(tmp_path):
    with pytest.raises(typer.BadParameter, match="not for pentium"):
        precompile.precompile(tmp_path, "pentium")
    with pytest.raises(RuntimeError, match="not portable"):
        kernel_store.save(jit.compiled.__wrapped__(run_python, ""), tmp_path)


def test_the_samples_have_every_pairing_of_types(monkeypatch):
    monkeypatch.setattr(CpuBackend, "few_entries", 0)
    pairings = {
        (graph.storage.rows.weights.itemsize, graph.storage.encoded.level.volumes.itemsize)
        for graph in precompile.sample_graphs()
    }
    assert pairings == {(4, 4), (4, 8), (8, 4), (8, 8)}


def test_the_samples_reach_the_formula_of_every_built_in_objective(monkeypatch):
    programs = set()

    def stay(self, level, partition, options):
        """Nodes that stay put spare the test the compiling of each formula."""
        if partition is None:
            return Partition(options.bounds, None)
        programs.add(options.formula.program)

    monkeypatch.setattr(CpuBackend, "move_nodes", stay)
    graph = next(precompile.sample_graphs())
    monkeypatch.setattr(precompile, "sample_graphs", lambda: [graph])
    monkeypatch.setattr(precompile, "build_from_edge_lists", lambda: None)
    precompile.reach_inlined_kernels()
    reached, programs = programs, set()
    objectives = [
        gpuasm.AdaptiveScaleModularity(0, 1),
        gpuasm.AdaptiveScaleModularity(3, 0),
        gpuasm.Modularity(2),
        gpuasm.FixedScaleModularity(1),
        gpuasm.NormalizedCut(0),
        gpuasm.UnnormalizedCut(),
        gpuasm.CPM(1),
        gpuasm.MapEquation(),
        gpuasm.Surprise(),
        gpuasm.Significance(),
    ]
    graph = gpuasm.Graph(graph, weight=False)
    for objective in objectives:
        gpuasm.cluster(graph, objective, effort="fast")
        gpuasm.cluster(graph, objective, effort="fast", max_size=9)
        gpuasm.label_propagation(graph, objective)
    gpuasm.hierarchy(graph, max_size=2)
    assert programs == reached
    assert len(reached) > len(objectives)
