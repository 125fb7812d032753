"""The signature over all labelled cohorts, and the classifier that extends it to other samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.names import feature_table
from exprlake.analyses.subtypes.settings import SubtypesSettings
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
class Projector:
    """Reads one cohort on the classifier's features, standardised with no help from any other cohort's samples."""

    reader: Reader
    scored: np.ndarray
    spread_g: np.ndarray
    """Of the scored features, in the labelled cohorts."""
    chosen: np.ndarray
    """Places among the scored features."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        spread_g = np.concatenate([spreads(self.reader.read(part, rows)) for part in _tiles(self.scored, rows)])
        return standardised(self.reader.read(self.scored[self.chosen], rows), self.spread_g / spread_g)


@dataclass(frozen=True)
class Trained:
    signature: pd.DataFrame
    deltas: pd.DataFrame
    facts: dict[str, float]
    projector: Projector
    centroids: Centroids


def train(settings: SubtypesSettings, aligned: Aligned) -> Trained:
    labelled = aligned.samples["labelled"]
    cohorts = {study: rows for (study,), rows in aligned.rows_by("study").items() if labelled[rows].notna().any()}
    known = [labelled[rows].notna().to_numpy() for rows in cohorts.values()]
    samples = aligned.samples.iloc[np.concatenate(list(cohorts.values()))].dropna(subset="labelled")
    labels_s = samples["labelled"].to_numpy(bool)

    parts = [rows[own] for rows, own in zip(cohorts.values(), known, strict=True)]
    survey = _survey(aligned.reader, parts)
    needed = max(min(2, len(cohorts)), len(cohorts) / 2)
    measured = survey.measured_g >= needed
    scored = np.flatnonzero(survey.varying_g >= needed)
    if not len(scored):
        raise InputError(f"The labelled cohorts ({few(cohorts)}) share no {aligned.level} that varies.")
    # Centred on their means, cohorts with more of the subtype add nothing to its difference.
    centred = aligned.reader.read(scored, np.concatenate(parts))
    for span in spans(list(map(len, parts))):
        centre(centred[span])
    draws = relabellings(labels_s, settings.permutations, stream(settings.seed, "sam"), samples["study"].factorize()[0])
    found = sam(centred, draws, settings.min_fold)

    q_value = found.q_value if settings.fdr_rule == "mean" else found.median_q_value
    order = np.argsort(-np.abs(found.d), kind="stable")
    chosen = order[q_value[order] <= settings.fdr][: settings.top]
    projector = Projector(aligned.reader, scored, survey.spread_g[scored], chosen)
    projected = [projector(rows)[own] for rows, own in zip(cohorts.values(), known, strict=True)]
    centroids = Centroids.fit(projected, samples["class"].to_numpy(), found.error[chosen] + found.s0)

    scores = {"rank": np.argsort(order) + 1, "d": found.d, "difference": found.difference, "q_value": q_value}
    signature = (
        feature_table(aligned).join(pd.DataFrame(scores, index=scored)).assign(cohorts=survey.varying_g)[measured]
    )
    signature["selected"] = signature["q_value"] <= settings.fdr
    signature["classifies"] = signature.index.isin(scored[chosen])
    signature["status"] = np.where(signature["d"].notna(), "ok", "constant")
    signature["expected"] = pd.Series(found.expected, scored[np.argsort(found.d, kind="stable")])
    facts = {"s0": found.s0, "null_share": found.null_share, "relabellings": len(draws) - 1}
    return Trained(signature.sort_values(["rank", "feature"]), found.deltas, facts, projector, centroids)


class _Survey(NamedTuple):
    """In how many cohorts each feature is measured, and varies; and its mean spread in those."""

    measured_g: np.ndarray
    varying_g: np.ndarray
    spread_g: np.ndarray


def _survey(reader: Reader, cohorts: list[np.ndarray]) -> _Survey:
    measured_g, varying_g, total_g = np.zeros((3, reader.shape[1]))
    for rows in cohorts:
        for features in _tiles(np.arange(reader.shape[1]), rows):
            values_sg = reader.read(features, rows)
            spread_g = spreads(values_sg)
            measured_g[features] += ~np.isnan(values_sg).all(axis=0)
            varying_g[features] += ~np.isnan(spread_g)
            total_g[features] += np.nan_to_num(spread_g)
    return _Survey(measured_g, varying_g.astype(int), total_g / np.maximum(varying_g, 1))


def _tiles(features: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(features, 1 + len(rows) * len(features) // VALUES_AT_ONCE)
