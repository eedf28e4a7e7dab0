"""The stand-in for a GPU refuses what CuPy refuses, counts what is done, and leaves no trace."""

import sys

import numpy as np
import pytest
import shim

from gpuasm import backends

MISTAKES = {
    "a NumPy operand": (TypeError, lambda cupy, array: array + np.arange(3)),
    "a silent download": (TypeError, lambda cupy, array: np.asarray(array)),
    "an index from the GPU": (TypeError, lambda cupy, array: np.arange(3)[array]),
    "a NumPy argument": (TypeError, lambda cupy, array: cupy.concatenate([array, np.arange(3)])),
    "a scalar as a key": (TypeError, lambda cupy, array: {array[0]}),
    "text": (ValueError, lambda cupy, array: cupy.asarray(["a"])),
    "a function that CuPy lacks": (AttributeError, lambda cupy, array: cupy.insert(array, 0, 1)),
}


@pytest.mark.gpu  # so that a card checks the stand-in
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_refused(name):
    import cupy

    error, mistake = MISTAKES[name]
    with pytest.raises(error):
        mistake(cupy, cupy.arange(3))


def test_what_is_not_modelled_says_so(host_shim):
    with pytest.raises(shim.NotModelled, match=r"cupy\.einsum"):
        host_shim.xp.einsum  # noqa: B018


def test_counts_nest(host_shim):
    with shim.counting() as outer:
        array = host_shim.xp.asarray(np.arange(10))
        with shim.counting() as inner:
            assert int((array + 1).sum()) == 55
    assert inner == {"operations": 2, "waits": 1, "downloads": 1, "bytes down": 8}
    assert outer - inner == {"uploads": 1, "bytes up": 80}


def test_it_leaves_no_trace():
    before = backends.cuda_problem(), sys.modules.get("cupy")
    with shim.plugged_in() as device:
        assert sys.modules["cupy"] is device.xp and backends.cuda_problem() is None
    assert (backends.cuda_problem(), sys.modules.get("cupy")) == before
