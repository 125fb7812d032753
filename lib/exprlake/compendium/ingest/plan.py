"""What an ingest has to do, found by comparing fingerprints, and with nothing written to the lake."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from exprlake.cluster.executors import NO_SPARK, Executors
from exprlake.compendium.catalog import new_labels
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.downloads import Downloads
from exprlake.compendium.ingest.fingerprints import identify
from exprlake.compendium.ingest.requests import Request, requests_of
from exprlake.compendium.ingest.sample_sheet import SampleSheet
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.ingest.splitting import split_of
from exprlake.compendium.ingest.tasks import Task
from exprlake.compendium.removal import tombstones
from exprlake.compendium.studies import Study, studies_of
from exprlake.compendium.tables import GENES
from exprlake.compendium.verification import damaged_studies
from exprlake.errors import InputError
from exprlake.formats.archives import is_archive
from exprlake.formats.detect import is_archs4, name_of
from exprlake.formats.gene_table import read_gene_table
from exprlake.formats.labels import Labels, read_labels
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name, file_fingerprint

if TYPE_CHECKING:
    from exprlake.compendium.ingest.raw import RawStudy

MAX_VALUES_CHECKED = 50_000_000
_REMAPPING_COST = 1_000_000
"""Of a study, besides its values, in the units of a stage's size."""


class IngestPlan:
    """The tasks of one ingest, and the studies that it leaves as they are.

    Parameters
    ----------
    labels
        A sample sheet that is in memory, in place of ``settings.samples``.
    has_frames
        Whether studies in memory come with it.
    offline
        Download nothing, and count what is not in the cache as a problem.
    refreshing
        Leave out the studies that were removed, which a plain ingest brings back.
    executors
        Where new and changed sources are hashed; by default in this process.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        settings: IngestSettings,
        labels: Labels | None = None,
        has_frames: bool = False,
        offline: bool = False,
        refreshing: bool = False,
        executors: Executors | None = None,
    ) -> None:
        self.before = studies_of(snapshot)
        self.tasks: list[Task] = []
        self.unchanged: dict[str, Study] = {}
        self.fingerprints: dict[str, str] = {}
        """Of the sources that are read and the probe tables, by path, and of the gene table."""
        self.stamps: dict[str, str] = {}
        """By study that is unchanged, and by the path of each source that is read."""
        self.damaged: set[str] = set()
        """Stored studies that are read again, though their sources have not changed."""
        self.removed = tombstones(snapshot)
        self._removed_sources = set(self.removed.values())
        self._refreshing = refreshing
        self._has_skipped = False
        self._snapshot = snapshot
        self._dry_run = settings.dry_run
        self._costs: dict[str, int] = {}
        self._asked_by: dict[str, Request] = {}
        self._by_source: dict[str, list[Study]] = {}
        for study in self.before.values():
            self._by_source.setdefault(study.source_fingerprint, []).append(study)

        self.raw = self._raw_study(settings)
        requests = requests_of(settings, downloads=True)
        names_files = any(settings.samples and request.hints.gdc_sheet == settings.samples for request in requests)
        if settings.samples and not labels and not names_files:
            labels = read_labels(settings.samples, settings.encoding, settings.decimal)
        self.sheet = SampleSheet(labels) if labels else None
        if settings.split_by:
            split = split_of(settings.split_by, labels)
            requests = [replace(request, split=split) for request in requests]

        requests = [request for request in requests if not self._skips(request)]

        downloads = Downloads(settings, offline)
        requests = downloads.resolve(requests)
        self.new_genes = self._changed_genes(snapshot, downloads.references() or settings.genes)
        self.problems = dict(downloads.problems)
        self.notes = downloads.notes
        self.endpoints = {request.study: request.endpoint for request in requests if request.study and request.endpoint}

        self._add_reads(requests, executors or Executors(master=NO_SPARK))
        if self.raw:
            self._asked_by[self.raw.name] = self.raw.request
            self._fingerprint_of(self.raw.request.platforms)
        if self._has_skipped and not (self.tasks or self.unchanged or self.raw):
            self.sheet = None  # its rows are for the removed studies
        self._add_remaps(None if has_frames or settings.names_studies else settings.platforms)

    def stays_out(self, name: str) -> bool:
        """Whether a study was removed, and must not come back by itself."""
        return self._refreshing and name in self.removed

    def find_damage(self, fingerprints: Iterable[str]) -> None:
        """Note which of the studies from these sources are damaged.

        Reading every stored byte would make an ingest cost as much as the lake. So where there are many, only
        files that are missing, have the wrong size or have failed a job or ``verify`` are found.
        """
        studies = [study for digest in set(fingerprints) for study in self._by_source.get(digest, [])]
        self._find_damage_in(studies)

    def cost(self, task: Task) -> int:
        """A task's share of the stage's size."""
        if task.study:
            return _REMAPPING_COST + len(task.study.samples) * task.study.features
        return self._costs[task.request.file]

    def needs_reading(self, task: Task, stamp: str = "") -> bool:
        """If it does not, its studies are noted as unchanged."""
        request = task.request
        self._fingerprint_of(request.platforms)
        from_these_bytes = [] if self._dry_run else self._by_source.get(task.fingerprint, [])
        same = [study for study in from_these_bytes if _is_stored_as(request, study, len(from_these_bytes) > 1)]
        # Version 0.2.0 recorded no unit, and misread some.
        is_outdated = any(study.unit is None or study.study in self.damaged for study in same)
        gave_a_removed_study = task.fingerprint in self._removed_sources
        if gave_a_removed_study and self._refreshing and not same and (not request.study or _has_parts(request)):
            self._has_skipped = True
            return False
        brings_one_back = gave_a_removed_study and not self._refreshing and not _is_the_whole_source(request, same)
        if not same or is_outdated or brings_one_back:
            self.fingerprints[request.file] = task.fingerprint
            self.stamps[request.file] = stamp
            return True
        for study in same:
            self.unchanged[study.study] = study
            self.stamps[study.study] = stamp
            self._asked_by[study.study] = request if len(same) == 1 else replace(request, platform=None)
        return False

    def remaps(self, name: str, request: Request) -> list[Task]:
        """The task, if one is needed, that gives a stored study new gene names, or the request's platform and table."""
        study = self.before[name]
        has_new_table = self._fingerprint_of(request.platforms) not in (None, study.mapping_fingerprint)
        has_new_platform = request.platform not in (None, study.platform)
        if (
            self._dry_run
            or name in self.damaged
            or not (has_new_table or has_new_platform or self.new_genes is not None)
        ):
            return []
        return [Task(replace(request, study=name, members=(), split=None), study=study)]

    def drop_remap(self, name: str) -> None:
        """For a study whose genes the driver attends to itself."""
        self.tasks = [task for task in self.tasks if not (task.study and task.study.study == name)]

    def _skips(self, request: Request) -> bool:
        stays_out = self.stays_out(request.study or name_of(request.file)) and not request.split
        self._has_skipped |= stays_out
        return stays_out

    def _find_damage_in(self, studies: list[Study]) -> None:
        values = sum(len(study.samples) * study.features for study in studies)
        is_thorough = not self._refreshing and values <= MAX_VALUES_CHECKED
        self.damaged |= damaged_studies(self._snapshot, studies, is_thorough)

    def _raw_study(self, settings: IngestSettings) -> "RawStudy | None":
        if not settings.cdf or self._skips(Request(settings.cdf, settings.study)):
            return None
        from exprlake.compendium.ingest.raw import RawStudy  # slow to import, and matrices have no need of it

        if settings.study in self.before:
            self._find_damage_in([self.before[settings.study]])
        return RawStudy(self._snapshot, settings, is_damaged=settings.study in self.damaged)

    def _add_reads(self, requests: list[Request], executors: Executors) -> None:
        known = {study.source_stamp: study.source_fingerprint for study in self.before.values() if study.source_stamp}
        sources = identify(requests, known, executors)
        self.find_damage(source.fingerprint for source in sources)
        for request, source in zip(requests, sources, strict=True):
            task = Task(request, source.fingerprint)
            try:
                if source.problem:
                    raise InputError(source.problem)
                if self.needs_reading(task, source.stamp):
                    self.tasks.append(task)
                    self._costs[request.file] = source.cost
            except InputError as error:
                self.problems[request.study or name_of(request.file)] = str(error)

    def _add_remaps(self, platforms: str | None) -> None:
        """``platforms`` are probe tables that were given with no matrix, and so are for all stored studies."""
        concerns_all = platforms or self.new_genes is not None
        for name, study in self.before.items():
            if concerns_all or name in self._asked_by:
                self.tasks += self.remaps(name, self._asked_by.get(name) or Request(study.source, platforms=platforms))

    def _changed_genes(self, snapshot: Snapshot, path: str | None) -> pa.Table | None:
        """The gene table at ``path``, unless it is the one that the lake has."""
        if not path:
            return None
        stored_by = next((run for run in reversed(snapshot.runs) if GENES.name in run.files), None)
        self.fingerprints[GENES.name] = file_fingerprint(path)
        if stored_by and stored_by.inputs.get(GENES.name) == self.fingerprints[GENES.name]:
            return None
        genes = GENES.to_arrow(read_gene_table(path))
        return None if genes.equals(snapshot.read(GENES)) else genes

    def _fingerprint_of(self, table: str | None) -> str | None:
        if table and table not in self.fingerprints:
            self.fingerprints[table] = file_fingerprint(table)
        return self.fingerprints.get(table or "")


