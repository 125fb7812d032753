"""The examples in conf/, checked as far as they can be without their platforms."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from databricks.bundles.jobs import Job

from exprlake.cli.parser import parse
from exprlake.refresh.pipeline import read_pipeline
from tests.builders import matrix, write

ROOT = Path(__file__).parents[1]
CONF = ROOT / "conf"


def test_the_example_pipeline_is_valid():
    assert len(read_pipeline(str(CONF / "pipeline.toml")).analyses) == 3


def test_the_cron_lines_run(tmp_path):
    write(tmp_path / "incoming/a.tsv", matrix())
    write(tmp_path / "pipeline.toml", 'lake = "lake"\nsettle_seconds = 0\nsource = [{ files = "incoming" }]')
    variables = {"EXPRLAKE": str(Path(sys.executable).with_name("exprlake")), "COMPENDIUM": str(tmp_path)}
    for command in re.findall(r"(?m)^(?:[\d*]+ ){5}(.*)$", (CONF / "crontab").read_text()):
        subprocess.run(["sh", "-c", command], env=os.environ | variables, check=True)
    assert re.fullmatch(r"Ingested a \(added\)\.\nRemoved 0 files.*\n", (tmp_path / "refresh.log").read_text())


def test_the_bundles_job_fits_databricks_own_types_and_our_commands():
    declared = yaml.safe_load((CONF / "databricks/databricks.yml").read_text())["variables"]
    text = (CONF / "databricks/resources/refresh.yml").read_text()
    job = Job.from_dict(yaml.safe_load(text)["resources"]["jobs"]["refresh"])
    assert set(re.findall(r"\$\{var\.(\w+)", text)) == set(declared)
    cluster = job.as_dict()["job_clusters"][0]["new_cluster"]
    assert cluster["aws_attributes"] == {"instance_profile_arn": "${var.instance_profile}"}
    assert cluster["spark_env_vars"] == "${var.storage_environment}"
    commands = [parse(task["python_wheel_task"]["parameters"])[0].name for task in job.as_dict()["tasks"]]
    assert commands == ["refresh", "vacuum"]


def test_the_bundles_wheel_has_the_entry_point_and_no_spark(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"PATH": path, "PIP_NO_BUILD_ISOLATION": "0"}
    subprocess.run([CONF / "databricks/build-wheel.sh", tmp_path], env=settings, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        files = {Path(name).name: wheel.read(name) for name in wheel.namelist()}
    assert b"exprlake = exprlake.cli:main" in files["entry_points.txt"]
    assert b"Requires-Dist: pyspark>" not in files["METADATA"]
    assert {"report.css", "page.html", "log4j2.properties"} <= set(files)


@pytest.mark.parametrize(
    ("options", "profile_setting", "driver"),
    [
        (
            ["--master", "yarn", "--deploy-mode", "cluster"],
            "spark.yarn.appMasterEnv.PYTHONPATH=package:dependencies",
            "",
        ),
        (["--master", "k8s://https://cluster.invalid"], "spark.executor.instances=4", "python"),
    ],
)
def test_what_the_script_submits_to_yarn_and_kubernetes(tmp_path, options, profile_setting, driver):
    """A stand-in for spark-submit prints what it was given, and one for the packer saves packing."""
    write(tmp_path / "bin/spark-submit", '#!/bin/sh\nprintf "%s\\n" "${PYSPARK_DRIVER_PYTHON##*/}" "$@"').chmod(0o755)
    write(tmp_path / "bin/python", "#!/bin/sh\necho packed").chmod(0o755)
    write(tmp_path / "bin/exprlake", "").chmod(0o755)
    command = [ROOT / "spark-submit.sh", *options, "--name", "ingest", "differential", "--where", "a = 'b c'"]
    settings = os.environ | {"SPARK_HOME": str(tmp_path), "VIRTUAL_ENV": str(tmp_path)}
    given = subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stdout.splitlines()
    assert given[0] == ""
    assert (f"spark.pyspark.driver.python={tmp_path}/bin/python" in given) == bool(driver)
    assert any(setting.startswith("spark.pyspark.python=") for setting in given)
    assert {profile_setting, "--archives", "packed"} <= set(given)
    assert given[-5:] == ["--name", "ingest", str(ROOT / "jobs/differential.py"), "--where", "a = 'b c'"]
