"""What ``metagene`` can be told."""

import warnings
from typing import ClassVar, Literal

from pydantic import Field

from exprlake.analyses.settings import Label
from exprlake.analyses.signatures.settings import ModelSettings
from exprlake.settings import File, Files, Words

HYPOXIA_SEEDS = ["ADM", "AK4", "BNIP3", "CA9", "ENO1", "HK2", "LDHA", "PGK1", "SLC2A1", "VEGFA"]

with warnings.catch_warnings():
    # Pydantic's models have a deprecated method called validate, which the setting hides.
    warnings.filterwarnings("ignore", 'Field name "validate"')

    class MetageneSettings(ModelSettings):
        presets: ClassVar = {
            "paper": ModelSettings.presets["paper"]
            | {
                "ranking": "connectivity",
                "stray_seeds": "keep",
                "level": "probe",
                "weights": "variance",
                "types": "all",
            }
        }

        seed_genes: Words = Field(HYPOXIA_SEEDS, min_length=2, max_length=200)
        """The genes to start from, as symbols or aliases."""
        validate: str | None = None  # type: ignore[assignment]
        """An SQL condition for the samples that test the signature; by default all other tumours with follow-up."""
        ranking: Literal["excess", "connectivity"] = "excess"
        """Genes are ranked by how much more they correlate with the seeds than with other genes, and cut against
        random seeds; or by the paper's connectivity, with its fixed cut."""
        cut_p: float = Field(0.05, ge=0.002, lt=1)
        """The greatest chance that random seeds would give a signature with any gene in it."""
        size: int | None = Field(None, ge=1, le=5000)
        """Take this many top genes as the signature, rather than all that pass the cut."""
        stray_seeds: Literal["drop", "keep"] = "drop"
        """What to do with a seed that correlates negatively with the others."""
        direction: Literal["up", "down", "both"] = "up"
        """Whether genes count that rise with the seeds, that fall, or both, in which case the signature has signs."""
        types: Literal["most", "all"] = "most"
        """In how many tumour types a gene must follow the seeds: more than half, or all."""
        within: Label | None = None
        """A column, such as `batch`, within whose levels expression is ranked before it is correlated."""
        least_variable: float = Field(0, ge=0, lt=1)
        """The share of features to leave out of each cohort, those with the smallest interquartile range."""
        level: Literal["gene", "probe"] = "gene"
        """With `probe`, where the cohorts share probes, each gene takes the connectivity of its best. It implies
        `ranking` by `connectivity`."""
        weights: Literal["moderated", "variance", "samples"] = "moderated"
        """How cohorts' connectivity is weighed. By the paper's plain inverse `variance`, a powerless cohort can
        outvote the rest."""
        membership: Literal["absolute", "squared", "binary"] = "absolute"
        """The strength of a gene's link to a seed in a network: the size of their correlation, its square, or 1."""
        alpha: float = Field(0.05, gt=0, lt=1)
        """The chance that a seed has any link in a network of pure noise."""
        threshold: Literal["t", "permutation"] = "t"
        """How `alpha` becomes a correlation. The t approximation is too lenient under about 30 samples."""
        bootstraps: int = Field(1000, ge=10, le=10_000)
        """How often a network's patients are resampled."""
        seed_sets: int = Field(9999, ge=19, le=100_000)
        """Random sets of seeds in each network's test for hubs."""
        pool: Literal["all", "matched", "literature"] = "all"
        """Where those sets come from: all genes, those like each seed in mean and variance, or the `literature`."""
        hub_p: float = Field(0.01, gt=0, le=1)
        """A gene is a cohort's hub if its p-value in that test is under this."""
        literature: File = None
        """Up to 50 lists (GMT) of genes known to belong, whose share of the top genes is reported."""
        gene_sets: Files = []
        """Gene sets (GMT) to test among the hubs and in the signature."""
        orders: int = Field(100, ge=0, le=10_000)
        """Random orders of the signature's genes, which are a control in the cumulative forests."""

        @property
        def by_connectivity(self) -> bool:
            return self.ranking == "connectivity" or self.level == "probe"

        def selections(self) -> list[str | None]:
            return [self.where, self.validate]
