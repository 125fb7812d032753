# Databricks notebook source
# MAGIC %md
# MAGIC # From ten seed genes to a prognostic signature
# MAGIC Hypoxic tumours do badly. Starting from ten known hypoxia genes, we find the genes that follow them in several
# MAGIC cohorts, without looking at outcome, and only then test the signature on other patients.

# COMMAND ----------

import exprlake as xl
from exprlake.demo.run import demo_lake

folder = "exprlake-demo"  # on a cluster, a URI that every node can reach
lake = demo_lake(folder)

# COMMAND ----------

result = xl.metagene(
    lake,
    name="hypoxia",
    where="study in ('BREAST-1', 'LUNG-1', 'COLON-1')",
    validate="study in ('BREAST-3', 'LUNG-3', 'KIDNEY-3', 'LIVER-3')",
)
result

# COMMAND ----------

result.figures.seed_network()

# COMMAND ----------

# MAGIC %md
# MAGIC Hazard ratios are per standard deviation of the score, alone and adjusted for the clinical covariates.

# COMMAND ----------

result.figures.hazard_ratios()

# COMMAND ----------

# MAGIC %md
# MAGIC A few genes do about as well as all of them, and random sets of the same size do little.

# COMMAND ----------

result.figures.cumulative_forest("BREAST-3")

# COMMAND ----------

result.figures.kaplan_meier("BREAST-3")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Any gene or signature
# MAGIC A list may have signs. Here T-cell genes, which go with a better outcome, count against the hypoxia genes.

# COMMAND ----------

xl.prognosis(lake, genes=["CA9", "VEGFA", "LDHA", "-CD3D", "-LCK"], where="tissue = 'breast'")

# COMMAND ----------

# MAGIC %md
# MAGIC A result is a signature too. It is validated only in the studies that did not derive it.

# COMMAND ----------

tumour_genes = xl.differential(lake, name="first kidney", where="study = 'KIDNEY-1'")
xl.validate(lake, name="kidney", result=tumour_genes, where="tissue = 'kidney'").figures.roc()
