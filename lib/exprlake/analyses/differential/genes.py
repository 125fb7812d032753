"""From features to genes: those that are significant, and the sets that move together.

Axes: ``s`` sample, ``g`` tested gene, ``k`` set.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.analyses.context import Context
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.studies import ObservedEffects
from exprlake.analyses.names import of_one_gene
from exprlake.compendium.align import StudyView
from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.ranked_sets import mean_correlations, ranked_set_test, within_strata
from exprlake.stats.voom import fitted_values

TOP = 100
MIN_SET_SIZE = 5
LEADING_GENES = 10
CORRELATION_STUDIES = 12
CORRELATION_SAMPLES = 100
"""The correlation within sets is measured in the studies with most values, on up to this many samples of each."""


def significant_genes(effects: pd.DataFrame, known: GeneSets) -> pd.DataFrame:
    """The rows of ``differential_genes``, from ``effects`` best first."""
    hits = of_one_gene(effects[effects["significant"]])
    genes = hits.drop_duplicates("gene")[["gene", "feature", "estimate", "q_value"]].reset_index(drop=True)
    lists_of_gene: dict[str, list[str]] = {}
    for index, name in enumerate(known.names):
        for gene in known.universe[known.positions(index)]:
            lists_of_gene.setdefault(gene, []).append(name)
    return genes.assign(
        rank=np.arange(1, len(genes) + 1),
        features=genes["gene"].map(hits["gene"].value_counts()),
        known=genes["gene"].isin(lists_of_gene) if len(known) else None,
        known_in=[", ".join(lists_of_gene.get(gene, [])) or None for gene in genes["gene"].tolist()],
    )


def overlaps(genes: pd.DataFrame, gene_sets: GeneSets, known: GeneSets) -> pd.DataFrame:
    """The rows of ``differential_enrichment``: hypergeometric tests of the significant genes."""
    lists = {"all": genes["gene"], f"top {TOP}": genes["gene"][:TOP]}
    is_known = genes["known"].astype(bool)
    parts = {"known": genes["gene"][is_known], "new": genes["gene"][~is_known]} if len(known) else {}
    rows = []
    for source, own_lists, sets in (("gene sets", lists | parts, gene_sets), ("known lists", lists, known)):
        if len(sets):
            rows += enrich(own_lists, sets, both_tails=True).assign(source=source).to_dict("records")
    return pd.DataFrame(rows)


def ranked_sets(
    context: Context[DifferentialSettings], observed: ObservedEffects, effects: pd.DataFrame, gene_sets: GeneSets
) -> pd.DataFrame:
    """The rows of ``differential_gene_sets``. ``effects`` is indexed by each feature's place in the alignment."""
    # A gene stands for itself by a probe that is chosen without looking at its effect.
    tested = of_one_gene(effects[effects["status"] == "ok"])
    tested = tested.sort_values(["studies", "mean_expression", "feature"], ascending=False).drop_duplicates("gene")
    sets = gene_sets.within(tested["gene"])
    sets = sets.subset((sets.sizes >= MIN_SET_SIZE) & (sets.sizes <= len(sets.universe) - MIN_SET_SIZE))
    if not len(sets):
        return pd.DataFrame()
    tested = tested.iloc[pd.Index(tested["gene"]).get_indexer(pd.Index(sets.universe))]

    correlation_k, df = _correlations(context, observed, _SetCorrelator(tested.index.to_numpy(), sets.members))
    statistic_g = within_strata(tested["statistic"].to_numpy(), tested["studies"].to_numpy())
    test = ranked_set_test(statistic_g, sets.members, correlation_k, df)

    leading = []
    for index, sign in enumerate(np.sign(test.statistic)):
        members = sets.positions(index)
        furthest = members[np.argsort(-sign * statistic_g[members], kind="stable")[:LEADING_GENES]]
        leading.append(", ".join(sets.universe[furthest]))
    rows = {
        "gene_set": sets.names,
        "direction": np.where(test.statistic > 0, "up", "down"),
        "set_size": sets.sizes,
        "correlation": correlation_k,
        "statistic": test.statistic,
        "p_value": test.p_value,
        "q_value": benjamini_hochberg(test.p_value),
        "genes": leading,
    }
    return pd.DataFrame(rows).sort_values(["p_value", "gene_set"], ignore_index=True)


def _correlations(
    context: Context[DifferentialSettings], observed: ObservedEffects, correlator: "_SetCorrelator"
) -> tuple[np.ndarray, float]:
    """Each set's correlation, averaged over some studies, and the degrees of freedom behind it."""
    rows_d = np.minimum([len(view.rows) for view in observed.views], CORRELATION_SAMPLES)
    chosen = np.argsort(-rows_d * observed.studies["features"].to_numpy(), kind="stable")[:CORRELATION_STUDIES]
    tasks = [(observed.views[d], observed.labels[d].level_s) for d in chosen]
    sizes = [float(rows_d[d] * observed.views[d].reader.shape[1]) for d in chosen]
    answers = context.map(correlator, tasks, "Correlating the genes of sets", sizes)
    correlation_dk, members_dk = map(np.array, zip(*answers, strict=True))
    df_d = rows_d[chosen] - 2
    weight_dk = df_d[:, None] * np.maximum(members_dk - 1, 0)
    correlation_k = (weight_dk * correlation_dk).sum(axis=0) / np.maximum(weight_dk.sum(axis=0), 1e-9)
    return correlation_k, float(df_d.sum())


@dataclass(frozen=True)
class _SetCorrelator:
    """The task: each set's mean correlation in one study, once the contrast is taken out."""

    feature_g: np.ndarray
    members_kg: sparse.csr_array

    def __call__(self, task: tuple[StudyView, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        view, level_s = task
        count = min(len(level_s), CORRELATION_SAMPLES)
        rows = np.linspace(0, len(level_s) - 1, count).round().astype(int)
        values_sg = view.on_common_features(view.reader.read(samples=rows)).take(self.feature_g, axis=1)
        values_sg = values_sg.astype(np.float64)
        design_sc = np.column_stack([np.ones(count), level_s[rows]])
        return mean_correlations(values_sg - fitted_values(values_sg, design_sc), self.members_kg)
