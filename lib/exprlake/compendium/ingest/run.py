"""One ingest: plan it, read on executors, and publish the studies that are sound."""

import itertools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from exprlake.cluster.executors import NO_SPARK, Executors
from exprlake.compendium.catalog import catalog_changes, known_lists
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.draft import check_draft, write_draft
from exprlake.compendium.ingest.frames import Frame
from exprlake.compendium.ingest.plan import IngestPlan
from exprlake.compendium.ingest.reading import Reading, SourceReader
from exprlake.compendium.ingest.report import IngestError, IngestReport
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.ingest.tasks import Attempt, Ingester, Task
from exprlake.compendium.ingest.verdicts import Verdicts, has_new_values
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.store import Stored, StudyWriter
from exprlake.compendium.studies import Study, studies_of
from exprlake.compendium.tables import EXPRESSION, FEATURES, GENE_MAPS, GENES, POPULATIONS, STUDIES
from exprlake.errors import InputError, counted, few
from exprlake.formats.detect import name_of
from exprlake.formats.labels import Labels
from exprlake.lake.heads import update_heads
from exprlake.lake.runs import Changes, Run
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import Storage, Writer
from exprlake.lake.transaction import Transaction, transaction

if TYPE_CHECKING:
    from exprlake.compendium.ingest.raw import RawStudy

_STORING_COST = 5
"""Of checking and writing one value, in the units of a stage's size."""


def ingest(
    lake: Handle,
    settings: IngestSettings,
    frames: Sequence[Frame] = (),
    labels: Labels | None = None,
    refreshing: bool = False,
) -> IngestReport:
    """Add the studies, labels and gene names that ``settings`` names, and report what became of each study.

    Parameters
    ----------
    frames, labels
        Studies and a sample sheet that are in memory.
    refreshing
        Leave out the studies that were removed, which a plain ingest brings back.

    Raises
    ------
    IngestError
        If any study is refused, after the others are published.
    """
    if not (frames or labels or settings.names_input):
        raise InputError(
            "Nothing to ingest: give matrix files, accessions, --studies, --samples, --platforms or --genes."
        )
    if frames and settings.split_by:
        raise InputError("split_by goes with a file. Give a frame's studies as a dictionary, by their names.")
    if settings.dry_run and settings.draft:
        check_draft(settings.draft)
    try:
        with transaction(lake.storage) as opened:
            plan = IngestPlan(
                opened.snapshot,
                settings,
                labels,
                has_frames=bool(frames),
                refreshing=refreshing,
                executors=lake.executors,
            )
            report = _Ingest(lake.executors, settings, opened, plan).run(frames)
    except _OvertakenError:
        return ingest(lake, settings, frames, labels, refreshing)
    if report.problems or report.left_out:
        raise IngestError(report)
    return report


class _OvertakenError(Exception):
    """Another command changed the same study of CEL files first. Publishing would lose its arrays."""


