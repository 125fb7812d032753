"""One pair of labelled cohorts' task: the three criteria, under each way of joining them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from exprlake.analyses.label_columns import shares_by_study, unequal_mix
from exprlake.analyses.shared_columns import LINKAGE
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.compendium.align import Aligned
from exprlake.stats.centring import median_centred, varies
from exprlake.stats.permutation import relabellings
from exprlake.stats.streams import stream
from exprlake.stats.subtypes.equivalence import (
    JointClustering,
    NodeFit,
    RelabelledSignatures,
    cross_prediction,
    joint_clustering,
    predict_each_other,
    signature_overlap,
)
from exprlake.stats.subtypes.fasano import fasano_franceschini
from exprlake.stats.xpn import xpn

CENTRED = "median centring"
THE_REST = "the rest"
MIN_FEATURES = 10
LEADING = 10


class Pair(NamedTuple):
    """Two labelled cohorts to compare, and the labels against which the subtype is set."""

    studies: tuple[str, str]
    against: str
    samples: pd.DataFrame
    """Those of the first study, then those of the second. The index gives the readers' rows."""


def pairs_of(labelled: pd.DataFrame, index_cohorts: set[str], min_samples: int) -> Iterator[Pair]:
    """Each cohort with each index cohort: as they are and, if unlike in make-up, cut down to the labels of both."""
    rows = labelled.groupby("study").indices
    for studies in combinations(sorted(map(str, rows)), 2):
        if index_cohorts.isdisjoint(studies):
            continue
        samples = labelled.iloc[np.concatenate([rows[study] for study in studies])]
        yield Pair(studies, THE_REST, samples)
        fewest = pd.crosstab(samples["label"], samples["study"]).min(axis=1)
        alike = samples[samples["label"].map(fewest) >= min_samples]
        rest = sorted(set(alike["label"][~alike["labelled"]]))
        if rest and len(alike) < len(samples) and unequal_mix(shares_by_study(samples, "label")):
            yield Pair(studies, " + ".join(rest), alike)


class ComparisonTables(NamedTuple):
    """Rows of the tables of the same names."""

    equivalence: pd.DataFrame
    predictions: pd.DataFrame
    joint: pd.DataFrame
    trees: pd.DataFrame


class SharedFeatures(NamedTuple):
    """Two cohorts on the features that vary in both."""

    cohorts: list[np.ndarray]
    names: np.ndarray

    @classmethod
    def read(cls, aligned: Aligned, rows: list[pd.DataFrame]) -> Self:
        """Read each cohort's ``rows``, and keep the features that vary in both."""
        cohorts = [aligned.reader.read(samples=cohort.index.to_numpy()) for cohort in rows]
        both = varies(cohorts[0]) & varies(cohorts[1])
        names = np.where(aligned.genes == "", aligned.features, aligned.genes)
        return cls([values.compress(both, axis=1) for values in cohorts], names[both])


