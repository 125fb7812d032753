"""Count matrices of binding sites, in JASPAR's and TRANSFAC's formats."""

import re
from collections.abc import Iterator

import numpy as np

from exprlake.errors import InputError
from exprlake.formats.text import read_text

BASES = "ACGT"
MAX_POSITIONS = 100
Record = tuple[str, dict[str, list[str]]]
"""A motif's name and, by base, its count at each position, as text. A malformed motif lacks some base."""


def read_motifs(path: str) -> dict[str, np.ndarray]:
    """Positions by A, C, G and T. A matrix is named ``factor (accession)`` where the file gives both."""
    text = read_text(path).strip()
    records = _jaspar(text) if text.startswith(">") else _transfac(text)
    motifs = {}
    for name, cells in records:
        try:
            counts = np.array([cells[base] for base in BASES], dtype=float).T
        except (KeyError, ValueError):
            raise InputError(f"{path}: matrix {name} needs a number for A, C, G and T at every position.") from None
        if not 0 < len(counts) <= MAX_POSITIONS:
            raise InputError(f"{path}: matrix {name} has {len(counts)} positions; it may have 1 to {MAX_POSITIONS}.")
        if not np.isfinite(counts).all() or (counts < 0).any() or not counts.sum(axis=1).all():
            raise InputError(f"{path}: matrix {name} must hold counts or frequencies, with some at every position.")
        if name in motifs:
            raise InputError(f"{path}: two matrices are named {name}.")
        motifs[name] = counts
    if not motifs:
        raise InputError(f"{path}: holds no JASPAR or TRANSFAC matrix.")
    return motifs


def _jaspar(text: str) -> Iterator[Record]:
    """A header, then a row per base; rows without a letter are in the order A, C, G, T."""
    for number, record in enumerate(f"\n{text}".split("\n>")[1:], start=1):
        header, *lines = record.split("\n")
        accession, *factor = header.split() or [""]
        rows = [re.sub(r"[\[\]|:]", " ", line).split() for line in lines]
        rows = [words for words in rows if words]
        lettered = {words[0].upper(): words[1:] for words in rows if words[0].isalpha()}
        cells = lettered or dict(zip(BASES, rows, strict=False))
        yield _name(" ".join(factor), accession, number), cells if len(rows) == len(BASES) else {}


def _transfac(text: str) -> Iterator[Record]:
    """Tagged lines up to ``//``: ``P0`` names the columns, and numbered lines are the positions."""
    for number, record in enumerate(re.split(r"^//.*", text, flags=re.MULTILINE), start=1):
        lines = [line.split() for line in record.splitlines() if line.strip()]
        tagged = {tag: " ".join(words) for tag, *words in lines}
        bases = (tagged.get("P0") or tagged.get("PO", "")).upper().split()
        if bases:
            rows = [words + [""] * len(bases) for tag, *words in lines if tag.isdigit()]
            cells = {base: [row[k] for row in rows] for k, base in enumerate(bases)}
            yield _name(tagged.get("ID") or tagged.get("NA", ""), tagged.get("AC", ""), number), cells


def _name(factor: str, accession: str, number: int) -> str:
    return f"{factor} ({accession})" if factor and accession else factor or accession or f"number {number}"
