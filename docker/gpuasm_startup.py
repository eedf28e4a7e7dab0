"""Fits each Python process in the image to its job, before any library reads the environment.

What the user has set is left alone, except a TMPDIR that cannot be written.
"""

from __future__ import annotations

import os
import runpy
import stat
from contextlib import suppress
from importlib.machinery import PathFinder

SCRATCH_FOLDERS = ("/tmp", "/dev/shm")  # Docker's --read-only leaves only the second writable


def prepare() -> None:
    limit_threads()
    find_room_for_caches()


def limit_threads() -> None:
    """Arrow and OpenBLAS size their pools by this variable, or else by the cores they see, whatever the quota."""
    if "OMP_NUM_THREADS" not in os.environ and (package := PathFinder.find_spec("gpuasm")) and package.origin:
        # Importing gpuasm would load NumPy, which starts its threads at once.
        cores = runpy.run_path(os.path.join(os.path.dirname(package.origin), "backends", "cores.py"))
        os.environ["OMP_NUM_THREADS"] = str(cores["available_cores"]())


def find_room_for_caches() -> None:
    """CuPy cannot even be imported unless its cache folder exists or can be made. Numba merely compiles again."""
    scratch = next(filter(_is_writable, (os.environ.get("TMPDIR", ""), *SCRATCH_FOLDERS)), None)
    if scratch and scratch != SCRATCH_FOLDERS[0] and not _is_writable(os.environ.get("TMPDIR", "")):
        os.environ["TMPDIR"] = scratch  # or Python would put temporary files among the user's data
    if os.path.expanduser("~") == "~":  # neither HOME nor a passwd entry: libraries would make a folder called ~
        os.environ["HOME"] = "/"
    if _is_writable(os.path.expanduser("~")):
        return
    if scratch and (private := _private_folder(scratch)):
        os.environ.setdefault("CUPY_CACHE_DIR", os.path.join(private, "cupy"))
        os.environ.setdefault("NUMBA_CACHE_DIR", os.path.join(private, "numba"))
    elif "CUPY_CACHE_DIR" not in os.environ:
        os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR="/")  # it must exist, though nothing is written


def _is_writable(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)


def _private_folder(scratch: str) -> str | None:
    """Caches hold code, and Apptainer shares /tmp with the host's other users. So one that they made is no use."""
    folder = os.path.join(scratch, f"gpuasm-{os.getuid()}")
    with suppress(OSError):
        os.mkdir(folder, 0o700)
    with suppress(OSError):
        found = os.lstat(folder)
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and found.st_mode & 0o777 == 0o700:
            return folder
    return None
