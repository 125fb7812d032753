"""The work of ingest that runs on executors: reading a file, or mapping a stored study's genes again."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from exprlake.compendium.align import stored_union
from exprlake.compendium.counts.tables import LIBRARIES
from exprlake.compendium.genes import GeneNames, gene_names
from exprlake.compendium.ingest.conversion import convert
from exprlake.compendium.ingest.identifiers import coverage, gene_ids, own_genes, tidy_features, without_dates
from exprlake.compendium.ingest.orientation import oriented
from exprlake.compendium.ingest.probes import match_probes
from exprlake.compendium.ingest.requests import Request
from exprlake.compendium.ingest.sample_checks import exclude
from exprlake.compendium.species import HUMAN, latin_name, organism_of
from exprlake.compendium.store import Stored, StudyWriter
from exprlake.compendium.studies import Study
from exprlake.compendium.tables import FEATURES, GENE_MAPS
from exprlake.errors import InputError, few
from exprlake.formats.clinical import add_clinical_labels
from exprlake.formats.detect import name_of
from exprlake.formats.headings import column_name
from exprlake.formats.matrix import Matrix
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile
from exprlake.paths import base_name


@dataclass(frozen=True)
class Task:
    """One source to read, or one stored study to map again."""

    request: Request
    fingerprint: str = ""
    """Of the request's source."""
    study: Study | None = None
    """What the source is already stored as, so that only this record needs renewing."""


@dataclass
class Attempt:
    """What came of one study: a ``problem``, or its files."""

    name: str
    stored: Stored | None = None
    problem: str | None = None
    notes: list[str] = field(default_factory=list)
    action: str | None = None
    """What to report, where that is neither "added" nor "replaced"."""


