"""A simulated study of 60,000 genes by 1,000 samples, with negative-binomial counts at unequal depths. edgeR gets the
first 100 samples, and its time is scaled up. Ours in the second row also tells the unit, checks each sample and takes
the logarithms.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, one_core, r_peer
from exprlake.compendium.ingest.conversion import convert
from exprlake.formats.matrix import Matrix
from exprlake.stats.counts import tmm_factors

GENES = 60_000
SAMPLES = 1000
PEER_SAMPLES = 100


def measure(scratch: Path) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    mean_g = np.exp(generator.normal(1, 3, GENES))
    counts_sg = np.empty((SAMPLES, GENES), dtype=np.float32)
    for counts_g, depth in zip(counts_sg, generator.uniform(0.5, 2, SAMPLES), strict=True):
        counts_g[:] = generator.poisson(mean_g * depth * generator.gamma(10, 0.1, GENES))
    counts_sg[:PEER_SAMPLES].tofile(scratch / "counts")
    peer = r_peer("tmm.R", scratch / "counts", GENES, PEER_SAMPLES)
    scale_up = SAMPLES / PEER_SAMPLES

    seconds = one_core(lambda: tmm_factors(counts_sg), 2)
    yield Row("TMM factors", seconds, "edgeR `calcNormFactors`", peer["tmm"] * scale_up, 2)

    genes = [f"G{number}" for number in range(GENES)]
    samples = [f"S{number}" for number in range(SAMPLES)]
    seconds = one_core(lambda: convert(Matrix(genes, samples, counts_sg.copy()), None, "study.tsv"), 2)
    peer_seconds = (peer["tmm"] + peer["cpm"]) * scale_up
    yield Row("From counts to stored values", seconds, "edgeR `calcNormFactors` and `cpm`", peer_seconds, 2)
