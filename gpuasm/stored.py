"""The version of what pickles hold. Format 1 has no number in it."""

from __future__ import annotations

from typing import Any

FORMAT = 2


def stamped(**state: Any) -> dict[str, Any]:
    return {"format": FORMAT, **state}


def unstamped(state: dict[str, Any]) -> dict[str, Any]:
    if state.get("format", 1) > FORMAT:
        raise ValueError(f"this was saved in format {state['format']} by a later gpuasm; upgrade gpuasm to load it")
    return {name: value for name, value in state.items() if name != "format"}
