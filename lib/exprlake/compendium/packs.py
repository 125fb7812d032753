"""Packing tiny studies' values into shared files, so that a pass over thousands of them takes few requests.

A pack is an ordinary file of values whose samples belong to several studies with equally many features. Each
study's slot names its own part. Other Delta readers see whole files, so when a study leaves a pack the rest are
written again.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from exprlake.cluster.executors import NO_SPARK, Executors
from exprlake.compendium.blocks import SAMPLES_PER_FILE, Part, samples_in, write_file
from exprlake.compendium.counts.tables import LIBRARIES
from exprlake.compendium.reader import Reader
from exprlake.compendium.studies import Study
from exprlake.compendium.tables import EXPRESSION, GENE_EXPRESSION
from exprlake.errors import DamageError
from exprlake.lake.layout import VALUE_BYTES, Layout
from exprlake.lake.runs import Changes
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Writer

TINY_BYTES = 2**20
"""A file under this size takes an object store longer to find than to send."""
MIN_TINY_FILES = 16
"""Tiny studies are packed once so many with the same number of features have a file each."""
MAX_PACK_BYTES = 16 * 2**20
MAX_PACK_STUDIES = 256


class _Member(NamedTuple):
    """A study's part of a pack to be."""

    slot: str
    part: Part
    file: DataFile
    must_move: bool
    """Whether its present file is going."""


class _Pack(NamedTuple):
    table: Table
    matrix: str
    features: int
    members: list[_Member]


def pack_changes(
    snapshot: Snapshot,
    writer: Writer,
    studies: Mapping[str, Study],
    changes: Changes,
    executors: Executors | None = None,
) -> Changes:
    """The slots of values to publish in place of, and beside, those of ``changes``.

    ``studies`` are those that the lake will then have, by slot.
    """
    tables = [table for table in (EXPRESSION, GENE_EXPRESSION) if changes.get(table.name)]
    after = {table.name: snapshot.slots.get(table.name, {}) | changes[table.name] for table in tables}
    packs = [pack for table in tables for pack in _plan(snapshot, table, studies, after[table.name])]
    if not packs:
        return {}
    sizes = [pack.features * sum(len(member.part.samples) for member in pack.members) for pack in packs]
    executors = executors or Executors(master=NO_SPARK)
    written = executors.map(partial(_write, writer), packs, "Packing small studies", sizes)

    packed = {table.name: dict(changes[table.name]) for table in tables}
    for pack, moved in zip(packs, written, strict=True):
        slots = after[pack.table.name]
        for member, file in moved:
            packed[pack.table.name][member.slot] = [file if old == member.file else old for old in slots[member.slot]]
    return packed


def pack_library_changes(snapshot: Snapshot, writer: Writer, changes: Changes) -> Changes:
    """As ``pack_changes``, for the few rows of library sizes that each study of counts has."""
    own = changes.get(LIBRARIES.name)
    if not own:
        return {}
    before = snapshot.slots.get(LIBRARIES.name, {})
    after = {slot: files[0] for slot, files in sorted((before | own).items()) if files}
    parts_before = Counter(files[0].name for files in before.values())
    parts_after = Counter(file.name for file in after.values())
    moving = {slot: file for slot, file in after.items() if parts_after[file.name] < parts_before[file.name]}
    alone = {slot: file for slot, file in after.items() if parts_after[file.name] == 1}
    if len(alone) >= MIN_TINY_FILES:
        moving |= alone

    packed = dict(own)
    slots = sorted(moving)
    for first in range(0, len(slots), MAX_PACK_STUDIES):
        batch = slots[first : first + MAX_PACK_STUDIES]
        pack = writer.write_groups(LIBRARIES.name, [writer.storage.read(moving[slot] for slot in batch)], {})
        packed |= {slot: [replace(pack, rows=moving[slot].rows, study=json.loads(slot)[1])] for slot in batch}
    return {LIBRARIES.name: packed}


def _plan(
    snapshot: Snapshot, table: Table, studies: Mapping[str, Study], after: Mapping[str, list[DataFile]]
) -> Iterator[_Pack]:
    parts_before = Counter(file.name for files in snapshot.slots.get(table.name, {}).values() for file in files)
    parts_after = Counter(file.name for files in after.values() for file in files)
    groups: dict[tuple[str, int], list[_Member]] = defaultdict(list)
    for slot in sorted(after):
        for number, file in enumerate(after[slot]):
            must_move = parts_after[file.name] < parts_before[file.name]
            is_tiny = file.size < TINY_BYTES and len(after[slot]) == parts_after[file.name] == 1 and file.index
            if must_move or is_tiny:
                study = studies[slot]
                features = study.features if table is EXPRESSION else study.genes
                before = sum(samples_in(earlier, features) for earlier in after[slot][:number])
                part = Part(study.study, study.samples[before : before + samples_in(file, features)])
                groups[study.matrix, features].append(_Member(slot, part, file, must_move))

    for (matrix, features), members in groups.items():
        if sum(not member.must_move for member in members) < MIN_TINY_FILES:
            members = [member for member in members if member.must_move]
        max_samples = min(SAMPLES_PER_FILE, MAX_PACK_BYTES // (VALUE_BYTES * features))
        for own in _filled(members, max_samples):
            if len(own) > 1 or own[0].must_move:
                yield _Pack(table, matrix, features, own)


def _filled(members: list[_Member], max_samples: int) -> list[list[_Member]]:
    packs: list[list[_Member]] = []
    samples = 0
    for member in members:
        if not packs or samples + len(member.part.samples) > max_samples:
            packs.append([])
            samples = 0
        packs[-1].append(member)
        samples += len(member.part.samples)
    return packs


def _write(writer: Writer, pack: _Pack) -> list[tuple[_Member, DataFile]]:
    """Each member's new record. A damaged one stays where it is if it can, and else stays damaged in the pack."""

    def read(members: list[_Member]) -> np.ndarray:
        return Reader.of_files(writer.storage, [member.file for member in members], pack.features).read()

    members = pack.members
    is_damaged = False
    try:
        values_sg = read(members)
    except DamageError:
        members = []
        parts = []
        for member in pack.members:
            try:
                parts.append(read([member]))
            except DamageError:
                if not member.must_move:
                    continue
                is_damaged = True
                parts.append(np.full((len(member.part.samples), pack.features), np.nan, np.float32))
            members.append(member)
        if not members:
            return []
        values_sg = np.concatenate(parts)

    described = [member.part for member in members]
    files = write_file(writer, pack.table, pack.matrix, described, pack.features, lambda part: values_sg[:, part])
    if is_damaged:
        writer.storage.mark_damaged(files[0])
    return [(member, _with_checksums_of(member.file, file)) for member, file in zip(members, files, strict=True)]


def _with_checksums_of(old: DataFile, new: DataFile) -> DataFile:
    """Checksums are taken once, when a study is stored, so that copying can never make wrong values look right."""
    layout = Layout.decoded(new.index)._replace(checksums=Layout.decoded(old.index).checksums)
    return replace(new, index=layout.encoded())
