"""From lake format 1 to format 2. Reading needs no migration; the first run that is published makes it.

Every file that is still stored gets its checksums and a second name under ``_data``. One commit then replaces the
rows of ``runs`` by rows that name those, so run numbers and time travel stay as they were. Until that commit the
lake is whole in format 1, and ``vacuum`` later removes the old names.
"""

import contextlib
import os
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from exprlake.errors import DamageError, counted
from exprlake.lake.layout import VALUE_BYTES, layout_from_footer
from exprlake.lake.runs import Changes, Run
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import CHUNK_BYTES, ChecksumStream, DataFile, RangeReader, Storage, checksums
from exprlake.paths import folder_of
from exprlake.progress import log

_FORMAT_FACT = "written_in_format"
_READ_BYTES = 32 * CHUNK_BYTES


def upgraded_runs(snapshot: Snapshot) -> list[Run]:
    """The runs of a format 1 lake, with their files as format 2 has them. Those files are made here."""
    storage = snapshot.storage
    files = {file.path: file for run in snapshot.runs for file in run.all_files}
    present = storage.files_in({file.table for file in files.values()})
    log.info("Upgrading %s to lake format 2, which reads its %s once", storage.uri, counted(len(files), "file"))
    source = RangeReader(storage, files.values())

    def upgrade(file: DataFile) -> DataFile:
        if file.study:
            file = replace(file, partition={"matrix": file.partition["matrix"]})
        if file.path in present:
            with contextlib.suppress(DamageError):  # it stays as it is, and `verify` names it
                return _upgraded(source, file)
        return file

    upgraded = dict(zip(files, storage.map(upgrade, files.values()), strict=True))
    made = [file for file in upgraded.values() if file.checksums]
    storage.synchronise([*(file.path for file in made), *(file.spare.path for file in made if file.spare)])
    return [
        replace(run, files=_mapped(run.files, lambda file: upgraded[file.path]), facts=run.facts | {_FORMAT_FACT: 1})
        for run in snapshot.runs
    ]


def is_inherited(run: Run, snapshot: Snapshot) -> bool:
    """Whether a run wrote its files in format 1, so that any checksums were taken only later."""
    return snapshot.format == 1 or _FORMAT_FACT in run.facts


def with_upgraded_files(changes: Changes, latest: Snapshot) -> Changes:
    """A run that began before the migration may publish some old files again, under their old names."""
    if all(file.checksums for slots in changes.values() for files in slots.values() for file in files):
        return changes
    by_name = {file.name: file for run in latest.runs for file in run.all_files}
    return _mapped(changes, lambda file: file if file.checksums else by_name.get(file.name, file))


def _mapped(changes: Changes, function: Callable[[DataFile], DataFile]) -> Changes:
    return {
        table: {slot: [function(file) for file in files] for slot, files in slots.items()}
        for table, slots in changes.items()
    }


def _upgraded(source: RangeReader, file: DataFile) -> DataFile:
    stream = ChecksumStream()
    for start in range(0, file.size, _READ_BYTES):
        stream.write(source.read(file, start, min(_READ_BYTES, file.size - start)))
    upgraded = replace(file, checksums=stream.checksums, index=_index_of(source, file) if file.study else "")
    _duplicate(source.storage, file.path, upgraded.path)
    if upgraded.spare:
        source.storage.copy(file.path, upgraded.spare.path)
    return upgraded


def _index_of(source: RangeReader, file: DataFile) -> str:
    try:
        layout = layout_from_footer(source, file)
    except (pa.ArrowException, OSError) as error:
        source.check(file)  # raises it again if the storage is at fault
        raise source.storage.damage(file, "cannot be read as Parquet") from error
    if not layout.starts:
        return ""
    strips = []
    for block in range(layout.blocks):
        values = source.read(file, *layout.byte_range(block, range(layout.samples)))
        strips.append(checksums(values, VALUE_BYTES * layout.strip * layout.width_of(block)))
    return layout._replace(checksums=b"".join(strips)).encoded()


def _duplicate(storage: Storage, old: str, new: str) -> None:
    """By a hard link where there are such, which takes no room. Another writer may be doing the same."""
    if storage.is_local:
        storage.system.create_dir(folder_of(storage.inside(new)))
        with contextlib.suppress(OSError):
            os.link(storage.inside(old), storage.inside(new))
            return
    storage.copy(old, new)
