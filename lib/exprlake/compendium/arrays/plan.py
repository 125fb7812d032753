"""What adding CEL files to a study will take, worked out on the driver from fingerprints alone."""

from collections.abc import Sequence
from dataclasses import replace

from exprlake.compendium.arrays.chips import folded
from exprlake.compendium.arrays.duplicates import digest, file_digest
from exprlake.compendium.arrays.quality import judge_arrays
from exprlake.compendium.arrays.records import Array, Recipe, arrays_of
from exprlake.compendium.arrays.settings import ArrayIngestSettings
from exprlake.compendium.arrays.source import Source
from exprlake.compendium.arrays.vectors import StoredVectors, stored_vectors
from exprlake.errors import InputError, few
from exprlake.formats.affymetrix.files import ArrayFile, naming
from exprlake.lake.snapshot import Snapshot
from exprlake.stats.arrays import affinity_basis


class Plan:
    def __init__(self, snapshot: Snapshot, study: str, paths: Sequence[str], settings: ArrayIngestSettings) -> None:
        self.snapshot = snapshot
        self.study = study
        self.settings = settings
        self.source = Source(settings, paths, settings.sequences)
        self.before = arrays_of(snapshot, study)
        self.recipe_before = next((array.recipe for array in self.before if array.is_stored), None)

        self.known = list(self.before)
        """The earlier records, at the places where this command found their files."""
        self.named: dict[ArrayFile, int] = {}
        """The named files that have a record, with its place in ``known``."""
        self._recognise()
        self.notes = self.source.notes
        self.vectors: StoredVectors | None = None
        self.recipe = self._choose_recipe()
        self._retry_refused()

    @property
    def unread(self) -> list[ArrayFile]:
        return [file for file in self.source.files if file not in self.named]

    @property
    def chips(self) -> list[str]:
        stored = (array.chip for array in self.before if array.is_stored and array.chip)
        return sorted({*stored, *(self.vectors.chips if self.vectors else ())})

    @property
    def pending(self) -> list[str]:
        """Nothing if the lake is as the command would leave it."""
        if self.recipe_before not in (None, self.recipe):
            return [f"all arrays of {self.study}"]
        if self.judged(self.before) != self.before and not self.unread:
            return [f"quality limits of {self.study}"]
        return [file.sample for file in self.unread]

    def judged(self, arrays: Sequence[Array]) -> list[Array]:
        return judge_arrays(arrays, self.settings.limits, self.vectors)

    def _recognise(self) -> None:
        places: dict[str, list[int]] = {}
        for place, array in enumerate(self.before):
            places.setdefault(array.sample, []).append(place)
        files = set(self.source.files)
        for file in (file for file in self.source.files if file.sample in places):
            fingerprint = file_digest(file)
            at_path = [i for i in places[file.sample] if str(self.before[i].file) == str(file)]
            if same := [i for i in at_path or places[file.sample] if self.before[i].file_fingerprint == fingerprint]:
                self.named[file] = place = same[0]
                if self.known[place].file not in files:
                    self.known[place] = replace(self.known[place], file=file)

    def _retry_refused(self) -> None:
        """A file that was left out is read again under another recipe, or once its chip is accepted."""
        accepted = set(map(folded, self.settings.chip)) - set(map(folded, self.chips))
        for file, place in list(self.named.items()):
            array = self.known[place]
            if not array.is_stored and (array.recipe != self.recipe or folded(array.chip or "") in accepted):
                del self.named[file]

    def _choose_recipe(self) -> Recipe:
        layout = self.source.layout
        before = self.recipe_before
        settings = self.settings
        available = list(stored_vectors(self.snapshot))
        fitting = [vectors for vectors in available if vectors.layout == layout.fingerprint]
        wanted: str | None = settings.normalize or ("gcrma" if settings.sequences else None)
        if before and before.layout != layout.fingerprint and not wanted:
            raise InputError(
                f"{settings.cdf}: is not the layout with which {self.study} is stored. Give that one, or add "
                "--normalize to work out all of the study's values again."
            )
        if before and not wanted and (before.normalization != "rma" or not self.unread):
            wanted = before.normalization
            if wanted == "rma" and fitting:
                self.notes.append("It is stored by joint RMA; --normalize frozen would use the lake's vectors.")
        wanted = wanted or ("frozen" if fitting else "rma")
        if wanted != "frozen":
            return Recipe(wanted, layout.fingerprint, self._sequences_hash() if wanted == "gcrma" else "")
        if not fitting:
            others = few(sorted({chip for vectors in available for chip in vectors.chips}))
            raise InputError(
                f"{settings.cdf}: the lake has no frozen vectors for this layout"
                f"{f', only for others (of {others})' if available else ''}. Train them with exprlake freeze."
            )
        self.vectors = next((v for v in fitting if before and v.vectors == before.reference), fitting[0])
        if self.vectors is not fitting[0]:
            self.notes.append(
                "It keeps the vectors with which it began; to use the newest, remove it and ingest again."
            )
        return Recipe(wanted, layout.fingerprint, self.vectors.vectors)

    def _sequences_hash(self) -> str:
        layout = self.source.layout
        if layout.sequences_p is None:
            raise InputError(f"{self.settings.cdf}: has no probe sequences, which GCRMA needs. Add --sequences.")
        if not layout.paired_p.all():
            raise InputError(f"{self.settings.cdf}: GCRMA needs a mismatch cell for every probe.")
        with naming(str(self.settings.sequences or self.settings.cdf)):
            affinity_basis(layout.sequences_p)
        return digest(b"\n".join(layout.sequences_p))
