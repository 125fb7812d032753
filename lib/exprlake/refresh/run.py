"""One refresh. A step that fails is reported, and the rest goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from exprlake.analyses.inputs import why_stale
from exprlake.analyses.job import Job
from exprlake.analyses.settings import AnalysisSettings
from exprlake.api import Lake
from exprlake.compendium.annotation.settings import AnnotateSettings
from exprlake.compendium.ingest.report import IngestError
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, few
from exprlake.lake.checks import damaged_files
from exprlake.lake.heads import update_heads
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name
from exprlake.progress import log
from exprlake.refresh.pipeline import Pipeline
from exprlake.refresh.settling import settled
from exprlake.report.stamp import is_current


@dataclass
class Refresh:
    """One pass through a pipeline. ``run`` fills ``lines`` and ``problems``."""

    pipeline: Pipeline
    lake: Lake
    dry_run: bool = False
    lines: list[str] = field(default_factory=list)
    """What was done or, on a dry run, what would be."""
    problems: list[str] = field(default_factory=list)
    crashed: bool = False
    """Whether some problem is not the user's to fix."""
    _unsettled: list[tuple[Job, AnalysisSettings]] = field(default_factory=list)
    """Analyses that failed or, on a dry run, would run: what reads them cannot count on them."""
    _would_ingest: bool = False
    """On a dry run, whether the compendium would change."""

    def run(self) -> None:
        """Ingest each source, annotate, run the stale analyses, and rebuild the report."""
        for number, source in enumerate(self.pipeline.sources, start=1):
            with self._step(f"Source {number}"):
                self._ingest(source)
        if self.pipeline.annotate:
            with self._step("Annotation"):
                self._annotate(self.pipeline.annotate)
        for job, settings in self.pipeline.analyses:
            with self._step(f"{job.name} '{settings.name}'"):
                self._analyse(job, settings)
        with self._step("The report"):
            self._report()

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.problems.append(f"{name}: {error}")
        except Exception as error:
            log.exception("%s failed", name)
            first_line = str(error).strip().partition("\n")[0]
            self.problems.append(f"{name} failed: {first_line}")
            self.crashed = True

    def _ingest(self, source: IngestSettings) -> None:
        from exprlake.compendium.ingest.plan import pending
        from exprlake.compendium.ingest.run import ingest

        ready, arriving = settled(source, self.pipeline.settle_seconds)
        if arriving:
            self.lines.append(f"Still being copied, so left for next time: {few(map(base_name, arriving), 10)}.")
        if ready is None:
            return
        if self.dry_run:
            if work := pending(self.lake, ready):
                self.lines.append(f"Would ingest {few(work, 10)}.")
                self._would_ingest = True
            return
        try:
            report = ingest(self.lake, ready, refreshing=True)
        except IngestError as error:
            report = error.report
            self.problems.append(str(error))
        if report.run:
            changed = [f"{name} ({action})" for name, action in report.actions.items() if action != "unchanged"]
            self.lines += [f"Ingested {few(changed, 10) or 'gene names'}.", *(f"  {note}" for note in report.notes)]

    def _annotate(self, settings: AnnotateSettings) -> None:
        from exprlake.compendium.annotation.run import annotate, is_due

        if not self._would_ingest and not is_due(Snapshot.latest(self.lake.storage), settings):
            return
        if self.dry_run:
            self.lines.append("Would annotate the samples.")
            self._would_ingest = True
        else:
            self.lines += annotate(self.lake, settings)

    def _analyse(self, job: Job, settings: AnalysisSettings) -> None:
        title = f"{job.name} '{settings.name}'"
        snapshot = Snapshot.latest(self.lake.storage)
        waiting = [
            f"{other_job.name} '{other_settings.name}'"
            for other_job, other_settings in self._unsettled
            if _reads(settings, other_job, other_settings)
        ]
        reasons = why_stale(job, snapshot, settings)
        is_damaged = _has_damaged_results(snapshot, job, settings.name)
        if is_damaged:
            reasons.append("its stored results are damaged")
        if self._would_ingest:
            reasons.append("it may select the new data")
        if self.dry_run:
            reasons += [f"it reads {name}" for name in waiting]
        if not reasons and not waiting:
            self.lines.append(f"{title} is up to date.")
            return
        self._unsettled.append((job, settings))  # until it has run without error
        if self.dry_run:
            self.lines.append(f"{title} would run: {'; '.join(reasons)}.")
            return
        if waiting:
            raise InputError(f"did not run, as it reads {few(waiting)}, which failed.")
        from exprlake.analyses.runner import run_job

        result = run_job(job, self.lake, settings, force=is_damaged)
        self._unsettled.pop()
        seconds = (result.run.finished - result.run.started).total_seconds()
        self.lines.append(f"{title} ran in {seconds:.1f} s: {'; '.join(reasons)}.")
        self.lines += [f"  {line}" for line in result.facts["changes"] or result.summary]

    def _report(self) -> None:
        snapshot = Snapshot.latest(self.lake.storage)
        output = self.pipeline.report
        if not self.dry_run:
            update_heads(snapshot)
        if self.dry_run and output and (self._unsettled or self._would_ingest or not is_current(output, snapshot)):
            self.lines.append("The report would be rebuilt.")
        elif output and snapshot.runs and not is_current(output, snapshot):
            self.lines.append(f"Rebuilt {self.lake.report(output)}")


def _has_damaged_results(snapshot: Snapshot, job: Job, name: str) -> bool:
    files = [file for table in job.all_tables for file in snapshot.files(table.name, name)]
    return bool(files and damaged_files(snapshot.storage, files, thorough=False))


def _reads(settings: AnalysisSettings, job: Job, other: AnalysisSettings) -> bool:
    """Whether the analysis with ``settings`` reads the matrix or the results of ``job`` run with ``other``."""
    from_its_matrix = settings.matrix != INGESTED and settings.matrix == other.derived_matrix()
    return from_its_matrix or (job.name, other.name) in settings.upstream()
