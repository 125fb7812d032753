"""Four simulated workloads, in each of which a tenth of the features have an effect.

- The paper's design: 54,675 probesets by 5,938 samples of 15 tissues in 212 studies. lme4 and lmerTest fit 12 of the
  features, and their time is scaled up. lme4's `refit` only swaps the response, which is less than a relabelling needs.
- Pooling 30 studies of 20,000 genes. metafor pools 200 of them.
- 500 studies of 60 samples and 20,000 genes, in 10 tissues. limma fits one study ten times, with its values in memory.
- One study of counts, 60,000 genes by 1,000 samples. The peer runs `filterByExpr`, TMM, voom and limma on a quarter
  of the samples, with its counts in memory.

Commands are timed from start to exit, in one process on one core. Beside limma they run with `--keep-repeats`, since
the peer does not look for repeated specimens. The row for one more study has every default, Spark included.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from flash_mm import lmmfit

import exprlake as xl
from benchmarks.harness import Row, build_lake, command, one_core, r_peer
from exprlake.demo.designs import PAPER_FEATURES, mixed_features, negative_binomial_counts, paper_samples
from exprlake.stats.mixed import Estimand, Shuffle, build_design, fit_mixed, parse_formula
from exprlake.stats.pooling import pooled_test
from exprlake.stats.random_effects import random_effects

FORMULA = "y ~ disease + (1|tissue) + (1|study) + (1|tissue:disease) + (1|study:disease)"
TILE = 2048
PEER_FEATURES = 12
GENES = 20_000
STUDIES = 500
STUDY_SAMPLES = 60
COUNT_GENES = 60_000
COUNT_SAMPLES = 1000


def measure(scratch: Path) -> Iterator[Row]:
    yield from papers_design(scratch)
    yield from pooling(scratch)
    yield from many_studies(scratch)
    yield from counts(scratch)


def papers_design(scratch: Path) -> Iterator[Row]:
    samples = paper_samples()
    parts = np.array_split(_effects(PAPER_FEATURES), 13)
    values_sg = np.hstack([mixed_features(samples, part, seed) for seed, part in enumerate(parts)])
    tile_sg = values_sg[:, :TILE].copy()
    weights_sg = np.random.default_rng(0).lognormal(0, 0.5, tile_sg.shape).astype(np.float32)

    samples.to_csv(scratch / "samples.tsv", sep="\t", index=False)
    np.savetxt(scratch / "values.tsv", tile_sg[:, :PEER_FEATURES], delimiter="\t")
    np.savetxt(scratch / "weights.tsv", weights_sg[:, :PEER_FEATURES], delimiter="\t")
    lme4 = r_peer("lme4.R", scratch / "samples.tsv", scratch / "values.tsv", FORMULA, scratch / "weights.tsv")

    lake = scratch / "paper"
    build_lake(lake, samples, _names(PAPER_FEATURES), lambda rows: values_sg[rows])
    _run(lake, "--where", "tissue in ('bone', 'prostate')", "--name", "compile", "--variances")
    all_fits = lme4["lmerTest"] * PAPER_FEATURES
    seconds, gigabytes = _run(lake)
    yield Row("The whole command, on the paper's design", seconds, "lmerTest, fits alone", all_fits, 500, gigabytes)
    seconds, gigabytes = _run(lake, "--df", "satterthwaite")
    yield Row("The same with `--df satterthwaite`", seconds, "lmerTest, fits alone", all_fits, 500, gigabytes)

    design = build_design(samples, parse_formula(FORMULA), Estimand("disease", "cancer", "normal"))
    model = design.model()
    fit = one_core(lambda: fit_mixed(model, model.summarise(tile_sg), satterthwaite=False)) / TILE
    yield Row("One mixed model, from the values", fit, "lme4 `lmer`", lme4["lmer"], 1000)

    indicators = np.hstack([np.eye(group.max() + 1)[group] for group in design.groups])
    sizes = [int(group.max()) + 1 for group in design.groups]
    flash = one_core(lambda: lmmfit(tile_sg[:, :4].T.astype(float), design.fixed_sc, indicators, d=sizes), 1)
    yield Row("One mixed model, from the values", fit, "flash-mm", flash / 4, 2)

    weighted = one_core(lambda: fit_mixed(model, model.summarise(tile_sg, weights_sg=weights_sg))) / TILE
    yield Row("One weighted mixed model, with its test", weighted, "lmerTest", lme4["weighted"], 500)

    shuffle = Shuffle(design, samples["tissue"].factorize()[0], draws=10_000, seed=0)
    start = fit_mixed(model, model.summarise(tile_sg), satterthwaite=False).ratios
    refit = one_core(lambda: shuffle.refit(tile_sg, range(2), start)) / (2 * TILE)
    yield Row("One refit in the paper's shuffle", refit, "lme4 `refit`", lme4["refit"], 500)


def pooling(scratch: Path) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    variance_d = 4 / generator.integers(10, 120, 30)
    errors_dg = np.sqrt(variance_d[:, None] * np.ones(GENES)).astype(np.float32)
    spread_dg = np.hypot(errors_dg, generator.lognormal(-1.2, 0.5, GENES))
    estimates_dg = generator.normal(_effects(GENES), spread_dg).astype(np.float32)
    np.savetxt(scratch / "estimates.tsv", estimates_dg[:, :200], delimiter="\t")
    np.savetxt(scratch / "errors.tsv", errors_dg[:, :200], delimiter="\t")
    metafor = r_peer("metafor.R", scratch / "estimates.tsv", scratch / "errors.tsv")

    seconds = one_core(lambda: random_effects(estimates_dg, errors_dg)) / GENES
    yield Row("One gene's pooled estimate and I²", seconds, "metafor `rma`, DL", metafor["DL"], 1000)
    seconds = one_core(lambda: pooled_test(estimates_dg, variance_d)) / GENES
    task = "One gene's pooled test, with the prior and leaving one out"
    yield Row(task, seconds, "metafor `rma`, one REML fit", metafor["REML"], 1000)


def many_studies(scratch: Path) -> Iterator[Row]:
    number_s = np.arange((STUDIES + 1) * STUDY_SAMPLES)
    study_s = number_s // STUDY_SAMPLES
    samples = _sheet(number_s).assign(
        study=[f"STUDY{study:03}" for study in study_s], tissue=[f"tissue {study % 10}" for study in study_s]
    )
    effects = _effects(GENES)

    def values_of(rows: np.ndarray) -> np.ndarray:
        generator = np.random.default_rng(rows[0])
        values_sg = generator.standard_normal((len(rows), GENES), dtype=np.float32)
        values_sg += generator.normal(8, 1, GENES).astype(np.float32)
        values_sg[1::2] += generator.normal(effects, 0.3).astype(np.float32)
        return values_sg

    values_of(np.arange(STUDY_SAMPLES)).tofile(scratch / "study.bin")
    limma = r_peer("limma.R", "limma", scratch / "study.bin", STUDY_SAMPLES, GENES)
    lake = scratch / "many"
    build_lake(lake, samples, _names(GENES), values_of)

    shutil.copytree(lake, scratch / "growing", copy_function=os.link)
    all_but_one = ("--where", f"study < 'STUDY{STUDIES:03}'")

    seconds, gigabytes = _run(lake, "--keep-repeats", *all_but_one)
    peer = STUDIES * (limma["limma"] + limma["pooling"])
    yield Row("The whole command, on 500 studies", seconds, "limma, then vectorised DL", peer, 5, gigabytes)
    first, _ = command("differential", "--lake", scratch / "growing", *all_but_one)
    again, gigabytes = command("differential", "--lake", scratch / "growing")
    yield Row("The default command after one more study, wall time", again, "its first run", first, 10, gigabytes)


def counts(scratch: Path) -> Iterator[Row]:
    samples = _sheet(np.arange(COUNT_SAMPLES))
    counts_sg = negative_binomial_counts(np.arange(200) % 2, _effects(COUNT_GENES), seed=0).astype(np.float32)
    # Drawing them all would take longer than everything else here, so the samples are mixtures of 200.
    generator = np.random.default_rng(0)
    side_s = np.arange(COUNT_SAMPLES) % 2
    parents = [counts_sg[2 * generator.integers(100, size=COUNT_SAMPLES) + side_s] for _ in range(2)]
    counts_sg = np.where(generator.random(parents[0].shape, dtype=np.float32) < 0.5, *parents)
    counts_sg[: COUNT_SAMPLES // 4].tofile(scratch / "counts.bin")
    voom = r_peer("limma.R", "voom", scratch / "counts.bin", COUNT_SAMPLES // 4, COUNT_GENES)

    matrix = pd.DataFrame(counts_sg.T, pd.Index(_names(COUNT_GENES), name="gene"), samples["sample"])
    matrix.reset_index().to_parquet(scratch / "COUNTS.parquet", compression=None, use_dictionary=False)
    samples.to_csv(scratch / "counts.tsv", sep="\t", index=False)
    lake = xl.Lake(scratch / "counts", master="none")
    lake.ingest(scratch / "COUNTS.parquet", samples=scratch / "counts.tsv", scale="counts")
    _run(scratch / "counts", "--keep-repeats", "--where", "sample < 'S00008'", "--name", "compile")
    seconds, gigabytes = _run(scratch / "counts", "--keep-repeats")
    yield Row("The whole command, on one study of counts", seconds, "limma-voom", 4 * voom["voom"], 10, gigabytes)


def _run(lake: Path, *options: str) -> tuple[float, float]:
    return command("differential", "--lake", lake, "--master", "none", *options)


def _effects(features: int) -> np.ndarray:
    generator = np.random.default_rng(0)
    return generator.normal(0, 1, features) * (generator.random(features) < 0.1)


def _names(features: int) -> list[str]:
    return [f"G{number:05}" for number in range(features)]


def _sheet(number_s: np.ndarray) -> pd.DataFrame:
    names = [f"S{number:05}" for number in number_s]
    return pd.DataFrame({"sample": names, "disease": np.where(number_s % 2, "cancer", "normal")})
