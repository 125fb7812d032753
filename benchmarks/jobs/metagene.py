"""The paper's design, simulated: 22,283 features in eight cohorts of 1,136 tumours, and four cohorts of 571 with
follow-up. A replicate is of the cohort of 286; SciPy does two, and only ranks and multiplies, where ours goes on to
connectivity, shared neighbourhoods and ranks. Cox models have 300 patients, three covariates and a score. R fits 300
of the scores, and `coxph.fit` starts from the covariates' fit as ours does.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from benchmarks.harness import Row, build_lake, command, one_core, r_peer
from exprlake.analyses.metagene.settings import HYPOXIA_SEEDS
from exprlake.stats.metagene import Ranked, Rule, SeedNetwork, bootstrap, resample_counts, t_threshold
from exprlake.stats.ranks import fractional_ranks, unit_length
from exprlake.stats.survival import FollowUp, fit_each

FEATURES, PROGRAMMES, MODULE = 22_283, 20, 60
DERIVING = {"head and neck": (59, 20, 42), "breast": (149, 178, 87, 286, 315)}
TESTING = {"breast": (295,), "head and neck": (60,), "lung": (86, 130)}
REPLICATES, PATIENTS, FITS, PEER_FITS = 64, 300, 4000, 300


def measure(scratch: Path) -> Iterator[Row]:
    yield _replicate()
    yield from _cox(scratch)

    samples = _samples()
    features = [*HYPOXIA_SEEDS, *(f"G{i:05}" for i in range(len(HYPOXIA_SEEDS), FEATURES))]
    hypoxia = samples.pop("hypoxia").to_numpy()
    build_lake(scratch / "lake", samples, features, lambda rows: _values(hypoxia[rows]))
    quick = "--bootstraps", 16, "--seed-sets", 99, "--orders", 2, "--random-sets", 2, "--name", "compile"
    command("metagene", "--lake", scratch / "lake", "--where", "study = 'D59'", "--validate", "study = 'T60'", *quick)
    seconds, gigabytes = command("metagene", "--lake", scratch / "lake", "--where", "study like 'D%'")
    task = (
        "The whole command, in wall seconds: 1,000 bootstraps, 9,999 seed sets, 999 random signatures and the forests"
    )
    yield Row(task, seconds, gigabytes=gigabytes)


def _replicate() -> Row:
    values_gs = _values(np.random.default_rng(0).normal(size=286)).T.copy()
    seeds = np.arange(len(HYPOXIA_SEEDS))
    network = SeedNetwork(Ranked.of(values_gs), seeds, Rule(t_threshold(286, FEATURES)))
    counts_bs = resample_counts(np.arange(286), map(np.random.default_rng, range(REPLICATES)))

    def with_scipy() -> np.ndarray:
        unit_gs = unit_length(rankdata(values_gs.repeat(counts_bs[0], axis=1), axis=1))
        return unit_gs[seeds] @ unit_gs.T

    ours = one_core(lambda: bootstrap(network, counts_bs)) / REPLICATES
    return Row("One bootstrap replicate", ours, "SciPy `rankdata` and a product", one_core(with_scipy, 2), 10)


def _cox(scratch: Path) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    covariates_sp, shared_s = generator.normal(size=(PATIENTS, 3)), generator.normal(size=PATIENTS)
    scores_bs = fractional_ranks(shared_s + generator.normal(size=(FITS, PATIENTS)))
    outcome = _follow_up(0.3 * covariates_sp.sum(axis=1) + 0.5 * shared_s, generator)
    pd.DataFrame(outcome).join(pd.DataFrame(covariates_sp)).to_csv(
        scratch / "patients.tsv", sep="\t", index=False, header=["time", "event", "a", "b", "c"]
    )
    np.savetxt(scratch / "scores.tsv", scores_bs[:PEER_FITS].T, delimiter="\t")
    peers = r_peer("coxph.R", scratch / "patients.tsv", scratch / "scores.tsv")
    ours = one_core(lambda: fit_each(FollowUp.of(*outcome.values()), covariates_sp, scores_bs)) / FITS
    yield Row("One Cox fit of a batch", ours, "survival `coxph`", peers["coxph"], 50)
    yield Row("One Cox fit of a batch", ours, "survival `coxph.fit`", peers["coxph.fit"], 3)


def _samples() -> pd.DataFrame:
    generator, cohorts = np.random.default_rng(0), []
    for role, design in (("D", DERIVING), ("T", TESTING)):
        for tissue, size in ((tissue, size) for tissue, sizes in design.items() for size in sizes):
            hypoxia, age = generator.normal(size=size), generator.normal(60, 10, size).round()
            labels = {"study": f"{role}{size}", "sample": [f"S{i}" for i in range(size)], "tissue": tissue}
            clinical = {"age": age, "grade": generator.integers(1, 4, size), "node": generator.integers(0, 2, size)}
            outcome = _follow_up(0.5 * hypoxia + 0.03 * (age - 60), generator) if role == "T" else {}
            cohorts.append(pd.DataFrame(labels | {"hypoxia": hypoxia} | clinical | outcome))
    return pd.concat(cohorts, ignore_index=True)


def _follow_up(log_hazard: np.ndarray, generator: np.random.Generator) -> dict[str, np.ndarray]:
    lifetime, followed = generator.exponential(120 * np.exp(-log_hazard)), generator.uniform(24, 150, len(log_hazard))
    return {"time_months": np.minimum(lifetime, followed).round(1), "event": (lifetime <= followed).astype(int)}


def _values(hypoxia_s: np.ndarray) -> np.ndarray:
    """Every feature follows one of the programmes to some degree, so that random seeds have neighbourhoods too."""
    of_genes, generator = np.random.default_rng(1), np.random.default_rng(len(hypoxia_s))
    programme_g, loading_g = of_genes.integers(PROGRAMMES, size=FEATURES), of_genes.normal(0, 0.6, FEATURES)
    values_sg = generator.normal(size=(len(hypoxia_s), PROGRAMMES))[:, programme_g] * loading_g
    values_sg[:, :MODULE] += np.outer(hypoxia_s, np.linspace(1.6, 0.6, MODULE))
    return (8 + values_sg + generator.normal(size=values_sg.shape)).astype(np.float32)
