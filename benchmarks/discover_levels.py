"""How often ``discover`` finds subtypes where there are none, and the right ones where there are.

Run it by ``python -m benchmarks.discover_levels``. Its figures are in docs/jobs/discover.md.
"""

import tempfile

import numpy as np
from sklearn.metrics import adjusted_rand_score

import exprlake as xl
from benchmarks.planted import planted_cohorts

RUNS = 20
CASES = {
    "cohorts that differ only by study": (1, 0.0),
    "a correlated Gaussian": (1, 0.5),
    **{f"{count} planted subtypes": (count, 0.15) for count in (2, 3, 4, 5)},
}


def one_run(subtypes: int, factor_sd: float, seed: int) -> tuple[int, float]:
    """The number of subtypes found, and the adjusted Rand index of the calls."""
    studies, samples = planted_cohorts(subtypes, 100 + seed, factor_sd=factor_sd)
    with tempfile.TemporaryDirectory() as folder:
        lake = xl.Lake(folder, master="none")
        lake.ingest(studies, scale="log2")
        result = xl.discover(lake)
        calls = samples.merge(result.frame("calls"), how="left")
        return len(result.frame("subtypes")), adjusted_rand_score(calls["truth"], calls["subtype"].fillna("none"))


if __name__ == "__main__":
    for name, (subtypes, factor_sd) in CASES.items():
        found, agreement = np.transpose([one_run(subtypes, factor_sd, seed) for seed in range(RUNS)])
        right = np.sum(found == (subtypes if subtypes > 1 else 0))
        print(f"{name}: right in {right} of {RUNS}; ARI median {np.median(agreement):.2f}, least {agreement.min():.2f}")
