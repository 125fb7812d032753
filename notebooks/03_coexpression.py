# Databricks notebook source
# MAGIC %md
# MAGIC # Genes that move together only in cancer
# MAGIC Two genes may keep their mean and still become coupled in tumours. We compare every pair's correlation in
# MAGIC tumour datasets with that in normal ones of the same tissue.

# COMMAND ----------

import exprlake as xl
from exprlake.demo.run import demo_lake

folder = "exprlake-demo"  # on a cluster, a URI that every node can reach
lake = demo_lake(folder)

# COMMAND ----------

sets = {"gene_sets": f"{folder}/data/pathways.gmt", "targets": f"{folder}/data/targets.gmt"}
result = xl.coexpression(lake, **sets)
result

# COMMAND ----------

# MAGIC %md
# MAGIC The modules come from the planted programmes of proliferation, matrix and hypoxia. The T-cell programme is
# MAGIC just as tight in normal tissue, so it is no finding.

# COMMAND ----------

result.frame("overview")[["module", "name", "genes", "direction", "q_value", "stability", "regulator"]].head(10)

# COMMAND ----------

result.figures.module_network(1)

# COMMAND ----------

# MAGIC %md
# MAGIC Its pairs are strongly correlated in the tumour datasets, left of the line, and not in the normal ones.

# COMMAND ----------

result.figures.module_profiles(1)

# COMMAND ----------

# MAGIC %md
# MAGIC For a single gene there is no need to scan all pairs. Here are its best correlates, with its edges marked.

# COMMAND ----------

xl.partners(lake, gene="TOP2A").iloc[:10, :6]
