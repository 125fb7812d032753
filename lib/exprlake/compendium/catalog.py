"""Keeping ``studies``, ``annotations`` and ``samples`` in step with the stored values."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd
import pyarrow as pa

from exprlake.compendium.arrays.records import Array, record_changes
from exprlake.compendium.arrays.tables import QUALITY
from exprlake.compendium.labels import QUALITY_ORIGIN, sample_table, with_columns
from exprlake.compendium.store import Stored
from exprlake.compendium.studies import Study, all_studies, fingerprint
from exprlake.compendium.tables import (
    ANNOTATIONS,
    EXPRESSION,
    FEATURES,
    GENE_EXPRESSION,
    GENE_MAPS,
    INGESTED,
    SAMPLES,
    STUDIES,
)
from exprlake.lake.runs import Changes
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import Writer

LABEL_KEY = ["study", "sample", "column", "origin"]


def known_lists(snapshot: Snapshot) -> frozenset[str]:
    return frozenset([*snapshot.slots.get(FEATURES.name, {}), *snapshot.slots.get(GENE_MAPS.name, {})])


def catalog_changes(
    snapshot: Snapshot,
    writer: Writer,
    stored: Sequence[Stored] = (),
    labels: pd.DataFrame | None = None,
    removed: Sequence[Study] = (),
    arrays: Mapping[str, list[Array]] | None = None,
    in_place_of: Sequence[str] = (),
) -> Changes:
    """What to publish so that ``removed`` go, ``stored`` come, and ``labels`` (rows of ``annotations``) apply.

    ``arrays`` has the records of stored studies that are made of CEL files. Labels of the origins
    ``in_place_of`` are dropped first.
    """
    studies = {study.slot: study for study in all_studies(snapshot)}
    ended = [*removed, *(item.study for item in stored if item.descriptions is not None)]
    records: dict[str, list[Array]] = {study.study: [] for study in ended if study.matrix == INGESTED}
    changes, exclusions = record_changes(snapshot, writer, records | dict(arrays or {}))
    for study in removed:
        studies.pop(study.slot, None)
        for table in (EXPRESSION, GENE_EXPRESSION):
            changes.setdefault(table.name, {})[study.slot] = []
    known = known_lists(snapshot)
    for item in stored:
        studies[item.study.slot] = item.study
        for name, slots in item.files.items():
            changes.setdefault(name, {}).update({slot: files for slot, files in slots.items() if slot not in known})

    ordered = sorted(studies.values(), key=lambda study: (study.matrix, study.study))
    ingested = [study for study in ordered if study.matrix == INGESTED]
    changed = [*removed, *(item.study for item in stored)]
    if changed and labels is None and all(study.matrix != INGESTED for study in changed):
        whole_tables, label_prints = {}, {study.study: study.labels_fingerprint for study in ingested}
    else:
        kept = snapshot.frame(ANNOTATIONS)
        kept = kept[~kept["origin"].isin(in_place_of)]
        annotations = _annotations(kept, ingested, stored, [exclusions, labels], changes.get(QUALITY.name, {}))
        samples, label_prints = sample_table(ingested, annotations), _label_fingerprints(annotations)
        whole_tables = {ANNOTATIONS.name: ANNOTATIONS.to_arrow(annotations), SAMPLES.name: _to_arrow(samples)}
    rows = [vars(study) | {"labels_fingerprint": label_prints.get(study.study, "")} for study in ordered]
    whole_tables[STUDIES.name] = pa.Table.from_pylist(rows, STUDIES.schema)
    for name, whole in whole_tables.items():
        if not snapshot.files(name) or not snapshot.read(name).equals(whole):
            changes[name] = {"": [writer.write_groups(name, [whole], {})]}
    return {name: slots for name, slots in changes.items() if slots}


def _to_arrow(samples: pd.DataFrame) -> pa.Table:
    """A column of text stays one even where it is wholly empty."""
    kinds = {name: pa.string() if samples[name].dtype == object else None for name in samples}
    return pa.table({name: pa.array(samples[name], kind, from_pandas=True) for name, kind in kinds.items()})


def new_labels(snapshot: Snapshot, labels: pd.DataFrame) -> pd.DataFrame:
    """Those of ``labels`` that the lake does not already have."""
    both = pd.concat([snapshot.frame(ANNOTATIONS), labels], ignore_index=True).fillna("")
    return labels[~both.duplicated().to_numpy()[len(both) - len(labels) :]]


def _annotations(
    old: pd.DataFrame,
    ingested: list[Study],
    stored: Sequence[Stored],
    labels: Sequence[pd.DataFrame | None],
    judged_slots: Collection[str],
) -> pd.DataFrame:
    judged = [study.study for study in ingested if study.slot in judged_slots]
    old = old[~(old["study"].isin(judged) & (old["origin"] == QUALITY_ORIGIN))]
    reread = {item.study.study: item.descriptions for item in stored if item.descriptions is not None}
    outdated = old["study"].isin(reread) & old["origin"].isin(["file", "ontology"])
    old = old[old["study"].isin([study.study for study in ingested]) & ~outdated]
    rows = [
        (study, sample, key, value, "file")
        for study, descriptions in reread.items()
        for key, values in descriptions.items()
        for sample, value in values.items()
    ]
    parts = [old, pd.DataFrame(rows, columns=old.columns), *(part for part in labels if part is not None)]
    merged = with_columns(
        pd.concat([part.astype(old.dtypes) for part in parts if len(part)] or [old], ignore_index=True)
    )
    merged = merged.drop_duplicates(LABEL_KEY, keep="last").sort_values("study", kind="stable")
    return merged.drop(columns="column").reset_index(drop=True)


def _label_fingerprints(annotations: pd.DataFrame) -> dict[str, str]:
    """Summed row hashes, so that the order of labels does not matter."""
    sums = pd.util.hash_pandas_object(annotations.fillna(""), index=False).groupby(annotations["study"]).sum()
    return {str(study): fingerprint(int(total)) for study, total in sums.items()}
