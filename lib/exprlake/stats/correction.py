"""Filling a study's gaps and removing batch effects, both learnt from mean profiles.

A profile is the mean of one study's samples of one kind, such as its normal lungs. Profiles of one kind from several
studies are replicates in the sense of RUV-III (Molania et al. 2019): what differs among them is unwanted.
The suffix ``p`` names profiles here, and ``k`` kinds or directions.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprlake.stats.centring import means

RIDGE = 0.2
"""The noise that is assumed when gaps are filled, as a share of the variance among profiles."""
FREE = 3.0
"""The weight of the two directions that a sample's overall level and scale move it in, which leaves them free."""
MAX_FACTORS = 60
_NEGLIGIBLE = 1e-6


def leading_directions(rows_pg: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The right singular vectors of a matrix with few rows, leaving out those that are rounding error.

    Returns up to ``count`` orthonormal rows (directions by features), and their squared singular values.

    >>> directions_kg, squares_k = leading_directions(np.array([[3.0, 0.0], [4.0, 0.0]]))
    >>> abs(directions_kg).tolist(), squares_k.round(6).tolist()
    ([[1.0, 0.0]], [25.0])
    """
    squares, vectors = np.linalg.eigh((rows_pg @ rows_pg.T).astype(np.float64))
    kept = np.flatnonzero(squares > _NEGLIGIBLE * squares.max(initial=0))[::-1][:count]
    weights_kp = (vectors[:, kept] / np.sqrt(squares[kept])).T
    return weights_kp.astype(rows_pg.dtype) @ rows_pg, squares[kept]


def kind_means(rows_pg: np.ndarray, kind_p: np.ndarray) -> np.ndarray:
    """Kinds by features: the mean of each kind's rows. Kinds count from 0, and each has a row."""
    member_kp = np.arange(kind_p.max() + 1)[:, None] == kind_p
    weights_kp = member_kp / member_kp.sum(axis=1, keepdims=True)
    return weights_kp.astype(rows_pg.dtype) @ rows_pg


def replicate_differences(profiles_pg: np.ndarray, kind_p: np.ndarray) -> np.ndarray:
    """Each profile whose kind has several, less the mean of that kind. A kind of -1 is unknown, and gives no row."""
    replicated_p = (kind_p >= 0) & (np.bincount(kind_p + 1)[kind_p + 1] > 1)
    rows_pg = profiles_pg[replicated_p]
    if not len(rows_pg):
        return rows_pg
    kind_p = np.unique(kind_p[replicated_p], return_inverse=True)[1]
    return rows_pg - kind_means(rows_pg, kind_p)[kind_p]


def level_and_scale(centre_g: np.ndarray) -> np.ndarray:
    """The two directions in which a sample moves if a constant is added to it, or if it is stretched."""
    return np.stack([np.full_like(centre_g, centre_g.std()), centre_g - centre_g.mean()])


class ProfileFiller:
    """Fills the gaps of float32 profiles (by features), by ridge regression on the profiles that have other gaps."""

    def __init__(self, profiles_pg: np.ndarray) -> None:
        self.centre_g = means(profiles_pg).astype(np.float32)
        self.centre_g[np.isnan(self.centre_g)] = np.nanmean(self.centre_g)
        self._missing_pg = np.isnan(profiles_pg)
        deviations_pg = np.where(self._missing_pg, np.float32(0), profiles_pg - self.centre_g)
        self.noise = RIDGE * float(np.square(deviations_pg).sum() / np.count_nonzero(~self._missing_pg)) + _NEGLIGIBLE
        self._rows = np.vstack([deviations_pg, FREE * level_and_scale(self.centre_g)])

        by_gaps: dict[bytes, np.ndarray] = {}
        for place in np.flatnonzero(self._missing_pg.any(axis=1)):
            alike_p = by_gaps.setdefault(self._missing_pg[place].tobytes(), np.zeros(len(profiles_pg), bool))
            alike_p[place] = True
        # The products on each list of features serve every choice of profiles, which makes validation cheap.
        self._products = []
        for alike_p in by_gaps.values():
            own = self._rows.compress(~self._missing_pg[alike_p.argmax()], axis=1)
            self._products.append((alike_p, (own @ own.T) / (self.noise * max(own.shape[1], 1))))

    def filled(self, used_p: np.ndarray | None = None, features_g: np.ndarray | None = None) -> np.ndarray:
        """The profiles without gaps. Two masks may choose the profiles, which alone predict, and the features."""
        count, features = self._missing_pg.shape
        used_p = np.ones(count, bool) if used_p is None else used_p
        features_g = np.ones(features, bool) if features_g is None else features_g
        rows = self._rows.compress(features_g, axis=1)
        filled_pg = rows[:count] + self.centre_g[features_g]
        for alike_p, products in self._products:
            own = np.flatnonzero(used_p & alike_p)
            gaps_g = self._missing_pg[alike_p.argmax(), features_g]
            if len(own) and gaps_g.any():
                others = np.flatnonzero(np.append(used_p & ~alike_p, [True, True]))
                system = products[np.ix_(others, others)] + np.eye(len(others))
                weights = np.zeros((len(own), len(rows)), np.float32)
                weights[:, others] = np.linalg.solve(system, products[np.ix_(others, own)]).T
                filled_pg[own] += (weights @ rows) * gaps_g
        return filled_pg[used_p]


@dataclass(frozen=True)
class Correction:
    """Fills a sample's gaps and takes the directions of study out of it. It needs none of the sample's labels."""

    centre_g: np.ndarray
    factors_kg: np.ndarray
    """The main ways in which profiles vary, each scaled by how much."""
    noise: float
    directions_kg: np.ndarray
    """Orthonormal rows, which are removed. There are none if no kind has two studies."""

    @classmethod
    def fit(cls, profiles_pg: np.ndarray, kind_p: np.ndarray, directions: int) -> Self:
        """Learn up to ``directions`` from float32 profiles with gaps, given each one's kind (or -1)."""
        filler = ProfileFiller(profiles_pg)
        filled_pg = filler.filled()
        centre_g = filled_pg.mean(axis=0)
        axes_kg, squares_k = leading_directions(filled_pg - centre_g, MAX_FACTORS)
        free_kg = level_and_scale(centre_g)
        factors_kg = np.vstack([axes_kg * np.sqrt(squares_k, dtype=np.float32)[:, None], FREE * free_kg])

        # With few features, every direction that is removed takes a good part of the biology with it.
        count = min(directions, profiles_pg.shape[1] // 10)
        removed_kg, _ = leading_directions(replicate_differences(filled_pg, kind_p), count)
        return cls(centre_g, factors_kg, filler.noise, removed_kg)

    def fill(self, values_sg: np.ndarray, study_s: np.ndarray) -> None:
        """In place: replace each NaN by what the sample's measured features predict. A study's rows are adjacent."""
        solvers: dict[bytes, np.ndarray] = {}
        for study_sg in np.split(values_sg, np.flatnonzero(study_s[1:] != study_s[:-1]) + 1):
            missing_sg = np.isnan(study_sg)
            if not missing_sg.any():
                continue
            measured_g = ~missing_sg.all(axis=0)
            pattern = measured_g.tobytes()
            if pattern not in solvers:
                solvers[pattern] = self._solver(measured_g)
            deviations_sg = np.where(missing_sg, np.float32(0), study_sg - self.centre_g)
            weights_sk = (deviations_sg @ self.factors_kg.T) @ solvers[pattern]
            # A sample's own scattered gaps counted as zeros, which shrank its weights by their share.
            measured_s = np.maximum(np.count_nonzero(~missing_sg, axis=1), 1)
            weights_sk *= (np.count_nonzero(measured_g) / measured_s)[:, None]
            np.copyto(study_sg, self.centre_g + weights_sk.astype(np.float32) @ self.factors_kg, where=missing_sg)

    def remove_directions(self, values_sg: np.ndarray) -> None:
        """In place, on values without gaps. The centre stays where it was, so features keep their levels."""
        if len(self.directions_kg):
            amounts_sk = values_sg @ self.directions_kg.T - self.directions_kg @ self.centre_g
            values_sg -= amounts_sk @ self.directions_kg

    def _solver(self, measured_g: np.ndarray) -> np.ndarray:
        own_kg = self.factors_kg.compress(measured_g, axis=1)
        ridge = self.noise * max(own_kg.shape[1], 1) * np.eye(len(own_kg))
        return np.linalg.inv(own_kg @ own_kg.T + ridge)
