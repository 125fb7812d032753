"""`exprlake report`, whole, in wall seconds. The real lake is the 56 public studies with every job that needs no
labels of subtypes, and is measured only where those studies are at hand. The large lake has 2,000 simulated studies of
20 samples and 2,048 genes, with `differential`, `atlas` and a `modulemap` whose map comes in parts. A page's time runs
from asking Chromium for it, from disk, until its tables and figures are drawn.
"""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import exprlake as xl
from benchmarks.harness import Row, build_lake, command
from exprlake.analyses import jobs
from tests.report.browsing import FLAGS, draw_all, visit
from tests.shared_data import DATA

STUDIES = 2000
SAMPLES_PER_STUDY = 20
GENES = 2048
MODULE_SIZE = 16
TISSUES = 20


def measure(scratch: Path) -> Iterator[Row]:
    if DATA.exists():
        yield _report("The real lake", _real_lake(scratch), scratch / "real-report")
        yield _opening("A gene's page there", scratch / "real-report", "gene.html#TOP2A")
    site = scratch / "large-report"
    yield _report(f"{STUDIES:,} studies", _large_lake(scratch), site)
    yield _opening("A gene's page there", site, "gene.html#G1")
    yield _opening("A part of its module map", site, "modulemap_part-1.html")
    yield _opening(f"Its atlas of {STUDIES * SAMPLES_PER_STUDY:,} samples, with every figure", site, "atlas.html")


def _real_lake(scratch: Path) -> xl.Lake:
    lake = xl.Lake(scratch / "real")
    lake.ingest(studies=DATA / "studies.tsv", samples=DATA / "samples.tsv", genes=DATA / "genesets/genes.tsv.gz")
    for name in ("differential", "coexpression", "modulemap", "atlas"):
        jobs()[name](lake, gene_sets=[DATA / "genesets/hallmark.v7.0.gmt"])
    for name in ("duplicates", "metagene", "survival"):
        jobs()[name](lake)
    return lake


def _large_lake(scratch: Path) -> xl.Lake:
    """Each run of ``MODULE_SIZE`` genes is a set, which the tumours of each tissue raise, lower or leave."""
    number_s = np.arange(STUDIES * SAMPLES_PER_STUDY)
    study_s = number_s // SAMPLES_PER_STUDY
    tissue_s = study_s % TISSUES
    is_cancer_s = number_s % 2 == 0
    samples = pd.DataFrame(
        {
            "study": [f"STUDY-{study}" for study in study_s],
            "sample": [f"S{number}" for number in number_s],
            "tissue": [f"tissue {tissue}" for tissue in tissue_s],
            "disease": np.where(is_cancer_s, "cancer", "normal"),
        }
    )
    generator = np.random.default_rng(0)
    effect_tk = generator.choice([-3, 0, 3], (TISSUES, GENES // MODULE_SIZE), p=[0.1, 0.8, 0.1])
    effect_tg = np.repeat(effect_tk, MODULE_SIZE, axis=1)
    level_g = generator.normal(8, 2, GENES)

    def values_of(rows: np.ndarray) -> np.ndarray:
        noise_sg = generator.normal(0, 0.5, (len(rows), GENES))
        return (level_g + is_cancer_s[rows, None] * effect_tg[tissue_s[rows]] + noise_sg).astype(np.float32)

    genes = [f"G{number}" for number in range(GENES)]
    lake = build_lake(scratch / "large", samples, genes, values_of)
    sets = [[f"SET_{first}", "", *genes[first : first + MODULE_SIZE]] for first in range(0, GENES, MODULE_SIZE)]
    (scratch / "sets.gmt").write_text("".join("\t".join(line) + "\n" for line in sets))
    xl.differential(lake, keep_repeats=True)
    xl.atlas(lake, keep_repeats=True)
    xl.modulemap(lake, gene_sets=[scratch / "sets.gmt"], keep_repeats=True)
    return lake


def _report(name: str, lake: xl.Lake, site: Path) -> Row:
    seconds, gigabytes = command("report", "--lake", lake.storage.uri, "--output", site)
    megabytes = sum(file.stat().st_size for file in site.iterdir()) / 1e6
    return Row(f"{name}: a site of {megabytes:.0f} MB, in wall seconds", seconds, gigabytes=gigabytes)


def _opening(name: str, site: Path, address: str) -> Row:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(offline=True)
        started = time.perf_counter()
        visit(page, f"{site.as_uri()}/{address}")
        draw_all(page)
        return Row(f"{name}, in wall seconds", time.perf_counter() - started)
