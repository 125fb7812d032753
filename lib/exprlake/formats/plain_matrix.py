"""Tables of no fixed layout: plain text, R's ``write.table``, PCL, CDT, featureCounts, cBioPortal and worksheets."""

from collections import Counter

import numpy as np

from exprlake.errors import InputError, counted, few
from exprlake.formats.headings import alike, folded, names_rows, not_samples
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import NO_NUMBER, Numbers, is_numeral, is_value
from exprlake.formats.rows import Row, doubtful_header
from exprlake.formats.text import Lines, require_legible

_CLUSTER_ROWS = ("aid", "eweight", "eorder")
_FEATURE_COUNTS = ["geneid", "chr", "start", "end", "strand", "length"]
_CELLS_LOOKED_AT = 600
_MIN_ROWS = 12
_VALUES_COMPARED = 2_000_000


def read_plain_matrix(lines: Lines, rows: list[Row], separator: str, hints: Hints) -> Matrix:
    """Find the header and the samples' columns in the opening ``rows``, and then read all of ``lines``."""
    path = lines.path
    above, body = _split_at_values(path, rows)
    chosen = _header_row(above, body)
    require_legible(path, "".join(chosen.cells[1:]), chosen.line)
    is_from_r = _lacks_first_heading(chosen.trimmed, body, padded=chosen.cells != chosen.trimmed)
    header = ["", *chosen.trimmed] if is_from_r else chosen.trimmed
    texts, values = _roles(path, header, body, hints)
    if not values:
        raise InputError(f"{path}: no column holds expression values; line {chosen.line} has {few(header, 8)}.")
    if header[texts[0]] and not names_rows(header[texts[0]]) and all(is_value(header[i]) for i in values):
        raise InputError(
            f"{path}: line {chosen.line} should name the samples, but holds numbers ({few(header, 4)}). "
            "If they are names, call the first column 'id'."
        )

    lines.skip_to(above[-1].line + 1)
    matrix = Body(header, texts, values, Numbers.given(separator, hints.decimal)).read(lines)
    if is_from_r and not _shows_its_last_column(matrix, header, body):
        raise doubtful_header(path, chosen)
    labels = [row for row in above if row is not chosen and folded(row.cells[0]) not in _CLUSTER_ROWS]
    for number, row in enumerate(labels, 1):
        key = row.cells[0] or f"heading {number}"
        matrix.notes.append(f"Line {row.line} is read as the label '{key}'.")
        for column in values:
            matrix.describe(header[column], key, row.cell(column))
    if [folded(name) for name in header[:6]] == _FEATURE_COUNTS:
        _as_feature_counts(matrix)
    note_annotations(path, matrix)
    return matrix


