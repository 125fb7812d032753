"""GEO's series matrices, and the words in which all of GEO's formats describe a sample."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from exprlake.errors import InputError, counted, few
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import Numbers
from exprlake.formats.rows import tab_cells
from exprlake.formats.text import Lines

Fields = Sequence[tuple[str, str]]
"""What GEO says of one sample or series: lower-case tags, each with its text."""

_DESCRIBING = re.compile(r"sample_(title|source_name|characteristics|description|organism)(?:_ch(\d))?")
_PAIR = re.compile(r"([^:=;]{1,80}?)\s*(?::(?!//)| = )\s*(.*)", re.DOTALL)
_OTHER_STRATEGIES = re.compile(r"(?i).*(chip|atac|bisulfite|dnase|mnase|medip|mbd|mre|faire|hi-c|chia-pet).*")


class SkippedPart(InputError):
    """A part of a series that gives no study, such as its methylation arrays. That is no fault of the series."""


@dataclass
class SeriesMatrix(Matrix):
    """A study from GEO."""

    relation: str | None = None
    """``SuperSeries`` or ``SubSeries``, for a series that shares its samples with others."""


@dataclass(frozen=True)
class SeriesHeader:
    """The lines above a series matrix's table, each as its lower-case tag and its cells."""

    lines: list[tuple[str, list[str]]]

    def stated(self, tag: str) -> list[str]:
        """The different values of a tag."""
        return list(dict.fromkeys(cell for name, cells in self.lines if name == tag for cell in cells if cell))

    @property
    def series(self) -> Fields:
        return [(tag, cell) for tag, cells in self.lines if tag.startswith("series_") for cell in cells]

    @property
    def samples(self) -> list[str]:
        return next((cells for tag, cells in self.lines if tag == "sample_geo_accession"), [])

    @property
    def platform(self) -> str | None:
        return next(iter(self.stated("sample_platform_id") or self.stated("series_platform_id")), None)

    def by_sample(self, names: Sequence[str] | None = None) -> dict[str, Fields]:
        """Each sample's fields, under its accession or else under ``names``."""
        of_samples = [(tag, cells) for tag, cells in self.lines if tag.startswith("sample_")]
        return {
            name: [(tag, cells[place]) for tag, cells in of_samples if place < len(cells)]
            for place, name in enumerate(self.samples if names is None else names)
            if name
        }


def is_series_matrix(lines: Lines) -> bool:
    """Whether the next lines are a GEO series matrix's header."""
    return lines.starts_with("!series_", "!sample_")


def read_header(lines: Lines) -> SeriesHeader:
    """Read up to the table. A line with no tag goes on from the one before, as a cell may hold a carriage return."""
    whole_lines: list[str] = []
    while line := lines.read():
        if line.lstrip('"').lower().startswith("!series_matrix_table_begin"):
            rows = map(tab_cells, whole_lines)
            return SeriesHeader([(tag.removeprefix("!").lower(), cells) for tag, *cells in rows])
        if line.lstrip('" ').lower().startswith(("!series_", "!sample_")) or not whole_lines:
            whole_lines.append(line.rstrip("\n"))
        elif line.strip():
            whole_lines[-1] += " " + line.rstrip("\n")
    raise InputError(f"{lines.path}: is cut off; it has no !series_matrix_table_begin line.")


def read_series_matrix(lines: Lines, hints: Hints) -> list[Matrix]:
    """The file's study; or one for each organism, in the rare file that has several."""
    path = lines.path
    header = read_header(lines)
    require_expression(path, header.series, header.by_sample())
    supplements = header.stated("series_supplementary_file")
    headings = tab_cells(lines.read().rstrip())
    if headings[0].startswith("!"):
        raise no_values(path, len(header.by_sample()), supplements)
    if len(headings) < 2:
        raise InputError(f"{path}: line {lines.number - 1} should name the samples, with tabs between them.")
    body = Body(headings, [0], range(1, len(headings)), Numbers.given("\t", hints.decimal))
    matrix = body.read(lines, until=b"!")
    if "series_matrix_table_end" not in lines.read().lower():
        raise InputError(f"{path}: is cut off; it has no !series_matrix_table_end line.")
    if not any(matrix.features):
        raise no_values(path, len(matrix.samples), supplements)
    return _as_series(matrix, header)


def with_ncbi_counts(path: str, counts: Matrix) -> list[Matrix]:
    """The studies of a series matrix that has no values, from NCBI's table of counts for its whole series."""
    header = read_header(Lines(path))
    described = set(header.samples)
    places = [place for place, sample in enumerate(counts.samples) if sample in described]
    if not places:
        error = SkippedPart if len(header.stated("series_platform_id")) > 1 else InputError
        raise error(f"{path}: NCBI's counts have none of its samples ({few(header.samples, 3)}).")
    matrix = with_samples(counts, places)
    matrix.unit = "counts"
    matrix.program = "featureCounts"
    matrix.notes.append("Values are NCBI's own counts.")
    if absent := sorted(described - set(counts.samples)):
        matrix.notes.append(f"NCBI has no counts for {counted(len(absent), 'sample')} ({few(absent, 3)}).")
    return _as_series(matrix, header)


