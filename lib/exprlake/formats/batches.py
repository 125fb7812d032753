"""A text matrix read some rows at a time, for one that is too large to hold."""

import re
from collections.abc import Iterator

from exprlake.errors import InputError
from exprlake.formats import gct, magetab
from exprlake.formats.detect import read_matrices
from exprlake.formats.matrix import Hints, Matrix, check_size
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import Numbers
from exprlake.formats.plain_matrix import read_plain_matrix
from exprlake.formats.rows import Row, peek_rows
from exprlake.formats.text import Lines

BATCH_BYTES = 48 * 2**20
"""Of text. Its values take at most twice as much, and as much again while they are put together."""
_NOT_TEXT = re.compile(r"(?i)\.(h5ad|parquet|rds|rda|rdata|xls[xmb]?|ods|zip|tar|tgz)(\.\w+)?$")


class _Batches(Lines):
    """Lines of which a reader of rows gets one batch each time that it asks."""

    has_ended = False

    def blocks(self, until: bytes = b"") -> Iterator[tuple[int, bytes]]:
        size = 0
        for number, block in super().blocks(until):
            yield number, block
            size += len(block)
            if size >= BATCH_BYTES:
                return
        self.has_ended = True


def read_batches(path: str, hints: Hints) -> Iterator[Matrix]:
    """A file's one matrix, as consecutive batches of features. Only the first has descriptions and notes.

    Plain text and GCT 1.2 are streamed. Any other file is one batch, and so is a table with samples in rows.
    """
    batches = None if _NOT_TEXT.search(path) or hints.samples_in == "rows" else _stream(path, hints)
    first = next(batches, None) if batches else None
    if batches and first:
        yield first
        yield from batches
        return
    matrix, *others = read_matrices(path, hints)
    if others:
        raise InputError(f"{path}: holds several studies already, so it cannot be split.")
    is_turned = hints.samples_in and matrix.samples_in and hints.samples_in != matrix.samples_in
    yield matrix.transposed() if is_turned else matrix


def _stream(path: str, hints: Hints) -> Iterator[Matrix]:
    """Nothing, if the file is small or has a layout that must be read whole."""
    lines = _Batches(path)
    if lines.starts_with("!", "^", "<", "#1.3", "##annotation"):
        return
    if lines.starts_with("#1.2"):
        lines.skip_to(3)
    rows, separator = peek_rows(lines)
    if not rows or gct.is_res(rows) or magetab.is_data_matrix(rows):
        return
    first = read_plain_matrix(lines, rows, separator, hints)
    body = None if lines.has_ended else _body_like(first, rows, Numbers.given(separator, hints.decimal))
    if body is None:
        return
    features = len(first.features)
    yield first
    while not lines.has_ended:
        batch = body.read(lines)
        features += len(batch.features)
        check_size(path, features, 1)
        yield batch
        del batch  # before the next one is read


def _body_like(first: Matrix, rows: list[Row], numbers: Numbers) -> Body | None:
    """How to read the later rows into the columns that the first batch was found to have."""
    header = next((row.trimmed for row in rows if set(first.samples) <= set(row.cells)), None)
    if header is None:
        return None
    if not first.corner and header[0]:  # R writes no heading above its row names
        header = ["", *header]
    place_of = {heading: place for place, heading in enumerate(header)}
    texts = [header.index(first.corner), *(place_of[heading] for heading in first.annotations)]
    return Body(header, texts, [place_of[sample] for sample in first.samples], numbers)
