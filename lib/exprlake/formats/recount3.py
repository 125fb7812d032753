"""recount3's gene sums, with the metadata that turns them into read counts and labels their samples."""

import re

import numpy as np
import pandas as pd

from exprlake.errors import InputError, counted, few
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.plain_matrix import read_plain_matrix
from exprlake.formats.rows import peek_rows, split_plainly
from exprlake.formats.text import MISSING, Lines, read_text
from exprlake.paths import base_name, files_in, folder_of

_SUMS = re.compile(r"(?P<source>sra|gtex|tcga)\.gene_sums\.(?P<project>\w+)\.(?P<annotation>[A-Z]\w{3})(\.gz)?$")
_READ_LENGTH = "star.average_mapped_length"
_LABELS = re.compile(
    r"sample_(title|name|description|acc)|experiment_acc|library_(layout|selection|strategy)|platform_model"
    r"|curated\.(tissue|cell_type|cell_line)"
    r"|subjid|sampid|sex|age|dthhrdy|smts|smtsd|smrin|smtsisch"
    r"|tcga_barcode|gdc_cases\.(project\.project_id|samples\.sample_type)"
    r"|gdc_cases\.(demographic\.(gender|race)|diagnoses\.(tumor_stage|age_at_diagnosis|vital_status|days_to_\w+))"
)
"""The metadata has up to a thousand columns, most of them about the files and the alignment."""


def is_gene_sums(path: str) -> bool:
    """Whether a file is named as recount3 names a project's gene sums."""
    return bool(_SUMS.search(base_name(path)))


def companions(path: str) -> list[str]:
    """The metadata and the gene annotation of a file of sums: beside it, or where recount3's own tree has them."""
    sums = _SUMS.search(base_name(path))
    if not sums:
        return []
    folders = [folder_of(path)]
    if tree := re.fullmatch(r"(.*)/(data_sources/\w+)/gene_sums/(\w\w/\w+)", folders[0]):
        folders += [f"{tree[1]}/{tree[2]}/metadata/{tree[3]}", f"{tree[1]}/annotations/gene_sums"]
    wanted = re.compile(rf"(\.{sums['project']}\.MD|\.gene_sums\.{sums['annotation']}\.gtf)(\.gz)?$")
    return [file for folder in folders for file in files_in(folder) if wanted.search(file)]


def read_gene_sums(path: str, hints: Hints) -> Matrix:
    """A project's read counts, with a sample for each library.

    The file holds sums of coverage over each gene's bases. Divided by a run's mean mapped length, they are read
    counts, as from recount3's ``compute_read_counts``.
    """
    sums = _SUMS.search(base_name(path))
    assert sums is not None
    lines = Lines(path)
    matrix = read_plain_matrix(lines, *peek_rows(lines), hints)
    matrix.accession = sums["project"] if sums["source"] == "sra" else f"{sums['source'].upper()}-{sums['project']}"
    matrix.samples_in = None
    matrix.program = "recount3"
    matrix.unit = "base-pair sums"

    beside = companions(path)
    runs = _metadata([file for file in beside if ".MD" in base_name(file)], matrix.samples)
    if _READ_LENGTH in runs:
        runs = _to_read_counts(matrix, runs)
    runs = _sum_libraries(matrix, runs)
    _describe(matrix, runs)
    if annotation := next((file for file in beside if ".gtf" in base_name(file)), None):
        symbols = dict(re.findall(r'gene_id "([^"]+)".*?gene_name "([^"]+)"', read_text(annotation)))
        if symbols:
            matrix.annotations["symbol"] = [symbols.get(gene, "") for gene in matrix.features]
    return matrix


def _metadata(files: list[str], runs: list[str]) -> pd.DataFrame:
    """The files' columns side by side, with a row for each run. Quotes and ``#`` mean nothing in them."""
    joined = pd.DataFrame(index=pd.Index(runs, dtype=object))
    for file in files:
        rows = [row.cells for row in split_plainly(read_text(file), 1)]
        header = [heading.lower().replace("run_acc", "external_id") for heading in rows[0]] if rows else []
        if "external_id" not in header:
            raise InputError(f"{file}: is not recount3's metadata, as it has no column external_id.")
        table = pd.DataFrame([dict(zip(header, cells, strict=False)) for cells in rows[1:]], dtype=object)
        if len(table):
            table = table.drop_duplicates("external_id").set_index("external_id")
            joined = joined.join(table.drop(columns=list(joined), errors="ignore"))
    return joined.fillna("")


def _to_read_counts(matrix: Matrix, runs: pd.DataFrame) -> pd.DataFrame:
    """Returns the runs that are kept: one whose alignment failed has no mapped length."""
    length_s = pd.to_numeric(runs[_READ_LENGTH], errors="coerce").to_numpy(float)
    aligned = length_s > 0
    if not aligned.all():
        failed = list(runs.index[~aligned])
        matrix.notes.append(f"{counted(len(failed), 'run')} with no mapped reads left out: {few(failed)}.")
        matrix.samples = list(runs.index[aligned])
        matrix.values_sg = matrix.values_sg[aligned]
    for values, length in zip(matrix.values_sg, length_s[aligned], strict=True):
        values[:] = np.rint(values / length)
    matrix.unit = "counts"
    matrix.notes.append("Its sums of coverage were divided by each run's mapped length, to give read counts.")
    return runs[aligned]


def _sum_libraries(matrix: Matrix, runs: pd.DataFrame) -> pd.DataFrame:
    """Runs of one experiment are one library, which takes the experiment's name. Returns a row for each sample."""
    if "experiment_acc" not in runs:
        return runs
    experiments = runs["experiment_acc"]
    is_shared = experiments.duplicated(keep=False) & ~experiments.isin(MISSING)
    if not is_shared.any():
        return runs
    library_of_run, names = pd.factorize(np.where(is_shared, experiments, runs.index))
    summed_sg = np.zeros((len(names), len(matrix.features)), dtype=np.float32)
    for library, values in zip(library_of_run, matrix.values_sg, strict=True):
        summed_sg[library] += values
    matrix.notes.append(f"Runs of one experiment were summed: {len(runs):,} runs make {len(names):,} samples.")
    matrix.samples = list(names)
    matrix.values_sg = summed_sg
    return runs[~pd.Index(library_of_run).duplicated()].set_axis(names)


def _describe(matrix: Matrix, runs: pd.DataFrame) -> None:
    barcodes = runs.get("tcga_barcode")
    if barcodes is not None and barcodes.is_unique and barcodes.str.startswith("TCGA").all():
        matrix.samples = list(barcodes)
    if "organism" in runs:
        matrix.organism = next(filter(None, runs["organism"]), None)
    labels = [column for column in runs if _LABELS.fullmatch(column)]
    for sample, row in zip(matrix.samples, runs.to_dict("records"), strict=True):
        for column in labels:
            if row[column] not in MISSING:
                key = column.rpartition(".")[2] if column.startswith("gdc_cases") else column
                matrix.describe(sample, "patient" if key == "subjid" else key, row[column])
        for attribute in row.get("sample_attributes", "").split("|"):
            key, _, value = attribute.partition(";;")
            matrix.describe(sample, key, value)
