"""Every job gives the same results in this process, in local mode, on a standalone cluster and through Connect."""

import contextlib
import importlib.util
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pyspark
import pytest

import exprlake as xl
from exprlake.analyses import jobs
from tests.builders import pipeline_of_every_job, write
from tests.servers import LOOPBACK, free_port, serving

pytestmark = pytest.mark.spark
ROOT, SPARK = Path(__file__).parents[2], Path(pyspark.__file__).parent
BARE_PYTHON = os.path.realpath(sys.executable)
# Up to six JVMs share the machine, and none lives long enough to repay its optimising compiler.
QUICK_JAVA = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
KILLS_ITS_EXECUTOR = """
import os, pathlib, psutil
from exprlake.cluster.executors import Executors

def square(number, mark=pathlib.Path({mark!r})):
    if number == 5 and not mark.exists():
        mark.touch()
        next(p for p in psutil.Process().parents() if "CoarseGrainedExecutorBackend" in " ".join(p.cmdline())).kill()
        os._exit(1)
    return number**2

assert Executors().map(square, range(12), "Squaring") == [number**2 for number in range(12)]
"""


def environment(**extra):
    """Ours, less any way to find the package but the one under test."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYSPARK", "EXPRLAKE"))}
    places = {"SPARK_LOCAL_IP": LOOPBACK, "SPARK_HOME": str(SPARK), "VIRTUAL_ENV": sys.prefix}
    return kept | places | QUICK_JAVA | extra


@pytest.fixture(scope="module")
def pipeline(pipeline_run):
    """Writes a pipeline that runs every job into the lake of this name."""
    return partial(pipeline_of_every_job, pipeline_run)


@pytest.fixture(scope="module")
def assert_same_results(pipeline_run):
    expected = xl.Lake(pipeline_run / "expected")

    def check(path):
        lake = xl.Lake(path.with_suffix(""))
        for table in (table.name for job in jobs().values() for table in job.tables):
            pd.testing.assert_frame_equal(lake.frame(table), expected.frame(table), rtol=1e-4, atol=1e-5, obj=table)

    return check


def test_local_mode(pipeline, assert_same_results):
    subprocess.run([sys.executable, "-m", "exprlake", "refresh", pipeline("local"), "--master", "local[2]"], check=True)
    assert_same_results(pipeline("local"))


@pytest.fixture(scope="module")
def standalone(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("standalone"), free_port()
    master, settings = f"spark://{LOOPBACK}:{port}", environment(SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")

    def daemon(kind, port, *options):
        command = [SPARK / "bin/spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}", "--host", LOOPBACK]
        return serving([*command, "--port", port, "--webui-port", 0, *options], port, folder / f"{port}.log", settings)

    with contextlib.ExitStack() as running:
        running.enter_context(daemon("Master", port))
        for name in ("first", "second"):
            running.enter_context(daemon("Worker", free_port(), "-c", 1, "-m", "1g", "-d", folder / name, master))
        yield master, folder
    subprocess.run(["rm", "-rf", folder], check=True)  # each executor unpacked a whole environment


def test_a_standalone_cluster_with_only_what_the_script_ships(standalone, pipeline, assert_same_results):
    master, folder = standalone
    assert subprocess.run([BARE_PYTHON, "-c", "import exprlake"], env=environment(), capture_output=True).returncode
    command = [ROOT / "spark-submit.sh", "--master", master, "refresh", pipeline("standalone")]
    subprocess.run(command, env=environment(PYSPARK_PYTHON=BARE_PYTHON, EXPRLAKE_ARCHIVES=str(folder)), check=True)
    assert_same_results(pipeline("standalone"))
    assert len(list(folder.glob("*/app-*/*/package"))) == 2


def test_tasks_outlive_their_executor(standalone, tmp_path):
    script = write(tmp_path / "kill.py", KILLS_ITS_EXECUTOR.format(mark=str(tmp_path / "killed")))
    command = [SPARK / "bin/spark-submit", "--master", standalone[0], script]
    subprocess.run(command, env=environment(PYSPARK_PYTHON=sys.executable), check=True)
    assert (tmp_path / "killed").exists()


def test_spark_connect(pipeline, assert_same_results, tmp_path):
    if not list(SPARK.glob("jars/spark-connect_*.jar")) or not importlib.util.find_spec("grpc"):
        pytest.skip("PySpark ships a Connect server from version 4")
    port = free_port()
    server = [SPARK / "bin/spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    for setting in (
        f"connect.grpc.binding.port={port}",
        f"connect.grpc.binding.address={LOOPBACK}",
        "ui.enabled=false",
    ):
        server += ["--conf", f"spark.{setting}"]
    server += ["--master", "local[2]", "spark-internal"]
    with serving(server, port, tmp_path / "log", environment(PYSPARK_PYTHON=sys.executable)):
        script = f"""
import exprlake as xl, exprlake.cli
exprlake.cli.main(["refresh", {str(pipeline("connect"))!r}, "--master", "sc://{LOOPBACK}:{port}"])
lake = xl.Lake({str(pipeline("connect").with_suffix(""))!r})
assert "connect" in type(lake.spark).__module__
assert lake.result("differential").effects.count() == 1100
"""
        subprocess.run([sys.executable, "-c", script], check=True)
    assert_same_results(pipeline("connect"))
