"""Which samples are in the subtype, which are the rest, and the genes that they all have."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from exprlake.analyses import jobs
from exprlake.analyses.context import Context
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.result import Result
from exprlake.compendium.contrast import REST
from exprlake.compendium.reader import Reader
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, counted, few
from exprlake.stats.centring import fill_with_medians
from exprlake.stats.permutation import spans
from exprlake.stats.regulators.association import level_studies
from exprlake.stats.sampling import proportional_draw
from exprlake.stats.streams import stream

MIN_SAMPLES = 5
"""On each side."""
ENOUGH_SAMPLES = 12
"""On each side. Fewer cannot pick rules from thousands of genes, so no narrow study is left out for their sake."""
MIN_GENES = 10
MAX_SAMPLES = 4000
MAX_VALUES = 30_000_000
ENOUGH_GENES = 3000
"""In choosing studies, genes beyond this many count for nothing."""
MIN_MEASURED_SHARE = 0.8


@dataclass(frozen=True)
class PooledCohorts:
    """The chosen studies as one matrix with no gaps. It travels to tasks, which read the values for themselves."""

    samples: pd.DataFrame
    """By study: ``study``, ``sample`` and ``in_subtype``."""
    genes: np.ndarray
    reader: Reader
    harmonised: bool
    variances: np.ndarray
    """Each gene's variance within studies."""

    @property
    def status_s(self) -> np.ndarray:
        """True for each sample of the subtype."""
        return self.samples["in_subtype"].to_numpy(bool)

    @property
    def sizes(self) -> list[int]:
        """How many samples each study has."""
        return _sizes(self.samples)

    def values(self, levelled: bool = True) -> np.ndarray:
        """Genes by samples, with gaps filled and the studies on one level, as a harmonised matrix is already."""
        values_gs = _filled(np.ascontiguousarray(self.reader.read().T), self.sizes)
        if levelled and not self.harmonised:
            level_studies(values_gs, self.sizes, self.status_s)
        return values_gs


def prepare(context: Context[RegulatorsSettings]) -> PooledCohorts:
    """Choose the samples, the studies and the genes."""
    samples = _with_status(context)
    samples = _without_narrow_studies(context, samples)
    shared_genes = len(context.align(samples, "gene", shared=1).features)
    samples = _within_limits(context, samples, shared_genes)
    aligned = context.align(samples, "gene", shared=1)
    samples = aligned.samples[["study", "sample", "in_subtype"]]

    variances = _variances(aligned.reader.read().T, _sizes(samples))
    usable = variances > 0
    if usable.sum() < MIN_GENES:
        raise InputError(
            f"Only {counted(int(usable.sum()), 'gene')} vary and are measured in all of {few(aligned.studies)}; "
            f"regulators needs {MIN_GENES}. Leave a study out with --where."
        )
    if not usable.all():
        context.notes.append(
            f"Left out {counted(int((~usable).sum()), 'gene')} with no variance, or with values for under "
            f"{MIN_MEASURED_SHARE:.0%} of some study's samples."
        )
    reader = aligned.reader.reindexed(np.flatnonzero(usable))
    harmonised = context.settings.matrix != INGESTED
    return PooledCohorts(samples, aligned.features[usable], reader, harmonised, variances[usable])


def _with_status(context: Context[RegulatorsSettings]) -> pd.DataFrame:
    """The samples that have a status, as ``in_subtype``, of the studies that have both."""
    settings = context.settings
    if settings.calls:
        samples = _called(context, settings.calls)
    else:
        samples, contrast = context.select_sides(settings.where, settings.subtype_column, settings.subtype, REST)
        samples["in_subtype"] = contrast.is_case(samples)
    context.selection.assign(samples, samples["in_subtype"].map({True: settings.subtype, False: "the rest"}))
    one_sided = samples.groupby("study")["in_subtype"].transform("nunique") == 1
    samples = context.drop_studies(samples, one_sided, f"without both {settings.subtype} and other samples")

    inside = int(samples["in_subtype"].sum())
    outside = len(samples) - inside
    if min(inside, outside) < MIN_SAMPLES:
        raise InputError(
            f"Too few samples: {inside:,} are {settings.subtype} and {outside:,} are not; "
            f"regulators needs {MIN_SAMPLES} of each."
        )
    return samples


