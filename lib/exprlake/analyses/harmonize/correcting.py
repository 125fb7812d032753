"""The tasks that make the matrix: each normalises, corrects and stores some studies, holding one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exprlake.analyses.harmonize.cohorts import Cohort, has_ratios
from exprlake.analyses.harmonize.founding import Foundation
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.harmonize.survey import Survey
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.store import Stored, StudyWriter
from exprlake.compendium.studies import Study
from exprlake.stats.centring import means, medians, varies
from exprlake.stats.ranks import unit_length

VALUES_AT_ONCE = 2**22


class Corrected(NamedTuple):
    stored: Sequence[Stored]
    facts: Sequence[dict[str, Any]]
    """Rows of ``harmonize_studies``."""
    sketches: str
    """A scratch file of the sketched features, before and after."""


@dataclass(frozen=True)
class Corrector:
    settings: HarmonizeSettings
    writer: StudyWriter
    survey: Survey
    foundation: Foundation | None
    """For XPN."""

    def __call__(self, cohorts: Sequence[Cohort]) -> Corrected:
        stored, facts, befores, afters = zip(*map(self._harmonise, cohorts), strict=True)
        return Corrected(stored, facts, Scratch(self.writer.writer).put(map(np.vstack, (befores, afters))))

    def _harmonise(self, cohort: Cohort) -> tuple[Stored, dict[str, Any], np.ndarray, np.ndarray]:
        survey = self.survey
        values_sg = survey.population.aligned.reader.read(cohort.features, cohort.rows)
        anchors_sg, others_sg = np.split(values_sg, [cohort.anchors])
        before, measured = survey.sketch(cohort, values_sg), ~np.isnan(values_sg).all(axis=0)
        facts = {
            "study": cohort.study,
            "samples": len(values_sg),
            "anchors": cohort.anchors,
            "features": measured.sum(),
            "shared": np.count_nonzero(survey.coverage_g[cohort.features[measured]] > 1),
            "constant": np.count_nonzero(measured & ~varies(anchors_sg)),
        }
        survey.normalise(values_sg, cohort.anchors)
        others_sg -= means(anchors_sg)  # they keep their distance from the anchors' mean
        sample_clusters = self._correct(cohort, anchors_sg)
        others_sg += means(anchors_sg)
        after = survey.sketch(cohort, values_sg)
        facts |= {"sample_clusters": sample_clusters, "fidelity": _fidelity(before, after)}
        return self._store(cohort, values_sg, measured), facts, before, after

    def _correct(self, cohort: Cohort, anchors_sg: np.ndarray) -> int | None:
        """In place. Returns XPN's sample clusters."""
        if self.foundation:
            return self.foundation.rebuild(cohort, anchors_sg, self.settings.seed)
        if self.settings.method == "median":
            for block in np.array_split(anchors_sg, 1 + anchors_sg.size // VALUES_AT_ONCE, axis=1):
                block -= medians(block)
        return None

    def _store(self, cohort: Cohort, values_sg: np.ndarray, measured: np.ndarray) -> Stored:
        aligned, kept = self.survey.population.aligned, cohort.features[measured]
        study = Study(
            cohort.study,
            matrix=self.settings.derived_matrix(),
            platform=aligned.studies[cohort.study].platform,
            samples=list(aligned.samples["sample"].iloc[cohort.rows]),
            **self._origin,
        )
        values_sg = values_sg if measured.all() else values_sg.compress(measured, axis=1)
        return self.writer.store(study, list(aligned.features[kept]), values_sg, list(aligned.genes[kept]))

    @cached_property
    def _origin(self) -> dict[str, Any]:
        aligned = self.survey.population.aligned
        return {
            "scale": "log-ratio" if self.settings.method == "median" or has_ratios(aligned) else "log2",
            "parents": sorted(set(aligned.studies).union(*(study.parents for study in aligned.studies.values()))),
        }


def _fidelity(before_sg: np.ndarray, after_sg: np.ndarray) -> float:
    correlations = (unit_length(before_sg, 0) * unit_length(after_sg, 0)).sum(axis=0)[varies(before_sg)]
    return float(np.median(correlations)) if len(correlations) else np.nan
