"""The tasks that make the matrix, one study at a time, and those that compare it with what it was made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exprlake.analyses.harmonize.cohorts import Member
from exprlake.analyses.harmonize.founding import Foundation
from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.harmonize.survey import Survey
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.store import Stored, StudyWriter
from exprlake.compendium.studies import Study
from exprlake.stats.centring import mean_centred, means, medians, varies
from exprlake.stats.combat import ResidualSums, adjust_batch
from exprlake.stats.pca.rough import rough_scores
from exprlake.stats.permutation import spans
from exprlake.stats.ranks import unit_length

VALUES_AT_ONCE = 2**22
STAGES = ("before", "after")


class Corrected(NamedTuple):
    """What the ``Corrector`` returns for a batch of studies."""

    stored: Sequence[Stored]
    facts: Sequence[dict[str, Any]]
    """Rows of ``harmonize_studies``."""
    sketches: str
    """A scratch file of the sketched features, with a part for each of ``STAGES``."""


@dataclass(frozen=True)
class Corrector:
    """The task: normalise, correct and store some studies of one population."""

    settings: HarmonizeSettings
    writer: StudyWriter
    survey: Survey
    foundation: Foundation | None
    """For XPN."""
    pooled: ResidualSums | None
    """For ComBat."""

    def __call__(self, members: Sequence[Member]) -> Corrected:
        stored, facts, befores, afters = zip(*map(self._harmonise, members), strict=True)
        return Corrected(stored, facts, Scratch(self.writer.writer).put(map(np.vstack, (befores, afters))))

    def _harmonise(self, member: Member) -> tuple[Stored, dict[str, Any], np.ndarray, np.ndarray]:
        survey = self.survey
        values_sg = member.reader.read()
        anchors_sg, others_sg = np.split(values_sg, [member.anchors])
        before_sg = survey.sketch(member, values_sg)
        measured_g = ~np.isnan(values_sg).all(axis=0)
        facts = {
            "study": member.study,
            "samples": len(values_sg),
            "anchors": member.anchors,
            "features": measured_g.sum(),
            "shared": np.count_nonzero(survey.coverage_g[member.features[measured_g]] > 1),
            "constant": np.count_nonzero(measured_g & ~varies(anchors_sg)),
        }

        survey.normalise(member, values_sg, member.anchors)
        if len(others_sg):
            others_sg -= means(anchors_sg)  # they keep their distance from the anchors' mean
        protected = survey.set_aside(member, anchors_sg, member.design_sc)
        facts["sample_clusters"] = self._correct(member, anchors_sg)
        protected.add_to(anchors_sg)
        if len(others_sg):
            others_sg += means(anchors_sg)

        after_sg = survey.sketch(member, values_sg)
        facts["fidelity"] = _fidelity(before_sg, after_sg)
        return self._store(member, values_sg, measured_g), facts, before_sg, after_sg

    def _correct(self, member: Member, anchors_sg: np.ndarray) -> int | None:
        """In place. Returns XPN's sample clusters."""
        if self.foundation:
            return self.foundation.rebuild(member, anchors_sg, self.settings.seed)
        if self.pooled:
            mean_g = np.where(self.survey.coverage_g > 1, self.pooled.mean_g, np.nan)
            adjust_batch(anchors_sg, mean_g[member.features], self.pooled.variance_g[member.features])
        elif self.settings.method == "median":
            for block in np.array_split(anchors_sg, 1 + anchors_sg.size // VALUES_AT_ONCE, axis=1):
                block -= medians(block)
        return None

    def _store(self, member: Member, values_sg: np.ndarray, measured_g: np.ndarray) -> Stored:
        population = self.survey.population
        is_ratio = self.settings.method == "median" or (member.is_ratio and not population.lifts_ratios)
        study = Study(
            member.study,
            scale="log-ratio" if is_ratio else "log2",
            matrix=self.settings.derived_matrix(),
            platform=member.platform,
            samples=member.samples,
            organism=member.organism,
        )
        kept = member.features[measured_g]
        if not measured_g.all():
            values_sg = values_sg.compress(measured_g, axis=1)
        return self.writer.store(study, list(population.features[kept]), values_sg, list(population.genes[kept]))


def _fidelity(before_sg: np.ndarray, after_sg: np.ndarray) -> float:
    """The median, over the features that vary, of the correlation of their old values with their new."""
    correlations = (unit_length(before_sg, 0) * unit_length(after_sg, 0)).sum(axis=0)[varies(before_sg)]
    return float(np.median(correlations)) if len(correlations) else np.nan


class BeforeAndAfter(NamedTuple):
    """The task of comparing one population before and after."""

    paths: list[str]
    samples_d: list[int]
    anchors_d: list[int]


def compare_stages(scratch: Scratch, sketches: BeforeAndAfter) -> list[tuple[float, np.ndarray]]:
    """For each of ``STAGES``: the share of the anchors' variance between studies, and samples by two components."""
    answers = []
    for part in range(len(STAGES)):
        values_sg = np.concatenate([scratch.get(path, part) for path in sketches.paths])
        values_sg = values_sg.reshape(sum(sketches.samples_d), -1)
        places = zip(spans(sketches.samples_d), sketches.anchors_d, strict=True)
        anchors = [values_sg[span][:count] for span, count in places]
        total = _sum_of_squares(np.vstack(anchors))
        within = sum(map(_sum_of_squares, anchors))
        study_share = max(1 - within / total, 0) if total else 0.0
        answers.append((study_share, rough_scores(mean_centred(values_sg), 2)))
    return answers


def _sum_of_squares(values_sg: np.ndarray) -> float:
    return float(np.square(mean_centred(values_sg)).sum(dtype=float))
