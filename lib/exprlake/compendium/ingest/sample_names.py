"""Matching the names in a sheet to those in a matrix, when tools have respelt one or the other."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

_ENDINGS = re.compile(r"(?i)([._](cel|chp|bam|sam|gpr|idat|txt|fastq|fq|gz|bz2))+$")


def _bare(name: str) -> str:
    """Without its folder and the endings of a data file."""
    stem = _ENDINGS.sub("", name)
    return unicodedata.normalize("NFC", re.split(r"[/\\]", stem)[-1] if stem != name else name).casefold()


def _unmangled(name: str) -> str:
    """R puts an X before a digit, and a dot in place of any character that a variable's name cannot have."""
    return re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", _bare(name)))


def loosest(name: str) -> str:
    """Files are named after their GEO sample or TCGA aliquot, and spreadsheets drop leading zeros."""
    name = _unmangled(name)
    stem = re.fullmatch(r"(gsm\d+)\..*|(tcga\.\w\w\.\w{4}\.\d\d).*|0+(\d+)", name)
    return stem[stem.lastindex or 0] if stem else name


class Pairing(NamedTuple):
    """How a sheet's names were matched to a matrix's samples."""

    name_of: dict[str, str]
    """By sample, its name in the sheet."""
    ambiguous: list[str]
    """Names that fit several samples, or share one with other names."""
    by_patient: bool = False
    """Whether the names are patients', each of whom may have several samples."""


def pair_names(names: Iterable[str], samples: Iterable[str]) -> Pairing:
    """By ever looser spellings, and only where one name and one sample are alone in having a spelling."""
    open_names = list(dict.fromkeys(filter(None, names)))
    open_samples = list(samples)
    name_of = {name: name for name in set(open_names).intersection(open_samples)}
    ambiguous: list[str] = []
    for spelling in (_bare, _unmangled, loosest):
        taken = set(name_of.values())
        open_names = [name for name in open_names if name not in taken]
        open_samples = [name for name in open_samples if name not in name_of]
        if not open_names or not open_samples:
            return Pairing(name_of, [])
        by_spelling = _grouped(open_samples, spelling)
        ambiguous = []
        for key, alike in _grouped(open_names, spelling).items():
            if len(alike) == 1 == len(by_spelling.get(key, ())):
                name_of[by_spelling[key][0]] = alike[0]
            elif key in by_spelling:
                ambiguous += alike
    return Pairing(name_of, ambiguous)


def pair_patients(patients: Iterable[str], samples: Iterable[str]) -> Pairing:
    """A TCGA barcode starts with its patient's, who may have several samples."""
    by_spelling = {_unmangled(name): name for name in patients if name.upper().startswith("TCGA")}
    patient_of = {sample: _unmangled(sample)[:12] for sample in samples}
    name_of = {sample: by_spelling[patient] for sample, patient in patient_of.items() if patient in by_spelling}
    return Pairing(name_of, [], by_patient=True)


def _grouped(names: list[str], spelling: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(spelling(name), []).append(name)
    return groups
