"""A file's bytes, unpacked, as text or as a stream of lines; and what counts as missing in text."""

import io
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from xopen import xopen

from exprlake.errors import InputError
from exprlake.paths import open_input

MAX_BYTES = 2**30
"""For a file that is read whole."""
MAX_STREAMED_BYTES = 16 * 2**30
MAX_LINE_BYTES = 32 * 2**20
UNDECODED = "\ufffd"
"""What stands for bytes that are not text."""
_CHUNK_BYTES = 4 * 2**20
_PEEK_BYTES = 2**17
_PEEK_LINES = 40

_MISSING = ("", "NA", "N/A", "N.A.", "NaN", "Null", "<NA>", "#N/A", "#NUM!", "#DIV/0!", "#VALUE!", "#NULL!", "\\N")
_MISSING_IN_CBIOPORTAL = ("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]", "[Discrepancy]")
_MISSING_IN_GDC = ("'--",)
MISSING = frozenset(
    spelling
    for word in (*_MISSING, *_MISSING_IN_CBIOPORTAL, *_MISSING_IN_GDC)
    for spelling in (word, word.lower(), word.upper())
)
"""Missing wherever it stands. Among numbers more is: see ``numerals.NO_NUMBER``."""


class _SmallReads(io.BufferedReader):
    """Keeps a decompressor from reading far ahead, which would hide the rate at which a file unpacks."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: 2**15])


def unpacked(path: str, limit: int) -> Iterator[bytes]:
    """A file's bytes in chunks. One that unpacks at a rate that leads well past ``limit`` is refused early."""
    with open_input(path) as raw:
        size = 0
        packed_size = raw.size()
        try:
            with xopen(_SmallReads(raw), "rb", threads=0) as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    size += len(chunk)
                    expected = size * packed_size / raw.tell() if size > 4 * _CHUNK_BYTES else 0
                    _check(path, max(size, packed_size, expected / 1.5), limit)
                    yield chunk
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each codec has a class of its own
            raise InputError(f"{path}: the compressed file is cut off or damaged ({error}).") from error


def check_length(path: str) -> None:
    """Refuse a file that is past every limit before any of it is read."""
    with open_input(path) as raw:
        _check(path, raw.size(), MAX_STREAMED_BYTES)


def _check(path: str, size: float, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path}: holds over {limit / 2**30:g} GiB, the limit for such a file.")


def read_bytes(path: str) -> bytes:
    """A whole file, unpacked if it is compressed."""
    return b"".join(unpacked(path, MAX_BYTES))


def decode(data: bytes, encoding: str = "utf-8-sig") -> str:
    """Bytes as text, with each accented letter as one character, however it was saved."""
    return unicodedata.normalize("NFC", data.decode(encoding, errors="replace"))


def read_text(path: str) -> str:
    """A whole file as UTF-8, with ``UNDECODED`` for any bytes that are not."""
    return decode(read_bytes(path))


def require_legible(path: str, text: str, first_line: int = 1, advice: str = "") -> str:
    """Return ``text``, unless it has holes where bytes could not be decoded: no name may be stored so."""
    holes = [text.index(mark) for mark in (UNDECODED, "\0") if mark in text]
    if holes:
        line = first_line + text.count("\n", 0, min(holes))
        raise InputError(f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8{advice}.")
    return text


def require_text(path: str, text: str, advice: str = "") -> None:
    """Refuse UTF-16 and binary files, which show themselves by a zero byte near their start."""
    if "\0" in text[:200]:
        require_legible(path, text[:200], advice=advice)


class Lines:
    """A place in a text file that is never held whole. Every line ends in ``\\n``."""

    def __init__(self, path: str, chunks: Iterable[bytes] | None = None) -> None:
        self.path = path
        self.number = 1
        """Of the next line."""
        self._blocks = self._whole_lines(unpacked(path, MAX_STREAMED_BYTES) if chunks is None else chunks)
        self._block = next(self._blocks, b"").removeprefix(b"\xef\xbb\xbf")
        self._at = 0

    def peek(self) -> str:
        """The next lines, without moving on: 40 of them or 128 KiB, whichever is more."""
        size = 0
        for count in range(_PEEK_LINES):
            if count > 3 and size > _PEEK_BYTES * _PEEK_LINES:
                break
            if self._at + size == len(self._block):
                self._block = self._block[self._at :] + next(self._blocks, b"")
                self._at = 0
            size = max(size, self._block.find(b"\n", self._at + size) + 1 - self._at)
        end = self._block.rfind(b"\n", self._at, self._at + max(size, _PEEK_BYTES)) + 1
        return decode(self._block[self._at : end])

    def starts_with(self, *words: str) -> bool:
        """Whether the next line that is not blank does, whatever its quotes and letter case."""
        return self.peek().lstrip('"\n\t ')[:64].lower().startswith(words)

    def read(self) -> str:
        """The next line, or nothing at the end of the file."""
        return decode(self._take(self._block.index(b"\n", self._at) + 1)) if self._has_more() else ""

    def skip_to(self, number: int) -> None:
        """Move on to the line of this number."""
        while self.number < number and self.read():
            pass

    def blocks(self, until: bytes = b"") -> Iterator[tuple[int, bytes]]:
        """Runs of lines, each with its first's number, up to a line that starts with a character of ``until``."""
        while self._has_more():
            end = len(self._block)
            for mark in until:
                end = self._line_starting(mark, end)
            if end == self._at:
                return
            yield self.number, self._take(end)

    def _line_starting(self, mark: int, end: int) -> int:
        """Where the next line that starts with the byte ``mark``, quoted or not, begins; or else ``end``."""
        place = self._at
        while True:
            place = self._block.find(mark, place, end)
            if place < 0:
                return end
            start = self._block.rfind(b"\n", 0, place) + 1
            if self._block[start:place] in (b"", b'"'):
                return start
            place = self._block.index(b"\n", place)

    def _has_more(self) -> bool:
        if self._at == len(self._block):
            self._block = next(self._blocks, b"")
            self._at = 0
        return bool(self._block)

    def _take(self, end: int) -> bytes:
        taken = self._block[self._at : end]
        self._at = end
        self.number += taken.count(b"\n")
        return taken

    def _whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        rest = b""
        for chunk in chunks:
            data = rest + chunk
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            block = data[:end]
            rest = data[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(f"{self.path}: has a line of over {MAX_LINE_BYTES >> 20} MiB, which is the limit.")
            if block:
                yield _newlines(block)
        if rest:
            yield _newlines(rest + b"\n")


def _newlines(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
