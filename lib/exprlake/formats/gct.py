"""The Broad Institute's matrices: GCT 1.2 and 1.3, and RES."""

from exprlake.errors import InputError
from exprlake.formats.headings import folded, not_samples
from exprlake.formats.matrix import Hints, Matrix, check_size
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import Numbers, is_value
from exprlake.formats.rows import Row, split_rows
from exprlake.formats.text import MISSING, Lines, require_legible

_NO_ANNOTATION = MISSING | {"-666"}


def is_gct(rows: list[Row]) -> bool:
    """Whether these opening rows are those of a GCT file."""
    return rows[0].cells[0] in ("#1.2", "#1.3")


def is_res(rows: list[Row]) -> bool:
    """Whether these opening rows are those of a RES file."""
    header = rows[0].trimmed
    return [folded(name) for name in header[:2]] == ["description", "accession"] and not any(header[3::2])


def read_gct(lines: Lines, rows: list[Row], separator: str, hints: Hints) -> Matrix:
    """Read a GCT file. Its second line gives the size, and in 1.3 the numbers of row and sample annotations."""
    path = lines.path
    sizes = " ".join(rows[1].cells).split() if len(rows) > 2 else []
    if len(sizes) < (4 if rows[0].cells[0] == "#1.3" else 2) or not all(map(str.isdecimal, sizes)):
        raise InputError(f"{path}: a GCT file's second line gives its numbers of rows and columns; a header follows.")
    header = rows[2].trimmed
    features, samples, annotations, labels = [*map(int, sizes), 1, 0][:4]
    check_size(path, features, samples)
    require_legible(path, "".join(header), rows[2].line)
    if len(sizes) == 2 and 1 not in not_samples(header) and _holds_numbers(rows[3:], 1):
        annotations = int(len(header) == samples + 2)  # some writers leave out the descriptions
    ignored = {folded(name) for name in hints.ignore_columns}
    values = [i for i in range(1 + annotations, len(header)) if folded(header[i]) not in ignored]

    lines.skip_to(rows[2].line + 1)
    label_rows = [_label_row(lines, separator) for _ in range(labels)]
    texts = range(min(1 + annotations, len(header)))
    matrix = Body(header, texts, values, Numbers.given(separator, hints.decimal)).read(lines)
    for row in label_rows:
        for column in values:
            if row.cell(column) not in _NO_ANNOTATION:
                matrix.describe(header[column], row.cells[0], row.cell(column))
    _compare_size(matrix, features, samples, len(header) - len(texts))
    return matrix


def read_res(lines: Lines, rows: list[Row], separator: str, hints: Hints) -> Matrix:
    """Read a RES file. Each sample has a column of values, and one of calls that is ignored."""
    count = next((row for row in rows[1:3] if row.filled == 1 and row.cells[0].isdecimal()), None)
    if count is None:
        raise InputError(f"{lines.path}: a RES file's third line gives its number of rows.")
    header = [*rows[0].trimmed, ""]
    lines.skip_to(count.line + 1)
    matrix = Body(header, [1, 0], range(2, len(header), 2), Numbers.given(separator, hints.decimal)).read(lines)
    _compare_size(matrix, int(count.cells[0]), len(matrix.samples), len(matrix.samples))
    return matrix


def _holds_numbers(rows: list[Row], column: int) -> bool:
    return all(is_value(row.cell(column)) for row in rows)


def _label_row(lines: Lines, separator: str) -> Row:
    while line := lines.read():
        if rows := split_rows(lines.path, line, separator, lines.number - 1):
            return rows[0]
    raise InputError(f"{lines.path}: ends within the sample annotations that its second line announces.")


def _compare_size(matrix: Matrix, features: int, samples: int, columns: int) -> None:
    rows = len(matrix.features)
    if (features, samples) != (rows, columns):
        matrix.notes.append(
            f"The file says {features:,} rows by {samples:,} samples but holds {rows:,} by {columns:,}; "
            "what it holds was read."
        )
