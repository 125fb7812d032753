"""Taking lost files back from those into which another Delta client regrouped their rows.

Delta's vacuum spares the files of lake format 2. It does delete those of format 1 once a compaction has replaced them.
"""

from collections.abc import Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from exprlake.compendium.blocks import Part, samples_in, write_file
from exprlake.compendium.studies import Study, all_studies
from exprlake.compendium.tables import BLOCK, EXPRESSION, FEATURES, GENE_EXPRESSION, GENE_MAPS
from exprlake.lake import delta
from exprlake.lake.layout import Layout
from exprlake.lake.runs import Changes
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Storage, Writer


def salvaged(snapshot: Snapshot, writer: Writer, lost: Collection[tuple[str, str]]) -> Changes:
    """New files for those of the ``lost`` slots, each a table and a slot, whose rows other readers can still see."""
    studies = {study.slot: study for study in all_studies(snapshot)}
    changes: Changes = {}
    for table in (EXPRESSION, GENE_EXPRESSION, FEATURES, GENE_MAPS):
        slots = sorted(slot for name, slot in lost if name == table.name)
        regrouped = _regrouped(snapshot.storage, table) if slots else None
        if regrouped is None:
            continue
        recovered = {}
        for slot in slots:
            old = snapshot.files(table.name, slot)
            try:
                if table in (FEATURES, GENE_MAPS):
                    files = _list(writer, table, regrouped, slot, old[0])
                else:
                    files = _values(writer, table, regrouped, studies[slot], old)
            except (pa.ArrowException, OSError):  # those files are damaged too
                continue
            if files:
                recovered[slot] = files
        # Other readers see whole files, so the studies that share one must leave it all together.
        staying = {f.name for slot, own in snapshot.slots[table.name].items() if slot not in recovered for f in own}
        for slot, files in recovered.items():
            if staying.isdisjoint(file.name for file in snapshot.files(table.name, slot)):
                changes.setdefault(table.name, {})[slot] = files
    return changes


def _regrouped(storage: Storage, table: Table) -> ds.Dataset | None:
    """The rows of the table's files that are not ours."""
    log = delta.open_log(storage, table.name)
    if log is None:
        return None
    fragments = []
    parquet = ds.ParquetFileFormat()
    for path, entry in delta.listed_files(storage, table.name, log).items():
        if not DataFile.is_ours(path):
            partition = ds.scalar(True)
            for name, value in entry.partition.items():
                partition &= ds.field(name) == value
            fragments.append(parquet.make_fragment(storage.inside(f"{table.name}/{path}"), storage.system, partition))
    return ds.FileSystemDataset(fragments, table.schema, parquet, storage.system) if fragments else None


def _list(writer: Writer, table: Table, regrouped: ds.Dataset, name: str, old: DataFile) -> list[DataFile]:
    rows = regrouped.to_table(filter=ds.field(table.columns[0].name) == name).sort_by("position")
    return [writer.write_groups(table.name, [rows], {})] if len(rows) == old.rows else []


def _values(writer: Writer, table: Table, regrouped: ds.Dataset, study: Study, old: list[DataFile]) -> list[DataFile]:
    """A study's files, or none unless every value is there and, where it had one, passes its checksum."""
    features = study.features if table is EXPRESSION else study.genes
    own = (ds.field("matrix") == study.matrix) & (ds.field("study") == study.study)
    files = []
    first = 0
    for file in old:
        samples = study.samples[first : first + samples_in(file, features)]
        first += len(samples)
        rows = regrouped.to_table(["sample", "block", "values"], filter=own & ds.field("sample").isin(samples))
        if len(rows) != file.rows:
            return []
        place = pc.index_in(rows["sample"], pa.array(samples))
        rows = rows.append_column("place", place).sort_by([("place", "ascending"), ("block", "ascending")])
        values = pc.list_flatten(rows["values"]).to_numpy()
        if len(values) != len(samples) * features or pc.max(rows["block"]).as_py() != (features - 1) // BLOCK:
            return []
        values_sg = np.reshape(values, (len(samples), features))
        part = Part(study.study, samples)
        (new,) = write_file(writer, table, study.matrix, [part], features, partial(_features_of, values_sg))
        if file.index and Layout.decoded(file.index).checksums != Layout.decoded(new.index).checksums:
            return []
        files.append(new)
    return files


def _features_of(values_sg: np.ndarray, features: slice) -> np.ndarray:
    return values_sg[:, features]
