"""Keeping ``studies``, ``annotations`` and ``samples`` in step with the stored values.

The three tables are cut at the same study names into shards, each a slot named after its first possible study.
A change rewrites the shards of the studies that it touches, so its cost does not grow with the lake.
"""

import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays.records import Array, record_changes
from exprlake.compendium.arrays.tables import QUALITY
from exprlake.compendium.counts.tables import LIBRARIES
from exprlake.compendium.labels import QUALITY_ORIGIN, ColumnRules, SampleLabels, with_columns
from exprlake.compendium.packs import pack_changes, pack_library_changes
from exprlake.compendium.store import Stored
from exprlake.compendium.studies import Study, all_studies, fingerprint
from exprlake.compendium.tables import (
    ANNOTATIONS,
    EXPRESSION,
    FEATURES,
    GENE_EXPRESSION,
    GENE_MAPS,
    INGESTED,
    LABEL_COUNTS,
    POPULATIONS,
    SAMPLES,
    STUDIES,
)
from exprlake.errors import DamageError
from exprlake.lake.runs import Changes
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, RangeReader, Storage, Writer

LABEL_KEY = ["study", "sample", "column", "origin"]
MAX_SHARD_SAMPLES = 20_000
"""A shard that outgrows this is cut into shards of about half as many."""


@dataclass
class KnownLists:
    """The hashes of the feature lists and gene maps that a lake has whole. Each is checked when first asked about."""

    storage: Storage
    files: dict[str, DataFile]
    _is_whole: dict[str, bool] = field(default_factory=dict)

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or name not in self.files:
            return False
        if name not in self._is_whole:
            file = self.files[name]
            try:
                RangeReader(self.storage, [file]).check(file)
                self._is_whole[name] = True
            except DamageError:
                self._is_whole[name] = False
        return self._is_whole[name]


def known_lists(snapshot: Snapshot) -> KnownLists:
    """What a ``StudyWriter`` need not write again."""
    slots = snapshot.slots.get(FEATURES.name, {}) | snapshot.slots.get(GENE_MAPS.name, {})
    return KnownLists(snapshot.storage, {name: files[0] for name, files in slots.items()})


def catalog_changes(
    snapshot: Snapshot,
    writer: Writer,
    stored: Sequence[Stored] = (),
    labels: pd.DataFrame | None = None,
    removed: Sequence[Study] = (),
    arrays: Mapping[str, list[Array]] | None = None,
    in_place_of: Sequence[str] = (),
    executors: Executors | None = None,
) -> Changes:
    """What to publish so that ``removed`` go, ``stored`` come, and ``labels`` apply.

    Parameters
    ----------
    labels
        Rows of ``annotations``.
    arrays
        The records of stored studies that are made of CEL files.
    in_place_of
        Origins whose stored labels are dropped first.
    executors
        Where tiny studies are packed; by default, in this process.
    """
    ended = [*removed, *(item.study for item in stored if item.descriptions is not None)]
    records: dict[str, list[Array]] = {study.study: [] for study in ended if study.matrix == INGESTED}
    changes, exclusions = record_changes(snapshot, writer, records | dict(arrays or {}))

    studies = {study.slot: study for study in all_studies(snapshot)}
    for study in removed:
        studies.pop(study.slot, None)
        for table in (EXPRESSION, GENE_EXPRESSION):
            changes.setdefault(table.name, {})[study.slot] = []
        if snapshot.files(LIBRARIES.name, study.slot):
            changes.setdefault(LIBRARIES.name, {})[study.slot] = []
    known = known_lists(snapshot)
    for item in stored:
        studies[item.study.slot] = item.study
        for name, slots in item.files.items():
            changes.setdefault(name, {}).update({slot: files for slot, files in slots.items() if slot not in known})
    changes |= pack_changes(snapshot, writer, studies, changes, executors)
    changes |= pack_library_changes(snapshot, writer, changes)

    changed = [*removed, *(item.study for item in stored)]
    judged = {studies[slot].study for slot in changes.get(QUALITY.name, {}) if slot in studies}
    reread = {item.study.study: item.descriptions for item in stored if item.descriptions is not None}
    given = [part for part in (exclusions, labels) if part is not None and len(part)]
    relabelled = {study.study for study in changed if study.matrix == INGESTED} | judged
    relabelled.update(name for part in given for name in part["study"].unique())

    catalog = _Catalog(snapshot, writer, studies.values())
    is_new = not snapshot.files(STUDIES.name)
    shards = set(catalog.studies) if in_place_of or is_new else catalog.shards_of(relabelled)
    given_by_shard = [catalog.by_shard(part) for part in given]
    for shard in sorted(shards):
        old = snapshot.frame(ANNOTATIONS, shard)
        is_dropped = old["origin"].isin(in_place_of) | (old["study"].isin(judged) & (old["origin"] == QUALITY_ORIGIN))
        own = [parts[shard] for parts in given_by_shard if shard in parts]
        catalog.relabel(shard, _annotations(old[~is_dropped], catalog.ingested(shard), reread, own))
    changes |= catalog.changes({study.study for study in changed})
    return {name: slots for name, slots in changes.items() if slots}


