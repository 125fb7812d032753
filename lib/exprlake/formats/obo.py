"""Ontologies in the OBO format."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from obonet.read import get_sections

from exprlake.errors import InputError
from exprlake.formats.text import read_text

_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s+EXACT\b')


@dataclass(frozen=True)
class Term:
    """One term of an ontology. ``is_a`` and ``part_of`` hold the ids of its direct parents."""

    id: str
    name: str
    namespace: str
    synonyms: tuple[str, ...]
    """The exact ones only."""
    xrefs: tuple[str, ...]
    """Its ids in other vocabularies, such as ``NCI:C3088``."""
    alt_ids: tuple[str, ...]
    is_a: tuple[str, ...]
    part_of: tuple[str, ...]


@dataclass(frozen=True)
class Ontology:
    """The terms of one OBO file."""

    terms: dict[str, Term]
    """By id, without obsolete terms."""
    version: str
    """The file's ``data-version``, or else its date; empty if it states neither."""

    @cached_property
    def _merged(self) -> dict[str, Term]:
        return {alt_id: term for term in self.terms.values() for alt_id in term.alt_ids}

    def get(self, term_id: str) -> Term | None:
        """The term that has this id, or that it was merged into."""
        return self.terms.get(term_id) or self._merged.get(term_id)

    def ancestors(self, term_id: str, *, part_of: bool = True) -> set[str]:
        """The ids of all terms above this one. A slim names parents that it does not hold: they are left out."""
        ancestors: set[str] = set()
        waiting = [self.terms[term_id]]
        while waiting:
            term = waiting.pop()
            parent_ids = term.is_a + term.part_of if part_of else term.is_a
            for parent in map(self.get, parent_ids):
                if parent and parent.id not in ancestors:
                    ancestors.add(parent.id)
                    waiting.append(parent)
        return ancestors - {term_id}


def read_obo(path: str) -> Ontology:
    """An ontology's current terms and its version."""
    # The parser takes every blank line for the end of a stanza, where the format goes by the bracketed lines.
    filled_lines = filter(str.strip, read_text(path).split("\n"))
    text = "\n".join(filled_lines).replace("\n[", "\n\n[")
    try:
        _, stanzas, _, header = get_sections(iter(text.split("\n")))
    except ValueError as error:
        line = str(error).partition("\n")[2]
        raise InputError(f"{path}: is not an OBO file, as this line is not a tag and a value: {line[:60]}") from error
    if any("id" not in stanza for stanza in stanzas):
        raise InputError(f"{path}: a [Term] has no id.")
    namespace = "".join(header.get("default-namespace", ""))
    terms = [_term(stanza, namespace) for stanza in stanzas if stanza.get("is_obsolete") != "true"]
    if not terms:
        raise InputError(f"{path}: holds no ontology terms.")
    return Ontology({term.id: term for term in terms}, header.get("data-version") or header.get("date", ""))


def _term(stanza: dict[str, Any], default_namespace: str) -> Term:
    synonyms = filter(None, map(_EXACT_SYNONYM.match, stanza.get("synonym", ())))
    relations = map(str.split, stanza.get("relationship", ()))
    return Term(
        id=stanza["id"],
        name=_unescaped(stanza.get("name", stanza["id"])),
        namespace=stanza.get("namespace", default_namespace),
        synonyms=tuple(_unescaped(synonym[1]) for synonym in synonyms),
        xrefs=tuple(_unescaped(xref.partition(' "')[0]) for xref in stanza.get("xref", ())),
        alt_ids=tuple(stanza.get("alt_id", ())),
        is_a=tuple(stanza.get("is_a", ())),
        part_of=tuple(words[1] for words in relations if len(words) > 1 and words[0] in ("part_of", "BFO:0000050")),
    )


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], text)
