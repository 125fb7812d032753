"""Every job with the demo's settings, on simulated compendia of 2,000 genes: 24 studies (1,900 samples), and ten
times as many in the same tissues. The "peer" is exprlake itself. These are wall times, with Spark already started and
kernels compiled. `harmonize` takes every study here, and `metagene` three tissues. The refresh adds one study to
the larger lake.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import exprlake as xl
from benchmarks.harness import CORES, Row, command
from benchmarks.shapes import SIMULATED
from exprlake.demo.simulate import simulate
from tests.builders import pipeline_of_every_job

GENES, STUDIES_PER_TISSUE = 2000, 3


def refresh(data: Path, lake: str, cores: int, sheet: str = "studies.tsv") -> tuple[dict[str, float], float]:
    """Each job's seconds, and the command's gigabytes."""
    pipeline = pipeline_of_every_job(data, lake, sheet, **SIMULATED)
    before = xl.Lake(data / lake).snapshot().number if (data / lake).exists() else 0
    _, gigabytes = command("refresh", pipeline, "--master", f"local[{cores}]")
    runs = xl.Lake(data / lake).snapshot().runs[before:]
    return {run.job: (run.finished - run.started).total_seconds() for run in runs}, gigabytes


def measure(scratch: Path) -> Iterator[Row]:
    small, large = scratch / "small", scratch / "large"
    simulate(GENES, studies_per_tissue=STUDIES_PER_TISSUE).write(small)
    simulate(GENES, studies_per_tissue=10 * STUDIES_PER_TISSUE).write(large)
    sheet = (large / "studies.tsv").read_text().splitlines(keepends=True)
    (large / "fewer.tsv").write_text("".join(line for line in sheet if not line.startswith("LUNG-7\t")))

    base, _ = refresh(small, "lake", CORES)
    one, _ = refresh(large, "lake", 1, "fewer.tsv")
    shutil.copytree(large / "lake", large / "grown")
    shutil.rmtree(large / "lake")
    every, gigabytes = refresh(large, "lake", CORES)
    again, _ = refresh(large, "grown", CORES)
    del base["ingest"], one["ingest"]  # it pays for Spark's start; the ingest benchmark has its own figures
    yield from (Row(f"{job}, 24 studies", base[job], "240 studies", every[job]) for job in base)
    yield from (Row(f"{job}, 240 studies on {CORES} cores", every[job], "one core", one[job]) for job in base)
    yield from (Row(f"{job}, refreshed", again[job], "from nothing", every[job]) for job in again)
    yield Row("All jobs, refreshed", sum(again.values()), "from nothing", sum(every.values()), gigabytes=gigabytes)
