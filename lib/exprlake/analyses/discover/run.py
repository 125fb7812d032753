"""The job: cluster each cohort, keep the clusters that replicate, and call every sample."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.discover import classes, tables
from exprlake.analyses.discover.clustering import (
    Clustered,
    CohortCluster,
    cluster_cohorts,
    discovery_cohorts,
    match_clusters,
    replicated,
)
from exprlake.analyses.discover.settings import DiscoverSettings
from exprlake.analyses.discover.ties import label_ties, survival_ties
from exprlake.analyses.label_columns import label_columns
from exprlake.compendium.align import Aligned, StudyView
from exprlake.compendium.conditions import columns_in
from exprlake.compendium.selection import patients_of
from exprlake.errors import InputError, counted, few

TISSUE = "_tissue"
"""A column added to the samples, whatever the user's is called."""
OTHER = "other"
NAMED_MARKERS = 10
MAX_SUMMARISED = 12
TIED_FDR = 0.05


class Subtype(NamedTuple):
    """Clusters of one tissue that replicate across cohorts, with their pooled profile."""

    name: str
    tissue: str
    members: list[CohortCluster]
    profile: classes.SubtypeProfile


def run(context: Context[DiscoverSettings]) -> Outcome:
    """Find the subtypes, call every sample, and test the subtypes against labels and survival."""
    settings = context.settings
    aligned = context.align(_tumours(context), "gene")
    views = aligned.views(TISSUE)
    patient_s = patients_of(aligned.samples)
    cohorts = cluster_cohorts(context, discovery_cohorts(views, patient_s, settings), aligned.features)
    if not cohorts:
        largest = max(len(view.rows) for view in views)
        raise InputError(
            f"Subtypes must replicate, so a tissue needs two studies of {settings.min_samples} patients or one of "
            f"{2 * settings.min_samples}; the largest study has {largest:,} samples. "
            "Add studies, or lower --min-samples."
        )

    divided = [cohort for cohort in cohorts if cohort.q_value <= settings.alpha and cohort.count > 1]
    matches = match_clusters(context, divided)
    subtypes = _subtypes(divided, matches)
    calls, scores = _call(context, aligned, views, divided, subtypes)
    _assign_roles(context, aligned.samples, cohorts, calls)

    markers = [
        classes.marker_table(s.profile, aligned.features, settings.markers).assign(subtype=s.name) for s in subtypes
    ]
    listed = _subtype_table(subtypes, markers, calls)
    labels = aligned.samples.loc[calls.index]
    first_of_patient = ~pd.Series(patient_s[calls.index], calls.index).duplicated()
    compared = first_of_patient & calls["subtype"].notna()
    compared_labels = labels[compared]
    compared_calls = calls[compared]
    results = {
        tables.SUBTYPES: listed,
        tables.CALLS: calls,
        tables.SCORES: scores,
        tables.MARKERS: pd.concat(markers) if markers else pd.DataFrame(),
        tables.COHORTS: _cohort_table(cohorts, settings.alpha),
        tables.MATCHES: _with_subtypes(matches, subtypes),
        tables.LABELS: label_ties(compared_labels, compared_calls, listed, label_columns(labels, settings, "compare")),
        tables.SURVIVAL: survival_ties(compared_labels, compared_calls, listed),
    }
    facts = {"cohorts": len(cohorts), "divided": len(divided), "halved": any(c.name != c.view.study for c in cohorts)}
    if facts["halved"]:
        context.notes.append(
            "No tissue has two large studies, so clusters had only to replicate between two halves of one. "
            "A batch effect within the study would pass that test."
        )
    return Outcome(results, _summary(results[tables.COHORTS], listed, calls, results[tables.LABELS]), facts)


def _tumours(context: Context[DiscoverSettings]) -> pd.DataFrame:
    settings = context.settings
    samples = context.select(settings.where)
    if settings.tumours_only and "disease" in samples and "disease" not in columns_in(settings.where):
        samples = context.drop(samples, samples["disease"].isin(["normal", "other"]), "that are no tumours")
    columns = label_columns(samples, settings, "tissue_column")
    if not columns:
        return samples.assign(**{TISSUE: "all"})
    return samples.assign(**{TISSUE: samples[columns[0]].astype(object).fillna("unknown").astype(str)})


