"""5,000 sets of 15 to 500 genes (120 on average) in 10,000 samples of 20,000 genes. Times are core-seconds for all
of that, scaled from a part: the work of every program is linear in the samples. GSVA scores 500 of the sets, and its
ranking is timed apart. decoupler has no ssGSEA, so its quickest rank-based score of single samples stands in.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, build_lake, command, one_core, r_peer
from exprlake.formats.gene_sets import write_gmt
from exprlake.stats.scoring import GeneWeights, Scorer

GENES = 20_000
SETS = 5000
SAMPLES = 10_000
OUR_SAMPLES = 512
GSEAPY_SAMPLES = 10
DECOUPLER_SAMPLES = 128
GSVA_SAMPLES = 12
GSVA_SETS = 500
STUDY_SIZE = 250
TASK = "ssGSEA of 5,000 sets in 10,000 samples"


def measure(scratch: Path) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    genes = np.array([f"G{i:05}" for i in range(GENES)], dtype=object)
    sizes = np.clip(generator.lognormal(4.4, 0.95, SETS), 15, 500).astype(int)
    members = [np.sort(generator.choice(GENES, size, replace=False)) for size in sizes]
    sets = {f"SET{k:04}": genes[own].tolist() for k, own in enumerate(members)}
    values_sg = _values(np.arange(OUR_SAMPLES))
    frame = pd.DataFrame(values_sg, [f"S{i}" for i in range(OUR_SAMPLES)], genes)

    weights = GeneWeights.of(members)
    ours = one_core(lambda: Scorer.of([values_sg], "ssgsea").score(weights)) * SAMPLES / OUR_SAMPLES
    scores_ks = Scorer.of([values_sg[:GSVA_SAMPLES]], "ssgsea").score(weights)
    yield Row(TASK, ours, "GSVA", _gsva(scratch, frame, sets, scores_ks), 50)
    yield Row(TASK, ours, "GSEApy", _gseapy(frame, sets), 3)
    yield Row(TASK, ours, "decoupler `aucell`", _decoupler(frame, sets), 3)
    by_rank = one_core(lambda: Scorer.of([values_sg], "rank").score(weights)) * SAMPLES / OUR_SAMPLES
    yield Row("The default rank score of the same", by_rank)

    number = np.arange(SAMPLES)
    samples = pd.DataFrame({"study": [f"D{n:02}" for n in number // STUDY_SIZE], "sample": [f"S{n}" for n in number]})
    build_lake(scratch / "lake", samples.assign(tissue="lung"), genes.tolist(), _values)
    write_gmt(str(scratch / "sets.gmt"), sets)
    options = "--signatures", scratch / "sets.gmt", "--scoring", "ssgsea", "--keep-repeats"
    seconds, gigabytes = command("scores", "--lake", scratch / "lake", *options)
    yield Row("The whole command, in wall seconds, with its table of 50 million rows", seconds, gigabytes=gigabytes)


def _values(rows: np.ndarray) -> np.ndarray:
    level_g = np.random.default_rng(1).uniform(4, 12, GENES).astype(np.float32)
    return level_g + np.random.default_rng(int(rows[0])).standard_normal((len(rows), GENES), np.float32)


def _gsva(scratch: Path, frame: pd.DataFrame, sets: dict[str, list[str]], scores_ks: np.ndarray) -> float:
    frame[:GSVA_SAMPLES].T.astype(np.float64).to_csv(scratch / "values.tsv", sep="\t")
    write_gmt(str(scratch / "part.gmt"), dict(list(sets.items())[:GSVA_SETS]))
    seconds = r_peer("gsva.R", scratch / "values.tsv", scratch / "part.gmt", scratch / "gsva.tsv")
    np.testing.assert_allclose(scores_ks[:GSVA_SETS], np.loadtxt(scratch / "gsva.tsv"), rtol=0, atol=1e-6)
    return (seconds["ranking"] + seconds["walks"] * SETS / GSVA_SETS) * SAMPLES / GSVA_SAMPLES


def _gseapy(frame: pd.DataFrame, sets: dict[str, list[str]]) -> float:
    import gseapy

    def score(samples: int) -> object:
        return gseapy.ssgsea(frame[:samples].T, sets, outdir=None, min_size=1, max_size=GENES, threads=1, no_plot=True)

    return _scaled(score, GSEAPY_SAMPLES)


def _decoupler(frame: pd.DataFrame, sets: dict[str, list[str]]) -> float:
    import decoupler
    import numba

    numba.set_num_threads(1)
    network = pd.DataFrame(
        [(name, gene) for name, genes in sets.items() for gene in genes], columns=["source", "target"]
    )
    decoupler.mt.aucell(frame[:2], network[:500], tmin=1)  # compiles
    return _scaled(lambda samples: decoupler.mt.aucell(frame[:samples], network, tmin=1), DECOUPLER_SAMPLES)


def _scaled(score: Callable[[int], object], samples: int) -> float:
    """From the difference between two runs, so that what a peer spends once on reading the sets is not multiplied."""
    seconds = []
    for count in (2, 2 + samples):
        started = time.process_time()
        score(count)
        seconds.append(time.process_time() - started)
    return (seconds[1] - seconds[0]) * SAMPLES / samples
