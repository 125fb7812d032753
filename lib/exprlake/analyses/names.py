"""Features and samples by name, in tables and on figures."""

import pandas as pd

from exprlake.compendium.align import Aligned
from exprlake.compendium.genes import SEVERAL


def feature_table(aligned: Aligned) -> pd.DataFrame:
    """The columns ``feature`` and ``gene``, which is null for none."""
    return pd.DataFrame({"feature": aligned.features, "gene": [gene or None for gene in aligned.genes]})


def measured_genes(aligned: Aligned) -> list[str]:
    """The distinct genes of an alignment's features, sorted."""
    return sorted(set(aligned.genes) - {""})


def of_one_gene(features: pd.DataFrame) -> pd.DataFrame:
    """The rows whose ``gene`` is a single gene, and neither null nor several."""
    return features[features["gene"].notna() & ~features["gene"].fillna("").str.contains(SEVERAL, regex=False)]


def short_names(features: pd.DataFrame) -> pd.Series:
    """The gene, or the feature if it has none."""
    return features["gene"].fillna(features["feature"])


def full_names(features: pd.DataFrame) -> pd.Series:
    """As ``short_names``, with the probe after its gene."""
    names = short_names(features)
    return names.where(names == features["feature"], names + " (" + features["feature"] + ")")


def sample_names(samples: pd.DataFrame) -> pd.Series:
    """Each sample's study and name. In the report, a point with this text leads to the sample."""
    return samples["study"] + " " + samples["sample"]
