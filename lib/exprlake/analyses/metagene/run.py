"""The job: grow the signature in the derivation cohorts, then test it in the validation cohorts."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.metagene import roles
from exprlake.analyses.metagene.cohorts import Cohort, all_genes, check_sizes, cohorts_of, samples_of
from exprlake.analyses.metagene.derivation.chance import passing_by_chance
from exprlake.analyses.metagene.derivation.connectivity import connectivity_of, plans_for
from exprlake.analyses.metagene.derivation.gene_sets import common_literature, enrichment
from exprlake.analyses.metagene.derivation.ranking import Types, rank_genes
from exprlake.analyses.metagene.derivation.tables import (
    COHORTS,
    CONNECTIVITY,
    ENRICHMENT,
    GENES,
    LITERATURE,
    SAMPLES,
    TYPES,
)
from exprlake.analyses.metagene.overlap import Side, overlaps
from exprlake.analyses.metagene.scoring import derived_signature, read_signatures
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.metagene.summary import derivation_notes, summarise
from exprlake.analyses.metagene.validation.clinical import check_covariates
from exprlake.analyses.metagene.validation.trials import Trial, trials_of, validate
from exprlake.errors import InputError, few
from exprlake.stats.metagene import passing_score


def run(context: Context[MetageneSettings]) -> Outcome:
    settings = context.settings
    testing = roles.validation(context)
    deriving, seeds, held_out = roles.derivation(context, testing)
    check_sizes([*deriving, *testing])
    if testing:
        check_covariates(testing[0].samples, settings)
    measured = all_genes(deriving)
    gene_sets = context.gene_sets(settings.gene_sets, measured)
    lists = context.gene_sets([settings.literature] if settings.literature else [], measured)
    signatures = read_signatures(context, all_genes([*deriving, *testing]))

    plans = plans_for(settings, deriving, seeds, lists)
    results = connectivity_of(context, plans)
    context.notes += derivation_notes(results, settings)
    cohorts = _usable(results[COHORTS])
    usable = set(cohorts["cohort"])
    plans = [plan for plan in plans if plan.cohort.name in usable]
    deriving = [plan.cohort for plan in plans]
    connectivity = results[CONNECTIVITY]
    connectivity = connectivity[connectivity["cohort"].isin(usable)]
    genes, results[TYPES] = rank_genes(connectivity, cohorts, seeds, settings)
    results[GENES] = genes
    results[SAMPLES] = samples_of(deriving)
    results[ENRICHMENT] = enrichment(connectivity, genes, seeds, gene_sets, settings.hub_p)
    if len(lists) and not genes["seed"].all():
        results[LITERATURE] = pd.concat([common_literature(genes, lists), results[LITERATURE]])

    signatures = derived_signature(genes, settings.direction) | signatures
    results |= validate(context, _trials(context, deriving, testing, held_out), signatures)
    types = Types.of(cohorts, settings)
    facts = {
        "seeds": seeds,
        "types": list(types.names),
        "least_types": types.least,
        "cut": passing_score(len(types.names)),
    }
    facts |= passing_by_chance(context, plans, cohorts)
    return Outcome(results, summarise(results, facts, settings), facts)


def _usable(cohorts: pd.DataFrame) -> pd.DataFrame:
    if (cohorts["status"] == "too_few_seeds").all():
        raise InputError(f"No cohort has two seeds that vary: {few(cohorts['cohort'])}.")
    if not (cohorts["status"] == "ok").any():
        raise InputError(
            f"No gene is correlated strongly enough with a seed in any cohort ({few(cohorts['cohort'])}). "
            "Choose larger cohorts or other seeds, or raise --alpha."
        )
    return cohorts[cohorts["status"] == "ok"]


def _trials(
    context: Context[MetageneSettings], deriving: Sequence[Cohort], testing: Sequence[Cohort], held_out: bool
) -> list[Trial]:
    """The validation cohorts, then the other cohorts of the derivation, which are only scored."""
    reasons = overlaps(context, testing, Side.of(context, deriving), held_out)
    trials = trials_of(context, testing, reasons)
    tested = {(cohort.study, cohort.tumour_type) for cohort in testing}
    rest = [cohort for cohort in deriving if (cohort.study, cohort.tumour_type) not in tested]
    if context.settings.level == "probe":
        rest = [replace(cohorts_of(context, cohort.samples)[0], name=cohort.name) for cohort in rest]
    return trials + [Trial(cohort, False) for cohort in rest]
