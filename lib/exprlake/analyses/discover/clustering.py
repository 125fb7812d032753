"""Finding clusters in each cohort alone, and matching them across cohorts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.discover.settings import DiscoverSettings
from exprlake.compendium.align import StudyView
from exprlake.compendium.summaries import SummaryKind
from exprlake.errors import counted
from exprlake.stats.centring import median_centred, spreads
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.permutation import relabellings
from exprlake.stats.ranks import unit_length
from exprlake.stats.sampling import proportional_draw
from exprlake.stats.streams import stream
from exprlake.stats.subtypes import equivalence
from exprlake.stats.subtypes.calling import class_means, z_scores
from exprlake.stats.subtypes.consensus import MIN_CLUSTER, consensus_clusters
from exprlake.stats.subtypes.fasano import fasano_franceschini

MAX_CLUSTERED = 1000
MAX_MATCHED = 300
"""Samples of one cohort. In a larger one, a random draw stands in."""
MIN_SHARED_GENES = 50
SEX_GENES = (
    *("XIST", "TSIX", "RPS4Y1", "RPS4Y2", "DDX3Y", "KDM5D", "EIF1AY", "USP9Y", "UTY"),
    *("ZFY", "NLGN4Y", "TXLNGY", "PRKY", "TMSB4Y", "TTTY14", "TTTY15"),
)
"""They split every cohort in two, and the split replicates, but it is no subtype."""
SIGNATURE_GENES = 100
MIN_SHARE_OF_COHORTS = 0.2
"""A subtype must be in two cohorts, and in this share of those that have clusters."""


class CohortClustering(NamedTuple):
    """The summary of one cohort."""

    cluster_s: np.ndarray
    stability_s: np.ndarray
    p_value: float
    separation: float
    centroids_kg: np.ndarray
    """Each cluster's mean z-score on the study's own genes."""


CLUSTERS = SummaryKind("clusters", CohortClustering)


@dataclass(frozen=True)
class DiscoveryCohort:
    """The samples of a study that are clustered together."""

    name: str
    tissue: str
    view: StudyView
    places: np.ndarray
    """Their rows within the view."""


@dataclass(frozen=True)
class Clustered(DiscoveryCohort):
    """A cohort with its clusters, and the q-value of its being more than one population."""

    clusters: CohortClustering
    q_value: float

    @property
    def count(self) -> int:
        return len(self.clusters.centroids_kg)


class CohortCluster(NamedTuple):
    """One cohort's cluster."""

    cohort: str
    cluster: int


def discovery_cohorts(
    views: Sequence[StudyView], patient_s: np.ndarray, settings: DiscoverSettings
) -> list[DiscoveryCohort]:
    """The cohorts that are large enough and have another of their tissue, with one sample for each patient.

    Where none has another, each one's two random halves stand in for two cohorts.
    """
    large = []
    for view in views:
        places = np.unique(patient_s[view.rows], return_index=True)[1]
        if len(places) >= settings.min_samples:
            large.append((view, stream(settings.seed, "discovery", view.study).permutation(places)))

    studies_by_tissue = Counter(view.key for view, _ in large)
    parts = [(view.study, view, shuffled) for view, shuffled in large if studies_by_tissue[view.key] > 1]
    if not parts:
        for view, shuffled in large:
            if len(shuffled) >= 2 * settings.min_samples:
                halves = enumerate(np.array_split(shuffled, 2), start=1)
                parts += [(f"{view.study} half {number}", view, half) for number, half in halves]
    cohorts = [DiscoveryCohort(name, view.key[0], view, np.sort(own[:MAX_CLUSTERED])) for name, view, own in parts]
    return sorted(cohorts, key=lambda cohort: (cohort.tissue, cohort.name))


