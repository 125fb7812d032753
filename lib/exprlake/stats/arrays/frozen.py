"""Frozen RMA (McCall et al. 2010): learn the probes once, then summarise each array by itself."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.arrays.robust import HUBER, MAX_ITERATIONS, NO_SCALE, TOLERANCE, robust_fit
from exprlake.stats.arrays.stacks import offsets_of, stacks
from exprlake.stats.centring import row_medians
from exprlake.stats.jit import leaf
from exprlake.stats.quantile import normalize_quantiles

MAD_TO_SD = 1.4826


class ProbeModel(NamedTuple):
    """What training learns: each probe's effect and variances, and each set's residual standard deviation."""

    effect_p: np.ndarray
    within_p: np.ndarray
    """The variance of a probe's residuals within batches."""
    between_p: np.ndarray
    """The variance of their batch means."""
    scale_g: np.ndarray


class FrozenVectors(NamedTuple):
    """All that frozen RMA needs to summarise one array: the quantiles to normalise to, and the probes' model."""

    target_p: np.ndarray
    model: ProbeModel
    median_error_g: np.ndarray
    """The training arrays' median standard error."""
    mean_g: np.ndarray
    """Their mean expression."""

    def apply(self, corrected_p: np.ndarray, sizes_g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Normalise and summarise one array by itself.

        Parameters
        ----------
        corrected_p : (probes,)
            Background-corrected intensities.
        sizes_g : (sets,)

        Returns
        -------
        expression_g, gnuse_g : (sets,)
            Log2 expression, and its standard error over the training arrays' median one (NaN where undefined).
        """
        y_p = np.log2(normalize_quantiles(corrected_p[None], self.target_p)[0])
        expression_g, error_g = frozen_summary(y_p, sizes_g, self.model)
        return expression_g, error_g / np.where(self.median_error_g > NO_SCALE, self.median_error_g, np.nan)


def train_probe_model(y_ps: np.ndarray, sizes_g: np.ndarray, batch_size: int) -> ProbeModel:
    """Learn each probe's effect, and its variance within and between batches.

    Parameters
    ----------
    y_ps : (probes, arrays)
        Normalised log2 values, batch after batch.
    sizes_g : (sets,)
    batch_size
        How many arrays each batch has.
    """
    probes, arrays = y_ps.shape
    model = ProbeModel(np.empty(probes), np.empty(probes), np.empty(probes), np.empty(len(sizes_g)))
    for stack in stacks(sizes_g, arrays):
        fit = robust_fit(stack.of(y_ps))
        batched = fit.residuals_gps.reshape(-1, stack.size, arrays // batch_size, batch_size)
        model.effect_p[stack.probes] = fit.probes_gp.ravel()
        model.within_p[stack.probes] = batched.var(axis=3, ddof=1).mean(axis=2).ravel()
        model.between_p[stack.probes] = batched.mean(axis=3).var(axis=2, ddof=1).ravel()
        pooled = batched.swapaxes(1, 2).reshape(len(batched), -1, stack.size * batch_size)
        batch_deviations = row_medians(np.abs(pooled - row_medians(pooled)[..., None]))
        model.scale_g[stack.sets] = MAD_TO_SD * row_medians(batch_deviations)
    return model


def frozen_summary(y_p: np.ndarray, sizes_g: np.ndarray, model: ProbeModel) -> tuple[np.ndarray, np.ndarray]:
    """One array's robust weighted mean for each set, and its standard error, which is NaN for a lone probe.

    >>> model = ProbeModel(np.arange(-2.0, 3), 1 / np.array([1, 0.8, 0.5, 0.3, 0.1]), np.zeros(5), np.array([0.2]))
    >>> np.round(frozen_summary(np.array([7.1, 7.9, 9.05, 10, 10.95]), np.array([5]), model), 7).tolist()
    [[9.0148148], [0.0418412]]
    """
    variance_p = model.within_p + model.between_p
    precision_p = 1 / np.where(variance_p > 0, variance_p, 1)
    expression_g = np.empty(len(sizes_g))
    error_g = np.empty(len(sizes_g))
    _summarise(y_p - model.effect_p, precision_p, np.array(model.scale_g), offsets_of(sizes_g), expression_g, error_g)
    return expression_g, error_g


@leaf
def _summarise(
    z_p: np.ndarray,
    precision_p: np.ndarray,
    scale_g: np.ndarray,
    offsets: np.ndarray,
    expression_g: np.ndarray,
    error_g: np.ndarray,
) -> None:
    """Fill in each set's Huber estimate of the level of ``z_p``, weighted by precision, and its standard error."""
    for g in range(len(scale_g)):
        z = z_p[offsets[g] : offsets[g + 1]]
        precision = precision_p[offsets[g] : offsets[g + 1]]
        level = total = spread = 0.0
        # The first round has no Huber weights, and is the only one where the scale is zero.
        rounds = 1 + MAX_ITERATIONS if scale_g[g] >= NO_SCALE else 1
        for iteration in range(rounds):
            cut = HUBER * scale_g[g] if iteration else 1e30
            total = shift = spread = size = 0.0
            for p in range(len(z)):
                residual = z[p] - level
                weight = precision[p] * cut / max(abs(residual), cut)
                total += weight
                shift += weight * residual
                spread += weight * residual**2
                size += residual**2
            level += shift / total
            spread -= shift**2 / total
            if iteration and len(z) * (shift / total) ** 2 < TOLERANCE**2 * max(size, 1e-20):
                break
        expression_g[g] = level
        error_g[g] = np.sqrt(max(spread, 0.0) / (len(z) - 1) / total) if len(z) > 1 else np.nan
