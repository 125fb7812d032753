from exprlake.api import Lake
from exprlake.cli.command import Command
from exprlake.compendium.tables import INGESTED
from exprlake.settings import Settings


class ExportSettings(Settings):
    table: str
    """Any table. `expression`, `gene_expression` and `counts` are written as a matrix of features by samples."""
    file: str
    """Its ending chooses the format: `.tsv`, `.csv`, `.parquet` or `.xlsx`; for a matrix also `.gct` or `.h5ad`."""
    where: str | None = None
    """An SQL condition on the table's rows or, for a matrix, on the sample table."""
    name: str | None = None
    """One analysis of a result table; by default all."""
    matrix: str = INGESTED
    """Which matrix."""
    run: int | None = None
    """Export the lake as it was just after this run."""


def _run(settings: ExportSettings, lake: Lake) -> None:
    lake.export(**settings.model_dump())
    print(f"Wrote {settings.file}")


COMMAND = Command(
    "export",
    "Write a table or the matrix to a file.",
    ExportSettings,
    _run,
    positional={"table": None, "file": None},
    order=210,
)