@dataclass(frozen=True)
class PairComparer:
    """The task: test one pair of cohorts by all three criteria."""

    ingested: Aligned
    derived: Aligned | None
    """The matrix that the user selected, if not the ingested one. It takes the place of XPN."""
    settings: SubtypesSettings

    def __call__(self, pair: Pair) -> ComparisonTables | None:
        """None if the two share too few features."""
        settings = self.settings
        rows = [pair.samples[pair.samples["study"] == study] for study in pair.studies]
        merges = self._merges(rows)
        if not merges:
            return None
        labels = [cohort["labelled"].to_numpy(bool) for cohort in rows]
        draws = [
            relabellings(labels_s, settings.permutations, stream(settings.seed, "cohort", study))
            for study, labels_s in zip(pair.studies, labels, strict=True)
        ]
        signatures = {merge: self._signatures(shared.cohorts, draws) for merge, shared in merges.items()}

        # Joined values carry each cohort into the other, so prediction has only those that were centred alone.
        one, other = signatures[CENTRED]
        classes = [cohort["class"].to_numpy() for cohort in rows]
        predicted = [cross_prediction(other, classes[1], one), cross_prediction(one, classes[0], other)]
        predictions = pd.DataFrame(predicted).assign(
            trained_on=pair.studies[::-1], tested_on=pair.studies, against=pair.against
        )
        margins = np.concatenate(predictions.pop("margins_s"))
        predicts = predict_each_other(predicted[0], predicted[1], settings.alpha)

        plane_draws = self._plane_draws(labels)
        verdicts = []
        leaves = []
        trees = []
        for merge, shared in merges.items():
            key = {"study_a": pair.studies[0], "study_b": pair.studies[1], "against": pair.against, "merge": merge}
            joint = joint_clustering(np.vstack(shared.cohorts), np.concatenate(labels))
            verdict = self._clustering(joint, *plane_draws) | self._overlap(signatures[merge], shared.names)
            equivalent = verdict["clusters"] and verdict["overlaps"] and predicts
            verdicts.append(key | verdict | {"predicts": predicts, "equivalent": equivalent})
            pc1, pc2 = joint.scores_s2.T
            leaves.append(pair.samples.assign(**key, pc1=pc1, pc2=pc2, in_node=joint.in_node_s, cross_margin=margins))
            trees.append(pd.DataFrame(joint.tree, columns=LINKAGE).assign(**key))
        return ComparisonTables(pd.DataFrame(verdicts), predictions, pd.concat(leaves), pd.concat(trees))

    def _merges(self, rows: list[pd.DataFrame]) -> dict[str, SharedFeatures]:
        """The two cohorts' values under each way of joining them; empty if they share too few features."""
        ingested = SharedFeatures.read(self.ingested, rows)
        joined = SharedFeatures.read(self.derived, rows) if self.derived else ingested
        if min(len(ingested.names), len(joined.names)) < MIN_FEATURES:
            return {}
        centred = SharedFeatures([median_centred(values) for values in ingested.cohorts], ingested.names)
        if self.derived:
            return {CENTRED: centred, f"matrix {self.settings.matrix}": joined}
        xpn(joined.cohorts[0], joined.cohorts[1], seed=self.settings.seed)  # in place
        return {CENTRED: centred, "XPN": joined}

    def _signatures(self, cohorts: list[np.ndarray], draws: list[np.ndarray]) -> list[RelabelledSignatures]:
        top = min(self.settings.top, cohorts[0].shape[1] // 3)
        return [RelabelledSignatures(values, labels_ps, top) for values, labels_ps in zip(cohorts, draws, strict=True)]

    def _plane_draws(self, labels: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Relabellings of subtype within cohort, and of cohort within subtype, lest a mix pass for a platform."""
        labels_s = np.concatenate(labels)
        count = 10 * self.settings.permutations - 1
        in_first = np.arange(len(labels_s)) < len(labels[0])
        generator = stream(self.settings.seed, "plane")
        return relabellings(labels_s, count, generator, in_first), relabellings(in_first, count, generator, labels_s)

    def _clustering(self, joint: JointClustering, labels_ps: np.ndarray, in_first_ps: np.ndarray) -> dict[str, Any]:
        """The columns of ``subtypes_equivalence`` for criterion 1."""
        settings = self.settings
        labels_s = labels_ps[0]
        in_first = in_first_ps[0]
        by_subtype = fasano_franceschini(joint.scores_s2, labels_ps)
        by_cohort = fasano_franceschini(joint.scores_s2, in_first_ps)
        node = NodeFit.of(joint, labels_s, in_first)
        p_value = by_subtype.p_value if settings.tests == "permutation" else by_subtype.formula_p_value
        return {
            "clusters": node.holds and p_value < settings.alpha,
            **node._asdict(),
            "separation": by_subtype.statistic,
            "separation_p": by_subtype.p_value,
            "separation_formula_p": by_subtype.formula_p_value,
            "cohort_p": by_cohort.p_value,
        }

    def _overlap(self, signatures: list[RelabelledSignatures], names: np.ndarray) -> dict[str, Any]:
        """The columns of ``subtypes_equivalence`` for criterion 2."""
        first, second = signatures
        overlap = signature_overlap(first, second, stream(self.settings.seed, "overlap"))
        p_value = overlap.p_value if self.settings.tests == "permutation" else overlap.formula_p_value
        weaker = pd.Series(np.minimum(first.d, second.d), names).iloc[overlap.shared].sort_values(ascending=False)
        return {
            "overlaps": p_value < self.settings.alpha,
            "features": len(first.d),
            "top": first.features_pk.shape[1],
            "overlap": len(overlap.shared),
            "leading": ", ".join(weaker[weaker > 0].index.unique()[:LEADING]),
            "same_sign": overlap.same_sign,
            "overlap_p": overlap.p_value,
            "overlap_formula_p": overlap.formula_p_value,
        }
