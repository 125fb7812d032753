"""Finding out whether stored files, and the tables' own logs, are as they were written."""

from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa

from exprlake.errors import DamageError
from exprlake.lake import delta
from exprlake.lake.heads import newest_schema
from exprlake.lake.layout import VALUE_BYTES, Layout
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DAMAGE_FOLDER, DataFile, RangeReader, Storage, checksums
from exprlake.paths import folder_of

_MAX_HELD_BYTES = 2**25
"""More than any file that studies share."""


def damaged_files(storage: Storage, files: Iterable[DataFile], thorough: bool) -> list[tuple[DataFile, str]]:
    """Those of these files, or studies' parts of files, that are damaged, each with what is wrong.

    With ``thorough`` every byte is read. Otherwise a listing finds what is missing or of the wrong size, and only
    files that have failed a check before are read.
    """
    parts_by_path = defaultdict(list)
    for file in files:
        parts_by_path[file.path].append(file)
    present = storage.files_in({DAMAGE_FOLDER, *map(folder_of, parts_by_path)})
    source = RangeReader(storage, [parts[0] for parts in parts_by_path.values()])

    def check(parts: list[DataFile]) -> list[tuple[DataFile, str]]:
        file = parts[0]
        if file.path not in present:
            return [(part, "is missing") for part in parts]
        size = present[file.path].size
        if size != file.size:
            return [(part, f"has {size:,} bytes and should have {file.size:,}") for part in parts]
        if thorough or f"{DAMAGE_FOLDER}/{file.name}" in present:
            return _check_bytes(source, parts)
        return []

    return [damage for own in storage.map(check, parts_by_path.values()) for damage in own]


def _check_bytes(source: RangeReader, parts: list[DataFile]) -> list[tuple[DataFile, str]]:
    """Read the one file of which ``parts`` are studies' records, and return those that are damaged, with the cause.

    Values have checksums of their own, so damage to one study's values does not condemn the others in its file.
    """
    file = parts[0]
    try:
        if not file.checksums:
            source.rows(file, None)
        elif file.study and file.index and file.size <= _MAX_HELD_BYTES:
            data = source.read(file, 0, file.size)
            if failing := [part for part in parts if not _values_are_whole(part, data)]:
                source.storage.mark_damaged(file)
                return [(part, "fails its checksum") for part in failing]
            source.checked(file, data)
        else:
            source.check(file)
    except DamageError as error:
        return [(part, error.cause) for part in parts]
    return []


def _values_are_whole(part: DataFile, data: bytes) -> bool:
    layout = Layout.decoded(part.index)
    samples = range(layout.samples)
    for block in range(layout.blocks):
        start, size = layout.byte_range(block, samples)
        strip_bytes = VALUE_BYTES * layout.strip * layout.width_of(block)
        if checksums(memoryview(data)[start : start + size], strip_bytes) != layout.checksums_of(block, samples):
            return False
    return True


def head_fault(snapshot: Snapshot, table: str) -> str | None:
    """What keeps other Delta readers from seeing a table as it is, if anything. Its log should be up to date."""
    storage = snapshot.storage
    files = {file.relative_path: file for file in snapshot.files(table)}
    try:
        log = delta.open_log(storage, table)
        if log is None:
            return "it is missing" if files else None
        if delta.run_of(storage, table, log) > snapshot.number:
            is_current = Snapshot.latest(storage).number == snapshot.number
            return "it tells of a run that the lake does not have" if is_current else None
        listed = delta.listed_files(storage, table, log)
    except DamageError as error:
        return error.cause

    foreign = {path: entry for path, entry in listed.items() if not DataFile.is_ours(path)}
    for path in listed.keys() - foreign.keys():
        file = files.get(path)
        if file is None or listed[path] != (file.size, file.rows, file.partition):
            return "it lists other files than the lake has"
    counts = [entry.rows for entry in listed.values()]
    if None not in counts and sum(filter(None, counts)) != sum(file.rows for file in files.values()):
        return "it lists other rows than the lake has"
    present = storage.files_in({folder_of(f"{table}/{path}") for path in foreign})
    for path, entry in foreign.items():
        if f"{table}/{path}" not in present or present[f"{table}/{path}"].size != entry.size:
            return f"{path}, which another Delta client wrote, is missing or cut short"
    try:
        if files and pa.schema(log.schema().to_arrow()).names != newest_schema(snapshot, table).names:
            return "it has other columns than the table"
    except DamageError:
        pass  # the file is at fault, and is reported as such
    return None
