"""DNA sequences in FASTA files."""

from collections.abc import Iterator

from exprlake.errors import InputError
from exprlake.formats.text import decode, read_bytes

_BASES = b"ACGTNRYSWKMBDHVXacgtnryswkmbdhvx"


def read_fasta(path: str) -> Iterator[tuple[str, bytes]]:
    """Each record's name, which is the first word of its header, and its bases in the case that they have."""
    before, *records = (b"\n" + read_bytes(path)).split(b"\n>")
    if before.strip() or not records:
        raise InputError(f"{path}: is not a FASTA file, whose first line starts with '>'.")
    for number, record in enumerate(records, start=1):
        header, _, lines = record.partition(b"\n")
        words = decode(header).split()
        bases = b"".join(lines.split())
        if not words:
            raise InputError(f"{path}: record {number} has no name.")
        strange = bases.translate(None, _BASES)
        if strange:
            raise InputError(f"{path}: record {number} ({words[0]}) holds '{decode(strange[:1])}', which is no base.")
        yield words[0], bases
