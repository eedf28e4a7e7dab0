"""The random choices of the search. cuda_kernels/hashing.cuh makes the same ones."""

import numpy as np

from .jit import helper

WORD = 0xFFFFFFFF
TIE_BITS = 0xFFFF


@helper
def mix(value: int, salt: int) -> int:
    """32 well-stirred bits."""
    value = ((value ^ salt) * 0x9E3779B1) & WORD
    value = ((value ^ (value >> 15)) * 0x85EBCA77) & WORD
    return value ^ (value >> 13)


@helper
def batch_of(node: int, batch_bits: int, salt: int) -> int:
    """Each run of 2^batch_bits nodes is dealt over the batches, from a hashed start."""
    return (node + mix(node >> batch_bits, salt)) & ((1 << batch_bits) - 1)


@helper
def break_tie(gain: float, cluster: int, salt: int) -> float:
    """`gain` with its last bits replaced by a hash, so that equal gains seldom stay equal."""
    hashed = (((cluster ^ salt) * 0x9E3779B1) >> 16) & TIE_BITS
    return np.int64((np.float64(gain).view(np.int64) & ~TIE_BITS) | hashed).view(np.float64)
