"""What the stand-in counts. A card would do the same work, so these figures can be measured anywhere."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

COUNTS: Counter[str] = Counter()


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """Gives a counter that holds, once the block has ended, what all threads did in it.

    "launches", "launches of NAME": our own kernels.
    "operations": CuPy's kernels.
    "waits": times that the CPU waited for the GPU, downloads included.
    "uploads", "bytes up", "downloads", "bytes down": copies to and from the GPU.
    "wrapped": index arrays that were out of range, which CuPy does not report.
    """
    before, counts = COUNTS.copy(), Counter[str]()
    try:
        yield counts
    finally:
        counts.update(COUNTS - before)
