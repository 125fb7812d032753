"""docs/benchmarks.md, from the stored results."""

import json
from collections.abc import Iterable
from pathlib import Path

from benchmarks import large, width
from benchmarks.harness import Row, Usage
from benchmarks.shapes import SHAPES

RESULTS = Path(__file__).with_name("results")
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
INTRODUCTION = """# Benchmarks

`make bench` regenerates this page, `make bench JOBS=differential` one section of it, and `make bench JOBS=real` one
column of [width](#width). `make bench JOBS=wide` measures one [large](#large) compendium. The R peers come from Debian
(`benchmarks/debian-packages.txt`), and use the serial build of OpenBLAS, since affy fails with the threaded one. Each
peer runs beside exprlake in one run, on the same data and one thread. Times are core-seconds: a whole command's wall
time, Spark's start included, is multiplied by the number of cores. Memory is the peak over all of the command's
processes. Ratios as well as times vary with the processor, so each section names its own.
"""


def page() -> str:
    job_sections = map(_job_section, sorted(RESULTS.glob("*.json")))
    return "\n".join([INTRODUCTION, *job_sections, _large_section(), _width_section()])


def _job_section(path: Path) -> str:
    stored = json.loads(path.read_text())
    headings = ["Work", "exprlake", "Memory", "Peer", "Peer's time", "Times faster"]
    table = _table(headings, "|---|--:|--:|---|--:|--:|", [_cells(Row(**row)) for row in stored["rows"]])
    return f"## {path.stem}\n\n{stored['method']}\n\nMeasured on {stored['machine']}.\n\n{table}"


def _large_section() -> str:
    rows = []
    for name, size in large.SIZES.items():
        usages, tenths, on_one_core = (_usages(name + ending) for ending in ("", "-tenth", large.ONE_CORE))
        for command, usage in usages.items():
            growth = f"{usage.cpu_seconds / tenths[command].cpu_seconds:.1f}" if command in tenths else ""
            scaling = _scaling(usage, on_one_core[command]) if command in on_one_core else ["", ""]
            rows.append(
                [
                    str(size) if command == "ingest" else "",
                    f"`{command}`",
                    _duration(usage.seconds),
                    _duration(usage.cpu_seconds),
                    growth,
                    *scaling,
                    f"{usage.driver_cpu_seconds / usage.cpu_seconds:.0%}",
                    f"{usage.driver_gigabytes:.1f} GB",
                    f"{usage.task_gigabytes:.1f} GB" if usage.task_gigabytes else "",
                ]
            )
    headings = ["Compendium", "Command", "Wall", "CPU", "Times a tenth's CPU", "Times as fast as one core"]
    headings += ["Serial share", "Driver's share of CPU", "Driver", "Task"]
    table = _table(headings, "|---|---|" + "--:|" * 8, rows)
    machines = _machines(json.loads(file.read_text()) for file in sorted(large.RESULTS.glob("*.json")))
    return f"## large\n\n{large.__doc__.strip()}\n\nMeasured on {machines}.\n\n{table}"


def _scaling(on_two_cores: Usage, on_one_core: Usage) -> list[str]:
    """The speed-up over one core, and the serial share that Amdahl's law infers from it."""
    speed_up = on_one_core.seconds / on_two_cores.seconds
    serial_share = 2 / speed_up - 1
    return [f"{speed_up:.2f}", f"{serial_share:.0%}"]


def _usages(name: str) -> dict[str, Usage]:
    file = large.RESULTS / f"{name}.json"
    stored = json.loads(file.read_text())["usages"] if file.exists() else {}
    return {command: Usage(**usage) for command, usage in stored.items()}


def _width_section() -> str:
    files = {name: RESULTS / "width" / f"{name}.json" for name in SHAPES}
    stored = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    if not stored:
        return f"## width\n\n{width.__doc__.strip()}\n\nNo shape has been measured for this release.\n"
    columns = [list(each["timings"].values()) for each in stored.values()]
    longest_first = sorted((timings for column in columns for timings in column), key=len, reverse=True)
    labels = dict.fromkeys(label for timings in longest_first for label in timings)
    rows = [[label, *(_ways_in([timings.get(label) for timings in column]) for column in columns)] for label in labels]
    legend = "\n".join(f"- `{name}`: {SHAPES[name].description}" for name in stored)
    machines = _machines(stored.values())
    table = _table(["Step", *(f"`{name}`" for name in stored)], "|---|" + "--:|" * len(stored), rows)
    return f"## width\n\n{width.__doc__.strip()}\n\n{legend}\n\nMeasured on {machines}.\n\n{table}"


def _machines(results: Iterable[dict]) -> str:
    return "; ".join(dict.fromkeys(result["machine"] for result in results))


def _table(headings: list[str], rule: str, rows: list[list[str]]) -> str:
    top, *lines = (f"| {' | '.join(cells)} |" for cells in [headings, *rows])
    return "\n".join([top, rule, *lines, ""])


def _ways_in(timings: list[float | str | None]) -> str:
    shown = [
        "-" if each is None else each if isinstance(each, str) else f"{each:.{int(each < 10)}f}" for each in timings
    ]
    return "" if set(shown) == {"-"} else shown[0] if len(set(timings)) == 1 else " / ".join(shown)


def _cells(row: Row) -> list[str]:
    ratio = row.peer_seconds / row.seconds if row.peer_seconds else None
    shown = "" if ratio is None else f"{float(f'{ratio:.2g}' if ratio < 10 else f'{ratio:.3g}'):,g}"
    memory = "" if row.gigabytes is None else f"{row.gigabytes:.1f} GB"
    return [row.task, _duration(row.seconds), memory, row.peer, _duration(row.peer_seconds), shown]


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    size, unit = next((s, u) for s, u in ((3600, "h"), (1, "s"), (1e-3, "ms"), (0, "µs")) if seconds >= s)
    return f"{float(f'{seconds / (size or 1e-6):.3g}'):,g} {unit}"
