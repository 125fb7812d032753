"""The tasks that read a source and hand each of its studies to the ``Ingester``."""

import re
from dataclasses import dataclass, field, replace

from exprlake.compendium.ingest.requests import Request
from exprlake.compendium.ingest.splitting import StudyGroup, divide_archs4, divide_matrix
from exprlake.compendium.ingest.tasks import Attempt, Ingester, Task
from exprlake.compendium.scratch import Scratch
from exprlake.errors import InputError, counted, few
from exprlake.formats.batches import read_batches
from exprlake.formats.detect import is_archs4, name_of, read_matrices, read_samples
from exprlake.formats.geo import SeriesMatrix, SkippedPart, with_ncbi_counts, with_samples
from exprlake.formats.matrix import Matrix
from exprlake.formats.transcripts import sum_transcripts


@dataclass
class Reading:
    """What came of one source."""

    attempts: list[Attempt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """About the source, rather than one of its studies."""
    relation: str | None = None
    """Whether it is a GEO ``SuperSeries`` or ``SubSeries``."""
    parts: list[StudyGroup] = field(default_factory=list)
    """Of a compendium: its studies, which are still to be read."""

    def say_shared_notes_once(self, source: str) -> None:
        """A compendium's studies have the same features and unit, and so mostly the same notes."""
        stored = [attempt for attempt in self.attempts if attempt.stored]
        studies_by_note: dict[str, list[str]] = {}
        for attempt in stored:
            for note in dict.fromkeys(attempt.notes):
                studies_by_note.setdefault(note, []).append(attempt.name)
        for note, names in studies_by_note.items():
            if len(names) > 1:
                self.notes.append(f"{source if len(names) == len(stored) else few(names, 3)}: {note}")
        for attempt in stored:
            attempt.notes = [note for note in attempt.notes if len(studies_by_note[note]) == 1]


@dataclass(frozen=True)
class SourceReader:
    """The function of ingest's stages. A source's fault becomes part of its answer, so that the others go on."""

    ingester: Ingester
    scratch: Scratch | None = None

    def read(self, task: Task) -> Reading:
        """Read one source and store its studies, divide it into parts, or map a stored study's genes again."""
        request = task.request
        try:
            if task.study:
                return Reading([self.ingester.remap(request, task.study)])
            if request.split or is_archs4(request.file):
                return self._divide(request)
            return self._store(task, _matrices(request))
        except SkippedPart as reason:
            return Reading(notes=[f"Left out {reason}"])
        except InputError as error:
            return Reading([_refusal(request, error)])

    def read_part(self, task_and_part: tuple[Task, StudyGroup]) -> list[Attempt]:
        """Store each study in one part of a divided source."""
        task, part = task_and_part
        request = task.request
        attempts = []
        try:
            for name, matrix in part.studies():
                if request.hints.tx2gene:
                    sum_transcripts(request.file, matrix, request.hints.tx2gene)
                attempts.append(self.ingester.store(replace(task, request=replace(request, study=name)), matrix))
        except InputError as error:
            attempts.append(_refusal(request, error))
        return attempts

    def _divide(self, request: Request) -> Reading:
        notes: list[str] = []
        parts: list[StudyGroup]
        if is_archs4(request.file):
            parts = list(divide_archs4(request, notes))
        else:
            assert self.scratch is not None
            is_whole = request.members or request.ncbi_counts
            batches = iter(_matrices(request)) if is_whole else read_batches(request.file, request.hints)
            parts = list(divide_matrix(request, batches, self.scratch, notes))
        return Reading(notes=[f"{name_of(request.file)}: {note}" for note in notes], parts=parts)

    def _store(self, task: Task, matrices: list[Matrix]) -> Reading:
        reading = Reading()
        for matrix in matrices:
            if isinstance(matrix, SeriesMatrix):
                reading.relation = reading.relation or matrix.relation
            repeated = [sample for sample in matrix.samples if sample in task.request.stored_elsewhere]
            if repeated and len(repeated) == len(matrix.samples):
                name = matrix.accession or name_of(task.request.file)
                reading.notes.append(f"Left out {name}: related series already hold all of its samples.")
                continue
            new = _without_samples(matrix, repeated) if repeated else matrix
            reading.attempts.append(self.ingester.store(task, new, several=len(matrices) > 1))
        return reading


def _matrices(request: Request) -> list[Matrix]:
    if request.members:
        return [read_samples(request.file, request.members, request.hints)]
    if request.ncbi_counts:
        [counts] = read_matrices(request.ncbi_counts)
        return with_ncbi_counts(request.file, counts)
    return read_matrices(request.file, request.hints)


def _without_samples(matrix: Matrix, repeated: list[str]) -> Matrix:
    left_out = set(repeated)
    rest = with_samples(matrix, [place for place, sample in enumerate(matrix.samples) if sample not in left_out])
    rest.notes.append(f"{counted(len(repeated), 'sample')} that a related series holds left out ({few(repeated, 3)}).")
    return rest


def _refusal(request: Request, error: InputError) -> Attempt:
    cel_file = re.match(r"(?i)(.*?\.cel(\.gz)?): ", str(error))
    problem = f"{cel_file[1]}: CEL files need their chip's layout: add --cdf." if cel_file else str(error)
    return Attempt(request.study or name_of(request.file), problem=problem)
