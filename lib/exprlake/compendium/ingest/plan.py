"""What an ingest has to do, found by comparing fingerprints, and with nothing written to the lake."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from exprlake.compendium.catalog import new_labels
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.downloads import Downloads
from exprlake.compendium.ingest.requests import Request, requests_of, source_fingerprint
from exprlake.compendium.ingest.sample_sheet import SampleSheet
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.ingest.tasks import Task
from exprlake.compendium.studies import Study, studies_of
from exprlake.compendium.tables import GENES
from exprlake.errors import InputError
from exprlake.formats.archives import is_archive
from exprlake.formats.detect import name_of
from exprlake.formats.gene_table import read_gene_table
from exprlake.formats.labels import Labels, read_labels
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name, file_fingerprint

if TYPE_CHECKING:
    from exprlake.compendium.ingest.raw import RawStudy

_FILES_AT_ONCE = 8


class Plan:
    def __init__(
        self,
        snapshot: Snapshot,
        settings: IngestSettings,
        labels: Labels | None = None,
        has_frames: bool = False,
        offline: bool = False,
    ) -> None:
        self.before, self._dry_run = studies_of(snapshot), settings.dry_run
        self.tasks: list[Task] = []
        self.unchanged: dict[str, Study] = {}
        self.fingerprints: dict[str, str] = {}
        """Of the sources and the probe tables, by path, and of the gene table."""
        self._asked_by: dict[str, Request] = {}
        self._by_source: dict[str, list[Study]] = {}
        for study in self.before.values():
            self._by_source.setdefault(study.source_fingerprint, []).append(study)

        self.raw = _raw_study(snapshot, settings)
        if settings.samples and not labels:
            labels = read_labels(settings.samples, settings.encoding, settings.decimal)
        self.sheet = SampleSheet(labels) if labels else None
        downloads = Downloads(settings, offline)
        requests = downloads.resolve(requests_of(settings, downloads=True))
        self.new_genes = self._changed_genes(snapshot, downloads.references() or settings.genes)
        self.problems, self.notes = dict(downloads.problems), downloads.notes

        self.endpoints = {request.study: request.endpoint for request in requests if request.study and request.endpoint}
        self._add_reads(requests)
        if self.raw:
            self._asked_by[self.raw.name] = self.raw.request
            self._fingerprint_of(self.raw.request.platforms)
        # Probe tables given with no matrix are for the studies that are stored.
        for_all = None if requests or has_frames or self.raw or downloads.problems else settings.platforms
        for name, study in self.before.items():
            self.tasks += self.remaps(name, self._asked_by.get(name) or Request(study.source, platforms=for_all))

    def needs_reading(self, task: Task) -> bool:
        """If it does not, its studies are noted as unchanged."""
        request = task.request
        self.fingerprints[request.file] = task.fingerprint
        self._fingerprint_of(request.platforms)
        if self._dry_run:
            return True
        same = [study for study in self._by_source.get(task.fingerprint, []) if _is_stored_as(request, study)]
        for study in same:
            self.unchanged[study.study] = study
            self._asked_by[study.study] = request if len(same) == 1 else replace(request, platform=None)
        return not same

    def remaps(self, name: str, request: Request) -> list[Task]:
        """The task, if one is needed, that gives a stored study new gene names, or the request's platform and table."""
        study = self.before[name]
        new_table = self._fingerprint_of(request.platforms) not in (None, study.mapping_fingerprint)
        needed = self.new_genes is not None or new_table or request.platform not in (None, study.platform)
        return [Task(replace(request, study=name), study=study)] if needed and not self._dry_run else []

    def drop_remap(self, name: str) -> None:
        """For a study whose genes the driver attends to itself."""
        self.tasks = [task for task in self.tasks if not (task.study and task.study.study == name)]

    def _add_reads(self, requests: list[Request]) -> None:
        with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
            hashes = [threads.submit(source_fingerprint, request) for request in requests]
        for request, hashed in zip(requests, hashes, strict=True):
            try:
                if self.needs_reading(task := Task(request, hashed.result())):
                    self.tasks.append(task)
            except InputError as error:
                self.problems[request.study or name_of(request.file)] = str(error)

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
    """What ``ingest`` would do, in words, found with no JVM and no download."""
    snapshot = Snapshot.latest(lake.storage)
    plan = Plan(snapshot, settings, offline=True)
    work = [*(plan.raw.pending if plan.raw else ()), *plan.problems]
    work += [] if plan.new_genes is None else ["gene names"]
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


def _raw_study(snapshot: Snapshot, settings: IngestSettings) -> "RawStudy | None":
    if not settings.cdf:
        return None
    from exprlake.compendium.ingest.raw import RawStudy  # slow to import, and matrices have no need of it

    return RawStudy(snapshot, settings)


def _is_stored_as(request: Request, study: Study) -> bool:
    """Whether a study that came from these very bytes is what the request asks for."""
    if request.study:
        member = is_archive(request.file) and study.study.startswith(f"{request.study}-")
        named = member or study.study in (request.study, f"{request.study}-{study.platform}")
    else:
        named = base_name(study.source) == base_name(request.file)
    is_current = study.unit is not None  # version 0.2.0 recorded none, and misread some
    return named and is_current and request.scale in (None, study.scale) and request.organism in (None, study.organism)
