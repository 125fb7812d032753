"""The paper's design, simulated: 20,000 genes in 32 cancer and 23 other datasets, 2,915 arrays in all, with about
6,000 edges planted. The peers only compute correlations. They do so for one dataset of 10,000 genes (`bicor` with
gaps, 500), and their time is scaled up by datasets and pairs. Our scan with gaps runs on 8,192 genes and is scaled
likewise.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from corals.correlation.full.default import cor_full
from exprlake.analyses.coexpression.preparing import open_panel, prepare

import exprlake as xl
from benchmarks.harness import CORES, Row, build_lake, command, one_core, r_peer
from exprlake.analyses.coexpression.cohorts import criteria_for, select_datasets
from exprlake.analyses.coexpression.scanning import scan_network
from exprlake.analyses.context import Context
from exprlake.lake.transaction import transaction

GENES, CASES, CONTROLS, SAMPLES = 20_000, 32, 23, 53
PEER_GENES, PEER_GAPPY_GENES, GAPPY_GENES, MISSING = 10_000, 500, 8192, 0.03
WIDE_GENES, WIDE_MODULES, LONG_TIMES = 54_675, 260, 10
MODULE_GENES = 40


def measure(scratch: Path) -> Iterator[Row]:
    datasets = CASES + CONTROLS
    values = np.random.default_rng(0).standard_normal((SAMPLES, PEER_GENES))
    corals = one_core(lambda: cor_full(values)) * datasets * (GENES / PEER_GENES) ** 2
    peer = r_peer("bicor.R", PEER_GENES, PEER_GAPPY_GENES, SAMPLES, MISSING)
    bicor = peer["complete"] * datasets * (GENES / PEER_GENES) ** 2

    xl.coexpression(_lake(scratch / "compile", 600, 6, 6, missing=MISSING))
    complete = _lake(scratch / "complete", GENES, CASES, CONTROLS)
    scan, task = one_core(lambda: _scan(complete), 1), "The scan, from the lake, with moments, tests and relabellings"
    yield Row(task, scan, "CorALS, Pearson correlations alone", corals, 2.5)
    yield Row(task, scan, "WGCNA `bicor`, correlations alone", bicor, 4)
    seconds, gigabytes = command("coexpression", "--lake", scratch / "complete")
    yield Row("The whole command", seconds * CORES, "WGCNA `bicor`, correlations alone", bicor, 2, gigabytes)

    gappy = _lake(scratch / "gappy", GAPPY_GENES, CASES, CONTROLS, missing=MISSING)
    scan = one_core(lambda: _scan(gappy), 1) * (GENES / GAPPY_GENES) ** 2
    bicor = peer["gaps"] * datasets * (GENES / PEER_GAPPY_GENES) ** 2
    yield Row(f"The scan with {MISSING:.0%} of values missing", scan, "WGCNA `bicor`, correlations alone", bicor, 100)

    sizes = {
        "wide": (WIDE_GENES, CASES, CONTROLS, WIDE_MODULES),
        "long": (GENES, LONG_TIMES * CASES, LONG_TIMES * CONTROLS, 8),
    }
    for name, (genes, cases, controls, modules) in sizes.items():
        lake = _lake(scratch / name, genes, cases, controls, modules)
        seconds, gigabytes = command("coexpression", "--lake", scratch / name, "--min-rms", 0.5)
        size = f"{genes:,} genes, {cases + controls} datasets and {len(lake.frame('coexpression_edges')):,} edges"
        yield Row(f"The whole command on {size} (goal: under 6 GB)", seconds * CORES, gigabytes=gigabytes)


def _lake(path: Path, genes: int, cases: int, controls: int, modules: int = 8, missing: float = 0.0) -> xl.Lake:
    """Each module's genes, which are scattered, follow one factor in the cancer datasets."""
    dataset_s = np.repeat(np.arange(cases + controls), SAMPLES)
    samples = pd.DataFrame({"study": [f"D{d:03}" for d in dataset_s], "sample": range(len(dataset_s))}).astype(str)
    samples["disease"] = np.where(dataset_s < cases, "cancer", "normal")
    generator = np.random.default_rng(0)
    members_mg = generator.permutation(genes)[: modules * MODULE_GENES].reshape(modules, -1)

    def values_of(rows: np.ndarray) -> np.ndarray:
        values_sg = 8 + generator.standard_normal((len(rows), genes), np.float32)
        if dataset_s[rows[0]] < cases:
            values_sg[:, members_mg] += 1.3 * generator.standard_normal((len(rows), modules, 1), np.float32)
        if missing:
            values_sg[generator.random(values_sg.shape) < missing] = np.nan
        return values_sg

    build_lake(path, samples, [f"G{i:05}" for i in range(genes)], values_of)
    return xl.Lake(path, master="none")


def _scan(lake: xl.Lake) -> None:
    """The job up to its edge list. Nothing is published, so no later run can reuse the moments."""
    with transaction(lake.storage) as opened:
        context = Context(lake, opened.snapshot, xl.coexpression.settings(), opened.writer)
        aligned, datasets = select_datasets(context)
        datasets = prepare(context, aligned, datasets)
        criteria = criteria_for(datasets, context.settings)
        scan_network(context, open_panel(aligned.reader, datasets, criteria.min_cases, criteria.min_controls), criteria)
