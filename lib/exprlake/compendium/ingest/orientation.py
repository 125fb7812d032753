"""Telling whether a matrix has its samples in rows or in columns."""

import re
from collections.abc import Callable, Sequence

from exprlake.compendium.genes import GeneNames
from exprlake.compendium.ingest.identifiers import kind_of, some_of
from exprlake.compendium.ingest.sample_names import loosest
from exprlake.errors import InputError, few
from exprlake.formats.headings import PATIENT_HEADINGS, SAMPLE_HEADINGS, folded
from exprlake.formats.matrix import Matrix

_SAMPLE = re.compile(
    r"(?i)(GSM|[SED]RR)\d+.*|(TCGA|GTEX)[-.].*|.*\.(cel|bam)(\.gz)?|[ACGT]{12,}([-_]\w+)?"
    r"|(sample|patient|subject|case|cell|array|tumou?r|normal|control)[-_. ]?\d+"
)
_MAX_COHORT_SIZE = 15_000


def oriented(matrix: Matrix, samples_in: str | None, labelled: frozenset[str], names: GeneNames) -> Matrix:
    """Turned if the user or the sample sheet says so; refused if only the names suggest it."""
    if matrix.samples_in is None:
        return matrix
    if samples_in:
        return matrix if samples_in == matrix.samples_in else matrix.transposed()
    other = "rows" if matrix.samples_in == "columns" else "columns"

    def is_labelled(name: str) -> bool:
        return loosest(name) in labelled

    if labelled:
        labelled_share = _share(matrix.samples, is_labelled)
        if labelled_share >= 0.5:
            return matrix
        # Numbered rows match a sheet of numbered samples by chance.
        min_share = 0.9 if kind_of(matrix.features) else 0.5
        if labelled_share == 0 and _share(matrix.features, is_labelled) > min_share:
            matrix.notes.append(f"The sample sheet shows that its samples are in {other}.")
            return matrix.transposed()
    if _looks_turned(matrix, names):
        raise InputError(
            f"its samples seem to be in {other} ({few(matrix.features, 3)}), with {few(matrix.samples, 3)} for "
            f"features. Give --samples-in {other} if so, or --samples-in {matrix.samples_in} if not"
        )
    return matrix


def _looks_turned(matrix: Matrix, names: GeneNames) -> bool:
    def is_sample(name: str) -> bool:
        return bool(_SAMPLE.fullmatch(name))

    def is_gene(name: str) -> bool:
        return not name.isdigit() and names.official(name) in names.symbols

    features = [name for name in matrix.features if name]
    samples = matrix.samples
    if _share(samples, is_sample) > 0.5:
        return False
    if _share(features, is_sample) > 0.5 or kind_of(samples) not in (None, "numbers"):
        return True
    if kind_of(features) not in (None, "numbers") or _share(features, is_gene) > 0.5:
        return False
    if len(samples) <= len(features):
        return False
    return (
        folded(matrix.corner) in (*SAMPLE_HEADINGS, *PATIENT_HEADINGS)
        or len(samples) > _MAX_COHORT_SIZE
        or _share(samples, is_gene) > 0.5
        or (len(samples) >= 20 and _variety(samples) > 0.4 and _variety(features) < 0.25)
    )


def _share(names: Sequence[str], test: Callable[[str], bool]) -> float:
    some = some_of(names)
    return sum(map(test, some)) / max(len(some), 1)


def _variety(names: Sequence[str]) -> float:
    """Genes differ in their letters, and samples mostly in their numbers."""
    some = some_of(names)
    return len({re.sub(r"\d+", "", name) for name in some}) / max(len(some), 1)
