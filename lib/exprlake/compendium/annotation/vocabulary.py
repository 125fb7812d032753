"""Finding ontology terms in text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from exprlake.formats.obo import Ontology, Term

TISSUE = "tissue"
CELL_LINE = "cell line"
CANCER = "cancer"
OTHER_DISEASE = "other disease"
LONGEST_NAME = 8
_CANCERS = {"cancer", "malignant neoplasm", "malignant tumor"}
_DISEASES = {"disease", "disease or disorder", "human disease", "neoplasm"}
_ANATOMY = ("UBERON", "BTO", "CL", "FMA")
_TOO_GENERAL = re.compile(
    "disease|syndrome|tissue|organ|cell( line)?|whole body|animal|adult|culture|germ|epithelium|mucosa|node|gland"
)
_WORD = re.compile(r"[^\W_]+")
_POSSESSIVE = re.compile(r"['\u2019]s\b")
_SPELLINGS = {"tumour": "tumor", "leukaemia": "leukemia", "oesophagus": "esophagus", "epithelia": "epithelium"}


class Match(NamedTuple):
    term: Term
    kind: str
    method: str


def words_of(text: str) -> list[str]:
    """Lower case, without punctuation, possessives, plurals or British spellings."""
    return list(map(_singular, _WORD.findall(_POSSESSIVE.sub("", text.lower()))))


def _singular(word: str) -> str:
    if len(word) > 3 and word[-1] == "s" and word[-2] not in "siu":
        word = word[:-1]
    return _SPELLINGS.get(word, word)


class Vocabulary:
    def __init__(self, ontologies: Iterable[Ontology]) -> None:
        self._by_id: dict[str, tuple[Term, str]] = {}
        self._by_name: dict[tuple[str, str], tuple[Term, str]] = {}
        terms = [(term, _kind(ontology, term)) for ontology in ontologies for term in ontology.terms.values()]
        known = [(term, kind) for term, kind in terms if kind]
        for term, kind in known:
            for accession in (term.id, *term.alt_ids, *term.xrefs):
                self._by_id.setdefault(accession.upper(), (term, kind))
        names = [(term.name, term, kind) for term, kind in known]
        synonyms = [(other, term, kind) for term, kind in known for other in term.synonyms]
        for name, term, kind in names + synonyms:
            words = words_of(name)
            if not _TOO_GENERAL.fullmatch(" ".join(words)):
                self._by_name.setdefault((_family(kind), _key(words, kind)), (term, kind))

    def by_accession(self, accession: str, kind: str) -> Match | None:
        found = self._by_id.get(re.sub(r"^.*[/#]", "", accession).replace("_", ":").upper())
        return Match(*found, "accession") if found and _family(found[1]) == _family(kind) else None

    def find(self, text: str, kind: str) -> Match | None:
        """The term that the whole text names, or else its longest run of whole words. Any disease is one kind."""
        words = words_of(text)
        runs = [(words, "whole value")] + [
            (words[first : first + length], "words")
            for length in range(min(len(words) - 1, LONGEST_NAME), 0, -1)
            for first in range(len(words) - length, -1, -1)  # people write from the general to the particular
        ]
        for run, method in runs:
            key = _key(run, kind)
            # An abbreviation, such as ALL or PD, means too many things to be taken at its word.
            short = len(key) < (3 if kind in (TISSUE, CELL_LINE) and method == "whole value" else 4) or key.isdigit()
            if not short and (found := self._by_name.get((_family(kind), key))):
                return Match(*found, method)
        return None


def _family(kind: str) -> str:
    return CANCER if kind == OTHER_DISEASE else kind


def _key(words: list[str], kind: str) -> str:
    """Cell lines are written every way: MCF-7, mcf7 cells."""
    return "".join(word for word in words if word not in ("cell", "line")) if kind == CELL_LINE else " ".join(words)


def _kind(ontology: Ontology, term: Term) -> str | None:
    above = {ontology.terms[parent].name.lower() for parent in ontology.ancestors(term.id, part_of=False)}
    lineage = above | {term.name.lower()}
    name = term.name.lower()
    source = term.id.partition(":")[0]
    if name.endswith("cell line"):
        return None
    if source in ("CVCL", "CLO") or any(parent.endswith("cell line") for parent in above):
        return CELL_LINE
    if lineage & _CANCERS:
        return CANCER
    if lineage & _DISEASES or source in ("DOID", "MONDO"):
        return OTHER_DISEASE
    is_place = source in _ANATOMY or lineage & {"organism part", "anatomical entity"}
    return TISSUE if is_place and not name.endswith(" cell") else None
