"""What a job is given to work with, and what it hands back."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from exprlake.analyses.settings import AnalysisSettings
from exprlake.cluster.executors import Answer, Task
from exprlake.cluster.planner import Size
from exprlake.compendium.align import Aligned, Level, align
from exprlake.compendium.contrast import Contrast
from exprlake.compendium.genes import GeneNames, gene_names, match_sets
from exprlake.compendium.handle import Handle
from exprlake.compendium.populations import require_one_population
from exprlake.compendium.selection import Selection
from exprlake.compendium.specimens.registry import Specimens
from exprlake.compendium.store import Stored
from exprlake.compendium.studies import Study, studies_of
from exprlake.compendium.summaries import SummaryCache
from exprlake.compendium.tables import GENES
from exprlake.errors import counted
from exprlake.formats.detect import name_of
from exprlake.formats.gene_sets import read_gene_sets
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Writer
from exprlake.paths import base_name
from exprlake.progress import log
from exprlake.stats.enrichment import GeneSets

S = TypeVar("S", bound=AnalysisSettings)


@dataclass
class Outcome:
    """What a job's ``run`` returns, for the runner to publish."""

    tables: Mapping[Table, pd.DataFrame | list[DataFile]]
    """Rows, or files that tasks wrote with ``writer.write(table, rows, analysis=name)``. Others are emptied."""
    summary: list[str]
    """The findings, in sentences that a biologist can read."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Small figures about the whole run, fit for JSON."""
    matrix: list[Stored] = field(default_factory=list)
    """The studies of a derived matrix, which replace all that it had."""


