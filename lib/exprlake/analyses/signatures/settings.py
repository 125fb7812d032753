"""How a signature, its scoring and a survival model are chosen."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from exprlake.analyses.settings import AnalysisSettings, Label, Labels
from exprlake.settings import File, Settings, Words

USUAL_COVARIATES = ["age", "grade", "stage", "size", "node", "er"]
MAX_LISTED_GENES = 200_000
"""Settings are stored with each run, so larger collections belong in a file."""
PAPER_SCORING = {"scoring": "median", "min_coverage": 0}


def _gene_words(value: Any) -> Any:
    """Python's lists, dictionaries and pandas objects, as the command line would write them."""
    if isinstance(value, str):
        return [value]
    if hasattr(value, "columns"):
        return _gene_words(_frame_as_dictionary(value))
    is_indexed_by_gene = hasattr(value, "to_dict") and value.dtype.kind in "fiu"
    if is_indexed_by_gene:
        value = value.to_dict()
    if not isinstance(value, Mapping):
        words = sorted(value) if isinstance(value, set | frozenset) else value
        return [str(word) for word in words] if hasattr(words, "__iter__") else value
    if all(isinstance(item, str) or hasattr(item, "__iter__") for item in value.values()):
        return [f"{name}={','.join(_gene_words(genes))}" for name, genes in value.items()]
    for gene, weight in value.items():
        if not hasattr(weight, "__float__") or not abs(weight) < float("inf"):
            raise ValueError(f"the weight of {gene} must be a finite number")
    return [f"{gene}:{float(weight)!r}".removesuffix(".0") for gene, weight in value.items()]


def _frame_as_dictionary(frame: Any) -> Any:
    if not {"gene", "weight"} <= set(frame.columns):
        raise ValueError("a frame needs the columns gene and weight, and for several signatures signature")
    if "signature" in frame.columns:
        return {name: rows.drop(columns="signature") for name, rows in frame.groupby("signature", sort=False)}
    return frame.set_index("gene")["weight"].astype(float)


class CohortSettings(AnalysisSettings):
    """How samples are cut into cohorts."""

    tissue_column: Label = "tissue"
    """The column that holds the tumour type. A cohort is one study's samples of one type."""


class TumourSettings(CohortSettings):
    """For a job that by default takes tumours alone."""

    tumours_only: bool = True
    """Leave out samples whose `disease` is `normal` or `other`."""


class SignatureSettings(CohortSettings):
    """Where signatures come from, and how they are scored."""

    genes: Annotated[list[str], BeforeValidator(_gene_words)] = []
    """A signature as a list, such as `FOXM1,-ESR1`: a minus sign marks a gene that falls, and `MKI67:0.5` gives a
    weight. `NAME=FOXM1,-ESR1` names it. Write `--genes=-ESR1` if the list starts with a minus sign."""
    signatures: File = None
    """A file of signatures: gene sets (GMT), where `NAME_UP` with `NAME_DN` or `NAME_DOWN` is the one signature
    `NAME`, or a table of genes and weights. In Python it may also be a list, a dictionary or a job's result."""
    result: Words = []
    """Stored results to take as signatures, each as `JOB`, `JOB:ANALYSIS` or, for one module or subtype,
    `JOB:ANALYSIS:PART`. The job is `differential`, `metagene`, `subtypes`, `discover`, `coexpression` or `modulemap`.
    """
    top: int = Field(100, ge=1, le=10_000)
    """How many of the best genes in each direction to take from `differential`, `subtypes` or `discover`."""
    scoring: Literal["rank", "ssgsea", "mean", "median", "z-score"] = "rank"
    """A sample's level is the weighted mean of the genes' percentiles within that sample (for a lone gene, its log2
    value); their ssGSEA score; the weighted mean or the median of their log2 values; or their median z-score."""
    min_coverage: float | None = Field(None, ge=0, le=1)
    """The share of a signature's genes that a sample must measure. By default half of them, or any 10, are enough."""

    @model_validator(mode="before")
    @classmethod
    def _sort_python_objects(cls, values: Any) -> Any:
        """``signatures`` takes anything in Python. What is no file goes to the setting that can store it."""
        values = dict(values)
        given = values.get("signatures")
        if given is not None and not isinstance(given, str | os.PathLike):
            setting = "result" if _is_result(given) else "genes"
            if setting in values:
                raise ValueError(f"Give either signatures or {setting}, as both hold the same kind of thing")
            values[setting] = values.pop("signatures")
        stored = values.get("result")
        if stored is not None and _is_result(stored):
            values["result"] = f"{stored.job.name}:{stored.name}"
        return values

    @model_validator(mode="after")
    def _check_length(self) -> Any:
        if sum(word.count(",") + 1 for word in self.genes) > MAX_LISTED_GENES:
            raise ValueError(f"Over {MAX_LISTED_GENES:,} genes are listed. Put them in a GMT file")
        return self

    @property
    def names_a_signature(self) -> bool:
        return bool(self.genes or self.signatures or self.result)

    def upstream(self) -> list[tuple[str, str]]:
        return [split_result(word)[:2] for word in self.result]


def split_result(word: str) -> tuple[str, str, str]:
    """The job, the analysis and the part (or "") that a word of ``result`` names."""
    job, _, rest = word.partition(":")
    analysis, _, part = rest.partition(":")
    return job.lower(), analysis or "default", part


def _is_result(value: Any) -> bool:
    return hasattr(value, "job") and hasattr(value, "snapshot")


class FollowUpSettings(TumourSettings):
    """The follow-up, the covariates and the scale of a Cox model."""

    time_column: Label = "time_months"
    """The column with the time to the event or to censoring."""
    event_column: Label = "event"
    """The column that tells an event from censoring, as 1 and 0, 2 and 1, or words such as `Dead` and `Alive`."""
    covariates: Labels = USUAL_COVARIATES
    """Clinical columns for the adjusted model, or `none`. A cohort uses those that it has for 80% of its patients."""
    factors: Labels = []
    """Numeric covariates to take as categories."""
    ties: Literal["efron", "breslow"] = "efron"
    """The rule for tied event times."""
    per: Literal["sd", "range", "log2"] = "sd"
    """A hazard ratio is per standard deviation in the cohort; or compares its highest sample with its lowest, by
    rank; or is per unit of the level, which for a gene is a doubling."""


class ModelSettings(FollowUpSettings, SignatureSettings):
    """For a job that tests signatures on survival."""

    presets: ClassVar = {"paper": PAPER_SCORING | {"per": "range", "model": "stepwise", "random_sets": 100}}

    model: Literal["alone", "full", "stepwise"] = "alone"
    """The primary Cox model: the score alone, with every covariate, or with those that backward selection keeps.
    The score alone and an adjusted model are always both given."""
    p_remove: float = Field(0.05, gt=0, le=1)
    """Backward selection removes a covariate whose likelihood-ratio p-value is above this."""
    forced: Labels = []
    """Covariates that backward selection must keep."""
    random_sets: int | None = Field(None, ge=0, le=10_000)
    """Random signatures with which each is compared. By default 999, or 99 if signatures times cohorts exceed 200."""

    @property
    def adjusted_model(self) -> str:
        return "stepwise" if self.model == "stepwise" else "full"


class FigureSettings(Settings):
    """For a query that can also write figures."""

    figures: str | None = Field(None, pattern=r"(?i)\.html?$")
    """A file, ending in `.html`, to which the figures are written."""