def _subtypes(divided: Sequence[Clustered], matches: pd.DataFrame) -> list[Subtype]:
    """By tissue, and within one the commonest first. A group of clusters with no markers in common is none."""
    subtypes: list[Subtype] = []
    for tissue, own in matches.groupby("tissue"):
        cohorts = {cohort.name: cohort for cohort in divided if cohort.tissue == tissue}
        groups = replicated(own, len(cohorts))
        sizes = [sum(np.sum(cohorts[name].clusters.cluster_s == k) for name, k in group) for group in groups]
        for place in np.argsort(np.negative(sizes), kind="stable"):
            profile = classes.pooled_profile(groups[place], cohorts)
            if profile.strength_g.any():
                subtypes.append(Subtype(f"S{len(subtypes) + 1}", str(tissue), groups[place], profile))
    return subtypes


def _call(
    context: Context[DiscoverSettings],
    aligned: Aligned,
    all_views: Sequence[StudyView],
    divided: Sequence[Clustered],
    subtypes: Sequence[Subtype],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables ``calls``, indexed by row of the alignment, and ``scores``."""
    samples = aligned.samples
    by_tissue: dict[str, list[Subtype]] = {}
    for subtype in subtypes:
        by_tissue.setdefault(subtype.tissue, []).append(subtype)

    cluster_s = np.full(len(samples), np.nan)
    stability_s = np.full(len(samples), np.nan)
    known_s = np.full(len(samples), -1)
    for cohort in divided:
        rows = cohort.view.rows[cohort.places]
        cluster_s[rows] = cohort.clusters.cluster_s + 1
        stability_s[rows] = cohort.clusters.stability_s
        for number, subtype in enumerate(by_tissue.get(cohort.tissue, [])):
            cluster = dict(subtype.members).get(cohort.name)
            if cluster is not None:
                known_s[rows[cohort.clusters.cluster_s == cluster]] = number

    classifiers = {tissue: classes.Classifier.of([s.profile for s in own]) for tissue, own in by_tissue.items()}
    views = [view for view in all_views if view.key[0] in by_tissue and len(view.rows) >= classes.MIN_CALLED_SAMPLES]
    tasks = [(view, known_s[view.rows]) for view in views]
    label = f"Calling {counted(sum(len(view.rows) for view in views), 'sample')}"
    answers = context.map(partial(classes.call_study, classifiers), tasks, label, [view.size for view in views])

    subtype_s = np.full(len(samples), None, object)
    margin_s = np.full(len(samples), np.nan)
    score_sk = np.full((len(samples), len(subtypes)), np.nan, np.float32)
    names = np.array([subtype.name for subtype in subtypes], object)
    for view, answer in zip(views, answers, strict=True):
        if answer is not None:
            own = np.flatnonzero([subtype.tissue == view.key[0] for subtype in subtypes])
            subtype_s[view.rows] = np.append(names[own], OTHER)[answer.class_s]
            margin_s[view.rows] = answer.margin_s
            score_sk[np.ix_(view.rows, own)] = answer.score_sk[:, : len(own)]

    keys = samples[["study", "sample"]]
    sure_s = np.where(margin_s >= context.settings.min_margin, subtype_s, np.array(None))
    calls = keys.assign(subtype=sure_s, nearest=subtype_s, tissue=samples[TISSUE], margin=margin_s)
    calls = calls.assign(cluster=cluster_s, stability=stability_s).dropna(subset="nearest")
    rows, columns = np.nonzero(np.isfinite(score_sk))
    return calls, keys.iloc[rows].assign(subtype=names[columns], score=score_sk[rows, columns])


def _assign_roles(
    context: Context[DiscoverSettings], samples: pd.DataFrame, cohorts: Sequence[Clustered], calls: pd.DataFrame
) -> None:
    """Record each sample as clustered, as only called, or as left out with the reason."""
    clustered = pd.Series(False, samples.index)
    clustered.iloc[np.concatenate([cohort.view.rows[cohort.places] for cohort in cohorts])] = True
    context.selection.assign(samples, clustered.map({True: "clustered", False: "called"}))
    unused = ~clustered & ~samples.index.isin(calls.index)
    has_subtypes = samples[TISSUE].isin(calls["tissue"])
    reason = f"in a study of under {classes.MIN_CALLED_SAMPLES} samples or {classes.MIN_CALLED_GENES} marker genes"
    context.drop(samples, unused & has_subtypes, reason)
    context.drop(samples, unused & ~has_subtypes, "that were not clustered, of a tissue with no subtypes to call")


def _subtype_table(subtypes: Sequence[Subtype], markers: Sequence[pd.DataFrame], calls: pd.DataFrame) -> pd.DataFrame:
    called = calls["subtype"].value_counts()
    rows = [
        (
            subtype.name,
            subtype.tissue,
            called.get(subtype.name, 0),
            len(subtype.members),
            ", ".join(member.cohort for member in subtype.members),
            ", ".join(own.loc[own["effect"] > 0, "gene"][:NAMED_MARKERS]),
            ", ".join(own.loc[own["effect"] < 0, "gene"][:NAMED_MARKERS]),
        )
        for subtype, own in zip(subtypes, markers, strict=True)
    ]
    return pd.DataFrame(rows, columns=tables.SUBTYPES.schema.names[:-1])


def _cohort_table(cohorts: Sequence[Clustered], alpha: float) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "cohort": cohort.name,
            "study": cohort.view.study,
            "tissue": cohort.tissue,
            "samples": len(cohort.places),
            "clusters": cohort.count if cohort.q_value <= alpha else 1,
            "separation": cohort.clusters.separation,
            "p_value": cohort.clusters.p_value,
            "q_value": cohort.q_value,
        }
        for cohort in cohorts
    )


def _with_subtypes(matches: pd.DataFrame, subtypes: Sequence[Subtype]) -> pd.DataFrame:
    """The matches, each with the subtype to which both of its clusters belong, if any."""
    name_of = {(s.tissue, cohort, cluster + 1): s.name for s in subtypes for cohort, cluster in s.members}
    names = []
    for cohort_a, cluster_a, cohort_b, cluster_b, tissue in matches.iloc[:, :5].to_numpy():
        name = name_of.get((tissue, cohort_a, cluster_a))
        names.append(name if name == name_of.get((tissue, cohort_b, cluster_b)) else None)
    return matches.assign(subtype=pd.array(names, "string"))


def _summary(cohorts: pd.DataFrame, subtypes: pd.DataFrame, calls: pd.DataFrame, ties: pd.DataFrame) -> list[str]:
    divided = int((cohorts["clusters"] > 1).sum())
    evidence = f"{divided:,} of {counted(len(cohorts), 'cohort')} had clusters"
    if subtypes.empty and divided:
        return [f"No subtypes: {evidence}, but none replicates."]
    if subtypes.empty:
        return [f"No subtypes: none of {counted(len(cohorts), 'cohort')} is more than one population."]

    by_tissue = [f"{tissue} ({count})" for tissue, count in subtypes["tissue"].value_counts(sort=False).items()]
    sentences = [f"Found {counted(len(subtypes), 'replicating subtype')}, in {few(by_tissue, 12)}; {evidence}."]
    sentences += [_described(subtype, ties) for _, subtype in subtypes.head(MAX_SUMMARISED).iterrows()]
    if between := int(calls["subtype"].isna().sum()):
        sentences.append(f"Between two subtypes, and so given neither: {between:,} of {counted(len(calls), 'sample')}.")
    if without := sorted(set(cohorts["tissue"]) - set(subtypes["tissue"])):
        sentences.append(f"No subtype replicates in {few(without, 12)}.")
    return sentences


def _described(subtype: pd.Series, ties: pd.DataFrame) -> str:
    """A sentence on a row of ``discover_subtypes``: its markers, and the labels that go with it most."""
    sides = []
    for side in ("higher", "lower"):
        if subtype[side]:
            markers = subtype[side].split(", ")[:5]
            sides.append(f"{side} {', '.join(markers)}")
    extent = f"{subtype['tissue']}, {counted(subtype['samples'], 'sample')}, found in {subtype['cohorts']} cohorts"
    sentence = f"{subtype['subtype']} ({extent}) has {' and '.join(sides)}."
    if ties.empty:
        return sentence
    own = ties[(ties["subtype"] == subtype["subtype"]) & (ties["q_value"] <= TIED_FDR)].head(2)
    tied = []
    for label, inside, outside in own[["label", "inside", "outside"]].to_numpy():
        is_share = " = " in label  # one value of a label, as in "sex = female", and not a quantity
        style = ".0%" if is_share else ".3g"
        tied.append(f"{label} ({inside:{style}} against {outside:{style}})")
    return f"{sentence} It differs from the others in {' and '.join(tied)}." if tied else sentence