def pending(lake: Handle, settings: IngestSettings) -> list[str]:
    """What the ingest of a refresh would do, in words, found with no JVM and no download."""
    snapshot = Snapshot.latest(lake.storage)
    plan = IngestPlan(snapshot, settings, offline=True, refreshing=True)
    work = [*(plan.raw.pending if plan.raw else ()), *plan.problems]
    if plan.new_genes is not None:
        work.append("gene names")
    for task in plan.tasks:
        name = task.request.study or base_name(task.request.file)
        work.append(f"the genes of {name}" if task.study else name)
    if plan.sheet and plan.before:
        named = [plan.raw.name] if plan.raw else list(plan.unchanged)
        try:
            matched = plan.sheet.match({name: study.samples for name, study in plan.before.items()}, named)
        except InputError:
            if not work:  # otherwise its rows may be for the studies that are still to come
                raise
        else:
            work += [f"labels of {name}" for name in new_labels(snapshot, matched.labels)["study"].unique()]
    return work


def _has_parts(request: Request) -> bool:
    return bool(request.split) or is_archive(request.file) or is_archs4(request.file)


def _is_the_whole_source(request: Request, studies: list[Study]) -> bool:
    """A source that gives several studies names none of them just as it is named itself."""
    return [study.study for study in studies] == [request.study or name_of(request.file)]


def _is_stored_as(request: Request, study: Study, has_siblings: bool) -> bool:
    """Whether a study that came from these very bytes is what the request asks for."""
    if request.study:
        is_a_part = (has_siblings or _has_parts(request)) and study.study.startswith(f"{request.study}-")
        is_named = is_a_part or study.study in (request.study, f"{request.study}-{study.platform}")
    else:
        is_named = base_name(study.source) == base_name(request.file)
    return bool(is_named) and request.scale in (None, study.scale) and request.organism in (None, study.organism)
