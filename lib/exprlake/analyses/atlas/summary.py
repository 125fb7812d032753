"""The run's findings, in sentences."""

from typing import Any

import pandas as pd

from exprlake.analyses.atlas import tables
from exprlake.analyses.atlas.settings import AtlasSettings
from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.errors import counted, few
from exprlake.lake.schema import Table

DESCRIBED = 3
TECHNICAL = ("study", "platform", "batch", "patient")


def summarise(results: dict[Table, pd.DataFrame], facts: dict[str, Any], settings: AtlasSettings) -> list[str]:
    """The validation, then what was mapped, the first components, and the groups and clusters."""
    samples = results[tables.SAMPLES]
    shares = results[tables.COMPONENTS]["variance_explained"]
    lines = []
    if "accuracy" in facts:
        lines.append(validation_sentences(facts))

    mapped = (
        f"Mapped {counted(len(samples), 'sample')} of {counted(samples['study'].nunique(), 'study', 'studies')} on "
        f"{counted(facts['features'], facts['level'])}"
    )
    if facts["normalized"]:
        mapped += ", quantile-normalised"
    if facts["directions"]:
        mapped += f", less {counted(facts['directions'], 'direction')} of batch effect"
    lines.append(f"{mapped}. {shares.sum():.1%} of the variance lies in {counted(len(shares), 'component')}.")

    annotations = results[tables.ANNOTATIONS]
    for number, share in enumerate(shares[:DESCRIBED], 1):
        own = annotations[annotations["component"] == number] if len(annotations) else annotations
        lines.append(f"Component {number} has {share:.1%}.{_explained_by(own, len(samples), facts['group_by'])}")
    if tables.GROUPS in results:
        lines += _of_groups(results, facts, settings)
    return lines


def validation_sentences(facts: dict[str, Any]) -> str:
    """How well tissues are called in studies that were left out."""
    text = (
        f"In a study that is left out, {facts['accuracy']:.0%} of samples are called as their own tissue (the mean of "
        f"{counted(facts['validated_studies'], 'study', 'studies')} of {counted(facts['validated_tissues'], 'tissue')}"
        f"), and {facts['far_if_known']:.0%} are flagged as far from every tissue."
    )
    if facts["lone_studies"]:
        text += (
            f" Of {counted(facts['lone_studies'], 'study', 'studies')} whose tissue no other has, "
            f"that flag marks most samples of {facts['lone_studies_far']:,}."
        )
    return text


def _explained_by(annotations: pd.DataFrame, samples: int, group_by: list[str]) -> str:
    """The shares of platform, of the groups' labels and of the best biological label. Rows come best first."""
    if annotations.empty:
        return ""
    rows = annotations.set_index("annotation")
    best = rows[~rows.index.isin(TECHNICAL) & (2 * rows["samples"] > samples)][:1]
    technical = ["platform"] if len(best) else ["platform", "study"]
    shares = rows.loc[rows.index.isin([*technical, *group_by, *best.index]), "share"]
    if shares.empty:
        return ""
    text = f" Of that, {shares.index[0]} explains {shares.iloc[0]:.0%}"
    text += "".join(f", {name} {share:.0%}" for name, share in shares[1:].items())
    if len(best) and "study" in rows.index:
        text += f"; study adds {best['study_within'].iloc[0]:.0%} to {best.index[0]}"
    return f"{text}."


def _of_groups(results: dict[Table, pd.DataFrame], facts: dict[str, Any], settings: AtlasSettings) -> list[str]:
    lines = []
    agreement = results[tables.AGREEMENT].dropna()
    for scope, groups in results[tables.GROUPS].groupby("scope"):
        among = f"In the subset ({settings.subset}), clustered" if scope == "subset" else "Clustered"
        line = (
            f"{among} {len(groups):,} groups by {' and '.join(facts['group_by'])}, which hold "
            f"{counted(groups['samples'].sum(), 'sample')}."
        )
        own = agreement[agreement["scope"] == scope]
        if len(own):
            line += (
                f" Trees on {own['features_b'].min():,} to {own['features_a'].max():,} features agree with a "
                f"cophenetic correlation of at least {own['correlation'].min():.2f}."
            )
        lines.append(line)
    clusters = results[tables.CLUSTERS]["cluster"]
    enriched = results[tables.ENRICHMENT].query(f"q_value <= {ENRICHED_FDR}")
    lines.append(
        f"{clusters.count():,} of the {len(clusters):,} most variable {facts['level']}s fall in "
        f"{counted(clusters.nunique(), 'cluster')}."
    )
    best = enriched.sort_values("p_value").drop_duplicates("cluster")
    if len(best):
        lines[-1] += f" Gene sets are enriched in {len(best):,}: {few(best['gene_set'].unique())}."
    return lines
