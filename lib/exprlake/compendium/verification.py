"""Checking a whole lake, naming what is damaged, and mending what can be mended without the sources."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from exprlake.compendium.studies import Study, all_studies, values_digest
from exprlake.compendium.tables import EXPRESSION, FEATURES, GENE_MAPS, INGESTED, LABEL_COUNTS, SUMMARIES
from exprlake.errors import DamageError, InputError, counted
from exprlake.lake import delta
from exprlake.lake.checks import damaged_files, head_fault
from exprlake.lake.heads import update_heads
from exprlake.lake.migration import is_inherited
from exprlake.lake.recovery import rebuild_head, rebuild_history, restore
from exprlake.lake.runs import HISTORY_FOLDER, RUNS, Changes, Run, forget_runs, history_path, read_runs, write_history
from exprlake.lake.snapshot import Snapshot, marked_run
from exprlake.lake.storage import DataFile, Storage
from exprlake.lake.transaction import transaction
from exprlake.lake.vacuum import needed_files

_CACHES = ({SUMMARIES.name}, {LABEL_COUNTS.name}, {"specimen_pairs", "specimen_searches"})
"""Tables whose slots are worked out again when they are empty. Those of one set go together."""
_REPAIR = "Run exprlake verify --repair"


class Damage(NamedTuple):
    """Something that does not read back as it was written."""

    kind: Literal["study", "result", "table", "log", "copy"]
    name: str
    """A study's name, followed by any derived matrix in brackets; a job and its analysis; or a table."""
    cause: str
    remedy: str

    def __str__(self) -> str:
        title = {"log": "The Delta log of", "copy": "The second copy of"}.get(self.kind, self.kind.capitalize())
        return f"{title} {self.name} is damaged: {self.cause}. {self.remedy}."


@dataclass
class Verification:
    """What ``verify`` found. It is true if the lake is whole."""

    damage: list[Damage] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: int = 0
    size: int = 0

    def __bool__(self) -> bool:
        return not self.damage

    @property
    def studies(self) -> list[str]:
        """The damaged studies."""
        return [each.name for each in self.damage if each.kind == "study"]

    @property
    def results(self) -> list[str]:
        """The damaged analyses, each as ``job 'name'``."""
        return [each.name for each in self.damage if each.kind == "result"]

    def __repr__(self) -> str:
        verdict = "nothing is damaged" if self else f"{counted(len(self.damage), 'thing is', 'things are')} damaged"
        checked = f"Checked {counted(self.files, 'file')} ({self.size / 1e6:,.1f} MB): {verdict}."
        return "\n".join([*self.repairs, *map(str, self.damage), *self.notes, checked])


def verify(storage: Storage, repair: bool = False) -> Verification:
    """Read every stored byte and every log. With ``repair``, first mend what the lake holds a second copy of."""
    outcome = Verification()
    forget_runs()
    try:
        snapshot = _whole_history(storage)
    except DamageError as error:
        if not repair:
            outcome.damage.append(Damage("log", RUNS.name, error.cause, f"Nothing else can be checked. {_REPAIR}"))
            return outcome
        outcome.repairs.append(f"Rebuilt the history, of {counted(rebuild_history(storage), 'run')}.")
        snapshot = Snapshot.latest(storage)
    if not snapshot.runs:
        raise InputError(f"There is no lake at {storage.uri}.")
    if repair:
        snapshot = _repair(snapshot, outcome.repairs)
    update_heads(snapshot)

    outcome.damage += find_damage(snapshot, thorough=True)
    outcome.damage += _damaged_by_fingerprint(snapshot, outcome.studies)
    for table, cause in _damaged_heads(snapshot).items():
        if repair and _rebuilt_head(snapshot, table):
            outcome.repairs.append(f"Rebuilt the Delta log of {table}.")
        else:
            outcome.damage.append(Damage("log", table, cause, f"Other Delta readers are misled. {_REPAIR}"))
    for file, cause in _damaged_spares(snapshot):
        outcome.damage.append(Damage("copy", f"table {file.table}", f"{file.name} {cause}", _REPAIR))
    for run in _runs_without_copy(snapshot):
        outcome.damage.append(Damage("copy", f"run {run.run}", f"{history_path(run.run)} cannot be read", _REPAIR))

    files = needed_files(snapshot, snapshot.oldest_readable)
    outcome.files = len(files)
    outcome.size = sum(file.size for file in files.values())
    outcome.notes += _notes(snapshot, files)
    return outcome


