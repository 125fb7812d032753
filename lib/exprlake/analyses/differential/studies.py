"""Every study's effects: computed or taken from the cache, gathered into matrices, and stored as a table.

Axes: ``d`` study within a tissue, ``g`` feature of the alignment.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.analyses.context import Context
from exprlake.analyses.differential.cohorts import TISSUE, Comparison, has_contrast
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.study_design import StudyLabels, study_labels
from exprlake.analyses.differential.study_effects import STUDY_EFFECTS, StudyEffects, StudyFitter
from exprlake.analyses.differential.tables import STUDIES
from exprlake.compendium.align import StudyView
from exprlake.compendium.counts import needs_source
from exprlake.compendium.summaries import SummaryFile, content_hash
from exprlake.errors import InputError, counted, few
from exprlake.lake.checks import damaged_files
from exprlake.lake.storage import DataFile, Writer
from exprlake.stats.pooling import standardised_effects

FILES_FACT = "study_files"
"""The fact that names the file of ``differential_studies`` that each file of summaries was turned into."""
_ISOLATED = "no feature has the name of one in another study"
_PASSES = 0.5
_COST_OF_A_ROW = 8
"""Of writing ``differential_studies``, in values passed over."""
_READS_AT_ONCE = 8
_STUDIES_PER_GROUP = 16
"""Of the table's file. Each row group stores the features' names once."""
_MEASURES = ("estimate", "std_error", "case_mean", "control_mean")
_COUNTS = ("cases", "controls")


@dataclass(frozen=True)
class ObservedEffects:
    """The studies that give effects, by tissue and then by name. Matrices are float32, with NaN for no effect."""

    studies: pd.DataFrame
    """A row for each, with the columns of ``differential_agreement`` that need no other study, and ``variance``."""
    views: list[StudyView]
    labels: list[StudyLabels]
    fitter: StudyFitter
    files: list[SummaryFile[StudyEffects]]
    view_numbers: np.ndarray
    """The number by which ``files`` know each study."""
    estimate_dg: np.ndarray
    std_error_dg: np.ndarray
    standardised_dg: np.ndarray
    first_df_g: np.ndarray
    """The degrees of freedom of the first study's t tests, which are the run's if it is the only one."""
    samples_g: np.ndarray
    mean_expression_g: np.ndarray


def observe_effects(context: Context[DifferentialSettings], comparison: Comparison) -> ObservedEffects:
    """Summarise each study that has both sides, and leave out those whose design hides the effect."""
    has_contrast_s = has_contrast(comparison.samples, comparison.contrast, ["study", TISSUE]).to_numpy()
    views = [view for view in comparison.aligned.views(TISSUE) if has_contrast_s[view.rows[0]]]
    fixed, labels = study_labels(context, comparison, views)
    fitter = StudyFitter(fixed, comparison.estimand, context.settings.keep_shifts)
    label = f"Fitting {counted(len(views), 'study', 'studies')}"
    summaries = context.cache.summarise(STUDY_EFFECTS, fitter, views, label, labels, fitter, _PASSES)

    by_tissue = sorted(range(len(views)), key=lambda number: (views[number].key, views[number].study))
    gatherer = _Gatherer(views, np.argsort(by_tissue), len(comparison.aligned.features))
    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        # A few files at a time, since all of them would take more memory than the matrices.
        for first in range(0, len(summaries.files), _READS_AT_ONCE):
            for loaded in pool.map(SummaryFile.load, summaries.files[first : first + _READS_AT_ONCE]):
                for number, effects in loaded.items():
                    gatherer.add(number, effects)

    studies = pd.DataFrame([gatherer.rows[number] for number in by_tissue])
    measured_g = np.count_nonzero(~np.isnan(gatherer.estimate_dg), axis=0)
    is_sound_d = (studies["fault"] == "").to_numpy()
    if is_sound_d.sum() > 1 and context.settings.min_studies > 1 and not context.settings.tests_samples:
        is_isolated_d = np.isnan(gatherer.estimate_dg)[:, measured_g > 1].all(axis=1)
        studies.loc[is_sound_d & is_isolated_d, "fault"] = _ISOLATED
    _leave_out_faulty(context, comparison, [views[number] for number in by_tissue], studies["fault"])
    _note_outdated_counts(context, comparison)
    is_sound_d = (studies["fault"] == "").to_numpy()
    sound = slice(None) if is_sound_d.all() else is_sound_d
    numbers = np.array(by_tissue)[sound]
    return ObservedEffects(
        studies=studies[is_sound_d].reset_index(drop=True),
        views=[views[number] for number in numbers],
        labels=[labels[number] for number in numbers],
        fitter=fitter,
        files=summaries.files,
        view_numbers=numbers,
        estimate_dg=gatherer.estimate_dg[sound],
        std_error_dg=gatherer.std_error_dg[sound],
        standardised_dg=gatherer.standardised_dg[sound],
        first_df_g=gatherer.first_df_g,
        samples_g=gatherer.samples_g,
        mean_expression_g=gatherer.total_level_g / np.where(measured_g, measured_g, np.nan),
    )


class _Gatherer:
    """Puts summaries, in any order, into their rows of the matrices."""

    def __init__(self, views: list[StudyView], row_of_view: np.ndarray, features: int) -> None:
        self.views = views
        self.row_of_view = row_of_view
        self.rows: dict[int, dict[str, Any]] = {}
        self.estimate_dg = np.empty((len(views), features), np.float32)
        self.std_error_dg = np.empty_like(self.estimate_dg)
        self.standardised_dg = np.empty_like(self.estimate_dg)
        self.first_df_g = np.empty(0)
        self.samples_g = np.zeros(features)
        self.total_level_g = np.zeros(features)

    def add(self, number: int, effects: StudyEffects) -> None:
        """Take in the effects of the view with this number."""
        view = self.views[number]
        d = self.row_of_view[number]
        self.rows[number] = {"study": view.study, "tissue": view.key[0], "fault": effects.fault}
        if effects.fault:
            self.estimate_dg[d] = np.nan
            return
        has_effect_g = ~np.isnan(effects.estimate)
        self.rows[number] |= {
            "cases": np.nanmax(effects.cases),
            "controls": np.nanmax(effects.controls) or np.nan,
            "features": np.count_nonzero(has_effect_g),
            **{name: getattr(effects, name) for name in ("model", "variance", "shift", "centred")},
        }
        is_aligned = len(view.positions) == len(has_effect_g) and view.positions[-1] == len(has_effect_g) - 1
        is_aligned = is_aligned and bool((np.diff(view.positions) == 1).all())

        def on_common(own_g: np.ndarray, fill: float = np.nan) -> np.ndarray:
            return own_g if is_aligned else view.on_common_features(own_g, fill)

        t_g = effects.estimate / effects.std_error
        self.estimate_dg[d] = on_common(effects.estimate)
        self.std_error_dg[d] = on_common(effects.std_error)
        self.standardised_dg[d] = on_common(standardised_effects(t_g, effects.df, effects.variance))
        if not len(self.first_df_g):
            self.first_df_g = on_common(np.where(has_effect_g, effects.df, np.nan))

        level_g = effects.case_mean
        if not np.isnan(self.rows[number]["controls"]):
            level_g = (effects.case_mean + effects.control_mean) / 2
        self.samples_g += on_common(np.where(has_effect_g, effects.cases + effects.controls, 0), 0)
        self.total_level_g += on_common(np.where(has_effect_g, level_g, 0), 0)


def _leave_out_faulty(
    context: Context[DifferentialSettings], comparison: Comparison, views: list[StudyView], fault_d: pd.Series
) -> None:
    """Record the studies that give no effects. If none does, that stops the run."""
    views_by_fault: dict[str, list[StudyView]] = {}
    for view, fault in zip(views, fault_d, strict=True):
        if fault:
            views_by_fault.setdefault(fault, []).append(view)
    causes = [f"in {few(view.study for view in own)}, {fault}" for fault, own in views_by_fault.items()]
    if (fault_d != "").all():
        hint = ""
        if _ISOLATED in views_by_fault:
            hint = " Ingest them with tables that map their features to genes, or select one study."
        elif any(fault.endswith(tuple(context.settings.blocks)) for fault in views_by_fault):
            hint = " If that label marks no real grouping, leave it out of --blocks."
        raise InputError(f"Cannot estimate {comparison.contrast}: {'; '.join(causes)}.{hint}")
    if context.settings.tests_samples:
        context.notes += [f"No effect is shown for some studies: {cause}." for cause in causes]
        return
    samples = comparison.samples
    for fault, own in views_by_fault.items():
        is_faulty_s = samples.index.isin(np.concatenate([view.rows for view in own]))
        context.drop_studies(samples, pd.Series(is_faulty_s), f"in which {fault}")


def _note_outdated_counts(context: Context[DifferentialSettings], comparison: Comparison) -> None:
    outdated = [name for name, study in comparison.aligned.studies.items() if needs_source(study)]
    if outdated:
        context.notes.append(
            f"Version 0.2.0 did not keep the counts of {few(outdated)}, so they have no TMM factors or voom weights. "
            "Ingest their files again."
        )


def write_studies(
    context: Context[DifferentialSettings], observed: ObservedEffects, features: np.ndarray
) -> tuple[list[DataFile], dict[str, str]]:
    """The files of ``differential_studies``, and the fact ``FILES_FACT``.

    Each file of summaries gives one file of the table. One that the last run wrote from the same summaries is kept,
    so a new study costs only its own rows.
    """
    view_of = dict(zip(observed.view_numbers.tolist(), observed.views, strict=True))
    tasks = {}
    for file in observed.files:
        views = {number: view_of[number] for own in file.views.values() for number in own if number in view_of}
        if views:
            identity = [(view.study, view.key) for view in views.values()]
            tasks[content_hash((list(file.views), identity))] = (file, views)

    files = _reusable_files(context)
    missing = [key for key in tasks if key not in files]
    sizes = [_COST_OF_A_ROW * sum(view.reader.shape[1] for view in tasks[key][1].values()) for key in missing]
    write = _StudiesWriter(context.writer, context.settings.name, features)
    written = context.map(write, [tasks[key] for key in missing], "Writing the studies' effects", sizes)
    files |= dict(zip(missing, written, strict=True))
    return [files[key] for key in tasks], {key: files[key].name for key in tasks}


def _reusable_files(context: Context[DifferentialSettings]) -> dict[str, DataFile]:
    name = context.settings.name
    last_run = context.snapshot.analyses.get(("differential", name))
    if last_run is None:
        return {}
    stored = {file.name: file for file in context.snapshot.files(STUDIES.name, name)}
    listed = {key: stored[file] for key, file in last_run.facts.get(FILES_FACT, {}).items() if file in stored}
    damaged = {file.name for file, _ in damaged_files(context.snapshot.storage, listed.values(), thorough=False)}
    return {key: file for key, file in listed.items() if file.name not in damaged}


@dataclass(frozen=True)
class _StudiesWriter:
    """The task: turn a file of summaries into a file of the table."""

    writer: Writer
    analysis: str
    features: np.ndarray

    @cached_property
    def _feature_names(self) -> pa.Array:
        return pa.array(self.features, pa.string())

    def __call__(self, task: tuple[SummaryFile[StudyEffects], dict[int, StudyView]]) -> DataFile:
        # Text goes in as dictionaries, which is several times quicker, and reads back as plain text.
        options = {
            "store_schema": False,
            "use_dictionary": ["feature", "study", "tissue", "cases", "controls", "analysis"],
            "write_statistics": ["study", "tissue"],
            "compression": {"feature": "snappy"},
            "dictionary_pagesize_limit": 2**24,
            "write_batch_size": 2**14,
        }
        return self.writer.write_groups(STUDIES.name, self._row_groups(*task), {"analysis": self.analysis}, **options)

    def _row_groups(self, file: SummaryFile[StudyEffects], views: dict[int, StudyView]) -> Iterator[pa.Table]:
        loaded = file.load()
        numbers = list(views)
        for first in range(0, len(numbers), _STUDIES_PER_GROUP):
            group = numbers[first : first + _STUDIES_PER_GROUP]
            yield self._rows([views[number] for number in group], [loaded[number] for number in group])

    def _rows(self, views: list[StudyView], effects: list[StudyEffects]) -> pa.Table:
        """A row for each feature with an effect, study after study."""
        common = []
        numbers: dict[str, list[np.ndarray]] = {name: [] for name in (*_MEASURES, *_COUNTS)}
        for view, own in zip(views, effects, strict=True):
            common.append(np.flatnonzero(~np.isnan(view.on_common_features(own.estimate))))
            columns = view.positions[common[-1]]
            for name, parts in numbers.items():
                parts.append(np.broadcast_to(getattr(own, name), len(own.estimate))[columns])

        rows = {"feature": pa.DictionaryArray.from_arrays(np.concatenate(common, dtype=np.int32), self._feature_names)}
        labels = {
            "study": [view.study for view in views],
            "tissue": [view.key[0] for view in views],
            "analysis": [self.analysis] * len(views),
        }
        for name, texts in labels.items():
            distinct, code_d = np.unique(texts, return_inverse=True)
            codes = np.repeat(code_d.astype(np.int32), [len(features) for features in common])
            rows[name] = pa.DictionaryArray.from_arrays(codes, distinct.tolist())
        for name in _MEASURES:
            rows[name] = pa.array(np.concatenate(numbers[name]), from_pandas=True)
        for name in _COUNTS:
            counts = np.concatenate(numbers[name]).astype(np.int32)
            rows[name] = pa.array(counts, mask=counts == 0)
        return pa.table(rows).select(STUDIES.schema.names)