class _StoredStudies(Mapping[str, Study]):
    """The lake's studies by name, which a worker reads for itself instead of being sent them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def __reduce__(self) -> tuple[type, tuple[Snapshot]]:
        return _StoredStudies, (self._snapshot,)

    @cached_property
    def _studies(self) -> dict[str, Study]:
        return studies_of(self._snapshot)

    def __getitem__(self, name: str) -> Study:
        return self._studies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._studies)

    def __len__(self) -> int:
        return len(self._studies)


class _Ingest:
    def __init__(self, executors: Executors, settings: IngestSettings, opened: Transaction, plan: IngestPlan) -> None:
        self.executors = executors
        self.settings = settings
        self.opened = opened
        self.plan = plan
        self.snapshot = opened.snapshot
        self.new_genes: Changes = {}
        if plan.new_genes is not None and not settings.dry_run:
            self.new_genes = {GENES.name: {"": [opened.writer.write_groups(GENES.name, [plan.new_genes], {})]}}
            plan.notes.append(f"Stored the names of {counted(len(plan.new_genes), 'gene')}.")

    def run(self, frames: Sequence[Frame]) -> IngestReport:
        plan = self.plan
        attempts = [self._read_frame(frame) for frame in frames]
        if plan.raw:
            attempts.append(self._read_arrays(plan.raw))
        for reading in self._read_sources():
            attempts.append([attempt for attempt in reading.attempts if not plan.stays_out(attempt.name)])
            plan.notes += reading.notes
        for attempt in itertools.chain.from_iterable(attempts):
            if attempt.name in plan.damaged:
                attempt.action = "repaired"

        verdicts = Verdicts(self.snapshot, plan, attempts, self.settings.dry_run)
        report = verdicts.report
        if plan.raw:
            report.left_out += plan.raw.left_out
            if plan.raw.name in verdicts.accepted:
                report.notes += plan.raw.conflicts(plan.sheet)
        if self.settings.dry_run:
            if verdicts.accepted:
                draft = write_draft(list(verdicts.accepted.values()), self.settings.draft)
                report.notes.append(f"Wrote a draft sample sheet: {draft}")
        elif verdicts.accepted or self.new_genes or verdicts.labels is not None:
            report.run = self._publish(verdicts).number
        else:
            update_heads(self.snapshot)
        return report

    @cached_property
    def _ingester(self) -> Ingester:
        """Made only when there is work, since its writer takes a lease on the lake."""
        plan = self.plan
        snapshot = self.snapshot
        writer = None if self.settings.dry_run else StudyWriter(self.opened.writer, known_lists(snapshot))
        gene_files = tuple(self.new_genes[GENES.name][""] if self.new_genes else snapshot.files(GENES.name))
        labelled = plan.sheet.loose_names(plan.unchanged) if plan.sheet else frozenset[str]()
        return Ingester(snapshot, plan.before, writer, gene_files, plan.fingerprints, labelled)

    def _travelling_ingester(self) -> Ingester:
        """The ingester with only what the plan's tasks need of the lake, since it is sent to every worker."""
        tasks = self.plan.tasks
        remapped = [task.study for task in tasks if task.study]
        snapshot = self.snapshot
        if not any(study.scale_origin == "frozen" for study in remapped):  # their vectors are found by the history
            whole = dict.fromkeys(table.name for table in (STUDIES, POPULATIONS, FEATURES, GENE_MAPS))
            snapshot = snapshot.restricted(whole | {EXPRESSION.name: [study.slot for study in remapped]})
        tables = {task.request.platforms for task in tasks}
        fingerprints = {table: self.plan.fingerprints[table] for table in tables if table}
        return replace(self._ingester, snapshot=snapshot, studies=_StoredStudies(snapshot), fingerprints=fingerprints)

    def _read_sources(self) -> list[Reading]:
        """Run the plan's tasks, and give what came of each."""
        if not self.plan.tasks:
            return []
        ingester = self._travelling_ingester()
        if not self.settings.dry_run:
            return self._run_stages(SourceReader(ingester, Scratch(self.opened.writer)), self.executors)
        if not self.settings.split_by:
            return self._run_stages(SourceReader(ingester), self.executors)
        # A dry run may not write to the lake, so its scratch files are local, and then its tasks must be.
        with tempfile.TemporaryDirectory(prefix="exprlake-") as folder:
            scratch = Scratch(Writer(Storage(folder), "dry"))
            return self._run_stages(SourceReader(ingester, scratch), Executors(master=NO_SPARK))

    def _run_stages(self, reader: SourceReader, executors: Executors) -> list[Reading]:
        tasks = self.plan.tasks
        costs = [self.plan.cost(task) for task in tasks]
        if len(tasks) > 1 or self.settings.split_by:
            executors.warm_up(costs)
        readings = executors.map(reader.read, tasks, f"Reading {counted(len(tasks), 'source')}", costs)

        parts = []
        readings_of_parts = []
        for task, reading in zip(tasks, readings, strict=True):
            parts += [(_for_a_part(task), part) for part in reading.parts]
            readings_of_parts += [reading] * len(reading.parts)
        sizes = [_STORING_COST * part.size for _, part in parts]
        stored = executors.map(reader.read_part, parts, "Storing the studies of a compendium", sizes)
        for reading, attempts in zip(readings_of_parts, stored, strict=True):
            reading.attempts += attempts
        for task, reading in zip(tasks, readings, strict=True):
            if reading.parts:
                reading.say_shared_notes_once(name_of(task.request.file))
            if reading.parts and task.request.split:
                reading.notes += self._left_from_another_split(task, reading)

        overlapping = self._overlapping_series(readings)
        costs = [costs[place] for place in overlapping]
        again = executors.map(reader.read, list(overlapping.values()), "Leaving out repeated samples", costs)
        for place, reading in zip(overlapping, again, strict=True):
            readings[place] = reading
        return readings

    def _left_from_another_split(self, task: Task, reading: Reading) -> list[str]:
        """Nothing is removed unasked, so the user must hear of groups that the source no longer has."""
        names = {attempt.name for attempt in reading.attempts}
        earlier = (study for study in self.plan.before.values() if study.source == task.request.file)
        left = [study.study for study in earlier if study.study not in names]
        return [f"The lake also has {few(left)} from the same file; `exprlake remove` takes them out."] if left else []

    def _overlapping_series(self, readings: list[Reading]) -> dict[int, Task]:
        """New tasks for the related GEO series that were read with samples which another study holds.

        A sample stays in the study that already has it. Among those that arrive together, a SubSeries comes
        before its SuperSeries.
        """
        related = [place for place, reading in enumerate(readings) if reading.relation]
        if not related:
            return {}
        related.sort(key=lambda place: readings[place].relation == "SuperSeries")
        unrelated = [place for place, reading in enumerate(readings) if not reading.relation]
        holder_of = {sample: name for name, study in self.plan.before.items() for sample in study.samples}
        tasks = {}
        for place in [*unrelated, *related]:
            repeated = set()
            for study in (attempt.stored.study for attempt in readings[place].attempts if attempt.stored):
                earlier = self.plan.before.get(study.study)
                had = set(earlier.samples) if earlier else set()
                for sample in study.samples:
                    if holder_of.setdefault(sample, study.study) != study.study and sample not in had:
                        repeated.add(sample)
            if repeated and readings[place].relation:
                task = self.plan.tasks[place]
                tasks[place] = replace(task, request=replace(task.request, stored_elsewhere=frozenset(repeated)))
        return tasks

    def _read_frame(self, frame: Frame) -> list[Attempt]:
        """In this process, where the frame is."""
        try:
            matrix, task = frame.task(self.settings)
        except InputError as error:
            return [Attempt(frame.study, problem=str(error))]
        self.plan.find_damage([task.fingerprint])
        if self.plan.needs_reading(task):
            return [self._ingester.store(task, matrix)]
        self.plan.drop_remap(frame.study)
        remaps = self.plan.remaps(frame.study, task.request)
        return [attempt for remap in remaps for attempt in SourceReader(self._ingester).read(remap).attempts]

    def _read_arrays(self, raw: "RawStudy") -> list[Attempt]:
        if raw.earlier and not raw.pending and not self.settings.dry_run:
            self.plan.unchanged[raw.name] = raw.earlier
            self.plan.notes += [f"{raw.name}: {note}" for note in raw.plan.notes]
            return []
        self.plan.drop_remap(raw.name)
        return [raw.attempt(self.executors, self._ingester)]

    def _publish(self, verdicts: Verdicts) -> Snapshot:
        plan = self.plan
        report = verdicts.report
        read = {name for name, stored in verdicts.accepted.items() if has_new_values(stored)}
        raw = plan.raw if plan.raw and plan.raw.name in read else None
        changed = self._stamped(verdicts.accepted)

        def changes(latest: Snapshot) -> Changes:
            if raw and raw.is_overtaken(latest):
                raise _OvertakenError
            # A new map for values that another writer has just replaced would mix the two.
            now = studies_of(latest)
            current = [each for name, each in changed.items() if name in read or now.get(name) == plan.before[name]]
            arrays = {raw.name: raw.records} if raw else None
            writer = self.opened.writer
            catalog = catalog_changes(latest, writer, current, verdicts.labels, arrays=arrays, executors=self.executors)
            return self.new_genes | catalog

        notes = [*report.left_out, *report.notes]
        run = Run("ingest", "", self.settings.model_dump(), plan.fingerprints, report.summary, notes)
        return self.opened.publish(run, changes)

    def _stamped(self, accepted: dict[str, Stored]) -> dict[str, Stored]:
        """The accepted studies with their sources' stamps, and the unchanged ones whose stamps are out of date.

        A stamp alone is not worth a run, so it is renewed only when something else is published.
        """
        plan = self.plan
        changed = dict(accepted)
        for name, study in plan.unchanged.items():
            if plan.stamps.get(name) not in (None, "", study.source_stamp):
                stored = changed.setdefault(name, Stored(study))
                stored.study = replace(stored.study, source_stamp=plan.stamps[name])
        for stored in accepted.values():
            study = stored.study
            if has_new_values(stored) and study.source_fingerprint == plan.fingerprints.get(study.source):
                stored.study = replace(study, source_stamp=plan.stamps.get(study.source, ""))
        return changed


def _for_a_part(task: Task) -> Task:
    """Without what only dividing the source needed, which may list every sample."""
    return replace(task, request=replace(task.request, split=None, members=()))