@dataclass
class Context(Generic[S]):
    """A job's access to the lake: its selection of samples, the summary cache, and the executors.

    It stays on the driver: a task's closure takes a reader, a plan or the writer, never the context.
    """

    lake: Handle
    snapshot: Snapshot
    settings: S
    writer: Writer
    owner: str | None = None
    """The analysis that is running, or None for a query, which stores nothing."""
    notes: list[str] = field(default_factory=list)
    """What the run dropped, mapped or inferred, with counts."""

    @cached_property
    def selection(self) -> Selection:
        """The record of each sample's role. Name roles by its ``assign``; it becomes the table ``<job>_roles``."""
        return Selection(self.snapshot, self.settings.matrix, self.notes)

    @cached_property
    def cache(self) -> SummaryCache:
        """The study summaries. See its ``summarise``."""
        writer = self.writer if self.owner else None
        return SummaryCache(self.snapshot, self.lake.executors, writer, self.owner or "")

    @cached_property
    def specimens(self) -> Specimens:
        return Specimens(self.cache)

    def map(
        self, function: Callable[[Task], Answer], tasks: Sequence[Task], label: str, size: Size = math.inf
    ) -> list[Answer]:
        """Run a stage, and return ``function(task)`` for each task, in order.

        ``label`` names the stage in the progress display. ``size`` estimates its work in matrix values, in all or for
        each task, and decides whether Spark is worth starting. See ``Executors.map``.
        """
        return self.lake.executors.map(function, tasks, label, size)

    def reduce(
        self,
        function: Callable[[Task], Answer],
        tasks: Sequence[Task],
        combine: Callable[[Answer, Answer], Answer],
        label: str,
        size: Size = math.inf,
    ) -> Answer:
        """As ``map``, but ``combine`` merges the answers into one on executors. See ``Executors.reduce``."""
        return self.lake.executors.reduce(function, tasks, combine, label, size)

    @property
    def studies(self) -> dict[str, Study]:
        return studies_of(self.snapshot, self.settings.matrix)

    @property
    def gene_names(self) -> GeneNames:
        return gene_names(self.snapshot.storage, tuple(self.snapshot.files(GENES.name)))

    def select(
        self,
        where: str | None,
        without_scales: Collection[str] = (),
        needs: Collection[str] = (),
        prefers: Collection[str] = (),
    ) -> pd.DataFrame:
        """The samples that meet ``where``, by the rules that every job shares, with each specimen once.

        ``without_scales`` are scales that the job cannot use. ``needs`` are labels that a sample must have, so
        that the copy of a repeated specimen which is kept has them. Where it can, that copy also has ``prefers``.
        """
        samples = self._eligible(where, without_scales, needs)
        return self._each_specimen_once(self.selection.labelled(samples, needs), prefers)

    def select_sides(
        self,
        where: str | None,
        column: str,
        case: str | None = None,
        control: str | None = None,
        without_scales: Collection[str] = (),
    ) -> tuple[pd.DataFrame, Contrast]:
        """As ``select``, for a comparison: the samples on either side, each with its side as its role."""
        samples = self._eligible(where, without_scales, [column])
        contrast = Contrast.resolve(samples, column, case, control)
        samples = self._each_specimen_once(contrast.compared(self.selection, samples))
        self.selection.assign(samples, contrast.side_of(samples))
        return samples, contrast

    def _eligible(self, where: str | None, without_scales: Collection[str], compared: Collection[str]) -> pd.DataFrame:
        samples = self.selection.matching(where, self.settings.discovered)
        samples = self.selection.without_scales(samples, without_scales)
        samples = self.selection.primary_tissue(samples, self.settings.skip_materials, where, compared)
        samples = self.selection.one_species(samples)
        if not self.settings.spans_populations:
            require_one_population(self.snapshot, self.settings.matrix, samples)
        return samples

    def _each_specimen_once(self, samples: pd.DataFrame, prefers: Collection[str] = ()) -> pd.DataFrame:
        if self.settings.keep_repeats:
            return samples
        return self.selection.without_repeats(samples, self.specimens.kept_copies(samples, prefers))

    def specimens_of(self, samples: pd.DataFrame) -> np.ndarray:
        """An integer for each sample, equal for the copies of one specimen. Give all groups in one frame."""
        return self.specimens.numbers(samples)

    def drop(self, samples: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        """Leave samples out and say why. See ``Selection.drop``."""
        return self.selection.drop(samples, unwanted, reason)

    def drop_studies(self, samples: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        """As ``drop``, naming the studies that go."""
        return self.selection.drop_studies(samples, unwanted, reason)

    @contextmanager
    def without_notes(self) -> Iterator[None]:
        """Discard the notes of these steps, for a job whose tables say the same. Roles are still recorded."""
        earlier = len(self.notes)
        yield
        del self.notes[earlier:]

    def note_left_out(self, job: str) -> None:
        """One note for all the samples that have been left out, in place of one for each reason."""
        unused = int(self.selection.roles()["role"].isna().sum())
        if unused:
            self.notes.append(f"Left out {counted(unused, 'sample')}; the table {job}_roles gives each one's reason.")

    def align(
        self, samples: pd.DataFrame, level: Level = "auto", shared: float | None = None, covered: float = 1.0
    ) -> Aligned:
        """Put the samples' studies on common features, by ``compendium.align``.

        Go on with the result's ``samples``, as it may leave studies out.
        """
        aligned = align(self.snapshot, samples, self.settings.matrix, level, shared, covered)
        self.selection.drop_unaligned(samples, aligned.left_out)
        return aligned

    def gene_sets(self, paths: Sequence[str], universe: Sequence[str]) -> GeneSets:
        """The sets of these files, matched to ``universe``. A name that two files use gets its file's name too."""
        sets: dict[str, list[str]] = {}
        for path in dict.fromkeys(paths):
            matched, note = match_sets(read_gene_sets(path), universe, self.gene_names, base_name(path))
            sets |= {f"{name} ({name_of(path)})" if name in sets else name: genes for name, genes in matched.items()}
            self.notes.append(note)
        return GeneSets.over(sets, universe)


@contextmanager
def query_context(lake: Handle, settings: S) -> Iterator[Context[S]]:
    """A query's context: it writes nothing, and its notes go to the log."""
    context = Context(lake, lake.snapshot(), settings, Writer(lake.storage, "unused"))
    yield context
    for note in dict.fromkeys(context.notes):
        log.info("%s", note)