def find_damage(snapshot: Snapshot, thorough: bool) -> list[Damage]:
    """The studies, results and tables whose files are damaged. See ``damaged_files`` for ``thorough``."""
    slots = _slots_of_files(snapshot)
    damaged = damaged_files(snapshot.storage, _parts(snapshot), thorough)
    studies: list[Study] = []
    with contextlib.suppress(DamageError):  # then the table of studies is among what is reported
        studies = all_studies(snapshot) if damaged else []
    users = defaultdict(list)
    for study in studies:
        for slot in {study.slot, study.feature_list, study.gene_list, study.gene_map}:
            users[slot].append((study.matrix, study.study))
    analyses = {(table, run.analysis): run for run in snapshot.analyses.values() for table in run.files}

    by_owner: dict[tuple[str, str], Damage] = {}
    for file, problem in damaged:
        slot = slots[file.path, file.study]
        cause = f"{file.path} {problem}"
        is_cache = any(file.table in tables for tables in _CACHES)
        if (file.table, slot) in analyses and not is_cache:
            name = f"{analyses[file.table, slot].job} '{slot}'"
            owners = [Damage("result", name, cause, "Run it again with --force")]
        elif slot in users or file.study:
            owners = [_of_study(*key, cause, file) for key in users.get(slot) or [json.loads(slot)]]
        else:
            owners = [Damage("table", file.table, cause, _REPAIR)]
        for owner in owners:
            by_owner.setdefault((owner.kind, owner.name), owner)
    return sorted(by_owner.values())


def damaged_studies(snapshot: Snapshot, studies: Iterable[Study], thorough: bool) -> set[str]:
    """The names of those of these stored studies that ingest should read again, as their files are damaged.

    With ``thorough`` their stored bytes are read. Otherwise a listing finds what is missing or of the wrong size,
    and only files that have failed a check before are read.
    """
    by_study = [slots for table, slots in snapshot.slots.items() if table not in (FEATURES.name, GENE_MAPS.name)]
    lists = snapshot.slots.get(FEATURES.name, {}) | snapshot.slots.get(GENE_MAPS.name, {})
    files = {}
    users = defaultdict(set)
    for study in studies:
        slot = study.slot
        own = [file for slots in by_study for file in slots.get(slot, ())]
        own += [file for name in (study.feature_list, study.gene_list, study.gene_map) for file in lists.get(name, ())]
        for file in own:
            files[file.name, file.study] = file
            users[file.name, file.study].add(study.study)
    damaged = damaged_files(snapshot.storage, files.values(), thorough) if files else []
    return {name for file, _ in damaged for name in users[file.name, file.study]}


def _of_study(matrix: str, study: str, cause: str, file: DataFile | None = None) -> Damage:
    name = study if matrix == INGESTED else f"{study} ({matrix})"
    if file and file.spare:
        return Damage("study", name, cause, _REPAIR)
    remedy = "Ingest its source again" if matrix == INGESTED else "Run the job that made the matrix again with --force"
    return Damage("study", name, cause, remedy)


def _whole_history(storage: Storage) -> Snapshot:
    snapshot, log = Snapshot.with_log(storage)
    for path, entry in (delta.listed_files(storage, RUNS.name, log) if log else {}).items():
        read_runs(storage, DataFile(RUNS.name, path, entry.size, 0), with_inputs=True)
    return snapshot


def _parts(snapshot: Snapshot) -> list[DataFile]:
    return [file for slots in snapshot.slots.values() for files in slots.values() for file in files]


def _slots_of_files(snapshot: Snapshot) -> dict[tuple[str, str], str]:
    slots = (item for own in snapshot.slots.values() for item in own.items())
    return {(file.path, file.study): slot for slot, files in slots for file in files}


def _damaged_by_fingerprint(snapshot: Snapshot, named: list[str]) -> list[Damage]:
    """Format 1 has no checksums, but the fingerprint of a study's values shows whether they have changed."""
    inherited = {file.name for run in snapshot.runs if is_inherited(run, snapshot) for file in run.all_files}
    if not inherited:
        return []
    from exprlake.compendium.reader import Reader

    damage = []
    with contextlib.suppress(DamageError):
        for study in all_studies(snapshot):
            files = snapshot.files(EXPRESSION.name, study.slot)
            changed = _of_study(study.matrix, study.study, "its values are not those that were stored")
            if study.is_raw or changed.name in named or not inherited.issuperset(file.name for file in files):
                continue
            reader = Reader.of_files(snapshot.storage, files, study.features)
            digest = values_digest(study)
            for tile in reader.sample_tiles():
                digest.update(reader.read(samples=tile).data)
            if not digest.hexdigest().startswith(study.values_fingerprint):
                damage.append(changed)
    return damage


