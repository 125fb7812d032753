"""Annotating a lake's samples, or a sheet by itself. Each distinct text is matched once, on the driver."""

from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from exprlake.compendium.annotation.reading import LabelReader, doubt_paired_study
from exprlake.compendium.annotation.settings import AnnotateSettings
from exprlake.compendium.annotation.tables import REVIEW, SOURCES
from exprlake.compendium.annotation.vocabulary import Vocabulary
from exprlake.compendium.catalog import catalog_changes
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.sample_sheet import SampleSheet
from exprlake.compendium.labels import DISEASES, sample_table, with_columns
from exprlake.compendium.studies import Study, fingerprint, studies_of
from exprlake.compendium.tables import ANNOTATIONS
from exprlake.errors import InputError, counted
from exprlake.formats.detect import name_of
from exprlake.formats.labels import read_labels
from exprlake.formats.obo import read_obo
from exprlake.formats.table_writer import write_table
from exprlake.lake.runs import Changes, Run
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.transaction import transaction
from exprlake.paths import absolute, base_name, file_fingerprint

GIVEN = ("sheet", "file")
GROUP = "biological_group"
KEY = ["study", "sample"]


class AnnotationResult(NamedTuple):
    """The labels, the rows of ``label_sources`` and ``label_review``, and the sentences of the summary."""

    labels: pd.DataFrame
    """Rows of ``annotations``."""
    sources: pd.DataFrame
    review: pd.DataFrame
    summary: list[str]


def annotate(lake: Handle, settings: AnnotateSettings) -> list[str]:
    """Replace the automatic labels, and the overrides if a sheet of them is given. Returns a summary."""
    if not is_due(lake.snapshot(), settings):
        return ["The labels are up to date."]
    with transaction(lake.storage) as opened:
        snapshot = opened.snapshot
        studies = list(studies_of(snapshot).values())
        stored = snapshot.frame(ANNOTATIONS)
        result = _annotate(studies, stored, settings)
        tables = {SOURCES: result.sources, REVIEW: result.review} if settings.ontologies else {}
        files = {table.name: {"": [opened.writer.write(table, rows)]} for table, rows in tables.items()}

        def changes(latest: Snapshot) -> Changes:
            return files | catalog_changes(
                latest, opened.writer, labels=result.labels, in_place_of=("ontology", "override")
            )

        run = Run("annotate", "", settings.model_dump(), _inputs(snapshot, settings), result.summary)
        opened.publish(run, changes)
    return result.summary


def is_due(snapshot: Snapshot, settings: AnnotateSettings) -> bool:
    """Whether the studies, their descriptions or the input files have changed since the lake was last annotated."""
    last = next((run for run in snapshot.runs[::-1] if run.job == "annotate"), None)
    # A study that is ingested again loses its automatic labels, even if it comes back just as it was.
    if last is None or any(ANNOTATIONS.name in run.files for run in snapshot.runs[last.run :]):
        return True
    return last.inputs != _inputs(snapshot, settings)


def annotate_sheet(settings: AnnotateSettings) -> list[str]:
    """Annotate a sample sheet or SDRF file with no lake, and write it to ``settings.output``. Returns a summary."""
    sheet = read_labels(str(settings.sheet))
    study = name_of(sheet.source) if sheet.studies is None else sheet.studies
    keys = pd.DataFrame({"study": study, "sample": sheet.names.iloc[:, 0]})
    cells = [keys.assign(key=key, value=sheet.cells.iloc[:, i], origin="file") for i, key in enumerate(sheet.cells)]
    studies = [Study(str(name), "", samples=list(own["sample"].unique())) for name, own in keys.groupby("study")]
    result = _annotate(studies, pd.concat(cells).replace("", None).dropna(), settings)
    doubts = result.review.groupby(KEY)["reason"].agg("; ".join).rename("review")
    table = sample_table(studies, result.labels).drop(columns="platform").join(doubts, on=KEY)
    write_table(absolute(str(settings.output)), [pa.Table.from_pandas(table, preserve_index=False)])
    return result.summary


def _inputs(snapshot: Snapshot, settings: AnnotateSettings) -> dict[str, str]:
    stored = snapshot.frame(ANNOTATIONS)
    given = pd.util.hash_pandas_object(stored[stored["origin"].isin(GIVEN)].fillna(""), index=False)
    studies = [(study.study, study.values_fingerprint) for study in studies_of(snapshot).values()]
    files = [file_fingerprint(path) for path in settings.input_files()]
    return {"descriptions": fingerprint(int(given.sum()), studies), "files": fingerprint(files)}


