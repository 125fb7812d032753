"""The run's findings, in sentences."""

import pandas as pd

from exprlake.analyses.names import short_names
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.analyses.subtypes.pairs import ComparisonTables
from exprlake.compendium.align import Aligned
from exprlake.errors import counted, few

CRITERIA = {"clusters": "joint clustering", "overlaps": "signature overlap", "predicts": "cross-prediction"}
COMPARISON = ["study_a", "study_b", "against"]
MAX_SPELT_OUT = 4
POOLED = " The labelled cohorts were pooled for this, though not all of them proved equivalent."


def summarise(
    aligned: Aligned,
    compared: ComparisonTables,
    signature: pd.DataFrame,
    calls: pd.DataFrame,
    settings: SubtypesSettings,
) -> list[str]:
    """The summary's paragraphs: the signature, the calls, each test of equivalence, and the labelled cohorts."""
    counts = aligned.samples.dropna(subset="labelled").groupby("study")["labelled"].agg(["sum", "size"])
    cohorts = [
        f"{study} ({inside} of {size} samples; {counted(aligned.studies[str(study)].features, 'feature')})"
        for study, inside, size in counts.itertuples()
    ]
    findings = [*_signature_and_calls(aligned.level, compared, signature, calls, settings), *_equivalence(compared)]
    return [*findings, f"Labelled {settings.subtype}: {few(cohorts, 8)}."]


def _signature_and_calls(
    level: str, compared: ComparisonTables, signature: pd.DataFrame, calls: pd.DataFrame, settings: SubtypesSettings
) -> list[str]:
    selected = signature[signature["selected"]]
    scored = counted(signature["d"].count(), level)
    if selected.empty:
        return [f"None of {scored} passes a false discovery rate of {settings.fdr:g}, so no sample is called."]
    names = short_names(selected)
    up = selected["d"] > 0
    sides = []
    for direction, is_on_side in (("Up", up), ("Down", ~up)):
        if is_on_side.any():
            sides.append(f"{direction}: {few(names[is_on_side].unique()[:8], 8)}")
    lines = [
        f"The signature has {len(selected):,} of {scored}, at a false discovery rate of {settings.fdr:g}. "
        f"{'. '.join(sides)}."
    ]
    unlabelled = calls[calls["labelled"].isna()]
    if len(unlabelled):
        sentence = (
            f"{unlabelled['called'].sum():,} of {counted(len(unlabelled), 'unlabelled sample')} in "
            f"{counted(unlabelled['study'].nunique(), 'study', 'studies')} are called {settings.subtype}."
        )
        if len(compared.equivalence) and not _all_agree(compared.equivalence):
            sentence += POOLED
        lines.append(sentence)
    return lines


def _all_agree(equivalence: pd.DataFrame) -> bool:
    """Whether each pair is equivalent however it is joined, against the rest or against the labels that both have."""
    however_joined = equivalence.groupby(COMPARISON)["equivalent"].all()
    against_something = however_joined.groupby(["study_a", "study_b"]).any()
    return bool(against_something.all())


def _equivalence(compared: ComparisonTables) -> list[str]:
    if compared.equivalence.empty:
        return ["Equivalence is untested: it needs two labelled cohorts with shared features."]
    pairs = compared.equivalence.groupby(COMPARISON, sort=False)
    if len(pairs) > MAX_SPELT_OUT:
        passing = compared.equivalence.groupby("merge", sort=False)["equivalent"].sum()
        counts = " and ".join(f"{count} after {merge}" for merge, count in passing.items())
        return [f"Of {len(pairs)} comparisons of two cohorts, all three criteria of equivalence hold in {counts}."]
    auc = compared.predictions.set_index(["trained_on", "tested_on", "against"])["auc"]
    lines = []
    for (first, second, against), rows in pairs:
        equivalent, leading = rows[["equivalent", "leading"]].iloc[0]
        line = (
            f"{first} and {second}, against {against}: {verdict(rows)}. The first predicts the second with AUC "
            f"{auc[first, second, against]:.2f}, and the reverse has {auc[second, first, against]:.2f}."
        )
        if equivalent and leading:
            line += f" Up in both: {leading}."
        lines.append(line)
    return lines


def verdict(rows: pd.DataFrame) -> str:
    """Word one pair's rows of ``subtypes_equivalence``, as in "equivalent after median centring and after XPN"."""
    merges: dict[str, list[str]] = {}
    for _, row in rows.iterrows():
        failed = ", ".join(name for column, name in CRITERIA.items() if not row[column])
        outcome = f"not shown equivalent (failing {failed})" if failed else "equivalent"
        merges.setdefault(outcome, []).append(row["merge"])
    return "; ".join(f"{outcome} after {' and after '.join(names)}" for outcome, names in merges.items())