def cluster_cohorts(
    context: Context[DiscoverSettings], cohorts: Sequence[DiscoveryCohort], genes: np.ndarray
) -> list[Clustered]:
    """Cluster each cohort on an executor, and adjust the p-values over the cohorts of each tissue.

    ``genes`` are the alignment's.
    """
    settings = context.settings
    sex_genes = np.flatnonzero(pd.Index(genes).isin(SEX_GENES))
    sex_columns = [cohort.view.positions[sex_genes] for cohort in cohorts]
    options = {
        "genes": settings.genes,
        "max_clusters": settings.max_subtypes,
        "resamples": settings.resamples,
        "null_draws": settings.permutations,
        "alpha": settings.alpha,
    }
    summaries = context.cache.summarise(
        CLUSTERS,
        partial(_cluster, settings.seed, options),
        [cohort.view for cohort in cohorts],
        f"Clustering {counted(len(cohorts), 'cohort')}",
        arguments=[(cohort.places, own[own >= 0]) for cohort, own in zip(cohorts, sex_columns, strict=True)],
        settings=(settings.seed, options),
        passes=max(10, settings.permutations / 10),
    ).load()
    p_values = pd.Series([summary.p_value for summary in summaries], dtype=float)
    q_values = p_values.groupby([cohort.tissue for cohort in cohorts]).transform(benjamini_hochberg)
    return [
        Clustered(**vars(cohort), clusters=clusters, q_value=q_value)
        for cohort, clusters, q_value in zip(cohorts, summaries, q_values, strict=True)
    ]


def _cluster(seed: int, options: dict, view: StudyView, argument: tuple[np.ndarray, np.ndarray]) -> CohortClustering:
    """The task: find one cohort's consensus clusters, without the genes that mark sex."""
    places, sex_columns = argument
    values_sg = view.reader.read(samples=places)
    values_sg[:, sex_columns] = np.nan
    clustering = consensus_clusters(values_sg, stream(seed, "consensus", view.study), **options)
    return CohortClustering(*clustering, class_means(z_scores(values_sg), clustering.cluster_s))


def match_clusters(context: Context[DiscoverSettings], cohorts: Sequence[Clustered]) -> pd.DataFrame:
    """Rows of ``discover_matches``, less ``subtype``: each cohort with each of its tissue's largest."""
    settings = context.settings
    pairs = []
    for tissue in dict.fromkeys(cohort.tissue for cohort in cohorts):
        own = sorted((cohort for cohort in cohorts if cohort.tissue == tissue), key=lambda c: -len(c.places))
        pairs += [(own[a], own[b]) for a, b in combinations(range(len(own)), 2) if a < settings.index_cohorts]
    sizes = [a.view.size + b.view.size + 5e6 * min(a.count, b.count) for a, b in pairs]
    matched = context.map(partial(_match, settings), pairs, "Matching clusters across cohorts", sizes)
    return pd.DataFrame([match for own in matched for match in own], columns=Match._fields)


class Match(NamedTuple):
    """Two cohorts' clusters that are each other's nearest: a row of ``discover_matches``. Clusters count from 1."""

    cohort_a: str
    cluster_a: int
    cohort_b: str
    cluster_b: int
    tissue: str
    correlation: float
    clusters: bool
    overlaps: bool
    predicts: bool
    equivalent: bool


