"""The version of what pickles hold. Format 1 has no number in it."""

from typing import Any

from .backends import on_gpu, to_host

FORMAT = 3


def stamped(**state: Any) -> dict[str, Any]:
    return {"format": FORMAT, **_portable(state)}


def _portable(value: Any) -> Any:
    """Without CuPy arrays, which would load only where there is a GPU."""
    if type(value) is dict:
        return {name: _portable(each) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_portable, value))
    return to_host(value) if on_gpu(value) else value


def unstamped(state: dict[str, Any]) -> dict[str, Any]:
    if state.get("format", 1) > FORMAT:
        raise ValueError(f"this was saved in format {state['format']} by a later gpuasm; upgrade gpuasm to load it")
    return {name: value for name, value in state.items() if name != "format"}
