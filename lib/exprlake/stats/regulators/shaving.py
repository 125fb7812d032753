"""Gene shaving (Hastie et al. 2000): coherent clusters of genes, each uncorrelated with those before it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import leaf
from exprlake.stats.permutation import spans
from exprlake.stats.regulators.draws import below, state_from
from exprlake.stats.regulators.nested import nested_sets
from exprlake.stats.streams import stream

_NO_GAP = 1e-3
"""In points of R2: rounding alone can give this much."""


class Cluster(NamedTuple):
    genes: np.ndarray
    signs: np.ndarray
    mean_s: np.ndarray
    """The signed mean gene, of the rows as they were after earlier clusters had been removed."""
    r2: float
    gap: float
    null_r2: np.ndarray
    """The mean R2 of shuffled rows, at each size of set."""


@dataclass(frozen=True)
class Shaver:
    cohorts: Sequence[int]
    """Rows are centred and shuffled within these."""
    seed: int = 0
    shuffles: int = 20
    guarded: bool = True
    """A cluster's gap must beat the best gap of every shuffle. Without this, noise yields clusters."""

    def shave(
        self,
        values_gs: np.ndarray,
        most: int,
        earlier: Sequence[Cluster] = (),
        null_r2: Sequence[np.ndarray] | None = None,
        shuffled: np.ndarray | None = None,
    ) -> list[Cluster]:
        """Up to ``most`` clusters, going on from ``earlier`` ones of the same data.

        ``null_r2`` takes the place of shuffling: one curve for each cluster, from a run on like data.
        ``shuffled`` is the first new cluster's ``shuffled_r2``, if tasks have shared that work.
        """
        negligible = 1e-5 * np.abs(self.centred(values_gs)).max()
        rows_gs, found = self.residuals(values_gs, earlier), list(earlier)
        for number in range(len(found), min(most, rows_gs.shape[1] - len(self.cohorts))):
            if null_r2 is not None:
                cluster = _best_set(rows_gs, null_r2[number], _NO_GAP)
            else:
                given = shuffled if number == len(earlier) else None
                null_pk = self.shuffled_r2(rows_gs, found, range(self.shuffles)) if given is None else given
                cluster = _best_set(rows_gs, null_pk.mean(axis=0), self._gap_to_beat(null_pk))
            if cluster is None or np.abs(cluster.mean_s).max() <= negligible:
                break
            found.append(cluster)
            _remove(rows_gs, [cluster])
        return found

    def residuals(self, values_gs: np.ndarray, found: Sequence[Cluster]) -> np.ndarray:
        rows_gs = self.centred(values_gs)
        for cluster in found:
            _remove(rows_gs, [cluster])
        return rows_gs

    def centred(self, values_gs: np.ndarray) -> np.ndarray:
        rows_gs = np.array(values_gs, np.float32, order="C")
        for span in spans(self.cohorts):
            rows_gs[:, span] -= rows_gs[:, span].mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
        return rows_gs

    def _gap_to_beat(self, null_pk: np.ndarray) -> float:
        # Each shuffle's gap is from the mean of the others.
        widest = (null_pk - null_pk.mean(axis=0)).max() * self.shuffles / (self.shuffles - 1)
        return max(_NO_GAP, widest) if self.guarded else _NO_GAP

    def shuffled_r2(self, rows_gs: np.ndarray, found: Sequence[Cluster], shuffles: Iterable[int]) -> np.ndarray:
        """Shuffles by sizes of set, for the ``residuals`` that these clusters leave."""
        curves = []
        ends, norms, null_gs = np.cumsum(self.cohorts), _norms(rows_gs), np.empty_like(rows_gs)
        for shuffle in shuffles:
            _shuffle_rows(rows_gs, ends, state_from(stream(self.seed, "shaving", len(found), shuffle)), null_gs)
            if self.guarded and found:
                # Each cluster took a dimension from the rows. Shuffling gives it back, which would flatter the rest.
                _remove(null_gs, found)
                null_gs *= norms / np.maximum(_norms(null_gs), 1e-20)
            curves.append(nested_sets(null_gs).r2)
        return np.array(curves)


def _best_set(rows_gs: np.ndarray, null_r2: np.ndarray, gap_to_beat: float) -> Cluster | None:
    nested = nested_sets(rows_gs)
    gaps = nested.r2 - null_r2
    best = int(np.argmax(gaps))
    if gaps[best] <= gap_to_beat:
        return None
    genes = np.sort(nested.order[: nested.sizes[best]])
    signs, mean_s = signed_mean(rows_gs[genes], nested.components[best])
    return Cluster(genes, signs, mean_s, float(nested.r2[best]), float(gaps[best]), null_r2)


def signed_mean(rows_gs: np.ndarray, component_s: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The rows' signs on a component (by default their leading one), most of them positive; and their signed mean."""
    if component_s is None:
        component_s = nested_sets(rows_gs).components[0]
    signs = np.where(rows_gs @ component_s < 0, -1, 1).astype(np.int8)
    signs *= np.sign(signs.sum(dtype=int)) or signs[0]
    return signs, signs @ rows_gs / len(signs)


def _norms(rows_gs: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("gs,gs->g", rows_gs, rows_gs))[:, None]


def _remove(rows_gs: np.ndarray, clusters: Sequence[Cluster]) -> None:
    """Make the rows orthogonal to the clusters' signed means, which are orthogonal to each other."""
    basis = np.array([cluster.mean_s for cluster in clusters])
    basis /= _norms(basis)
    rows_gs -= np.dot(rows_gs @ basis.T, basis)


@leaf
def _shuffle_rows(rows_gs: np.ndarray, ends: np.ndarray, state: np.ndarray, out_gs: np.ndarray) -> None:
    for g in range(len(rows_gs)):
        first, row, out = 0, rows_gs[g], out_gs[g]
        for end in ends:
            for s in range(first, end):
                other = first + below(state, s - first + 1)
                out[s] = out[other]
                out[other] = row[s]
            first = end
