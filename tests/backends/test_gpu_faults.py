"""A GPU that refuses kernels, shares its memory with another library's pool, or gives wrong answers."""

import gc
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from sample_graphs import planted
from shim.card import CompileException, CUDADriverError

import gpuasm
from gpuasm import backends
from gpuasm.backends import memory
from gpuasm.backends.cuda import CudaBackend
from gpuasm.backends.cuda.device import Device
from gpuasm.cli import main, self_check

GB = 10**9


def refused_launch():
    return CUDADriverError("too many blocks in cooperative launch")


def compile_error():
    return CompileException("moves.cu(1): error:\n  too many blocks")


@pytest.fixture
def fail(host_shim, monkeypatch):
    """Has "auto" choose the GPU, and the kernels of one file raise an error."""
    monkeypatch.setattr(backends, "WARM_CROSSOVER", 0)
    monkeypatch.setattr(backends, "COLD_CROSSOVER", 0)
    launch = host_shim.launch

    def fail(file, make_error):
        def failing(kernel, *arguments):
            if kernel.file == file:
                raise make_error()
            launch(kernel, *arguments)

        monkeypatch.setattr(host_shim, "launch", failing)

    return fail


@pytest.mark.parametrize("file", ["validation", "moves", "totals"])
@pytest.mark.parametrize("error", [refused_launch, compile_error, lambda: PermissionError("too many blocks")])
def test_auto_goes_on_without_a_gpu_that_fails(fail, file, error):
    matrix = planted(100)
    fail(file, error)
    with pytest.warns(RuntimeWarning, match="using the CPU, because the GPU failed .*too many blocks"):
        result = gpuasm.cluster(matrix)
    assert result.backend == "cpu"
    np.testing.assert_array_equal(result.labels, gpuasm.cluster(matrix, backend="cpu").labels)
    with pytest.raises(backends.BackendError, match="too many blocks"):
        gpuasm.cluster(matrix, backend="cuda")


@pytest.mark.parametrize("file", ["validation", "moves", "components", "totals"])
def test_so_do_the_calls_that_make_many_runs(fail, file):
    matrix, objectives = planted(60), [gpuasm.Modularity(1), gpuasm.Modularity(2)]
    fail(file, RuntimeError)
    with pytest.warns(RuntimeWarning, match="using the CPU"):
        found = gpuasm.consensus(matrix, seeds=2), gpuasm.sweep(matrix, objectives, seeds=2)[1]
    np.testing.assert_array_equal(found[0].labels, gpuasm.consensus(matrix, seeds=2, backend="cpu").labels)
    np.testing.assert_array_equal(found[1].labels, gpuasm.sweep(matrix, objectives, seeds=2, backend="cpu")[1].labels)


def test_an_error_of_cupys_own_functions_counts_too(fail, monkeypatch):
    error = compile_error()

    def argsort(*_, **__):
        raise error

    monkeypatch.setattr(CudaBackend, "first_level", argsort)
    with pytest.warns(RuntimeWarning, match="CompileException"):
        assert gpuasm.cluster(planted(60)).backend == "cpu"


