"""A nearest-centroid classifier of one subtype, which carries from cohort to cohort.

Class 0 is the subtype. Each other class keeps its own centroid, as the mean of basal and luminal tumours is like
neither. A cohort's centre depends on its mix of classes, so it is estimated along with them.
Suffix ``k`` names classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from exprlake.stats.centring import means, median_centred, medians

MAX_ROUNDS = 30
MAJORITY_PENALTY = 1.1
"""A cohort of one class fits any centroid equally, so a majority of the subtype must fit this much better."""


def standardised(values_sg: np.ndarray, spread_ratios: np.ndarray) -> np.ndarray:
    """Centre one cohort on its medians and bring it to the reference's scale by one factor, with no use of labels.

    Platforms compress fold changes. A factor for each feature would blow noise up in a cohort without the
    subtype.

    Parameters
    ----------
    values_sg : (samples, features)
    spread_ratios
        The reference's spreads over the cohort's, for all features and not just these.
    """
    ratio = medians(spread_ratios[:, None])[0]
    return median_centred(values_sg) * np.float32(1 if np.isnan(ratio) else ratio)


@dataclass(frozen=True)
class Centroids:
    """The classes' mean profiles, as (classes, features), with the subtype's first."""

    centres_kg: np.ndarray
    unit_g: np.ndarray
    """What counts as one step along each feature, for instance SAM's ``s + s0``."""

    @classmethod
    def fit(cls, cohorts: Sequence[np.ndarray], class_s: np.ndarray, unit_g: np.ndarray) -> Self:
        """Estimate the centroids by least squares, with a shift for each cohort.

        Parameters
        ----------
        cohorts : each (samples, features)
            From ``standardised``.
        class_s : (samples of all cohorts,)
            Each sample's class, with 0 for the subtype.
        unit_g : (features,)
            The scale of each feature in distances. It is stored, and plays no part in the fit.
        """
        values_sg = np.vstack(cohorts, dtype=np.float64)
        class_s = np.unique(class_s, return_inverse=True)[1]
        starts = np.cumsum([len(cohort) for cohort in cohorts[:-1]], dtype=int)
        parts = np.split(np.arange(len(class_s)), starts)
        for _ in range(MAX_ROUNDS):
            centres = np.array([means(values_sg[class_s == k]) for k in range(class_s.max() + 1)])
            for rows in parts:
                values_sg[rows] -= means(values_sg[rows] - centres[class_s[rows]])
        return cls(np.nan_to_num(centres), unit_g)

    def recentred(self, values_sg: np.ndarray) -> np.ndarray:
        """A standardised cohort, shifted so that its samples lie as close to centroids as can be found."""
        rest = self.centres_kg[1:]
        typical = rest[np.square(rest / self.unit_g).sum(axis=1).argmin()]
        # Its median sample may be like that of the training data, or not of the subtype, or of it.
        fits = [self._fit_shift(values_sg + start) for start in (0, typical, self.centres_kg[0])]
        _, shifted_sg = min(fits, key=lambda fit: fit[0])
        return shifted_sg

    def _fit_shift(self, values_sg: np.ndarray) -> tuple[float, np.ndarray]:
        """Assign samples and shift the cohort in turn. Return the misfit that is left, and the shifted values."""
        nearest = np.full(len(values_sg), -1)
        for _ in range(MAX_ROUNDS):
            distances = self._distances(values_sg)
            previous = nearest
            nearest = distances.argmin(axis=1)
            if (previous == nearest).all():
                break
            values_sg = values_sg - means(values_sg - self.centres_kg[nearest])
        misfit = distances.min(axis=1).sum()
        subtype_share = np.mean(nearest == 0)
        if subtype_share > 0.5:
            misfit *= MAJORITY_PENALTY
        return misfit, values_sg

    def margins(self, values_sg: np.ndarray) -> np.ndarray:
        """Measure how much nearer each sample is to the subtype than to any other class.

        Parameters
        ----------
        values_sg : (samples, features)
            From ``recentred``. Each sample is judged on the features that it has.

        Returns
        -------
        (samples,)
            1 at the subtype's centroid, -1 at its closest rival's, and 0 for a sample with no values.

        Examples
        --------
        >>> centroids = Centroids(centres_kg=np.array([[2.0], [0.0]]), unit_g=np.ones(1))
        >>> centroids.margins(np.array([[2.0], [1.0], [0.0]]))
        array([ 1.,  0., -1.])
        """
        distances_sk = self._distances(values_sg)
        squared_gaps_kg = np.square((self.centres_kg[1:] - self.centres_kg[0]) / self.unit_g)
        separation_sk = ~np.isnan(values_sg) @ squared_gaps_kg.T
        lead_sk = distances_sk[:, 1:] - distances_sk[:, :1]
        return (lead_sk / np.where(separation_sk > 0, separation_sk, np.inf)).min(axis=1)

    def _distances(self, values_sg: np.ndarray) -> np.ndarray:
        """Squared, samples by classes."""
        return np.column_stack([np.nansum(((values_sg - c) / self.unit_g) ** 2, axis=1) for c in self.centres_kg])
