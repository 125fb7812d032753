"""Telling a sample's tissue from the mean profiles of other studies, on whichever features the sample has.

Samples and profiles are taken as normal scores of their ranks. A feature weighs more if it differs between tissues
and agrees between studies, and the directions in which replicate profiles differ are damped, as in regularised
discriminant analysis. The suffix ``p`` names profiles here, ``k`` kinds of sample and ``t`` tissues.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from exprlake.stats.correction import (
    FREE,
    ProfileFiller,
    kind_means,
    leading_directions,
    level_and_scale,
    replicate_differences,
)
from exprlake.stats.quantile import normalize_quantiles

RESIDUAL = 0.01
"""A study's own variance in every direction, beside the variance in those that replicates show."""
PRESENT_FROM = 0.25
"""A marker is present if it has come this far from the average tissue's level to its own tissue's."""
MIN_MARKERS = 0.8
MIN_SIMILARITY = 0.15
"""A sample below either of these is far from every tissue."""
_CALIBRATION_RIDGE = 0.01
_TINY = np.float32(1e-12)


def normal_scores(values_sg: np.ndarray) -> np.ndarray:
    """Each value's rank within its sample, as a quantile of the standard normal distribution. NaN stays.

    >>> normal_scores(np.array([[5.0, 1.0, 700.0]])).round(2).tolist()
    [[0.0, -0.97, 0.97]]
    """
    features = values_sg.shape[1]
    return normalize_quantiles(values_sg, ndtri((np.arange(features) + 0.5) / features))


class TissueCalls(NamedTuple):
    """One entry for each sample."""

    tissue: np.ndarray
    """The number of the most similar tissue."""
    similarity: np.ndarray
    """The cosine with that tissue's nearest template."""
    margin: np.ndarray
    """By how much that beats the next tissue's."""
    markers: np.ndarray
    """The share of that tissue's marker genes that are present, the strongest weighing most."""

    @property
    def far(self) -> np.ndarray:
        """Whether each sample is unlike every tissue, even the nearest."""
        return (self.markers < MIN_MARKERS) | (self.similarity < MIN_SIMILARITY)

    @property
    def evidence(self) -> np.ndarray:
        """Samples by three: the terms of the logistic model of confidence."""
        return np.column_stack([np.ones(len(self.margin)), 10 * self.margin, 4 * self.markers - 2])

    def confidence(self, coefficients: np.ndarray) -> np.ndarray:
        """The chance that each call is right, given the result of ``calibrate``."""
        return expit(self.evidence @ coefficients)


@dataclass(frozen=True)
class TissueModel:
    """A classifier for samples that have one list of features."""

    centre_g: np.ndarray
    weights_g: np.ndarray
    directions_kg: np.ndarray
    damping_k: np.ndarray
    kinds_kg: np.ndarray
    """Each kind's mean profile, before weighting."""
    tissue_k: np.ndarray

    def call(self, values_sg: np.ndarray) -> TissueCalls:
        """Call the tissue of float32 samples on any scale that keeps their features' order. Gaps are NaN."""
        kinds_kg = self._whitened(self.kinds_kg)
        # Tumours lose much of their tissue's profile, but few tissues gain another's markers. So a template is half
        # the profile and half its most raised genes.
        markers_kg = _unit(np.square(np.maximum(kinds_kg, 0)))
        templates_kg = _unit(_unit(kinds_kg) + markers_kg)

        samples_sg = self._whitened(normal_scores(values_sg))
        similarity_sk = _unit(samples_sg) @ templates_kg.T
        nearest_s = similarity_sk.argmax(axis=1)
        tissue_s = self.tissue_k[nearest_s]
        similarity_s = similarity_sk.max(axis=1)
        runner_up_s = np.where(self.tissue_k == tissue_s[:, None], -1, similarity_sk).max(axis=1)

        weights_sg = np.square(markers_kg)[nearest_s] * ~np.isnan(values_sg)
        present_sg = samples_sg >= PRESENT_FROM * kinds_kg[nearest_s]
        markers_s = (weights_sg * present_sg).sum(axis=1) / (weights_sg.sum(axis=1) + _TINY)
        return TissueCalls(tissue_s, similarity_s, similarity_s - runner_up_s, markers_s)

    def _whitened(self, scores_sg: np.ndarray) -> np.ndarray:
        weighted_sg = (scores_sg - self.centre_g) * self.weights_g
        weighted_sg[np.isnan(weighted_sg)] = 0
        weighted_sg -= ((weighted_sg @ self.directions_kg.T) * self.damping_k) @ self.directions_kg
        return weighted_sg


