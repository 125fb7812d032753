"""GEO's SOFT files: DataSets, families, samples and platforms, in today's dialect and the old lower-case one."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from exprlake.errors import InputError, counted, few
from exprlake.formats.geo import (
    describe_sample,
    expression_studies,
    is_series_matrix,
    measures_dna,
    no_values,
    read_header,
    require_expression,
)
from exprlake.formats.headings import GENE_HEADINGS, find_heading, folded
from exprlake.formats.matrix import Matrix, check_size
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import Numbers
from exprlake.formats.rows import tab_cells
from exprlake.formats.symbols import genes_in
from exprlake.formats.text import MAX_STREAMED_BYTES, Lines, unpacked

_STATED_SCALES = {"log2 ratio": "log-ratio", "log10 ratio": "log10-ratio", "z-score": "z-score"}


@dataclass
class Record:
    """One entity of a SOFT file, from its ``^`` line to the next: a sample, a platform, a series or a DataSet."""

    kind: str
    name: str
    fields: list[tuple[str, str]] = field(default_factory=list)
    """Lower-case tags and their values. A column's description has the tag ``#`` and its heading."""
    table: Matrix | None = None

    def all(self, tag: str) -> list[str]:
        return [value for name, value in self.fields if name == tag]

    def first(self, tag: str) -> str:
        return next(iter(self.all(tag)), "")


def is_soft(lines: Lines) -> bool:
    """Whether the next line opens a record of GEO's SOFT format."""
    return lines.starts_with("^")


def soft_lines(path: str) -> Lines:
    """A SOFT file's lines. Where they end in line feeds, a carriage return is part of some submitter's text."""
    chunks = unpacked(path, MAX_STREAMED_BYTES)
    first = next(chunks, b"")
    chunks = itertools.chain([first], chunks)
    if 2 * first.count(b"\n") < first.count(b"\r"):
        return Lines(path, chunks)
    return Lines(path, (chunk.replace(b"\r\n", b"\n").replace(b"\r", b" ") for chunk in chunks))


def records(lines: Lines) -> Iterator[Record]:
    """Each record with its table. The table of a sample that measures DNA is skipped, as it may hold genotypes."""
    record = Record("", "")
    in_table = False
    while line := lines.read():
        tag, _, value = (part.strip() for part in line.partition("="))
        if tag.startswith("^"):
            if in_table:
                break
            yield record
            record = Record(tag[1:].lower(), value)
        elif tag.startswith(("!", "#")):
            tag = tag.removeprefix("!").lower()
            record.fields.append((tag, value))
            in_table = tag.endswith("_table_begin") or (in_table and not tag.endswith("_table_end"))
        elif "\t" in line and (in_table or line.upper().startswith("ID")):
            if measures_dna(record.fields):
                for _block in lines.blocks(until=b"!^"):
                    pass
            else:
                record.table = _body(lines, record, tab_cells(line.rstrip())).read(lines, until=b"!^")
    if in_table:
        raise InputError(f"{lines.path}: is cut off; the table of {record.name or record.kind} has no end line.")
    yield record


def platform_genes(record: Record) -> dict[str, str]:
    """Each probe's gene by a platform's table; nothing if the table has no column of genes."""
    genes = genes_in(record.table.annotations) if record.table else None
    return dict(zip(record.table.features, genes, strict=True)) if record.table and genes else {}


def described_samples(path: str) -> Matrix:
    """The samples of a series matrix or a SOFT file and their descriptions, with no values."""
    if is_series_matrix(Lines(path)):
        fields = read_header(Lines(path)).by_sample()
    else:
        fields = {record.name: record.fields for record in records(soft_lines(path)) if record.kind == "sample"}
    if not fields:
        raise InputError(f"{path}: describes no samples.")
    described = Matrix([], list(fields), np.empty((len(fields), 0)))
    for sample, own in fields.items():
        describe_sample(described, sample, own)
    return described


