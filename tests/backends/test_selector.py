"""Which backend runs, and what is said when the GPU cannot."""

import os
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from sample_graphs import planted
from typer.testing import CliRunner

import gpuasm
from gpuasm import backends
from gpuasm.backends.cuda import CudaBackend
from gpuasm.cli import app

LARGE = backends.COLD_CROSSOVER


@pytest.fixture
def gpu_without_cupy(monkeypatch):
    class Driver:
        def cuDriverGetVersion(self, version):
            version._obj.value = 12040

    monkeypatch.setattr(backends, "_driver", Driver)
    monkeypatch.setattr(backends, "_driver_problem", lambda: None)
    monkeypatch.setattr(backends, "_cupy_problem", backends._cupy_problem.__wrapped__)
    monkeypatch.setitem(sys.modules, "cupy", None)
    backends._warn_once.cache_clear()


def test_auto_counts_the_start_of_cuda(host_shim, monkeypatch):
    assert [backends.select("auto", n).name for n in (10, backends.WARM_CROSSOVER)] == ["cpu", "cuda"]
    monkeypatch.setattr(backends, "sys", SimpleNamespace(modules={}))  # as if CuPy were not yet imported
    assert [backends.select("auto", n).name for n in (backends.WARM_CROSSOVER, LARGE)] == ["cpu", "cuda"]


def test_auto_uses_the_cpu_in_a_child_forked_after_cuda(host_shim, monkeypatch):
    monkeypatch.setattr(backends, "_cuda_pid", os.getpid() + 1)
    assert backends.select("auto", LARGE).name == "cpu"


def test_auto_uses_the_cpu_when_the_card_is_already_full(host_shim, monkeypatch):
    def run_out(self):
        raise MemoryError

    monkeypatch.setattr(CudaBackend, "__init__", run_out)
    assert backends.select("auto", LARGE).name == "cpu"


def test_no_driver_is_no_warning_for_auto_and_an_error_by_name(monkeypatch):
    monkeypatch.setattr(backends, "_driver_problem", lambda: "no NVIDIA driver was found")
    with warnings.catch_warnings(action="error"):
        assert backends.select("auto", LARGE).name == "cpu"
    with pytest.raises(backends.BackendError, match="no NVIDIA driver"):
        gpuasm.cluster(planted(30), backend="cuda")
    assert "GPU: not usable: no NVIDIA driver" in CliRunner().invoke(app, ["info"]).output


def test_missing_cupy_warns_once_with_the_install_command(gpu_without_cupy):
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [backends.select("auto", n).name for n in (10, LARGE, LARGE)] == ["cpu"] * 3
    assert len(caught) == 1
    assert "pip install 'cupy-cuda12x[ctk]'" in str(caught[0].message)
    with pytest.raises(backends.BackendError, match="pip install"):
        backends.select("cuda", 10)


@pytest.mark.parametrize("failing", ["first_level", "contract"])
def test_a_graph_too_large_for_the_gpu(host_shim, monkeypatch, failing):
    def run_out(*arguments, **options):
        raise MemoryError

    monkeypatch.setattr(CudaBackend, failing, run_out)
    monkeypatch.setattr(backends, "WARM_CROSSOVER", 0)
    monkeypatch.setattr(backends, "COLD_CROSSOVER", 0)
    matrix = planted(100)
    result = gpuasm.cluster(matrix)
    assert result.backend == "cpu"
    np.testing.assert_array_equal(result.labels, gpuasm.cluster(matrix, backend="cpu").labels)
    with pytest.raises(MemoryError, match=r"needs up to .* GB, or at least .* GB if streamed, and .* GB are free"):
        gpuasm.cluster(matrix, backend="cuda")
