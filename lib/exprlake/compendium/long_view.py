"""A matrix as a Spark DataFrame with one row per value."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from exprlake.compendium.handle import Handle
from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import BLOCK, EXPRESSION, FEATURES, GENE_EXPRESSION, STUDIES
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot


def long_view(lake: Handle, snapshot: Snapshot, matrix: str, genes: bool) -> DataFrame:
    """Features join their block before values are picked, so a condition on ``feature`` unpacks no others."""
    studies_of(snapshot, matrix)  # names an unknown matrix
    studies = lake.dataframe(snapshot, STUDIES).where(sql.col("matrix") == matrix)
    features = lake.dataframe(snapshot, FEATURES).withColumn("block", sql.expr(f"int(position div {BLOCK})"))

    def unpacked(table: Table, studies: DataFrame, list_column: str) -> DataFrame:
        lists = studies.select("matrix", "study", sql.col(list_column).alias("feature_list"))
        return (
            lake.dataframe(snapshot, table)
            .join(sql.broadcast(lists), ["matrix", "study"])
            .join(features, ["feature_list", "block"])
            .select("study", "sample", "feature", sql.col("values")[sql.col("position") % BLOCK].alias("value"))
            .where(~sql.isnan("value"))
        )

    if not genes:
        return unpacked(EXPRESSION, studies, "feature_list")
    already_genes = unpacked(EXPRESSION, studies.where("gene_list = feature_list"), "gene_list")
    return already_genes.union(unpacked(GENE_EXPRESSION, studies, "gene_list"))
