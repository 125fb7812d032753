"""The same job on real Spark, through every way in."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import exprlake as xl
from exprlake.cluster.executors import Executors
from tests.builders import matrix, stored, write

pytestmark = pytest.mark.spark
ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
WHERE = "tissue in ('lung', 'colon', 'liver')"
WAYS_IN = {
    "command": [BIN / "exprlake", "differential"],
    "script": [ROOT / "spark-submit.sh", "--master", "local[2]", "differential"],
    "submit": [BIN / "spark-submit", ROOT / "jobs/differential.py"],
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_every_way_in_gives_the_same_results_quietly(demo_lake, way, spark):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "EXPRLAKE_MASTER": ""}
    environment["SPARK_LOCAL_IP"] = "127.0.0.1"
    options = ["--lake", demo_lake.storage.uri, "--where", WHERE, "--name", way]
    done = subprocess.run([*WAYS_IN[way], *options], env=environment, capture_output=True, text=True, check=True)

    expected = xl.differential(demo_lake, where=WHERE, name="in process").frame("effects")
    pd.testing.assert_frame_equal(demo_lake.result("differential", way).frame("effects"), expected)
    assert "Top genes up" in done.stdout
    assert not re.search(r" (INFO|WARN) |Warning", done.stdout + done.stderr)


def test_python_users_get_spark_dataframes(spark, tmp_path, demo_lake):
    lake = xl.Lake(tmp_path / "a [lake]", spark)
    lake.ingest(write(tmp_path / "a.tsv", matrix(1500, 3)))
    value = lake.values().where("feature = 'G999' and sample = 'S2'").first().value
    assert value == pytest.approx(matrix(1500, 3).loc["G999", "S2"])

    result = xl.differential(xl.Lake(demo_lake.storage.uri, spark), where=WHERE, name="python")
    assert result.effects.where("status = 'ok'").count() == 2000
    assert result.enrichment.count() == 0


def test_the_long_view_of_genes_holds_what_the_jobs_read(spark, demo_lake):
    where = "study in ('LUNG-1', 'LUNG-3', 'BREAST-3')"  # counts by gene, and two chips, one with gaps
    view = xl.Lake(demo_lake.storage.uri, spark).values(genes=True).where(where).toPandas()
    expected = stored(demo_lake, where, "gene").stack().dropna()
    assert view.set_index(["feature", "sample"])["value"].to_dict() == expected.to_dict()


def test_the_driver_of_a_yarn_application_starts_a_session_even_with_nothing_to_do(tmp_path):
    script = write(
        tmp_path / "idle.py",
        "import exprlake, pyspark\nexprlake.Lake('lake')\nassert pyspark.SparkContext._active_spark_context",
    )
    environment = os.environ | {
        "CONTAINER_ID": "container_1",
        "LOCAL_DIRS": str(tmp_path),
        "PYSPARK_PYTHON": sys.executable,
    }
    subprocess.run([BIN / "spark-submit", "--master", "local[1]", script], env=environment, check=True)


def test_a_short_stage_starts_no_spark():
    script = """
import sys
from exprlake.cluster.executors import Executors
assert Executors().map(abs, [-1], "Loading libraries") == [1]
assert Executors().map(abs, range(-20, 0), "Turning", size=1000) == list(range(20, 0, -1))
assert "pyspark" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"EXPRLAKE_MASTER": ""}, check=True)


def test_a_query_can_be_submitted(demo_lake):
    options = ["--lake", demo_lake.storage.uri, "--gene", "TOP2A", "--top", "3"]
    command = [ROOT / "spark-submit.sh", "partners", *options]
    done = subprocess.run(command, env=os.environ | {"EXPRLAKE_MASTER": ""}, capture_output=True, text=True, check=True)
    assert xl.partners(demo_lake, gene="TOP2A", top=3).iloc[0]["partner"] in done.stdout


def test_tasks_come_back_in_order_and_their_errors_as_they_were(spark):
    def fussy(number):
        if number < 0:
            raise xl.InputError("negative")
        return number**2

    assert Executors(spark).map(fussy, range(100), "Squaring") == [number**2 for number in range(100)]
    with pytest.raises(xl.InputError, match=r"^negative$"):
        Executors(spark).map(fussy, [1, -1], "Squaring")
