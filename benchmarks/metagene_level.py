"""How often random seeds give a signature in real cohorts.

Run it by ``python -m benchmarks.metagene_level LAKE [RUNS]``. Its figure is in docs/jobs/metagene.md. Each run draws
seeds from the genes that most studies measure, and takes the job's own steps up to the cut.
"""

import sys

import numpy as np

import exprlake as xl
from exprlake.analyses.context import query_context
from exprlake.analyses.metagene.chance import RANDOM_SETS, SeedSets
from exprlake.analyses.metagene.cohorts import CohortReader, assign_roles
from exprlake.analyses.metagene.ranking import Ranking, summarise_excess
from exprlake.analyses.metagene.settings import MetageneSettings

SEED_COUNTS = (10, 3)


def signature_sizes(lake: xl.Lake, runs: int) -> list[int]:
    """The number of genes that pass in each run, in the cohorts that the default seeds would use."""
    settings = MetageneSettings()
    generator = np.random.default_rng(0)
    sizes = []
    with query_context(lake, settings) as context:
        cohorts = assign_roles(context).deriving
        genes = cohorts.aligned.features
        measured_g = np.mean([view.positions >= 0 for view in cohorts.views], axis=0)
        for run in range(runs):
            drawn = generator.choice(genes[measured_g > 0.8], SEED_COUNTS[run % len(SEED_COUNTS)], replace=False)
            reader = CohortReader.of(cohorts.aligned, list(drawn), MetageneSettings(seed=run))
            sets = SeedSets.draw(cohorts, reader, RANDOM_SETS).without_strays(context)
            seeds = sets.real_seeds()
            summaries = summarise_excess(context, cohorts, CohortReader.of(cohorts.aligned, seeds, settings))
            ranked = Ranking(context, cohorts, summaries, seeds).by_excess(sets.null(context))
            sizes.append(int(ranked["selected"].sum()))
    return sizes


if __name__ == "__main__":
    counts = signature_sizes(xl.Lake(sys.argv[1], master="none"), int(sys.argv[2]) if sys.argv[2:] else 100)
    print(f"{np.count_nonzero(counts)} of {len(counts)} runs gave a signature, of sizes {[n for n in counts if n]}.")
