"""Reading a study's new CEL files, and deciding what becomes of each."""

from dataclasses import dataclass, field, replace

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays.duplicates import originals
from exprlake.compendium.arrays.plan import ArrayPlan
from exprlake.compendium.arrays.records import Array, accession_order, arrays_of
from exprlake.compendium.arrays.source import Scan
from exprlake.compendium.scratch import Scratch
from exprlake.errors import InputError, counted, few
from exprlake.formats.affymetrix.files import ArrayFile


@dataclass
class Intake:
    """Sorts a study's arrays into those that are kept, those to be written and those left out."""

    plan: ArrayPlan
    executors: Executors
    scratch: Scratch | None
    """None on a dry run."""
    kept: list[Array] = field(default_factory=list)
    """Stored arrays whose values stay as they are."""
    fresh: list[Scan] = field(default_factory=list)
    """Arrays whose values are to be written, after those."""
    left_out: list[Array] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def stored(self) -> list[Array]:
        """The study's arrays, in their stored order."""
        return [*self.kept, *(scan.array for scan in self.fresh)]

    def read(self) -> None:
        """Read the new files, and the stored ones again if their values must change."""
        plan = self.plan
        scans = self._scan(plan.unread)
        read = {str(scan.array.file) for scan in scans}
        self.kept = [array for array in plan.known if array.is_stored]
        stored_before = len(self.kept)
        self.left_out = [array for array in plan.known if not array.is_stored and str(array.file) not in read]
        self.left_out += [scan.array for scan in scans if not scan.array.is_stored]
        self._admit(self._without_moved([scan for scan in scans if scan.array.is_stored]))

        grows_jointly = self.fresh and plan.vectors is None
        changes = grows_jointly or len(self.kept) < stored_before or plan.recipe_before != plan.recipe
        if self.kept and changes and self.scratch:
            self.notes.append(f"Worked out the values of the {counted(len(self.kept), 'earlier array')} again.")
            self.fresh = sorted([*self._read_again(), *self.fresh], key=lambda scan: accession_order(scan.array.file))
            self.kept = []

    def _scan(self, files: list[ArrayFile]) -> list[Scan]:
        plan = self.plan
        return plan.source.scan(self.executors, files, plan.study, plan.recipe, self.scratch, plan.chips, plan.vectors)

    def _without_moved(self, scans: list[Scan]) -> list[Scan]:
        """The scans that are really new. A stored array's file may have been compressed, converted or replaced."""
        unnamed = {array.sample: array for array in self.kept if array.file not in self.plan.named}
        kept = {array.sample: array for array in self.kept}
        arriving = []
        for scan in scans:
            new = scan.array
            old = unnamed.get(scan.array.sample)
            if old and old.intensity_hash == new.intensity_hash:
                kept[new.sample] = replace(
                    unnamed.pop(new.sample), file=new.file, file_fingerprint=new.file_fingerprint
                )
                self.notes.append(
                    f"{new.file} is a duplicate of the stored {new.sample}, and is now noted as its file."
                )
                continue
            if old and str(old.file) == str(new.file):
                del kept[new.sample], unnamed[new.sample]
                self.left_out = [array for array in self.left_out if array.original != old.key]
                self.notes.append(f"{new.file} has changed, and replaces the stored {new.sample}.")
            arriving.append(scan)
        self.kept = list(kept.values())
        return arriving

    def _admit(self, scans: list[Scan]) -> None:
        """A copy within the study is left out. One of another study's array is stored, and excluded from analyses."""
        everywhere = arrays_of(self.plan.snapshot) if scans else []
        others = [
            array
            for array in everywhere
            if array.study != self.plan.study and array.is_stored and array.original is None
        ]
        repeated = originals(self.executors, [*self.kept, *others], [scan.array for scan in scans])
        holder = {array.sample: array for array in self.kept}
        own_copy = {array.original: array for array in self.kept if array.original}
        for scan, original in zip(scans, repeated, strict=True):
            original = own_copy.get(original.key, original) if original else None
            array = scan.array.copy_of(original)
            if original and original.study == array.study:
                self.left_out.append(replace(array, status="duplicate"))
            elif array.sample in holder:
                fault = f"another array, from {holder[array.sample].file}, has its name; rename one"
                self.left_out.append(replace(scan.array, status="unusable", fault=fault))
            else:
                holder[array.sample] = array
                if original:
                    own_copy[original.key] = array
                self.fresh.append(scan._replace(array=array))

    def _read_again(self) -> list[Scan]:
        """Scan the kept arrays' files again, keeping what is known of the arrays that they repeat."""
        scans = self._scan([array.file for array in self.kept])
        pairs = list(zip(self.kept, scans, strict=True))
        lost = [
            f"{old.file} ({scan.array.fault or 'has changed'})"
            for old, scan in pairs
            if not scan.array.is_stored or scan.array.file_fingerprint != old.file_fingerprint
        ]
        if lost:
            raise InputError(
                f"Its stored arrays must be read again, and these cannot be: {few(lost, 3)}. Name them where they now "
                "are, or remove the study first."
            )
        linked = []
        for old, scan in pairs:
            array = replace(
                scan.array,
                original_study=old.original_study,
                original_sample=old.original_sample,
                duplicate_level=old.duplicate_level,
            )
            linked.append(scan._replace(array=array))
        return linked
