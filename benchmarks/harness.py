"""Timing, memory and peers, for the modules in ``benchmarks/jobs``."""

import contextlib
import os
import platform
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

import exprlake as xl
from exprlake.cluster.session import ONE_THREAD, local_cores
from exprlake.compendium.catalog import catalog_changes
from exprlake.compendium.store import StudyWriter
from exprlake.compendium.studies import Study
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction

CORES = local_cores()
PEERS = Path(__file__).with_name("peers")
PEER_SECONDS, PEER_BYTES = 600, 16 * 2**30


@dataclass
class Row:
    """One line of the page. Times are core-seconds for the same work, unless ``task`` says otherwise."""

    task: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    goal: float | None = None
    """The ratio aimed for."""
    gigabytes: float | None = None


def machine() -> str:
    """The cores and memory in words. Virtual machines give many processors one name, so the vector width is added."""
    cpuinfo = Path("/proc/cpuinfo")
    details = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", details)
    processor = model[1] if model else platform.machine()
    if "avx512f" in details:
        processor += " with AVX-512"
    elif "avx2" in details:
        processor += " with AVX2"
    return f"{CORES} cores of {processor}, {psutil.virtual_memory().total / 2**30:.0f} GiB"


def one_core(work: Callable[[], object], repeats: int = 3) -> float:
    """The best time of a few calls on one thread. With several, the first may compile or warm caches."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
    return min(times)


def command(*arguments: object) -> tuple[float, float]:
    """Run ``exprlake`` as a user would. Returns wall seconds, and peak gigabytes of all its processes."""
    return measured([sys.executable, "-m", "exprlake", *arguments])


def confined_to(cores: int) -> list[str]:
    """What to put before a program, so that it and all that it starts use only so many cores."""
    return ["taskset", "--cpu-list", f"0-{cores - 1}"]


def measured(arguments: Sequence[object]) -> tuple[float, float]:
    """Wall seconds of a program, and peak gigabytes of all its processes."""
    usage = usage_of(arguments)
    return usage.seconds, usage.gigabytes


@dataclass
class Usage:
    """What a program took. Memory is at its peak."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    driver_cpu_seconds: float = 0.0
    gigabytes: float = 0.0
    driver_gigabytes: float = 0.0
    task_gigabytes: float = 0.0


def usage_of(arguments: Sequence[object], folder: Path | None = None) -> Usage:
    """Run a program, and sample all of its processes."""
    started = time.perf_counter()
    process = psutil.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL, cwd=folder)
    usage = Usage()
    cpu_by_process: dict[int, float] = {}
    while True:
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(0.2):
                raise RuntimeError(f"Failed: {arguments}")
            break
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            gigabytes = [each.memory_info().rss / 1e9 for each in family]
            workers = [size for each, size in zip(family[1:], gigabytes[1:], strict=True) if each.name() != "java"]
            cpu_by_process |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            usage.gigabytes = max(usage.gigabytes, sum(gigabytes))
            usage.driver_gigabytes = max(usage.driver_gigabytes, gigabytes[0])
            usage.task_gigabytes = max([usage.task_gigabytes, *workers])
    usage.seconds = time.perf_counter() - started
    usage.cpu_seconds = sum(cpu_by_process.values())
    usage.driver_cpu_seconds = cpu_by_process.get(process.pid, 0.0)
    return Usage(*(round(value, 3) for value in astuple(usage)))


def r_peer(script: str, *arguments: object) -> dict[str, float]:
    """Run ``peers/<script>`` on one thread, capped in time and memory. It prints lines of a name and a number."""
    output = subprocess.run(
        ["Rscript", str(PEERS / script), *map(str, arguments)],
        env=os.environ | dict.fromkeys(ONE_THREAD, "1"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES)),
        timeout=PEER_SECONDS,
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout
    return {line.split()[0]: float(line.split()[1]) for line in output.splitlines() if len(line.split()) == 2}


def build_lake(
    path: Path, samples: pd.DataFrame, features: Sequence[str], values_of: Callable[[np.ndarray], np.ndarray]
) -> xl.Lake:
    """A lake written directly, study by study: ``values_of(rows)`` gives those rows of ``samples`` by features."""
    lake, stored, known = xl.Lake(path), [], frozenset[str]()
    with transaction(lake.storage) as opened:
        for name, rows in samples.groupby("study").indices.items():
            study = Study(name, "log2", samples=list(samples["sample"].iloc[rows]))
            stored.append(StudyWriter(opened.writer, known).store(study, features, values_of(rows)))
            known |= {stored[-1].study.feature_list, stored[-1].study.gene_map}
        labels = samples.melt(["study", "sample"], var_name="key").dropna().astype(str).assign(origin="sheet")
        opened.publish(Run("ingest"), lambda latest: catalog_changes(latest, opened.writer, stored, labels))
    return lake
