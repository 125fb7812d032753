# Databricks notebook source
# MAGIC %md
# MAGIC # Which programmes are on, and when
# MAGIC Curated gene sets overlap, and hold genes that do not belong. The module map merges the sets that behave
# MAGIC alike, keeps the genes that really follow them, and ties each module to clinical conditions.

# COMMAND ----------

import exprlake as xl
from exprlake.demo.run import demo_lake

folder = "exprlake-demo"  # on a cluster, a URI that every node can reach
lake = demo_lake(folder)

# COMMAND ----------

result = xl.modulemap(lake, gene_sets=f"{folder}/data/pathways.gmt")
result

# COMMAND ----------

# MAGIC %md
# MAGIC The cell cycle is higher in tumours than in normals, and differentiation is lower.

# COMMAND ----------

result.figures.tumour_map()

# COMMAND ----------

# MAGIC %md
# MAGIC The breast subtypes have modules of their own.

# COMMAND ----------

result.figures.module_map()

# COMMAND ----------

# MAGIC %md
# MAGIC Each planted set had ten unrelated genes mixed in. They drop out, and the random decoy sets give no module.

# COMMAND ----------

result.frame("modules")[["module", "name", "sets", "candidates", "genes", "validation_p"]]

# COMMAND ----------

result.figures.module(1)