def new_labels(snapshot: Snapshot, labels: pd.DataFrame) -> pd.DataFrame:
    """Those of ``labels`` that the lake does not already have."""
    bounds = _shard_names(snapshot)
    shards = sorted({_shard_of(bounds, name) for name in labels["study"].unique()})
    files = [file for shard in shards for file in snapshot.files(ANNOTATIONS.name, shard)]
    stored = snapshot.storage.read(files) if files else ANNOTATIONS.schema.empty_table()
    both = pd.concat([stored.to_pandas(), labels], ignore_index=True).fillna("")
    return labels[~both.duplicated().to_numpy()[len(both) - len(labels) :]]


def _shard_names(snapshot: Snapshot) -> list[str]:
    return sorted({"", *snapshot.slots.get(STUDIES.name, {})})


def _shard_of(shards: Sequence[str], study: str) -> str:
    return shards[bisect.bisect_right(shards, study) - 1]


class _Catalog:
    """The shards as they are to be."""

    def __init__(self, snapshot: Snapshot, writer: Writer, studies: Iterable[Study]) -> None:
        self._snapshot = snapshot
        self._writer = writer
        self._old_shards = _shard_names(snapshot)
        self._changes: Changes = defaultdict(dict)
        self._labels: dict[str, SampleLabels] = {}
        """Of the shards whose annotations have been read."""
        self._label_fingerprints: dict[str, str] = {}
        self.studies: dict[str, list[Study]] = {shard: [] for shard in self._old_shards}
        """Of every matrix, by shard."""
        for study in sorted(studies, key=lambda study: (study.matrix, study.study)):
            self.studies[_shard_of(self._old_shards, study.study)].append(study)

    def shards_of(self, names: Iterable[str]) -> set[str]:
        return {_shard_of(self._old_shards, name) for name in names}

    def by_shard(self, labels: pd.DataFrame) -> dict[str, pd.DataFrame]:
        shard_by_study = {name: _shard_of(self._old_shards, name) for name in labels["study"].unique()}
        return {str(shard): own for shard, own in labels.groupby(labels["study"].map(shard_by_study).to_numpy())}

    def ingested(self, shard: str) -> list[Study]:
        return [study for study in self.studies[shard] if study.matrix == INGESTED]

    def relabel(self, shard: str, annotations: pd.DataFrame) -> None:
        """Give a shard these annotations, and cut it up if it has grown too large."""
        self._label_fingerprints |= _label_fingerprints(annotations)
        parts = [shard, *_cuts(self.ingested(shard))]
        studies = self.studies[shard]
        self.studies |= {part: [] for part in parts}
        for study in studies:
            self.studies[_shard_of(parts, study.study)].append(study)
        firsts = [*annotations["study"].searchsorted(parts), len(annotations)]
        for part, first, stop in zip(parts, firsts, firsts[1:], strict=False):
            own = annotations.iloc[first:stop]
            self._labels[part] = SampleLabels(self.ingested(part), own)
            self._store(ANNOTATIONS, part, ANNOTATIONS.to_arrow(own))

    def changes(self, changed: Collection[str]) -> Changes:
        """The new files, given the names of the studies that came, went or changed."""
        shards = self._labels.keys() | self.shards_of(changed)
        self._store_studies(shards)
        if self._labels:
            self._store_samples()
        return self._changes

    def _store_studies(self, shards: Iterable[str]) -> None:
        population_of: dict[int, str] = {}  # by the identity of a list, as thousands of studies may share it
        for shard in shards:
            rows = []
            for study in self.studies[shard]:
                row = dict(vars(study))
                if shard in self._labels or study.matrix != INGESTED:
                    row["labels_fingerprint"] = self._labels_fingerprint(shard, study)
                if study.parents and id(study.parents) not in population_of:
                    population_of[id(study.parents)] = self._store_population(study.parents)
                rows.append(row | {"population": population_of.get(id(study.parents))})
            self._store(STUDIES, shard, pa.Table.from_pylist(rows, STUDIES.schema))

    def _labels_fingerprint(self, shard: str, study: Study) -> str:
        """A derived study has that of the study from which it was derived."""
        if shard not in self._labels and study.study not in self._label_fingerprints:
            self._label_fingerprints |= {each.study: each.labels_fingerprint for each in self.ingested(shard)}
        return self._label_fingerprints.get(study.study, "")

    def _store_population(self, parents: list[str]) -> str:
        name = fingerprint(parents)
        if name not in self._changes[POPULATIONS.name] and not self._snapshot.files(POPULATIONS.name, name):
            rows = POPULATIONS.to_arrow({"study": parents}, population=name)
            self._changes[POPULATIONS.name][name] = [self._writer.write_groups(POPULATIONS.name, [rows], {})]
        return name

    def _store_samples(self) -> None:
        """Those of relabelled shards, and of any other on which a new column, type or spelling shows."""
        shards = sorted(self.studies)
        counts = dict(zip(shards, self._snapshot.storage.map(self._counts, shards), strict=True))
        rules = ColumnRules.from_counts(list(counts.values()))
        for shard in shards:
            made_by = rules.fingerprint_for(counts[shard])
            stored = self._snapshot.files(SAMPLES.name, shard)
            if shard in self._labels or not stored or stored[0].index != made_by:
                self._store(SAMPLES, shard, self._labels_of(shard).table(rules), made_by)

    def _counts(self, shard: str) -> pa.Table:
        if shard not in self._labels and self._snapshot.files(LABEL_COUNTS.name, shard):
            try:
                return self._snapshot.read(LABEL_COUNTS, shard)
            except DamageError:
                pass  # they are only a cache
        counts = self._labels_of(shard).counts()
        self._store(LABEL_COUNTS, shard, counts)
        return counts

    def _labels_of(self, shard: str) -> SampleLabels:
        return self._labels.get(shard) or SampleLabels(self.ingested(shard), self._snapshot.frame(ANNOTATIONS, shard))

    def _store(self, table: Table, shard: str, rows: pa.Table, index: str = "") -> None:
        """Unless the slot holds just that. A shard with no studies goes, except the first."""
        stored = self._snapshot.files(table.name, shard)
        if shard and not self.studies[shard]:
            if stored:
                self._changes[table.name][shard] = []
            return
        try:
            if stored and stored[0].index == index and self._snapshot.read(table, shard).equals(rows):
                return
        except DamageError:
            pass  # the new file mends it
        self._changes[table.name][shard] = [replace(self._writer.write_groups(table.name, [rows], {}), index=index)]


