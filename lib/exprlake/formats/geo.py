"""GEO's series matrices, and the words in which all of GEO's formats describe a sample."""

import re
from collections.abc import Iterable

from exprlake.errors import InputError, counted, few
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import Numbers
from exprlake.formats.rows import tab_cells
from exprlake.formats.text import Lines

_DESCRIBING = re.compile(r"sample_(title|source_name|characteristics|description|organism)(?:_ch(\d))?")
_PAIR = re.compile(r"([^:=;]{1,80}?)\s*(?::(?!//)| = )\s*(.*)", re.DOTALL)


def labels_in(text: str, key: str = "characteristics") -> list[tuple[str, str]]:
    """``age: 61`` as a key and a value, and likewise ``age: 61; sex: F``. Any other text goes under ``key``."""
    pairs = [_PAIR.fullmatch(part.strip()) for part in text.rstrip("; ").split(";")]
    if not all(pairs):
        pairs = [_PAIR.fullmatch(text)]
    return [(pair[1], pair[2]) if pair else (key, text) for pair in pairs]


def describe_sample(matrix: Matrix, sample: str, fields: Iterable[tuple[str, str]]) -> None:
    """Each cell carries its own key, as samples need not list the same keys, or in the same order."""
    for tag, text in fields:
        if tag == "sample_channel_count" and text == "2":
            matrix.two_colour = True
        elif text and (found := _DESCRIBING.fullmatch(tag)):
            channel = "" if found[2] in (None, "1") else f" ch{found[2]}"
            for key, value in labels_in(text) if found[1] == "characteristics" else [(found[1], text)]:
                matrix.describe(sample, key + channel, value)


def describe_samples(matrix: Matrix, samples: list[str], fields: list[tuple[str, list[str]]]) -> None:
    of_samples = [(tag, cells) for tag, cells in fields if tag.startswith("sample_")]
    for place, sample in enumerate(samples):
        describe_sample(matrix, sample, ((tag, cells[place]) for tag, cells in of_samples if place < len(cells)))


def is_series_matrix(lines: Lines) -> bool:
    return lines.starts_with("!series_", "!sample_")


def no_values(path: str, samples: int, supplements: Iterable[str]) -> InputError:
    files = few((url.rpartition("/")[2] for url in supplements), 3)
    return InputError(
        f"{path}: the series describes {counted(samples, 'sample')} but has no values, as is usual for sequencing. "
        f"Ingest a supplementary file{f' ({files})' if files else ''}, with the series matrix as --samples."
    )


def series_fields(lines: Lines) -> list[tuple[str, list[str]]]:
    """The lines above a series matrix's table, each as its lower-case tag and its cells."""
    fields: list[tuple[str, list[str]]] = []
    while line := lines.read():
        tag, *cells = tab_cells(line)
        if tag.lower() == "!series_matrix_table_begin":
            return fields
        fields.append((tag.removeprefix("!").lower(), cells))
    raise InputError(f"{lines.path}: is cut off; it has no !series_matrix_table_begin line.")


def stated(fields: list[tuple[str, list[str]]], tag: str) -> list[str]:
    return list(dict.fromkeys(cell for name, cells in fields if name == tag for cell in cells if cell))


def read_series_matrix(lines: Lines, hints: Hints) -> Matrix:
    path, fields = lines.path, series_fields(lines)
    header = tab_cells(lines.read().rstrip())
    if header[0].startswith("!"):
        raise no_values(path, len(stated(fields, "sample_geo_accession")), stated(fields, "series_supplementary_file"))
    if len(header) < 2:
        raise InputError(f"{path}: line {lines.number - 1} should name the samples, with tabs between them.")
    matrix = Body(header, [0], range(1, len(header)), Numbers.given("\t", hints.decimal)).read(lines, until=b"!")
    if "series_matrix_table_end" not in lines.read().lower():
        raise InputError(f"{path}: is cut off; it has no !series_matrix_table_end line.")
    if not any(matrix.features):
        raise no_values(path, len(matrix.samples), stated(fields, "series_supplementary_file"))

    described = next((cells for tag, cells in fields if tag == "sample_geo_accession"), [])
    described = described if set(described) & set(matrix.samples) else matrix.samples
    describe_samples(matrix, described, fields)
    matrix.samples_in = None
    matrix.accession = next(iter(stated(fields, "series_geo_accession")), None)
    matrix.platform = next(iter(stated(fields, "sample_platform_id") or stated(fields, "series_platform_id")), None)
    if len(stated(fields, "series_platform_id")) > 1:
        matrix.name_by_platform()
    return matrix
