"""One list of steps, timed through the command line, spark-submit or Python."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import exprlake as xl
from exprlake.analyses import jobs, queries
from exprlake.cli.command import all_commands

ROOT = Path(__file__).parents[1]
REFUSED = "refused"
Timings = dict[str, float | str]
"""Wall seconds by step, or ``REFUSED`` where the input does not suit the step."""


@dataclass(frozen=True)
class Step:
    label: str
    command: str
    settings: dict[str, Any] = field(default_factory=dict)

    def arguments(self) -> Iterator[str]:
        command = all_commands()[self.command]
        yield from (self.command, "--lake", "lake") if "lake" in command.flags else (self.command,)
        for name, value in sorted(self.settings.items(), key=lambda item: item[0] not in command.positional):
            yield from () if name in command.positional else (f"--{name.replace('_', '-')}",)
            if value is not True:  # a switch takes no value
                yield from map(str, value if isinstance(value, list) else [value])

    def call(self, lake: xl.Lake) -> None:
        if self.command == "remove":
            lake.remove(*self.settings["studies"])
        elif hasattr(lake, self.command):
            getattr(lake, self.command)(**self.settings)
        else:
            getattr(xl, self.command)(lake, **self.settings)


def by_command_line(folder: Path, steps: list[Step]) -> Timings:
    return {step.label: _timed_process([sys.executable, "-m", "exprlake"], step, folder) for step in steps}


def by_spark_submit(folder: Path, steps: list[Step]) -> Timings:
    submitted = [step for step in steps if (ROOT / "jobs" / f"{step.command}.py").exists()]
    return {step.label: _timed_process([ROOT / "spark-submit.sh"], step, folder) for step in submitted}


def by_python(folder: Path, steps: list[Step]) -> Timings:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(_in_one_session, folder, steps).result()


def _timed_process(program: list[Any], step: Step, folder: Path) -> float | str:
    started = time.perf_counter()
    done = subprocess.run([*program, *step.arguments()], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 2):
        raise RuntimeError(f"{step.label} failed:\n{done.stderr}")
    return _noted(step.label, started, done.stderr.strip().rpartition("\n")[2] if done.returncode else "")


def _in_one_session(folder: Path, steps: list[Step]) -> Timings:
    os.chdir(folder)
    lake, public = xl.Lake("lake"), {*dir(xl.Lake), *jobs(), *queries()}
    calls = {step.label: step.call for step in steps if step.command in public}
    last = {"remove": calls.pop("remove")}
    timings = {}
    for label, call in (calls | PYTHON_ONLY | last).items():
        started, refusal = time.perf_counter(), ""
        try:
            call(lake)
        except xl.InputError as error:
            refusal = str(error)
        timings[label] = _noted(label, started, refusal)
    return timings


def _noted(label: str, started: float, refusal: str) -> float | str:
    seconds = round(time.perf_counter() - started, 2)
    print(f"{label}: {seconds} s {refusal}", file=sys.stderr, flush=True)
    return REFUSED if refusal else seconds


def _draw_figures(lake: xl.Lake) -> None:
    for job, name in lake.snapshot().analyses:
        for draw in vars(lake.result(job, name).figures).values():
            try:
                draw().to_json()
            except xl.InputError:  # the analysis found nothing to draw there
                continue


PYTHON_ONLY = {
    "`lake.frame`, of every result table": lambda lake: [
        lake.frame(table.name) for job, _ in lake.snapshot().analyses for table in jobs()[job].tables
    ],
    "`lake.table`, counting the samples": lambda lake: lake.table("samples").count(),
    "`lake.values`, averaging one gene": lambda lake: (
        lake.values(genes=True).where("feature = 'TOP2A'").groupBy("study").avg("value").collect()
    ),
    "`result.figures`, drawing them all": _draw_figures,
}
INTERFACES = {"command line": by_command_line, "spark-submit": by_spark_submit, "Python": by_python}