def _damaged_heads(snapshot: Snapshot) -> dict[str, str]:
    if snapshot.format < delta.FORMAT_VERSION:
        return {}
    tables = [table for table in snapshot.slots if not table.startswith("_")]
    faults = snapshot.storage.map(lambda table: head_fault(snapshot, table), tables)
    if any(faults) and Snapshot.latest(snapshot.storage).number > snapshot.number:
        return {}  # a writer is changing them
    return {table: fault for table, fault in zip(tables, faults, strict=True) if fault}


def _damaged_spares(snapshot: Snapshot) -> list[tuple[DataFile, str]]:
    """The files whose second copies are damaged."""
    originals = {file.spare: file for file in _parts(snapshot) if file.spare}
    return [(originals[spare], cause) for spare, cause in damaged_files(snapshot.storage, originals, thorough=True)]


def _runs_without_copy(snapshot: Snapshot) -> list[Run]:
    storage = snapshot.storage
    if snapshot.format < delta.FORMAT_VERSION:
        return []
    present = storage.files_in([HISTORY_FOLDER])

    def has_copy(run: Run) -> bool:
        info = present.get(history_path(run.run))
        if info is None:
            return False
        try:
            copies = read_runs(storage, DataFile(HISTORY_FOLDER, info.base_name, info.size, 1), with_inputs=True)
            return [copy.finished for copy in copies] == [run.finished]
        except DamageError:
            return False

    runs = snapshot.runs[: marked_run(storage, snapshot.format)]
    return [run for run, is_whole in zip(runs, storage.map(has_copy, runs), strict=True) if not is_whole]


def _notes(snapshot: Snapshot, needed: dict[str, DataFile]) -> list[str]:
    notes = []
    current = {file.path for file in _parts(snapshot)}
    earlier = [file for path, file in needed.items() if path not in current]
    if damaged := damaged_files(snapshot.storage, earlier, thorough=True):
        files = counted(len(damaged), "damaged file belongs", "damaged files belong")
        notes.append(f"{files} only to earlier runs, which cannot all be read.")
    if snapshot.format < delta.FORMAT_VERSION:
        notes.append("Lake format 1 has no checksums, so a changed value shows only in `expression`.")
    return notes


def _repair(snapshot: Snapshot, repairs: list[str]) -> Snapshot:
    storage = snapshot.storage
    unmended = []
    for file, _ in damaged_files(storage, _parts(snapshot), thorough=True):
        if restore(storage, file, file.spare):
            repairs.append(f"Restored {file.path} from its second copy.")
        else:
            unmended.append(file)
    for file, _ in _damaged_spares(snapshot):
        if file.spare and restore(storage, file.spare, file):
            repairs.append(f"Made a new second copy of {file.path}.")
    for run in _runs_without_copy(snapshot):
        write_history(storage, run)
        repairs.append(f"Made a new second copy of run {run.run}.")

    return _replace_lost(snapshot, unmended, repairs) if unmended else snapshot


def _rebuilt_head(snapshot: Snapshot, table: str) -> bool:
    try:
        rebuild_head(snapshot, table)
    except DamageError:  # the table's files come first, and are reported
        return False
    update_heads(snapshot)
    return True


def _replace_lost(snapshot: Snapshot, lost: list[DataFile], repairs: list[str]) -> Snapshot:
    """Empty damaged caches, and take lost values back from the files into which a Delta client regrouped them."""
    from exprlake.compendium.salvage import salvaged

    slots = _slots_of_files(snapshot)
    lost_slots = {(file.table, slots[file.path, file.study]) for file in lost}
    with transaction(snapshot.storage) as opened:
        changes: Changes = defaultdict(dict)
        for table, slot in sorted(lost_slots):
            for cache_table in next((tables for tables in _CACHES if table in tables), ()):
                changes[cache_table][slot] = []
        summary = [f"Emptied the damaged part of the cache {table}." for table in changes]
        with contextlib.suppress(DamageError):
            for table, files_by_slot in salvaged(snapshot, opened.writer, lost_slots).items():
                changes[table] |= files_by_slot
                summary.append(
                    f"Recovered {counted(len(files_by_slot), 'part')} of {table} from another Delta client's files."
                )
        if not changes:
            return snapshot

        def unless_replaced(latest: Snapshot) -> Changes:
            for table, files_by_slot in changes.items():
                if any(latest.files(table, slot) != snapshot.files(table, slot) for slot in files_by_slot):
                    raise InputError(f"{snapshot.storage.uri} changed during the repair. Run it again.")
            return dict(changes)

        repairs += summary
        return opened.publish(Run("repair", summary=summary), unless_replaced)
