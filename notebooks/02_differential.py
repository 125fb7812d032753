# Databricks notebook source
# MAGIC %md
# MAGIC # Genes that change in every cancer
# MAGIC A gene can look different in tumours because one laboratory measured the tumours and another the normals, or
# MAGIC because of a single tissue. So each study compares its own two sides, and a gene is called only if those
# MAGIC effects hold across studies and tissues.

# COMMAND ----------

import exprlake as xl
from exprlake.demo.run import demo_lake

folder = "exprlake-demo"  # on a cluster, a URI that every node can reach
lake = demo_lake(folder)

# COMMAND ----------

result = xl.differential(lake, gene_sets=f"{folder}/data/pathways.gmt", known_genes=f"{folder}/data/known_genes.gmt")
result

# COMMAND ----------

# MAGIC %md
# MAGIC Cell-cycle genes rise and differentiation genes fall. TOP2A's level differs from tissue to tissue and from
# MAGIC study to study, but within each the tumours lie higher.

# COMMAND ----------

result.figures.profile("TOP2A")

# COMMAND ----------

result.figures.study_forest("TOP2A")

# COMMAND ----------

# MAGIC %md
# MAGIC `i2` says how much the studies disagree about a gene, and `leave_one_out_q` whether its call rests on one.

# COMMAND ----------

result.frame("effects")[["gene", "estimate", "q_value", "studies", "tissues", "i2", "leave_one_out_q"]].head(10)

# COMMAND ----------

# MAGIC %md
# MAGIC A study with swapped labels would disagree with all the others. None does here.

# COMMAND ----------

result.figures.study_agreement()

# COMMAND ----------

# MAGIC %md
# MAGIC Gene sets are tested on the ranking of all genes, and so need no threshold.

# COMMAND ----------

result.figures.gene_set_ranking()

# COMMAND ----------

# MAGIC %md
# MAGIC Could this be chance? Flipping the signs of whole tissues shows what no effect would look like.

# COMMAND ----------

result.figures.qq_labels()

# COMMAND ----------

# MAGIC %md
# MAGIC The strongest genes that are on no list of known cancer genes are the candidates to follow up.

# COMMAND ----------

result.frame("genes").query("not known").head(10)
