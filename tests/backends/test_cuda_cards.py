"""Cards with little shared memory, or with a limit on a launch's time, give the CPU's labels too."""

import numpy as np
import pytest
from kind_graphs import KINDS, random_case
from sample_graphs import every_degree, planted
from shim import attributes_of

import gpuasm
from gpuasm import backends
from gpuasm.backends import cuda as cuda_backend
from gpuasm.backends import to_host
from gpuasm.backends.interface import MoveOptions, Schedule
from gpuasm.objectives.tracing.formula import trace

ASM = gpuasm.AdaptiveScaleModularity()


@pytest.fixture
def card(cuda, monkeypatch):
    """The device, real or not. It forgets the kernels that it loads during the test."""
    device = backends.select(cuda, 0).device
    monkeypatch.setattr(device, "_kernels", {})
    return device


@pytest.fixture
def small_card(card, monkeypatch):
    """Has any card take the compact kernels, which an H100 never would, and checks that it did."""
    monkeypatch.setattr(card, "attributes", card.attributes | attributes_of(86))
    loaded, raw_module = [], card.xp.RawModule

    def noting(code, options):
        loaded.append(code)
        return raw_module(code=code, options=options)

    monkeypatch.setattr(card.xp, "RawModule", noting)
    yield
    for name in ("move_nodes", "merge_groups"):
        assert any("#define COMPACT 1" in code and f"KERNEL({name}," in code for code in loaded)


@pytest.fixture
def launches(card, monkeypatch):
    """Gives the card a timeout, and notes how many batches each launch of moves may run."""
    counts, launch = [], cuda_backend.CudaBackend._launch_moves

    def counted(self, level, given, phases, iterations, batches):
        counts.append(len(range(*iterations)) * len(range(*batches)))
        launch(self, level, given, phases, iterations, batches)

    monkeypatch.setattr(card, "has_timeout", True)
    monkeypatch.setattr(cuda_backend.CudaBackend, "_launch_moves", counted)
    return counts


def moved(backend, matrix, schedule):
    """Labels and totals after moves with some nodes held, the groups that refine those, and the coarse volumes."""
    graph = gpuasm.Graph(matrix, backend=backend)
    engine, (level, unit, total, *_) = graph.backend, graph.storage.encoded
    formula, held = trace(ASM, total, unit), engine.asarray(np.arange(level.n_nodes) % 50 == 7)
    partition = engine.singletons(level, formula)
    engine.move_nodes(level, partition, MoveOptions(formula, schedule, 3, held))
    groups = engine.move_nodes(
        level, None, MoveOptions(formula, Schedule(iterations=2), 4, bounds=partition.labels)
    ).labels
    coarse = engine.contract(level, groups, partition).level
    arrays = (*partition, groups, coarse.volumes, coarse.loops, coarse.ends - coarse.starts)
    return [to_host(array).tolist() for array in arrays]


@pytest.mark.parametrize("schedule", [Schedule(iterations=3, full_iterations=1), Schedule(2, batches=16, crowded=True)])
def test_compact_kernels_in_every_degree_bin(small_card, schedule):
    matrix = every_degree("float32")
    assert moved("cuda", matrix, schedule) == moved("cpu", matrix, schedule)


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[-1]])
def test_compact_kernels_on_kinds_of_graph(small_card, kind):
    case = random_case(kind, n=300, whole=False, hub=True)
    found, expected = (gpuasm.cluster(case.graph(backend), ASM, effort="fast") for backend in ("cuda", "cpu"))
    np.testing.assert_array_equal(found.labels, expected.labels)


def test_compact_kernels_on_row_blocks(small_card):
    matrix = planted(200, weights="float32")
    graph = gpuasm.Graph(matrix, backend="cuda", gpu_memory=240 * 200 + 48 * matrix.nnz // 2)
    assert graph.in_blocks
    found, expected = (
        gpuasm.cluster(graph, ASM, effort="fast"),
        gpuasm.cluster(matrix, ASM, effort="fast", backend="cpu"),
    )
    np.testing.assert_array_equal(found.labels, expected.labels)


@pytest.mark.parametrize("most", [1, 3, 4, 12])
@pytest.mark.parametrize(
    "schedule",
    [
        Schedule(iterations=5, full_iterations=2, prune_weak_links=True),
        Schedule(iterations=40, patience=3),
        Schedule(iterations=40, batches=1, patience=2, crowded=True),  # so a launch can end after an odd batch
        Schedule(iterations=40, batches=2),
    ],
)
def test_moves_in_short_launches(launches, monkeypatch, schedule, most):
    monkeypatch.setattr(cuda_backend, "_batches_a_launch", lambda *_: most)
    matrix = planted(300, weights="whole", loops=True)
    assert moved("cuda", matrix, schedule) == moved("cpu", matrix, schedule)
    assert max(launches) <= most


def test_only_much_work_is_divided(small_card, launches, monkeypatch):
    matrix, schedule = every_degree("float32"), Schedule(iterations=2)
    expected = moved("cpu", matrix, schedule)
    assert moved("cuda", matrix, schedule) == expected
    assert launches == [8, 8]
    monkeypatch.setattr(cuda_backend, "LAUNCH_STEPS", matrix.nnz)
    assert moved("cuda", matrix, schedule) == expected
    assert launches[2:] == [1] * 16