def test_the_callers_own_errors_are_not_the_gpus(fail):
    calls = []

    def cancel(fraction):
        calls.append(fraction)
        raise RuntimeError("cancelled")

    with pytest.raises(RuntimeError, match=r"^cancelled$"):
        gpuasm.cluster(planted(60), progress=cancel)
    assert len(calls) == 1
    fail("moves", KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        gpuasm.cluster(planted(60))


@pytest.mark.filterwarnings("ignore:using the CPU")
@pytest.mark.parametrize("kind", [MemoryError, RuntimeError])
def test_the_failed_attempts_arrays_are_freed_first(fail, kind, monkeypatch, request):
    scratch, allocate, alive = [], CudaBackend._allocate, []

    def watched(*arguments):
        given = allocate(*arguments)
        scratch.append(weakref.ref(given["memory"]))
        return given

    monkeypatch.setattr(CudaBackend, "_allocate", watched)
    fail("contraction", kind)
    gc.disable()
    request.addfinalizer(gc.enable)
    gpuasm.cluster(planted(60), progress=lambda _: alive.append(sum(array() is not None for array in scratch)))
    assert scratch and alive[-1] == 0


@pytest.mark.parametrize("supported", [0, 1])
def test_the_probe_asks_for_cooperative_launch(monkeypatch, supported):
    card = SimpleNamespace(compute_capability="86", attributes={"CooperativeLaunch": supported})
    cuda = SimpleNamespace(Device=lambda: card, nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    problem = backends._cupy_problem.__wrapped__()
    assert problem is None if supported else "cooperative launch" in problem


class PooledCard:
    """An 80 GB card with a pool like RMM's, which doubles, as far as it can, when it is full."""

    MemoryPool = dict

    def __init__(self, size, used, most=80 * GB):
        self.size, self.used, self.most, self.n_requests, self.runtime = size, used, most, 0, self

    def memGetInfo(self):
        return 80 * GB - self.size, 80 * GB

    def get_allocator(self):
        return self.alloc

    def alloc(self, n_bytes):
        self.n_requests += 1
        if self.used + n_bytes > self.most:
            raise MemoryError
        if self.used + n_bytes > self.size:
            self.size = min(max(2 * self.size, self.used + n_bytes), self.most)
        self.used += n_bytes
        weakref.finalize(piece := np.zeros(1), lambda: setattr(self, "used", self.used - n_bytes))
        return piece

    @property
    def engine(self):
        device = Device.__new__(Device)
        device.xp = SimpleNamespace(cuda=self)
        return SimpleNamespace(device=device)


@pytest.mark.parametrize(("size", "used", "most"), [(76, 6, 80), (40, 10, 80), (40, 40, 80), (72, 2, 72), (0, 0, 80)])
def test_what_is_idle_in_another_librarys_pool_is_free(size, used, most):
    card = PooledCard(size * GB, used * GB, most * GB)
    assert (79 - used) * GB < memory.free_bytes(card.engine) <= (80 - used) * GB
    assert card.used == used * GB


def test_a_pool_is_asked_only_for_what_the_driver_lacks():
    card, weights = PooledCard(40 * GB, 10 * GB), np.arange(2)
    assert memory.fits(card.engine, 30 * GB // 48, 0, weights, None)
    assert card.n_requests == 0
    assert memory.fits(card.engine, 65 * GB // 48, 0, weights, None)
    assert not memory.fits(card.engine, 65 * GB // 48, 0, weights, 50 * GB)
    assert card.size == 40 * GB
    assert not memory.fits(card.engine, 75 * GB // 48, 0, weights, None)


@pytest.mark.card
def test_a_real_rmm_pool():
    cupy, rmm = pytest.importorskip("cupy"), pytest.importorskip("rmm")
    from rmm.allocators.cupy import rmm_cupy_allocator

    free, earlier = cupy.cuda.runtime.memGetInfo()[0], rmm.mr.get_current_device_resource()
    size = free // 2048 * 1024
    rmm.mr.set_current_device_resource(rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), size, size))
    try:
        with cupy.cuda.using_allocator(rmm_cupy_allocator):
            assert memory.free_bytes(backends.select("cuda", 0)) == pytest.approx(free, rel=0.05)
    finally:
        rmm.mr.set_current_device_resource(earlier)


@pytest.fixture
def check(monkeypatch, capsys):
    """Runs `gpuasm info --check`, and gives its exit status and its lines about the bins."""

    def check():
        monkeypatch.setattr(sys, "argv", ["gpuasm", "info", "--check"])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, [line for line in capsys.readouterr().out.splitlines() if line.startswith("Nodes")]

    return check


@pytest.fixture
def small_check(host_shim, monkeypatch):
    monkeypatch.setattr(self_check, "N_EDGES", 2**9)


def test_the_checks_graphs_fill_each_bin_to_both_ends(host_shim):
    for number, degrees in enumerate(self_check.degree_bins()):
        sources, targets = self_check.sample_edges(degrees)
        graph = gpuasm.Graph.from_edges(sources, targets, backend="cuda")
        own, census = np.diff(graph.storage.rows.offsets)[: sources[-1] + 1], graph.storage.encoded.level.degrees
        assert (own.min(), own.max()) == (degrees[0], degrees[-1])
        assert [*np.diff(census.bin_starts), census.n_segments][number] >= len(own) > 40
    assert number == len(census.bin_starts) - 1


def test_the_check_passes_on_the_host_shim(small_check, check):
    status, lines = check()
    assert not status
    assert [line.endswith("the same as on the CPU") for line in lines] == [True] * 11


@pytest.mark.card
def test_the_check_passes_on_this_card(check):
    assert not check()[0]


def test_the_check_finds_a_fault_in_one_bin(small_check, check, monkeypatch):
    bins, move = self_check.degree_bins()[2:5], CudaBackend.move_nodes

    def faulty(self, level, partition, options):
        degrees = level.ends - level.starts
        return move(self, level, partition, options._replace(held=(degrees >= bins[2][0]) & (degrees <= bins[2][-1])))

    monkeypatch.setattr(self_check, "degree_bins", lambda: bins)
    monkeypatch.setattr(CudaBackend, "move_nodes", faulty)
    status, lines = check()
    assert "other results than the CPU" in status  # Python prints it, and exits with 1
    assert lines[0] == "Nodes of 9 to 16 edges: the same as on the CPU"
    assert lines[2].startswith("Nodes of 33 to 64 edges: ") and "labels differ with equal weights" in lines[2]


def test_the_check_fails_without_a_gpu(check, monkeypatch):
    monkeypatch.setattr(backends, "_driver_problem", lambda: "no NVIDIA driver was found")
    assert check() == ("gpuasm: the CUDA backend cannot run: no NVIDIA driver was found", [])
