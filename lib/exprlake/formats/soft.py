"""GEO's SOFT files: DataSets, families, samples and platforms, in today's dialect and the old lower-case one."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from exprlake.errors import InputError, counted, few
from exprlake.formats.geo import describe_sample, no_values
from exprlake.formats.headings import GENE_HEADINGS, find_heading, folded
from exprlake.formats.matrix import Matrix, check_size
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import Numbers
from exprlake.formats.rows import tab_cells
from exprlake.formats.symbols import genes_in
from exprlake.formats.text import Lines

_STATED_SCALES = {"log2 ratio": "log-ratio", "log10 ratio": "log10-ratio", "z-score": "z-score"}


@dataclass
class Record:
    kind: str
    name: str
    fields: list[tuple[str, str]] = field(default_factory=list)
    """Lower-case tags and their values. A column's description has the tag ``#`` and its heading."""
    table: Matrix | None = None

    def all(self, tag: str) -> list[str]:
        return [value for name, value in self.fields if name == tag]

    def first(self, tag: str) -> str:
        return next(iter(self.all(tag)), "")


def records(lines: Lines) -> Iterator[Record]:
    record, in_table = Record("", ""), False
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
            record.table = _body(lines, record, tab_cells(line.rstrip())).read(lines, until=b"!^")
    if in_table:
        raise InputError(f"{lines.path}: is cut off; the table of {record.name or record.kind} has no end line.")
    yield record


def _body(lines: Lines, record: Record, header: list[str]) -> Body:
    body = partial(Body, header, numbers=Numbers("\t", "."), short_rows=True, quotes=False)
    if record.kind == "dataset":  # the full form has annotation after the samples
        samples = [i for i, name in enumerate(header) if re.fullmatch(r"GSM\d+", name)] or range(2, len(header))
        return body([0, 1], samples, short_rows=len(samples) + 2 < len(header))
    if record.kind == "sample":
        if (value := find_heading(header, ["value"])) is None:
            raise InputError(f"{lines.path}: sample {record.name} has no VALUE column; it has {few(header)}.")
        return body([find_heading(header, ["idref"]) or 0], [value])
    return body([0, *(i for i, name in enumerate(header) if i and folded(name) in GENE_HEADINGS)], [])


def platform_genes(record: Record) -> dict[str, str]:
    genes = record.table and genes_in(record.table.annotations)
    return dict(zip(record.table.features, genes, strict=True)) if record.table and genes else {}


def read_soft(lines: Lines) -> list[Matrix]:
    """A DataSet; or else the samples, as one study for each platform."""
    others: list[Record] = []
    samples: dict[str, _Samples] = {}
    for record in records(lines):
        if record.kind == "sample" and record.table and record.table.features:
            samples.setdefault(record.first("sample_platform_id"), _Samples(lines.path)).add(record, record.table)
        else:
            others.append(record)
    if dataset := next((r.table for r in others if r.kind == "dataset" and r.table), None):
        return [_dataset(dataset, others)]

    series = [record for record in others if record.kind == "series"]
    empty = [record.name for record in others if record.kind == "sample"]
    if not samples and (series or empty):
        listed = series[0].all("series_sample_id") if series else empty
        raise no_values(lines.path, len(listed), series[0].all("series_supplementary_file") if series else [])
    if not samples:
        raise InputError(f"{lines.path}: has no values. A platform's file goes after --platforms.")

    matrices = [of_platform.matrix() for of_platform in samples.values()]
    genes = {record.name: platform_genes(record) for record in others if record.kind == "platform"}
    for platform, matrix in zip(samples, matrices, strict=True):
        matrix.platform = platform or None
        if len(series) == 1:
            matrix.accession = series[0].name
        elif len(matrix.samples) == 1:
            matrix.accession = matrix.samples[0]
        if len(matrices) > 1 or (len(series) == 1 and len(series[0].all("series_platform_id")) > 1):
            matrix.name_by_platform()
        if genes.get(platform):
            matrix.annotations["symbol"] = [genes[platform].get(probe, "") for probe in matrix.features]
    listed = series[0].all("series_sample_id") if len(series) == 1 else []
    if absent := sorted({*empty, *listed} - {sample for matrix in matrices for sample in matrix.samples}):
        matrices[0].notes.append(f"The file has no values for {counted(len(absent), 'sample')} ({few(absent, 3)}).")
    return matrices


def _dataset(matrix: Matrix, others: list[Record]) -> Matrix:
    fields = dict(pair for record in others if record.kind == "dataset" for pair in record.fields)
    kind = fields.get("dataset_value_type", "").lower()
    matrix.accession = next(record.name for record in others if record.kind == "dataset") or None
    matrix.platform, matrix.samples_in = fields.get("dataset_platform"), None
    matrix.scale, matrix.two_colour = _STATED_SCALES.get(kind), "ratio" in kind
    for sample in matrix.samples:
        title, _, source = fields.get(f"#{sample.lower()}", "").partition(": ")[2].partition("; src: ")
        describe_sample(matrix, sample, [("sample_title", title), ("sample_source_name", source)])
    for subset in (record for record in others if record.kind == "subset"):
        for sample in subset.first("subset_sample_id").split(","):
            matrix.describe(sample.strip(), subset.first("subset_type"), subset.first("subset_description"))
    return matrix


@dataclass
class _Samples:
    """One platform's samples, each of which may list other probes, or list them in another order."""

    path: str
    places: dict[str, int] = field(default_factory=dict)
    """By probe, with a tab added for each time that the sample has listed it before."""
    columns: list[tuple[Record, np.ndarray, np.ndarray]] = field(default_factory=list)
    last_probes: list[str] = field(default_factory=list)

    def add(self, record: Record, table: Matrix) -> None:
        places = self.columns[-1][1] if table.features == self.last_probes else self._places(table.features)
        self.columns.append((record, places, table.values_sg[0].copy()))
        self.last_probes, record.table = table.features, None
        check_size(self.path, len(self.places), len(self.columns))

    def _places(self, probes: list[str]) -> np.ndarray:
        if len(set(probes)) < len(probes):
            seen, keys = Counter[str](), []
            for probe in probes:
                keys.append(probe + "\t" * seen[probe])
                seen[probe] += 1
            probes = keys
        return np.array([self.places.setdefault(probe, len(self.places)) for probe in probes], dtype=np.int32)

    def matrix(self) -> Matrix:
        values_sg = np.full((len(self.columns), len(self.places)), np.nan, dtype=np.float32)
        names = [record.name for record, _, _ in self.columns]
        matrix = Matrix([probe.rstrip("\t") for probe in self.places], names, values_sg, samples_in=None)
        for row, (record, places, values) in zip(values_sg, self.columns, strict=True):
            row[places] = values
            describe_sample(matrix, record.name, record.fields)
        return matrix
