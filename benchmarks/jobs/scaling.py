"""`exprlake refresh` of a pipeline with default settings, on 500 simulated studies of 50 samples by 20,000 genes, made
as the [large](#large) compendia are. The "peer" is exprlake itself, and these are wall times. One study then joins
the 500, and the pipeline is refreshed again. The run on one core is confined to it, JVM and all. The first job to
need Spark pays for its start.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import exprlake as xl
from benchmarks.harness import CORES, Row, confined_to, measured
from benchmarks.large import Size, write_compendium

STUDIES = 500
INCREMENTAL_JOBS = ("duplicates", "differential", "modulemap", "metagene")
OTHER_JOBS = ("atlas",)
JOBS_WITH_SETS = ("differential", "modulemap")


def measure(scratch: Path) -> Iterator[Row]:
    write_compendium(scratch, Size(STUDIES + 1, 50, 20_000))
    for sheet in ("studies", "samples"):
        rows = pd.read_csv(scratch / f"{sheet}.tsv", sep="\t", dtype=str)
        rows[rows["study"] != f"GSE{STUDIES + 1}"].to_csv(scratch / f"earlier-{sheet}.tsv", sep="\t", index=False)
    os.sync()

    on_one_core = _refresh(scratch, INCREMENTAL_JOBS + OTHER_JOBS, "earlier-", cores=1)
    shutil.rmtree(scratch / "lake")
    from_nothing = _refresh(scratch, INCREMENTAL_JOBS, "earlier-")
    from_nothing |= _other_jobs(scratch, "earlier-")
    again = _refresh(scratch, INCREMENTAL_JOBS)
    again |= _other_jobs(scratch)

    for step, seconds in again.items():
        goal = None if step in OTHER_JOBS else 10
        yield Row(f"{step}, after one more study", seconds, "from nothing", from_nothing[step], goal)
    for job in ("ingest", *INCREMENTAL_JOBS, *OTHER_JOBS):
        yield Row(f"{job}, on {CORES} cores", from_nothing[job], "one core", on_one_core[job], 0.9 * CORES)


def _other_jobs(folder: Path, sheets: str = "") -> dict[str, float]:
    seconds = _refresh(folder, OTHER_JOBS, sheets)
    return {job: seconds[job] for job in OTHER_JOBS}


def _refresh(folder: Path, jobs: tuple[str, ...], sheets: str = "", cores: int = CORES) -> dict[str, float]:
    """The seconds of each job that ran, and of the whole command. ``sheets`` starts the names of the two sheets."""
    lines = ['lake = "lake"', "settle_seconds = 0", "[[source]]"]
    lines += [f'studies = "{sheets}studies.tsv"', f'samples = "{sheets}samples.tsv"']
    for job in jobs:
        lines += ["[[analysis]]", f'job = "{job}"']
        if job in JOBS_WITH_SETS:
            lines.append('gene_sets = ["pathways.gmt"]')
    (folder / "pipeline.toml").write_text("\n".join(lines))

    lake = xl.Lake(folder / "lake")
    earlier_runs = lake.snapshot().number if (folder / "lake").exists() else 0
    whole, _ = measured([*confined_to(cores), sys.executable, "-m", "exprlake", "refresh", folder / "pipeline.toml"])
    runs = lake.snapshot().runs[earlier_runs:]
    seconds = {run.job: (run.finished - run.started).total_seconds() for run in runs}
    return seconds | {"The whole command for those five": whole}
