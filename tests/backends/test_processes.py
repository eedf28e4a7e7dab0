"""One answer with any threads, in any process, and after an interruption."""

import hashlib
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sample_graphs import planted

import gpuasm
from gpuasm.backends import cpu
from gpuasm.backends.cpu import team
from gpuasm.backends.interface import MoveOptions

ROOT = Path(__file__).parents[2]
PRINT_DIGEST = """
import hashlib, gpuasm, sample_graphs
matrix = sample_graphs.planted(30_000, degree=12, mixing=0.5, weights="float32")
print(hashlib.sha256(gpuasm.cluster(matrix, backend="cpu").labels).hexdigest())
"""


def run_python(code, cwd=ROOT, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), **variables}
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def graph():
    return gpuasm.Graph(planted(30_000, degree=12, mixing=0.5, weights="float32"), backend="cpu")


@pytest.fixture(scope="module")
def expected(graph):
    return gpuasm.cluster(graph, threads=1)


@pytest.mark.parametrize("threads", [2, 3, 7])
@pytest.mark.parametrize("caller_works", [True, False])
def test_any_number_of_threads(graph, expected, threads, caller_works, monkeypatch):
    monkeypatch.setattr(cpu, "available_cores", lambda: 64)
    monkeypatch.setattr(team, "WORK_PER_THREAD", 1000)
    monkeypatch.setattr(team, "UNINTERRUPTED_WORK", 10**9 * caller_works)
    result = gpuasm.cluster(graph, threads=threads)
    np.testing.assert_array_equal(result.labels, expected.labels)
    assert result.quality == expected.quality


def test_callers_on_several_threads(graph, expected):
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(gpuasm.cluster, [graph] * 4):
            np.testing.assert_array_equal(result.labels, expected.labels)


def test_a_fresh_process(expected):
    assert run_python(PRINT_DIGEST, PYTHONHASHSEED="7").stdout.strip() == hashlib.sha256(expected.labels).hexdigest()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_after_a_fork(graph, expected, monkeypatch):
    monkeypatch.setattr(team, "UNINTERRUPTED_WORK", 0)  # the child must then rely on its own pool
    gpuasm.cluster(graph)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(gpuasm.cluster(graph).labels), daemon=True)
    child.start()
    assert receiver.poll(120)
    np.testing.assert_array_equal(receiver.recv(), expected.labels)
    child.join()


def test_ctrl_c_stops_a_kernel_and_the_next_call_works(graph, expected, monkeypatch, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    monkeypatch.setattr(team, "UNINTERRUPTED_WORK", 0)
    endless = gpuasm.backends.interface.Schedule(20_000, full_iterations=20_000)
    level, unit, total, *_ = graph.storage.encoded
    formula = gpuasm.objectives.tracing.formula.trace(expected.objective, total, unit)
    threading.Timer(0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        graph.backend.move_nodes(level, graph.backend.singletons(level, formula), MoveOptions(formula, endless, 0))
    team._pool().shutdown()  # returns only if the workers have stopped
    team._pool.cache_clear()
    np.testing.assert_array_equal(gpuasm.cluster(graph).labels, expected.labels)


def test_an_install_with_nowhere_to_write(tmp_path):
    # Files in place of the cache folders stop root too, as permissions would not.
    shutil.copytree(ROOT / "gpuasm", tmp_path / "gpuasm", ignore=shutil.ignore_patterns("__pycache__"))
    blocked = tmp_path / "gpuasm/backends/cpu/__pycache__"
    blocked.touch()
    code = "import gpuasm, numpy; print(gpuasm.quality(1 - numpy.eye(2), [0, 1], gpuasm.Modularity()), gpuasm.__file__)"
    done = run_python(code, tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR="")
    assert done.stdout.startswith(f"-0.5 {tmp_path}"), done.stderr
    assert done.stderr.count("compiling") == 1


def test_importing_is_light_and_a_small_graph_never_loads_cupy():
    code = """
import sys, gpuasm, numpy
print([name for name in ("numba", "cupy", "scipy", "pandas", "pyarrow") if name in sys.modules])
gpuasm.cluster(1 - numpy.eye(3))
print("cupy" in sys.modules)
"""
    assert run_python(code).stdout.split() == ["[]", "False"]
