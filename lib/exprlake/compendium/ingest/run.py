"""One ingest: plan it, read on executors, and publish the studies that are sound."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from exprlake.compendium.catalog import catalog_changes, known_lists
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.draft import write_draft
from exprlake.compendium.ingest.frames import Frame
from exprlake.compendium.ingest.plan import Plan
from exprlake.compendium.ingest.report import IngestError, IngestReport
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.ingest.tasks import Attempt, Ingester
from exprlake.compendium.ingest.verdicts import Verdicts, has_new_values
from exprlake.compendium.store import StudyWriter
from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import GENES
from exprlake.errors import InputError, counted
from exprlake.formats.labels import Labels
from exprlake.lake.heads import update_heads
from exprlake.lake.runs import Changes, Run
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.transaction import Transaction, transaction

if TYPE_CHECKING:
    from exprlake.compendium.ingest.raw import RawStudy


def ingest(
    lake: Handle, settings: IngestSettings, frames: Sequence[Frame] = (), labels: Labels | None = None
) -> IngestReport:
    """Raises ``IngestError`` if any study is refused, after publishing the others.

    ``frames`` and ``labels`` are studies and a sample sheet that are in memory.
    """
    if not (frames or labels or settings.names_input):
        raise InputError(
            "Nothing to ingest: give matrix files, accessions, --studies, --samples, --platforms or --genes."
        )
    try:
        with transaction(lake.storage) as opened:
            plan = Plan(opened.snapshot, settings, labels, has_frames=bool(frames))
            report = _Ingest(lake, settings, opened, plan).run(frames)
    except _OvertakenError:
        return ingest(lake, settings, frames, labels)
    if report.problems or report.left_out:
        raise IngestError(report)
    return report


class _OvertakenError(Exception):
    """Another command changed the same study of CEL files first. Publishing would lose its arrays."""


class _Ingest:
    def __init__(self, lake: Handle, settings: IngestSettings, opened: Transaction, plan: Plan) -> None:
        self.executors, self.settings, self.opened, self.plan = lake.executors, settings, opened, plan
        self.snapshot = opened.snapshot
        self.new_genes: Changes = {}
        if plan.new_genes is not None and not settings.dry_run:
            self.new_genes = {GENES.name: {"": [opened.writer.write_groups(GENES.name, [plan.new_genes], {})]}}
            plan.notes.append(f"Stored the names of {counted(len(plan.new_genes), 'gene')}.")

    def run(self, frames: Sequence[Frame]) -> IngestReport:
        plan, raw = self.plan, self.plan.raw
        attempts = [self._read_frame(frame) for frame in frames]
        attempts += [self._read_arrays(raw)] if raw else []
        if plan.tasks:
            self.executors.warm_up()
            label = f"Reading {counted(len(plan.tasks), 'study', 'studies')}"
            attempts += self.executors.map(self._ingester, plan.tasks, label)

        verdicts = Verdicts(self.snapshot, plan, attempts, self.settings.dry_run)
        report, accepted = verdicts.report, verdicts.accepted
        if raw:
            report.left_out += raw.left_out
            report.notes += raw.conflicts(plan.sheet) if raw.name in accepted else []
        if self.settings.dry_run:
            if accepted:
                draft = write_draft(list(accepted.values()), self.settings.draft)
                report.notes.append(f"Wrote a draft sample sheet: {draft}")
        elif accepted or self.new_genes or verdicts.labels is not None:
            report.run = self._publish(verdicts).number
        else:
            update_heads(self.snapshot)
        return report

    @cached_property
    def _ingester(self) -> Ingester:
        """Made only when there is work, since its writer takes a lease on the lake."""
        plan, snapshot = self.plan, self.snapshot
        writer = None if self.settings.dry_run else StudyWriter(self.opened.writer, known_lists(snapshot))
        gene_files = tuple(self.new_genes[GENES.name][""] if self.new_genes else snapshot.files(GENES.name))
        labelled = plan.sheet.loose_names() if plan.sheet else frozenset[str]()
        return Ingester(snapshot, plan.before, writer, gene_files, plan.fingerprints, labelled)

    def _read_frame(self, frame: Frame) -> list[Attempt]:
        """In this process, where the frame is."""
        try:
            matrix, task = frame.task(self.settings)
        except InputError as error:
            return [Attempt(frame.study, problem=str(error))]
        if self.plan.needs_reading(task):
            return [self._ingester.store(task, matrix)]
        self.plan.drop_remap(frame.study)
        remaps = self.plan.remaps(frame.study, task.request)
        return [attempt for remap in remaps for attempt in self._ingester(remap)]

    def _read_arrays(self, raw: "RawStudy") -> list[Attempt]:
        if raw.earlier and not raw.pending and not self.settings.dry_run:
            self.plan.unchanged[raw.name] = raw.earlier
            self.plan.notes += [f"{raw.name}: {note}" for note in raw.plan.notes]
            return []
        self.plan.drop_remap(raw.name)
        return [raw.attempt(self.executors, self._ingester)]

    def _publish(self, verdicts: Verdicts) -> Snapshot:
        plan, report, accepted = self.plan, verdicts.report, verdicts.accepted
        read = {name for name, stored in accepted.items() if has_new_values(stored)}
        raw = plan.raw if plan.raw and plan.raw.name in read else None

        def changes(latest: Snapshot) -> Changes:
            if raw and raw.is_overtaken(latest):
                raise _OvertakenError
            # A new map for values that another writer has just replaced would mix the two.
            now = studies_of(latest)
            current = [each for name, each in accepted.items() if name in read or now.get(name) == plan.before[name]]
            arrays = {raw.name: raw.records} if raw else None
            return self.new_genes | catalog_changes(latest, self.opened.writer, current, verdicts.labels, arrays=arrays)

        notes = [*report.left_out, *report.notes]
        run = Run("ingest", "", self.settings.model_dump(), plan.fingerprints, report.summary, notes)
        return self.opened.publish(run, changes)
