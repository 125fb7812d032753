"""What rides along on the second and third passes: samples' lengths, then groups' products and means."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprlake.analyses.atlas.cohorts import Scope
from exprlake.analyses.atlas.passes import Measured, Moments, Passes
from exprlake.analyses.atlas.settings import AtlasSettings
from exprlake.stats.groups import group_moments
from exprlake.stats.similarity import UnitMeans, Views


@dataclass(frozen=True)
class Comparison:
    """Of one scope's groups, on all features and on each smaller number of the most variable ones."""

    scope: Scope
    features_v: np.ndarray
    similarity_vkk: np.ndarray


@dataclass(frozen=True)
class GroupMeans:
    """Of the most variable features, in the narrowest scope."""

    scope: Scope
    chosen: np.ndarray
    means_kg: np.ndarray


def compare_groups(
    passes: Passes, scopes: list[Scope], moments: Moments, settings: AtlasSettings
) -> tuple[list[Comparison], GroupMeans]:
    narrowest = scopes[-1]
    everything = int(np.sum(~np.isnan(moments.means)))
    features_v = np.unique(np.minimum([everything, *settings.variable_features], everything))[::-1]
    views = [Views.of(s.group_s, moments.means, _places(moments, s) < features_v[:, None]) for s in scopes]
    sums = passes.measure(*(partial(_sample_sums, own) for own in views))

    units = [UnitMeans.of(own, measured.total) for own, measured in zip(views, sums, strict=True)]
    clustered_g = _places(moments, narrowest) < min(settings.cluster_features, everything)
    means, *products = passes.measure(
        partial(_group_means, narrowest, clustered_g), *(partial(_group_products, unit) for unit in units)
    )
    comparisons = [
        Comparison(scope, features_v, unit.similarities(measured.total))
        for scope, unit, measured in zip(scopes, units, products, strict=True)
    ]
    means_kg = means.by_feature.T + moments.means[clustered_g]
    return comparisons, GroupMeans(narrowest, np.flatnonzero(clustered_g), means_kg)


def _places(moments: Moments, scope: Scope) -> np.ndarray:
    """From 0 for the feature that varies most in the scope. Those that were never measured come last."""
    squares = moments.subset_squares if scope.name == "subset" else moments.squares
    return np.argsort(np.argsort(np.where(np.isnan(moments.means), np.inf, -squares), kind="stable"))


def _sample_sums(views: Views, centred_sg: np.ndarray, features: slice) -> Measured:
    return Measured(views.sample_sums(centred_sg, features))


def _group_products(unit: UnitMeans, centred_sg: np.ndarray, features: slice) -> Measured:
    return Measured(unit.products(centred_sg, features))


def _group_means(scope: Scope, chosen_g: np.ndarray, centred_sg: np.ndarray, features: slice) -> Measured:
    moments = group_moments(centred_sg.compress(chosen_g[features], axis=1), scope.group_s + 1, len(scope.groups) + 1)
    return Measured(by_feature=moments.means[1:].T)
