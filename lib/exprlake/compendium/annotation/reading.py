"""From one sample's descriptions to its labels, and the doubts that a person should settle."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from exprlake.compendium.annotation.vocabulary import CANCER, CELL_LINE, TISSUE, TermMatch, Vocabulary, words_of

# Only descriptions of the specimen are read: "relapse: lung metastasis" or "family history: cancer" is not one.
KEYS = {
    "disease": r"(disease|diagnosis|histology|pathology|condition|phenotype|cancer_type|tumou?r_type)"
    r"(_?(state|status|type))?",
    "tissue": r"(tissue|organ|organism_?part|(body|anatomic|primary|sampling)_site|site)(_(type|source|subtype))?",
    "cell": r"cell_?line(_name)?",
    "text": r"title|source(_name)?|characteristics|description|(sample|specimen)(_(type|group))?|cell_?type|group|type",
}
_TUMOUR = r"\b(?:tumor\w*|cancer\w*|\w*carcinoma|\w*sarcoma|\w*lymphoma|leukemia|malignan\w+|neoplas\w+|metasta\w+)\b"
_TUMOUR_WORD = re.compile(_TUMOUR)
_NEGATED = re.compile(
    rf"\b(non ?|not |no |without |free of |para ?|peri ?){_TUMOUR[2:]}|{_TUMOUR} free|"
    r"\b(adjacent|uninvolved|surrounding)\b"
)
_HEALTHY = re.compile(r"\b(normal|healthy)\b(?! (like|karyotype|cytogenetic|weight|diet))")
_OF_THE_PATIENT = re.compile(
    rf"\b(patient|donor|subject|individual)( \w+)? with\b|{_TUMOUR} (patient|survivor|risk)|history"
)
_BENIGN = re.compile(r"\b(benign|adenoma|polyp|hyperplasia|dysplasia|precancer\w*|premalignant|precursor lesion)\b")
_LIQUID = re.compile(r"leukemia|lymphoma|myeloma")
_METASTASIS = re.compile(r"(?<!no )(?<!without )\bmetastas[ie]")
_BLOOD = re.compile(r"blood|pbmc|plasma\b|serum|platelet|saliva")
_UNKNOWN = {"", "na", "n a", "none", "unknown", "no", "not applicable", "not available", "not specified"}


class Label(NamedTuple):
    """A label's value, the term and method that gave it, and the description that was read."""

    value: str
    term: str | None
    method: str
    key: str
    text: str


class Description(NamedTuple):
    """One thing that is said of a sample. Its role is a key of ``KEYS``."""

    role: str
    key: str
    text: str
    accession: str


@dataclass
class AutomaticLabels:
    """What has been read of one sample."""

    labels: dict[str, Label] = field(default_factory=dict)
    doubts: list[tuple[str, str, str]] = field(default_factory=list)
    """Label, reason and text."""

    def assign(self, label: str, source: Description, value: str | None = None, match: TermMatch | None = None) -> None:
        """Set a label to ``value``, or else to the matched term's name, or else to the description's own text."""
        if match:
            self.labels[label] = Label(value or match.term.name, match.term.id, match.method, source.key, source.text)
        else:
            self.labels[label] = Label(value or source.text, None, "rule", source.key, source.text)


@cache
def _plain(text: str) -> str:
    # "Non-small cell" and "non-Hodgkin" negate nothing.
    return re.sub(r"\bnon (small|hodgkin|metasta\w+)", "", " ".join(words_of(text)))


