"""Cumulative forests: the signature's hazard ratio as its genes are added one by one, beside two controls.

Axes are ``r`` a control's replicates and ``z`` the sizes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene import tables
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.signatures.clinical import Clinical, CoxDesign, clinical_of
from exprlake.analyses.signatures.cohorts import Cohorts
from exprlake.analyses.signatures.hazards import MODEL_SETTINGS, complete_scores, designs_of
from exprlake.analyses.signatures.scoring import CohortScorer, gene_hashes, method_for
from exprlake.analyses.signatures.sources import GivenSignature, Signatures
from exprlake.compendium.align import StudyView
from exprlake.compendium.summaries import SummaryKind
from exprlake.errors import counted
from exprlake.formats.gene_sets import Weights
from exprlake.lake.schema import Table
from exprlake.stats import survival
from exprlake.stats.permutation import empirical_p
from exprlake.stats.streams import stream

MAX_FORESTS = 20
"""The cohorts with the most events have one."""
EVERY_SIZE_UP_TO = 100
"""After these comes only the whole signature."""
MAX_RANDOM_SETS = 199
STORED_REPLICATES = 20
_CONTROLS = ("none", "order", "random")
_VALUES_AT_ONCE = 2**19


class Forest(NamedTuple):
    """One cohort's fits. The replicates are the signature itself, then its random orders, then random genes."""

    size_z: np.ndarray
    used_z: np.ndarray
    """How many of the first genes the cohort measures."""
    control_r: np.ndarray
    """A place in ``_CONTROLS``."""
    added_rz: np.ndarray
    """The last gene that was added."""
    log_ratio_rz: np.ndarray
    std_error_rz: np.ndarray
    samples: int
    events: int
    best_size_p: float


def grow_forests(
    context: Context[MetageneSettings], cohorts: Cohorts, weights: Weights, random_sets: int
) -> tuple[dict[Table, pd.DataFrame], pd.DataFrame]:
    """The rows of ``FOREST`` and ``CONTROLS``; and by cohort, its ``best_size`` and ``best_size_p``."""
    settings = context.settings
    features = cohorts.aligned.features
    signature = Signatures.match(context, {tables.DERIVED: GivenSignature(weights)}, features)
    genes = np.array(list(weights))
    random_sets = min(random_sets, MAX_RANDOM_SETS)
    places = pd.Index(features).get_indexer(pd.Index(genes))
    grower = _Grower(
        signature, genes, places, np.array(list(weights.values())), gene_hashes(features), random_sets, settings
    )
    forests = context.cache.summarise(
        SummaryKind("cumulative forest", Forest),
        grower,
        cohorts.views,
        f"Adding genes one by one in {counted(len(cohorts), 'cohort')}",
        arguments=clinical_of(cohorts, settings),
        settings=(list(weights.items()), settings.model_dump(include=MODEL_SETTINGS | {"orders"}), random_sets),
        passes=(settings.orders + 2 * random_sets) * 400 / len(features) + 3,
    ).load()

    names = [cohort.name for cohort in cohorts.members]
    rows = pd.concat([_forest_rows(forest).assign(cohort=name) for name, forest in zip(names, forests, strict=True)])
    bands = [band.assign(cohort=name) for name, forest in zip(names, forests, strict=True) for band in _bands(forest)]
    best = pd.DataFrame(
        {
            "best_size": [f.size_z[np.nanargmax(np.abs(f.log_ratio_rz[0] / f.std_error_rz[0]))] for f in forests],
            "best_size_p": [forest.best_size_p for forest in forests],
        },
        index=names,
    )
    return {tables.FOREST: rows, tables.CONTROLS: pd.concat(bands) if bands else pd.DataFrame()}, best