def note_annotations(path: str, matrix: Matrix) -> None:
    """Say which columns are not samples, and refuse one that was taken for a sample but cannot be."""
    if names := [name for name in matrix.annotations if name]:
        matrix.notes.append(f"{counted(len(names), 'column')} not read as values: {few(names, 8)}.")
    if len(matrix.samples) < 3 or len(matrix.features) < 10:
        return
    features = int(np.clip(_VALUES_COMPARED // len(matrix.samples), 100, 2000))
    part = np.nan_to_num(matrix.values_sg[:, :features], posinf=0, neginf=0)
    whole = (part == np.rint(part)).all(axis=1)
    if 0 < 2 * whole.sum() < len(whole):
        far_above = whole & (np.median(part, axis=1) > 10 * np.quantile(abs(part[~whole]), 0.9))
        if odd := [name for name, is_odd in zip(matrix.samples, far_above, strict=True) if is_odd]:
            raise InputError(
                f"{path}: column {few(odd)} holds large whole numbers, unlike the samples. "
                "Leave it out with --ignore-columns."
            )


def _numeric_columns(rows: list[Row]) -> list[int]:
    """Those, after the first, with at least as many numbers as words."""
    width = max(len(row.cells) for row in rows)
    rows = rows[:: max(1, len(rows) // max(_CELLS_LOOKED_AT // width, _MIN_ROWS))]
    columns = (_filled_cells(rows, i) for i in range(width))
    return [i for i, cells in enumerate(columns) if i and 2 * sum(map(is_numeral, cells)) >= len(cells)]


def _filled_cells(rows: list[Row], column: int) -> list[str]:
    cells = (row.cell(column) for row in rows)
    return [cell for cell in cells if cell not in NO_NUMBER]


def _split_at_values(path: str, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows of headings and the rows of values. Titles and comments above both are dropped."""
    if len(rows) < 2:
        raise InputError(f"{path}: has no rows of values.")
    later = rows[len(rows) // 2 :]
    columns = [i for i in _numeric_columns(later) if any(row.cell(i) for row in later)]
    if not columns:
        raise InputError(f"{path}: has no column of numbers; line {later[0].line} has {few(later[0].cells)}.")

    def spans_table(row: Row) -> bool:
        """Unlike a title, it has cells over most of the values; or it is R's header, one cell short."""
        one_short = len(row.trimmed) == row.filled == len(later[-1].cells) - 1 and (row.filled > 1 or row is rows[0])
        return one_short or 2 * sum(bool(row.cell(i)) for i in columns) > len(columns)

    def is_heading(row: Row) -> bool:
        words = sum(not is_value(row.cell(i)) for i in columns)
        return folded(row.cells[0]) in _CLUSTER_ROWS or (
            words > 0 and not any(is_numeral(row.cell(i)) for i in columns)
        )

    first = next((i for i, row in enumerate(rows) if spans_table(row)), 0)
    while first + 2 < len(rows) and rows[first].cells[0].startswith("#") and is_heading(rows[first + 1]):
        first += 1
    end = next((i for i in range(first + 1, len(rows)) if not is_heading(rows[i])), len(rows))
    if end == len(rows):
        raise InputError(f"{path}: has no rows of values below line {rows[-1].line}.")
    return rows[first:end], rows[end:]


def _header_row(above: list[Row], body: list[Row]) -> Row:
    """Of several rows of headings, the one that tells the columns apart."""
    width = max(len(row.trimmed) for row in body)
    return max(
        (row for row in above if row is above[0] or folded(row.cells[0]) not in _CLUSTER_ROWS),
        key=lambda row: (min(len(set(row.cells[1:]) - {""}), width - 1), names_rows(row.cells[0])),
    )


def _lacks_first_heading(header: list[str], body: list[Row], padded: bool) -> bool:
    """R writes none above the row names, which would shift every sample by one. Rows may also end in a separator."""
    fields = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    if fields <= len(header) or not header[0]:
        return False
    overhangs = any(len(row.trimmed) > len(header) for row in body)
    if not names_rows(header[0]):
        return overhangs or not padded or alike(header[:2])
    # A heading such as "gene" is over the row names, unless it belongs to a column of text that follows them.
    last_text = min(_numeric_columns(body), default=1) - 1
    is_numbered = overhangs and all(row.cells[0].isdigit() for row in body)
    return last_text > 0 and (overhangs or not padded) and (is_numbered or last_text not in not_samples(header))


def _shows_its_last_column(matrix: Matrix, header: list[str], body: list[Row]) -> bool:
    """Whether the last heading of R's header is surely over the last column: by a value there, or by the names."""
    if any(row.cell(len(header) - 1) for row in body) or (len(header) > 2 and alike(header[1:3])):
        return True
    return matrix.samples[-1] == header[-1] and not np.isnan(matrix.values_sg[-1]).all()


def _roles(path: str, header: list[str], body: list[Row], hints: Hints) -> tuple[list[int], list[int]]:
    """The text columns, led by that of the features, and the samples' columns."""
    numeric = {*_numeric_columns(body), *range(max(len(row.cells) for row in body), len(header))}
    used = [i for i, name in enumerate(header) if name or any(row.cell(i) for row in body)]
    numeric -= not_samples(header, hints.ignore_columns)
    if len(used) > 2 and (used[1] not in numeric) and _is_row_number(header[used[0]], used[0], body):
        used = used[1:]
    elif _is_sample(header, used[0], body):
        texts = sorted((i for i in used[1:] if i not in numeric), key=lambda i: not names_rows(header[i]))
        if not texts:
            raise InputError(
                f"{path}: the first column, {header[used[0]]}, should name the features but holds values. "
                "If they are names, call it 'id'."
            )
        numeric.add(used[0])
        used = [texts[0], *(i for i in used if i != texts[0])]
    return [used[0], *(i for i in used[1:] if i not in numeric)], [i for i in used[1:] if i in numeric]


def _is_sample(header: list[str], column: int, body: list[Row]) -> bool:
    """Whether a column that stands where the names belong holds fractions, or is headed like the next."""
    cells = _filled_cells(body, column)
    if not header[column] or names_rows(header[column]) or not all(map(is_numeral, cells)):
        return False
    return alike(header[column : column + 2]) or 4 * sum(map(str.isdigit, cells)) < 3 * len(cells)


def _is_row_number(heading: str, column: int, body: list[Row]) -> bool:
    cells = [row.cell(column) for row in body]
    counts_up = any(cells == [str(n) for n in range(first, first + len(cells))] for first in (0, 1))
    return folded(heading) == "gid" or (counts_up and folded(heading) in ("", "x", "index", "row", "no", "unnamed0"))


def _as_feature_counts(matrix: Matrix) -> None:
    """Samples are named by the paths of their alignments; the last part that tells them apart is kept."""
    matrix.scale = "counts"
    matrix.program = "featureCounts"
    matrix.samples_in = None
    parts = [name.split("/") for name in matrix.samples]
    for depth in range(1, min(map(len, parts)) + 1):
        if len({each[-depth] for each in parts}) == len(parts):
            matrix.samples = [each[-depth] for each in parts]
            return
