"""The embedded Spark's Python daemon: it loads the libraries once, and every worker forks with them ready."""

import gc
import importlib
import sys

LIBRARIES = ("pandas", "pyarrow.parquet", "scipy.linalg", "scipy.special", "numba", "pydantic")

if __name__ == "__main__":
    # Spark puts its zipped sources first, which would be compiled afresh at each start.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    for module in (*LIBRARIES, "pyspark.worker", "pyspark.sql.pandas.serializers"):
        importlib.import_module(module)
    gc.freeze()  # workers collect garbage after every task, and need not walk the libraries each time
    importlib.import_module("pyspark.daemon").manager()
