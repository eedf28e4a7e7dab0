"""Turns the saved rows into a section of the performance page: python -m benchmarks.wide.report"""

import json
from pathlib import Path
from typing import Any

from .. import common
from .cases import GROUPS, Case

SIZES = (10**3, 10**5, 10**6, 10**7)
GOAL = 2  # times the peer's speed, from the second size up

Row = dict[str, Any]


def results_file(backend: str) -> Path:
    return common.RESULTS / f"wide-{backend}.json"


def load(backend: str) -> dict[str, Any]:
    file = results_file(backend)
    return json.loads(file.read_text()) if file.exists() else {"machine": "", "rows": {}}


def as_json(saved: dict[str, Any]) -> str:
    """A line for each case."""
    rows = ",\n".join(f" {json.dumps(key)}: {json.dumps(sizes)}" for key, sizes in saved["rows"].items())
    return f'{{"machine": {json.dumps(saved["machine"])}, "rows": {{\n{rows}\n}}}}\n'


def _time(row: Row) -> str:
    if "seconds" not in row:
        return "failed" if "error" in row else "not run" if "not_run" in row else "–"
    milliseconds = row["seconds"] * 1e3
    return "&gt;" * ("stopped" in row) + (f"{milliseconds:.2g}" if milliseconds < 10 else f"{milliseconds:,.0f}")


def _finished(row: Row) -> bool:
    return "seconds" in row and "stopped" not in row


def speed_up(row: Row) -> float | None:
    peer = row.get("peer", {})
    return peer["seconds"] / row["seconds"] if _finished(row) and "seconds" in peer else None


def _ratio(row: Row, size: int) -> str:
    if (ratio := speed_up(row)) is None:
        return ""
    text = "&gt;" * ("stopped" in row["peer"]) + (f"{ratio:.1f}×" if ratio < 10 else f"{ratio:,.0f}×")
    return f"**{text}**" if ratio < GOAL and size > SIZES[0] else text


def _growth(rows: list[Row]) -> str:
    if not (_finished(rows[1]) and _finished(rows[2])):
        return "–"
    return f"{rows[2]['seconds'] / rows[1]['seconds'] * SIZES[1] / SIZES[2]:.2f}"


def _modularities(row: Row) -> str:
    both = row, row.get("peer", {})
    return " / ".join(f"{each['modularity']:.3f}" for each in both if "modularity" in each) * ("modularity" in row)


def progress_line(key: str, size: int, row: Row) -> str:
    peer = row.get("peer", {})
    faults = [each[name] for each in (row, peer) for name in ("error", "skipped") if name in each]
    line = f"{key:38}{size:>11,} edges {_time(row):>9} ms, peer {_time(peer):>9} {_ratio(row, 0):>7}"
    return "  ".join([line.replace("&gt;", ">"), _modularities(row), *faults]).rstrip()


def _cells(case: Case, cpu: list[Row], gpu: list[Row], has_gpu: bool) -> list[str]:
    cells = [case.call, case.peer]
    for size, ours, on_gpu in zip(SIZES, cpu, gpu, strict=True):
        times = [ours, *[on_gpu] * has_gpu, *[ours.get("peer", {})] * bool(case.peer)]
        is_left_out = not any("seconds" in row or "error" in row for row in times)
        cells += ["not run" if is_left_out else " / ".join(map(_time, times)), _ratio(ours, size)]
    return [*cells, " / ".join(map(_growth, [cpu, *[gpu] * has_gpu])), _modularities(cpu[1] or gpu[1])]


def _summary(cases: list[tuple[Case, list[Row], list[Row]]]) -> str:
    rows = [row for _, cpu, _ in cases for row in cpu[1:]]
    ratios = [ratio for row in rows if (ratio := speed_up(row)) is not None]
    text = (
        f"From {SIZES[1]:,} edges up, the CPU backend is at least {GOAL}× as fast as the peer in "
        f"{sum(ratio >= GOAL for ratio in ratios)} of {len(ratios)} comparisons. The others are in bold."
    )
    pairs = [pair for _, cpu, gpu in cases for pair in zip(cpu, gpu, strict=True)]
    same = [one["checksum"] == other["checksum"] for one, other in pairs if "checksum" in one and "checksum" in other]
    return text + f" The GPU gave the CPU's labels in {sum(same)} of {len(same)} calls that both ran." * bool(same)


def table() -> str:
    """The section's Markdown, to stand under a heading of the second level."""
    saved = load("cpu"), load("cuda")
    if not (saved[0]["rows"] or saved[1]["rows"]):
        return "Not measured. Run `python -m benchmarks.wide --save`.\n"
    has_gpu = bool(saved[1]["rows"])
    header = ["Call", "Peer", *(cell for size in SIZES for cell in (f"{size:,} edges", "")), "Growth", "Modularity"]
    sections, everything = [], []
    for name, cases in GROUPS.items():
        found = [
            (case, *([each["rows"].get(case.key, {}).get(str(size), {}) for size in SIZES] for each in saved))
            for case in cases()
            if any(case.key in each["rows"] for each in saved)
        ]
        if found:
            sections.append(f"### {name}\n\n" + common.table(header, [_cells(*each, has_gpu) for each in found]))
        everything += found
    machines = " ".join(
        f"{name}: {each['machine']}." for name, each in zip(("CPU", "GPU"), saved, strict=True) if each["rows"]
    )
    method = Path(__file__).with_name("method.md").read_text("utf-8")
    fields = {"summary": _summary(everything), "machines": machines, "order": "CPU / " + "GPU / " * has_gpu + "peer"}
    return "\n".join([method.format_map(fields), *sections])


if __name__ == "__main__":
    print(table())
