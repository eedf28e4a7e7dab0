"""Spreads array work over the cores. NumPy, Arrow and our kernels release the GIL."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any


def in_threads(work: Callable[[Any], Any], items: Iterable[Any], threads: int) -> list[Any]:
    """Only a few items wait for a thread, so a stream of them is never all in memory."""
    rest = iter(items)
    first_two, futures = list(islice(rest, 2)), []
    if threads <= 1 or len(first_two) < 2:  # a small job is done before a thread could start
        return list(map(work, chain(first_two, rest)))
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first_two, rest):
            futures.append(pool.submit(work, item))
            if len(futures) > threads:
                futures[-1 - threads].result()
    return [future.result() for future in futures]