def _match(settings: DiscoverSettings, pair: tuple[Clustered, Clustered]) -> list[Match]:
    """The task: test each two clusters of a pair of cohorts that are each other's nearest."""
    a, b = pair
    shared = (a.view.positions >= 0) & (b.view.positions >= 0)
    generator = stream(settings.seed, "match", a.name, b.name)
    values = []
    labels = []
    for cohort in pair:
        kept = proportional_draw(cohort.clusters.cluster_s, MAX_MATCHED, 4 * MIN_CLUSTER, generator)
        values.append(cohort.view.reader.read(cohort.view.positions[shared], cohort.places[kept]))
        labels.append(cohort.clusters.cluster_s[kept])

    spread_g = spreads(values[0]) * spreads(values[1])
    genes = np.argsort(-np.nan_to_num(spread_g), kind="stable")[: min(settings.genes, np.isfinite(spread_g).sum())]
    if len(genes) < MIN_SHARED_GENES:
        return []
    scores = [z_scores(values_sg[:, genes]) for values_sg in values]
    centroids_a, centroids_b = (unit_length(class_means(*each)) for each in zip(scores, labels, strict=True))
    correlations = centroids_a @ centroids_b.T

    matches = []
    for cluster_a, cluster_b in enumerate(correlations.argmax(axis=1).tolist()):
        correlation = float(correlations[cluster_a, cluster_b])
        if correlations[:, cluster_b].argmax() != cluster_a or correlation <= 0:
            continue
        # The matched cluster becomes class 0 in both cohorts.
        classes_a = np.where(labels[0] == cluster_a, 0, labels[0] + 1)
        classes_b = np.where(labels[1] == cluster_b, 0, labels[1] + 1)
        criteria = _criteria(scores, [classes_a, classes_b], settings, generator)
        names = (a.name, cluster_a + 1, b.name, cluster_b + 1)
        matches.append(Match(*names, a.tissue, correlation, *criteria, equivalent=all(criteria)))
    return matches


def _criteria(
    scores: list[np.ndarray], classes: list[np.ndarray], settings: DiscoverSettings, generator: np.random.Generator
) -> tuple[bool, bool, bool]:
    """Joint clustering, signature overlap and cross-prediction of class 0 in two cohorts."""
    centred = [median_centred(scores_sg) for scores_sg in scores]
    top = min(SIGNATURE_GENES, centred[0].shape[1] // 3)
    first, second = (
        equivalence.RelabelledSignatures(values_sg, relabellings(class_s == 0, settings.permutations, generator), top)
        for values_sg, class_s in zip(centred, classes, strict=True)
    )
    overlap = equivalence.signature_overlap(first, second, generator)
    forwards = equivalence.cross_prediction(first, classes[0], second)
    backwards = equivalence.cross_prediction(second, classes[1], first)

    inside_s = np.concatenate(classes) == 0
    in_first_s = np.arange(len(inside_s)) < len(classes[0])
    joint = equivalence.joint_clustering(np.vstack(scores), inside_s)
    apart = fasano_franceschini(joint.scores_s2, relabellings(inside_s, settings.permutations, generator, in_first_s))
    return (
        equivalence.NodeFit.of(joint, inside_s, in_first_s).holds and apart.p_value < settings.alpha,
        overlap.p_value < settings.alpha,
        equivalence.predict_each_other(forwards, backwards, settings.alpha),
    )


def replicated(matches: pd.DataFrame, cohorts: int) -> list[list[CohortCluster]]:
    """One tissue's subtypes: groups of equivalent clusters, joined best first, with at most one from a cohort.

    ``cohorts`` is how many of the tissue's cohorts have clusters.
    """
    group_of: dict[CohortCluster, list[CohortCluster]] = {}
    equivalent = matches[matches["equivalent"].astype(bool)].sort_values("correlation", ascending=False, kind="stable")
    for cohort_a, cluster_a, cohort_b, cluster_b in equivalent[list(Match._fields[:4])].to_numpy():
        a = CohortCluster(cohort_a, cluster_a - 1)
        b = CohortCluster(cohort_b, cluster_b - 1)
        group_a = group_of.setdefault(a, [a])
        group_b = group_of.setdefault(b, [b])
        if {member.cohort for member in group_a}.isdisjoint(member.cohort for member in group_b):
            group_a += group_b
            group_of.update(dict.fromkeys(group_b, group_a))
    groups = {id(group): sorted(group) for group in group_of.values()}
    min_cohorts = max(2, MIN_SHARE_OF_COHORTS * cohorts)
    return sorted(group for group in groups.values() if len(group) >= min_cohorts)
