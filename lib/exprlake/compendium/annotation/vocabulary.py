"""Finding ontology terms in text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from exprlake.formats.obo import Ontology, Term

TISSUE = "tissue"
CELL_LINE = "cell line"
CANCER = "cancer"
OTHER_DISEASE = "other disease"
MAX_NAME_WORDS = 8
_CANCERS = {"cancer", "malignant neoplasm", "malignant tumor"}
_DISEASES = {"disease", "disease or disorder", "human disease", "neoplasm"}
_ANATOMY = ("UBERON", "BTO", "CL", "FMA")
_TOO_GENERAL = re.compile(
    "disease|syndrome|tissue|organ|cell( line)?|whole body|animal|adult|culture|germ|epithelium|mucosa|node|gland"
)
_WORD = re.compile(r"[^\W_]+")
_POSSESSIVE = re.compile(r"['\u2019]s\b")
_SPELLINGS = {"tumour": "tumor", "leukaemia": "leukemia", "oesophagus": "esophagus", "epithelia": "epithelium"}


class TermMatch(NamedTuple):
    """A term, what kind of thing it names, and how it was found."""

    term: Term
    kind: str
    method: str


def words_of(text: str) -> list[str]:
    """Split text into lower-case words, without punctuation, possessives, plurals or British spellings.

    >>> words_of("Wilms' tumours, Hodgkin's")
    ['wilm', 'tumor', 'hodgkin']
    """
    return list(map(_singular, _WORD.findall(_POSSESSIVE.sub("", text.lower()))))


def _singular(word: str) -> str:
    if len(word) > 3 and word[-1] == "s" and word[-2] not in "siu":
        word = word[:-1]
    return _SPELLINGS.get(word, word)


class Vocabulary:
    """The tissues, diseases and cell lines of some ontologies. Where several have a name, the first wins."""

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

    def by_accession(self, accession: str, kind: str) -> TermMatch | None:
        """The term of this kind with an identifier such as ``DOID:1612``, ``DOID_1612`` or a URL that ends so."""
        identifier = re.sub(r"^.*[/#]", "", accession).replace("_", ":").upper()
        if identifier not in self._by_id:
            return None
        term, term_kind = self._by_id[identifier]
        return TermMatch(term, term_kind, "accession") if _family(term_kind) == _family(kind) else None

    def find(self, text: str, kind: str) -> TermMatch | None:
        """The term that the whole text names, or else its longest run of whole words. Any disease is one kind."""
        words = words_of(text)
        runs = [(words, "whole value")] + [
            (words[first : first + length], "words")
            for length in range(min(len(words) - 1, MAX_NAME_WORDS), 0, -1)
            for first in range(len(words) - length, -1, -1)  # people write from the general to the particular
        ]
        for run, method in runs:
            key = _key(run, kind)
            # An abbreviation, such as ALL or PD, means too many things to be taken at its word.
            min_length = 3 if kind in (TISSUE, CELL_LINE) and method == "whole value" else 4
            if len(key) < min_length or key.isdigit():
                continue
            entry = self._by_name.get((_family(kind), key))
            if entry:
                return TermMatch(*entry, method)
        return None


def _family(kind: str) -> str:
    """Cancers and other diseases are looked up together, as one kind."""
    return CANCER if kind == OTHER_DISEASE else kind


def _key(words: list[str], kind: str) -> str:
    """Cell lines are written every way: MCF-7, mcf7 cells."""
    return "".join(word for word in words if word not in ("cell", "line")) if kind == CELL_LINE else " ".join(words)


def _kind(ontology: Ontology, term: Term) -> str | None:
    """What a term names, judged by its ancestors and its ontology; None if it is of no use as a label."""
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
