"""A study of CEL files as one part of an ingest, with the genes and labels that any study has."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays import study as arrays
from exprlake.compendium.arrays.intake import Intake
from exprlake.compendium.arrays.plan import ArrayPlan
from exprlake.compendium.arrays.remarks import conflicts, new_verdicts, unreadable
from exprlake.compendium.arrays.tables import ARRAY_FILES
from exprlake.compendium.ingest.requests import Request
from exprlake.compendium.ingest.sample_sheet import SampleSheet
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.ingest.tasks import Attempt, Ingester
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.studies import Study, slot_of, studies_of
from exprlake.compendium.tables import ANNOTATIONS, GENE_EXPRESSION
from exprlake.errors import InputError
from exprlake.formats.matrix import Matrix
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile


class RawStudy:
    """The one study of CEL files in an ingest: what is pending for it, and the records of its arrays."""

    def __init__(self, snapshot: Snapshot, settings: IngestSettings, is_damaged: bool = False) -> None:
        self.name = str(settings.study)
        self.snapshot = snapshot
        self.earlier = studies_of(snapshot).get(self.name)
        self.plan = ArrayPlan(snapshot, self.name, settings.files, settings)
        self.request = Request(str(settings.cdf), self.name, platforms=settings.platforms)
        self.pending = self.plan.pending
        if is_damaged:
            self.plan.recipe_before = None  # so that all of its arrays are read and normalised again
            self.pending = [f"all arrays of {self.name}"]
        self.records = self.plan.before
        self.left_out = unreadable(
            [replace(self.plan.known[place], file=file) for file, place in self.plan.named.items()]
        )
        """A sentence for each named file that cannot be used."""

    def attempt(self, executors: Executors, ingester: Ingester) -> Attempt:
        """Read the new arrays, normalise the study and write it."""
        plan = self.plan
        attempt = Attempt(self.name, notes=plan.notes)
        scratch = Scratch(ingester.writer.writer) if ingester.writer else None
        intake = Intake(plan, executors, scratch, notes=attempt.notes)
        try:
            intake.read()
            unread = set(plan.unread)
            self.left_out += unreadable([array for array in intake.left_out if array.file in unread])
            if not intake.stored:
                raise InputError("None of its files can be used.")
            self._store(intake, ingester, attempt)
        except InputError as error:
            return Attempt(self.name, problem=str(error))
        self.records = [*plan.judged(intake.stored), *intake.left_out]
        attempt.notes += new_verdicts(plan.before, self.records)
        if intake.kept:
            attempt.action = "extended" if intake.fresh else "updated"
        return attempt

    def _store(self, intake: Intake, ingester: Ingester, attempt: Attempt) -> None:
        earlier = self.earlier
        request = self.request
        features = self.plan.source.layout.names_g
        tables = ingester.fingerprints.get(request.platforms or "")
        if earlier and intake.kept and tables == earlier.mapping_fingerprint:
            request = replace(request, platforms=None)
        mapping = tables or (earlier.mapping_fingerprint if earlier else "")
        platform = earlier.platform if earlier else None
        described = arrays.describe(intake, Study(self.name, "log2", platform=platform, mapping_fingerprint=mapping))
        if earlier and intake.kept:
            known = dict(zip(*ingester.map_again(request, earlier, attempt), strict=True))
            stated = [known[feature] for feature in features]
        else:
            matrix = Matrix(features, [], np.empty((0, len(features))), notes=attempt.notes)
            stated = ingester.genes_of(request, described.study, matrix, attempt)

        described.study, names = ingester.with_organism(described.study, features, stated, attempt)

        def kept_genes(study: Study) -> list[DataFile]:
            assert earlier is not None
            if study.gene_map == earlier.gene_map:
                return self.snapshot.files(GENE_EXPRESSION.name, study.slot)
            size = len(earlier.samples) * earlier.features
            [remapped] = intake.executors.map(partial(ingester.remap, request), [earlier], "Mapping genes", size)
            assert remapped.stored and remapped.stored.study.gene_map == study.gene_map
            return remapped.stored.files[GENE_EXPRESSION.name][study.slot]

        if ingester.writer:
            attempt.stored = arrays.store(intake, described, ingester.writer, stated, names, kept_genes)
        else:
            attempt.stored = ingester.unwritten(described.study, stated, described.descriptions)

    def conflicts(self, sheet: SampleSheet | None) -> list[str]:
        """The sheet is matched again, as it may label copies that were not stored."""
        if not any(array.original for array in self.records):
            return []
        labels = [self.snapshot.frame(ANNOTATIONS)]
        if sheet:
            labels.append(sheet.match({self.name: list(dict.fromkeys(a.sample for a in self.records))}, []).labels)
        return [f"{self.name}: {note}" for note in conflicts(self.records, pd.concat(labels))]

    def is_overtaken(self, latest: Snapshot) -> bool:
        """Whether another command has changed the study since this one looked at it."""
        slot = slot_of(self.name)
        tables = (ARRAY_FILES.name, GENE_EXPRESSION.name)
        return any(latest.files(table, slot) != self.snapshot.files(table, slot) for table in tables)
