"""Cohorts with planted subtypes, for the tests and the benchmarks of ``discover``."""

import numpy as np
import pandas as pd

GENES, MARKERS, FACTORS = 800, 40, 3


def planted_cohorts(
    subtypes: int, seed: int, cohorts: int = 4, size: int = 80, factor_sd: float = 0.15
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Studies of genes by samples, and a sheet whose ``truth`` is each sample's subtype.

    Each subtype raises its own markers by 1.5 times the noise. All cohorts share continuous Gaussian factors, and
    each has its own mix of subtypes, gene levels and scale.
    """
    generator = np.random.default_rng(seed)
    genes = [f"T{g // MARKERS}_{g}" if g < subtypes * MARKERS else f"G{g}" for g in range(GENES)]
    level_g = generator.uniform(6, 11, GENES)
    loadings_gk = generator.normal(0, factor_sd, (GENES, FACTORS))
    studies, sheets = {}, []
    for name in (f"C{number + 1}" for number in range(cohorts)):
        truth_s = generator.choice(subtypes, size, p=generator.dirichlet(np.full(subtypes, 15)))
        values_gs = generator.normal(size=(GENES, size)) + loadings_gk @ generator.normal(size=(FACTORS, size))
        values_gs += 1.5 * (np.arange(GENES)[:, None] // MARKERS == truth_s)
        values_gs = values_gs * generator.uniform(0.5, 1.2) + (level_g + generator.normal(0, 0.7, GENES))[:, None]
        samples = [f"{name}_{number}" for number in range(size)]
        studies[name] = pd.DataFrame(values_gs, pd.Index(genes, name="gene"), samples)
        sheets.append(pd.DataFrame({"study": name, "sample": samples, "truth": [f"t{k}" for k in truth_s]}))
    return studies, pd.concat(sheets, ignore_index=True)
