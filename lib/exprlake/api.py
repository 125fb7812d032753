"""The lake, as Python users hold it."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from exprlake.analyses import jobs
from exprlake.analyses.result import Result
from exprlake.compendium.annotation.settings import AnnotateSettings
from exprlake.compendium.arrays.settings import FreezeSettings
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.report import IngestReport
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, did_you_mean
from exprlake.paths import absolute

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData
    from pyspark.sql import DataFrame

    from exprlake.compendium.access import GeneFunction
    from exprlake.compendium.arrays.freeze import FreezeReport
    from exprlake.compendium.verification import Verification
    from exprlake.lake.schema import Table
    from exprlake.lake.snapshot import Snapshot

Path = str | os.PathLike[str]
Genes = str | Iterable[str] | None


class Lake(Handle):
    """A lake at a path or URI. It uses the active Spark session, or starts a local one when a job needs it.

    ``master`` names another Spark master, or is ``"none"`` to run tasks in this process with no JVM.
    Wherever a method takes ``run``, it travels back to just after that run.
    """

    def ingest(self, files: Any = (), **settings: Any) -> IngestReport:
        """Add studies and labels, with the settings of ``exprlake ingest``.

        In place of files it takes a pandas frame, an AnnData or a Spark DataFrame, named by ``study``; or a
        dictionary of them by name. ``samples`` may be a frame too.
        If a study is refused the others are stored, and an ``InputError`` names it.
        """
        from exprlake.compendium.ingest.frames import in_memory
        from exprlake.compendium.ingest.run import ingest

        on_disk, frames, labels = in_memory({"files": files} | settings)
        return ingest(self, IngestSettings.resolve(on_disk, "ingest"), frames, labels)

    def freeze(self, files: Any, **settings: Any) -> "FreezeReport":
        """Train frozen RMA on CEL files, with the settings of ``exprlake freeze``. ``samples`` may be a frame."""
        from exprlake.compendium.arrays.freeze import freeze
        from exprlake.compendium.ingest.frames import in_memory

        on_disk, _, labels = in_memory({"files": files} | settings)
        return freeze(self, FreezeSettings.resolve(on_disk, "freeze"), labels)

    def annotate(self, **settings: Any) -> list[str]:
        """Label samples from their descriptions, with the settings of ``exprlake annotate``. Returns a summary."""
        from exprlake.compendium.annotation.run import annotate

        return annotate(self, AnnotateSettings.resolve(settings, "annotate"))

    def remove(self, *studies: str) -> None:
        """Take studies out of every matrix. Earlier runs show them until a vacuum; ``refresh`` leaves them out."""
        from exprlake.compendium.removal import remove_studies

        remove_studies(self, studies)

    def verify(self, *, repair: bool = False) -> "Verification":
        """Check every stored byte. The answer is true if the lake is whole, and else names what is damaged.

        With ``repair``, first mend what needs no source file: the history, logs, small tables and caches.
        """
        from exprlake.compendium.verification import verify

        return verify(self.storage, repair)

    def table(self, table: str, *, name: str | None = None, run: int | None = None) -> "DataFrame":
        """Any table as a Spark DataFrame; ``name`` keeps one analysis's rows."""
        return self.dataframe(self.snapshot(run), table, name)

    def frame(self, table: str, *, name: str | None = None, run: int | None = None) -> "pd.DataFrame":
        """Any table in pandas, with no JVM."""
        snapshot = self.snapshot(run)
        return snapshot.frame(_declared(snapshot, table, name), name)

    def values(
        self, *, genes: bool = False, where: str | None = None, matrix: str = INGESTED, run: int | None = None
    ) -> "DataFrame":
        """The matrix in long form, for SQL: study, sample, feature, value. Missing values have no row.

        With ``genes``, each study is collapsed to genes as the jobs do it, and a feature is a gene's symbol.
        A filter on ``study`` or ``feature`` prunes what is read. So does ``where``, a condition on any label.
        """
        from exprlake.compendium.align import align, stored_union
        from exprlake.compendium.long_view import long_view
        from exprlake.compendium.selection import select_samples

        snapshot = self.snapshot(run)
        samples = select_samples(snapshot, where, matrix)
        aligned = align(snapshot, samples, matrix, "gene") if genes else stored_union(snapshot, samples, matrix)
        return long_view(self, snapshot, aligned)

    def matrix(
        self, where: str | None = None, genes: Genes = None, *, matrix: str = INGESTED, run: int | None = None
    ) -> "pd.DataFrame":
        """Log2 values in pandas, genes by samples, with NaN where a study lacks a gene. It needs no JVM.

        ``where`` is a condition on the sample table, and ``genes`` are symbols or aliases; by default all.
        """
        from exprlake.compendium.access import as_frame, select_genes

        return as_frame(select_genes(self.snapshot(run), where, genes, matrix))

    def anndata(
        self, where: str | None = None, genes: Genes = None, *, matrix: str = INGESTED, run: int | None = None
    ) -> "AnnData":
        """As ``matrix``, but samples by genes, with every label in ``obs``."""
        from exprlake.compendium.access import as_anndata, select_genes

        return as_anndata(select_genes(self.snapshot(run), where, genes, matrix))

    def map_genes(
        self,
        function: "GeneFunction",
        where: str | None = None,
        genes: Genes = None,
        *,
        matrix: str = INGESTED,
        run: int | None = None,
    ) -> "pd.DataFrame":
        """Run ``function(values, samples)`` for each gene, on the executors. Returns its answers, a row for each gene.

        ``values`` is a Series of the gene's log2 values, with the gene as its name and NaN where it was not measured.
        ``samples`` is the sample table, with the same index. The function returns a number, a dictionary of
        them, or None to give the gene no row.
        """
        from exprlake.compendium.access import map_genes, select_genes

        return map_genes(self.executors, select_genes(self.snapshot(run), where, genes, matrix), function)

    def result(self, job: str, name: str = "default", *, run: int | None = None) -> Result:
        """A stored analysis."""
        if job not in jobs():
            raise InputError(f"There is no job '{job}'.{did_you_mean(job, jobs())}")
        return Result(jobs()[job], self, self.snapshot(run), name)

    def export(
        self,
        table: str,
        file: Path,
        *,
        where: str | None = None,
        name: str | None = None,
        matrix: str = INGESTED,
        run: int | None = None,
    ) -> None:
        """Write a table; or, for ``expression``, ``gene_expression`` and ``counts``, features by samples."""
        from exprlake.compendium.export import export_table

        snapshot = self.snapshot(run)
        export_table(snapshot, _declared(snapshot, table, name), absolute(file), where, name, matrix)

    def report(self, output: Path, *, run: int | None = None) -> str:
        """Write the static site. Returns the path of its first page."""
        from exprlake.report.site import write_site

        return write_site(self, self.snapshot(run), absolute(output))


def _declared(snapshot: "Snapshot", table: str, name: str | None) -> "Table | str":
    """A job's table that has rows, as its declaration, which knows their order. Any other stays a name."""
    declarations = {declared.name: declared for job in jobs().values() for declared in job.tables}
    return declarations[table] if table in declarations and snapshot.files(table, name) else table
