"""Two simulated compendia of a cluster's size, and a tenth of each, through the command line on one machine.

Each study is a Parquet file of tumours and normals of one of 20 tissues, with the demo's planted programmes and
follow-up. Jobs run with their defaults and the demo's 84 gene sets. CPU time and memory are sampled five times a
second over the command's processes: the driver is Python's, and a task's is the largest of the workers'. A job too
small for Spark has no tasks. Each command is confined to two cores, JVM and all, and at full size it runs again on one.
The serial share is the part of the time on one core that the second core does not halve. It includes the 4 to 5 seconds
in which Python and Spark start.
"""

import json
import os
import shutil
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import confined_to, machine, usage_of
from exprlake.demo.simulate import ACTIVITY, LOG_HAZARD_PER_SD
from exprlake.demo.truth import PROGRAMME_SIZE, Truth, pathways, plant
from exprlake.formats.gene_sets import write_gmt
from exprlake.stats.streams import stream

RESULTS = Path(__file__).with_name("results") / "large"
ONE_CORE = "-one-core"
TISSUES = 20
SETS = ("--gene-sets", "pathways.gmt")
COMMANDS = {
    "ingest": ("--studies", "studies.tsv", "--samples", "samples.tsv"),
    "duplicates": (),
    "differential": SETS,
    "atlas": (),
    "modulemap": SETS,
    "metagene": (),
    "coexpression": (),
}


@dataclass(frozen=True)
class Size:
    studies: int
    samples_per_study: int
    genes: int

    def __str__(self) -> str:
        return f"{self.studies * self.samples_per_study:,} samples of {self.studies:,} studies by {self.genes:,} genes"


SIZES = {
    "tall-tenth": Size(2000, 25, 2048),
    "tall": Size(20_000, 25, 2048),
    "wide-tenth": Size(200, 50, 20_000),
    "wide": Size(2000, 50, 20_000),
}


def write_compendium(folder: Path, size: Size) -> None:
    """``studies.tsv`` with its files, ``samples.tsv`` and ``pathways.gmt``."""
    (folder / "studies").mkdir(parents=True)
    truth = plant(size.genes, seed=0)
    level_tg = stream(0, "levels").uniform(6, 11, size.genes) + stream(0, "tissues").normal(
        0, 0.7, (TISSUES, size.genes)
    )
    names = [f"GSE{number + 1}" for number in range(size.studies)]
    labels = [_write_study(folder, name, n % TISSUES, truth, level_tg, size) for n, name in enumerate(names)]
    samples = pd.DataFrame({column: np.concatenate([own[column] for own in labels]) for column in labels[0]})
    samples.to_csv(folder / "samples.tsv", sep="\t", index=False)
    studies = pd.DataFrame({"study": names, "file": [f"studies/{name}.parquet" for name in names], "scale": "log2"})
    studies.to_csv(folder / "studies.tsv", sep="\t", index=False)
    write_gmt(str(folder / "pathways.gmt"), pathways(truth, seed=0))


def _write_study(folder: Path, name: str, tissue: int, truth: Truth, level_tg: np.ndarray, size: Size) -> dict:
    """Write one study's file, and return its labels by column."""
    generator = stream(0, "large", name)
    count = size.samples_per_study
    cancer_s = np.arange(count) < 0.6 * count
    values_sg = 0.4 * generator.standard_normal((count, size.genes), np.float32)
    values_sg += level_tg[tissue] + generator.normal(0, 0.3, size.genes)
    values_sg[cancer_s] += truth.effects + generator.normal(0, 0.15, size.genes)
    noise = {programme: generator.standard_normal(count) for programme in ACTIVITY}
    for programme, (mean, tumour_sd, normal_sd) in ACTIVITY.items():
        activity_s = np.where(cancer_s, mean + tumour_sd * noise[programme], normal_sd * noise[programme])
        values_sg[:, truth.programmes[programme]] += np.outer(activity_s, np.linspace(1.2, 0.6, PROGRAMME_SIZE))

    samples = [f"{name}_{number}" for number in range(count)]
    table = pa.table({"gene": truth.genes, **dict(zip(samples, values_sg, strict=True))})
    pq.write_table(table, folder / "studies" / f"{name}.parquet", compression="none", use_dictionary=False)
    lifetime_s = generator.exponential(70 / np.exp(LOG_HAZARD_PER_SD * noise["HYPOXIA"]))
    followed_s = generator.uniform(24, 150, count)
    return {
        "study": [name] * count,
        "sample": samples,
        "tissue": [f"tissue {tissue + 1}"] * count,
        "disease": np.where(cancer_s, "cancer", "normal"),
        "time_months": np.where(cancer_s, np.minimum(lifetime_s, followed_s).round(1) + 0.1, np.nan),
        "event": np.where(cancer_s, lifetime_s <= followed_s, np.nan),
    }


def measure(name: str, folder: Path) -> None:
    """Store each command's usage as it ends. Co-expression needs datasets of 16 samples, which the tall ones lack."""
    write_compendium(folder, SIZES[name])
    os.sync()
    cores_by_run = {name: 2} if name.endswith("tenth") else {name: 2, name + ONE_CORE: 1}
    usages: dict[str, dict] = {run: {} for run in cores_by_run}
    RESULTS.mkdir(exist_ok=True)
    for command, options in COMMANDS.items():
        if command == "coexpression" and not name.startswith("wide"):
            continue
        for run, cores in cores_by_run.items():
            arguments = [*confined_to(cores), sys.executable, "-m", "exprlake", command, "--lake", run, *options]
            usages[run][command] = asdict(usage_of(arguments, folder))
            print(run, command, usages[run][command], flush=True)
            stored = {"machine": machine(), "usages": usages[run]}
            (RESULTS / f"{run}.json").write_text(json.dumps(stored, indent=1) + "\n")
        if command == "ingest":
            shutil.rmtree(folder / "studies")
            for run in cores_by_run.keys() - {name}:  # two lakes of links to the same files fit the page cache
                shutil.rmtree(folder / run)
                shutil.copytree(folder / name, folder / run, copy_function=os.link)
