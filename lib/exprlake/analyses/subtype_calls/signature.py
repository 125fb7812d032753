"""The signature over all labelled cohorts, and the classifier that extends it to other samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.names import feature_table
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.errors import InputError, few
from exprlake.stats.centring import centre, spreads
from exprlake.stats.permutation import relabellings, spans
from exprlake.stats.streams import stream
from exprlake.stats.subtypes.centroids import Centroids, standardised
from exprlake.stats.subtypes.sam import sam

VALUES_AT_ONCE = 2**23


@dataclass(frozen=True)
class ClassifierReader:
    """Reads one cohort on the classifier's features, standardised with no help from any other cohort's samples."""

    reader: Reader
    scored: np.ndarray
    spread_g: np.ndarray
    """Of the scored features, in the labelled cohorts."""
    chosen: np.ndarray
    """Places among the scored features."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """One cohort's ``rows`` of the reader, as samples by the chosen features."""
        spread_g = np.concatenate([spreads(self.reader.read(part, rows)) for part in _tiles(self.scored, rows)])
        return standardised(self.reader.read(self.scored[self.chosen], rows), self.spread_g / spread_g)


@dataclass(frozen=True)
class TrainedSignature:
    """SAM's two tables and its facts, and the classifier that is built on its best features."""

    signature: pd.DataFrame
    deltas: pd.DataFrame
    facts: dict[str, float]
    classifier_reader: ClassifierReader
    centroids: Centroids


def train(settings: SubtypesSettings, aligned: Aligned) -> TrainedSignature:
    """Run SAM on the labelled samples of all cohorts, and fit class centroids on its best features."""
    is_labelled_s = aligned.samples["labelled"].notna().to_numpy()
    cohorts = {study: rows for (study,), rows in aligned.rows_by("study").items() if is_labelled_s[rows].any()}
    labelled_rows = [rows[is_labelled_s[rows]] for rows in cohorts.values()]
    samples = aligned.samples.iloc[np.concatenate(labelled_rows)]

    coverage = _coverage(aligned.reader, labelled_rows)
    min_cohorts = max(min(2, len(cohorts)), len(cohorts) / 2)
    scored = np.flatnonzero(coverage.varying_g >= min_cohorts)
    if not len(scored):
        raise InputError(f"The labelled cohorts ({few(cohorts)}) share no {aligned.level} that varies.")

    # Centred on their means, cohorts with more of the subtype add nothing to its difference.
    centred_sg = aligned.reader.read(scored, np.concatenate(labelled_rows))
    for span in spans([len(rows) for rows in labelled_rows]):
        centre(centred_sg[span])
    labels_s = samples["labelled"].to_numpy(bool)
    study_s, _ = samples["study"].factorize()
    labels_ps = relabellings(labels_s, settings.permutations, stream(settings.seed, "sam"), study_s)
    fit = sam(centred_sg, labels_ps, settings.min_fold)
    q_value = fit.q_value if settings.fdr_rule == "mean" else fit.median_q_value

    order = np.argsort(-np.abs(fit.d), kind="stable")
    chosen = order[q_value[order] <= settings.fdr][: settings.top]
    classifier_reader = ClassifierReader(aligned.reader, scored, coverage.spread_g[scored], chosen)
    # A cohort is standardised on all of its samples, labelled or not, as it will be when it is called.
    training = [classifier_reader(rows)[is_labelled_s[rows]] for rows in cohorts.values()]
    centroids = Centroids.fit(training, samples["class"].to_numpy(), fit.error[chosen] + fit.s0)

    scores = {"rank": np.argsort(order) + 1, "d": fit.d, "difference": fit.difference, "q_value": q_value}
    signature = feature_table(aligned).join(pd.DataFrame(scores, index=scored))
    signature["cohorts"] = coverage.varying_g
    signature["selected"] = signature["q_value"] <= settings.fdr
    signature["classifies"] = signature.index.isin(scored[chosen])
    signature["status"] = np.where(signature["d"].notna(), "ok", "constant")
    signature["expected"] = pd.Series(fit.expected, scored[np.argsort(fit.d, kind="stable")])
    signature = signature[coverage.measured_g >= min_cohorts].sort_values(["rank", "feature"])

    facts = {"s0": fit.s0, "null_share": fit.null_share, "relabellings": len(labels_ps) - 1}
    return TrainedSignature(signature, fit.deltas, facts, classifier_reader, centroids)


class _Coverage(NamedTuple):
    """In how many cohorts each feature is measured, and varies; and its mean spread in those."""

    measured_g: np.ndarray
    varying_g: np.ndarray
    spread_g: np.ndarray


def _coverage(reader: Reader, cohorts: list[np.ndarray]) -> _Coverage:
    measured_g, varying_g, total_g = np.zeros((3, reader.shape[1]))
    for rows in cohorts:
        for features in _tiles(np.arange(reader.shape[1]), rows):
            values_sg = reader.read(features, rows)
            spread_g = spreads(values_sg)
            measured_g[features] += ~np.isnan(values_sg).all(axis=0)
            varying_g[features] += ~np.isnan(spread_g)
            total_g[features] += np.nan_to_num(spread_g)
    return _Coverage(measured_g, varying_g.astype(int), total_g / np.maximum(varying_g, 1))


def _tiles(features: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(features, 1 + len(rows) * len(features) // VALUES_AT_ONCE)
