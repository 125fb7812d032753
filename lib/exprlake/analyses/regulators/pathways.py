"""The step ``lefe``: gene sets whose genes a random forest prefers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.cohorts import PooledCohorts
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.regulators.steps import StepInput, StepResult
from exprlake.errors import InputError, counted, few
from exprlake.stats.fdr import shuffle_fdr
from exprlake.stats.permutation import shuffled
from exprlake.stats.regulators.forest import rank_codes
from exprlake.stats.regulators.lefe import Lefe, SetScore
from exprlake.stats.streams import stream

TOP_GENES = 5
VALUES_PER_TREE_SAMPLE = 17
"""About what one sample costs in one tree, for sizing the stage."""


def lefe(step: StepInput) -> StepResult:
    """Rank the gene sets, with a false discovery rate from shuffles of the status."""
    settings = step.settings
    genes = step.cohort.genes
    given = step.gene_sets(genes.tolist())
    largest = min(settings.max_set_size, len(genes) - 2)
    sets = given.subset((given.sizes >= settings.min_set_size) & (given.sizes <= largest))
    sizes = f"{settings.min_set_size} to {largest} measured genes"
    if not len(sets) and settings.steps:
        raise InputError(f"No gene set has {sizes}; see --min-set-size and --max-set-size.")
    if not len(sets):
        return StepResult({}, [f"LeFE: no gene set has {sizes}."])
    step.facts["untested_sets"] = len(given) - len(sets)

    tasks = [(name, sets.positions(number)) for number, name in enumerate(sets.names)]
    label = f"LeFE on {counted(len(sets), 'gene set')} and {settings.lefe_permutations} shuffles"
    forests = len(sets) * (settings.lefe_permutations + 1) * min(settings.repeats, 2)
    size = forests * settings.trees * min(len(step.cohort.samples), settings.forest_samples) * VALUES_PER_TREE_SAMPLE
    # For each set: its score under the true status, then under each shuffle.
    runs_by_set = step.context.map(_SetScorer(step.cohort, settings), tasks, label, size)
    observed: list[SetScore] = [runs[0] for runs in runs_by_set]
    # Strong sets all reach the least p that the permutations allow, so t breaks ties.
    scores_pk = np.array([[run.median_p - 1e-8 * run.median_t for run in runs] for runs in runs_by_set]).T

    members = pd.DataFrame(
        {
            "gene_set": np.repeat(sets.names, sets.sizes),
            "gene": genes[sets.members.indices],
            "importance": np.concatenate([score.importances for score in observed]),
        }
    ).sort_values(["gene_set", "importance", "gene"], ascending=[True, False, True])
    members["rank"] = members.groupby("gene_set").cumcount() + 1
    top_genes = members[members["rank"] <= TOP_GENES].groupby("gene_set")["gene"].agg(few)

    ranked = pd.DataFrame(observed).assign(
        gene_set=sets.names, set_size=sets.sizes, score=scores_pk[0], q_value=shuffle_fdr(scores_pk[0], scores_pk[1:])
    )
    ranked = ranked.sort_values(["score", "gene_set"]).assign(
        rank=np.arange(1, len(sets) + 1),
        significant=ranked["q_value"] <= settings.fdr,
        top_genes=ranked["gene_set"].map(top_genes),
    )
    hits = ranked.loc[ranked["significant"], "gene_set"]
    best = ranked.iloc[0]
    summary = f"LeFE: {len(hits):,} of {counted(len(sets), 'gene set')} pass a false discovery rate of {settings.fdr:g}"
    if len(hits):
        summary += f" ({few(hits)})."
    else:
        summary += f"; the best, {best['gene_set']}, has {best['q_value']:.2g}."
    return StepResult({tables.LEFE: ranked, tables.LEFE_GENES: members}, [summary])


@dataclass(frozen=True)
class _SetScorer:
    """The task: score one set under the true status, then under each shuffle. A worker reads the values once."""

    cohort: PooledCohorts
    settings: RegulatorsSettings

    @cached_property
    def codes_gs(self) -> np.ndarray:
        return rank_codes(self.cohort.values())

    @cached_property
    def statuses(self) -> list[np.ndarray]:
        copies_ps = np.tile(self.cohort.status_s, (self.settings.lefe_permutations, 1))
        generator = stream(self.settings.seed, "lefe shuffles")
        return [self.cohort.status_s, *shuffled(copies_ps, self.cohort.sizes, generator)]

    def __call__(self, gene_set: tuple[str, np.ndarray]) -> list[SetScore]:
        name, members = gene_set
        settings = self.settings
        method = Lefe(settings.trees, settings.repeats, settings.stop_early, settings.forest_samples)
        return [
            method.score(self.codes_gs, status_s, members, stream(settings.seed, "lefe", name, number))
            for number, status_s in enumerate(self.statuses)
        ]
