"""`gpuasm info`."""

import platform
from importlib.metadata import version
from typing import Annotated

from typer import Option

from .. import backends
from ..backends.cores import available_cores
from ..version import __version__


def info(
    check: Annotated[
        bool, Option("--check", help="Compare the GPU's results with the CPU's. The exit status is 1 unless all agree.")
    ] = False,
) -> None:
    """Say which backends can run here, and why a GPU is or is not usable."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "pyarrow"))
    print(f"gpuasm {__version__} on Python {platform.python_version()} ({libraries})")
    print(f"CPU: usable, {available_cores()} threads")
    if problem := backends.cuda_problem():
        print(f"GPU: not usable: {problem}")
        print('backend "auto" uses the CPU')
    else:
        _describe_gpu()
    if check:
        _check_gpu()


def _check_gpu() -> None:
    from .self_check import differences

    backends.select("cuda", 0)  # says why, if there is nothing to check
    has_faults = False
    for degrees, faults in differences():
        outcome = "; ".join(faults) or "the same as on the CPU"
        print(f"Nodes of {degrees[0]:,} to {degrees[-1]:,} edges: {outcome}", flush=True)
        has_faults |= bool(faults)
    if has_faults:
        raise backends.BackendError('this GPU gives other results than the CPU; use backend "cpu"')
    print("The GPU agrees with the CPU")


def _describe_gpu() -> None:
    import cupy

    runtime = cupy.cuda.runtime
    card = runtime.getDeviceProperties(runtime.getDevice())
    free, total = runtime.memGetInfo()
    print(
        f"GPU: usable, {card['name'].decode()}, compute capability {card['major']}.{card['minor']}, "
        f"{free / 1e9:.1f} of {total / 1e9:.1f} GB free"
    )
    driver, nvrtc = runtime.driverGetVersion(), cupy.cuda.nvrtc.getVersion()
    print(f"     CuPy {cupy.__version__}, NVRTC {nvrtc[0]}.{nvrtc[1]}, driver for CUDA {driver // 1000}")
    print(
        f'backend "auto" uses the GPU from {backends.COLD_CROSSOVER // 2:,} edges, '
        f"or from {backends.WARM_CROSSOVER // 2:,} once CuPy is loaded"
    )
