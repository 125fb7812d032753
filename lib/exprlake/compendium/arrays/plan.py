"""What adding CEL files to a study will take, worked out on the driver from fingerprints alone."""

from collections.abc import Sequence
from dataclasses import replace

from exprlake.compendium.arrays.chips import folded
from exprlake.compendium.arrays.duplicates import digest, file_digest
from exprlake.compendium.arrays.quality import judge_arrays
from exprlake.compendium.arrays.records import Array, Recipe, arrays_of
from exprlake.compendium.arrays.settings import ArrayIngestSettings
from exprlake.compendium.arrays.source import ArraySource
from exprlake.compendium.arrays.vectors import StoredVectors, stored_vectors
from exprlake.errors import InputError, few
from exprlake.formats.affymetrix.files import ArrayFile, naming
from exprlake.lake.snapshot import Snapshot
from exprlake.stats.arrays import affinity_basis


class ArrayPlan:
    """Which of the named files the study has already, and how its values are to be worked out."""

    def __init__(self, snapshot: Snapshot, study: str, paths: Sequence[str], settings: ArrayIngestSettings) -> None:
        self.snapshot = snapshot
        self.study = study
        self.settings = settings
        self.source = ArraySource(settings, paths, settings.sequences)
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
        """The named files that must be read."""
        return [file for file in self.source.files if file not in self.named]

    @property
    def chips(self) -> list[str]:
        """The chip types of the study's stored arrays and of its frozen vectors."""
        stored = (array.chip for array in self.before if array.is_stored and array.chip)
        return sorted({*stored, *(self.vectors.chips if self.vectors else ())})

    @property
    def pending(self) -> list[str]:
        """What has yet to be done, in words; nothing if the lake is as the command would leave it."""
        if self.recipe_before not in (None, self.recipe):
            return [f"all arrays of {self.study}"]
        if self.judged(self.before) != self.before and not self.unread:
            return [f"quality limits of {self.study}"]
        return [file.sample for file in self.unread]

    def judged(self, arrays: Sequence[Array]) -> list[Array]:
        """The arrays with their flags and exclusions under this command's limits."""
        return judge_arrays(arrays, self.settings.limits, self.vectors)

    def _recognise(self) -> None:
        """Match the named files to the study's records, by sample name and fingerprint."""
        places: dict[str, list[int]] = {}
        for place, array in enumerate(self.before):
            places.setdefault(array.sample, []).append(place)
        files = set(self.source.files)
        for file in (file for file in self.source.files if file.sample in places):
            fingerprint = file_digest(file)
            at_path = [i for i in places[file.sample] if str(self.before[i].file) == str(file)]
            candidates = at_path or places[file.sample]
            same = [i for i in candidates if self.before[i].file_fingerprint == fingerprint]
            if same:
                place = same[0]
                self.named[file] = place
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
        """The method that was asked for, else the study's own, else frozen RMA if the lake has vectors, else RMA."""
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
            only_others = f", only for others (of {others})" if available else ""
            raise InputError(
                f"{settings.cdf}: the lake has no frozen vectors for this layout{only_others}. "
                "Train them with exprlake freeze."
            )
        own = [vectors for vectors in fitting if before and vectors.vectors == before.reference]
        self.vectors = own[0] if own else fitting[0]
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
