"""Which samples are in the subtype, which are the rest, and the genes that they all have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses import jobs
from exprlake.analyses.context import Context
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.result import Result
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.compendium.selection import level_of
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, counted, few
from exprlake.stats.centring import fill_with_medians, row_medians
from exprlake.stats.permutation import spans
from exprlake.stats.sampling import proportional_draw
from exprlake.stats.streams import stream

MIN_SAMPLES, MIN_GENES = 5, 10
MAX_SAMPLES, MAX_VALUES = 4000, 30_000_000
SHARED, MEASURED = 0.6, 0.8
UNEQUAL_SHARES = 0.2


@dataclass(frozen=True)
class Cohort:
    """Travels to tasks, which read the values for themselves."""

    samples: pd.DataFrame
    """By study: ``study``, ``sample`` and ``in_subtype``."""
    genes: np.ndarray
    reader: Reader
    columns: np.ndarray
    """The genes' places in the reader."""
    harmonised: bool
    variances: np.ndarray

    @property
    def status_s(self) -> np.ndarray:
        return self.samples["in_subtype"].to_numpy(bool)

    @property
    def sizes(self) -> list[int]:
        return _sizes(self.samples)

    def values(self, levelled: bool = True) -> np.ndarray:
        """Genes by samples, gaps filled. A harmonised matrix has been levelled already."""
        values_gs = np.ascontiguousarray(self.reader.read(self.columns).T)
        return _fill_and_level(values_gs, self.sizes, levelled and not self.harmonised)


def _fill_and_level(values_gs: np.ndarray, sizes: list[int], level: bool) -> np.ndarray:
    """In place: fill gaps with the study's median, and shift each study to the mean of the studies' medians."""
    for span in spans(sizes):
        fill_with_medians(values_gs[:, span], np.flatnonzero(np.isnan(values_gs[:, span]).any(axis=1)))
    if level:
        medians_dg = np.array([row_medians(values_gs[:, span]) for span in spans(sizes)])
        values_gs += np.repeat(medians_dg.mean(axis=0) - medians_dg, sizes, axis=0).T
    return values_gs


def prepare(context: Context[RegulatorsSettings]) -> Cohort:
    aligned = context.align(_with_status(context), "gene", shared=SHARED, covered=SHARED)
    _require_enough(aligned.samples, context.settings.subtype)
    aligned = _within_limits(context, aligned)
    samples = aligned.samples[["study", "sample", "in_subtype"]]
    survey = partial(_survey, aligned.reader)
    [(variances, gaps)] = context.map(survey, [_sizes(samples)], "Checking the genes")
    usable = variances > 0
    for count, note in (
        (np.isnan(variances).sum(), f"Left out {{}} with values for under {MEASURED:.0%} of some study's samples."),
        ((variances == 0).sum(), "Left out {} with a constant value in every study."),
        (np.count_nonzero(gaps[usable]), "Filled the gaps of {} with the study's median."),
    ):
        if count:
            context.notes.append(note.format(counted(int(count), "gene")))
    if usable.sum() < MIN_GENES:
        raise InputError(
            f"Only {counted(int(usable.sum()), 'gene')} vary and are measured in all of {few(aligned.studies)}; "
            f"regulators needs {MIN_GENES}. Leave a study out with --where."
        )
    context.notes += _cautions(aligned)
    harmonised, columns = context.settings.matrix != INGESTED, np.flatnonzero(usable)
    return Cohort(samples, aligned.features[usable], aligned.reader, columns, harmonised, variances[usable])


def _within_limits(context: Context[RegulatorsSettings], aligned: Aligned) -> Aligned:
    """A random draw stands in for too many samples."""
    samples, most = aligned.samples, min(MAX_SAMPLES, MAX_VALUES // len(aligned.features))
    if len(samples) <= most:
        return aligned
    strata = samples.groupby(["study", "in_subtype"]).ngroup().to_numpy()
    kept = proportional_draw(strata, most, MIN_SAMPLES, stream(context.settings.seed, "drawn"))
    limit = f"regulators takes {most:,} samples of {len(aligned.features):,} genes"
    if kept.sum() > most:
        raise InputError(f"{limit}, too few for {len(aligned.studies):,} studies. Choose some with --where.")
    drawn = context.drop(samples, pd.Series(~kept), f"at random, alike from each study and status, as {limit}")
    reader = replace(aligned.reader, file_s=aligned.reader.file_s[kept], row_s=aligned.reader.row_s[kept])
    return replace(aligned, samples=drawn, reader=reader)


def _sizes(samples: pd.DataFrame) -> list[int]:
    return samples.groupby("study", sort=False).size().tolist()


def _cautions(aligned: Aligned) -> Iterator[str]:
    by_genes = sorted(aligned.studies.values(), key=lambda study: study.genes)
    narrowest, widest = by_genes[0], by_genes[-1]
    if 2 * narrowest.genes < widest.genes:
        yield (
            f"{narrowest.study} has only {narrowest.genes:,} genes, against {widest.genes:,} in {widest.study}, "
            "which limits what can be found. --where can leave it out."
        )
    shares = aligned.samples.groupby("study")["in_subtype"].mean()
    if np.ptp(shares) > UNEQUAL_SHARES:
        yield (
            f"The subtype is {shares.min():.0%} of {shares.idxmin()} but {shares.max():.0%} of {shares.idxmax()}. "
            "Making such studies alike hides part of its effect."
        )


def _survey(reader: Reader, sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's variance within studies, or NaN if a study has too little of it; and its count of gaps."""
    values_gs = reader.read().T
    missing = np.isnan(values_gs)
    measured = np.all([1 - missing[:, span].mean(axis=1) >= MEASURED for span in spans(sizes)], axis=0)
    values_gs, variances = _fill_and_level(values_gs[measured], sizes, level=False), np.full(len(measured), np.nan)
    within = [values_gs[:, span].var(axis=1, dtype=float) for span in spans(sizes)]
    variances[measured] = np.average(within, axis=0, weights=sizes)
    return variances, missing.sum(axis=1)


def _with_status(context: Context[RegulatorsSettings]) -> pd.DataFrame:
    settings = context.settings
    samples, column = context.select(settings.where), settings.subtype_column
    if settings.calls:
        source = Result(jobs()["subtypes"], context.lake, context.snapshot, settings.calls)
        if source.settings.subtype.lower() != settings.subtype.lower():
            raise InputError(
                f"The subtypes analysis '{settings.calls}' called {source.settings.subtype}, not {settings.subtype}."
            )
        calls = source.frame("calls").dropna(subset="margin")[["study", "sample", "called"]]
        samples = samples[["study", "sample"]].merge(calls, how="left")
        samples = context.drop(samples, samples["called"].isna(), f"with no call in '{settings.calls}'")
        samples["in_subtype"] = samples["called"].astype(bool)
    else:
        level = level_of(samples, column, settings.subtype)
        samples = context.drop(samples, samples[column].isna(), f"with no {column}")
        samples["in_subtype"] = (samples[column] == level).astype(bool)
    _require_enough(samples, settings.subtype)
    one_sided = samples.groupby("study")["in_subtype"].transform("nunique") == 1
    return context.drop_studies(samples, one_sided, f"without both {settings.subtype} and other samples")


def _require_enough(samples: pd.DataFrame, subtype: str) -> None:
    inside = int(samples["in_subtype"].sum())
    if min(inside, len(samples) - inside) < MIN_SAMPLES:
        raise InputError(
            f"Too few samples: {inside:,} are {subtype} and {len(samples) - inside:,} are not; "
            f"regulators needs {MIN_SAMPLES} of each."
        )
