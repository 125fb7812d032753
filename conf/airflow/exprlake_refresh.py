"""Refresh a lake every night. The Spark connection's Python must have exprlake installed.

A retry is safe: whatever the first try finished is not done again.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

with DAG(
    "exprlake_refresh",
    schedule="15 2 * * *",
    start_date=datetime(2027, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    params={"checkout": "/opt/exprlake", "pipeline": "/data/compendium/pipeline.toml"},
) as dag:
    SparkSubmitOperator(
        task_id="refresh",
        conn_id="spark_default",
        name="exprlake-refresh",
        application="{{ params.checkout }}/jobs/refresh.py",
        application_args=["{{ params.pipeline }}"],
        # Values live in the Python workers, outside the JVM's heap: 1 GB for each core, and some to spare.
        conf={
            "spark.driver.maxResultSize": "2g",
            "spark.driver.memory": "4g",
            "spark.driver.memoryOverhead": "4g",
            "spark.executor.cores": "4",
            "spark.executor.memory": "1g",
            "spark.executor.memoryOverhead": "5g",
        },
        retries=1,
        retry_delay=timedelta(minutes=10),
    )
