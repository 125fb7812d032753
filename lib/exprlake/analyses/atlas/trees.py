"""From the groups' similarities to their trees."""

import numpy as np
import pandas as pd

from exprlake.analyses.atlas import tables
from exprlake.analyses.atlas.survey import Comparison
from exprlake.analyses.shared_columns import LINKAGE
from exprlake.lake.schema import Table
from exprlake.stats.trees import average_tree, tree_agreement


def group_tables(comparisons: list[Comparison], study_s: pd.Series) -> dict[Table, pd.DataFrame]:
    by_scope = {comparison.scope.name: _of_scope(comparison, study_s) for comparison in comparisons}
    return {
        table: pd.concat([frames[table].assign(scope=name) for name, frames in by_scope.items()])
        for table in (tables.GROUPS, tables.SIMILARITY, tables.TREES, tables.AGREEMENT)
    }


def _of_scope(comparison: Comparison, study_s: pd.Series) -> dict[Table, pd.DataFrame]:
    scope, counts, names = comparison.scope, comparison.features_v, comparison.scope.groups
    sizes = study_s.groupby(scope.group_s).agg(samples="size", studies="nunique").drop(index=-1, errors="ignore")
    a, b = np.triu_indices(len(names))
    pairs = pd.DataFrame({"group_a": names[a], "group_b": names[b]})
    trees = [average_tree(similarity) for similarity in comparison.similarity_vkk]
    merges = [pd.DataFrame(tree, columns=LINKAGE).assign(node=np.arange(len(tree)) + len(names)) for tree in trees]
    more, fewer = np.triu_indices(len(trees), 1)
    agreement = tree_agreement(trees)[more, fewer]
    return {
        tables.GROUPS: sizes.assign(node=sizes.index, group_name=names),
        tables.SIMILARITY: pd.concat(
            pairs.assign(features=count, similarity=similarity[a, b])
            for count, similarity in zip(counts, comparison.similarity_vkk, strict=True)
        ),
        tables.TREES: pd.concat(rows.assign(features=count) for rows, count in zip(merges, counts, strict=True)),
        tables.AGREEMENT: pd.DataFrame(
            {"features_a": counts[more], "features_b": counts[fewer], "correlation": agreement}
        ),
    }