def _called(context: Context[RegulatorsSettings], analysis: str) -> pd.DataFrame:
    """The selected samples, with their status from the calls of a stored ``subtypes`` analysis."""
    subtype = context.settings.subtype
    source = Result(jobs()["subtypes"], context.lake, context.snapshot, analysis)
    if source.settings.subtype.lower() != subtype.lower():
        raise InputError(f"The subtypes analysis '{analysis}' called {source.settings.subtype}, not {subtype}.")
    calls = source.frame("calls").dropna(subset="margin")[["study", "sample", "called"]]
    samples = context.select(context.settings.where)[["study", "sample"]].merge(calls, how="left")
    samples = context.drop(samples, samples["called"].isna(), f"with no call in '{analysis}'")
    return samples.assign(in_subtype=samples["called"].astype(bool))


def _without_narrow_studies(context: Context[RegulatorsSettings], samples: pd.DataFrame) -> pd.DataFrame:
    """Only genes that every study has can be used, so a narrow study stays only if it brings more than it costs.

    Platforms are added from the widest down, as far as gives the most samples times shared genes.
    """
    aligned = context.align(samples, "gene")
    samples = aligned.samples
    rows_by_list: dict[str, list[np.ndarray]] = {}
    measured_by_list: dict[str, np.ndarray] = {}
    for view in aligned.views():
        rows_by_list.setdefault(view.feature_list, []).append(view.rows)
        measured_by_list.setdefault(view.feature_list, view.positions >= 0)

    status_s = samples["in_subtype"].to_numpy()
    shared_g = np.ones(len(aligned.features), bool)
    taken_s = np.zeros(len(samples), bool)
    best_values = -1
    for name in sorted(measured_by_list, key=lambda name: -measured_by_list[name].sum()):
        shared_g &= measured_by_list[name]
        taken_s[np.concatenate(rows_by_list[name])] = True
        smaller_side = min(np.sum(taken_s & status_s), np.sum(taken_s & ~status_s))
        values = taken_s.sum() * min(shared_g.sum(), ENOUGH_GENES)
        if smaller_side >= ENOUGH_SAMPLES and values > best_values:
            best_values = values
            best_s = taken_s.copy()
    if best_values < 0:
        best_s = taken_s
    widest = max(measured.sum() for measured in measured_by_list.values())
    if best_s.all() and 4 * shared_g.sum() < min(widest, ENOUGH_GENES):
        context.notes.append(
            f"The studies share only {shared_g.sum():,} genes. The wider ones have too few samples of the subtype to "
            "do without the others; --calls can add samples from unlabelled studies."
        )
    reason = f"that would cut the shared genes to as few as {shared_g.sum():,}"
    return context.drop_studies(samples, pd.Series(~best_s), reason)


def _within_limits(context: Context[RegulatorsSettings], samples: pd.DataFrame, genes: int) -> pd.DataFrame:
    """Of too many studies the most telling stay, and of too many samples a random draw."""
    max_samples = min(MAX_SAMPLES, MAX_VALUES // genes)
    if len(samples) <= max_samples:
        return samples
    limit = f"regulators takes {max_samples:,} samples of {genes:,} genes"
    smaller_side = pd.crosstab(samples["study"], samples["in_subtype"]).min(axis=1)
    chosen = smaller_side.nlargest(max(1, max_samples // (4 * MIN_SAMPLES))).index
    samples = context.drop_studies(samples, ~samples["study"].isin(chosen), f"with the fewest on a side, as {limit}")
    strata = samples.groupby(["study", "in_subtype"]).ngroup().to_numpy()
    kept = proportional_draw(strata, max_samples, MIN_SAMPLES, stream(context.settings.seed, "drawn"))
    return context.drop(samples, pd.Series(~kept), f"at random, alike from each study and status, as {limit}")


def _sizes(samples: pd.DataFrame) -> list[int]:
    return samples.groupby("study", sort=False).size().tolist()


def _filled(values_gs: np.ndarray, sizes: list[int]) -> np.ndarray:
    """In place, gaps take the median of their gene in their study."""
    for span in spans(sizes):
        incomplete = np.flatnonzero(np.isnan(values_gs[:, span]).any(axis=1))
        fill_with_medians(values_gs[:, span], incomplete)
    return values_gs


def _variances(values_gs: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Each gene's variance within studies, or NaN if a study has too little of it."""
    shares_dg = [np.mean(~np.isnan(values_gs[:, span]), axis=1) for span in spans(sizes)]
    measured_g = np.min(shares_dg, axis=0) >= MIN_MEASURED_SHARE
    filled_gs = _filled(values_gs[measured_g], sizes)
    within_dg = [filled_gs[:, span].var(axis=1, dtype=float) for span in spans(sizes)]
    variances = np.full(len(measured_g), np.nan)
    variances[measured_g] = np.average(within_dg, axis=0, weights=sizes)
    return variances