@cache
def _roles(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Those of ``keys`` that describe the specimen, each after its role, in the order of ``KEYS``."""
    return [(role, key) for role, pattern in KEYS.items() for key in sorted(keys) if re.fullmatch(pattern, key)]


class LabelReader:
    """Reads samples' descriptions with one vocabulary, matching each distinct text once."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._find = cache(vocabulary.find)

    def read(self, described: Mapping[str, str]) -> AutomaticLabels:
        """Label one sample from its descriptions, by column name. Specific columns are trusted before free text."""
        fields = [
            Description(role, key, described[key], described.get(f"{key}_accession", ""))
            for role, key in _roles(tuple(described))
            if _plain(described[key]) not in _UNKNOWN
        ]
        reading = AutomaticLabels()
        tissue_first = sorted(fields, key=lambda each: each.role != "tissue")
        self._assign_first(reading, "tissue", TISSUE, tissue_first)
        self._read_material(reading, fields)
        self._read_disease(reading, fields)
        for label, role in (("tissue", "tissue"), ("cell_line", "cell"), ("disease", "disease")):
            stated = next((each for each in fields if each.role == role), None)
            if stated and label not in reading.labels and not any(doubt[0] == label for doubt in reading.doubts):
                is_short = len(_plain(stated.text).split()[-1]) <= 4
                reading.doubts.append((label, "an abbreviation" if is_short else "no term matches", stated.text))
        return reading

    def _match(self, source: Description, kind: str) -> TermMatch | None:
        stated = self.vocabulary.by_accession(source.accession, kind) if source.accession else None
        return stated or self._find(source.text, kind)

    def _assign_first(self, reading: AutomaticLabels, label: str, kind: str, fields: list[Description]) -> None:
        for source in fields:
            match = self._match(source, kind)
            if match:
                return reading.assign(label, source, match=match)

    def _read_material(self, reading: AutomaticLabels, fields: list[Description]) -> None:
        lines = [each for each in fields if each.role == "cell" or "cell line" in _plain(each.text)]
        metastases = [each for each in fields if _METASTASIS.search(_plain(each.text))]
        if lines:
            reading.assign("material", lines[0], "cell line")
            self._assign_first(reading, "cell_line", CELL_LINE, lines)
        elif metastases:
            reading.assign("material", metastases[0], "metastasis")

    def _read_disease(self, reading: AutomaticLabels, fields: list[Description]) -> None:
        def matching(pattern: re.Pattern[str]) -> list[Description]:
            return [each for each in fields if pattern.search(_plain(each.text))]

        matches = {}
        for each in fields:
            match = self._match(each, CANCER)
            if match:
                matches[each] = match
        benign = matching(_BENIGN)
        tumours = matching(_TUMOUR_WORD)
        tumours += [each for each, match in matches.items() if match.kind == CANCER]
        cancers = [each for each in fields if each in tumours and each not in benign]
        others = [each for each in fields if (each in matches or each in benign) and each not in cancers]
        controls = [each for each in fields if each.role == "disease" and "control" in _plain(each.text).split()]
        healthy = matching(_HEALTHY) + controls

        negated = matching(_NEGATED)
        diseased = cancers or others

        if negated:
            reading.assign("disease", negated[0], "other" if benign else "normal")
            reading.doubts.append(("disease", "a negation, or tissue beside a tumour", negated[0].text))
        elif (healthy and (cancers or others)) or (cancers and benign):
            texts = dict.fromkeys(each.text for each in (*healthy, *cancers, *others))
            reading.doubts.append(("disease", "descriptions disagree", " | ".join(texts)))
        elif healthy:
            reading.assign("disease", healthy[0], "normal")
        elif cancers and self._may_be_the_patients(cancers, fields, matching(_OF_THE_PATIENT)):
            reading.doubts.append(("disease", "the cancer may be the patient's and not the sample's", cancers[0].text))
        elif diseased:
            source = next((each for each in diseased if each in matches), diseased[0])
            match = matches.get(source)
            reading.assign("disease", source, "cancer" if cancers else "other", match)
            if match and match.term.name != "cancer" and (match.kind == CANCER) == bool(cancers):
                reading.assign("diagnosis", source, match=match)

    @staticmethod
    def _may_be_the_patients(
        cancers: list[Description], fields: list[Description], of_patient: list[Description]
    ) -> bool:
        """Whether the cancer is said only of the patient, or is a solid one while the sample is blood."""
        is_solid = not any(_LIQUID.search(_plain(each.text)) for each in cancers)
        from_blood = any(_BLOOD.search(_plain(each.text)) for each in fields)
        return (is_solid and from_blood) or all(each in of_patient for each in cancers)


def doubt_paired_study(readings: list[AutomaticLabels], described: list[Mapping[str, str]]) -> None:
    """Withdraw a study's cancer labels if all its samples have one, yet their titles fall into two halves.

    Such titles (P1-T and P1-N) usually mark pairs, and the disease is then the patient's.
    """
    if not all("disease" in each.labels and each.labels["disease"].value == "cancer" for each in readings):
        return
    forms = Counter(re.sub(r"[\d\W_]+", " ", each.get("title", "").lower()) for each in described)
    if len(forms) == 2 and min(forms.values()) >= max(2, len(readings) / 4):
        for reading, own in zip(readings, described, strict=True):
            del reading.labels["disease"]
            reading.labels.pop("diagnosis", None)
            reading.doubts.append(("disease", "all say cancer, but the titles look like pairs", own.get("title", "")))