@dataclass(frozen=True)
class Ingester:
    """What every task of one ingest shares."""

    snapshot: Snapshot
    studies: Mapping[str, Study]
    writer: StudyWriter | None
    """None on a dry run."""
    gene_files: tuple[DataFile, ...]
    fingerprints: dict[str, str]
    """Of the probe tables."""
    labelled: frozenset[str] = frozenset()
    """The samples that the sample sheet names, in their loosest spelling."""

    @property
    def names(self) -> GeneNames:
        """The lake's gene table, with any that this ingest brings."""
        return gene_names(self.snapshot.storage, self.gene_files)

    def store(self, task: Task, matrix: Matrix, several: bool = False) -> Attempt:
        """Check, convert and write one matrix. ``several`` says that its file holds other studies too."""
        request = task.request
        name = task.request.study or matrix.accession or name_of(task.request.file)
        if several and matrix.platform:  # a study sheet's one platform cannot be that of each part
            task = replace(task, request=replace(request, platform=matrix.platform))
        needs_part = several and (request.study or not matrix.accession)
        attempt = Attempt(f"{name}-{matrix.part}" if needs_part else name, notes=matrix.notes)
        try:
            matrix = oriented(matrix, request.hints.samples_in, self.labelled, self.names)
            tidy_features(matrix)
            matrix.check(request.file)
            attempt.stored = self._store(task, matrix, attempt)
        except InputError as error:
            attempt.problem = str(error) if request.file in str(error) else f"{request.file}: {error}."
        return attempt

    def _store(self, task: Task, matrix: Matrix, attempt: Attempt) -> Stored:
        request = task.request
        earlier = self.studies.get(attempt.name)
        scale = request.scale
        # The same bytes keep the scale that the user once gave for them.
        if earlier and earlier.scale_origin == "given" and earlier.source_fingerprint == task.fingerprint:
            scale = scale or earlier.scale
        if request.unit:
            matrix.wording.append(request.unit)
        conversion = convert(matrix, scale, base_name(request.file))
        add_clinical_labels(matrix)
        earlier_mapping = earlier.mapping_fingerprint if earlier else ""
        study = Study(
            attempt.name,
            conversion.scale,
            platform=request.platform or matrix.platform or (earlier.platform if earlier else None),
            scale_origin=conversion.origin,
            unit=conversion.unit,
            organism=_stated_organism(request, matrix),
            samples=matrix.samples,
            features=len(matrix.features),
            source=request.file,
            source_fingerprint=task.fingerprint,
            mapping_fingerprint=self.fingerprints.get(request.platforms or "", earlier_mapping),
        )
        stated = self.genes_of(request, study, matrix, attempt)
        study, names = self.with_organism(study, matrix.features, stated, attempt)
        if self.writer is None:
            return self.unwritten(study, stated, matrix.descriptions)
        stored = self.writer.store(study, matrix.features, matrix.values_sg, stated, names)
        if conversion.libraries is not None:
            libraries = conversion.libraries.assign(study=study.study, sample=study.samples)
            stored.files[LIBRARIES.name] = {study.slot: [self.writer.writer.write(LIBRARIES, libraries)]}
        elif earlier and earlier.scale == "counts":
            stored.files[LIBRARIES.name] = {study.slot: []}
        return replace(stored, descriptions=matrix.descriptions)

    def with_organism(
        self, study: Study, features: list[str], stated: list[str], attempt: Attempt
    ) -> tuple[Study, GeneNames]:
        """The study with its organism, which its genes show if nothing states it, and the gene names that suit it."""
        organism = study.organism or organism_of(features, stated)
        if organism not in (study.organism, HUMAN):
            attempt.notes.append(f"By its genes it is taken to be of {organism}. If it is not, give --organism.")
        names = self.names.for_study(organism, stated)
        if self.names.symbols and not names.symbols:
            attempt.notes.append("The gene table is of another species, and is not used for it.")
        return replace(study, organism=organism), names

    @staticmethod
    def unwritten(study: Study, stated: list[str], descriptions: dict[str, dict[str, str]] | None) -> Stored:
        """What a dry run shows."""
        genes = len({gene for gene in stated if gene and "///" not in gene})
        return Stored(replace(study, genes=genes), descriptions=descriptions)

    def remap(self, request: Request, study: Study) -> Attempt:
        """Give a stored study the genes that the request's probe tables and the gene table now imply."""
        assert self.writer is not None
        mapping = self.fingerprints.get(request.platforms or "", study.mapping_fingerprint)
        stored = Stored(replace(study, platform=request.platform or study.platform, mapping_fingerprint=mapping))
        attempt = Attempt(study.study, stored)
        features, stated = self.map_again(request, stored.study, attempt)
        stored.study = replace(stored.study, organism=request.organism or study.organism)
        stored.study, names = self.with_organism(stored.study, features, stated, attempt)
        typical_sg = None
        if study.scale_origin == "frozen":
            from exprlake.compendium.arrays.vectors import vectors_of

            typical_sg = vectors_of(self.snapshot, study.study).typical(features)

        def load() -> np.ndarray:
            samples = pd.DataFrame({"study": study.study, "sample": study.samples})
            return stored_union(self.snapshot, samples, study.matrix).reader.read()

        self.writer.map_genes(stored, features, stated, names, load, typical_sg)
        return attempt

    def genes_of(self, request: Request, study: Study, matrix: Matrix, attempt: Attempt) -> list[str]:
        """Each feature's gene, as stated, for a study that has just been read."""
        return self._from_tables(request, study, matrix.features, attempt) or self._fallback(matrix, study)

    def map_again(self, request: Request, study: Study, attempt: Attempt) -> tuple[list[str], list[str]]:
        """A stored study's features, and their genes by the request's tables or else as they are."""
        features, stated = self._stored_map(study)
        plain = [re.sub(r"#\d+$", "", feature) for feature in features]
        return features, self._from_tables(request, study, plain, attempt) or stated

    def _from_tables(self, request: Request, study: Study, features: list[str], attempt: Attempt) -> list[str] | None:
        if not request.platforms:
            return None
        try:
            tables = request.platforms, self.fingerprints[request.platforms], study.platform
            ids = gene_ids(features) if study.is_raw else None
            match = (ids and match_probes(tuple(ids), *tables)) or match_probes(tuple(features), *tables)
        except InputError as error:
            if not request.offered_table:
                raise
            attempt.notes.append(str(error))
            return None
        if not match:
            if request.must_match:
                raise InputError(f"{request.file}: its rows ({few(features, 3)}) are not in {request.platforms}.")
            return None
        stated = without_dates(match[0], attempt.notes)
        attempt.notes.append(f"Genes are from {match[1]}: {coverage(stated, self.names)}.")
        return stated

    def _fallback(self, matrix: Matrix, study: Study) -> list[str]:
        """With no probe table: the map that the study had, the file's own genes, or else the row names."""
        earlier = self.studies.get(study.study)
        if earlier and earlier.has_probes and earlier.mapping_fingerprint:
            known = dict(zip(*self._stored_map(earlier), strict=True))
            if 2 * len(known.keys() & set(matrix.features)) > len(matrix.features):
                return [known.get(feature, "") for feature in matrix.features]
        ids = gene_ids(matrix.features) if study.is_raw else None
        names = self.names.for_study(study.organism or organism_of(matrix.features), matrix.features)
        return own_genes(replace(matrix, features=ids or matrix.features), names)

    def _stored_map(self, study: Study) -> tuple[list[str], list[str]]:
        features = self.snapshot.read(FEATURES, study.feature_list)["feature"].to_pylist()
        return features, self.snapshot.read(GENE_MAPS, study.gene_map)["stated"].to_pylist()


def _stated_organism(request: Request, matrix: Matrix) -> str | None:
    """The user's word, or else the file's. Where samples are of several species, the rarer ones are excluded."""
    if stated := request.organism or matrix.organism:
        return latin_name(stated)
    described = next((values for key, values in matrix.descriptions.items() if column_name(key) == "organism"), {})
    organisms = {sample: latin_name(text.partition(";")[0]) for sample, text in described.items()}
    if not organisms:
        return None
    organism = Counter(organisms.values()).most_common(1)[0][0]
    strangers = {sample: own for sample, own in organisms.items() if own != organism}
    exclude(matrix, {sample: f"it is of {own}, in a study of {organism}" for sample, own in strangers.items()})
    return organism