class TissueReference:
    """The profiles from which a ``TissueModel`` is made for any list of features.

    Parameters
    ----------
    profiles_pg
        Float32 profiles by features, on any scale, with NaN for gaps.
    study_p, kind_p, tissue_p
        Numbers from 0. A kind, such as lung cancer, belongs to one tissue.
    """

    def __init__(self, profiles_pg: np.ndarray, study_p: np.ndarray, kind_p: np.ndarray, tissue_p: np.ndarray) -> None:
        self.study_p = study_p
        self.kind_p = kind_p
        self.tissue_p = tissue_p
        self._filler = ProfileFiller(normal_scores(profiles_pg))

    def model(self, measured_g: np.ndarray, without_study: int = -1) -> TissueModel:
        """The classifier on the features of a mask, from all profiles but those of one study."""
        used_p = self.study_p != without_study
        profiles_pg = self._filler.filled(used_p, measured_g)
        _, first_k, kind_p = np.unique(self.kind_p[used_p], return_index=True, return_inverse=True)
        tissue_k = self.tissue_p[used_p][first_k]
        kinds_kg = kind_means(profiles_pg, kind_p)
        tissues_tg = kind_means(kinds_kg, np.unique(tissue_k, return_inverse=True)[1])
        centre_g = tissues_tg.mean(axis=0)

        differences_pg = replicate_differences(profiles_pg, kind_p)
        between_studies_g = np.square(differences_pg).sum(axis=0) / max(len(differences_pg), 1)
        # Adding the median steadies a variance that comes from few studies.
        between_studies_g += np.median(between_studies_g) + np.float32(1e-6)
        weights_g = tissues_tg.std(axis=0) / between_studies_g
        weights_g /= np.sqrt(np.mean(np.square(weights_g) * between_studies_g) / 2) + _TINY

        unwanted_pg = np.vstack([differences_pg, FREE * level_and_scale(centre_g)]) * weights_g
        directions_kg, squares_k = leading_directions(unwanted_pg)
        damping_k = 1 - (1 + squares_k / (RESIDUAL * len(centre_g))) ** -0.5
        return TissueModel(centre_g, weights_g, directions_kg, damping_k.astype(np.float32), kinds_kg, tissue_k)


def calibrate(calls: TissueCalls, right_s: np.ndarray, weight_s: np.ndarray) -> np.ndarray:
    """The coefficients for ``TissueCalls.confidence``, by weighted logistic regression on held-out calls.

    ``right_s`` says which calls were right. A light ridge keeps the fit finite when all of them were.
    """
    evidence_sc = calls.evidence
    coefficients = np.zeros(evidence_sc.shape[1])
    penalty = _CALIBRATION_RIDGE * np.eye(len(coefficients))
    for _ in range(25):
        chance_s = expit(evidence_sc @ coefficients)
        gradient = evidence_sc.T @ (weight_s * (right_s - chance_s)) - penalty @ coefficients
        curvature = (evidence_sc.T * (weight_s * chance_s * (1 - chance_s))) @ evidence_sc + penalty
        coefficients += np.linalg.solve(curvature, gradient)
    return coefficients


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.sqrt(np.einsum("sg,sg->s", rows, rows))[:, None] + _TINY)
