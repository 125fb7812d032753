"""The job and its query: each signature's area under the ROC curve in each independent cohort."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome, query_context
from exprlake.analyses.signatures.cohorts import Cohorts, cohorts_of, dependence
from exprlake.analyses.signatures.describe import DESCRIBED_SIGNATURES, write_figures
from exprlake.analyses.signatures.hazards import MAX_SCORES
from exprlake.analyses.signatures.scoring import CohortScorer, method_for, note_opposed, scoring_cost, signature_rows
from exprlake.analyses.signatures.sources import (
    GivenSignature,
    Signatures,
    deriving_samples,
    named_sources,
    no_signature,
)
from exprlake.analyses.validate.curves import charts
from exprlake.analyses.validate.settings import AucSettings, ValidateSettings
from exprlake.analyses.validate.tables import AUC, SCORES, WEIGHTS
from exprlake.compendium.align import StudyView
from exprlake.compendium.contrast import Contrast
from exprlake.compendium.handle import Handle
from exprlake.errors import InputError, counted, few
from exprlake.stats.roc import area_limits, area_under_curve

_UNTESTED = {
    "derived_it": "helped derive the signature",
    "low_coverage": "measure too few of its genes (see --min-coverage)",
    "too_few_samples": "have too few samples of a class (see --min-group)",
}


def run(context: Context[Any]) -> Outcome:
    """Measure each signature's area under the ROC curve in each cohort that has both classes."""
    settings = context.settings
    sources = named_sources(context)
    if not sources:
        raise no_signature()
    samples, contrast = context.select_sides(settings.where, *_classes(settings, sources))
    if contrast.is_numeric:
        raise InputError(f"Name the class of {contrast.column} by --case; a validation needs two classes.")
    cohorts = _with_both_classes(context, cohorts_of(context, samples), contrast)
    if len(sources) * len(cohorts.samples) > MAX_SCORES:
        raise InputError(f"{len(sources):,} signatures give over {MAX_SCORES:,} scores, too many to validate at once.")
    signatures = Signatures.match(context, sources, cohorts.aligned.features)
    signatures.require_measured(context)
    weights = signature_rows(signatures, note_opposed(context, cohorts, signatures))
    areas, scores = _areas(context, cohorts, signatures, contrast)

    first = areas[areas["signature"] == signatures.names[0]]
    untested = [
        f"Not tested in cohorts that {_UNTESTED[str(status)]}: {few(names, 8)}."
        for status, names in first[first["status"] != "ok"].groupby("status")["cohort"]
    ]
    if scores.empty:
        raise InputError(f"Nothing could be tested. {' '.join(untested)}")
    names = cohorts.sample_names()
    is_tested = pd.MultiIndex.from_frame(names[["study", "sample"]]).isin(
        pd.MultiIndex.from_frame(scores[["study", "sample"]])
    )
    context.drop(names, pd.Series(~is_tested, names.index), "of cohorts that could not be tested")
    context.notes += untested
    facts = {
        "sides": contrast.sides,
        "scoring": sorted({method_for(size, settings) for size in signatures.sizes}),
        "held_out": any(signatures.runs),
    }
    return Outcome({AUC: areas, SCORES: scores, WEIGHTS: weights}, _sentences(areas, contrast), facts)


def auc(lake: Handle, settings: AucSettings) -> pd.DataFrame:
    """The rows of ``validate_auc``, with nothing stored."""
    with query_context(lake, settings) as context:
        outcome = run(context)
        areas = pd.DataFrame(outcome.tables[AUC])
        context.notes += outcome.summary
        if settings.figures:
            write_figures(settings.figures, charts(areas, pd.DataFrame(outcome.tables[SCORES]), outcome.facts["sides"]))
            context.notes.append(f"Wrote {settings.figures}")
        return areas


def _classes(settings: ValidateSettings, sources: Mapping[str, GivenSignature]) -> tuple[str, str | None, str | None]:
    """The column, the case and the control. Unless the user names any, a stored result brings its own."""
    given = settings.contrast, settings.case, settings.control
    run = next(iter(sources.values())).run
    if given != ("disease", None, None) or run is None:
        return given
    if "subtype_column" in run.settings:
        return run.settings["subtype_column"], run.settings["subtype"], None
    if run.job == "differential":
        return run.settings["contrast"], run.settings["case"], run.settings["control"]
    return given


def _with_both_classes(context: Context[Any], cohorts: Cohorts, contrast: Contrast) -> Cohorts:
    is_case_s = contrast.is_case(cohorts.samples).to_numpy()
    both = [cohort for cohort in cohorts.members if 0 < is_case_s[cohort.rows].sum() < len(cohort.rows)]
    if not both:
        raise InputError(f"Nothing could be tested: no study has both {' and '.join(contrast.sides)} in one tissue.")
    is_alone_s = pd.Series(True, cohorts.samples.index)
    is_alone_s.iloc[np.concatenate([cohort.rows for cohort in both])] = False
    context.drop(cohorts.samples, is_alone_s, "of cohorts with only one of the classes")
    return cohorts.only(both)