def read_soft(lines: Lines) -> list[Matrix]:
    """A DataSet; or else the samples, as one study for each platform."""
    others: list[Record] = []
    by_platform: dict[str, _PlatformSamples] = {}
    for record in records(lines):
        if record.kind == "sample" and record.table and record.table.features:
            platform = record.first("sample_platform_id")
            by_platform.setdefault(platform, _PlatformSamples(lines.path)).add(record, record.table)
        else:
            others.append(record)
    if dataset := next((record.table for record in others if record.kind == "dataset" and record.table), None):
        return [_dataset(dataset, others)]

    all_series = [record for record in others if record.kind == "series"]
    series = all_series[0] if len(all_series) == 1 else Record("series", "")
    without_values = {record.name: record.fields for record in others if record.kind == "sample"}
    listed = {*without_values, *series.all("series_sample_id")}
    if not by_platform:
        require_expression(lines.path, series.fields, without_values)
        if all_series or listed:
            raise no_values(lines.path, len(listed), series.all("series_supplementary_file"))
        raise InputError(f"{lines.path}: has no values. A platform's file goes after --platforms.")

    platforms = {record.name: record for record in others if record.kind == "platform"}
    has_several = len(by_platform) > 1 or len(series.all("series_platform_id")) > 1
    matrices = []
    for platform, samples in by_platform.items():
        matrix = samples.matrix()
        matrix.platform = platform or None
        matrix.accession = series.name or (matrix.samples[0] if len(matrix.samples) == 1 else None)
        if has_several:
            matrix.name_by_platform()
        genes = platform_genes(platforms[platform]) if platform in platforms else {}
        if genes:
            by_folded_case = {probe.casefold(): gene for probe, gene in genes.items()}
            symbols = [genes.get(probe, by_folded_case.get(probe.casefold(), "")) for probe in matrix.features]
            matrix.annotations["symbol"] = symbols
        matrices += expression_studies(matrix, series.fields, samples.fields)

    of_dna = sorted(name for name, fields in without_values.items() if measures_dna(fields))
    if of_dna:
        matrices[0].notes.append(f"{counted(len(of_dna), 'sample')} of DNA left out ({few(of_dna, 3)}).")
    if absent := sorted(listed - {sample for matrix in matrices for sample in matrix.samples} - set(of_dna)):
        matrices[0].notes.append(f"The file has no values for {counted(len(absent), 'sample')} ({few(absent, 3)}).")
    return matrices


def _body(lines: Lines, record: Record, header: list[str]) -> Body:
    body = partial(Body, header, numbers=Numbers("\t", "."), short_rows=True, quotes=False)
    if record.kind == "dataset":  # the full form has annotation after the samples
        samples = [i for i, name in enumerate(header) if re.fullmatch(r"GSM\d+", name)] or range(2, len(header))
        return body([0, 1], samples, short_rows=len(samples) + 2 < len(header))
    if record.kind == "sample":
        value = find_heading(header, ["value"])
        if value is None:
            raise InputError(f"{lines.path}: sample {record.name} has no VALUE column; it has {few(header)}.")
        return body([find_heading(header, ["idref"]) or 0], [value])
    genes = [i for i, name in enumerate(header) if i and folded(name) in GENE_HEADINGS]
    return body([0, *genes], [])


def _dataset(matrix: Matrix, others: list[Record]) -> Matrix:
    datasets = [record for record in others if record.kind == "dataset"]
    fields = dict(pair for record in datasets for pair in record.fields)
    value_type = fields.get("dataset_value_type", "").lower()
    matrix.accession = datasets[0].name or None
    matrix.platform = fields.get("dataset_platform")
    matrix.organism = fields.get("dataset_sample_organism")
    matrix.samples_in = None
    matrix.scale = _STATED_SCALES.get(value_type)
    matrix.two_colour = "ratio" in value_type
    for sample in matrix.samples:
        description = fields.get(f"#{sample.lower()}", "").partition(": ")[2]
        title, _, source = description.partition("; src: ")
        describe_sample(matrix, sample, [("sample_title", title), ("sample_source_name", source)])
    for subset in (record for record in others if record.kind == "subset"):
        for sample in subset.first("subset_sample_id").split(","):
            matrix.describe(sample.strip(), subset.first("subset_type"), subset.first("subset_description"))
    return matrix


class _PlatformSamples:
    """One platform's samples, each of which may list other probes, or list them in another order."""

    def __init__(self, path: str) -> None:
        self.fields: dict[str, list[tuple[str, str]]] = {}
        self._path = path
        self._names: list[str] = []
        self._columns: list[tuple[np.ndarray, np.ndarray]] = []
        """For each sample, the places of its probes and their values."""
        self._place_of: dict[str, int] = {}
        """By probe, with a tab added for each time that the sample has listed it before."""
        self._last_probes: list[str] = []

    def add(self, record: Record, table: Matrix) -> None:
        places = self._columns[-1][0] if table.features == self._last_probes else self._places(table.features)
        self._columns.append((places, table.values_sg[0].copy()))
        self._names.append(record.name)
        self.fields[record.name] = record.fields
        self._last_probes = table.features
        check_size(self._path, len(self._place_of), len(self._columns))

    def matrix(self) -> Matrix:
        values_sg = np.full((len(self._columns), len(self._place_of)), np.nan, dtype=np.float32)
        for row, (places, values) in zip(values_sg, self._columns, strict=True):
            row[places] = values
        probes = [probe.rstrip("\t") for probe in self._place_of]
        return Matrix(probes, self._names, values_sg, samples_in=None)

    def _places(self, probes: list[str]) -> np.ndarray:
        if len(set(probes)) < len(probes):
            seen = Counter[str]()
            distinct = []
            for probe in probes:
                distinct.append(probe + "\t" * seen[probe])
                seen[probe] += 1
            probes = distinct
        return np.array([self._place_of.setdefault(probe, len(self._place_of)) for probe in probes], dtype=np.int32)