def _as_series(matrix: Matrix, header: SeriesHeader) -> list[Matrix]:
    """Values as the studies of the series that a header describes."""
    names = header.samples if set(header.samples) & set(matrix.samples) else matrix.samples
    matrix.samples_in = None
    matrix.accession = next(iter(header.stated("series_geo_accession")), None)
    matrix.platform = header.platform
    if len(header.stated("series_platform_id")) > 1:
        matrix.name_by_platform()
    return expression_studies(matrix, header.series, header.by_sample(names))


def expression_studies(matrix: Matrix, series: Fields, samples: Mapping[str, Fields]) -> list[Matrix]:
    """Describe one platform's samples, leave out those that measure DNA, and make a study of each organism."""
    by_organism: dict[str, list[int]] = {}
    of_dna = []
    for place, sample in enumerate(matrix.samples):
        fields = samples.get(sample, ())
        if measures_dna(fields):
            of_dna.append(sample)
        else:
            by_organism.setdefault(_first(fields, "sample_organism_ch1", "sample_organism"), []).append(place)
    if of_dna:
        matrix.notes.append(f"{counted(len(of_dna), 'sample')} of DNA left out ({few(of_dna, 3)}).")
    if "" in by_organism and len(by_organism) == 2:  # a sample that states none is of the others' organism
        stated = next(filter(None, by_organism))
        by_organism = {stated: sorted(place for places in by_organism.values() for place in places)}

    studies: list[Matrix] = []
    for organism, places in by_organism.items():
        study = SeriesMatrix(**vars(with_samples(matrix, places)), relation=relation_of(series))
        study.organism = organism or None
        if len(by_organism) > 1:
            species = re.sub(r"\W+", "_", organism)
            study.part = f"{study.part}-{species}" if study.part else species
            study.accession = study.accession and f"{study.accession}-{species}"
        for sample in study.samples:
            describe_sample(study, sample, samples.get(sample, ()))
        studies.append(study)
    return studies


def with_samples(matrix: Matrix, places: Sequence[int]) -> Matrix:
    """Some of a matrix's samples, as a matrix that shares nothing with other such parts."""
    if len(places) == len(matrix.samples):
        return matrix
    samples = [matrix.samples[place] for place in places]
    descriptions = {
        key: {sample: values[sample] for sample in samples if sample in values}
        for key, values in matrix.descriptions.items()
    }
    return replace(
        matrix,
        samples=samples,
        values_sg=matrix.values_sg[np.array(places, dtype=int)],
        descriptions={key: values for key, values in descriptions.items() if values},
        annotations=dict(matrix.annotations),
        notes=list(matrix.notes),
        wording=list(matrix.wording),
    )


def measures_dna(sample: Fields) -> bool:
    """Whether a sample is of methylation, genotypes, copy number or chromatin, by its type and its molecules."""
    molecules = [text.lower() for tag, text in sample if tag.startswith("sample_molecule") and text]
    if _OTHER_STRATEGIES.fullmatch(_first(sample, "sample_library_strategy")):
        return True
    if molecules:
        return all(molecule == "genomic dna" for molecule in molecules)
    return _first(sample, "sample_type").lower() == "genomic"


def require_expression(path: str, series: Fields, samples: Mapping[str, Fields]) -> None:
    """Refuse a file in which every sample measures DNA, before its values are read."""
    if samples and all(map(measures_dna, samples.values())):
        kinds = {text for tag, text in series if tag == "series_type"}
        has_other_parts = relation_of(series) == "SuperSeries" or any("xpression" in kind for kind in kinds)
        error = SkippedPart if has_other_parts else InputError
        raise error(f"{path}: its samples are of DNA, as for methylation or genotypes, and measure no expression.")


def relation_of(series: Fields) -> str | None:
    """``SuperSeries`` or ``SubSeries`` if the series says that it is one, and else None."""
    relations = [text for tag, text in series if tag == "series_relation"]
    return next((kind for kind in ("SuperSeries", "SubSeries") if any(r.startswith(kind) for r in relations)), None)


def no_values(path: str, samples: int, supplements: Iterable[str]) -> InputError:
    """The error for a series with no values. It names the supplementary files, which may have them."""
    files = few((url.rpartition("/")[2] for url in supplements), 3)
    named = f" ({files})" if files else ""
    return InputError(
        f"{path}: the series describes {counted(samples, 'sample')} but has no values, as is usual for sequencing. "
        f"Ingest a supplementary file{named}, with this file as --samples."
    )


def labels_in(text: str, key: str = "characteristics") -> list[tuple[str, str]]:
    """``age: 61`` as a key and a value, and likewise ``age: 61; sex: F``. Any other text goes under ``key``."""
    pairs = [_PAIR.fullmatch(part.strip()) for part in text.rstrip("; ").split(";")]
    if not all(pairs):
        pairs = [_PAIR.fullmatch(text)]
    return [(pair[1], pair[2]) if pair else (key, text) for pair in pairs]


def describe_sample(matrix: Matrix, sample: str, fields: Fields) -> None:
    """Each cell carries its own key, as samples need not list the same keys, or in the same order."""
    for tag, text in fields:
        if tag == "sample_channel_count" and text == "2":
            matrix.two_colour = True
        described = _DESCRIBING.fullmatch(tag)
        if not described or not text:
            continue
        subject, channel = described.groups()
        suffix = "" if channel in (None, "1") else f" ch{channel}"
        labels = labels_in(text) if subject == "characteristics" else [(subject, text)]
        for key, value in labels:
            matrix.describe(sample, key + suffix, value)


def _first(fields: Fields, *tags: str) -> str:
    return next((text for tag, text in fields if tag in tags and text), "")