def _areas(
    context: Context[Any], cohorts: Cohorts, signatures: Signatures, contrast: Contrast
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of ``AUC`` and ``SCORES``. A sample that depends on a signature's derivation does not test it."""
    is_case_s = contrast.is_case(cohorts.samples).to_numpy()
    derived_ks = np.zeros((len(signatures), len(is_case_s)), bool)
    for run in {run.run: run for run in signatures.runs if run}.values():
        reasons = dependence(context, cohorts.samples, deriving_samples(context.snapshot, run), run.settings["matrix"])
        derived_ks[[each is run for each in signatures.runs]] = reasons.notna()

    tasks = [(view, is_case_s[view.rows], derived_ks[:, view.rows]) for view in cohorts.views]
    label = f"Scoring {counted(len(cohorts), 'cohort')}"
    size = scoring_cost(cohorts.views, signatures)
    answers = context.map(partial(_test_cohort, signatures, context.settings), tasks, label, size)

    name_k = np.array(signatures.names, dtype=object)
    k, d = np.indices((len(signatures), len(cohorts))).reshape(2, -1)
    areas = cohorts.labels().iloc[d].reset_index(drop=True).assign(signature=name_k[k])
    columns_by_cohort = [columns for columns, _ in answers]
    for column in columns_by_cohort[0]:
        areas[column] = np.stack([columns[column] for columns in columns_by_cohort])[d, k]
    areas["lower"], areas["upper"] = area_limits(*(areas[name].to_numpy() for name in ("auc", "cases", "controls")))

    names = cohorts.sample_names()
    score_ks = np.hstack([score_ks for _, score_ks in answers])
    k, s = np.nonzero(~np.isnan(score_ks))
    scores = names.iloc[s].assign(signature=name_k[k], is_case=is_case_s[names.index[s]], score=score_ks[k, s])
    columns_of_auc = [name for name in AUC.schema.names if name != "analysis"]
    return areas[columns_of_auc], scores.reset_index(drop=True)


def _test_cohort(
    signatures: Signatures, settings: ValidateSettings, task: tuple[StudyView, np.ndarray, np.ndarray]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The task: columns of ``AUC`` by signature, and the scores that were tested."""
    view, is_case_s, derived_ks = task
    level_ks, coverage_ks = CohortScorer(view.reader, view.positions, signatures, settings).levels()
    score_ks = np.where(derived_ks, np.nan, level_ks)
    area = area_under_curve(score_ks, is_case_s)
    is_tested_k = np.minimum(area.cases, area.controls) >= settings.min_group
    conditions = [is_tested_k, derived_ks.any(axis=1), np.isnan(level_ks).mean(axis=1) >= 0.5]
    columns = {
        "auc": np.where(is_tested_k, area.auc, np.nan),
        "p_value": np.where(is_tested_k, area.p_value, np.nan),
        "cases": area.cases,
        "controls": area.controls,
        "coverage": coverage_ks.mean(axis=1),
        "status": np.select(conditions, ["ok", "derived_it", "low_coverage"], "too_few_samples").astype(object),
    }
    return columns, np.where(is_tested_k[:, None], score_ks, np.nan)


def _sentences(areas: pd.DataFrame, contrast: Contrast) -> list[str]:
    lines = []
    tested = areas[areas["status"] == "ok"]
    names = tested["signature"].unique()
    for name in names[:DESCRIBED_SIGNATURES]:
        rows = tested[tested["signature"] == name].sort_values("auc", kind="stable")
        worst = rows.iloc[0]
        best = rows.iloc[-1]
        opening = f"{name} tells {' from '.join(contrast.sides)} with"
        if len(rows) == 1:
            limits = f"95% limits {worst['lower']:.2f} to {worst['upper']:.2f}"
            line = f"{opening} an AUC of {worst['auc']:.2f} in {worst['cohort']} ({limits})."
        else:
            line = (
                f"{opening} a median AUC of {rows['auc'].median():.2f} over {len(rows):,} cohorts, from "
                f"{worst['auc']:.2f} in {worst['cohort']} to {best['auc']:.2f} in {best['cohort']}."
            )
        if rows["auc"].median() < 0.5:
            line += f" An AUC under 0.5 means that it is higher in {contrast.sides[1]}."
        lines.append(line)
    if len(names) > DESCRIBED_SIGNATURES:
        lines.append(f"The table has {counted(len(names) - DESCRIBED_SIGNATURES, 'more signature')}.")
    return lines