@dataclass(frozen=True)
class _Grower:
    """The task: one cohort's forest. A control's genes take the places of the signature's measured ones."""

    signature: Signatures
    genes: np.ndarray
    """The signature's genes, best first."""
    places: np.ndarray
    """Their places among the alignment's genes, or -1."""
    weights: np.ndarray
    hash_g: np.ndarray
    random_sets: int
    settings: MetageneSettings

    def __call__(self, view: StudyView, clinical: Clinical) -> Forest:
        settings = self.settings
        alone, adjusted = designs_of(clinical, settings)
        design = alone if settings.model == "alone" else adjusted
        assert isinstance(design, CoxDesign)
        cohort = CohortScorer(view.reader, view.positions, self.signature, settings, self.hash_g)
        scorer = cohort.scorer(method_for(len(self.genes), settings))
        columns = np.where(self.places >= 0, cohort.column_g[self.places], -1)
        is_measured = columns >= 0
        is_measured[is_measured] = ~np.isnan(scorer.values_sg[:, columns[is_measured]]).all(axis=0)
        own = columns[is_measured]
        weights = self.weights[is_measured]

        size_z = np.unique(np.append(np.arange(1, min(len(columns), EVERY_SIZE_UP_TO) + 1), len(columns)))
        used_z = np.cumsum(is_measured)[size_z - 1]
        size_z = size_z[used_z > 0]
        used_z = used_z[used_z > 0]
        lengths, fit_z = np.unique(used_z, return_inverse=True)

        generator = stream(settings.seed, "forest", view.study)
        orders = [generator.permutation(len(own)) for _ in range(settings.orders)]
        lists = [(own, weights), *((own[order], weights[order]) for order in orders)]
        lists += [(genes, weights) for genes in cohort.random_genes(generator.random((self.random_sets, len(own))))]
        scores = (
            complete_scores(scorer.score_prefixes(*each, lengths), settings.per)[:, design.rows] for each in lists
        )
        log_ratio_rz, std_error_rz = _fit(design, scores, len(lengths))

        # The best size is judged against the best sizes of whole profiles shuffled among the patients.
        own_zs = complete_scores(scorer.score_prefixes(own, weights, lengths), settings.per)[:, design.rows]
        shuffled = (generator.permutation(own_zs, axis=1) for _ in range(self.random_sets))
        null_log_ratio_rz, null_std_error_rz = _fit(design, shuffled, len(lengths))
        best_null_r = np.fmax.reduce(np.abs(null_log_ratio_rz / null_std_error_rz), axis=1)
        best = np.fmax.reduce(np.abs(log_ratio_rz[0] / std_error_rz[0]))

        name_of_column = self.signature.genes[cohort.column_g >= 0]
        added_rg = np.tile(self.genes.astype(object), (len(lists), 1))
        added_rg[:, is_measured] = name_of_column[np.array([genes for genes, _ in lists])]
        return Forest(
            size_z=size_z,
            used_z=used_z,
            control_r=np.repeat(np.arange(len(_CONTROLS)), [1, settings.orders, self.random_sets]),
            added_rz=added_rg[:, size_z - 1].astype(str),
            log_ratio_rz=log_ratio_rz[:, fit_z],
            std_error_rz=std_error_rz[:, fit_z],
            samples=len(design.rows),
            events=int(design.event_s.sum()),
            best_size_p=float(empirical_p(best, best_null_r)),
        )


def _fit(design: CoxDesign, replicates: Iterable[np.ndarray], sizes: int) -> tuple[np.ndarray, np.ndarray]:
    """The score's coefficient and its error, replicates by sizes, from each replicate's sizes by samples."""
    follow_up = design.follow_up()
    base = survival.fit_cox(follow_up, design.covariates_sp)
    waiting = iter(replicates)
    at_once = max(1, _VALUES_AT_ONCE // (sizes * len(design.rows)))
    answers = [np.empty((2, 0))]
    while batch := list(islice(waiting, at_once)):
        fits = survival.fit_each(follow_up, design.covariates_sp, np.vstack(batch), base)
        answers.append(np.stack([fits.coefficients[:, -1], fits.std_errors[:, -1]]))
    log_ratios, std_errors = np.hstack(answers)
    return log_ratios.reshape(-1, sizes), std_errors.reshape(-1, sizes)


def _forest_rows(forest: Forest) -> pd.DataFrame:
    replicate_r = np.arange(len(forest.control_r)) - np.searchsorted(forest.control_r, forest.control_r)
    r, z = np.nonzero(np.broadcast_to((replicate_r < STORED_REPLICATES)[:, None], forest.added_rz.shape))
    return pd.DataFrame(
        {
            "control": np.array(_CONTROLS, dtype=object)[forest.control_r[r]],
            "replicate": replicate_r[r],
            "size": forest.size_z[z],
            "gene": forest.added_rz[r, z],
            "genes_used": forest.used_z[z],
            "samples": forest.samples,
            "events": forest.events,
            **survival.hazard_ratios(forest.log_ratio_rz[r, z], forest.std_error_rz[r, z]),
        }
    )


def _bands(forest: Forest) -> Iterator[pd.DataFrame]:
    """The rows of ``CONTROLS`` for each control of one cohort."""
    z_rz = forest.log_ratio_rz / forest.std_error_rz
    for control in np.unique(forest.control_r[1:]):
        is_own_r = forest.control_r == control
        median, lower, upper = np.exp(
            pd.DataFrame(forest.log_ratio_rz[is_own_r]).quantile([0.5, 0.025, 0.975]).to_numpy()
        )
        band = {"control": _CONTROLS[control], "size": forest.size_z, "median": median, "lower": lower, "upper": upper}
        yield pd.DataFrame(band).assign(p_value=empirical_p(z_rz[0], z_rz[is_own_r]))
