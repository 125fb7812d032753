"""The paper's design, simulated: 54,675 probesets by 5,938 samples of 15 tissues in 212 studies, a tenth of them
with an effect. The peers fit 24 of the features, and their time is scaled up. lme4's `refit` only swaps the
response, which is less than a relabelling needs.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from flash_mm import lmmfit

from benchmarks.harness import CORES, Row, build_lake, command, one_core, r_peer
from exprlake.demo.designs import PAPER_FEATURES, mixed_features, paper_samples
from exprlake.stats.mixed import Estimand, Shuffle, build_design, fit_mixed, parse_formula

FORMULA = "y ~ disease + (1|tissue) + (1|study) + (1|tissue:disease) + (1|study:disease)"
TILE, PEER_FEATURES = 4096, 24


def measure(scratch: Path) -> Iterator[Row]:
    samples, generator = paper_samples(), np.random.default_rng(0)
    effects = generator.normal(0, 1, PAPER_FEATURES) * (generator.random(PAPER_FEATURES) < 0.1)
    values_sg = np.hstack(
        [mixed_features(samples, part, seed) for seed, part in enumerate(np.array_split(effects, 13))]
    )
    tile = values_sg[:, :TILE].copy()

    samples.to_csv(scratch / "samples.tsv", sep="\t", index=False)
    header = "\t".join(f"f{i}" for i in range(PEER_FEATURES))
    np.savetxt(scratch / "values.tsv", tile[:, :PEER_FEATURES], delimiter="\t", header=header, comments="")
    lme4 = r_peer("lme4.R", scratch / "samples.tsv", scratch / "values.tsv", FORMULA)

    design = build_design(samples, parse_formula(FORMULA), Estimand("disease", "cancer", "normal"))
    model = design.model()
    fit = one_core(lambda: fit_mixed(model, model.summarise(tile), satterthwaite=False)) / TILE
    yield Row("One fit, from the values", fit, "lme4 `lmer`", lme4["lmer"], 1000)

    z = np.hstack([np.eye(group.max() + 1)[group] for group in design.groups])
    sizes = [int(group.max()) + 1 for group in design.groups]
    flash = one_core(lambda: lmmfit(tile[:, :PEER_FEATURES].T.astype(float), design.fixed_sc, z, d=sizes), 1)
    yield Row("One fit, from the values", fit, "flash-mm", flash / PEER_FEATURES, 2)

    shuffle = Shuffle(design, samples["tissue"].factorize()[0], draws=10_000, seed=0)
    start = fit_mixed(model, model.summarise(tile), satterthwaite=False).ratios
    refit = one_core(lambda: shuffle.refit(tile, range(2), start)) / (2 * TILE)
    yield Row("One refit in the paper's shuffle", refit, "lme4 `refit`", lme4["refit"], 500)

    build_lake(scratch / "lake", samples, [f"P{i:05}" for i in range(PAPER_FEATURES)], lambda rows: values_sg[rows])
    command(
        "differential", "--lake", scratch / "lake", "--where", "tissue in ('bone', 'prostate')", "--name", "compile"
    )
    seconds, gigabytes = command("differential", "--lake", scratch / "lake")
    task = "The whole command, with Satterthwaite tests and 10,000 draws"
    yield Row(task, seconds * CORES, "lmerTest, fits alone", lme4["lmerTest"] * PAPER_FEATURES, 200, gigabytes)