def _cuts(studies: Sequence[Study]) -> list[str]:
    """The studies at which further shards should start."""
    sizes = np.array([len(study.samples) for study in studies])
    if sizes.sum() <= MAX_SHARD_SAMPLES:
        return []
    shard_d = (np.cumsum(sizes) - sizes) // (MAX_SHARD_SAMPLES // 2)
    return [studies[place + 1].study for place in np.flatnonzero(np.diff(shard_d)).tolist()]


def _annotations(
    old: pd.DataFrame,
    ingested: list[Study],
    reread: Mapping[str, dict[str, dict[str, str]]],
    labels: Sequence[pd.DataFrame],
) -> pd.DataFrame:
    """A shard's annotations, by study: those that still hold, those of files that were read, and ``labels``."""
    names = [study.study for study in ingested]
    own_reread = [name for name in names if name in reread]
    outdated = old["study"].isin(own_reread) & old["origin"].isin(["file", "ontology"])
    rows = [
        (study, sample, key, value, "file")
        for study in own_reread
        for key, values in reread[study].items()
        for sample, value in values.items()
    ]
    parts = [old[~outdated], pd.DataFrame(rows, columns=old.columns), *labels]
    merged = pd.concat([part.astype(old.dtypes) for part in parts if len(part)] or [old[:0]], ignore_index=True)
    merged = with_columns(merged[merged["study"].isin(names)])
    merged = merged.drop_duplicates(LABEL_KEY, keep="last").sort_values("study", kind="stable")
    return merged.drop(columns="column").reset_index(drop=True)


def _label_fingerprints(annotations: pd.DataFrame) -> dict[str, str]:
    """Summed row hashes, so that the order of labels does not matter."""
    sums = pd.util.hash_pandas_object(annotations.fillna(""), index=False).groupby(annotations["study"]).sum()
    return {str(study): fingerprint(int(total)) for study, total in sums.items()}
