"""From the cells of Affymetrix arrays to expression values and quality measures.

Axes are ``p`` probe, ``g`` probe set and ``s`` array. The probes of a set are adjacent, from 5' to 3', and
``sizes_g`` counts them. Any order of sets works; ordering them by size is quickest.
"""

from exprlake.stats.arrays.frozen import FrozenVectors, ProbeModel, frozen_summary, train_probe_model
from exprlake.stats.arrays.gcrma import AffinityBasis, affinity_basis, gcrma_background
from exprlake.stats.arrays.mas5 import detection_p_values, mas5_signal, scale_factor, zone_background
from exprlake.stats.arrays.preprocessing import median_polish, rma, rma_background
from exprlake.stats.arrays.quality import degradation_slope, nuse, rle
from exprlake.stats.arrays.robust import robust_fit

__all__ = [
    "AffinityBasis",
    "FrozenVectors",
    "ProbeModel",
    "affinity_basis",
    "degradation_slope",
    "detection_p_values",
    "frozen_summary",
    "gcrma_background",
    "mas5_signal",
    "median_polish",
    "nuse",
    "rle",
    "rma",
    "rma_background",
    "robust_fit",
    "scale_factor",
    "train_probe_model",
    "zone_background",
]
