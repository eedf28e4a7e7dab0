"""Tells the user how far a long call has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

Progress = Callable[[float], None]

QUIET_SECONDS = 0.3  # a call that ends sooner shows nothing


def ignore(fraction: float) -> None:
    """The report of work that nobody watches."""


def share_of(report: Progress, start: float, end: float) -> Progress:
    """The report of a task that takes this stretch of the whole."""
    return lambda fraction: report(start + (end - start) * fraction)


@cache
def announce_compiling(backend: str) -> None:
    """Explain the pause, once a process."""
    print(f"gpuasm: compiling the {backend} kernels; later runs reuse them", file=sys.stderr, flush=True)


@contextmanager
def _terminal_bar(console: Any) -> Iterator[Progress]:
    from rich import progress

    with progress.Progress(console=console, transient=True) as bar:
        task = bar.add_task("Clustering", total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


@contextmanager
def _notebook_bar() -> Iterator[Progress]:
    """Plain HTML, because Rich's bar needs ipywidgets."""
    from IPython.display import display

    output, shown = display({"text/plain": ""}, raw=True, display_id=True), None

    def report(fraction: float) -> None:
        nonlocal shown
        if (percent := int(100 * fraction)) != shown:  # a notebook limits the rate of messages
            shown, bar = percent, f'<progress max="100" value="{percent}"></progress>'
            output.update({"text/plain": f"Clustering {percent}%", "text/html": f"Clustering {bar}"}, raw=True)

    try:
        yield report
    finally:
        output.update({"text/plain": ""}, raw=True)


@contextmanager
def reporting(progress: Progress | bool | None) -> Iterator[Progress]:
    """The callback for a `progress` option. None shows a bar on a terminal or in a notebook."""
    is_shown = sys.stderr.isatty() or "ipykernel" in sys.modules if progress is None else progress
    due, show = time.monotonic() + QUIET_SECONDS, None

    def report(fraction: float) -> None:
        nonlocal show
        if show is None and time.monotonic() >= due:
            from rich.console import Console

            console = Console(stderr=True)
            show = stack.enter_context(_notebook_bar() if console.is_jupyter else _terminal_bar(console))
        if show is not None:
            show(fraction)

    with ExitStack() as stack:
        yield progress if callable(progress) else report if is_shown else ignore
