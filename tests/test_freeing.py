"""A call's memory is free when it returns. Python's collector of cycles counts objects, not bytes, so it is late."""

import gc

import pytest
from public_calls.places import CPU
from public_calls.table import CALLS

from gpuasm.backends import Level

# Dask's own cycles hold its tasks, and copies need a GPU.
NAMES = [name for name in CALLS if name not in ("Dask", "Graph: copies")]


@pytest.fixture
def collector():
    """It runs only when asked, and passes over the objects that are older than the test."""
    gc.freeze()
    gc.disable()
    yield gc
    gc.unfreeze()
    gc.enable()


def leaves_a_level(call, collector):
    collector.collect()
    call(CPU)
    before = sum(type(each) is Level for each in collector.get_objects())
    collector.collect()
    return sum(type(each) is Level for each in collector.get_objects()) < before


@pytest.mark.parametrize("name", NAMES)
def test_no_level_waits_for_the_collector(name, collector):
    # What a first call imports or compiles may hold its frames, once.
    assert not all(leaves_a_level(CALLS[name], collector) for _ in range(3))
