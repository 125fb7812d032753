"""The sample design of Torrente et al. 2016, and simulated arrays and counts for any design."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from exprlake.stats.mixed.design import levels_of
from exprlake.stats.streams import stream

PAPER_FEATURES = 54_675
PAPER_STUDIES = 212
PAPER_COUNTS = {
    "lung": (309, 447),
    "bone": (37, 23),
    "brain": (330, 474),
    "breast": (926, 222),
    "colon": (575, 168),
    "fat": (72, 448),
    "gastro-intestinal": (293, 79),
    "head and neck": (96, 84),
    "kidney": (44, 269),
    "mesenchymal": (129, 54),
    "pancreas": (73, 48),
    "prostate": (88, 21),
    "skin": (61, 148),
    "smooth muscle": (73, 123),
    "uterus": (79, 145),
}
TYPICAL_SDS = {("tissue",): 0.8, ("study",): 0.7, ("tissue", "disease"): 0.5, ("study", "disease"): 0.35}
"""In units of the residual SD."""


def paper_samples(seed: int = 0) -> pd.DataFrame:
    """5,938 samples of 15 tissues in 212 studies. Most studies hold one disease state; a few span tissues."""
    generator = stream(seed, "paper design")
    spanning = 6
    shares = np.sqrt([sum(counts) for counts in PAPER_COUNTS.values()])
    ends = spanning + np.round((PAPER_STUDIES - spanning) * np.cumsum(shares) / shares.sum()).astype(int)
    rows = []
    for (tissue, counts), first, end in zip(PAPER_COUNTS.items(), [spanning, *ends], ends, strict=False):
        own = np.arange(first, end)
        visitors = generator.choice(spanning, 2, replace=False)
        for side, (disease, count) in enumerate(zip(("cancer", "normal"), counts, strict=True)):
            hosts = np.concatenate([own[own % 3 != side], visitors[side:]])
            sizes = 1 + generator.multinomial(count - len(hosts), generator.dirichlet(np.ones(len(hosts))))
            rows += [(f"STUDY{host:03}", tissue, disease) for host in np.repeat(hosts, sizes)]
    samples = pd.DataFrame(sorted(rows), columns=["study", "tissue", "disease"])
    return samples.assign(sample=[f"S{i:04}" for i in range(len(samples))])


def mixed_features(
    samples: pd.DataFrame,
    effects: np.ndarray,
    seed: int,
    zero_share: float = 0.1,
    typical_sds: Mapping[tuple[str, ...], float] = TYPICAL_SDS,
) -> np.ndarray:
    """Simulate log2 values from a mixed model in which the variances differ by feature.

    Parameters
    ----------
    samples
        A row for each sample, with ``disease`` and the labels that ``typical_sds`` names.
    effects : (features,)
        Cancer minus normal.
    zero_share
        The share of features in which a random term has no variance.
    typical_sds
        The typical SD of each random term, in units of the residual SD.

    Returns
    -------
    (samples, features), float32
    """
    generator = stream(seed, "mixed features")
    count = len(effects)
    values = generator.standard_normal((len(samples), count), dtype=np.float32)
    for term, typical in typical_sds.items():
        level_s = levels_of(samples, term)
        sd = typical * generator.lognormal(0, 0.5, count) * (generator.random(count) >= zero_share)
        values += (sd * generator.standard_normal((level_s.max() + 1, count))).astype(np.float32)[level_s]
    values *= generator.lognormal(-0.7, 0.3, count).astype(np.float32)
    values += generator.uniform(4, 11, count).astype(np.float32)
    values[(samples["disease"] == "cancer").to_numpy(bool)] += effects.astype(np.float32)
    return values


def mixed_platform_features(
    samples: pd.DataFrame, effects: np.ndarray, seed: int, proportional: float = 0.2
) -> np.ndarray:
    """As ``mixed_features``, measured by studies that differ in range and in noise.

    A true effect also differs between studies by ``proportional`` times its size.
    """
    generator = stream(seed, "mixed platforms")
    study_s = levels_of(samples, ("study",))
    studies = study_s.max() + 1
    # Within one tissue, that tissue's own deviation would be a true effect.
    has_tissues = samples["tissue"].nunique() > 1
    typical_sds = {term: sd for term, sd in TYPICAL_SDS.items() if has_tissues or "tissue" not in term}
    values_sg = mixed_features(samples, effects, seed, typical_sds=typical_sds)
    deviations_dg = proportional * effects * generator.standard_normal((studies, len(effects)))
    values_sg += (samples["disease"] == "cancer").to_numpy(bool)[:, None] * deviations_dg[study_s]

    range_d = generator.lognormal(0, 0.4, (studies, 1))
    noise_dg = generator.lognormal(-1.2, 0.6, (studies, 1)) * generator.lognormal(0, 0.4, (studies, len(effects)))
    noise_sg = noise_dg[study_s] * generator.standard_normal(values_sg.shape, dtype=np.float32)
    # Each study stretches its values about 8, a typical log2 level.
    return np.asarray(8 + range_d[study_s] * (values_sg - 8 + noise_sg), np.float32)


def negative_binomial_counts(
    is_case_s: np.ndarray, effects: np.ndarray, seed: int, case_depth: float = 2.0
) -> np.ndarray:
    """Simulate read counts, samples by features, with a log2 fold change in ``effects`` for each feature.

    Depths differ between samples, and cases are sequenced ``case_depth`` times as deeply.
    """
    generator = stream(seed, "counts")
    mean_g = generator.lognormal(3.5, 2, len(effects))
    dispersion_g = (0.05 + 1 / np.sqrt(1 + mean_g) / 2) * generator.lognormal(0, 0.4, len(effects))
    depth_s = generator.lognormal(0, 0.3, len(is_case_s)) * np.where(is_case_s, case_depth, 1)
    mean_sg = depth_s[:, None] * mean_g * 2 ** np.outer(is_case_s, effects)
    return np.asarray(generator.poisson(generator.gamma(1 / dispersion_g, mean_sg * dispersion_g)))
