"""The `gpuasm` command. Each subcommand has a module of its own."""

import io
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from ..backends import BackendError
from ..inputs.advice import InputError, spelling
from ..version import __version__
from .axioms import axioms
from .cluster import cluster
from .compare import compare
from .hierarchy import hierarchy
from .info import info
from .score import score
from .summary import as_flags
from .sweep import sweep
from .temporal import temporal
from .update import update

app = typer.Typer(
    help="Cluster graphs on a GPU or a CPU, with the same answer on both.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gpuasm {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


for command in (cluster, update, temporal, hierarchy, score, compare, sweep, axioms, info):
    app.command()(command)


@contextmanager
def unwinding_at_signals() -> Iterator[None]:
    """A job's time limit sends SIGTERM, which would end the process at once and leave a half-written file behind."""
    caught: list[int] = []

    def stop(number: int, _: Any) -> None:
        caught.append(number)
        sys.exit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    unhandled = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, stop)
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        if caught:  # so that the parent sees what ended it
            signal.raise_signal(caught[0])


def main() -> None:
    """Run the command line. A fault in the input is a message and exit status 1, and a warning is one line."""
    warnings.formatwarning = lambda message, *_, **__: f"gpuasm: warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows it is in a code page, which lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with unwinding_at_signals(), spelling(as_flags):
            app(prog_name="gpuasm")
    except InputError as error:
        sys.exit(f"gpuasm: {error}")
    except (ValueError, TypeError, OSError, ImportError, MemoryError, BackendError) as error:
        message = " ".join([str(error), *getattr(error, "__notes__", ())])
        sys.exit(f"gpuasm: {' '.join(message.split())}")
