"""A page for each study: what it is, which analyses used it, and its samples."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprlake.analyses.pages import Blocks, Grid, Page, sections_of
from exprlake.compendium.selection import KEY
from exprlake.compendium.studies import Study, studies_of
from exprlake.compendium.tables import SAMPLES
from exprlake.errors import counted
from exprlake.lake.snapshot import Snapshot
from exprlake.report.grids import plain_columns
from exprlake.report.usage import StudyUse, Usage

_TOPIC_LABELS = ("tissue", "disease", "diagnosis")
_SCALE_ORIGINS = {"given": "as was stated", "file": "as its file says", "inferred": "as was inferred from them"}
MAX_TOPICS = 6
"""The search describes a study by this many values of each label, the commonest."""


def study_pages(snapshot: Snapshot, usages: Sequence[Usage], analyses: int) -> Iterator[Page]:
    """One page for each study, whose key is the study's name.

    Of the lake's ``analyses``, those that older versions stored have no entry in ``usages``.
    Studies come in thousands, so their tables are cut from plain arrays.
    """
    table = snapshot.read(SAMPLES)
    samples = table.select(KEY).to_pandas()
    rows_by_study: dict[Any, Any] = samples.groupby("study").indices
    labels = _labels_by_study(table, rows_by_study)
    unrecorded = []
    if analyses > len(usages):
        older = counted(analyses - len(usages), "analysis", "analyses")
        unrecorded.append(f"Not shown: {older} stored by an older version of the method.")
    outcomes = {usage.entry.title: _outcomes(samples, usage.roles) for usage in usages}

    for name, study in studies_of(snapshot).items():
        rows = rows_by_study[name]
        own_labels = labels[name]
        own_outcomes = {title: column[rows] for title, column in outcomes.items()}
        sections: dict[str, Blocks] = {
            "Study": [_description(study), *_composition(own_labels)],
            "Analyses": [*_analyses(name, usages), *unrecorded],
            "Samples": [Grid(own_labels, "Each sample with its labels.")],
        }
        if usages:
            caption = "Each sample's role in each analysis. An empty cell is outside that analysis's selection."
            sections["Roles"] = [Grid({"sample": own_labels["sample"]} | own_outcomes, caption)]
        yield Page(name, sections_of(sections), key=name, kind="study", topic=_topic(own_labels))


def _labels_by_study(samples: pa.Table, rows_by_study: Mapping[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
    """For each study, the labels that any of its samples has. Most labels of a large lake belong to few studies."""
    labels: dict[str, dict[str, np.ndarray]] = {study: {} for study in rows_by_study}
    for name in samples.drop_columns("study").column_names:
        studies_with_label = pc.unique(samples["study"].filter(samples[name].is_valid())).to_pylist()
        if not studies_with_label:
            continue
        rows = [rows_by_study[study] for study in studies_with_label]
        values = plain_columns(samples.select([name]).take(np.concatenate(rows)).to_pandas())[name]
        parts = np.split(values, np.cumsum([len(own) for own in rows])[:-1])
        for study, part in zip(studies_with_label, parts, strict=True):
            labels[study][name] = part
    return labels


def _outcomes(samples: pd.DataFrame, roles: pd.DataFrame) -> np.ndarray:
    """For each of the lake's samples its role, or the reason why it has none, or None if it was never selected."""
    text = roles[KEY].assign(outcome=roles["role"].fillna("left out, as a sample " + roles["reason"]))
    return samples.merge(text, on=KEY, how="left")["outcome"].to_numpy(object, na_value=None)


def _description(study: Study) -> str:
    platform = f" on {study.platform}" if study.platform else ""
    features = counted(study.genes, "gene")
    if study.has_probes:
        features = f"{counted(study.features, 'feature')} for {features}"
    sentences = [f"The study has {counted(len(study.samples), 'sample')}{platform}, with {features}."]
    if study.is_raw:
        sentences.append("Its arrays were normalised from CEL files.")
    elif study.scale_origin in _SCALE_ORIGINS:
        sentences.append(f"Its values came on the {study.scale} scale, {_SCALE_ORIGINS[study.scale_origin]}.")
    if study.unit and study.unit != f"{study.scale} values":
        sentences.append(f"They were read as {study.unit}.")
    if study.organism:
        sentences.append(f"The species is {study.organism}.")
    if study.missing:
        sentences.append(f"It lacks {counted(study.missing, 'value')}.")
    return " ".join(sentences)


def _composition(labels: Mapping[str, np.ndarray]) -> Blocks:
    """How many samples have each combination of the main labels."""
    names = [name for name in (*_TOPIC_LABELS, "material") if name in labels]
    if not names:
        return []
    groups = Counter(zip(*(labels[name].tolist() for name in names), strict=True)).most_common()
    columns = {name: np.array([key[i] for key, _ in groups], labels[name].dtype) for i, name in enumerate(names)}
    return [Grid(columns | {"samples": np.array([count for _, count in groups])})]


def _analyses(study: str, usages: Sequence[Usage]) -> Blocks:
    if not usages:
        return []
    uses = [usage.by_study[study] for usage in usages]
    columns = {"analysis": np.array([usage.entry.title for usage in usages], object)}
    for field in StudyUse._fields:
        columns[field] = np.array([getattr(use, field) for use in uses], object)
    columns["out_of_date"] = np.array([usage.entry.staleness or None for usage in usages], object)
    users = sum(use.used > 0 for use in uses)
    return [
        f"The study was used by {users:,} of {counted(len(uses), 'analysis', 'analyses')}.",
        Grid(columns, page_column="analysis"),
    ]


def _topic(labels: Mapping[str, np.ndarray]) -> str:
    words: list[str] = []
    for name in _TOPIC_LABELS:
        if name in labels:
            counts = Counter(value for value in labels[name].tolist() if isinstance(value, str))
            words += [value for value, _ in counts.most_common(MAX_TOPICS)]
    return ", ".join(dict.fromkeys(words))
