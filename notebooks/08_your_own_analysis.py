# Databricks notebook source
# MAGIC %md
# MAGIC # Your own analysis
# MAGIC The compendium can be used without the jobs: in pandas, in AnnData, in Spark SQL, or gene by gene on the
# MAGIC executors.

# COMMAND ----------

import numpy as np
import plotly.express as px
from scipy import stats

from exprlake.demo.run import demo_lake

lake = demo_lake("exprlake-demo")  # on a cluster, a URI that every node can reach

# COMMAND ----------

# MAGIC %md
# MAGIC A few genes, or a few studies, fit in pandas. Only what is asked for is read.

# COMMAND ----------

lake.matrix(where="tissue = 'lung'", genes=["TOP2A", "MKI67", "CA9"]).T.corr()

# COMMAND ----------

# MAGIC %md
# MAGIC An AnnData has the labels too, and goes straight into scanpy.

# COMMAND ----------

lake.anndata(where="study = 'BREAST-1'")

# COMMAND ----------

# MAGIC %md
# MAGIC The long view is a Spark DataFrame of every value. A filter on `study` or `feature` prunes what it reads.

# COMMAND ----------

top2a = lake.values(genes=True).where("feature = 'TOP2A'").join(lake.table("samples"), ["study", "sample"])
top2a.groupBy("tissue").pivot("disease").avg("value").toPandas()

# COMMAND ----------

# MAGIC %md
# MAGIC Your own function gets one gene's values and the sample table, and runs on the executors. It asks whether a
# MAGIC gene varies more among tumours than among normals, once each study's level is taken out.

# COMMAND ----------


def change_in_spread(values, samples):
    centred = values - values.groupby([samples["study"], samples["disease"]]).transform("mean")
    tumours = centred[samples["disease"] == "cancer"].dropna()
    normals = centred[samples["disease"] == "normal"].dropna()
    if min(len(tumours), len(normals)) < 10:
        return None
    return {"ratio": tumours.std() / normals.std(), "p_value": stats.levene(tumours, normals).pvalue}


spread = lake.map_genes(change_in_spread, where="tissue = 'lung'")
spread.nlargest(10, "ratio")

# COMMAND ----------

# MAGIC %md
# MAGIC The answer is a pandas frame with a row for each gene, so any library can draw it. Genes to the right of 1 vary
# MAGIC more among tumours.

# COMMAND ----------

spread["evidence"] = -np.log10(spread["p_value"])
axes = {"ratio": "Standard deviation, tumours over normals", "evidence": "-log10 p"}
px.scatter(spread, x="ratio", y="evidence", hover_name=spread.index, log_x=True, labels=axes)
