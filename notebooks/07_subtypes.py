# Databricks notebook source
# MAGIC %md
# MAGIC # Subtypes
# MAGIC Do three breast cohorts hold subtypes? `discover` uses no labels, and keeps only clusters that replicate.

# COMMAND ----------

import exprlake as xl
from exprlake.demo.run import demo_lake

folder = "exprlake-demo"  # on a cluster, a URI that every node can reach
lake = demo_lake(folder)

# COMMAND ----------

discovered = xl.discover(lake, where="tissue = 'breast'")
discovered

# COMMAND ----------

discovered.figures.marker_heatmap()

# COMMAND ----------

# MAGIC %md
# MAGIC The simulation knows the truth. Other jobs take the calls as their `subtype` label by `discovered="default"`.

# COMMAND ----------

found = discovered.frame("calls").merge(lake.frame("samples")[["study", "sample", "true_subtype"]])
found.groupby(["true_subtype", "subtype"]).size()

# COMMAND ----------

# MAGIC %md
# MAGIC ## Is it the same subtype?
# MAGIC Two of the cohorts each have tumours labelled apocrine, and the third has no labels. First we remove the
# MAGIC differences between their platforms.

# COMMAND ----------

harmonized = xl.harmonize(lake, where="tissue = 'breast'")
harmonized.figures.before()

# COMMAND ----------

harmonized.figures.after()

# COMMAND ----------

# MAGIC %md
# MAGIC If the two labels mean one thing, the samples cluster together, the signatures overlap, and each cohort
# MAGIC predicts the other.

# COMMAND ----------

result = xl.subtypes(lake, subtype="apocrine")
result

# COMMAND ----------

result.figures.dendrogram()

# COMMAND ----------

# MAGIC %md
# MAGIC The signature then calls the unlabelled cohort. The simulation knows the truth.

# COMMAND ----------

calls = result.frame("calls").merge(lake.frame("samples")).query("study == 'BREAST-3'")
calls.groupby(["true_subtype", "called"]).size()

# COMMAND ----------

# MAGIC %md
# MAGIC What drives it? Rules lead back from the subtype to genes, and a known network ties those to the androgen
# MAGIC receptor.

# COMMAND ----------

drivers = xl.regulators(
    lake, name="drivers", subtype="apocrine", steps="rules,factors", network=f"{folder}/data/network.tsv"
)
drivers.frame("factors").head(3)

# COMMAND ----------

drivers.figures.rule_network()
