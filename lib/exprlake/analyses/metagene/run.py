"""The job: grow the signature in the derivation cohorts, then test it in the validation cohorts."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.metagene import tables
from exprlake.analyses.metagene.chance import RANDOM_SETS, SeedSets
from exprlake.analyses.metagene.cohorts import NETWORK_PATIENTS, CohortReader, assign_roles
from exprlake.analyses.metagene.forests import MAX_FORESTS, grow_forests
from exprlake.analyses.metagene.networks import literature_lists, literature_rows, network_tables, summarise_networks
from exprlake.analyses.metagene.ranking import Ranking, summarise_excess
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.metagene.tables import DERIVED
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.analyses.signatures.cohorts import Cohorts, cohorts_of
from exprlake.analyses.signatures.describe import HazardReport, above_median
from exprlake.analyses.signatures.hazards import MODEL_SETTINGS, fit_signatures
from exprlake.analyses.signatures.scoring import RANKING_PASSES, SCALES, CohortScorer, note_opposed
from exprlake.analyses.signatures.sources import HELD_OUT, GivenSignature, Signatures, metagene_weights, named_sources
from exprlake.compendium.align import StudyView
from exprlake.compendium.summaries import SummaryKind
from exprlake.errors import counted, few
from exprlake.lake.schema import Table
from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.metagene import passing_score
from exprlake.stats.scoring import rescale
from exprlake.stats.survival import kaplan_meier

LARGEST_COHORTS = 30
"""So many cohorts judge the seeds, set the cut and have a network. All cohorts rank the genes."""

Results = dict[Table, pd.DataFrame]


def run(context: Context[MetageneSettings]) -> Outcome:
    """Derive the signature, score the deriving cohorts, and test it on survival in independent ones."""
    settings = context.settings
    sources = named_sources(context)
    deriving, testing, seeds = assign_roles(context)
    by_gene = deriving if deriving.aligned.level == "gene" else cohorts_of(context, deriving.samples)
    results, facts = _derive(context, deriving, by_gene, seeds)
    summary = _derivation_sentences(results, facts, settings)

    weights = metagene_weights(results[tables.GENES], settings.direction)
    sources = {f"{name} (given)" if name == DERIVED else name: source for name, source in sources.items()}
    if weights:
        sources = {DERIVED: GivenSignature(weights)} | sources
    if sources:
        results[tables.HAZARDS.scores] = _scores(context, by_gene, sources)
    if sources and testing:
        report = _validate(context, testing, sources, results)
        facts["hazards"] = report.facts
        summary += report.sentences() or ["No validation cohort could be tested; the notes say why."]
        context.notes += report.notes()
    elif weights:
        context.notes.append("No independent tumours have follow-up, so the signature is not tested on survival.")
    if testing and not sources:
        context.selection.assign(testing.samples, HELD_OUT)

    context.note_left_out("metagene")
    return Outcome(results, summary, facts)


def _largest(cohorts: Cohorts) -> Cohorts:
    by_size = sorted(range(len(cohorts)), key=lambda d: -len(cohorts.members[d].rows))
    return cohorts.only(cohorts.members[d] for d in sorted(by_size[:LARGEST_COHORTS]))


def _assign(context: Context[MetageneSettings], cohorts: Cohorts, status: pd.Series, role: str) -> None:
    """Give the role to the cohorts whose status, by name, is ``ok``, and the others their status as a reason."""
    names = cohorts.sample_names()
    status_s = names["cohort"].map(status)
    context.selection.assign(names, role)
    if (status_s == "ok").any():
        with context.without_notes():
            context.selection.drop(names, status_s != "ok", f"unfit for {role}", status_s.str.replace("_", " "))


def _derive(
    context: Context[MetageneSettings], cohorts: Cohorts, by_gene: Cohorts, given_seeds: list[str]
) -> tuple[Results, dict[str, Any]]:
    """The tables and facts of the derivation. ``by_gene`` is the same samples at the level of genes."""
    settings = context.settings
    gene_sets = context.gene_sets(settings.gene_sets, by_gene.aligned.features.tolist())
    lists, listed_lg = literature_lists(context, cohorts.aligned)
    context.lake.executors.warm_up(settings.bootstraps / 20 * sum(view.size for view in _largest(cohorts).views))

    random_sets = 0 if settings.by_connectivity else RANDOM_SETS
    seed_sets = SeedSets.draw(_largest(by_gene), CohortReader.of(by_gene.aligned, given_seeds, settings), random_sets)
    if settings.stray_seeds == "drop":
        seed_sets = seed_sets.without_strays(context)
    seeds = seed_sets.real_seeds()
    strays = [seed for seed in given_seeds if seed not in seeds]
    if strays:
        context.notes.append(f"Dropped the seeds that run against the others: {few(strays, 200)}.")
    reader = CohortReader.of(cohorts.aligned, seeds, settings)

    largest = _largest(cohorts)
    if settings.by_connectivity:
        summarise: Any = partial(summarise_networks, listed_lg=listed_lg)
    else:
        summarise = summarise_excess
    ranking = Ranking(context, cohorts, summarise(context, cohorts, reader), seeds)
    if settings.by_connectivity:
        genes = ranking.by_connectivity()
        cut = passing_score(len(ranking.types))
    else:
        null = seed_sets.null(context)
        genes = ranking.by_excess(null)
        cut = null.cut(settings.cut_p)
    status = ranking.cohorts.set_index("cohort")["status"]
    _assign(context, cohorts, status, "derivation")

    usable = _largest(cohorts.only(cohort for cohort in cohorts.members if status[cohort.name] == "ok"))
    powerful = [cohort for cohort in usable.members if len(cohort.rows) >= NETWORK_PATIENTS]
    with_network = usable.only(powerful) if powerful and not settings.by_connectivity else usable
    networks = summarise_networks(context, with_network, reader, listed_lg).load()
    results = network_tables(with_network, networks, lists, listed_lg, settings)
    connectivity = results[tables.CONNECTIVITY]
    by_feature = connectivity.assign(is_hub=connectivity["p_value"] < settings.hub_p).groupby("feature")
    genes = genes.join(
        by_feature.agg(connectivity=("connectivity", "mean"), hub_cohorts=("is_hub", "sum")), on="feature"
    )

    results[tables.GENES] = genes
    results[tables.TYPES] = ranking.by_type()
    results[tables.PROFILES] = ranking.profiles(genes, largest, summarise(context, largest, reader).load())
    results[tables.COHORTS] = ranking.cohorts.merge(results[tables.COHORTS], on="cohort", how="left")
    results[tables.ENRICHMENT] = _enrichment(connectivity, genes, seeds, gene_sets, settings.hub_p)
    others = genes[~genes["seed"]]
    if lists and len(others):
        places = pd.Index(cohorts.aligned.features).get_indexer(pd.Index(others["feature"]))
        shares = literature_rows(others["score"].to_numpy(), lists, listed_lg[:, places]).assign(cohort=DERIVED)
        shares["std_error"] = np.sqrt(shares["share"] * (1 - shares["share"]) / shares["top"])
        results[tables.LITERATURE] = pd.concat([shares, results[tables.LITERATURE]])

    used = ranking.cohorts[ranking.cohorts["status"] == "ok"]
    facts = {
        "seeds": seeds,
        "stray_seeds": strays,
        "types": ranking.types,
        "least_types": ranking.min_types,
        "ranking": "connectivity" if settings.by_connectivity else "excess",
        "cut": cut,
        "deriving": {"cohorts": len(used), "studies": used["study"].nunique(), "samples": int(used["samples"].sum())},
        "networks": len(with_network),
        "cut_cohorts": len(largest),
    }
    return results, facts


def _enrichment(
    connectivity: pd.DataFrame, genes: pd.DataFrame, seeds: list[str], gene_sets: GeneSets, hub_p: float
) -> pd.DataFrame:
    """Each list against the genes that could have entered it. Seeds would only find the sets that they came from."""
    if not len(gene_sets):
        return pd.DataFrame()
    lists = [(DERIVED, genes["gene"], genes["selected"])]
    lists += [(str(name), rows["gene"], rows["p_value"] < hub_p) for name, rows in connectivity.groupby("cohort")]
    parts = [
        enrich({name: candidates[chosen]}, gene_sets.within(set(candidates.tolist()) - set(seeds)), max_p=0.05)
        for name, candidates, chosen in lists
    ]
    return pd.concat([rows for rows in parts if len(rows)] or parts)


class _Levels(NamedTuple):
    level_ks: np.ndarray
    score_ks: np.ndarray
    coverage_ks: np.ndarray


def _scores(context: Context[MetageneSettings], cohorts: Cohorts, sources: dict[str, GivenSignature]) -> pd.DataFrame:
    """The signatures in the deriving cohorts, which may then serve as references for new samples."""
    signatures = Signatures.match(context, sources, cohorts.aligned.features)
    levels = context.cache.summarise(
        SummaryKind("signature levels", _Levels),
        partial(_levels, signatures, context.settings),
        cohorts.views,
        f"Scoring {counted(len(cohorts), 'cohort')}",
        settings=(signatures.content(), context.settings.model_dump(include=MODEL_SETTINGS)),
        passes=RANKING_PASSES,
    ).load()
    return cohorts.score_rows(signatures.names, *(np.hstack(parts) for parts in zip(*levels, strict=True)))


def _levels(signatures: Signatures, settings: MetageneSettings, view: StudyView, _: None) -> _Levels:
    level_ks, coverage_ks = CohortScorer(view.reader, view.positions, signatures, settings).levels()
    return _Levels(level_ks, rescale(level_ks, SCALES[settings.per]), coverage_ks)


def _validate(
    context: Context[MetageneSettings], cohorts: Cohorts, sources: dict[str, GivenSignature], results: Results
) -> HazardReport:
    """Test the signatures, and add the tables of that to ``results``."""
    signatures = Signatures.match(context, sources, cohorts.aligned.features)
    hazards = fit_signatures(context, cohorts, signatures)
    if len(sources) > 1 or DERIVED not in sources:
        note_opposed(context, cohorts, signatures)
    deriving_scores = results[tables.HAZARDS.scores]
    results |= dict(zip(tables.HAZARDS, hazards[:4], strict=True))
    results[tables.HAZARDS.scores] = pd.concat([hazards.scores, deriving_scores], ignore_index=True)

    primary = hazards.models[hazards.models["model"] == context.settings.model]
    statuses = primary.assign(failed=primary["status"] != "ok").sort_values("failed", kind="stable")
    _assign(context, cohorts, statuses.drop_duplicates("cohort").set_index("cohort")["status"], HELD_OUT)
    own = primary[primary["signature"] == DERIVED]
    fitted = own[own["status"] == "ok"]
    best = pd.DataFrame(columns=["best_size", "best_size_p"])
    if len(fitted):
        names = set(fitted["cohort"][fitted["events"].astype(int).nlargest(MAX_FORESTS).index])
        chosen = cohorts.only(cohort for cohort in cohorts.members if cohort.name in names)
        forests, best = grow_forests(context, chosen, sources[DERIVED].weights, hazards.facts["random_sets"])
        results |= forests
        scores = hazards.scores[(hazards.scores["signature"] == DERIVED) & hazards.scores["cohort"].isin(names)]
        results[tables.CURVES] = _curves(scores.dropna(subset="score"))
    results[tables.SURVIVAL] = own.join(best, on="cohort")
    return HazardReport(hazards)


def _curves(scores: pd.DataFrame) -> pd.DataFrame:
    groups = scores.groupby(["cohort", np.where(above_median(scores), "high", "low")])
    return pd.concat(
        kaplan_meier(patients["time"], patients["event"]).assign(cohort=cohort, group=group)
        for (cohort, group), patients in groups
    )


def _derivation_sentences(results: Results, facts: dict[str, Any], settings: MetageneSettings) -> list[str]:
    genes = results[tables.GENES]
    chosen = genes[genes["selected"]]
    deriving = facts["deriving"]
    origin = (
        f"{counted(len(facts['seeds']), 'seed')} in {counted(deriving['cohorts'], 'cohort')} "
        f"({counted(deriving['samples'], 'sample')}; {few(facts['types'], 10)})"
    )
    if chosen.empty:
        reason = "passes the cut" if settings.by_connectivity else "follows them more closely than random seeds allow"
        return [f"{origin} give no signature: no gene {reason}. --size takes the top genes whatever their score."]

    lines = [f"{origin} give a signature of {counted(len(chosen), 'gene')}, {chosen['seed'].sum()} of them seeds."]
    leading = chosen["gene"][~chosen["seed"]][:8]
    if len(leading):
        lines.append(f"Seeds aside, it is led by {', '.join(leading)}.")
    if settings.size and not settings.by_connectivity:
        lines.append(
            f"Its size was given; {(chosen['p_value'] <= settings.cut_p).sum():,} of its genes beat random seeds."
        )
    elif not settings.size and settings.by_connectivity:
        lines.append("The paper's cut controls no error rate: random seeds pass it too.")
    elif not settings.size:
        lines.append(
            f"Random seeds would give a signature with any gene in it in at most {100 * settings.cut_p:g}% of runs."
        )
    enriched = results[tables.ENRICHMENT].reindex(columns=["gene_list", "gene_set", "q_value"])
    enriched = enriched[(enriched["gene_list"] == DERIVED) & (enriched["q_value"] <= ENRICHED_FDR)]
    if len(enriched):
        lines.append(f"It is most enriched for {', '.join(enriched['gene_set'][:3])}.")
    return lines
