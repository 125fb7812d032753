# Databricks notebook source
# MAGIC %md
# MAGIC # A map of all samples
# MAGIC Before testing anything, see what the compendium's largest differences are, once those between laboratories
# MAGIC are taken out.

# COMMAND ----------

import exprlake as xl
from exprlake.demo.run import demo_lake

folder = "exprlake-demo"  # on a cluster, a URI that every node can reach
lake = demo_lake(folder)

# COMMAND ----------

result = xl.atlas(lake, gene_sets=f"{folder}/data/pathways.gmt")
result

# COMMAND ----------

result.figures.scatter(colour="tissue")

# COMMAND ----------

# MAGIC %md
# MAGIC Every study has one tissue, so study explains whatever tissue does. Disease varies within studies, and has a
# MAGIC component of its own.

# COMMAND ----------

result.figures.annotation_shares()

# COMMAND ----------

# MAGIC %md
# MAGIC Tumours resemble their own normal tissue more than they resemble each other.

# COMMAND ----------

result.figures.similarity()

# COMMAND ----------

# MAGIC %md
# MAGIC An atlas that has never seen a study can still tell its tissue.

# COMMAND ----------

xl.atlas(lake, name="without one", where="study <> 'LUNG-1'")
xl.project(lake, name="without one")[["sample", "predicted_tissue", "confidence", "far"]].head()
