"""The paper's design, simulated: 20,000 genes in 32 cancer and 23 other datasets, 2,915 arrays in all, with about
6,000 edges planted. The peers only compute correlations. They do so for one dataset at their best block size, among
2,000 to 4,000 genes (`bicor` with gaps, 250 and 500), and their time is scaled up by datasets and pairs. Our job with
gaps runs on 8,192 genes and is scaled likewise. The whole command counts its wall time on every core, Spark's start
included.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from corals.correlation.full.default import cor_full

import exprlake as xl
from benchmarks.harness import CORES, Row, build_lake, command, one_core, r_peer

GENES = 20_000
CASES = 32
CONTROLS = 23
SAMPLES = 53
MODULE_GENES = 40
PEER_BLOCKS = (2000, 3000, 4000)
GAPPY_GENES = 8192
MISSING = 0.03
WIDE_GENES = 54_675
WIDE_MODULES = 260
BICOR = "WGCNA `bicor`, correlations alone"


def measure(scratch: Path) -> Iterator[Row]:
    pairs = math.comb(GENES, 2) * (CASES + CONTROLS)
    blocks = [np.random.default_rng(0).standard_normal((SAMPLES, genes)) for genes in PEER_BLOCKS]
    corals = pairs * min(one_core(partial(cor_full, block)) / math.comb(block.shape[1], 2) for block in blocks)
    bicor = {name: pairs * seconds for name, seconds in r_peer("bicor.R", SAMPLES, MISSING).items()}

    xl.coexpression(_lake(scratch / "compile", 600, 6, 6, missing=MISSING))
    seconds = one_core(partial(xl.coexpression, _lake(scratch / "job", GENES, CASES, CONTROLS)), 1)
    task = "The job on one core, from the lake to its tables"
    yield Row(task, seconds, "CorALS, Pearson correlations alone", corals, 2)
    yield Row(task, seconds, BICOR, bicor["complete"], 7)

    _lake(scratch / "command", GENES, CASES, CONTROLS)
    seconds, gigabytes = command("coexpression", "--lake", scratch / "command")
    yield Row("The whole command", seconds * CORES, BICOR, bicor["complete"], 7, gigabytes)

    gappy = _lake(scratch / "gappy", GAPPY_GENES, CASES, CONTROLS, missing=MISSING)
    seconds = one_core(partial(xl.coexpression, gappy), 1) * (GENES / GAPPY_GENES) ** 2
    yield Row(f"The job with {MISSING:.0%} of values missing", seconds, BICOR, bicor["gaps"], 100)

    wide = _lake(scratch / "wide", WIDE_GENES, CASES, CONTROLS, WIDE_MODULES)
    seconds, gigabytes = command("coexpression", "--lake", scratch / "wide")
    size = f"{WIDE_GENES:,} genes and {len(wide.frame('coexpression_edges')):,} edges"
    yield Row(f"The whole command on {size}", seconds * CORES, gigabytes=gigabytes)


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
