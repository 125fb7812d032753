"""From matched clusters to subtypes: their centroids and marker genes, and a call for every sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.discover.clustering import Clustered, CohortCluster
from exprlake.compendium.align import StudyView
from exprlake.stats.subtypes.calling import SubtypeCalls, nearest_centroids, z_scores

MIN_MARKER_EFFECT = 0.5
"""In standard deviations."""
CLASSIFIER_GENES = 300
"""For each subtype, so that a narrow platform still has some."""
MIN_CALLED_SAMPLES = 10
MIN_CALLED_GENES = 10


class SubtypeProfile(NamedTuple):
    """One subtype on the alignment's genes, pooled over the cohorts in which it was found."""

    centroid_g: np.ndarray
    """The mean z-score of the subtype's samples."""
    rest_g: np.ndarray
    """The mean z-score of those cohorts' other samples."""
    cohorts_g: np.ndarray
    """How many of those cohorts measure the gene."""
    strength_g: np.ndarray
    """Ranks genes as markers, with the effect's sign. It is 0 for a gene that is no marker."""

    @property
    def effect_g(self) -> np.ndarray:
        return self.centroid_g - self.rest_g

    def strongest(self, count: int, sign: int) -> np.ndarray:
        """The places of up to ``count`` markers that are higher (``sign`` 1) or lower (-1), best first."""
        order = np.argsort(-sign * self.strength_g, kind="stable")[:count]
        return order[sign * self.strength_g[order] > 0]


def pooled_profile(members: Sequence[CohortCluster], cohorts: Mapping[str, Clustered]) -> SubtypeProfile:
    """Pool the centroids of a subtype's clusters, weighted by their precision, and find its marker genes.

    A marker differs in the same direction in every cohort that measures it, and at least two do.
    """
    centroids_dg = []
    share_d = np.empty(len(members))
    samples_d = np.empty(len(members))
    for d, member in enumerate(members):
        cohort = cohorts[member.cohort]
        centroids_dg.append(cohort.view.on_common_features(cohort.clusters.centroids_kg[member.cluster]))
        share_d[d] = np.mean(cohort.clusters.cluster_s == member.cluster)
        samples_d[d] = len(cohort.places)
    measured_dg = np.isfinite(centroids_dg)
    inside_dg = np.nan_to_num(centroids_dg)
    outside_dg = inside_dg * (-share_d / (1 - share_d))[:, None]  # z-scores add up to zero

    precision_d = samples_d * share_d * (1 - share_d)
    precision_g = precision_d @ measured_dg
    with np.errstate(invalid="ignore"):
        centroid_g = precision_d @ inside_dg / precision_g
        rest_g = precision_d @ outside_dg / precision_g
    cohorts_g = measured_dg.sum(axis=0)
    effect_g = centroid_g - rest_g
    agrees_g = np.abs(np.sign(inside_dg).sum(axis=0)) == cohorts_g
    is_marker_g = agrees_g & (cohorts_g >= 2) & (np.abs(effect_g) >= MIN_MARKER_EFFECT)
    # One standard error is taken off, so that a gene of a few small cohorts does not lead by luck.
    lower_bound_g = np.maximum(np.abs(effect_g) - 1 / np.sqrt(np.maximum(precision_g, 1)), 1e-6)
    return SubtypeProfile(centroid_g, rest_g, cohorts_g, np.where(is_marker_g, np.sign(effect_g) * lower_bound_g, 0))


def marker_table(profile: SubtypeProfile, genes: np.ndarray, count: int) -> pd.DataFrame:
    """``gene``, ``effect`` and ``cohorts`` of the best markers: the higher ones, then the lower."""
    places = np.concatenate([profile.strongest(count, 1), profile.strongest(count, -1)])
    columns = {"gene": genes, "effect": profile.effect_g, "cohorts": profile.cohorts_g}
    return pd.DataFrame({name: column[places] for name, column in columns.items()})


@dataclass(frozen=True)
class Classifier:
    """One tissue's centroids. With a single subtype, a second centroid stands for all other samples."""

    genes: np.ndarray
    """Places among the alignment's genes."""
    centroids_kg: np.ndarray

    @classmethod
    def of(cls, profiles: Sequence[SubtypeProfile]) -> "Classifier":
        """The centroids of one tissue's subtypes, on the strongest markers that are measured in all of them."""
        centroids_kg = np.array([profile.centroid_g for profile in profiles])
        if len(profiles) == 1:
            centroids_kg = np.vstack([centroids_kg, profiles[0].rest_g])
        markers = [profile.strongest(CLASSIFIER_GENES // 2, sign) for profile in profiles for sign in (1, -1)]
        genes = np.unique(np.concatenate(markers))
        genes = genes[np.isfinite(centroids_kg[:, genes]).all(axis=0)]
        return cls(genes, centroids_kg[:, genes].astype(np.float32))


def call_study(classifiers: Mapping[str, Classifier], task: tuple[StudyView, np.ndarray]) -> SubtypeCalls | None:
    """The task: call one study's samples of one tissue, given the subtypes of those that were clustered.

    None if the study measures too few of the classifier's genes.
    """
    view, known_s = task
    classifier = classifiers[view.key[0]]
    scores_sg = z_scores(view.reader.reindexed(view.positions[classifier.genes]).read())
    measured_g = np.isfinite(scores_sg[0])
    if measured_g.sum() < MIN_CALLED_GENES:
        return None
    return nearest_centroids(scores_sg[:, measured_g], classifier.centroids_kg[:, measured_g], known_s)
