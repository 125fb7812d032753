"""``score``: a few signatures' scores at once, with nothing stored."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, query_context
from exprlake.analyses.scores.settings import ScoreSettings
from exprlake.analyses.signatures.cohorts import MIN_PATIENTS, Cohorts, cohorts_of, tumours_among
from exprlake.analyses.signatures.scoring import CohortScorer, is_covered, method_for, note_opposed, scoring_cost
from exprlake.analyses.signatures.sources import Signatures, sources_or_metagene
from exprlake.compendium.align import StudyView, align
from exprlake.compendium.handle import Handle
from exprlake.compendium.reader import Reader
from exprlake.compendium.selection import KEY
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.stats.scoring import Scorer, against_reference, fill_gaps, rescale, z_scores

MAX_SCORES = 20_000_000


def score(lake: Handle, settings: ScoreSettings) -> pd.DataFrame:
    """A row for each signature and sample, with its ``level``, ``score`` and ``coverage``."""
    with query_context(lake, settings) as context:
        sources = sources_or_metagene(context)
        cohorts = cohorts_of(context, tumours_among(context, context.select(settings.where)))
        if len(sources) * len(cohorts.samples) > MAX_SCORES:
            raise InputError(
                f"{len(sources):,} signatures in {len(cohorts.samples):,} samples give over {MAX_SCORES:,} rows. "
                "exprlake scores stores any number in the lake."
            )
        signatures = Signatures.match(context, sources, cohorts.aligned.features)
        signatures.require_measured(context)
        note_opposed(context, cohorts, signatures)

        scorer = partial(_score_cohort, signatures, settings)
        if settings.reference:
            scorer = partial(_reference(context, cohorts).score, signatures, settings)
        elif settings.scale != "level":
            small = [cohort.name for cohort in cohorts.members if len(cohort.rows) < MIN_PATIENTS]
            if small:
                context.notes.append(f"A scale among so few samples means little; use --reference for {few(small)}.")
        label = f"Scoring {counted(len(cohorts), 'cohort')}"
        sizes = scoring_cost(cohorts.views, signatures)
        level_ks, score_ks, coverage_ks = np.dstack(context.map(scorer, cohorts.views, label, sizes))

        rows = cohorts.score_rows(signatures.names, level_ks, score_ks, coverage_ks).drop(columns=["time", "event"])
        if rows["level"].isna().all():
            raise InputError("Nothing could be scored: no sample measures enough of the genes. See --min-coverage.")
        if rows["level"].isna().any():
            context.notes.append(
                "A sample that measures too few of a signature's genes has no score; see --min-coverage."
            )
        return rows


def _score_cohort(signatures: Signatures, settings: ScoreSettings, view: StudyView) -> np.ndarray:
    """The level, the score and the coverage in one cohort, as three by signatures by samples."""
    level_ks, coverage_ks = CohortScorer(view.reader, view.positions, signatures, settings).levels()
    score_ks = level_ks if settings.scale == "level" else rescale(level_ks, settings.scale)
    return np.stack([level_ks, score_ks, coverage_ks])


@dataclass(frozen=True)
class _Reference:
    """A stored cohort, among whose samples each new one is placed on its own."""

    reader: Reader
    """On the genes of the new samples' alignment."""

    def score(self, signatures: Signatures, settings: ScoreSettings, view: StudyView) -> np.ndarray:
        """As ``_score_cohort``, but a score is the sample's place among the reference's, from 0 to 1.

        Both sides use the genes that both measure, and a new sample's gaps take the reference's medians.
        """
        known_sg = self.reader.read()
        usable_g, _ = fill_gaps(known_sg.T)  # in place
        shared_g = usable_g & (view.positions >= 0)
        known_sg = known_sg[:, shared_g]
        new_sg = view.reader.read(view.positions[shared_g])
        weights = signatures.weights.moved(np.where(shared_g, np.cumsum(shared_g) - 1, -1))
        measured_ks = Scorer.of([new_sg], "mean").measured(weights)
        new_sg = np.where(np.isnan(new_sg), np.median(known_sg, axis=0), new_sg)

        both_sg = np.vstack([new_sg, known_sg])
        if settings.scoring == "z-score":
            both_sg = z_scores(both_sg, known_sg)
        method_k = ["median" if settings.scoring == "z-score" else method_for(n, settings) for n in signatures.sizes]
        by_method = {method: Scorer.of([both_sg], method).score(weights) for method in set(method_k)}
        both_ks = np.array([by_method[method][k] for k, method in enumerate(method_k)])
        level_ks, known_ks = np.hsplit(both_ks, [len(new_sg)])
        level_ks[~is_covered(measured_ks, signatures.sizes, settings.min_coverage)] = np.nan
        score_ks = np.full(level_ks.shape, np.nan)
        for k in np.flatnonzero(~np.isnan(level_ks).all(axis=1)):
            score_ks[k] = against_reference(level_ks[k], known_ks[k])
        coverage_ks = measured_ks / np.maximum(signatures.sizes, 1)[:, None]
        return np.stack([level_ks, score_ks, coverage_ks])


def _reference(context: Context[ScoreSettings], new: Cohorts) -> _Reference:
    """The cohort with its values as the metagene analysis saw them, if the new samples are comparable with it."""
    settings = context.settings
    name = settings.reference or ""
    run = context.snapshot.analyses.get(("metagene", settings.name))
    if run is None:
        raise InputError(f"--reference names a cohort of the metagene analysis '{settings.name}', and there is none.")
    scored = context.snapshot.frame("metagene_scores", settings.name, ["cohort", *KEY])
    if name not in set(scored["cohort"]):
        hint = did_you_mean(name, scored["cohort"].unique())
        raise InputError(f"The metagene analysis '{settings.name}' scored no cohort '{name}'.{hint}")
    if settings.matrix != run.settings["matrix"]:
        raise InputError(f"The reference is of matrix '{run.settings['matrix']}', so --matrix must be too.")

    then = context.snapshot.at(run.facts["read_at_run"])
    reference = align(then, scored.loc[scored["cohort"] == name, KEY].drop_duplicates(), settings.matrix, "gene")
    (known,) = reference.studies.values()
    for study in new.aligned.studies.values() if settings.matrix == INGESTED else ():
        if study.platform != known.platform or (study.scale in RATIO_SCALES) != (known.scale in RATIO_SCALES):
            raise InputError(
                f"{study.study} ({study.platform}, {study.scale}) cannot be placed among {name} ({known.platform}, "
                f"{known.scale}): levels compare only on one platform. Select other samples by --where."
            )
    return _Reference(
        reference.reader.reindexed(pd.Index(reference.features).get_indexer(pd.Index(new.aligned.features)))
    )
