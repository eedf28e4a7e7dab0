"""Tells where an array lives, and copies it between the host and the GPU."""

import sys
from typing import Any

import numpy as np

from .interface import Array


def on_gpu(array: Any) -> bool:
    """Whether `array` lives in GPU memory."""
    return hasattr(array, "__cuda_array_interface__")


def array_module(array: Array) -> Any:
    return sys.modules["cupy"] if on_gpu(array) else np


def to_gpu(array: Any) -> Array:
    """A CuPy array from any array."""
    import cupy

    return cupy.asarray(array)


def to_host(array: Array) -> np.ndarray:
    """A NumPy array from a NumPy or CuPy one."""
    return array.get() if on_gpu(array) else np.asarray(array)
