"""Run the named benchmarks of jobs or of shapes (by default all), store their results, and write the page."""

import importlib
import json
import pkgutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks import jobs, large, width
from benchmarks.harness import machine
from benchmarks.page import PAGE, RESULTS, page
from benchmarks.shapes import SHAPES


def measure(name: str, scratch: Path) -> tuple[Path, dict[str, Any]]:
    if name in SHAPES:
        return RESULTS / "width", {"timings": width.measure(SHAPES[name], scratch / name)}
    module = importlib.import_module(f"{jobs.__name__}.{name}")
    rows = list(module.measure(scratch))
    for row in rows:
        ratio = f", {row.peer_seconds / row.seconds:.3g} times {row.peer}" if row.peer_seconds else ""
        goal = f" (goal {row.goal:g})" if row.goal else ""
        print(f"  {row.task}: {row.seconds:.3g} s{ratio}{goal}", flush=True)
    return RESULTS, {"method": module.__doc__.strip(), "rows": [asdict(row) for row in rows]}


for name in sys.argv[1:] or [*(module.name for module in pkgutil.iter_modules(jobs.__path__)), *SHAPES, *large.SIZES]:
    print(f"Measuring {name}", flush=True)
    with tempfile.TemporaryDirectory(prefix="exprlake-bench-") as scratch:
        if name in large.SIZES:
            large.measure(name, Path(scratch))
        else:
            folder, measured = measure(name, Path(scratch))
            folder.mkdir(exist_ok=True)
            (folder / f"{name}.json").write_text(json.dumps({"machine": machine(), **measured}, indent=1) + "\n")
    PAGE.write_text(page())
