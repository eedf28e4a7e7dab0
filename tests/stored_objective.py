"""The user's objective that stored/format-1/custom.pickle names."""

import gpuasm


@gpuasm.objective
def damped(within, volume, size, power=0.5):
    return within / volume**power
