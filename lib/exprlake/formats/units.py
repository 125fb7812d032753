"""What words say of a matrix's unit: its file's name, its headings, or the name of the program that made it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NORMALISED = r"normali[sz]ed|\bnorm(?!al)|deseq|\btmm\b|size factor|upper quartile"
_COUNTS = r"(?<!\bac)(?<!\bre)(?<!dis)counts?\b|\b(num|raw)?reads\b|\bcnts?\b|\bhtseq\b"
_UNIT_WORDS = {
    "TPM": r"(\b|log|gene)tpms?\b",
    "FPKM": r"[fr]pkm",
    "CPM": r"(\b|log)[cr]pm\b|(counts|reads) per million",
    "base-pair sums": r"\bgene sums\b",
    "normalised counts": rf"(?=.*({_COUNTS})).*(?<!non )(?<!non)(?<!un)({_NORMALISED})",
    "counts": _COUNTS,
}
"""The first that fits wins, since a name such as ``counts_TPM`` holds TPM."""
_UNIT_IN_HEADING = re.compile(r"(?i)((raw|read|expected|norm(ali[sz]ed)?)[\W_]?)*counts?|(num)?reads|[tc]pm|[fr]pkm")
_COUNTING_PROGRAMS = r"\b(feature ?counts|htseq|star)\b"
_NAMED_SCALES = ("linear", "ratio", "log2", "log10", "log-ratio", "log10-ratio", "z-score")
_LOGGED = re.compile(r"\b(log|rlog|vst|vsd|voom|rma)(tpm|[fr]pkm|cpm|counts?)?\b")
_ARRAYS = re.compile(r"\b(mas|rma|gcrma|affymetrix|affy|microarray|beadchip|signal|intensit(y|ies))\b")


class Wording(NamedTuple):
    """What is said of a matrix's values, as opposed to what they show."""

    unit: str | None = None
    """A key of ``UNITS``, if the words name one and no other."""
    is_logged: bool = False
    is_array: bool = False
    scale: str | None = None
    """A scale that one of the texts names outright."""


def unit_in(text: str) -> str | None:
    """The unit that one name or heading mentions.

    >>> unit_in("GSE60450_Lactation-GenewiseCounts.txt"), unit_in("S1_fpkm"), unit_in("country")
    ('counts', 'FPKM', None)
    """
    words = _words(text)
    return next((unit for unit, pattern in _UNIT_WORDS.items() if re.search(pattern, words)), None)


def without_unit(heading: str) -> str:
    """The sample's name in a heading that also names the unit.

    >>> without_unit("S1_readcount"), without_unit("FPKM.S1")
    ('S1', 'S1')
    """
    return _UNIT_IN_HEADING.sub("", heading).strip(" _.-:()")


def read_wording(texts: Iterable[str], program: str | None = None) -> Wording:
    """What several texts say together. A program that gives nothing but counts tells the unit if they do not."""
    texts = list(texts)
    units = {unit for unit in map(unit_in, texts) if unit}
    if not units and re.search(_COUNTING_PROGRAMS, _words(program or "")):
        units = {"counts"}
    if len(units) > 1:
        units.discard("counts")  # people call any table of sequencing data "counts"
    words = _words(" ".join(texts))
    unit = units.pop() if len(units) == 1 else None
    scale = next((text.lower() for text in texts if text.lower() in _NAMED_SCALES), None)
    return Wording(unit, bool(_LOGGED.search(words)), bool(_ARRAYS.search(words)), scale)


def _words(text: str) -> str:
    return re.sub(r"[^a-z]+", " ", _CAMEL_CASE.sub(" ", text).lower())