def _annotate(studies: list[Study], stored: pd.DataFrame, settings: AnnotateSettings) -> AnnotationResult:
    """Work out the automatic labels, the biological groups and the doubts, from the rows of ``annotations``."""
    given = stored[stored["origin"].isin(GIVEN)]
    overrides = _overrides(studies, stored, settings)
    ontologies = {base_name(path): read_obo(path) for path in settings.ontologies}
    reader = LabelReader(Vocabulary(ontologies.values()))
    sources, review = _read_all(reader, given if ontologies else given[:0])
    # Where the disease is unclear, a file's own word for it must not stand in.
    unclear = review[review["label"] == "disease"].assign(value=None)
    automatic = pd.concat([sources, unclear]).drop_duplicates([*KEY, "label"]).assign(origin="ontology")
    automatic = automatic[[*KEY, "label", "value", "origin"]].rename(columns={"label": "key"})
    if not ontologies:
        automatic = stored[(stored["origin"] == "ontology") & (stored["key"] != GROUP)]

    samples = sample_table(studies, pd.concat([given, automatic, overrides], ignore_index=True))
    groups = samples[KEY].assign(key=GROUP, value=_groups(samples), origin="ontology").dropna()

    # A doubt needs no review once a person has given the label, in an override or a sheet.
    settled = with_columns(pd.concat([overrides, given[given["origin"] == "sheet"]]).dropna())
    settled = settled[(settled["column"] != "disease") | settled["value"].str.lower().isin(DISEASES)]
    doubted_keys = review.set_index([*KEY, "label"]).index
    settled_keys = settled.set_index([*KEY, "column"]).index
    review = review[~doubted_keys.isin(settled_keys)]

    counts = sources["label"].value_counts()
    shares = ", ".join(f"{label} for {count:,} ({count / len(samples):.0%})" for label, count in sorted(counts.items()))
    summary = [
        f"Of {counted(len(samples), 'sample')}, read {shares or 'no labels'}.",
        f"{counted(groups['value'].nunique(), 'biological group')}; {len(review.drop_duplicates(KEY)):,} samples "
        f"need review, and {len(overrides.drop_duplicates(KEY)):,} have overrides.",
        *(f"Ontology {name}: version {ontology.version or 'not stated'}." for name, ontology in ontologies.items()),
    ]
    return AnnotationResult(pd.concat([automatic, groups, overrides], ignore_index=True), sources, review, summary)


def _overrides(studies: list[Study], stored: pd.DataFrame, settings: AnnotateSettings) -> pd.DataFrame:
    """Rows of ``annotations`` from the sheet of overrides or, if none is given, the overrides already stored."""
    if not settings.overrides:
        return stored[stored["origin"] == "override"]
    sheet = SampleSheet(read_labels(settings.overrides))
    matched = sheet.match({study.study: study.samples for study in studies}, arriving=[])
    if matched.problems:
        raise InputError(next(iter(matched.problems.values())))
    return matched.labels.dropna().assign(origin="override")


def _read_all(reader: LabelReader, given: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read every sample's descriptions. Returns the rows of ``label_sources`` and of ``label_review``."""
    described: dict[str, dict[str, dict[str, str]]] = {}
    given = with_columns(given.dropna()).sort_values("origin", kind="stable")  # so that sheets win over files
    for study, sample, column, value in zip(*(given[name].tolist() for name in [*KEY, "column", "value"]), strict=True):
        described.setdefault(study, {}).setdefault(sample, {})[column] = value
    sources = []
    review = []
    for study, samples in described.items():
        readings = [reader.read(each) for each in samples.values()]
        doubt_paired_study(readings, list(samples.values()))
        for sample, reading in zip(samples, readings, strict=True):
            sources += [(study, sample, name, *label) for name, label in reading.labels.items()]
            review += [(study, sample, *doubt) for doubt in reading.doubts]
    return pd.DataFrame(sources, columns=SOURCES.schema.names), pd.DataFrame(review, columns=REVIEW.schema.names)


def _groups(samples: pd.DataFrame) -> list[str | None]:
    """Samples with the same tissue, diagnosis (or else disease) and cell line form a biological group."""
    labels = samples.reindex(columns=["tissue", "diagnosis", "disease", "cell_line"]).astype(object)
    labels["diagnosis"] = labels["diagnosis"].fillna(labels.pop("disease"))
    return ["; ".join(str(x) for x in row if not pd.isna(x)) or None for row in labels.to_numpy().tolist()]
