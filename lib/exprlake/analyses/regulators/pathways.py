"""The step ``lefe``: gene sets whose genes a random forest prefers."""

from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.cohorts import Cohort
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.regulators.work import Found, Work
from exprlake.errors import InputError, counted, few
from exprlake.stats.fdr import shuffle_fdr
from exprlake.stats.permutation import shuffled
from exprlake.stats.regulators.forest import rank_codes
from exprlake.stats.regulators.lefe import Category, Lefe
from exprlake.stats.streams import stream

TOP_GENES = 5


def lefe(work: Work) -> Found:
    settings, genes = work.settings, work.cohort.genes
    given = work.context.gene_sets(settings.gene_sets, genes.tolist())
    largest = min(settings.max_set_size, len(genes) - 2)
    sets = given.subset((given.sizes >= settings.min_set_size) & (given.sizes <= largest))
    sizes = f"{settings.min_set_size} to {largest} measured genes"
    if not len(sets) and settings.steps:
        raise InputError(f"No gene set has {sizes}; see --min-set-size and --max-set-size.")
    if not len(sets):
        return Found({}, [f"LeFE: no gene set has {sizes}."])
    if len(sets) < len(given):
        work.context.notes.append(f"LeFE left out {counted(len(given) - len(sets), 'set')} without {sizes}.")
    if len(work.cohort.samples) > settings.forest_samples:
        work.context.notes.append(f"Each of LeFE's forests took {settings.forest_samples:,} samples at random.")

    tasks = [{sets.names[i]: sets.positions(i) for i in share} for share in work.deal(range(len(sets)))]
    label = f"LeFE on {counted(len(sets), 'gene set')} and {settings.lefe_permutations} shuffles"
    answers = work.context.map(partial(_score, work.cohort, settings), tasks, label)
    scored = {name: runs for answer in answers for name, runs in answer.items()}
    observed: list[Category] = [scored[name][0] for name in sets.names]
    # Strong sets all reach the least p that the permutations allow, so t breaks ties.
    scores_pc = np.array([[run.median_p - 1e-8 * run.median_t for run in scored[name]] for name in sets.names]).T

    members = pd.DataFrame(
        {
            "gene_set": np.repeat(sets.names, sets.sizes),
            "gene": genes[sets.members.indices],
            "importance": np.concatenate([category.importances for category in observed]),
        }
    ).sort_values(["gene_set", "importance", "gene"], ascending=[True, False, True])
    members["rank"] = members.groupby("gene_set").cumcount() + 1
    ranked = pd.DataFrame(observed).assign(
        gene_set=sets.names, set_size=sets.sizes, score=scores_pc[0], q_value=shuffle_fdr(scores_pc[0], scores_pc[1:])
    )
    ranked = ranked.sort_values(["score", "gene_set"]).assign(
        rank=np.arange(1, len(sets) + 1),
        significant=ranked["q_value"] <= settings.fdr,
        top_genes=ranked["gene_set"].map(members.query(f"rank <= {TOP_GENES}").groupby("gene_set")["gene"].agg(few)),
    )
    hits, best = ranked.loc[ranked["significant"], "gene_set"], ranked.iloc[0]
    summary = f"LeFE: {len(hits):,} of {counted(len(sets), 'gene set')} pass a false discovery rate of {settings.fdr:g}"
    summary += f" ({few(hits)})." if len(hits) else f"; the best, {best['gene_set']}, has {best['q_value']:.2g}."
    return Found({tables.LEFE: ranked, tables.LEFE_GENES: members}, [summary])


def _score(cohort: Cohort, settings: RegulatorsSettings, sets: dict[str, np.ndarray]) -> dict[str, list[Category]]:
    """Each set under the true status, then under each shuffle."""
    codes_gs = rank_codes(cohort.values())
    method = Lefe(settings.trees, settings.repeats, settings.stop_early, settings.forest_samples)
    shuffles = np.tile(cohort.status_s, (settings.lefe_permutations, 1))
    statuses = [cohort.status_s, *shuffled(shuffles, cohort.sizes, stream(settings.seed, "lefe shuffles"))]
    return {
        name: [
            method.score(codes_gs, status_s, members, stream(settings.seed, "lefe", name, number))
            for number, status_s in enumerate(statuses)
        ]
        for name, members in sets.items()
    }
