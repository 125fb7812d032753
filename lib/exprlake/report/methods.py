"""The methods page: paragraphs to paste into a paper."""

from collections.abc import Sequence

from exprlake.analyses.pages import Blocks, Page, Section
from exprlake.analyses.result import Result
from exprlake.compendium.arrays.tables import QUALITY
from exprlake.compendium.studies import Study, studies_of
from exprlake.compendium.tables import INGESTED
from exprlake.errors import counted
from exprlake.lake.snapshot import Snapshot
from exprlake.report.entry import Entry
from exprlake.report.usage import general_reasons

_CONVERSIONS = {
    "linear": "Array intensities were floored at 10 and converted to log2.",
    "counts": (
        "Read counts were converted to log2 counts per million after adding 0.5, with library sizes corrected by TMM "
        "(Robinson and Oshlack 2010)."
    ),
    "counts, uncorrected": "Read counts stored by exprlake 0.2 were converted to log2 counts per million without TMM.",
    "tpm": "TPM, FPKM and like values were scaled by TMM and converted to log2 after adding 1.",
    "tpm, uncorrected": "TPM and FPKM values stored by exprlake 0.2 were converted to log2 after adding 1.",
    "log10": "Log10 values were converted to log2.",
    "ratio": "Ratios were converted to log2.",
    "log10-ratio": "Log10 ratios were converted to log2.",
}
_NORMALISATIONS = {
    "rma": "RMA within each study (Irizarry et al. 2003)",
    "gcrma": "GCRMA within each study, with affinities fitted to each array (Wu et al. 2004)",
    "frozen": "frozen RMA, with vectors trained locally (McCall et al. 2010)",
}


def methods_page(snapshot: Snapshot, entries: Sequence[Entry]) -> Page:
    """A paragraph about the data, and one for each analysis."""
    sections = [Section("Data", [_data(snapshot)])]
    for entry in entries:
        paragraphs: Blocks = []
        if entry.staleness:
            paragraphs.append(f"Run this analysis again before you cite its results: {entry.staleness_in_full}.")
        if entry.is_drawable:
            paragraphs.append(analysis_methods(entry.result))
        sections.append(Section(entry.title, paragraphs))
    return Page("Methods", sections, key="methods")


def _data(snapshot: Snapshot) -> str:
    """Only what was done to this lake's studies."""
    studies = studies_of(snapshot).values()
    samples = sum(len(study.samples) for study in studies)
    conversions = {_conversion(study) for study in studies}
    versions = dict.fromkeys(run.package_version for run in snapshot.runs)
    sentences = [
        f"A compendium of {counted(samples, 'sample')} from {counted(len(studies), 'study', 'studies')} was analysed "
        f"with exprlake {' and '.join(versions)}.",
        *(text for kind, text in _CONVERSIONS.items() if kind in conversions),
    ]
    normalisations = set(snapshot.read(QUALITY, columns=["normalization"]).column(0).to_pylist())
    if normalisations:
        methods = " or ".join(text for name, text in _NORMALISATIONS.items() if name in normalisations)
        sentences.append(
            f"CEL files were normalised by {methods}. Arrays that repeated another, or that were outside the limits of "
            "two quality measures or of GNUSE, were excluded unless a sample sheet said otherwise."
        )
    if any(study.has_probes for study in studies):
        sentences.append(
            "Where genes were analysed, each was represented in each study by its probe with the fewest missing values "
            "and then the highest mean."
        )
    return " ".join(sentences)


def _conversion(study: Study) -> str:
    """The key of what was done to a study's values. Release 0.2 recorded no unit, and applied no TMM."""
    if study.unit is None:
        return f"{study.scale}, uncorrected" if study.scale in ("counts", "tpm") else study.scale
    is_logged_abundance = study.scale == "log2" and study.unit.startswith(("log2(", "ln(", "log10("))
    return "tpm" if is_logged_abundance else study.scale


def analysis_methods(result: Result) -> str:
    """The job's own paragraph, and what is true of any job."""
    settings = result.settings
    sentences = [result.job.module("pages").methods(result)]
    if settings.matrix != INGESTED:
        sentences.append(f"Values came from the harmonised matrix '{settings.matrix}'.")
    # A job with several conditions says what each of them chose.
    if settings.where and len(settings.selections()) == 1:
        sentences.append(f"Samples were selected by the condition {settings.where}.")
    reasons = general_reasons(result.frame(result.job.roles)).value_counts()
    if len(reasons):
        parts = [f"{counted(count, 'sample')} {reason}" for reason, count in reasons.items()]
        sentences.append(f"The analysis left out {'; '.join(parts)}.")
    sentences.append(f"The method follows {result.job.citation}. The random seed was {settings.seed}.")
    return " ".join(sentences)
